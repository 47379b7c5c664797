package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/superagent/superagent/superagent/internal/life"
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
	// predecessors are the tickets whose transcripts this one's continues.
	predecessors []string

	// Guarded by Engine.mu.
	parked bool // in Wait, and holding no slot
	halted bool // the host has cut the Executor short
	over   bool // the Executor has returned
	progress
}

// progress is what starts afresh with each of the ticket's turns.
type progress struct {
	begun     int  // the number of the turn
	reported  bool // a Report has ended the turn
	lateSteps int  // model calls since
	// refused is the last Report, if the ticket refused it.
	refused *life.Reported
	loops   loop.Detector
}

var errNotDue = fmt.Errorf("%w: the ticket needs no turn", ticket.ErrHalted)

// cut ends the Executor's context, whether or not it heeds errors. mu is held.
func (r *turn) cut() {
	if r != nil {
		r.halted = true
		r.cancel(ticket.ErrHalted)
	}
}

// grantSlot gives a ticket's worker a slot. mu is held.
func (e *Engine) grantSlot(id string) {
	if r := e.turns[id]; r != nil {
		r.parked = false
		Signal(r.granted)
		return
	}
	// Shutdown is read from the parent of the Executor's context. The job's own is
	// a sibling, which may end later, and the turn would then count as failed.
	engine := e.ctx
	ctx, cancel := context.WithCancelCause(engine)
	r := &turn{e: e, id: id, cancel: cancel, granted: make(chan struct{}, 1), predecessors: e.agenda.tickets[id].Predecessors()}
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
	a, err := r.begin(ctx)
	if errors.Is(err, errNotDue) {
		return nil
	}
	failure := err
	if failure == nil {
		failure = e.guard(func() error { return e.cfg.Executor.Run(ctx, a, r) })
	}
	e.mu.Lock()
	r.over = true
	e.mu.Unlock()
	unable := err == nil && e.unable(ctx, failure)
	// Nothing else would move the ticket on, so this has to be stored. At shutdown
	// the ticket stays as it is, and the next start picks it up.
	for failures := 0; engine.Err() == nil; failures++ {
		unstored := e.update(ctx, func(x *tx) error {
			x.returned(r, failure, unable)
			return nil
		})
		if unstored == nil {
			break
		}
		e.setProblem("store", unstored)
		sleep(engine, e.cfg.Timing.Backoff(min(failures, 6), life.Failure{}))
	}
	return err
}

// returned moves the ticket on once the Executor has returned. It is safe to repeat.
func (x *tx) returned(r *turn, failure error, unable bool) {
	t := x.ticket(r.id)
	if t == nil {
		return
	}
	if unable && !r.reported {
		_ = x.stepWorker(t, life.Unable{Failure: x.e.failure(failure)}) // an ended ticket has no use for it
		return
	}
	// An Executor that has no model to reword its message has had its tries.
	_, refusal := errors.AsType[ticket.Refusal](failure)
	if refusal && r.refused != nil && t.Running() {
		x.inform(t, *r.refused)
	}
	event := life.Returned{Reported: r.reported, Unheeded: x.unheeded(t)}
	hadItsSay := r.reported && t.Running()
	if failure != nil && !hadItsSay {
		event.Failure = new(x.e.failure(failure))
	}
	_ = x.stepWorker(t, event) // an ended ticket has no use for it
}

// begin starts the ticket's next turn, in a slot that r already holds. If the
// ticket can't have one after all, the error is errNotDue.
func (r *turn) begin(ctx context.Context) (ticket.Assignment, error) {
	e := r.e
	e.mu.Lock()
	known := e.agenda.tickets[r.id]
	first := r.begun == 0
	e.mu.Unlock()
	var found *survey
	var lessons string
	var failure error
	if known != nil && known.Request().Repository != "" {
		failure = e.guard(func() (err error) {
			found, err = e.survey(ctx, known)
			if err == nil {
				lessons, err = e.lessonsFor(ctx, known.Request().Repository, found)
			}
			return err
		})
	}
	var a ticket.Assignment
	err := e.updateTicket(ctx, r.id, func(x *tx, t *life.State) error {
		switch {
		case known == nil, ctx.Err() != nil, first && e.agenda.state.Paused: // any of these may have come during the survey
		case failure != nil:
			x.inform(t, life.FetchFailed{Failure: e.failure(failure)})
			if t.Troubled() {
				e.setProblem(ticketSubject(r.id), failure)
			}
		default:
			x.inform(t, life.Begun{Survey: x.complete(t, found)})
		}
		if !t.Running() {
			x.onCommit(r.cut)
			return errNotDue
		}
		request := t.Request()
		a = ticket.Assignment{
			Ticket: r.id, Directory: t.Directory(), Turn: t.Turns(), Title: request.Title, Note: request.Note, Mandate: request.Mandate,
			Prompt: e.repository(request.Repository).prompts(x.rules.prompts).WorkerPrompt(), Inputs: x.unread(r.id), Checkout: e.checkout(t, found),
		}
		a.Memory = lessons
		x.onCommit(func() {
			r.progress = progress{begun: a.Turn}
			e.setProblem(ticketSubject(r.id), nil)
		})
		return nil
	})
	if err == nil {
		a.Attachments = r.addAttachments(ctx, a.Inputs)
	}
	return a, err
}

// Wait implements [ticket.Host].
func (r *turn) Wait(ctx context.Context) (ticket.Assignment, error) {
	err := r.e.updateTicket(ctx, r.id, func(x *tx, t *life.State) error {
		if r.over || r.halted || r.parked || !r.reported && !t.Running() {
			return ticket.ErrHalted
		}
		if err := x.stepWorker(t, life.Parked{Reported: r.reported, Unheeded: x.unheeded(t)}); err != nil {
			return ticket.ErrHalted
		}
		x.onCommit(func() { r.parked = true })
		return nil
	})
	if err != nil {
		return ticket.Assignment{}, err
	}
	select {
	case <-ctx.Done():
		return ticket.Assignment{}, context.Cause(ctx)
	case <-r.granted:
		return r.begin(ctx)
	}
}
