package temporal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const jobsLostNotice = "The machine that you worked on was lost, and your background jobs with it."

// run is one call of Executor.Run, which any number of leases work on in turn.
type run struct {
	job
	e *Executor
	// ctx is Run's. When it ends, the worker is to stop, unless the daemon is leaving.
	ctx  context.Context
	host ticket.Host
	// done is closed once result is set.
	done   chan struct{}
	result error

	// claiming is held while the lease changes hands.
	claiming sync.Mutex

	mu    sync.Mutex
	lease *lease // the newest, which may have ended
	// assignment's Inputs are those that were handed over and are not yet read.
	assignment ticket.Assignment
	// reported is the Status that ended the turn, and parked is set from a Wait
	// until it brings the next turn.
	reported ticket.Status
	parked   bool
}

// lease is one node's right to act for a run.
type lease struct {
	*run
	// token is what the node shows. A claim with the same nonce gets the same grant.
	token string
	nonce string
	grant grant
	// doubtful is the newest call that an earlier daemon may have made.
	doubtful int64
	// live ends with the lease.
	live context.Context
	end  context.CancelFunc
	// acting counts what is being done in the lease's name.
	acting sync.WaitGroup

	// Guarded by run.mu.
	ledger ledger
	// unsent are the Inputs of an Assignment that an inherited lease never got.
	unsent  []ticket.Input
	answers map[int64]*promise
	floor   int64
	saved   int64
	bundles map[string]upload
}

// promise is the answer to a call, once ready is closed.
type promise struct {
	ready chan struct{}
	answer
}

// upload is a bundle, in a directory of its own.
type upload struct{ dir, bundle string }

func (r *run) newLease(g ledger) *lease {
	l := &lease{run: r, token: g.Lease, ledger: g, answers: map[int64]*promise{}, bundles: map[string]upload{}}
	l.live, l.end = context.WithCancel(context.WithoutCancel(r.ctx))
	return l
}

// claim grants the lease to the attempt that Temporal knows as the current one,
// once nothing more can happen under the lease before.
func (r *run) claim(ctx context.Context, c claim) (grant, error) {
	r.claiming.Lock()
	defer r.claiming.Unlock()
	old := r.lease
	switch {
	case r.leaving():
		return grant{}, errNotYet
	case r.finished():
		return grant{}, errReplaced
	case old != nil && old.nonce == c.Nonce && old.live.Err() == nil:
		return old.grant, nil // the answer was lost
	}
	if err := heartbeat(ctx, r.e.cfg.Client, c.Token); errors.Is(err, errSuperseded) {
		return grant{}, errReplaced
	} else if err != nil {
		return grant{}, fmt.Errorf("%w: ask Temporal: %w", errNotYet, err)
	}
	if old != nil {
		old.revoke()
	}
	if !r.resumable() {
		return grant{}, errReplaced
	}
	g, err := r.e.shelf.handOut(r.Ticket, c.Queue)
	if err != nil {
		r.finish(err)
		return grant{}, errReplaced
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	g.Interrupted = old != nil
	g.Assignment = r.assignment
	g.Assignment.Inputs = slices.Clone(r.assignment.Inputs)
	l := r.newLease(ledger{Job: r.job, Lease: g.Lease, Node: source.Clip(c.Node, 100), Basis: basisOf(r.assignment)})
	l.nonce = c.Nonce
	l.grant = g
	r.lease = l
	r.e.cfg.Logger.Info("a node took a ticket", "ticket", r.Ticket, "node", l.ledger.Node)
	return g, l.store()
}

// resumable reports whether a new lease would have work to do. If not, the run
// is finished. No lease is live.
func (r *run) resumable() bool {
	r.mu.Lock()
	reported, parked := r.reported, r.parked
	r.mu.Unlock()
	switch {
	case r.finished():
	case r.ctx.Err() != nil:
		r.finish(context.Cause(r.ctx))
	case parked, reported == ticket.Waiting:
		r.finish(r.host.Notify(r.ctx, jobsLostNotice))
	case reported != "":
		r.finish(nil)
	default:
		return true
	}
	return false
}

// finish sets the result, unless there is one.
func (r *run) finish(result error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.finished() {
		r.result = result
		close(r.done)
	}
}

func (r *run) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// current returns the live lease, or nil. A claim that is under way ends first.
func (r *run) current() *lease {
	r.claiming.Lock()
	defer r.claiming.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lease == nil || r.lease.live.Err() != nil {
		return nil
	}
	return r.lease
}

// close returns when no node can act for the run any more.
func (r *run) close() {
	r.finish(errReplaced)
	r.claiming.Lock()
	defer r.claiming.Unlock()
	if r.lease != nil {
		r.lease.revoke()
	}
}

// holder returns the live lease with this token.
func (r *run) holder(token string) (*lease, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := r.lease
	if l == nil || !sameSecret(token, l.token) {
		return nil, errReplaced
	}
	return l, l.ended()
}

// ended returns why nothing may be begun under the lease, or nil.
func (l *lease) ended() error {
	switch {
	case l.leaving():
		return errNotYet
	case l.live.Err() != nil:
		return errReplaced
	}
	return nil
}

// revoke ends the lease, and waits for what was begun under it.
func (l *lease) revoke() {
	l.mu.Lock()
	l.end()
	l.mu.Unlock()
	l.acting.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, u := range l.bundles {
		os.RemoveAll(u.dir)
	}
	clear(l.bundles)
}

// locked runs f with mu held, unless the lease has ended.
func (l *lease) locked(f func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.ended(); err != nil {
		return err
	}
	return f()
}

// release takes the lease back from its node.
func (l *lease) release(r release) error {
	l.claiming.Lock()
	defer l.claiming.Unlock()
	if err := l.ended(); err != nil {
		return err
	}
	l.revoke()
	switch {
	case r.Abandoned:
	case r.Failure == nil && l.behind():
		return errReplaced // so another attempt reads them
	case r.Failure == nil:
		l.finish(nil)
	default:
		l.finish(fmt.Errorf("on the node %s: %w", l.ledger.Node, r.Failure.err()))
	}
	return nil
}

// answer performs a call once, however often it is sent, and whether or not its
// sender stays for the result.
func (l *lease) answer(ctx context.Context, c call) (answer, error) {
	var p *promise
	err := l.locked(func() error {
		l.floor = max(l.floor, c.Floor)
		maps.DeleteFunc(l.answers, func(seq int64, _ *promise) bool { return seq < l.floor })
		if c.Seq < l.floor {
			return badRequest{errors.New("the call was settled earlier")}
		}
		if p = l.answers[c.Seq]; p == nil {
			if err := l.open(c); err != nil {
				return err
			}
			p = &promise{ready: make(chan struct{})}
			l.answers[c.Seq] = p
			l.acting.Go(func() {
				defer close(p.ready)
				p.Failure = failureOf(l.perform(c, &p.answer))
			})
		}
		return nil
	})
	if err != nil {
		return answer{}, err
	}
	select {
	case <-p.ready:
		if l.leaving() && p.Failure == nil { // a failure may be the shutdown's doing
			return p.answer, nil
		}
		return p.answer, l.ended()
	case <-ctx.Done():
		return answer{}, ctx.Err()
	}
}

// perform calls the Host, and notes what a later lease would have to know.
func (l *lease) perform(c call, a *answer) (err error) {
	defer func() {
		if v := recover(); v != nil { // as the engine would have, around a local worker
			err = fmt.Errorf("the host panicked in %s: %v", c.Method, v)
		}
	}()
	note := func(f func()) {
		if err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			f()
		}
	}
	enter := func(f func()) { // for the next daemon too
		note(func() {
			f()
			err = l.store()
		})
	}
	// What was said and spent is kept even as the worker stops.
	lasting := context.WithoutCancel(l.ctx)
	// What may take long must not hold up the next lease.
	brief, cancel := context.WithCancel(l.ctx)
	defer cancel()
	defer context.AfterFunc(l.live, cancel)()

	switch c.Method {
	case methodReport:
		if err = l.report(c); c.Report.Status != ticket.Progress {
			enter(func() {
				l.reported = c.Report.Status
				l.assignment.Inputs = nil
				l.ledger.Over = true
			})
		}
	case methodDo:
		a.Text, err = l.host.Do(brief, c.Action)
	case methodInputs:
		a.Inputs, err = l.host.Inputs(l.ctx)
		note(func() {
			l.assignment.Inputs = slices.Concat(l.assignment.Inputs, a.Inputs)
			a.Inputs = slices.Concat(l.unsent, a.Inputs)
			l.unsent = nil
		})
	case methodSpend:
		err = l.host.Spend(lasting, c.Usage)
	case methodRecord:
		err = l.host.Record(lasting, c.Entries...)
		recorded := func(in ticket.Input) bool {
			return slices.ContainsFunc(c.Entries, func(e ticket.Entry) bool { return e.Input != 0 && e.Input == in.Seq })
		}
		note(func() {
			l.assignment.Inputs = slices.DeleteFunc(slices.Clone(l.assignment.Inputs), recorded)
			l.unsent = slices.DeleteFunc(l.unsent, recorded)
		})
	case methodTranscript:
		a.Entries, err = l.host.Transcript(brief)
	case methodNotify:
		err = l.host.Notify(l.ctx, c.Text)
	case methodWait:
		if l.behind() { // the turn that the restart began is its next
			enter(func() {
				a.Assignment = l.assignment
				a.Assignment.Inputs = l.unsent
				l.unsent = nil
				l.ledger.Begun = max(l.ledger.Begun, c.Seq)
			})
			break
		}
		note(func() { l.parked = true })
		a.Assignment, err = l.host.Wait(brief)
		enter(func() {
			l.assignment = a.Assignment
			l.reported = ""
			l.parked = false
			l.ledger.Basis = basisOf(a.Assignment)
			l.ledger.Begun = max(l.ledger.Begun, c.Seq)
		})
	default:
		err = fmt.Errorf("the daemon knows no method %q: run the same version on every machine", c.Method)
	}
	return err
}

func (l *lease) report(c call) error {
	if c.Work != "" {
		l.mu.Lock()
		u := l.bundles[c.Work]
		delete(l.bundles, c.Work)
		l.mu.Unlock()
		defer os.RemoveAll(u.dir)
		c.Report.Bundle = u.bundle
	}
	if l.behind() {
		return ticket.Refuse("New messages have come. Read them, then report again.")
	}
	return l.host.Report(l.ctx, c.Report)
}

// reads returns an error unless a mirror is part of the ticket's Checkout.
func (l *lease) reads(mirror string) error {
	return l.locked(func() error {
		c := l.assignment.Checkout
		if c == nil {
			return errForeign
		}
		submodule := slices.ContainsFunc(c.Supplies.Submodules, func(s ticket.Submodule) bool { return s.Mirror == mirror })
		readable := slices.ContainsFunc(c.Supplies.Readable, func(r ticket.Readable) bool { return r.Mirror == mirror })
		if mirror != c.Mirror && !submodule && !readable {
			return errForeign
		}
		return nil
	})
}
