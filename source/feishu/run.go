package feishu

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
)

// Feishu wants an event acknowledged within 3 s. These are the shares of that
// for a catch-up under way to finish, and for the look-ups.
const orderBudget, lookupBudget = time.Second, time.Second

// run is one call of [Source.Run].
type run struct {
	*Source
	self Bot
	sink source.Sink
	// behind asks for a catch-up.
	behind chan struct{}

	mu       sync.Mutex
	position position // as stored
	// settled is closed when the catch-up after the latest connection ends.
	settled chan struct{}
}

// Run keeps a long connection open until ctx ends, and catches up each time it
// connects. It reports on the parts "connection", "chats" and "chat ID". It
// returns early only if it can't learn who the bot is, or can't store where a
// first start begins.
func (s *Source) Run(ctx context.Context, stored string, sink source.Sink) error {
	self, err := s.client.Bot(ctx)
	if err != nil {
		return err
	}
	r := &run{Source: s, self: self, sink: sink, behind: make(chan struct{}, 1)}
	if json.Unmarshal([]byte(stored), &r.position) != nil || r.position.Start <= 0 {
		if stored != "" {
			s.log.Warn("the stored position can't be read, so reading begins at now")
		}
		now := millisOf(s.client.Now())
		if err := r.put(ctx, nil, func(p *position) { *p = position{Start: now, Listed: now} }); err != nil {
			return err
		}
	}
	var group sync.WaitGroup
	group.Go(func() { r.keepUp(ctx) })
	r.stayConnected(ctx)
	group.Wait()
	return ctx.Err()
}

// put stores Triggers together with a change of the position.
func (r *run) put(ctx context.Context, triggers []source.Trigger, change func(*position)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.position.clone()
	change(&next)
	if err := r.sink.Put(ctx, source.Batch{Triggers: triggers, Position: next.String()}); err != nil {
		return fmt.Errorf("feishu: store messages: %w", err)
	}
	r.position = next
	return nil
}

// state returns the position, which must not be changed, and r.settled.
func (r *run) state() (position, chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.position, r.settled
}

func (r *run) askCatchUp() {
	select {
	case r.behind <- struct{}{}:
	default:
	}
}

// receive handles one event. Only a nil error acknowledges it.
func (r *run) receive(ctx context.Context, payload []byte) error {
	m, direct, err := decodeEvent(payload)
	if err != nil {
		r.log.Warn("an event can't be read, and is left to a catch-up", "error", err)
		r.askCatchUp()
		return nil // sending it again would not help
	}
	p, settled := r.state()
	if !m.said() || m.Created > 0 && m.Created < p.Start.less(minSkew) {
		return nil
	}
	if settled != nil { // a stop must not overtake the request that it stops
		select {
		case <-settled:
		case <-ctx.Done():
		case <-time.After(orderBudget):
		}
	}
	lookups, cancel := context.WithTimeout(ctx, lookupBudget)
	defer cancel()
	if err = r.store(ctx, []source.Trigger{r.trigger(lookups, r.self, m, direct)}, direct); err != nil {
		r.askCatchUp()
	}
	return err
}

// store hands over one chat's Triggers, and remembers their Threads.
func (r *run) store(ctx context.Context, triggers []source.Trigger, direct bool) error {
	return r.put(ctx, triggers, func(p *position) {
		for i, t := range triggers {
			// In a direct chat, a stop outside any topic means all of them.
			if direct && t.ID == t.Thread.ID && t.IsStop() {
				triggers[i].Also = slices.DeleteFunc(p.mark(t.Thread.Chat).recent(), func(id string) bool { return id == t.ID })
			}
			p.note(t, direct)
		}
	})
}
