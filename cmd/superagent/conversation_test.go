package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/ticket"
)

// "Yes please", "any news?" and "review this", as one team says them in a day.
func TestConversation(t *testing.T) {
	t.Parallel()
	const offer = "The probe reads low. Shall I fix it?"
	const where = `echo "I am in $PWD"`
	answering := llmtest.Sequence(
		llmtest.Shell(where), llmtest.Report("ready", offer),
		llmtest.Call("hand_back", llmtest.Args{}),
		llmtest.Shell(where+" && echo true > probe.txt && git add . && git commit -qm 'Fix the probe'"),
		llmtest.Call("report", llmtest.Args{"status": "ready", "message": "The probe reads true.", "title": "Fix the probe", "reviewers": []string{"oskar9"}}),
		llmtest.Call("shell", llmtest.Args{"command": "sleep 600", "background": true}), llmtest.Report("waiting", ""),
		llmtest.Report("progress", "One test fails, and I'm fixing it."),
		llmtest.Shell("echo truer > probe.txt && git commit -qam 'Fix the test'"), llmtest.Report("ready", "I fixed the test."),
	)
	reviewing := llmtest.Call("review", llmtest.Args{"summary": "One fault.", "findings": []llmtest.Args{
		{"path": "heat.txt", "quote": "2000", "problem": "Glaze melts at that.", "suggestion": "1200"},
	}})
	w := e2e.New(t, e2e.Options{
		Repo: githubtest.RepoConfig{Files: map[string]string{".github/workflows/ci.yml": "on: pull_request\n"}},
		Script: llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
			if strings.Contains(string(r.Fields["tools"]), `"name":"review"`) {
				return reviewing
			}
			return answering(r)
		}),
	})
	w.Configure("pull_requests: {checks_wait: 1h}")
	daemon := w.Run()
	defer func() { daemon.Stop() }()
	check := func(turn int, conclusion string) *githubtest.Pull {
		t.Helper()
		var k ticket.Ticket
		e2e.Await(t, "the successor's push", func() bool {
			all := w.Tickets()
			k = all[len(all)-1]
			return k.Turn.Number == turn && !k.Turn.Running && k.Work.Phase == ticket.Checking
		})
		if err := w.Repo.SetCheck(k.Work.Head, githubtest.Check{Conclusion: conclusion}); err != nil {
			t.Fatal(err)
		}
		return w.Repo.Pull(k.Work.Pull.Pull)
	}

	issue, _ := w.Ask("@tern why is it cold?")
	w.AwaitComments(issue, 1)
	before := len(w.Model.Requests())
	issue.Comment(w.Mira, "Yes please, and ask oskar9 to review it.")
	pull := check(1, "failure")
	calls := w.Model.Requests()[before:]
	step := slices.IndexFunc(calls, func(r llmtest.Request) bool {
		return r.IsWorker() && r.Contains("> "+offer) && r.Contains("is now your Mandate")
	})
	if step < 0 || step > 2 || !calls[step].Contains("I am in /") {
		t.Fatalf("the successor's first step follows %d calls, or lacks what the worker knew", step)
	}
	places := regexp.MustCompile(`I am in /\S+`).FindAllString(fmt.Sprint(calls[step+1].Messages), -1)
	if len(places) != 2 || places[0] != places[1] {
		t.Errorf("the two tickets say %q", places)
	}

	e2e.Await(t, "the worker to wait for its job", func() bool {
		k := w.Tickets()[1]
		return k.Turn.Number == 2 && !k.Turn.Running
	})
	issue.Comment(w.Mira, "Any news?")
	if answer := w.AwaitComments(issue, 2)[1].Body(); !strings.Contains(answer, "I'm fixing it.") {
		t.Errorf("the answer is %q", answer)
	}
	check(3, "success")
	daemon.Stop()
	w.Configure("pull_requests: {checks_wait: 1ms}") // cuts short the wait for checks that skip drafts
	daemon = w.Run()
	if said := w.AwaitComments(issue, 3); len(said) != 3 || !strings.Contains(said[2].Body(), "The probe reads true.") || !slices.Equal(pull.RequestedReviewers(), []*githubtest.User{w.Oskar}) {
		t.Errorf("the announcement is %q, and the reviewers are %v", said[2].Body(), pull.RequestedReviewers())
	}

	e2e.Must(w.Repo.Commit(w.Oskar, githubtest.Change{Branch: "hotter", Files: map[string]string{"heat.txt": "2000\n"}}))(t)
	theirs := e2e.Must(w.Repo.OpenPull(w.Oskar, githubtest.PullConfig{Title: "Hotter", Head: "hotter"}))(t)
	theirs.Comment(w.Mira, "@tern review this")
	e2e.Await(t, "the review", func() bool { return len(theirs.Reviews()) > 0 })
	w.AwaitPolls(4)
	reviews := theirs.Reviews()
	if len(reviews) != 1 || len(theirs.CommentsBy(w.Tern)) != 0 || !strings.Contains(reviews[0].Comments()[0].Body(), "```suggestion\n1200\n```") {
		t.Errorf("there are %d reviews, the first with %q", len(reviews), reviews[0].Body())
	}
}
