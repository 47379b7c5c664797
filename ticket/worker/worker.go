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
	// Background is how long a command runs before it becomes a job. It
	// defaults to DefaultBackground.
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
// so the error that it finally returns for one is permanent.
func (w *Worker) Run(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	return w.cfg.Workspaces.Executor(w.work).Run(ctx, a, h)
}

func (w *Worker) work(ctx context.Context, ws *workspace.Workspace, a ticket.Assignment) error {
	root, err := os.OpenRoot(ws.Dir())
	if err != nil {
		return fmt.Errorf("open the directory of ticket %s: %w", a.Ticket, err)
	}
	defer root.Close()

	s := &session{cfg: w.cfg, host: ws.Host(), log: w.cfg.Logger.With("ticket", a.Ticket), scale: 1}
	s.shell = newShell(ctx, s, ws)
	defer s.shell.close()
	s.offer(s.shell.tools())
	s.offer(files{root: root, limit: s.outputLimit}.tools())
	s.offer(ticket.Tools(s.host, func(r ticket.Report) { s.reported = r.Status }))
	if err := s.restore(ctx); err != nil {
		return err
	}
	for {
		if err := s.turn(ctx, a); err != nil {
			return err
		}
		goesOn := s.reported == "" || s.reported == ticket.Waiting || s.reported == ticket.Question
		if !goesOn || len(s.shell.running()) == 0 {
			return nil
		}
		if a, err = s.host.Wait(ctx); err != nil {
			return err
		}
	}
}
