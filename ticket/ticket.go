// Package ticket defines a piece of accepted work and the contract with
// whatever does it. A [Ticket] is bound to an [Executor] by an [Assignment];
// the worker reads [Input] values and answers with a [Report], all through a
// [Host].
package ticket

import (
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

// Ticket is one piece of accepted work, as the engine last showed it. Changing
// one changes nothing.
type Ticket struct {
	ID string `json:"id"`
	// Seq orders tickets by creation. The Store assigns it.
	Seq   int64  `json:"seq"`
	Title string `json:"title"`
	// Note is the router's hint, never a requirement.
	Note string `json:"note,omitempty"`
	// Repository is empty for work that needs none.
	Repository string         `json:"repository,omitempty"`
	Mandate    policy.Mandate `json:"mandate"`
	// Decision is the id of the Decision that opened the ticket.
	Decision      string         `json:"decision"`
	Subscriptions []Subscription `json:"subscriptions"`
	Created       time.Time      `json:"created"`
	Updated       time.Time      `json:"updated"`
	// End says how the ticket ended, and is empty while it is live.
	End   End       `json:"end,omitempty"`
	Ended time.Time `json:"ended,omitzero"`
	// Status is the last Report's, until the worker is woken again. Message is
	// what people need to know of it: the question, or what blocks.
	Status  Status `json:"status,omitempty"`
	Message string `json:"message,omitempty"`
	// Hold says why the host keeps the work back, if it does.
	Hold  Hold       `json:"hold,omitempty"`
	Usage eval.Usage `json:"usage"`
	Turn  Turn       `json:"turn"`
	Work  Work       `json:"work,omitzero"`
}

// Subscription ties a ticket to a Thread. It carries context, never authority.
type Subscription struct {
	Thread source.Thread `json:"thread"`
	// ContextOnly marks a Thread that the worker follows. It neither wakes nor
	// resumes the ticket, and is never written to.
	ContextOnly bool `json:"context_only,omitempty"`
}

// Turn is the state of a ticket's worker.
type Turn struct {
	// Number counts turns from 1.
	Number int `json:"number"`
	// Running reports that the worker holds a slot.
	Running bool `json:"running,omitempty"`
	// Due is when the worker should next get a slot, and zero if it needs none.
	Due time.Time `json:"due,omitzero"`
	// Outage says why the worker can't reach its model, while it waits for that.
	Outage string `json:"outage,omitempty"`
}

// Work is a ticket's branch and pull request.
type Work struct {
	// Branch is the only branch that the ticket pushes to, and Head its commit.
	// Pushed reports that it exists on the remote.
	Branch string `json:"branch,omitempty"`
	Head   string `json:"head,omitempty"`
	Pushed bool   `json:"pushed,omitempty"`
	// Base is the branch to merge into, and BaseCommit its head when last taken.
	Base       string `json:"base,omitempty"`
	BaseCommit string `json:"base_commit,omitempty"`
	// Proposed is the worker's commit that waits to be pushed. Patched is the one
	// that was last sent as a patch, for want of a branch.
	Proposed string `json:"proposed,omitempty"`
	Patched  string `json:"patched,omitempty"`
	Phase    Phase  `json:"phase,omitempty"`
	// Pull is the pull request's Thread, and zero until there is one.
	Pull      source.Thread `json:"pull,omitzero"`
	Title     string        `json:"title,omitempty"`
	Announced bool          `json:"announced,omitempty"`
}

// Link returns the URL of the pull request that the ticket follows, if any.
func (w *Work) Link() string {
	if w.Phase == "" {
		return ""
	}
	return w.Pull.URL
}

// Phase is how far a ticket's commits have come on their way to people.
type Phase string

// The phases. The zero Phase is before any commit was handed over.
const (
	Pushing    Phase = "pushing"    // commits wait to be pushed
	Checking   Phase = "checking"   // pushed, and checks are awaited
	Confirming Phase = "confirming" // marked ready; checks that skip drafts are awaited
	Fixing     Phase = "fixing"     // back with the worker
	InReview   Phase = "review"     // announced, and waiting for people
	Closing    Phase = "closing"    // someone else has made the change, or nobody wants it
)

// End is how a ticket ended.
type End string

// The ways to end. All but Stopped and Revoked can be resumed.
const (
	Answered  End = "answered"
	Merged    End = "merged"
	Closed    End = "closed"
	Yielded   End = "yielded"
	Abandoned End = "dropped"
	Stopped   End = "stopped"
	Revoked   End = "revoked"
)

// Hold is a reason for which the host keeps work back until a person acts or
// a budget renews. Nothing is lost meanwhile.
type Hold string

// The holds.
const (
	HoldTicketUSD      Hold = "ticket cost budget"
	HoldDailyUSD       Hold = "daily cost budget"
	HoldTicketTokens   Hold = "ticket token budget"
	HoldDailyTokens    Hold = "daily token budget"
	HoldProactive      Hold = "daily budget of proactive tickets"
	HoldProactivePulls Hold = "limit on open proactive pull requests"
	HoldMandate        Hold = "mandate no longer valid"
)

// Stage is where a ticket stands. It is derived, never stored.
type Stage string

// The stages. The first four need a person.
const (
	StageQuestion Stage = "question"
	StageReview   Stage = "review"
	StageBlocked  Stage = "blocked"
	StageFailed   Stage = "failed"
	StageQueued   Stage = "queued"
	StageWorking  Stage = "working"
	StageIdle     Stage = "idle"
	StageEnded    Stage = "ended"
)

// Stages lists every Stage, most urgent first.
func Stages() []Stage {
	return []Stage{StageQuestion, StageBlocked, StageFailed, StageReview, StageWorking, StageQueued, StageIdle, StageEnded}
}

// NeedsPerson reports whether nothing will move until someone acts.
func (s Stage) NeedsPerson() bool {
	return s == StageQuestion || s == StageReview || s == StageBlocked || s == StageFailed
}

// Stage derives the ticket's stage.
func (t *Ticket) Stage() Stage {
	switch {
	case !t.Live():
		return StageEnded
	case t.Hold != "", t.Status == Blocked:
		return StageBlocked
	case t.Status == Failed:
		return StageFailed
	case t.Status == Question:
		return StageQuestion
	case t.Turn.Running:
		return StageWorking
	case !t.Turn.Due.IsZero():
		return StageQueued
	case t.Work.Phase == InReview:
		return StageReview
	}
	return StageIdle
}

// Live reports whether the ticket has not ended.
func (t *Ticket) Live() bool { return t.End == "" }

// Resumable reports whether the ticket has ended and may start again.
func (t *Ticket) Resumable() bool { return !t.Live() && t.End != Stopped && t.End != Revoked }
