package deliver

import (
	"fmt"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
)

// Limits on a pull request's life.
const (
	// MaxFixes is how often failing checks go back to the worker.
	MaxFixes = 3
	// MaxRounds is how many of one bot's reviews wake the worker.
	MaxRounds = 3
	// MaxMergeLines is the size from which a change is never merged by the host.
	MaxMergeLines = 200
	// ChecksAppear is how long checks get to show up.
	ChecksAppear = time.Minute
	// ChecksHang is how long checks get to finish.
	ChecksHang = time.Hour
)

// Outlook is what a commit's checks amount to.
type Outlook string

// The outlooks.
const (
	Wait          Outlook = "wait"
	Green         Outlook = "green"
	Red           Outlook = "red"
	NeedsApproval Outlook = "needs approval"
	Hung          Outlook = "hung"
)

// CI is what is known of a repository's checks.
type CI struct {
	// Checks are those on the commit in question, and Base those on the head of
	// the base branch.
	Checks, Base []Check
	// Earlier names those that ran on the pull request's last push.
	Earlier []string
	// Workflows reports that the repository has workflow files, and OnReady
	// that one of them starts when a draft is marked ready.
	Workflows, OnReady bool
}

// In returns the checks that are in the given state.
func (c CI) In(state CheckState) []Check {
	return slices.DeleteFunc(slices.Clone(c.Checks), func(k Check) bool { return k.State != state })
}

// Finished returns the names of the checks that have ended, in order.
func (c CI) Finished() (names []string) {
	for _, k := range c.Checks {
		if k.State != CheckPending && k.State != CheckApproval {
			names = append(names, k.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// StartedSince reports whether a check has started since [CI.Finished] returned
// names for a commit whose checks had all passed.
func (c CI) StartedSince(names []string) bool {
	return slices.ContainsFunc(c.Checks, func(k Check) bool {
		return k.State != CheckPassed && k.State != CheckSkipped || !slices.Contains(names, k.Name)
	})
}

// Missing reports whether checks may be yet to appear: the repository has CI,
// and none has run, or one that the base or the last push had is absent.
func (c CI) Missing() bool {
	absent := func(name string) bool {
		return !slices.ContainsFunc(c.Checks, func(k Check) bool { return k.Name == name })
	}
	return c.Workflows && len(c.Checks) == 0 || slices.ContainsFunc(c.Earlier, absent) ||
		slices.ContainsFunc(c.Base, func(b Check) bool { return absent(b.Name) })
}

// Habit is what a repository's CI was seen to do when a draft was marked ready.
// An outside service that builds neither drafts nor the base branch shows itself
// in no other way.
type Habit int

// The habits.
const (
	Untried       Habit = iota // it has not been seen
	RunsOnDrafts               // no check started
	WaitsForReady              // one did
)

// SkipsDrafts reports whether marking a draft ready may start more checks, so
// that they get [ChecksAppear] a second time. It doesn't where there is no CI,
// or where CI has run in full and is known to start nothing more.
func (c CI) SkipsDrafts(h Habit) bool {
	return h == WaitsForReady || h == Untried && len(c.Checks) > 0 || c.OnReady || c.Missing() || len(c.In(CheckSkipped)) > 0
}

// Judge says what the checks amount to after waited. Until grace has passed, a
// clean slate is not yet Green.
func (c CI) Judge(waited, grace time.Duration) Outlook {
	switch {
	case len(c.In(CheckFailed)) > 0:
		return Red
	case len(c.In(CheckApproval)) > 0:
		return NeedsApproval
	case len(c.In(CheckPending)) > 0 && waited >= ChecksHang:
		return Hung
	case len(c.In(CheckPending)) > 0, waited < grace:
		return Wait
	}
	return Green
}

// Creditable reports whether a reviewer may be named as a co-author of the
// agent's commits on the pull request: a person with an address, and neither
// the agent nor the pull request's author.
func Creditable(reviewer source.Actor, pull source.Thread) bool {
	return reviewer.Kind == source.Person && !reviewer.Own && reviewer.Email != "" && reviewer.ID != pull.Author
}

// Merge is what is known when auto-merge is considered.
type Merge struct {
	Pull Pull
	// Own reports that the agent opened the pull request.
	Own bool
	// Tree is the head's tree, and Lines the size of the change.
	Tree  string
	Lines int
	// Required is how many approvals the base branch asks for.
	Required int
	Reviews  []Review
}

// MayMerge returns why the host may not turn on auto-merge, or nil if it may.
func MayMerge(m Merge) error {
	approvals := 0
	for _, r := range m.Reviews {
		person := r.Reviewer.Kind == source.Person && r.Write && !r.Reviewer.Own && r.Reviewer.ID != m.Pull.Thread.Author
		switch {
		case person && !r.Approved:
			return fmt.Errorf("%s asks for changes", r.Reviewer)
		case person && r.Tree != "" && r.Tree == m.Tree:
			approvals++
		}
	}
	switch need := max(m.Required, 1); {
	case !m.Own:
		return fmt.Errorf("the pull request is not the agent's own")
	case m.Pull.State != PullOpen, m.Pull.Draft, m.Pull.Conflicts:
		return fmt.Errorf("the pull request is not ready")
	case m.Lines >= MaxMergeLines:
		return fmt.Errorf("%d lines changed, and the limit is under %d", m.Lines, MaxMergeLines)
	case approvals < need:
		return fmt.Errorf("%d of %d approvals by people with write access cover this tree", approvals, need)
	}
	return nil
}
