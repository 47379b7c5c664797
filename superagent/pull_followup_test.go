package superagent_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// dropRed takes a request to a draft whose checks fail, and has the worker drop it.
func (w *world) dropRed() source.Thread {
	w.t.Helper()
	w.do(commit("heat.txt", "warm"), ready("It is warm now."))
	pull := w.checking(1)
	w.check(deliver.CheckFailed)
	w.do(report(ticket.Dropped, "That test always fails. I checked."))
	return pull
}

func TestPullThatWasAskedForAndIsDroppedWhileRedGoesToTheAsker(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue := w.ask()
		pull := w.dropRed()
		w.rest(2, ticket.StageBlocked)
		w.looks()
		if w.said(issue, "That test always fails. I've stopped"); w.pull().State == deliver.PullClosed || w.forge.Threads.Messages(issue.ID)[0].Link != pull.URL {
			t.Fatal("the draft was closed, or the asker has no link to it")
		}
		w.check(deliver.CheckPassed) // a person ran them again
		w.rest(2, ticket.StageReview)
		w.said(issue, "always fails", "It is warm now.")
	})
}

func TestPullThatNobodyAskedForAndIsDroppedWhileRedIsClosedInSilence(t *testing.T) {
	worldTest(t, worldOptions{ci: true, config: func(c *superagent.Config) {
		c.Policy.Mode, c.Policy.Rules = policy.Auto, lifeMode("").Policy.Rules
	}}, func(t *testing.T, w *world) {
		issue := w.forge.OpenIssue(mira, "A flaky test, again.")
		pull := w.dropRed()
		if got := w.rest(2, ticket.StageEnded); got.End != ticket.Abandoned || w.pull().State != deliver.PullClosed {
			t.Fatalf("it ended as %s; the pull request is %s", got.End, w.pull().State)
		}
		w.said(issue)
		w.said(pull)
	})
}

func TestPullWhoseChecksWereRunAgainIsAnnouncedAlthoughTheWorkerDropsIt(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue, _ := w.pushed()
		w.check(deliver.CheckFailed)
		w.do(report(ticket.Question, "Is the runner down?"))
		w.rest(2, ticket.StageQuestion)
		w.check(deliver.CheckPassed)
		w.forge.Comment(issue, mira, "It is up again.")
		w.do(report(ticket.Dropped, "Nothing to do."))
		w.rest(3, ticket.StageReview)
		w.said(issue, "Is the runner down?", "It is warm now.")
	})
}

func TestPullThatItsWorkerFindsBlockedByChecksGoesOnWhenTheyPass(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue, _ := w.pushed()
		w.check(deliver.CheckFailed)
		w.do(report(ticket.Blocked, "The runner is down."))
		w.rest(2, ticket.StageBlocked)
		w.looks()
		w.check(deliver.CheckPassed)
		w.rest(2, ticket.StageReview)
		w.said(issue, "The runner is down.", "It is warm now.")
	})
}

func TestPullCommitsThatAreDroppedUnpushedAreNotAnnounced(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		_, pull := w.announced()
		w.forge.Comment(pull, mira, "Hotter.")
		w.do(commit("heat.txt", "hot"))
		w.forge.Push(w.pull().Branch, st.Files{"door.txt": "shut"})
		w.do(ready("It is hot now."), report(ticket.Dropped, "The shut door does it."))
		w.rest(3, ticket.StageReview)
		w.said(pull, "The shut door does it.")
	})
}

func TestPullQuestionWhileChecksRunIsAnsweredAndLeavesTheAnnouncement(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue, pull := w.pushed()
		w.forge.Comment(issue, mira, "Which fuel?")
		w.do(ready("Wood."))
		w.rest(2, ticket.StageIdle)
		w.said(issue, "Wood.")
		w.check(deliver.CheckPassed)
		w.rest(2, ticket.StageReview)
		w.said(issue, "Wood.", "It is warm now.\n\n"+pull.URL)

		// Nothing is left to announce of a fix that only a bot asked for.
		w.forge.Review(pull, linty, "Name the unit.")
		w.do(commit("unit.txt", "celsius"), ready("I named the unit."))
		w.checking(3)
		w.forge.Comment(pull, mira, "Which unit?")
		w.do(ready("Celsius."))
		w.rest(4, ticket.StageIdle)
		w.check(deliver.CheckPassed)
		w.rest(4, ticket.StageReview)
		w.said(pull, "Celsius.")
	})
}

func TestPullFollowUpThatGetsNoReportIsNudged(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		_, pull := w.announced()
		w.forge.Comment(pull, mira, "Which fuel?")
		w.do(leave, ready("Wood."))
		w.rest(3, ticket.StageReview)

		w.forge.Comment(pull, mira, "@tern warm the lid too")
		w.do(report(ticket.Waiting, ""), report(ticket.Waiting, ""))
		w.rest(5, ticket.StageReview)
		w.said(pull, "Wood.", "made no change")
	})
}

func TestPullFollowUpOutlastsAMergeAndARestart(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		_, pull := w.announced()
		w.forge.Comment(pull, mira, "Shut the door too.")
		w.told("Shut the door too.")
		w.Shutdown()
		w.set(pull, deliver.PullMerged)
		w.Restart()
		w.until("the merge to be seen", func() bool { return strings.Contains(timelines(t, w.Agent), "was merged") })
		if w.ticket().End != "" {
			t.Fatal("the follow-up was lost")
		}
		w.do(commit("door.txt", "shut"), ready("It is shut."))
		w.rest(3, ticket.StageReview)
		w.said(pull, "It is shut.\n\n"+w.pull().Thread.URL)
	})
}

func TestPullQuestionWhileItIsBeingClosedIsAnswered(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue, _ := w.announced()
		var failed atomic.Bool
		w.on("Close", func(func() error) error {
			failed.Store(true)
			return errLifeFault
		})
		w.forge.Push(st.DefaultBranch, st.Files{"heat.txt": "warm"})
		w.until("the close to fail", failed.Load)
		w.phase(ticket.Closing)
		w.forge.Comment(issue, mira, "Which fuel?")
		w.do(ready("Wood."))
		w.rest(2, ticket.StageIdle)
		w.said(issue, "It is warm now.", "Wood.")
	})
}

// unlist takes the asker off the allow list.
func (w *world) unlist() {
	w.t.Helper()
	w.Config.Policy = policy.Policy{Sources: map[string]policy.Access{st.ForgeName: {Allow: []string{oskar.ID}}}}
	pullOK(w.t, w.Apply(w.t.Context(), w.Config.Policy, w.Prompts()))
}

func TestPullReleaseOfAPushDoesNotOutlastALaterPolicyChange(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		listed := w.Config.Policy
		w.ask()
		w.do(commit("heat.txt", "warm"))
		w.unlist()
		w.do(ready("It is warm now."))
		id := w.rest(1, ticket.StageBlocked).ID
		pullOK(t, w.Pause(t.Context()))
		pullOK(t, w.Retry(t.Context(), id))
		pullOK(t, w.Apply(t.Context(), listed, w.Prompts()))
		w.unlist()
		pullOK(t, w.Resume(t.Context()))
		if w.until("the push or its hold", func() bool { got := w.ticket(); return got.Work.Pushed || got.Hold != "" }); w.ticket().Work.Pushed {
			t.Error("it pushed on a Mandate that was withdrawn after the release")
		}
	})
}

func TestPullAutoMergeIsWithdrawnAsSoonAsTheMandateIs(t *testing.T) {
	worldTest(t, worldOptions{merger: true}, func(t *testing.T, w *world) {
		w.autoMerging()
		w.sleep(time.Hour)
		w.looks() // so the next look is minutes away
		w.Shutdown()
		w.unlist()
		w.Restart()
		if w.pull().AutoMerge {
			t.Error("auto-merge stays on until the next look")
		}
	})
}
