package life

import (
	"fmt"
	"math"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/ticket"
)

// Budgets are those of the engine's Config. A negative one is unlimited.
type Budgets struct {
	TicketUSD        float64
	DailyUSD         float64
	TicketTokens     int64
	DailyTokens      int64
	TurnSteps        int
	ProactiveTickets int
	ProactivePulls   int
}

func reached[N int | int64 | float64](used, budget N) bool { return budget >= 0 && used >= budget }

// dollars rounds to a millionth, so that ten calls of ten cents reach a dollar.
func dollars(usd float64) float64 { return math.Round(usd*1e6) / 1e6 }

// DailyHold returns which daily budget the day's use has reached, if any.
func (b Budgets) DailyHold(today eval.Usage) ticket.Hold {
	switch {
	case reached(dollars(today.USD), b.DailyUSD):
		return ticket.HoldDailyUSD
	case reached(today.Total(), b.DailyTokens):
		return ticket.HoldDailyTokens
	}
	return ""
}

// ownBudget reports whether a Hold lasts until a person renews the ticket's budgets.
func ownBudget(h ticket.Hold) bool { return h == ticket.HoldTicketUSD || h == ticket.HoldTicketTokens }

// hold returns why the host keeps the work back, if it does.
func (r *record) hold() ticket.Hold {
	if r.Worker.Queue.Hold != "" {
		return r.Worker.Queue.Hold
	}
	return r.Branch.Phase.Proposal.Hold
}

// budgetHold returns the budget that keeps the worker from calling its model, if any.
func (s *step) budgetHold() ticket.Hold {
	daily := s.Budgets.DailyHold(s.Today)
	switch {
	case reached(dollars(s.Usage.USD-s.Renewed.USD), s.Budgets.TicketUSD):
		return ticket.HoldTicketUSD
	case reached(s.Usage.Total()-s.Renewed.Total(), s.Budgets.TicketTokens):
		return ticket.HoldTicketTokens
	case daily != "":
		return daily
	case s.unasked() && s.Turns == 0 && !s.Worker.Queue.Released && reached(s.ProactiveToday, s.Budgets.ProactiveTickets):
		return ticket.HoldProactive
	}
	return ""
}

// holdTurn keeps the worker in the queue if a budget is used up, and reports
// whether one is. Only of the ticket's own does the asker hear.
func (s *step) holdTurn() bool {
	hold := s.budgetHold()
	if hold == "" {
		return false
	}
	known := hold == s.Worker.Queue.Hold
	s.Worker = worker{Phase: queued, Queue: queue{Since: s.Now, Hold: hold}}
	if known {
		return true
	}
	s.note("Held: %s.", hold)
	text := s.Words.Tokens
	if hold == ticket.HoldTicketUSD {
		text = fmt.Sprintf(s.Words.Dollars, s.Budgets.TicketUSD)
	}
	if ownBudget(hold) {
		s.tell(s.asker(), deliver.Message{Kind: deliver.Failure, Text: text})
	}
	return true
}

// reconsider has each Hold looked at again now.
func (s *step) reconsider() {
	if s.Worker.Queue.Hold != "" && !s.holdTurn() {
		s.enqueue(0)
	}
	if s.Branch.Phase.Proposal.Hold != "" {
		s.hint()
	}
}

// renewBudget has the ticket's own budgets begin anew, if one has run out.
func (s *step) renewBudget() {
	if ownBudget(s.Worker.Queue.Hold) {
		s.Renewed = s.Usage
		s.enqueue(0)
	}
}

// Spent counts one model call, and ends the turn if that reaches a budget. The
// Env's Today includes the call.
type Spent struct {
	Usage eval.Usage
	// Late reports that the call came after the Report that ended the turn.
	Late bool
}

func (e Spent) apply(s *step) error {
	s.Usage = s.Usage.Add(e.Usage)
	s.reachModel()
	if s.Worker.Phase != running || e.Late {
		return nil
	}
	switch limit := s.Budgets.TurnSteps; {
	case reached(s.Worker.Turn.Steps, limit):
		s.cutShort(fmt.Sprintf(s.Words.Steps, limit))
	case s.holdTurn():
		s.inform(interruptedNotice)
	default:
		s.Worker.Turn.Steps++
	}
	return nil
}
