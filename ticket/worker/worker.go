// Package worker is the built-in coding agent: a [ticket.Executor] that gives a
// model a shell, background jobs, file tools and the host's tools, in the
// ticket's own directory. Its conversation lives in the ticket's transcript, so
// it survives restarts, and is compacted when the model's context fills.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// The defaults of a Config.
const (
	DefaultBackground = 5 * time.Second
	DefaultBackoff    = 2 * time.Second
	DefaultMaxJobs    = 8
)

// Config configures a Worker. Model and Workspaces are required.
type Config struct {
	Model      *llm.Client
	Workspaces *workspace.Manager
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// Background is how long a command runs before a person's waiting message
	// makes it a job. It defaults to DefaultBackground.
	Background time.Duration
	// Backoff is about how long the first retry of a failed model call waits.
	// Each further one waits four times as long. It defaults to DefaultBackoff.
	Backoff time.Duration
	// MaxJobs is how many jobs one ticket may have running. It defaults to
	// DefaultMaxJobs.
	MaxJobs int
}

// Worker works tickets, any number at once. It keeps nothing between Runs.
type Worker struct{ cfg Config }

var (
	_ ticket.Executor = (*Worker)(nil)
	_ ticket.Checker  = (*Worker)(nil)
	_ ticket.Cleaner  = (*Worker)(nil)
)

// New returns a Worker. It refuses a model that is known not to take tools.
func New(cfg Config) (*Worker, error) {
	switch {
	case cfg.Model == nil, cfg.Workspaces == nil:
		return nil, errors.New("worker: Model and Workspaces are required")
	case cfg.Background < 0, cfg.Backoff < 0, cfg.MaxJobs < 0:
		return nil, errors.New("worker: Background, Backoff and MaxJobs can't be negative")
	}
	if err := cfg.Model.CheckTools(); err != nil {
		return nil, fmt.Errorf("worker: %w", err)
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.Background = cmp.Or(cfg.Background, DefaultBackground)
	cfg.Backoff = cmp.Or(cfg.Backoff, DefaultBackoff)
	cfg.MaxJobs = cmp.Or(cfg.MaxJobs, DefaultMaxJobs)
	return &Worker{cfg}, nil
}

// Check reports whether commands can be run at all. It calls no model.
func (w *Worker) Check(ctx context.Context) error { return w.cfg.Workspaces.Check(ctx) }

// Discard implements [ticket.Cleaner].
func (w *Worker) Discard(ctx context.Context, id, pushed string) error {
	return w.cfg.Workspaces.Discard(ctx, id, pushed)
}

// Run implements [ticket.Executor]. It retries a passing model failure itself,
// so the error that it finally returns is permanent or an eval.ErrOutage.
func (w *Worker) Run(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	return w.cfg.Workspaces.EagerExecutor(w.work).Run(ctx, a, h)
}

func (w *Worker) work(ctx context.Context, ws *workspace.Workspace, a ticket.Assignment) error {
	layout := ws.Layout()
	s := &session{
		cfg: w.cfg, ws: ws, host: ws.Host(), log: w.cfg.Logger.With("ticket", a.Ticket), scale: 1,
		jobs: newJobs(w.cfg.MaxJobs), album: album(filepath.Join(layout.Root, "images")),
	}
	work, err := ws.OpenDir()
	if err != nil {
		return fmt.Errorf("open the directory of ticket %s: %w", a.Ticket, err)
	}
	defer work.Close()
	tmp, err := os.OpenRoot(layout.Tmp)
	if err != nil {
		return fmt.Errorf("open the temporary folder of ticket %s: %w", a.Ticket, err)
	}
	defer tmp.Close()

	s.offer(shell{session: s, ws: ws, jobs: s.jobs}.tools())
	s.offer(files{session: s, ws: ws, work: work, tmp: tmp, tmpPath: cmp.Or(a.Place.Tmp, layout.Tmp)}.tools())
	s.offer(a.Tools(s.host, func(r ticket.Report) { s.reported = r.Status }))
	if err := s.restore(ctx); err != nil {
		return err
	}
	defer s.leaveJobs(ctx)
	for {
		if err := s.turn(ctx, a); err != nil || !s.keepsJobs() {
			return err
		}
		if a, err = s.park(ctx); err != nil {
			return err
		}
	}
}

// keepsJobs reports whether the turn that has just ended leaves jobs to wait for.
func (s *session) keepsJobs() bool {
	switch s.reported {
	case "", ticket.Waiting:
		return s.jobs.outstanding()
	case ticket.Question:
		return len(s.jobs.running()) > 0
	default:
		return false
	}
}

// park waits for the next turn. Jobs that end bring it about, unless the worker
// has asked a person: then their results wait for the answer.
func (s *session) park(ctx context.Context) (ticket.Assignment, error) {
	if s.reported == ticket.Question {
		return s.host.Wait(ctx)
	}
	parked, unpark := context.WithCancel(ctx)
	var waker sync.WaitGroup
	defer waker.Wait()
	defer unpark()
	waker.Go(func() {
		if !s.jobs.awaitEnds(parked) {
			return
		}
		err := s.jobs.tell(func(text string) error { return s.host.Notify(ctx, text) })
		if err != nil && ctx.Err() == nil {
			s.log.WarnContext(ctx, "the end of a job was not announced", "error", err)
		}
	})
	return s.host.Wait(ctx)
}

// leaveJobs records for the next Run what became of the jobs. The workspace kills
// those that still run.
func (s *session) leaveJobs(ctx context.Context) {
	running := s.jobs.running()
	err := s.recordJobEnds(ctx)
	if err == nil && len(running) > 0 {
		err = s.record(ctx, note("These jobs were killed when your work stopped:\n"+strings.Join(running, "\n")))
	}
	if err != nil {
		s.log.DebugContext(ctx, "the ends of the jobs were not recorded", "error", err)
	}
}
