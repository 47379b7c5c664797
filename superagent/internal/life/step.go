package life

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Event is something that has happened to a ticket.
type Event interface {
	apply(s *step) error
}

// Env is the world at the moment of an Event.
type Env struct {
	Now     time.Time
	Policy  policy.Policy
	Words   *Sentences
	Budgets Budgets
	Timing  Timing
	// BranchPrefix starts the name of every branch that the agent makes.
	BranchPrefix string
	// Retention is how long an ended ticket keeps its transcript, or negative for ever.
	Retention time.Duration
	// Today is what all tickets have used in the last day, and ProactiveToday
	// how many started that nobody asked for.
	Today          eval.Usage
	ProactiveToday int
}

// Effect is something for the caller of [Step] to store or to do.
type Effect interface{ effect() }

type (
	// Note is a line for the ticket's timeline.
	Note struct{ Text string }
	// Post is a new Input for the worker.
	Post struct{ Input ticket.Input }
	// MarkRead says that the worker has an Input, or no longer needs it.
	MarkRead struct{ Seq int64 }
	// Say is a Message to send, as far as the attention rules allow its Draft.
	Say struct {
		Message deliver.Message
		Draft   deliver.Draft
		// Caveat is the host's own, and follows whatever the rules leave of the text.
		Caveat string
	}
	// Withhold is a Message for the ledger alone.
	Withhold struct {
		Message   deliver.Message
		Objection deliver.Objection
	}
	// ReactDone marks a message whose work is over.
	ReactDone struct {
		Thread source.Thread
		Ref    string
	}
	// CountMerge adds one to the day's merges.
	CountMerge struct{}
	// CountProactive adds one to the day's proactive tickets.
	CountProactive struct{}
	// Learn is what marking a draft ready was seen to do in the repository.
	Learn struct{ Habit deliver.Habit }
	// KillJobs ends the background jobs of a parked Executor.
	KillJobs struct{}
	// Finish says that the ticket has ended. The caller ends its worker, has the
	// unread follow-ups evaluated, and reports on that with [HandedBack].
	Finish struct{ How ticket.End }
)

func (Note) effect()           {}
func (Post) effect()           {}
func (MarkRead) effect()       {}
func (Say) effect()            {}
func (Withhold) effect()       {}
func (ReactDone) effect()      {}
func (CountMerge) effect()     {}
func (CountProactive) effect() {}
func (Learn) effect()          {}
func (KillJobs) effect()       {}
func (Finish) effect()         {}

var (
	// ErrEnded is returned for an Event that only a live ticket takes.
	ErrEnded = errors.New("the ticket has ended")
	// ErrNotAllowed is returned for an Event that doesn't fit the ticket's state.
	ErrNotAllowed = errors.New("not allowed")
)

// step is one call of Step.
type step struct {
	*record
	Env
	effects []Effect
}

// Step applies an Event. An error is for whoever caused the Event, such as a
// ticket.Refusal for the worker. The State and the effects hold all the same.
func Step(state *State, env Env, event Event) ([]Effect, error) {
	s := &step{record: &state.record, Env: env}
	switch event.(type) {
	case Heard, Overspoke, Stopped, Retried, Answered, HandedBack, Succeeded, Spent, Recorded, Remarked, Forgotten, Outdated, PullOpened, MergeChanged, DeliveryFailed:
	default:
		if !s.live() {
			return nil, ErrEnded
		}
	}
	err := event.apply(s)
	if s.live() {
		s.settle()
	}
	return s.effects, err
}

// settle ends every step, so that no Event can leave a live ticket with
// nothing to wait for, or anyone waiting for a result that isn't coming.
func (s *step) settle() {
	if s.resting() {
		switch phase := s.Branch.Phase; {
		case phase.Name == ticket.InReview:
			s.settleDebts()
		case s.mayLeaveFix():
			s.awaitChecks()
		case phase.Name == "", phase.Name == ticket.Fixing, phase.Proposal.Doubted:
			s.nudge()
		}
	}
	if s.Worker.Phase == idle && s.woken() {
		s.enqueue(0)
	}
}

// resting reports whether the worker has nothing to do, and has asked nothing of anyone.
func (r *record) resting() bool {
	return r.Worker.Phase == idle && !r.busy() && r.Question == ""
}

// busy reports whether the worker is in a turn, or has another one coming.
func (r *record) busy() bool {
	return r.Worker.Phase == queued || r.Worker.Phase == running || !r.Parked.IsZero() || !r.Timer.IsZero() || r.Worker.Phase == idle && r.woken()
}

func (r *record) live() bool { return r.End == "" }

func (r *record) resumable() bool {
	return !r.live() && r.End != ticket.Stopped && r.End != ticket.Revoked && r.Lineage.Successor == ""
}

func (r *record) isStuck() bool { return r.Worker.Phase == stuck }

// unasked reports whether the ticket is proactive, and nobody has asked for it since.
func (r *record) unasked() bool { return r.Mandate.Strength == policy.Inferred && !r.Wanted }

func (s *step) emit(e Effect) { s.effects = append(s.effects, e) }

func (s *step) note(format string, args ...any) {
	s.Updated = s.Now
	s.emit(Note{fmt.Sprintf(format, args...)})
}

// Remarked adds a line to the timeline.
type Remarked struct{ Text string }

func (e Remarked) apply(s *step) error {
	s.note("%s", e.Text)
	return nil
}

// Opened begins a ticket's life.
type Opened struct {
	Request Request
	// Reason is the router's.
	Reason string
	// History is the asking Thread as it read when the request was made.
	History []source.Post
	// Parts are the titles of all the tickets that the request became.
	Parts []string
	// Predecessor, if there is one, is the ticket to take over from.
	Predecessor *State
}

// MaxHistory is how many bytes of a Thread a worker is given at once.
const MaxHistory = 96 << 10

func (e Opened) apply(s *step) error {
	s.Request = e.Request
	m := s.Mandate
	if e.Predecessor != nil {
		s.succeed(&e.Predecessor.record)
	}
	asked := s.subscribe(m.Thread, false)
	asked.Ref = m.Ref
	asked.Owed = nextResult
	if m.Strength == policy.Explicit {
		asked.Owed = anAnswer
	}
	s.keepPrivate(m.Thread, source.Post{Actor: m.Sender, Text: m.Request})
	s.keepPrivate(m.Thread, e.History...)
	s.meet(asked, m.Sender)
	for _, post := range e.History {
		if post.Actor.Kind == source.Person {
			s.meet(asked, post.Actor)
		}
	}
	s.note("Opened on the %s request of %s: %s", m.Strength, m.Sender, e.Reason)
	if len(e.History) > 0 {
		s.post(ticket.Input{Kind: ticket.History, Thread: m.Thread.Key(), Text: source.Render(e.History, MaxHistory)}, nobody)
	}
	if len(e.Parts) > 1 {
		s.inform(fmt.Sprintf("The request was split into these parts: %q. Yours is %q; the host sees to the rest.", e.Parts, s.Title))
	}
	s.enqueue(0)
	return nil
}

// including returns list with v in it.
func including[T comparable](list []T, v T) []T {
	if slices.Contains(list, v) {
		return list
	}
	return append(list, v)
}
