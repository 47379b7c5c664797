package superagent_test

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func TestPullThatIsOpenedDuringAStopIsOnItsTicket(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		w.on("Open", func(open func() error) error {
			err := open()
			if err := w.Stop(t.Context(), newest(w.Agent).ID); err != nil {
				t.Error(err)
			}
			return err
		})
		issue := w.ask()
		w.do(commit("heat.txt", "warm"), ready("It is warm now."))
		if got := w.rest(1, ticket.StageEnded); got.End != ticket.Stopped || got.Work.Pull.URL != w.pull().Thread.URL {
			t.Errorf("it ended as %s, with %+v", got.End, got.Work)
		}
		w.finished()
		w.said(issue)
	})
}

func TestPullChecksThatAreRunAgainHoursLaterHaveNotHung(t *testing.T) {
	for status, stage := range map[ticket.Status]ticket.Stage{ticket.Blocked: ticket.StageBlocked, ticket.Question: ticket.StageQuestion} {
		t.Run(string(status), func(t *testing.T) {
			worldTest(t, worldOptions{ci: true}, func(_ *testing.T, w *world) {
				issue, _ := w.pushed()
				w.check(deliver.CheckFailed)
				w.do(report(status, "The runner is down."))
				w.rest(2, stage)
				w.sleep(2 * deliver.ChecksHang)
				w.Restart()
				w.check(deliver.CheckPending)
				w.forge.Comment(issue, mira, "I started them again.")
				w.do(report(ticket.Dropped, "Nothing to do."))
				w.checking(3)
				w.looks()
				w.check(deliver.CheckPassed)
				w.rest(3, ticket.StageReview)
				w.said(issue, "The runner is down.", "It is warm now.")
			})
		})
	}
}

func TestPullExplicitFollowUpThatIsDroppedWhileChecksRunGetsItsSentence(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue, pull := w.pushed()
		w.forge.Comment(issue, mira, "@tern warm the lid too")
		w.do(report(ticket.Dropped, "There is no lid. I looked."))
		w.checking(2)
		w.check(deliver.CheckPassed)
		w.rest(2, ticket.StageReview)
		w.said(issue, "There is no lid.", "It is warm now.\n\n"+pull.URL)

		w.forge.Review(pull, linty, "Name the unit.")
		w.do(commit("unit.txt", "celsius"), ready("I named the unit."))
		w.checking(3)
		w.forge.Comment(pull, mira, "@tern shut the door too")
		w.do(report(ticket.Dropped, "It is shut already."))
		w.checking(4)
		w.check(deliver.CheckPassed)
		w.rest(4, ticket.StageReview)
		w.said(pull, "It is shut already.")

		// What is dropped here is the bot's review, and the request has its answer coming.
		w.forge.Comment(pull, mira, "@tern hotter")
		w.do(commit("heat.txt", "hot"), ready("It is hot now."))
		w.checking(5)
		w.forge.Review(pull, linty, "Too hot.")
		w.do(report(ticket.Dropped, "The bot is wrong."))
		w.checking(6)
		w.check(deliver.CheckPassed)
		w.rest(6, ticket.StageReview)
		w.said(pull, "It is shut already.", "It is hot now.")
	})
}

// GitHub finds out only a while after each push whether it conflicts.
func TestPullConflictThatShowsLateStillGetsThreeFixes(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue, pull := w.announced()
		w.forge.Push(st.DefaultBranch, st.Files{"heat.txt": "tepid"})
		for i := range deliver.MaxFixes {
			w.do(commit("other.txt", strings.Repeat("x", i+1)))
			pullOK(t, w.forge.SetComputing(pull, true))
			w.do(ready("Resolved."))
			w.until("the push", func() bool { return len(w.forge.Files(w.pull().Head)["other.txt"]) == i+1 })
			w.looks()
			pullOK(t, w.forge.SetComputing(pull, false))
		}
		w.until("a message or a fourth fix", func() bool {
			got := w.ticket()
			return got.Stage() == ticket.StageBlocked || got.Turn.Number > 1+deliver.MaxFixes
		})
		pullOK(t, w.forge.SetComputing(pull, true)) // as after each commit to the base
		w.looks()
		w.phase(ticket.Checking)
		w.rest(1+deliver.MaxFixes, ticket.StageBlocked)
		w.said(issue, "It is warm now.", "conflicts with its base branch")
	})
}
