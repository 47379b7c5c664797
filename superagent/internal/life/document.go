package life

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Version is the layout of what [State.Encode] returns. A new field needs no
// new Version, as long as its zero value is right for stored tickets.
const Version = 2

// Encode returns the State as a document. Its Request is left to the Ticket that
// is stored beside it.
func (s *State) Encode() ([]byte, error) { return json.Marshal(s.record) }

// Decode returns the State of a stored ticket. Only for a document of an earlier
// Version does it call unread, for the ticket's unread Inputs in order.
func Decode(t ticket.Ticket, version int, document []byte, unread func() []ticket.Input) (*State, error) {
	s := &State{}
	var err error
	switch version {
	case Version:
		err = json.Unmarshal(document, &s.record)
	case 1:
		var old version1
		err = json.Unmarshal(document, &old)
		s.record = old.upgrade(t, unread())
	default:
		err = fmt.Errorf("it has version %d, and this release knows up to %d", version, Version)
	}
	if err != nil {
		return nil, fmt.Errorf("the state of ticket %s: %w", t.ID, err)
	}
	s.record.Request = Request{
		ID: t.ID, Seq: t.Seq, Title: t.Title, Note: t.Note, Repository: t.Repository, Mandate: t.Mandate, Decision: t.Decision, Created: t.Created,
	}
	return s, nil
}

// version1 is what the first release stored of a ticket, beyond today's Ticket.
type version1 struct {
	Wanted            bool
	Allowance, Inputs int64
	Subscriptions     []struct {
		ticket.Subscription
		Owed, Unanswered bool
		Said, Ref        string
		People           []string
	}
	Turn struct {
		Jobs              time.Time
		Asker             source.ThreadKey
		Nudged            bool
		Failures, Fetches int
	}
	Work struct {
		Series, Pushes, Failures, Fixes, Credited              int
		Foreign, Public, Stalled, Released, Readied, Inherited bool
		Bounced                                                bool
		AutoMerge                                              bool `json:"auto_merge"`
		From, Kept, Body, Result, Key                          string
		Dropped, Conflict                                      string
		Former, Checks                                         []string
		Since, Marked                                          time.Time
		Attempt                                                Attempt
		Findings                                               []finding
		Reviewers                                              []source.Actor
	}
}

func (old version1) upgrade(t ticket.Ticket, unread []ticket.Input) record {
	r := record{
		Updated: t.Updated, End: t.End, Ended: t.Ended, Wanted: old.Wanted, Usage: t.Usage, Renewed: eval.Usage{Input: old.Allowance},
		Asker: old.Turn.Asker, Inbox: inbox{Newest: old.Inputs}, Turns: t.Turn.Number, Parked: old.Turn.Jobs,
		Tries:  tries{Nudged: old.Turn.Nudged, Crashes: old.Turn.Failures, Fetches: old.Turn.Fetches},
		Branch: old.branch(t),
	}
	for _, s := range old.Subscriptions {
		tie := thread{Subscription: s.Subscription, Said: s.Said, Ref: s.Ref, People: s.People}
		if s.Owed && t.Live() {
			tie.Owed = nextResult
		}
		if s.Unanswered {
			tie.Owed = anAnswer
		}
		r.Threads = append(r.Threads, tie)
	}
	for _, in := range unread {
		by := aPerson
		switch {
		case !in.Wakes:
			by = nobody
		case in.Kind == ticket.Notice, in.Actor.Kind == source.Bot:
			by = theHost
		}
		r.Inbox.Unread = append(r.Inbox.Unread, pendingOf(in, by))
	}
	budget := t.Hold
	if budget == r.Branch.Phase.Proposal.Hold {
		budget = ""
	}
	switch t.Status {
	case ticket.Question:
		r.Question = t.Message
	case ticket.Ready, ticket.Waiting:
		r.Reported = t.Status
	}
	switch {
	case t.Turn.Running:
		r.Worker = worker{Phase: running}
	case t.Status == ticket.Blocked, t.Status == ticket.Failed:
		r.Worker = worker{Phase: stuck, Block: block{Status: t.Status, Message: t.Message, Watched: old.Work.Stalled}}
	case budget != "", !t.Turn.Due.IsZero():
		r.Worker = worker{Phase: queued, Queue: queue{Since: cmp.Or(t.Turn.Due, t.Updated), Hold: budget, Released: old.Work.Released}}
	}
	return r
}

func (old version1) branch(t ticket.Ticket) Branch {
	w := old.Work
	b := Branch{
		Name: t.Work.Branch, Series: w.Series, Base: t.Work.Base, BaseCommit: t.Work.BaseCommit, Foreign: w.Foreign, Public: w.Public,
		Head: t.Work.Head, From: w.From, Kept: w.Kept, Former: w.Former, Pushed: t.Work.Pushed, Pushes: w.Pushes, Attempt: w.Attempt, Patched: t.Work.Patched,
		Phase: Phase{Name: t.Work.Phase, Since: w.Since},
		Pull: Pull{
			Thread: t.Work.Pull, Key: w.Key, Title: t.Work.Title, Body: w.Body, Readied: w.Readied, Announced: t.Work.Announced,
			Inherited: w.Inherited, Checks: w.Checks, Findings: w.Findings, Reviewers: w.Reviewers, Credited: w.Credited,
		},
		Result: result{Text: w.Result},
		Repair: repair{Fixes: w.Fixes, GaveUp: w.Dropped, Conflict: w.Conflict},
	}
	if w.AutoMerge && b.Open() {
		b.Pull.Merge = MergeOn
	}
	switch b.Phase.Name {
	case ticket.Pushing:
		p := Proposal{Commit: t.Work.Proposed, Released: w.Released, Delayed: w.Failures > 0, Doubted: t.Work.Proposed != "" && t.Turn.Running}
		if b.Open() {
			p.Before = ticket.Checking
		}
		if t.Hold == ticket.HoldMandate || t.Hold == ticket.HoldProactivePulls {
			p.Hold = t.Hold
			p.Delayed = true
		}
		b.Phase.Proposal = p
	case ticket.Fixing:
		b.Phase.Bounced = w.Bounced
	case ticket.Confirming, ticket.InReview:
		b.Phase.Marked = !w.Marked.IsZero()
	case ticket.Closing:
		b.Phase.Outcome = ticket.Yielded
		if w.Dropped != "" {
			b.Phase.Outcome = ticket.Abandoned
		}
	}
	return b
}
