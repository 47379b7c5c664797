package github

import (
	"cmp"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// post is an issue's opening, a comment, a review's summary or an inline
// comment, as REST and webhooks give it: in its present wording, whoever wrote
// that.
type post struct {
	ref    Ref
	node   string
	url    string
	author source.Actor
	// published is when others could first see it.
	published time.Time
	// touched reports that its timestamps allow for an edit in a later second.
	// updated is the latest time of one, and zero if GitHub doesn't say.
	touched bool
	updated time.Time
	// stood, if not zero, is since when it is known to have its present wording.
	stood time.Time
	wording
	// finding is an inline comment's thread and place, without the text.
	finding source.Finding
	// revisions are its wordings since it was published, oldest first. Nil
	// means that the present one is taken for the author's only one.
	revisions []revision
	// readings keeps each wording from being parsed twice.
	readings map[wording]forge.Reading
}

// wording is a post's text. Only an issue or pull request has a title.
type wording struct{ title, body string }

// read returns how one of the post's wordings reads.
func (p *post) read(w wording) forge.Reading {
	if r, ok := p.readings[w]; ok {
		return r
	}
	r := forge.ReadPost(p.ref.Kind, w.title, w.body)
	if p.readings == nil {
		p.readings = map[wording]forge.Reading{}
	}
	p.readings[w] = r
	return r
}

// revision is one wording of a post.
type revision struct {
	wording
	editor source.Actor
	at     time.Time
	// lost reports that the body can't be had.
	lost bool
}

func (p *post) history() []revision {
	if p.revisions == nil {
		return []revision{{wording: p.wording, editor: p.author, at: p.published}}
	}
	return p.revisions
}

// disputed reports that GraphQL doesn't know the body that REST showed: one of
// them lags, so the post is worth another look.
func (p *post) disputed() bool {
	return !slices.ContainsFunc(p.history(), func(r revision) bool {
		return r.lost || strings.TrimSpace(source.Visible(r.body)) == strings.TrimSpace(source.Visible(p.body))
	})
}

// echo returns the delivery key of a post by the agent's own account.
func (p *post) echo(body string) string {
	if !p.author.Own {
		return ""
	}
	return forge.MarkedKey(body)
}

// payload is what issues and both kinds of comment have in common.
type payload interface {
	GetID() int64
	GetNodeID() string
	GetHTMLURL() string
	GetUser() *gh.User
	GetAuthorAssociation() string
	GetBody() string
	GetCreatedAt() gh.Timestamp
	GetUpdatedAt() gh.Timestamp
}

func (c *Client) post(kind RefKind, from payload) *post {
	created, updated := from.GetCreatedAt().Time, from.GetUpdatedAt().Time
	return &post{
		ref: Ref{Kind: kind, ID: from.GetID()}, node: from.GetNodeID(), url: from.GetHTMLURL(),
		author:    c.Actor(from.GetUser(), from.GetAuthorAssociation()),
		published: created, updated: updated, touched: updated.After(created), wording: wording{body: from.GetBody()},
	}
}

func (c *Client) issuePost(issue *gh.Issue) *post {
	p := c.post(IssueRef, issue)
	p.ref.ID, p.title = int64(issue.GetNumber()), issue.GetTitle()
	return p
}

func (c *Client) reviewPost(review *gh.PullRequestReview) *post {
	return &post{
		ref: Ref{Kind: ReviewRef, ID: review.GetID()}, node: review.GetNodeID(), url: review.GetHTMLURL(),
		author:    c.Actor(review.GetUser(), review.GetAuthorAssociation()),
		published: review.GetSubmittedAt().Time, touched: review.GetBody() != "", wording: wording{body: review.GetBody()},
	}
}

// inlinePost dates the comment by its review, since it keeps the time of its
// drafting.
func (c *Client) inlinePost(comment *gh.PullRequestComment, review *gh.PullRequestReview) *post {
	p := c.post(InlineRef, comment)
	p.published = forge.Latest(p.published, review.GetSubmittedAt().Time)
	p.touched = p.updated.After(p.published)
	p.finding = source.Finding{
		ID:   Ref{Kind: InlineRef, ID: cmp.Or(comment.GetInReplyTo(), comment.GetID())}.String(),
		Path: source.Visible(comment.GetPath()),
	}
	if comment.GetSubjectType() == "file" {
		return p
	}
	f := &p.finding
	f.StartLine, f.Line = comment.GetStartLine(), comment.GetLine()
	if f.Line == 0 { // a later push changed those lines
		f.StartLine, f.Line = comment.GetOriginalStartLine(), comment.GetOriginalLine()
	}
	commented := 1
	if f.StartLine > 0 {
		commented = max(f.Line-f.StartLine+1, 1)
	}
	f.Hunk = forge.HunkEnd(comment.GetDiffHunk(), commented)
	return p
}

func (c *Client) thread(repo Repo, issue *gh.Issue) source.Thread {
	t := source.Thread{
		Source: Name, ID: repo.ThreadID(issue.GetNumber()), Title: source.Visible(issue.GetTitle()), URL: issue.GetHTMLURL(),
		Author: c.account(issue.GetUser()).ID, Repository: repo.String(),
	}
	if issue.IsPullRequest() {
		t.Pull = issue.GetNumber()
	}
	return t
}
