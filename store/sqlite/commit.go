package sqlite

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

var (
	putDecision     = decisions.insert("thread", "has_ticket") + " ON CONFLICT (id) DO UPDATE SET mark = excluded.mark"
	putTicket       = tickets.upsert("id")
	putMandate      = mandates.insert()
	putSubscription = subscriptions.insert("position")
	putInput        = inputs.insert() + " ON CONFLICT (ticket, seq) DO UPDATE SET read = excluded.read"
	putEntry        = entries.insert()
	putVersion      = versions.insert()
	putMessage      = messages.upsert("key")
	putRound        = rounds.upsert("pull, bot")
	putTally        = tallies.insert() + " ON CONFLICT (hour, metric) DO UPDATE SET count = count + excluded.count"
	putPosition     = positions.upsert("source")
	putPin          = pins.upsert("source, login")
	putRoster       = rosters.upsert("source, chat")
)

var errNoIdentity = source.Permanent(errors.New("it has no identity"), "")

// Commit applies a Change, whole or not at all, and returns once it is on disk.
// It refuses a record with an empty identity, and a changed Mandate. ctx can
// end the wait for the database, but never leaves the outcome unknown.
func (s *Store) Commit(ctx context.Context, c store.Change) error {
	if err := s.write(ctx, func(tx session) error { return tx.apply(c) }); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

func (s session) apply(c store.Change) error {
	s.grown = map[string]bool{}
	err := s.saveTriggers(c.Triggers)
	// After a failure SQLite may have rolled back, so nothing more may be run.
	saveAll(&err, "decision", c.Decisions, s.saveDecision)
	saveAll(&err, "ticket", c.Tickets, s.saveTicket)
	saveAll(&err, "input of ticket", c.Inputs, func(in ticket.Input) (string, error) {
		return save(s, inputs, putInput, in.Ticket, in)
	})
	saveAll(&err, "entry of ticket", c.Entries, func(e ticket.Entry) (string, error) {
		e.Seq = 0
		return save(s, entries, putEntry, e.Ticket, e)
	})
	saveAll(&err, "version", c.Versions, func(v store.Version) (string, error) {
		v.Seq = 0
		return v.Policy, versions.put(s, putVersion, v)
	})
	saveAll(&err, "message", c.Messages, func(m deliver.Message) (string, error) {
		m.Seq = 0
		return save(s, messages, putMessage, m.Key, flatten(m))
	})
	saveAll(&err, "round on", c.Rounds, func(r store.Round) (string, error) {
		return save(s, rounds, putRound, string(r.Pull), r)
	})
	saveAll(&err, "tally", c.Tallies, func(t store.Tally) (string, error) {
		return save(s, tallies, putTally, string(t.Metric), t)
	})
	saveAll(&err, "position of", c.Positions, func(p store.Position) (string, error) {
		return save(s, positions, putPosition, p.Source, p)
	})
	saveAll(&err, "pin", c.Pins, func(p store.Pin) (string, error) { return save(s, pins, putPin, p.Login, p) })
	saveAll(&err, "roster", c.Rosters, func(r store.Roster) (string, error) { return save(s, rosters, putRoster, r.Chat, r) })
	if err == nil && c.Paused != nil {
		_, err = s.exec("UPDATE settings SET paused = ?", *c.Paused)
	}
	if err != nil {
		return err
	}
	return s.mergeGrown()
}

// saveAll saves records while *failure is nil. f returns the record's name.
func saveAll[T any](failure *error, kind string, records []T, f func(T) (string, error)) {
	for i := 0; i < len(records) && *failure == nil; i++ {
		if name, err := f(records[i]); err != nil {
			*failure = fmt.Errorf("%s %q: %w", kind, name, err)
		}
	}
}

// save stores one record, which must have an id, and returns that id.
func save[T any](tx session, t *table[T], statement, id string, record T, extra ...any) (string, error) {
	if id == "" {
		return id, errNoIdentity
	}
	return id, t.put(tx, statement, record, extra...)
}

func (s session) saveDecision(d store.Decision) (string, error) {
	var thread source.ThreadKey
	if len(d.Candidate.Triggers) > 0 {
		thread = d.Candidate.Last().Thread.Key()
	}
	if err := s.recount(d); err != nil {
		return d.ID, err
	}
	d.Seq = 0
	return save(s, decisions, putDecision, d.ID, d, string(thread), len(d.Tickets) > 0 || d.Outcome == eval.Accept)
}

func (s session) saveTicket(t ticket.Ticket) (string, error) {
	row := t
	row.Seq, row.Subscriptions, row.Mandate = 0, nil, ticket.Ticket{}.Mandate
	if _, err := save(s, tickets, putTicket, t.ID, row); err != nil {
		return t.ID, err
	}
	if err := s.saveMandate(mandateRow{t.ID, t.Mandate}); err != nil {
		return t.ID, err
	}
	if _, err := s.exec("DELETE FROM subscriptions WHERE ticket = ?", t.ID); err != nil {
		return t.ID, err
	}
	for i, sub := range t.Subscriptions {
		if err := subscriptions.put(s, putSubscription, subscriptionRow{t.ID, sub}, int64(i)); err != nil {
			return t.ID, err
		}
	}
	return t.ID, s.indexTicket(t)
}

// saveMandate stores a new ticket's Mandate, and checks any other's. Both sides
// are encoded afresh, so a field that the type has gained since is no change.
func (s session) saveMandate(m mandateRow) error {
	stored, err := mandates.all(s, "WHERE ticket = ?", m.Ticket)
	if err != nil {
		return err
	}
	values, err := take(nil, mandates.columns(&m))
	if err != nil {
		return err
	}
	if len(stored) == 0 {
		_, err = s.exec(putMandate, values...)
		return err
	}
	before, err := take(nil, mandates.columns(&stored[0]))
	if err == nil && !reflect.DeepEqual(before, values) {
		return source.Permanent(ErrMandateChanged, "Open a new ticket for the wider scope.")
	}
	return err
}
