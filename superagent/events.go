package superagent

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/run"
	"github.com/superagent/superagent/ticket"
)

// EventKind says which field of an [Event] is set.
type EventKind string

// The kinds of Event.
const (
	TriggerEvent  EventKind = "trigger"  // a Trigger was received, or its fate changed
	DecisionEvent EventKind = "decision" // an evaluation was recorded or marked
	TicketEvent   EventKind = "ticket"   // a ticket was opened or changed
	EntryEvent    EventKind = "entry"    // a ticket's transcript or timeline grew
	MessageEvent  EventKind = "message"  // a Message was queued, held, sent or given up
	ProblemEvent  EventKind = "problem"  // a Problem appeared or, with no Error, went away
	StateEvent    EventKind = "state"    // pause or the policy changed; no field is set
	MissedEvent   EventKind = "missed"   // the reader fell behind and should query afresh
)

// Event is one change, sent after it was committed. Its records are shared
// between readers, who must not change them.
type Event struct {
	Kind     EventKind        `json:"kind"`
	Time     time.Time        `json:"time"`
	Trigger  *store.Trigger   `json:"trigger,omitempty"`
	Decision *store.Decision  `json:"decision,omitempty"`
	Ticket   *ticket.Ticket   `json:"ticket,omitempty"`
	Entry    *ticket.Entry    `json:"entry,omitempty"`
	Message  *deliver.Message `json:"message,omitempty"`
	Problem  *Problem         `json:"problem,omitempty"`
}

// eventBacklog is how many Events a reader may fall behind.
const eventBacklog = 4096

// Events returns every Event from this call on, even before Run and even if
// ranging starts later. The sequence is for one reader, and ends with ctx or
// with Run. A slow reader never holds up the engine: it gets a MissedEvent.
func (e *Engine) Events(ctx context.Context) iter.Seq[Event] {
	r := &reader{ctx: ctx, more: make(chan struct{}, 1)}
	e.feed.mu.Lock()
	e.feed.readers[r] = true
	e.feed.mu.Unlock()
	return func(yield func(Event) bool) {
		defer func() {
			e.feed.mu.Lock()
			delete(e.feed.readers, r)
			e.feed.mu.Unlock()
		}()
		for last := false; !last; {
			select {
			case <-ctx.Done():
				return
			case <-e.stopped:
				last = true
			case <-r.more:
			}
			e.feed.mu.Lock()
			events := r.backlog
			r.backlog = nil
			e.feed.mu.Unlock()
			for _, ev := range events {
				if !yield(ev) {
					return
				}
			}
		}
	}
}

type feed struct {
	mu      sync.Mutex
	readers map[*reader]bool
}

type reader struct {
	ctx     context.Context
	more    chan struct{}
	backlog []Event
}

func (f *feed) publish(events ...Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for r := range f.readers {
		switch {
		case r.ctx.Err() != nil:
			delete(f.readers, r)
		case len(r.backlog) > eventBacklog:
			r.backlog = append([]Event{{Kind: MissedEvent, Time: time.Now()}}, events...)
		default:
			r.backlog = append(r.backlog, events...)
		}
		run.Signal(r.more)
	}
}

// announce publishes what a committed Change did.
func (f *feed) announce(c store.Change, now time.Time) {
	events := make([]Event, 0, len(c.Triggers)+len(c.Tickets)+len(c.Entries)+len(c.Messages))
	for i := range c.Triggers {
		events = append(events, Event{Kind: TriggerEvent, Time: now, Trigger: &c.Triggers[i]})
	}
	for i := range c.Decisions {
		events = append(events, Event{Kind: DecisionEvent, Time: now, Decision: &c.Decisions[i]})
	}
	for i := range c.Tickets {
		events = append(events, Event{Kind: TicketEvent, Time: now, Ticket: &c.Tickets[i].Ticket})
	}
	for i := range c.Entries {
		events = append(events, Event{Kind: EntryEvent, Time: now, Entry: &c.Entries[i]})
	}
	for i := range c.Messages {
		events = append(events, Event{Kind: MessageEvent, Time: now, Message: &c.Messages[i]})
	}
	if c.Paused != nil || len(c.Versions) > 0 {
		events = append(events, Event{Kind: StateEvent, Time: now})
	}
	f.publish(events...)
}
