// Package acp lets any coding agent that speaks the Agent Client Protocol work
// tickets. The agent runs in the ticket's workspace, and so in its sandbox. It
// gets the host's tools over MCP, and reaches its model through a gateway that
// holds the key and counts what is spent.
//
// [ClaudeCode], [Codex] and [OpenCode] describe three agents; an [Agent] can describe any other.
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// The defaults of a Config.
const (
	DefaultPoll     = 250 * time.Millisecond
	DefaultPatience = 2 * time.Minute
	DefaultSilence  = 30 * time.Minute
)

// Config configures an Executor. Agent, Model and Workspaces are required.
type Config struct {
	Agent Agent
	// Model is what every call goes to, whichever the agent asks for. The agent
	// never sees its key.
	Model *llm.Client
	// Workspaces must let commands read [Agent.Installation].
	Workspaces *workspace.Manager
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// Poll is how often the Host is asked for new Inputs while the agent works.
	// It defaults to DefaultPoll.
	Poll time.Duration
	// Patience is how long the agent may take to open a session, or to heed a
	// cancellation. It defaults to DefaultPatience.
	Patience time.Duration
	// Silence is how long a working agent may neither say anything nor call its
	// model before it counts as hung. It defaults to DefaultSilence.
	Silence time.Duration
}

// Executor works tickets, any number at once. Each Run starts the agent, gives
// it one turn, and ends it along with all that it started.
type Executor struct{ cfg Config }

var (
	_ ticket.Executor = (*Executor)(nil)
	_ ticket.Checker  = (*Executor)(nil)
	_ ticket.Cleaner  = (*Executor)(nil)
)

// New returns an Executor. The agent needn't be installed until Check.
func New(cfg Config) (*Executor, error) {
	switch {
	case cfg.Model == nil, cfg.Workspaces == nil:
		return nil, errors.New("acp: Model and Workspaces are required")
	case cfg.Poll < 0, cfg.Patience < 0, cfg.Silence < 0:
		return nil, errors.New("acp: Poll, Patience and Silence can't be negative")
	}
	if err := cfg.Agent.Validate(); err != nil {
		return nil, fmt.Errorf("acp: %w", err)
	}
	cfg.Agent = cfg.Agent.With(Agent{})
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.Poll = cmp.Or(cfg.Poll, DefaultPoll)
	cfg.Patience = cmp.Or(cfg.Patience, DefaultPatience)
	cfg.Silence = cmp.Or(cfg.Silence, DefaultSilence)
	return &Executor{cfg}, nil
}

// Discard implements [ticket.Cleaner].
func (e *Executor) Discard(ctx context.Context, id, pushed string) error {
	return e.cfg.Workspaces.Discard(ctx, id, pushed)
}

// Run implements [ticket.Executor]. It never calls Wait, since the protocol
// knows no background jobs. An error that is the agent's ends with the last of
// what it wrote to its standard error.
func (e *Executor) Run(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	return e.cfg.Workspaces.Executor(e.work).Run(ctx, a, h)
}
