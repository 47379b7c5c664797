package storetest

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
	"github.com/superagent/superagent/ticket"
)

// prune prunes, having checked that a zero Retention changes nothing. It returns
// what the Store held before.
func (s suite) prune(r store.Retention) sample.Dump {
	s.Helper()
	p, ok := s.db.(store.Pruner)
	if !ok {
		s.Skip("the Store is not a Pruner")
	}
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
		Tickets:  []ticket.Ticket{{ID: "t"}},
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
	selects(s, s.db.Threads, store.ThreadQuery{Search: "ancient"}, "")
	selects(s, s.db.Threads, store.ThreadQuery{Search: "kept"}, "3 2")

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
}

func (s suite) pruneTranscripts() {
	c := store.Change{Tickets: []ticket.Ticket{
		{ID: "resumed", Ended: at(0)}, {ID: "fresh", End: ticket.Merged, Ended: at(1)},
		{ID: "old", End: ticket.Merged, Ended: at(0), Mandate: policy.Mandate{Request: "fix it"}},
	}}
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
	b, ok := s.db.(store.Backuper)
	if !ok {
		s.Skip("the Store is not a Backuper")
	}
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
