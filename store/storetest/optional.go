package storetest

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
	"github.com/superagent/superagent/ticket"
)

var optionalTests = []test{
	{"SearchThreads", suite.searchThreads}, {"SearchTickets", suite.searchTickets},
	{"PruneTriggers", suite.pruneTriggers}, {"PruneTranscripts", suite.pruneTranscripts}, {"Backup", suite.backup},
}

// optional returns the Store as an optional interface, or skips the test.
func optional[T any](s suite) T {
	implemented, ok := s.db.(T)
	if !ok {
		s.Skipf("the Store is not a %v", reflect.TypeFor[T]())
	}
	return implemented
}

// searching turns a search for text into a query.
func searching[Q, T any](search func(context.Context, string, Q) ([]T, error), text string) func(context.Context, Q) ([]T, error) {
	return func(ctx context.Context, q Q) ([]T, error) { return search(ctx, text, q) }
}

// finds checks the names of the records that each text finds among those of q.
func finds[Q, T any](s suite, search func(context.Context, string, Q) ([]T, error), q Q, wanted map[string]string) {
	s.Helper()
	for text, want := range wanted {
		equal(s, "a search for "+text, want, strings.Join(names(must(s, searching(search, text), q)), " "))
	}
}

func (s suite) searchThreads() {
	search := optional[store.Searcher](s).SearchThreads
	const one, two = "acme/kiln#12", "acme/kiln#120"
	a, b, c := trigger("a", one, "The timer drifts, or not."), trigger("b", two, "请修复登录页面的bug"), trigger("c", "chat", "secret timer")
	a.Thread.Title, a.Thread.URL, a.URL = "ÉCLAIR is slow", "https://hub.test/12", "https://hub.test/12#c1"
	b.Findings = []source.Finding{{ID: "f", Text: "off by one"}}
	b.Due = at(0)
	c.Fate = store.Refused
	s.commit(store.Change{Triggers: []store.Trigger{a, b, c}})
	finds(s, search, store.Page{}, map[string]string{
		"ACME/kiln#12": one, "chat": "chat", "hub:chat": "chat", "https://hub.test/12": one, "https://HUB.test/12#c1": one,
		"https://hub.test/12#c9": "", " 12 ": one, "#120": two, "éclair": one, "TIMER": one, "drifts timer": one, "éclair timer": "",
		"time": "", "secret": "", "登录": two, "录登": "", "bug": two, "off by one": two, "": "chat " + two + " " + one,
		"OR": one, "NOT timer": one, "tim*": "", "timer OR bug": "", `"timer`: one, "%": "", "(": "", "text:timer": "",
	})

	d := trigger("d", one, "")
	d.Thread.Title, d.Thread.URL = "Renamed", "https://hub.test/moved"
	b.Fate, c.Fate = store.Refused, store.Accepted
	s.commit(store.Change{Triggers: []store.Trigger{d, b, c}})
	finds(s, search, store.Page{}, map[string]string{"renamed": one, "éclair": "", "https://hub.test/12": one, "登录": "", "secret": "chat"})
}

func (s suite) searchTickets() {
	search := optional[store.Searcher](s).SearchTickets
	a := ticket.Ticket{ID: "T-a1", Title: "Fix the ÉCLAIR timer"}
	b := ticket.Ticket{ID: "T-b2", Title: "修复登录页面", Work: ticket.Work{Pull: source.Thread{URL: "https://hub.test/pull/5"}}}
	c := ticket.Ticket{ID: "T-c3", End: ticket.Merged, Mandate: policy.Mandate{Request: `Timers at 100% of "max_wait" OR NEAR it`}}
	s.commit(store.Change{Tickets: tickets(a, b, c)})
	finds(s, search, store.TicketQuery{}, map[string]string{
		"t-B2": "T-b2", "HTTPS://hub.test/pull/5": "T-b2", " IMER ": "T-c3 T-a1", "éclair t": "T-a1", "登录": "T-b2", "面": "T-b2",
		"录登": "", "%": "T-c3", "0% of \"max_": "T-c3", "or near": "T-c3", "max wait": "", "t_mer": "", "": "T-c3 T-b2 T-a1",
		"https://hub.test/pull/": "", "T-b": "", "tim*": "", "\"": "T-c3", "timer OR 登录": "", "(": "",
	})
	finds(s, search, store.TicketQuery{Live: true}, map[string]string{"timer": "T-a1"})

	a.Title = "Renamed"
	s.commit(store.Change{Tickets: tickets(a)})
	finds(s, search, store.TicketQuery{}, map[string]string{"timer": "T-c3", "named": "T-a1"})
}

// prune prunes, having checked that a zero Retention changes nothing. It returns
// what the Store held before.
func (s suite) prune(r store.Retention) sample.Dump {
	s.Helper()
	p := optional[store.Pruner](s)
	before := s.dump()
	if err := p.Prune(s.Context(), store.Retention{}); err != nil {
		s.Fatal(err)
	}
	equal(s, "records after a zero Retention", before, s.dump())
	for range 2 {
		if err := p.Prune(s.Context(), r); err != nil {
			s.Fatal(err)
		}
	}
	return before
}

func (s suite) pruneTriggers() {
	old, waiting, fresh := trigger("old", "1", "ancient"), trigger("waiting", "2", "kept"), trigger("fresh", "3", "kept")
	waiting.Due, fresh.Received = at(0), at(1)
	message := func(key string, state deliver.State, id string, hours int) deliver.Message {
		return deliver.Message{Key: key, State: state, Ticket: id, Created: at(hours)}
	}
	s.commit(store.Change{
		Triggers: []store.Trigger{waiting, fresh, old},
		Tickets:  tickets(ticket.Ticket{ID: "t"}),
		Decisions: []store.Decision{
			{ID: "led", Time: at(0), Decision: eval.Decision{Outcome: eval.Accept, Tickets: []string{"t"}}},
			{ID: "marked", Time: at(0), Mark: store.Wrong}, {ID: "fresh", Time: at(1)}, {ID: "old", Time: at(0)},
		},
		Messages: []deliver.Message{
			message("pending", deliver.Pending, "", 0), message("stuck", deliver.Stuck, "", 0), message("ticket", deliver.Sent, "t", 0),
			message("fresh", deliver.Sent, "", 1), message("held", deliver.Held, "", 0), message("old", deliver.Sent, "", 0),
		},
		Rounds: []store.Round{{Pull: key("1"), Bot: "b", Count: 3}},
	})
	before := s.prune(store.Retention{Triggers: at(1)})
	selects(s, s.db.Decisions, store.DecisionQuery{}, "fresh marked led")
	selects(s, s.db.Messages, store.MessageQuery{}, "fresh ticket stuck pending")
	if searcher, ok := s.db.(store.Searcher); ok {
		selects(s, searching(searcher.SearchThreads, "ancient"), store.Page{}, "")
		selects(s, searching(searcher.SearchThreads, "kept"), store.Page{}, "3 2")
	}

	s.commit(store.Change{
		Triggers:  []store.Trigger{old, trigger("next", "1", "")},
		Decisions: []store.Decision{{ID: "next"}}, Messages: []deliver.Message{{Key: "next"}},
	})
	selects(s, s.db.Triggers, store.TriggerQuery{Source: "hub", IDs: []string{"old"}}, "old")
	selects(s, s.db.Triggers, store.TriggerQuery{Page: store.Page{After: before.Triggers[2].Seq}}, "next")
	selects(s, s.db.Decisions, store.DecisionQuery{Page: store.Page{After: before.Decisions[3].Seq}}, "next")
	selects(s, s.db.Messages, store.MessageQuery{Page: store.Page{After: before.Messages[5].Seq}}, "next")
	after := s.dump()
	equal(s, "kept Triggers", before.Triggers[:2], after.Triggers[:2])
	equal(s, "Rounds", before.Rounds, after.Rounds)
	if t := after.Triggers[2]; !t.Pruned || t.Text != "" || t.Thread.Key() != key("1") || t.Actor.ID != old.Actor.ID || t.Fate != old.Fate {
		s.Errorf("the pruned Trigger, delivered again, is %+v", t)
	}

	waiting.Due = time.Time{}
	s.commit(store.Change{Triggers: []store.Trigger{waiting}})
	s.prune(store.Retention{Triggers: at(1)})
	equal(s, "Pruned, once a Trigger no longer waits", true, s.dump().Triggers[0].Pruned)
}

func (s suite) pruneTranscripts() {
	c := store.Change{Tickets: tickets(
		ticket.Ticket{ID: "resumed", Ended: at(0)}, ticket.Ticket{ID: "fresh", End: ticket.Merged, Ended: at(1)},
		ticket.Ticket{ID: "old", End: ticket.Merged, Ended: at(0), Mandate: policy.Mandate{Request: "fix it"}},
	)}
	for _, t := range c.Tickets {
		c.Inputs = append(c.Inputs, ticket.Input{Ticket: t.ID, Seq: 1, Text: "read", Read: true}, ticket.Input{Ticket: t.ID, Seq: 2, Text: "unread"})
		c.Messages = append(c.Messages, deliver.Message{Key: t.ID, Ticket: t.ID, State: deliver.Sent, Created: at(0)})
		c.Entries = append(c.Entries, ticket.Entry{Ticket: t.ID, Role: ticket.RoleHost, Text: "opened"},
			ticket.Entry{Ticket: t.ID, Role: ticket.RoleTool}, ticket.Entry{Ticket: t.ID, Role: ticket.RoleSummary, Checkpoint: true})
	}
	s.commit(c)
	want := s.prune(store.Retention{Transcripts: at(1)})
	last := want.Entries[len(want.Entries)-1].Seq
	want.Entries = want.Entries[:len(want.Entries)-2]
	want.Inputs = slices.DeleteFunc(want.Inputs, func(in ticket.Input) bool { return in.Ticket == "old" && in.Read })
	equal(s, "records", want, s.dump(), anyOrder[ticket.Input]())
	s.commit(store.Change{Entries: []ticket.Entry{{Ticket: "old", Text: "next"}}})
	selects(s, s.db.Entries, store.EntryQuery{Ticket: "old", Page: store.Page{After: last}}, "next")
}

// backup can't open the copy, whose format is the Store's own.
func (s suite) backup() {
	b := optional[store.Backuper](s)
	s.commit(sample.Full())
	path := filepath.Join(s.TempDir(), "backup")
	if err := b.Backup(s.Context(), path); err != nil {
		s.Fatal(err)
	}
	first, err := os.ReadFile(path)
	if err != nil || len(first) == 0 {
		s.Fatalf("the backup has %d bytes: %v", len(first), err)
	}
	s.commit(store.Change{Triggers: []store.Trigger{trigger("a", "1", "")}})
	if err := b.Backup(s.Context(), path); err == nil {
		s.Error("Backup to an existing file succeeded")
	}
	if second, err := os.ReadFile(path); err != nil || !bytes.Equal(first, second) {
		s.Errorf("Backup changed an existing file (%v)", err)
	}
}
