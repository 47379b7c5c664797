package sourcetest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/source"
)

// flawed is a service and its Source, which is right but for one flaw.
type flawed struct {
	flaw string
	end  context.Context //nolint:containedctx // stops the flaws that outlive Run

	mu     sync.Mutex
	events []string
	acked  sync.Map
}

func (f *flawed) list() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.events)
}

func (f *flawed) Name() string {
	if f.flaw == "colon" {
		return "a:b"
	}
	return "flawed"
}

func (f *flawed) Run(ctx context.Context, position string, sink source.Sink) error {
	switch f.flaw {
	case "deaf":
		f.read(f.end, position, sink)
	case "leaves a goroutine":
		go f.read(ctx, position, sink)
		<-ctx.Done()
	default:
		f.read(ctx, position, sink)
	}
	return nil
}

func (f *flawed) read(ctx context.Context, position string, sink source.Sink) {
	next, err := strconv.Atoi(position)
	if err != nil && f.flaw != "replays history" || f.flaw == "ignores the position" {
		next = len(f.list())
	}
	if f.flaw != "stores no start" {
		_ = sink.Put(ctx, source.Batch{Position: strconv.Itoa(next)})
	}
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		events := f.list()
		if next >= len(events) {
			continue
		}
		t := source.Trigger{ID: strconv.Itoa(next), Thread: source.Thread{ID: "t"}, Actor: source.Actor{ID: "a"}, Text: events[next]}
		switch f.flaw {
		case "unstable ids":
			t.ID = fmt.Sprint(time.Now().UnixNano(), next)
		case "one id":
			t.ID = "same"
		case "no thread":
			t.Thread.ID = ""
		case "no actor":
			t.Actor.ID = ""
		case "acknowledges early":
			f.acked.Store(t.Text, true)
		case "position first":
			_ = sink.Put(ctx, source.Batch{Position: strconv.Itoa(next + 1)})
		}
		if sink.Put(ctx, source.Batch{Triggers: []source.Trigger{t}, Position: strconv.Itoa(next + 1)}) == nil || f.flaw == "ignores errors" {
			f.acked.Store(t.Text, true)
			next++
		}
	}
}

func TestEachFlawIsCaught(t *testing.T) {
	for flaw, want := range map[string]string{
		"none":                 "",
		"colon":                "Triggers: the name",
		"no thread":            "Triggers: trigger 0 has no Thread.ID",
		"no actor":             "Triggers: trigger 0 has no Actor.ID",
		"one id":               "Triggers: waiting for event002x",
		"replays history":      "FirstStart: an event from before",
		"unstable ids":         "Redelivery: one event has two IDs",
		"ignores the position": "Restart: waiting for event002x",
		"stores no start":      "RestartBeforeAnyEvent: waiting for a first start",
		"ignores errors":       "FailingStore: an event was acknowledged",
		"acknowledges early":   "FailingStore: an event was acknowledged",
		"position first":       "FailingStoreThenRestart: waiting for event002x",
		"deaf":                 "Cancellation: the Source's Run had not returned",
		"leaves a goroutine":   "Cancellation: the Sink was in use after Run",
	} {
		t.Run(flaw, func(t *testing.T) {
			var got strings.Builder
			for _, c := range checks {
				synctest.Test(t, func(t *testing.T) {
					end, cancel := context.WithCancel(t.Context())
					f := &flawed{flaw: flaw, end: end}
					err := perform(t.Context(), Harness{
						New:          func() source.Source { return f },
						Emit:         func(text string) { f.mu.Lock(); defer f.mu.Unlock(); f.events = append(f.events, text) },
						Acknowledged: func(text string) bool { _, ok := f.acked.Load(text); return ok },
					}, c.run)
					if err != nil {
						fmt.Fprintf(&got, "%s: %v\n", c.name, err)
					}
					cancel()
					time.Sleep(time.Minute)
				})
			}
			if !strings.Contains(got.String(), want) || want == "" && got.Len() > 0 {
				t.Errorf("want a failure %q, got:\n%s", want, &got)
			}
		})
	}
}
