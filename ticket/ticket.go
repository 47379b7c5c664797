// Package ticket defines a piece of accepted work and the contract with
// whatever does it. A [Ticket] is bound to an [Executor] by an [Assignment];
// the worker reads [Input] values and answers with a [Report], all through a
// [Host]. The rules here are pure functions, usable without the engine.
package ticket

import (
	"cmp"
	"slices"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

// Ticket is one piece of accepted work. Only the engine changes it.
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
	// Wanted reports that someone has explicitly asked for a ticket that began
	// unasked. That lifts the budgets on proactive work, and widens no Mandate.
	Wanted bool `json:"wanted,omitempty"`
	// Hold says why the host keeps the work back, if it does.
	Hold  Hold       `json:"hold,omitempty"`
	Usage eval.Usage `json:"usage"`
	// Allowance and AllowanceUSD are the Usage at which the per-ticket budgets
	// last began anew.
	Allowance    int64   `json:"allowance,omitempty"`
	AllowanceUSD float64 `json:"allowance_usd,omitempty"`
	// Inputs is the Seq of the newest Input.
	Inputs int64 `json:"inputs"`
	Turn   Turn  `json:"turn"`
	Work   Work  `json:"work,omitzero"`
}

// Subscription ties a ticket to a Thread. It carries context, never authority.
type Subscription struct {
	Thread source.Thread `json:"thread"`
	// ContextOnly marks a Thread that the worker follows. It neither wakes nor
	// resumes the ticket, and is never written to.
	ContextOnly bool `json:"context_only,omitempty"`
	// Owed reports that someone here awaits the ticket's next result.
	Owed bool `json:"owed,omitempty"`
	// Unanswered reports that an explicit request here has had no result yet,
	// so the ticket may not end in silence.
	Unanswered bool `json:"unanswered,omitempty"`
	// Said is the ticket's last message here, until someone speaks to it.
	Said string `json:"said,omitempty"`
	// Ref is the message that last asked here.
	Ref string `json:"ref,omitempty"`
	// People are the logins of those who have spoken here, whom a message may
	// mention.
	People []string `json:"people,omitempty"`
}

// Turn is the state of a ticket's worker.
type Turn struct {
	// Number counts turns from 1.
	Number int `json:"number"`
	// Running reports that the worker holds a slot.
	Running bool `json:"running,omitempty"`
	// Due is when the worker should next get a slot, and zero if it needs none.
	Due time.Time `json:"due,omitzero"`
	// ByPerson reports that a person's follow-up is why it is due.
	ByPerson bool `json:"by_person,omitempty"`
	// Jobs is when the background jobs that outlived the last turn are killed,
	// and zero if there are none.
	Jobs time.Time `json:"jobs,omitzero"`
	// Asker is the Thread where a person last spoke to the ticket.
	Asker source.ThreadKey `json:"asker,omitempty"`
	// Nudged reports that the worker was already told that it left the ticket
	// hanging.
	Nudged bool `json:"nudged,omitempty"`
	// Aside reports that the pull request, and no person, has called the worker
	// away since its last question. What it reports of that leaves the question open.
	Aside bool `json:"aside,omitempty"`
	// Failures counts the Executor's errors since it last got anywhere, and
	// Fetches the host's failed attempts to get the repository for a turn.
	Failures int `json:"failures,omitempty"`
	Fetches  int `json:"fetches,omitempty"`
	// Outage is set while the worker can't reach its model.
	Outage Outage `json:"outage,omitzero"`
}

// Outage is a worker's wait for its model. The ticket stays queued meanwhile,
// and needs nobody.
type Outage struct {
	// Since is when the wait began, and NotBefore the earliest time to try again.
	Since     time.Time `json:"since,omitzero"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// Cause and Fix are for the operator. Cause is empty once another worker has
	// found the model to be back.
	Cause string `json:"cause,omitempty"`
	Fix   string `json:"fix,omitempty"`
	// Told reports that the asker has heard of it.
	Told bool `json:"told,omitempty"`
}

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

// Stuck reports whether only a person or a retry wakes the ticket.
func (t *Ticket) Stuck() bool { return t.Status == Blocked || t.Status == Failed }

// Subscription returns the ticket's tie to a Thread, or nil.
func (t *Ticket) Subscription(key source.ThreadKey) *Subscription {
	i := slices.IndexFunc(t.Subscriptions, func(s Subscription) bool { return s.Thread.Key() == key })
	if i < 0 {
		return nil
	}
	return &t.Subscriptions[i]
}

// Subscribe ties the ticket to a Thread. A full tie is never weakened to one
// for context.
func (t *Ticket) Subscribe(thread source.Thread, contextOnly bool) *Subscription {
	if s := t.Subscription(thread.Key()); s != nil {
		s.ContextOnly = s.ContextOnly && contextOnly
		return s
	}
	t.Subscriptions = append(t.Subscriptions, Subscription{Thread: thread, ContextOnly: contextOnly})
	return &t.Subscriptions[len(t.Subscriptions)-1]
}

// Reaches reports whether the worker may read a Thread: one of its own, one in
// the asking chat, or one in its repository.
func (t *Ticket) Reaches(thread source.Thread) bool {
	asked := t.Mandate.Thread
	switch {
	case t.Subscription(thread.Key()) != nil:
		return true
	case thread.Chat != "":
		return thread.Source == asked.Source && thread.Chat == asked.Chat
	}
	return thread.Repository != "" && thread.Repository == t.Repository
}

// VisibleFrom reports whether someone asking on thread may be shown the
// ticket. A repository's tickets are visible wherever that repository may be
// worked on. A chat's are visible in that chat and, once their pull request is
// announced, like a repository's.
func (t *Ticket) VisibleFrom(thread source.Thread, repositories []string) bool {
	if s := t.Subscription(thread.Key()); s != nil && !s.ContextOnly {
		return true
	}
	asked := t.Mandate.Thread
	sameChat := thread.Source == asked.Source && thread.Chat == asked.Chat
	switch {
	case asked.Chat != "" && (sameChat || !t.Work.Announced):
		return sameChat
	case t.Repository == "":
		return sameChat && thread.Repository == asked.Repository
	}
	return t.Repository == thread.Repository || slices.Contains(repositories, t.Repository)
}

// Summary returns what the router may see of the ticket when asked on thread.
func (t *Ticket) Summary(thread source.ThreadKey) eval.Summary {
	s := eval.Summary{ID: t.ID, Title: t.Title, Repository: t.Repository, Stage: string(t.Stage())}
	sub := t.Subscription(thread)
	s.Here = sub != nil && !sub.ContextOnly
	if t.Work.Announced {
		s.Link = t.Work.Pull.URL
	}
	if t.Mandate.Thread.Chat != "" && (t.Work.Announced || sub != nil && sub.Thread.Chat == "") {
		s.Title = cmp.Or(t.Work.Title, t.ID) // the ticket's own title came from the chat
	}
	return s
}
