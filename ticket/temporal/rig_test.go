package temporal

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

const secret = "a secret of the tests"

// attempts stands in for Temporal's memory of them. The tests' tokens are a run
// and a number, and none is current once a higher number was seen.
type attempts struct {
	client.Client
	mu     sync.Mutex
	newest map[string]string
}

func (a *attempts) RecordActivityHeartbeat(_ context.Context, token []byte, _ ...any) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	run, number, _ := strings.Cut(string(token), "/")
	if number < a.newest[run] {
		return serviceerror.NewNotFound("invalid activityID or activity already timed out")
	}
	a.newest[run] = number
	return nil
}

// rig is a daemon's endpoint with no Temporal: the test plays its part.
type rig struct {
	*testing.T
	*Executor
	url  string
	host *host
	// interpose, if set, serves each request in the endpoint's place.
	interpose func(w http.ResponseWriter, r *http.Request, endpoint http.Handler)
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, host: &host{}}
	r.Executor = must(New(Config{Client: &attempts{newest: map[string]string{}}, Secret: secret, Dir: t.TempDir(), Timeout: time.Minute, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}))(t)
	endpoint := r.endpoint()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if r.interpose != nil {
			r.interpose(w, req, endpoint)
		} else {
			endpoint.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// turn begins a Run of the ticket t1, in place of any earlier one.
func (r *rig) turn(ctx context.Context, a ticket.Assignment) *run {
	if old := r.running("t1"); old != nil {
		r.end(old)
	}
	a.Ticket = "t1"
	run, _, err := r.begin(ctx, a, r.host)
	check(r, err)
	r.Cleanup(run.close)
	return run
}

func (r *rig) link() link { return link{client: http.DefaultClient, url: r.url, secret: secret} }

// take claims a run, and returns the Host that a worker would get.
func (r *rig) take(run *run, generation int32) (*attempt, grant, error) {
	a, g := &attempt{link: r.link()}, grant{}
	token := fmt.Sprint(run.Run, "/", generation)
	err := a.link.exchange(r.Context(), pathClaim, claim{job: run.job, Token: []byte(token), Nonce: token, Node: fmt.Sprint("node", generation)}, &g)
	a.fresh(g.Assignment.Inputs)
	a.link.ticket, a.link.lease = run.Ticket, g.Lease
	a.leased, a.lose = context.WithCancelCause(r.Context())
	return a, g, err
}

func (r *rig) mustTake(run *run, generation int32) (*attempt, grant) {
	r.Helper()
	a, g, err := r.take(run, generation)
	check(r, err)
	return a, g
}

// machine is a Node whose worker is whatever the test gives it.
type machine struct {
	*Node
	work func(context.Context, *workspace.Workspace) error
}

func (r *rig) machine() *machine {
	dir, m := r.TempDir(), &machine{}
	manager := must(workspace.NewManager(workspace.Config{Dir: filepath.Join(dir, "tickets"), Runner: workspace.Unconfined{}}))(r)
	m.Node = must(NewNode(NodeConfig{
		Client: r.cfg.Client, Secret: secret, URL: r.url, Name: dir, Dir: filepath.Join(dir, "node"), Workspaces: manager,
		Mirror:   must(workspace.NewMirror(workspace.MirrorConfig{Dir: filepath.Join(dir, "mirrors")}))(r),
		Executor: manager.Executor(func(ctx context.Context, w *workspace.Workspace, _ ticket.Assignment) error { return m.work(ctx, w) }),
	}))(r)
	return m
}

// step works a whole turn of one command, and returns the command's output.
func (r *rig) step(m *machine, c *ticket.Checkout, script string) string {
	r.Helper()
	var out strings.Builder
	m.work = func(ctx context.Context, w *workspace.Workspace) error {
		p, err := w.Start(ctx, workspace.Command{Args: []string{"sh", "-ec", script}, Stdout: &out, Stderr: &out})
		if err != nil {
			return err
		}
		if err := p.Wait(); err != nil {
			return fmt.Errorf("%w: %s", err, &out)
		}
		return w.Host().Record(ctx, ticket.Entry{Role: ticket.RoleTool})
	}
	r.works(m, c)
	return strings.TrimSpace(out.String())
}

func (r *rig) works(m *machine, c *ticket.Checkout) {
	r.Helper()
	run := r.turn(r.Context(), ticket.Assignment{Checkout: c})
	check(r, m.attempt(r.Context(), claim{job: run.job}))
	<-run.done
	check(r, run.result)
}

// repository makes one with a commit, which serves as the daemon's mirror.
func (r *rig) repository() *ticket.Checkout {
	dir := r.TempDir()
	r.git(dir, "init", "-q", "--template=")
	head := r.commit(dir)
	return &ticket.Checkout{Repository: "acme/kiln", Mirror: filepath.Join(dir, ".git"), Branch: "work", Head: head, From: head, Base: "main", BaseCommit: head}
}

func (r *rig) commit(dir string) string {
	r.git(dir, "commit", "-q", "--allow-empty", "-m", dir)
	return r.git(dir, "rev-parse", "HEAD")
}

func (r *rig) git(dir string, args ...string) string {
	cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=Mira", "-c", "user.email=mira@example.com"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return strings.TrimSpace(string(must(cmd.Output())(r)))
}

// host is the engine's side. It fails with err, and otherwise notes each call.
type host struct {
	mu     sync.Mutex
	calls  []string
	err    error
	text   string
	inputs []ticket.Input
	said   []ticket.Entry
	// next is where Wait gets its Assignment.
	next chan ticket.Assignment
}

func (h *host) note(call string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err == nil {
		h.calls = append(h.calls, call)
	}
	return h.err
}

// count returns how many calls hold text.
func (h *host) count(text string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(h.calls), func(call string) bool { return !strings.Contains(call, text) }))
}

func (h *host) await(text string) {
	for h.count(text) == 0 {
		time.Sleep(time.Millisecond)
	}
}

func (h *host) Report(_ context.Context, r ticket.Report) error {
	bundle, _ := os.ReadFile(r.Bundle)
	for _, f := range r.Findings {
		bundle = append(bundle, f.Problem...)
	}
	return h.note(fmt.Sprintf("report %s %s", r.Status, bundle))
}

func (h *host) Record(_ context.Context, entries ...ticket.Entry) error {
	return h.note("record " + entries[0].Text)
}

func (h *host) Do(context.Context, ticket.Action) (string, error) { return h.text, h.note("do") }
func (h *host) Inputs(context.Context) ([]ticket.Input, error)    { return h.inputs, h.note("inputs") }
func (h *host) Spend(context.Context, eval.Usage) error           { return h.note("spend") }
func (h *host) Transcript(context.Context) ([]ticket.Entry, error) {
	return h.said, h.note("transcript")
}
func (h *host) Notify(_ context.Context, text string) error { return h.note("notify " + text) }

func (h *host) Wait(ctx context.Context) (ticket.Assignment, error) {
	_ = h.note("park")
	select {
	case a := <-h.next:
		return a, nil
	case <-ctx.Done():
		return ticket.Assignment{}, ctx.Err()
	}
}
