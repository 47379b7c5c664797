package temporal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// maxLeases is how many nodes may be lost to one Run before the ticket is
// suspected of killing them.
const maxLeases = 8

const jobsLostNotice = "The machine that you worked on was lost, and your background jobs with it."

// run is one call of Executor.Run, which any number of leases work on in turn.
type run struct {
	job
	e *Executor
	// ctx is Run's. When it ends, the worker is to stop.
	ctx  context.Context
	host ticket.Host
	// done is closed once result is set.
	done   chan struct{}
	result error

	// claiming is held while the lease changes hands.
	claiming sync.Mutex

	mu     sync.Mutex
	lease  *lease // the newest, which may have ended
	leases int
	seen   time.Time // when a node was last heard from, or else when the run began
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
	asked claim
	grant grant
	// live ends with the lease.
	live context.Context
	end  context.CancelFunc
	// acting counts what is being done in the lease's name.
	acting sync.WaitGroup

	// Guarded by run.mu.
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

// claim grants the lease, once nothing more can happen under the one before.
func (r *run) claim(c claim) (grant, error) {
	r.claiming.Lock()
	defer r.claiming.Unlock()
	r.mu.Lock()
	old := r.lease
	r.mu.Unlock()
	if old != nil {
		if c == old.asked && old.live.Err() == nil {
			return old.grant, nil // the answer was lost
		} else if !c.follows(old.asked) {
			return grant{}, errReplaced
		}
		old.revoke()
	}
	if !r.resumable() {
		return grant{}, errReplaced
	}
	l := &lease{run: r, asked: c, answers: map[int64]*promise{}, bundles: map[string]upload{}}
	var err error
	if l.grant, err = r.e.shelf.handOut(r.Ticket); err != nil {
		r.finish(err)
		return grant{}, errReplaced
	}
	l.grant.Interrupted = old != nil
	l.live, l.end = context.WithCancel(context.WithoutCancel(r.ctx))
	r.mu.Lock()
	defer r.mu.Unlock()
	l.grant.Assignment = r.assignment
	l.grant.Assignment.Inputs = slices.Clone(r.assignment.Inputs)
	r.lease, r.seen = l, time.Now()
	r.leases++
	r.e.cfg.Logger.Info("a node took a ticket", "ticket", r.Ticket, "node", c.Node, "generation", c.Generation)
	return l.grant, nil
}

// resumable reports whether a new lease would have work to do. If not, the run
// is finished. No lease is live.
func (r *run) resumable() bool {
	r.mu.Lock()
	reported, parked, leases := r.reported, r.parked, r.leases
	r.mu.Unlock()
	switch {
	case r.finished():
	case r.ctx.Err() != nil:
		r.finish(context.Cause(r.ctx))
	case parked, reported == ticket.Waiting:
		r.finish(r.host.Notify(r.ctx, jobsLostNotice))
	case reported != "":
		r.finish(nil)
	case leases == maxLeases:
		r.finish(fmt.Errorf("%d nodes in a row were lost while they worked on the ticket", leases))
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
	if l := r.lease; l != nil && l.live.Err() == nil && sameSecret(token, l.grant.Lease) {
		r.seen = time.Now()
		return l, nil
	}
	return nil, errReplaced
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
	if l.live.Err() != nil {
		return errReplaced
	}
	return f()
}

// release takes the lease back from its node.
func (l *lease) release(r release) error {
	l.claiming.Lock()
	defer l.claiming.Unlock()
	if l.live.Err() != nil {
		return errReplaced
	}
	l.revoke()
	switch {
	case r.Abandoned:
	case r.Failure == nil:
		l.finish(nil)
	default:
		l.finish(fmt.Errorf("on the node %s: %w", source.Clip(l.asked.Node, 100), r.Failure.err()))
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
		return p.answer, l.locked(func() error { return nil })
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
	// What was said and spent is kept even as the worker stops.
	lasting := context.WithoutCancel(l.ctx)
	// What may take long must not hold up the next lease.
	brief, cancel := context.WithCancel(l.ctx)
	defer cancel()
	defer context.AfterFunc(l.live, cancel)()

	switch c.Method {
	case methodReport:
		if err = l.report(c); c.Report.Status != ticket.Progress {
			note(func() { l.reported, l.assignment.Inputs = c.Report.Status, nil })
		}
	case methodDo:
		a.Text, err = l.host.Do(brief, c.Action)
	case methodInputs:
		a.Inputs, err = l.host.Inputs(l.ctx)
		note(func() { l.assignment.Inputs = slices.Concat(l.assignment.Inputs, a.Inputs) })
	case methodSpend:
		err = l.host.Spend(lasting, c.Usage)
	case methodRecord:
		err = l.host.Record(lasting, c.Entries...)
		note(func() {
			l.assignment.Inputs = slices.DeleteFunc(slices.Clone(l.assignment.Inputs), func(in ticket.Input) bool {
				return slices.ContainsFunc(c.Entries, func(e ticket.Entry) bool { return e.Input != 0 && e.Input == in.Seq })
			})
		})
	case methodTranscript:
		a.Entries, err = l.host.Transcript(brief)
	case methodNotify:
		err = l.host.Notify(l.ctx, c.Text)
	case methodWait:
		note(func() { l.parked = true })
		a.Assignment, err = l.host.Wait(brief)
		note(func() { l.assignment, l.reported, l.parked = a.Assignment, "", false })
	default:
		err = fmt.Errorf("the daemon knows no method %q: run the same version on every machine", c.Method)
	}
	return err
}

func (l *lease) report(c call) error {
	if c.Work != "" {
		l.mu.Lock()
		u, ok := l.bundles[c.Work]
		delete(l.bundles, c.Work)
		l.mu.Unlock()
		if !ok {
			return errors.New("the report's bundle was never uploaded")
		}
		defer os.RemoveAll(u.dir)
		c.Report.Bundle = u.bundle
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
