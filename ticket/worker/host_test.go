package worker_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/worker"
	"github.com/superagent/superagent/ticket/workspace"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var assignment = ticket.Assignment{Ticket: "T1", Turn: 1, Title: "Mend", Prompt: "You are an engineer.",
	Mandate: policy.Mandate{Request: "mend the kiln", Strength: policy.Explicit}}

// host is a ticket.Host in memory.
type host struct {
	haltAt   int                      // the Spend that halts, from 1
	onRecord func(ticket.Entry) error // may refuse an entry, as a crash would
	onWait   func()
	checkout *ticket.Checkout // of the turns after the first

	mu      sync.Mutex
	entries []ticket.Entry
	inputs  []ticket.Input
	handed  int
	reports []ticket.Report
	spent   int
	waits   int
}

func (h *host) Report(_ context.Context, r ticket.Report) error {
	if r.Status == "bogus" {
		return ticket.Refuse("No such status.")
	}
	h.reports = append(h.reports, r)
	return nil
}

func (h *host) Do(context.Context, ticket.Action) (string, error) { return "the thread", nil }

func (h *host) add(kind ticket.InputKind, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.inputs = append(h.inputs, ticket.Input{Seq: int64(len(h.inputs) + 1), Kind: kind, Text: text})
}

func (h *host) Inputs(context.Context) ([]ticket.Input, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	fresh := slices.Clone(h.inputs[h.handed:])
	h.handed = len(h.inputs)
	return fresh, nil
}

func (h *host) Spend(context.Context, eval.Usage) error {
	if h.spent++; h.spent == h.haltAt || h.spent > 200 {
		return ticket.ErrHalted
	}
	return nil
}

func (h *host) Record(_ context.Context, entries ...ticket.Entry) error {
	for _, e := range entries {
		if h.onRecord != nil {
			if err := h.onRecord(e); err != nil {
				return err
			}
		}
	}
	h.entries = append(h.entries, entries...)
	return nil
}

func (h *host) Transcript(context.Context) ([]ticket.Entry, error) {
	from := 0
	for i, e := range h.entries {
		if e.Checkpoint {
			from = i
		}
	}
	return h.entries[from:], nil
}

func (h *host) Notify(_ context.Context, text string) error {
	h.add(ticket.Notice, text)
	return nil
}

func (h *host) Wait(ctx context.Context) (ticket.Assignment, error) {
	if h.waits++; h.onWait != nil {
		h.onWait()
	}
	next := assignment
	next.Checkout = h.checkout
	for ; len(next.Inputs) == 0 && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		next.Inputs = must(h.Inputs(ctx))
	}
	return next, ctx.Err()
}

// results returns the text of each tool result.
func (h *host) results() (texts []string) {
	for _, e := range h.entries {
		if e.Role == ticket.RoleTool {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

// rig is a real Worker and workspace, with a scripted model and a fake host.
type rig struct {
	*host
	t     *testing.T
	model *llmtest.Server
	cfg   worker.Config
	dir   string // the ticket's work directory
	// window is the context that the client is told of, or zero.
	window int
}

func newRig(t *testing.T, model llmtest.Config) *rig {
	t.Helper()
	r := &rig{host: &host{}, t: t, model: must(llmtest.Start(model))}
	t.Cleanup(r.model.Close)
	r.cfg = worker.Config{Background: time.Hour, Backoff: time.Millisecond,
		Workspaces: must(workspace.NewManager(workspace.Config{Dir: t.TempDir(), Runner: workspace.Unconfined{}}))}
	ws := must(r.cfg.Workspaces.Open(t.Context(), assignment, r.host))
	defer ws.Close()
	r.dir = ws.Dir()
	return r
}

var done = llmtest.Report("ready", "Done.")

// steps scripts replies, then a report of ready.
func steps(first llmtest.Reply, rest ...llmtest.Reply) llmtest.Config {
	return llmtest.Config{Script: llmtest.Sequence(first, append(rest, done)...)}
}

// run is one Run by a new process, which is handed every Input again.
func (r *rig) run() error {
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer cancel()
	r.handed, r.cfg.Model = 0, must(llm.New(llm.Config{BaseURL: r.model.URL, Model: "m", ContextTokens: r.window}))
	return must(worker.New(r.cfg)).Run(ctx, assignment, r.host)
}

// expect runs the worker, and checks that the tool results hold want, in order.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	if err := r.run(); err != nil {
		r.t.Fatal(err)
	}
	got := r.results()
	if len(got) < len(want) {
		r.t.Fatalf("results: %q, want %q", got, want)
	}
	for i, w := range want {
		if !strings.Contains(got[i], w) {
			r.t.Errorf("result %d is %.300q, want %q in it", i, got[i], w)
		}
	}
}

func (r *rig) last() llmtest.Request { return r.model.Requests()[r.model.Count()-1] }
