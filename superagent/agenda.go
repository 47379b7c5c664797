package superagent

import (
	"cmp"
	"context"
	"errors"
	"maps"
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
	triggers map[triggerKey]waitingTrigger
	tickets  map[string]*ticket.Ticket // the live ones; never modified
	messages map[string]waitingMessage // by Key
	tallies  []store.Tally             // the last day's
	arrivals int64
}

type triggerKey struct{ source, id string }

func keyOf(t source.Trigger) triggerKey { return triggerKey{t.Thread.Source, t.ID} }

type waitingTrigger struct {
	thread  source.ThreadKey
	due     time.Time
	direct  bool // explicit, or a possible stop
	arrival int64
}

type waitingMessage struct {
	key     string
	queue   queue
	due     time.Time
	arrival int64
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
	a := &agenda{triggers: map[triggerKey]waitingTrigger{}, tickets: map[string]*ticket.Ticket{}, messages: map[string]waitingMessage{}}
	oldest := store.Page{Oldest: true}
	a.state, errs[0] = s.State(ctx)
	c.Triggers, errs[1] = s.Triggers(ctx, store.TriggerQuery{Waiting: true, Page: oldest})
	c.Tickets, errs[2] = s.Tickets(ctx, store.TicketQuery{Live: true})
	c.Messages, errs[3] = s.Messages(ctx, store.MessageQuery{State: deliver.Pending, Page: oldest})
	c.Tallies, errs[4] = s.Tallies(ctx, now.Add(-day))
	a.follow(c, now)
	return a, errors.Join(errs[:]...)
}

func (a *agenda) follow(c store.Change, now time.Time) {
	arrival := func(known int64) int64 {
		a.arrivals++
		return cmp.Or(known, a.arrivals)
	}
	for _, t := range c.Triggers {
		if k := keyOf(t.Trigger); t.Due.IsZero() {
			delete(a.triggers, k)
		} else {
			a.triggers[k] = waitingTrigger{t.Thread.Key(), t.Due, direct(t), arrival(a.triggers[k].arrival)}
		}
	}
	for _, t := range c.Tickets {
		if t.Live() {
			a.tickets[t.ID] = &t
		} else {
			delete(a.tickets, t.ID)
		}
	}
	for _, m := range c.Messages {
		if m.State == deliver.Pending {
			a.messages[m.Key] = waitingMessage{m.Key, queueOf(m), m.Due, arrival(a.messages[m.Key].arrival)}
		} else {
			delete(a.messages, m.Key)
		}
	}
	a.tallies = slices.DeleteFunc(a.tallies, func(t store.Tally) bool { return now.Sub(t.Hour) >= day })
	for _, t := range c.Tallies {
		a.tallies = addTally(a.tallies, t)
	}
	a.state = merged(a.state, c)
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

// live returns the live tickets, oldest first.
func (a *agenda) live() []*ticket.Ticket {
	return slices.SortedFunc(maps.Values(a.tickets), func(x, y *ticket.Ticket) int {
		return cmp.Or(x.Created.Compare(y.Created), strings.Compare(x.ID, y.ID))
	})
}

// direct reports whether a waiting Trigger is assessed by itself, ahead of
// inferred ones.
func direct(t store.Trigger) bool { return t.StopOnly || t.Strength == policy.Explicit }
