package main

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

// The released daemon is killed with a ticket in each phase. Today's opens its
// state directory, and finishes them all.
func TestTicketsOfTheReleaseGoOn(t *testing.T) {
	t.Parallel()
	released := os.Getenv("SUPERAGENT_TEST_RELEASED")
	if released == "" {
		t.Skip("SUPERAGENT_TEST_RELEASED is not set; make test builds the released binary")
	}
	commit := func(name string) llmtest.Reply {
		return llmtest.Shell("touch " + name + " && git add . && git commit -qm 'Add " + name + "'")
	}
	ready := func(name string) llmtest.Reply {
		return llmtest.Ready("I added "+name+".", "Add "+name, "It was missing.")
	}
	var upgraded, interrupted atomic.Bool
	scripts := map[string]llmtest.Script{
		"asking":   llmtest.Sequence(llmtest.Shell("touch draft"), llmtest.Report("question", "Which shelf?"), commit("asking"), ready("asking")),
		"blocked":  llmtest.Sequence(commit("blocked"), llmtest.Report("blocked", "The door is locked."), ready("blocked")),
		"refused":  llmtest.Sequence(commit("refused"), ready("refused")),
		"checking": llmtest.Sequence(commit("checking"), ready("checking")),
		"reviewed": llmtest.Sequence(commit("reviewed"), ready("reviewed"), commit("more"), llmtest.Report("ready", "I added more.")),
		"ended":    llmtest.Sequence(llmtest.Report("ready", "It is at 900 degrees."), llmtest.Report("ready", "It is still hot.")),
		"late":     llmtest.Sequence(commit("late"), ready("late")),
		"working": func(r llmtest.Request) llmtest.Reply {
			switch {
			case r.Steps() == 0:
				return commit("working")
			case upgraded.Load():
				return ready("working")
			}
			interrupted.Store(true)
			return llmtest.Shell("sleep 600")
		},
	}
	work := func(r llmtest.Request) llmtest.Reply {
		for name, script := range scripts {
			if r.Contains("@tern do the " + name + " one") {
				return script(r)
			}
		}
		return llmtest.Report("failed", "No script fits.")
	}
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), work)})
	touches := func(rev, name string) bool {
		_, err := w.Repo.File(rev, name)
		return err == nil
	}
	pull := func(name string) (found *githubtest.Pull) {
		t.Helper()
		e2e.Await(t, "the pull request of "+name, func() bool {
			pulls := w.Repo.Pulls()
			i := slices.IndexFunc(pulls, func(p *githubtest.Pull) bool { return touches(p.HeadSHA(), name) })
			if i >= 0 {
				found = pulls[i]
			}
			return i >= 0
		})
		return found
	}
	var refusing atomic.Bool
	w.Repo.BeforePush(func(githubtest.Push) error {
		if refusing.Load() {
			return errors.New("the repository is frozen")
		}
		return nil
	})

	w.Configure("github: {unpaced: null}")
	old := w.Command("run")
	old.Path = released
	daemon := e2e.Start(t, old)
	w.AwaitPolls(1)
	issues := map[string]*githubtest.Issue{}
	ask := func(name string) *githubtest.Issue {
		issues[name], _ = w.Ask("@tern do the " + name + " one")
		return issues[name]
	}
	refusing.Store(true)
	w.AwaitComments(ask("refused"), 1)
	refusing.Store(false)
	for _, name := range []string{"asking", "blocked", "reviewed", "ended"} {
		w.AwaitComments(ask(name), 1)
	}
	ask("working")
	e2e.Await(t, "the long command", interrupted.Load)
	const workflow = ".github/workflows/ci.yml" // whose checks never come
	e2e.Must(w.Repo.Commit(w.Mira, githubtest.Change{Files: map[string]string{workflow: "on: pull_request\n"}}))(t)
	ask("checking")
	checking := pull("checking")
	daemon.Kill()

	e2e.Must(w.Repo.Commit(w.Mira, githubtest.Change{Delete: []string{workflow}}))(t)
	upgraded.Store(true)
	ask("late")
	daemon = w.Run()
	issues["asking"].Comment(w.Mira, "The top shelf.")
	issues["blocked"].Comment(w.Mira, "It is open now.")
	issues["ended"].Comment(w.Mira, "And now?")
	issues["reviewed"].Comment(w.Mira, "Add more.")
	for _, k := range w.Tickets() {
		if strings.Contains(k.Mandate.Request, "refused") {
			if output, status := w.Exec("retry", k.ID); status != 0 {
				t.Fatal(output)
			}
		}
	}
	checking.MarkReady(w.Mira)
	if err := checking.Merge(w.Mira); err != nil {
		t.Fatal(err)
	}

	want := map[string][]string{
		"asking":   {"Which shelf?", "I added asking."},
		"blocked":  {"The door is locked.", "I added blocked."},
		"refused":  {"frozen", "I added refused."},
		"checking": {"I added checking."},
		"reviewed": {"I added reviewed.", "I added more."},
		"ended":    {"900 degrees", "still hot"},
		"working":  {"I added working."},
		"late":     {"I added late."},
	}
	for name, texts := range want {
		w.AwaitComments(issues[name], len(texts))
	}
	w.AwaitPolls(5)
	daemon.Stop()
	for name, texts := range want {
		said := issues[name].CommentsBy(w.Tern)
		if !slices.EqualFunc(said, texts, func(c *githubtest.Comment, text string) bool { return strings.Contains(c.Body(), text) }) {
			t.Errorf("the %s ticket wrote %d comments, the last being %q; want %q", name, len(said), said[len(said)-1].Body(), texts)
		}
	}
	if !touches(pull("asking").HeadSHA(), "draft") || !touches(pull("reviewed").HeadSHA(), "more") {
		t.Error("an uncommitted file was lost, or a follow-up missed its pull request")
	}
	if pulls, tickets := len(w.Repo.Pulls()), len(w.Tickets()); pulls != len(want)-1 || tickets != len(want) {
		t.Errorf("%d pull requests and %d tickets", pulls, tickets)
	}
}
