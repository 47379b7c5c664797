package bench

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

const batchSize = 100

// event returns the nth of a stream of GitHub comments. Each Thread gets ten of
// them, in five bursts, and one sender in five is listed.
func event(n int) source.Trigger {
	number := n/1000*100 + n/2%100 + 1
	url := fmt.Sprintf("https://github.example/acme/kiln/issues/%d", number)
	who := fmt.Sprint("user", n%50)
	return source.Trigger{
		ID: fmt.Sprint("comment:", 2_000_000_000+n), Kind: source.Message, Scope: source.ScopeComments, Time: time.Now(),
		Actor: source.Actor{ID: fmt.Sprint(1000 + n%50), Kind: source.Person, Login: who, Email: who + "@users.noreply.github.example"},
		Thread: source.Thread{
			Source: "github", ID: fmt.Sprint("acme/kiln#", number), Title: fmt.Sprintf("The kiln %d runs cold", number), URL: url, Author: "1000", Repository: "acme/kiln",
		},
		Ref: fmt.Sprint("comment:", 2_000_000_000+n), URL: fmt.Sprintf("%s#issuecomment-%d", url, 2_000_000_000+n),
		Text: fmt.Sprintf("Firing %d ended early again. ", n) + strings.Repeat("The glaze came out dull, and the log shows the heat falling. ", 4),
	}
}

func events(from int) []source.Trigger {
	batch := make([]source.Trigger, batchSize)
	for i := range batch {
		batch[i] = event(from + i)
	}
	return batch
}

// intake returns a running engine's Put, on the database at path.
func intake(t *testing.T, path string) func([]source.Trigger) time.Duration {
	db := e2e.Must(sqlite.Open(t.Context(), path))(t)
	t.Cleanup(func() { _ = db.Close() })
	feed := source.NewFeed("github")
	var listed []string
	for i := range 10 {
		listed = append(listed, fmt.Sprint("user", 5*i))
	}
	superagenttest.Start(t, superagent.Config{
		Store: db, Sources: []source.Source{feed}, Policy: policy.Policy{Sources: map[string]policy.Access{"github": {Allow: listed}}},
		Executor: ticket.ExecutorFunc(func(context.Context, ticket.Assignment, ticket.Host) error { return nil }),
	})
	return func(batch []source.Trigger) time.Duration {
		return timed(func() { check(t, feed.Put(t.Context(), batch...)) })
	}
}

func TestIntake(t *testing.T) {
	measuring(t)
	put := intake(t, filepath.Join(t.TempDir(), "superagent.db"))
	raw := e2e.Must(sql.Open("sqlite3", filepath.Join(t.TempDir(), "raw.db")+"?_journal=WAL&_sync=FULL"))(t)
	defer raw.Close()
	raw.SetMaxOpenConns(1)
	e2e.Must(raw.Exec(`CREATE TABLE raw (id, kind, scope, addressed, time, actor, actor_kind, login, email, source, thread, title, thread_url, author, repository, ref, url, text)`))(t)
	insert := e2e.Must(raw.Prepare(`INSERT INTO raw VALUES (?` + strings.Repeat(", ?", 17) + `)`))(t)
	defer insert.Close()

	const batches = 1000
	var ours, theirs time.Duration
	for n := range batches {
		batch := events(n * batchSize)
		ours += put(batch)
		theirs += timed(func() {
			tx := e2e.Must(raw.Begin())(t)
			statement := tx.Stmt(insert)
			for _, e := range batch {
				a, th := e.Actor, e.Thread
				if _, err := statement.Exec(e.ID, string(e.Kind), e.Scope, e.Addressed, e.Time.UnixNano(), a.ID, string(a.Kind), a.Login, a.Email,
					th.Source, th.ID, th.Title, th.URL, th.Author, th.Repository, e.Ref, e.URL, e.Text); err != nil {
					t.Fatal(err)
				}
			}
			check(t, tx.Commit())
		})
	}
	share := theirs.Seconds() / ours.Seconds()
	row("Durable intake through the gate, in batches of 100", "a third of raw SQLite inserts", share >= 1.0/3,
		"%.2f of raw (%.0f a second against %.0f)", share, batches*batchSize/ours.Seconds(), batches*batchSize/theirs.Seconds())
}
