package storetest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
	"github.com/superagent/superagent/ticket"
)

var recordTests = []test{
	{"Empty", suite.empty}, {"EveryField", suite.everyField}, {"ZeroFields", suite.zeroFields}, {"Times", suite.times},
	{"AnyBytes", suite.anyBytes}, {"Generations", suite.generations}, {"Ownership", suite.ownership}, {"Replace", suite.replace},
	{"ReplaceWithinChange", suite.replaceWithinChange}, {"Mandate", suite.mandate}, {"Atomic", suite.atomic},
	{"WholeChanges", suite.wholeChanges},
}

// stored returns what an empty Store holds after c, whose Triggers each have
// their own Thread, and whose Decisions are marked if they have rules, each their own.
func stored(c store.Change) sample.Dump {
	d := sample.Dump{
		State:    store.State{Paused: c.Paused != nil && *c.Paused, Positions: c.Positions, Pins: c.Pins, Rosters: c.Rosters, Settings: c.Settings},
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
		Tickets:   tickets(ticket.Ticket{ID: "t"}),
		Inputs:    []ticket.Input{{Ticket: "t", Seq: 1}},
		Entries:   []ticket.Entry{{Ticket: "t"}},
		Messages:  []deliver.Message{{Key: "m"}, {Key: "n", Attachment: &deliver.Attachment{}}},
		Versions:  []store.Version{{}},
	}
	s.commit(c)
	equal(s, "records", stored(c), s.dump(), assigned)
}

func (s suite) times() {
	first, last := time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC)
	old := time.Date(1600, 1, 1, 0, 0, 0, 1, time.UTC)
	for i, test := range []struct{ given, want time.Time }{
		{at(0).In(time.FixedZone("", 8*3600)), at(0)},
		{time.Unix(0, 0), time.Unix(0, 0).UTC()},
		{old, old},
		{last.AddDate(90_000, 0, 0), last},
		{first.AddDate(-5, 0, 0), first},
	} {
		c, want := sample.With(fmt.Sprint(i), test.given), sample.With(fmt.Sprint(i), test.want)
		s.commit(c)
		s.commit(store.Change{Tickets: c.Tickets}) // whose Mandates are unchanged
		got := s.dump()
		identical := cmp.Comparer(func(a, b time.Time) bool { return a.Equal(b) && a.Location() == b.Location() })
		equal(s, "Triggers", want.Triggers, got.Triggers[2*i:], assigned, identical)
		equal(s, "Decisions", want.Decisions, got.Decisions[2*i:], assigned, identical)
		equal(s, "tickets", want.Tickets, got.Tickets[2*i:], assigned, identical)
		equal(s, "Messages", want.Messages, got.Messages[2*i:], assigned, identical)
	}
}

func (s suite) anyBytes() {
	var c store.Change
	for i, text := range []string{"nul \x00 after", "'; -- \" \\ % _ ?1 \r\n\ufeff\u2028", "\ufffd \\ufffd 😀", "007", "cut \xe4\xb8\n\\u0041 \"\xff\\"} {
		id := fmt.Sprint(i, text)
		c.Triggers = append(c.Triggers, trigger(id, id, text))
		c.Tickets = append(c.Tickets, tickets(ticket.Ticket{ID: id, Title: text, Mandate: policy.Mandate{Request: text}})...)
		c.Inputs = append(c.Inputs, ticket.Input{Ticket: id, Seq: int64(i + 1), Thread: key(id), Text: text})
		c.Entries = append(c.Entries, ticket.Entry{Ticket: id, Text: text})
		c.Messages = append(c.Messages, deliver.Message{Key: id, Text: text, Attachment: &deliver.Attachment{Text: text}})
		c.Positions = append(c.Positions, store.Position{Source: id, Position: text})
		c.Settings = append(c.Settings, store.Setting{Key: id, Value: text})
	}
	s.commit(c)
	equal(s, "records", stored(c), s.dump(), assigned)
	for _, t := range c.Triggers {
		equal(s, "a Trigger by its id", []string{t.ID}, names(must(s, s.db.Triggers, store.TriggerQuery{Source: "hub", IDs: []string{t.ID}})))
		equal(s, "a ticket by its id", []string{t.ID}, names(must(s, s.db.Tickets, store.TicketQuery{ID: t.ID})))
	}
	// No other text is refused either, the first time or the next.
	s.commit(sample.With("\xff", time.Time{}))
	s.commit(sample.With("\xff", time.Time{}))
	equal(s, "the number of tickets", len(c.Tickets)+2, len(s.dump().Tickets))
}

func (s suite) generations() {
	var generations [2]int64
	for i := range generations {
		generation, err := s.db.Claim(s.Context())
		if err != nil {
			s.Fatalf("Claim: %v", err)
		}
		generations[i] = generation
	}
	first, second := generations[0], generations[1]
	if first <= 0 || second <= first {
		s.Errorf("Claim gave %d and then %d", first, second)
	}
	c := sample.Full()
	for _, generation := range []int64{0, first, second + 1} {
		c.Generation = generation
		if err := s.db.Commit(s.Context(), c); !errors.Is(err, store.ErrReplaced) {
			s.Errorf("Commit of generation %d in generation %d: got %v, want ErrReplaced", c.Generation, second, err)
		}
	}
	equal(s, "records after refused Changes", sample.Dump{}, s.dump())
	c.Generation = second
	s.commit(c)
	equal(s, "records", stored(c), s.dump(), assigned)
}

func (s suite) ownership() {
	c := sample.Full()
	s.commit(c)
	equal(s, "the Change after Commit", sample.Full(), c)
	for _, d := range []sample.Dump{stored(c), s.dump()} {
		d.Triggers[0].Also[0], d.Tickets[0].State.Data[0], d.Decisions[0].Mandate.Request = "", 1, ""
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
	c.Tickets[0] = store.Ticket{Ticket: ticket.Ticket{ID: c.Tickets[0].ID, Mandate: c.Tickets[0].Mandate, Subscriptions: c.Tickets[0].Subscriptions[1:]}}
	seq := want.Tickets[0].Seq
	want.Tickets[0] = c.Tickets[0]
	want.Tickets[0].Seq = seq
	c.Messages[0] = deliver.Message{Key: c.Messages[0].Key}
	want.Messages[0] = deliver.Message{Key: c.Messages[0].Key, Seq: want.Messages[0].Seq}
	c.Rounds[0].Count, c.Rounds[0].Told = 1, false
	c.Positions[0].Position, c.Pins[0].ID, c.Rosters[0].Members = "", "new", nil
	c.Settings[0].Value, c.Settings[1].Value = "", "new"
	want.Rounds, want.State = c.Rounds, store.State{Paused: true, Positions: c.Positions, Pins: c.Pins, Rosters: c.Rosters, Settings: c.Settings[1:]}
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
		Tickets:  tickets(ticket.Ticket{ID: "t", Title: "first"}, ticket.Ticket{ID: "u"}, ticket.Ticket{ID: "t", Title: "second"}),
	})
	first.Handling = second.Handling
	d := s.dump()
	equal(s, "Triggers", []store.Trigger{first, trigger("b", "1", "")}, d.Triggers, assigned)
	equal(s, "tickets", tickets(ticket.Ticket{ID: "t", Title: "second"}, ticket.Ticket{ID: "u"}), d.Tickets, assigned)
	selects(s, s.db.Threads, store.ThreadQuery{}, "1")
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
		_ = s.db.Commit(s.Context(), store.Change{Tickets: []store.Ticket{t}})
		equal(s, "tickets", sample.Full().Tickets, s.dump().Tickets, assigned)
	}
	t := sample.Full().Tickets[0]
	t.Mandate.Time = t.Mandate.Time.In(time.FixedZone("", 3600))
	s.commit(store.Change{Tickets: []store.Ticket{t}})
}

// atomic offers Changes that a Store has cause to refuse. One that it refuses
// must leave no trace.
func (s suite) atomic() {
	s.commit(store.Change{Tickets: tickets(ticket.Ticket{ID: "t"})})
	refused := 0
	for _, spoil := range []func(*store.Change){
		func(c *store.Change) {
			c.Tickets = append(c.Tickets, tickets(ticket.Ticket{ID: "t", Mandate: policy.Mandate{Request: "more"}})...)
		},
		func(c *store.Change) { c.Triggers = append(c.Triggers, store.Trigger{}) },
		func(c *store.Change) { c.Messages = append(c.Messages, deliver.Message{}) },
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
				c.Tickets = append(c.Tickets, store.Ticket{Ticket: ticket.Ticket{ID: fmt.Sprint(j), Title: fmt.Sprint(i)}, Key: fmt.Sprint(i)})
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
			if t.Title != found[0].Title || t.Key != t.Title {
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
