package superagent

import (
	"errors"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Bounds on the pause between two tries during an outage, in multiples of
// Timing.RetryDelay.
const (
	shortestOutagePause = 10
	longestOutagePause  = 120
)

// stranded reports whether a ticket waits for nothing but the model.
func stranded(t *ticket.Ticket) bool {
	return t.Live() && t.Turn.Outage.Cause != "" && t.Hold == "" && !t.Stuck()
}

// awaitModel queues a ticket whose turn ended in an outage. Such tickets take
// turns to try the model, so the provider gets one try per pause however many wait.
func (x *tx) awaitModel(t *ticket.Ticket, failure error) {
	fault, _ := source.FaultOf(failure)
	o := &t.Turn.Outage
	o.Cause = x.e.describe(failure)
	o.Fix = x.e.clean(fault.Fix)
	if o.Since.IsZero() {
		o.Since = x.now
		x.note(t, "Waiting for the model: %s", o.Cause)
		x.input(t, ticket.Input{Kind: ticket.Notice, Text: interruptedNotice})
	}
	base := x.e.cfg.Timing.RetryDelay
	o.NotBefore = x.now.Add(max(fault.RetryAfter, shortestOutagePause*base))
	t.Turn.Running = false
	if t.Stuck() {
		t.Turn.Due = time.Time{}
		return
	}

	last := x.now
	for id, other := range x.e.agenda.stranded {
		if id != t.ID {
			last = latest(last, other.Turn.Due)
		}
	}
	pause := min(max(x.now.Sub(o.Since)/10, shortestOutagePause*base), longestOutagePause*base)
	x.tryModelAt(t, latest(last.Add(pause), o.NotBefore))
}

// holdForModel reports whether it is too early for the ticket to try the model.
func (x *tx) holdForModel(t *ticket.Ticket) bool {
	early := x.now.Before(t.Turn.Outage.NotBefore)
	if early {
		x.tryModelAt(t, t.Turn.Outage.NotBefore)
	}
	return early
}

// tryModelAt sets the ticket's next try, and sees to it that an asker who has
// waited long enough is told.
func (x *tx) tryModelAt(t *ticket.Ticket, due time.Time) {
	t.Turn.Due = due
	o, s := &t.Turn.Outage, asker(t)
	if o.Told || unasked(t) || !s.Owed {
		return
	}
	overdue := o.Since.Add(unavailableAfter)
	if x.now.Before(overdue) {
		t.Turn.Due = earliest(due, overdue)
		return
	}
	o.Told = true
	// The router, or another part of the request, may have said it.
	said := slices.ContainsFunc(x.lately(s.Thread.Key()), func(m deliver.Message) bool {
		return m.ReplyTo == s.Ref && (m.Text == x.e.words.outage || m.Text == x.e.words.unavailable)
	})
	if !said {
		x.tell(t, s, deliver.Message{Kind: deliver.Notice, Text: x.e.words.outage})
	}
}

// reachedModel notes that the ticket's worker got an answer. If it had been
// waiting for one, all else that waits goes on too.
func (x *tx) reachedModel(t *ticket.Ticket) {
	if t.Turn.Outage.Since.IsZero() {
		return
	}
	t.Turn.Outage = ticket.Outage{Told: t.Turn.Outage.Told}
	x.note(t, "The model is back.")
	for id := range x.e.agenda.stranded {
		other := x.edit(id)
		if other == nil || other == t {
			continue
		}
		other.Turn.Outage.Cause = ""
		if !other.Turn.Running {
			other.Turn.Due = earliest(other.Turn.Due, latest(x.now, other.Turn.Outage.NotBefore))
		}
	}
	x.modelIsBack()
	x.after = append(x.after, func() {
		if errors.Is(x.e.routerFailure, eval.ErrOutage) {
			x.e.routerFailure = nil
		}
	})
}

// noteRouter keeps how the router's last call went.
func (e *Engine) noteRouter(failure error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.routerFailure = failure
	e.showModel()
}

// showModel shows the router's failure and the workers' as one Problem. mu is held.
func (e *Engine) showModel() {
	var newest ticket.Outage
	for _, t := range e.agenda.stranded {
		if t.Turn.Outage.NotBefore.After(newest.NotBefore) {
			newest = t.Turn.Outage
		}
	}
	failure := e.routerFailure
	if failure == nil && newest.Cause != "" {
		failure = &source.Fault{Err: errors.New(newest.Cause), Fix: newest.Fix}
	}
	e.SetProblem("model", failure)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
