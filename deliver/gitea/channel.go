// Package gitea writes to Gitea and Forgejo. A [Channel] posts comments and
// reactions, and a [Forge] keeps pull requests. Both borrow the Client of
// source/gitea, and are safe for concurrent use.
package gitea

import (
	"context"
	"strconv"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/compose"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/gitea"
)

// Channel writes to issues and pull requests.
type Channel struct{ client *gitea.Client }

var (
	_ deliver.Finder  = (*Channel)(nil)
	_ deliver.Reactor = (*Channel)(nil)
)

// NewChannel returns a Channel. It makes no request.
func NewChannel(client *gitea.Client) *Channel { return &Channel{client} }

// Send posts one comment. A Finding goes on the line of its inline thread.
func (c *Channel) Send(ctx context.Context, m deliver.Message) (deliver.Receipt, error) {
	repo, number, err := thread(ctx, c.client, m)
	if err != nil {
		return deliver.Receipt{}, err
	}
	body, err := compose.Comment(m, dialect.Known())
	if err != nil {
		return deliver.Receipt{}, err
	}
	if m.Kind == deliver.Finding {
		return submit(ctx, c.client, m, func(reviews []gitea.Review) (sdk.CreatePullReviewOptions, error) {
			return reply(reviews, m.ReplyTo, body)
		})
	}
	comment, _, err := c.client.API(ctx).CreateIssueComment(repo.Owner, repo.Name, int64(number), sdk.CreateIssueCommentOption{Body: body})
	if err != nil {
		return deliver.Receipt{}, gitea.Wrap("comment on "+m.Thread.ID, err)
	}
	return receipt(forge.CommentRef, comment.ID, comment.HTMLURL), nil
}

func receipt(kind forge.RefKind, id int64, url string) deliver.Receipt {
	return deliver.Receipt{Ref: forge.Ref{Kind: kind, ID: id}.String(), URL: url}
}

// marked reports whether the agent's own account wrote a post with m's marker.
func marked(client *gitea.Client, m deliver.Message, author *sdk.User, body string) bool {
	return m.Key != "" && client.Actor(author).Own && forge.MarkedKey(body) == m.Key
}

// thread returns where m goes, once the client knows its own account. It reads the
// issue, since Gitea answers 500 for the comments of one that was deleted.
func thread(ctx context.Context, client *gitea.Client, m deliver.Message) (forge.Repo, int, error) {
	repo, number, err := forge.ParseThreadID(m.Thread.ID)
	if err == nil {
		_, err = client.Self(ctx)
	}
	if err == nil {
		_, err = client.Issue(ctx, repo, number)
	}
	return repo, number, err
}

// Find looks for the Message's marker in the comments of the agent's own account.
func (c *Channel) Find(ctx context.Context, m deliver.Message) (deliver.Receipt, bool, error) {
	if m.Kind == deliver.Finding {
		return findReview(ctx, c.client, m)
	}
	repo, number, err := thread(ctx, c.client, m)
	if err != nil {
		return deliver.Receipt{}, false, err
	}
	comments, _, err := c.client.API(ctx).ListIssueComments(repo.Owner, repo.Name, int64(number), sdk.ListIssueCommentOptions{}) // it has no pages
	for _, comment := range comments {
		if marked(c.client, m, comment.Poster, comment.Body) {
			return receipt(forge.CommentRef, comment.ID, comment.HTMLURL), true, nil
		}
	}
	return deliver.Receipt{}, false, gitea.Wrap("look for a comment on "+m.Thread.ID, err)
}

// React puts 👀 on the post m.ReplyTo, or 🚀 for a Done. Without a ReplyTo it marks
// the Thread's opening post. A post that was deleted needs no mark.
func (c *Channel) React(ctx context.Context, m deliver.Message) error {
	repo, number, err := forge.ParseThreadID(m.Thread.ID)
	if err != nil {
		return err
	}
	api, content := c.client.API(ctx), "eyes"
	if m.Kind == deliver.Done {
		content = "rocket"
	}
	ref, _ := forge.ParseRef(m.ReplyTo) // none means the opening post
	if ref.Kind == forge.ReviewRef {
		var review *sdk.PullReview
		review, _, err = api.GetPullReview(repo.Owner, repo.Name, int64(number), ref.ID)
		_, digits, _ := strings.Cut(review.HTMLURL, "#issuecomment-") // the summary is a comment, which only its address names
		ref.ID, _ = strconv.ParseInt(digits, 10, 64)
	}
	switch {
	case err != nil:
	case ref.Kind == forge.IssueRef || ref.ID == 0:
		_, _, err = api.PostIssueReaction(repo.Owner, repo.Name, int64(number), content)
	default:
		_, _, err = api.PostIssueCommentReaction(repo.Owner, repo.Name, ref.ID, content)
	}
	if forge.Gone(err) {
		return nil
	}
	return gitea.Wrap("react on "+m.Thread.ID, err)
}
