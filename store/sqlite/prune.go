package sqlite

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/jmoiron/sqlx"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

// The sizes of one step, which is one transaction.
const (
	stepRows  = 200
	stepPages = 512
	// A full-text index of fewer pages than this is rebuilt in one step.
	smallIndex = 2048
)

// step does a bounded piece of work, and reports whether more may remain.
type step func(*writer) (more bool)

// Prune drops what r names and returns the space to the file system. It works
// in short transactions, between which commits go on, and is safe to interrupt
// and repeat. A pruned Trigger keeps its identity, Seq, time of receipt, Fate,
// ticket, and the ids of its Thread and actor, with the actor's kind and login.
func (s *Store) Prune(ctx context.Context, r store.Retention) error {
	var steps []step
	if before := nanoseconds(r.Triggers); before.Valid {
		steps = append(steps,
			func(w *writer) bool { return w.pruneTriggers(before) },
			(*writer).compactWords,
			deleting("decisions", "INDEXED BY decisions_prunable WHERE prunable AND time < ?", before),
			deleting("messages", "INDEXED BY messages_prunable WHERE prunable AND created < ?", before))
	}
	if before := nanoseconds(r.Transcripts); before.Valid {
		ids, err := read(ctx, s, "ended tickets", func(tx *sqlx.Tx) (ids []string, err error) {
			err = tx.Select(&ids, `SELECT id FROM tickets WHERE ending <> '' AND ended < ? AND (
				EXISTS (SELECT 1 FROM entries WHERE ticket = id AND role <> 'host') OR
				EXISTS (SELECT 1 FROM inputs WHERE ticket = id AND read))`, before)
			return ids, err
		})
		if err != nil {
			return fmt.Errorf("prune: %w", err)
		}
		for _, id := range ids {
			steps = append(steps, func(w *writer) bool { return w.pruneTranscript(id, before) })
		}
	}
	for _, next := range append(steps, (*writer).vacuum) {
		for more := true; more; {
			if err := s.write(ctx, "prune", func(w *writer) { more = next(w) }); err != nil {
				return err
			}
		}
	}
	if err := s.truncateLog(ctx); err != nil {
		return fmt.Errorf("prune: %w", explain(err))
	}
	return nil
}

func deleting(table, clauses string, args ...any) step {
	statement := fmt.Sprintf("DELETE FROM %s WHERE rowid IN (SELECT rowid FROM %[1]s %s LIMIT %d)", table, clauses, stepRows)
	return func(w *writer) bool { return w.exec(statement, args...) == stepRows }
}

// pruneTriggers replaces old Triggers with their stubs. It deletes and inserts,
// because SQLite frees no page when a row merely shrinks.
func (w *writer) pruneTriggers(before sql.NullInt64) bool {
	old, err := documents[store.Trigger](w.tx, "SELECT "+record+` FROM triggers INDEXED BY triggers_prunable
		WHERE NOT pruned AND due IS NULL AND received < ? LIMIT ?`, before, stepRows)
	w.fail(err)
	for _, t := range old {
		w.exec("DELETE FROM triggers WHERE seq = ?", t.Seq)
		w.words[textDoc(t.Seq)] = ""
	}
	for _, t := range old {
		w.insertTrigger(store.Trigger{
			Trigger: source.Trigger{
				ID:     t.ID,
				Thread: source.Thread{Source: t.Thread.Source, ID: t.Thread.ID},
				Actor:  source.Actor{ID: t.Actor.ID, Kind: t.Actor.Kind, Login: t.Actor.Login},
			},
			Seq:      t.Seq,
			Received: t.Received,
			Pruned:   true,
			Handling: store.Handling{Fate: t.Fate, Ticket: t.Ticket},
		})
	}
	return len(old) == stepRows
}

// compactWords merges the full-text index, which is what frees deleted words.
func (w *writer) compactWords() bool {
	var pages, before, after int
	w.get(&pages, "SELECT count(*) FROM (SELECT 1 FROM words_segments LIMIT ?)", smallIndex)
	if pages < smallIndex {
		w.exec("INSERT INTO words (words) VALUES ('optimize')")
		return false
	}
	w.get(&before, "SELECT total_changes()")
	w.exec("INSERT INTO words (words) VALUES (?)", fmt.Sprintf("merge=%d,2", stepPages))
	w.get(&after, "SELECT total_changes()")
	return after-before >= 2 // SQLite's sign that the merge found work
}

// pruneTranscript leaves a ticket alone once it has resumed. What a worker would
// resume from goes last and at once, so that it never finds half a conversation.
func (w *writer) pruneTranscript(id string, before sql.NullInt64) bool {
	if !w.get(new(int), "SELECT 1 FROM tickets WHERE id = ? AND ending <> '' AND ended < ?", id, before) {
		return false
	}
	earlyEntries := deleting("entries", "WHERE ticket = ?1 AND role <> 'host' AND seq < "+lastCheckpoint("?1"), id)
	readInputs := deleting("inputs", "WHERE ticket = ? AND read", id)
	if earlyEntries(w) || readInputs(w) {
		return true
	}
	w.exec("DELETE FROM entries WHERE ticket = ? AND role <> 'host'", id)
	return false
}

// vacuum cuts free pages off the file. The pragma frees one for each row read.
func (w *writer) vacuum() bool {
	rows, err := w.tx.Query(fmt.Sprintf("PRAGMA incremental_vacuum(%d)", stepPages))
	if err != nil {
		w.fail(err)
		return false
	}
	defer rows.Close()
	freed := 0
	for rows.Next() {
		freed++
	}
	w.fail(rows.Err())
	return freed == stepPages
}

// truncateLog empties the write-ahead log, which also shrinks the file. It would
// keep commits waiting behind a long reader, so it soon gives way to one.
func (s *Store) truncateLog(ctx context.Context) error {
	conn, err := s.writer.Connx(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx = context.WithoutCancel(ctx)
	defer conn.ExecContext(ctx, "PRAGMA busy_timeout = 5000") //nolint:errcheck // setting it touches no file, and can't fail
	_, err = conn.ExecContext(ctx, "PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}
