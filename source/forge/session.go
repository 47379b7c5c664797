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
	ended  <-chan struct{}
	guests sync.WaitGroup

	mu      sync.Mutex
	watches map[Repo]*watch
}

// add begins a repository's watch. Its Cursor says what a glance must show to be news.
func (live *session) add(repo Repo, from Cursor, scouted bool) *watch {
	w := &watch{start: from.Start, known: Latest(from.Start.Add(-time.Second), from.Issues), wake: make(chan struct{}, 1)}
	if time.Since(from.Issues) < unsettled {
		w.known = time.Time{}
	}
	w.scouted.Store(scouted)
	live.mu.Lock()
	defer live.mu.Unlock()
	live.watches[repo] = w
	return w
}

func (live *session) remove(repo Repo) {
	live.mu.Lock()
	defer live.mu.Unlock()
	delete(live.watches, repo)
}

// watch returns a repository's, or nil.
func (live *session) watch(repo Repo) *watch {
	live.mu.Lock()
	defer live.mu.Unlock()
	return live.watches[repo]
}

// watch joins one repository's deliveries and glances to its polling.
type watch struct {
	start     time.Time
	delivered atomic.Pointer[time.Time]
	wake      chan struct{}
	// scouted reports that glances cover it, and known is the newest update that they showed.
	scouted atomic.Bool
	known   time.Time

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
	// recent reports that the event is so new that the API may not show all of it yet.
	recent bool
}

// admit lets deliveries in. The function that it returns waits until those under
// way have left, which they do when ctx ends.
func (w *Watcher) admit(ctx context.Context, sink source.Sink) (*session, func()) {
	live := &session{sink: sink, ended: ctx.Done(), watches: map[Repo]*watch{}}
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
func (w *watch) want(recent bool) *wanted {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.next == nil {
		w.next = &wanted{done: make(chan struct{})}
		w.wake <- struct{}{}
	}
	w.next.recent = w.next.recent || recent
	return w.next
}

// mood is what a poller waits for.
type mood int

const (
	resting   mood = iota // for nothing
	retrying              // for a failure to pass
	expecting             // for the rest of something that has just happened
)

// stretched is the interval at which all repositories together make no more
// requests than ten do.
func (w *Watcher) stretched() time.Duration {
	return w.cfg.Interval * time.Duration(max(w.count(), reposPerInterval)) / reposPerInterval
}

// period returns how long a repository now goes between two polls.
func (w *Watcher) period(pace *watch, m mood) time.Duration {
	delivered := pace.delivered.Load()
	switch {
	case m == expecting && w.scouts():
		return w.cfg.Interval
	case m != resting:
		return w.stretched()
	case pace.scouted.Load() && w.scouts():
		return sweepSlowdown * w.stretched()
	case delivered != nil && time.Since(*delivered) < webhookTrust:
		return webhookSlowdown * w.stretched()
	}
	return w.stretched()
}

// pause waits for a share of the period, and returns the next poll if it was asked for.
func (w *Watcher) pause(ctx context.Context, pace *watch, share float64, m mood) *wanted {
	began := time.Now()
	for {
		left := time.Duration(share*float64(w.period(pace, m))) - time.Since(began)
		if left <= 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(left, w.stretched())): // the period may have changed by then
		case <-pace.wake:
			Sleep(ctx, min(w.cfg.Interval, minPause)-time.Since(began))
			return pace.take()
		}
	}
}

func (w *watch) take() *wanted {
	w.mu.Lock()
	defer w.mu.Unlock()
	next := w.next
	w.next = nil
	return next
}
