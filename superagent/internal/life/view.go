package life

import (
	"cmp"
	"slices"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Ticket returns what users see of the State.
func (s *State) Ticket() ticket.Ticket { return *s.record.view() }

func (r *record) view() *ticket.Ticket {
	b := r.Branch
	t := &ticket.Ticket{
		ID: r.ID, Seq: r.Seq, Title: r.Title, Note: r.Note, Repository: r.Repository, Mandate: r.Mandate, Decision: r.Decision,
		Created: r.Created, Updated: r.Updated, End: r.End, Ended: r.Ended, Status: r.Reported, Hold: r.hold(), Usage: r.Usage,
		Turn: ticket.Turn{Number: r.Turns, Running: r.Worker.Phase == running, Due: r.Worker.Queue.Since.Add(r.Worker.Queue.Pause)},
		Work: ticket.Work{
			Branch: b.Name, Base: b.Base, BaseCommit: b.BaseCommit, Head: b.Head, Pushed: b.Pushed,
			Proposed: b.Proposed(), Patched: b.Patched, Title: b.Pull.Title, Phase: b.Phase.Name, Pull: b.Pull.Thread, Announced: b.Pull.Announced,
		},
	}
	for _, tie := range r.Threads {
		t.Subscriptions = append(t.Subscriptions, tie.Subscription)
	}
	if r.awaitsModel() {
		t.Turn.Outage = r.Outage.Cause
	}
	switch {
	case r.isStuck():
		t.Status = r.Worker.Block.Status
		t.Message = r.Worker.Block.Message
	case r.Question != "":
		t.Status = ticket.Question
		t.Message = r.Question
	}
	return t
}

// Request returns the part of the ticket that never changes.
func (s *State) Request() Request { return s.record.Request }

// ID returns the ticket's id.
func (s *State) ID() string { return s.record.ID }

// Branch returns a copy of the ticket's Branch, whose slices must not be changed.
func (s *State) Branch() Branch { return s.record.Branch }

// Live reports whether the ticket has not ended.
func (s *State) Live() bool { return s.record.live() }

// Resumable reports whether the ticket has ended and may start again.
func (s *State) Resumable() bool { return s.record.resumable() }

// Forked reports whether the ticket has been on a fork's pull request.
func (s *State) Forked() bool { return s.record.Forked }

// Turns counts the turns that have begun.
func (s *State) Turns() int { return s.record.Turns }

// Running reports whether the worker is in a turn.
func (s *State) Running() bool { return s.record.Worker.Phase == running }

// Queued reports whether the worker waits for a turn.
func (s *State) Queued() bool { return s.record.Worker.Phase == queued }

// PersonWaits reports whether the worker is queued to answer a person.
func (s *State) PersonWaits() bool { return s.record.personWaits() }

// AwaitsWord reports whether the ticket has asked a question or is stuck, so
// that even a bare "ok" may be what it needs.
func (s *State) AwaitsWord() bool { return s.record.Question != "" || s.record.isStuck() }

// Unasked reports whether the ticket is proactive, and nobody has asked for it since.
func (s *State) Unasked() bool { return s.record.unasked() }

// MayFix reports whether what is wrong with the pull request may go to the worker.
func (s *State) MayFix() bool { return s.record.mayFix() }

// MayMerge reports whether the ticket waits only for review, with a Mandate that
// still validates.
func (s *State) MayMerge(p policy.Policy) bool { return s.record.mayMerge(p) }

// Troubled reports whether the host's own calls for the ticket have failed too
// often for the operator not to know.
func (s *State) Troubled() bool {
	r := &s.record
	return r.Branch.Poll.Failures > MaxRetries || r.Tries.Fetches > MaxRetries && s.Queued()
}

// Outage returns since when the worker has not reached its model and, while the
// ticket waits for nothing else, why not.
func (s *State) Outage() (time.Time, Failure) {
	o := s.record.Outage
	if !s.record.awaitsModel() {
		return o.Since, Failure{}
	}
	return o.Since, Failure{Error: o.Cause, Fix: o.Fix}
}

// Handed returns the Seq of the newest Input that the worker may have been given.
func (s *State) Handed() int64 { return s.record.Inbox.Handed }

// Unhanded returns the Inputs that a running worker has yet to be given.
func (s *State) Unhanded() []int64 {
	inbox := s.record.Inbox
	var list []int64
	for _, p := range inbox.Unread {
		if !inbox.handed(p) && p.Kind != ticket.Context {
			list = append(list, p.Seq)
		}
	}
	return list
}

// ReviewWaits reports whether the worker has yet to be given a review by that account.
func (s *State) ReviewWaits(reviewer string) bool {
	inbox := s.record.Inbox
	return inbox.has(func(p pending) bool { return p.Reviewer.ID == reviewer && (!s.Running() || !inbox.handed(p)) })
}

// Owed returns, for each Thread that awaits the ticket's result, the message
// that last asked there.
func (s *State) Owed() map[source.ThreadKey]string {
	refs := map[source.ThreadKey]string{}
	for _, t := range s.record.owed() {
		refs[t.key()] = t.Ref
	}
	return refs
}

// Subscribes reports whether the ticket is tied to a Thread in any way.
func (s *State) Subscribes(key source.ThreadKey) bool { return s.record.thread(key) != nil }

// Belongs reports whether a Trigger is on one of the ticket's own Threads,
// rather than one that it only follows.
func (s *State) Belongs(t source.Trigger) bool { return s.record.belongs(t) }

// Reaches reports whether the worker may read a Thread: one of its own, one in
// the asking chat, or one in its repository.
func (s *State) Reaches(thread source.Thread) bool {
	r := &s.record
	asked := r.Mandate.Thread
	switch {
	case s.Subscribes(thread.Key()):
		return true
	case thread.Chat != "":
		return thread.Source == asked.Source && thread.Chat == asked.Chat
	}
	return thread.Repository != "" && thread.Repository == r.Repository
}

// VisibleFrom reports whether someone asking on thread may be shown the
// ticket. A repository's tickets are visible wherever that repository may be
// worked on. A chat's are visible in that chat and, once their pull request is
// announced, like a repository's.
func (s *State) VisibleFrom(thread source.Thread, repositories []string) bool {
	r := &s.record
	asked := r.Mandate.Thread
	sameChat := thread.Source == asked.Source && thread.Chat == asked.Chat
	switch {
	case r.owns(thread.Key()):
		return true
	case asked.Chat != "" && (sameChat || !r.Branch.Pull.Announced):
		return sameChat
	case r.Repository == "":
		return sameChat && thread.Repository == asked.Repository
	}
	return r.Repository == thread.Repository || slices.Contains(repositories, r.Repository)
}

// Summary returns what the router may see of the ticket when a Trigger asks.
func (s *State) Summary(asked source.Trigger) eval.Summary {
	r := &s.record
	pull := r.Branch.Pull
	summary := eval.Summary{ID: r.ID, Title: r.Title, Repository: r.Repository, Stage: string(r.view().Stage()), Here: r.belongs(asked)}
	if pull.Announced {
		summary.Link = pull.Thread.URL
	}
	if r.Mandate.Thread.Chat != "" && (pull.Announced || asked.Thread.Chat == "") {
		summary.Title = cmp.Or(pull.Title, r.ID) // the ticket's own title came from the chat
	}
	return summary
}
