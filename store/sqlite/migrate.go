package sqlite

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/mattn/go-sqlite3"
	"github.com/pressly/goose/v3"

	"github.com/superagent/superagent/source"
)

// Format is the number of the database format that this release uses.
const Format = 2

// applicationID marks a SQLite file as ours. It reads "SupA".
const applicationID = 0x53757041

//go:embed migrations/*.sql
var embedded embed.FS

func migrations() fs.FS {
	steps, _ := fs.Sub(embedded, "migrations") // the name is valid
	return steps
}

// registerFunctions gives a connection the functions that migrations call.
func registerFunctions(conn *sqlite3.SQLiteConn) error {
	return errors.Join(
		conn.RegisterFunc("rfc3339", rfc3339, true),
		conn.RegisterFunc("column_time", columnTime, true),
		conn.RegisterFunc("grams", grams, true),
		conn.RegisterFunc("words", words, true),
		conn.RegisterFunc("fold", fold, true))
}

// rfc3339 returns a time of format 1 as JSON has it, or NULL for the zero time.
// Format 1 keeps Unix nanoseconds, or a blob where those can't hold the time.
func rfc3339(column any) (any, error) {
	var t time.Time
	switch value := column.(type) {
	case int64:
		t = time.Unix(0, value)
	case []byte:
		if value == nil {
			return nil, nil
		}
		if err := t.UnmarshalBinary(value); err != nil {
			return nil, err
		}
	}
	return clamp(t, firstInJSON, lastInJSON).Format(time.RFC3339Nano), nil
}

// formatOf returns a database's format, which is 0 when it is empty. It
// refuses a format above known and another program's file, and writes nothing.
func formatOf(ctx context.Context, db *sqlx.DB, known int64) (int64, error) {
	var id, tables, versioned, format int64
	err := db.QueryRowContext(ctx, `
		SELECT (SELECT application_id FROM pragma_application_id), count(*),
		       count(*) FILTER (WHERE name = 'goose_db_version')
		FROM sqlite_schema`).Scan(&id, &tables, &versioned)
	switch {
	case err != nil:
		return 0, err
	case id != applicationID && (id != 0 || tables > 0):
		return 0, foreign()
	case versioned == 0:
		return 0, nil
	}
	if err := db.GetContext(ctx, &format, "SELECT coalesce(max(version_id), 0) FROM goose_db_version"); err != nil {
		return 0, err
	}
	if format > known {
		return 0, source.Permanent(fmt.Errorf("%w (format %d; this release reads up to %d)", ErrNewer, format, known),
			"Upgrade superagent, or restore the backup that was made before the migration.")
	}
	return format, nil
}

// migrate takes the database up or down to format.
func (s *Store) migrate(ctx context.Context, path string, steps fs.FS, format int64) error {
	known := max(format, Format)
	found, err := formatOf(ctx, s.writer, known)
	if err != nil {
		return err
	}
	if found > 0 && path != Memory {
		if err := s.flagBackup(ctx); err != nil {
			return err
		}
	}
	if err := s.configure(ctx, path, found == 0); err != nil {
		return err
	}
	if found == format {
		return nil
	}
	if found > 0 {
		if err := s.backUpBeside(ctx, path, found); err != nil {
			return fmt.Errorf("before migrating: %w", err)
		}
	}
	if format < found {
		return s.write(ctx, fmt.Sprintf("migrate from format %d to %d", found, format), func(w *writer) { w.downgrade(format) })
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.writer.DB, steps, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return fmt.Errorf("read migrations: %w", err)
	}
	// An ended context would make database/sql drop the connection, and with it
	// what configure set.
	if _, err := provider.UpTo(context.WithoutCancel(ctx), format); err != nil {
		return fmt.Errorf("migrate from format %d to %d: %w", found, format, err)
	}
	return nil
}

// configure sets what may only be set once the file is known to be ours.
func (s *Store) configure(ctx context.Context, path string, empty bool) error {
	pragmas := "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 16777216;"
	if empty {
		pragmas = fmt.Sprintf("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA application_id = %d; %s", applicationID, pragmas)
	}
	if path != Memory {
		// SQLite gives the files that it adds later the mode of the first.
		for _, suffix := range []string{"", "-wal", "-shm"} {
			if err := os.Chmod(path+suffix, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	_, err := s.writer.ExecContext(ctx, pragmas)
	return err
}

// backUpBeside backs up to the first free name of the form PATH.format1.1.bak.
func (s *Store) backUpBeside(ctx context.Context, path string, format int64) error {
	for n := 1; ; n++ {
		if err := s.Backup(ctx, fmt.Sprintf("%s.format%d.%d.bak", path, format, n)); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}
