// Package superagent is the engine: it runs the Sources, evaluates what they
// find, gives tickets to an Executor and delivers the results.
//
// Every change is one transaction that also stores its side effects, which run
// after the commit and are safe to repeat. So an [Engine] can be killed at any
// point, and the next one on the same Store carries on.
package superagent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// Engine is the only writer of its Store. Its methods are safe for concurrent
// use, and its commands and queries also work while it is not running.
type Engine struct {
	cfg     Config
	log     *slog.Logger
	words   *sentences
	sources map[string]source.Source

	feed     feed
	problems problems
	lines    lineCache
	rules    atomic.Pointer[rules] // replaced under mu

	started atomic.Bool
	wake    chan struct{}
	stopped chan struct{} // closed when Run returns
	group   sync.WaitGroup

	// mu serializes transactions, and guards all below. Nothing but the Store
	// is called while it is held.
	mu     sync.Mutex
	ctx    context.Context // Run's, while it runs
	agenda *agenda         // nil until the Store has been read
	doubt  *tx             // its Commit failed, and may have taken effect
	jobs   map[job]context.CancelFunc
	turns  map[string]*turn // by ticket
	able   bool             // the Executor has passed its check
	// routerFailure is the error of the router's last call, if it had one.
	routerFailure error
	pullPolls     *rate.Limiter
	setbacks      int // jobs in a row that could not store their outcome
}

// New checks cfg and returns an Engine. It starts nothing.
func New(cfg Config) (*Engine, error) {
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("superagent: %w", err)
	}
	e := &Engine{
		cfg: cfg, log: cfg.Logger, words: cfg.Language.sentences(),
		sources:   map[string]source.Source{},
		feed:      feed{readers: map[*reader]bool{}},
		problems:  problems{open: map[string]Problem{}},
		lines:     lineCache{repositories: map[string]*lineList{}},
		wake:      make(chan struct{}, 1),
		stopped:   make(chan struct{}),
		jobs:      map[job]context.CancelFunc{},
		turns:     map[string]*turn{},
		pullPolls: rate.NewLimiter(rate.Every(cfg.Timing.PullPoll/pollsPerPause), pollBurst),
	}
	for _, s := range cfg.Sources {
		e.sources[s.Name()] = s
	}
	e.rules.Store(e.newRules(cfg.Policy, cfg.Prompts, store.State{}))
	return e, nil
}

// Run works until ctx ends, and returns nil once everything that it started
// has stopped. It fails only if it can't start: later failures are Problems,
// and one failing part never stops the others. An Engine runs once.
func (e *Engine) Run(ctx context.Context) error {
	if e.started.Swap(true) {
		return errors.New("superagent: an Engine runs once; make a new one")
	}
	defer close(e.stopped)
	if err := e.update(ctx, (*tx).resume); err != nil {
		return fmt.Errorf("superagent: start: %w", err)
	}
	e.mu.Lock()
	e.ctx = ctx
	e.mu.Unlock()
	for _, s := range e.cfg.Sources {
		e.group.Go(func() { e.supervise(ctx, s.Name(), func() error { return e.listen(ctx, s) }) })
	}
	for _, s := range e.cfg.Services {
		e.group.Go(func() { e.supervise(ctx, s.Name, func() error { return s.Run(ctx, e) }) })
	}
	e.group.Go(func() { e.checkExecutor(ctx) })
	e.group.Go(func() { e.retain(ctx) })
	e.resumeWithdrawals(ctx)

	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for ctx.Err() == nil {
		timer.Reset(time.Until(e.schedule()))
		select {
		case <-ctx.Done():
		case <-e.wake:
		case <-timer.C:
		}
	}
	e.mu.Lock()
	e.ctx = nil // from here on no job starts
	e.mu.Unlock()
	e.group.Wait()
	return nil
}

// resume puts the configured rules in force, and picks up what the last
// process left unfinished.
func (x *tx) resume() error {
	x.apply(x.rules.given, x.rules.prompts, x.lastPolicy())
	for _, known := range x.e.agenda.live() {
		interrupted := known.Turn.Running || !known.Turn.Jobs.IsZero()
		if !interrupted && known.Hold == "" && !stranded(known) {
			continue
		}
		t := x.edit(known.ID)
		if t == nil {
			continue
		}
		t.Turn.Running, t.Turn.Jobs = false, time.Time{}
		x.reconsider(t) // budgets may have been raised
		if stranded(t) {
			t.Turn.Due = x.now // the key or the model may have been changed
		}
		if interrupted {
			x.note(t, "The worker was interrupted by a restart.")
			x.prompt(t, interruptedNotice)
		}
	}
	return nil
}

const interruptedNotice = "You were interrupted, and your processes are gone. Your directory is as you left it: check it before you repeat anything."

// supervise calls run until ctx ends, showing each failure and pausing longer
// after each.
func (e *Engine) supervise(ctx context.Context, subject string, run func() error) {
	for failures := 0; ; failures++ {
		began := time.Now()
		recovered := time.AfterFunc(time.Minute, func() { e.SetProblem(subject, nil) })
		err := e.guard(run)
		recovered.Stop()
		if ctx.Err() != nil {
			return
		}
		if err == nil || errors.Is(err, context.Canceled) {
			err = errReturned
		}
		if time.Since(began) > time.Minute {
			failures = 0
		}
		e.SetProblem(subject, err)
		if !sleep(ctx, e.backoff(failures, err)) {
			return
		}
	}
}

// checkExecutor lets turns start once the Executor says that it can work.
func (e *Engine) checkExecutor(ctx context.Context) {
	if checker, ok := e.cfg.Executor.(ticket.Checker); ok {
		for failures := 0; ; failures++ {
			err := e.guard(func() error { return checker.Check(ctx) })
			if ctx.Err() != nil {
				return
			}
			e.SetProblem("workers", err)
			if err == nil {
				break
			}
			if !sleep(ctx, e.backoff(failures, err)) {
				return
			}
		}
	}
	e.mu.Lock()
	e.able = true
	e.mu.Unlock()
	signal(e.wake)
}

// Bounds on backoff, in multiples of Timing.RetryDelay.
const (
	longestRetry   = 300
	permanentRetry = 60
)

// backoff returns the pause that follows err, after that many earlier failures.
func (e *Engine) backoff(failures int, err error) time.Duration {
	base := e.cfg.Timing.RetryDelay
	pause := min(base<<min(failures, 10), base*longestRetry)
	f, _ := source.FaultOf(err)
	if f.Permanent {
		pause = max(pause, base*permanentRetry)
	}
	return max(pause, f.RetryAfter)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}
