package superagent

import (
	"context"
	"fmt"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

const (
	// unmeasuredStep is what a model call of unknown size is taken to cost.
	unmeasuredStep = 4000
	// windDown is how many calls a worker may make after its turn has ended.
	// Some agents always answer a tool's result.
	windDown = 3
)

func proactive(t *ticket.Ticket) bool { return t.Mandate.Strength == policy.Inferred }

// unasked reports whether a ticket is proactive, and nobody has asked for it since.
func unasked(t *ticket.Ticket) bool { return proactive(t) && !t.Wanted }

// Spend implements [ticket.Host].
func (r *turn) Spend(ctx context.Context, u eval.Usage) error {
	u = plausible(u)
	if u.Total() == 0 {
		u = eval.Usage{Input: unmeasuredStep, USD: u.USD, Estimated: true}
	}
	halted := false
	err := r.e.updateTicket(ctx, r.id, func(x *tx, t *ticket.Ticket) error {
		t.Usage = t.Usage.Add(u)
		x.tallyUsage(u)
		x.reachedModel(t)
		r.steps++
		switch limit := x.e.cfg.Budgets.TurnSteps; {
		case r.over, r.cause != nil, r.closed && r.status == "":
			halted = true
		case r.status != "":
			halted = r.steps > windDown
		case limit >= 0 && r.steps > limit:
			halted = true
			x.take(r, anyInput)
			x.halt(t, ticket.Blocked, fmt.Sprintf(x.e.words.steps, limit))
			x.closeTurn(r, t)
		case x.holdSpending(t, u):
			halted, t.Turn.Running = true, false
			x.input(t, ticket.Input{Kind: ticket.Notice, Text: interruptedNotice})
			x.after = append(x.after, func() { r.closed = true })
		}
		if halted {
			x.after = append(x.after, func() { r.cut(ticket.ErrHalted) }) // whether or not the Executor heeds the error
		}
		return nil
	})
	if err == nil && halted {
		return ticket.ErrHalted
	}
	return err
}

// holdSpending holds the ticket if a budget of dollars or tokens is reached.
// spent is what this transaction adds to the day.
func (x *tx) holdSpending(t *ticket.Ticket, spent eval.Usage) bool {
	own, daily := x.e.cfg.Budgets.ticketHold(t), x.e.dailyHold(x.now, spent)
	switch {
	case own != "":
		t.Turn.Due = time.Time{}
		text := x.e.words.tokens
		if own == ticket.HoldTicketUSD {
			text = fmt.Sprintf(x.e.words.dollars, x.e.cfg.Budgets.TicketUSD)
		}
		if x.hold(t, own) {
			x.tell(t, asker(t), deliver.Message{Kind: deliver.Failure, Text: text})
		}
	case daily != "":
		t.Turn.Due = nextHour(x.now)
		x.hold(t, daily)
	default:
		return false
	}
	return true
}

// holdTurn reports whether a budget or an outage keeps the ticket's next turn from starting.
func (x *tx) holdTurn(t *ticket.Ticket) bool {
	if x.holdSpending(t, eval.Usage{}) {
		return true
	}
	if unasked(t) && t.Turn.Number == 0 {
		if !t.Work.Released && reached(int(x.e.agenda.today(store.Proactive, x.now)), x.e.cfg.Budgets.ProactiveTickets) {
			t.Turn.Due = nextHour(x.now)
			x.hold(t, ticket.HoldProactive)
			return true
		}
		t.Work.Released = false
		x.tally(store.Proactive, 1)
	}
	if !holdsPush(t.Hold) {
		t.Hold = ""
	}
	return x.holdForModel(t)
}

func holdsPush(h ticket.Hold) bool { return h == ticket.HoldMandate || h == ticket.HoldProactivePulls }

// holdPush reports whether the ticket's push has to wait for the operator, or
// for another proactive pull request to close.
func (x *tx) holdPush(t *ticket.Ticket) bool {
	w := &t.Work
	open := 0
	for _, other := range x.e.agenda.tickets {
		if unasked(other) && other.Work.Key != "" && other.Work.Phase != "" {
			open++
		}
	}
	switch {
	case w.Released:
	case x.rules.policy.Revalidate(t.Mandate) != nil:
		w.Due = time.Time{}
		x.hold(t, ticket.HoldMandate)
		return true
	case unasked(t) && w.Key == "" && !w.Foreign && reached(open, x.e.cfg.Budgets.ProactivePulls):
		w.Due = x.now.Add(watchCeiling * x.e.cfg.Timing.PullPoll / 5)
		x.hold(t, ticket.HoldProactivePulls)
		return true
	}
	if holdsPush(t.Hold) {
		t.Hold = ""
	}
	return false
}

// hold sets a Hold, and reports whether it is new.
func (x *tx) hold(t *ticket.Ticket, h ticket.Hold) bool {
	if t.Hold == h {
		return false
	}
	t.Hold = h
	x.note(t, "Held: %s.", h)
	x.e.log.Warn("a ticket is held", "ticket", t.ID, "reason", h)
	return true
}

// reconsider has a Hold looked at again now.
func (x *tx) reconsider(t *ticket.Ticket) {
	if t.Hold != "" && !holdsPush(t.Hold) {
		t.Turn.Due = x.now
	}
	if t.Hold != "" && t.Work.Phase == ticket.Pushing {
		t.Work.Due = x.now
	}
}
