package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
)

const (
	// Overlap is how late a forge may show something, behind newer things, and
	// still have it found.
	Overlap = 30 * time.Minute
	// skew is how far the servers of one forge may disagree about the time.
	skew = 5 * time.Second
	// batchSize bounds the Triggers in one transaction while catching up.
	batchSize = 200
	// absence is how long a repository that is no longer watched keeps its
	// place, so that one start with a mistyped name loses nothing.
	absence = 7 * 24 * time.Hour
)

// Cursor is one repository's position. All times are the forge's.
type Cursor struct {
	// Start is when watching began. Nothing older is ever handed over.
	Start time.Time `json:"start"`
	// Issues, Comments and Inline are the latest updates read in each feed.
	Issues   time.Time `json:"issues,omitzero"`
	Comments time.Time `json:"comments,omitzero"`
	Inline   time.Time `json:"inline,omitzero"`
	// Runs is the same for CI, and zero while that isn't watched.
	Runs time.Time `json:"runs,omitzero"`
	// Left is when the repository was first found not to be watched.
	Left time.Time `json:"left,omitzero"`
}

// Floor returns the earliest time at which an event can still be news to a feed
// that was read up to mark.
func (c Cursor) Floor(mark time.Time) time.Time { return Latest(c.Start, mark.Add(-Overlap)) }

// Ahead reports whether a time stamp is in the future of a forge whose clock says now.
func Ahead(stamp, now time.Time) bool { return stamp.Sub(now) > skew }

// Advance returns a feed's mark after it has listed items with these stamps. A
// stamp that is ahead is passed over, or all that is written until then would
// count as read. For the same reason a mark that is ahead comes back to now.
func Advance(mark, now time.Time, stamps ...time.Time) time.Time {
	if Ahead(mark, now) {
		mark = now
	}
	for _, stamp := range stamps {
		if !Ahead(stamp, now) {
			mark = Latest(mark, stamp)
		}
	}
	return mark.UTC()
}

// Restamp gives the Triggers that are stamped ahead the time now. Otherwise such
// a stop would overrule later requests, and such a request could not be stopped.
func Restamp(triggers []source.Trigger, now time.Time) {
	for i := range triggers {
		if Ahead(triggers[i].Time, now) {
			triggers[i].Time = now
		}
	}
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// ledger joins the repositories' cursors into the Source's one position.
type ledger struct {
	sink source.Sink
	// mu is held during Put, so that positions are stored in order.
	mu      sync.Mutex
	cursors map[string]Cursor
}

func openLedger(position string, sink source.Sink) (*ledger, error) {
	l := &ledger{sink: sink}
	if position != "" {
		if err := json.Unmarshal([]byte(position), &l.cursors); err != nil {
			return nil, source.Permanent(fmt.Errorf("read the stored position: %w", err), "Restore the state from a backup.")
		}
	}
	return l, nil
}

// start begins the patterns and repositories that are new, and forgets those long
// unwatched. One that appears under a pattern may have been spoken in before it was listed.
func (l *ledger) start(ctx context.Context, patterns, named, all []Repo, now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := map[string]Cursor{}
	for key, c := range l.cursors {
		if c.Left = cmp.Or(c.Left, now); now.Sub(c.Left) < absence {
			next[key] = c
		}
	}
	begin := func(repo Repo, start time.Time) {
		c := next[repo.Key()]
		c.Start = cmp.Or(c.Start, start)
		c.Left = time.Time{}
		next[repo.Key()] = c
	}
	for _, repo := range slices.Concat(patterns, named) {
		begin(repo, now)
	}
	for _, repo := range all {
		begin(repo, Latest(next[repo.pattern().Key()].Start, now.Add(-lookBack)))
	}
	return l.store(ctx, source.Batch{}, next)
}

func (l *ledger) cursor(repo Repo) Cursor {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cursors[repo.Key()]
}

// put hands over what a poll found. Only the last Batch moves the position.
func (l *ledger) put(ctx context.Context, repo Repo, found Harvest) error {
	var last []source.Trigger
	for chunk := range slices.Chunk(found.Triggers, batchSize) {
		if last != nil {
			if err := l.sink.Put(ctx, source.Batch{Triggers: last}); err != nil {
				return fmt.Errorf("store events of %s: %w", repo, err)
			}
		}
		last = chunk
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	next := maps.Clone(l.cursors)
	next[repo.Key()] = found.Cursor
	return l.store(ctx, source.Batch{Triggers: last, Changed: found.Changed}, next)
}

// store does nothing when there is nothing new. The caller holds mu.
func (l *ledger) store(ctx context.Context, b source.Batch, next map[string]Cursor) error {
	if len(b.Triggers)+len(b.Changed) == 0 && maps.Equal(next, l.cursors) {
		return nil
	}
	position, err := json.Marshal(next)
	if err == nil {
		b.Position = string(position)
		err = l.sink.Put(ctx, b)
	}
	if err != nil {
		return fmt.Errorf("store the events and the position: %w", err)
	}
	l.cursors = next
	return nil
}
