package temporal

import (
	"errors"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/transfer"
	"github.com/superagent/superagent/ticket/workspace"
)

// The endpoint's paths. Each takes a POST, and all but the first two a lease.
const (
	pathStale   = "/v2/stale"
	pathClaim   = "/v2/claim"
	pathCall    = "/v2/call"
	pathRelease = "/v2/release"
	pathRefs    = "/v2/refs"
	pathPack    = "/v2/pack"
	pathLFS     = "/v2/lfs"
	pathWork    = "/v2/work"
	pathSave    = "/v2/save"
	pathRestore = "/v2/restore"

	ticketHeader = "Superagent-Ticket"
	leaseHeader  = "Superagent-Lease"
)

// Limits on what a node sends, in bytes.
const (
	maxMessage    = 64 << 20
	maxCheckpoint = transfer.MaxCheckpoint + 1<<20
	maxWork       = 11 * workspace.DefaultMaxBundle // a bundle, and its Git LFS objects
)

var (
	// errReplaced answers a node whose lease has passed to another, or has ended.
	errReplaced = errors.New("this node no longer holds the ticket")
	// errNotYet answers a node that is to ask again, as while the daemon restarts.
	errNotYet = errors.New("the daemon can't act for the ticket yet")
)

// job is all that workflow history holds.
type job struct {
	Ticket string `json:"ticket"`
	// Run names one call of Executor.Run, and those that take over its lease.
	Run string `json:"run"`
	// Home is the task queue of the node that has the ticket's directory.
	Home    string        `json:"home,omitempty"`
	Timeout time.Duration `json:"timeout"`
}

// claim asks for the lease on a job.
type claim struct {
	job
	// Token is the attempt's, by which Temporal tells whether it is the current one.
	Token []byte `json:"token"`
	// Nonce is the same only in a claim that is sent again.
	Nonce string `json:"nonce"`
	// Node is the node's name, and Queue its own task queue.
	Node  string `json:"node"`
	Queue string `json:"queue"`
}

// grant answers a claim.
type grant struct {
	Lease string `json:"lease"`
	// Previous is the lease before this one, whose directory alone is current.
	Previous string `json:"previous,omitempty"`
	// Interrupted reports that another lease began this turn.
	Interrupted bool              `json:"interrupted,omitempty"`
	Assignment  ticket.Assignment `json:"assignment"`
	Checkpoint  *checkpoint       `json:"checkpoint,omitempty"`
	// Behind reports that the last directory had work that could not be saved.
	Behind bool `json:"behind,omitempty"`
}

// continues reports whether the directory that a node last used under the lease
// mark is the one to go on with. A daemon that has lost its shelf has no better.
func (g grant) continues(mark string) bool {
	if g.Previous == "" {
		return g.Checkpoint == nil && fromAnotherShelf(mark, g.Lease)
	}
	return mark == g.Previous
}

// checkpoint describes a saved directory. It is the first line of its file.
type checkpoint struct {
	transfer.Contents
	// Seq counts a lease's checkpoints from 1.
	Seq int64 `json:"seq"`
	// Needs are the commits of the mirror that it builds on.
	Needs []string `json:"needs,omitempty"`
	// Behind comes with no content: the directory has work that can't be saved.
	Behind bool `json:"behind,omitempty"`
}

// release gives a lease back.
type release struct {
	// Abandoned leaves the turn to another attempt. Otherwise Failure is the
	// worker's result.
	Abandoned bool     `json:"abandoned,omitempty"`
	Failure   *failure `json:"failure,omitempty"`
}

// method names a method of ticket.Host.
type method string

const (
	methodReport     method = "report"
	methodDo         method = "do"
	methodInputs     method = "inputs"
	methodSpend      method = "spend"
	methodRecord     method = "record"
	methodTranscript method = "transcript"
	methodNotify     method = "notify"
	methodWait       method = "wait"
)

// call is one call of the Host. Sent again, it gets the first one's answer.
type call struct {
	// Seq counts a lease's calls from 1. No call below Floor will be sent again.
	Seq    int64  `json:"seq"`
	Floor  int64  `json:"floor"`
	Method method `json:"method"`

	Report ticket.Report `json:"report,omitzero"`
	// Work names the upload that holds the Report's bundle.
	Work    string         `json:"work,omitempty"`
	Action  ticket.Action  `json:"action,omitzero"`
	Usage   eval.Usage     `json:"usage,omitzero"`
	Entries []ticket.Entry `json:"entries,omitempty"`
	Text    string         `json:"text,omitempty"`
}

// answer is a call's result.
type answer struct {
	Failure    *failure          `json:"failure,omitempty"`
	Text       string            `json:"text,omitempty"`
	Inputs     []ticket.Input    `json:"inputs,omitempty"`
	Entries    []ticket.Entry    `json:"entries,omitempty"`
	Assignment ticket.Assignment `json:"assignment,omitzero"`
}

// wanted asks for git objects, or for the Git LFS object OID.
type wanted struct {
	Mirror string   `json:"mirror"`
	Want   []string `json:"want,omitempty"`
	Have   []string `json:"have,omitempty"`
	OID    string   `json:"oid,omitempty"`
}

// failure is an error with all that callers branch on.
type failure struct {
	Text       string        `json:"text"`
	Refusal    bool          `json:"refusal,omitempty"`
	Halted     bool          `json:"halted,omitempty"`
	Outage     bool          `json:"outage,omitempty"`
	Fault      bool          `json:"fault,omitempty"`
	Permanent  bool          `json:"permanent,omitempty"`
	RetryAfter time.Duration `json:"retry_after,omitempty"`
	Fix        string        `json:"fix,omitempty"`
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[ticket.Refusal](err); ok {
		return &failure{Text: string(refusal), Refusal: true}
	}
	f, isFault := source.FaultOf(err)
	return &failure{
		Text: err.Error(), Halted: errors.Is(err, ticket.ErrHalted), Outage: errors.Is(err, eval.ErrOutage),
		Fault: isFault, Permanent: f.Permanent, RetryAfter: f.RetryAfter, Fix: f.Fix,
	}
}

func (f *failure) err() error {
	switch {
	case f == nil:
		return nil
	case f.Refusal:
		return ticket.Refusal(f.Text)
	case f.Halted:
		return ticket.ErrHalted
	}
	err := errors.New(f.Text)
	if f.Outage {
		err = outage(f.Text)
	}
	if f.Fault {
		return &source.Fault{Err: err, Permanent: f.Permanent, RetryAfter: f.RetryAfter, Fix: f.Fix}
	}
	return err
}

// outage is an eval.ErrOutage in a node's words.
type outage string

func (o outage) Error() string { return string(o) }

func (outage) Unwrap() error { return eval.ErrOutage }
