package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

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

// WatcherConfig configures a [Watcher]. Interval, List and Glance are optional.
type WatcherConfig struct {
	// Repositories are "owner/name" or, with List, "owner/*".
	Repositories []string
	// Interval defaults to [DefaultPollInterval]. Above ten repositories it is
	// stretched in proportion, unless there is a Glance. While deliveries bring a repository's events, it
	// is twelve times as long.
	Interval time.Duration
	// Clock is the forge's.
	Clock *Clock
	// Identify checks the token, before the first poll. It is repeated until it
	// succeeds or fails for good.
	Identify func(ctx context.Context) error
	// Open returns the Poller of a repository that was read up to a Cursor.
	Open func(ctx context.Context, repo Repo, from Cursor) Poller
	// List returns the names of an owner's repositories.
	List func(ctx context.Context, owner string) ([]string, error)
	// Glance is one cheap question about up to [GlanceSize] repositories: when
	// each was last updated. It leaves out those that it can't answer for. A
	// wrong answer only delays a poll.
	Glance func(ctx context.Context, repos []Repo) map[Repo]time.Time
}

// Poller reads what is new in one repository. Its calls never overlap. urgent
// reports that it should read all that it can, as the next may be far off.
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
	// More reports that some of what is new was left for the next poll.
	More bool
	// Stored, if set, is called once the Harvest is durable.
	Stored func()
}

// Watcher polls each of a Source's repositories on its own, keeps their
// positions, and lets webhook deliveries in. It is safe for concurrent use.
type Watcher struct {
	cfg     WatcherConfig
	named   []Repo
	owners  []Repo // the patterns
	created time.Time
	polls   *rate.Limiter

	mu    sync.Mutex
	found map[string]Repo // under the patterns, by Key
	live  *session        // while Run polls
}

// NewWatcher checks cfg and returns a Watcher. It makes no request.
func NewWatcher(cfg WatcherConfig) (*Watcher, error) {
	switch {
	case len(cfg.Repositories) == 0:
		return nil, errors.New("name at least one repository, as owner/name")
	case cfg.Interval < 0:
		return nil, fmt.Errorf("the poll interval %s is negative", cfg.Interval)
	}
	cfg.Interval = cmp.Or(cfg.Interval, DefaultPollInterval)
	w := &Watcher{cfg: cfg, created: time.Now(), found: map[string]Repo{}}
	w.polls = rate.NewLimiter(rate.Every(cfg.Interval/pollsPerInterval), pollsPerInterval)
	for _, name := range cfg.Repositories {
		repo, err := ParseWatched(name)
		switch {
		case err != nil:
			return nil, err
		case repo.IsPattern() && cfg.List == nil:
			return nil, fmt.Errorf("%s can't be listed here; name each repository", name)
		case slices.ContainsFunc(w.named, repo.is), slices.ContainsFunc(w.owners, repo.is):
		case repo.IsPattern():
			w.owners = append(w.owners, repo)
		default:
			w.named = append(w.named, repo)
		}
	}
	return w, nil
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
	live, leave := w.admit(ctx, book.sink)
	defer leave()
	group.Go(func() error { return w.follow(ctx, live, book, group) })
	group.Go(func() error {
		w.scout(ctx, live)
		return nil
	})
	return group.Wait()
}

// begin checks the token, and stores a start for each repository that has none:
// the moment at which the Watcher was made, however long it took to get here. A
// token that is refused stores it too, so what is asked meanwhile isn't lost.
func (w *Watcher) begin(ctx context.Context, book *ledger) error {
	start := func() error {
		return book.start(ctx, w.owners, w.named, w.Repositories(), w.cfg.Clock.At(w.created))
	}
	report := func(err error) {
		for _, repo := range slices.Concat(w.named, w.owners) {
			book.sink.Health(repo.String(), err)
		}
	}
	for pause, failed := w.cfg.Interval, false; ; pause, failed = min(2*pause, maxBeginPause*w.cfg.Interval), true {
		err := w.cfg.Identify(ctx)
		if source.IsPermanent(err) {
			return errors.Join(err, start())
		}
		if err == nil && (failed || w.scouts()) { // a first poll, which would say so, may be far off
			report(nil)
		}
		if err == nil {
			w.List(ctx, book.sink.Health)
			err = start()
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		report(err)
		if !Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// watch polls one repository until ctx ends, the first time after a share of the usual pause.
func (w *Watcher) watch(ctx context.Context, repo Repo, book *ledger, pace *watch, share float64) error {
	asked := w.pause(ctx, pace, share, resting)
	var poll Poller
	for reported, last, eager := false, "", 0; ctx.Err() == nil; eager-- {
		if w.scouts() && w.polls.Wait(ctx) != nil {
			break
		}
		if poll == nil {
			poll = w.cfg.Open(ctx, repo, book.cursor(repo))
		}
		if asked != nil && asked.recent {
			eager = eagerPolls
		}
		found := poll(ctx, asked != nil || pace.scouted.Load() && eager < 0)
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
			break
		}
		state := ""
		if failure != nil {
			state = failure.Error()
		}
		if !reported || state != last {
			reported, last = true, state
			book.sink.Health(repo.String(), failure)
		}
		mood := resting
		switch {
		case Status(failure) == http.StatusUnauthorized:
			return failure
		case eager > 0, found.More:
			mood = expecting
		case failure != nil:
			mood = retrying
		}
		asked = w.pause(ctx, pace, 1, mood)
	}
	return nil //nolint:nilerr // being told to stop is no failure
}

// Past is a source.Archive's Past: one poll of each repository, from since.
func (w *Watcher) Past(ctx context.Context, since time.Time) ([]source.Trigger, error) {
	if err := w.cfg.Identify(ctx); err != nil {
		return nil, err
	}
	var unlisted error
	w.List(ctx, func(_ string, err error) { unlisted = errors.Join(unlisted, err) })
	if unlisted != nil {
		return nil, unlisted
	}
	var all []source.Trigger
	for _, repo := range w.Repositories() {
		poll := w.cfg.Open(ctx, repo, Cursor{Start: since, Runs: since})
		for more := true; more; {
			found := poll(ctx, false)
			if found.Err != nil {
				return nil, found.Err
			}
			all = append(all, found.Triggers...)
			more = found.More
			if found.Stored != nil {
				found.Stored()
			}
		}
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
