package run

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/superagent/schedule"
)

// agenda is an index of unfinished work. It is read from the Store once, and
// then follows each committed Change, so it can never be ahead of the Store.
type agenda struct {
	state    store.State
	settings map[string]string
	triggers map[triggerKey]*waitingTrigger
	tickets  map[string]*life.State     // the live ones; never stepped
	messages map[string]*waitingMessage // by Key
	tallies  []store.Tally              // the last day's
	arrivals int64
	// schedules holds the configured ones by name, once the engine runs.
	schedules map[string]schedule.Record

	// The same records, in the orders that they are needed in.
	lanes    map[lane][]*waitingTrigger
	queues   map[queue][]*waitingMessage
	byAge    []*life.State
	byPull   map[string][]*life.State // by the id of their pull request's Thread
	stranded map[string]*life.State   // tickets that wait for the model
	// postponed are the requests that wait for the model, and whether each has
	// been brought forward once already.
	postponed   map[triggerKey]bool
	evaluations *backlog[lane, *waitingTrigger]
	turns       *backlog[string, waitingTicket]
	deliveries  *backlog[string, waitingTicket]
	alarms      *backlog[string, waitingTicket]
	sends       map[string]*backlog[queue, *waitingMessage] // by Source
}

type waitingTicket struct {
	*life.State
	due life.Due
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

func ticketsByAge(a, b *life.State) int {
	return cmp.Or(a.Request().Created.Compare(b.Request().Created), strings.Compare(a.ID(), b.ID()))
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

func (x *tx) loadAgenda() *agenda {
	a := &agenda{
		state: x.state(), settings: map[string]string{}, schedules: map[string]schedule.Record{},
		triggers: map[triggerKey]*waitingTrigger{}, tickets: map[string]*life.State{}, messages: map[string]*waitingMessage{},
		lanes: map[lane][]*waitingTrigger{}, queues: map[queue][]*waitingMessage{},
		byPull: map[string][]*life.State{}, stranded: map[string]*life.State{}, postponed: map[triggerKey]bool{},
		evaluations: newBacklog[lane](evaluationOrder), turns: newBacklog[string](turnOrder), deliveries: newBacklog[string](deliveryOrder),
		alarms: newBacklog[string](alarmOrder), sends: map[string]*backlog[queue, *waitingMessage]{},
	}
	s := x.e.cfg.Store
	oldest := store.Page{Oldest: true}
	a.follow(store.Change{
		Triggers: read(x, s.Triggers, store.TriggerQuery{Waiting: true, Page: oldest}),
		Messages: read(x, s.Messages, store.MessageQuery{State: deliver.Pending, Page: oldest}),
		Tallies:  read(x, s.Tallies, x.now.Add(-day)),
		Settings: a.state.Settings,
	}, x.now)
	for _, t := range slices.Concat(x.tickets(store.TicketQuery{Live: true}), x.tickets(store.TicketQuery{Ended: true, Waiting: true})) {
		a.followTicket(t, x.e.due(t))
	}
	return a
}

// follow takes in all of a Change but its tickets.
func (a *agenda) follow(c store.Change, now time.Time) {
	a.followTriggers(c.Triggers, now)
	for _, s := range c.Settings {
		a.settings[s.Key] = s.Value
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
			seen[l] = true
			changed = append(changed, l)
		}
	}
	for _, t := range triggers {
		a.arrivals++
		key := keyOf(t.Trigger)
		w := &waitingTrigger{lane{t.Thread.Key(), direct(t)}, t.ID, t.Time, t.Due, a.arrivals}
		if old := a.triggers[key]; old != nil {
			w.arrival = old.arrival
			a.lanes[old.lane] = without(a.lanes[old.lane], old, triggersByTime)
			delete(a.triggers, key)
			touch(old.lane)
		}
		if t.Fate == store.Unavailable && !t.Due.IsZero() {
			a.postponed[key] = a.postponed[key] || !t.Due.After(now)
		} else {
			delete(a.postponed, key)
		}
		if !t.Due.IsZero() {
			a.triggers[key] = w
			a.lanes[w.lane] = with(a.lanes[w.lane], w, triggersByTime)
			touch(w.lane)
		}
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

func (a *agenda) followTicket(t *life.State, due life.Due) {
	id := t.ID()
	if old := a.tickets[id]; old != nil {
		pull := old.Branch().Pull.Thread.ID
		a.byAge = without(a.byAge, old, ticketsByAge)
		a.byPull[pull] = without(a.byPull[pull], old, ticketsByAge)
		if len(a.byPull[pull]) == 0 {
			delete(a.byPull, pull)
		}
		delete(a.tickets, id)
		delete(a.stranded, id)
	}
	if t.Live() {
		a.tickets[id] = t
		a.byAge = with(a.byAge, t, ticketsByAge)
	}
	if b := t.Branch(); t.Live() && b.Open() {
		a.byPull[b.Pull.Thread.ID] = with(a.byPull[b.Pull.Thread.ID], t, ticketsByAge)
	}
	if _, cause := t.Outage(); cause.Error != "" {
		a.stranded[id] = t
	}
	w := waitingTicket{t, due}
	a.turns.put(id, w, due.Turn)
	a.deliveries.put(id, w, due.Delivery)
	a.alarms.put(id, w, due.Alarm)
}

func (a *agenda) followMessage(m deliver.Message) {
	a.arrivals++
	w := &waitingMessage{m.Key, queueOf(m), m.Due, a.arrivals}
	list := a.queues[w.queue]
	if old := a.messages[m.Key]; old != nil {
		w.arrival = old.arrival
		list = without(list, old, messagesByArrival)
		delete(a.messages, m.Key)
	}
	if m.State == deliver.Pending {
		a.messages[m.Key] = w
		list = with(list, w, messagesByArrival)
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
		if !w.due.After(now) && len(ids) < maxCandidate {
			ids = append(ids, w.id)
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
		list = put(list, at, key(v), v)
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
func today(tallies []store.Tally, m store.Metric, now time.Time) (n int64) {
	for _, t := range tallies {
		if t.Metric == m && now.Sub(t.Hour) < day {
			n += t.Count
		}
	}
	return n
}

// usedToday returns the last day's tokens and their cost.
func usedToday(tallies []store.Tally, now time.Time) eval.Usage {
	return eval.Usage{Input: today(tallies, store.Tokens, now), USD: float64(today(tallies, store.Cost, now)) / store.CostPerUSD}
}

// position returns the stored Position of that name, if there is one.
func (a *agenda) position(name string) string {
	if i := slices.IndexFunc(a.state.Positions, func(p store.Position) bool { return p.Source == name }); i >= 0 {
		return a.state.Positions[i].Position
	}
	return ""
}

// live returns the live tickets, oldest first.
func (a *agenda) live() []*life.State { return slices.Clone(a.byAge) }

// direct reports whether a waiting Trigger is assessed by itself, ahead of
// inferred ones.
func direct(t store.Trigger) bool { return t.StopOnly || t.Strength == policy.Explicit }
