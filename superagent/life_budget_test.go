package superagent_test

import (
	"testing"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

func TestOpenProactivePullsAreLimitedAndTheNextWaits(t *testing.T) {
	w := pullStart(t, pullOptions{config: func(cfg *superagent.Config) {
		cfg.Policy.Mode, cfg.Policy.Rules, cfg.Budgets.ProactivePulls = policy.Auto, lifeMode("").Policy.Rules, 1
	}})
	var issue *githubtest.Issue
	report := func(n int, file string, stage ticket.Stage) ticket.Ticket {
		issue = w.repo.OpenIssue(w.mira, "A flaky test", "It is "+file)
		w.do(pullCommit(file, "steady"), pullReady("It is steady now."))
		return w.AwaitStage(w.Tickets()[n].ID, stage)
	}
	first, second := report(0, "a.txt", ticket.StageReview), report(1, "b.txt", ticket.StageBlocked)
	if second.Hold != ticket.HoldProactivePulls || second.Work.Pushed {
		t.Fatalf("the second ticket: %+v", second)
	}
	w.repo.Pull(first.Work.Pull.Pull).Close(w.oskar)
	w.AwaitStage(second.ID, ticket.StageReview)

	// One that somebody asks for is no longer held.
	third := report(2, "c.txt", ticket.StageBlocked)
	issue.Comment(w.mira, "@tern I want this one")
	w.do(pullReady("It is steady now."))
	w.AwaitStage(third.ID, ticket.StageReview)
}
