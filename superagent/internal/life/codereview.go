package life

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/ticket"
)

// CodeReview is what the host has found out for a Report that reviews a pull request.
type CodeReview struct {
	// Comments are the Report's findings, placed in the diff.
	Comments []review.Comment
	// Earlier are the agent's reviews of that pull request so far.
	Earlier []deliver.Message
}

// Recap reminds a worker of the agent's earlier reviews, and of what has changed
// since. Key is another whenever there is more to tell.
type Recap struct{ Key, Text string }

func (s *step) recap(r Recap) {
	if r.Key != "" && r.Key != s.Recapped {
		s.Recapped = r.Key
		s.inform(r.Text)
	}
}

// MayReview returns a Refusal unless the worker can review a pull request now.
func (s *State) MayReview() error { return s.record.mayReview() }

func (r *record) mayReview() error {
	b := r.Branch
	switch {
	case b.Name == "" || b.Pull.Thread.Key() != r.Mandate.Thread.Key():
		return ticket.Refuse("Only the open pull request on which you were asked can be reviewed. Give your findings with report.")
	case b.Phase.Name != "" && b.Phase.Name != ticket.InReview:
		return ticket.Refuse("Your own commits are on their way to this pull request. Give your findings with report.")
	}
	return nil
}

// postReview ends the turn with a code review as its one message.
func (s *step) postReview(e Reported) error {
	if err := s.mayReview(); err != nil {
		return err
	}
	if objection := e.dropLeaks(); objection != nil {
		if s.Worker.Turn.Refusals+1 < deliver.MaxTries {
			s.Worker.Turn.Refusals++
			return ticket.Refuse("Not sent: %s Call review again.", objection.Reason)
		}
		s.inform("Parts of your review were left out. " + objection.Reason)
	}
	m := s.composeReview(e)
	s.note("Reviewed %.12s. Findings inline: %d; in the body: %d.", m.Review.Commit, len(m.Review.Inline), len(m.Review.Others))
	s.takeAll()

	pull := s.thread(s.Mandate.Thread.Key())
	if pull.Owed == nothing || s.unasked() && s.Asker == "" && len(m.Review.Comments()) == 0 {
		pull.Owed = nothing
		s.emit(Withhold{s.address(pull, m), deliver.Objection{Rule: deliver.RuleUnasked, Reason: "Nobody is waiting for this review."}})
	} else {
		pull.Said = "" // its findings are new, whatever its body says
		s.tell(pull, m)
	}
	if len(s.owed()) > 0 {
		s.answer(deliver.Message{Text: cmp.Or(deliver.FirstSentence(e.Message), s.Words.Done), Link: pull.Thread.URL})
	}

	s.Question = ""
	s.Reported = ticket.Ready
	if s.Branch.Open() {
		s.closeTurn(true, e.Unheeded)
		return nil
	}
	s.Branch.From = s.Branch.Head
	s.end(ticket.Answered)
	return nil
}

// dropLeaks takes out of a review whatever is private, and returns why.
func (e *Reported) dropLeaks() *deliver.Objection {
	checker := e.Private.Checker()
	objection := Leaked(checker.Find(e.Message, nil))
	if objection != nil {
		e.Message = ""
	}
	e.Review.Comments = slices.DeleteFunc(slices.Clone(e.Review.Comments), func(c review.Comment) bool {
		leak := Leaked(checker.Find(review.List([]review.Comment{c}), nil))
		objection = cmp.Or(objection, leak)
		return leak != nil
	})
	return objection
}

// composeReview returns the Message of a review, without what was said before.
func (s *step) composeReview(e Reported) deliver.Message {
	summary := e.Message
	var earlier []review.Comment
	for _, m := range e.Review.Earlier {
		earlier = append(earlier, m.Review.Comments()...)
		if strings.HasPrefix(m.Text+"\n\n", summary+"\n\n") {
			summary = ""
		}
	}
	r, omitted := review.Compose(s.Branch.Head, e.Review.Comments, earlier)
	switch {
	case summary != "":
	case len(r.Comments()) > 0:
		summary = fmt.Sprintf(s.Words.Findings, len(r.Comments()))
	default:
		summary = s.Words.NoFindings
	}
	body := paragraphs(summary, review.List(r.Others))
	if omitted.Overflow > 0 {
		body = paragraphs(body, fmt.Sprintf(s.Words.MoreFindings, omitted.Overflow))
	}
	if omitted.Repeats > 0 {
		body = paragraphs(body, fmt.Sprintf(s.Words.OldFindings, omitted.Repeats))
	}
	return deliver.Message{Kind: deliver.Result, Text: body, Review: &r}
}
