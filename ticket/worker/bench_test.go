package worker_test

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/worker"
	"github.com/superagent/superagent/ticket/workspace"
)

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func live() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only empties pools
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}

// BenchmarkMemory reports what one worker holds while it waits for the model,
// with a short conversation and with one just short of compaction.
func BenchmarkMemory(b *testing.B) {
	for _, kib := range []int{16, 340} {
		b.Run(fmt.Sprintf("%dKiB", kib), func(b *testing.B) {
			var held float64
			client := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
				held = live()
				runtime.KeepAlive(r)
				return nil, source.Permanent(errCrash, "")
			})}
			w := must(worker.New(worker.Config{
				Model:      must(llm.New(llm.Config{BaseURL: "http://127.0.0.1", Model: "m", HTTPClient: client})),
				Workspaces: must(workspace.NewManager(workspace.Config{Dir: b.TempDir(), Runner: workspace.Unconfined{}})),
			}))
			for b.Loop() {
				before, h := live(), &host{}
				for range kib / 4 {
					h.entries = append(h.entries, ticket.Entry{Role: ticket.RoleInput, Text: strings.Repeat("x := f(\"some\") \n", 256)})
				}
				if err := w.Run(b.Context(), assignment, h); !errors.Is(err, errCrash) {
					b.Fatal(err)
				}
				b.ReportMetric((held-before)/1024, "KiB/worker")
			}
		})
	}
}
