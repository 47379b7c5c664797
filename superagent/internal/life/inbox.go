package life

import (
	"slices"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// maxContextInputs is how many strangers' messages wait for a turn.
const maxContextInputs = 20

// inbox tracks the worker's Inputs. Their text is in the Store.
type inbox struct {
	// Newest is the Seq of the newest Input. Began was that when the last turn
	// began, and Handed when the worker last asked for Inputs.
	Newest int64     `json:"newest,omitzero"`
	Began  int64     `json:"began,omitzero"`
	Handed int64     `json:"handed,omitzero"`
	Unread []pending `json:"unread,omitzero"`
	// Askers are the Threads to which a progress report would be an answer.
	Askers []source.ThreadKey `json:"askers,omitzero"`
}

// pending is an Input that the worker is not known to have.
type pending struct {
	Seq    int64            `json:"seq"`
	Kind   ticket.InputKind `json:"kind"`
	Waker  waker            `json:"waker,omitzero"`
	Thread source.ThreadKey `json:"thread,omitzero"`
	// Reviewer is set for a review.
	Reviewer source.Actor `json:"reviewer,omitzero"`
}

// waker is who wants a turn for an Input.
type waker string

const (
	nobody waker = ""
	// aJob wakes no worker that waits for a person.
	aJob waker = "job"
	// theHost, which also speaks for bots, wakes no worker that is stuck.
	theHost waker = "host"
	// aPerson gives the ticket a fresh start.
	aPerson waker = "person"
)

// handed reports whether the worker was given an Input. Context is given only
// as a turn begins, so that a stranger can't talk into one that is running.
func (in inbox) handed(p pending) bool {
	return p.Seq <= in.Began || p.Seq <= in.Handed && p.Kind != ticket.Context
}

func (in inbox) has(match func(pending) bool) bool { return slices.ContainsFunc(in.Unread, match) }

func isReview(p pending) bool { return p.Kind == ticket.Review }

func fromPerson(p pending) bool { return p.Waker == aPerson }

// woken reports whether an unread Input is reason for a turn.
func (r *record) woken() bool {
	return r.Inbox.has(func(p pending) bool { return p.Waker != nobody && (p.Waker != aJob || r.Question == "") })
}

// personWaits reports whether the worker is queued to answer a person.
func (r *record) personWaits() bool { return r.Worker.Phase == queued && r.Inbox.has(fromPerson) }

// post gives the worker something to read.
func (s *step) post(in ticket.Input, by waker) {
	s.Inbox.Newest++
	in.Ticket = s.ID
	in.Seq = s.Inbox.Newest
	in.Time = s.Now
	in.Wakes = by != nobody
	s.emit(Post{in})
	s.Inbox.Unread = append(s.Inbox.Unread, pendingOf(in, by))
	if in.Wakes && s.Outage.Cause == "" {
		s.Worker.Queue.Pause = 0
	}
	waiting := slices.DeleteFunc(slices.Clone(s.Inbox.Unread), func(p pending) bool { return p.Kind != ticket.Context || s.Inbox.handed(p) })
	if len(waiting) > maxContextInputs { // the oldest is still on the Thread, for the worker to read there
		s.markRead(func(p pending) bool { return p.Seq == waiting[0].Seq })
	}
}

func pendingOf(in ticket.Input, by waker) pending {
	p := pending{Seq: in.Seq, Kind: in.Kind, Waker: by, Thread: in.Thread}
	if isReview(p) {
		p.Reviewer = in.Actor
	}
	return p
}

// inform tells the worker something at its next step or turn.
func (s *step) inform(text string) { s.prompt(nobody, text) }

// prompt tells the worker something that is reason for a turn.
func (s *step) prompt(by waker, text string) {
	s.post(ticket.Input{Kind: ticket.Notice, Text: text}, by)
}

func (s *step) markRead(match func(pending) bool) {
	for _, p := range s.Inbox.Unread {
		if match(p) {
			s.emit(MarkRead{p.Seq})
		}
	}
	s.Inbox.Unread = slices.DeleteFunc(s.Inbox.Unread, match)
}

// take records that the worker has read those of its Inputs that match.
func (s *step) take(match func(pending) bool) {
	read := func(p pending) bool { return s.Inbox.handed(p) && match(p) }
	for _, p := range s.Inbox.Unread {
		if read(p) {
			s.Branch.addReviewer(p.Reviewer)
		}
	}
	s.markRead(read)
}

func (s *step) takeAll() { s.take(func(pending) bool { return true }) }

// handOver records that the worker is given what is new.
func (s *step) handOver() {
	result := &s.Branch.Result
	for _, p := range s.Inbox.Unread {
		if p.Seq <= s.Inbox.Handed || !fromPerson(p) || p.Kind == ticket.Notice {
			continue
		}
		result.Askers = including(result.Askers, p.Thread)
		if p.Kind == ticket.FollowUp {
			s.Inbox.Askers = including(s.Inbox.Askers, p.Thread)
		}
	}
	s.Inbox.Handed = s.Inbox.Newest
}

// Handed gives a running worker the Inputs that [State.Unhanded] names.
type Handed struct{}

func (Handed) apply(s *step) error {
	s.handOver()
	return nil
}

// Recorded says that the worker's transcript holds these Inputs.
type Recorded struct{ Inputs []int64 }

func (e Recorded) apply(s *step) error {
	s.take(func(p pending) bool { return slices.Contains(e.Inputs, p.Seq) })
	return nil
}

// Notified is news of a background job.
type Notified struct{ Text string }

func (e Notified) apply(s *step) error {
	s.prompt(aJob, e.Text)
	return nil
}
