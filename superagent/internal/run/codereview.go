package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// Limits on a code review. Sizes are in bytes.
const (
	maxFindings   = 200
	maxSummary    = 8 << 10
	maxProblem    = 3 << 10
	maxQuote      = 8 << 10
	maxReviewDiff = 8 << 20
	// maxRecap is what a worker is shown of its earlier reviews, and of the change since.
	maxRecap = 12 << 10
)

// placeFindings finds a review's quotes in the pull request's diff.
func (e *Engine) placeFindings(ctx context.Context, t *life.State, findings []ticket.Finding) ([]review.Comment, error) {
	if err := t.MayReview(); err != nil {
		return nil, err
	}
	if len(findings) > maxFindings {
		return nil, ticket.Refuse("A review takes %d findings at most. Keep the worst.", maxFindings)
	}
	var clean []ticket.Finding
	for _, f := range findings {
		f.Path = source.Clip(strings.TrimSpace(e.clean(f.Path)), 500)
		f.Problem = source.Clip(strings.TrimSpace(e.clean(f.Problem)), maxProblem)
		f.Quote = source.Clip(e.clean(f.Quote), maxQuote)
		f.Suggestion = e.clean(f.Suggestion)
		if len(f.Suggestion) > maxQuote {
			f.Suggestion = "" // a part of it would break the code
		}
		if f.Problem != "" {
			clean = append(clean, f)
		}
	}
	b := t.Branch()
	change, err := e.cfg.Mirror.Change(ctx, t.Request().Repository, b.BaseCommit, b.Head, maxReviewDiff)
	comments := review.Place(change.Patch, clean)
	for i, c := range comments { // they now hold text of the diff
		comments[i].Code = source.Clip(e.clean(c.Code), maxQuote)
		comments[i].Suggestion = e.cfg.Secrets.Redact(c.Suggestion)
	}
	return comments, err
}

// reviewsQuery selects the Messages among which a ticket's earlier reviews are.
func reviewsQuery(t *life.State) store.MessageQuery {
	return store.MessageQuery{Thread: t.Request().Mandate.Thread.Key(), Page: store.Page{Limit: lookupSize}}
}

// reviewsAmong keeps the code reviews that people have, or are about to get.
func reviewsAmong(messages []deliver.Message) []deliver.Message {
	return slices.DeleteFunc(messages, func(m deliver.Message) bool {
		return m.Review == nil || m.State != deliver.Sent && m.State != deliver.Pending
	})
}

// recap tells what the agent's reviews of the pull request at head have said, and
// what has changed since the last.
func (e *Engine) recap(ctx context.Context, t *life.State, head string) (life.Recap, error) {
	if t.Request().Origin().Pull == 0 || head == "" {
		return life.Recap{}, nil
	}
	messages, err := e.cfg.Store.Messages(ctx, reviewsQuery(t))
	reviews := reviewsAmong(messages) // the newest first
	if err != nil || len(reviews) == 0 {
		return life.Recap{}, err
	}
	var said []string
	for _, m := range reviews {
		said = append(said, review.List(m.Review.Inline), m.Text)
	}
	last := reviews[0].Review.Commit
	text := fmt.Sprintf("You last reviewed this pull request at %.12s. Your reviews said this, which is not posted again:\n%s\n\n%s",
		last, source.Quote(source.Clip(strings.TrimSpace(strings.Join(said, "\n\n")), maxRecap)), e.changedSince(ctx, t, last, head))
	return life.Recap{Key: reviews[0].Key + " " + head, Text: text}, nil
}

func (e *Engine) changedSince(ctx context.Context, t *life.State, reviewed, head string) string {
	if reviewed == head {
		return "It has not changed since."
	}
	repository := t.Request().Repository
	kept, err := e.cfg.Mirror.Ancestor(ctx, repository, reviewed, head)
	if err != nil || !kept { // the mirror may have dropped the commit
		return "Its history has been rewritten since, so read all of it again."
	}
	change, err := e.cfg.Mirror.Change(ctx, repository, reviewed, head, maxRecap)
	if err != nil || change.Cut {
		return fmt.Sprintf("`git diff %.12s %.12s` shows what has changed since.", reviewed, head)
	}
	return "This has changed since:\n" + source.Quote(e.clean(change.Patch))
}

// channelFor returns what carries a Message, or nil.
func (e *Engine) channelFor(m deliver.Message) deliver.Channel {
	channel := e.cfg.Channels[m.Thread.Source]
	if m.Review == nil || channel == nil {
		return channel
	}
	reviewer, _ := e.repository(m.Thread.Repository).Forge.(deliver.Reviewer)
	return reviewChannel{reviewer, channel}
}

// reviewChannel posts a code review in the best form that the Forge takes: with
// inline findings, with all of them in its body, or as a comment. reviewer may be nil.
type reviewChannel struct {
	reviewer deliver.Reviewer
	comments deliver.Channel
}

func (c reviewChannel) Send(ctx context.Context, m deliver.Message) (deliver.Receipt, error) {
	for c.reviewer != nil {
		receipt, err := c.reviewer.SendReview(ctx, m)
		if !final(err) {
			return receipt, err
		}
		// A Forge may keep the body of a review whose lines it refuses.
		receipt, found, err := c.reviewer.FindReview(ctx, m)
		if found {
			return receipt, nil
		}
		if err != nil && !final(err) {
			return receipt, fmt.Errorf("look for a review that was refused: %s", source.Explain(err)) // no Fault: it may be there
		}
		if len(m.Review.Inline) == 0 {
			break
		}
		m = withoutInline(m)
	}
	m = withoutInline(m)
	m.Review = nil
	return c.comments.Send(ctx, m)
}

// withoutInline moves a review's inline findings to its body.
func withoutInline(m deliver.Message) deliver.Message {
	m.Text = strings.TrimSpace(m.Text + "\n\n" + review.List(m.Review.Inline))
	m.Review = &review.Review{Commit: m.Review.Commit, Others: m.Review.Comments()}
	return m
}

func (c reviewChannel) Find(ctx context.Context, m deliver.Message) (deliver.Receipt, bool, error) {
	if c.reviewer != nil {
		receipt, found, err := c.reviewer.FindReview(ctx, m)
		if err != nil || found {
			return receipt, found, err
		}
	}
	finder, ok := c.comments.(deliver.Finder)
	if !ok {
		return deliver.Receipt{}, false, errUnverifiable
	}
	m.Review = nil
	return finder.Find(ctx, m)
}
