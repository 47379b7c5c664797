package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// ErrNotFound is returned by a command whose subject doesn't exist.
var ErrNotFound = errors.New("not found")

// tx builds one store.Change. Its reads see its own writes. A read that fails
// returns nothing and dooms the tx, so callers needn't check each one.
type tx struct {
	// always has the tx committed even if it changes nothing.
	always bool

	e     *Engine
	ctx   context.Context
	now   time.Time
	rules *rules
	err   error

	change   store.Change
	triggers map[triggerKey]int // index into change.Triggers
	inputs   map[inputKey]int   // index into change.Inputs
	loaded   map[string]*loadedTicket
	stepped  []*life.State
	restored *restoration // nil unless it has changed
	id       string       // identifies the Change, if there is one
	after    []func()     // run under mu once the commit is durable
}

type loadedTicket struct {
	state   *life.State
	stored  store.Document
	stepped bool
}

type inputKey struct {
	ticket string
	seq    int64
}

func (e *Engine) newTx(ctx context.Context) *tx {
	return &tx{
		e: e, ctx: context.WithoutCancel(ctx), now: time.Now().UTC().Round(0), rules: e.rules.Load(),
		triggers: map[triggerKey]int{}, inputs: map[inputKey]int{}, loaded: map[string]*loadedTicket{},
	}
}

// update runs fn and commits what it did, unless it fails. Once begun it is
// not cancelled, since it may be recording something that already happened.
func (e *Engine) update(ctx context.Context, fn func(*tx) error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, err := e.settleDoubt(ctx); err != nil {
		return err
	}
	if err := e.claim(ctx); err != nil {
		return err
	}
	x := e.newTx(ctx)
	err := fn(x)
	if x.err != nil || err != nil {
		return cmp.Or(x.err, err)
	}
	return e.commit(x)
}

// updateTicket is update for one ticket. fn's error is returned after the
// commit, since a step's effects hold even when it refuses.
func (e *Engine) updateTicket(ctx context.Context, id string, fn func(*tx, *life.State) error) error {
	var outcome error
	err := e.update(ctx, func(x *tx) error {
		t := x.ticket(id)
		if t == nil {
			return fmt.Errorf("ticket %q: %w", id, ErrNotFound)
		}
		outcome = fn(x, t)
		return nil
	})
	return cmp.Or(err, outcome)
}

// Step commits one Event of a ticket.
func (e *Engine) Step(ctx context.Context, id string, event life.Event) error {
	return e.updateTicket(ctx, id, func(x *tx, t *life.State) error { return x.step(t, event) })
}

// onCommit has f run once the tx is durable, with mu held.
func (x *tx) onCommit(f func()) { x.after = append(x.after, f) }

// read runs one of the Store's queries.
func read[Q, R any](x *tx, query func(context.Context, Q) ([]R, error), q Q) []R {
	if x.err != nil {
		return nil
	}
	var records []R
	x.err = x.e.guard(func() (err error) {
		records, err = query(x.ctx, q)
		return err
	})
	return records
}

// tickets returns the tickets that match, oldest first.
func (x *tx) tickets(q store.TicketQuery) []*life.State {
	q.Oldest = true
	var list []*life.State
	for _, t := range read(x, x.e.cfg.Store.Tickets, q) {
		if x.loaded[t.ID] == nil {
			state, err := life.Decode(t.Ticket, t.State.Version, t.State.Data, func() []ticket.Input { return x.unread(t.ID) })
			if err != nil {
				x.err = err
				return nil
			}
			x.loaded[t.ID] = &loadedTicket{state: state, stored: t.State}
		}
		list = append(list, x.loaded[t.ID].state)
	}
	return list
}

// ticket returns one ticket, or nil if there is none.
func (x *tx) ticket(id string) *life.State {
	if x.loaded[id] == nil && id != "" {
		x.tickets(store.TicketQuery{ID: id})
	}
	if x.loaded[id] == nil {
		return nil
	}
	return x.loaded[id].state
}

// trigger returns a stored Trigger, if there is one.
func (x *tx) trigger(sourceName, id string) (store.Trigger, bool) {
	if i, ok := x.triggers[triggerKey{sourceName, id}]; ok {
		return x.change.Triggers[i], true
	}
	return only(read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Source: sourceName, IDs: []string{id}}))
}

func (x *tx) putTrigger(t store.Trigger) {
	x.change.Triggers = put(x.change.Triggers, x.triggers, keyOf(t.Trigger), t)
}

func (x *tx) putInput(in ticket.Input) {
	x.change.Inputs = put(x.change.Inputs, x.inputs, inputKey{in.Ticket, in.Seq}, in)
}

// put adds v to a list, or replaces the one that index knows under key.
func put[T any, K comparable](list []T, index map[K]int, key K, v T) []T {
	if i, ok := index[key]; ok {
		list[i] = v
		return list
	}
	index[key] = len(list)
	return append(list, v)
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

func (x *tx) markRead(id string, seq int64) {
	if i, ok := x.inputs[inputKey{id, seq}]; ok {
		x.change.Inputs[i].Read = true
		return
	}
	for _, in := range read(x, x.e.cfg.Store.Inputs, store.InputQuery{Ticket: id, Page: store.Page{After: seq - 1, Before: seq + 1}}) {
		in.Read = true
		x.putInput(in)
	}
}

func (x *tx) tally(m store.Metric, n int64) {
	if n != 0 {
		x.change.Tallies = addTally(x.change.Tallies, store.Tally{Hour: x.now.Truncate(time.Hour), Metric: m, Count: n})
	}
}

// tallyUsage counts a model call towards the day.
func (x *tx) tallyUsage(u eval.Usage) {
	x.tally(store.Tokens, u.Total())
	x.tally(store.Cost, int64(math.Round(u.USD*store.CostPerUSD)))
}

// only returns the first of a query's results, if there is one.
func only[T any](list []T) (v T, ok bool) {
	if len(list) == 0 {
		return v, false
	}
	return list[0], true
}

// newID returns n random letters and digits.
func newID(n int) string { return strings.ToLower(rand.Text()[:n]) }
