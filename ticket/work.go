package ticket

import (
	"time"

	"github.com/superagent/superagent/source"
)

// Phase is how far a ticket's commits have come on their way to people.
type Phase string

// The phases. The zero Phase is before any commit was handed over.
const (
	Pushing    Phase = "pushing"    // commits wait to be pushed
	Checking   Phase = "checking"   // pushed, and checks are awaited
	Confirming Phase = "confirming" // marked ready; checks that skip drafts are awaited
	Fixing     Phase = "fixing"     // back with the worker
	InReview   Phase = "review"     // announced, and waiting for people
	Closing    Phase = "closing"    // someone else has made the change, or nobody wants it
)

// Work is a ticket's branch and pull request.
type Work struct {
	// Branch is the only branch that the ticket pushes to.
	Branch string `json:"branch,omitempty"`
	// Series counts the branches that the ticket has finished with.
	Series int `json:"series,omitempty"`
	// Base is the branch to merge into, and BaseCommit its head when last taken.
	Base       string `json:"base,omitempty"`
	BaseCommit string `json:"base_commit,omitempty"`
	// Foreign reports that the branch and pull request are a person's.
	Foreign bool `json:"foreign,omitempty"`
	// Head is the branch as the host knows it: where it started, or what was
	// last pushed or found there. From is the same point in the worker's own
	// history, which differs once the host or a person has moved the branch.
	Head string `json:"head,omitempty"`
	From string `json:"from,omitempty"`
	// Kept is the newest commit that someone else put on the branch. Every
	// push must contain it.
	Kept string `json:"kept,omitempty"`
	// Former are the heads that the branch had before someone else moved it.
	// What they took off the branch is never pushed again.
	Former []string `json:"former,omitempty"`
	// Attempt is the push that was last begun, until it is known to have landed.
	Attempt Attempt `json:"attempt,omitzero"`
	// Pushed reports that the branch exists on the remote, and Pushes counts
	// the times that the worker's commits went there.
	Pushed bool `json:"pushed,omitempty"`
	Pushes int  `json:"pushes,omitempty"`
	// Patched is the commit that was last sent as a patch, for want of a branch.
	Patched string `json:"patched,omitempty"`
	// Public reports that anyone can read the repository.
	Public bool `json:"public,omitempty"`
	// Proposed is the worker's commit that waits to be pushed.
	Proposed string `json:"proposed,omitempty"`
	// Title and Body are the pull request's. Result is the message that goes
	// out when checks pass.
	Title  string `json:"title,omitempty"`
	Body   string `json:"body,omitempty"`
	Result string `json:"result,omitempty"`
	// ResultAt is the newest Input that the worker had when it wrote Result.
	ResultAt int64 `json:"result_at,omitempty"`

	Phase Phase `json:"phase,omitempty"`
	// Since is when the Phase began or the pull request last changed.
	Since time.Time `json:"since,omitzero"`
	// Due is when the host next acts on the branch or looks at its pull
	// request, and zero if it needn't.
	Due time.Time `json:"due,omitzero"`
	// Failures counts the host's own failed attempts in a row.
	Failures int `json:"failures,omitempty"`
	// Stalled reports that the ticket is blocked over its pull request,
	// and goes on by itself once the cause is gone.
	Stalled bool `json:"stalled,omitempty"`
	// Released reports that the operator let this push pass its Hold.
	Released bool `json:"released,omitempty"`

	// Pull is the pull request's Thread, and zero until there is one. Key is
	// the delivery key in its body.
	Pull      source.Thread `json:"pull,omitzero"`
	Key       string        `json:"key,omitempty"`
	Readied   bool          `json:"readied,omitempty"`
	Announced bool          `json:"announced,omitempty"`
	// Marked is when the draft was marked ready, until the host has seen whether
	// that starts checks.
	Marked time.Time `json:"marked,omitzero"`
	// Checks names those that had finished when the host last acted on them.
	// They are expected on the next push too.
	Checks []string `json:"checks,omitempty"`
	// Inherited reports that people reopened the pull request or asked for more
	// work on it after its ticket had ended, so the host never closes it.
	Inherited bool `json:"inherited,omitempty"`
	// Fixes counts the times that failing checks or conflicts went back to the
	// worker since the pull request was last green.
	Fixes int `json:"fixes,omitempty"`
	// Dropped is the worker's reason for giving up a fix. The host then asks for
	// no other until a person speaks or the checks pass.
	Dropped string `json:"dropped,omitempty"`
	// Bounced reports that the commits that Result speaks of went back to the
	// worker unpushed.
	Bounced bool `json:"bounced,omitempty"`
	// Conflict is the head at which the worker was last told of a conflict,
	// until the pull request is green and known to be free of it.
	Conflict  string    `json:"conflict,omitempty"`
	AutoMerge bool      `json:"auto_merge,omitempty"`
	Findings  []Finding `json:"findings,omitempty"`
	// Reviewers are the people whose reviews the worker has assessed. The
	// first Credited of them have their trailers. Uncredited are those for whom
	// it was too late, whose push was refused, or for whom no commit could be
	// rewritten.
	Reviewers  []source.Actor `json:"reviewers,omitempty"`
	Credited   int            `json:"credited,omitempty"`
	Uncredited []source.Actor `json:"uncredited,omitempty"`
}

// Attempt is a push. It is stored before it is made, so that after a crash or
// a lost answer the host knows its own commit on the remote from a person's.
type Attempt struct {
	// Commit is what is pushed: the worker's commit Proposed, if there is one,
	// with trailers for the first Credited reviewers.
	Commit   string `json:"commit"`
	Proposed string `json:"proposed,omitempty"`
	Credited int    `json:"credited,omitempty"`
}

// Open reports whether the ticket has a pull request that it still follows.
func (w *Work) Open() bool { return w.Pull.ID != "" && w.Phase != "" }

// Link returns the URL of the pull request that the ticket follows, if any.
func (w *Work) Link() string {
	if !w.Open() {
		return ""
	}
	return w.Pull.URL
}

// Verdict is what became of a review finding.
type Verdict string

// The verdicts. A finding with none is still open.
const (
	Fixed    Verdict = "fixed"
	Declined Verdict = "declined"
)

// Finding is the state of one inline review thread on the ticket's pull request.
type Finding struct {
	ID      string  `json:"id"`
	Bot     bool    `json:"bot,omitempty"`
	Verdict Verdict `json:"verdict,omitempty"`
	// Pushes is Work.Pushes when the finding was raised. A fix counts once the
	// worker has pushed again.
	Pushes int `json:"pushes,omitempty"`
	// Replied and Resolved record what the host has done in its thread.
	Replied  bool `json:"replied,omitempty"`
	Resolved bool `json:"resolved,omitempty"`
	// Covered reports that the worker has reported since it read the finding.
	Covered bool `json:"covered,omitempty"`
}

// Resolvable returns the ids of the findings whose threads should now be
// resolved: those fixed and pushed, and a bot's that were declined.
func (w *Work) Resolvable() []string {
	var ids []string
	for _, f := range w.Findings {
		if !f.Resolved && (f.Verdict == Fixed && w.Pushes > f.Pushes || f.Verdict == Declined && f.Bot) {
			ids = append(ids, f.ID)
		}
	}
	return ids
}
