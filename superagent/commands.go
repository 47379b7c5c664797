package superagent

import (
	"context"
	"fmt"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/superagent/internal/run"
)

// The errors of commands.
var (
	// ErrNotFound is returned by a command whose subject doesn't exist.
	ErrNotFound = run.ErrNotFound
	// ErrNotAllowed is returned by a command that doesn't fit its subject's state.
	ErrNotAllowed = life.ErrNotAllowed
)

// Pause holds evaluations, starts, pushes and messages, also across restarts.
// Sources keep recording, running turns go on, and a stop still applies.
func (e *Engine) Pause(ctx context.Context) error { return e.run.SetPaused(ctx, true) }

// Resume undoes [Engine.Pause].
func (e *Engine) Resume(ctx context.Context) error { return e.run.SetPaused(ctx, false) }

// Stop withdraws a ticket's Mandate, ends its worker's processes and cancels
// its unsent output. The ticket never resumes. Its pull request is left to
// people. Stopping a stopped ticket does nothing. It also drops what a restore
// has held, by the id in its Problem, or all of that by the id "held".
func (e *Engine) Stop(ctx context.Context, id string) error {
	if held, err := e.run.Drop(ctx, id); held || err != nil {
		return err
	}
	return e.run.Step(ctx, id, life.Stopped{By: life.Operator.Name})
}

// Retry has a blocked, failed or held ticket go on. It renews the ticket's
// budgets, and lets it past a limit on proactive work or a push that was
// held for the operator. An ended ticket resumes if its Mandate still validates.
// It also releases what a restore has held, by the same ids as [Engine.Stop].
func (e *Engine) Retry(ctx context.Context, id string) error {
	if held, err := e.run.Release(ctx, id); held || err != nil {
		return err
	}
	return e.run.Step(ctx, id, life.Retried{})
}

// Answer gives a ticket's worker a follow-up from the operator, such as the
// answer to its question. An ended ticket resumes if its Mandate still validates.
func (e *Engine) Answer(ctx context.Context, id, text string) error {
	return e.run.Answer(ctx, id, text)
}

// Reevaluate passes a stored Trigger through today's gate again and, if it is
// admitted, queues it for assessment. One that a ticket has can't be.
func (e *Engine) Reevaluate(ctx context.Context, sourceName, id string) error {
	return e.run.Reevaluate(ctx, sourceName, id)
}

// Mark records whether a Decision was right. The empty Mark takes that back.
func (e *Engine) Mark(ctx context.Context, decision string, mark store.Mark) error {
	return e.run.Mark(ctx, decision, mark)
}

// Resend queues a Stuck Message again. Where its Channel can look for it, that
// is done first; elsewhere the operator vouches that it never arrived.
func (e *Engine) Resend(ctx context.Context, key string) error { return e.run.Resend(ctx, key) }

// Dismiss gives up a Stuck Message.
func (e *Engine) Dismiss(ctx context.Context, key string) error { return e.run.Dismiss(ctx, key) }

// Apply puts a new policy and prompts in force, or changes nothing if the
// policy is invalid. Each version is stored. A change voids running
// evaluations and reaches the tickets that it affects, but cancels no work.
func (e *Engine) Apply(ctx context.Context, p policy.Policy, set prompts.Set) error {
	if err := p.Validate(); err != nil {
		return fmt.Errorf("policy: %w", err)
	}
	return e.run.Apply(ctx, p, set)
}

// SyncMembers reads the members of each chat in the policy's AllowChats again.
// A chat that can't be read keeps the members that it had.
func (e *Engine) SyncMembers(ctx context.Context) error { return e.run.SyncMembers(ctx) }

// Prune drops what is older than Config.Retention allows, as a running Engine
// does by itself. Mandates, the Decisions that led to tickets, bot round counts
// and unpushed work stay, and a pruned ticket still resumes.
func (e *Engine) Prune(ctx context.Context) error { return e.run.Prune(ctx) }

// Forget removes a lesson from its repository's memory, for every turn that
// begins afterwards. memory.Read lists the lessons.
func (e *Engine) Forget(ctx context.Context, lesson string) error { return e.run.Forget(ctx, lesson) }
