// Package store defines what the engine keeps. A [Store] has one write, an
// atomic [Change], and one query for each kind of record. Package sqlite is
// the implementation, and package storetest checks any other.
package store

import (
	"context"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Store keeps the engine's state. The engine is its only writer, and commits
// one Change at a time; queries may run at any moment, and see whole Changes.
// Returned records are the caller's to modify. A Store may also implement
// [Pruner] and [Backuper].
type Store interface {
	// Commit applies a Change, whole or not at all, and returns once it is
	// durable.
	Commit(ctx context.Context, c Change) error
	Reader
}

// Reader is the queries of a Store. In every query, a zero field matches
// everything and the fields that are set must all match.
type Reader interface {
	// State returns the settings that the engine reads at start.
	State(ctx context.Context) (State, error)
	Triggers(ctx context.Context, q TriggerQuery) ([]Trigger, error)
	Threads(ctx context.Context, q ThreadQuery) ([]Thread, error)
	Decisions(ctx context.Context, q DecisionQuery) ([]Decision, error)
	// Marks returns the count of each rule that has a marked Decision, in the
	// order of their names.
	Marks(ctx context.Context) ([]MarkCount, error)
	Tickets(ctx context.Context, q TicketQuery) ([]ticket.Ticket, error)
	Inputs(ctx context.Context, q InputQuery) ([]ticket.Input, error)
	Entries(ctx context.Context, q EntryQuery) ([]ticket.Entry, error)
	Messages(ctx context.Context, q MessageQuery) ([]deliver.Message, error)
	// Versions returns the policies and prompts that have been in force.
	Versions(ctx context.Context, p Page) ([]Version, error)
	// Rounds returns each bot's count on a pull request.
	Rounds(ctx context.Context, pull source.ThreadKey) ([]Round, error)
	// Tallies returns the counts for each hour from since on, oldest first.
	Tallies(ctx context.Context, since time.Time) ([]Tally, error)
}

// Change is one transaction. A record replaces the one with its identity, and
// keeps that one's Seq; a new record gets the next Seq, in the order given.
type Change struct {
	// Triggers are identified by Source and ID. A new one also creates or
	// refreshes its Thread. Only its Handling changes afterwards.
	Triggers []Trigger
	// Decisions are identified by ID. Only the Mark changes afterwards.
	Decisions []Decision
	// Tickets are identified by ID. The Mandate never changes.
	Tickets []ticket.Ticket
	// Inputs are identified by Ticket and Seq. Only Read changes afterwards.
	Inputs []ticket.Input
	// Entries and Versions are always new.
	Entries  []ticket.Entry
	Versions []Version
	// Messages are identified by Key.
	Messages []deliver.Message
	// Rounds are identified by Pull and Bot.
	Rounds []Round
	// Tallies are added to the count for their Hour and Metric.
	Tallies []Tally
	// Positions are identified by Source, and Pins by Source and Login.
	Positions []Position
	Pins      []Pin
	// Rosters are identified by Source and Chat.
	Rosters []Roster
	// Paused is left as it is when nil.
	Paused *bool
}

// Retention says how old a record must be to be pruned. A zero time prunes
// nothing of that kind.
type Retention struct {
	// Triggers received before this lose their text, unless they still wait for
	// evaluation. Each still counts once if it is delivered again. Decisions as
	// old go too, unless they led to a ticket or carry a Mark, and so do
	// Messages that belong to no ticket and are no longer Pending or Stuck.
	Triggers time.Time
	// Tickets that ended before this lose their transcript and the Inputs that
	// were read. The ticket, its Mandate, timeline and Messages stay.
	Transcripts time.Time
}

// Pruner is a Store that can drop old records and return their space.
type Pruner interface {
	// Prune works in small steps, so that Commit is never kept waiting long.
	Prune(ctx context.Context, r Retention) error
}

// Backuper is a Store that can copy itself while it is in use.
type Backuper interface {
	// Backup writes a consistent copy to a new file.
	Backup(ctx context.Context, path string) error
}
