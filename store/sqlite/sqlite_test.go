package sqlite

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
	"github.com/superagent/superagent/store/storetest"
	"github.com/superagent/superagent/ticket"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "state", "superagent.db") }

func opened(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func openedReadOnly(t testing.TB, path string) *Store {
	t.Helper()
	s, err := OpenReadOnly(t.Context(), path)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// populated returns a Store with records of every kind, and its path.
func populated(t *testing.T) (*Store, string) {
	path := tempPath(t)
	s := opened(t, path)
	check(t, s.Commit(t.Context(), sample.Full()))
	return s, path
}

func dump(t *testing.T, s *Store) sample.Dump {
	t.Helper()
	d, err := sample.Read(t.Context(), s)
	check(t, err)
	return d
}

func holds(t *testing.T, s *Store, want sample.Dump) {
	t.Helper()
	if diff := cmp.Diff(want, dump(t, s), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("records (-want +got):\n%s", diff)
	}
}

func run(t testing.TB, s *Store, statement string) {
	t.Helper()
	_, err := s.writer.Exec(statement)
	check(t, err)
}

func stat(t testing.TB, path string) fs.FileInfo {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	return info
}

func TestConformance(t *testing.T) {
	t.Run("file", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store { return opened(t, tempPath(t)) })
	})
	t.Run("memory", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store { return opened(t, Memory) })
	})
}

func TestInSynctestBubble(t *testing.T) {
	for _, path := range []string{Memory, tempPath(t)} {
		synctest.Test(t, func(t *testing.T) {
			s := opened(t, path)
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() {
					time.Sleep(1000 * time.Hour)
					_, err := s.Tickets(t.Context(), store.TicketQuery{Waiting: true})
					if err := errors.Join(err, s.Commit(t.Context(), store.Change{Versions: []store.Version{{Time: time.Now()}}})); err != nil {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			if n := len(dump(t, s).Versions); n != 8 {
				t.Errorf("%s holds %d versions, want 8", path, n)
			}
		})
	}
}

func TestDurableSettings(t *testing.T) {
	s := opened(t, tempPath(t))
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "auto_vacuum": "2"} {
		var got string
		if check(t, s.writer.Get(&got, "PRAGMA "+pragma)); got != want {
			t.Errorf("%s is %s, want %s", pragma, got, want)
		}
	}
}

func TestPrivateFiles(t *testing.T) {
	s, path := populated(t)
	if mode := stat(t, filepath.Dir(path)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the directory has the mode %o", mode)
	}
	for range 2 {
		check(t, s.Commit(t.Context(), store.Change{Paused: new(true)}))
		for _, suffix := range []string{"", "-wal", "-shm", ".lock"} {
			if mode := stat(t, path+suffix).Mode().Perm(); mode != 0o600 {
				t.Errorf("%s has the mode %o", path+suffix, mode)
			}
		}
		check(t, s.Close())
		check(t, os.Chmod(path, 0o644)) // as after a careless restore
		s = opened(t, path)
	}
}

func TestSecondWriterIsRefused(t *testing.T) {
	s, path := populated(t)
	link := filepath.Join(t.TempDir(), "link.db")
	check(t, os.Symlink(path, link))
	for _, name := range []string{path, link} {
		_, err := Open(t.Context(), name)
		wantError(t, err, ErrLocked)
		if text := source.Explain(err); !strings.Contains(text, name) || !strings.Contains(text, "Stop it") {
			t.Errorf("the message %q should give the path and the fix", text)
		}
	}
	wantError(t, MigrateDown(t.Context(), path, 0), ErrLocked)
	want := dump(t, s)
	check(t, s.Close())
	holds(t, opened(t, path), want)
}

func TestOddPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"a b/c?mode=ro#d%41&e.db", "状态/'\"\\\n.db", "file:x.db", "./:memory:"} {
		s := opened(t, path)
		check(t, s.Commit(t.Context(), sample.Full()))
		check(t, s.Backup(t.Context(), path+" copy"))
		want := dump(t, s)
		check(t, s.Close())
		if stat(t, path).Size() == 0 {
			t.Errorf("%q is empty: the data went elsewhere", path)
		}
		holds(t, openedReadOnly(t, path), want)
		holds(t, openedReadOnly(t, path+" copy"), want)
	}
	for _, path := range []string{"", "."} {
		if _, err := Open(t.Context(), path); err == nil {
			t.Errorf("Open(%q) succeeded", path)
		}
	}
}

func TestReadOnly(t *testing.T) {
	s, path := populated(t)
	r := openedReadOnly(t, path)
	holds(t, r, dump(t, s))
	check(t, s.Commit(t.Context(), store.Change{Paused: new(false)}))
	holds(t, r, dump(t, s))
	wantError(t, r.Commit(t.Context(), store.Change{}), ErrReadOnly)
	_, err := r.Claim(t.Context())
	wantError(t, err, ErrReadOnly)
	wantError(t, r.Prune(t.Context(), store.Retention{}), ErrReadOnly)

	_, err = OpenReadOnly(t.Context(), path+".missing")
	wantError(t, err, fs.ErrNotExist)
	_, err = os.Stat(path + ".missing")
	wantError(t, err, fs.ErrNotExist)
}

func TestRefusedFilesAreLeftAlone(t *testing.T) {
	text, other := filepath.Join(t.TempDir(), "notes"), filepath.Join(t.TempDir(), "other.db")
	check(t, os.WriteFile(text, bytes.Repeat([]byte("notes\n"), 100), 0o600))
	db := pool(other, 1)
	db.MustExec("CREATE TABLE goose_db_version (version_id); INSERT INTO goose_db_version VALUES (1)")
	check(t, db.Close())
	s, newer := populated(t)
	run(t, s, "INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)")
	check(t, s.Close())

	for path, want := range map[string]error{text: ErrForeign, other: ErrForeign, newer: ErrNewer} {
		before, err := os.ReadFile(path)
		check(t, err)
		_, err = Open(t.Context(), path)
		wantError(t, err, want)
		_, err = OpenReadOnly(t.Context(), path)
		wantError(t, err, want)
		wantError(t, MigrateDown(t.Context(), path, 0), want)
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s was changed", path)
		}
	}
}

func TestMandateNeverChanges(t *testing.T) {
	s, _ := populated(t)
	want := dump(t, s)
	c := store.Change{Tickets: sample.Full().Tickets}
	c.Tickets[1].Mandate.Addressed = false
	wantError(t, s.Commit(t.Context(), c), ErrMandateChanged)
	holds(t, s, want)
}

func TestBadInputIsNamed(t *testing.T) {
	s := opened(t, Memory)
	_, idsAlone := s.Triggers(t.Context(), store.TriggerQuery{IDs: []string{"a"}})
	_, long := s.SearchThreads(t.Context(), strings.Repeat("a", maxSearch+1), store.Page{})
	for want, err := range map[string]error{
		"no identity: NOT NULL constraint failed: tickets.id": s.Commit(t.Context(), store.Change{Tickets: []store.Ticket{{}}}),
		"needs a Source":    idsAlone,
		"the limit is 4096": long,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q in it", err, want)
		}
	}
}

func TestEveryTextKeepsAnyBytes(t *testing.T) {
	s := opened(t, Memory)
	c := sample.Full()
	c.Decisions[0].Candidate.History[0].Text = "\xff\"\n\\"
	c.Entries[0].State = []byte("{not JSON \xff")
	check(t, s.Commit(t.Context(), c))
	got := dump(t, s)
	if text := got.Decisions[0].Candidate.History[0].Text; text != c.Decisions[0].Candidate.History[0].Text || !bytes.Equal(got.Entries[0].State, c.Entries[0].State) {
		t.Errorf("got %q and %q", text, got.Entries[0].State)
	}
}

func TestGenerationOutlivesTheProcess(t *testing.T) {
	s, path := populated(t)
	first, err := s.Claim(t.Context())
	check(t, err)
	check(t, s.Close())
	s = opened(t, path)
	check(t, s.Commit(t.Context(), store.Change{Generation: first}))
	_, err = s.Claim(t.Context())
	check(t, err)
	wantError(t, s.Commit(t.Context(), store.Change{Generation: first}), store.ErrReplaced)
}

// The query is the one in docs/storage.md.
func TestDocumentedQuery(t *testing.T) {
	s := opened(t, Memory)
	check(t, s.Commit(t.Context(), intake(0, 5)))
	var got [5]string
	check(t, s.reader.QueryRow("SELECT datetime(received / 1e9, 'unixepoch'), thread_id, actor_login, fate, reason FROM triggers ORDER BY seq DESC LIMIT 20").
		Scan(&got[0], &got[1], &got[2], &got[3], &got[4]))
	if want := [5]string{"2026-03-14 09:28:32", "acme/kiln#10", "mira-k", "refused", "the sender is not listed"}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzSearch checks that any text is stored, is found by itself, and is never
// taken for query syntax.
func FuzzSearch(f *testing.F) {
	for _, seed := range []string{`a" OR "b`, "NEAR/2 -x ^y*", "登录", "\x00a\x00", "\xffİ", "ab", "_", strings.Repeat("a b1 ", 700)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > maxSearch {
			t.Skip()
		}
		s := opened(t, Memory)
		check(t, s.Commit(t.Context(), store.Change{
			Triggers: []store.Trigger{{Trigger: source.Trigger{ID: "a", Thread: source.Thread{ID: "1"}, Text: text}}},
			Tickets:  []store.Ticket{{Ticket: ticket.Ticket{ID: "t", Title: text}}},
		}))
		foundThreads, err := s.SearchThreads(t.Context(), text, store.Page{Limit: 1})
		check(t, err)
		foundTickets, err := s.SearchTickets(t.Context(), text, store.TicketQuery{})
		check(t, err)
		if len(foundTickets) != 1 || foundTickets[0].Title != text || len(foundThreads) != 1 && words(text) != "" {
			t.Errorf("found %d tickets and %d Threads", len(foundTickets), len(foundThreads))
		}
	})
}
