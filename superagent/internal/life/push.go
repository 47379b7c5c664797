package life

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// propose has the host push a commit, in place of any that waited.
func (s *step) propose(commit string) {
	b := &s.Branch
	old := b.Phase.Proposal
	p := Proposal{Commit: commit, Before: b.Phase.Name, Result: b.Result.Text, Released: old.Released}
	if old.Commit != "" {
		p.Before = old.Before
		p.Result = old.Result
	}
	s.enter(Phase{Name: ticket.Pushing, Proposal: p})
	s.pollAfresh()
}

// withdraw has the worker take back the commit that waits to be pushed, if there is one.
func (s *step) withdraw() {
	if s.Branch.Proposed() == "" {
		return
	}
	s.note("The worker withdrew %.12s, which was not pushed.", s.Branch.Proposed())
	s.dropProposal()
}

// dropProposal forgets the commit that waits to be pushed, along with the message
// that was to announce it.
func (s *step) dropProposal() {
	b := &s.Branch
	p := b.Phase.Proposal
	b.Result.Text = p.Result
	b.Pull.Next = Description{}
	if p.Before == ticket.Confirming || p.Before == ticket.Closing {
		p.Before = ticket.Checking
	}
	s.enter(Phase{Name: p.Before})
}

// PushBegun asks whether the proposal may go out. If it may not, the push is
// held for the operator, or until another proactive pull request closes.
type PushBegun struct {
	// Key is a delivery key, for a repository that has pull requests.
	Key string
	// OpenProactive counts the open pull requests that nobody asked for.
	OpenProactive int
}

func (e PushBegun) apply(s *step) error {
	b := &s.Branch
	p := &b.Phase.Proposal
	opens := b.Pull.Key == "" && !b.Foreign
	if !b.Pushed && b.Name != s.branchName(b.Series) { // the prefix was changed, as a repository's rules may ask
		b.Name = s.branchName(b.Series)
		b.Attempt = Attempt{}
	}
	var hold ticket.Hold
	switch {
	case p.Released:
	case s.Policy.Revalidate(s.Mandate) != nil:
		hold = ticket.HoldMandate
	case opens && s.unasked() && reached(e.OpenProactive, s.Budgets.ProactivePulls):
		hold = ticket.HoldProactivePulls
	}
	if hold != "" && hold != p.Hold {
		s.note("Held: %s.", hold)
	}
	p.Hold = hold
	if hold != "" {
		p.Delayed = true
		b.Poll = Poll{At: s.Now}
	} else if opens {
		b.Pull.Key = e.Key
	}
	return nil
}

// Attempted stores a push that is about to be made.
type Attempted struct{ Attempt Attempt }

func (e Attempted) apply(s *step) error {
	s.Branch.Attempt = e.Attempt
	return nil
}

// landed records that the Attempt took effect.
func (s *step) landed() {
	b := &s.Branch
	a := b.Attempt
	if a.Commit != b.Head || !b.Pushed {
		s.note("Pushed %.12s to %s.", a.Commit, b.Name)
		b.Pull.Merge = MergeOff // it was withdrawn first
	}
	if a.Proposed != "" {
		b.From = a.Proposed
		b.Pushes++
		b.Repair.GaveUp = ""
	}
	if p := &b.Phase.Proposal; p.Commit == a.Proposed {
		*p = Proposal{Released: p.Released}
	}
	unchanged := b.Head == a.Commit
	if !unchanged && a.Commit != a.Proposed {
		s.inform("The host rewrote your commits to credit reviewers or to sign them. They have new hashes, and the same content.")
	}
	b.Head = a.Commit
	b.Pushed = true
	b.Attempt = Attempt{}
	s.pollAfresh()
	s.credited(a.Credited, unchanged)
	if b.Foreign {
		b.Kept = b.Head // a person's branch only ever moves forward
	}
}

// Pushed says that the Attempt succeeded.
type Pushed struct {
	// Plain reports that the repository has no pull requests, so the branch is the result.
	Plain bool
}

func (e Pushed) apply(s *step) error {
	b := &s.Branch
	s.landed()
	switch {
	case e.Plain:
		s.answer(deliver.Message{Text: paragraphs(b.Result.Text, fmt.Sprintf(s.Words.Pushed, b.Name))})
		s.end(ticket.Answered)
	case b.Pull.Thread.ID != "":
		s.awaitChecks()
	}
	return nil
}

func paragraphs(first, second string) string { return strings.TrimSpace(first + "\n\n" + second) }

func (s *step) awaitChecks() {
	s.enter(Phase{Name: ticket.Checking})
	s.pollAfresh()
}

// Unpushable says that the agent may not push to a person's branch.
type Unpushable struct {
	// Patch is the proposal as a patch, and is empty if that is too large.
	Patch string
	// Rejection is the remote's, if a push was tried.
	Rejection Failure
}

func (e Unpushable) apply(s *step) error {
	b := &s.Branch
	switch {
	case b.Proposed() == "": // all that the worker made is on the branch already
		s.awaitChecks()
	case e.Patch == "" && e.Rejection.Error != "":
		s.blockPush(block{Message: e.Rejection.Explanation}, fmt.Sprintf(s.Words.Rejected, e.Rejection.cause()))
	case e.Patch == "":
		s.blockPush(block{}, s.Words.TooLarge)
	default:
		text := paragraphs(source.Clip(b.Result.Text, 4000), s.Words.Patch)
		if e.Rejection.Error != "" {
			text = paragraphs(fmt.Sprintf(s.Words.Refused, e.Rejection.cause()), text)
		}
		s.answer(deliver.Message{Text: text, Attachment: &deliver.Attachment{Name: "change.patch", Text: e.Patch}})
		b.Patched = b.Proposed()
		b.From = b.Head
		b.Attempt = Attempt{}
		s.end(ticket.Answered)
	}
	return nil
}

// PullOpened records the ticket's pull request, also one that a stop was too
// late to prevent.
type PullOpened struct{ Thread source.Thread }

func (e PullOpened) apply(s *step) error {
	s.Branch.Pull.Thread = e.Thread
	s.subscribe(e.Thread, false)
	s.note("Opened the draft %s.", cmp.Or(e.Thread.URL, e.Thread.ID))
	s.awaitChecks()
	return nil
}

// patientPushes is how often a push may fail before the asker is told: about an hour's worth.
const patientPushes = 21

// DeliveryFailed says that a call to the remote or the Forge failed.
type DeliveryFailed struct {
	Task    Task
	Failure Failure
}

func (e DeliveryFailed) apply(s *step) error {
	b := &s.Branch
	f := e.Failure
	b.Poll = Poll{At: s.Now, Failures: b.Poll.Failures + 1, Pause: s.Timing.Backoff(b.Poll.Failures, f)}
	if b.Phase.Name == ticket.Pushing {
		b.Phase.Proposal.Delayed = true
	}
	switch {
	case !s.live():
	case !f.Permanent:
		if e.Task == Push && b.Poll.Failures == patientPushes && s.asker().Owed != nothing {
			s.tell(s.asker(), deliver.Message{Kind: deliver.Notice, Text: fmt.Sprintf(s.Words.Delayed, f.cause())})
		}
	case e.Task == Push && b.Phase.Proposal.Hold == "":
		s.note("The change was not delivered: %s", f.Error)
		s.blockPush(block{Message: f.Explanation}, fmt.Sprintf(s.Words.Rejected, f.cause()))
	case b.Phase.Name != ticket.Pushing:
		s.stall(block{Message: f.Explanation}, fmt.Sprintf(s.Words.Lost, f.cause()))
	}
	return nil
}

// blockPush stops a delivery that won't succeed until a person acts, and says why.
func (s *step) blockPush(why block, text string) {
	b := &s.Branch
	b.Phase.Proposal.Delayed = true
	if s.personWaits() {
		return // their follow-up comes first, and the push is tried again after it
	}
	if b.Open() && b.Proposed() == "" {
		s.giveUpCredit()
		s.enter(Phase{Name: ticket.Checking})
	}
	b.Poll = Poll{At: s.Now}
	why.Status = ticket.Blocked
	s.halt(why, text)
}
