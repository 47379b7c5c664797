// Package life is a ticket's state machine. It has no context, Store, lock,
// clock or goroutine, and three entry points:
//
//   - [Step] applies an [Event]. It is the only writer of a [State], and returns
//     the [Effect] values that the caller stores in the same transaction.
//   - [Next] derives the jobs that are due, and when. No due time is stored, so
//     none can be lost.
//   - [Check] holds the invariants.
//
// The worker and the branch each have a phase, and data that only that phase
// needs. Entering a phase replaces both, so there is nothing to reset.
package life

import (
	"time"

	"github.com/superagent/superagent/deliver/privacy"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// State is all that is known of one ticket. The zero State waits for [Opened].
type State struct{ record record }

// record is the content of a State. Its JSON is a storage format: see [Version].
type record struct {
	Request `json:"-"`
	Updated time.Time  `json:"updated"`
	End     ticket.End `json:"end,omitzero"`
	Ended   time.Time  `json:"ended,omitzero"`
	// Wanted reports that someone has explicitly asked for a ticket that began
	// unasked. That lifts the budgets on proactive work, and widens no Mandate.
	Wanted bool       `json:"wanted,omitzero"`
	Usage  eval.Usage `json:"usage,omitzero"`
	// Renewed is the Usage at which the ticket's own budgets last began anew.
	Renewed eval.Usage `json:"renewed,omitzero"`

	Lineage lineage    `json:"lineage,omitzero"`
	Resumed resumption `json:"resumed,omitzero"`

	Threads []thread `json:"threads"`
	// Asker is the Thread where a person last spoke to the ticket.
	Asker source.ThreadKey `json:"asker,omitzero"`
	Inbox inbox            `json:"inbox,omitzero"`
	// Private is what the worker has been given from outside its repository.
	Private privacy.Record `json:"private,omitzero"`

	// Turns counts the turns that have begun.
	Turns  int    `json:"turns,omitzero"`
	Worker worker `json:"worker,omitzero"`
	// Parked is when the Executor began to wait for its background jobs. They
	// outlive the turn, so a parked worker may also be queued or stuck.
	Parked time.Time `json:"parked,omitzero"`
	// Timer is when the worker has asked to be woken.
	Timer  time.Time `json:"timer,omitzero"`
	Tries  tries     `json:"tries,omitzero"`
	Outage outage    `json:"outage,omitzero"`
	// Directory says whether it may hold work that the host lacks.
	Directory directory `json:"directory,omitzero"`
	// Reported is ready or waiting, from such a report until a person speaks.
	Reported ticket.Status `json:"reported,omitzero"`
	// Question is what the worker has asked, until a person speaks.
	Question string `json:"question,omitzero"`

	Branch Branch `json:"branch,omitzero"`
	// Drafts are the lessons that people have yet to hear of, or that wait for the merge.
	Drafts []Draft `json:"drafts,omitzero"`
	// Forked reports that the ticket has been on a fork's pull request. It stays so,
	// since the fork's code may have left anything in the directory.
	Forked bool `json:"forked,omitzero"`
	// Recapped is the Key of the last Recap that the worker was given.
	Recapped string `json:"recapped,omitzero"`
	// IssueClosed is when the issue that asked was last closed, as far as the ticket knows.
	IssueClosed time.Time `json:"issue_closed,omitzero"`
}

// Request is the part of a ticket that never changes.
type Request struct {
	ID                      string
	Seq                     int64
	Title, Note, Repository string
	Mandate                 policy.Mandate
	Decision                string
	Created                 time.Time
}

// thread ties the ticket to a Thread.
type thread struct {
	ticket.Subscription
	Owed debt `json:"owed,omitzero"`
	// Said is the ticket's last message here, until someone speaks to it.
	Said string `json:"said,omitzero"`
	// Ref is the message that last asked here.
	Ref string `json:"ref,omitzero"`
	// People are the logins of those who have spoken here, whom a message may mention.
	People []string `json:"people,omitzero"`
	// Unlisted reports that one of them is not listed, and so may be unable to steer.
	Unlisted bool `json:"unlisted,omitzero"`
}

// debt is what the ticket owes a Thread. The weaker one sorts first.
type debt int

const (
	nothing debt = iota
	// nextResult is owed to a follow-up, and lapses if no result comes.
	nextResult
	// anAnswer is owed to an explicit request, which never meets silence.
	anAnswer
)

type workerPhase string

const (
	idle    workerPhase = ""
	queued  workerPhase = "queued"
	running workerPhase = "running"
	stuck   workerPhase = "stuck"
)

// worker is a phase and, of Queue, Turn and Block, the one that belongs to it.
type worker struct {
	Phase workerPhase `json:"phase,omitzero"`
	Queue queue       `json:"queue,omitzero"`
	Turn  turn        `json:"turn,omitzero"`
	Block block       `json:"block,omitzero"`
}

type queue struct {
	Since time.Time `json:"since"`
	// Pause is how long after Since a turn that failed is tried again.
	Pause time.Duration `json:"pause,omitzero"`
	// Hold is the budget that keeps the turn from starting.
	Hold ticket.Hold `json:"hold,omitzero"`
	// Released reports that the operator let it past the budget of proactive tickets.
	Released bool `json:"released,omitzero"`
}

type turn struct {
	Steps    int `json:"steps,omitzero"`
	Refusals int `json:"refusals,omitzero"`
}

// block is why only a person can help.
type block struct {
	Status  ticket.Status `json:"status"`
	Message string        `json:"message"`
	// Watched reports that the cause is on the pull request, so that the ticket
	// goes on by itself once it is gone.
	Watched bool `json:"watched,omitzero"`
}

// tries counts what has gone wrong since a person last spoke.
type tries struct {
	// Nudged reports that the worker was told that it had left the ticket hanging.
	Nudged bool `json:"nudged,omitzero"`
	// Crashes counts the Executor's errors in a row, and Fetches the host's
	// failed attempts to get the repository for a turn.
	Crashes int `json:"crashes,omitzero"`
	Fetches int `json:"fetches,omitzero"`
	// Timers counts those that the worker has set with no other report between.
	Timers int `json:"timers,omitzero"`
}

// outage lasts from a turn that found the model away until a model call succeeds.
type outage struct {
	Since time.Time `json:"since"`
	// Cause and Fix are for the operator. Cause is empty once another worker has
	// found the model to be back.
	Cause string `json:"cause,omitzero"`
	Fix   string `json:"fix,omitzero"`
	// Told reports that the asker has heard of it.
	Told bool `json:"told,omitzero"`
}

// Branch is a ticket's branch and pull request.
type Branch struct {
	// Name is the only branch that the ticket pushes to. Without one, the next
	// turn starts a new branch, and the rest describes the last.
	Name string `json:"name,omitzero"`
	// Series counts the branches that the ticket has finished with.
	Series int `json:"series,omitzero"`
	// Base is the branch to merge into, and BaseCommit its head when last taken.
	Base       string `json:"base,omitzero"`
	BaseCommit string `json:"base_commit,omitzero"`
	// Foreign reports that the branch and pull request are a person's.
	Foreign bool `json:"foreign,omitzero"`
	// Public reports that anyone can read the repository.
	Public bool `json:"public,omitzero"`
	// Head is the branch as the host knows it: where it started, or what was
	// last pushed or found there. From is the same point in the worker's own
	// history, which differs once the host or a person has moved the branch.
	Head string `json:"head,omitzero"`
	From string `json:"from,omitzero"`
	// Kept is the newest commit that someone else put on the branch. Every
	// push must contain it.
	Kept string `json:"kept,omitzero"`
	// Former are the heads that the branch had before someone else moved it.
	// What they took off the branch is never pushed again.
	Former []string `json:"former,omitzero"`
	// Pushed reports that the branch exists on the remote, and Pushes counts
	// the times that the worker's commits went there.
	Pushed bool `json:"pushed,omitzero"`
	Pushes int  `json:"pushes,omitzero"`
	// Attempt is the push that was last begun, until it is known to have landed.
	Attempt Attempt `json:"attempt,omitzero"`
	// Patched is the commit that was last sent as a patch, and Undone the last
	// one that only reverted a proposal. Neither has anything left to deliver.
	Patched string `json:"patched,omitzero"`
	Undone  string `json:"undone,omitzero"`

	Phase  Phase  `json:"phase,omitzero"`
	Pull   Pull   `json:"pull,omitzero"`
	Result result `json:"result,omitzero"`
	Repair repair `json:"repair,omitzero"`
	Poll   Poll   `json:"poll,omitzero"`
}

// Attempt is a push. It is stored before it is made, so that after a crash or
// a lost answer the host knows its own commit on the remote from a person's.
type Attempt struct {
	// Commit is what is pushed: the worker's commit Proposed, if there is one,
	// with trailers for the first Credited reviewers.
	Commit   string `json:"commit"`
	Proposed string `json:"proposed,omitzero"`
	Credited int    `json:"credited,omitzero"`
}

// Phase is how far the commits have come, and the data of that phase alone.
type Phase struct {
	Name ticket.Phase `json:"name,omitzero"`
	// Since is when the phase began or the pull request last changed.
	Since time.Time `json:"since,omitzero"`
	// Proposal belongs to Pushing.
	Proposal Proposal `json:"proposal,omitzero"`
	// Marked reports that Confirming or InReview began by marking the draft
	// ready, and that the host has yet to see whether that starts checks.
	Marked bool `json:"marked,omitzero"`
	// Straggling is since when Checking or Confirming has waited only for stragglers.
	Straggling time.Time `json:"straggling,omitzero"`
	// Edited reports that the host changed the title or body at Since.
	Edited bool `json:"edited,omitzero"`
	// Bounced reports that Fixing began because the branch moved under a proposal.
	Bounced bool `json:"bounced,omitzero"`
	// Outcome is how the ticket ends after Closing.
	Outcome ticket.End `json:"outcome,omitzero"`
}

// Proposal is what waits to be pushed.
type Proposal struct {
	// Commit is the worker's. It is empty when the push only adds credit, or
	// when all that is left is to open the pull request or look at it again.
	Commit string `json:"commit,omitzero"`
	// Before and Result are what comes back if the worker withdraws Commit.
	Before ticket.Phase `json:"before,omitzero"`
	Result string       `json:"result,omitzero"`
	// Delayed reports that the push has failed or was held. The worker's next
	// turn then comes first, since people may have changed their minds.
	Delayed bool `json:"delayed,omitzero"`
	// Doubted reports that a turn has begun since. Commit is not pushed until
	// the worker stands by it.
	Doubted bool        `json:"doubted,omitzero"`
	Hold    ticket.Hold `json:"hold,omitzero"`
	// Released reports that the operator let this push pass its Hold.
	Released bool `json:"released,omitzero"`
}

// Pull is what the host keeps of a pull request.
type Pull struct {
	// Thread is zero until the pull request exists. Key is the delivery key in its body.
	Thread    source.Thread `json:"thread,omitzero"`
	Key       string        `json:"key,omitzero"`
	Title     string        `json:"title,omitzero"`
	Body      string        `json:"body,omitzero"`
	Readied   bool          `json:"readied,omitzero"`
	Announced bool          `json:"announced,omitzero"`
	// Origin is the Thread that the body refers to, if another ticket opened it.
	Origin source.Thread `json:"origin,omitzero"`
	// Next waits to replace Title and Body, but for what people have Edited.
	Next   Description  `json:"next,omitzero"`
	Edited pulls.Edited `json:"edited,omitzero"`
	// FailOnBase names the checks that the worker was told fail on the base too.
	FailOnBase []string `json:"fail_on_base,omitzero"`
	// Inherited reports that people reopened it or asked for more work on it
	// after its ticket had ended, so the host never closes it.
	Inherited bool `json:"inherited,omitzero"`
	// Checks names those that had finished when the host last acted on them.
	// They are expected on the next push too.
	Checks   []string  `json:"checks,omitzero"`
	Merge    Merge     `json:"merge,omitzero"`
	Findings []finding `json:"findings,omitzero"`
	// Reviewers are the people whose reviews the worker has read. The first
	// Credited of them have their trailers.
	Reviewers []source.Actor `json:"reviewers,omitzero"`
	Credited  int            `json:"credited,omitzero"`
	// Wanted are the logins to ask for a review when the draft is marked ready.
	Wanted []string `json:"wanted,omitzero"`
}

// Merge is the state of the host's own auto-merge.
type Merge string

// The states of auto-merge.
const (
	MergeOff Merge = ""
	// MergeOn is stored before the Forge is asked, so it means "may be on".
	MergeOn Merge = "on"
	// MergeDeclined means that a person turned it off, or that the Forge
	// refuses it. It stays off until the next push.
	MergeDeclined Merge = "declined"
)

// result is the message that goes out when checks pass.
type result struct {
	Text string `json:"text,omitzero"`
	// Askers are the Threads where the worker has read a person's word since
	// it wrote Text. The empty key is the operator.
	Askers []source.ThreadKey `json:"askers,omitzero"`
}

// repair is what has been tried since the pull request was last green.
type repair struct {
	// Fixes counts the times that failing checks or conflicts went to the worker.
	Fixes int `json:"fixes,omitzero"`
	// GaveUp is the worker's reason for leaving a fix undone. The host then asks
	// for no other until a person speaks or the checks pass.
	GaveUp string `json:"gave_up,omitzero"`
	// Optional reports that the worker was last sent only checks that fail on the base too.
	Optional bool `json:"optional,omitzero"`
	// Conflict is the head at which the worker was last told of a conflict.
	Conflict string `json:"conflict,omitzero"`
}

// Poll is what [Next] needs to time the host's next call to the remote.
type Poll struct {
	// At is when the last one ended.
	At time.Time `json:"at,omitzero"`
	// Hints counts the reasons for another one at once.
	Hints int `json:"hints,omitzero"`
	// Failures counts those that failed in a row, and Pause follows the last.
	Failures int           `json:"failures,omitzero"`
	Pause    time.Duration `json:"pause,omitzero"`
}

// Open reports whether there is a pull request that the ticket still follows.
func (b Branch) Open() bool { return b.Pull.Thread.ID != "" && b.Phase.Name != "" }

// Proposed returns the worker's commit that waits to be pushed, if there is one.
func (b Branch) Proposed() string { return b.Phase.Proposal.Commit }

func (b Branch) link() string {
	if !b.Open() {
		return ""
	}
	return b.Pull.Thread.URL
}
