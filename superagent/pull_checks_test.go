package superagent_test

import (
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func TestPullIsBlockedAfterThreeFixes(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue := w.ask()
		for turn := 1; turn <= 4; turn++ {
			w.do(commit("heat.txt", strings.Repeat("x", turn)), ready("Attempt "+strings.Repeat("I", turn)+"."))
			w.checking(turn)
			w.check(deliver.CheckFailed)
		}
		w.rest(4, ticket.StageBlocked)
		w.looks()
		w.said(issue, "Checks still fail after three fixes (test)")

		w.check(deliver.CheckPassed) // a person ran them again
		w.rest(4, ticket.StageReview)
		w.said(issue, "three fixes", "Attempt I.")
	})
}

func TestPullWaitsForChecksThatSkipDrafts(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue, _ := w.pushed()
		w.check(deliver.CheckSkipped)
		w.until("the draft to be marked ready", func() bool { return !w.pull().Draft })
		w.looks()
		w.said(issue)
		w.check(deliver.CheckFailed)
		w.do(commit("heat.txt", "hot"), ready(""))
		w.checking(2)
		w.check(deliver.CheckPassed)
		w.rest(2, ticket.StageReview)
		w.said(issue, "It is warm now.")
	})
}

func TestPullWhoseChecksNeverAppearWaitsTwice(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue, pull := w.pushed()
		if w.looks(); !w.pull().Draft {
			t.Fatal("it left draft")
		}
		w.within(deliver.ChecksAppear, "the second wait", func() bool { return w.ticket().Work.Phase == ticket.Confirming })
		w.looks()
		w.said(issue)
		w.within(deliver.ChecksAppear, "the announcement", func() bool { return w.ticket().Work.Announced })
		w.rest(1, ticket.StageReview)
		w.said(issue, pull.URL)
	})
}

func TestPullChecksThatHangForAnHourAreReported(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue, _ := w.pushed()
		w.check(deliver.CheckPending)
		w.sleep(deliver.ChecksHang - time.Minute)
		w.said(issue)
		w.sleep(time.Minute)
		w.rest(1, ticket.StageBlocked)
		w.said(issue, "Checks have not finished in an hour (test)")
		if !w.pull().Draft {
			t.Error("it left draft")
		}
	})
}

func TestPullConflictThatIsNeverResolvedEndsWithAPerson(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue, _ := w.announced()
		w.forge.Push(st.DefaultBranch, st.Files{"heat.txt": "tepid"})
		for i := range deliver.MaxFixes {
			w.do(commit("other.txt", strings.Repeat("x", i+1)), ready("Resolved."))
		}
		w.rest(1+deliver.MaxFixes, ticket.StageBlocked)
		w.said(issue, "It is warm now.", "conflicts with its base branch")
	})
}

func TestPullAnnouncementFollowsAPersonsChangeOfMind(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue, _ := w.pushed()
		w.forge.Comment(issue, mira, "Make it hot instead.")
		w.do(commit("heat.txt", "hot"), ready("It is hot now."))
		w.checking(2)
		w.check(deliver.CheckPassed)
		w.rest(2, ticket.StageReview)
		w.said(issue, "It is hot now.")
	})
}

func TestPullThatIsReopenedGoesOnAsTheTicketsOwn(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue, pull := w.announced()
		w.set(pull, deliver.PullClosed)
		if got := w.rest(1, ticket.StageEnded); got.End != ticket.Closed {
			t.Fatalf("it ended as %s", got.End)
		}
		w.set(pull, deliver.PullOpen)
		w.forge.Comment(pull, mira, "Sorry, keep it, but hotter.")
		w.do(commit("heat.txt", "hot"), ready("It is hot now."))
		w.rest(2, ticket.StageReview)
		w.has("heat.txt", "hot")
		w.said(pull, "It is hot now.")
		if w.said(issue, "It is warm now."); len(w.forge.Pulls()) != 1 {
			t.Errorf("there are %d pull requests", len(w.forge.Pulls()))
		}
	})
}
