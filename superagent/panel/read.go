package panel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/memory"
	"github.com/superagent/superagent/superagent/schedule"
	"github.com/superagent/superagent/ticket"
)

// Limits on queries.
const (
	DefaultLimit = 50
	MaxLimit     = 500
	// MaxSearch is the size limit of a search or a URL, in bytes.
	MaxSearch = 2048
)

// ErrInvalid is returned for a query or a command that makes no sense.
var ErrInvalid = errors.New("invalid request")

var errNoSearch = fmt.Errorf("%w: this Store can't search; look a ticket up by its id, or a thread by its URL with explain", ErrInvalid)

// Queries are what both a [Client] and a [Reader] answer.
type Queries interface {
	Tickets(ctx context.Context, f TicketFilter) (List[Ticket], error)
	Ticket(ctx context.Context, id string) (TicketDetail, error)
	Decisions(ctx context.Context, f DecisionFilter) (List[store.Decision], error)
	Messages(ctx context.Context, f MessageFilter) (List[deliver.Message], error)
	Explain(ctx context.Context, url string, c Cursor) (Explanation, error)
	Memory(ctx context.Context, repository string) ([]memory.Lesson, error)
	Schedules(ctx context.Context) ([]schedule.Status, error)
}

var _, _ Queries = (*Reader)(nil), (*Client)(nil)

// Reader answers [Queries] from a Store, which may be open for reading only.
type Reader struct{ store store.Reader }

// NewReader returns a Reader of records.
func NewReader(records store.Reader) *Reader { return &Reader{records} }

// Cursor selects a page of a list. The zero value is the first.
type Cursor struct {
	// Before is the last page's List.Next.
	Before int64
	// Limit defaults to DefaultLimit, and is at most MaxLimit.
	Limit int
}

// List is one page of records, newest first.
type List[T any] struct {
	Items []T `json:"items"`
	// Next is the next page's Cursor.Before, and zero on the last page.
	Next int64 `json:"next,omitempty"`
}

// paged reads one record more than a page, to know whether another follows.
func paged[T any](c Cursor, seq func(T) int64, query func(store.Page) ([]T, error)) (List[T], error) {
	if c.Before < 0 || c.Limit < 0 || c.Limit > MaxLimit {
		return List[T]{}, fmt.Errorf("%w: a page has between 1 and %d records, and its cursor is not negative", ErrInvalid, MaxLimit)
	}
	limit := cmp.Or(c.Limit, DefaultLimit)
	items, err := query(store.Page{Before: c.Before, Limit: limit + 1})
	if len(items) > limit {
		return List[T]{Items: items[:limit], Next: seq(items[limit-1])}, err
	}
	return List[T]{Items: append([]T{}, items...)}, err
}

// sifted is paged for a list of only the records to keep. It reads on until the
// page is full.
func sifted[T any](c Cursor, seq func(T) int64, query func(store.Page) ([]T, error), keep func(T) bool) (List[T], error) {
	return paged(c, seq, func(page store.Page) (found []T, _ error) {
		for wanted := page.Limit; ; {
			batch, err := query(page)
			for _, record := range batch {
				if keep(record) {
					found = append(found, record)
				}
			}
			if err != nil || len(batch) < page.Limit || len(found) >= wanted {
				return found, err
			}
			page.Before, page.Limit = seq(batch[len(batch)-1]), MaxLimit
		}
	})
}

// byID returns the one record that a query by identity found.
func byID[T any](what, id string, query func(store.Page) ([]T, error)) (record T, err error) {
	if id != "" {
		found, err := query(store.Page{Limit: 1})
		if err != nil {
			return record, err
		}
		if len(found) > 0 {
			return found[0], nil
		}
	}
	return record, fmt.Errorf("%s %q: %w", what, id, superagent.ErrNotFound)
}

func checkChoice[T ~string](what string, value T, choices ...T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%w: the %s %q is none of %q", ErrInvalid, what, value, choices)
}

func checkSearch(text string) error {
	if len(text) > MaxSearch {
		return fmt.Errorf("%w: a search has at most %d bytes", ErrInvalid, MaxSearch)
	}
	return nil
}

// Ticket is a ticket with its derived stage.
type Ticket struct {
	ticket.Ticket
	Stage ticket.Stage `json:"stage"`
}

// Groups of stages, for [TicketFilter].
const (
	// NeedsPerson is each stage at which nothing moves until someone acts.
	NeedsPerson ticket.Stage = "needs-person"
	// Live is each stage but the last.
	Live ticket.Stage = "live"
)

func within(group, stage ticket.Stage) bool {
	return group == "" || group == stage || group == NeedsPerson && stage.NeedsPerson() || group == Live && stage != ticket.StageEnded
}

// TicketFilter selects tickets. The zero value selects all.
type TicketFilter struct {
	// Stage is a stage, NeedsPerson or Live.
	Stage ticket.Stage
	// Search is an id, a pull request's URL, or part of a title or request.
	Search string
	Cursor
}

// Tickets returns a page of tickets. A stage is derived, so finding a rare one
// takes a time that grows with the number of live tickets.
func (r *Reader) Tickets(ctx context.Context, f TicketFilter) (List[Ticket], error) {
	if err := cmp.Or(checkChoice("stage", f.Stage, append(ticket.Stages(), NeedsPerson, Live)...), checkSearch(f.Search)); err != nil {
		return List[Ticket]{}, err
	}
	ended := f.Stage == ticket.StageEnded
	return sifted(f.Cursor, func(t Ticket) int64 { return t.Seq }, func(page store.Page) ([]Ticket, error) {
		q := store.TicketQuery{Ended: ended, Live: f.Stage != "" && !ended, Page: page}
		if strings.TrimSpace(f.Search) == "" {
			return r.tickets(ctx, q)
		}
		searcher, ok := r.store.(store.Searcher)
		if !ok {
			return nil, errNoSearch
		}
		stored, err := searcher.SearchTickets(ctx, f.Search, q)
		return withStages(stored), err
	}, func(t Ticket) bool { return within(f.Stage, t.Stage) })
}

func (r *Reader) tickets(ctx context.Context, q store.TicketQuery) ([]Ticket, error) {
	stored, err := r.store.Tickets(ctx, q)
	return withStages(stored), err
}

func withStages(stored []store.Ticket) []Ticket {
	all := make([]Ticket, len(stored))
	for i, t := range stored {
		all[i] = Ticket{t.Ticket, t.Stage()}
	}
	return all
}

// TicketDetail is a ticket with its history.
type TicketDetail struct {
	Ticket
	// Timeline is the newest MaxLimit of the host's notes, oldest first.
	Timeline []ticket.Entry    `json:"timeline"`
	Ledger   superagent.Ledger `json:"ledger"`
	// Stuck are its Messages that need the operator, oldest first.
	Stuck []deliver.Message `json:"stuck,omitempty"`
}

// Ticket returns one ticket, or superagent.ErrNotFound.
func (r *Reader) Ticket(ctx context.Context, id string) (d TicketDetail, err error) {
	if d.Ticket, err = r.ticket(ctx, id); err != nil {
		return d, err
	}
	if d.Timeline, err = r.store.Entries(ctx, store.EntryQuery{Ticket: id, Timeline: true, Page: store.Page{Limit: MaxLimit}}); err != nil {
		return d, err
	}
	slices.Reverse(d.Timeline)
	messages, err := r.store.Messages(ctx, store.MessageQuery{Ticket: id, Page: store.Page{Oldest: true}})
	d.Ledger = superagent.LedgerOf(messages)
	for _, m := range messages {
		if m.State == deliver.Stuck {
			d.Stuck = append(d.Stuck, m)
		}
	}
	return d, err
}

func (r *Reader) ticket(ctx context.Context, id string) (Ticket, error) {
	return byID("ticket", id, func(page store.Page) ([]Ticket, error) {
		return r.tickets(ctx, store.TicketQuery{ID: id, Page: page})
	})
}

// withSubscribers adds to a list the newest tickets that follow any of the Threads.
func (r *Reader) withSubscribers(ctx context.Context, list []Ticket, threads ...source.ThreadKey) ([]Ticket, error) {
	if len(threads) == 0 {
		return list, nil
	}
	more, err := r.tickets(ctx, store.TicketQuery{Threads: threads, Page: store.Page{Limit: preview}})
	for _, t := range more {
		if !slices.ContainsFunc(list, func(listed Ticket) bool { return listed.ID == t.ID }) {
			list = append(list, t)
		}
	}
	return list, err
}

// DecisionFilter selects Decisions. The zero value selects all.
type DecisionFilter struct {
	Outcome eval.Outcome
	// WouldAccept selects the observe log, and Marked those with a Mark.
	WouldAccept, Marked bool
	Cursor
}

func outcomes() []eval.Outcome {
	return []eval.Outcome{eval.Accept, eval.Attach, eval.Stop, eval.Ignore, eval.Unavailable}
}

// Decisions returns a page of Decisions.
func (r *Reader) Decisions(ctx context.Context, f DecisionFilter) (List[store.Decision], error) {
	if err := checkChoice("outcome", f.Outcome, outcomes()...); err != nil {
		return List[store.Decision]{}, err
	}
	return paged(f.Cursor, func(d store.Decision) int64 { return d.Seq }, func(page store.Page) ([]store.Decision, error) {
		return r.store.Decisions(ctx, store.DecisionQuery{Outcome: f.Outcome, WouldAccept: f.WouldAccept, Marked: f.Marked, Page: page})
	})
}

func (r *Reader) decision(ctx context.Context, id string) (store.Decision, error) {
	return byID("decision", id, func(page store.Page) ([]store.Decision, error) {
		return r.store.Decisions(ctx, store.DecisionQuery{ID: id, Page: page})
	})
}

// MessageFilter selects Messages. The zero value selects all.
type MessageFilter struct {
	State deliver.State
	// Ticket is an id.
	Ticket string
	Cursor
}

func messageStates() []deliver.State {
	return []deliver.State{deliver.Stuck, deliver.Pending, deliver.Held, deliver.Sent, deliver.Cancelled}
}

// Messages returns a page of the attention ledger.
func (r *Reader) Messages(ctx context.Context, f MessageFilter) (List[deliver.Message], error) {
	if err := checkChoice("state", f.State, messageStates()...); err != nil {
		return List[deliver.Message]{}, err
	}
	return paged(f.Cursor, func(m deliver.Message) int64 { return m.Seq }, func(page store.Page) ([]deliver.Message, error) {
		return r.store.Messages(ctx, store.MessageQuery{State: f.State, Ticket: f.Ticket, Page: page})
	})
}
