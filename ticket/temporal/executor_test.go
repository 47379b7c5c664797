package temporal

import (
	"context"
	"errors"
	"strings"
	"testing"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// starter stands in for Temporal. It hands the test each workflow's job, and
// answers as the test says.
type starter struct {
	client.Client
	jobs    chan job
	answers chan error
	flow    flow
}

type flow struct {
	client.WorkflowRun
	closed chan struct{}
}

func (s *starter) ExecuteWorkflow(_ context.Context, _ client.StartWorkflowOptions, _ any, args ...any) (client.WorkflowRun, error) {
	j, _ := args[0].(job)
	s.jobs <- j
	return s.flow, <-s.answers
}

func (s *starter) TerminateWorkflow(context.Context, string, string, string, ...any) error {
	return nil
}

func (flow) GetID() string    { return "" }
func (flow) GetRunID() string { return "" }

func (f flow) Get(ctx context.Context, _ any) error {
	select {
	case <-f.closed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run calls Run for the ticket t1.
func (r *rig) run() (*starter, <-chan error) {
	s := &starter{Client: r.cfg.Client, jobs: make(chan job), answers: make(chan error), flow: flow{closed: make(chan struct{})}}
	r.cfg.Client = s
	result := make(chan error, 1)
	go func() {
		result <- r.Executor.Run(context.WithoutCancel(r.Context()), ticket.Assignment{Ticket: "t1"}, r.host)
	}()
	return s, result
}

func TestAWorkflowThatIsStartedTwice(t *testing.T) {
	r := newRig(t)
	s, result := r.run()
	first := <-s.jobs
	old, before := r.mustTake(&run{job: first}, 1)
	s.answers <- serviceerror.NewUnavailable("the answer was lost")
	second := <-s.jobs
	s.answers <- nil

	current, after := r.mustTake(&run{job: second}, 3)
	if after.Lease == before.Lease {
		t.Error("two attempts share a lease")
	}
	if err := old.Notify(t.Context(), "late"); !errors.Is(err, ticket.ErrHalted) {
		t.Errorf("the first workflow's node: %v", err)
	}
	if _, _, err := r.take(&run{job: first}, 2); !errors.Is(err, errReplaced) {
		t.Errorf("the first workflow's next attempt: %v", err)
	}
	check(t, current.link.exchange(t.Context(), pathRelease, release{}, nil))
	close(s.flow.closed)
	check(t, <-result)
}

func TestAWorkflowThatNoNodeWorkedOn(t *testing.T) {
	s, result := newRig(t).run()
	<-s.jobs
	s.answers <- nil
	close(s.flow.closed)
	if err := <-result; err == nil || !strings.Contains(source.Explain(err), "task queue") {
		t.Errorf("got %v", err)
	}
}
