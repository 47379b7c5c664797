package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/superagent/superagent/source"
)

// pollerSilence is how long after its last poll a node still counts. Temporal
// holds a poll for a minute, and lists a poller for five.
const pollerSilence = 90 * time.Second

// Nodes returns the names of the nodes that work a ticket, or have lately asked
// Temporal for one. It needs no running daemon.
func (e *Executor) Nodes(ctx context.Context) ([]string, error) {
	flows, err := e.workflows(ctx)
	if err != nil {
		return nil, err
	}
	nodes, _, err := e.census(ctx, flows)
	if err != nil {
		return nil, err
	}
	queue, err := e.cfg.Client.DescribeTaskQueue(ctx, e.cfg.TaskQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err != nil {
		return nil, fmt.Errorf("describe the task queue %s: %w", e.cfg.TaskQueue, err)
	}
	for _, poller := range queue.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < pollerSilence {
			nodes = append(nodes, poller.GetIdentity())
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), nil
}

// workflows returns the task queue's running turns.
func (e *Executor) workflows(ctx context.Context) ([]*common.WorkflowExecution, error) {
	var flows []*common.WorkflowExecution
	query := &workflowservice.ListWorkflowExecutionsRequest{Query: "WorkflowType = '" + workflowName + "' AND ExecutionStatus = 'Running'"}
	for {
		page, err := e.cfg.Client.ListWorkflow(ctx, query)
		if err != nil {
			return nil, fmt.Errorf("list Temporal's workflows: %w", err)
		}
		for _, info := range page.GetExecutions() {
			flow := info.GetExecution()
			if info.GetTaskQueue() == e.cfg.TaskQueue && strings.HasPrefix(flow.GetWorkflowId(), e.workflowPrefix()) {
				flows = append(flows, flow)
			}
		}
		query.NextPageToken = page.GetNextPageToken()
		if len(query.NextPageToken) == 0 {
			return flows, nil
		}
	}
}

// census returns the node of each turn that has one, and how many have long had none.
func (e *Executor) census(ctx context.Context, flows []*common.WorkflowExecution) (nodes []string, waiting int, _ error) {
	for _, flow := range flows {
		described, err := e.cfg.Client.DescribeWorkflow(ctx, flow.GetWorkflowId(), flow.GetRunId())
		if isGone(err) {
			continue
		}
		if err != nil {
			return nil, 0, fmt.Errorf("describe the workflow %s: %w", flow.GetWorkflowId(), err)
		}
		for _, pending := range described.RawResponse.GetPendingActivities() {
			if pending.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED {
				nodes = append(nodes, pending.GetLastWorkerIdentity())
			} else if time.Since(pending.GetScheduledTime().AsTime()) > e.cfg.Timeout {
				waiting++
			}
		}
	}
	return nodes, waiting, nil
}

var errUnattended error = &source.Fault{
	Err: errors.New("tickets are waiting, and no node takes them"),
	Fix: "Start a node with this daemon's address, secret and task queue. One that runs already logs why it takes none.",
}

// survey ends the workflows that no Run is waiting for, if sweep is set. It
// returns an error if tickets have long waited and no node works on any.
func (e *Executor) survey(ctx context.Context, sweep bool) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	flows, err := e.workflows(ctx)
	if err != nil {
		return err
	}
	var wanted []*common.WorkflowExecution
	for _, flow := range flows {
		id := strings.TrimPrefix(flow.GetWorkflowId(), e.workflowPrefix())
		if e.running(id) != nil {
			wanted = append(wanted, flow)
		} else if sweep && e.disown(id) {
			err := e.cfg.Client.TerminateWorkflow(ctx, flow.GetWorkflowId(), flow.GetRunId(), "its daemon is gone")
			if err != nil && !isGone(err) {
				return fmt.Errorf("end the workflow %s: %w", flow.GetWorkflowId(), err)
			}
		}
	}
	nodes, waiting, err := e.census(ctx, wanted)
	if waiting > 0 && len(nodes) == 0 {
		return errUnattended
	}
	return err
}
