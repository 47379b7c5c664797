package sourcetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/superagent/superagent/source"
)

const (
	// restartPause comes before Run is called again.
	restartPause = 20 * time.Millisecond
	// linger is how long a stalled Put outlasts the cancellation, which gives a
	// Run that doesn't wait for it the time to return.
	linger = 50 * time.Millisecond
)

// trial is one check under way.
type trial struct {
	Harness
	ctx   context.Context //nolint:containedctx // a trial lasts for one call of perform
	sink  Sink
	run   *running
	words []string

	mu     sync.Mutex
	breach error // the first, seen on any goroutine
	early  error // why Run last returned before it was cancelled
}

// abort is the panic that ends a check which has failed.
type abort struct{}

func perform(ctx context.Context, h Harness, check func(*trial)) (err error) {
	if h.New == nil || h.Emit == nil {
		return errors.New("sourcetest: Harness.New and Harness.Emit are required")
	}
	h.Timeout = cmp.Or(h.Timeout, DefaultTimeout)
	r := &trial{Harness: h, ctx: ctx}
	defer func() {
		if p := recover(); p != nil && p != (abort{}) {
			panic(p)
		}
		r.stop()
		for _, word := range r.words {
			if found := r.stored(word); len(found) > 1 {
				r.note(fmt.Errorf("one event has two IDs, %s and %s; an ID must depend on the event alone", found[0].ID, found[1].ID))
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if err = r.breach; err != nil && r.early != nil {
			err = fmt.Errorf("%w (Run last returned: %w)", err, r.early)
		}
	}()
	check(r)
	return nil
}

func (r *trial) note(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.breach = cmp.Or(r.breach, err)
}

func (r *trial) failf(format string, args ...any) {
	r.note(fmt.Errorf(format, args...))
	panic(abort{})
}

func (r *trial) await(what string, done func() bool) {
	ctx, cancel := context.WithTimeout(r.ctx, r.Timeout)
	defer cancel()
	if err := r.sink.Wait(ctx, done); err != nil {
		r.failf("waiting for %s: %w", what, err)
	}
}

func (r *trial) word() string {
	word := fmt.Sprintf("event%03dx", len(r.words)+1)
	r.words = append(r.words, word)
	return word
}

func (r *trial) emit() string {
	word := r.word()
	r.Emit(word)
	return word
}

func (r *trial) redeliver(word string) {
	if r.Redeliver != nil {
		r.Redeliver(word)
	}
}

func containing(triggers []source.Trigger, word string) []source.Trigger {
	return slices.DeleteFunc(slices.Clone(triggers), func(t source.Trigger) bool { return !strings.Contains(t.Body(), word) })
}

func (r *trial) stored(word string) []source.Trigger { return containing(r.sink.Triggers(), word) }

func (r *trial) expect(words ...string) {
	for _, word := range words {
		r.await(word+" to be stored", func() bool { return len(r.stored(word)) > 0 })
	}
}

// running is one Source from its start to its stop.
type running struct {
	cancel    context.CancelFunc
	cancelled <-chan struct{}
	done      chan struct{}
	// A Put that holds the word in stall lasts until the cancellation.
	stall   atomic.Pointer[string]
	stalled chan struct{}
}

func (r *trial) start() { r.startAt(r.sink.Position()) }

// startAt returns once later events must not be missed.
func (r *trial) startAt(position string) {
	src := r.New()
	ctx, cancel := context.WithCancel(r.ctx)
	run := &running{cancel: cancel, cancelled: ctx.Done(), done: make(chan struct{}), stalled: make(chan struct{})}
	r.run = run
	go func() {
		defer close(run.done)
		for ; ctx.Err() == nil; position = r.sink.Position() {
			w := &witness{trial: r, run: run}
			err := src.Run(ctx, position, w)
			if w.returned.Store(true); ctx.Err() == nil {
				r.mu.Lock()
				r.early = err
				r.mu.Unlock()
				time.Sleep(restartPause)
			}
		}
	}()
	if !r.Backlog {
		r.await("a first start to store its position, without which downtime before the first event loses events",
			func() bool { return r.sink.Position() != "" })
	}
}

func (r *trial) stop() {
	if r.run == nil {
		return
	}
	r.run.cancel()
	select {
	case <-r.run.done:
	case <-time.After(r.Timeout):
		r.note(fmt.Errorf("the Source's Run had not returned %s after its context ended", r.Timeout))
	}
	r.run = nil
}

// witness is the Sink of one call of Run.
type witness struct {
	trial    *trial
	run      *running
	returned atomic.Bool
}

func (w *witness) checkRunning() {
	if w.returned.Load() {
		w.trial.note(errors.New("the Sink was in use after Run had returned"))
	}
}

func (w *witness) Put(ctx context.Context, b source.Batch) error {
	defer w.checkRunning()
	w.trial.note(inspect(b))
	if word := w.run.stall.Load(); word != nil && len(containing(b.Triggers, *word)) > 0 {
		if w.run.stall.CompareAndSwap(word, nil) {
			close(w.run.stalled)
		}
		<-w.run.cancelled
		time.Sleep(linger)
		return context.Canceled
	}
	return w.trial.sink.Put(ctx, b)
}

func (w *witness) Health(part string, err error) {
	defer w.checkRunning()
	w.trial.sink.Health(part, err)
}
