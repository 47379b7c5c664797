package run

import (
	"context"
	"errors"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source/auth"
	"github.com/superagent/superagent/superagent/internal/life"
)

// delivery is one Task on a ticket's branch or pull request. No turn runs
// meanwhile, so only a stop or a follow-up can change the ticket under it.
type delivery struct {
	*Engine
	Repository
	t *life.State // as last committed
}

// deliver does a Task, and records its failure.
func (e *Engine) deliver(ctx context.Context, t *life.State, task life.Task) error {
	d := &delivery{Engine: e, Repository: e.repository(t.Request().Repository), t: t}
	failure := e.guard(func() error {
		ctx, cancel := context.WithTimeout(ctx, gitTimeout)
		defer cancel()
		switch task {
		case life.Push:
			return d.push(ctx)
		case life.WithdrawMerge:
			return d.withdrawMerge(ctx)
		default:
			return d.look(ctx)
		}
	})
	subject := ticketSubject(t.ID())
	switch {
	case errors.Is(ctx.Err(), context.Canceled): // a stop or a shutdown is no failure of the Task
		return nil
	case failure == nil, errors.Is(failure, life.ErrEnded):
		e.setProblem(subject, nil)
		return nil
	case task == life.Push && d.proposalLost(ctx, failure):
		return d.step(ctx, life.CommitsLost{})
	}
	err := d.step(ctx, life.DeliveryFailed{Task: task, Failure: e.failure(failure)})
	if d.t.Troubled() && !final(failure) || auth.IsRefused(failure) || task == life.WithdrawMerge {
		e.setProblem(subject, failure)
	}
	return err
}

// step commits an Event. It returns life.ErrEnded if the ticket was stopped meanwhile.
func (d *delivery) step(ctx context.Context, event life.Event) error {
	return d.stepWith(ctx, func(*tx) life.Event { return event })
}

// stepWith is step for an Event that has to be made inside the transaction.
func (d *delivery) stepWith(ctx context.Context, event func(*tx) life.Event) error {
	var stepped *life.State
	err := d.updateTicket(ctx, d.t.ID(), func(x *tx, t *life.State) error {
		stepped = t
		return x.step(t, event(x))
	})
	if err == nil {
		d.t = stepped
	}
	return err
}

// pull reads the ticket's pull request.
func (d *delivery) pull(ctx context.Context) (deliver.Pull, error) {
	return d.Forge.Pull(ctx, d.Name, d.t.Branch().Pull.Thread.Pull)
}

// fetchTip fetches a ref, and returns the commit that revision then has, if any.
func (d *delivery) fetchTip(ctx context.Context, ref, revision string) (string, error) {
	if _, err := d.fetch(ctx, d.Name, time.Now(), ref); err != nil {
		return "", err
	}
	return d.tip(ctx, d.Name, revision)
}

// branchTip returns the head that the ticket's branch has on the remote now.
func (d *delivery) branchTip(ctx context.Context, pull deliver.Pull) (string, error) {
	ref := headRef(d.t.Branch().Name, pull)
	return d.fetchTip(ctx, ref, ref)
}
