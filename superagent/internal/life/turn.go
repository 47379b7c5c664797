package life

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/notice"
)

const (
	// MaxRetries is how often a passing failure is retried before it counts.
	MaxRetries = 3
	// maxFetchRetries is how often the host tries again to fetch a ticket's
	// repository: about twenty minutes' worth. No worker has run, so it costs
	// nothing, and a short outage of the forge shouldn't cost every asker a message.
	maxFetchRetries = 12
	// OutagePatience is how long an asker waits before being told that the model
	// can't be reached.
	OutagePatience = 10 * time.Minute
	// OutagePause is the shortest pause between two tries during an outage, in
	// multiples of Timing.RetryDelay.
	OutagePause = 10
)

const interruptedNotice = notice.Interrupted

// Failure is an error as plain values, free of secrets.
type Failure struct {
	// Error is its message, and Explanation that along with its Fix.
	Error, Fix, Explanation string
	Permanent               bool
	// Outage reports that it is the model provider's, and no fault of the turn.
	Outage bool
	// Credential reports that a service refused the host's, which is waited out.
	Credential bool
	RetryAfter time.Duration
}

// cause returns the error as a short sentence that can be put in a Message.
func (f Failure) cause() string {
	text := source.Clip(strings.Join(strings.Fields(f.Error), " "), 300)
	return code(text) + "."
}

func code(text string) string { return "`" + strings.ReplaceAll(text, "`", "'") + "`" }

// enqueue has the worker wait for a slot, after a pause.
func (s *step) enqueue(pause time.Duration) {
	s.Worker = worker{Phase: queued, Queue: queue{Since: s.Now, Pause: pause}}
}

// Begun starts a turn, unless a budget holds it or the Survey ends the ticket.
type Begun struct {
	// Survey is nil for a ticket without a repository.
	Survey *Survey
}

func (e Begun) apply(s *step) error {
	if !s.mayStart() || s.holdTurn() {
		return nil
	}
	if e.Survey != nil {
		s.checkOut(*e.Survey)
		s.recap(e.Survey.Recap)
	}
	if !s.live() {
		return nil
	}
	if s.unasked() && s.Turns == 0 {
		s.emit(CountProactive{})
	}
	if p := &s.Branch.Phase.Proposal; p.Commit != "" && !p.Doubted {
		p.Doubted = true
		s.inform("The commits of your last ready report have not been pushed. Report ready to have your branch pushed as it then is, or dropped to withdraw them.")
	}
	if !s.Parked.IsZero() { // its directory is open already
		s.Directory = cmp.Or(s.Directory, inUse)
	}
	s.recallTimer()
	s.Turns++
	s.Worker = worker{Phase: running}
	s.Parked = time.Time{}
	s.Tries.Fetches = 0
	s.Inbox.Began = s.Inbox.Newest
	s.handOver()
	if s.Outage.Cause == "" { // a long outage would fill the timeline
		s.note("Turn %d began.", s.Turns)
	}
	return nil
}

// FetchFailed says that a turn could not begin, for want of its repository.
type FetchFailed struct{ Failure Failure }

func (e FetchFailed) apply(s *step) error {
	if e.Failure.Credential {
		s.Tries.Fetches = min(s.Tries.Fetches, maxFetchRetries-1)
	}
	switch {
	case s.Worker.Queue.Hold != "":
		s.Worker.Queue.Since = s.Now // the hold is looked at again in its own time
	case s.Worker.Phase == queued:
		s.fail(e.Failure, &s.Tries.Fetches, maxFetchRetries, fmt.Sprintf(s.Words.Unreachable, e.Failure.cause()))
	}
	return nil
}

// fail queues the worker again, until count is over the limit. Then it says text.
func (s *step) fail(f Failure, count *int, limit int, text string) {
	s.note("The worker failed: %s", f.Explanation)
	if *count < limit && !f.Permanent {
		s.enqueue(s.Timing.Backoff(*count, f))
		*count++
		return
	}
	s.halt(block{Status: ticket.Failed, Message: f.Explanation}, text)
}

// Returned says that the Executor has returned.
type Returned struct {
	// Failure is nil if it had no error, or if it Reported before it had one.
	Failure  *Failure
	Reported bool
	Unheeded Unheeded
}

func (e Returned) apply(s *step) error {
	parked := !s.Parked.IsZero()
	s.Parked = time.Time{}
	switch {
	case s.Worker.Phase == running && e.Failure == nil:
		s.takeAll()
		s.closeTurn(e.Reported, e.Unheeded)
	case s.Worker.Phase == running && e.Failure.Outage:
		s.awaitModel(*e.Failure)
	case s.Worker.Phase == running:
		s.inform(interruptedNotice)
		// The cause may name hosts and paths, so only the operator sees it.
		s.fail(*e.Failure, &s.Tries.Crashes, MaxRetries, s.Words.Failed)
	case e.Failure == nil:
		s.remind(e.Reported, e.Unheeded)
	case parked:
		s.prompt(aJob, interruptedNotice)
	}
	return nil
}

// Parked says that the Executor has given up its slot, to wait for its background jobs.
type Parked struct {
	Reported bool
	Unheeded Unheeded
}

func (e Parked) apply(s *step) error {
	if s.isStuck() {
		return ticket.ErrHalted
	}
	s.Parked = s.Now
	if s.Worker.Phase == running {
		s.takeAll()
		s.closeTurn(e.Reported, e.Unheeded)
	}
	return nil
}

// closeTurn ends a turn that has run its course, with or without a Report.
func (s *step) closeTurn(reported bool, unheeded Unheeded) {
	b := &s.Branch
	if s.Worker.Phase == running {
		s.Worker = worker{}
	}
	s.reachModel()
	s.Outage = outage{}
	s.Tries.Crashes = 0
	s.Resumed = resumption{}
	s.Inbox.Askers = nil
	if b.Proposed() == "" {
		b.From = b.Head // the directory has been brought into step
	}
	if s.Inbox.has(fromPerson) {
		s.freshStart() // they spoke before the worker's last word, and may have answered it
	}
	s.remind(reported, unheeded)
	switch b.Phase.Name {
	case ticket.Checking, ticket.Confirming, ticket.InReview:
		if b.Pull.Credited < len(b.Pull.Reviewers) {
			s.propose("")
		}
	}
	if b.Phase.Name == ticket.Pushing && !b.Phase.Proposal.Doubted {
		s.Tries.Nudged = false
	}
	s.hint()
}

// nudge tells a worker, once, that it has left the ticket with nothing to wait for.
func (s *step) nudge() {
	if s.Tries.Nudged {
		s.halt(block{Status: ticket.Failed}, s.Words.Hanging)
		return
	}
	s.Tries.Nudged = true
	s.note("The turn ended with nothing outstanding, so the worker was nudged.")
	s.prompt(theHost, "Your turn ended with no job, question or pull request to wait for, so nobody has heard from you. Finish the work, then call report with ready, question, blocked or dropped.")
}

// remind keeps a pull request in review from hiding that a follow-up went
// unanswered: the turn ended with no report, or passed over an explicit request.
func (s *step) remind(reported bool, unheeded Unheeded) {
	passedOver := func(t *thread) bool { return t.Owed == nextResult && unheeded.has(t) }
	unanswered := func(t *thread) bool { return t.Owed == nextResult && !reported || passedOver(t) }
	switch {
	case s.Branch.Phase.Name != ticket.InReview || !s.resting():
	case s.Tries.Nudged:
		s.excuse(deliver.Result, "", passedOver)
	case slices.ContainsFunc(s.owed(), unanswered):
		s.Tries.Nudged = true
		s.note("The turn left a follow-up unanswered, so the worker was nudged.")
		s.prompt(theHost, "Whoever sent the last follow-up has not heard from you. Call report with ready and your answer, or with dropped if none is needed.")
	}
}

// cutShort ends a running turn, and leaves the ticket for a person.
func (s *step) cutShort(why string) {
	s.takeAll()
	s.halt(block{Status: ticket.Blocked}, why)
	s.closeTurn(false, nil)
}

// Looped says that a running worker keeps repeating some calls. It gets the
// Warning first, and is stopped if it does so Again.
type Looped struct {
	Calls   []string
	Warning string
	Again   bool
}

func (e Looped) apply(s *step) error {
	calls := code(e.Calls[0])
	if len(e.Calls) > 1 {
		calls += ", …"
	}
	if e.Again {
		s.cutShort(fmt.Sprintf(s.Words.Loop, calls))
		return nil
	}
	s.note("The worker was warned that it keeps repeating %s.", calls)
	s.inform(e.Warning)
	return nil
}

// Restarted says that a new engine has taken over. The last one's processes are
// gone, and budgets may have been raised.
type Restarted struct{}

func (Restarted) apply(s *step) error {
	s.reconsider()
	if s.Branch.Poll.Failures > 0 { // a credential may have been replaced
		s.hint()
	}
	if s.Tries.Fetches > 0 {
		s.Worker.Queue.Pause = 0
	}
	if s.Worker.Phase != running && s.Parked.IsZero() {
		return nil
	}
	waker := aJob
	if s.Worker.Phase == running {
		s.Worker = worker{}
		waker = theHost
	}
	s.Parked = time.Time{}
	s.note("The worker was interrupted by a restart.")
	s.prompt(waker, interruptedNotice)
	return nil
}

// awaitModel queues a worker whose turn ended in an outage.
func (s *step) awaitModel(f Failure) {
	if s.Outage.Since.IsZero() {
		s.Outage.Since = s.Now
		s.note("Waiting for the model: %s", f.Error)
		s.inform(interruptedNotice)
	}
	s.Outage.Cause = f.Error
	s.Outage.Fix = f.Fix
	s.enqueue(max(f.RetryAfter, OutagePause*s.Timing.RetryDelay))
}

// reachModel notes that the worker has had an answer from its model.
func (s *step) reachModel() {
	if !s.Outage.Since.IsZero() {
		s.Outage = outage{Told: s.Outage.Told}
		s.note("The model is back.")
	}
}

// ModelBack says that another ticket's worker has reached the model again.
type ModelBack struct{}

func (ModelBack) apply(s *step) error {
	s.Outage.Cause = ""
	return nil
}

// Alarmed says that the Alarm of [Next] has come.
type Alarmed struct{}

func (Alarmed) apply(s *step) error {
	s.ringTimer()
	if s.reachedTime(s.jobsDeadline(s.Timing)) {
		s.Parked = time.Time{}
		s.emit(KillJobs{})
		s.note("Waiting: its background jobs were killed after %s.", s.Timing.JobTime)
		s.prompt(aJob, fmt.Sprintf("Background jobs that still ran %s after your turn ended were killed.", s.Timing.JobTime))
		if s.Reported == "" {
			s.Reported = ticket.Waiting
		}
	}
	if s.reachedTime(s.outageDeadline()) {
		s.Outage.Told = true
		s.tell(s.asker(), deliver.Message{Kind: deliver.Notice, Text: s.Words.Outage})
	}
	return nil
}

func (s *step) reachedTime(t time.Time) bool { return !t.IsZero() && !s.Now.Before(t) }
