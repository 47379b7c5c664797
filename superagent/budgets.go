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
	if u.Input, u.Output = max(u.Input, 0), max(u.Output, 0); u.Total() == 0 {
		u = eval.Usage{Input: unmeasuredStep, Estimated: true}
	}
	halted := false
	err := r.e.updateTicket(ctx, r.id, func(x *tx, t *ticket.Ticket) error {
		t.Usage = t.Usage.Add(u)
		x.tally(store.Tokens, u.Total())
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
		case x.holdTokens(t, u.Total()):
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

// holdTokens holds the ticket if a token budget is reached. spent is what this
// transaction adds to the day.
func (x *tx) holdTokens(t *ticket.Ticket, spent int64) bool {
	budgets := x.e.cfg.Budgets
	switch {
	case reached(t.Usage.Total()-t.Allowance, budgets.TicketTokens):
		if t.Turn.Due = (time.Time{}); x.hold(t, ticket.HoldTicketTokens) {
			x.tell(t, asker(t), deliver.Message{Kind: deliver.Failure, Text: x.e.words.tokens})
		}
	case reached(x.e.agenda.today(store.Tokens, x.now)+spent, budgets.DailyTokens):
		t.Turn.Due = nextHour(x.now)
		x.hold(t, ticket.HoldDailyTokens)
	default:
		return false
	}
	return true
}

// holdTurn reports whether a budget keeps the ticket's next turn from starting.
func (x *tx) holdTurn(t *ticket.Ticket) bool {
	if x.holdTokens(t, 0) {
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
	return false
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
