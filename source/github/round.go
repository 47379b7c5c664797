package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// round is one poll under way.
type round struct {
	poller  *poller
	harvest *harvest
	ear     forge.Ear
	pulls   map[int]*pullWork
}

// pullWork is a pull request whose reviews are to be read.
type pullWork struct {
	floor, updated time.Time
	// reviews holds the ids of those with a new or edited inline comment.
	reviews map[int64]bool
	// waiting counts what must still succeed before each of done is called.
	waiting    int
	done, hold []func()
}

func (r *round) pull(number int, floor, updated time.Time, done, hold func()) *pullWork {
	w := cmp.Or(r.pulls[number], &pullWork{floor: floor, reviews: map[int64]bool{}})
	if r.pulls[number] = w; floor.Before(w.floor) {
		w.floor = floor
	}
	w.updated, w.done, w.hold = forge.Latest(w.updated, updated), append(w.done, done), append(w.hold, hold)
	return w
}

func (r *round) readIssues(ctx context.Context) {
	p, h := r.poller, r.harvest
	floor, hold := p.cursor.Floor(p.cursor.Issues), func() { h.cursor.Issues = p.cursor.Issues }
	var issues []*gh.Issue
	p.try(h, "issues", 1, func() (err error) {
		issues, err = readFeed(&p.issues, floor, func(since time.Time, page gh.ListOptions) ([]*gh.Issue, *gh.Response, error) {
			return p.client.rest.Issues.ListByRepo(asFeed(ctx), p.repo.Owner, p.repo.Name,
				&gh.IssueListByRepoOptions{State: "all", Sort: "updated", Direction: "asc", Since: since, ListOptions: page})
		})
		return Classify("read the issues of "+p.repo.String(), err)
	})
	h.cursor.Issues = newest(p.cursor.Issues, p.client.Now(), issues)
	for _, issue := range issues {
		t, opening := p.client.thread(p.repo, issue), p.client.issuePost(issue)
		h.threads[issue.GetNumber()] = t
		p.see(t.ID, opening)
		if fresh, done := p.news(&p.issues, sightingKey{ref: opening.ref}, opening.updated, opening.title, opening.body); fresh {
			r.draftMessage(t, opening, floor, done, hold)
		}
		r.readAssignments(ctx, t, issue, floor, hold)
		if t.Pull == 0 && issue.GetState() != "closed" {
			continue
		}
		moved, done := p.news(&p.issues, sightingKey{opening.ref, "state"}, opening.updated, fmt.Sprint(opening.updated.Unix(), issue.GetState(), issue.GetDraft()))
		if moved {
			h.changed, h.onStored = append(h.changed, t.ID), append(h.onStored, done)
		}
		if t.Pull == 0 {
			continue
		}
		// Reviews count as read only once they were read after the time to settle.
		settled := p.client.Now().Sub(opening.updated) > settle
		if unread, done := p.news(&p.issues, sightingKey{opening.ref, "reviews"}, opening.updated, opening.updated.String()); unread {
			if !settled {
				done = func() {}
			}
			r.pull(t.Pull, floor, opening.updated, done, hold)
		}
	}
}

func (r *round) readComments(ctx context.Context) {
	p, h := r.poller, r.harvest
	floor, hold := p.cursor.Floor(p.cursor.Comments), func() { h.cursor.Comments = p.cursor.Comments }
	var comments []*gh.IssueComment
	p.try(h, "comments", 1, func() (err error) {
		comments, err = readFeed(&p.comments, floor, func(since time.Time, page gh.ListOptions) ([]*gh.IssueComment, *gh.Response, error) {
			return p.client.rest.Issues.ListComments(asFeed(ctx), p.repo.Owner, p.repo.Name, 0,
				&gh.IssueListCommentsOptions{Sort: gh.String("updated"), Direction: gh.String("asc"), Since: &since, ListOptions: page})
		})
		return Classify("read the comments of "+p.repo.String(), err)
	})
	h.cursor.Comments = newest(p.cursor.Comments, p.client.Now(), comments)
	for _, c := range comments {
		comment, number := p.client.post(CommentRef, c), forge.NumberOf(c.GetIssueURL(), c.GetHTMLURL())
		fresh, done := p.news(&p.comments, sightingKey{ref: comment.ref}, comment.updated, comment.body)
		if !fresh {
			continue
		}
		if number == 0 {
			h.fail(source.Permanent(errors.New("a comment in "+p.repo.String()+" was skipped, as it has no issue_url"), fixURL))
			h.onStored = append(h.onStored, done)
			continue
		}
		if t, ok := r.thread(ctx, number, comment.updated); ok && t.ID == "" {
			h.onStored = append(h.onStored, done)
		} else if ok {
			r.draftMessage(t, comment, floor, done, hold)
		} else {
			hold()
		}
	}
}

// readInline only notes which reviews to read: an inline comment is handed over
// with its review.
func (r *round) readInline(ctx context.Context) {
	p, h := r.poller, r.harvest
	floor, hold := p.cursor.Floor(p.cursor.Inline), func() { h.cursor.Inline = p.cursor.Inline }
	var comments []*gh.PullRequestComment
	p.try(h, "inline", inlineEvery, func() (err error) {
		comments, err = readFeed(&p.inline, floor, func(since time.Time, page gh.ListOptions) ([]*gh.PullRequestComment, *gh.Response, error) {
			return p.client.rest.PullRequests.ListComments(asFeed(ctx), p.repo.Owner, p.repo.Name, 0,
				&gh.PullRequestListCommentsOptions{Sort: "updated", Direction: "asc", Since: since, ListOptions: page})
		})
		if err = Classify("read the review comments of "+p.repo.String(), err); Absent(err) {
			p.client.Warn(ctx, "GitHub lists no inline comments, so they are seen only with their review", err)
			return nil
		}
		return err
	})
	h.cursor.Inline = newest(p.cursor.Inline, p.client.Now(), comments)
	for _, c := range comments {
		updated, number := c.GetUpdatedAt().Time, forge.NumberOf(c.GetPullRequestURL(), c.GetHTMLURL())
		if fresh, done := p.news(&p.inline, sightingKey{ref: Ref{Kind: InlineRef, ID: c.GetID()}}, updated, c.GetBody()); fresh && number != 0 {
			r.pull(number, floor, updated, done, hold).reviews[c.GetPullRequestReviewID()] = true
		}
	}
}

// readPulls reads the reviews of the pull requests that moved last. The others hold
// their feeds' positions until a later poll.
func (r *round) readPulls(ctx context.Context) {
	numbers := slices.SortedFunc(maps.Keys(r.pulls), func(a, b int) int {
		return cmp.Or(r.pulls[b].updated.Compare(r.pulls[a].updated), cmp.Compare(a, b))
	})
	budget := maxPulls
	for _, number := range numbers {
		w := r.pulls[number]
		failing := r.poller.steps[fmt.Sprint("reviews ", number)]
		switch {
		case failing != nil && failing.err != nil: // it keeps its backoff, and takes no other's place
			r.readReviews(ctx, number, w)
		case budget > 0:
			budget--
			r.readReviews(ctx, number, w)
		default:
			callAll(w.hold)
			r.harvest.more = true
		}
	}
}

func (r *round) readReviews(ctx context.Context, number int, w *pullWork) {
	p, h := r.poller, r.harvest
	hold := func() { callAll(w.hold) }
	partDone := func() {
		if w.waiting--; w.waiting == 0 {
			callAll(w.done)
		}
	}
	w.waiting = 1
	t, ok := r.thread(ctx, number, w.updated)
	ok = ok && p.try(h, fmt.Sprint("reviews ", number), 1, func() error {
		if t.ID == "" {
			return nil
		}
		reviews, err := p.client.Reviews(ctx, p.repo, number)
		if Absent(err) {
			p.client.Warn(ctx, "GitHub lists no reviews for a pull request", err)
		} else if err != nil {
			return err
		}
		c := converter{r.ear, w.floor}
		inline := inlineComments{client: p.client, repo: p.repo, number: number}
		for _, review := range reviews {
			summary := p.client.reviewPost(review)
			fresh, done := p.news(&p.issues, sightingKey{ref: summary.ref}, w.updated, summary.body)
			if !w.reviews[review.GetID()] && (!fresh || summary.published.Before(w.floor) && !c.needsRevisions(summary)) {
				continue
			}
			comments, err := inline.of(ctx, review.GetID())
			if err != nil {
				return Classify("read a review of "+t.ID, err)
			}
			if len(comments) == 0 && summary.body == "" && review.GetState() == "COMMENTED" {
				continue // its comment isn't visible yet, or was deleted
			}
			posts := []*post{summary}
			for _, comment := range comments {
				posts = append(posts, p.client.inlinePost(comment, review))
			}
			w.waiting++
			h.drafts = append(h.drafts, draft{
				posts: posts, floor: w.floor, hold: hold, done: func() { done(); partDone() },
				convert: func() []source.Trigger {
					triggers := c.review(t, summary, review.GetState() == "APPROVED", posts[1:])
					return slices.DeleteFunc(triggers, func(t source.Trigger) bool { return !fresh && t.Kind == source.Reviewed })
				},
			})
		}
		return nil
	})
	if ok {
		h.onStored = append(h.onStored, partDone)
	} else {
		hold()
	}
}

func callAll(fs []func()) {
	for _, f := range fs {
		f()
	}
}

// thread returns an issue's Thread, which the feed of issues has usually shown.
// It is zero if the issue is gone, and a post of the time updated is too old for
// that to be lag: waiting would hold its feed's position for ever.
func (r *round) thread(ctx context.Context, number int, updated time.Time) (source.Thread, bool) {
	p, h := r.poller, r.harvest
	_, ok := h.threads[number]
	ok = ok || p.try(h, fmt.Sprint("issue ", number), 1, func() error {
		issue, err := p.client.issue(ctx, p.repo, number)
		if err == nil {
			h.threads[number] = p.client.thread(p.repo, issue)
		} else if Gone(err) && p.client.Now().Sub(updated) > lag {
			return nil
		}
		return err
	})
	return h.threads[number], ok
}

func (c *Client) issue(ctx context.Context, repo Repo, number int) (*gh.Issue, error) {
	issue, _, err := c.rest.Issues.Get(ctx, repo.Owner, repo.Name, number)
	if err == nil && issue.GetNumber() != number { // the redirect led to a repository that may be more private
		err = source.Permanent(&StatusError{Service: service, Status: http.StatusGone, Message: "It was transferred to another repository"}, "Ask again there.")
	}
	return issue, Classify("read "+repo.ThreadID(number), err)
}

func (r *round) draftMessage(t source.Thread, p *post, floor time.Time, done, hold func()) {
	r.harvest.drafts = append(r.harvest.drafts, draft{
		posts: []*post{p}, floor: floor, done: done, hold: hold,
		convert: func() []source.Trigger { return converter{r.ear, floor}.message(t, p) },
	})
}

// withhold gives up on the posts that would wait for a history that never comes.
// They are handed over without their text, and the operator hears of a request
// among them.
func (r *round) withhold(unproved func(*post) bool) {
	for _, d := range r.harvest.drafts {
		for _, p := range d.posts {
			if !unproved(p) {
				continue
			}
			if !d.asOf.IsZero() {
				p.revisions = []revision{p.asOf(d.asOf)}
				continue
			}
			if p.revisions = []revision{{editor: p.author, at: p.published, lost: true}}; !p.published.Before(d.floor) && r.ear.Addressed(p.read(p.wording), p.author) {
				r.harvest.fail(source.Permanent(
					fmt.Errorf("%s in %s may have been edited, so it can't count as a request: %w", cmp.Or(p.url, p.ref.String()), r.poller.repo, errNoHistory),
					"If it has had no reaction, ask again in a new comment."))
			}
		}
	}
}

// finishDrafts looks up all the revisions that matter at once. A post that may
// have been edited waits until its editor is known.
func (r *round) finishDrafts(ctx context.Context) {
	p, h := r.poller, r.harvest
	var lookups []*post
	needed := map[*post]bool{}
	for _, d := range h.drafts {
		for _, post := range d.posts {
			if !d.asOf.IsZero() || (converter{r.ear, d.floor}).needsRevisions(post) {
				lookups, needed[post] = append(lookups, post), true
			}
		}
	}
	unproved := func(post *post) bool { return needed[post] && post.touched && post.revisions == nil }
	if len(lookups) > 0 {
		p.try(h, "revisions", 1, func() error {
			err := p.client.loadRevisions(WithRepo(ctx, p.repo), lookups)
			if errors.Is(err, errNoHistory) {
				p.client.Warn(ctx, "posts that may have been edited are withheld", err)
				r.withhold(unproved)
				return nil
			}
			return err
		})
		if h.err == nil && slices.ContainsFunc(lookups, unproved) {
			h.fail(errors.New("read the edit history: GitHub has none yet for a post in " + p.repo.String()))
		}
	}
	for _, d := range h.drafts {
		if slices.ContainsFunc(d.posts, unproved) {
			d.hold()
			continue
		}
		h.triggers = append(h.triggers, d.convert()...)
		if slices.ContainsFunc(d.posts, (*post).disputed) {
			d.hold()
		} else {
			h.onStored = append(h.onStored, d.done)
		}
	}
}
