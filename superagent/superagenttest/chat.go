package superagenttest

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
)

// Chat is a service in memory: a Source, and a Channel that can react and find
// its own messages. It outlives any one engine, as a real service does. It is
// safe for concurrent use, and works inside a testing/synctest bubble.
type Chat struct {
	name string

	mu       sync.Mutex
	more     chan struct{} // made by Run, so that it belongs to Run's bubble
	events   []source.Trigger
	changed  []string // for the next Batch
	received []deliver.Message
	fault    func(deliver.Message) (arrives bool, err error)
}

var _ interface {
	source.Source
	deliver.Channel
	deliver.Finder
	deliver.Reactor
} = (*Chat)(nil)

// NewChat returns an empty Chat with the given Source name.
func NewChat(name string) *Chat { return &Chat{name: name} }

// Name implements [source.Source].
func (c *Chat) Name() string { return c.name }

// Post adds events, which the engine receives in one Batch. One with no ID gets
// an ID and a Ref. Post returns them as they will be handed over.
func (c *Chat) Post(triggers ...source.Trigger) []source.Trigger {
	c.mu.Lock()
	defer c.mu.Unlock()
	from := len(c.events)
	for _, t := range triggers {
		if t.ID == "" {
			t.ID = "m" + strconv.Itoa(len(c.events)+1)
			t.Ref = t.ID
		}
		t.Thread.Source = c.name
		c.events = append(c.events, t)
	}
	c.wake()
	return slices.Clone(c.events[from:])
}

// hint tells the engine that a Thread's state moved without an event.
func (c *Chat) hint(thread string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed = append(c.changed, thread)
	c.wake()
}

func (c *Chat) wake() {
	select {
	case c.more <- struct{}{}:
	default:
	}
}

// Run implements [source.Source]. A first start gets every event posted so far.
func (c *Chat) Run(ctx context.Context, position string, sink source.Sink) error {
	next, _ := strconv.Atoi(position)
	more := make(chan struct{}, 1)
	c.mu.Lock()
	c.more = more
	c.mu.Unlock()
	for {
		c.mu.Lock()
		b := source.Batch{Triggers: slices.Clone(c.events[min(next, len(c.events)):]), Position: strconv.Itoa(len(c.events)), Changed: c.changed}
		next = len(c.events)
		c.changed = nil
		c.mu.Unlock()
		if err := sink.Put(ctx, b); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-more:
		}
	}
}

// Fail has each later Send ask f how it goes: whether the Message arrives, and
// what error the sender sees. A nil f ends the faults.
func (c *Chat) Fail(f func(deliver.Message) (arrives bool, err error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault = f
}

// Send implements [deliver.Channel]. Like a real service, it would take the
// same Message twice.
func (c *Chat) Send(_ context.Context, m deliver.Message) (_ deliver.Receipt, err error) {
	c.mu.Lock()
	fault := c.fault
	c.mu.Unlock()
	arrives := true
	if fault != nil {
		arrives, err = fault(m)
	}
	if arrives {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.received = append(c.received, m)
	}
	return deliver.Receipt{Ref: m.Key}, err
}

// Find implements [deliver.Finder].
func (c *Chat) Find(_ context.Context, m deliver.Message) (deliver.Receipt, bool, error) {
	return deliver.Receipt{Ref: m.Key}, len(c.list(func(got deliver.Message) bool { return got.Key == m.Key })) > 0, nil
}

// React implements [deliver.Reactor].
func (c *Chat) React(_ context.Context, m deliver.Message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.ContainsFunc(c.received, func(got deliver.Message) bool { return got.Key == m.Key }) {
		c.received = append(c.received, m)
	}
	return nil
}

// Messages returns what people were notified of on a Thread, in order. The
// empty id is every Thread.
func (c *Chat) Messages(thread string) []deliver.Message {
	return c.list(func(m deliver.Message) bool { return m.Kind.Notifies() && (thread == "" || m.Thread.ID == thread) })
}

// Reactions returns the reactions on a Thread, in order. The empty id is every
// Thread.
func (c *Chat) Reactions(thread string) []deliver.Message {
	return c.list(func(m deliver.Message) bool { return !m.Kind.Notifies() && (thread == "" || m.Thread.ID == thread) })
}

func (c *Chat) list(match func(deliver.Message) bool) []deliver.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.received), func(m deliver.Message) bool { return !match(m) })
}
