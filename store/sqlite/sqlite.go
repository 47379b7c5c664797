// Package sqlite keeps the engine's state in one SQLite file. Its [Store] is a
// [store.Store], with all the optional interfaces. It needs cgo.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/jmoiron/sqlx"
	"github.com/mattn/go-sqlite3"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

// Memory is the path of a private database that lasts until Close.
const Memory = ":memory:"

// Errors that callers branch on. Where a person can help, the error is also a
// [source.Fault] that says how.
var (
	// ErrLocked means that the database is already open for writing.
	ErrLocked = errors.New("another superagent is already using this database")
	// ErrNewer means that a later release has migrated the database.
	ErrNewer = errors.New("the database was written by a newer release")
	// ErrOlder is returned by OpenReadOnly for a database that awaits migration.
	ErrOlder = errors.New("the database has not been migrated to this release")
	// ErrForeign means that the file holds something else. It is left as it is.
	ErrForeign = errors.New("the file is not a Superagent database")
	// ErrFull means that there was no room for a write. Nothing that was
	// committed is lost, and the Store works again once there is room.
	ErrFull = errors.New("the disk is full")
	// ErrReadOnly is returned for a write to a Store from OpenReadOnly.
	ErrReadOnly = errors.New("the database is open for reading only")
	// ErrMandateChanged refuses a Change that would alter a ticket's Mandate.
	ErrMandateChanged = errors.New("a Mandate never changes")
)

const (
	readers = 3
	// Page caches are in KiB, and small: the system caches the file anyway.
	writerOptions = "mode=rw&_mutex=no&_sync=FULL&_txlock=immediate&_busy_timeout=5000&_cache_size=-1024&_stmt_cache_size=48"
	readerOptions = "mode=ro&_mutex=no&_busy_timeout=5000&_cache_size=-384&_stmt_cache_size=24"
	memoryName    = "file::memory:?_stmt_cache_size=64"
)

// Store is a SQLite database. It is safe for concurrent use, and queries on a
// file never wait for a Commit.
type Store struct {
	writer *sqlx.DB // one connection; nil when read-only
	reader *sqlx.DB // the writer itself, in memory
	lock   *flock.Flock
	spare  spare
}

var (
	_ store.Store    = (*Store)(nil)
	_ store.Searcher = (*Store)(nil)
	_ store.Pruner   = (*Store)(nil)
	_ store.Backuper = (*Store)(nil)
)

// Open opens the database at path for writing, or a new one in [Memory]. It
// creates the file and its directory for their owner alone, and migrates an
// older database after backing it up beside itself. Until Close, or the end of
// the process, another Open of the same file fails with [ErrLocked].
func Open(ctx context.Context, path string) (*Store, error) {
	return open(ctx, path, migrations(), Format)
}

// open opens a database for writing, at the given format.
func open(ctx context.Context, path string, steps fs.FS, format int64) (*Store, error) {
	s := &Store{}
	if err := s.start(ctx, path, steps, format); err != nil {
		_ = s.Close() // the first error is the one to act on
		return nil, fmt.Errorf("open database %s: %w", path, explainOpen(path, err))
	}
	return s, nil
}

func (s *Store) start(ctx context.Context, path string, steps fs.FS, format int64) error {
	if path == Memory {
		s.writer = pool(memoryName, 1)
		s.reader = s.writer
		return s.migrate(ctx, path, steps, format)
	}
	if err := checkPresent(path); err != nil {
		return err
	}
	path, err := create(path)
	if err != nil {
		return err
	}
	s.lock = flock.New(path+lockSuffix, flock.SetPermissions(0o600))
	switch locked, err := s.lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("lock: %w", err)
	case !locked:
		return source.Permanent(ErrLocked, "Stop it first, or give this one its own state_dir.")
	}
	if err := dropStaleLog(path); err != nil {
		return err
	}
	s.spare.keep(path)
	s.writer = pool(uri(path, writerOptions), 1)
	s.reader = pool(uri(path, readerOptions), readers)
	if err := s.migrate(ctx, path, steps, format); err != nil || format < Format {
		return err
	}
	return s.stampRestored(ctx)
}

// OpenReadOnly opens an existing database for queries and backups, whether or
// not a daemon is writing to it. A missing file is [fs.ErrNotExist].
func OpenReadOnly(ctx context.Context, path string) (*Store, error) {
	s := &Store{}
	if err := s.startReading(ctx, path); err != nil {
		_ = s.Close() // the first error is the one to act on
		return nil, fmt.Errorf("open database %s: %w", path, explainOpen(path, err))
	}
	return s, nil
}

func (s *Store) startReading(ctx context.Context, path string) error {
	if err := checkPresent(path); err != nil {
		return err
	}
	path, err := resolve(path)
	if err != nil {
		return err
	}
	s.reader = pool(uri(path, readerOptions), readers)
	found, err := formatOf(ctx, s.reader, Format)
	if errors.Is(explain(err), ErrFull) { // even a reader needs the log's index
		s.spare.keep(path)
		found, err = formatOf(ctx, s.reader, Format)
	}
	if err == nil && found < Format {
		return source.Permanent(ErrOlder, "Start superagent once to migrate it.")
	}
	return err
}

// Close releases the database and its lock. It is safe to repeat.
func (s *Store) Close() error {
	var errs []error
	// The last connection to close folds the log into the file, and only the
	// writer can.
	for _, db := range []*sqlx.DB{s.reader, s.writer} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	if s.lock != nil {
		errs = append(errs, s.lock.Unlock())
	}
	return errors.Join(errs...)
}

// create makes an empty private file unless there is one, and resolves path.
func create(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	// An existing file must not be opened here: closing it would drop every
	// lock that SQLite holds on it in this process.
	if err := reserve(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return resolve(path)
}

// reserve creates an empty private file, or fails if the name is taken.
func reserve(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// resolve returns an existing file's real name, so that every path to it leads
// to the same lock.
func resolve(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "", errors.New("it is a directory, not a file")
	}
	return filepath.Abs(path)
}

func uri(path, options string) string {
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: options}).String()
}

func pool(name string, size int) *sqlx.DB {
	db := sqlx.NewDb(sql.OpenDB(connector(name)), "sqlite3")
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

// connector opens connections to the database that it names.
type connector string

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Driver().Open(string(c)) }

func (connector) Driver() driver.Driver { return &sqlite3.SQLiteDriver{ConnectHook: registerFunctions} }
