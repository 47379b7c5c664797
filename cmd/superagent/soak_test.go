package main

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/ticket"
)

var (
	kills    = flag.Int("kills", 12, "how often TestSoak kills the daemon")
	soakSeed = flag.Uint64("soak-seed", 1, "the seed of TestSoak's faults and moments")
)

// TestSoak kills the daemon at random moments under load, while a tenth of the
// calls to GitHub and to the model fail, half of GitHub's after taking effect.
// At other random moments it fills the disk, makes a backup and restores one.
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
	op := &operator{t: t, w: w, state: smallDisk(t, w, "512m")}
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
	var mishaps []mishap
	var last mishap
	for range *kills {
		if len(mishaps) == 0 {
			mishaps = nextMishaps(random)
		}
		now := mishaps[0]
		mishaps = mishaps[1:]
		if now == restore {
			op.restore()
		}
		daemon := w.Launch()
		if last == restore { // that one was killed before it had read the threads
			for range 9 {
				time.Sleep(time.Second)
				op.tidy()
			}
		}
		last = now
		for range 1 + random.IntN(2) {
			time.Sleep(time.Duration(random.IntN(900)) * time.Millisecond)
			if unanswered() < 8 { // with a longer queue, no daemon would live to reach the later steps
				issue, _ := w.Ask("@tern fix this")
				issues = append(issues, issue)
			}
		}
		op.tidy()
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		switch now {
		case backup:
			op.backUp()
		case fullDisk: // until the next daemon has run for a while
			op.fillDisk()
		case restore, none:
		}
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		if daemon.Exited() {
			t.Fatalf("the daemon ended by itself:\n%s", daemon.Output())
		}
		daemon.Kill()
	}
	op.tidy()
	e2e.Await(t, "every process to end", func() bool { return len(processesWith(marker, w.Dir)) == 0 })

	duringKills, injected := len(issues)-unanswered(), 0
	for _, f := range faults {
		injected += f.Hits()
		f.Remove()
	}
	w.Model.SetScript(script)
	daemon := w.Run()
	for left := len(issues) + 1; left > 0; left = unanswered() {
		e2e.Await(t, "another answer", func() bool {
			op.tidy()
			time.Sleep(200 * time.Millisecond)
			return unanswered() < left
		})
	}
	e2e.Await(t, "nothing to be held, at work or unsent", func() bool {
		op.tidy()
		time.Sleep(200 * time.Millisecond)
		s := saysJSON[superagent.Status](t, w, "status")
		return s.Running && len(s.Problems)+s.Queued+s.Unsent+s.Stuck+s.Stages[ticket.StageWorking] == 0
	})
	w.AwaitPolls(10)
	daemon.Stop()

	pulls := w.Repo.Pulls()
	t.Logf("%d kills, %d restores, %d full disks, %d GitHub faults, %d model calls; %d requests, %d of them answered between kills; %d pull requests",
		*kills, op.restores, op.fills, injected, w.Model.Count(), len(issues), duringKills, len(pulls))
	if len(pulls) != len(issues) || len(w.Repo.Branches()) != len(issues)+1 {
		t.Error("each request should have one branch and one pull request")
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

// mishap is what else befalls one of the soak's daemons.
type mishap int

const (
	none mishap = iota
	backup
	restore
	fullDisk
)

// nextMishaps returns those of the next twelve daemons. The backup comes first.
func nextMishaps(random *rand.Rand) []mishap {
	mishaps := make([]mishap, 12)
	at := random.Perm(len(mishaps))
	mishaps[min(at[0], at[1])] = backup
	mishaps[max(at[0], at[1])] = restore
	mishaps[at[2]] = fullDisk
	return mishaps
}

// operator looks after a daemon whose state directory the test finds at state.
type operator struct {
	t               *testing.T
	w               *e2e.World
	state           string
	restores, fills int
}

func (o *operator) backUp() {
	succeed(o.t, os.RemoveAll(filepath.Join(o.w.Dir, "copy.db")))
	says(o.t, o.w, "backup copy.db", 0)
}

func (o *operator) restore() {
	o.restores++
	succeed(o.t, os.RemoveAll(filepath.Join(o.state, "filler")))
	content := e2e.Must(os.ReadFile(filepath.Join(o.w.Dir, "copy.db")))(o.t)
	succeed(o.t, os.WriteFile(filepath.Join(o.state, "superagent.db"), content, 0o600))
}

func (o *operator) fillDisk() {
	o.fills++
	_ = exec.Command("sh", "-c", `cat /dev/zero >>"$0"`, filepath.Join(o.state, "filler")).Run() // until it fails
}

// tidy frees the disk, and releases whatever a restore has held. It doesn't look first.
func (o *operator) tidy() {
	succeed(o.t, os.RemoveAll(filepath.Join(o.state, "filler")))
	client, err := (&config.File{StateDir: o.state}).PanelClient()
	if err == nil {
		_ = client.Retry(o.t.Context(), "held") // it is given again until all is answered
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
