package superagent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// Status is the engine at a glance.
type Status struct {
	Running bool        `json:"running"`
	Paused  bool        `json:"paused"`
	Mode    policy.Mode `json:"mode"`
	// Policy is the version in force.
	Policy   string    `json:"policy"`
	Sources  []string  `json:"sources"`
	Problems []Problem `json:"problems"`
	// Stages counts the live tickets.
	Stages map[ticket.Stage]int `json:"stages"`
	// Working is how many of the Slots are in use.
	Working int `json:"working"`
	Slots   int `json:"slots"`
	// Queued counts Triggers to be assessed, Unsent the Messages to be sent, and
	// Stuck those that are the operator's to look at.
	Queued int `json:"queued"`
	Unsent int `json:"unsent"`
	Stuck  int `json:"stuck"`
	// Tokens is the last day's use, against a TokenBudget that may be Unlimited.
	Tokens      int64 `json:"tokens"`
	TokenBudget int64 `json:"token_budget"`
	// USD is what they cost, against a USDBudget that may be Unlimited.
	USD       float64 `json:"usd"`
	USDBudget float64 `json:"usd_budget"`
}

// Status reports how the engine stands.
func (e *Engine) Status(ctx context.Context) (Status, error) {
	load, err := e.run.Load(ctx)
	s := Status{
		Running: load.Running, Paused: load.Paused, Mode: load.Policy.EffectiveMode(), Policy: load.Policy.Version(),
		Problems: e.problems.list(), Stages: load.Stages, Working: load.Working, Slots: e.cfg.Slots,
		Queued: load.Queued, Unsent: load.Unsent, Stuck: load.Stuck,
		Tokens: load.Today.Total(), TokenBudget: e.cfg.Budgets.DailyTokens, USD: load.Today.USD, USDBudget: e.cfg.Budgets.DailyUSD,
	}
	for _, source := range e.cfg.Sources {
		s.Sources = append(s.Sources, source.Name())
	}
	return s, err
}

// Policy returns the policy in force, with its pins and synced chat members.
// The caller must not change it.
func (e *Engine) Policy() policy.Policy { return e.run.Policy() }

// Prompts returns the team's prompts in force.
func (e *Engine) Prompts() prompts.Set { return e.run.Prompts() }

// Records returns the Store's queries: tickets, Triggers, Decisions,
// transcripts, and the Messages that make up the attention ledger.
func (e *Engine) Records() store.Reader { return e.cfg.Store }

// Ticket returns one ticket, or [ErrNotFound].
func (e *Engine) Ticket(ctx context.Context, id string) (ticket.Ticket, error) {
	list, err := e.cfg.Store.Tickets(ctx, store.TicketQuery{ID: id, Page: store.Page{Limit: 1}})
	if err != nil {
		return ticket.Ticket{}, err
	}
	if len(list) == 0 || id == "" {
		return ticket.Ticket{}, fmt.Errorf("ticket %q: %w", id, ErrNotFound)
	}
	return list[0].Ticket, nil
}

// Diff returns the change that a ticket has handed over, with at most limit
// bytes of its patch. It is empty until the worker has reported commits.
func (e *Engine) Diff(ctx context.Context, id string, limit int) (ticket.Change, error) {
	t, err := e.Ticket(ctx, id)
	head := cmp.Or(t.Work.Proposed, t.Work.Patched, t.Work.Head)
	if err != nil || head == t.Work.BaseCommit || e.cfg.Mirror == nil {
		return ticket.Change{}, err
	}
	return e.cfg.Mirror.Change(ctx, t.Repository, t.Work.BaseCommit, head, limit)
}

// Ledger is what a ticket cost in attention.
type Ledger struct {
	// Sent are the Messages that notified someone. Reactions are not among them.
	Sent []deliver.Message `json:"sent"`
	// Held are those that a rule kept back or is delaying, each with its Rule.
	Held []deliver.Message `json:"held"`
}

// Ledger returns a ticket's attention ledger, oldest first.
func (e *Engine) Ledger(ctx context.Context, id string) (Ledger, error) {
	if _, err := e.Ticket(ctx, id); err != nil {
		return Ledger{}, err
	}
	all, err := e.cfg.Store.Messages(ctx, store.MessageQuery{Ticket: id, Page: store.Page{Oldest: true}})
	return LedgerOf(all), err
}

// LedgerOf sorts a ticket's Messages into a Ledger.
func LedgerOf(all []deliver.Message) Ledger {
	return Ledger{
		Sent: slices.DeleteFunc(slices.Clone(all), func(m deliver.Message) bool { return m.State != deliver.Sent || !m.Kind.Notifies() }),
		Held: slices.DeleteFunc(slices.Clone(all), func(m deliver.Message) bool { return m.State == deliver.Sent || m.Rule == "" }),
	}
}
