package sourcetest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/superagent/superagent/source"
)

// Sink is a source.Sink in memory that works like the engine's: a Batch is kept
// whole or not at all, and an ID received twice counts once. The zero value is
// ready to use, from any goroutine.
type Sink struct {
	mu       sync.Mutex
	triggers []source.Trigger
	received map[string]int
	position string
	changed  []string
	recalled []string
	health   map[string]error
	fail     func(source.Batch) error
	moved    chan struct{} // closed at the next change
}

var _ source.Sink = (*Sink)(nil)

// Put keeps b, unless ctx has ended or [Sink.Fail] says otherwise.
func (s *Sink) Put(ctx context.Context, b source.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer s.change()()
	if s.fail != nil {
		if err := s.fail(b); err != nil {
			return err
		}
	}
	for _, t := range b.Triggers {
		if s.received[t.ID]++; s.received[t.ID] == 1 {
			s.triggers = append(s.triggers, t)
		}
	}
	s.recalled = append(s.recalled, b.Recalled...)
	if s.changed = append(s.changed, b.Changed...); b.Position != "" {
		s.position = b.Position
	}
	return nil
}

// Health keeps the latest report on each part.
func (s *Sink) Health(part string, err error) {
	defer s.change()()
	s.health[part] = err
}

// Fail has each later Put ask decide first, and fail with the error that it
// returns. decide must not call the Sink. Nil lets every Put succeed again.
func (s *Sink) Fail(decide func(source.Batch) error) {
	defer s.change()()
	s.fail = decide
}

// change locks the Sink. The function that it returns wakes waiters and unlocks.
func (s *Sink) change() (done func()) {
	s.mu.Lock()
	if s.received == nil {
		s.received, s.health = map[string]int{}, map[string]error{}
	}
	return func() {
		if s.moved != nil {
			close(s.moved)
			s.moved = nil
		}
		s.mu.Unlock()
	}
}

func locked[T any](s *Sink, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}

// Triggers returns the Triggers as they were first handed over, in that order.
func (s *Sink) Triggers() []source.Trigger {
	return locked(s, func() []source.Trigger { return slices.Clone(s.triggers) })
}

// Received returns how often a Trigger's ID was in a Put that succeeded.
func (s *Sink) Received(id string) int { return locked(s, func() int { return s.received[id] }) }

// Position returns the last position stored.
func (s *Sink) Position() string { return locked(s, func() string { return s.position }) }

// Changed returns every Batch's Changed, in order.
func (s *Sink) Changed() []string {
	return locked(s, func() []string { return slices.Clone(s.changed) })
}

// Parts returns the latest report on each part: nil for one that works.
func (s *Sink) Parts() map[string]error {
	return locked(s, func() map[string]error { return maps.Clone(s.health) })
}

// Wait returns nil once done reports true, or an error when ctx ends. done is
// asked at once and after each call of Put or Health, and may call the Sink.
func (s *Sink) Wait(ctx context.Context, done func() bool) error {
	for {
		moved := locked(s, func() chan struct{} {
			if s.moved == nil {
				s.moved = make(chan struct{})
			}
			return s.moved
		})
		if done() {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return fmt.Errorf("%w, with %d Triggers stored and health %v", ctx.Err(), len(s.Triggers()), s.Parts())
		}
	}
}

// Recalled returns the ids of the Triggers that were taken back, in order.
func (s *Sink) Recalled() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.recalled)
}
