package temporal

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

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

func TestAWorkersFailureIsItsResult(t *testing.T) {
	r := newRig(t)
	m, run := r.machine(), r.turn(t.Context(), ticket.Assignment{})
	m.work = func(context.Context, *workspace.Workspace) error {
		return source.Permanent(errors.New("no credit"), "Pay.")
	}
	check(t, m.attempt(t.Context(), claim{job: run.job, Generation: 1}))
	if <-run.done; !source.IsPermanent(run.result) || source.Explain(run.result) != "no credit. Pay." {
		t.Errorf("the result is %v", run.result)
	}
}

func TestAStoppedWorkerHasItsLastWords(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancel(t.Context())
	m, run := r.machine(), r.turn(ctx, ticket.Assignment{})
	m.work = func(ctx context.Context, w *workspace.Workspace) error {
		stop()
		<-ctx.Done()
		return errors.Join(w.Host().Record(context.WithoutCancel(ctx), ticket.Entry{Text: "goodbye"}), ctx.Err())
	}
	check(t, m.attempt(t.Context(), claim{job: run.job, Generation: 1}))
	if !run.finished() || r.host.count("goodbye") != 1 {
		t.Errorf("the host got %q", r.host.calls)
	}
}

func TestANodeThatLosesTheDaemonStopsItsWorker(t *testing.T) {
	r := newRig(t)
	r.cfg.Timeout = time.Second
	var cut atomic.Bool
	r.interpose = func(w http.ResponseWriter, req *http.Request, endpoint http.Handler) {
		if cut.Load() {
			panic(http.ErrAbortHandler)
		}
		endpoint.ServeHTTP(w, req)
	}
	m, run := r.machine(), r.turn(t.Context(), ticket.Assignment{})
	m.work = func(ctx context.Context, _ *workspace.Workspace) error {
		cut.Store(true)
		<-ctx.Done()
		return ctx.Err()
	}
	if err := m.attempt(t.Context(), claim{job: run.job, Generation: 1}); err == nil || run.finished() {
		t.Errorf("the attempt returned %v, so no other would follow", err)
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
