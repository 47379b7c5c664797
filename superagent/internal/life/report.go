package life

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Reported is a running worker's Report. It is refused, once a turn, if its
// message breaks an attention rule.
type Reported struct {
	ticket.Report
	// Commit is the change that came with it, if any. Undone is set in its place
	// if that only reverts the proposal that waits to be pushed.
	Commit, Undone string
	// Onto is the base that Commit is for, if that is not the branch's.
	Onto     ticket.Snapshot
	Private  Private
	Unheeded Unheeded
	Review   CodeReview
}

// Unheeded lists the Threads whose last follow-up is an explicit request that
// the worker has been given, and that nobody else has answered or still may.
type Unheeded []source.ThreadKey

func (u Unheeded) has(t *thread) bool { return slices.Contains(u, t.key()) }

// purpose is what becomes of a ready report's message.
type purpose int

const (
	answers   purpose = iota + 1 // it is the result, and goes out now
	announces                    // it goes out when checks pass
	interim                      // it goes out now, and the earlier announcement stands
	unsaid                       // it is about a fix that nobody asked for
)

func (e Reported) apply(s *step) error {
	if guarded, err := s.guardLoss(e); guarded {
		return err
	}
	pause, err := s.timerFor(e)
	if err != nil {
		return err
	}
	if s.emptyRun(e) {
		e.Status = ticket.Dropped
	}
	reported := e.Status
	m := deliver.Message{Kind: deliver.KindOf(e.Status), Text: e.Message}
	var use purpose
	var to []*thread
	if s.mayLeaveFix() && (e.Status == ticket.Blocked || e.Status == ticket.Failed) {
		e.Status = ticket.Waiting // the announcement will name the checks
	}
	switch e.Status {
	case ticket.Reviewed:
		return s.postReview(e)
	case ticket.Waiting, ticket.Progress:
		m.Kind = deliver.Reply
		if e.Message != "" && (e.Status == ticket.Progress || pause > 0) { // an answer can't wait for a timer
			to = s.askers()
		}
	case ticket.Dropped:
		s.withdraw()
		if s.Branch.Open() { // the pull request still needs its ticket
			e.Status = ticket.Waiting
			e.Message = s.dropWithPull(e)
		}
	case ticket.Question, ticket.Blocked, ticket.Failed:
		to = []*thread{s.asker()}
	case ticket.Ready:
		if e.Commit == "" {
			s.Branch.Undone = cmp.Or(e.Undone, s.Branch.Undone)
			s.withdraw()
		}
		use, to = s.purposeOf(e)
		if use == interim {
			m.Kind = deliver.Reply
		}
	default:
		return ticket.Refuse("%q is no status. Use progress, waiting, question, ready, blocked, failed or dropped.", source.Clip(string(e.Status), 40))
	}
	if s.Worker.Turn.Refusals+1 < deliver.MaxTries {
		if objection := s.vet(e, m, to, use); objection != nil {
			s.Worker.Turn.Refusals++
			return ticket.Refuse("Not sent: %s Report again.", objection.Reason)
		}
	}

	s.note("%s", strings.TrimSpace(fmt.Sprintf("Reported %s. %s\n%s", e.Status, e.Message, e.Notes)))
	internal := (e.Status == ticket.Progress || e.Status == ticket.Waiting) && len(to) == 0 || use == unsaid && e.Message != s.Branch.Result.Text
	if internal && e.Message != "" {
		held := s.address(s.asker(), deliver.Message{Kind: deliver.Notice, Text: e.Message})
		s.emit(Withhold{held, *deliver.Object(deliver.Draft{})})
	}
	for _, login := range e.Reviewers {
		s.Branch.Pull.Wanted = including(s.Branch.Pull.Wanted, login)
	}
	if e.Status == ticket.Progress {
		s.answerNow(to, e.Message)
		return nil
	}
	s.takeAll()
	s.keepTimer(reported, pause)
	switch e.Status {
	case ticket.Waiting:
		s.answerNow(to, e.Message)
		s.Reported = ticket.Waiting
		s.Branch.Phase.Proposal.Doubted = false
		return nil // whether jobs remain is known only when the Executor says
	case ticket.Question:
		s.Question = cmp.Or(e.Message, s.Words.NeedsPerson)
		s.tell(s.asker(), s.withWhoAnswers(s.asker(), m))
	case ticket.Blocked, ticket.Failed:
		s.giveUp(e)
	case ticket.Dropped:
		s.excuse(deliver.Result, e.Message, func(t *thread) bool { return t.Owed == anAnswer || e.Unheeded.has(t) })
		s.end(ticket.Abandoned)
	case ticket.Ready:
		s.Directory = handedIn
		s.ready(e, use, to)
	}
	if s.live() {
		s.closeTurn(true, e.Unheeded)
	}
	return nil
}

// aside reports whether the worker was called to its pull request while its
// question still waits for the answer. What it reports leaves the question open.
func (r *record) aside() bool { return r.Question != "" && r.Branch.Open() }

// inFlight reports whether commits have yet to pass their checks.
func (s *step) inFlight(e Reported) bool {
	unproven := []ticket.Phase{ticket.Pushing, ticket.Checking, ticket.Confirming, ticket.Fixing}
	return e.Commit != "" || slices.Contains(unproven, s.Branch.Phase.Name)
}

// purposeOf returns what a ready report's message is for, and who gets it.
func (s *step) purposeOf(e Reported) (purpose, []*thread) {
	b := &s.Branch
	owed := s.owed()
	askers := slices.DeleteFunc(slices.Clone(owed), func(t *thread) bool { return !b.Result.askedOn(t) })
	byOperator := slices.Contains(b.Result.Askers, "")
	switch {
	case s.aside():
		return unsaid, nil
	case !s.inFlight(e), b.Pull.Announced && b.Result.Text == "" && (e.Commit == "" || len(owed) == 0):
		return answers, owed
	case b.Result.Text == "":
		return announces, owed
	case e.Message == "", len(askers) == 0 && !byOperator:
		return unsaid, nil
	case (e.Commit == "" || s.repairing()) && len(askers) > 0 && e.Message != b.Result.Text:
		return interim, askers
	}
	return announces, owed
}

// repairing reports whether the worker is on a fix that the host asked for.
func (r *record) repairing() bool {
	return r.Branch.Phase.Name == ticket.Fixing && !r.Branch.Phase.Bounced
}

func (r result) askedOn(t *thread) bool { return slices.Contains(r.Askers, t.key()) }

// vet returns what a Report's writer has to change, and enters it in the ledger.
func (s *step) vet(e Reported, m deliver.Message, to []*thread, use purpose) *deliver.Objection {
	for _, t := range to {
		withLink := use == announces || use == answers && s.Branch.Open() && t.Owed == anAnswer
		objection := e.Private.On(t.Thread).Object(t.draft(m, withLink))
		if objection != nil && objection.Rule != deliver.RuleRepeat && !s.silenced(t) {
			s.emit(Withhold{s.address(t, m), *objection})
			return objection
		}
	}
	if e.Status == ticket.Ready && !s.Branch.Foreign && (use != answers || s.Branch.Open()) {
		return e.Private.Leak(e.Title + "\n" + e.Body)
	}
	return nil
}

// ready delivers a finished turn: its commits or, without any, its answer.
func (s *step) ready(e Reported, use purpose, to []*thread) {
	b := &s.Branch
	inFlight := s.inFlight(e)
	if b.Open() && !b.Foreign {
		s.redescribe(e)
	}
	if !s.aside() {
		s.Question = ""
		s.Reported = ticket.Ready
	}
	if e.Commit != "" || b.Phase.Name == ticket.Fixing {
		s.retarget(e.Onto)
		s.propose(e.Commit)
	}
	unanswered := s.coverFindings()
	switch use {
	case announces:
		b.Result = result{Text: e.Message}
	case interim:
		b.Result.Askers = nil
		s.answerNow(to, e.Message)
	case answers:
		if unanswered && e.Commit == "" && e.Message != "" {
			s.subscribe(b.Pull.Thread, false).owe(nextResult) // the message is all the answer that they get
		}
		s.reply(e.Message)
	case unsaid:
	}
	switch {
	case inFlight && b.Pull.Thread.ID == "":
		s.describe(e)
	case !b.Open():
		if b.Patched == "" {
			b.From = b.Head
		}
		s.end(ticket.Answered)
	}
}

// describe keeps the title and body of the pull request that is to be opened.
func (s *step) describe(e Reported) {
	pull := &s.Branch.Pull
	pull.Title = cmp.Or(e.Title, pull.Title, s.Title)
	if e.Private.Leak(pull.Title) != nil {
		pull.Title = fmt.Sprintf(s.Words.Untitled, s.ID)
	}
	pull.Body = cmp.Or(e.Body, pull.Body)
	if e.Private.Leak(pull.Body) != nil {
		pull.Body = ""
	}
}

// reply sends an answer that comes with no new commits. It announces the pull
// request only where that is news.
func (s *step) reply(text string) {
	news := false
	for _, t := range s.owed() {
		if t.Owed == anAnswer && s.Branch.Open() {
			s.tell(t, deliver.Message{Kind: deliver.Result, Text: text, Link: s.Branch.link()})
			news = true
		}
	}
	if !news || len(s.owed()) > 0 {
		s.answer(deliver.Message{Text: text})
	}
}

// giveUp handles a blocked or failed report.
func (s *step) giveUp(e Reported) {
	b := &s.Branch
	// After a person's word Fixes is zero, and the cause may be something else.
	overChecks := s.repairing() && b.Repair.Fixes > 0
	s.halt(block{Status: e.Status, Watched: overChecks}, e.Message)
	if overChecks {
		s.giveUpFix(e.Message)
	}
}

// giveUpFix returns a pull request to the host as it is. The next look shows
// whether the fix is still needed.
func (s *step) giveUpFix(why string) {
	s.enter(Phase{Name: ticket.Checking})
	if !s.Branch.Repair.Optional {
		s.Branch.Repair.GaveUp = s.reason(why)
	}
}

// dropWithPull handles a dropped report while the ticket has a pull request,
// and returns what is left unsaid of why.
func (s *step) dropWithPull(e Reported) string {
	b := &s.Branch
	var told bool
	switch b.Phase.Name {
	case ticket.Fixing:
		if b.Phase.Bounced && (b.Pull.Announced || b.Foreign) {
			b.Result.Text = s.reason(e.Message) // the commits that it spoke of are not coming
		}
		s.giveUpFix(e.Message)
		return ""
	case ticket.InReview:
		told = s.excuse(deliver.Result, e.Message, func(t *thread) bool { return t.Owed == nextResult && e.Unheeded.has(t) })
	default: // the announcement is still to come, and answers what was said before it
		told = s.excuse(deliver.Reply, e.Message, func(t *thread) bool { return b.Result.askedOn(t) && e.Unheeded.has(t) })
	}
	if told {
		return ""
	}
	return e.Message
}

// Overspoke is a Report that came after the one that ended the turn.
type Overspoke struct{ Message string }

func (e Overspoke) apply(s *step) error {
	m := s.address(s.asker(), deliver.Message{Kind: deliver.Result, Text: e.Message})
	s.emit(Withhold{m, *deliver.Object(deliver.Draft{Kind: m.Kind, Text: m.Text, Spoken: 1})})
	return nil
}
