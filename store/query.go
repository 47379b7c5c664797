package store

import (
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
)

// Page selects part of a list that is ordered by Seq, newest first.
type Page struct {
	// Before and After keep records whose Seq is below or above them.
	Before, After int64
	// Oldest turns the order round.
	Oldest bool
	// Limit is the most records to return. Zero means all.
	Limit int
}

// TriggerQuery selects Triggers.
type TriggerQuery struct {
	// Source and IDs select by identity. IDs needs Source.
	Source string
	IDs    []string
	// Thread selects those that are evaluated on it, so Also doesn't count.
	Thread source.ThreadKey
	URL    string
	// Waiting selects those with a Due time.
	Waiting bool
	// Since selects those received then or later.
	Since time.Time
	Page
}

// ThreadQuery selects Threads.
type ThreadQuery struct {
	// Name selects those that have it as their ID, key or URL, without regard to
	// the case of ASCII letters.
	Name string
	Page
}

// DecisionQuery selects Decisions.
type DecisionQuery struct {
	ID      string
	Outcome eval.Outcome
	// WouldAccept selects the observe log, and Marked those with a Mark.
	WouldAccept, Marked bool
	Page
}

// TicketQuery selects tickets.
type TicketQuery struct {
	ID         string
	Repository string
	// Threads selects those that subscribe to any of them.
	Threads []source.ThreadKey
	// Key and Waiting select by the fields of [Ticket] with those names.
	Key     string
	Waiting bool
	// Live selects those without an End, and Ended those with one.
	Live, Ended bool
	Page
}

// InputQuery selects one ticket's Inputs.
type InputQuery struct {
	Ticket string
	Unread bool
	Page
}

// EntryQuery selects one ticket's transcript.
type EntryQuery struct {
	Ticket string
	// Timeline selects the entries of ticket.RoleHost.
	Timeline bool
	// Resume selects the others, from their ticket's last Checkpoint on.
	Resume bool
	Page
}

// MessageQuery selects Messages.
type MessageQuery struct {
	Key    string
	Ticket string
	Thread source.ThreadKey
	State  deliver.State
	// SentSince selects those sent then or later.
	SentSince time.Time
	Page
}
