package temporal

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestASuccessorGetsItsDirectoryOnAnotherNode(t *testing.T) {
	r := newRig(t)
	c, a, b := r.repository(), r.machine(), r.machine()
	r.step(a, c, `echo cracked > notes`)
	r.end(r.running("t1"))
	b.work = func(ctx context.Context, w *workspace.Workspace) error {
		notes, err := os.ReadFile(filepath.Join(w.Dir(), "notes"))
		if err != nil {
			return err
		}
		return w.Host().Report(ctx, ticket.Report{Status: ticket.Reviewed, Findings: []ticket.Finding{{Problem: string(notes)}}})
	}
	run, _, err := r.begin(t.Context(), ticket.Assignment{Ticket: "t2", Directory: "t1", Checkout: c}, r.host)
	check(t, err)
	t.Cleanup(run.close)
	check(t, b.attempt(t.Context(), claim{job: run.job}))
	<-run.done
	check(t, run.result)
	if r.host.count("report reviewed cracked") != 1 {
		t.Errorf("the host got %q", r.host.calls)
	}
}
