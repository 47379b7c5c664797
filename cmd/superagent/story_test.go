package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/ticket"
)

// One request, from the mention through review and merge to a second branch.
func TestLifeOfAPullRequest(t *testing.T) {
	t.Parallel()
	write := func(file, content string) llmtest.Reply {
		return llmtest.Shell(fmt.Sprintf("echo %s > %s && git add . && git commit -qm 'Make it %[1]s'", content, file))
	}
	again := llmtest.Report("ready", "Nothing to change. @glaze[bot] review again!")
	w := e2e.New(t, e2e.Options{
		Repo: githubtest.RepoConfig{Files: map[string]string{".github/workflows/ci.yml": "on: pull_request\n"}},
		Script: llmtest.Roles(e2e.Router(), llmtest.Sequence(
			write("heat.txt", "warm"), llmtest.Ready("The kiln is hotter.", "Heat the kiln", "It was cold."),
			write("heat.txt", "hot"), llmtest.Report("ready", "I fixed the test."),
			again, again, again,
			llmtest.Report("ready", "Celsius is what the dial shows."),
			write("door.txt", "shut"), llmtest.Ready("The door is shut.", "Shut the door", "It was open."),
		)),
	})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	daemon := w.Run()
	await := func(what string, ok func(ticket.Ticket) bool) (got ticket.Ticket) {
		t.Helper()
		e2e.Await(t, what, func() bool {
			all := w.Tickets()
			if len(all) == 1 {
				got = all[0]
			}
			return len(all) == 1 && ok(got)
		})
		return got
	}
	inReview := func(turn int) {
		t.Helper()
		await(fmt.Sprint("review after turn ", turn), func(k ticket.Ticket) bool { return k.Turn.Number == turn && k.Stage() == ticket.StageReview })
	}
	check := func(turn int, conclusion string) *githubtest.Pull {
		t.Helper()
		k := await(fmt.Sprint("the push of turn ", turn), func(k ticket.Ticket) bool {
			return k.Turn.Number == turn && !k.Turn.Running && k.Work.Phase == ticket.Checking
		})
		must(w.Repo.SetCheck(k.Work.Head, githubtest.Check{Conclusion: conclusion, Log: "TestGlaze: too cold"}))
		return w.Repo.Pull(k.Work.Pull.Pull)
	}

	// Red checks, a silent fix, and one announcement.
	issue, _ := w.Ask("@tern make it hotter")
	pull := check(1, "failure")
	await("the fix", func(ticket.Ticket) bool {
		heat, _ := w.Repo.File(pull.HeadSHA(), "heat.txt")
		return heat == "hot\n"
	})
	if !pull.Draft() || len(issue.CommentsBy(w.Tern)) > 0 || !w.ModelSaw("TestGlaze: too cold") {
		t.Fatal("red checks were not kept between the host and the worker")
	}
	check(2, "success") // the host has not met this CI, so it waits a minute for checks that skip drafts
	if said := w.AwaitComments(issue, 1)[0].Body(); !strings.Contains(said, "The kiln is hotter.\n\n"+pull.URL()) || pull.Draft() {
		t.Fatalf("the announcement is %q; draft: %v", said, pull.Draft())
	}

	// Five reviews by a bot, of which three wake the worker.
	records := w.Records()
	for n := 1; n <= 5; n++ {
		pull.Review(w.GitHub.User("glaze[bot]"), githubtest.Commented, fmt.Sprint("Run ", n), githubtest.Inline{Path: "heat.txt", Body: "Too hot."})
		await(fmt.Sprint("round ", n), func(k ticket.Ticket) bool {
			rounds := e2e.Must(records.Rounds(t.Context(), k.Work.Pull.Key()))(t)
			return len(rounds) == 1 && rounds[0].Count == n
		})
		if inReview(2 + min(n, 3)); n == 2 {
			daemon.Kill()
			daemon = w.Run()
		}
	}
	if said := w.AwaitComments(pull.Issue, 1)[0].Body(); !strings.Contains(said, "still has findings after three rounds") {
		t.Fatalf("the notice is %q", said)
	}

	// A person's review earns a trailer on every commit.
	before := e2e.Must(pull.Commits())(t)
	pull.Review(w.Oskar, githubtest.Commented, "Why not kelvin?")
	check(6, "success")
	inReview(6)
	trailer := fmt.Sprintf("Co-authored-by: oskar9 <%d+oskar9@users.noreply.", w.Oskar.ID())
	credited := func(old, now githubtest.Commit) bool {
		return old.Tree == now.Tree && strings.Contains(now.Message, trailer)
	}
	if after := e2e.Must(pull.Commits())(t); len(after) != 2 || !slices.EqualFunc(before, after, credited) {
		t.Fatalf("the commits went from %+v to %+v", before, after)
	}

	must(pull.Merge(w.Mira))
	await("the end", func(k ticket.Ticket) bool { return k.End == ticket.Merged })
	if here, there := len(issue.CommentsBy(w.Tern)), len(w.AwaitComments(pull.Issue, 2)); here != 1 || there != 2 {
		t.Fatalf("%d comments on the issue, and %d on the pull request", here, there)
	}

	// A later comment resumes the ticket on a new branch.
	issue.Comment(w.Mira, "Shut the door too.")
	second := check(7, "success")
	said, commits := w.AwaitComments(issue, 2)[1].Body(), e2e.Must(second.Commits())(t)
	if !strings.Contains(said, "The door is shut.\n\n"+second.URL()) || second.HeadBranch() == pull.HeadBranch() ||
		len(commits) != 1 || commits[0].Parents[0] != w.Repo.Head("main") {
		t.Errorf("it said %q, of the branch %s with %+v", said, second.HeadBranch(), commits)
	}
	daemon.Stop()
}
