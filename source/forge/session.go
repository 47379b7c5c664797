package forge

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/superagent/superagent/source"
)

const (
	// While a repository's deliveries arrive, it is polled this many times more slowly.
	webhookSlowdown = 12
	// webhookTrust is how long one delivery shows that they do.
	webhookTrust = time.Hour
	// eagerPolls at the full rate follow one that a delivery asked for, since
	// the API may show the event later than the delivery does.
	eagerPolls = 4
	// minPause keeps a burst of deliveries from becoming a burst of polls.
	minPause = 200 * time.Millisecond
)

// session is what a running Watcher shares with its [Webhook].
type session struct {
	sink source.Sink
	// ended is closed when Run is about to return, which waits for guests.
	ended   <-chan struct{}
	guests  sync.WaitGroup
	watches map[Repo]*watch
}

// watch joins one repository's deliveries to its polling.
type watch struct {
	start     time.Time
	delivered atomic.Pointer[time.Time]
	wake      chan struct{}

	mu sync.Mutex
	// next is the poll that deliveries are waiting for.
	next *wanted
}

// wanted is a poll that was asked for. Once done is closed, err is why what it
// found was not stored, and partial reports that some of its reads failed.
type wanted struct {
	done    chan struct{}
	err     error
	partial bool
}

// admit lets deliveries in. The function that it returns waits until those under
// way have left, which they do when ctx ends.
func (w *Watcher) admit(ctx context.Context, book *ledger) (*session, func()) {
	live := &session{sink: book.sink, ended: ctx.Done(), watches: map[Repo]*watch{}}
	for _, repo := range w.repos {
		live.watches[repo] = &watch{start: book.cursor(repo).Start, wake: make(chan struct{}, 1)}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.live = live
	return live, func() {
		w.mu.Lock()
		w.live = nil
		w.mu.Unlock()
		live.guests.Wait()
	}
}

// enter returns the session, or nil if the Watcher isn't running. The caller
// must call its guests.Done.
func (w *Watcher) enter() *session {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.live != nil {
		w.live.guests.Add(1)
	}
	return w.live
}

// want asks for a poll that begins after this call.
func (w *watch) want() *wanted {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next == nil {
		w.next = &wanted{done: make(chan struct{})}
		w.wake <- struct{}{}
	}
	return w.next
}

// pause waits for the next poll, and returns it if a delivery asked for it.
func (w *watch) pause(ctx context.Context, interval time.Duration, eager bool) *wanted {
	began, least := time.Now(), min(interval, minPause)
	if last := w.delivered.Load(); !eager && last != nil && time.Since(*last) < webhookTrust {
		interval *= webhookSlowdown
	}
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(interval):
		return nil
	case <-w.wake:
	}
	Sleep(ctx, least-time.Since(began))
	w.mu.Lock()
	defer w.mu.Unlock()
	next := w.next
	w.next = nil
	return next
}
