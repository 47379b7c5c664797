package life

import (
	"time"

	"github.com/superagent/superagent/ticket"
)

// Timing is that of the engine's Config.
type Timing struct {
	AssessTimeout time.Duration
	RetryDelay    time.Duration
	ChecksAppear  time.Duration
	PullPoll      time.Duration
	JobTime       time.Duration
}

// Bounds on backoff, in multiples of Timing.RetryDelay.
const (
	longestRetry   = 300
	permanentRetry = 60
)

// Backoff returns the pause that follows a Failure, after that many earlier ones.
func (t Timing) Backoff(earlier int, f Failure) time.Duration {
	pause := min(t.RetryDelay<<min(earlier, 10), t.RetryDelay*longestRetry)
	if f.Permanent || f.Credential {
		pause = max(pause, t.RetryDelay*permanentRetry)
	}
	return max(pause, f.RetryAfter)
}

// The longest pauses between two calls, in multiples of Timing.PullPoll.
const (
	checksCeiling = 10  // while someone awaits the checks
	heldCeiling   = 30  // while a push is held
	watchCeiling  = 150 // otherwise
)

// Task is the host's own work on a ticket's branch.
type Task string

// The tasks.
const (
	Push          Task = "push"
	Look          Task = "look"
	WithdrawMerge Task = "withdraw auto-merge"
)

// Due is a ticket's next jobs. A zero time is never. A Task and a turn don't run
// at once, so of the two, whichever comes first is started.
type Due struct {
	// Turn is when the worker should get a slot.
	Turn time.Time
	// Delivery is when the host should do Task.
	Task     Task
	Delivery time.Time
	// Alarm is when the ticket should get [Alarmed].
	Alarm time.Time
}

// Any reports whether anything is due at any time.
func (d Due) Any() bool { return d != Due{} }

// Next derives the ticket's next jobs.
func Next(s *State, t Timing) Due {
	r := &s.record
	due := Due{Task: r.task(), Alarm: Earliest(Earliest(r.jobsDeadline(t), r.outageDeadline()), r.Timer)}
	if due.Task != "" {
		due.Delivery = r.deliveryTime(due.Task, t)
	}
	q := r.Worker.Queue
	switch {
	case !r.mayStart():
	case q.Hold != "":
		due.Turn = NextHour(q.Since) // when daily budgets renew
	default:
		due.Turn = q.Since.Add(q.Pause)
	}
	return due
}

// mayStart reports whether the worker's turn has only its time to wait for. The
// host first finishes what it was just asked to do, and withdraws auto-merge.
func (r *record) mayStart() bool {
	b := r.Branch
	hostFirst := r.task() == WithdrawMerge || r.task() == Push || b.Phase.Name == ticket.Closing && b.Poll.Failures == 0
	return r.Worker.Phase == queued && !ownBudget(r.Worker.Queue.Hold) && !hostFirst
}

func (r *record) task() Task {
	b := r.Branch
	p := b.Phase.Proposal
	waitsForWorker := p.Doubted || p.Delayed && r.Worker.Phase == queued
	waitsForPerson := r.isStuck() && (p.Commit != "" || !b.Open())
	switch {
	case b.Pull.Merge == MergeOn && (!r.live() || r.Worker.Phase == queued):
		return WithdrawMerge
	case !r.live(), r.Worker.Phase == running:
		return ""
	case b.Phase.Name == ticket.Pushing && !waitsForWorker && !waitsForPerson:
		return Push
	case b.Open():
		return Look
	}
	return ""
}

// deliveryTime backs off while a call fails, or while nothing changes.
func (r *record) deliveryTime(task Task, t Timing) time.Time {
	poll := r.Branch.Poll
	phase := r.Branch.Phase
	atOnce := r.Created
	switch {
	case poll.Hints > 0, poll.At.IsZero():
		return atOnce
	case poll.Failures > 0:
		return poll.At.Add(poll.Pause)
	case task == Push && phase.Proposal.Hold != "":
		return poll.At.Add(heldCeiling * t.PullPoll)
	case task != Look:
		return atOnce
	}
	pause := max(poll.At.Sub(phase.Since)/8, t.PullPoll)
	if phase.Name != ticket.Checking && phase.Name != ticket.Confirming || r.isStuck() {
		return poll.At.Add(min(pause, watchCeiling*t.PullPoll))
	}
	next := poll.At.Add(min(pause, checksCeiling*t.PullPoll))
	if appeared := phase.Since.Add(t.ChecksAppear); appeared.After(poll.At) {
		return Earliest(next, appeared)
	}
	return next
}

// jobsDeadline returns when a parked Executor's background jobs are killed.
func (r *record) jobsDeadline(t Timing) time.Time {
	if r.Parked.IsZero() {
		return time.Time{}
	}
	return r.Parked.Add(t.JobTime)
}

// outageDeadline returns when the asker is to hear that the model is away.
func (r *record) outageDeadline() time.Time {
	if !r.awaitsModel() || r.Worker.Phase != queued || r.Outage.Told || r.unasked() || r.asker().Owed == nothing {
		return time.Time{}
	}
	return r.Outage.Since.Add(OutagePatience)
}

// awaitsModel reports whether the ticket waits for nothing but the model.
func (r *record) awaitsModel() bool { return r.Outage.Cause != "" && r.hold() == "" && !r.isStuck() }

// NextHour returns the start of the hour after t's.
func NextHour(t time.Time) time.Time { return t.Truncate(time.Hour).Add(time.Hour) }

// Earliest returns the earlier time, where zero is never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
