package temporal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const (
	workflowName = "SuperagentTurn"
	activityName = "SuperagentWork"
	// declinedType is the error of a node that is full, faulty or stopping.
	declinedType = "Declined"
	// maxAttempts is how many nodes may be lost to a turn before the ticket is
	// suspected of killing them.
	maxAttempts = 8
	// longestRun only satisfies Temporal: the engine's budgets bound a turn.
	longestRun = 365 * 24 * time.Hour
)

// turn is the workflow. It offers the job to the node that has the directory,
// then to all. It retries only what befalls a node: a worker's own failure is a
// result, which goes to the engine.
func turn(ctx workflow.Context, j job) error {
	offer := func(opts workflow.ActivityOptions) error {
		opts.StartToCloseTimeout = longestRun
		opts.HeartbeatTimeout = j.Timeout
		return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, opts), activityName, j).Get(ctx, nil)
	}
	if j.Home != "" {
		err := offer(workflow.ActivityOptions{TaskQueue: j.Home, ScheduleToStartTimeout: j.Timeout / 4, RetryPolicy: &sdk.RetryPolicy{MaximumAttempts: 1}})
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
	for {
		err := offer(workflow.ActivityOptions{RetryPolicy: &sdk.RetryPolicy{MaximumAttempts: maxAttempts, MaximumInterval: j.Timeout}})
		failure, ok := errors.AsType[*sdk.ApplicationError](err)
		if !ok || failure.Type() != declinedType {
			return err
		}
	}
}

// errSuperseded is Temporal's word that an attempt is no longer wanted.
var errSuperseded = errors.New("the attempt was cancelled or replaced")

// heartbeat tells Temporal that an attempt lives. activity.RecordHeartbeat would
// also end the attempt when Temporal merely can't be reached.
func heartbeat(ctx context.Context, c client.Client, token []byte) error {
	ctx, cancel := context.WithTimeout(ctx, rpcPatience)
	defer cancel()
	err := c.RecordActivityHeartbeat(ctx, token)
	if isGone(err) || sdk.IsCanceledError(err) || errors.Is(err, activity.ErrActivityReset) || errors.Is(err, activity.ErrActivityPaused) {
		return fmt.Errorf("%w: %w", errSuperseded, err)
	}
	return err
}

func isGone(err error) bool {
	_, gone := errors.AsType[*serviceerror.NotFound](err)
	return gone
}
