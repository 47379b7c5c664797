package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
	"github.com/superagent/superagent/ticket"
)

// stored returns what an empty Store holds after c, whose Triggers each have
// their own Thread, and whose Decisions are marked if they have rules, each their own.
func stored(c store.Change) sample.Dump {
	d := sample.Dump{
		State:    store.State{Paused: c.Paused != nil && *c.Paused, Positions: c.Positions, Pins: c.Pins, Rosters: c.Rosters},
		Triggers: c.Triggers, Decisions: c.Decisions, Tickets: c.Tickets, Inputs: c.Inputs, Entries: c.Entries,
		Messages: c.Messages, Versions: c.Versions, Rounds: c.Rounds, Tallies: c.Tallies,
	}
	for _, t := range c.Triggers {
		d.Threads = append(d.Threads, store.Thread{Thread: t.Thread, Active: t.Received})
	}
	for _, decision := range c.Decisions {
		count := map[store.Mark]int{decision.Mark: 1}
		for _, rule := range decision.Rules {
			d.Marks = append(d.Marks, store.MarkCount{Rule: rule, Right: count[store.Right], Wrong: count[store.Wrong]})
		}
	}
	return d
}

func (s suite) empty() {
	s.commit(store.Change{})
	equal(s, "an empty store", sample.Dump{}, s.dump())
}

func (s suite) everyField() {
	s.commit(sample.Full())
	equal(s, "records", stored(sample.Full()), s.dump(), assigned)
}

func (s suite) zeroFields() {
	c := store.Change{
		Triggers:  []store.Trigger{{Trigger: source.Trigger{ID: "a", Thread: thread("1")}}},
		Decisions: []store.Decision{{ID: "d"}},
		Tickets:   []ticket.Ticket{{ID: "t"}},
		Inputs:    []ticket.Input{{Ticket: "t", Seq: 1}},
		Entries:   []ticket.Entry{{Ticket: "t"}},
		Messages:  []deliver.Message{{Key: "m"}, {Key: "n", Attachment: &deliver.Attachment{}}},
		Versions:  []store.Version{{}},
	}
	s.commit(c)
	equal(s, "records", stored(c), s.dump(), assigned)
}

func (s suite) times() {
	for i, when := range []time.Time{at(0).In(time.FixedZone("", 8*3600)), time.Unix(0, 0), time.Unix(-1, 1), time.Date(9999, 1, 1, 0, 0, 0, 1, time.UTC)} {
		id := fmt.Sprint(i)
		t := trigger(id, id, "")
		t.Time = when
		s.commit(store.Change{
			Triggers: []store.Trigger{t},
			Tickets:  []ticket.Ticket{{ID: id, Created: when, Mandate: policy.Mandate{Time: when}, Turn: ticket.Turn{Due: when, Jobs: when}}},
		})
		d := s.dump()
		k := d.Tickets[i]
		for _, got := range []time.Time{d.Triggers[i].Time, k.Created, k.Mandate.Time, k.Turn.Due, k.Turn.Jobs} {
			if !got.Equal(when) || got.Location() != time.UTC {
				s.Errorf("%v came back as %v, want the same instant in UTC", when, got)
			}
		}
	}
}

// anyBytes allows a Store to refuse text that is not UTF-8, but never to alter it.
func (s suite) anyBytes() {
	const bad = "cut \xe4\xb8 \xff"
	for i, text := range []string{"nul \x00 after", "'; DROP TABLE x; -- \" \\ % _ ?1 \r\n\ufeff\u2028", "\ufffd \\ufffd 😀", "007", bad} {
		id := fmt.Sprint(i, text)
		for _, c := range []store.Change{
			{Triggers: []store.Trigger{trigger(id, id, text)}},
			{Tickets: []ticket.Ticket{{ID: id, Title: text, Mandate: policy.Mandate{Request: text}}}},
			{Tickets: []ticket.Ticket{{ID: id + "w", Work: ticket.Work{Body: text}}}},
			{Entries: []ticket.Entry{{Ticket: "t", Text: text}}},
			{Messages: []deliver.Message{{Key: id, Text: text, Attachment: &deliver.Attachment{Text: text}}}},
		} {
			want := s.dump()
			if err := s.db.Commit(s.Context(), c); err == nil {
				want.Triggers, want.Threads = append(want.Triggers, c.Triggers...), append(want.Threads, stored(c).Threads...)
				want.Tickets, want.Entries = append(want.Tickets, c.Tickets...), append(want.Entries, c.Entries...)
				want.Messages = append(want.Messages, c.Messages...)
			} else if text != bad {
				s.Errorf("Commit of %q: %v", text, err)
			}
			equal(s, fmt.Sprintf("records with %q", text), want, s.dump(), assigned)
		}
	}
	for _, t := range s.dump().Triggers {
		equal(s, "Trigger by its id", []store.Trigger{t}, must(s, s.db.Triggers, store.TriggerQuery{Source: "hub", IDs: []string{t.ID}}))
	}
}

func (s suite) ownership() {
	c := sample.Full()
	s.commit(c)
	equal(s, "the Change after Commit", sample.Full(), c)
	for _, d := range []sample.Dump{stored(c), s.dump()} {
		d.Triggers[0].Also[0], d.Tickets[0].Subscriptions[0].People[0], d.Decisions[0].Mandate.Request = "", "", ""
		d.Messages[0].Attachment.Text, d.Entries[0].State[0], d.State.Rosters[0].Members[0] = "", ' ', ""
	}
	equal(s, "records after the caller changed its copies", stored(sample.Full()), s.dump(), assigned)
}

func (s suite) replace() {
	s.commit(sample.Full())
	want := s.dump()

	c := sample.Full()
	c.Entries, c.Versions, c.Paused = nil, nil, nil
	c.Triggers[0].Handling, c.Triggers[0].Text, c.Triggers[0].Thread.Title = store.Handling{Fate: store.Accepted}, "edited", "edited"
	want.Triggers[0].Handling = c.Triggers[0].Handling
	c.Decisions[0].Mark, c.Decisions[0].Reason, want.Decisions[0].Mark = "", "edited", ""
	want.Marks = want.Marks[len(want.Decisions[0].Rules):]
	c.Inputs[0].Read, c.Inputs[0].Text, want.Inputs[0].Read = false, "edited", false
	c.Tickets[0] = ticket.Ticket{ID: c.Tickets[0].ID, Mandate: c.Tickets[0].Mandate, Subscriptions: c.Tickets[0].Subscriptions[1:]}
	seq := want.Tickets[0].Seq
	want.Tickets[0] = c.Tickets[0]
	want.Tickets[0].Seq = seq
	c.Messages[0] = deliver.Message{Key: c.Messages[0].Key}
	want.Messages[0] = deliver.Message{Key: c.Messages[0].Key, Seq: want.Messages[0].Seq}
	c.Rounds[0].Count, c.Rounds[0].Told = 1, false
	c.Positions[0].Position, c.Pins[0].ID, c.Rosters[0].Members = "", "new", nil
	want.Rounds, want.State = c.Rounds, store.State{Paused: true, Positions: c.Positions, Pins: c.Pins, Rosters: c.Rosters}
	want.Tallies[0].Count, want.Tallies[1].Count = 2*c.Tallies[0].Count, 2*c.Tallies[1].Count
	s.commit(c)
	equal(s, "records", want, s.dump())

	again := store.Change{Entries: want.Entries, Versions: want.Versions, Paused: new(false)}
	s.commit(again)
	got := s.dump()
	equal(s, "entries, which are always new", slices.Repeat(again.Entries, 2), got.Entries, assigned)
	equal(s, "versions, which are always new", slices.Repeat(again.Versions, 2), got.Versions, assigned)
	equal(s, "Paused", false, got.State.Paused)
}

func (s suite) replaceWithinChange() {
	first, second := trigger("a", "1", "first"), trigger("a", "2", "second")
	first.Fate, second.Fate = store.Refused, store.Accepted
	s.commit(store.Change{
		Triggers: []store.Trigger{first, trigger("b", "1", ""), second},
		Tickets:  []ticket.Ticket{{ID: "t", Title: "first"}, {ID: "u"}, {ID: "t", Title: "second"}},
	})
	first.Handling = second.Handling
	d := s.dump()
	equal(s, "Triggers", []store.Trigger{first, trigger("b", "1", "")}, d.Triggers, assigned)
	equal(s, "tickets", []ticket.Ticket{{ID: "t", Title: "second"}, {ID: "u"}}, d.Tickets, assigned)
	selects(s, s.db.Threads, store.ThreadQuery{}, "1")
	selects(s, s.db.Threads, store.ThreadQuery{Search: "first"}, "1")
}

func (s suite) overlappingBatches() {
	var all []store.Trigger
	for i := range 130 {
		all = append(all, trigger(fmt.Sprint(i), fmt.Sprint(i), fmt.Sprint("word", i)))
	}
	s.commit(store.Change{Triggers: all[:33]})
	all[7].Fate, all[30].Fate = store.Accepted, store.Stopped
	s.commit(store.Change{Triggers: slices.Concat(all[:90], all[85:])})
	equal(s, "records", stored(store.Change{Triggers: all}), s.dump(), assigned)
	for _, t := range all {
		selects(s, s.db.Threads, store.ThreadQuery{Search: t.Text}, t.ID)
	}
}

// mandate allows a Store to refuse a changed Mandate or to keep the first.
func (s suite) mandate() {
	s.commit(store.Change{Tickets: sample.Full().Tickets})
	for _, change := range []func(*policy.Mandate){
		func(m *policy.Mandate) { m.Request += " and more" },
		func(m *policy.Mandate) { m.Rules = nil },
		func(m *policy.Mandate) { m.Sender.Member = false },
	} {
		t := sample.Full().Tickets[0]
		change(&t.Mandate)
		_ = s.db.Commit(s.Context(), store.Change{Tickets: []ticket.Ticket{t}})
		equal(s, "tickets", sample.Full().Tickets, s.dump().Tickets, assigned)
	}
	t := sample.Full().Tickets[0]
	t.Mandate.Time = t.Mandate.Time.In(time.FixedZone("", 3600))
	s.commit(store.Change{Tickets: []ticket.Ticket{t}})
}

// atomic offers Changes that a Store has cause to refuse. One that it refuses
// must leave no trace.
func (s suite) atomic() {
	s.commit(store.Change{Tickets: []ticket.Ticket{{ID: "t"}}})
	refused := 0
	for _, spoil := range []func(*store.Change){
		func(c *store.Change) {
			c.Tickets = append(c.Tickets, ticket.Ticket{ID: "t", Mandate: policy.Mandate{Request: "more"}})
		},
		func(c *store.Change) { c.Triggers = append(c.Triggers, store.Trigger{}) },
		func(c *store.Change) { c.Messages = append(c.Messages, deliver.Message{}) },
		func(c *store.Change) { c.Rosters[1].Members = []string{"\xff"} },
	} {
		before, c := s.dump(), sample.Full()
		if spoil(&c); s.db.Commit(s.Context(), c) != nil {
			refused++
			equal(s, "records after a refused Change", before, s.dump())
		}
	}
	if refused == 0 {
		s.Skip("the Store refused none of the Changes")
	}
	s.commit(sample.Full())
}

func (s suite) wholeChanges() {
	const commits, size = 20, 5
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < commits && err == nil; i++ {
			var c store.Change
			for j := range size {
				c.Triggers = append(c.Triggers, trigger(fmt.Sprint(i, "-", j), "1", ""))
				c.Tickets = append(c.Tickets, ticket.Ticket{ID: fmt.Sprint(j), Inputs: int64(i), Subscriptions: []ticket.Subscription{{Thread: thread(fmt.Sprint(i))}}})
			}
			err = s.db.Commit(s.Context(), c)
		}
		done <- err
	}()
	for {
		if n := len(must(s, s.db.Triggers, store.TriggerQuery{})); n%size != 0 {
			s.Errorf("a query saw %d Triggers, which come %d at a time", n, size)
		}
		found := must(s, s.db.Tickets, store.TicketQuery{})
		for _, t := range found {
			if t.Inputs != found[0].Inputs || t.Subscription(key(fmt.Sprint(t.Inputs))) == nil {
				s.Errorf("a query saw parts of two Changes: %+v and %+v", found[0], t)
			}
		}
		select {
		case err := <-done:
			if err != nil {
				s.Fatal(err)
			}
			equal(s, "number of Triggers", commits*size, len(s.dump().Triggers))
			return
		default:
		}
	}
}
