package superagent_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// pullAsker is a worker that ends each turn with a new question.
var pullAsker = ticket.ExecutorFunc(func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	return h.Report(ctx, ticket.Report{Status: ticket.Question, Message: fmt.Sprintf("Question %d?", a.Turn)})
})

func TestAttentionTenAnHourThenOneNotice(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		a := superagenttest.Start(t, superagent.Config{Executor: pullAsker, Evaluator: pullRouter})
		id := a.Ask("c", "warm it").Ticket
		for range deliver.MaxPerHour + 1 {
			synctest.Wait()
			a.Post(superagenttest.Remark("c", superagenttest.Asker, "yes"))
		}
		synctest.Wait()
		refused := a.Ask("c", "and cool it")
		synctest.Wait()
		got, ledger := a.Chat.Messages("c"), pullMust(a.Ledger(t.Context(), id))(t)
		if len(got) != deliver.MaxPerHour+1 || got[deliver.MaxPerHour].Kind != deliver.Quiet || refused.Fate != store.Refused {
			t.Fatalf("the request was %s; messages: %+v", refused.Fate, got)
		}
		if len(ledger.Sent) != deliver.MaxPerHour || len(ledger.Held) == 0 || ledger.Held[0].Rule != deliver.RuleHourly {
			t.Errorf("ledger: %+v", ledger)
		}
		a.Restart()
		time.Sleep(time.Hour + time.Minute)
		if got = a.Chat.Messages("c")[deliver.MaxPerHour+1:]; len(got) != 2 || got[0].Text != "Question 11?" || got[1].Text != "Question 12?" {
			t.Errorf("after the hour: %+v", got)
		}
	})
}

func TestAttentionOrderHoldsThroughUnclearSends(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		a := superagenttest.Start(t, superagent.Config{Executor: pullAsker, Evaluator: pullRouter})
		attempts := 0
		a.Chat.Fail(func(deliver.Message) (bool, error) {
			attempts++
			return attempts > 2, errors.New("the connection broke")
		})
		a.Ask("c", "warm it")
		synctest.Wait()
		a.Post(superagenttest.Remark("c", superagenttest.Asker, "yes"))
		synctest.Wait()
		a.Restart()
		time.Sleep(time.Minute)
		if got := a.Chat.Messages("c"); len(got) != 2 || got[0].Text != "Question 1?" || got[1].Text != "Question 2?" {
			t.Errorf("messages: %+v", got)
		}
	})
}
