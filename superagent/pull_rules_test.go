package superagent_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// rulesUnread is a Forge that enforces rules and can't tell them.
type rulesUnread struct{ deliver.Forge }

func TestCase91_CreditNeverHoldsUpAFix(t *testing.T) {
	for name, hide := range map[string]func(*superagent.Config){
		"rules read":   nil,
		"rules unread": func(c *superagent.Config) { c.Forge = rulesUnread{c.Forge} },
	} {
		t.Run(name, func(t *testing.T) {
			worldTest(t, worldOptions{config: hide}, func(t *testing.T, w *world) {
				w.forge.SetRules(pulls.Rules{NoForce: true})
				issue, pull := w.announced()
				w.on("Push", func(push func() error) error {
					err := push()
					if err != nil && hide == nil {
						t.Error("a push broke a rule that could be read")
					}
					return err
				})
				w.forge.Review(pull, oskar, "Why?")
				w.do(ready("It was cold."))
				w.rest(2, ticket.StageReview)
				w.forge.Review(pull, oskar, "Hotter.")
				w.do(commit("heat.txt", "hot"), ready("It is hot now."))
				w.rest(3, ticket.StageReview)
				w.has("heat.txt", "hot")
				lifeWant(t, "the credits", fmt.Sprint(w.forge.Credited(w.pull().Branch)), "[["+oskar.Email+"] []]")
				w.said(issue, "It is warm now.")
				w.said(pull, "It was cold.", "It is hot now.")
			})
		})
	}
}

func TestWorkerIsKeptFromRewritingWhereTheRulesForbidIt(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		w.forge.SetRules(pulls.Rules{NoForce: true})
		_, pull := w.announced()
		w.forge.Comment(pull, mira, "Hotter.")
		w.do(reset, commit("heat.txt", "hot"), ready("It is hot now."))
		w.told("block force pushes")
	})
}

func TestCase92_NewPrefixDeliversTheKeptWork(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		w.forge.SetRules(pulls.Rules{Names: []pulls.Pattern{{Operator: pulls.StartsWith, Text: "bot/"}}})
		issue := w.ask()
		w.do(commit("heat.txt", "warm"), ready("It is warm now."))
		blocked := w.rest(1, ticket.StageBlocked)
		w.Config.BranchPrefix = "bot/"
		w.Restart()
		pullOK(t, w.Retry(t.Context(), blocked.ID))
		w.rest(1, ticket.StageReview)
		lifeWant(t, "the branch", w.pull().Branch, "bot/"+blocked.ID)
		w.said(issue, `must start with "bot/"`, "It is warm now.")
	})
}

func TestPushThatKeepsFailingIsToldOnce(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		w.on("Push", func(func() error) error { return errors.New("the forge is down") })
		issue := w.ask()
		w.do(commit("heat.txt", "warm"), ready("It is warm now."))
		w.sleep(time.Hour)
		w.said(issue)
		w.sleep(5 * time.Hour)
		w.on("Push", nil)
		w.sleep(10 * time.Minute)
		w.said(issue, "able to deliver the change: `the forge is down`", "It is warm now.")
	})
}

func TestCase95_ClosedIssue(t *testing.T) {
	for name, tt := range map[string]struct {
		who               source.Actor
		notPlanned, stops bool
	}{
		"not planned":            {mira, true, true},
		"completed":              {mira, false, false},
		"not planned, by others": {drifter, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
				issue := w.ask()
				w.do(commit("heat.txt", "warm"))
				w.forge.CloseIssue(issue, tt.who, tt.notPlanned)
				if tt.stops {
					lifeWant(t, "the end", w.rest(1, ticket.StageEnded).End, ticket.Stopped)
					lifeWant(t, "pull requests", len(w.forge.Pulls()), 0)
					w.said(issue)
					return
				}
				w.sleep(time.Second)
				w.do(commit("door.txt", "shut"))
				w.told("The issue that asked was closed")
				w.do(ready("It is warm now."))
				w.rest(1, ticket.StageReview)
			})
		})
	}
}

// unhinted is a Forge whose issue is closed without its Source noticing.
type unhinted struct {
	*st.Forge
	at time.Duration
}

func (f unhinted) Closure(context.Context, source.Thread) (pulls.Closure, error) {
	return pulls.Closure{Time: time.Now().Add(f.at), By: mira, NotPlanned: true}, nil
}

func TestCase95_IssueIsReadBeforeThePush(t *testing.T) {
	for at, want := range map[time.Duration]int{0: 0, -time.Hour: 1} { // the second was closed before the request
		t.Run(at.String(), func(t *testing.T) {
			closed := func(c *superagent.Config) { c.Forge = unhinted{c.Forge.(hookedForge).Forge, at} }
			worldTest(t, worldOptions{config: closed}, func(t *testing.T, w *world) {
				w.ask()
				w.do(commit("heat.txt", "warm"), ready("It is warm now."))
				w.sleep(time.Minute)
				lifeWant(t, "pull requests", len(w.forge.Pulls()), want)
			})
		})
	}
}

func TestCase97_QuestionIsAnsweredNotDeclined(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		_, pull := w.announced()
		w.forge.Review(pull, oskar, "", source.Finding{ID: "f1", Text: "Is this Celsius?"})
		w.do(func(ctx context.Context, r *worldTurn) error {
			_, err := r.Do(ctx, ticket.Action{Answer: &ticket.Answer{Finding: "f1", Verdict: "answered", Reason: "Yes, it is."}})
			return err
		}, report(ticket.Waiting, ""))
		w.rest(2, ticket.StageReview)
		w.looks()
		w.said(pull, "Yes, it is.")
		if log := timelines(t, w.Agent); strings.Contains(log, "declined") || len(w.pull().Resolved) > 0 {
			t.Errorf("resolved: %v\n%s", w.pull().Resolved, log)
		}
	})
}

// The tests from here on use real git and githubtest.

func TestCase90_Backport(t *testing.T) {
	w := pullStart(t, pullOptions{config: onDevelop})
	w.commit(w.oskar, "stable", "version.txt", "1")
	w.commit(w.oskar, "develop", "next.txt", "next")
	backport := llmtest.Call("report", llmtest.Args{"status": "ready", "message": "Ported.", "title": "Port it", "base": "origin/stable"})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), backport)
	w.reads("commits of develop that stable lacks")
	w.do(llmtest.Shell("git rebase -q --onto origin/stable origin/develop"), backport)
	w.rest(1, ticket.StageReview)
	issue.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"), llmtest.Report("ready", "It is hot now."))
	w.rest(2, ticket.StageReview)
	pull := w.pull()
	if commits := pullMust(pull.Commits())(t); pull.BaseBranch() != "stable" || len(commits) != 2 {
		t.Errorf("for %s: %+v", pull.BaseBranch(), commits)
	}
	w.has(pull.HeadSHA(), "next.txt", "")
}

func TestCase91_PushToAPersonsBranchUnderARuleset(t *testing.T) {
	w := pullStart(t, pullOptions{})
	w.repo.AddRuleset(githubtest.Ruleset{NoForcePushes: true, CommitMessage: "^Set "})
	w.commit(w.oskar, "topic", "door.txt", "shut")
	pull := pullMust(w.repo.OpenPull(w.oskar, githubtest.PullConfig{Title: "Shut the door", Head: "topic"}))(t)
	pull.Comment(w.mira, "@tern warm it too")
	w.do(llmtest.Shell("echo warm > heat.txt && git add . && git commit -qm Warm"), pullReady("It is warm now."))
	w.reads(`a commit message must match "^Set "`)
	w.do(llmtest.Shell("git commit -q --amend -m 'Set the heat'"), pullReady("It is warm now."))
	w.rest(1, ticket.StageEnded)
	w.has("topic", "heat.txt", "warm")
	lifeWant(t, "the title", pull.Title(), "Shut the door")
}

func TestCase92_RejectionShowsTheRuleFirst(t *testing.T) {
	w := pullStart(t, pullOptions{})
	w.repo.AddRuleset(githubtest.Ruleset{SignedCommits: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	blocked := w.rest(1, ticket.StageBlocked)
	w.said(issue, "which is kept: `Commits must have verified signatures;")
	if !strings.Contains(blocked.Message, "pull_requests.signing_key_file") || blocked.Work.Proposed == "" {
		t.Errorf("the ticket is %+v", blocked)
	}
}

func TestCase93_RefusalsThatPassAreRetriedInSilence(t *testing.T) {
	w := pullStart(t, pullOptions{})
	var pushes atomic.Int32
	w.repo.BeforePush(func(githubtest.Push) error {
		if pushes.Add(1) == 1 {
			return errors.New("Unable to determine if workflow can be created or updated due to timeout; `workflows` scope may be required.")
		}
		return nil
	})
	invalid := w.hub.Inject(githubtest.Fault{
		Status: http.StatusUnprocessableEntity,
		Body:   `{"message":"Validation Failed","errors":[{"resource":"PullRequest","field":"head","code":"invalid"}]}`,
	}.On(http.MethodPost, "/repos/*/*/pulls", 1))
	issue, _ := w.announced()
	w.said(issue, "It is warm now.")
	if pushes.Load() != 2 || invalid.Hits() != 1 {
		t.Errorf("%d pushes, and %d refusals to open", pushes.Load(), invalid.Hits())
	}
}

func TestCase94_RenamedRepository(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"))
	w.repo.Rename("oven")
	w.do(pullReady("It is warm now."))
	w.rest(1, ticket.StageReview)
	w.said(issue, "/acme/oven/pull/2")
}

func TestCase95_NotPlannedOnGitHub(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"))
	issue.CloseAsNotPlanned(w.mira)
	lifeWant(t, "the end", w.rest(1, ticket.StageEnded).End, ticket.Stopped)
	lifeWant(t, "pull requests", len(w.repo.Pulls()), 0)
}

func TestCase96_StopLeavesTheMergeQueue(t *testing.T) {
	w := pullStart(t, pullOptions{merger: true})
	w.repo.AllowAutoMerge(false)
	w.repo.AddRuleset(githubtest.Ruleset{Branches: []string{"main"}, RequiredApprovals: 1, MergeQueue: true})
	_, pull := w.announced()
	pull.Review(w.oskar, githubtest.Approved, "")
	w.until("the merge queue", pull.Queued)
	pull.Comment(w.mira, "@tern stop")
	w.until("it to leave the queue", func() bool { return !pull.Queued() })
}
