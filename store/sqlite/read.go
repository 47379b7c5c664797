package sqlite

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// State returns the settings that the engine reads at start, each list in the
// order of its identities.
func (s *Store) State(ctx context.Context) (store.State, error) {
	return read(ctx, s, "state", func(tx session) (state store.State, err error) {
		var errs [4]error
		errs[0] = tx.get(&state.Paused, "SELECT paused FROM settings")
		state.Positions, errs[1] = positions.all(tx, "ORDER BY source")
		state.Pins, errs[2] = pins.all(tx, "ORDER BY source, login")
		state.Rosters, errs[3] = rosters.all(tx, "ORDER BY source, chat")
		return state, errors.Join(errs[:]...)
	})
}

func find[T any](ctx context.Context, s *Store, t *table[T], q query) ([]T, error) {
	return read(ctx, s, t.name, func(tx session) ([]T, error) { return t.find(tx, q) })
}

// Triggers returns the Triggers that q selects.
func (s *Store) Triggers(ctx context.Context, q store.TriggerQuery) ([]store.Trigger, error) {
	if len(q.IDs) > 0 && q.Source == "" {
		return nil, errors.New("read triggers: a query with IDs needs a Source")
	}
	return find(ctx, s, triggers, triggerQuery(q))
}

// Threads returns the Threads that q selects. The words of a Search may come in
// any order, but must all be in the title or all in one Trigger.
func (s *Store) Threads(ctx context.Context, q store.ThreadQuery) ([]store.Thread, error) {
	search := strings.TrimSpace(q.Search)
	if search == "" {
		return find(ctx, s, threads, threadQuery(q))
	}
	return read(ctx, s, "threads", func(tx session) ([]store.Thread, error) {
		if err := checkSearch(search); err != nil {
			return nil, err
		}
		return tx.searchThreads(threadQuery(q), parseSearch(search))
	})
}

// Decisions returns the Decisions that q selects.
func (s *Store) Decisions(ctx context.Context, q store.DecisionQuery) ([]store.Decision, error) {
	return find(ctx, s, decisions, decisionQuery(q))
}

// Tickets returns the tickets that q selects.
func (s *Store) Tickets(ctx context.Context, q store.TicketQuery) ([]ticket.Ticket, error) {
	return read(ctx, s, "tickets", func(tx session) ([]ticket.Ticket, error) {
		if err := checkSearch(q.Search); err != nil {
			return nil, err
		}
		found, err := tickets.find(tx, ticketQuery(q))
		if err != nil || len(found) == 0 {
			return nil, err
		}
		return found, tx.complete(found)
	})
}

// complete adds the parts of tickets that have their own tables.
func (s session) complete(found []ticket.Ticket) error {
	ids := make([]string, len(found))
	byID := make(map[string]*ticket.Ticket, len(found))
	for i := range found {
		ids[i], byID[found[i].ID] = found[i].ID, &found[i]
	}
	granted, err := mandates.all(s, "WHERE ticket"+inSet, set(ids))
	if err != nil {
		return err
	}
	for _, m := range granted {
		byID[m.Ticket].Mandate = m.Mandate
	}
	ties, err := subscriptions.all(s, "WHERE ticket"+inSet+" ORDER BY ticket, position", set(ids))
	for _, tie := range ties {
		if t := byID[tie.Ticket]; t != nil {
			t.Subscriptions = append(t.Subscriptions, tie.Subscription)
		}
	}
	return err
}

// Inputs returns the Inputs that q selects.
func (s *Store) Inputs(ctx context.Context, q store.InputQuery) ([]ticket.Input, error) {
	return find(ctx, s, inputs, inputQuery(q))
}

// Entries returns the entries that q selects.
func (s *Store) Entries(ctx context.Context, q store.EntryQuery) ([]ticket.Entry, error) {
	return find(ctx, s, entries, entryQuery(q))
}

// Messages returns the Messages that q selects.
func (s *Store) Messages(ctx context.Context, q store.MessageQuery) ([]deliver.Message, error) {
	rows, err := find(ctx, s, messages, messageQuery(q))
	var found []deliver.Message
	for _, row := range rows {
		found = append(found, row.message())
	}
	return found, err
}

// Versions returns the policies and prompts that have been in force.
func (s *Store) Versions(ctx context.Context, p store.Page) ([]store.Version, error) {
	return find(ctx, s, versions, query{page: p})
}

// Rounds returns each bot's count on a pull request, in the order of their ids.
func (s *Store) Rounds(ctx context.Context, pull source.ThreadKey) ([]store.Round, error) {
	q := query{order: "pull, bot", page: store.Page{Oldest: true}}
	q.equal("", "pull", string(pull))
	return find(ctx, s, rounds, q)
}

// Tallies returns the counts whose Hour is since or later, oldest first.
func (s *Store) Tallies(ctx context.Context, since time.Time) ([]store.Tally, error) {
	q := query{order: "hour, metric", page: store.Page{Oldest: true}}
	q.when(true, "", "hour >= ?", bound(since))
	return find(ctx, s, tallies, q)
}
