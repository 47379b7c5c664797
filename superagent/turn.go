package superagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/internal/loop"
	"github.com/superagent/superagent/ticket"
)

// turn is one call of the Executor, and the ticket.Host that it is given. It
// spans several of the ticket's turns while background jobs keep it alive.
type turn struct {
	e       *Engine
	id      string
	cancel  context.CancelCauseFunc
	granted chan struct{} // a slot for a parked turn

	// Guarded by Engine.mu.
	parked   bool  // in Wait, and holding no slot
	over     bool  // the Executor has returned
	finished bool  // and the ticket has been moved on from there
	cause    error // why the host cut the Executor short, if it did
	cursor   int64 // the newest Input that was handed over or held for the next turn
	began    int64 // the newest Input when the turn began
	turnState
}

// turnState is what starts afresh with each of the ticket's turns.
type turnState struct {
	number   int
	steps    int
	refusals int           // messages refused
	status   ticket.Status // of the Report that ended the turn
	closed   bool          // the ticket has been moved on
	loops    loop.Detector
}

var (
	errJobsExpired = errors.New("the background jobs ran out of time")
	errNotDue      = fmt.Errorf("%w: the ticket needs no turn", ticket.ErrHalted)
)

// cut ends the Executor's context. Whatever it then returns, cause is what
// happened. mu is held.
func (r *turn) cut(cause error) {
	if r.cause == nil {
		r.cause = cause
		r.cancel(cause)
	}
}

// grantSlot gives a ticket's worker a slot. mu is held.
func (e *Engine) grantSlot(id string) {
	if r := e.turns[id]; r != nil {
		r.parked = false
		signal(r.granted)
		return
	}
	if e.ctx == nil {
		return
	}
	// Shutdown is read from the parent of the Executor's context. The job's own is
	// a sibling, which may end later, and the turn would then count as failed.
	engine := e.ctx
	ctx, cancel := context.WithCancelCause(engine)
	r := &turn{e: e, id: id, cancel: cancel, granted: make(chan struct{}, 1)}
	if e.start(job{working, id}, func(context.Context) error { return r.run(ctx, engine) }) {
		e.turns[id] = r
	} else {
		cancel(nil)
	}
}

// run calls the Executor, and moves the ticket on afterwards. ctx is the
// Executor's, and engine ends only at shutdown.
func (r *turn) run(ctx, engine context.Context) error {
	e := r.e
	defer func() {
		r.cancel(nil)
		e.mu.Lock()
		delete(e.turns, r.id)
		e.mu.Unlock()
	}()
	failure := e.guard(func() error {
		a, err := r.begin(ctx)
		if err != nil {
			return err
		}
		return e.cfg.Executor.Run(ctx, a, r)
	})
	e.mu.Lock()
	r.over = true
	unbegun := errors.Is(failure, errNotDue) && r.number == 0
	e.mu.Unlock()
	if unbegun {
		return nil
	}
	// Nothing else would move the ticket on, so this has to be stored.
	for failures := 0; engine.Err() == nil; failures++ {
		err := e.updateTicket(ctx, r.id, func(x *tx, t *ticket.Ticket) error {
			if !r.finished { // an attempt that failed may have taken effect
				x.finish(r, t, cmp.Or(r.cause, failure))
				x.after = append(x.after, func() { r.finished = true })
			}
			return nil
		})
		if err == nil {
			break
		}
		e.SetProblem("store", err)
		sleep(engine, e.backoff(min(failures, 6), nil))
	}
	return nil // at shutdown the ticket stays as it is, and the next start picks it up
}

// begin starts the ticket's next turn, in a slot that r already holds.
func (r *turn) begin(ctx context.Context) (a ticket.Assignment, err error) {
	e := r.e
	e.mu.Lock()
	known := e.agenda.tickets[r.id]
	e.mu.Unlock()
	if known == nil {
		return a, errNotDue
	}
	var found *survey
	if known.Repository != "" {
		if found, err = e.survey(ctx, known); err != nil {
			return a, err
		}
	}
	err = e.updateTicket(ctx, r.id, func(x *tx, t *ticket.Ticket) error {
		// The survey takes time, in which a pause may have begun.
		if !t.Live() || r.cause != nil || r.number == 0 && e.agenda.state.Paused || x.holdTurn(t) {
			return nil //nolint:nilerr // a turn that was cut short is not due, and a hold must be stored
		}
		if found != nil {
			if a.Checkout = x.checkout(t, found); !t.Live() {
				return nil
			}
		}
		t.Turn.Number, t.Turn.Fetches = t.Turn.Number+1, 0
		t.Turn.Running, t.Turn.Due, t.Turn.Jobs, t.Turn.ByPerson = true, time.Time{}, time.Time{}, false
		if !stranded(t) { // a long outage would fill the timeline
			x.note(t, "Turn %d began.", t.Turn.Number)
		}
		a.Ticket, a.Turn, a.Title, a.Note, a.Mandate = t.ID, t.Turn.Number, t.Title, t.Note, t.Mandate
		x.after = append(x.after, func() {
			r.turnState = turnState{number: a.Turn}
			e.SetProblem(ticketSubject(a.Ticket), nil)
		})
		a.Prompt, a.Inputs = x.rules.prompts.WorkerPrompt(), x.shed(x.handOver(r, t, true))
		return nil
	})
	if err == nil && a.Turn == 0 {
		err = errNotDue
		e.mu.Lock()
		r.cut(err)
		e.mu.Unlock()
	}
	return a, err
}

// maxContextInputs is how many strangers' messages a worker gets in one turn.
const maxContextInputs = 20

// has reports whether r was handed an Input. mu is held.
func (r *turn) has(in ticket.Input) bool {
	return in.Seq <= r.began || in.Seq <= r.cursor && in.Kind != ticket.Context
}

// handOver returns the Inputs that r has not been given yet. Context is given
// only as a turn begins, so that a stranger can't talk into one that is running.
func (x *tx) handOver(r *turn, t *ticket.Ticket, beginning bool) []ticket.Input {
	newest := t.Inputs
	x.after = append(x.after, func() {
		if r.cursor = newest; beginning {
			r.began = newest
		}
	})
	return slices.DeleteFunc(x.unread(r.id), func(in ticket.Input) bool { return r.has(in) || in.Kind == ticket.Context && !beginning })
}

// shed gives up the oldest Context among inputs, beyond what fits in a turn, and
// returns the rest.
func (x *tx) shed(inputs []ticket.Input) (kept []ticket.Input) {
	contexts := 0
	for _, in := range slices.Backward(inputs) {
		if in.Kind == ticket.Context {
			if contexts++; contexts > maxContextInputs {
				x.markRead(in) // it is still on the Thread, for the worker to read there
				continue
			}
		}
		kept = append(kept, in)
	}
	slices.Reverse(kept)
	return kept
}

// take marks as read the Inputs that match and that r was handed.
func (x *tx) take(r *turn, match func(ticket.Input) bool) {
	for _, in := range x.unread(r.id) {
		if !r.has(in) || !match(in) {
			continue
		}
		x.markRead(in)
		if in.Kind == ticket.Review && in.Actor.Kind == source.Person {
			if t := x.edit(r.id); t != nil {
				noteReviewer(&t.Work, in.Actor)
			}
		}
	}
}

func anyInput(ticket.Input) bool { return true }

// finish moves the ticket on once the Executor has returned.
func (x *tx) finish(r *turn, t *ticket.Ticket, failure error) {
	hadJobs := !t.Turn.Jobs.IsZero()
	t.Turn.Jobs = time.Time{}
	switch {
	case !t.Live():
	case errors.Is(failure, errNotDue):
		if hadJobs {
			x.input(t, ticket.Input{Kind: ticket.Notice, Text: interruptedNotice})
		}
	case errors.Is(failure, errJobsExpired):
		x.note(t, "Waiting: its background jobs were killed after %s.", x.e.cfg.Timing.JobTime)
		if t.Status == "" {
			t.Status = ticket.Waiting
		}
		x.prompt(t, fmt.Sprintf("Your background jobs were still running %s after your turn ended, so they were killed.", x.e.cfg.Timing.JobTime))
	case r.closed && !hadJobs:
	case failure == nil, r.status == ticket.Waiting && !r.closed:
		x.take(r, anyInput)
		x.closeTurn(r, t)
	case errors.Is(failure, eval.ErrOutage):
		x.awaitModel(t, failure)
	default:
		x.fail(t, failure)
	}
}

// maxFetchRetries is how often the host tries again to fetch a ticket's
// repository: about twenty minutes' worth. No worker has run, so it costs
// nothing, and a short outage of the forge shouldn't cost every asker a message.
const maxFetchRetries = 12

// fail retries a turn that ended in an error, until it has failed too often.
func (x *tx) fail(t *ticket.Ticket, failure error) {
	e := x.e
	began := t.Turn.Running
	t.Turn.Running = false
	failures, retries := &t.Turn.Failures, maxRetries
	if !began {
		failures, retries = &t.Turn.Fetches, maxFetchRetries
	}
	*failures++
	reason := source.Clip(e.clean(source.Explain(failure)), 2000)
	x.note(t, "The worker failed: %s", reason)
	if began {
		x.input(t, ticket.Input{Kind: ticket.Notice, Text: interruptedNotice})
	}
	if t.Stuck() {
		t.Turn.Due = time.Time{}
		return // a person has been told already
	}
	if *failures <= retries && !source.IsPermanent(failure) {
		if *failures > maxRetries {
			e.SetProblem(ticketSubject(t.ID), failure)
		}
		t.Turn.Due = x.now.Add(e.backoff(*failures-1, failure))
		return
	}
	e.log.Error("a ticket failed", "ticket", t.ID, "error", reason)
	x.halt(t, ticket.Failed, e.words.failed) // the cause may name hosts and paths, so only the operator sees it
	t.Message = reason
}

// closeTurn settles what comes after a turn: another one, a push, or a wait.
// No ticket is left with nothing to wait for.
func (x *tx) closeTurn(r *turn, t *ticket.Ticket) {
	x.after = append(x.after, func() { r.closed = true })
	x.reachedModel(t)
	t.Turn.Outage = ticket.Outage{}
	w := &t.Work
	t.Turn.Running, t.Turn.Due, t.Turn.ByPerson, t.Turn.Failures = false, time.Time{}, false, 0
	if w.Proposed == "" {
		w.From = w.Head // the directory has been brought into step
	}
	for _, in := range x.unread(t.ID) {
		byPerson := in.Kind != ticket.Notice && in.Actor.Kind != source.Bot
		if in.Wakes && (byPerson || !t.Stuck()) {
			if t.Turn.Due = x.now; byPerson {
				x.rouse(t, false) // they spoke before the worker's last word, and may have answered it
			}
		}
	}
	if w.Phase == ticket.InReview && idle(t) {
		x.remind(r, t)
	}
	if w.Credited < len(w.Reviewers) && w.Open() && w.Phase != ticket.Fixing && w.Phase != ticket.Closing {
		w.Phase = ticket.Pushing
	}
	if w.Phase != "" && (w.Phase != ticket.Pushing || !t.Stuck() || w.Proposed == "") {
		w.Due = x.now
	}
	switch {
	case !idle(t), w.Phase != "" && w.Phase != ticket.Fixing:
		t.Turn.Nudged = t.Turn.Nudged && w.Phase != ticket.Pushing
		x.settleAskers(t)
	case !t.Turn.Nudged:
		t.Turn.Nudged = true
		x.note(t, "The turn ended with nothing outstanding, so the worker was nudged.")
		x.prompt(t, "Your turn ended with no job, question or pull request to wait for, so nobody has heard from you. Finish the work, then call report with ready, question, blocked or dropped.")
	default:
		x.halt(t, ticket.Failed, x.e.words.hanging)
	}
}

// busy reports whether the worker is in a turn, or has another one coming.
func busy(t *ticket.Ticket) bool {
	return t.Turn.Running || !t.Turn.Due.IsZero() || !t.Turn.Jobs.IsZero()
}

// idle reports whether the worker has nothing to do, and has asked nothing of anyone.
func idle(t *ticket.Ticket) bool { return !busy(t) && t.Status != ticket.Question && !t.Stuck() }

// remind keeps a pull request in review from hiding that a follow-up went
// unanswered: the turn ended with no report, or passed over an explicit request.
func (x *tx) remind(r *turn, t *ticket.Ticket) {
	unheeded := func(s *ticket.Subscription) bool { return !s.Unanswered && x.unheeded(r, t, s) }
	switch {
	case t.Turn.Nudged:
		x.excuse(t, deliver.Result, "", unheeded)
	case slices.ContainsFunc(owed(t), func(s *ticket.Subscription) bool { return r.status == "" && !s.Unanswered || unheeded(s) }):
		t.Turn.Nudged = true
		x.note(t, "The turn left a follow-up unanswered, so the worker was nudged.")
		x.prompt(t, "Whoever sent the last follow-up has not heard from you. Call report with ready and your answer, or with dropped if none is needed.")
	}
}
