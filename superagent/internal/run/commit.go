package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

// lastCommit is the setting that holds the id of the engine's newest Change.
const lastCommit = "commit"

// claim makes this engine the Store's writer, and reads what is unfinished, if
// that hasn't been done. mu is held.
func (e *Engine) claim(ctx context.Context) error {
	if e.agenda != nil {
		return nil
	}
	x := e.newTx(ctx)
	x.err = e.guard(func() (err error) {
		e.generation, err = e.cfg.Store.Claim(x.ctx)
		return err
	})
	a := x.loadAgenda()
	if x.err != nil {
		return fmt.Errorf("read the store: %w", x.err)
	}
	e.agenda = a
	e.loadRestoration()
	e.rules.Store(e.newRules(e.cfg.Policy, e.cfg.Prompts, a.state))
	return nil
}

// commit stores what x did. A Commit that fails may still have taken effect,
// as when a connection drops, so the Store is asked which it was. mu is held.
func (e *Engine) commit(x *tx) error {
	x.saveRestoration()
	c := &x.change
	for _, t := range x.stepped {
		data, err := t.Encode()
		if err != nil {
			return err
		}
		if !bytes.Equal(data, x.loaded[t.ID()].stored.Data) {
			c.Tickets = append(c.Tickets, store.Ticket{
				Ticket: t.Ticket(), Key: t.Branch().Pull.Key, Waiting: life.Next(t, e.cfg.Timing).Any(),
				State: store.Document{Version: life.Version, Data: data},
			})
		}
	}
	others := len(c.Decisions) + len(c.Inputs) + len(c.Entries) + len(c.Versions) + len(c.Rounds) + len(c.Positions) + len(c.Pins) + len(c.Rosters) + len(c.Settings)
	if !schedules(*c) && others == 0 && !x.always {
		e.adopt(x)
		return nil
	}
	x.id = newID(12)
	c.Generation = e.generation
	c.Settings = append(c.Settings, store.Setting{Key: lastCommit, Value: x.id})

	err := e.guard(func() error { return e.cfg.Store.Commit(x.ctx, *c) })
	switch {
	case err == nil:
		e.adopt(x)
		return nil
	case errors.Is(err, store.ErrReplaced):
		e.shutDown(err)
		return err
	}
	e.setProblem("store", err)
	e.unwritable = true
	Signal(e.wake) // the scheduler finds out when that ends
	e.doubt = x
	took, _ := e.settleDoubt(x.ctx) // if that fails, the scheduler keeps asking
	if took {
		return nil
	}
	return err
}

// confirmClaim commits, if the last transaction stored nothing. A job that found
// nothing to do may have been done by a newer engine, and only a commit shows that.
func (e *Engine) confirmClaim(ctx context.Context) error {
	e.mu.Lock()
	unconfirmed := e.storedNothing
	e.mu.Unlock()
	if !unconfirmed {
		return nil
	}
	return e.update(ctx, func(x *tx) error {
		x.always = true
		return nil
	})
}

// settleDoubt finds out whether a Commit that failed took effect, and if so
// adopts it. Until it succeeds nothing else may happen. mu is held.
func (e *Engine) settleDoubt(ctx context.Context) (took bool, err error) {
	if e.doubt == nil {
		return false, nil
	}
	check := e.newTx(ctx)
	state := check.state()
	if check.err != nil {
		return false, fmt.Errorf("read the store: %w", check.err)
	}
	x := e.doubt
	e.doubt = nil
	took = slices.Contains(state.Settings, store.Setting{Key: lastCommit, Value: x.id})
	if took {
		e.adopt(x)
	}
	return took, nil
}

// state reads the Store's State.
func (x *tx) state() (state store.State) {
	if x.err == nil {
		x.err = x.e.guard(func() (err error) {
			state, err = x.e.cfg.Store.State(x.ctx)
			return err
		})
	}
	return state
}

// adopt brings the engine's memory into line with a tx that is durable.
func (e *Engine) adopt(x *tx) {
	e.storedNothing = x.id == ""
	if x.id != "" {
		e.setbacks = 0
		e.unwritable = false
		e.setProblem("store", nil)
		e.agenda.follow(x.change, x.now)
	}
	for _, t := range x.change.Tickets {
		state := x.loaded[t.ID].state
		e.agenda.followTicket(state, e.due(state))
	}
	e.rules.Store(x.rules)
	for _, f := range x.after {
		f()
	}
	e.cfg.Committed(x.change, x.now)
	if schedules(x.change) {
		Signal(e.wake)
	}
}

// schedules reports whether c may have made something due.
func schedules(c store.Change) bool {
	return len(c.Triggers)+len(c.Tickets)+len(c.Messages)+len(c.Tallies) > 0 || c.Paused != nil
}
