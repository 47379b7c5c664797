package gitea

import (
	"cmp"
	"context"
	"errors"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/compose"
	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/gitea"
)

// SendReview implements [deliver.Reviewer]. Gitea has no ranges and can't apply a
// suggestion, so a finding goes on its last line and shows the code.
func (f *Forge) SendReview(ctx context.Context, m deliver.Message) (deliver.Receipt, error) {
	return submit(ctx, f.client, m, func([]gitea.Review) (request sdk.CreatePullReviewOptions, err error) {
		for _, c := range m.Review.Inline {
			inline, comment := m, sdk.CreatePullReviewComment{Path: c.Path, NewLineNum: int64(c.Line)}
			inline.Text, inline.Link = c.Text, ""
			if c.Suggestion != "" {
				inline.Text += "\n\n" + review.Fence(c.Suggestion, "")
			}
			if c.Removed {
				comment.NewLineNum, comment.OldLineNum = 0, int64(c.Line)
			}
			comment.Body, _ = compose.Comment(inline, f.Dialect()) // it fails as the body does
			request.Comments = append(request.Comments, comment)
		}
		request.CommitID = m.Review.Commit
		request.Body, err = compose.Comment(m, f.Dialect())
		return request, err
	})
}

// FindReview implements [deliver.Reviewer].
func (f *Forge) FindReview(ctx context.Context, m deliver.Message) (deliver.Receipt, bool, error) {
	return findReview(ctx, f.client, m)
}

// reply returns a review of one comment on a finding's line, as the API has no replies.
func reply(reviews []gitea.Review, finding, body string) (sdk.CreatePullReviewOptions, error) {
	for _, r := range reviews {
		for _, c := range r.Comments {
			if receipt(forge.InlineRef, c.ID, "").Ref == finding {
				comment := sdk.CreatePullReviewComment{Path: c.Path, NewLineNum: int64(c.LineNum), OldLineNum: int64(c.OldLineNum), Body: body}
				return sdk.CreatePullReviewOptions{Comments: []sdk.CreatePullReviewComment{comment}}, nil
			}
		}
	}
	return sdk.CreatePullReviewOptions{}, source.Permanent(errors.New("the finding "+finding+" was deleted"), "")
}

// submit posts a review that only comments. Gitea adds the comments to the
// account's pending review and then submits that, so one that a broken attempt
// left is deleted first, and a person's own draft is never published.
func submit(ctx context.Context, client *gitea.Client, m deliver.Message, write func([]gitea.Review) (sdk.CreatePullReviewOptions, error)) (deliver.Receipt, error) {
	repo, number, err := thread(ctx, client, m)
	if err != nil {
		return deliver.Receipt{}, err
	}
	reviews, err := client.Reviews(ctx, repo, number)
	if err != nil {
		return deliver.Receipt{}, err
	}
	request, err := write(reviews)
	api := client.API(ctx)
	for _, r := range reviews {
		switch {
		case err != nil || r.State != sdk.ReviewStatePending || !client.Actor(r.Reviewer).Own:
		case r.Body != "" || slices.ContainsFunc(r.Comments, func(c *sdk.PullReviewComment) bool { return forge.MarkedKey(c.Body) == "" }):
			err = source.Permanent(errors.New("the agent's account has a pending review"), "Submit or delete it.")
		default:
			_, err = api.DeletePullReview(repo.Owner, repo.Name, int64(number), r.ID)
		}
	}
	if err == nil {
		request.State = sdk.ReviewStateComment
		_, _, err = api.CreatePullReview(repo.Owner, repo.Name, int64(number), request)
	}
	if err != nil {
		return deliver.Receipt{}, gitea.Wrap("review "+m.Thread.ID, err)
	}
	sent, found, err := findReview(ctx, client, m)
	if !found { // a Fault would say that nothing was sent
		return sent, errors.New("read back the review of " + m.Thread.ID + ": " + cmp.Or(err, errors.New("it is not listed")).Error())
	}
	return sent, nil
}

// findReview looks for m's marker in a submitted review's summary, or else in its comments.
func findReview(ctx context.Context, client *gitea.Client, m deliver.Message) (deliver.Receipt, bool, error) {
	repo, number, err := thread(ctx, client, m)
	if err != nil {
		return deliver.Receipt{}, false, err
	}
	reviews, err := client.Reviews(ctx, repo, number)
	for _, r := range slices.DeleteFunc(reviews, func(r gitea.Review) bool { return r.State == sdk.ReviewStatePending }) {
		if marked(client, m, r.Reviewer, r.Body) {
			return receipt(forge.ReviewRef, r.ID, r.HTMLURL), true, nil
		}
		for _, c := range r.Comments {
			if marked(client, m, c.Reviewer, c.Body) {
				return receipt(forge.InlineRef, c.ID, c.HTMLURL), true, nil
			}
		}
	}
	return deliver.Receipt{}, false, err
}
