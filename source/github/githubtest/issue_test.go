package githubtest_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/github/githubtest"
)

func TestCommentFeed(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	issue := w.repo.OpenIssue(w.mira, "Bug", "")
	first := issue.Comment(w.mira, "first")
	w.Advance(time.Minute)
	late := issue.HiddenComment(w.mira, "late")
	issue.Comment(nil, "orphan")
	list := func(sort, direction string, since time.Time) []string {
		opts := &github.IssueListCommentsOptions{Direction: &direction, Since: &since}
		if sort != "" {
			opts.Sort = &sort
		}
		return pluck(got(w.gh.Issues.ListComments(w.ctx, owner, name, 0, opts)), (*github.IssueComment).GetBody)
	}
	equal(t, "since is inclusive", list("updated", "asc", w.Now()), []string{"orphan"})
	late.Reveal()
	equal(t, "revealed at its old time", list("updated", "asc", w.Now()), []string{"late", "orphan"})
	equal(t, "direction without sort", list("", "desc", start), []string{"first", "late", "orphan"})
	w.Advance(time.Minute)
	first.Edit(w.tern, "edited")
	equal(t, "an edit reappears", list("updated", "desc", start), []string{"edited", "orphan", "late"})

	comments := got(w.gh.Issues.ListComments(w.ctx, owner, name, 1, nil))
	equal(t, "authors", pluck(comments, func(c *github.IssueComment) int64 { return c.GetUser().GetID() }), []int64{501, 501, 0})
	equal(t, "association", got(w.gh.Issues.GetComment(w.ctx, owner, name, first.ID())).GetAuthorAssociation(), "COLLABORATOR")
	first.Delete(w.mira)
	equal(t, "deleted", status(w.gh.Issues.GetComment(w.ctx, owner, name, first.ID())), http.StatusNotFound)
}

func TestIssueFeedPages(t *testing.T) {
	w := newWorld(t, githubtest.Config{MaxPage: 2})
	for range 4 {
		w.repo.OpenIssue(w.mira, "Bug", "text")
	}
	w.pull("fix")
	w.Advance(time.Second)
	w.repo.Issue(1).Close(w.mira)
	gh := must(w.gh.WithEnterpriseURLs(w.EnterpriseURL(), w.EnterpriseURL()))
	opts := &github.IssueListByRepoOptions{State: "all", Sort: "updated", Direction: "asc", ListOptions: github.ListOptions{PerPage: 2}}
	for _, want := range [][]int{{2, 3}, {4, 5}} {
		issues, resp, err := gh.Issues.ListByRepo(w.ctx, owner, name, opts)
		equal(t, "page", pluck(must(issues, err), (*github.Issue).GetNumber), want)
		equal(t, "links keep the prefix", strings.Contains(resp.Header.Get("Link"), w.EnterpriseURL()), true)
		equal(t, "is a pull request", issues[1].IsPullRequest(), want[1] == 5)
		opts.Page = resp.NextPage
	}
	equal(t, "deep page", status(gh.Issues.ListByRepo(w.ctx, owner, name, opts)), http.StatusUnprocessableEntity)
	equal(t, "defaults", pluck(got(gh.Issues.ListByRepo(w.ctx, owner, name, nil)), (*github.Issue).GetNumber), []int{5, 4, 3, 2})
}

func TestIssueEvents(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	issue := w.repo.OpenIssue(w.drifter, "Bug", "")
	issue.Assign(w.mira, w.tern)
	issue.Label(w.mira, "agent")
	equal(t, "assignee", got(w.gh.Issues.Get(w.ctx, owner, name, 1)).GetAssignee().GetLogin(), "tern")
	issue.Retitle(nil, "Crash")
	issue.Unassign(w.mira, w.tern)
	issue.Unlabel(w.mira, "agent")
	issue.Lock(w.mira)
	issue.Close(w.mira)
	check(w.pull("fix").Merge(w.mira))

	events := got(w.gh.Issues.ListIssueEvents(w.ctx, owner, name, 1, nil))
	equal(t, "events", pluck(events, (*github.IssueEvent).GetEvent), []string{"assigned", "labeled", "renamed", "unassigned", "unlabeled", "locked", "closed"})
	equal(t, "details", []string{events[0].Actor.GetLogin(), events[0].Assignee.GetLogin(), events[1].Label.GetName(), events[2].Rename.GetFrom()},
		[]string{"mira-k", "tern", "agent", "Bug"})
	events = got(w.gh.Issues.ListRepositoryEvents(w.ctx, owner, name, nil))
	equal(t, "newest first", pluck(events[:2], (*github.IssueEvent).GetEvent), []string{"closed", "merged"})
	equal(t, "merge commit", events[1].GetCommitID(), w.repo.Head("main"))
	equal(t, "issue", events[1].Issue.GetNumber(), 2)
}

func TestWrites(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	number := got(w.gh.Issues.Create(w.ctx, owner, name, &github.IssueRequest{Title: github.String("Bug")})).GetNumber()
	issue := w.repo.Issue(number)
	post := func(body string) int { return status(w.gh.Issues.CreateComment(w.ctx, owner, name, number, say(body))) }
	equal(t, "at the limit", post(strings.Repeat("窑", githubtest.MaxBodyLength)), http.StatusCreated)
	equal(t, "over the limit", post(strings.Repeat("x", githubtest.MaxBodyLength+1)), http.StatusUnprocessableEntity)
	equal(t, "blank", post(" "), http.StatusUnprocessableEntity)
	id := issue.CommentsBy(w.tern)[0].ID()
	equal(t, "a stranger's edit", status(w.client(w.drifter.Token()).Issues.EditComment(w.ctx, owner, name, id, say("x"))), http.StatusForbidden)
	got(w.client(w.mira.Token()).Issues.EditComment(w.ctx, owner, name, id, say("short")))
	equal(t, "a writer's edit", pluck(issue.Comments(), (*githubtest.Comment).Body), []string{"short"})
	got(w.gh.Issues.Edit(w.ctx, owner, name, number, &github.IssueRequest{State: github.String("closed")}))
	equal(t, "closed", issue.Closed(), true)

	issue.Lock(w.mira)
	equal(t, "locked", post("hello"), http.StatusForbidden)
	issue.Delete(w.mira)
	equal(t, "deleted", post("hello"), http.StatusGone)
	equal(t, "deleted, to a stranger", status(w.client(w.drifter.Token()).Issues.Get(w.ctx, owner, name, number)), http.StatusNotFound)
	equal(t, "its comments", len(got(w.gh.Issues.ListComments(w.ctx, owner, name, 0, nil))), 0)
}

func TestReactionsAreIdempotent(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	pull, r := w.pull("fix"), w.gh.Reactions
	comment := pull.Comment(w.mira, "hello")
	inline := pull.Review(w.mira, githubtest.Commented, "", githubtest.Inline{Path: "kiln.txt", Body: "why?"}).Comments()[0]
	for _, want := range []int{http.StatusCreated, http.StatusOK} {
		equal(t, "issue", status(r.CreateIssueReaction(w.ctx, owner, name, 1, "eyes")), want)
		equal(t, "comment", status(r.CreateIssueCommentReaction(w.ctx, owner, name, comment.ID(), "+1")), want)
		equal(t, "inline", status(r.CreatePullRequestCommentReaction(w.ctx, owner, name, inline.ID(), "heart")), want)
	}
	content := (*github.Reaction).GetContent
	equal(t, "issue", pluck(got(r.ListIssueReactions(w.ctx, owner, name, 1, nil)), content), []string{"eyes"})
	equal(t, "comment", pluck(got(r.ListIssueCommentReactions(w.ctx, owner, name, comment.ID(), nil)), content), []string{"+1"})
	equal(t, "inline", pluck(got(r.ListPullRequestCommentReactions(w.ctx, owner, name, inline.ID(), nil)), content), []string{"heart"})
	equal(t, "reactor", comment.Reactions()[0].User.Login(), "tern")
}
