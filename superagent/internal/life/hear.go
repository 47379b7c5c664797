package life

import (
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	// MaxContext is how many bytes are kept of text that wakes nobody.
	MaxContext = 8 << 10

	maxThreads = 30
)

// Hearing is what a Trigger does to a ticket.
type Hearing int

// The hearings.
const (
	Unheard  Hearing = iota // nothing
	Informs                 // held as context for the next turn
	Wakes                   // a person's follow-up: wakes the worker, or resumes an ended ticket
	BotRound                // a bot's review of the ticket's own pull request
)

// Hear says what a Trigger does to the ticket. It doesn't revalidate the
// Mandate or count rounds.
func (s *State) Hear(p policy.Policy, t source.Trigger) Hearing {
	r := &s.record
	subscribed := slices.ContainsFunc(t.Threads(), func(key source.ThreadKey) bool { return r.thread(key) != nil })
	standing := p.Standing(t.Thread.Source, t.Actor)
	switch {
	case !subscribed, standing == policy.Itself, !r.live() && !r.resumable():
		return Unheard
	case t.Body() == "": // such as a bare approval
		return Unheard
	case r.belongs(t) && r.wokenBy(p, t):
		return Wakes
	case !r.live():
		return Unheard
	case standing.IsBot() && r.reviews(t) && !r.isStuck() && r.Branch.Open() && !r.Branch.Foreign && !r.predates(t):
		return BotRound
	}
	return Informs
}

// wokenBy reports whether a Trigger is a word that the worker has to act on.
func (r *record) wokenBy(p policy.Policy, t source.Trigger) bool {
	answers := r.Question != "" && r.owns(t.Thread.Key()) && r.requestedBy(p, t.Thread.Source, t.Actor)
	return (p.Wakes(t) || answers) && t.Body() != "" && !r.predates(t)
}

// requestedBy reports whether someone made the ticket's explicit request, and
// still could. An admission table may let those who aren't listed do that.
func (r *record) requestedBy(p policy.Policy, sourceName string, who source.Actor) bool {
	m := r.Mandate
	same := m.Thread.Source == sourceName && m.Sender.ID == who.ID && p.Standing(sourceName, who).IsPerson()
	return same && m.Strength == policy.Explicit && p.Revalidate(m) == nil
}

// meet notes that a person has spoken on one of the ticket's Threads.
func (s *step) meet(t *thread, who source.Actor) {
	t.remember(who)
	name := t.Thread.Source
	if s.Policy.Standing(name, who) == policy.Unlisted && !s.requestedBy(s.Policy, name, who) {
		t.Unlisted = true
	}
}

// withWhoAnswers adds to a question whose reply counts, where someone might
// otherwise answer it and wait in vain.
func (s *step) withWhoAnswers(t *thread, question deliver.Message) deliver.Message {
	if t.Unlisted && t.Thread.Chat == "" && question.Text != "" && s.Policy.Followups != policy.Anyone {
		question.Text += "\n\n" + s.Words.WhoAnswers
	}
	return question
}

// predates reports whether a Trigger was written on the asking Thread before the
// request. A service may list it later, but the request already answers it.
func (r *record) predates(t source.Trigger) bool {
	m := r.Mandate
	older := t.Kind == source.Opened || t.Time.Before(m.Time) && t.Time.Before(r.Created)
	return older && t.Thread.Key() == m.Thread.Key()
}

// belongs reports whether a Trigger is on one of the ticket's own Threads.
func (r *record) belongs(t source.Trigger) bool { return slices.ContainsFunc(t.Threads(), r.owns) }

// reviews reports whether a Trigger is a review of the ticket's pull request.
func (r *record) reviews(t source.Trigger) bool {
	return t.Kind == source.Reviewed && t.Thread.Key() == r.Branch.Pull.Thread.Key()
}

// Heard makes a Trigger an Input. One that Wakes resumes an ended ticket, or
// revokes its Mandate if that no longer validates.
type Heard struct {
	Trigger source.Trigger
	As      Hearing
}

func (e Heard) apply(s *step) error {
	ended := s.End
	if !s.live() && (e.As != Wakes || s.resume() != nil) {
		return ErrEnded
	}
	s.hear(e)
	if ended != "" {
		s.Resumed = resumption{Input: s.Inbox.Newest, From: ended}
	}
	return nil
}

func (s *step) hear(e Heard) {
	t := e.Trigger
	s.keepPrivate(t.Thread, t.Post())
	verdict := s.Policy.Gate(t)
	in := ticket.Input{Kind: ticket.FollowUp, Text: t.Body(), Actor: t.Actor, Thread: t.Thread.Key(), Trigger: t.ID}
	if verdict.Standing.IsBot() {
		in.Actor.Kind = source.Bot // also one on an ordinary account
	}
	if here := s.thread(in.Thread); here != nil && verdict.Standing.IsPerson() {
		s.meet(here, t.Actor)
	}
	if s.unasked() && s.belongs(t) && verdict.Strength == policy.Explicit {
		s.Wanted = true
		s.reconsider()
	}
	if e.As == Informs {
		in.Kind = ticket.Context
		in.Text = source.Clip(in.Text, MaxContext)
		s.post(in, nobody)
		return
	}
	if s.reviews(t) {
		in.Kind = ticket.Review
		s.Branch.raise(t.Findings, verdict.Standing.IsBot())
	}
	s.note("%s from %s.", strings.ToUpper(string(in.Kind[:1]))+string(in.Kind[1:]), t.Actor)
	if e.As == BotRound {
		s.post(in, theHost)
		return
	}
	here := s.subscribe(t.Thread, false)
	if in.Kind != ticket.Review || t.Text != "" || !s.Branch.Open() { // on a pull request that it follows, inline comments are answered in their threads
		here.owe(nextResult)
	}
	here.Ref = t.Ref
	here.Said = ""
	s.Asker = in.Thread
	s.freshStart()
	if verdict.Standing == policy.Listed {
		s.renewBudget()
	}
	s.post(in, aPerson)
}

// Shared says that the last follow-up also woke other tickets, with these titles.
type Shared struct{ Titles []string }

func (e Shared) apply(s *step) error {
	s.inform(fmt.Sprintf("That message also went to the workers of %q. Deal only with what concerns your own work, and leave the rest to them.", e.Titles))
	return nil
}

// freshStart is what a person's word does: it answers the question, lifts the
// block, and gives every limit on tries its full count again.
func (s *step) freshStart() {
	if s.Worker.Block.Watched {
		s.Branch.Phase.Since = s.Now // they may have just approved the checks, or run them again
	}
	if s.isStuck() {
		s.Worker = worker{}
	}
	s.Question = ""
	s.Reported = ""
	s.Resumed = resumption{}
	s.Tries = tries{}
	s.Branch.Repair = repair{Conflict: s.Branch.Repair.Conflict}
}

// Attached joins Triggers that the router has assessed to the ticket. They are
// all on one Thread.
type Attached struct {
	Triggers []source.Trigger
	Explicit bool
	Reason   string
}

func (e Attached) apply(s *step) error {
	last := e.Triggers[len(e.Triggers)-1]
	var heard []Heard
	wakes := false
	for _, t := range e.Triggers {
		as := Informs
		if s.wokenBy(s.Policy, t) {
			as = Wakes
			wakes = true
		}
		heard = append(heard, Heard{t, as})
	}
	switch {
	case s.predates(last): // the request that opened the ticket stands for it
	case e.Explicit:
		here := s.subscribe(last.Thread, false)
		here.Owed = anAnswer
		here.Ref = last.Ref
	case wakes, len(s.Threads) < maxThreads: // past the limit, the worker gets only this text
		s.subscribe(last.Thread, !wakes)
	}
	s.note("Attached %s: %s", last.Thread.Key(), e.Reason)
	for _, h := range heard {
		s.hear(h)
	}
	return nil
}

// Followed has the worker follow another Thread, for context.
type Followed struct{ Thread source.Thread }

func (e Followed) apply(s *step) error {
	if len(s.Threads) >= maxThreads {
		return ticket.Refuse("A ticket follows at most %d threads.", maxThreads)
	}
	s.subscribe(e.Thread, true)
	s.note("Following %s for context.", e.Thread.Key())
	return nil
}
