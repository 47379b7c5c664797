package acp_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/acp"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	patience = 2 * time.Minute
	modelKey = "sk-the-hosts-own-key"
	ready    = `do:tool report {"status":"ready","message":"Done."}`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// rig is an Executor with the fake agent, and the ticket.Host that it is given.
type rig struct {
	ticket.Host // for the methods that must not be called

	t        *testing.T
	cfg      acp.Config
	model    llm.Config
	home     string
	checkout *ticket.Checkout
	haltAt   int   // the Spend that halts, from 1
	doErr    error // what Do returns

	mu      sync.Mutex
	entries []ticket.Entry
	inputs  []ticket.Input
	handed  int
	reports []ticket.Report
	spent   []eval.Usage
}

func newRig(t *testing.T, traits string) *rig {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	model := llm.Config{BaseURL: "http://model.invalid", Model: "pinned", APIKey: modelKey}
	return &rig{t: t, home: filepath.Join(dir, "T1", "home"), model: model, cfg: acp.Config{
		Agent:      acp.Agent{Command: must(os.Executable()), Env: map[string]string{"FAKE_AGENT": traits, "BASE_URL": "{{base_url}}", "KEY": "{{api_key}}"}},
		Workspaces: must(workspace.NewManager(workspace.Config{Dir: dir, Runner: workspace.Unconfined{}})),
		Poll:       5 * time.Millisecond,
	}}
}

func (r *rig) executor() *acp.Executor {
	r.cfg.Model = must(llm.New(r.model))
	return must(acp.New(r.cfg))
}

// start begins a Run with these lines as the request, and returns how to wait for it.
func (r *rig) start(ctx context.Context, lines ...string) func() error {
	a := ticket.Assignment{Ticket: "T1", Turn: 1, Checkout: r.checkout, Title: "Mend", Prompt: "You are an engineer.", Inputs: must(r.Inputs(ctx)),
		Mandate: policy.Mandate{Request: strings.Join(lines, "\n"), Strength: policy.Explicit}}
	executor := r.executor()
	result := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		result <- executor.Run(ctx, a, r)
	}()
	return func() error { return <-result }
}

func (r *rig) run(lines ...string) error { return r.start(r.t.Context(), lines...)() }

func (r *rig) succeeds(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v\n%s", err, r.read("log"))
	}
}

// read returns a file in the agent's home, or nothing.
func (r *rig) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.home, name))
	return string(data)
}

func (r *rig) await(what string, ok func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s\n%s", what, r.read("log"))
		}
	}
}

func (r *rig) awaitFile(name string) {
	r.t.Helper()
	r.await(name, func() bool { _, err := os.Stat(filepath.Join(r.home, name)); return err == nil })
}

// inOrder checks that text holds each of want, one after the other.
func inOrder(t *testing.T, text string, want ...string) {
	t.Helper()
	rest := text
	for _, w := range want {
		var ok bool
		if _, rest, ok = strings.Cut(rest, w); !ok {
			t.Fatalf("%q is missing or out of order in:\n%s", w, text)
		}
	}
}

func locked[T any](r *rig, f func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return f()
}

func (r *rig) add(kind ticket.InputKind, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inputs = append(r.inputs, ticket.Input{Seq: int64(len(r.inputs) + 1), Kind: kind, Text: text})
}

func (r *rig) awaitHandover() {
	r.t.Helper()
	r.await("a poll", func() bool { return locked(r, func() bool { return r.handed == len(r.inputs) }) })
}

func (r *rig) transcript() (lines []string) {
	for _, e := range must(r.Transcript(r.t.Context())) {
		lines = append(lines, string(e.Role)+": "+e.Text)
	}
	return lines
}

func (r *rig) Inputs(context.Context) ([]ticket.Input, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fresh := slices.Clone(r.inputs[r.handed:])
	r.handed = len(r.inputs)
	return fresh, nil
}

func (r *rig) Report(_ context.Context, report ticket.Report) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if report.Status == "bogus" {
		return ticket.Refuse("No such status.")
	}
	r.reports = append(r.reports, report)
	return nil
}

func (r *rig) Do(context.Context, ticket.Action) (string, error) { return "the thread", r.doErr }

func (r *rig) Spend(_ context.Context, u eval.Usage) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spent = append(r.spent, u); len(r.spent) == r.haltAt {
		return ticket.ErrHalted
	}
	return nil
}

func (r *rig) Record(_ context.Context, entries ...ticket.Entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, entries...)
	return nil
}

func (r *rig) Transcript(context.Context) ([]ticket.Entry, error) {
	return locked(r, func() []ticket.Entry { return slices.Clone(r.entries) }), nil
}
