package sqlite

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	// stampKey is the Setting that store.Backuper asks for.
	stampKey = "backup"
	// chunkSize is how many bytes of an attachment go into one row.
	chunkSize = 1 << 20
)

// stamp marks a fresh copy as a backup, and adds what attach writes, if that is set.
func stamp(ctx context.Context, path string, attach func(io.Writer) error) error {
	db := pool(uri(path, "mode=rw&_journal=OFF"), 1)
	defer db.Close()
	format, err := formatOf(ctx, db, math.MaxInt64)
	if err != nil {
		return err
	}
	return transact(ctx, db, func(tx *sqlx.Tx) error {
		w := &writer{tx: tx}
		if format > 1 { // format 1 has no Settings, and is known by its journal mode
			w.exec("REPLACE INTO settings (key, value) VALUES (?, ?)", stampKey, time.Now().UTC().Format(time.RFC3339))
		}
		if attach == nil {
			return w.err
		}
		w.exec("DROP TABLE IF EXISTS attachment")
		w.exec("CREATE TABLE attachment (seq INTEGER PRIMARY KEY, data BLOB NOT NULL)")
		chunks := bufio.NewWriterSize(chunkWriter{w}, chunkSize)
		if err := attach(chunks); err != nil {
			return err
		}
		return errors.Join(chunks.Flush(), w.err)
	})
}

type chunkWriter struct{ w *writer }

func (c chunkWriter) Write(p []byte) (int, error) {
	c.w.exec("INSERT INTO attachment (data) VALUES (?)", p)
	return len(p), c.w.err
}

type chunkReader struct {
	rows *sql.Rows
	rest []byte
}

func (c *chunkReader) Read(p []byte) (int, error) {
	for len(c.rest) == 0 {
		if !c.rows.Next() {
			if err := c.rows.Err(); err != nil {
				return 0, err
			}
			return 0, io.EOF
		}
		if err := c.rows.Scan(&c.rest); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.rest)
	c.rest = c.rest[n:]
	return n, nil
}

// TakeAttachment calls take with what [Store.BackupWith] attached, if the database
// is such a backup. The attachment is dropped once take has succeeded.
func (s *Store) TakeAttachment(ctx context.Context, take func(io.Reader) error) error {
	return s.write(ctx, "unpack the backup", func(w *writer) {
		if !w.get(new(int), "SELECT 1 FROM sqlite_schema WHERE name = 'attachment'") {
			return
		}
		rows, err := w.tx.QueryContext(ctx, "SELECT data FROM attachment ORDER BY seq")
		if err != nil {
			w.fail(err)
			return
		}
		w.fail(errors.Join(take(&chunkReader{rows: rows}), rows.Err(), rows.Close()))
		w.exec("DROP TABLE attachment")
	})
}

// dropStaleLog sets aside the write-ahead log of a database that a backup was
// copied over. SQLite would apply it to the backup.
func dropStaleLog(path string) error {
	if log, err := os.Stat(path + "-wal"); err != nil || log.Size() == 0 {
		return nil // there is none to set aside
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	const versionOffset, withoutLog = 18, 1 // in the file's header
	version := make([]byte, 1)
	if _, err := file.ReadAt(version, versionOffset); err != nil || version[0] != withoutLog {
		return nil // SQLite says what is wrong with it
	}
	return errors.Join(os.RemoveAll(path+"-shm"), os.Rename(path+"-wal", path+"-wal.replaced"))
}

// flagBackup notes that the file is a backup, which may be one of a release that
// stamped none. Only a backup has no write-ahead log, and it is about to get one.
func (s *Store) flagBackup(ctx context.Context) error {
	var mode string
	if err := s.writer.GetContext(ctx, &mode, "PRAGMA journal_mode"); err != nil || mode == "wal" {
		return err
	}
	_, err := s.writer.ExecContext(ctx, "PRAGMA user_version = 1")
	return err
}

// stampRestored stamps a database that was flagged as a backup, or that is an
// earlier copy of the one that was last used here.
func (s *Store) stampRestored(ctx context.Context) error {
	var flagged bool
	var generation int64
	err := s.writer.QueryRowContext(ctx, "SELECT (SELECT user_version FROM pragma_user_version), generation FROM engine").Scan(&flagged, &generation)
	if err != nil {
		return fmt.Errorf("read the generation: %w", err)
	}
	if last, _ := lastGeneration(s.lock.Path()); flagged || generation < last {
		err = s.write(ctx, "stamp the restored database", func(w *writer) {
			w.exec("INSERT OR IGNORE INTO settings (key, value) VALUES (?, 'unknown')", stampKey)
			w.exec("PRAGMA user_version = 0")
		})
	}
	if err == nil {
		s.noteGeneration(generation)
	}
	return err
}
