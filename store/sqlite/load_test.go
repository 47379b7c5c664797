package sqlite

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
	"github.com/superagent/superagent/ticket"
)

// The load is an event a second, ten to a Thread, and a ticket for each hundred.

const batchSize = 100

func loadTime(i int) time.Time { return sample.Epoch.Add(time.Duration(i) * time.Second) }

func loadID(i int) string { return fmt.Sprint("comment:", 1_000_000_000+i) }

// loadThread returns the Thread of event i. Ten are active at a time.
func loadThread(i int) source.Thread {
	n := i/100*10 + i%10 + 1
	return source.Thread{
		Source: "github", ID: fmt.Sprint("acme/kiln#", n), Title: loadText(-n, 6), Author: "7", Repository: "acme/kiln",
		URL: fmt.Sprint("https://github.com/acme/kiln/issues/", n),
	}
}

// loadText draws words from a vocabulary of 20,000, with Zipf's frequencies.
func loadText(seed, n int) string {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(uint64(seed), 1)), 1.1, 1, 20_000)
	var b strings.Builder
	for range n {
		b.WriteString(loadWord(zipf.Uint64()) + " ")
	}
	return b.String()
}

func loadWord(rank uint64) string {
	word := make([]byte, 3+rank%5)
	r := rand.New(rand.NewPCG(rank, 2))
	for i := range word {
		word[i] = byte('a' + r.IntN(26))
	}
	return string(word)
}

// intake returns the nth batch of events, of which one in every is admitted.
func intake(n, every int) store.Change {
	var c store.Change
	for i := n * batchSize; i < (n+1)*batchSize; i++ {
		thread := loadThread(i)
		t := store.Trigger{Received: loadTime(i), Handling: store.Handling{Fate: store.Refused, Strength: policy.Ignore, Reason: "the sender is not listed"}}
		t.Trigger = source.Trigger{
			ID: loadID(i), Kind: source.Message, Thread: thread, Scope: source.ScopeComments, Text: loadText(i, 25), Time: loadTime(i),
			Actor: source.Actor{ID: "7", Kind: source.Person, Login: "mira-k"}, Ref: loadID(i), URL: thread.URL + "#" + loadID(i),
		}
		if i%every == 0 {
			t.Handling = store.Handling{Fate: store.Ignored, Strength: policy.Inferred, Reason: "it is not work"}
		}
		if i == 500 {
			t.Text += "needle 登录页面"
		}
		c.Triggers = append(c.Triggers, t)
	}
	c.Tallies = []store.Tally{{Hour: loadTime(n * batchSize).Truncate(time.Hour), Metric: store.Events, Count: batchSize}}
	c.Positions = []store.Position{{Source: "github", Position: fmt.Sprint(n)}}
	return c
}

// load commits batches of events, a fifth admitted. The last ten tickets are live.
func load(t testing.TB, s *Store, batches int) {
	for n := range batches {
		c := intake(n, 5)
		first, id := &c.Triggers[0], fmt.Sprint("T", n)
		k := store.Ticket{Key: "k" + id, State: store.Document{Version: 2, Data: make([]byte, 1500)}}
		k.Ticket = ticket.Ticket{
			ID: id, Title: first.Thread.Title, Created: first.Time, End: ticket.Merged, Ended: first.Time,
			Mandate:       policy.Mandate{Request: first.Text, Thread: first.Thread, Sender: first.Actor},
			Subscriptions: []ticket.Subscription{{Thread: first.Thread}},
		}
		m := deliver.Message{Key: id, Ticket: id, Thread: first.Thread, State: deliver.Sent, Text: "Done.", Created: first.Time, SentAt: first.Time}
		if n >= batches-10 {
			k.End, k.Waiting, first.Due, m.State = "", true, first.Time, deliver.Pending
		}
		c.Tickets, c.Messages = []store.Ticket{k}, []deliver.Message{m}
		c.Decisions = []store.Decision{{ID: id, Time: first.Time, Mark: store.Right, Decision: eval.Decision{Outcome: eval.Ignore, WouldAccept: true, Rules: []string{"flaky"}},
			Candidate: eval.Candidate{Triggers: []source.Trigger{first.Trigger}}}}
		c.Inputs = []ticket.Input{{Ticket: id, Seq: 1, Text: first.Text}}
		for _, role := range []ticket.Role{ticket.RoleHost, ticket.RoleSummary, ticket.RoleAssistant, ticket.RoleTool} {
			c.Entries = append(c.Entries, ticket.Entry{Ticket: id, Role: role, Text: first.Text, Checkpoint: role == ticket.RoleSummary})
		}
		check(t, s.Commit(t.Context(), c))
	}
}

// probe is one query on a loaded Store. It returns the number of records found.
type probe struct {
	name string
	run  func(context.Context, *Store) (int, error)
}

func prober[Q, R any](kind string, method func(*Store, context.Context, Q) ([]R, error)) func(string, Q) probe {
	return func(name string, q Q) probe {
		return probe{kind + "/" + name, func(ctx context.Context, s *Store) (int, error) {
			found, err := method(s, ctx, q)
			return len(found), err
		}}
	}
}

// A query names its index, and SQLite refuses one that the index can't serve.
func TestEveryProbeFindsRecords(t *testing.T) {
	s := opened(t, Memory)
	const batches = 12
	load(t, s, batches)
	for _, p := range probes(batches) {
		if n, err := p.run(t.Context(), s); err != nil || n == 0 {
			t.Errorf("%s found %d records: %v", p.name, n, err)
		}
	}
}

// probes returns a query for each field, with results that don't grow with the load.
func probes(batches int) []probe {
	trigger, decision := prober("triggers", (*Store).Triggers), prober("decisions", (*Store).Decisions)
	tick, input := prober("tickets", (*Store).Tickets), prober("inputs", (*Store).Inputs)
	entry, message := prober("entries", (*Store).Entries), prober("messages", (*Store).Messages)
	thread := prober("threads", (*Store).Threads)
	marks := prober("marks", func(s *Store, ctx context.Context, _ *struct{}) ([]store.MarkCount, error) { return s.Marks(ctx) })
	threadSearch := prober("thread-search", func(s *Store, ctx context.Context, text string) ([]store.Thread, error) {
		return s.SearchThreads(ctx, text, store.Page{Limit: 50})
	})
	ticketSearch := prober("ticket-search", func(s *Store, ctx context.Context, text string) ([]store.Ticket, error) {
		return s.SearchTickets(ctx, text, store.TicketQuery{Page: store.Page{Limit: 50}})
	})
	page, old, recent := store.Page{Limit: 50}, loadThread(500), loadTime((batches-1)*batchSize)
	var ids []string
	var keys []source.ThreadKey
	for i := range 500 {
		ids, keys = append(ids, loadID(batches*batchSize-5+i)), append(keys, loadThread(batches*batchSize+(i/10-1)*100+i%10).Key())
	}
	return []probe{
		trigger("page", store.TriggerQuery{Page: page}),
		trigger("waiting", store.TriggerQuery{Waiting: true}),
		trigger("500-ids", store.TriggerQuery{Source: "github", IDs: ids}),
		trigger("source", store.TriggerQuery{Source: "github", Page: page}),
		trigger("thread", store.TriggerQuery{Thread: old.Key()}),
		trigger("url", store.TriggerQuery{URL: old.URL + "#" + loadID(500)}),
		trigger("since", store.TriggerQuery{Since: recent}),
		trigger("since-the-start", store.TriggerQuery{Since: loadTime(0), Page: store.Page{Oldest: true, Limit: 500}}),
		thread("page", store.ThreadQuery{Page: page}),
		thread("name", store.ThreadQuery{Name: old.URL}),
		threadSearch("number", "#51"),
		threadSearch("url", old.URL),
		threadSearch("rare", "needle"),
		threadSearch("chinese", "登录"),
		threadSearch("common", loadWord(0)),
		threadSearch("middling", loadWord(100)),
		threadSearch("common-and-rare", loadWord(0)+" needle"),
		threadSearch("two-common", loadWord(0)+" "+loadWord(1)),
		threadSearch("two-middling", loadWord(20)+" "+loadWord(30)),
		marks("all", nil),
		decision("page", store.DecisionQuery{Page: page}),
		decision("id", store.DecisionQuery{ID: "T5"}),
		decision("outcome", store.DecisionQuery{Outcome: eval.Ignore, Page: page}),
		decision("would-accept", store.DecisionQuery{WouldAccept: true, Page: page}),
		decision("marked", store.DecisionQuery{Marked: true, Page: page}),
		tick("page", store.TicketQuery{Page: page}),
		tick("id", store.TicketQuery{ID: "T5"}),
		tick("key", store.TicketQuery{Key: "kT5"}),
		tick("waiting", store.TicketQuery{Waiting: true}),
		tick("500-threads", store.TicketQuery{Threads: keys}),
		tick("live", store.TicketQuery{Live: true}),
		tick("ended", store.TicketQuery{Ended: true, Page: page}),
		ticketSearch("rare", "eedle"),
		ticketSearch("chinese", "登录"),
		ticketSearch("common", loadWord(0)),
		ticketSearch("letter", "a"),
		input("ticket", store.InputQuery{Ticket: "T5"}),
		input("unread", store.InputQuery{Ticket: "T5", Unread: true}),
		entry("ticket", store.EntryQuery{Ticket: "T5"}),
		entry("timeline", store.EntryQuery{Ticket: "T5", Timeline: true}),
		entry("resume", store.EntryQuery{Ticket: "T5", Resume: true}),
		message("page", store.MessageQuery{Page: page}),
		message("pending", store.MessageQuery{State: deliver.Pending}),
		message("state", store.MessageQuery{State: deliver.Sent, Page: page}),
		message("key", store.MessageQuery{Key: "T5"}),
		message("ticket", store.MessageQuery{Ticket: "T5"}),
		message("thread", store.MessageQuery{Thread: old.Key()}),
		message("sent-since", store.MessageQuery{SentSince: recent}),
	}
}
