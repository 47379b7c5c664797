package github

import (
	"context"
	"fmt"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/compose"
	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/github"
)

var _ deliver.Reviewer = (*Forge)(nil)

// SendReview submits a review in one request, so that none is ever left pending.
// GitHub refuses all of it for one line that is not in its diff, and while the
// account has a pending review. That one is a person's draft, and is left alone.
func (f *Forge) SendReview(ctx context.Context, m deliver.Message) (deliver.Receipt, error) {
	repo, number, err := github.ParseThreadID(m.Thread.ID)
	if err != nil {
		return deliver.Receipt{}, err
	}
	request, err := reviewRequest(m)
	if err != nil {
		return deliver.Receipt{}, fmt.Errorf("review %s: %w", m.Thread.ID, err)
	}
	posted, _, err := f.client.REST().PullRequests.CreateReview(ctx, repo.Owner, repo.Name, number, request)
	if err != nil {
		return deliver.Receipt{}, github.Classify("review "+m.Thread.ID, err)
	}
	return receipt(github.ReviewRef, posted), nil
}

func reviewRequest(m deliver.Message) (*gh.PullRequestReviewRequest, error) {
	body, err := compose.Comment(m, dialect.GitHub())
	if err != nil {
		return nil, err
	}
	request := &gh.PullRequestReviewRequest{CommitID: &m.Review.Commit, Body: &body, Event: new("COMMENT")}
	for _, c := range m.Review.Inline {
		inline := m
		inline.Text = c.Text
		inline.Link = suggestionBlock(c.Suggestion) // the host's own text, which follows the model's
		text, err := compose.Comment(inline, dialect.GitHub())
		if err != nil {
			return nil, err
		}
		side := "RIGHT"
		if c.Removed {
			side = "LEFT"
		}
		draft := &gh.DraftReviewComment{Path: &c.Path, Body: &text, Line: &c.Line, Side: &side}
		if c.StartLine > 0 {
			draft.StartLine = &c.StartLine
			draft.StartSide = &side
		}
		request.Comments = append(request.Comments, draft)
	}
	return request, nil
}

// suggestionBlock returns code as a suggestion that one click applies. Code that
// has to change to be inert is only shown.
func suggestionBlock(code string) string {
	if code == "" {
		return ""
	}
	plain := review.Fence(code, "")
	inert := deliver.Inert(plain, deliver.Allowed{})
	if inert != plain {
		return inert
	}
	return review.Fence(code, "suggestion")
}

// FindReview looks for the Message's marker in the reviews of the agent's own account.
func (f *Forge) FindReview(ctx context.Context, m deliver.Message) (deliver.Receipt, bool, error) {
	repo, number, err := github.ParseThreadID(m.Thread.ID)
	if err != nil {
		return deliver.Receipt{}, false, err
	}
	if _, err := f.client.Self(ctx); err != nil {
		return deliver.Receipt{}, false, err
	}
	return find(&Channel{f.client}, m, github.ReviewRef, func(page gh.ListOptions) ([]*gh.PullRequestReview, *gh.Response, error) {
		return f.client.REST().PullRequests.ListReviews(ctx, repo.Owner, repo.Name, number, &page)
	})
}
