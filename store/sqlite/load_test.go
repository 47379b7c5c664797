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
		k := ticket.Ticket{
			ID: id, Title: first.Thread.Title, Created: first.Time, End: ticket.Merged, Ended: first.Time, Work: ticket.Work{Key: "k" + id},
			Mandate:       policy.Mandate{Request: first.Text, Thread: first.Thread, Sender: first.Actor},
			Subscriptions: []ticket.Subscription{{Thread: first.Thread}},
		}
		m := deliver.Message{Key: id, Ticket: id, Thread: first.Thread, State: deliver.Sent, Text: "Done.", Created: first.Time, SentAt: first.Time}
		if n >= batches-10 {
			k.End, k.Turn.Due, first.Due, m.State = "", first.Time, first.Time, deliver.Pending
		}
		c.Tickets, c.Messages = []ticket.Ticket{k}, []deliver.Message{m}
		c.Decisions = []store.Decision{{ID: id, Time: first.Time, Mark: store.Right, Decision: eval.Decision{Outcome: eval.Ignore, WouldAccept: true},
			Candidate: eval.Candidate{Triggers: []source.Trigger{first.Trigger}}}}
		c.Inputs = []ticket.Input{{Ticket: id, Seq: 1, Text: first.Text}}
		for _, role := range []ticket.Role{ticket.RoleHost, ticket.RoleSummary, ticket.RoleAssistant, ticket.RoleTool} {
			c.Entries = append(c.Entries, ticket.Entry{Ticket: id, Role: role, Text: first.Text, Checkpoint: role == ticket.RoleSummary})
		}
		check(t, s.Commit(t.Context(), c))
	}
}

// probe is one query on a loaded Store, and the index that should serve it. A
// bare table name stands for a walk in the order of seq that a limit ends.
type probe struct {
	name, index string
	run         func(context.Context, *Store) (int, error)
	// statement is the main one that it runs.
	statement func() (string, []any)
}

func prober[Q, R, T any](t *table[T], method func(*Store, context.Context, Q) ([]R, error), build func(Q) query) func(string, string, Q) probe {
	return func(name, index string, q Q) probe {
		return probe{t.name + "/" + name, index,
			func(ctx context.Context, s *Store) (int, error) {
				found, err := method(s, ctx, q)
				return len(found), err
			},
			func() (string, []any) {
				clauses, args := build(q).clauses()
				return "SELECT " + t.reading + " FROM " + t.name + " " + clauses, args
			}}
	}
}

// probes returns a query for each field, with results that don't grow with the load.
func probes(batches int) []probe {
	trigger, decision := prober(triggers, (*Store).Triggers, triggerQuery), prober(decisions, (*Store).Decisions, decisionQuery)
	tick, input := prober(tickets, (*Store).Tickets, ticketQuery), prober(inputs, (*Store).Inputs, inputQuery)
	entry, message := prober(entries, (*Store).Entries, entryQuery), prober(messages, (*Store).Messages, messageQuery)
	thread := prober(threads, (*Store).Threads, func(q store.ThreadQuery) query {
		switch {
		case q.Search == "":
			return threadQuery(q)
		case q.Search == loadWord(0):
			return parseSearch(q.Search).scanned(threadQuery(q), recentThreads)
		}
		return parseSearch(q.Search).indexed(threadQuery(q))
	})
	page, old, recent := store.Page{Limit: 50}, loadThread(500), loadTime((batches-1)*batchSize)
	var ids []string
	var keys []source.ThreadKey
	for i := range 500 {
		ids, keys = append(ids, loadID(batches*batchSize-5+i)), append(keys, loadThread(batches*batchSize+(i/10-1)*100+i%10).Key())
	}
	return []probe{
		trigger("page", "triggers", store.TriggerQuery{Page: page}),
		trigger("waiting", "triggers_waiting", store.TriggerQuery{Waiting: true}),
		trigger("500-ids", "triggers_identity", store.TriggerQuery{Source: "github", IDs: ids}),
		trigger("source", "runs_source", store.TriggerQuery{Source: "github", Page: page}),
		trigger("thread", "triggers_thread", store.TriggerQuery{Thread: old.Key()}),
		trigger("url", "triggers_url", store.TriggerQuery{URL: old.URL + "#" + loadID(500)}),
		trigger("since", "INTEGER PRIMARY KEY (rowid>?)", store.TriggerQuery{Since: recent}),
		thread("page", "threads_seq", store.ThreadQuery{Page: page}),
		thread("key", "threads_key", store.ThreadQuery{Key: old.Key()}),
		thread("search-number", "threads_number", store.ThreadQuery{Search: "#51", Page: page}),
		thread("search-url", "thread_urls", store.ThreadQuery{Search: old.URL, Page: page}),
		thread("search-rare", "trigger_words VIRTUAL TABLE", store.ThreadQuery{Search: "needle", Page: page}),
		thread("search-chinese", "trigger_words VIRTUAL TABLE", store.ThreadQuery{Search: "登录", Page: page}),
		thread("search-common", "threads_seq", store.ThreadQuery{Search: loadWord(0), Page: page}),
		thread("search-middling", "trigger_words VIRTUAL TABLE", store.ThreadQuery{Search: loadWord(100), Page: page}),
		thread("search-common-and-rare", "trigger_words VIRTUAL TABLE", store.ThreadQuery{Search: loadWord(0) + " needle", Page: page}),
		decision("page", "decisions", store.DecisionQuery{Page: page}),
		decision("id", "decisions_id", store.DecisionQuery{ID: "T5"}),
		decision("thread", "decisions_thread", store.DecisionQuery{Thread: old.Key()}),
		decision("outcome", "decisions_outcome", store.DecisionQuery{Outcome: eval.Ignore, Page: page}),
		decision("would-accept", "decisions_would_accept", store.DecisionQuery{WouldAccept: true, Page: page}),
		decision("marked", "decisions_marked", store.DecisionQuery{Marked: true, Page: page}),
		tick("page", "tickets", store.TicketQuery{Page: page}),
		tick("id", "tickets_id", store.TicketQuery{ID: "T5"}),
		tick("key", "tickets_work_key", store.TicketQuery{Key: "kT5"}),
		tick("waiting", "tickets_waiting", store.TicketQuery{Waiting: true}),
		tick("500-threads", "subscriptions_thread", store.TicketQuery{Threads: keys}),
		tick("live", "tickets_live", store.TicketQuery{Live: true}),
		tick("ended", "tickets_ended", store.TicketQuery{Ended: true, Page: page}),
		tick("search-rare", "ticket_grams VIRTUAL TABLE", store.TicketQuery{Search: "eedle", Page: page}),
		tick("search-chinese", "ticket_grams VIRTUAL TABLE", store.TicketQuery{Search: "登录", Page: page}),
		tick("search-common", "ticket_grams VIRTUAL TABLE", store.TicketQuery{Search: loadWord(0), Page: page}),
		tick("search-letter", "ticket_grams VIRTUAL TABLE", store.TicketQuery{Search: "a", Page: page}),
		input("ticket", "inputs_identity", store.InputQuery{Ticket: "T5"}),
		input("unread", "inputs_unread", store.InputQuery{Ticket: "T5", Unread: true}),
		entry("ticket", "entries_ticket", store.EntryQuery{Ticket: "T5"}),
		entry("timeline", "entries_timeline", store.EntryQuery{Ticket: "T5", Timeline: true}),
		entry("resume", "entries_checkpoint", store.EntryQuery{Ticket: "T5", Resume: true}),
		message("page", "messages", store.MessageQuery{Page: page}),
		message("pending", "messages_pending", store.MessageQuery{State: deliver.Pending}),
		message("state", "messages_state", store.MessageQuery{State: deliver.Sent, Page: page}),
		message("key", "messages_key", store.MessageQuery{Key: "T5"}),
		message("ticket", "messages_ticket", store.MessageQuery{Ticket: "T5"}),
		message("thread", "messages_thread", store.MessageQuery{Thread: old.Key()}),
		message("sent-since", "messages_sent", store.MessageQuery{SentSince: recent}),
	}
}
