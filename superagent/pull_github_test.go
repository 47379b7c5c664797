package superagent_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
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
	w.passes(pull)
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
	w.passes(w.checking(2))
	w.rest(2, ticket.StageReview)
	w.said(issue, "It is warm now.")
	pullOK(t, pull.Merge(w.mira))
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

func TestPullIsAnnouncedAsADraftWithoutGraphQL(t *testing.T) {
	w := pullStart(t, pullOptions{})
	w.hub.Inject(githubtest.Fault{Path: "/graphql", Status: http.StatusNotImplemented})
	if _, pull := w.announced(); !pull.Draft() || !strings.Contains(w.timeline(), "stays a draft") {
		t.Errorf("draft %v after:\n%s", pull.Draft(), w.timeline())
	}
}

func TestAttentionChatStaysOutOfAnAttachment(t *testing.T) {
	w := pullStart(t, pullOptions{})
	w.askInChat("warm it")
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	w.rest(1, ticket.StageReview)
	w.pull().Comment(w.oskar, "Who wants this?")
	long := llmtest.Report("ready", "Ilse Brandt does. "+strings.Repeat("Truly. ", deliver.MaxText/7+1))
	w.do(long, long)
	w.rest(2, ticket.StageReview)
	for _, x := range w.hub.Requests() {
		if strings.Contains(string(x.RequestBody), "Ilse") {
			t.Errorf("%s %s names someone from the chat", x.Method, x.Path)
		}
	}
}

func TestCase23_TitlesOfOtherThreadsAreStoredWithoutSecrets(t *testing.T) {
	w := pullStart(t, pullOptions{})
	secret := w.tern.Token()
	w.Config.Secrets.Add(secret)
	other := w.repo.OpenIssue(w.drifter, "Leaked: "+secret, "Oops.")
	w.commit(w.oskar, "glaze", "glaze.txt", "blue")
	theirs := pullMust(w.repo.OpenPull(w.oskar, githubtest.PullConfig{Title: "Drop " + secret, Head: "glaze"}))(t)
	theirs.Comment(w.mira, "@tern tidy this")
	w.do(llmtest.Call("follow_thread", llmtest.Args{"link": fmt.Sprint("#", other.Number())}), llmtest.Report("question", "How?"))
	got := w.rest(1, ticket.StageQuestion)
	if row := pullMust(json.Marshal(got))(t); len(got.Subscriptions) != 2 || strings.Contains(string(row), secret) {
		t.Errorf("the ticket is stored as %s", row)
	}
}

func TestPullReviewsDuringAPushAreReadTogetherAndOutlastASquash(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	pushing, reviewed := make(chan struct{}, 8), make(chan struct{})
	w.repo.BeforePush(func(githubtest.Push) error {
		pushing <- struct{}{}
		select {
		case <-reviewed:
		case <-t.Context().Done():
		}
		return nil
	})
	pull.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.until("the push", func() bool { return len(pushing) > 0 })
	pull.Review(w.hub.User("linty"), githubtest.Commented, "Name the unit.")
	pull.Review(w.oskar, githubtest.Commented, "Shut the door.")
	w.stored(source.Reviewed, 2)
	close(reviewed)
	if w.reads("Shut the door."); !w.saw("Name the unit.") {
		t.Error("the reviews came apart")
	}
	w.do(pullCommit("door.txt", "shut"))
	pullOK(t, pull.Squash(w.mira))
	w.do(pullReady("It is hot and shut."), pullReady("It is shut."))
	w.rest(4, ticket.StageReview)
	next := w.pull()
	if commits := pullMust(next.Commits())(t); next.Number() == pull.Number() || len(commits) != 1 {
		t.Errorf("#%d has %+v", next.Number(), commits)
	}
	w.has(next.HeadSHA(), "door.txt", "shut")
	w.said(pull.Issue, "It is shut.\n\n"+next.URL())
}
