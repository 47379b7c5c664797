package sqlite_test

import (
	"bytes"
	"database/sql"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	succeed(t, err)
	succeed(t, os.WriteFile(to, content, 0o600))
}

// start opens and claims a database as a daemon does, and reports whether it is stamped.
func start(t *testing.T, path string) (db *sqlite.Store, stamped bool) {
	t.Helper()
	db, err := sqlite.Open(t.Context(), path)
	succeed(t, err)
	t.Cleanup(func() { _ = db.Close() })
	state, err := db.State(t.Context())
	succeed(t, err)
	generation, err := db.Claim(t.Context())
	succeed(t, err)
	succeed(t, db.Commit(t.Context(), store.Change{Generation: generation, Settings: []store.Setting{{Key: "backup"}}}))
	return db, slices.ContainsFunc(state.Settings, func(s store.Setting) bool { return s.Key == "backup" })
}

func TestEveryKindOfBackupIsKnownOnce(t *testing.T) {
	t.Parallel()
	for name, backUp := range map[string]func(t *testing.T, db *sqlite.Store, path, to string){
		"stamped": func(t *testing.T, db *sqlite.Store, _, to string) { succeed(t, db.Backup(t.Context(), to)) },
		"of the last release": func(t *testing.T, db *sqlite.Store, path, to string) {
			succeed(t, db.Close())
			succeed(t, sqlite.MigrateDown(t.Context(), path, 1))
			old, err := sql.Open("sqlite3", path)
			succeed(t, err)
			_, err = old.ExecContext(t.Context(), "VACUUM INTO ?", to)
			succeed(t, errors.Join(err, old.Close(), os.Remove(path+".lock"), os.Remove(path)))
		},
		"a plain copy": func(t *testing.T, db *sqlite.Store, path, to string) {
			succeed(t, db.Close())
			copyFile(t, path, to)
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "superagent.db")
			db, stamped := start(t, path)
			backUp(t, db, path, path+".copy")
			succeed(t, db.Close())
			db, stampedLater := start(t, path)
			if stamped || stampedLater {
				t.Error("the database itself is taken for a backup")
			}
			succeed(t, db.Close())
			copyFile(t, path+".copy", path)
			for _, want := range []bool{true, false} {
				db, stamped = start(t, path)
				if stamped != want {
					t.Errorf("stamped is %t, want %t", stamped, want)
				}
				succeed(t, db.Close())
			}
		})
	}
}

func TestABackupBringsItsAttachmentAndShedsAStaleLog(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	db, _ := start(t, filepath.Join(dir, "first.db"))
	path := filepath.Join(dir, "second.db")
	attached := bytes.Repeat([]byte("commits "), 300_000)
	succeed(t, db.BackupWith(t.Context(), path, func(w io.Writer) error {
		_, err := io.Copy(w, io.LimitReader(bytes.NewReader(attached), 1<<30))
		return err
	}))
	copyFile(t, filepath.Join(dir, "first.db-wal"), path+"-wal")

	restored, stamped := start(t, path)
	succeed(t, restored.Check(t.Context()))
	if restored.TakeAttachment(t.Context(), func(io.Reader) error { return io.ErrShortWrite }) == nil {
		t.Error("a failure to unpack was swallowed")
	}
	var taken bytes.Buffer
	for range 2 {
		succeed(t, restored.TakeAttachment(t.Context(), func(r io.Reader) error {
			_, err := taken.ReadFrom(r)
			return err
		}))
	}
	if !stamped || !bytes.Equal(taken.Bytes(), attached) {
		t.Errorf("stamped is %t, and %d of %d bytes came back", stamped, taken.Len(), len(attached))
	}
}

func TestALostDatabaseIsNotMadeAnew(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "superagent.db")
	db, _ := start(t, path)
	succeed(t, db.Close())
	for _, lose := range []func() error{func() error { return os.Truncate(path, 0) }, func() error { return os.Remove(path) }} {
		succeed(t, lose())
		if _, err := sqlite.Open(t.Context(), path); !errors.Is(err, sqlite.ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
	succeed(t, os.Remove(path+".lock"))
	start(t, path)
}
