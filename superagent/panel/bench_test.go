package panel_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// history returns the records around ticket n: 100 Triggers on ten Threads, with
// a Decision for each Thread. The last 50 tickets are live.
func history(n, tickets int) (c store.Change) {
	now := time.Now()
	var t source.Trigger
	for i := n * 100; i < n*100+100; i++ {
		issue := fmt.Sprintf("%s/issues/%d", site, i/10)
		t = source.Trigger{
			ID: fmt.Sprint(i), Actor: source.Actor{ID: "mira"}, Text: "the kiln runs cold", URL: fmt.Sprintf("%s#issuecomment-%d", issue, i), Time: now,
			Thread: source.Thread{Source: "chat", ID: fmt.Sprintf("acme/kiln#%d", i/10), Title: "The kiln runs cold", URL: issue},
		}
		c.Triggers = append(c.Triggers, store.Trigger{Trigger: t, Received: now, Handling: store.Handling{Fate: store.Refused}})
		if i%10 == 0 {
			d := store.Decision{ID: t.ID, Time: now, Candidate: eval.Candidate{Triggers: []source.Trigger{t}}}
			if d.Outcome, d.WouldAccept = eval.Ignore, true; i%100 == 0 {
				d.Mark = store.Right
			}
			c.Decisions = append(c.Decisions, d)
		}
	}
	work := ticket.Ticket{ID: fmt.Sprint("t", n), Title: "Warm the kiln", Mandate: policy.Mandate{Request: t.Text, Thread: t.Thread}, Status: ticket.Question}
	if n < tickets-50 {
		work.End = ticket.Merged
	}
	c.Tickets = []ticket.Ticket{work}
	c.Messages = []deliver.Message{{Key: work.ID, Ticket: work.ID, Thread: t.Thread, Kind: deliver.Result, State: deliver.Sent}}
	for range 10 {
		c.Entries = append(c.Entries, ticket.Entry{Ticket: work.ID, Role: ticket.RoleTool, Text: t.Text})
	}
	return c
}

// BenchmarkPages times each page with 10,000 and with 1,000,000 Triggers stored.
func BenchmarkPages(b *testing.B) {
	for _, tickets := range []int{100, 10_000} {
		b.Run(fmt.Sprint("triggers=", tickets*100), func(b *testing.B) {
			db := must(sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "bench.db")))
			defer db.Close()
			for n := range tickets {
				if err := db.Commit(b.Context(), history(n, tickets)); err != nil {
					b.Fatal(err)
				}
			}
			engine := must(superagent.New(superagent.Config{
				Store: db, Evaluator: superagenttest.AcceptAll, Executor: ticket.ExecutorFunc(work), Sources: []source.Source{superagenttest.NewChat("chat")},
				Policy: policy.Policy{Rules: []policy.Rule{{Name: "flaky", Instruction: "Fix flaky tests."}}},
			}))
			handler := must(panel.New(panel.Config{Engine: engine, Token: token}))
			for _, page := range [][2]string{
				{"overview", "/"}, {"tickets", "/tickets"}, {"empty-stage", "/tickets?stage=failed"}, {"ticket", "/tickets/t7"},
				{"observe-log", "/decisions?would_accept=true"}, {"threads", "/threads"}, {"thread", "/thread?key=chat:acme/kiln%237"},
				{"explain", "/explain?url=" + site + "/issues/7%23issuecomment-71"}, {"search", "/search?q=kiln"},
				{"messages", "/messages"}, {"system", "/system"},
			} {
				b.Run(page[0], func(b *testing.B) {
					for b.Loop() {
						out, req := httptest.NewRecorder(), httptest.NewRequestWithContext(b.Context(), http.MethodGet, "http://localhost"+page[1], nil)
						req.Header.Set("Authorization", "Bearer "+token)
						if handler.ServeHTTP(out, req); out.Code != http.StatusOK {
							b.Fatal(out.Body)
						}
					}
				})
			}
		})
	}
}
