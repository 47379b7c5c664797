package main

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/store"
)

var (
	kills    = flag.Int("kills", 12, "how often TestSoak kills the daemon")
	soakSeed = flag.Uint64("soak-seed", 1, "the seed of TestSoak's faults and moments")
)

// TestSoak kills the daemon at random moments under load, while a tenth of the
// calls to GitHub and to the model fail, half of GitHub's after taking effect.
func TestSoak(t *testing.T) {
	t.Parallel()
	marker := fmt.Sprintf("3600.%d", os.Getpid()) // the argument of a process that each worker leaves running
	work := func(r llmtest.Request) llmtest.Reply {
		if last := r.Last(); last.Role == "tool" && strings.Contains(last.Content, "all committed") {
			return llmtest.Ready("It is fixed.", "Fix it", "The fix.")
		}
		return llmtest.Shell("(trap '' TERM; exec sleep " + marker + ") >/dev/null 2>&1 & find .git -name '*.lock' -delete; " +
			"echo fixed > fixed.txt && git add . && { git diff --cached --quiet || git commit -qm Fix; } && echo all committed").After(50 * time.Millisecond)
	}
	script := llmtest.Roles(e2e.Router(), work)
	w := e2e.New(t, e2e.Options{Script: script, GitHub: githubtest.Config{RateLimit: 1 << 30}})
	w.Run().Stop()

	w.Model.SetScript(llmtest.Flaky(*soakSeed, 0.1, script))
	var faults []*githubtest.Injection
	for i, path := range []string{"", "/*/*/git-*-pack"} {
		for j, f := range []githubtest.Fault{{Status: 502}, {Drop: true}, {After: true}, {After: true, Drop: true}} {
			f.Path, f.Probability, f.Seed = path, 0.026, *soakSeed+uint64(4*i+j)
			faults = append(faults, w.GitHub.Inject(f))
		}
	}
	random := rand.New(rand.NewPCG(*soakSeed, 0))
	var issues []*githubtest.Issue
	unanswered := func() int {
		return len(slices.DeleteFunc(slices.Clone(issues), func(i *githubtest.Issue) bool { return len(i.CommentsBy(w.Tern)) > 0 }))
	}
	for range *kills {
		daemon := w.Launch()
		for range 1 + random.IntN(2) {
			time.Sleep(time.Duration(random.IntN(900)) * time.Millisecond)
			if unanswered() < 8 { // with a longer queue, no daemon would live to reach the later steps
				issue, _ := w.Ask("@tern fix this")
				issues = append(issues, issue)
			}
		}
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
		if daemon.Exited() {
			t.Fatal("the daemon ended by itself")
		}
		daemon.Kill()
	}
	e2e.Await(t, "every process to end", func() bool { return len(processesWith(marker, w.Dir)) == 0 })

	duringKills, injected := len(issues)-unanswered(), 0
	for _, f := range faults {
		injected += f.Hits()
		f.Remove()
	}
	w.Model.SetScript(script)
	daemon, records := w.Run(), w.Records()
	for _, issue := range issues {
		w.AwaitComments(issue, 1)
	}
	e2e.Await(t, "every message to be sent", func() bool {
		return len(e2e.Must(records.Messages(t.Context(), store.MessageQuery{State: deliver.Pending}))(t)) == 0
	})
	w.AwaitPolls(10)
	daemon.Stop()

	tickets, pulls := w.Tickets(), w.Repo.Pulls()
	t.Logf("%d kills, %d GitHub faults, %d model calls; %d requests, %d of them answered between kills; %d tickets, %d pull requests",
		*kills, injected, w.Model.Count(), len(issues), duringKills, len(tickets), len(pulls))
	if len(tickets) != len(issues) || len(pulls) != len(issues) || len(w.Repo.Branches()) != len(issues)+1 {
		t.Error("each request should have one ticket, one branch and one pull request")
	}
	for _, issue := range issues {
		comments := issue.CommentsBy(w.Tern)
		if len(comments) != 1 || !strings.Contains(comments[0].Body(), "It is fixed.") || !strings.Contains(comments[0].Body(), "/pull/") {
			t.Errorf("issue %d has %d comments, the first being:\n%s", issue.Number(), len(comments), comments[0].Body())
		}
	}
	for _, pull := range pulls {
		if diff := e2e.Must(pull.Diff())(t); !strings.Contains(diff, "+fixed") || pull.Draft() {
			t.Errorf("pull request %d is a draft, or lacks the fix", pull.Number())
		}
	}
	if left := processesWith(marker, w.Dir); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

// processesWith returns the command lines that hold one of the texts.
func processesWith(texts ...string) (found []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		line, _ := os.ReadFile(path) // it may have ended
		if slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(line, []byte(text)) }) {
			found = append(found, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return found
}
