package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

// reactionDelays posts n mentions, pause apart, and times each one's reaction.
func reactionDelays(t *testing.T, w *e2e.World, n int, pause func() time.Duration) (delays []time.Duration) {
	asked := map[string]time.Time{} // by the path of a comment's reactions
	for range n {
		issue := w.Repo.OpenIssue(w.Drifter, "A fault", "It breaks.")
		time.Sleep(pause())
		at := time.Now()
		asked[fmt.Sprintf("/repos/acme/kiln/issues/comments/%d/reactions", issue.Comment(w.Mira, "@tern thanks").ID())] = at
	}
	e2e.Await(t, "every reaction", func() bool {
		delays = nil
		for _, x := range w.GitHub.Requests() {
			if at, ok := asked[x.Path]; ok && x.Method == http.MethodPost {
				delays = append(delays, x.Time.Sub(at))
			}
		}
		return len(delays) == n
	})
	return delays
}

func TestMentionToReaction(t *testing.T) {
	measuring(t)
	w := e2e.New(t, e2e.Options{Script: llmtest.Always(llmtest.Ignore())})
	w.Configure("github: {poll_interval: null}")
	w.Run()
	random := rand.New(rand.NewPCG(1, 0))
	delays := reactionDelays(t, w, 100, func() time.Duration { return time.Duration(random.Int64N(int64(1200 * time.Millisecond))) })
	var sum time.Duration
	for _, d := range delays {
		sum += d
	}
	mean := sum / time.Duration(len(delays))
	row("Mention to reaction, default polling, mean", "3 s or less", mean <= 3*time.Second, "%.2f s (worst %.2f s)", mean.Seconds(), quantile(delays, 1).Seconds())
}

func TestDecisionToFirstModelCall(t *testing.T) {
	measuring(t)
	files := map[string]string{}
	for i := range 5000 {
		files[fmt.Sprintf("pkg%d/file%d.go", i/50, i)] = strings.Repeat(fmt.Sprintf("// line of file %d\n", i), 100)
	}
	decided, called := make(chan time.Time, 1), make(chan time.Time, 1)
	w := e2e.New(t, e2e.Options{Repo: githubtest.RepoConfig{Files: files}, Script: func(r llmtest.Request) llmtest.Reply {
		if r.IsRouter() {
			time.Sleep(time.Second)
			decided <- time.Now()
			return llmtest.Accept("Look")
		}
		called <- time.Now()
		return llmtest.Report("ready", "Looked.")
	}})
	w.Run()
	git := func(args ...string) {
		if out, err := exec.Command("git", append([]string{"-C", w.Dir}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	git("clone", "-q", "--bare", w.Repo.CloneURL(), "bare.git")
	var ours, bare []time.Duration
	for i := range 16 {
		issue, _ := w.Ask("@tern look at this")
		start := <-decided
		took := (<-called).Sub(start)
		w.AwaitComments(issue, 1)
		time.Sleep(time.Second)
		worktree := timed(func() {
			git("-C", "bare.git", "worktree", "add", "-q", "--detach", filepath.Join(w.Dir, fmt.Sprint("tree", i)))
		})
		if i > 0 { // the first warms the mirror
			ours, bare = append(ours, took), append(bare, worktree)
		}
	}
	ratio := median(ours).Seconds() / median(bare).Seconds()
	row("Decision to the worker's first model call, 5,000 files, sandboxed", "at most 1.5 times `git worktree add`", ratio <= 1.5,
		"%.2f times (%.0f ms against %.0f ms)", ratio, ms(median(ours)), ms(median(bare)))
}
