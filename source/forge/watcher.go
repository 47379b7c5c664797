package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/source"
)

// DefaultPollInterval is the pause between two polls of a repository.
const DefaultPollInterval = 5 * time.Second

const (
	// reposPerInterval is how many repositories are polled at the full rate. With
	// more, the pause grows so that the number of requests a minute doesn't.
	reposPerInterval = 10
	// maxBeginPause is the longest wait, in intervals, for a forge that is down at the start.
	maxBeginPause = 12
)

// WatcherConfig configures a [Watcher]. Only Interval is optional.
type WatcherConfig struct {
	// Repositories are "owner/name".
	Repositories []string
	// Interval defaults to [DefaultPollInterval]. Above ten repositories it is
	// stretched in proportion. While deliveries bring a repository's events, it
	// is twelve times as long.
	Interval time.Duration
	// Clock is the forge's.
	Clock *Clock
	// Identify checks the token, before the first poll. It is repeated until it
	// succeeds or fails for good.
	Identify func(ctx context.Context) error
	// Open returns the Poller of a repository that was read up to a Cursor.
	Open func(ctx context.Context, repo Repo, from Cursor) Poller
}

// Poller reads what is new in one repository. Its calls never overlap. urgent
// reports that a delivery asked for this one.
type Poller func(ctx context.Context, urgent bool) Harvest

// Harvest is what one poll found. None of it counts as seen before it is stored.
type Harvest struct {
	Triggers []source.Trigger
	// Changed is as in source.Batch.
	Changed []string
	// Cursor must not pass anything that could not be read.
	Cursor Cursor
	// Err is what failed. The rest is stored all the same.
	Err error
	// Stored, if set, is called once the Harvest is durable.
	Stored func()
}

// Watcher polls each of a Source's repositories on its own, keeps their
// positions, and lets webhook deliveries in. It is safe for concurrent use.
type Watcher struct {
	cfg      WatcherConfig
	repos    []Repo
	interval time.Duration
	created  time.Time

	mu   sync.Mutex
	live *session // while Run polls
}

// NewWatcher checks cfg and returns a Watcher. It makes no request.
func NewWatcher(cfg WatcherConfig) (*Watcher, error) {
	switch {
	case len(cfg.Repositories) == 0:
		return nil, errors.New("name at least one repository, as owner/name")
	case cfg.Interval < 0:
		return nil, fmt.Errorf("the poll interval %s is negative", cfg.Interval)
	}
	w := &Watcher{cfg: cfg, created: time.Now()}
	for _, name := range cfg.Repositories {
		repo, err := ParseRepo(name)
		if err != nil {
			return nil, err
		}
		if _, listed := w.Configured(repo); !listed {
			w.repos = append(w.repos, repo)
		}
	}
	w.interval = cmp.Or(cfg.Interval, DefaultPollInterval) * time.Duration(max(len(w.repos), reposPerInterval)) / reposPerInterval
	return w, nil
}

// Repositories returns those that are watched, each once.
func (w *Watcher) Repositories() []Repo { return slices.Clone(w.repos) }

// Configured returns a repository as the configuration spells it.
func (w *Watcher) Configured(repo Repo) (Repo, bool) {
	i := slices.IndexFunc(w.repos, func(r Repo) bool { return r.Key() == repo.Key() })
	if i < 0 {
		return repo, false
	}
	return w.repos[i], true
}

// Watches reports whether the repository that the engine calls so is one of this
// Watcher's, rather than another forge's of the same name.
func (w *Watcher) Watches(repository string) bool {
	return slices.ContainsFunc(w.repos, func(r Repo) bool { return strings.EqualFold(r.Repository(), repository) })
}

// Run is a Source's Run: it polls until ctx ends, and then returns nil. A
// repository's failures go to the sink's Health under its name. Run fails only
// if the token or the position is bad.
func (w *Watcher) Run(ctx context.Context, position string, sink source.Sink) error {
	err := w.run(ctx, position, sink)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being told to stop is no failure
	}
	return err
}

func (w *Watcher) run(ctx context.Context, position string, sink source.Sink) error {
	book, err := openLedger(position, sink)
	if err != nil {
		return err
	}
	if err := w.begin(ctx, book); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	live, leave := w.admit(ctx, book)
	defer leave()
	for i, repo := range w.repos {
		group.Go(func() error {
			// Spread over the interval, so that requests don't come in bursts.
			pace := live.watches[repo]
			asked := pace.pause(ctx, w.interval*time.Duration(i)/time.Duration(len(w.repos)), true)
			return w.watch(ctx, repo, book, pace, asked)
		})
	}
	return group.Wait()
}

// begin checks the token, and stores a start for each repository that has none:
// the moment at which the Watcher was made, however long it took to get here. A
// token that is refused stores it too, so what is asked meanwhile isn't lost.
func (w *Watcher) begin(ctx context.Context, book *ledger) error {
	for pause := w.interval; ; pause = min(2*pause, maxBeginPause*w.interval) {
		err := w.cfg.Identify(ctx)
		if source.IsPermanent(err) {
			return errors.Join(err, book.start(ctx, w.repos, w.cfg.Clock.At(w.created)))
		}
		if err == nil {
			err = book.start(ctx, w.repos, w.cfg.Clock.At(w.created))
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		for _, repo := range w.repos {
			book.sink.Health(repo.String(), err)
		}
		if !Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// watch polls one repository. asked is set when a delivery waits for the next poll.
func (w *Watcher) watch(ctx context.Context, repo Repo, book *ledger, pace *watch, asked *wanted) error {
	poll := w.cfg.Open(ctx, repo, book.cursor(repo))
	for reported, last, eager := false, "", 0; ctx.Err() == nil; eager-- {
		if asked != nil {
			eager = eagerPolls
		}
		found := poll(ctx, asked != nil)
		err := book.put(ctx, repo, found)
		if err == nil && found.Stored != nil {
			found.Stored()
		}
		failure := cmp.Or(found.Err, err)
		if asked != nil {
			asked.err, asked.partial = err, failure != nil
			close(asked.done)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		state := ""
		if failure != nil {
			state = failure.Error()
		}
		if !reported || state != last {
			reported, last = true, state
			book.sink.Health(repo.String(), failure)
		}
		if Status(failure) == http.StatusUnauthorized {
			return failure
		}
		asked = pace.pause(ctx, w.interval, eager > 0 || failure != nil)
	}
	return ctx.Err()
}

// Past is a source.Archive's Past: one poll of each repository, from since.
func (w *Watcher) Past(ctx context.Context, since time.Time) ([]source.Trigger, error) {
	if err := w.cfg.Identify(ctx); err != nil {
		return nil, err
	}
	var all []source.Trigger
	for _, repo := range w.repos {
		found := w.cfg.Open(ctx, repo, Cursor{Start: since, Runs: since})(ctx, false)
		if found.Err != nil {
			return nil, found.Err
		}
		all = append(all, found.Triggers...)
	}
	SortByTime(all)
	return all, nil
}

// SortByTime puts Triggers in time order, and keeps the order of equal ones.
func SortByTime(triggers []source.Trigger) {
	slices.SortStableFunc(triggers, func(a, b source.Trigger) int { return a.Time.Compare(b.Time) })
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
