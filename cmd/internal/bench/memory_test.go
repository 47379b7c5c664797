package bench

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

// resident returns one of a process's memory figures in MB, such as VmRSS.
func resident(t *testing.T, p *e2e.Process, field string) float64 {
	status := string(e2e.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())))(t))
	_, rest, _ := strings.Cut(status, field+":")
	var kib float64
	e2e.Must(fmt.Sscan(rest, &kib))(t)
	return kib * 1024 / 1e6
}

func TestMemory(t *testing.T) {
	measuring(t)
	const workers, steps = 16, 10
	var thinking atomic.Int32
	release := make(chan struct{})
	w := e2e.New(t, e2e.Options{GitHub: githubtest.Config{RateLimit: 1 << 20}, Script: llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
		if r.Steps() < steps {
			return llmtest.Shell(fmt.Sprint("seq ", 2000+r.Steps()))
		}
		thinking.Add(1)
		<-release
		return llmtest.Report("ready", "Counted.")
	})})
	w.Configure("github: {poll_interval: null}\nbudgets: {daily_tokens: unlimited}")
	daemon := w.Run()
	time.Sleep(time.Minute)
	idle := resident(t, daemon, "VmRSS")
	row("Resident memory, idle, GitHub only", "20 MB", idle <= 20, "%.1f MB, of which %.1f MB is not file-backed", idle, resident(t, daemon, "RssAnon"))

	ask := func(n int) (issues []*githubtest.Issue) {
		for range n {
			issue, _ := w.Ask("@tern count")
			issues = append(issues, issue)
		}
		return issues
	}
	ask(workers)
	e2e.Await(t, "every worker to be in a model call", func() bool { return thinking.Load() == workers })
	each := (resident(t, daemon, "VmRSS") - idle) / workers
	close(release)
	row("More for each built-in worker", "2 MB", each <= 2, "%.1f MB", each)

	var after []float64
	for n := 100; n <= 1200; n += 100 {
		for _, issue := range ask(100) {
			w.AwaitComments(issue, 1)
		}
		if n%400 == 0 {
			after = append(after, resident(t, daemon, "VmRSS"))
		}
	}
	row("After 400, 800 and 1,200 tickets without a pause", "flat: within 10%", after[2] <= 1.1*after[0], "%.0f, %.0f and %.0f MB", after[0], after[1], after[2])
}
