package temporal

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/notice"
)

var (
	interrupted = ticket.Input{Seq: 2, Kind: ticket.Notice, Text: notice.Interrupted}
	followUp    = ticket.Input{Seq: 3, Kind: ticket.FollowUp, Text: "Make it blue."}
)

// beforeRestart returns the worker of turn 1, and what restarts the daemon.
func (r *rig) beforeRestart(inputs ...ticket.Input) (a *attempt, restart func(next ticket.Assignment) *run) {
	ctx, shutDown := context.WithCancel(r.Context())
	r.Cleanup(shutDown)
	a, _ = r.mustTake(r.turn(ctx, ticket.Assignment{Turn: 1, Inputs: inputs}), 1)
	return a, func(next ticket.Assignment) *run {
		shutDown()
		r.end(r.running("t1"))
		if _, err := r.find("t1"); !errors.Is(err, errNotYet) {
			r.Errorf("until the next Run, a node is told %v", err)
		}
		return r.turn(r.Context(), next)
	}
}

func TestAWorkerOutlivesARestart(t *testing.T) {
	r := newRig(t)
	held := ticket.Input{Seq: 1}
	a, restart := r.beforeRestart(held)
	check(t, a.Record(t.Context(), ticket.Entry{Text: "before"}))
	run := restart(ticket.Assignment{Turn: 2, Inputs: []ticket.Input{held, interrupted, followUp}})

	ready := ticket.Report{Status: ticket.Ready}
	if _, refused := errors.AsType[ticket.Refusal](a.Report(t.Context(), ready)); !refused {
		t.Error("the turn ended before the worker had the follow-up")
	}
	if diff := cmp.Diff([]ticket.Input{followUp}, must(a.Inputs(t.Context()))(t)); diff != "" {
		t.Error(diff)
	}
	check(t, a.Report(t.Context(), ready))
	check(t, a.link.exchange(t.Context(), pathRelease, release{}, nil))
	if diff := cmp.Diff([]string{"record before", "inputs", "report ready "}, r.host.calls); diff != "" || !run.finished() || run.result != nil {
		t.Errorf("the run ended with %v\n%s", run.result, diff)
	}
}

func TestAParkedWorkerOutlivesARestart(t *testing.T) {
	r := newRig(t)
	a, restart := r.beforeRestart()
	check(t, a.Report(t.Context(), ticket.Report{Status: ticket.Waiting}))
	woken := make(chan ticket.Assignment)
	go func() {
		next, _ := a.Wait(t.Context())
		woken <- next
	}()
	r.host.await("park")
	restart(ticket.Assignment{Turn: 2, Inputs: []ticket.Input{interrupted, followUp}})
	if diff := cmp.Diff(ticket.Assignment{Ticket: "t1", Turn: 2, Inputs: []ticket.Input{followUp}}, <-woken); diff != "" {
		t.Error(diff)
	}
}

func TestACallInDoubtIsNotRepeated(t *testing.T) {
	r := newRig(t)
	a, restart := r.beforeRestart()
	r.interpose = func(w http.ResponseWriter, req *http.Request, endpoint http.Handler) {
		if r.host.count("record") > 0 {
			endpoint.ServeHTTP(w, req)
			return
		}
		endpoint.ServeHTTP(httptest.NewRecorder(), req)
		restart(ticket.Assignment{Turn: 2, Inputs: []ticket.Input{interrupted}})
		panic(http.ErrAbortHandler)
	}
	if err := a.Record(t.Context(), ticket.Entry{}); !errors.Is(err, ticket.ErrHalted) || r.host.count("record") != 1 {
		t.Errorf("the call returned %v, and the host got %q", err, r.host.calls)
	}
	if _, g := r.mustTake(r.running("t1"), 2); !cmp.Equal(g.Assignment.Inputs, []ticket.Input{interrupted}) {
		t.Errorf("the next worker gets %v", g.Assignment.Inputs)
	}
}

func TestAWorkerThatEndsWithoutItsInputsLeavesThemToTheNext(t *testing.T) {
	r := newRig(t)
	a, restart := r.beforeRestart()
	run := restart(ticket.Assignment{Turn: 2, Inputs: []ticket.Input{followUp}})
	if err := a.link.exchange(t.Context(), pathRelease, release{}, nil); !errors.Is(err, errReplaced) || run.finished() {
		t.Errorf("the release returned %v", err)
	}
}

func TestWhatARestartDoesNotTakeOver(t *testing.T) {
	for name, c := range map[string]struct {
		status ticket.Status
		next   ticket.Assignment
	}{
		"an ended turn":  {ticket.Ready, ticket.Assignment{Turn: 2}},
		"another turn":   {ticket.Progress, ticket.Assignment{Turn: 1}},
		"a moved branch": {ticket.Progress, ticket.Assignment{Turn: 2, Checkout: &ticket.Checkout{Head: "theirs"}}},
	} {
		r := newRig(t)
		a, restart := r.beforeRestart()
		check(t, a.Report(t.Context(), ticket.Report{Status: c.status}))
		restart(c.next)
		if err := a.Notify(t.Context(), "late"); !errors.Is(err, ticket.ErrHalted) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
