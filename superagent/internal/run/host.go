package run

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

const (
	// maxEntry is the size limit of one transcript Entry's Text, and of its State.
	maxEntry = 8 << 20
	// unmeasuredStep is how many tokens a model call of unknown size is taken to use.
	unmeasuredStep = 4000
	// dearestCall is more dollars than any model call costs. It keeps sums finite.
	dearestCall = 1e6
	// windDown is how many calls a worker may make after its turn has ended.
	// Some agents always answer a tool's result.
	windDown = 3
)

var _ ticket.Host = (*turn)(nil)

// going returns an error unless the turn may still act. mu is held.
func (r *turn) going() error {
	t := r.e.agenda.tickets[r.id]
	switch {
	case r.over, r.halted:
		return ticket.ErrHalted
	case r.reported:
		return ticket.Refuse("Your turn ended with your last report. Do nothing more.")
	case t == nil || !t.Running():
		return ticket.ErrHalted
	}
	return nil
}

// ticket returns the ticket as it is now, for reading, if the turn may still act.
func (r *turn) ticket() (*life.State, error) {
	r.e.mu.Lock()
	defer r.e.mu.Unlock()
	return r.e.agenda.tickets[r.id], r.going()
}

// update changes the ticket on behalf of a turn that is still going.
func (r *turn) update(ctx context.Context, fn func(*tx, *life.State) error) error {
	return r.e.updateTicket(ctx, r.id, func(x *tx, t *life.State) error {
		if err := r.going(); err != nil {
			return err
		}
		return fn(x, t)
	})
}

func (r *turn) step(ctx context.Context, event life.Event) error {
	return r.update(ctx, func(x *tx, t *life.State) error { return x.step(t, event) })
}

// Inputs implements [ticket.Host].
func (r *turn) Inputs(ctx context.Context) (inputs []ticket.Input, err error) {
	known, err := r.ticket()
	if errors.Is(err, ticket.ErrHalted) {
		return nil, err
	}
	if err != nil || len(known.Unhanded()) == 0 {
		return nil, nil //nolint:nilerr // after the last Report, they wait for the next turn
	}
	err = r.update(ctx, func(x *tx, t *life.State) error {
		fresh := t.Unhanded()
		inputs = slices.DeleteFunc(x.unread(r.id), func(in ticket.Input) bool { return !slices.Contains(fresh, in.Seq) })
		return x.step(t, life.Handed{})
	})
	r.addAttachments(ctx, inputs)
	return inputs, err
}

// plausible returns what someone's Executor or Evaluator says that it used,
// without the values that would refund a budget or that can't be stored.
func plausible(u eval.Usage) eval.Usage {
	u.Input = max(u.Input, 0)
	u.Output = max(u.Output, 0)
	if math.IsNaN(u.USD) {
		u.USD = 0
	}
	u.USD = min(max(u.USD, 0), dearestCall)
	return u
}

// Spend implements [ticket.Host].
func (r *turn) Spend(ctx context.Context, u eval.Usage) error {
	u = plausible(u)
	if u.Total() == 0 {
		u = eval.Usage{Input: unmeasuredStep, USD: u.USD, Estimated: true}
	}
	return r.e.updateTicket(ctx, r.id, func(x *tx, t *life.State) error {
		late := r.going() != nil
		x.tallyUsage(u)
		if err := x.stepWorker(t, life.Spent{Usage: u, Late: late}); err != nil {
			return err
		}
		if late {
			r.lateSteps++
		}
		windsDown := r.reported && r.lateSteps <= windDown && !r.over && !r.halted
		if windsDown || !late && t.Running() {
			return nil
		}
		x.onCommit(r.cut)
		return ticket.ErrHalted
	})
}

// Record implements [ticket.Host].
func (r *turn) Record(ctx context.Context, entries ...ticket.Entry) error {
	given := entries
	entries = slices.Clone(entries)
	var recorded life.Recorded
	for i, entry := range entries {
		if entry.Role == ticket.RoleHost || len(entry.Text) > maxEntry || len(entry.State) > maxEntry || len(entry.State) > 0 && !json.Valid(entry.State) {
			return source.Permanent(fmt.Errorf("record: an entry has the host's role, a State that is not JSON, or over %d MiB", maxEntry>>20), "")
		}
		entries[i] = r.storable(entry)
		if entry.Input != 0 {
			recorded.Inputs = append(recorded.Inputs, entry.Input)
		}
	}
	return r.e.update(ctx, func(x *tx) error {
		if r.over {
			return ticket.ErrHalted
		}
		for i, entry := range entries {
			x.followSetUp(r.id, given[i])
			x.watchForLoop(r, entry)
			entry.Time = x.now
			entry.Call = ""
			entry.Waiting = false
			x.change.Entries = append(x.change.Entries, entry)
		}
		if len(recorded.Inputs) > 0 {
			x.inform(x.ticket(r.id), recorded)
		}
		return nil
	})
}

// storable returns an Entry as the ticket's, and without secrets.
func (r *turn) storable(entry ticket.Entry) ticket.Entry {
	e := r.e
	if entry.Role == ticket.RoleNote {
		return ticket.Entry{Ticket: r.id, Role: ticket.RoleHost, Text: "From the workspace: " + source.Clip(e.clean(entry.Text), 500)}
	}
	entry.Ticket = r.id
	entry.Seq = 0
	entry.Text = e.cfg.Secrets.Redact(entry.Text)
	entry.Call = e.clean(entry.Call)
	for _, secret := range e.cfg.Secrets.Values() {
		quoted, _ := json.Marshal(secret) // a string always encodes
		if spelled := quoted[1 : len(quoted)-1]; bytes.Contains(entry.State, spelled) {
			entry.State = bytes.ReplaceAll(entry.State, spelled, []byte(policy.Redacted))
		}
	}
	return entry
}

// watchForLoop shows the turn's detector an Entry, and acts on the loop that it completes.
func (x *tx) watchForLoop(r *turn, entry ticket.Entry) {
	found, ok := r.loops.Observe(entry)
	if !ok || r.going() != nil {
		return
	}
	t := x.ticket(r.id)
	if t == nil || !t.Running() {
		return
	}
	x.inform(t, life.Looped{Calls: found.Calls, Warning: found.Warning(), Again: found.Again})
	if found.Again {
		x.onCommit(r.cut)
	}
}

// Notify implements [ticket.Host].
func (r *turn) Notify(ctx context.Context, text string) error {
	text = source.Clip(r.e.clean(text), source.MaxText)
	return r.e.updateTicket(ctx, r.id, func(x *tx, t *life.State) error {
		if r.over {
			return ticket.ErrHalted
		}
		x.inform(t, life.Notified{Text: text})
		return nil
	})
}
