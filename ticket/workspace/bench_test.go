package workspace_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/ticket"
)

// BenchmarkOpen times Fetch, Snapshot and Open of 5,000 files with a warm
// mirror, in turns with a bare git worktree add. The target for the ratio of
// their medians is 1.5 at most.
func BenchmarkOpen(b *testing.B) {
	w := newWorld(b)
	for i := range 5000 {
		name := filepath.Join(w.person, fmt.Sprintf("pkg%d/file%d.go", i%100, i))
		check(b, os.MkdirAll(filepath.Dir(name), 0o700))
		check(b, os.WriteFile(name, []byte(strings.Repeat(fmt.Sprintf("var v%d = %d\n", i, i), 100)), 0o600))
	}
	w.publish(`git add .; git commit -qm Files`)
	var ours, theirs []time.Duration
	for i := 0; b.Loop(); i++ {
		id := fmt.Sprint("t", i)
		start := time.Now()
		check(b, w.mirror.Fetch(b.Context(), w.remote, start))
		s := must(w.mirror.Snapshot(b.Context(), kiln, "HEAD"))(b)
		c := &ticket.Checkout{Mirror: s.Path, Branch: id, Head: s.Commit, Base: s.Branch, Agent: tern}
		ws := must(w.manager.Open(b.Context(), ticket.Assignment{Ticket: id, Checkout: c}, nil))(b)
		ours = append(ours, time.Since(start))
		check(b, ws.Close())

		add := exec.Command("git", "-C", s.Path, "worktree", "add", "--quiet", "--detach", filepath.Join(w.dir, id), s.Commit)
		add.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
		start = time.Now()
		check(b, add.Run())
		theirs = append(theirs, time.Since(start))
	}
	median := func(d []time.Duration) float64 { slices.Sort(d); return d[len(d)/2].Seconds() * 1000 }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "open-ms")
	b.ReportMetric(median(theirs), "worktree-ms")
	b.ReportMetric(median(ours)/median(theirs), "ratio")
}
