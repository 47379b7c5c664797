package main

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/ticket"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// restoreBackup copies a backup over the database, as the manual says.
func restoreBackup(t *testing.T, w *e2e.World, name string) {
	t.Helper()
	w.Write("state/superagent.db", string(e2e.Must(os.ReadFile(filepath.Join(w.Dir, name)))(t)))
}

// fixOrIdle is a worker that commits a fix, unless it was asked to take its time.
func fixOrIdle(r llmtest.Request) llmtest.Reply {
	switch last := r.Last(); {
	case r.Contains("take your time"):
		return llmtest.Shell("sleep 100")
	case last.Role == "tool" && strings.Contains(last.Content, "all committed"):
		return llmtest.Ready("It is fixed.", "Fix it", "The fix.")
	}
	return llmtest.Shell("echo fixed > fixed.txt && git add . && { git diff --cached --quiet || git commit -qm Fix; } && echo all committed")
}

func TestCase77_ARestoreRepeatsNothing(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), fixOrIdle)})
	daemon := w.Run()
	refusal := w.GitHub.Inject(githubtest.Fault{Status: http.StatusBadGateway}.On(http.MethodPost, "/repos/*/*/pulls", 0))
	underWay, _ := w.Ask("@tern fix it")
	e2e.Await(t, "an attempt to open a pull request", func() bool { return refusal.Hits() > 0 })
	says(t, w, "backup copy.db", 0)
	refusal.Remove()

	first, _ := w.Ask("@tern fix it")
	second, _ := w.Ask("@tern fix it")
	for _, issue := range []*githubtest.Issue{underWay, first, second} {
		w.AwaitComments(issue, 1)
	}
	w.Ask("@tern take your time")
	e2e.Await(t, "a fourth ticket", func() bool { return len(w.Tickets()) == 4 })
	says(t, w, "stop "+w.Tickets()[3].ID, 0)
	stopped, _ := w.Ask("@tern take your time")
	stopped.Comment(w.Mira, "@tern stop")
	w.AwaitPolls(5)
	daemon.Kill()
	missed, request := w.Ask("@tern fix it")

	restoreBackup(t, w, "copy.db")
	calls := w.Model.Count()
	daemon = w.Run()
	daemon.AwaitOutput("take your time")
	daemon.AwaitOutput(request.URL())
	status := says(t, w, "status", 2, request.URL(), "retry held")
	if tickets := w.Tickets(); len(tickets) != 1 || tickets[0].End != ticket.Answered || w.Model.Count() != calls {
		t.Errorf("after %d more model calls, the tickets are %+v", w.Model.Count()-calls, tickets)
	}

	if held := strings.Count(status, "  held r"); held != 2 {
		t.Errorf("%d requests are held", held)
	}
	says(t, w, "stop "+regexp.MustCompile(`held (r\w+).*take your time`).FindStringSubmatch(status)[1], 0)
	says(t, w, "retry held", 0)
	fresh, _ := w.Ask("@tern fix it")
	answered := []*githubtest.Issue{underWay, first, second, missed, fresh}
	for _, issue := range answered {
		w.AwaitComments(issue, 1)
	}
	says(t, w, "status", 0)
	repeated := slices.ContainsFunc(answered, func(i *githubtest.Issue) bool { return len(i.CommentsBy(w.Tern)) > 1 })
	if repeated || len(w.Repo.Pulls()) != len(answered) || len(w.Tickets()) != 3 {
		t.Errorf("%d pull requests and %d tickets; repeated a comment: %t", len(w.Repo.Pulls()), len(w.Tickets()), repeated)
	}
}

func TestCase78_UnpushedCommitsSurviveOrAreSaidToBeLost(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.Steps() == 0:
			return llmtest.Shell("echo fixed > fixed.txt && git add . && git commit -qm Fix")
		case r.Contains("ask first") && r.Steps() == 1:
			return llmtest.Report("question", "Shall I?")
		}
		return llmtest.Ready("It is fixed.", "Fix it", "The fix.") // whatever it is told
	})})
	daemon := w.Run()
	refusal := w.GitHub.Inject(githubtest.Fault{Status: http.StatusBadGateway, Path: "/*/*/git-receive-pack"})
	handedIn, _ := w.Ask("@tern fix it")
	committed, _ := w.Ask("@tern fix it, but ask first")
	deleted, _ := w.Ask("@tern fix it, but ask first")
	w.AwaitComments(committed, 1)
	w.AwaitComments(deleted, 1)
	e2e.Await(t, "an attempt to push", func() bool { return refusal.Hits() > 0 })
	daemon.Stop()
	for _, gone := range w.Tickets() {
		if gone.Mandate.Thread.URL == deleted.URL() {
			succeed(t, os.RemoveAll(filepath.Join(w.Dir, "state", "tickets", gone.ID)))
		}
	}
	says(t, w, "backup copy.db", 0)
	refusal.Remove()

	succeed(t, os.Rename(filepath.Join(w.Dir, "state"), filepath.Join(w.Dir, "old machine")))
	restoreBackup(t, w, "copy.db")
	w.Run()
	committed.Comment(w.Mira, "@tern yes")
	deleted.Comment(w.Mira, "@tern yes")
	for issue, n := range map[*githubtest.Issue]int{handedIn: 1, committed: 2} {
		if said := w.AwaitComments(issue, n)[n-1].Body(); !strings.Contains(said, "/pull/") {
			t.Errorf("issue %d was told:\n%s", issue.Number(), said)
		}
	}
	for _, pull := range w.Repo.Pulls() {
		if diff := e2e.Must(pull.Diff())(t); !strings.Contains(diff, "+fixed") {
			t.Errorf("pull request %d holds:\n%s", pull.Number(), diff)
		}
	}
	if said := w.AwaitComments(deleted, 2)[1].Body(); strings.Contains(said, "fixed") || !strings.Contains(said, "lost") || !w.ModelSaw("Your directory was lost") {
		t.Errorf("where the commit was lost, the asker was told:\n%s", said)
	}
}

func TestCase82_AReplacedTokenNeedsNoFurtherCommand(t *testing.T) {
	t.Parallel()
	arrived, expired := make(chan struct{}, 2), make(chan struct{})
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
		if r.Steps() == 0 {
			arrived <- struct{}{}
			select {
			case <-expired:
			case <-t.Context().Done():
			}
		}
		if r.Contains("how hot") {
			return llmtest.Ready("It is at 900 degrees.", "", "")
		}
		return fixOrIdle(r)
	})})
	daemon := w.Run()
	change, _ := w.Ask("@tern fix it")
	question, _ := w.Ask("@tern how hot is it?")
	<-arrived
	<-arrived
	w.GitHub.RevokeToken(w.Tern.Token())
	close(expired)
	e2e.Await(t, "the message and the push to fail", func() bool {
		status, _ := w.Exec("status")
		return strings.Contains(status, "github channel") && strings.Contains(status, "  ticket t")
	})
	daemon.Stop()

	w.Env = append(w.Env, "GITHUB_TOKEN="+w.Tern.ClassicToken("repo").String())
	w.Run()
	for issue, want := range map[*githubtest.Issue]string{change: "/pull/", question: "900 degrees"} {
		if said := w.AwaitComments(issue, 1); len(said) != 1 || !strings.Contains(said[0].Body(), want) {
			t.Errorf("%d comments, the first being:\n%s", len(said), said[0].Body())
		}
	}
	says(t, w, "status", 0)
}

func TestCase83_DoctorAndStatusSayWhatHappenedToTheDatabase(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	w.Run().Stop()
	path := filepath.Join(w.Dir, "state", "superagent.db")
	whole := e2e.Must(os.ReadFile(path))(t)
	const page = 4096
	for want, content := range map[string][]byte{
		"is empty":    {},
		"overwritten": bytes.Repeat([]byte("x"), len(whole)),
		"is damaged":  slices.Concat(whole[:len(whole)/2/page*page], make([]byte, len(whole)/2+page)),
		"was deleted": nil,
	} {
		w.Write("state/superagent.db", string(content))
		if content == nil {
			succeed(t, os.Remove(path))
		}
		says(t, w, "status", 2, want, "backup")
		says(t, w, "doctor", 1, want, "backup")
	}
}
