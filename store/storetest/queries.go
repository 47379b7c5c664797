package storetest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

var queryTests = []test{
	{"Paging", suite.paging}, {"TriggerQuery", suite.triggerQuery}, {"ManyKeys", suite.manyKeys}, {"ThreadQuery", suite.threadQuery},
	{"DecisionQuery", suite.decisionQuery}, {"TicketQuery", suite.ticketQuery}, {"InputQuery", suite.inputQuery},
	{"EntryQuery", suite.entryQuery}, {"MessageQuery", suite.messageQuery}, {"RoundsAndTallies", suite.roundsAndTallies},
	{"Marks", suite.marks},
}

func (s suite) paging() {
	seq := int64(0)
	for _, ids := range []string{"e a d", "b c"} { // so that no order but Seq fits
		var c store.Change
		for id := range strings.FieldsSeq(ids) {
			seq++
			c.Triggers = append(c.Triggers, trigger(id, id, "word"))
			c.Decisions = append(c.Decisions, store.Decision{ID: id, Seq: 99 - seq})
			c.Tickets = append(c.Tickets, tickets(ticket.Ticket{ID: id, Seq: 99 - seq, Title: "word"})...)
			c.Inputs = append(c.Inputs, ticket.Input{Ticket: "e", Seq: seq, Text: id})
			c.Entries = append(c.Entries, ticket.Entry{Ticket: "e", Text: id})
			c.Messages = append(c.Messages, deliver.Message{Key: id, Seq: 99 - seq})
			c.Versions = append(c.Versions, store.Version{Policy: id})
		}
		s.commit(c)
	}
	pages(s, s.db.Triggers, func(p store.Page) store.TriggerQuery { return store.TriggerQuery{Page: p} })
	pages(s, s.db.Decisions, func(p store.Page) store.DecisionQuery { return store.DecisionQuery{Page: p} })
	pages(s, s.db.Inputs, func(p store.Page) store.InputQuery { return store.InputQuery{Ticket: "e", Page: p} })
	pages(s, s.db.Entries, func(p store.Page) store.EntryQuery { return store.EntryQuery{Ticket: "e", Page: p} })
	pages(s, s.db.Messages, func(p store.Page) store.MessageQuery { return store.MessageQuery{Page: p} })
	pages(s, s.db.Versions, func(p store.Page) store.Page { return p })
	pages(s, s.db.Threads, func(p store.Page) store.ThreadQuery { return store.ThreadQuery{Page: p} })
	pages(s, s.db.Tickets, func(p store.Page) store.TicketQuery { return store.TicketQuery{Page: p} })
	if searcher, ok := s.db.(store.Searcher); ok {
		pages(s, searching(searcher.SearchThreads, "word"), func(p store.Page) store.Page { return p })
		pages(s, searching(searcher.SearchTickets, "word"), func(p store.Page) store.TicketQuery { return store.TicketQuery{Page: p} })
	}
}

func pages[Q, T any](s suite, find func(context.Context, Q) ([]T, error), query func(store.Page) Q) {
	s.Helper()
	seq := map[string]int64{}
	for _, r := range must(s, find, query(store.Page{})) {
		name, n := identify(r)
		if seq[name] = n; n <= 0 {
			s.Errorf("%T %s has the Seq %d", r, name, n)
		}
	}
	selects(s, find, query(store.Page{}), "c b d a e")
	selects(s, find, query(store.Page{Oldest: true}), "e a d b c")
	selects(s, find, query(store.Page{Limit: 2}), "c b")
	selects(s, find, query(store.Page{Limit: 2, Before: seq["b"]}), "d a")
	selects(s, find, query(store.Page{Limit: 2, After: seq["e"]}), "c b")
	selects(s, find, query(store.Page{Limit: 2, After: seq["e"], Oldest: true}), "a d")
	selects(s, find, query(store.Page{Limit: 9, After: seq["e"], Before: seq["c"]}), "b d a")
	selects(s, find, query(store.Page{Before: seq["e"]}), "")
}

func (s suite) triggerQuery() {
	type q = store.TriggerQuery
	a, b, c, d := trigger("a", "1", ""), trigger("b", "1", ""), trigger("c", "2", ""), trigger("d", "2", "")
	twin := trigger("a", "1", "")
	twin.Thread.Source, twin.Received = "chat", at(1)
	a.URL, a.Due, c.Due, c.Also = "https://hub.test/1#a", at(9), at(-9), []string{"1"}
	b.Received, c.Received, d.Received = at(3), at(2), at(4) // the clock was set back for c
	for _, batch := range [][]store.Trigger{{a}, {twin, b}, {c}, {d}} {
		s.commit(store.Change{Triggers: batch})
	}
	find := s.db.Triggers
	selects(s, find, q{Source: "hub"}, "d c b a")
	selects(s, find, q{Source: "chat"}, "a")
	selects(s, find, q{Source: "hub", IDs: []string{"a", "c", "a", "B", "none"}}, "c a")
	selects(s, find, q{Source: "hub", IDs: []string{}}, "d c b a")
	selects(s, find, q{Thread: key("1")}, "b a")
	selects(s, find, q{URL: a.URL}, "a")
	selects(s, find, q{URL: "https://hub.test/1"}, "")
	selects(s, find, q{URL: "https://hub.test/1#A"}, "")
	selects(s, find, q{Waiting: true}, "c a")
	selects(s, find, q{Waiting: true, Thread: key("2")}, "c")
	selects(s, find, q{Since: at(2)}, "d c b")
	selects(s, find, q{Since: at(2).Add(1)}, "d b")
	selects(s, find, q{Since: at(5)}, "")
	selects(s, find, q{Since: at(1), Source: "hub", Waiting: true}, "c")
	a.Due, b.Due = time.Time{}, at(0)
	s.commit(store.Change{Triggers: []store.Trigger{a, b}})
	selects(s, find, q{Waiting: true}, "c b")
}

func (s suite) manyKeys() {
	var c store.Change
	var ids []string
	var keys []source.ThreadKey
	for i := range 500 {
		id := fmt.Sprint(i)
		ids, keys = append(ids, id), append(keys, key(id))
		if i%50 == 49 {
			c.Triggers = append(c.Triggers, trigger(id, id, ""))
			c.Tickets = append(c.Tickets, tickets(ticket.Ticket{ID: id, Subscriptions: []ticket.Subscription{{Thread: thread(id)}}})...)
		}
	}
	s.commit(c)
	const want = "499 449 399 349 299 249 199 149 99 49"
	selects(s, s.db.Triggers, store.TriggerQuery{Source: "hub", IDs: ids}, want)
	selects(s, s.db.Tickets, store.TicketQuery{Threads: keys}, want)
}

func (s suite) threadQuery() {
	type q = store.ThreadQuery
	first, renamed, bare := trigger("a", "kiln#1", ""), trigger("c", "kiln#1", ""), trigger("d", "kiln#1", "")
	first.Thread.Title, first.Thread.URL = "Timer", "https://hub.test/old"
	renamed.Thread.Title, renamed.Thread.URL = "Renamed", "https://hub.test/new"
	bare.Received = at(1)
	s.commit(store.Change{Triggers: []store.Trigger{first, trigger("b", "kiln#2", ""), renamed}})
	s.commit(store.Change{Triggers: []store.Trigger{bare}})
	for name, want := range map[string]string{
		"": "kiln#1 kiln#2", "KILN#2": "kiln#2", "hub:kiln#1": "kiln#1", "https://HUB.test/new": "kiln#1", "https://hub.test/old": "", "#1": "",
	} {
		selects(s, s.db.Threads, q{Name: name}, want)
	}
	all := s.dump()
	equal(s, "refreshed Thread", store.Thread{Thread: renamed.Thread, Seq: all.Triggers[3].Seq, Active: at(1)}, all.Threads[1])
	equal(s, "the Thread as its first Trigger saw it", first.Thread, all.Triggers[0].Thread)
}

func (s suite) decisionQuery() {
	type q = store.DecisionQuery
	s.commit(store.Change{Decisions: []store.Decision{
		{ID: "a", Decision: eval.Decision{Outcome: eval.Accept}, Mark: store.Right},
		{ID: "b", Decision: eval.Decision{Outcome: eval.Ignore, WouldAccept: true}},
		{ID: "c", Decision: eval.Decision{Outcome: eval.Ignore}},
	}})
	find := s.db.Decisions
	selects(s, find, q{ID: "b"}, "b")
	selects(s, find, q{Outcome: eval.Ignore}, "c b")
	selects(s, find, q{WouldAccept: true}, "b")
	selects(s, find, q{Marked: true}, "a")
	selects(s, find, q{Marked: true, WouldAccept: true}, "")
	s.commit(store.Change{Decisions: []store.Decision{{ID: "a"}, {ID: "b", Mark: store.Wrong}}})
	selects(s, find, q{Marked: true, WouldAccept: true}, "b")
	selects(s, find, q{Marked: true}, "b")
}

func (s suite) ticketQuery() {
	type q = store.TicketQuery
	a := store.Ticket{Waiting: true, Ticket: ticket.Ticket{
		ID: "T-a1", Subscriptions: []ticket.Subscription{{Thread: thread("1")}, {Thread: thread("2"), ContextOnly: true}},
	}}
	b := store.Ticket{Waiting: true, Key: "k", Ticket: ticket.Ticket{ID: "T-b2", Subscriptions: []ticket.Subscription{{Thread: thread("2")}}}}
	c := store.Ticket{Ticket: ticket.Ticket{ID: "T-c3", Repository: "acme/kiln", End: ticket.Merged, Ended: at(0)}}
	a.Repository = c.Repository
	s.commit(store.Change{Tickets: []store.Ticket{a, b, c}})
	find := s.db.Tickets
	selects(s, find, q{ID: "T-b2"}, "T-b2")
	selects(s, find, q{Threads: []source.ThreadKey{key("1")}}, "T-a1")
	selects(s, find, q{Threads: []source.ThreadKey{key("1"), key("2"), key("3")}}, "T-b2 T-a1")
	selects(s, find, q{Threads: []source.ThreadKey{key("2")}, Key: "k"}, "T-b2")
	selects(s, find, q{Key: "k"}, "T-b2")
	selects(s, find, q{Repository: "acme/kiln"}, "T-c3 T-a1")
	selects(s, find, q{Repository: "acme/kiln", Ended: true}, "T-c3")
	selects(s, find, q{Live: true}, "T-b2 T-a1")
	selects(s, find, q{Ended: true}, "T-c3")
	selects(s, find, q{Live: true, Ended: true}, "")
	selects(s, find, q{Waiting: true}, "T-b2 T-a1")

	a.End, a.Waiting, a.Subscriptions = ticket.Stopped, false, a.Subscriptions[:1]
	s.commit(store.Change{Tickets: []store.Ticket{a}})
	selects(s, find, q{Waiting: true}, "T-b2")
	selects(s, find, q{Ended: true}, "T-c3 T-a1")
	selects(s, find, q{Threads: []source.ThreadKey{key("2")}}, "T-b2")
}

func (s suite) inputQuery() {
	type q = store.InputQuery
	s.commit(store.Change{Tickets: tickets(ticket.Ticket{ID: "t"}, ticket.Ticket{ID: "u"}), Inputs: []ticket.Input{
		{Ticket: "t", Seq: 2, Text: "b"}, {Ticket: "t", Seq: 1, Text: "a", Read: true}, {Ticket: "u", Seq: 1, Text: "x"},
	}})
	selects(s, s.db.Inputs, q{Ticket: "t"}, "b a")
	selects(s, s.db.Inputs, q{Ticket: "t", Unread: true}, "b")
	s.commit(store.Change{Inputs: []ticket.Input{{Ticket: "t", Seq: 2, Read: true}}})
	selects(s, s.db.Inputs, q{Ticket: "t", Unread: true}, "")
	selects(s, s.db.Inputs, q{Unread: true}, "x")
}

func (s suite) entryQuery() {
	type q = store.EntryQuery
	s.commit(store.Change{Tickets: tickets(ticket.Ticket{ID: "t"}, ticket.Ticket{ID: "u"}), Entries: []ticket.Entry{
		{Ticket: "t", Role: ticket.RoleHost, Text: "opened"},
		{Ticket: "u", Role: ticket.RoleInput, Text: "x"},
		{Ticket: "t", Role: ticket.RoleSummary, Text: "a", Checkpoint: true},
		{Ticket: "t", Role: ticket.RoleTool, Text: "b"},
		{Ticket: "t", Role: ticket.RoleSummary, Text: "c", Checkpoint: true},
		{Ticket: "t", Role: ticket.RoleHost, Text: "pushed"},
		{Ticket: "t", Role: ticket.RoleAssistant, Text: "d"},
	}})
	find := s.db.Entries
	selects(s, find, q{Ticket: "t"}, "d pushed c b a opened")
	selects(s, find, q{Ticket: "t", Timeline: true}, "pushed opened")
	selects(s, find, q{Ticket: "t", Resume: true, Page: store.Page{Oldest: true}}, "c d")
	selects(s, find, q{Ticket: "u", Resume: true}, "x")
	selects(s, find, q{Resume: true}, "d c x")
	selects(s, find, q{Ticket: "t", Timeline: true, Resume: true}, "")
}

func (s suite) messageQuery() {
	type q = store.MessageQuery
	s.commit(store.Change{Tickets: tickets(ticket.Ticket{ID: "t"}), Messages: []deliver.Message{
		{Key: "a", Ticket: "t", Thread: thread("1"), State: deliver.Sent, SentAt: at(2)},
		{Key: "b", Thread: thread("2"), State: deliver.Sent, SentAt: at(1)},
		{Key: "c", Ticket: "t", Thread: thread("2"), State: deliver.Pending},
		{Key: "d", Thread: thread("1"), State: deliver.Stuck},
	}})
	find := s.db.Messages
	selects(s, find, q{Key: "b"}, "b")
	selects(s, find, q{Ticket: "t"}, "c a")
	selects(s, find, q{Thread: key("1")}, "d a")
	selects(s, find, q{State: deliver.Pending}, "c")
	selects(s, find, q{State: deliver.Sent}, "b a")
	selects(s, find, q{State: deliver.Sent, Ticket: "t"}, "a")
	selects(s, find, q{SentSince: at(1)}, "b a")
	selects(s, find, q{SentSince: at(1).Add(1)}, "a")
	selects(s, find, q{SentSince: at(0), Thread: key("2")}, "b")
	s.commit(store.Change{Messages: []deliver.Message{{Key: "c", State: deliver.Cancelled}, {Key: "d", State: deliver.Pending}}})
	selects(s, find, q{State: deliver.Pending}, "d")
}

func (s suite) roundsAndTallies() {
	hour := func(n int) time.Time { return at(n).Truncate(time.Hour) }
	rounds := []store.Round{{Pull: key("1"), Bot: "a", Count: 1}, {Pull: key("1"), Bot: "b", Count: 3}, {Pull: key("2"), Bot: "a", Count: 2}}
	s.commit(store.Change{Rounds: rounds, Tallies: []store.Tally{
		{Hour: hour(2), Metric: store.Tokens, Count: 1 << 40}, {Hour: hour(1), Metric: store.Events, Count: 2},
		{Hour: hour(0), Metric: store.Events, Count: 1}, {Hour: hour(0), Metric: store.Opened, Count: 1},
		{Hour: hour(1).In(time.FixedZone("", 1800)), Metric: store.Events, Count: 3},
	}})
	equal(s, "Rounds", rounds[:2], must(s, s.db.Rounds, key("1")))
	equal(s, "Tallies", []store.Tally{{Hour: hour(1), Metric: store.Events, Count: 5}, {Hour: hour(2), Metric: store.Tokens, Count: 1 << 40}},
		must(s, s.db.Tallies, hour(1)))
	equal(s, "number of Tallies", 4, len(must(s, s.db.Tallies, hour(0))))
}

func (s suite) marks() {
	decision := func(id string, mark store.Mark, rules ...string) store.Decision {
		return store.Decision{ID: id, Time: at(0), Mark: mark, Decision: eval.Decision{Rules: rules}}
	}
	counts := func(want ...store.MarkCount) {
		s.Helper()
		equal(s, "marks", want, s.dump().Marks)
	}
	c := store.Change{Decisions: []store.Decision{
		decision("a", store.Wrong, "typo", "flaky", "typo"), decision("b", "", "docs"), decision("c", store.Right), decision("d", "", "flaky"),
	}}
	for i := range 600 {
		c.Decisions = append(c.Decisions, decision(fmt.Sprint(i), store.Right, "flaky"))
	}
	s.commit(c)
	s.commit(store.Change{Decisions: c.Decisions[:9]})
	counts(store.MarkCount{Rule: "flaky", Right: 600, Wrong: 1}, store.MarkCount{Rule: "typo", Wrong: 1})

	// The stored Decision's rules count, since only its Mark changes.
	s.commit(store.Change{Decisions: []store.Decision{
		decision("a", ""), decision("b", store.Right, "other"), decision("b", store.Wrong), decision("0", store.Wrong),
	}})
	want := []store.MarkCount{{Rule: "docs", Wrong: 1}, {Rule: "flaky", Right: 599, Wrong: 1}}
	counts(want...)
	s.prune(store.Retention{Triggers: at(1)})
	counts(want...)
}
