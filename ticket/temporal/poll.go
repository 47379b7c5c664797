package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/superagent/superagent/source"
)

// How often a node examines itself and removes the directories that it no longer
// needs: when it is well, and while it has a fault.
const (
	roundInterval = time.Minute
	faultInterval = 3 * time.Second
)

// These are the only failures that reach workflow history, since any other might
// quote the work. errDeclined doesn't count against the turn.
var (
	errAbandoned = errors.New("the node gave the ticket up: see its log")
	errDeclined  = sdk.NewNonRetryableApplicationError("the node takes no work now", declinedType, nil)
)

// Run works tickets until ctx ends, then stops its workers, whose tickets go on
// elsewhere. It takes none while Temporal or the daemon doesn't answer, or while
// the machine has a fault. It returns an error if workers can't run here to begin
// with, or whenever the daemon refuses the secret.
func (n *Node) Run(ctx context.Context) error {
	os.RemoveAll(n.scratch())
	if err := n.check(ctx); err != nil {
		return err
	}
	// The node's own queue lasts as long as its directories.
	name, err := lastingName(filepath.Join(n.cfg.Dir, "name"))
	if err != nil {
		return err
	}
	n.home = n.cfg.TaskQueue + "@" + name

	var stopping sync.WaitGroup
	defer stopping.Wait()
	polling, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for started := false; polling.Err() == nil; {
		err := n.prune(polling)
		if errors.Is(err, errSecret) || source.IsPermanent(err) && !started {
			return err
		}
		fault := cmp.Or(err, n.check(polling), reach(polling, n.cfg.Client, n.cfg.Namespace))
		if fault == nil && !started {
			started = true
			for _, queue := range []string{n.home, n.cfg.TaskQueue} {
				w, err := n.poll(polling, queue, fail)
				if err != nil {
					return fmt.Errorf("poll Temporal: %w", err)
				}
				stopping.Go(func() {
					<-polling.Done()
					w.Stop()
				})
			}
		}
		n.setFault(polling, fault)
		wait := roundInterval
		if fault != nil {
			wait = faultInterval
		}
		select {
		case <-time.After(wait):
		case <-n.suspect:
		case <-polling.Done():
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(polling)
}

// setFault stops or resumes the taking of work, and logs a change.
func (n *Node) setFault(ctx context.Context, fault error) {
	if ctx.Err() != nil {
		return
	}
	before := n.intake.setFault(fault)
	switch {
	case fault == nil && before != nil:
		n.cfg.Logger.Info("taking tickets", "node", n.cfg.Name, "slots", n.cfg.Slots)
	case fault != nil && (before == nil || before.Error() != fault.Error()):
		n.cfg.Logger.Warn("taking no tickets", "reason", source.Explain(fault))
	}
}

// examineSoon brings the next round forward.
func (n *Node) examineSoon() {
	select {
	case n.suspect <- struct{}{}:
	default:
	}
}

// poll starts a Temporal worker on a queue. Its attempts are given up when node ends.
func (n *Node) poll(node context.Context, queue string, fail context.CancelCauseFunc) (worker.Worker, error) {
	tuner, err := worker.NewCompositeTuner(worker.CompositeTunerOptions{
		ActivitySlotSupplier: n.intake, WorkflowSlotSupplier: n.intake, LocalActivitySlotSupplier: n.intake,
		NexusSlotSupplier: n.intake, SessionActivitySlotSupplier: n.intake,
	})
	if err != nil {
		return nil, err
	}
	w := worker.New(n.cfg.Client, queue, worker.Options{
		Identity: n.cfg.Name, DisableWorkflowWorker: true, Tuner: tuner, WorkerStopTimeout: 2 * time.Minute,
		OnFatalError: func(err error) { fail(fmt.Errorf("poll Temporal: %w", err)) },
	})
	w.RegisterActivityWithOptions(func(ctx context.Context, j job) error {
		return n.activity(node, j, activity.GetInfo(ctx).TaskToken)
	}, activity.RegisterOptions{Name: activityName})
	return w, w.Start()
}

// activity is one attempt at a job.
func (n *Node) activity(node context.Context, j job, token []byte) error {
	if !n.intake.admit() {
		return errDeclined
	}
	defer n.intake.free()
	// The heartbeats last for a stopping worker's last words.
	beats, stopBeats := context.WithCancel(context.WithoutCancel(node))
	ctx, stop := context.WithCancelCause(node)
	defer stop(nil)
	var beating sync.WaitGroup
	defer beating.Wait()
	defer stopBeats()
	beating.Go(func() { stop(n.beat(beats, j, token)) })

	if fault := n.check(ctx); fault != nil {
		n.setFault(ctx, fault)
		n.examineSoon()
		return errDeclined
	}
	err := n.attempt(ctx, claim{job: j, Token: token, Nonce: rand.Text(), Node: n.cfg.Name, Queue: n.home})
	if err == nil {
		return nil
	}
	n.cfg.Logger.Warn("gave up a ticket", "ticket", j.Ticket, "reason", source.Explain(err))
	if node.Err() != nil {
		return errDeclined
	}
	n.examineSoon()
	return errAbandoned
}

// beat sends heartbeats until ctx ends, or Temporal no longer wants the attempt.
func (n *Node) beat(ctx context.Context, j job, token []byte) error {
	for pause(ctx, j.Timeout/4) {
		err := heartbeat(ctx, n.cfg.Client, token)
		if errors.Is(err, errSuperseded) {
			return err
		}
		if err != nil && ctx.Err() == nil {
			n.cfg.Logger.Warn("a heartbeat failed", "ticket", j.Ticket, "error", err)
		}
	}
	return nil
}
