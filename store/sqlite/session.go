package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/jmoiron/sqlx"

	"github.com/superagent/superagent/source"
)

// session is one connection, held for one transaction. Its statements are
// short and run without a context, for which the driver would start a goroutine
// each. The caller's context is looked at between rows instead.
type session struct {
	ctx  context.Context
	conn *sqlx.Conn
	// grown names the full-text indexes that a Change has added to.
	grown map[string]bool
}

func (s session) exec(statement string, args ...any) (sql.Result, error) {
	return s.conn.ExecContext(context.Background(), statement, args...)
}

// run is a faster exec, for a statement that returns no rows and for values that
// are each a [driver.Value].
func (s session) run(statement string, values ...any) error {
	return s.runArgs(statement, arguments(make([]driver.NamedValue, 0, len(values)), values))
}

func arguments(args []driver.NamedValue, values []any) []driver.NamedValue {
	for _, v := range values {
		args = append(args, driver.NamedValue{Ordinal: len(args) + 1, Value: v})
	}
	return args
}

// runArgs spares database/sql's copy of the arguments. It asks for a query,
// which the driver binds and steps in one call into C, whereas an Exec takes a
// call for each argument.
func (s session) runArgs(statement string, args []driver.NamedValue) error {
	return s.conn.Raw(func(conn any) error {
		queryer, ok := conn.(driver.QueryerContext)
		if !ok {
			return errors.ErrUnsupported
		}
		rows, err := queryer.QueryContext(context.Background(), statement, args)
		if err != nil {
			return err
		}
		if err := rows.Next(nil); !errors.Is(err, io.EOF) {
			return errors.Join(err, rows.Close())
		}
		return rows.Close()
	})
}

// change runs a statement and returns the number of rows that it changed.
func (s session) change(statement string, args ...any) (int64, error) {
	result, err := s.exec(statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s session) get(dest any, statement string, args ...any) error {
	return s.conn.GetContext(context.Background(), dest, statement, args...)
}

func (s session) selectAll(dest any, statement string, args ...any) error {
	return s.conn.SelectContext(context.Background(), dest, statement, args...)
}

// each calls f for every row.
func (s session) each(statement string, args []any, f func(*sql.Rows) error) error {
	rows, err := s.conn.QueryContext(context.Background(), statement, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := errors.Join(s.ctx.Err(), f(rows)); err != nil {
			return err
		}
	}
	return rows.Err()
}

// transact runs f in a transaction, which begin starts.
func transact(ctx context.Context, db *sqlx.DB, begin string, f func(session) error) error {
	conn, err := db.Connx(ctx)
	if err != nil {
		return explain(err)
	}
	defer conn.Close()
	s := session{ctx: ctx, conn: conn}
	if _, err := s.exec(begin); err != nil {
		return explain(err)
	}
	done := false
	defer func() {
		if !done {
			_, _ = s.exec("ROLLBACK") // fails only where SQLite has rolled back already
		}
	}()
	if err = f(s); err == nil {
		_, err = s.exec("COMMIT")
	}
	done = err == nil
	return explain(err)
}

func (s *Store) write(ctx context.Context, f func(session) error) error {
	if s.writer == nil {
		return source.Permanent(ErrReadOnly, "")
	}
	return transact(ctx, s.writer, "BEGIN IMMEDIATE", f)
}

// read runs f on one snapshot of the database.
func read[T any](ctx context.Context, s *Store, subject string, f func(session) (T, error)) (T, error) {
	var result, none T
	err := transact(ctx, s.reader, "BEGIN", func(tx session) (err error) {
		result, err = f(tx)
		return err
	})
	if err != nil {
		return none, fmt.Errorf("read %s: %w", subject, err)
	}
	return result, nil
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
	case code == resultNotADatabase:
		return foreign()
	case code == resultCorrupt:
		return source.Permanent(err, "The database is damaged: restore a backup.")
	}
	return err
}

func foreign() error {
	return source.Permanent(ErrForeign, "Move the file away, or choose another state_dir.")
}
