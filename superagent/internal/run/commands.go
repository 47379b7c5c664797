package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// SetPaused pauses or resumes the engine.
func (e *Engine) SetPaused(ctx context.Context, paused bool) error {
	return e.update(ctx, func(x *tx) error {
		x.change.Paused = &paused
		return nil
	})
}

// Answer gives a ticket's worker a follow-up from the operator.
func (e *Engine) Answer(ctx context.Context, id, text string) error {
	text = strings.TrimSpace(e.clean(text))
	if text == "" || len(text) > source.MaxText {
		return fmt.Errorf("%w: an answer has between 1 and %d bytes", life.ErrNotAllowed, source.MaxText)
	}
	return e.Step(ctx, id, life.Answered{Text: text})
}

// Reevaluate queues a stored Trigger for assessment, if today's gate admits it.
func (e *Engine) Reevaluate(ctx context.Context, sourceName, id string) error {
	return e.update(ctx, func(x *tx) error {
		t, ok := x.trigger(sourceName, id)
		v := x.rules.policy.Gate(asRequest(t))
		switch {
		case !ok:
			return fmt.Errorf("trigger %q of %s: %w", id, sourceName, ErrNotFound)
		case t.Pruned:
			return fmt.Errorf("%w: its text has been pruned", life.ErrNotAllowed)
		case t.ActedOn():
			return fmt.Errorf("%w: it has been acted on (%s)", life.ErrNotAllowed, t.Fate)
		case !v.Admitted():
			return fmt.Errorf("%w: the gate refuses it: %s", life.ErrNotAllowed, v.Reason)
		}
		x.lift(func(h hold) bool { return h.Source == sourceName && h.Trigger == id })
		t.Handling = store.Handling{Fate: store.Queued, Reason: "evaluated again for the operator", Strength: v.Strength, Due: x.now, Told: t.Told, Offer: t.Offer}
		x.putTrigger(t)
		return nil
	})
}

// Mark records whether a Decision was right.
func (e *Engine) Mark(ctx context.Context, decision string, mark store.Mark) error {
	if mark != "" && mark != store.Right && mark != store.Wrong {
		return fmt.Errorf("%w: a mark is %q or %q", life.ErrNotAllowed, store.Right, store.Wrong)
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

// Resend queues a Stuck Message again.
func (e *Engine) Resend(ctx context.Context, key string) error {
	return e.unstick(ctx, key, func(x *tx, m *deliver.Message) {
		channel := e.cfg.Channels[m.Thread.Source]
		if _, finds := channel.(deliver.Finder); !finds && channel != nil { // one that is missing now may look later
			m.Unclear = false
		}
		m.State = deliver.Pending
		m.Due = x.now
		m.Attempts = 0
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
			return fmt.Errorf("%w: the message is %s", life.ErrNotAllowed, m.State)
		}
		fn(x, &m)
		x.change.Messages = []deliver.Message{m}
		return nil
	})
}

// Load is what the engine has on its hands.
type Load struct {
	Running, Paused                bool
	Policy                         policy.Policy
	Stages                         map[ticket.Stage]int
	Working, Queued, Unsent, Stuck int
	Today                          eval.Usage
}

// Load reports how the engine stands. It doesn't claim the Store.
func (e *Engine) Load(ctx context.Context) (Load, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	x := e.newTx(ctx)
	a := e.agenda
	if a == nil {
		a = x.loadAgenda()
		x.rules = e.newRules(e.cfg.Policy, e.cfg.Prompts, a.state)
	}
	load := Load{
		Running: e.ctx != nil, Paused: a.state.Paused, Policy: x.rules.policy, Stages: map[ticket.Stage]int{},
		Working: e.slotsUsed(), Queued: len(a.triggers), Unsent: len(a.messages), Today: usedToday(a.tallies, x.now),
		Stuck: len(read(x, e.cfg.Store.Messages, store.MessageQuery{State: deliver.Stuck})),
	}
	for _, t := range a.tickets {
		view := t.Ticket()
		load.Stages[view.Stage()]++
	}
	return load, x.err
}
