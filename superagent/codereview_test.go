package superagent_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func TestAnUnrulyModelCausesOneReviewThatOnlyComments(t *testing.T) {
	w := pullStart(t, pullOptions{})
	var code []string
	var findings []llmtest.Args
	for i := range 30 {
		code = append(code, fmt.Sprintf("\tfire(%d)", i))
		quote := fmt.Sprintf("fire(%d)", i)
		if i%3 == 0 {
			quote = fmt.Sprintf("imagined(%d)", i)
		}
		findings = append(findings, llmtest.Args{
			"path": "kiln.go", "quote": quote, "suggestion": "cool()", "severity": "blocker",
			"problem": fmt.Sprintf("Fault <%d>, says @drifter77. Fixes #9.", i),
		})
	}
	reviewed := w.commit(w.oskar, "hotter", "kiln.go", strings.Join(code, "\n"))
	pull := pullMust(w.repo.OpenPull(w.oskar, githubtest.PullConfig{Title: "Hotter", Head: "hotter"}))(t)
	const reviews = "/repos/*/*/pulls/*/reviews"
	lost := w.hub.Inject(githubtest.Fault{After: true, Drop: true}.On(http.MethodPost, reviews, 1))
	pull.Comment(w.mira, "@tern review this")
	w.reads("review this")
	blind := w.hub.Inject(githubtest.Fault{}.On(http.MethodGet, reviews, 0))
	w.commit(w.oskar, "hotter", "vent.go", "vent(door)") // while the worker reads
	w.do(llmtest.Call("review", llmtest.Args{"summary": "Approved.", "event": "APPROVE", "findings": findings}))
	w.until("the reply to be lost", func() bool { return lost.Hits() == 1 })
	w.Shutdown()
	blind.Remove()
	w.Restart()
	w.rest(1, ticket.StageEnded)

	if all := pull.Reviews(); len(all) != 1 || all[0].State() != githubtest.Commented || all[0].Commit() != reviewed || len(all[0].Comments()) != 5 {
		t.Fatalf("there are %d reviews, want one that comments on five lines of %s\n%s", len(all), reviewed, w.timeline())
	}
	first := pull.Reviews()[0]
	all := first.Body()
	for i, c := range first.Comments() {
		all += c.Body()
		if line := c.Thread().Place().Line; line != []int{2, 3, 5, 6, 8}[i] || !strings.Contains(c.Body(), "```suggestion\n\tcool()\n```") {
			t.Errorf("comment %d is on line %d:\n%s", i, line, c.Body())
		}
	}
	if strings.Count(all, "Fault &lt;") != 30 || strings.Contains(all, "@drifter77") || strings.Contains(all, "Fixes #9") {
		t.Errorf("the review lacks a finding, or is not inert:\n%s", all)
	}

	// Asked again, it sees what is new and what it said. GitHub refuses the line this time.
	w.hub.Inject(githubtest.Fault{Status: http.StatusUnprocessableEntity, Message: "Line could not be resolved"}.On(http.MethodPost, reviews, 1))
	pull.Comment(w.mira, "@tern and again, please")
	w.reads("> +vent(door)")
	w.reads("> - `kiln.go:2`: Fault <1>")
	findings = append(findings, llmtest.Args{"path": "vent.go", "quote": "vent(door)", "problem": "The door is shut."})
	w.do(llmtest.Call("review", llmtest.Args{"summary": "Approved.", "findings": findings}))
	w.rest(2, ticket.StageEnded)
	body := pull.Reviews()[1].Body()
	if !strings.Contains(body, "`vent.go:1`: The door is shut.") || !strings.Contains(body, "still stand: 30") || strings.Contains(body, "Fault") || strings.Contains(body, "Approved") {
		t.Errorf("the second review is:\n%s", body)
	}
	w.said(pull.Issue)

	// A draft review of the account's is a person's, and GitHub takes no other beside it.
	draft := pull.DraftReview(w.tern, "Not finished.")
	pull.Comment(w.mira, "@tern once more")
	w.do(llmtest.Call("review", llmtest.Args{"findings": []llmtest.Args{{"path": "kiln.go", "quote": "fire(0)", "problem": "It is cold."}}}))
	w.rest(3, ticket.StageEnded)
	w.said(pull.Issue, "`kiln.go:1`: It is cold.")
	if len(pull.Reviews()) != 3 || draft.State() != githubtest.Pending {
		t.Errorf("there are %d reviews, and the draft is %s", len(pull.Reviews()), draft.State())
	}
}

func reviewWith(summary string, findings ...ticket.Finding) step {
	return func(ctx context.Context, r *worldTurn) error {
		err := r.Report(ctx, ticket.Report{Status: ticket.Reviewed, Message: summary, Findings: findings})
		r.over = err == nil
		return err
	}
}

var tooHot = ticket.Finding{Path: "heat.txt", Quote: "2000", Problem: "Glaze melts at that.", Suggestion: "1200"}

// personsPull opens oskar's pull request.
func (w *world) personsPull(branch string) source.Thread {
	w.forge.Push(branch, st.Files{"heat.txt": "2000\n"})
	return w.forge.OpenPull(oskar, branch, "Hotter.")
}

func reviewsByRule(cfg *superagent.Config) {
	cfg.Policy.Mode = policy.Auto
	cfg.Policy.Rules = []policy.Rule{{Name: "review", Instruction: "Review each new pull request."}}
	cfg.Evaluator = eval.EvaluatorFunc(func(context.Context, eval.Candidate) (eval.Assessment, error) {
		return eval.Assessment{Decision: eval.Accept, Rules: map[string]bool{"review": true}}, nil
	})
}

func TestAReviewByRuleSpeaksOnlyWithFindingsAndNeverPushes(t *testing.T) {
	worldTest(t, worldOptions{config: reviewsByRule}, func(t *testing.T, w *world) {
		play := func(branch string, steps ...step) []deliver.Message {
			pull := w.personsPull(branch)
			w.sleep(5 * time.Minute)
			w.do(steps...)
			w.rest(1, ticket.StageEnded)
			return w.forge.Threads.Messages(pull.ID)
		}
		if said := play("clean", reviewWith("Looks fine.")); len(said) != 0 {
			t.Errorf("with no findings, it said %+v", said)
		}
		said := play("faulty", reviewWith("One fault.", tooHot))
		if len(said) != 1 || said[0].Review == nil || len(said[0].Review.Inline) != 1 || said[0].Review.Inline[0].Suggestion != "1200" {
			t.Errorf("with a finding, it said %+v", said)
		}
		said = play("fixed", commit("heat.txt", "1200\n"), ready("I fixed it."))
		w.has("heat.txt", "2000\n")
		if len(said) != 1 || said[0].Attachment == nil {
			t.Errorf("with a commit, it said %+v", said)
		}
	})
}

func TestAReviewIsTheTurnsOneMessageAndOnlyForAPullRequest(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue := w.ask()
		w.do(reviewWith("Fine."), ready("It is an issue."))
		w.rest(1, ticket.StageEnded)
		w.told("Only the open pull request")
		w.said(issue, "It is an issue.")

		pull := w.personsPull("hotter")
		w.forge.Comment(pull, mira, "@tern review this")
		w.do(func(ctx context.Context, r *worldTurn) error {
			err := reviewWith("One fault.", tooHot)(ctx, r)
			if _, refused := errors.AsType[ticket.Refusal](r.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "I reviewed it."})); !refused {
				t.Error("a report was taken after the review")
			}
			return err
		})
		w.rest(1, ticket.StageEnded)
		w.forge.Review(pull, oskar, "", source.Finding{ID: "f1", Text: "Why would it melt?"})
		w.do(ready("It melts at 1300."))
		w.rest(2, ticket.StageEnded)
		w.said(pull, "One fault.", "It melts at 1300.")
	})
}
