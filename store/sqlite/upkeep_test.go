package sqlite

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
	"github.com/superagent/superagent/ticket"
)

func sound(t *testing.T, s *Store) {
	t.Helper()
	var verdict string
	if check(t, s.writer.Get(&verdict, "PRAGMA integrity_check")); verdict != "ok" {
		t.Errorf("integrity check: %s", verdict)
	}
	run(t, s, "INSERT INTO words (words) VALUES ('integrity-check')")
}

func TestPruneReturnsSpace(t *testing.T) {
	path := tempPath(t)
	s := opened(t, path)
	empty := stat(t, path+"-wal").Size()
	for n := range 8 {
		c := intake(n, 1)
		c.Tickets = []store.Ticket{{Ticket: ticket.Ticket{ID: "t", End: ticket.Merged, Ended: sample.Epoch}}}
		for i, trigger := range c.Triggers {
			c.Triggers[i].Text = loadText(n*batchSize+i, 150)
			c.Entries = append(c.Entries, ticket.Entry{Ticket: "t", Text: trigger.Text, Checkpoint: i == 90})
			c.Decisions = append(c.Decisions, store.Decision{ID: trigger.ID, Time: trigger.Time})
		}
		check(t, s.Commit(t.Context(), c))
	}
	check(t, s.Prune(t.Context(), store.Retention{}))
	before := stat(t, path).Size() - empty
	check(t, s.Prune(t.Context(), store.Retention{Triggers: loadTime(1e6), Transcripts: loadTime(1e6)}))
	if after := stat(t, path).Size() + stat(t, path+"-wal").Size() - empty; after > before/6 {
		t.Errorf("%d bytes became %d", before, after)
	}
	d := dump(t, s)
	if len(d.Triggers) != 800 || !d.Triggers[799].Pruned || len(d.Entries)+len(d.Decisions) != 0 {
		t.Errorf("left %d Triggers, %d entries and %d Decisions", len(d.Triggers), len(d.Entries), len(d.Decisions))
	}
	sound(t, s)
}

func TestEndedContext(t *testing.T) {
	s := opened(t, Memory)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, s.Commit(ctx, sample.Full()), context.Canceled)
	wantError(t, s.Prune(ctx, store.Retention{}), context.Canceled)
	_, err := s.State(ctx)
	wantError(t, err, context.Canceled)
	holds(t, s, sample.Dump{})
}

func TestFullDisk(t *testing.T) {
	s, path := populated(t)
	check(t, s.Prune(t.Context(), store.Retention{})) // which leaves no free page
	var pages int
	check(t, s.writer.Get(&pages, "PRAGMA page_count"))
	// Each step of room makes the same Change fail at a later point.
	want, refusals := dump(t, s), 0
	for ; ; refusals++ {
		run(t, s, fmt.Sprint("PRAGMA max_page_count = ", pages+2*refusals))
		err := s.Commit(t.Context(), intake(0, 1))
		if err == nil {
			break
		}
		wantError(t, err, ErrFull)
		if source.IsPermanent(err) || !strings.Contains(source.Explain(err), "Free some space") {
			t.Errorf("%q should invite a retry and give the fix", source.Explain(err))
		}
		holds(t, s, want)
	}
	got := dump(t, s)
	if refusals == 0 || len(got.Triggers) != len(want.Triggers)+batchSize {
		t.Errorf("after %d refusals there are %d Triggers", refusals, len(got.Triggers))
	}
	sound(t, s)
	check(t, s.Close())
	holds(t, opened(t, path), got)
}

func TestBackupWhileCommitting(t *testing.T) {
	path, dir := tempPath(t), t.TempDir()
	s := opened(t, path)
	check(t, s.Commit(t.Context(), intake(0, 5)))
	done := make(chan error, 1)
	go func() {
		var err error
		for n := 1; n < 6 && err == nil; n++ {
			err = s.Commit(t.Context(), intake(n, 5))
		}
		done <- err
	}()
	for i, from := range []*Store{s, openedReadOnly(t, path)} {
		to := filepath.Join(dir, fmt.Sprint(i))
		check(t, from.Backup(t.Context(), to))
		wantError(t, from.Backup(t.Context(), to), fs.ErrExist)
		if mode := stat(t, to).Mode().Perm(); mode != 0o600 {
			t.Errorf("the backup has the mode %o", mode)
		}
		restored := opened(t, to)
		d := dump(t, restored)
		if n := len(d.Triggers); n == 0 || int64(n) != d.Tallies[0].Count {
			t.Errorf("the backup has %d Triggers and the tallies %v", n, d.Tallies)
		}
		var vacuum int
		if check(t, restored.writer.Get(&vacuum, "PRAGMA auto_vacuum")); vacuum != 2 {
			t.Error("the restored database can't return space")
		}
		sound(t, restored)
	}
	check(t, <-done)
	if left, _ := filepath.Glob(filepath.Join(dir, "*partial*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

// withMigration returns the migrations, followed by a further one.
func withMigration(t *testing.T, up string) fs.FS {
	steps := fstest.MapFS{fmt.Sprint(Format+1, "_next.sql"): {Data: []byte("-- +goose Up\n" + up + "\n-- +goose Down\nDROP TABLE next;\n")}}
	names, err := fs.Glob(migrations(), "*.sql")
	check(t, err)
	if len(names) != Format {
		t.Fatalf("there are %d migrations, and Format is %d", len(names), Format)
	}
	for _, name := range names {
		data, err := fs.ReadFile(migrations(), name)
		check(t, err)
		steps[name] = &fstest.MapFile{Data: data}
	}
	return steps
}

func backupName(path string, n int) string { return fmt.Sprintf("%s.format%d.%d.bak", path, Format, n) }

func TestMigrationBacksUpFirst(t *testing.T) {
	s, path := populated(t)
	want := dump(t, s)
	check(t, s.Close())
	check(t, opened(t, path).Close())
	_, err := os.Stat(backupName(path, 1))
	wantError(t, err, fs.ErrNotExist)

	if _, err := open(t.Context(), path, withMigration(t, "DELETE FROM entries;\nnonsense;"), Format+1); err == nil {
		t.Fatal("a broken migration succeeded")
	}
	holds(t, openedReadOnly(t, path), want)

	s, err = open(t.Context(), path, withMigration(t, "CREATE TABLE next (x);"), Format+1)
	check(t, err)
	holds(t, s, want)
	check(t, s.Close())
	holds(t, opened(t, backupName(path, 2)), want)
	_, err = Open(t.Context(), path)
	wantError(t, err, ErrNewer)
}

func TestMigrateDown(t *testing.T) {
	s, path := populated(t)
	want := dump(t, s)
	check(t, s.Close())
	if MigrateDown(t.Context(), path, Format) == nil || MigrateDown(t.Context(), path, -1) == nil {
		t.Error("migrated down to a format that is not an earlier one")
	}
	wantError(t, MigrateDown(t.Context(), path+".missing", 0), fs.ErrNotExist)
	check(t, MigrateDown(t.Context(), path, 0))
	_, err := OpenReadOnly(t.Context(), path)
	wantError(t, err, ErrOlder)
	holds(t, opened(t, path), sample.Dump{})
	holds(t, opened(t, backupName(path, 1)), want)
}
