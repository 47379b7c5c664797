package superagent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// ErrNotFound is returned by a command whose subject doesn't exist.
var ErrNotFound = errors.New("not found")

// tx builds one store.Change. Its reads see its own writes. A read that fails
// returns nothing and dooms the tx, so callers needn't check each one.
type tx struct {
	e     *Engine
	ctx   context.Context
	now   time.Time
	rules *rules
	err   error

	change   store.Change
	triggers map[triggerKey]int // index into change.Triggers
	loaded   map[string]*ticket.Ticket
	dirty    []*ticket.Ticket
	saved    map[string]bool // the ids of dirty
	mark     store.Setting   // identifies the Change, if there is one
	after    []func()        // run under mu once the commit is durable
}

// update runs fn and commits what it did, unless it fails. Once begun it is
// not cancelled, since it may be recording something that already happened.
func (e *Engine) update(ctx context.Context, fn func(*tx) error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	x := &tx{e: e, ctx: context.WithoutCancel(ctx), now: time.Now().UTC().Round(0), triggers: map[triggerKey]int{}, loaded: map[string]*ticket.Ticket{}, saved: map[string]bool{}}
	if _, err := e.settleDoubt(x.ctx); err != nil {
		return err
	}
	if e.agenda == nil {
		a, err := loadAgenda(x.ctx, e.cfg.Store, x.now)
		if err != nil {
			return fmt.Errorf("read the store: %w", err)
		}
		e.agenda = a
		e.rules.Store(e.newRules(e.cfg.Policy, e.cfg.Prompts, a.state))
	}
	x.rules = e.rules.Load()
	if err := fn(x); x.err != nil || err != nil {
		return cmp.Or(x.err, err)
	}
	for _, t := range x.dirty {
		x.change.Tickets = append(x.change.Tickets, store.Ticket{Ticket: *t, Key: t.Work.Key, Waiting: !earliest(t.Turn.Due, t.Work.Due).IsZero()})
	}
	return e.commit(x)
}

// updateTicket is update for one ticket, which is saved.
func (e *Engine) updateTicket(ctx context.Context, id string, fn func(*tx, *ticket.Ticket) error) error {
	return e.update(ctx, func(x *tx) error {
		t := x.edit(id)
		if t == nil {
			return fmt.Errorf("ticket %q: %w", id, ErrNotFound)
		}
		return fn(x, t)
	})
}

// read runs one of the Store's queries.
func read[Q, R any](x *tx, query func(context.Context, Q) ([]R, error), q Q) []R {
	if x.err != nil {
		return nil
	}
	var records []R
	x.err = x.e.guard(func() (err error) { records, err = query(x.ctx, q); return err })
	return records
}

// tickets returns the tickets that match, oldest first, for reading. Call save
// on those that are changed.
func (x *tx) tickets(q store.TicketQuery) []*ticket.Ticket {
	q.Oldest = true
	var list []*ticket.Ticket
	for _, t := range read(x, x.e.cfg.Store.Tickets, q) {
		if x.loaded[t.ID] == nil {
			x.loaded[t.ID] = &t.Ticket
		}
		list = append(list, x.loaded[t.ID])
	}
	return list
}

// edit returns a ticket that will be saved, or nil if there is none.
func (x *tx) edit(id string) *ticket.Ticket {
	if x.loaded[id] == nil && id != "" {
		x.tickets(store.TicketQuery{ID: id})
	}
	t := x.loaded[id]
	if t != nil {
		x.save(t)
	}
	return t
}

func (x *tx) save(t *ticket.Ticket) {
	if x.loaded[t.ID] = t; !x.saved[t.ID] {
		x.saved[t.ID], x.dirty = true, append(x.dirty, t)
	}
}

// trigger returns a stored Trigger, if there is one.
func (x *tx) trigger(sourceName, id string) (store.Trigger, bool) {
	if i, ok := x.triggers[triggerKey{sourceName, id}]; ok {
		return x.change.Triggers[i], true
	}
	return only(read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Source: sourceName, IDs: []string{id}}))
}

func (x *tx) putTrigger(t store.Trigger) {
	if i, ok := x.triggers[keyOf(t.Trigger)]; ok {
		x.change.Triggers[i] = t
		return
	}
	x.triggers[keyOf(t.Trigger)] = len(x.change.Triggers)
	x.change.Triggers = append(x.change.Triggers, t)
}

// waiting returns a Thread's Triggers that are still to be assessed.
func (x *tx) waiting(thread source.ThreadKey) []store.Trigger {
	stored := read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Thread: thread, Waiting: true, Page: store.Page{Oldest: true}})
	var mine []store.Trigger
	name, id := thread.Split()
	for i := range x.change.Triggers {
		if t := &x.change.Triggers[i]; t.Thread.ID == id && t.Thread.Source == name {
			mine = append(mine, *t)
		}
	}
	all := replaced(stored, mine, func(t store.Trigger) triggerKey { return keyOf(t.Trigger) })
	return slices.DeleteFunc(all, func(t store.Trigger) bool { return t.Due.IsZero() })
}

// unread returns the Inputs that the ticket's worker is not known to have.
func (x *tx) unread(id string) []ticket.Input {
	stored := read(x, x.e.cfg.Store.Inputs, store.InputQuery{Ticket: id, Unread: true, Page: store.Page{Oldest: true}})
	mine := slices.DeleteFunc(slices.Clone(x.change.Inputs), func(in ticket.Input) bool { return in.Ticket != id })
	all := replaced(stored, mine, func(in ticket.Input) int64 { return in.Seq })
	return slices.DeleteFunc(all, func(in ticket.Input) bool { return in.Read })
}

// input gives the ticket's worker something to read, and wakes it if in says so.
func (x *tx) input(t *ticket.Ticket, in ticket.Input) {
	t.Inputs++
	in.Ticket, in.Seq, in.Time = t.ID, t.Inputs, x.now
	x.change.Inputs = append(x.change.Inputs, in)
	if in.Wakes && !overBudget(t) {
		t.Turn.Due = earliest(t.Turn.Due, x.now)
	}
	x.save(t)
}

func (x *tx) markRead(in ticket.Input) {
	in.Read = true
	i := slices.IndexFunc(x.change.Inputs, func(o ticket.Input) bool { return o.Ticket == in.Ticket && o.Seq == in.Seq })
	if i < 0 {
		x.change.Inputs = append(x.change.Inputs, in)
		return
	}
	x.change.Inputs[i] = in
}

// prompt tells the worker something and wakes it, unless only a person may.
func (x *tx) prompt(t *ticket.Ticket, text string) {
	x.input(t, ticket.Input{Kind: ticket.Notice, Text: text, Wakes: !t.Stuck()})
}

// note adds a line to the ticket's timeline.
func (x *tx) note(t *ticket.Ticket, format string, args ...any) {
	t.Updated = x.now
	x.save(t)
	x.change.Entries = append(x.change.Entries, ticket.Entry{Ticket: t.ID, Time: x.now, Role: ticket.RoleHost, Text: fmt.Sprintf(format, args...)})
}

func (x *tx) tally(m store.Metric, n int64) {
	if n != 0 {
		x.change.Tallies = addTally(x.change.Tallies, store.Tally{Hour: x.now.Truncate(time.Hour), Metric: m, Count: n})
	}
}

// only returns the first of a query's results, if there is one.
func only[T any](list []T) (v T, ok bool) {
	if len(list) == 0 {
		return v, false
	}
	return list[0], true
}

// earliest returns the earlier time, where zero is never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// newID returns n random letters and digits.
func newID(n int) string { return strings.ToLower(rand.Text()[:n]) }
