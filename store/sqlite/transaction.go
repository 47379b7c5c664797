package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"syscall"

	"github.com/jmoiron/sqlx"

	"github.com/superagent/superagent/source"
)

// transact runs f in a transaction. ctx ends only the wait for a connection, so
// that the outcome is never unknown.
func transact(ctx context.Context, db *sqlx.DB, f func(*sqlx.Tx) error) error {
	conn, err := db.Connx(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx, err := conn.BeginTxx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only when the transaction has ended
	if err := f(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// read runs f on one snapshot of the database.
func read[T any](ctx context.Context, s *Store, subject string, f func(*sqlx.Tx) (T, error)) (T, error) {
	var result T
	err := transact(ctx, s.reader, func(tx *sqlx.Tx) (err error) {
		result, err = f(tx)
		return err
	})
	if err != nil {
		return result, fmt.Errorf("read %s: %w", subject, explain(err))
	}
	return result, nil
}

// write runs f in a transaction, and commits it unless one of its statements failed.
func (s *Store) write(ctx context.Context, operation string, f func(*writer)) error {
	if s.writer == nil {
		return fmt.Errorf("%s: %w", operation, source.Permanent(ErrReadOnly, ""))
	}
	err := s.withRoom(ctx, func() error {
		return transact(ctx, s.writer, func(tx *sqlx.Tx) error {
			w := &writer{tx: tx, words: map[int64]string{}}
			f(w)
			w.saveWords()
			return w.err
		})
	})
	if err != nil {
		return fmt.Errorf("%s: %w", operation, explain(err))
	}
	return nil
}

// writer runs the statements of one transaction. After an error it runs no more,
// since SQLite may have rolled back already.
type writer struct {
	tx  *sqlx.Tx
	err error
	// words are the changes to the full-text index, by docid. An empty one deletes.
	words map[int64]string
}

// exec returns the number of rows that a statement changed.
func (w *writer) exec(statement string, args ...any) (rows int64) {
	if w.err != nil {
		return 0
	}
	result, err := w.tx.Exec(statement, args...)
	if err != nil {
		w.err = err
		return 0
	}
	rows, w.err = result.RowsAffected()
	return rows
}

// get reads the first row of a statement, and reports whether there was one.
func (w *writer) get(dest any, statement string, args ...any) bool {
	if w.err != nil {
		return false
	}
	err := w.tx.Get(dest, statement, args...)
	if !errors.Is(err, sql.ErrNoRows) {
		w.err = err
	}
	return err == nil
}

func (w *writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// SQLite's result codes.
const (
	resultCorrupt      = 11
	resultFull         = 13
	resultConstraint   = 19
	resultNotADatabase = 26
)

// explain adds the cause and the fix to the failures that a person can cure.
func explain(err error) error {
	if _, explained := source.FaultOf(err); err == nil || explained {
		return err
	}
	switch code, errno := resultOf(err); {
	case code == resultFull, errno == syscall.ENOSPC, errno == syscall.EDQUOT, errors.Is(err, syscall.ENOSPC):
		return &source.Fault{Err: fmt.Errorf("%w (%w)", ErrFull, err), Fix: "Free some space; nothing that was saved is lost."}
	case code == resultConstraint:
		return source.Permanent(fmt.Errorf("a record has no identity: %w", err), "")
	case code == resultNotADatabase:
		return foreign()
	case code == resultCorrupt:
		return damaged(err)
	}
	return err
}

func foreign() error {
	return source.Permanent(ErrForeign, "Move the file away, or choose another state_dir.")
}
