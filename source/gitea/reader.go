package gitea

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/forge/timeline"
)

// surveyPages bounds the open issues that are read at the start.
const surveyPages = 10

// issue adds the uploads, which the SDK's type lacks.
type issue struct {
	sdk.Issue
	Assets []*sdk.Attachment
}

// Issues implements [timeline.Reader].
func (c *Client) Issues(ctx context.Context, repo forge.Repo, since time.Time) (issues []timeline.Issue, _ error) {
	found, err := All(func(page sdk.ListOptions) (found []issue, _ *sdk.Response, _ error) {
		options := sdk.ListIssueOption{ListOptions: page, State: sdk.StateAll, Since: since}
		if since.IsZero() {
			options.State = sdk.StateOpen
		}
		if since.IsZero() && page.Page > surveyPages {
			return nil, nil, nil
		}
		resp, err := c.get(ctx, fmt.Sprintf("repos/%s/issues?%s", repo, options.QueryEncode()), &found)
		return found, resp, err
	})
	for _, i := range found {
		issues = append(issues, c.issue(i))
	}
	return issues, Wrap("read the issues of "+repo.String(), err)
}

// Issue implements [timeline.Reader].
func (c *Client) Issue(ctx context.Context, repo forge.Repo, number int) (timeline.Issue, error) {
	var found issue
	_, err := c.get(ctx, fmt.Sprintf("repos/%s/issues/%d", repo, number), &found)
	return c.issue(found), Wrap("read "+repo.ThreadID(number), err)
}

func (c *Client) issue(i issue) timeline.Issue {
	return timeline.Issue{
		Post:   timeline.Post{Actor: c.Actor(i.Poster), URL: i.HTMLURL, Body: c.withUploads(i.Body, i.Assets), Time: i.Created, Updated: i.Updated},
		Number: int(i.Index), Title: i.Title, Pull: i.PullRequest != nil, Closed: i.State == sdk.StateClosed,
	}
}

// Entry is one of a timeline. The SDK's type has no assignee, and can't hold a label.
type Entry struct {
	sdk.Comment
	Type     string
	Label    *sdk.Label
	Assignee *sdk.User
	Removed  bool  `json:"removed_assignee"`
	Review   int64 `json:"review_id"`
}

// Timeline lists an issue's entries that were updated at or after since.
func (c *Client) Timeline(ctx context.Context, repo forge.Repo, number int, since time.Time) (all []Entry, _ error) {
	// Page 0 is all of it, unless the server pages regardless. A page may be short
	// before the end, since inline comments are left out after paging.
	for page := 0; page <= maxPages; page = max(page+1, 2) {
		query := sdk.ListIssueCommentOptions{ListOptions: sdk.ListOptions{Page: page, PageSize: pageSize}, Since: since}
		var entries []Entry
		if _, err := c.get(ctx, fmt.Sprintf("repos/%s/issues/%d/timeline?%s", repo, number, query.QueryEncode()), &entries); err != nil {
			return nil, Wrap("read the timeline of "+repo.ThreadID(number), err)
		}
		if len(entries) == 0 || slices.ContainsFunc(all, func(e Entry) bool { return e.ID == entries[0].ID }) {
			break
		}
		all = append(all, entries...)
	}
	if !slices.ContainsFunc(all, func(e Entry) bool { return e.Type == "comment" }) {
		return all, nil
	}
	// Only the list of comments has their uploads.
	comments, _, err := c.API(ctx).ListIssueComments(repo.Owner, repo.Name, int64(number), sdk.ListIssueCommentOptions{Since: since})
	uploads := map[int64][]*sdk.Attachment{}
	for _, comment := range comments {
		uploads[comment.ID] = comment.Attachments
	}
	for i, e := range all {
		all[i].Body = c.withUploads(e.Body, uploads[e.ID])
	}
	return all, Wrap("read the comments of "+repo.ThreadID(number), err)
}

func (c *Client) get(ctx context.Context, path string, out any) (*sdk.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.cfg.URL+"/api/v1/"+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.transport.Client().Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return &sdk.Response{Response: resp}, json.NewDecoder(resp.Body).Decode(out)
}

// Review is a review with its inline comments, among them others' later replies.
type Review struct {
	*sdk.PullReview
	Comments []*sdk.PullReviewComment
}

// Reviews lists a pull request's reviews, with requests for one and pending ones.
func (c *Client) Reviews(ctx context.Context, repo forge.Repo, number int) (reviews []Review, _ error) {
	api := c.API(ctx)
	found, err := All(func(page sdk.ListOptions) ([]*sdk.PullReview, *sdk.Response, error) {
		return api.ListPullReviews(repo.Owner, repo.Name, int64(number), sdk.ListPullReviewsOptions{ListOptions: page})
	})
	for _, r := range found {
		review := Review{PullReview: r}
		if err == nil && r.CodeCommentsCount > 0 {
			review.Comments, _, err = api.ListPullReviewComments(repo.Owner, repo.Name, int64(number), r.ID)
		}
		slices.SortFunc(review.Comments, func(a, b *sdk.PullReviewComment) int { return cmp.Compare(a.ID, b.ID) })
		reviews = append(reviews, review)
	}
	return reviews, Wrap("read the reviews of "+repo.ThreadID(number), err)
}

// Events implements [timeline.Reader].
func (c *Client) Events(ctx context.Context, repo forge.Repo, issue timeline.Issue, since time.Time) (events []timeline.Event, err error) {
	// Reviews are read first, so that the timeline has the submission of each.
	var reviews []Review
	if issue.Pull {
		reviews, err = c.Reviews(ctx, repo, issue.Number)
		if err != nil {
			return nil, err
		}
	}
	entries, err := c.Timeline(ctx, repo, issue.Number, since)
	submitted := map[int64]time.Time{}
	for _, entry := range entries {
		e := timeline.Event{Post: timeline.Post{
			Ref: forge.Ref{Kind: forge.CommentRef, ID: entry.ID}, Actor: c.Actor(entry.Poster), URL: entry.HTMLURL,
			Body: entry.Body, Time: entry.Created, Updated: entry.Updated,
		}}
		switch {
		case entry.Type == "comment":
			e.Kind = timeline.Comment
		case entry.Type == "label" && entry.Label != nil:
			e.Kind, e.Name, e.Removed = timeline.Label, entry.Label.Name, entry.Body != "1"
		case entry.Type == "assignees" && entry.Assignee != nil:
			e.Kind, e.Name, e.Removed = timeline.Assignment, strconv.FormatInt(entry.Assignee.ID, 10), entry.Removed
		case entry.Type == "review":
			submitted[entry.Review] = entry.Created
		}
		events = append(events, e)
	}
	return append(events, c.reviewEvents(reviews, submitted)...), err
}

// reviewEvents parts each review from the replies to it, which have no entry in
// the timeline. A review's own time is that of its first draft, and an edit
// leaves its summary as it was submitted.
func (c *Client) reviewEvents(reviews []Review, submitted map[int64]time.Time) (events []timeline.Event) {
	threads := map[string]forge.Ref{} // Gitea shows the comments on one line as a thread
	for _, r := range reviews {
		if r.State == sdk.ReviewStatePending || r.State == sdk.ReviewStateRequestReview {
			continue
		}
		review := timeline.Event{Kind: timeline.Review, Approved: r.State == sdk.ReviewStateApproved, Post: timeline.Post{
			Ref: forge.Ref{Kind: forge.ReviewRef, ID: r.ID}, Actor: c.Actor(r.Reviewer), URL: r.HTMLURL,
			Body: c.withUploads(r.Body, nil), Time: cmp.Or(submitted[r.ID], r.Submitted),
		}}
		for _, comment := range r.Comments {
			p := timeline.Post{
				Ref: forge.Ref{Kind: forge.InlineRef, ID: comment.ID}, Actor: c.Actor(comment.Reviewer), URL: comment.HTMLURL,
				Body: c.withUploads(comment.Body, nil), Time: forge.Latest(comment.Created, review.Time), Updated: comment.Updated,
			}
			place := fmt.Sprint(comment.LineNum, comment.OldLineNum, comment.Path)
			threads[place] = cmp.Or(threads[place], p.Ref)
			inline := []timeline.Inline{{Post: p, Finding: source.Finding{
				ID: threads[place].String(), Path: source.Visible(comment.Path), Line: int(cmp.Or(comment.LineNum, comment.OldLineNum)),
				Hunk: forge.HunkEnd(comment.DiffHunk, 1),
			}}}
			if p.Actor.ID == review.Actor.ID && p.Time.Equal(review.Time) {
				review.Inline = append(review.Inline, inline...)
				continue
			}
			reply := timeline.Post{Ref: p.Ref, Actor: p.Actor, URL: p.URL, Time: p.Time}
			events = append(events, timeline.Event{Kind: timeline.Review, Post: reply, Inline: inline})
		}
		events = append(events, review)
	}
	return events
}
