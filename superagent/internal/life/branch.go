package life

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// DefaultBranchPrefix is the default of [Env.BranchPrefix].
const DefaultBranchPrefix = "superagent/"

// maxFormer is how many of a branch's earlier heads are remembered.
const maxFormer = 64

// Survey is how a ticket's repository stands when a turn is to begin.
type Survey struct {
	Base   ticket.Snapshot
	Public bool
	// Pull is the pull request that the ticket has, or was asked on.
	Pull *deliver.Pull
	// Tip is the head of the ticket's branch on the remote, if it is there.
	Tip string
	// Rewritten reports that the branch was never pushed, and that Base has
	// dropped the commit at which it starts.
	Rewritten bool
	// Edited is what people have made their own of Pull's description.
	Edited pulls.Edited
	// Others are the other tickets on Pull's Thread, oldest first.
	Others []*State
	Recap  Recap
}

// enter begins a phase, and drops the data of the last.
func (s *step) enter(p Phase) {
	p.Since = s.Now
	s.Branch.Phase = p
}

// hint has the host push or look at once.
func (s *step) hint() { s.Branch.Poll.Hints++ }

// pollAfresh is hint for a new task, to which earlier failures mean nothing.
func (s *step) pollAfresh() { s.Branch.Poll = Poll{Hints: s.Branch.Poll.Hints + 1} }

// checkOut brings the Branch into line with a Survey. The ticket may end.
func (s *step) checkOut(found Survey) {
	s.Forked = s.Forked || found.Pull != nil && found.Pull.Fork
	b := &s.Branch
	switch {
	case b.Name == "":
	case found.Pull != nil && found.Pull.State != deliver.PullOpen:
		s.pullEnded(*found.Pull)
	case b.Pushed && found.Tip == "" && found.Pull == nil:
		s.leaveBranch() // it was merged by hand, and deleted
	case found.Tip != "" && found.Tip != b.Head:
		s.adopt(found.Tip)
	case found.Rewritten:
		s.moveToBase(found.Base)
	}
	if !s.live() {
		return
	}
	if b.Name == "" {
		s.startBranch(found)
	}
	b.Base = found.Base.Branch
	b.BaseCommit = found.Base.Commit
	b.Public = found.Public
	if b.Open() {
		s.noteEdits(found.Edited)
	}
}

// branchName returns the name of the branch that follows so many earlier ones.
func (s *step) branchName(series int) string {
	name := cmp.Or(s.BranchPrefix, DefaultBranchPrefix) + s.ID
	if series > 0 {
		name += fmt.Sprintf("-%d", series+1)
	}
	return name
}

// retarget starts a branch that was never pushed at another base, if there is one.
func (s *step) retarget(base ticket.Snapshot) {
	if base.Branch == "" {
		return
	}
	b := &s.Branch
	b.Base = base.Branch
	b.BaseCommit = base.Commit
	b.Head = base.Commit
	b.From = base.Commit
	s.note("The base is now %s.", b.Base)
}

// startBranch gives the ticket the branch of the pull request that it was asked
// on, or else a new one from the base.
func (s *step) startBranch(found Survey) {
	before := s.Branch
	b := Branch{Name: s.branchName(before.Series), Series: before.Series, Head: found.Base.Commit}
	if pull := found.Pull; pull != nil && pull.State == deliver.PullOpen && found.Tip != "" {
		b = Branch{Name: pull.Branch, Series: before.Series, Head: found.Tip, Kept: found.Tip, Foreign: true, Pushed: true, Pull: Pull{Thread: pull.Thread}}
	} else if before.Pushed {
		s.inform("Your earlier branch is finished with. You are on a new one, from the base branch as it is today.")
	}
	b.From = cmp.Or(before.From, b.Head)
	s.Branch = b
	if b.Foreign {
		s.inherit(before, found)
	}
}

// inherit makes a pull request the ticket's own, if the agent opened it and no
// other ticket follows it. before is the Branch that the ticket had.
func (s *step) inherit(before Branch, found Survey) {
	b := &s.Branch
	opened := func(other Branch) bool { return !other.Foreign && other.Pull.Thread.Key() == b.Pull.Thread.Key() }
	last := before
	for _, other := range found.Others {
		theirs := other.record.Branch
		if !opened(theirs) {
			continue
		}
		if other.Live() && theirs.Open() {
			return
		}
		if !opened(before) {
			last = theirs
			last.Pull.Origin = cmp.Or(theirs.Pull.Origin, other.Request().Origin())
		}
	}
	if !opened(last) {
		return
	}
	if last.Head == b.Head {
		b.Kept = last.Kept
	}
	b.Foreign = false
	b.Former = slices.Clone(last.Former)
	ready := !found.Pull.Draft
	b.Pull = Pull{
		Thread: b.Pull.Thread, Inherited: true, Readied: ready, Announced: ready,
		Key: last.Pull.Key, Origin: last.Pull.Origin, Title: last.Pull.Title, Body: last.Pull.Body,
		Reviewers: slices.Clone(last.Pull.Reviewers), Credited: last.Pull.Credited,
	}
	s.enter(Phase{Name: ticket.Checking})
	if ready {
		s.enter(Phase{Name: ticket.InReview})
	}
	s.note("Took over %s.", cmp.Or(b.Pull.Thread.URL, b.Pull.Thread.ID))
}

// leaveBranch is done with the ticket's branch. Its next turn starts a new one.
func (s *step) leaveBranch() {
	b := &s.Branch
	if !b.Foreign {
		b.Series++
	}
	b.Name = ""
	b.Phase = Phase{}
	b.Attempt = Attempt{}
	b.Pull.Merge = MergeOff
}

func (b *Branch) addFormer(heads ...string) {
	former := slices.Compact(append(b.Former, heads...))
	former = former[max(len(former)-maxFormer, 0):]
	b.Former = slices.DeleteFunc(former, func(head string) bool { return head == "" })
}

// Moved says where the ticket's branch is on the remote, after a surprise. Tip
// is empty if it is gone.
type Moved struct{ Tip string }

func (e Moved) apply(s *step) error {
	if e.Tip == "" {
		s.Branch.Pushed = false
	} else {
		s.adopt(e.Tip)
	}
	s.hint()
	return nil
}

// adopt takes in that the branch is at tip: by a push of the host's whose
// outcome it never learned, or by someone else's. Commits that waited to be
// pushed then go back to the worker.
func (s *step) adopt(tip string) {
	b := &s.Branch
	if tip == b.Attempt.Commit {
		s.landed()
		return
	}
	b.addFormer(b.From, b.Head)
	b.Head = tip
	b.Kept = tip
	b.Pushed = true
	b.Attempt = Attempt{}
	s.note("Someone else moved the branch to %.12s.", tip)
	// Whether the directory can follow is known only there, so neither notice says that it did.
	s.inform(fmt.Sprintf("Someone else moved your branch to %.12s. Keep what they added, and leave out what they removed. "+
		"If your directory couldn't be moved there, a separate notice says what to do.", tip))
	if b.Proposed() == "" {
		b.Phase.Since = s.Now
		b.Phase.Marked = false // any new check is the push's doing
		return
	}
	s.askForFix("Your commits were not pushed, because the branch moved first. Check that they are on top of it and still right, then report ready again.")
	b.Phase.Bounced = true
}

// BaseChanged is news of the base branch: another name, a newer head that the
// worker has asked for, or a history that no longer has the branch's start.
type BaseChanged struct {
	Branch, Commit string
	Rewritten      bool
}

func (e BaseChanged) apply(s *step) error {
	s.Branch.Base = e.Branch
	if e.Rewritten {
		s.moveToBase(ticket.Snapshot{Branch: e.Branch, Commit: e.Commit})
	}
	s.Branch.BaseCommit = e.Commit
	return nil
}

// moveToBase starts a branch that was never pushed at a rewritten base. Commits
// that waited to be pushed go back to the worker, whose directory follows.
func (s *step) moveToBase(base ticket.Snapshot) {
	b := &s.Branch
	b.addFormer(b.Head, b.BaseCommit)
	b.Head = base.Commit
	s.note("Someone rewrote %s, which is now at %.12s.", base.Branch, base.Commit)
	s.inform(fmt.Sprintf("The history of %s was rewritten, so your branch now starts at %.12s. "+
		"If your directory couldn't be moved there, a separate notice says what to do.", base.Branch, base.Commit))
	if b.Proposed() != "" {
		b.Phase = Phase{}
		s.prompt(theHost, "Your commits were not pushed. Check that they are still right, then report ready again.")
	}
}

// Origin returns the Thread that asked, if it is in the ticket's repository.
func (r Request) Origin() source.Thread {
	asked := r.Mandate.Thread
	if asked.Chat != "" || asked.Mute || asked.Repository != r.Repository {
		return source.Thread{}
	}
	return asked
}
