package life

import (
	"cmp"
	"fmt"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
)

// Hinted says that the pull request may have changed.
type Hinted struct {
	// Source is the one that watches it, which its Forge needn't have named.
	Source string
}

func (e Hinted) apply(s *step) error {
	pull := &s.Branch.Pull.Thread
	if here := s.thread(pull.Key()); here != nil {
		pull.Source = e.Source
		here.Thread.Source = e.Source
	}
	if s.task() != Push { // a push keeps its backoff
		s.hint()
	}
	return nil
}

// Looked is what one look at an open pull request found.
type Looked struct {
	// Hints is Poll.Hints as the look began. Any later one asks for another.
	Hints     int
	Conflicts bool
	Judgement
	// Logs are those of the failing checks, if [State.MayFix].
	Logs string
	// StaysDraft reports that the Forge has no way to mark it ready.
	StaysDraft bool
	// Habit is what is known of the repository's CI.
	Habit deliver.Habit
}

// Green reports whether nothing stands in the pull request's way.
func (e Looked) Green() bool { return e.Outlook == deliver.Green && !e.Conflicts }

func (e Looked) apply(s *step) error {
	b := &s.Branch
	b.Poll = Poll{At: s.Now, Hints: max(b.Poll.Hints-e.Hints, 0)}
	switch b.Phase.Name {
	case ticket.Checking, ticket.Confirming, ticket.InReview:
	default:
		return nil
	}
	s.learnHabit(e)
	if !e.Straggling {
		b.Phase.Straggling = time.Time{}
	} else if b.Phase.Straggling.IsZero() {
		b.Phase.Straggling = s.Now
	}
	red := e.Outlook == deliver.Red
	if red || e.Outlook == deliver.Green && b.Phase.Name != ticket.InReview {
		b.Pull.Checks = e.CI.Finished()
	}
	// Checks that were approved, or that hung, may since have failed.
	if s.Worker.Block.Watched && (e.Green() || red && !e.Conflicts && s.mayFix()) {
		s.Worker = worker{}
		s.note("What blocked the pull request is gone.")
	}
	switch {
	case e.Green():
		s.passed(e)
	case s.isStuck():
	case b.Repair.GaveUp != "" && (e.Conflicts || red):
		s.abandon()
	case e.Conflicts && b.Repair.Conflict != b.Head && s.mayFix():
		b.Repair.Conflict = b.Head
		b.Repair.Fixes++
		s.note("The pull request conflicts with %s.", b.Base)
		s.askForFix("Your pull request conflicts with its base branch. Call update_from_base, resolve the conflicts, commit and report ready.")
	case e.Conflicts:
		s.stall(block{}, s.Words.Conflicts)
	case red && s.mayFix():
		s.fixChecks(e)
	case red:
		s.stall(block{}, fmt.Sprintf(s.Words.Red, e.names(deliver.CheckFailed)))
	case b.Phase.Name == ticket.InReview: // people are looking at it already
	case e.Outlook == deliver.NeedsApproval:
		s.stall(block{}, fmt.Sprintf(s.Words.Approval, e.names(deliver.CheckApproval)))
	case e.Outlook == deliver.Hung:
		s.stall(block{}, fmt.Sprintf(s.Words.Hung, e.names(deliver.CheckPending)))
	}
	return nil
}

// mayFix reports whether what is wrong with the pull request may go to the worker.
func (r *record) mayFix() bool {
	repair := r.Branch.Repair
	return repair.Fixes < deliver.MaxFixes && repair.GaveUp == "" && (!r.isStuck() || r.Worker.Block.Watched)
}

// learnHabit notes whether marking the draft ready has started checks, once
// they have or their time is up.
func (s *step) learnHabit(e Looked) {
	b := &s.Branch
	switch {
	case !b.Phase.Marked:
		return
	case e.CI.StartedSince(b.Pull.Checks):
		s.emit(Learn{deliver.WaitsForReady})
	case s.Now.Sub(b.Phase.Since) < s.Timing.ChecksAppear:
		return
	case len(b.Pull.Checks) > 0 && e.Habit == deliver.Untried:
		s.emit(Learn{deliver.RunsOnDrafts})
	}
	b.Phase.Marked = false
}

// passed handles green checks: the pull request is marked ready, then announced.
func (s *step) passed(e Looked) {
	b := &s.Branch
	b.Repair.Conflict = ""
	if b.Phase.Name == ticket.InReview {
		return
	}
	marked := false
	if !b.Pull.Readied && !b.Foreign {
		b.Pull.Readied = true
		marked = !e.StaysDraft
		if marked {
			s.note("Marked ready for review.")
		} else {
			s.note("It stays a draft: the server has no way to mark it ready.")
		}
	}
	if marked && e.CI.SkipsDrafts(e.Habit) {
		s.enter(Phase{Name: ticket.Confirming, Marked: true, Straggling: b.Phase.Straggling})
		return
	}
	s.enter(Phase{Name: ticket.InReview, Marked: marked})
	b.Repair = repair{}
	if b.Result.Text != "" || !b.Pull.Announced { // a push that only added credit has nothing to say
		s.announce(deliver.Message{Text: cmp.Or(b.Result.Text, s.Words.Ready), Link: b.link()}, e.caveat(s.Words))
		b.Pull.Announced = true
		b.Result = result{}
		s.oweUnread(func(p pending) bool { return p.Kind == ticket.FollowUp }) // that did not answer these
	}
	if b.Foreign {
		s.settleDebts()
		s.end(ticket.Answered)
	}
}

// askForFix sends the branch back to the worker, telling nobody else.
func (s *step) askForFix(why string) {
	s.enter(Phase{Name: ticket.Fixing})
	s.Branch.Repair.Optional = false
	s.Tries.Nudged = false
	s.prompt(theHost, why)
}

// stall blocks the ticket over its pull request, which is still watched. A
// worker that is about to have a turn gets to look first.
func (s *step) stall(why block, text string) {
	if s.Worker.Phase == idle {
		why.Status = ticket.Blocked
		why.Watched = true
		s.halt(why, text)
	}
}

// abandon disposes of a pull request whose worker has given up fixing it. A draft
// that no person asked for, heard of or touched is closed. Any other is theirs to
// decide on, and is still watched.
func (s *step) abandon() {
	b := &s.Branch
	if !s.unasked() || s.Asker != "" || b.Pull.Readied || b.Pull.Inherited || b.Kept != "" {
		s.stall(block{}, fmt.Sprintf(s.Words.GaveUp, b.Repair.GaveUp))
		return
	}
	s.note("Closing the draft: %s", b.Repair.GaveUp)
	s.close(ticket.Abandoned)
}

// close has the host close the pull request, and then end the ticket.
func (s *step) close(outcome ticket.End) {
	s.enter(Phase{Name: ticket.Closing, Outcome: outcome})
	s.pollAfresh()
}

// Superseded says that someone else's branch or pull request already has the change.
type Superseded struct{ By string }

func (e Superseded) apply(s *step) error {
	text := fmt.Sprintf(s.Words.Yielded, e.By)
	s.note("%s", text)
	s.subscribe(s.Branch.Pull.Thread, false).owe(nextResult)
	s.answer(deliver.Message{Text: text})
	s.close(ticket.Yielded)
	return nil
}

// MergeChanged records the state of auto-merge. To turn it on, MergeOn is stored
// first, which is refused unless the ticket waits only for review.
type MergeChanged struct {
	To Merge
	// Note is for the timeline, once the outcome is known.
	Note string
}

func (e MergeChanged) apply(s *step) error {
	pull := &s.Branch.Pull
	if e.To == MergeOn && pull.Merge != MergeOn && !s.mayMerge(s.Policy) {
		return ErrNotAllowed
	}
	pull.Merge = e.To
	if e.Note != "" {
		s.note("%s", e.Note)
	}
	return nil
}

func (r *record) mayMerge(p policy.Policy) bool {
	return r.view().Stage() == ticket.StageReview && p.Revalidate(r.Mandate) == nil
}

// PullEnded says that the pull request was merged or closed.
type PullEnded struct{ Pull deliver.Pull }

func (e PullEnded) apply(s *step) error {
	s.pullEnded(e.Pull)
	return nil
}

// pullEnded is done with a pull request. The ticket ends too, unless a person's
// follow-up or unpushed commits keep it going.
func (s *step) pullEnded(pull deliver.Pull) {
	b := &s.Branch
	merged := pull.State == deliver.PullMerged
	how := cmp.Or(b.Phase.Outcome, ticket.Closed)
	if merged {
		how = ticket.Merged
	}
	if pull.Head != "" && pull.Head == b.Attempt.Commit {
		s.landed()
	}
	late := merged && b.Proposed() != ""
	s.note("The pull request was %s.", pull.State)
	if merged && !b.Foreign {
		s.emit(CountMerge{})
	}
	for _, t := range s.owed() {
		switch {
		case t.Owed != anAnswer, late, b.Foreign && s.personWaits():
		case merged:
			s.tell(t, deliver.Message{Kind: deliver.Result, Text: cmp.Or(b.Result.Text, s.Words.Done), Link: b.Pull.Thread.URL})
		default:
			s.tell(t, deliver.Message{Kind: deliver.Result, Text: s.Words.Closed})
		}
	}
	s.reactInChats()
	if merged {
		for _, p := range s.Inbox.Unread {
			b.addReviewer(p.Reviewer)
		}
	}
	// A restart, a job or a budget may have come between a follow-up and its answer.
	answering := merged && b.Phase.Name == ticket.InReview && len(s.owed()) > 0 && s.busy()
	s.settleFacts(merged)
	s.giveUpCredit()
	s.leaveBranch()
	switch {
	case late:
		s.freshStart()
		s.prompt(aPerson, "Your pull request was merged before your newest commits were pushed. They are on your new branch: check them and report ready, or report dropped.")
	case !s.personWaits() && !answering:
		s.end(how)
	}
}

// reactInChats marks the chat messages that asked for the pull request.
func (s *step) reactInChats() {
	m := s.Mandate
	for _, t := range s.Threads {
		switch {
		case t.Thread.Chat == "" || t.ContextOnly:
		case t.key() != m.Thread.Key():
			s.emit(ReactDone{t.Thread, t.Ref})
		case m.Strength == policy.Explicit:
			s.emit(ReactDone{m.Thread, m.Ref})
		}
	}
}
