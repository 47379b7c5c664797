package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestCase115AChatRequestAmongManyRepositories(t *testing.T) {
	const repositories = 200
	o := newOrganisation(t, repositories)
	o.clock.latency = 200 * time.Millisecond
	var desk *source.Feed
	o.tune = func(cfg *superagent.Config) {
		desk = source.NewFeed("desk")
		cfg.Sources = append(cfg.Sources, desk)
		cfg.Policy.Sources["desk"] = policy.Access{Allow: []string{"mira"}}
	}
	var assessed atomic.Pointer[time.Time]
	var offered atomic.Int64
	o.opts.Evaluator = eval.EvaluatorFunc(func(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
		assessed.Store(new(time.Now()))
		offered.Store(int64(len(c.Repositories)))
		return eval.Assessment{Decision: eval.Ignore}, nil
	})
	o.run(t, func() {
		time.Sleep(time.Minute)
		asked := time.Now()
		check(t, desk.Put(context.Background(), source.Trigger{
			ID: "1", Actor: source.Actor{ID: "mira"}, Thread: source.Thread{ID: "1", Chat: "team"}, Addressed: true, Text: "Fix the kiln.",
		}))
		time.Sleep(time.Minute)
		waited := assessed.Load().Sub(asked)
		row("A chat request to the router, 200 repositories, 200 ms to GitHub", "1 s", waited < time.Second, "%.1f s", waited.Seconds())
		if waited >= time.Second || offered.Load() != repositories-1 { // one is public
			t.Errorf("the router was called after %s of virtual time, with %d repositories", waited, offered.Load())
		}
	})
}

// addBranches pushes branches that each add a file of their own.
func addBranches(t *testing.T, w *e2e.World, count int) {
	var commits strings.Builder
	for i := range count {
		fmt.Fprintf(&commits, "commit refs/heads/topic%d\ncommitter Mira <mira@example.com> 1 +0000\ndata 4\nAdd\nfrom %s\nM 644 inline file%[1]d\ndata 0\n", i, w.Repo.Head("main"))
	}
	remote := strings.Replace(w.Repo.CloneURL(), "://", "://x-access-token:"+w.Mira.Token()+"@", 1)
	cmd := exec.Command("sh", "-c", `git clone -q --bare "$1" . && git fast-import --quiet && git push -q --all`, "sh", remote)
	cmd.Dir = t.TempDir()
	cmd.Stdin = strings.NewReader(commits.String())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// countingMirror counts the comparisons, which take several git processes each.
type countingMirror struct {
	*workspace.Mirror
	compared *atomic.Int64
}

func (m countingMirror) Contains(ctx context.Context, repository, base, head, other string) (bool, error) {
	m.compared.Add(1)
	return m.Mirror.Contains(ctx, repository, base, head, other)
}

func TestCase116ManyBranchesAreNotComparedOneByOne(t *testing.T) {
	o := newOrganisation(t, 1)
	addBranches(t, o.World, 150)
	o.opts.Executor = commitAFile(t.TempDir())
	var compared atomic.Int64
	o.tune = func(cfg *superagent.Config) { cfg.Mirror = countingMirror{cfg.Mirror.(*workspace.Mirror), &compared} }
	o.run(t, func() {
		time.Sleep(time.Minute)
		o.ask(o.Mira, o.Repo)
		time.Sleep(2 * time.Minute)
	})
	if stage := o.Tickets()[0].Stage(); stage != ticket.StageReview || compared.Load() > 1 {
		t.Errorf("the ticket is in %s, after %d comparisons", stage, compared.Load())
	}
}

// cpuOf returns the CPU time of a process and the children that it has waited for.
func cpuOf(t *testing.T, pid int) time.Duration {
	_, stat, _ := strings.Cut(string(e2e.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))(t)), ") ")
	var ticks int
	for _, field := range strings.Fields(stat)[11:15] {
		ticks += e2e.Must(strconv.Atoi(field))(t)
	}
	return time.Duration(ticks) * 10 * time.Millisecond
}

func TestFollowUpAmongManyBranches(t *testing.T) {
	measuring(t)
	const followUps = 5
	cost := func(branches int) time.Duration {
		w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
			if r.Steps()%2 == 0 {
				return llmtest.Shell("date +%N >> fixed.txt && git add . && git commit -qm 'Fix it'")
			}
			return llmtest.Ready(fmt.Sprint("Fix ", r.Steps(), " is in."), "Fix it", "The fix.")
		})})
		w.Configure("github: {poll_interval: 1s}")
		addBranches(t, w, branches)
		daemon := w.Run()
		defer daemon.Stop()
		issue, _ := w.Ask("@tern fix this")
		var before time.Duration
		for n := range followUps + 1 {
			w.AwaitComments(issue, n+1)
			time.Sleep(5 * time.Second) // for the look that compares branches
			if n == 0 {
				before = cpuOf(t, daemon.PID())
			}
			if n < followUps {
				issue.Comment(w.Mira, "Once more.")
			}
		}
		return (cpuOf(t, daemon.PID()) - before) / followUps
	}
	none, many := cost(0), cost(1000)
	row("CPU time of a follow-up with 1,000 branches", "twice that with none", many <= 2*none, "%.1f times (%.0f ms against %.0f)", ms(many)/ms(none), ms(many), ms(none))
}
