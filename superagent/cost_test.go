package superagent_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// spender is an Executor that makes calls of these costs in each turn, then answers.
func spender(costs ...float64) ticket.Executor {
	return ticket.ExecutorFunc(func(ctx context.Context, _ ticket.Assignment, h ticket.Host) error {
		for _, usd := range costs {
			if err := h.Spend(ctx, eval.Usage{Input: 10, USD: usd}); err != nil {
				return err
			}
		}
		return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Looked."})
	})
}

func TestATicketStopsAtTenDollarsUntilAPersonReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := superagenttest.Start(t, superagent.Config{Executor: spender(4, 4, 4, 4)})
		id := a.Ask("a", "look").Ticket
		elapse(time.Hour)
		a.Restart()
		elapse(time.Hour)
		got := a.AwaitStage(id, ticket.StageBlocked)
		if got.Usage.USD != 12 || len(a.Chat.Messages("")) != 1 || !strings.Contains(heardOn(a, "a"), "$10.00") {
			t.Errorf("it spent %v, and said %q", got.Usage.USD, heardOn(a, "a"))
		}
		a.Ask("a", "go on")
		elapse(time.Minute)
		if s := statusOf(t, a); s.USD != 24 || s.USDBudget != 50 {
			t.Errorf("after the reply: $%v of $%v", s.USD, s.USDBudget)
		}
	})
}

func TestTheDaysDollarsIncludeTheRoutersAndRenew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := superagenttest.Start(t, superagent.Config{
			Executor: spender(0.25), Budgets: superagent.Budgets{DailyUSD: 1},
			Evaluator: eval.EvaluatorFunc(func(context.Context, eval.Candidate) (eval.Assessment, error) {
				return eval.Assessment{Decision: eval.Accept, Usage: eval.Usage{Input: 10, USD: 0.4}}, nil
			}),
		})
		a.Ask("a", "look")
		elapse(time.Minute)
		a.Ask("b", "look")
		a.Restart()
		elapse(time.Hour)
		s := statusOf(t, a)
		if s.USD != 1.05 || len(s.Problems) != 1 || !strings.Contains(s.Problems[0].Error, "daily cost budget") || heardOn(a, "b") != "" {
			t.Errorf("with the budget used up: %+v", s)
		}
		elapse(24 * time.Hour)
		if s := statusOf(t, a); heardOn(a, "b") != "Looked." || len(s.Problems) != 0 {
			t.Errorf("a day later: %+v", s)
		}
	})
}

func TestImpossibleCostsRefundNothingAndBreakNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := superagenttest.Start(t, superagent.Config{
			Executor: spender(70, -5, math.NaN()),
			Budgets:  superagent.Budgets{TicketUSD: superagent.Unlimited, DailyUSD: superagent.Unlimited},
		})
		got := a.AwaitStage(a.Ask("a", "look").Ticket, ticket.StageEnded)
		if got.Usage.USD != 70 || statusOf(t, a).USD != 70 {
			t.Errorf("the ticket cost %v, and the day %v", got.Usage.USD, statusOf(t, a).USD)
		}
	})
}
