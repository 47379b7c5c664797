package superagent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// maxEntry is the size limit of one transcript Entry's Text, and of its State.
const maxEntry = 8 << 20

var _ ticket.Host = (*turn)(nil)

// update changes the ticket on behalf of a turn that is still going.
func (r *turn) update(ctx context.Context, fn func(*tx, *ticket.Ticket) error) error {
	return r.e.updateTicket(ctx, r.id, func(x *tx, t *ticket.Ticket) error {
		if err := r.going(t); err != nil {
			return err
		}
		return fn(x, t)
	})
}

// going returns an error unless the turn may still act. mu is held.
func (r *turn) going(t *ticket.Ticket) error {
	switch {
	case r.over, r.cause != nil, t == nil && r.status == "", r.closed && r.status == "":
		return ticket.ErrHalted
	case r.status != "":
		return ticket.Refuse("Your turn ended with your last report. Do nothing more.")
	}
	return nil
}

// ticket returns the ticket as it is now, for reading, if the turn may still act.
func (r *turn) ticket() (*ticket.Ticket, error) {
	r.e.mu.Lock()
	defer r.e.mu.Unlock()
	t := r.e.agenda.tickets[r.id]
	return t, r.going(t)
}

// Inputs implements [ticket.Host].
func (r *turn) Inputs(ctx context.Context) (inputs []ticket.Input, err error) {
	err = r.e.update(ctx, func(x *tx) error {
		t := r.e.agenda.tickets[r.id]
		switch err := r.going(t); {
		case errors.Is(err, ticket.ErrHalted):
			return err
		case err == nil && t.Inputs > r.cursor: // after the last Report, they wait for the next turn
			inputs = x.handOver(r, t, false)
		}
		return nil
	})
	return inputs, err
}

// Record implements [ticket.Host].
func (r *turn) Record(ctx context.Context, entries ...ticket.Entry) error {
	entries = slices.Clone(entries)
	var read []int64
	for i := range entries {
		entry := &entries[i]
		if entry.Role == ticket.RoleHost || len(entry.Text) > maxEntry || len(entry.State) > maxEntry || len(entry.State) > 0 && !json.Valid(entry.State) {
			return source.Permanent(fmt.Errorf("record: an entry has the host's role, a State that is not JSON, or over %d MiB", maxEntry>>20), "")
		}
		entry.Ticket, entry.Seq, entry.Text = r.id, 0, r.e.cfg.Secrets.Redact(entry.Text)
		for _, secret := range r.e.cfg.Secrets.Values() {
			quoted, _ := json.Marshal(secret) // a string always encodes
			if spelled := quoted[1 : len(quoted)-1]; bytes.Contains(entry.State, spelled) {
				entry.State = bytes.ReplaceAll(entry.State, spelled, []byte(policy.Redacted))
			}
		}
		if entry.Role == ticket.RoleNote {
			*entry = ticket.Entry{Ticket: r.id, Role: ticket.RoleHost, Text: "From the workspace: " + source.Clip(r.e.clean(entry.Text), 500)}
		}
		if entry.Input != 0 {
			read = append(read, entry.Input)
		}
	}
	return r.e.update(ctx, func(x *tx) error {
		if r.over {
			return ticket.ErrHalted
		}
		for _, entry := range entries {
			x.watchForLoop(r, entry)
			entry.Time = x.now
			entry.Call = ""
			entry.Waiting = false
			x.change.Entries = append(x.change.Entries, entry)
		}
		if len(read) > 0 {
			x.take(r, func(in ticket.Input) bool { return slices.Contains(read, in.Seq) })
		}
		return nil
	})
}

// Transcript implements [ticket.Host].
func (r *turn) Transcript(ctx context.Context) ([]ticket.Entry, error) {
	return r.e.cfg.Store.Entries(ctx, store.EntryQuery{Ticket: r.id, Resume: true, Page: store.Page{Oldest: true}})
}

// Notify implements [ticket.Host].
func (r *turn) Notify(ctx context.Context, text string) error {
	text = source.Clip(r.e.clean(text), source.MaxText)
	return r.e.updateTicket(ctx, r.id, func(x *tx, t *ticket.Ticket) error {
		if r.over {
			return ticket.ErrHalted
		}
		if t.Live() {
			x.prompt(t, text)
		}
		return nil
	})
}

// Wait implements [ticket.Host].
func (r *turn) Wait(ctx context.Context) (ticket.Assignment, error) {
	e := r.e
	err := e.updateTicket(ctx, r.id, func(x *tx, t *ticket.Ticket) error {
		if r.over || r.cause != nil || r.parked || !t.Live() || t.Stuck() || r.closed && r.status == "" {
			return ticket.ErrHalted
		}
		t.Turn.Jobs = x.now.Add(e.cfg.Timing.JobTime)
		if !r.closed {
			x.take(r, anyInput)
			x.closeTurn(r, t)
		}
		x.after = append(x.after, func() { r.parked = true })
		return nil
	})
	if err != nil {
		return ticket.Assignment{}, err
	}
	select {
	case <-ctx.Done():
		return ticket.Assignment{}, context.Cause(ctx)
	case <-r.granted:
		return r.begin(ctx)
	}
}
