package sqlite

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"github.com/superagent/superagent/source"
)

// Format is the number of the database format that this release uses.
const Format = 1

// applicationID marks a SQLite file as ours. It reads "SupA".
const applicationID = 0x53757041

//go:embed migrations/*.sql
var embedded embed.FS

func migrations() fs.FS {
	steps, _ := fs.Sub(embedded, "migrations") // the name is valid
	return steps
}

// MigrateDown takes the database at path back to an earlier format, for an
// earlier release to use. It backs the database up beside itself first, since
// what the earlier format can't hold is dropped: format 0 holds nothing. It
// fails with [ErrLocked] while the database is open for writing.
func MigrateDown(ctx context.Context, path string, format int64) error {
	if format < 0 || format >= Format {
		return fmt.Errorf("migrate %s down: format %d is not before this release's, which is %d", path, format, Format)
	}
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("migrate down: %w", err)
	}
	s, err := open(ctx, path, migrations(), format)
	if err != nil {
		return err
	}
	return s.Close()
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
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.writer.DB, steps, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return fmt.Errorf("read migrations: %w", err)
	}
	move := provider.UpTo
	if format < found {
		move = provider.DownTo
	}
	// An ended context would make database/sql drop the connection, and with it
	// what configure set.
	if _, err := move(context.WithoutCancel(ctx), format); err != nil {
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
