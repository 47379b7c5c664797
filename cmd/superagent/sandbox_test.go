package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

func TestSandboxIsOnByDefault(t *testing.T) {
	t.Parallel()
	const planted = "planted-4be1d07c"
	var hits atomic.Int64
	closed := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	defer closed.Close()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "logged in:", r.Header.Get("Authorization") == "Bearer registry-token")
	}))
	defer registry.Close()
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), llmtest.Sequence(
		llmtest.Shell(`cd ../../../..; cat shown.txt superagent.yaml state/planted; ls state; env; cat /proc/*/environ
			curl -sS `+registry.URL+`; curl -sS --noproxy '' `+closed.URL),
		llmtest.Ready("I looked around.", "", ""),
	))})
	w.Env = append(w.Env, "PLANTED="+planted, "REGISTRY_TOKEN=registry-token")
	w.Write("shown.txt", "for workers too")
	w.Write("state/planted", planted)
	w.Configure(`workers: {read_only: [.], network: {registries: [{url: "` + registry.URL + `", token_env: REGISTRY_TOKEN}]}}`)
	w.Run()
	issue, _ := w.Ask("@tern look around")
	w.AwaitComments(issue, 1)

	for text, want := range map[string]bool{
		"for workers too": true, "logged in: true": true, "not an allowed host": true,
		planted: false, "poll_interval": false, "superagent.db": false, "REGISTRY_TOKEN": false,
	} {
		if w.ModelSaw(text) != want {
			t.Errorf("the model saw %q: %v", text, !want)
		}
	}
	timeline := e2e.Must(w.Records().Entries(t.Context(), store.EntryQuery{Ticket: w.Tickets()[0].ID, Timeline: true}))(t)
	if !slices.ContainsFunc(timeline, func(e ticket.Entry) bool { return strings.Contains(e.Text, closed.Listener.Addr().String()) }) || hits.Load() != 0 {
		t.Errorf("the server got %d requests, and the timeline is %v", hits.Load(), timeline)
	}
}

func TestWithoutASandbox(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	w.Write("bin/bwrap", "#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1\n")
	if err := os.Chmod(filepath.Join(w.Dir, "bin", "bwrap"), 0o755); err != nil {
		t.Fatal(err)
	}
	w.Env = append(w.Env, "PATH="+filepath.Join(w.Dir, "bin")+":"+os.Getenv("PATH"))

	if out, status := w.Exec("demo", "--once", "--scripted"); status != 0 || !strings.Contains(out, "unconfined") {
		t.Errorf("the scripted demo exited with %d:\n%s", status, out)
	}
	if out, status := w.Exec("demo", "--once", "--config", "superagent.yaml"); status == 0 || !strings.Contains(out, "--no-sandbox") || len(w.Model.Requests()) > 0 {
		t.Errorf("the demo with a configured model exited with %d:\n%s", status, out)
	}

	daemon := w.Run()
	issue, _ := w.Ask("@tern fix it")
	e2e.Await(t, "a ticket and the fix", func() bool { return len(w.Tickets()) > 0 && strings.Contains(daemon.Output(), "--no-sandbox") })
	w.AwaitPolls(2)
	if turn := w.Tickets()[0].Turn.Number; turn != 0 {
		t.Errorf("a worker started turn %d", turn)
	}
	daemon.Stop()
	w.Run("--no-sandbox")
	w.AwaitComments(issue, 1)
}
