package github

import (
	"cmp"
	"context"
	"slices"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
)

const defaultHistory = 50

// History returns an issue's or pull request's posts, reviews included. GitHub
// counts in whole seconds, so an edit in the second of w.AsOf counts as later.
// A Thread of CI failures has no posts.
//
// Posts that were read lately and are unchanged cost no quota. One GraphQL query
// covers those that may have been edited since w.AsOf; if GitHub refuses it for
// good they are Withheld, but for an opening post that is known by other means
// not to have changed.
func (s *Source) History(ctx context.Context, t source.Thread, w source.Window) ([]source.Post, error) {
	if t.Mute {
		return nil, nil
	}
	ctx = inPassing(ctx)
	repo, number, err := ParseThreadID(t.ID)
	if err != nil {
		return nil, err
	}
	if _, err := s.client.Self(ctx); err != nil {
		return nil, err
	}
	posts, err := s.client.posts(ctx, repo, number, cmp.Or(max(w.Limit, 0), defaultHistory))
	if err != nil {
		return nil, err
	}
	asOf := w.AsOf.Truncate(time.Second)
	suspect := func(p *post) bool {
		return !asOf.IsZero() && !p.published.After(asOf) && (p.updated.IsZero() || !p.updated.Before(asOf))
	}
	suspects := slices.DeleteFunc(slices.Clone(posts), func(p *post) bool { return !suspect(p) })
	if err := s.client.loadRevisions(WithRepo(ctx, repo), suspects); err != nil && !source.IsPermanent(err) {
		return nil, err
	}
	if seen := s.see(t.ID, posts[0]); !seen.Changed && !s.client.hasHistory.Load() && ownRequest(posts, asOf) {
		posts[0].touched = false
	}
	history := make([]source.Post, len(posts))
	for i, p := range posts {
		rev := revision{wording: p.wording}
		if suspect(p) {
			rev = p.asOf(asOf)
		}
		if rev.lost {
			rev.body = ""
		}
		history[i] = source.Post{Ref: p.ref.String(), Actor: p.author, Time: p.published, Text: p.read(rev.wording).Text, Withheld: rev.lost}
		if p.ref.Kind == InlineRef {
			p.finding.Text = history[i].Text
			history[i].Text = p.finding.String()
		}
		if p.echo(p.body) != "" {
			history[i].Actor.Kind = source.Agent
		}
	}
	return history, nil
}

// asOf returns the revision that stood when the second t began, or the first.
func (p *post) asOf(t time.Time) revision {
	if p.revisions == nil && p.touched && (p.stood.IsZero() || !p.stood.Before(t)) {
		return revision{lost: true}
	}
	revisions := p.history()
	i := len(revisions) - 1
	for i > 0 && !revisions[i].at.Before(t) {
		i--
	}
	return revisions[i]
}

// posts returns the opening post and the newest limit-1 others.
func (c *Client) posts(ctx context.Context, repo Repo, number, limit int) ([]*post, error) {
	issue, err := c.issue(ctx, repo, number)
	if err != nil {
		return nil, err
	}
	skip := max(issue.GetComments()-limit, 0) / pageSize
	comments, err := All(func(page gh.ListOptions) ([]*gh.IssueComment, *gh.Response, error) {
		page.Page += skip
		return c.rest.Issues.ListComments(ctx, repo.Owner, repo.Name, number, &gh.IssueListCommentsOptions{ListOptions: page})
	})
	if err != nil {
		return nil, Classify("read the comments of "+repo.ThreadID(number), err)
	}
	var posts []*post
	for _, comment := range comments {
		posts = append(posts, c.post(CommentRef, comment))
	}
	if issue.IsPullRequest() {
		reviews, err := c.reviewPosts(ctx, repo, number)
		if err != nil && !Absent(err) {
			return nil, err
		}
		posts = append(posts, reviews...)
	}
	slices.SortStableFunc(posts, func(a, b *post) int { return a.published.Compare(b.published) })
	return append([]*post{c.issuePost(issue)}, posts[max(len(posts)-limit+1, 0):]...), nil
}

func (c *Client) reviewPosts(ctx context.Context, repo Repo, number int) ([]*post, error) {
	reviews, err := c.Reviews(ctx, repo, number)
	if err != nil || len(reviews) == 0 {
		return nil, err
	}
	inline := inlineComments{client: c, repo: repo, number: number}
	var posts []*post
	for _, review := range reviews {
		if review.GetBody() != "" {
			posts = append(posts, c.reviewPost(review))
		}
		comments, err := inline.of(ctx, review.GetID())
		if err != nil {
			return nil, Classify("read the review comments of "+repo.ThreadID(number), err)
		}
		for _, comment := range comments {
			p := c.inlinePost(comment, review)
			if comment.GetInReplyTo() != 0 {
				p.finding.Hunk = "" // the thread's first comment shows it
			}
			posts = append(posts, p)
		}
	}
	return posts, nil
}
