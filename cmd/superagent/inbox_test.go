package main

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/ticket"
)

func awaitInboxAnswer(t *testing.T, w *e2e.World, request, part string) (answer string) {
	t.Helper()
	e2e.Await(t, "an answer with "+part, func() bool {
		raw, _ := os.ReadFile(filepath.Join(w.Dir, "inbox", request+".answer.md"))
		answer = string(raw)
		return strings.Contains(answer, part)
	})
	return answer
}

func TestInboxWithPlainGit(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
		switch {
		case !r.Contains("In kelvin"):
			return llmtest.Report("question", "Which unit?")
		case !r.Contains("made-42"):
			return llmtest.Shell("echo 1300 K > heat.txt && git add . && git commit -qm 'Heat it' && echo made-$((6*7))")
		}
		return llmtest.Ready("It is hotter.", "Heat it", "More heat.")
	})})
	git := func(script string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = w.Dir
		return strings.TrimSpace(string(e2e.Must(cmd.Output())(t)))
	}
	git("git init -qb main seed; git -C seed -c user.name=a -c user.email=a@example.com commit -qm Start --allow-empty; git clone -q --bare seed kiln.git")
	w.Env = append(w.Env, "GITHUB_TOKEN=")
	w.Configure("{github: null, policy: {github: null}, repositories: [{url: ./kiln.git}], inbox: {dir: ./inbox, repository: kiln}}")

	me := e2e.Must(user.Current())(t).Username
	w.Write("inbox/heat.txt", "Make the kiln hotter.\r\n")
	w.Write("inbox/photo.png", "\x89PNG\r\n\x1a\n\x00")
	d := w.Launch()
	awaitInboxAnswer(t, w, "heat.txt", "Add "+me+" to policy.inbox.allow")
	awaitInboxAnswer(t, w, "photo.png", "not UTF-8")
	d.Stop()
	if len(w.Model.Requests()) > 0 {
		t.Error("a refused request cost a model call")
	}

	w.Configure("policy: {inbox: {allow: [" + me + "]}}")
	w.Write("inbox/heat.txt", "Make the kiln hotter.\r\n")
	w.Write("inbox/cool.txt", "Make the kiln cooler.")
	d = w.Launch()
	awaitInboxAnswer(t, w, "heat.txt", "Which unit?")
	awaitInboxAnswer(t, w, "cool.txt", "Which unit?")
	git("echo In kelvin. >> inbox/heat.txt; echo stop >> inbox/cool.txt")
	answer := awaitInboxAnswer(t, w, "heat.txt", "It is hotter.")
	e2e.Await(t, "the stop", func() bool {
		tickets := w.Tickets()
		return len(tickets) == 2 && (tickets[0].End == ticket.Stopped) != (tickets[1].End == ticket.Stopped)
	})
	d.Stop()

	branch := git("git -C kiln.git branch --list 'superagent/*' --format '%(refname:short)'")
	if got := git("git -C kiln.git show " + branch + ":heat.txt"); got != "1300 K" || !strings.Contains(answer, branch) || strings.Count(answer, "<!-- superagent:") != 3 {
		t.Errorf("the branch %q holds %q, and the answer is:\n%s", branch, got, answer)
	}
	if len(w.GitHub.Requests()) > 0 {
		t.Error("GitHub was called")
	}
}

func TestInboxRequestBecomesPullRequest(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	w.Configure("{inbox: {dir: inbox, repository: acme/kiln}, policy: {inbox: {allow: ['" + e2e.Must(user.Current())(t).Uid + "']}}}")
	w.Run()
	w.Write("inbox/private-name.md", "Fix the kiln.")
	answer := awaitInboxAnswer(t, w, "private-name.md", "It is fixed.")
	if pulls := w.Repo.Pulls(); len(pulls) != 1 || !strings.Contains(answer, pulls[0].URL()) || strings.Contains(pulls[0].Body(), "private-name") {
		t.Errorf("got %d pull requests and the answer:\n%s", len(pulls), answer)
	}
}
