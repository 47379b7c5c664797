package superagent_test

import (
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

func TestOpenProactivePullsAreLimitedAndTheNextWaits(t *testing.T) {
	worldTest(t, worldOptions{config: func(cfg *superagent.Config) {
		cfg.Policy.Mode, cfg.Policy.Rules, cfg.Budgets.ProactivePulls = policy.Auto, lifeMode("").Policy.Rules, 1
	}}, func(t *testing.T, w *world) {
		var issue source.Thread
		fix := func(n int, file string, stage ticket.Stage) ticket.Ticket {
			issue = w.forge.OpenIssue(mira, "A flaky test: "+file)
			w.do(commit(file, "steady"), ready("It is steady now."))
			return w.AwaitStage(w.Tickets()[n].ID, stage)
		}
		first, second := fix(0, "a.txt", ticket.StageReview), fix(1, "b.txt", ticket.StageBlocked)
		if second.Hold != ticket.HoldProactivePulls || second.Work.Pushed {
			t.Fatalf("the second ticket: %+v", second)
		}
		w.set(first.Work.Pull, deliver.PullClosed)
		w.AwaitStage(second.ID, ticket.StageReview)

		// One that somebody asks for is no longer held.
		third := fix(2, "c.txt", ticket.StageBlocked)
		w.forge.Comment(issue, mira, "@tern I want this one")
		w.do(ready("It is steady now."))
		w.AwaitStage(third.ID, ticket.StageReview)
	})
}
