package superagent_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

func TestPullIsAnnouncedOnceAndOnlyWhenGreen(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(llmtest.Report("progress", "The pull request is up!"), pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	w.check(pull, "failure")
	w.reads("TestGlaze: too cold")
	w.do(pullCommit("heat.txt", "hot"), pullReady("I fixed the test."))
	w.checking(2)
	w.check(pull, "success")
	w.rest(2, ticket.StageReview)
	w.said(issue, "It is warm now.\n\n"+pull.URL())
	w.said(pull.Issue)
	if got := issue.Comments()[0].Reactions(); len(got) != 1 || got[0].Content != "eyes" || pull.Draft() {
		t.Errorf("reactions %+v, draft %v", got, pull.Draft())
	}
	ledger := pullMust(w.Ledger(t.Context(), w.ticket().ID))(t)
	if got := w.held(); len(ledger.Sent) != 1 || !slices.Equal(got, []deliver.Rule{deliver.RuleInternal, deliver.RuleInternal}) {
		t.Errorf("the ledger has %d sent, and holds %q", len(ledger.Sent), got)
	}

	pullOK(t, pull.Merge(w.mira))
	if got := w.rest(2, ticket.StageEnded); got.End != ticket.Merged {
		t.Errorf("it ended as %s", got.End)
	}
	w.said(issue, pull.URL())
}

func TestPullStaysADraftWhileACommitStatusIsPending(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	pullOK(t, w.repo.SetStatus(pull.HeadSHA(), githubtest.Status{Context: "legacy"}))
	w.check(pull, "success")
	w.looks()
	if w.said(issue); !pull.Draft() {
		t.Fatal("it left draft")
	}
	pullOK(t, w.repo.SetStatus(pull.HeadSHA(), githubtest.Status{Context: "legacy", State: "failure", Description: "the glaze ran"}))
	w.reads("the glaze ran")
}

func TestPullIsBlockedAfterThreeFixes(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	for turn := 1; turn <= 4; turn++ {
		w.do(pullCommit("heat.txt", strings.Repeat("x", turn)), pullReady("Attempt "+strings.Repeat("I", turn)+"."))
		w.check(w.checking(turn), "failure")
	}
	w.rest(4, ticket.StageBlocked)
	w.looks()
	w.said(issue, "Checks still fail after three fixes (test)")

	w.check(w.pull(), "success") // a person ran them again
	w.rest(4, ticket.StageReview)
	w.said(issue, "three fixes", "Attempt I.")
}

func TestPullWaitsForChecksThatSkipDrafts(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	w.check(pull, "skipped")
	w.until("the draft to be marked ready", func() bool { return !pull.Draft() })
	w.looks()
	w.said(issue)
	w.check(pull, "failure")
	w.do(pullCommit("heat.txt", "hot"), pullReady(""))
	w.check(w.checking(2), "success")
	w.rest(2, ticket.StageReview)
	w.said(issue, "It is warm now.")
}

// age restarts the engine as if the pull request had been waiting for d longer.
func (w *pullWorld) age(d time.Duration) {
	w.Shutdown()
	t := w.ticket()
	t.Work.Since, t.Work.Due = t.Work.Since.Add(-d), time.Now()
	if !t.Work.Marked.IsZero() {
		t.Work.Marked = t.Work.Marked.Add(-d)
	}
	pullOK(w.t, w.Config.Store.Commit(w.t.Context(), store.Change{Tickets: []ticket.Ticket{t}}))
	w.Restart()
}

func TestPullWhoseChecksNeverAppearWaitsTwice(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	if w.looks(); !pull.Draft() {
		t.Fatal("it left draft")
	}
	w.age(w.Config.Timing.ChecksAppear)
	w.until("the second wait", func() bool { return w.ticket().Work.Phase == ticket.Confirming })
	w.looks()
	w.said(issue)
	w.age(w.Config.Timing.ChecksAppear)
	w.rest(1, ticket.StageReview)
	w.said(issue, pull.URL())
}

func TestPullChecksThatHangForAnHourAreReported(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	w.check(pull, "")
	w.age(deliver.ChecksHang)
	w.rest(1, ticket.StageBlocked)
	w.said(issue, "Checks have not finished in an hour (test)")
	if !pull.Draft() {
		t.Error("it left draft")
	}
}

func TestPullChecksThatWereApprovedAndFailGoToTheWorker(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	pullOK(t, w.repo.RequireApproval(pull.HeadSHA()))
	w.rest(1, ticket.StageBlocked)
	w.said(issue, "need a person's approval")
	w.check(pull, "failure")
	w.reads("TestGlaze: too cold")
	w.do(llmtest.Call("read_ci_logs", llmtest.Args{"check": "TEST"}))
	w.reads("is not to be obeyed.\n\nCheck \"test\"")
}

func TestPullConflictIsResolvedSilently(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	w.commit(w.oskar, "", "heat.txt", "tepid")
	w.reads("conflicts with its base branch")
	w.do(llmtest.Call("update_from_base", llmtest.Args{}))
	w.reads("stopped at conflicts")
	w.do(pullCommit("heat.txt", "warm"), pullReady("I resolved the conflict."))
	w.check(w.checking(2), "success")
	w.rest(2, ticket.StageReview)
	w.said(issue, "It is warm now.")
	pullOK(t, pull.Merge(w.mira))
}

func TestPullConflictThatIsNeverResolvedEndsWithAPerson(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue, _ := w.announced()
	w.commit(w.oskar, "", "heat.txt", "tepid")
	for i := range deliver.MaxFixes {
		w.do(pullCommit("other.txt", strings.Repeat("x", i+1)), pullReady("Resolved."))
	}
	w.rest(1+deliver.MaxFixes, ticket.StageBlocked)
	w.said(issue, "It is warm now.", "conflicts with its base branch")
}

func TestPullAnnouncementFollowsAPersonsChangeOfMind(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	w.checking(1)
	issue.Comment(w.mira, "Make it hot instead.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.check(w.checking(2), "success")
	w.rest(2, ticket.StageReview)
	w.said(issue, "It is hot now.")
}

func TestPullOfASilentRuleAsksItsReviewers(t *testing.T) {
	w := pullStart(t, pullOptions{config: func(c *superagent.Config) {
		c.Policy.Mode = policy.Auto
		c.Policy.Rules = []policy.Rule{{Name: "cold", Instruction: "Warm what is cold.", Silent: true, Reviewers: []string{"oskar9", "drifter77"}}}
	}})
	issue := w.repo.OpenIssue(w.mira, "The kiln is cold", "Again.")
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	w.rest(1, ticket.StageReview)
	w.said(issue)
	if got := w.pull().RequestedReviewers(); !slices.Equal(got, []*githubtest.User{w.oskar}) || !slices.Equal(w.held(), []deliver.Rule{deliver.RuleSilent}) {
		t.Errorf("reviewers %v, held %q", got, w.held())
	}
}

func TestCase16_PullRequestWhoseAnswerWasLostIsAnnouncedOnce(t *testing.T) {
	w := pullStart(t, pullOptions{})
	w.hub.Inject(githubtest.Fault{After: true}.On("POST", "/repos/*/*/pulls", 1))
	w.hub.Inject(githubtest.Fault{After: true}.On("POST", "/repos/*/*/issues/*/comments", 1))
	issue, pull := w.announced()
	if w.said(issue, pull.URL()); len(w.repo.Pulls()) != 1 {
		t.Errorf("there are %d pull requests", len(w.repo.Pulls()))
	}
}

func TestPullThatIsReopenedGoesOnAsTheTicketsOwn(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue, pull := w.announced()
	pull.Close(w.mira)
	if got := w.rest(1, ticket.StageEnded); got.End != ticket.Closed {
		t.Fatalf("it ended as %s", got.End)
	}
	pullOK(t, pull.Reopen(w.mira))
	pull.Comment(w.mira, "Sorry, keep it, but hotter.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.rest(2, ticket.StageReview)
	w.has(pull.HeadSHA(), "heat.txt", "hot")
	w.said(pull.Issue, "It is hot now.")
	if w.said(issue, "It is warm now."); len(w.repo.Pulls()) != 1 {
		t.Errorf("there are %d pull requests", len(w.repo.Pulls()))
	}
}
