package github

import (
	"context"

	gh "github.com/google/go-github/v66/github"
)

// inlineComments reads a pull request's inline comments once, for all its reviews.
type inlineComments struct {
	client   *Client
	repo     Repo
	number   int
	byReview map[int64][]*gh.PullRequestComment
}

// of returns a review's comments. The review's own list has no line numbers, so
// it serves only where the server lacks the pull request's.
func (c *inlineComments) of(ctx context.Context, review int64) ([]*gh.PullRequestComment, error) {
	if c.byReview != nil {
		return c.byReview[review], nil
	}
	pulls := c.client.rest.PullRequests
	comments, err := All(func(page gh.ListOptions) ([]*gh.PullRequestComment, *gh.Response, error) {
		return pulls.ListComments(ctx, c.repo.Owner, c.repo.Name, c.number, &gh.PullRequestListCommentsOptions{ListOptions: page})
	})
	if Absent(Classify("", err)) {
		return All(func(page gh.ListOptions) ([]*gh.PullRequestComment, *gh.Response, error) {
			return pulls.ListReviewComments(ctx, c.repo.Owner, c.repo.Name, c.number, review, &page)
		})
	}
	if err != nil {
		return nil, err
	}
	c.byReview = map[int64][]*gh.PullRequestComment{}
	for _, comment := range comments {
		id := comment.GetPullRequestReviewID()
		c.byReview[id] = append(c.byReview[id], comment)
	}
	return c.byReview[review], nil
}
