package ticket

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/superagent/superagent/eval"
)

// Executor does a ticket's work. It is called for many tickets at once, and
// never twice at once for one. It may also implement [Checker] and [Cleaner].
type Executor interface {
	// Run works one turn, which normally ends with an accepted [Report]. If
	// background jobs remain, it calls [Host.Wait] and works the next turn too.
	//
	// When ctx ends, Run stops every process that it started, then returns. The
	// cause is [ErrHalted] except at shutdown, which a remote worker may outlive.
	// It returns an error from the Host as it is. One that wraps eval.ErrOutage
	// has the ticket wait for the model. Other errors are retried three times,
	// unless marked with source.Permanent, and then fail the ticket.
	Run(ctx context.Context, a Assignment, h Host) error
}

// ExecutorFunc adapts a function to [Executor].
type ExecutorFunc func(ctx context.Context, a Assignment, h Host) error

// Run calls f.
func (f ExecutorFunc) Run(ctx context.Context, a Assignment, h Host) error { return f(ctx, a, h) }

// Checker is an Executor that can tell whether it is able to work at all.
// It is asked at the start, and after a Run has failed. While Check fails, tickets
// stay queued and the operator is shown the error.
type Checker interface {
	Check(ctx context.Context) error
}

// Cleaner is an Executor that keeps a directory for each ticket.
type Cleaner interface {
	// Discard frees an ended ticket's directory, so that its next Run starts
	// from a new one. pushed is the last of the worker's commits that the host
	// holds. If the directory has work beyond it, Discard keeps everything and
	// returns [ErrUnpushed]. A missing directory is no error.
	Discard(ctx context.Context, ticket, pushed string) error
}

// Errors that callers branch on.
var (
	// ErrHalted is returned by a Host once the turn may not go on: the ticket
	// was stopped, a budget was reached, or this worker was replaced.
	ErrHalted = errors.New("the host ended this turn")
	// ErrUnpushed is returned by [Cleaner.Discard].
	ErrUnpushed = errors.New("the directory holds work that was never pushed")
)

// Refusal is a Host's answer to something that its rules don't allow. Its text
// is written for the model, which can try again.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refuse returns a [Refusal].
func Refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Host is all that a worker can do outside its directory. Every argument and
// result survives JSON, so a Host can be served over a network. It is safe for
// concurrent use, and valid until Run returns.
type Host interface {
	// Report tells the host where the work stands. It returns a [Refusal] if
	// the Report breaks a rule. Any accepted status but Progress ends the turn.
	Report(ctx context.Context, r Report) error
	// Do performs one of the host's other tools, and returns text for the
	// model or a [Refusal].
	Do(ctx context.Context, a Action) (string, error)
	// Inputs returns the Inputs that this Run has not been handed yet, except
	// [Context], which waits for the next turn. Call it before each step. An
	// Input counts as read once an [Entry] names it, a Report is accepted or Run
	// returns nil; until then a later Run gets it again.
	Inputs(ctx context.Context) ([]Input, error)
	// Spend counts one model call against the budgets. It returns [ErrHalted]
	// when no further call may be made; this one is still counted.
	Spend(ctx context.Context, u eval.Usage) error
	// Record appends to the ticket's transcript, durably and all at once.
	Record(ctx context.Context, entries ...Entry) error
	// Transcript returns the entries from the last Checkpoint on.
	Transcript(ctx context.Context) ([]Entry, error)
	// Notify queues a Notice that wakes the worker, as when a job ends.
	Notify(ctx context.Context, text string) error
	// Wait ends the turn with background jobs still running. It gives up the
	// slot, blocks until the worker is woken and has one again, and returns the
	// next turn. If the jobs' time runs out first, Run's context ends.
	Wait(ctx context.Context) (Assignment, error)
}

// Status is the kind of a Report.
type Status string

// The statuses.
const (
	Progress Status = "progress" // the turn goes on; sent only as the answer to a follow-up
	Waiting  Status = "waiting"  // internal; a job or a pull request is outstanding
	Question Status = "question" // one question; the ticket waits for the answer
	Ready    Status = "ready"    // commits to deliver or, without any, the answer
	Blocked  Status = "blocked"  // a person must do something
	Failed   Status = "failed"   // likewise, and the work went wrong
	Dropped  Status = "dropped"  // nothing needs doing
	Reviewed Status = "reviewed" // a code review of the pull request that asked
)

// Report is a worker's account of its turn.
type Report struct {
	Status Status `json:"status"`
	// Message is what people read.
	Message string `json:"message,omitempty"`
	// Title and Body are the pull request's.
	Title string `json:"title,omitempty"`
	Body  string `json:"body,omitempty"`
	// Base is the branch that the commits are for, if not the Checkout's. It can
	// change only until the first push.
	Base string `json:"base,omitempty"`
	// Notes stay internal.
	Notes string `json:"notes,omitempty"`
	// Reviewers are logins to ask for a review of the pull request. The Report is
	// refused unless a listed person has named each.
	Reviewers []string `json:"reviewers,omitempty"`
	// Findings belong to Reviewed, whose summary is the Message.
	Findings []Finding `json:"findings,omitempty"`
	// After, with Waiting, has the worker woken that much later, such as "2h" or "3d".
	After string `json:"after,omitempty"`
	// Bundle is the path, on the host, of a git bundle whose HEAD is the work.
	// The workspace sets it for Ready when there are new commits; a model can't.
	Bundle string `json:"-"`
}

// Role says what an Entry is.
type Role string

// The roles.
const (
	RoleInput     Role = "input"     // something that the worker was told
	RoleAssistant Role = "assistant" // what the model said, and the tools it called
	RoleTool      Role = "tool"      // a tool's result
	RoleSummary   Role = "summary"   // earlier entries, condensed
	RoleHost      Role = "host"      // the ticket's timeline; never part of Host.Transcript
	RoleNote      Role = "note"      // for Host.Record: a sentence to put on the timeline
)

// Entry is one item of a ticket's transcript.
type Entry struct {
	// Ticket, Seq and Time are filled in by the host.
	Ticket string    `json:"ticket,omitempty"`
	Seq    int64     `json:"seq,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	Role   Role      `json:"role"`
	// Tool names the tool, for RoleTool. A RoleNote with the Tool "set-up" says in its
	// State, true or false, whether the repository's set-up works. While it doesn't,
	// the operator has a problem.
	Tool string `json:"tool,omitempty"`
	// Call is, for RoleTool, the tool's name and arguments. The host looks for
	// loops in calls and their results. Without Call, it goes by the Text of the
	// RoleAssistant Entry before. Neither Call nor Waiting is stored.
	Call string `json:"call,omitempty"`
	// Waiting marks a result that says only that a job still runs. Waiting is no loop.
	Waiting bool `json:"waiting,omitempty"`
	// Text is what a person reading the transcript sees.
	Text string `json:"text"`
	// Input is the Seq of the Input that this Entry records as read.
	Input int64 `json:"input,omitempty"`
	// Checkpoint marks an Entry that makes all before it unnecessary.
	Checkpoint bool `json:"checkpoint,omitempty"`
	// State is the Executor's own, for rebuilding its conversation.
	State json.RawMessage `json:"state,omitempty"`
}
