// Package run is the engine's machinery: transactions, the scheduler, intake,
// evaluation, the outbox, and the calls to git and the Forge. What becomes of a
// ticket is decided in package life; this one feeds it events and carries out
// its effects.
package run

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/policy/keyshape"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/auth"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/superagent/schedule"
	"github.com/superagent/superagent/ticket"
)

// Config is the public Config, checked and with its defaults filled in.
type Config struct {
	Store        store.Store
	Evaluator    eval.Evaluator
	Executor     ticket.Executor
	Sources      []source.Source
	Channels     map[string]deliver.Channel
	Repositories []Repository
	Schedules    []schedule.Schedule
	Mirror       ticket.Mirror
	Policy       policy.Policy
	Prompts      prompts.Set
	Secrets      *policy.Secrets

	Slots, Assessments int
	// AcknowledgeInWords confirms a request with a sentence, in place of a reaction.
	AcknowledgeInWords bool
	Words              *life.Sentences
	IgnoreChecks       []string
	BranchPrefix       string
	Budgets            life.Budgets
	Timing             life.Timing
	// KeepTriggers and KeepTickets are the retention, or negative for ever.
	KeepTriggers, KeepTickets time.Duration

	Services []Service
	Logger   *slog.Logger
	// SetProblem shows or clears a problem, and Committed is told of each durable
	// Change. Both may be called under the engine's lock.
	SetProblem func(subject string, err error)
	Committed  func(store.Change, time.Time)
}

// Service is something that runs for as long as the engine does.
type Service struct {
	Name string
	Run  func(context.Context) error
}

// Engine is the only writer of its Store.
type Engine struct {
	cfg        Config
	words      *life.Sentences
	setProblem func(subject string, err error)
	sources    map[string]source.Source
	declared   map[string]Repository // see repository

	lines lineCache
	lists listHealth
	rules atomic.Pointer[rules] // replaced under mu
	wake  chan struct{}
	group sync.WaitGroup
	// newHolds says that restored has changed.
	newHolds chan struct{}

	// mu serializes transactions, and guards all below. Nothing but the Store
	// is called while it is held.
	mu            sync.Mutex
	ctx           context.Context // Run's, while it runs
	shutDown      context.CancelCauseFunc
	generation    int64
	storedNothing bool    // in the last transaction
	agenda        *agenda // nil until the Store has been claimed and read
	doubt         *tx     // its Commit failed, and may have taken effect
	jobs          map[job]context.CancelFunc
	turns         map[string]*turn // by ticket
	able          bool             // the Executor has passed its check
	ended         map[string]bool  // tickets whose directories are yet to be freed
	pullPolls     *rate.Limiter
	setbacks      int // jobs in a row that could not store their outcome
	model         modelHealth
	unwritable    bool // the last Commit failed
	restored      restoration
}

// New returns an Engine. It starts nothing.
func New(cfg Config) *Engine {
	e := &Engine{
		cfg:        cfg,
		words:      cfg.Words,
		setProblem: cfg.SetProblem,
		sources:    map[string]source.Source{},
		declared:   map[string]Repository{},
		lines:      lineCache{repositories: map[string]*lineList{}},
		wake:       make(chan struct{}, 1),
		newHolds:   make(chan struct{}, 1),
		shutDown:   func(error) {},
		jobs:       map[job]context.CancelFunc{},
		turns:      map[string]*turn{},
		ended:      map[string]bool{},
		pullPolls:  rate.NewLimiter(rate.Every(cfg.Timing.PullPoll/pollsPerPause), pollBurst),
	}
	for _, s := range cfg.Sources {
		e.sources[s.Name()] = s
	}
	for _, r := range cfg.Repositories {
		e.declared[r.Name] = r
	}
	e.rules.Store(e.newRules(cfg.Policy, cfg.Prompts, store.State{}))
	return e
}

// Run works until ctx ends or another engine claims the Store.
func (e *Engine) Run(ctx context.Context) error {
	if err := e.beginRestore(ctx); err != nil {
		return fmt.Errorf("start: %w", err)
	}
	if err := e.update(ctx, (*tx).resume); err != nil {
		return fmt.Errorf("start: %w", err)
	}
	ctx, shutDown := context.WithCancelCause(ctx)
	defer shutDown(nil)
	e.mu.Lock()
	e.ctx = ctx
	e.shutDown = shutDown
	e.mu.Unlock()
	for _, s := range e.cfg.Sources {
		e.group.Go(func() { e.supervise(ctx, s.Name(), func() error { return e.listen(ctx, s) }) })
	}
	for _, s := range e.cfg.Services {
		e.group.Go(func() { e.supervise(ctx, s.Name, func() error { return s.Run(ctx) }) })
	}
	e.group.Go(func() { e.checkExecutor(ctx) })
	e.group.Go(func() { e.retain(ctx) })
	e.group.Go(func() { e.checkHolds(ctx) })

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
	if cause := context.Cause(ctx); errors.Is(cause, store.ErrReplaced) {
		return cause
	}
	return nil
}

// resume puts the configured rules in force, and picks up what the last
// process left unfinished.
func (x *tx) resume() error {
	x.tickets(store.TicketQuery{Live: true}) // one query for them all
	x.apply(x.rules.given, x.rules.prompts, x.lastPolicy())
	for _, t := range x.e.agenda.live() {
		x.inform(x.ticket(t.ID()), life.Restarted{})
	}
	x.hurryMessages()
	x.keepSalt()
	return x.resumeSchedules()
}

// supervise calls run until ctx ends, showing each failure and pausing longer
// after each.
func (e *Engine) supervise(ctx context.Context, subject string, run func() error) {
	for failures := 0; ; failures++ {
		began := time.Now()
		recovered := time.AfterFunc(time.Minute, func() { e.setProblem(subject, nil) })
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
		e.setProblem(subject, err)
		if !sleep(ctx, e.backoff(failures, err)) {
			return
		}
	}
}

var (
	errPanic    = errors.New("panic")
	errReturned = errors.New("it stopped by itself")
)

// RestartHelps reports whether restarting the engine may cure err.
func RestartHelps(err error) bool { return errors.Is(err, errPanic) || errors.Is(err, errReturned) }

// guard turns a panic in someone's implementation into an error.
func (e *Engine) guard(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", errPanic, r)
			e.cfg.Logger.Error(e.Describe(err), "stack", string(debug.Stack()))
		}
	}()
	return f()
}

// clean removes hidden text and known secrets.
func (e *Engine) clean(text string) string {
	return keyshape.Redact(e.cfg.Secrets.Redact(source.Visible(text)))
}

// maxError is how many bytes of an error are stored and shown.
const maxError = 2000

// Describe returns an error's text as it may be stored and shown.
func (e *Engine) Describe(err error) string { return source.Clip(e.clean(err.Error()), maxError) }

// failure returns an error as a ticket may keep it.
func (e *Engine) failure(err error) life.Failure {
	fault, _ := source.FaultOf(err)
	return life.Failure{
		Error:       e.Describe(err),
		Fix:         e.clean(fault.Fix),
		Explanation: source.Clip(e.clean(source.Explain(err)), maxError),
		Permanent:   final(err),
		Credential:  auth.IsRefused(err),
		Outage:      errors.Is(err, eval.ErrOutage),
		RetryAfter:  fault.RetryAfter,
	}
}

// backoff returns the pause that follows err, after that many earlier failures.
func (e *Engine) backoff(failures int, err error) time.Duration {
	return e.cfg.Timing.Backoff(failures, e.failure(err))
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Signal wakes whoever waits on c, without blocking.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
