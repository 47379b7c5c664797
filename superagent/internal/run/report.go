package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

const maxPullTitle = 200

// Report implements [ticket.Host].
func (r *turn) Report(ctx context.Context, report ticket.Report) error {
	_, err := r.takeReport(ctx, report)
	return err
}

// reportProgress takes a progress report, and tells the worker what became of its message.
func (r *turn) reportProgress(ctx context.Context, report ticket.Report) (string, error) {
	report.Status = ticket.Progress
	sent, err := r.takeReport(ctx, report)
	if sent {
		return "Sent, as the answer to the last follow-up. Carry on; your result still goes out.", err
	}
	return "Noted, and not sent: nobody has asked since your last message. Carry on.", err
}

// takeReport reports whether a message went out at once.
func (r *turn) takeReport(ctx context.Context, report ticket.Report) (sent bool, _ error) {
	e := r.e
	text := func(s string, limit int) string { return source.Clip(strings.TrimSpace(e.clean(s)), limit) }
	event := life.Reported{Report: ticket.Report{
		Status:  report.Status,
		Message: text(report.Message, source.MaxText),
		Title:   text(strings.Join(strings.Fields(report.Title), " "), maxPullTitle),
		Body:    text(report.Body, deliver.MaxText),
		Notes:   text(report.Notes, life.MaxContext),
		After:   text(report.After, 100),
	}}
	known, err := r.ticket()
	if err == nil && report.Status == ticket.Ready && report.Bundle != "" && known.Request().Repository != "" {
		event.Onto, err = e.otherBase(ctx, known, report.Base)
		if err == nil {
			event.Commit, event.Undone, err = e.receiveCommits(ctx, known, report.Bundle, event.Onto)
		}
		if err != nil {
			return false, err
		}
	}
	if err == nil {
		event.Reviewers, err = e.takeReviewers(ctx, known, event, report.Reviewers)
		if err != nil {
			return false, err
		}
	}
	if err == nil && report.Status == ticket.Reviewed {
		event.Message = text(report.Message, maxSummary)
		event.Review.Comments, err = e.placeFindings(ctx, known, report.Findings)
		if err != nil {
			return false, err
		}
	}
	if err == nil && report.Status == ticket.Ready {
		if err := r.checkFacts(ctx, known, event.Commit); err != nil {
			return false, err
		}
	}
	outcome := e.updateTicket(ctx, r.id, func(x *tx, t *life.State) error {
		if err := r.going(); err != nil {
			if !errors.Is(err, ticket.ErrHalted) && event.Message != "" {
				x.inform(t, life.Overspoke{Message: event.Message})
			}
			return err
		}
		event.Private = x.private(t)
		event.Unheeded = x.unheeded(t)
		if report.Status == ticket.Reviewed {
			event.Review.Earlier = reviewsAmong(read(x, e.cfg.Store.Messages, reviewsQuery(t)))
		}
		x.onCommit(func() {
			r.reported = err == nil && report.Status != ticket.Progress
			r.refused = nil
			if err != nil {
				r.refused = &event
			}
		})
		err = x.stepWorker(t, event)
		sent = slices.ContainsFunc(x.change.Messages, func(m deliver.Message) bool { return m.State == deliver.Pending })
		return err
	})
	return sent, outcome
}

// receiveCommits checks a worker's bundle into the mirror. It returns its head as
// the commit to deliver, as one that only undoes the waiting proposal, or as neither.
func (e *Engine) receiveCommits(ctx context.Context, t *life.State, bundle string, onto ticket.Snapshot) (commit, undone string, err error) {
	b := t.Branch()
	if onto.Branch != "" {
		b.Former = append(slices.Clone(b.Former), b.BaseCommit, b.Head) // what only the old base has doesn't belong
		b.BaseCommit = onto.Commit
		b.Head = onto.Commit
	}
	rules := e.workerRules(ctx, t)
	head, err := e.importBundle(ctx, t, b, rules, bundle)
	if err != nil || head == b.Head || head == b.Patched || head == b.Undone {
		return "", "", err
	}
	repository := t.Request().Repository
	if b.Kept != "" {
		kept, err := e.cfg.Mirror.Ancestor(ctx, repository, b.Kept, head)
		if err != nil {
			return "", "", err
		}
		if !kept {
			return "", "", ticket.Refuse("Your branch no longer contains %s, which someone else pushed. Put your commits on top of it.", b.Kept)
		}
	}
	if err := e.checkForward(ctx, t, rules, head); err != nil {
		return "", "", err
	}
	since := b.BaseCommit
	if b.Pushed {
		// Commits that change no file are wanted there, such as a reworded one.
		if b.Proposed() == "" || b.Proposed() == head {
			return head, "", nil
		}
		since = b.Head
	}
	change, err := e.cfg.Mirror.Change(ctx, repository, since, head, 1)
	if err != nil || change.Files == 0 {
		return "", head, err
	}
	return head, "", nil
}

func (e *Engine) importBundle(ctx context.Context, t *life.State, b life.Branch, rules pulls.Rules, bundle string) (string, error) {
	var private life.Private
	err := e.update(ctx, func(x *tx) error {
		private = x.private(t)
		return nil
	})
	if err != nil {
		return "", err
	}
	request := t.Request()
	words := dialect.Of(e.repository(request.Repository).Forge)
	return e.cfg.Mirror.Import(ctx, request.Repository, ticket.Import{
		Ticket: request.ID, Bundle: bundle, Known: []string{b.BaseCommit, b.Head}, Former: b.Former, Dialect: words,
		CheckText: checkAdded(private),
		CheckMessage: func(message string) error {
			if o := private.Leak(message); o != nil {
				return ticket.Refuse("A commit message must change. %s", o.Reason)
			}
			return cmp.Or(checkActs(words, message, request.Origin()), checkMessageForm(rules, message))
		},
	})
}
