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
	"sync/atomic"

	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/superagent/internal/run"
)

// Engine is the only writer of its Store. Its methods are safe for concurrent
// use, and its commands and queries also work while it is not running.
//
// Run and every command claim the Store. An Engine that claimed it earlier can
// then commit nothing more, and its Run returns store.ErrReplaced.
type Engine struct {
	cfg      Config
	run      *run.Engine
	feed     feed
	problems problems
	started  atomic.Bool
	stopped  chan struct{} // closed when Run returns
}

// New checks cfg and returns an Engine. It starts nothing.
func New(cfg Config) (*Engine, error) {
	cfg = cfg.withDefaults()
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("superagent: %w", err)
	}
	e := &Engine{
		cfg:      cfg,
		feed:     feed{readers: map[*reader]bool{}},
		problems: problems{open: map[string]Problem{}},
		stopped:  make(chan struct{}),
	}
	parts := run.Config{
		Store: cfg.Store, Evaluator: cfg.Evaluator, Executor: cfg.Executor, Sources: cfg.Sources, Channels: cfg.Channels,
		Mirror: cfg.Mirror, Policy: cfg.Policy, Prompts: cfg.Prompts, Secrets: cfg.Secrets, Schedules: cfg.Schedules,
		Slots: cfg.Slots, Assessments: cfg.Assessments, AcknowledgeInWords: cfg.Acknowledge == Sentence, Words: sentences[cfg.Language],
		Budgets: life.Budgets(cfg.Budgets), Timing: life.Timing(cfg.Timing), KeepTriggers: cfg.Retention.Triggers, KeepTickets: cfg.Retention.Tickets,
		IgnoreChecks: cfg.IgnoreChecks, BranchPrefix: cfg.BranchPrefix,
		Logger: cfg.Logger, SetProblem: e.SetProblem, Committed: e.feed.announce,
	}
	for _, r := range cfg.Repositories {
		if r.URL != "" {
			r.Forge = nil
		} else if r.Forge == nil {
			r.Forge = cfg.Forge
		}
		parts.Repositories = append(parts.Repositories, run.Repository(r))
	}
	for _, s := range cfg.Services {
		parts.Services = append(parts.Services, run.Service{Name: s.Name, Run: func(ctx context.Context) error { return s.Run(ctx, e) }})
	}
	e.run = run.New(parts)
	return e, nil
}

// Run works until ctx ends, and returns nil once everything that it started
// has stopped. It fails only if it can't start, or if another Engine takes over
// its Store: other failures are Problems, and one failing part never stops the
// others. An Engine runs once.
func (e *Engine) Run(ctx context.Context) error {
	if e.started.Swap(true) {
		return errors.New("superagent: an Engine runs once; make a new one")
	}
	defer close(e.stopped)
	if err := e.run.Run(ctx); err != nil {
		return fmt.Errorf("superagent: %w", err)
	}
	return nil
}
