// Package github writes to GitHub. A [Channel] posts comments and reactions,
// and a [Forge] keeps pull requests. Both borrow the Client of source/github.
package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/compose"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/github"
)

// ChannelConfig configures a [Channel].
type ChannelConfig struct {
	// Client is required.
	Client *github.Client
}

// Channel writes to issues and pull requests. It is safe for concurrent use.
type Channel struct{ client *github.Client }

var (
	_ deliver.Channel = (*Channel)(nil)
	_ deliver.Finder  = (*Channel)(nil)
	_ deliver.Reactor = (*Channel)(nil)
)

// NewChannel returns a Channel. It makes no request.
func NewChannel(cfg ChannelConfig) (*Channel, error) {
	if cfg.Client == nil {
		return nil, errors.New("github: ChannelConfig.Client is required")
	}
	return &Channel{cfg.Client}, nil
}

// Send posts one comment: the Disclosure, the text made inert, the Link, the
// Attachment and a hidden marker with the Key. A Finding goes into its inline
// thread, and anything else into the conversation.
func (c *Channel) Send(ctx context.Context, m deliver.Message) (deliver.Receipt, error) {
	repo, number, err := github.ParseThreadID(m.Thread.ID)
	if err != nil {
		return deliver.Receipt{}, err
	}
	body, err := compose.Comment(m, dialect.GitHub())
	if err != nil {
		return deliver.Receipt{}, fmt.Errorf("comment on %s: %w", m.Thread.ID, err)
	}
	if m.Kind != deliver.Finding {
		comment, _, err := c.client.REST().Issues.CreateComment(ctx, repo.Owner, repo.Name, number, &gh.IssueComment{Body: &body})
		if err != nil {
			return deliver.Receipt{}, github.Classify("comment on "+m.Thread.ID, err)
		}
		return receipt(github.CommentRef, comment), nil
	}
	first, err := findingID(m.ReplyTo)
	if err != nil {
		return deliver.Receipt{}, err
	}
	path := fmt.Sprintf("repos/%s/pulls/%d/comments/%d/replies", repo, number, first)
	var reply gh.PullRequestComment
	if err := call(ctx, c.client, http.MethodPost, path, &gh.PullRequestComment{Body: &body}, &reply); err != nil {
		return deliver.Receipt{}, github.Classify("answer a finding on "+m.Thread.ID, err)
	}
	return receipt(github.InlineRef, &reply), nil
}

// call makes a request for which go-github has no fitting method.
func call(ctx context.Context, client *github.Client, method, path string, body, out any) error {
	req, err := client.REST().NewRequest(method, path, body)
	if err == nil {
		_, err = client.REST().Do(ctx, req, out)
	}
	return err
}

// findingID returns the id of the comment that starts a finding's thread.
func findingID(finding string) (int64, error) {
	if ref, err := github.ParseRef(finding); err == nil && ref.Kind == github.InlineRef {
		return ref.ID, nil
	}
	return 0, source.Permanent(fmt.Errorf("%q is not the id of a finding", finding), "")
}

// comment is what conversation comments and inline ones have in common.
type comment interface {
	GetID() int64
	GetUser() *gh.User
	GetBody() string
	GetHTMLURL() string
}

func receipt(kind github.RefKind, c comment) deliver.Receipt {
	return deliver.Receipt{Ref: github.Ref{Kind: kind, ID: c.GetID()}.String(), URL: c.GetHTMLURL()}
}

// Find looks for the Message's marker in the comments of the agent's own
// account. The same marker in anyone else's comment doesn't count.
func (c *Channel) Find(ctx context.Context, m deliver.Message) (deliver.Receipt, bool, error) {
	repo, number, err := github.ParseThreadID(m.Thread.ID)
	if err != nil {
		return deliver.Receipt{}, false, err
	}
	if _, err := c.client.Self(ctx); err != nil {
		return deliver.Receipt{}, false, err
	}
	// A long Thread is read only from shortly before the Message existed. Its
	// age carries over to GitHub's clock, where its time would not.
	var since time.Time
	if !m.Created.IsZero() {
		since = c.client.Now().Add(-max(time.Since(m.Created), 0) - 24*time.Hour).Truncate(24 * time.Hour)
	}
	if m.Kind == deliver.Finding {
		return find(c, m, github.InlineRef, func(page gh.ListOptions) ([]*gh.PullRequestComment, *gh.Response, error) {
			return c.client.REST().PullRequests.ListComments(ctx, repo.Owner, repo.Name, number, &gh.PullRequestListCommentsOptions{Since: since, ListOptions: page})
		})
	}
	return find(c, m, github.CommentRef, func(page gh.ListOptions) ([]*gh.IssueComment, *gh.Response, error) {
		options := &gh.IssueListCommentsOptions{ListOptions: page}
		if !since.IsZero() {
			options.Since = &since
		}
		return c.client.REST().Issues.ListComments(ctx, repo.Owner, repo.Name, number, options)
	})
}

func find[T comment](c *Channel, m deliver.Message, kind github.RefKind, list func(gh.ListOptions) ([]T, *gh.Response, error)) (deliver.Receipt, bool, error) {
	comments, err := github.All(list)
	if err != nil {
		return deliver.Receipt{}, false, github.Classify("look for a comment on "+m.Thread.ID, err)
	}
	i := slices.IndexFunc(comments, func(t T) bool {
		return m.Key != "" && c.client.Actor(t.GetUser(), "").Own && forge.MarkedKey(t.GetBody()) == m.Key
	})
	if i < 0 {
		return deliver.Receipt{}, false, nil
	}
	return receipt(kind, comments[i]), true, nil
}

// React puts 👀 on the post m.ReplyTo, or 🚀 for a Done. Without a ReplyTo it
// marks the Thread's opening post. A post that was deleted needs no mark.
func (c *Channel) React(ctx context.Context, m deliver.Message) error {
	repo, number, err := github.ParseThreadID(m.Thread.ID)
	if err != nil {
		return err
	}
	ref := github.Ref{Kind: github.IssueRef}
	if m.ReplyTo != "" {
		if ref, err = github.ParseRef(m.ReplyTo); err != nil {
			return err
		}
	}
	content := "eyes"
	if m.Kind == deliver.Done {
		content = "rocket"
	}
	switch reactions := c.client.REST().Reactions; ref.Kind {
	case github.IssueRef:
		_, _, err = reactions.CreateIssueReaction(ctx, repo.Owner, repo.Name, number, content)
	case github.CommentRef:
		_, _, err = reactions.CreateIssueCommentReaction(ctx, repo.Owner, repo.Name, ref.ID, content)
	case github.InlineRef:
		_, _, err = reactions.CreatePullRequestCommentReaction(ctx, repo.Owner, repo.Name, ref.ID, content)
	case github.ReviewRef:
		err = c.reactToReview(ctx, repo, number, ref.ID, content)
	}
	if err = github.Classify("react on "+m.Thread.ID, err); github.Gone(err) {
		return nil
	}
	return err
}

const addReaction = `mutation($subject: ID!, $content: ReactionContent!) {
  addReaction(input: {subjectId: $subject, content: $content}) { clientMutationId }
}`

// reactToReview uses GraphQL, since REST has no reactions on a review's summary.
func (c *Channel) reactToReview(ctx context.Context, repo github.Repo, number int, id int64, content string) error {
	review, _, err := c.client.REST().PullRequests.GetReview(ctx, repo.Owner, repo.Name, number, id)
	if err != nil {
		return err
	}
	return c.client.GraphQL(github.WithRepo(ctx, repo), addReaction, github.Variables{"subject": review.GetNodeID(), "content": strings.ToUpper(content)}, nil)
}
