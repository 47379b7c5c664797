package life

import (
	"fmt"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Operator is the actor of every command.
var Operator = source.Actor{ID: "operator", Kind: source.Person, Name: "the operator"}

// end ends the ticket. Only people's unread words outlive it.
func (s *step) end(how ticket.End) {
	s.End = how
	s.Ended = s.Now
	s.Worker = worker{}
	s.Parked = time.Time{}
	s.Timer = time.Time{}
	s.Outage = outage{}
	s.Inbox.Askers = nil
	s.Directory = handedIn
	s.freshStart()
	b := &s.Branch
	if how != ticket.Stopped { // a stop leaves the pull request to people, and its link to the operator
		b.Phase = Phase{}
		b.Result = result{}
	}
	if !b.Pushed {
		b.Name = "" // if it resumes, it starts from the base branch of that day
	}
	s.markRead(func(p pending) bool { return p.Waker != nobody && (!fromPerson(p) || p.Kind == ticket.Notice) })
	for _, t := range s.owed() {
		t.Owed = nothing
	}
	s.note("Ended: %s.", how)
	s.emit(Finish{how})
}

// HandedBack follows a [Finish], and names the unread follow-ups that are now
// to be evaluated as requests of their own. If any is left, the ticket resumes
// for it, as it would have had the follow-up come a moment later.
type HandedBack struct{ Inputs []int64 }

func (e HandedBack) apply(s *step) error {
	s.markRead(func(p pending) bool { return slices.Contains(e.Inputs, p.Seq) })
	if !s.Inbox.has(fromPerson) || !s.resumable() {
		return nil
	}
	if err := s.resume(); err != nil {
		return err
	}
	s.oweUnread(fromPerson)
	return nil
}

// oweUnread owes a result wherever an Input that matches is still to be read.
func (s *step) oweUnread(match func(pending) bool) {
	for _, p := range s.Inbox.Unread {
		if match(p) && s.owns(p.Thread) {
			s.thread(p.Thread).owe(nextResult)
		}
	}
}

// resume starts an ended ticket again if its Mandate still validates, and
// revokes the Mandate if not.
func (s *step) resume() error {
	if s.Lineage.Successor != "" {
		return fmt.Errorf("%w: ticket %s has taken over from ticket %s; use that one", ErrNotAllowed, s.Lineage.Successor, s.ID)
	}
	if !s.resumable() {
		return fmt.Errorf("%w: ticket %s was %s, and never resumes; ask for the work again", ErrNotAllowed, s.ID, s.End)
	}
	if err := s.Policy.Revalidate(s.Mandate); err != nil {
		s.End = ticket.Revoked
		s.note("Not resumed, and its Mandate is revoked: %v.", err)
		return fmt.Errorf("%w: the Mandate of ticket %s no longer validates: %w", ErrNotAllowed, s.ID, err)
	}
	if s.Retention >= 0 && s.Now.Sub(s.Ended) > s.Retention {
		s.inform(fmt.Sprintf("This ticket ended (%s) on %s, so your transcript and directory may be gone. "+
			"Don't start its request again: read_thread shows what became of it. Act on what is new.", s.End, s.Ended.Format(time.DateOnly)))
	}
	s.End = ""
	s.Ended = time.Time{}
	s.Renewed = s.Usage
	s.note("Resumed.")
	return nil
}

// Stopped withdraws the Mandate for good.
type Stopped struct{ By string }

func (e Stopped) apply(s *step) error {
	if s.End != ticket.Stopped {
		s.note("Stopped by %s.", e.By)
		s.end(ticket.Stopped)
		s.hint()
	}
	return nil
}

// Retried is the operator's wish that a blocked, failed, held or ended ticket go on.
type Retried struct{}

func (Retried) apply(s *step) error {
	if s.live() && !s.isStuck() && s.hold() == "" {
		return fmt.Errorf("%w: ticket %s is %s, so there is nothing to retry", ErrNotAllowed, s.ID, s.view().Stage())
	}
	if err := s.resumeForOperator(); err != nil {
		return err
	}
	s.note("Retried by the operator.")
	b := &s.Branch
	proposal := &b.Phase.Proposal
	budget := s.Worker.Queue.Hold
	hostsTurn := budget == "" && !proposal.Doubted && (b.Phase.Name == ticket.Pushing || s.Worker.Block.Watched)
	s.freshStart()
	s.renewBudget()
	if proposal.Hold != "" {
		proposal.Hold = ""
		proposal.Released = true
	}
	if budget != "" {
		s.Worker.Queue = queue{Since: s.Now, Released: budget == ticket.HoldProactive}
	}
	if !hostsTurn {
		s.prompt(aPerson, "The operator asks you to try again.")
		return nil
	}
	b.Phase.Since = s.Now
	b.Repair = repair{}
	s.pollAfresh()
	return nil
}

// Answered is a follow-up from the operator.
type Answered struct{ Text string }

func (e Answered) apply(s *step) error {
	if err := s.resumeForOperator(); err != nil {
		return err
	}
	s.note("Follow-up from the operator.")
	s.freshStart()
	s.renewBudget()
	s.post(ticket.Input{Kind: ticket.FollowUp, Actor: Operator, Text: e.Text}, aPerson)
	return nil
}

// resumeForOperator resumes the ticket if it has ended. The operator has no
// Thread, so the result is owed to the last person who spoke.
func (s *step) resumeForOperator() error {
	if s.live() {
		return nil
	}
	if err := s.resume(); err != nil {
		return err
	}
	s.asker().owe(nextResult)
	return nil
}

// RulesChanged tells the worker what a new policy or prompt means for it.
type RulesChanged struct {
	News string
	// Revoked reports that the Mandate validated before, and no longer does.
	Revoked bool
}

func (e RulesChanged) apply(s *step) error {
	s.note("%s", e.News)
	s.inform(e.News)
	if e.Revoked {
		s.Branch.Phase.Proposal.Released = false // the operator's leave was given before this
	}
	s.hint() // a held push may go on, or auto-merge may have to go
	return nil
}
