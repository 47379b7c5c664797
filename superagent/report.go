package superagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

const maxPullTitle = 200

// Report implements [ticket.Host].
func (r *turn) Report(ctx context.Context, report ticket.Report) error {
	e := r.e
	text := func(s string, limit int) string { return source.Clip(strings.TrimSpace(e.clean(s)), limit) }
	report.Message, report.Notes = text(report.Message, source.MaxText), text(report.Notes, maxContext)
	report.Title, report.Body = text(strings.Join(strings.Fields(report.Title), " "), maxPullTitle), text(report.Body, deliver.MaxText)

	var head string
	if known, err := r.ticket(); err == nil && report.Status == ticket.Ready && report.Bundle != "" && known.Repository != "" {
		if head, err = e.receiveCommits(ctx, known, report.Bundle); err != nil {
			return err
		}
	}
	var refusal error // returned after the commit, so that the ledger has it
	err := e.updateTicket(ctx, r.id, func(x *tx, t *ticket.Ticket) error {
		if refusal = r.going(t); refusal == nil {
			refusal = x.report(r, t, report, head)
		} else if !errors.Is(refusal, ticket.ErrHalted) && report.Message != "" {
			m := addressed(t, asker(t), deliver.Message{Kind: deliver.Result, Text: report.Message})
			x.withhold(m, deliver.Object(deliver.Draft{Kind: m.Kind, Text: m.Text, Spoken: 1}))
		}
		return nil
	})
	return cmp.Or(err, refusal)
}

// report applies a Report. head is the commit that came with it, if any.
func (x *tx) report(r *turn, t *ticket.Ticket, report ticket.Report, head string) error {
	w := &t.Work
	if report.Status == ticket.Dropped && (w.Open() || w.Phase == ticket.Pushing) {
		report.Status, report.Message = ticket.Waiting, x.dropWithPull(r, t, report.Message) // the pull request still needs its ticket
	}
	inFlight := head != "" || w.Phase != "" && w.Phase != ticket.InReview && w.Phase != ticket.Closing
	var use purpose
	m, to := deliver.Message{Kind: deliver.KindOf(report.Status), Text: report.Message}, []*ticket.Subscription{asker(t)}
	switch report.Status {
	case ticket.Progress, ticket.Waiting, ticket.Dropped:
		to = nil
	case ticket.Question, ticket.Blocked, ticket.Failed:
	case ticket.Ready:
		if use, to = x.purposeOf(r, t, report.Message, head, inFlight); use == interim {
			m.Kind = deliver.Reply
		}
	default:
		return ticket.Refuse("%q is no status. Use progress, waiting, question, ready, blocked, failed or dropped.", source.Clip(string(report.Status), 40))
	}
	if r.refusals+1 < deliver.MaxTries {
		if o := x.vet(t, to, m, report, use); o != nil {
			x.after = append(x.after, func() { r.refusals++ })
			return ticket.Refuse("Not sent: %s Report again.", o.Reason)
		}
	}

	x.note(t, "%s", strings.TrimSpace(fmt.Sprintf("Reported %s. %s\n%s", report.Status, report.Message, report.Notes)))
	if (report.Status == ticket.Progress || report.Status == ticket.Waiting || use == unsaid && m.Text != w.Result) && m.Text != "" {
		m.Kind = deliver.Notice
		x.withhold(addressed(t, asker(t), m), deliver.Object(deliver.Draft{}))
	}
	if report.Status == ticket.Progress {
		return nil
	}
	x.after = append(x.after, func() { r.status, r.steps = report.Status, 0 })
	x.take(r, anyInput)
	switch report.Status {
	case ticket.Waiting:
		t.Status = cmp.Or(t.Status, ticket.Waiting) // an open question stays open
		return nil                                  // whether jobs remain is known only when the Executor says
	case ticket.Question:
		t.Status, t.Message, t.Turn.Aside = ticket.Question, m.Text, x.reviewWaits(t)
		x.tell(t, asker(t), m)
	case ticket.Blocked, ticket.Failed:
		x.halt(t, report.Status, m.Text)
		// With a person's word since, Fixes is zero, and the cause may be something else.
		if w.Phase == ticket.Fixing && w.Fixes > 0 && !w.Bounced {
			x.giveUpFix(w, m.Text)
			w.Stalled = true
		}
	case ticket.Dropped:
		x.excuse(t, deliver.Result, m.Text, func(s *ticket.Subscription) bool { return s.Unanswered || x.unheeded(r, t, s) })
		w.Phase, w.Result = "", ""
		x.end(t, ticket.Abandoned)
	case ticket.Ready:
		switch use {
		case announcement:
			w.Result, w.ResultAt = m.Text, r.cursor
		case interim:
			w.ResultAt = r.cursor
			for _, s := range to {
				x.tell(t, s, m)
			}
		case answer, unsaid:
		}
		x.ready(t, report, head, use, inFlight)
	}
	if t.Live() && t.Turn.Running {
		x.closeTurn(r, t)
	}
	x.after = append(x.after, func() { r.closed = true })
	return nil
}

// vet returns what a Report's writer has to change, and enters it in the ledger.
func (x *tx) vet(t *ticket.Ticket, to []*ticket.Subscription, m deliver.Message, report ticket.Report, use purpose) *deliver.Objection {
	for _, s := range to {
		announces := use == announcement || use == answer && t.Work.Open() && s.Unanswered
		if o := x.object(t, s, m, announces); o != nil && o.Rule != deliver.RuleRepeat && !silenced(t, s) {
			x.withhold(addressed(t, s, m), o)
			return o
		}
	}
	if use != 0 && use != answer && t.Work.Pull.ID == "" {
		return x.confidences(t).leak(report.Title + "\n" + report.Body)
	}
	return nil
}

// ready delivers a finished turn: its commits or, without any, its answer.
func (x *tx) ready(t *ticket.Ticket, report ticket.Report, head string, use purpose, inFlight bool) {
	w := &t.Work
	if !aside(t) {
		t.Status, t.Message = ticket.Ready, ""
	} else if !inFlight {
		return
	}
	if x.coverFindings(t) && use == answer && head == "" && report.Message != "" {
		t.Subscribe(w.Pull, false).Owed = true // the message is all the answer that they get
	}
	if use == answer {
		x.reply(t, report.Message)
	}
	if !inFlight {
		if !w.Open() {
			if !w.Foreign || w.Patched == "" {
				w.From = w.Head
			}
			x.end(t, ticket.Answered)
		}
		return
	}
	if w.Pull.ID == "" {
		w.Title, w.Body = cmp.Or(report.Title, w.Title, t.Title), cmp.Or(report.Body, w.Body)
		secret := x.confidences(t)
		if secret.leak(w.Title) != nil {
			w.Title = fmt.Sprintf(x.e.words.untitled, t.ID)
		}
		if secret.leak(w.Body) != nil {
			w.Body = ""
		}
	}
	if head != "" || w.Phase == ticket.Fixing {
		w.Phase, w.Proposed, w.Failures = ticket.Pushing, head, 0
	}
}

// reviewWaits reports whether the worker has a review still to read.
func (x *tx) reviewWaits(t *ticket.Ticket) bool {
	return slices.ContainsFunc(x.unread(t.ID), func(in ticket.Input) bool { return in.Kind == ticket.Review })
}

// coverFindings notes that the worker has reported on the findings that it has
// read, and reports whether it left one of a person's without a verdict.
func (x *tx) coverFindings(t *ticket.Ticket) (unanswered bool) {
	w := &t.Work
	if !w.Open() || x.reviewWaits(t) {
		return false
	}
	for i, f := range w.Findings {
		unanswered = unanswered || !f.Bot && !f.Covered && f.Verdict == ""
		w.Findings[i].Covered = true
	}
	return unanswered
}

// reply sends an answer that comes with no new commits. It announces the pull
// request only where that is news.
func (x *tx) reply(t *ticket.Ticket, text string) {
	news := false
	for _, s := range owed(t) {
		if s.Unanswered && t.Work.Open() {
			x.tell(t, s, deliver.Message{Kind: deliver.Result, Text: text, Link: t.Work.Link()})
			news = true
		}
	}
	if !news || len(owed(t)) > 0 {
		x.answer(t, deliver.Message{Text: text})
	}
}

// giveUpFix returns a pull request to the host as it is. The next look shows
// whether the fix is still needed.
func (x *tx) giveUpFix(w *ticket.Work, why string) {
	w.Phase, w.Since, w.Dropped = ticket.Checking, x.now, cmp.Or(deliver.FirstSentence(why), x.e.words.dropped)
}

// dropWithPull handles a dropped report while the ticket has commits on their
// way or in review, and returns what is left unsaid of why.
func (x *tx) dropWithPull(r *turn, t *ticket.Ticket, why string) string {
	w := &t.Work
	if w.Phase == ticket.Fixing {
		if x.giveUpFix(w, why); w.Bounced && (w.Announced || w.Foreign) {
			w.Result = w.Dropped
		}
		return ""
	}
	kind, matters := deliver.Result, func(s *ticket.Subscription) bool { return !s.Unanswered }
	if w.Phase != ticket.InReview { // the announcement is still to come, and answers what was said before it
		askers, _ := x.askedSince(r, t)
		kind, matters = deliver.Reply, func(s *ticket.Subscription) bool { return slices.Contains(askers, s) }
	}
	if x.excuse(t, kind, why, func(s *ticket.Subscription) bool { return matters(s) && x.unheeded(r, t, s) }) {
		return ""
	}
	return why
}

// excuse says in one sentence why nothing was done, on each Thread that awaits
// a result and matches. It reports whether there was one.
func (x *tx) excuse(t *ticket.Ticket, kind deliver.Kind, why string, match func(*ticket.Subscription) bool) (told bool) {
	sentence := cmp.Or(deliver.FirstSentence(why), x.e.words.dropped)
	for _, s := range owed(t) {
		if match(s) {
			x.tell(t, s, deliver.Message{Kind: kind, Text: sentence})
			told = true
		}
	}
	return told
}

// unheeded reports whether the last follow-up on a Thread is an explicit request
// that the worker has read, and that nobody else has answered or still may.
func (x *tx) unheeded(r *turn, t *ticket.Ticket, s *ticket.Subscription) bool {
	key := s.Thread.Key()
	inputs := read(x, x.e.cfg.Store.Inputs, store.InputQuery{Ticket: t.ID, Page: store.Page{Limit: lookupSize}})
	i := slices.IndexFunc(inputs, func(in ticket.Input) bool { return in.Wakes && in.Thread == key && in.Actor.Kind != source.Bot })
	if i < 0 || inputs[i].Seq > r.cursor {
		return false
	}
	asked, _ := x.trigger(s.Thread.Source, inputs[i].Trigger)
	answers := func(m deliver.Message) bool {
		return m.Kind.Notifies() && (m.ReplyTo == s.Ref || m.Kind == deliver.Finding) && !m.Created.Before(asked.Received)
	}
	owes := func(other *ticket.Ticket) bool {
		theirs := other.Subscription(key)
		return other != t && theirs.Owed && theirs.Ref == s.Ref
	}
	return asked.Strength == policy.Explicit && asked.Fate == store.Delivered && !deliver.Courtesy(asked.Body()) &&
		!slices.ContainsFunc(x.lately(key), answers) &&
		!slices.ContainsFunc(x.tickets(store.TicketQuery{Threads: []source.ThreadKey{key}, Live: true}), owes)
}

// receiveCommits checks a worker's bundle into the mirror. It returns its head,
// or nothing if it holds no change to deliver.
func (e *Engine) receiveCommits(ctx context.Context, t *ticket.Ticket, bundle string) (string, error) {
	var secret confidences
	if err := e.update(ctx, func(x *tx) error { secret = x.confidences(t); return nil }); err != nil {
		return "", err
	}
	w, mirror := t.Work, e.cfg.Mirror
	head, err := mirror.Import(ctx, t.Repository, ticket.Import{
		Ticket: t.ID, Bundle: bundle, Known: []string{w.BaseCommit, w.Head}, Former: w.Former,
		CheckMessage: func(message string) error {
			if o := secret.leak(message); o != nil {
				return ticket.Refuse("A commit message must change. %s", o.Reason)
			}
			for _, issue := range deliver.Closes(message) {
				if !isOrigin(t, issue) {
					return ticket.Refuse("A commit message would close %s, which is not the issue that asked. Reword it.", issue)
				}
			}
			return nil
		},
	})
	if err != nil || head == w.Head || head == w.Patched {
		return "", err
	}
	if err := e.keepsTheirs(ctx, t, head); err != nil {
		return "", err
	}
	if w.Pushed {
		return head, nil
	}
	change, err := mirror.Change(ctx, t.Repository, w.BaseCommit, head, 1)
	if err != nil || change.Files == 0 {
		return "", err
	}
	return head, nil
}

// keepsTheirs refuses a head that would drop someone else's commits.
func (e *Engine) keepsTheirs(ctx context.Context, t *ticket.Ticket, head string) error {
	if t.Work.Kept == "" {
		return nil
	}
	kept, err := e.cfg.Mirror.Ancestor(ctx, t.Repository, t.Work.Kept, head)
	if err == nil && !kept {
		return ticket.Refuse("Your branch no longer contains %s, which someone else pushed. Put your commits on top of it.", t.Work.Kept)
	}
	return err
}

// origin returns the Thread that asked, if it is in the ticket's repository.
func origin(t *ticket.Ticket) source.Thread {
	if asked := t.Mandate.Thread; asked.Chat == "" && !asked.Mute && asked.Repository == t.Repository {
		return asked
	}
	return source.Thread{}
}

// isOrigin reports whether a reference such as "#12" names the Thread that asked.
func isOrigin(t *ticket.Ticket, issue string) bool {
	if strings.HasPrefix(issue, "#") {
		issue = t.Repository + issue
	}
	return strings.EqualFold(issue, origin(t).ID)
}
