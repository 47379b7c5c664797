package superagent_test

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

// dropRed takes a request to a draft whose checks fail, and has the worker drop it.
func (w *pullWorld) dropRed() *githubtest.Pull {
	w.t.Helper()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	w.check(pull, "failure")
	w.do(llmtest.Report("dropped", "That test always fails. I checked."))
	return pull
}

func TestPullThatWasAskedForAndIsDroppedWhileRedGoesToTheAsker(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	pull := w.dropRed()
	w.rest(2, ticket.StageBlocked)
	w.looks()
	if w.said(issue, "That test always fails. I've stopped"); pull.Closed() || !strings.Contains(issue.CommentsBy(w.tern)[0].Body(), pull.URL()) {
		t.Fatal("the draft was closed, or the asker has no link to it")
	}
	w.check(pull, "success") // a person ran them again
	w.rest(2, ticket.StageReview)
	w.said(issue, "always fails", "It is warm now.")
}

func TestPullThatNobodyAskedForAndIsDroppedWhileRedIsClosedInSilence(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true, config: func(c *superagent.Config) {
		c.Policy.Mode, c.Policy.Rules = policy.Auto, lifeMode("").Policy.Rules
	}})
	issue := w.repo.OpenIssue(w.mira, "A flaky test", "Again.")
	pull := w.dropRed()
	if got := w.rest(2, ticket.StageEnded); got.End != ticket.Abandoned || !pull.Closed() {
		t.Fatalf("it ended as %s; closed: %v", got.End, pull.Closed())
	}
	w.said(issue)
	w.said(pull.Issue)
}

func TestPullWhoseChecksWereRunAgainIsAnnouncedAlthoughTheWorkerDropsIt(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	w.check(pull, "failure")
	w.do(llmtest.Report("question", "Is the runner down?"))
	w.rest(2, ticket.StageQuestion)
	w.check(pull, "success")
	issue.Comment(w.mira, "It is up again.")
	w.do(llmtest.Report("dropped", "Nothing to do."))
	w.rest(3, ticket.StageReview)
	w.said(issue, "Is the runner down?", "It is warm now.")
}

func TestPullThatItsWorkerFindsBlockedByChecksGoesOnWhenTheyPass(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	w.check(pull, "failure")
	w.do(llmtest.Report("blocked", "The runner is down."))
	w.rest(2, ticket.StageBlocked)
	w.looks()
	w.check(pull, "success")
	w.rest(2, ticket.StageReview)
	w.said(issue, "The runner is down.", "It is warm now.")
}

func TestPullCommitsThatAreDroppedUnpushedAreNotAnnounced(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	pull.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"))
	w.commit(w.oskar, pull.HeadBranch(), "door.txt", "shut")
	w.do(pullReady("It is hot now."), llmtest.Report("dropped", "The shut door does it."))
	w.rest(3, ticket.StageReview)
	w.said(pull.Issue, "The shut door does it.")
}

func TestPullQuestionWhileChecksRunIsAnsweredAndLeavesTheAnnouncement(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	issue.Comment(w.mira, "Which fuel?")
	w.do(llmtest.Report("ready", "Wood."))
	w.rest(2, ticket.StageIdle)
	w.said(issue, "Wood.")
	w.check(pull, "success")
	w.rest(2, ticket.StageReview)
	w.said(issue, "Wood.", "It is warm now.\n\n"+pull.URL())

	// Nothing is left to announce of a fix that only a bot asked for.
	pull.Review(w.hub.User("linty"), githubtest.Commented, "Name the unit.")
	w.do(pullCommit("unit.txt", "celsius"), pullReady("I named the unit."))
	w.checking(3)
	pull.Comment(w.mira, "Which unit?")
	w.do(llmtest.Report("ready", "Celsius."))
	w.rest(4, ticket.StageIdle)
	w.check(pull, "success")
	w.rest(4, ticket.StageReview)
	w.said(pull.Issue, "Celsius.")
}

func TestPullFollowUpThatGetsNoReportIsNudged(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	pull.Comment(w.mira, "Which fuel?")
	w.do(llmtest.Text("Wood."), llmtest.Report("ready", "Wood."))
	w.rest(3, ticket.StageReview)

	pull.Comment(w.mira, "@tern warm the lid too")
	w.do(llmtest.Report("waiting", ""), llmtest.Report("waiting", ""))
	w.rest(5, ticket.StageReview)
	w.said(pull.Issue, "Wood.", "made no change")
}

func TestPullFollowUpOutlastsAMergeAndARestart(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	pull.Comment(w.mira, "Shut the door too.")
	w.reads("Shut the door too.")
	w.Shutdown()
	w.do(llmtest.Text("Nobody reads this.")) // for the call that the shutdown cut off
	pullOK(t, pull.Merge(w.mira))
	w.Restart()
	if w.until("the merge to be seen", func() bool { return w.ticket().Work.Series == 1 }); w.ticket().End != "" {
		t.Fatal("the follow-up was lost")
	}
	w.do(pullCommit("door.txt", "shut"), pullReady("It is shut."))
	w.rest(3, ticket.StageReview)
	w.said(pull.Issue, "It is shut.\n\n"+w.pull().URL())
}

func TestPullQuestionWhileItIsBeingClosedIsAnswered(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue, _ := w.announced()
	w.hub.Inject(githubtest.Fault{}.On("PATCH", "/repos/*/*/pulls/*", 0))
	w.commit(w.oskar, "", "heat.txt", "warm")
	w.until("the close to fail", func() bool { work := w.ticket().Work; return work.Phase == ticket.Closing && work.Failures > 0 })
	issue.Comment(w.mira, "Which fuel?")
	w.do(llmtest.Report("ready", "Wood."))
	w.rest(2, ticket.StageIdle)
	w.said(issue, "It is warm now.", "Wood.")
}

// unlist takes the asker off the allow list.
func (w *pullWorld) unlist() {
	w.t.Helper()
	w.Config.Policy = policy.Policy{Sources: map[string]policy.Access{github.Name: {Allow: []string{"oskar9"}}}}
	pullOK(w.t, w.Apply(w.t.Context(), w.Config.Policy, w.Prompts()))
}

func TestPullReleaseOfAPushDoesNotOutlastALaterPolicyChange(t *testing.T) {
	w := pullStart(t, pullOptions{})
	listed := w.Config.Policy
	w.ask()
	w.do(pullCommit("heat.txt", "warm"))
	w.unlist()
	w.do(pullReady("It is warm now."))
	id := w.rest(1, ticket.StageBlocked).ID
	pullOK(t, w.Pause(t.Context()))
	pullOK(t, w.Retry(t.Context(), id))
	pullOK(t, w.Apply(t.Context(), listed, w.Prompts()))
	w.unlist()
	pullOK(t, w.Resume(t.Context()))
	if w.until("the push or its hold", func() bool { got := w.ticket(); return got.Work.Pushed || got.Hold != "" }); w.ticket().Work.Pushed {
		t.Error("it pushed on a Mandate that was withdrawn after the release")
	}
}

func TestPullAutoMergeIsWithdrawnAsSoonAsTheMandateIs(t *testing.T) {
	w := pullStart(t, pullOptions{merger: true})
	w.repo.Protect("main", githubtest.Protection{RequiredChecks: []string{"signoff"}})
	_, pull := w.announced()
	pull.Review(w.oskar, githubtest.Approved, "")
	w.until("auto-merge", func() bool { return pull.AutoMergeBy() != nil })
	w.looks()
	w.Shutdown()
	w.unlist()
	if got := w.ticket(); got.Work.Due.After(got.Updated) {
		t.Errorf("the next look is %s after the change", got.Work.Due.Sub(got.Updated))
	}
	w.Restart()
	w.until("its withdrawal", func() bool { return pull.AutoMergeBy() == nil })
}
