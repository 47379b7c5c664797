package temporal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

var leasedPaths = []string{pathCall, pathRelease, pathPack, pathLFS, pathWork, pathSave, pathRestore}

func TestEveryPathNeedsTheSecret(t *testing.T) {
	r := newRig(t)
	a, _ := r.mustTake(r.turn(t.Context(), ticket.Assignment{}), 1)
	for _, a.link.secret = range []string{"", "another secret of the tests"} {
		for _, path := range append(leasedPaths, pathClaim, pathStale) {
			if err := a.link.exchange(t.Context(), path, struct{}{}, nil); !errors.Is(err, errSecret) {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestAReplacedNodeIsRefused(t *testing.T) {
	r := newRig(t)
	run := r.turn(t.Context(), ticket.Assignment{})
	old, first := r.mustTake(run, 1)
	if _, again := r.mustTake(run, 1); again.Lease != first.Lease {
		t.Error("a repeated claim got another lease")
	}
	current, second := r.mustTake(run, 3)
	if second.Previous != first.Lease || !second.Interrupted {
		t.Errorf("the second grant is %+v", second)
	}
	refused := func(a *attempt) {
		t.Helper()
		for _, path := range leasedPaths {
			if err := a.link.exchange(t.Context(), path, struct{}{}, nil); !errors.Is(err, errReplaced) {
				t.Errorf("%s: %v", path, err)
			}
		}
		if err := a.Report(t.Context(), ticket.Report{Status: ticket.Ready}); !errors.Is(err, ticket.ErrHalted) || r.host.count("report") > 0 {
			t.Errorf("a late report: %v", err)
		}
	}
	refused(old)
	if _, _, err := r.take(run, 2); !errors.Is(err, errReplaced) || run.finished() {
		t.Errorf("a late claim: %v", err)
	}
	check(t, current.Spend(t.Context(), eval.Usage{}))

	// An earlier daemon's Run is as unknown as an earlier one of this daemon.
	r.mustTake(r.turn(t.Context(), ticket.Assignment{}), 1)
	refused(current)
	if _, _, err := r.take(run, 9); !errors.Is(err, errReplaced) {
		t.Errorf("a claim on an earlier run: %v", err)
	}
}

func TestErrorsSurviveTheTrip(t *testing.T) {
	r := newRig(t)
	a, _ := r.mustTake(r.turn(t.Context(), ticket.Assignment{}), 1)
	trip := func(err error) error {
		r.host.mu.Lock()
		r.host.err = err
		r.host.mu.Unlock()
		return a.Report(t.Context(), ticket.Report{Status: ticket.Ready})
	}
	if got, _ := errors.AsType[ticket.Refusal](trip(ticket.Refuse("Too long."))); got != "Too long." {
		t.Errorf("the refusal is %q", got)
	}
	if err := trip(fmt.Errorf("budget: %w", ticket.ErrHalted)); !errors.Is(err, ticket.ErrHalted) {
		t.Errorf("not halted: %v", err)
	}
	if err := trip(source.Permanent(errors.New("full"), "Free space.")); !source.IsPermanent(err) || source.Explain(err) != "full. Free space." {
		t.Errorf("not the fault: %v", err)
	}
}

func TestALostAnswerRepeatsNothing(t *testing.T) {
	r := newRig(t)
	var requests atomic.Int64
	r.interpose = func(w http.ResponseWriter, req *http.Request, endpoint http.Handler) {
		if requests.Add(1)%2 == 1 {
			endpoint.ServeHTTP(httptest.NewRecorder(), req)
			panic(http.ErrAbortHandler)
		}
		endpoint.ServeHTTP(w, req)
	}
	r.host.inputs = []ticket.Input{{Seq: 1, Text: "hello"}}
	run := r.turn(t.Context(), ticket.Assignment{})
	a, _ := r.mustTake(run, 1)
	if got := must(a.Inputs(t.Context()))(t); len(got) != 1 {
		t.Errorf("the inputs are %v", got)
	}
	check(t, a.Record(t.Context(), ticket.Entry{Text: "one"}))
	check(t, a.Report(t.Context(), ticket.Report{Status: ticket.Ready}))
	// A copy that was held up on its way arrives after the node has moved on.
	if err := a.link.exchange(t.Context(), pathCall, call{Seq: 2, Floor: 2, Method: methodRecord, Entries: []ticket.Entry{{Text: "one"}}}, nil); err == nil {
		t.Error("a settled call was taken again")
	}
	if diff := cmp.Diff([]string{"inputs", "record one", "report ready "}, r.host.calls); diff != "" {
		t.Error(diff)
	}
	if n := len(run.current().answers); n != 1 {
		t.Errorf("%d answers are kept", n)
	}
}

func TestTheNextNodeGetsWhatWasNotRead(t *testing.T) {
	r := newRig(t)
	r.host.inputs = []ticket.Input{{Seq: 3}}
	run := r.turn(t.Context(), ticket.Assignment{Inputs: []ticket.Input{{Seq: 1}, {Seq: 2}}})
	a, _ := r.mustTake(run, 1)
	must(a.Inputs(t.Context()))(t)
	check(t, a.Record(t.Context(), ticket.Entry{Input: 1}))
	_, g := r.mustTake(run, 2)
	if diff := cmp.Diff([]ticket.Input{{Seq: 2}, {Seq: 3}}, g.Assignment.Inputs); diff != "" {
		t.Error(diff)
	}
}

func TestANodeLostAfterItsTurn(t *testing.T) {
	for status, notices := range map[ticket.Status]int{ticket.Ready: 0, ticket.Waiting: 1} {
		r := newRig(t)
		run := r.turn(t.Context(), ticket.Assignment{})
		a, _ := r.mustTake(run, 1)
		check(t, a.Report(t.Context(), ticket.Report{Status: status}))
		if _, _, err := r.take(run, 2); !errors.Is(err, errReplaced) || !run.finished() || run.result != nil || r.host.count(jobsLostNotice) != notices {
			t.Errorf("after %s: the claim got %v, the run %v, and the host %v", status, err, run.result, r.host.calls)
		}
	}
}

func TestANodeLostWhileItWaits(t *testing.T) {
	r := newRig(t)
	r.host.next = make(chan ticket.Assignment, 1)
	run := r.turn(t.Context(), ticket.Assignment{Turn: 1})
	a, _ := r.mustTake(run, 1)
	check(t, a.Report(t.Context(), ticket.Report{Status: ticket.Waiting}))
	r.host.next <- ticket.Assignment{Turn: 2}
	must(a.Wait(t.Context()))(t)
	a, g := r.mustTake(run, 2)
	if g.Assignment.Turn != 2 {
		t.Errorf("the next node got turn %d", g.Assignment.Turn)
	}

	waited := make(chan error)
	go func() { _, err := a.Wait(t.Context()); waited <- err }()
	for r.host.count("park") < 2 {
		time.Sleep(time.Millisecond)
	}
	if _, _, err := r.take(run, 3); !errors.Is(err, errReplaced) || !errors.Is(<-waited, ticket.ErrHalted) || r.host.count(jobsLostNotice) != 1 {
		t.Errorf("the claim got %v, and the host %v", err, r.host.calls)
	}
}

func TestANodeReadsOnlyItsTicketsRepository(t *testing.T) {
	r := newRig(t)
	own, other := r.repository(), r.repository()
	a, _ := r.mustTake(r.turn(t.Context(), ticket.Assignment{Checkout: own}), 1)
	read := func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err }
	check(t, a.link.Pack(t.Context(), own.Mirror, []string{own.Head}, nil, read))
	for want, err := range map[string]error{
		"403: ":                  a.link.Pack(t.Context(), other.Mirror, []string{other.Head}, nil, read),
		"not the ticket's":       a.link.LFS(t.Context(), other.Mirror, strings.Repeat("0", 64), read),
		"names no Git LFS":       a.link.LFS(t.Context(), own.Mirror, "../../config", read),
		"not a full commit hash": a.link.Pack(t.Context(), own.Mirror, []string{"--all"}, nil, read),
		"can't name a directory": a.link.exchange(t.Context(), pathStale, map[string]string{"../t1": ""}, nil),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOversizedAndMalformedUploads(t *testing.T) {
	r := newRig(t)
	a, _ := r.mustTake(r.turn(t.Context(), ticket.Assignment{}), 1)
	send := func(path string, size int64) int {
		req, w := httptest.NewRequestWithContext(context.Background(), http.MethodPost, path, strings.NewReader("junk")), httptest.NewRecorder()
		req.Header = http.Header{"Authorization": {"Bearer " + secret}, ticketHeader: {"t1"}, leaseHeader: {a.link.lease}}
		req.ContentLength = size
		r.endpoint().ServeHTTP(w, req)
		return w.Code
	}
	for path, limit := range map[string]int64{pathCall: maxMessage, pathSave: maxCheckpoint, pathWork: maxWork} {
		if large, junk := send(path, limit+1), send(path, 4); large != http.StatusRequestEntityTooLarge || junk == http.StatusOK {
			t.Errorf("%s answered %d and %d", path, large, junk)
		}
	}
	if c, _, err := r.shelf.describe("t1"); c != nil || err != nil {
		t.Errorf("junk was kept as %+v: %v", c, err)
	}
}
