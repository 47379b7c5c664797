package sqlite

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// query selects a page of one table. Conditions are added most selective first,
// and the first that names an index decides the plan. So no plan depends on
// statistics, or decays as a table grows.
type query struct {
	table      string
	page       store.Page
	index      string
	conditions []string
	args       []any
}

// when adds a condition if it is wanted. An empty index leaves the choice open.
func (q *query) when(wanted bool, index, condition string, args ...any) {
	if !wanted {
		return
	}
	if q.index == "" {
		q.index = index
	}
	q.conditions = append(slices.Clip(q.conditions), condition)
	q.args = append(slices.Clip(q.args), args...)
}

// bySeq stands for an index where a condition finds rows by their seq.
const bySeq = "seq"

func (q query) statement(columns string) (string, []any) {
	q.when(q.page.Before != 0, "", "seq < ?", q.page.Before)
	q.when(q.page.After != 0, "", "seq > ?", q.page.After)
	text := "SELECT " + columns + " FROM " + q.table
	if q.index == bySeq {
		text += " NOT INDEXED"
	} else if q.index != "" {
		text += " INDEXED BY " + q.index
	}
	if len(q.conditions) > 0 {
		text += " WHERE " + strings.Join(q.conditions, " AND ")
	}
	text += " ORDER BY seq"
	if !q.page.Oldest {
		text += " DESC"
	}
	if q.page.Limit > 0 {
		return text + " LIMIT ?", append(slices.Clip(q.args), q.page.Limit)
	}
	return text, q.args
}

// record selects a row's document, with the Seq that the row was given.
const record = "json_set(detail, '$.seq', seq)"

// members selects the members of an argument that set made. A list of any length
// and any bytes is thus one argument.
const members = "(SELECT CAST(unhex(value) AS TEXT) AS member FROM json_each(?))"

func set[S ~string](list []S) document[[]string] {
	encoded := make([]string, len(list))
	for i, member := range list {
		encoded[i] = hex.EncodeToString([]byte(member))
	}
	return documentOf(encoded)
}

// documents returns the records that a statement selects.
func documents[T any](tx *sqlx.Tx, statement string, args ...any) ([]T, error) {
	var rows []document[T]
	err := tx.Select(&rows, statement, args...)
	var records []T
	for _, row := range rows {
		records = append(records, row.record)
	}
	return records, err
}

func find[T any](ctx context.Context, s *Store, q query) ([]T, error) {
	statement, args := q.statement(record)
	return read(ctx, s, q.table, func(tx *sqlx.Tx) ([]T, error) { return documents[T](tx, statement, args...) })
}

// State returns what the engine reads at start.
func (s *Store) State(ctx context.Context) (store.State, error) {
	return read(ctx, s, "state", func(tx *sqlx.Tx) (state store.State, err error) {
		state.Rosters, err = documents[store.Roster](tx, "SELECT detail FROM rosters ORDER BY source, chat")
		return state, errors.Join(err,
			tx.Get(&state.Paused, "SELECT paused FROM engine"),
			tx.Select(&state.Positions, "SELECT source, position FROM positions ORDER BY source"),
			tx.Select(&state.Pins, "SELECT source, login, id FROM pins ORDER BY source, login"),
			tx.Select(&state.Settings, "SELECT key, value FROM settings ORDER BY key"))
	})
}

// Triggers returns the Triggers that f selects.
func (s *Store) Triggers(ctx context.Context, f store.TriggerQuery) ([]store.Trigger, error) {
	if len(f.IDs) > 0 && f.Source == "" {
		return nil, errors.New("read triggers: a query with IDs needs a Source")
	}
	q := query{table: "triggers", page: f.Page}
	q.when(len(f.IDs) > 0, "triggers_identity", "id IN "+members, set(f.IDs))
	q.when(f.URL != "", "triggers_url", "url = ? AND url = ? COLLATE BINARY", f.URL, f.URL)
	q.when(f.Waiting, "triggers_waiting", "due IS NOT NULL")
	q.when(f.Thread != "", "triggers_thread", "thread = ?", f.Thread)
	q.when(f.Source != "", "triggers_source", "source = ?", f.Source)
	// The clock may have been set back, so the times are not in the order of seq.
	// Only the first page must look for where they begin.
	since := nanoseconds(f.Since)
	q.when(since.Valid, bySeq, "received >= ?", since)
	q.when(since.Valid && f.After == 0, "", "seq >= (SELECT min(seq) FROM triggers INDEXED BY triggers_received WHERE received >= ?)", since)
	return find[store.Trigger](ctx, s, q)
}

// Threads returns the Threads that f selects.
func (s *Store) Threads(ctx context.Context, f store.ThreadQuery) ([]store.Thread, error) {
	q := query{table: "threads", page: f.Page}
	q.when(f.Name != "", "threads_key",
		"key IN (SELECT thread FROM thread_names WHERE name = ?) AND ? COLLATE NOCASE IN (id, key, url)", f.Name, f.Name)
	return find[store.Thread](ctx, s, q)
}

// Decisions returns the Decisions that f selects.
func (s *Store) Decisions(ctx context.Context, f store.DecisionQuery) ([]store.Decision, error) {
	q := query{table: "decisions", page: f.Page}
	q.when(f.ID != "", "decisions_id", "id = ?", f.ID)
	q.when(f.Marked, "decisions_marked", "mark <> ''")
	q.when(f.WouldAccept, "decisions_would_accept", "would_accept")
	q.when(f.Outcome != "", "decisions_outcome", "outcome = ?", f.Outcome)
	return find[store.Decision](ctx, s, q)
}

// Marks returns the count of each rule that has a marked Decision, in the order
// of their names. Its time grows with the number of those Decisions.
func (s *Store) Marks(ctx context.Context) ([]store.MarkCount, error) {
	return read(ctx, s, "marks", func(tx *sqlx.Tx) (counts []store.MarkCount, err error) {
		err = tx.Select(&counts, `SELECT value AS rule,
				count(DISTINCT seq) FILTER (WHERE mark = 'right') AS "right",
				count(DISTINCT seq) FILTER (WHERE mark = 'wrong') AS wrong
			FROM decisions INDEXED BY decisions_marked, json_each(rules)
			WHERE mark <> '' GROUP BY value ORDER BY value`)
		return counts, err
	})
}

// Tickets returns the tickets that f selects.
func (s *Store) Tickets(ctx context.Context, f store.TicketQuery) ([]store.Ticket, error) {
	return s.tickets(ctx, ticketQuery(f))
}

func ticketQuery(f store.TicketQuery) query {
	q := query{table: "tickets", page: f.Page}
	q.when(f.ID != "", "tickets_id", "id = ?", f.ID)
	q.when(f.Key != "", "tickets_key", "key = ?", f.Key)
	q.when(len(f.Threads) > 0, "tickets_id", "id IN (SELECT ticket FROM subscriptions WHERE thread IN "+members+")", set(f.Threads))
	q.when(f.Waiting, "tickets_waiting", "waiting")
	q.when(f.Live, "tickets_live", "ending = ''")
	q.when(f.Repository != "", "tickets_repository", "json_extract(detail, '$.repository') = ?", f.Repository)
	q.when(f.Ended, bySeq, "ending <> ''")
	return q
}

func (s *Store) tickets(ctx context.Context, q query) ([]store.Ticket, error) {
	return read(ctx, s, q.table, func(tx *sqlx.Tx) (found []store.Ticket, err error) {
		var rows []struct {
			Detail  document[ticket.Ticket]
			Key     string
			Waiting bool
			store.Document
		}
		statement, args := q.statement(record + " AS detail, key, waiting, state_version AS version, state AS data")
		err = tx.Select(&rows, statement, args...)
		for _, row := range rows {
			found = append(found, store.Ticket{Ticket: row.Detail.record, Key: row.Key, Waiting: row.Waiting, State: row.Document})
		}
		return found, err
	})
}

// Inputs returns the Inputs that f selects.
func (s *Store) Inputs(ctx context.Context, f store.InputQuery) ([]ticket.Input, error) {
	q := query{table: "inputs", page: f.Page}
	q.when(f.Unread, "inputs_unread", "NOT read")
	q.when(f.Ticket != "", "inputs_identity", "ticket = ?", f.Ticket)
	return find[ticket.Input](ctx, s, q)
}

// lastCheckpoint selects the seq of a ticket's last Checkpoint, or zero.
func lastCheckpoint(ticket string) string {
	return `(SELECT ifnull(max(c.seq), 0) FROM entries c INDEXED BY entries_checkpoint
		WHERE c.ticket = ` + ticket + ` AND c.checkpoint AND c.role <> 'host')`
}

// Entries returns the entries that f selects.
func (s *Store) Entries(ctx context.Context, f store.EntryQuery) ([]ticket.Entry, error) {
	q := query{table: "entries", page: f.Page}
	q.when(f.Timeline, "entries_timeline", "role = 'host'")
	q.when(f.Ticket != "", "entries_ticket", "ticket = ?", f.Ticket)
	q.when(f.Resume && f.Ticket != "", "", "role <> 'host' AND seq >= "+lastCheckpoint("?"), f.Ticket)
	q.when(f.Resume && f.Ticket == "", "", "role <> 'host' AND seq >= "+lastCheckpoint("entries.ticket"))
	return find[ticket.Entry](ctx, s, q)
}

// Messages returns the Messages that f selects.
func (s *Store) Messages(ctx context.Context, f store.MessageQuery) ([]deliver.Message, error) {
	q := query{table: "messages", page: f.Page}
	q.when(f.Key != "", "messages_key", "key = ?", f.Key)
	q.when(f.Ticket != "", "messages_ticket", "ticket = ?", f.Ticket)
	q.when(f.Thread != "", "messages_thread", "thread = ?", f.Thread)
	q.when(!f.SentSince.IsZero(), "messages_sent", "sent_at >= ?", nanoseconds(f.SentSince))
	q.when(f.State != "", "messages_state", "state = ?", f.State)
	return find[deliver.Message](ctx, s, q)
}

// Versions returns the policies and prompts that have been in force.
func (s *Store) Versions(ctx context.Context, p store.Page) ([]store.Version, error) {
	return find[store.Version](ctx, s, query{table: "versions", page: p})
}

// Rounds returns each bot's count on a pull request, in the order of their ids.
func (s *Store) Rounds(ctx context.Context, pull source.ThreadKey) ([]store.Round, error) {
	return read(ctx, s, "rounds", func(tx *sqlx.Tx) ([]store.Round, error) {
		if pull == "" {
			return documents[store.Round](tx, "SELECT detail FROM rounds ORDER BY pull, bot")
		}
		return documents[store.Round](tx, "SELECT detail FROM rounds WHERE pull = ? ORDER BY bot", pull)
	})
}

// Tallies returns the counts whose Hour is since or later, oldest first.
func (s *Store) Tallies(ctx context.Context, since time.Time) ([]store.Tally, error) {
	return read(ctx, s, "tallies", func(tx *sqlx.Tx) ([]store.Tally, error) {
		return documents[store.Tally](tx,
			"SELECT json_set(detail, '$.count', count) FROM tallies WHERE hour >= ? ORDER BY hour, metric", nanoseconds(since).Int64)
	})
}
