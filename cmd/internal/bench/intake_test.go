package bench

import (
	"context"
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
	const batches = 1000
	var took time.Duration
	for n := range batches {
		took += put(events(n * batchSize))
	}
	rate := batches * batchSize / took.Seconds()
	row("Durable intake through the gate, in batches of 100", "5,000 a second", rate >= 5000, "%.0f a second", rate)
}
