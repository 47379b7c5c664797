package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

// The sizes of one step, which is one transaction.
const (
	stepRows  = 200
	stepPages = 512
	// A full-text index of at most this many pages is rebuilt in one step.
	smallIndex = 2048
)

// step does a bounded piece of work, and reports whether more may remain.
type step func(session) (more bool, err error)

// Prune drops what r names and returns the space to the file system. It works
// in short transactions, between which commits go on, and is safe to interrupt
// and repeat. A pruned Trigger keeps its identity, Seq, time of receipt, Fate,
// ticket, and the ids of its Thread and actor, with the actor's kind and login.
func (s *Store) Prune(ctx context.Context, r store.Retention) error {
	if err := s.prune(ctx, r); err != nil {
		return fmt.Errorf("prune: %w", explain(err))
	}
	return nil
}

func (s *Store) prune(ctx context.Context, r store.Retention) error {
	var steps []step
	if !r.Triggers.IsZero() {
		before := bound(r.Triggers)
		steps = append(steps,
			func(tx session) (bool, error) { return tx.pruneTriggers(before) },
			deleting("decisions", "INDEXED BY decisions_prunable WHERE has_ticket = 0 AND mark = '' AND time < ?", before),
			deleting("messages", "INDEXED BY messages_prunable WHERE ticket = '' AND state <> 'pending' AND state <> 'stuck' AND created < ?", before))
	}
	if !r.Transcripts.IsZero() {
		ids, err := s.transcripts(ctx, r.Transcripts)
		if err != nil {
			return err
		}
		for _, id := range ids {
			steps = append(steps, func(tx session) (bool, error) { return tx.pruneTranscript(id, r.Transcripts) })
		}
	}
	for _, next := range append(steps, session.vacuum) {
		for more := true; more; {
			if err := s.write(ctx, func(tx session) (err error) {
				more, err = next(tx)
				return err
			}); err != nil {
				return err
			}
		}
	}
	return s.truncateLog(ctx)
}

func deleting(table, clauses string, args ...any) step {
	statement := fmt.Sprintf("DELETE FROM %s WHERE rowid IN (SELECT rowid FROM %[1]s %s LIMIT %d)", table, clauses, stepRows)
	return func(tx session) (bool, error) {
		n, err := tx.change(statement, args...)
		return n == stepRows, err
	}
}

// oldTriggers selects a step's Triggers. Without NOT INDEXED, SQLite would read
// every Trigger to build an index of its own.
var oldTriggers = fmt.Sprintf(`WHERE seq IN (
	SELECT t.seq FROM runs INDEXED BY runs_prunable CROSS JOIN triggers t NOT INDEXED ON t.seq BETWEEN first AND last
	WHERE runs.pruned = 0 AND earliest < ?1 AND t.pruned = 0 AND t.due IS NULL AND t.received < ?1
	ORDER BY earliest LIMIT %d) ORDER BY seq`, stepRows)

// closeRuns marks the runs of a list of seqs, if they have nothing left to prune.
const closeRuns = `UPDATE runs SET pruned = 1
	WHERE first IN (SELECT (SELECT max(r.first) FROM runs r WHERE r.first <= value) FROM json_each(?))
	AND NOT EXISTS (SELECT 1 FROM triggers t NOT INDEXED WHERE t.seq BETWEEN first AND last AND t.pruned = 0)`

// pruneTriggers replaces old Triggers with their stubs. It deletes and inserts,
// because SQLite frees no page when a row merely shrinks.
func (s session) pruneTriggers(before int64) (bool, error) {
	old, err := triggerRows.all(s, oldTriggers, before)
	if err != nil {
		return false, err
	}
	if len(old) == 0 {
		return s.compactWords()
	}
	for _, statement := range []string{"DELETE FROM triggers WHERE seq = ?", "DELETE FROM trigger_words WHERE docid = ?"} {
		for _, t := range old {
			if err := s.run(statement, t.Seq); err != nil {
				return false, err
			}
		}
	}
	seqs := make([]string, len(old))
	for i, t := range old {
		stub := store.Trigger{Seq: t.Seq, Received: t.Received, Pruned: true, Handling: store.Handling{Fate: t.Fate, Ticket: t.Ticket}}
		stub.ID, stub.Thread = t.ID, source.Thread{Source: t.Thread.Source, ID: t.Thread.ID}
		stub.Actor = source.Actor{ID: t.Actor.ID, Kind: t.Actor.Kind, Login: t.Actor.Login}
		if err := triggers.put(s, putTrigger, stub, t.threadRow, false); err != nil {
			return false, err
		}
		seqs[i] = strconv.FormatInt(t.Seq, 10)
	}
	return true, s.run(closeRuns, "["+strings.Join(seqs, ",")+"]")
}

// compactWords merges the index of words, which is what frees deleted ones.
func (s session) compactWords() (bool, error) {
	var pages, before, after int
	if err := s.get(&pages, fmt.Sprintf("SELECT count(*) FROM (SELECT 1 FROM trigger_words_segments LIMIT %d)", smallIndex)); err != nil {
		return false, err
	}
	command := fmt.Sprintf("merge=%d,2", stepPages)
	if pages < smallIndex {
		command = "optimize"
	}
	if err := s.get(&before, "SELECT total_changes()"); err != nil {
		return false, err
	}
	if _, err := s.exec("INSERT INTO trigger_words (trigger_words) VALUES (?)", command); err != nil {
		return false, err
	}
	// SQLite's sign that a merge found work is two changes or more.
	err := s.get(&after, "SELECT total_changes()")
	return pages == smallIndex && after-before >= 2, err
}

// transcripts returns the ids of the tickets that have something to prune.
func (s *Store) transcripts(ctx context.Context, before time.Time) ([]string, error) {
	return read(ctx, s, "ended tickets", func(tx session) (ids []string, err error) {
		err = tx.selectAll(&ids, `SELECT id FROM tickets INDEXED BY tickets_ended WHERE ending <> '' AND ended < ? AND (
			EXISTS (SELECT 1 FROM entries WHERE ticket = id AND role <> 'host') OR
			EXISTS (SELECT 1 FROM inputs WHERE ticket = id AND read = 1))`, bound(before))
		return ids, err
	})
}

// pruneTranscript leaves a ticket alone once it has resumed. What a worker would
// resume from goes last and at once, so that it never finds half a conversation.
func (s session) pruneTranscript(id string, before time.Time) (bool, error) {
	var ended bool
	if err := s.get(&ended, "SELECT ending <> '' AND coalesce(ended < ?, 0) FROM tickets WHERE id = ?", bound(before), id); err != nil || !ended {
		return false, err
	}
	for _, early := range []step{
		deleting("entries", "WHERE ticket = ?1 AND role <> 'host' AND seq < "+lastCheckpoint("?1"), id),
		deleting("inputs", "WHERE ticket = ? AND read = 1", id),
	} {
		if more, err := early(s); err != nil || more {
			return more, err
		}
	}
	_, err := s.exec("DELETE FROM entries WHERE ticket = ? AND role <> 'host'", id)
	return false, err
}

// vacuum cuts free pages off the file. The pragma frees one for each row read.
func (s session) vacuum() (bool, error) {
	freed := 0
	err := s.each(fmt.Sprintf("PRAGMA incremental_vacuum(%d)", stepPages), nil, func(*sql.Rows) error {
		freed++
		return nil
	})
	return freed == stepPages, err
}

// truncateLog empties the write-ahead log, which also shrinks the file. It would
// keep commits waiting behind a long reader, so it soon gives way to one.
func (s *Store) truncateLog(ctx context.Context) error {
	conn, err := s.writer.Connx(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx := session{ctx: ctx, conn: conn}
	defer tx.exec("PRAGMA busy_timeout = 5000") //nolint:errcheck // setting it touches no file, and can't fail
	_, err = tx.exec("PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}
