// Package sourcetest checks that a source.Source keeps its contract. Call [Run]
// from a test with a [Harness] for your service. [Sink] serves your other tests.
package sourcetest

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
)

// DefaultTimeout is how long a check waits for anything.
const DefaultTimeout = time.Minute

// Harness connects the checks to one fresh service. New and Emit are required.
// Its functions are called on the test's goroutine, so they may call t.Fatal.
type Harness struct {
	// New returns a Source on the service that remembers nothing, as after a
	// restart. Give it short intervals.
	New func() source.Source
	// Emit makes one event happen, whether or not a Source is running. Its
	// Trigger's body must contain text, which is one unique word of letters and
	// digits. Where the service's clock is coarse, move it on before returning.
	Emit func(text string)

	// Redeliver, for a service that pushes events, pushes that one again.
	Redeliver func(text string)
	// Acknowledged, for a service that expects an answer to each event, reports
	// whether the Source has said that it received that one.
	Acknowledged func(text string) bool
	// Backlog marks a Source, such as a folder, whose first start hands over
	// what is already there. Any other must begin at now, and store a position
	// as soon as it has begun.
	Backlog bool
	// Timeout defaults to [DefaultTimeout].
	Timeout time.Duration
}

// Run runs each check as a subtest, on a Harness of its own from open, which
// may call t.Parallel. As in the engine, a Run that returns early is called
// again with the stored position.
func Run(t *testing.T, open func(t *testing.T) Harness) {
	t.Helper()
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			if err := perform(t.Context(), open(t), c.run); err != nil {
				t.Error(err)
			}
		})
	}
}

var checks = []struct {
	name string
	run  func(*trial)
}{
	{"Triggers", checkTriggers},
	{"FirstStart", checkFirstStart},
	{"Redelivery", checkRedelivery},
	{"Restart", checkRestart},
	{"RestartBeforeAnyEvent", checkIdleRestart},
	{"FailingStore", checkFailingStore},
	{"FailingStoreThenRestart", checkFailingStoreThenRestart},
	{"Cancellation", checkCancellation},
}

func checkTriggers(r *trial) {
	if name := r.New().Name(); name == "" || strings.Contains(name, ":") || name != r.New().Name() {
		r.failf("the name %q must be constant, not empty, and hold no colon", name)
	}
	r.start()
	r.expect(r.emit(), r.emit(), r.emit())
}

func checkFirstStart(r *trial) {
	old := r.emit()
	r.start()
	if r.Backlog {
		r.expect(old)
		return
	}
	r.expect(r.emit())
	r.stop()
	r.start()
	if r.expect(r.emit()); len(r.stored(old)) > 0 {
		r.failf("an event from before the first start was handed over; begin at now, or set Harness.Backlog")
	}
}

// checkRedelivery has an event seen again, as pushed and from an older position.
func checkRedelivery(r *trial) {
	r.start()
	before := r.sink.Position()
	event := r.emit()
	r.expect(event)
	r.redeliver(event)
	r.expect(r.emit())
	r.stop()
	r.startAt(before)
	r.redeliver(event)
	r.expect(r.emit())
}

func checkRestart(r *trial) {
	r.start()
	r.expect(r.emit())
	for range 2 {
		r.stop()
		first, second := r.emit(), r.emit()
		r.start()
		r.expect(first, second, r.emit())
	}
}

func checkIdleRestart(r *trial) {
	r.start()
	r.stop()
	missed := r.emit()
	r.start()
	r.expect(missed)
}

var errStore = errors.New("sourcetest: the store fails")

// emitRefused emits an event that the store refuses, then one that the Source
// may be tempted to move on to.
func (r *trial) emitRefused() (refused, later string) {
	r.expect(r.emit())
	refused, later = r.word(), r.word()
	var refusals atomic.Int64
	var offered atomic.Bool
	r.sink.Fail(func(b source.Batch) error {
		if len(containing(b.Triggers, later)) > 0 {
			offered.Store(true)
		}
		if len(containing(b.Triggers, refused)) == 0 {
			return nil
		}
		refusals.Add(1)
		return errStore
	})
	r.Emit(refused)
	r.await("an event to be offered to the failing store", func() bool { return refusals.Load() > 0 })
	r.Emit(later)
	retried := refusals.Load() + 2
	r.await("another attempt after the store failed", func() bool { return offered.Load() || refusals.Load() >= retried })
	return refused, later
}

func (r *trial) repairStore(refused string) {
	if r.Acknowledged != nil && r.Acknowledged(refused) {
		r.failf("an event was acknowledged although Put failed")
	}
	r.sink.Fail(nil)
}

func checkFailingStore(r *trial) {
	r.start()
	refused, later := r.emitRefused()
	r.repairStore(refused)
	r.redeliver(refused)
	r.expect(refused, later)
}

// checkFailingStoreThenRestart redelivers nothing: the position must not have passed.
func checkFailingStoreThenRestart(r *trial) {
	r.start()
	refused, later := r.emitRefused()
	r.stop()
	r.repairStore(refused)
	r.start()
	r.expect(refused, later)
}

// checkCancellation cancels Run in the middle of a Put.
func checkCancellation(r *trial) {
	r.start()
	event := r.word()
	r.run.stall.Store(&event)
	r.Emit(event)
	select {
	case <-r.run.stalled:
	case <-time.After(r.Timeout):
		r.failf("an event was not handed over in %s", r.Timeout)
	}
	r.stop()
	afterwards := r.emit()
	r.start()
	r.expect(event, afterwards, r.emit())
}

// inspect returns what is wrong with a Batch.
func inspect(b source.Batch) error {
	var last time.Time
	for _, t := range b.Triggers {
		if err := t.Validate(); err != nil {
			return err
		}
		if t.Actor.ID == "" && t.Actor.Kind != source.Ghost {
			return fmt.Errorf("trigger %s has no Actor.ID", t.ID)
		}
		if t.Time.IsZero() {
			continue
		}
		if t.Time.Before(last) {
			return fmt.Errorf("trigger %s is out of time order in its Batch", t.ID)
		}
		last = t.Time
	}
	return nil
}
