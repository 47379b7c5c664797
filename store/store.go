// Package store defines what the engine keeps. A [Store] has one write, an
// atomic [Change], and one query for each kind of record. Package sqlite is
// the implementation, and package storetest checks any other.
package store

import (
	"context"
	"errors"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// ErrReplaced is returned for a Change from an engine that another has replaced.
var ErrReplaced = errors.New("another engine has taken over the store")

// Store keeps the engine's state. The engine is its only writer, and commits
// one Change at a time; queries may run at any moment, and see whole Changes.
// A Store may also implement [Searcher], [Pruner] and [Backuper].
//
// A record comes back with every field that its JSON carries, and times come
// back in UTC, to the nanosecond. A nil slice and an empty one are the same.
// Records are copied both ways, so the caller may modify its own.
//
// No record is refused for its text or its times, since the engine would offer
// it again for ever:
//   - Ids, titles, requests, Positions, Settings, and the text of Triggers,
//     Inputs, Entries, Messages and attachments keep any bytes. Elsewhere, a
//     byte that isn't UTF-8 may come back as U+FFFD.
//   - A time outside the years 0 to 9999, which JSON can't hold, comes back as
//     the nearest one inside them.
type Store interface {
	// Claim starts a new generation and returns its number, which is above every
	// earlier one. It is durable, and replaces the engine that claimed before.
	Claim(ctx context.Context) (generation int64, err error)
	// Commit applies a Change, whole or not at all, and returns once it is
	// durable. It returns [ErrReplaced] unless the Change is of the newest
	// generation. It may refuse a record that has no identity.
	Commit(ctx context.Context, c Change) error
	Reader
}

// Reader is the queries of a Store. In every query, a zero or empty field
// matches everything, and the fields that are set must all match.
type Reader interface {
	// State returns what the engine reads at start. Its lists are in any order.
	State(ctx context.Context) (State, error)
	Triggers(ctx context.Context, q TriggerQuery) ([]Trigger, error)
	Threads(ctx context.Context, q ThreadQuery) ([]Thread, error)
	Decisions(ctx context.Context, q DecisionQuery) ([]Decision, error)
	// Marks returns the count of each rule that has a marked Decision, in the
	// order of their names. A Decision counts once for each rule that it names.
	Marks(ctx context.Context) ([]MarkCount, error)
	Tickets(ctx context.Context, q TicketQuery) ([]Ticket, error)
	Inputs(ctx context.Context, q InputQuery) ([]ticket.Input, error)
	Entries(ctx context.Context, q EntryQuery) ([]ticket.Entry, error)
	Messages(ctx context.Context, q MessageQuery) ([]deliver.Message, error)
	// Versions returns the policies and prompts that have been in force.
	Versions(ctx context.Context, p Page) ([]Version, error)
	// Rounds returns each bot's count on a pull request, in any order.
	Rounds(ctx context.Context, pull source.ThreadKey) ([]Round, error)
	// Tallies returns the counts for each hour from since on, oldest first.
	Tallies(ctx context.Context, since time.Time) ([]Tally, error)
}

// Change is one transaction, applied in the order of each list. A record
// replaces the one with its identity, and keeps that one's Seq. A new record
// gets a Seq above zero and above any that its kind has had, even a pruned
// one's. The Seq that it came with is ignored, except for an Input.
type Change struct {
	// Generation is what Claim gave the committer, and zero before any Claim.
	Generation int64
	// Triggers are identified by Source and ID. A new one also creates or
	// refreshes its Thread, but an empty title or URL leaves the known one. Only
	// a Trigger's Handling changes afterwards.
	Triggers []Trigger
	// Decisions are identified by ID. Only the Mark changes afterwards.
	Decisions []Decision
	// Tickets are identified by ID. The Mandate never changes: given another, a
	// Store keeps the first or refuses the Change.
	Tickets []Ticket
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
	// Settings are identified by Key. An empty Value deletes one.
	Settings []Setting
	// Paused is left as it is when nil.
	Paused *bool
}

// Searcher is a Store that can search. The text is plain, never query syntax,
// and its case and the space around it are ignored. Results are ordered and
// paged as those of a query are, and an empty text matches everything.
type Searcher interface {
	// SearchThreads matches a Thread's id, key or number ("12" or "#12"), a URL
	// that it has or had, or a Trigger's URL. It also matches whole words, in any
	// order, that are all in the title or all in the Body of one Trigger that is
	// neither Refused nor pruned. In a script without spaces, any run of
	// characters is a word.
	SearchThreads(ctx context.Context, text string, p Page) ([]Thread, error)
	// SearchTickets matches, among the tickets that q selects, the id, the pull
	// request's URL, or any part of the title or request.
	SearchTickets(ctx context.Context, text string, q TicketQuery) ([]Ticket, error)
}

// Retention says how old a record must be to be pruned. A zero time prunes
// nothing of that kind.
type Retention struct {
	// Triggers received before this lose their text, unless they still wait for
	// evaluation. Each stays as a Pruned one, also if it is committed again.
	// Decisions as old go, unless they led to a ticket or carry a Mark, and so do
	// Messages that belong to no ticket and are no longer Pending or Stuck.
	Triggers time.Time
	// Tickets that ended before this lose their transcript and the Inputs that
	// were read, unless they are live again. The ticket, its Mandate, timeline
	// and Messages stay.
	Transcripts time.Time
}

// Pruner is a Store that can drop old records and return their space.
type Pruner interface {
	// Prune works in small steps, so that Commit is never kept waiting long. It
	// is safe to repeat.
	Prune(ctx context.Context, r Retention) error
}

// Backuper is a Store that can copy itself while it is in use.
type Backuper interface {
	// Backup writes a consistent copy to a new file, and fails if path exists.
	// The copy should have the Setting "backup", with any value: an engine that starts
	// from it then repeats nothing that was done since.
	Backup(ctx context.Context, path string) error
}
