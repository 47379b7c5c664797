// Package catchup reads a chat service's history for what its live events
// missed, and keeps the position that says how far it has read.
package catchup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

const (
	batchSize = 200
	// healthPart names the catch-up as a whole. Each chat is "chat ID".
	healthPart = "catch-up"
	// unnoticed is longer than a connection can be dead before that shows.
	unnoticed = 15 * time.Minute
	// maxRecalled is how many recalls are remembered, in case their messages come later.
	maxRecalled = 1000
)

// ErrGone is returned by [Service.Read] for a chat that is to be forgotten.
var ErrGone = errors.New("the bot is no longer in the chat")

// ErrHeard is returned by [Service.Read] for a chat that it didn't read, since a
// connection has held ever since the Cursor's Read.
var ErrHeard = errors.New("the chat's events were heard")

// Service is a chat service.
type Service interface {
	// Now returns the time by the service's clock.
	Now(ctx context.Context) (time.Time, error)
	// List returns the chats to read. Those of known that it leaves out are
	// forgotten, unless it fails: then it returns what it has found.
	List(ctx context.Context, known []string) ([]string, error)
	// Read returns a chat's Triggers in time order. With an error, it returns
	// those that could be read.
	Read(ctx context.Context, c Cursor) ([]source.Trigger, error)
	// AlsoStops picks those of its chat's Threads that a stop may be for, besides its own.
	AlsoStops(stop source.Trigger, c Cursor) []string
}

// Cursor says what to read of one chat.
type Cursor struct {
	Chat   string
	Direct bool
	// After is the time after which messages are wanted, and Start the first start.
	After, Start time.Time
	// Read is the time up to which the chat has been read. After is a little earlier.
	Read time.Time
	// Threads are to be read however old they are.
	Threads []string
}

// Config configures a [Reader]. Every field is required.
type Config struct {
	Service Service
	Sink    source.Sink
	Logger  *slog.Logger
	// Interval is the time between catch-ups while nothing seems amiss, and
	// Retry the first pause after one that failed.
	Interval, Retry time.Duration
	// MaxThreads are followed, each for ThreadLife after its last message.
	MaxThreads int
	ThreadLife time.Duration
}

// Reader stores one run's Triggers, from live events and from history. It is
// safe for concurrent use.
type Reader struct {
	cfg  Config
	wake chan struct{}

	mu       sync.Mutex // held while a Batch is stored, so that positions stay in order
	position Position
	unsaved  bool
	recalled []string
	// gaps counts the times that events may have been missed, and closedGaps is
	// its value when the last catch-up began.
	gaps, closedGaps int
	// last is what the last catch-up found, and ended is closed when the next ends.
	last  outcome
	ended chan struct{}
}

// outcome is how a catch-up went, as a whole and for each chat.
type outcome struct {
	err   error
	chats map[string]error
}

// New returns a Reader that goes on from a stored position. Without one, it
// stores that reading begins now.
func New(ctx context.Context, cfg Config, stored string) (*Reader, error) {
	r := &Reader{cfg: cfg, wake: make(chan struct{}, 1), ended: make(chan struct{})}
	if json.Unmarshal([]byte(stored), &r.position) == nil && r.position.Start.Unix() > 0 {
		maps.DeleteFunc(r.position.Chats, func(_ string, mark *Mark) bool { return mark == nil })
		return r, nil
	}
	if stored != "" {
		cfg.Logger.Warn("the stored position can't be read, so reading begins at now")
	}
	now, err := cfg.Service.Now(ctx)
	if err != nil {
		return nil, err
	}
	r.position = Position{Start: Time{now}, Listed: Time{now}}
	r.unsaved = true
	return r, r.store(ctx, nil, false)
}

// Receive stores one chat's Triggers from a live event. If it can't, a catch-up will.
func (r *Reader) Receive(ctx context.Context, triggers []source.Trigger, direct bool) error {
	err := r.store(ctx, triggers, direct)
	if err != nil {
		r.health(ctx, healthPart, err)
		r.Missed()
	}
	return err
}

// Recall stores that the messages with these Trigger ids were taken back.
func (r *Reader) Recall(ctx context.Context, ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recalled = append(r.recalled, ids...)
	r.recalled = r.recalled[max(len(r.recalled)-maxRecalled, 0):]
	if err := r.cfg.Sink.Put(ctx, source.Batch{Recalled: ids}); err != nil {
		return fmt.Errorf("store a recall: %w", err)
	}
	return nil
}

// Follows reports whether the agent has spoken or was addressed in a chat's Thread.
func (r *Reader) Follows(chat, thread string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	mark := r.position.Chats[chat]
	return mark != nil && !mark.Threads[thread].IsZero()
}

// store hands over one chat's Triggers, with the position if that has changed.
func (r *Reader) store(ctx context.Context, triggers []source.Trigger, direct bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	triggers = slices.DeleteFunc(triggers, func(t source.Trigger) bool { return slices.Contains(r.recalled, t.ID) })
	for i, t := range triggers {
		if r.position.note(t, direct, r.cfg.MaxThreads) {
			r.unsaved = true
		}
		if t.IsStop() {
			triggers[i].Also = r.cfg.Service.AlsoStops(t, r.position.cursor(t.Thread.Chat))
		}
	}
	batch := source.Batch{Triggers: triggers}
	if r.unsaved {
		batch.Position = r.position.String()
	}
	if err := r.cfg.Sink.Put(ctx, batch); err != nil {
		return fmt.Errorf("store messages: %w", err)
	}
	r.unsaved = false
	return nil
}

// Missed notes that events may have gone unseen, and asks for a catch-up.
func (r *Reader) Missed() {
	r.mu.Lock()
	r.gaps++
	r.mu.Unlock()
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Behind reports whether a chat may hold messages that are not stored yet.
func (r *Reader) Behind(chat string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closedGaps != r.gaps || r.last.err != nil || r.last.chats[chat] != nil
}

// Wait returns once the catch-ups that were asked for have ended, or ctx has.
func (r *Reader) Wait(ctx context.Context) {
	for ctx.Err() == nil {
		r.mu.Lock()
		pending, ended := r.closedGaps != r.gaps, r.ended
		r.mu.Unlock()
		if !pending {
			return
		}
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}

// Cursor returns what a catch-up would now read of a chat.
func (r *Reader) Cursor(chat string) Cursor {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.position.cursor(chat)
}

// Run catches up after each call of Missed, after a failure, and at intervals,
// until ctx ends.
func (r *Reader) Run(ctx context.Context) {
	regular := time.NewTicker(r.cfg.Interval)
	defer regular.Stop()
	var retry <-chan time.Time
	var failures int
	done := map[string]bool{} // the chats that a retry skips
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
			clear(done)
		case <-regular.C:
			clear(done)
		case <-retry:
		}
		err := r.catchUp(ctx, done)
		if err == nil {
			retry, failures = nil, 0
			continue
		}
		retry = time.After(chatkit.Backoff(r.cfg.Retry, failures, err))
		failures++
		chatkit.Sleep(ctx, r.cfg.Retry) // so that failing events can't make it spin
	}
}

// catchUp reads the chats that are not done, and reports on their health. Of
// several errors, it returns one that may pass.
func (r *Reader) catchUp(ctx context.Context, done map[string]bool) error {
	r.mu.Lock()
	gaps := r.gaps
	r.mu.Unlock()
	result := r.readChats(ctx, done)
	r.mu.Lock()
	r.closedGaps = gaps
	r.last = result
	close(r.ended)
	r.ended = make(chan struct{})
	r.mu.Unlock()

	failure := result.err
	for chat, err := range result.chats {
		r.health(ctx, "chat "+chat, err)
		done[chat] = err == nil
		if failure == nil || source.IsPermanent(failure) {
			failure = cmp.Or(err, failure)
		}
	}
	r.health(ctx, healthPart, result.err)
	return failure
}

// readChats stores what is new, and then moves the position. A chat that fails
// keeps its place, and holds up no other.
func (r *Reader) readChats(ctx context.Context, skip map[string]bool) outcome {
	now, err := r.cfg.Service.Now(ctx)
	if err != nil {
		return outcome{err: err}
	}
	r.mu.Lock()
	known := slices.Sorted(maps.Keys(r.position.Chats))
	r.mu.Unlock()
	listed, listErr := r.cfg.Service.List(ctx, known)
	if listErr != nil {
		listed = slices.Concat(listed, known)
	}
	listed = slices.Compact(slices.Sorted(slices.Values(listed)))
	results := map[string]error{}
	for _, chat := range known {
		if _, found := slices.BinarySearch(listed, chat); !found {
			results[chat] = ErrGone
		}
	}
	for _, chat := range listed {
		if ctx.Err() != nil {
			return outcome{err: ctx.Err()}
		}
		if !skip[chat] {
			results[chat] = r.readChat(ctx, chat)
		}
	}

	r.mu.Lock()
	for chat, err := range results {
		if errors.Is(err, ErrGone) {
			delete(r.position.Chats, chat)
			results[chat] = nil
			continue
		}
		mark := r.position.Mark(chat) // a new chat that failed keeps its place too
		switch {
		case err == nil:
			mark.advance(now, r.cfg.ThreadLife)
		case errors.Is(err, ErrHeard):
			results[chat] = nil
			if sure := now.Add(-unnoticed); sure.After(mark.Read.Time) {
				mark.advance(sure, r.cfg.ThreadLife)
			}
		}
	}
	if listErr == nil {
		r.position.Listed = Time{now}
	}
	r.unsaved = true
	r.mu.Unlock()
	if source.IsPermanent(listErr) {
		r.cfg.Logger.Warn("the bot's chats can't be listed, so a catch-up reads only those that it knows", "error", source.Explain(listErr))
		listErr = nil
	}
	return outcome{err: cmp.Or(r.store(ctx, nil, false), listErr), chats: results}
}

func (r *Reader) readChat(ctx context.Context, chat string) error {
	cursor := r.Cursor(chat)
	triggers, readErr := r.cfg.Service.Read(ctx, cursor)
	for batch := range slices.Chunk(triggers, batchSize) {
		if err := r.store(ctx, batch, cursor.Direct); err != nil {
			return err
		}
	}
	return readErr
}

// health reports on a part of the Source, unless that is only shutting down.
func (r *Reader) health(ctx context.Context, part string, err error) {
	if ctx.Err() == nil {
		r.cfg.Sink.Health(part, err)
	}
}
