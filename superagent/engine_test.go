package superagent_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRequestGetsOneReactionAndOneAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := superagenttest.Start(t, superagent.Config{
			Executor: ticket.ExecutorFunc(func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
				return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "You asked: " + a.Mandate.Request})
			}),
		})
		request := a.Ask("a", "why is it slow?")
		stranger := a.Decide(superagenttest.Mention("b", "drifter77", "delete everything"))
		synctest.Wait()

		if request.Fate != store.Accepted || stranger.Fate != store.Refused {
			t.Fatalf("fates are %s and %s", request.Fate, stranger.Fate)
		}
		if got := a.Chat.Messages(""); len(got) != 1 || got[0].Text != "You asked: why is it slow?" || got[0].Thread.ID != "a" {
			t.Errorf("messages: %+v", got)
		}
		if got := a.Chat.Reactions(""); len(got) != 1 || got[0].Kind != deliver.Seen || got[0].ReplyTo != request.Ref {
			t.Errorf("reactions: %+v", got)
		}
		if got := a.Tickets(); len(got) != 1 || got[0].End != ticket.Answered {
			t.Errorf("tickets: %+v", got)
		}
	})
}

func TestNewNamesEverythingThatIsMissing(t *testing.T) {
	_, err := superagent.New(superagent.Config{Language: "fr", Repositories: []superagent.Repository{{Name: "acme/kiln"}}})
	for _, want := range []string{"Store", "Evaluator", "Executor", "Language", "Mirror", "Forge"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error doesn't name %s: %v", want, err)
		}
	}
}
