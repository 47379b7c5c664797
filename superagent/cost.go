package superagent

import (
	"errors"
	"math"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// dearestCall is more dollars than any model call costs. It keeps sums finite.
const dearestCall = 1e6

// plausible returns what someone's Executor or Evaluator says that it used,
// without the values that would refund a budget or that can't be stored.
func plausible(u eval.Usage) eval.Usage {
	u.Input = max(u.Input, 0)
	u.Output = max(u.Output, 0)
	if math.IsNaN(u.USD) {
		u.USD = 0
	}
	u.USD = min(max(u.USD, 0), dearestCall)
	return u
}

func microdollars(usd float64) int64 { return int64(math.Round(usd * store.CostPerUSD)) }

// tallyUsage counts a model call towards the day.
func (x *tx) tallyUsage(u eval.Usage) {
	x.tally(store.Tokens, u.Total())
	x.tally(store.Cost, microdollars(u.USD))
}

// spentToday returns the last day's cost in dollars, with that of one more call.
func (a *agenda) spentToday(now time.Time, call eval.Usage) float64 {
	return float64(a.today(store.Cost, now)+microdollars(call.USD)) / store.CostPerUSD
}

// ticketHold returns which of its own budgets a ticket has used up, if any.
func (b Budgets) ticketHold(t *ticket.Ticket) ticket.Hold {
	// Rounded, so that ten calls of ten cents reach a dollar.
	spent := float64(microdollars(t.Usage.USD-t.AllowanceUSD)) / store.CostPerUSD
	switch {
	case reached(spent, b.TicketUSD):
		return ticket.HoldTicketUSD
	case reached(t.Usage.Total()-t.Allowance, b.TicketTokens):
		return ticket.HoldTicketTokens
	}
	return ""
}

// dailyHold returns which daily budget is used up, if any, once call is counted.
func (e *Engine) dailyHold(now time.Time, call eval.Usage) ticket.Hold {
	switch {
	case reached(e.agenda.spentToday(now, call), e.cfg.Budgets.DailyUSD):
		return ticket.HoldDailyUSD
	case reached(e.agenda.today(store.Tokens, now)+call.Total(), e.cfg.Budgets.DailyTokens):
		return ticket.HoldDailyTokens
	}
	return ""
}

// budgetProblem returns what the operator is shown of a daily Hold.
func budgetProblem(h ticket.Hold) error {
	if h == "" {
		return nil
	}
	return source.Permanent(errors.New("the "+string(h)+" is used up, so evaluations and workers are held"),
		"Work goes on as the day's use falls; to go on now, raise the "+string(h)+" and restart.")
}

// overBudget reports whether a ticket is held until a person renews its budgets.
func overBudget(t *ticket.Ticket) bool {
	return t.Hold == ticket.HoldTicketTokens || t.Hold == ticket.HoldTicketUSD
}

// renewBudgets has a ticket's own budgets begin anew.
func renewBudgets(t *ticket.Ticket) {
	t.Allowance = t.Usage.Total()
	t.AllowanceUSD = t.Usage.USD
}
