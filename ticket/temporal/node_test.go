package temporal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestATicketMovesBetweenNodes(t *testing.T) {
	r := newRig(t)
	c, a, b := r.repository(), r.machine(), r.machine()
	expect := func(m *machine, script, want string, moves int) {
		t.Helper()
		if got := r.step(m, c, script); got != want || r.host.count(movedNotice) != moves {
			t.Errorf("%s printed %q after %d moves, want %q after %d", script, got, r.host.count(movedNotice), want, moves)
		}
	}
	expect(a, `echo cache > .gitignore; touch cache; echo 1 > notes`, "", 0)
	expect(a, `ls`, "cache\nnotes", 0)
	expect(b, `ls; echo 2 >> notes`, "notes", 1)
	expect(a, `ls; cat notes`, "notes\n1\n2", 2)

	for _, m := range []*machine{a, b} {
		check(t, m.prune(t.Context()))
		if m.cfg.Workspaces.Has("t1") != (m == a) {
			t.Error("the current directory was pruned, or the stale one was not")
		}
	}
	head := r.step(a, c, `git add .; git commit -qm Notes; git rev-parse HEAD`)
	if err := r.Discard(t.Context(), "t1", c.Head); !errors.Is(err, ticket.ErrUnpushed) {
		t.Errorf("with an unpushed commit: %v", err)
	}
	check(t, r.Discard(t.Context(), "t1", head))
	if check(t, a.prune(t.Context())); a.cfg.Workspaces.Has("t1") {
		t.Error("a discarded ticket's directory is left")
	}
	expect(a, `ls`, "", 2)
}

func TestANewBaseAndABundleTravel(t *testing.T) {
	r := newRig(t)
	c, a, b := r.repository(), r.machine(), r.machine()
	r.step(a, c, `git commit -q --allow-empty -m Mine`)
	r.host.text = r.commit(filepath.Dir(c.Mirror))
	a.work = func(ctx context.Context, w *workspace.Workspace) error {
		if _, err := w.Host().Do(ctx, ticket.Action{Update: &ticket.Update{}}); err != nil {
			return err
		}
		return w.Host().Report(ctx, ticket.Report{Status: ticket.Ready})
	}
	r.works(a, c)
	if r.host.count("report ready # v2 git bundle") != 1 {
		t.Errorf("the host got %q", r.host.calls)
	}
	if got := r.step(b, c, `git rev-parse HEAD^2`); got != r.host.text {
		t.Errorf("the merge's parent is %s", got)
	}
}

func TestADirectoryThatCannotBeSavedIsKept(t *testing.T) {
	r := newRig(t)
	c, a := r.repository(), r.machine()
	r.step(a, c, `echo junk > .git/index`)
	if r.host.count("notify Your directory can't be saved") != 1 || r.host.count("record Your directory can't be saved") != 1 {
		t.Errorf("the host got %q", r.host.calls)
	}
	if err := r.Discard(t.Context(), "t1", c.Head); !errors.Is(err, ticket.ErrUnpushed) {
		t.Errorf("discard: %v", err)
	}
	r.step(a, c, `rm .git/index`)
	check(t, r.Discard(t.Context(), "t1", c.Head))
}

func TestAWorkerIsToldWhatAMoveLost(t *testing.T) {
	r := newRig(t)
	c, a, b := r.repository(), r.machine(), r.machine()
	r.step(a, c, `echo unsaved > notes; echo junk > .git/index`)
	if got := r.step(b, c, `ls`); got != "" || r.host.count(behindNotice) != 1 || r.host.count(movedNotice) != 0 {
		t.Errorf("the directory holds %q, and the host got %q", got, r.host.calls)
	}
}

// As when a backup of the database is restored on a new machine.
func TestADaemonThatLostItsCheckpoints(t *testing.T) {
	r := newRig(t)
	c, a, b := r.repository(), r.machine(), r.machine()
	r.host.said = []ticket.Entry{{Text: "I wrote notes."}}
	lose := func() {
		check(t, os.RemoveAll(r.cfg.Dir))
		r.shelf = &shelf{dir: r.cfg.Dir}
		check(t, a.prune(t.Context()))
	}
	r.step(a, c, `echo the only copy > notes`)
	before := r.host.count(emptyNotice)
	lose()
	if got := r.step(a, c, `cat notes || :`); got != "the only copy" || r.host.count(emptyNotice) != before {
		t.Errorf("on the node that had the directory, it holds %q, and the host got %q", got, r.host.calls)
	}
	lose()
	if got := r.step(b, c, `ls`); got != "" || r.host.count(emptyNotice) != before+1 {
		t.Errorf("on another node it holds %q, and the host got %q", got, r.host.calls)
	}
	if check(t, a.prune(t.Context())); a.cfg.Workspaces.Has("t1") {
		t.Error("the directory is kept, though its ticket has gone on without it")
	}
}

func TestPruningSparesADirectoryThatIsBeingClaimed(t *testing.T) {
	r := newRig(t)
	c, m := r.repository(), r.machine()
	r.interpose = func(w http.ResponseWriter, req *http.Request, endpoint http.Handler) {
		if endpoint.ServeHTTP(w, req); req.URL.Path == pathClaim { // the answer is not sent yet
			if err := m.prune(req.Context()); err != nil {
				t.Log(err)
			}
		}
	}
	r.step(m, c, `echo cache > .gitignore; touch cache`)
	if got := r.step(m, c, `ls`); got != "cache" {
		t.Errorf("the directory holds %q", got)
	}
}

func TestADamagedCheckpointIsNamed(t *testing.T) {
	for _, damage := range []string{"junk", "{}\njunk"} {
		r := newRig(t)
		c, path := r.repository(), r.shelf.checkpointFile("t1")
		r.step(r.machine(), c, `:`)
		check(t, os.WriteFile(path, []byte(damage), 0o600))
		run := r.turn(t.Context(), ticket.Assignment{Checkout: c})
		check(t, r.machine().attempt(t.Context(), claim{job: run.job}))
		if <-run.done; run.result == nil || !strings.Contains(source.Explain(run.result), "move checkpoints/t1 out") {
			t.Errorf("%q: %v", damage, run.result)
		}
	}
}

func TestANodeNeedsGNUTar(t *testing.T) {
	m := newRig(t).machine()
	t.Setenv("PATH", t.TempDir())
	if err := m.Run(t.Context()); !source.IsPermanent(err) || !strings.Contains(err.Error(), "GNU tar") {
		t.Errorf("got %v", err)
	}
}

func TestAWorkersFailureIsItsResult(t *testing.T) {
	r := newRig(t)
	m, run := r.machine(), r.turn(t.Context(), ticket.Assignment{})
	m.work = func(context.Context, *workspace.Workspace) error {
		return source.Permanent(errors.New("no credit"), "Pay.")
	}
	check(t, m.attempt(t.Context(), claim{job: run.job, Node: "kiln-2"}))
	if <-run.done; !source.IsPermanent(run.result) || source.Explain(run.result) != "on the node kiln-2: no credit. Pay." {
		t.Errorf("the result is %v", run.result)
	}
}

func TestAnOutageOnANodeIsOneOnTheDaemon(t *testing.T) {
	r := newRig(t)
	m, run := r.machine(), r.turn(t.Context(), ticket.Assignment{})
	m.work = func(context.Context, *workspace.Workspace) error {
		return source.Temporary(fmt.Errorf("%w: HTTP 429", eval.ErrOutage), time.Minute)
	}
	check(t, m.attempt(t.Context(), claim{job: run.job, Node: "kiln-2"}))
	<-run.done
	fault, _ := source.FaultOf(run.result)
	if !errors.Is(run.result, eval.ErrOutage) || fault.RetryAfter != time.Minute || !strings.HasSuffix(run.result.Error(), "HTTP 429") {
		t.Errorf("the result is %v, after %s", run.result, fault.RetryAfter)
	}
}

func TestAStoppedWorkerHasItsLastWords(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancelCause(t.Context())
	beating, cancel := context.WithCancel(t.Context())
	defer cancel()
	m, run := r.machine(), r.turn(ctx, ticket.Assignment{})
	m.work = func(ctx context.Context, w *workspace.Workspace) error {
		stop(ticket.ErrHalted)
		cancel() // as Temporal tells the node
		<-ctx.Done()
		return errors.Join(w.Host().Spend(ctx, eval.Usage{Input: 1}), w.Host().Record(ctx, ticket.Entry{Text: "goodbye"}), ctx.Err())
	}
	if err := m.attempt(beating, claim{job: run.job}); !errors.Is(err, context.Canceled) {
		t.Errorf("the attempt returned %v", err)
	}
	if run.current() != nil || r.host.count("spend") != 1 || r.host.count("goodbye") != 1 {
		t.Errorf("the host got %q", r.host.calls)
	}
}

func TestANodeThatLosesTheDaemonStopsItsWorker(t *testing.T) {
	r := newRig(t)
	var cut atomic.Bool
	r.interpose = func(w http.ResponseWriter, req *http.Request, endpoint http.Handler) {
		if cut.Load() {
			panic(http.ErrAbortHandler)
		}
		endpoint.ServeHTTP(w, req)
	}
	run := r.turn(t.Context(), ticket.Assignment{})
	a, _ := r.mustTake(run, 1)
	a.link.patience = 100 * time.Millisecond
	cut.Store(true)
	if err := a.Record(t.Context(), ticket.Entry{}); !errors.Is(err, ticket.ErrHalted) || !errors.Is(context.Cause(a.leased), errSilent) {
		t.Errorf("the call returned %v, and the lease ended with %v", err, context.Cause(a.leased))
	}
}

func TestAFailureOfTheMachineIsNoResult(t *testing.T) {
	r := newRig(t)
	m, run := r.machine(), r.turn(t.Context(), ticket.Assignment{})
	m.work = func(context.Context, *workspace.Workspace) error {
		t.Setenv("PATH", t.TempDir())
		return source.Permanent(errors.New("no such program"), "")
	}
	if err := m.attempt(t.Context(), claim{job: run.job}); err == nil || !strings.Contains(err.Error(), "GNU tar") || run.finished() {
		t.Errorf("the attempt returned %v, and the run %v", err, run.result)
	}
}

func TestPlainHTTPIsForLoopback(t *testing.T) {
	cfg := newRig(t).machine().cfg
	for url, ok := range map[string]bool{
		"http://localhost:1": true, "http://[::1]:1": true, "https://daemon.example": true,
		"http://daemon.example": false, "http://localhost.example": false,
	} {
		cfg.URL, cfg.AllowPlainHTTP = url, false
		if _, err := NewNode(cfg); (err == nil) != ok || !ok && !strings.Contains(err.Error(), "unencrypted") {
			t.Errorf("%s: %v", url, err)
		}
		cfg.AllowPlainHTTP = true
		must(NewNode(cfg))(t)
	}
}
