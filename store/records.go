package store

import (
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Fate is what became of a Trigger.
type Fate string

// The fates.
const (
	Queued      Fate = "queued"       // waits for evaluation
	Refused     Fate = "refused"      // not admitted, so no model saw it
	Delivered   Fate = "delivered"    // woke a ticket's worker
	Noted       Fate = "context"      // held as context for a ticket
	Accepted    Fate = "accepted"     // opened a ticket
	Attached    Fate = "attached"     // joined a ticket
	Stopped     Fate = "stopped"      // was a stop, and was obeyed
	Ignored     Fate = "ignored"      // assessed, and not work
	Observed    Fate = "would accept" // would have opened a ticket in auto mode
	Unavailable Fate = "unavailable"  // could not be assessed
	Withdrawn   Fate = "withdrawn"    // stopped before it was decided
)

// Trigger is an event together with what was done about it.
type Trigger struct {
	source.Trigger
	Seq      int64     `json:"seq"`
	Received time.Time `json:"received"`
	// Pruned reports that the text is gone. Only the identity, Thread, actor
	// and Fate are then sure to be there.
	Pruned bool `json:"pruned,omitempty"`
	Handling
}

// ActedOn reports whether the Trigger reached a ticket or is a stop, and so is
// never evaluated again.
func (t Trigger) ActedOn() bool {
	return t.Fate == Accepted || t.Fate == Attached || t.Fate == Delivered || t.Fate == Stopped || t.IsStop()
}

// Handling is the part of a stored Trigger that changes.
type Handling struct {
	Fate   Fate   `json:"fate"`
	Reason string `json:"reason"`
	// Strength is what the gate allowed.
	Strength policy.Strength `json:"strength"`
	// Decision is the id of its latest Decision, and Ticket that of a ticket
	// that it opened or reached.
	Decision string `json:"decision,omitempty"`
	Ticket   string `json:"ticket,omitempty"`
	// Due is when it is next to be assessed, and zero if it isn't.
	Due time.Time `json:"due,omitzero"`
	// StopOnly reports that it is to be assessed for a stop alone.
	StopOnly bool `json:"stop_only,omitempty"`
	// Attempts counts failed assessments.
	Attempts int `json:"attempts,omitempty"`
	// Told reports that the asker has heard that the model is unavailable.
	Told bool `json:"told,omitempty"`
	// HandedBack reports that a worker has given it back, which happens once.
	HandedBack bool `json:"handed_back,omitempty"`
	// Offer is the Key of the agent's Message that a listed person replies to with
	// it. Such a reply needs no mention.
	Offer string `json:"offer,omitempty"`
}

// Thread is a conversation that has Triggers.
type Thread struct {
	source.Thread
	// Seq is that of its newest Trigger, and Active when that was received.
	Seq    int64     `json:"seq"`
	Active time.Time `json:"active"`
}

// Mark is the operator's opinion of a Decision.
type Mark string

// The marks.
const (
	Right Mark = "right"
	Wrong Mark = "wrong"
)

// MarkCount is how many of the Decisions that matched a rule carry each Mark.
type MarkCount struct {
	Rule  string `json:"rule"`
	Right int    `json:"right"`
	Wrong int    `json:"wrong"`
}

// Decision is one evaluation's record.
type Decision struct {
	ID   string    `json:"id"`
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	// Decision.Tickets also lists the tickets that an Accept opened.
	eval.Decision
	// Candidate is what the Evaluator saw, so that the Decision can become a
	// test case.
	Candidate eval.Candidate `json:"candidate"`
	// Prompts is the version of the prompts that were used.
	Prompts string `json:"prompts"`
	Mark    Mark   `json:"mark,omitempty"`
}

// Ticket is a ticket as it is stored. A Store keeps the three fields that its
// JSON leaves out, too.
type Ticket struct {
	ticket.Ticket
	// Key is the delivery key in its pull request's body, and Waiting reports
	// that a job is due at some time. The engine sets both, for TicketQuery.
	Key     string `json:"-"`
	Waiting bool   `json:"-"`
	// State is the engine's own record of the ticket.
	State Document `json:"-"`
}

// Document is opaque to a Store, which returns it byte for byte.
type Document struct {
	// Version says how Data is laid out.
	Version int
	Data    []byte
}

// Version is a policy and a set of prompts that came into force together.
type Version struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	// Policy is the policy's version, and Text its canonical form.
	Policy  string      `json:"policy"`
	Text    string      `json:"text"`
	Prompts prompts.Set `json:"prompts"`
}

// Round counts one bot's reviews of one pull request, across tickets.
type Round struct {
	Pull source.ThreadKey `json:"pull"`
	// Bot is the bot's stable id.
	Bot   string `json:"bot"`
	Count int    `json:"count"`
	// Told reports that a person has heard that findings remain.
	Told bool `json:"told,omitempty"`
}

// Metric is something that is counted by the hour.
type Metric string

// The metrics.
const (
	Events        Metric = "events"
	Opened        Metric = "tickets"
	Proactive     Metric = "proactive" // proactive tickets started
	Merges        Metric = "merges"
	Notifications Metric = "notifications"
	HeldBack      Metric = "held_back"
	Tokens        Metric = "tokens"
	Cost          Metric = "cost" // of model calls, in millionths of a dollar
)

// CostPerUSD is how much of [Cost] makes a dollar.
const CostPerUSD = 1e6

// Tally is one Metric's count in one hour.
type Tally struct {
	Hour   time.Time `json:"hour"`
	Metric Metric    `json:"metric"`
	Count  int64     `json:"count"`
}

// Position is how far a Source has read.
type Position struct{ Source, Position string }

// Pin binds a lower-case login to the id that held it when first resolved.
type Pin struct{ Source, Login, ID string }

// Roster is a chat's members when they were last listed.
type Roster struct {
	Source, Chat string
	Members      []string
}

// Setting is something that the engine keeps for itself, opaque to a Store.
type Setting struct{ Key, Value string }

// State is the small part of the store that the engine reads once.
type State struct {
	Paused    bool
	Positions []Position
	Pins      []Pin
	Rosters   []Roster
	Settings  []Setting
}
