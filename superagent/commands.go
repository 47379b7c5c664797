package superagent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// ErrNotAllowed is returned by a command that doesn't fit its subject's state.
var ErrNotAllowed = errors.New("not allowed")

// operator is the actor of every command.
var operator = source.Actor{ID: "operator", Kind: source.Person, Name: "the operator"}

// Pause holds evaluations, starts, pushes and messages, also across restarts.
// Sources keep recording, running turns go on, and a stop still applies.
func (e *Engine) Pause(ctx context.Context) error { return e.setPaused(ctx, true) }

// Resume undoes [Engine.Pause].
func (e *Engine) Resume(ctx context.Context) error { return e.setPaused(ctx, false) }

func (e *Engine) setPaused(ctx context.Context, paused bool) error {
	return e.update(ctx, func(x *tx) error {
		x.change.Paused = &paused
		return nil
	})
}

// Stop withdraws a ticket's Mandate, ends its worker's processes and cancels
// its unsent output. The ticket never resumes. Its pull request is left to
// people. Stopping a stopped ticket does nothing.
func (e *Engine) Stop(ctx context.Context, id string) error {
	return e.updateTicket(ctx, id, func(x *tx, t *ticket.Ticket) error {
		if t.End != ticket.Stopped {
			x.stop(t, operator.Name)
		}
		return nil
	})
}

// Retry has a blocked, failed or held ticket go on. It renews the ticket's
// budgets, and lets it past a limit on proactive work or a push that was
// held for the operator. An ended ticket resumes if its Mandate still validates.
func (e *Engine) Retry(ctx context.Context, id string) error {
	return e.steer(ctx, id, func(x *tx, t *ticket.Ticket, resumed bool) error {
		w := &t.Work
		if !resumed && !t.Stuck() && t.Hold == "" {
			return fmt.Errorf("%w: ticket %s is %s, so there is nothing to retry", ErrNotAllowed, id, t.Stage())
		}
		x.note(t, "Retried by the operator.")
		w.Released = holdsPush(t.Hold) || t.Hold == ticket.HoldProactive
		hostsTurn := holdsPush(t.Hold) || t.Hold == "" && (w.Phase == ticket.Pushing || w.Stalled)
		x.rouse(t, true)
		t.Hold = ""
		if hostsTurn {
			w.Due, w.Since, w.Failures, w.Conflict, t.Turn.ByPerson = x.now, x.now, 0, "", false
			return nil
		}
		if resumed {
			asker(t).Owed = true
		}
		x.prompt(t, "The operator asks you to try again.")
		return nil
	})
}

// Answer gives a ticket's worker a follow-up from the operator, such as the
// answer to its question. An ended ticket resumes if its Mandate still validates.
func (e *Engine) Answer(ctx context.Context, id, text string) error {
	if text = strings.TrimSpace(e.clean(text)); text == "" || len(text) > source.MaxText {
		return fmt.Errorf("%w: an answer has between 1 and %d bytes", ErrNotAllowed, source.MaxText)
	}
	return e.steer(ctx, id, func(x *tx, t *ticket.Ticket, resumed bool) error {
		x.note(t, "Follow-up from the operator.")
		x.rouse(t, true)
		if resumed {
			asker(t).Owed = true
		}
		x.input(t, ticket.Input{Kind: ticket.FollowUp, Actor: operator, Text: text, Wakes: true})
		return nil
	})
}

// steer applies fn to a ticket, resuming it first if it has ended.
func (e *Engine) steer(ctx context.Context, id string, fn func(x *tx, t *ticket.Ticket, resumed bool) error) error {
	var revoked error // returned after the commit, which stores the revocation
	err := e.updateTicket(ctx, id, func(x *tx, t *ticket.Ticket) error {
		ended := !t.Live()
		switch {
		case ended && !t.Resumable():
			return fmt.Errorf("%w: ticket %s was %s, and never resumes; ask for the work again", ErrNotAllowed, id, t.End)
		case ended && !x.reopen(t):
			revoked = fmt.Errorf("%w: the Mandate of ticket %s no longer validates: %w", ErrNotAllowed, id, x.rules.policy.Revalidate(t.Mandate))
			return nil
		}
		return fn(x, t, ended)
	})
	return errors.Join(err, revoked)
}

// Reevaluate passes a stored Trigger through today's gate again and, if it is
// admitted, queues it for assessment. One that a ticket has can't be.
func (e *Engine) Reevaluate(ctx context.Context, sourceName, id string) error {
	return e.update(ctx, func(x *tx) error {
		t, ok := x.trigger(sourceName, id)
		if !ok {
			return fmt.Errorf("trigger %q of %s: %w", id, sourceName, ErrNotFound)
		}
		switch v := x.rules.policy.Gate(t.Trigger); {
		case t.Pruned:
			return fmt.Errorf("%w: its text has been pruned", ErrNotAllowed)
		case t.ActedOn():
			return fmt.Errorf("%w: it has been acted on (%s)", ErrNotAllowed, t.Fate)
		case !v.Admitted():
			return fmt.Errorf("%w: the gate refuses it: %s", ErrNotAllowed, v.Reason)
		default:
			t.Handling = store.Handling{Fate: store.Queued, Reason: "evaluated again for the operator", Strength: v.Strength, Due: x.now, Told: t.Told}
			x.putTrigger(t)
			return nil
		}
	})
}

// Mark records whether a Decision was right. The empty Mark takes that back.
func (e *Engine) Mark(ctx context.Context, decision string, mark store.Mark) error {
	if mark != "" && mark != store.Right && mark != store.Wrong {
		return fmt.Errorf("%w: a mark is %q or %q", ErrNotAllowed, store.Right, store.Wrong)
	}
	return e.update(ctx, func(x *tx) error {
		d, ok := only(read(x, e.cfg.Store.Decisions, store.DecisionQuery{ID: decision, Page: store.Page{Limit: 1}}))
		if !ok || decision == "" {
			return fmt.Errorf("decision %q: %w", decision, ErrNotFound)
		}
		d.Mark = mark
		x.change.Decisions = []store.Decision{d}
		return nil
	})
}

// Resend queues a Stuck Message again. Where its Channel can look for it, that
// is done first; elsewhere the operator vouches that it never arrived.
func (e *Engine) Resend(ctx context.Context, key string) error {
	return e.unstick(ctx, key, func(x *tx, m *deliver.Message) {
		channel := e.cfg.Channels[m.Thread.Source]
		if _, finds := channel.(deliver.Finder); !finds && channel != nil { // one that is missing now may look later
			m.Unclear = false
		}
		m.State, m.Due, m.Attempts = deliver.Pending, x.now, 0
	})
}

// Dismiss gives up a Stuck Message.
func (e *Engine) Dismiss(ctx context.Context, key string) error {
	return e.unstick(ctx, key, func(_ *tx, m *deliver.Message) { m.State = deliver.Cancelled })
}

func (e *Engine) unstick(ctx context.Context, key string, fn func(*tx, *deliver.Message)) error {
	return e.update(ctx, func(x *tx) error {
		m, ok := only(read(x, e.cfg.Store.Messages, store.MessageQuery{Key: key, Page: store.Page{Limit: 1}}))
		switch {
		case !ok || key == "":
			return fmt.Errorf("message %q: %w", key, ErrNotFound)
		case m.State != deliver.Stuck:
			return fmt.Errorf("%w: the message is %s", ErrNotAllowed, m.State)
		}
		fn(x, &m)
		x.change.Messages = []deliver.Message{m}
		return nil
	})
}
