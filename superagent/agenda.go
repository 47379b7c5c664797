package superagent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// agenda is an index of unfinished work. It is read from the Store once, and
// then follows each committed Change, so it can never be ahead of the Store.
type agenda struct {
	state    store.State
	triggers map[triggerKey]*waitingTrigger
	tickets  map[string]*ticket.Ticket  // the live ones; never modified
	messages map[string]*waitingMessage // by Key
	tallies  []store.Tally              // the last day's
	arrivals int64

	// The same records, in the orders that they are needed in.
	lanes       map[lane][]*waitingTrigger
	queues      map[queue][]*waitingMessage
	byAge       []*ticket.Ticket
	postponed   map[triggerKey]bool       // requests that wait for the model
	stranded    map[string]*ticket.Ticket // tickets that wait for it
	evaluations *backlog[lane, *waitingTrigger]
	turns       *backlog[string, *ticket.Ticket]
	deliveries  *backlog[string, *ticket.Ticket]
	sends       map[string]*backlog[queue, *waitingMessage] // by Source
}

type triggerKey struct{ source, id string }

func keyOf(t source.Trigger) triggerKey { return triggerKey{t.Thread.Source, t.ID} }

// lane is those of a Thread's waiting Triggers that are direct, or the rest.
type lane struct {
	thread source.ThreadKey
	direct bool
}

type waitingTrigger struct {
	lane
	id        string
	time, due time.Time
	arrival   int64
}

type waitingMessage struct {
	key     string
	queue   queue
	due     time.Time
	arrival int64
}

func triggersByTime(a, b *waitingTrigger) int {
	return cmp.Or(a.time.Compare(b.time), cmp.Compare(a.arrival, b.arrival))
}

func messagesByArrival(a, b *waitingMessage) int { return cmp.Compare(a.arrival, b.arrival) }

func ticketsByAge(a, b *ticket.Ticket) int {
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.ID, b.ID))
}

// queue is a run of Messages whose order holds.
type queue struct {
	thread source.ThreadKey
	ticket string
	// alone is the Key of a Message that waits for no other.
	alone    string
	reaction bool
}

func queueOf(m deliver.Message) queue {
	q := queue{thread: m.Thread.Key(), ticket: m.Ticket, reaction: !m.Kind.Notifies()}
	if !limited(m) {
		q.alone = m.Key
	}
	return q
}

const day = 24 * time.Hour

func loadAgenda(ctx context.Context, s store.Reader, now time.Time) (*agenda, error) {
	var c store.Change
	var errs [5]error
	a := &agenda{
		triggers: map[triggerKey]*waitingTrigger{}, tickets: map[string]*ticket.Ticket{}, messages: map[string]*waitingMessage{},
		lanes: map[lane][]*waitingTrigger{}, queues: map[queue][]*waitingMessage{}, postponed: map[triggerKey]bool{},
		evaluations: newBacklog[lane](evaluationOrder), turns: newBacklog[string](turnOrder), deliveries: newBacklog[string](deliveryOrder),
		sends: map[string]*backlog[queue, *waitingMessage]{}, stranded: map[string]*ticket.Ticket{},
	}
	oldest := store.Page{Oldest: true}
	a.state, errs[0] = s.State(ctx)
	c.Triggers, errs[1] = s.Triggers(ctx, store.TriggerQuery{Waiting: true, Page: oldest})
	c.Tickets, errs[2] = s.Tickets(ctx, store.TicketQuery{Live: true, Page: oldest})
	c.Messages, errs[3] = s.Messages(ctx, store.MessageQuery{State: deliver.Pending, Page: oldest})
	c.Tallies, errs[4] = s.Tallies(ctx, now.Add(-day))
	a.follow(c, now)
	return a, errors.Join(errs[:]...)
}

func (a *agenda) follow(c store.Change, now time.Time) {
	a.followTriggers(c.Triggers, now)
	for _, t := range c.Tickets {
		a.followTicket(&t.Ticket)
	}
	for _, m := range c.Messages {
		a.followMessage(m)
	}
	a.tallies = slices.DeleteFunc(a.tallies, func(t store.Tally) bool { return now.Sub(t.Hour) >= day })
	for _, t := range c.Tallies {
		a.tallies = addTally(a.tallies, t)
	}
	a.state = merged(a.state, c)
}

func (a *agenda) followTriggers(triggers []store.Trigger, now time.Time) {
	var changed []lane
	seen := map[lane]bool{}
	touch := func(l lane) {
		if !seen[l] {
			seen[l], changed = true, append(changed, l)
		}
	}
	for _, t := range triggers {
		a.arrivals++
		key, arrival := keyOf(t.Trigger), a.arrivals
		if old := a.triggers[key]; old != nil {
			arrival, a.lanes[old.lane] = old.arrival, without(a.lanes[old.lane], old, triggersByTime)
			delete(a.triggers, key)
			delete(a.postponed, key)
			touch(old.lane)
		}
		if t.Due.IsZero() {
			continue
		}
		w := &waitingTrigger{lane{t.Thread.Key(), direct(t)}, t.ID, t.Time, t.Due, arrival}
		a.triggers[key], a.lanes[w.lane] = w, with(a.lanes[w.lane], w, triggersByTime)
		if t.Fate == store.Unavailable && t.Due.After(now) {
			a.postponed[key] = true
		}
		touch(w.lane)
	}
	for _, l := range changed {
		if len(a.lanes[l]) == 0 {
			delete(a.lanes, l)
			a.evaluations.put(l, nil, time.Time{})
			continue
		}
		next := a.lanes[l][0]
		for _, w := range a.lanes[l] {
			if !next.due.After(now) {
				break
			}
			if w.due.Before(next.due) {
				next = w
			}
		}
		a.evaluations.put(l, next, next.due)
	}
}

func (a *agenda) followTicket(t *ticket.Ticket) {
	a.byAge = without(a.byAge, t, ticketsByAge)
	var turn, delivery time.Time
	if delete(a.tickets, t.ID); t.Live() {
		a.tickets[t.ID], a.byAge = t, with(a.byAge, t, ticketsByAge)
		turn, delivery = t.Turn.Due, t.Work.Due
	}
	delete(a.stranded, t.ID)
	if stranded(t) {
		a.stranded[t.ID] = t
	}
	a.turns.put(t.ID, t, turn)
	a.deliveries.put(t.ID, t, delivery)
}

func (a *agenda) followMessage(m deliver.Message) {
	a.arrivals++
	w := &waitingMessage{m.Key, queueOf(m), m.Due, a.arrivals}
	list := a.queues[w.queue]
	if old := a.messages[m.Key]; old != nil {
		w.arrival, list = old.arrival, without(list, old, messagesByArrival)
	}
	if delete(a.messages, m.Key); m.State == deliver.Pending {
		a.messages[m.Key], list = w, with(list, w, messagesByArrival)
	}
	if a.sends[m.Thread.Source] == nil {
		a.sends[m.Thread.Source] = newBacklog[queue](messagesByArrival)
	}
	if len(list) == 0 {
		delete(a.queues, w.queue)
		a.sends[m.Thread.Source].put(w.queue, nil, time.Time{})
		return
	}
	a.queues[w.queue] = list
	a.sends[m.Thread.Source].put(w.queue, list[0], list[0].due)
}

// candidate returns the ids of the Triggers that a Thread's next evaluation
// takes: its oldest direct one that is due or, with none, its inferred ones.
func (a *agenda) candidate(thread source.ThreadKey, now time.Time) (ids []string) {
	for _, w := range a.lanes[lane{thread, true}] {
		if !w.due.After(now) {
			return []string{w.id}
		}
	}
	for _, w := range a.lanes[lane{thread, false}] {
		if !w.due.After(now) {
			if ids = append(ids, w.id); len(ids) == maxCandidate {
				break
			}
		}
	}
	return ids
}

// merged returns s as it is after c.
func merged(s store.State, c store.Change) store.State {
	if c.Paused != nil {
		s.Paused = *c.Paused
	}
	s.Positions = replaced(s.Positions, c.Positions, func(p store.Position) string { return p.Source })
	s.Pins = replaced(s.Pins, c.Pins, func(p store.Pin) string { return p.Source + ":" + p.Login })
	s.Rosters = replaced(s.Rosters, c.Rosters, func(r store.Roster) string { return r.Source + ":" + r.Chat })
	s.Settings = replaced(s.Settings, c.Settings, func(v store.Setting) string { return v.Key })
	return s
}

// replaced returns list with each of newer in place of the one that has its key.
func replaced[T any, K comparable](list, newer []T, key func(T) K) []T {
	if len(newer) == 0 {
		return list
	}
	list = slices.Clone(list)
	at := make(map[K]int, len(list))
	for i, v := range list {
		at[key(v)] = i
	}
	for _, v := range newer {
		if i, ok := at[key(v)]; ok {
			list[i] = v
		} else {
			at[key(v)] = len(list)
			list = append(list, v)
		}
	}
	return list
}

func addTally(list []store.Tally, t store.Tally) []store.Tally {
	i := slices.IndexFunc(list, func(u store.Tally) bool { return u.Metric == t.Metric && u.Hour.Equal(t.Hour) })
	if i < 0 {
		return append(list, t)
	}
	list[i].Count += t.Count
	return list
}

// today returns a Metric's count over the last day.
func (a *agenda) today(m store.Metric, now time.Time) (n int64) {
	for _, t := range a.tallies {
		if t.Metric == m && now.Sub(t.Hour) < day {
			n += t.Count
		}
	}
	return n
}

// position returns the stored Position of that name, if there is one.
func (a *agenda) position(name string) string {
	if i := slices.IndexFunc(a.state.Positions, func(p store.Position) bool { return p.Source == name }); i >= 0 {
		return a.state.Positions[i].Position
	}
	return ""
}

// setting returns the stored Setting of that key, if there is one.
func (a *agenda) setting(key string) string {
	if i := slices.IndexFunc(a.state.Settings, func(s store.Setting) bool { return s.Key == key }); i >= 0 {
		return a.state.Settings[i].Value
	}
	return ""
}

// live returns the live tickets, oldest first.
func (a *agenda) live() []*ticket.Ticket { return slices.Clone(a.byAge) }

// direct reports whether a waiting Trigger is assessed by itself, ahead of
// inferred ones.
func direct(t store.Trigger) bool { return t.StopOnly || t.Strength == policy.Explicit }
