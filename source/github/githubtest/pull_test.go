package githubtest_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/github/githubtest"
)

func TestPullLife(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	issue, pulls := w.repo.OpenIssue(w.mira, "Bug", ""), w.gh.PullRequests
	create := func(head string) error {
		return failed(pulls.Create(w.ctx, owner, name, &github.NewPullRequest{
			Title: github.String("Fix"), Body: github.String("Fixes #1"), Head: &head, Base: github.String("main"), Draft: github.Bool(true),
		}))
	}
	mentions(t, create("agent/fix"), "Field:head Code:invalid")
	mentions(t, create("main"), "No commits between")
	sha := w.commit(w.tern, "agent/fix", "one\n2\n3\n")
	check(create("agent/fix"))
	mentions(t, create("acme:agent/fix"), "A pull request already exists for acme:agent/fix")
	pull := w.repo.Pull(2)
	pull.Label(w.mira, "agent")
	for head, want := range map[string]int{"acme:agent/fix": 1, "acme:other": 0, "other": 1} {
		equal(t, "head="+head, len(got(pulls.List(w.ctx, owner, name, &github.PullRequestListOptions{Head: head}))), want)
	}
	state := func() string { return got(pulls.Get(w.ctx, owner, name, 2)).GetMergeableState() }
	p := got(pulls.Edit(w.ctx, owner, name, 2, &github.PullRequest{Title: github.String("Better")}))
	equal(t, "size", []int{p.GetAdditions(), p.GetDeletions(), p.GetCommits()}, []int{2, 1, 1})
	equal(t, "title and state", []string{pull.Title(), state()}, []string{"Better", "draft"})
	equal(t, "commits", pluck(got(pulls.ListCommits(w.ctx, owner, name, 2, nil)), (*github.RepositoryCommit).GetSHA), []string{sha})

	ask := func(login string) int {
		return status(pulls.RequestReviewers(w.ctx, owner, name, 2, github.ReviewersRequest{Reviewers: []string{login}}))
	}
	equal(t, "review requests", []int{ask("tern"), ask("drifter77"), ask("mira-k")}, []int{422, 422, 201})
	equal(t, "reviewer", got(pulls.ListReviewers(w.ctx, owner, name, 2, nil)).Users[0].GetLogin(), "mira-k")

	pull.MarkReady(w.tern)
	w.commit(w.mira, "main", "one\nclash\n")
	equal(t, "after a clash", state(), "dirty")
	pull.SetComputing(true)
	equal(t, "while computing", state(), "unknown")
	pull.SetComputing(false)
	w.commit(w.mira, "main", "one\ntwo\n")
	w.repo.Protect("main", githubtest.Protection{RequiredApprovals: 1})
	merge := func(sha string) int {
		return status(pulls.Merge(w.ctx, owner, name, 2, "", &github.PullRequestOptions{SHA: sha}))
	}
	pull.Review(w.drifter, githubtest.Approved, "")
	equal(t, "a stranger's approval", merge(sha), http.StatusMethodNotAllowed)
	pull.Review(w.mira, githubtest.Approved, "")
	equal(t, "a stale head", merge(w.repo.Head("main")), http.StatusConflict)
	equal(t, "merge", merge(sha), http.StatusOK)
	equal(t, "main", must(w.repo.File("main", "kiln.txt")), "one\n2\n3\n")
	equal(t, "merged, and the issue closed", []bool{got(pulls.Get(w.ctx, owner, name, 2)).GetMerged(), issue.Closed()}, []bool{true, true})
	equal(t, "commits after the merge", len(must(pull.Commits())), 1)
}

func TestReopenCatchesUp(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	pull := w.pull("fix")
	set := func(state string) int {
		return status(w.gh.PullRequests.Edit(w.ctx, owner, name, 1, &github.PullRequest{State: &state}))
	}
	equal(t, "close", set("closed"), http.StatusOK)
	before, after := pull.HeadSHA(), w.commit(w.tern, "fix", "later\n")
	equal(t, "a closed head stays", pull.HeadSHA(), before)
	check(pull.Reopen(w.mira))
	equal(t, "a reopened head follows", pull.HeadSHA(), after)
	check(w.repo.DeleteBranch(w.mira, "fix"))
	equal(t, "reopen without a branch", set("open"), http.StatusUnprocessableEntity)
}

func TestPendingReviewAndReplies(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	pull, pulls := w.pull("fix"), w.gh.PullRequests
	bot := must(w.AddUser(githubtest.UserConfig{Login: "copilot-pull-request-reviewer[bot]", InlineLogin: "Copilot"}))
	review := pull.DraftReview(bot, "One finding", githubtest.Inline{Path: "kiln.txt", Line: 2, Body: "why?"})
	feed := func(since time.Time) int {
		return len(got(pulls.ListComments(w.ctx, owner, name, 0, &github.PullRequestListCommentsOptions{Since: since})))
	}
	equal(t, "pending, to others", len(got(pulls.ListReviews(w.ctx, owner, name, 1, nil)))+feed(start), 0)
	own := got(w.client(bot.Token()).PullRequests.GetReview(w.ctx, owner, name, 1, review.ID()))
	equal(t, "pending has no time", own.SubmittedAt == nil, true)

	w.Advance(40 * time.Minute)
	review.Submit(githubtest.Commented)
	equal(t, "its comments keep their time", []int{feed(start), feed(start.Add(time.Minute))}, []int{1, 0})
	equal(t, "the pull request moves", got(pulls.Get(w.ctx, owner, name, 1)).GetUpdatedAt().Time, w.Now())
	finding := got(pulls.ListReviewComments(w.ctx, owner, name, 1, review.ID(), nil))[0]
	equal(t, "finding", []string{finding.User.GetLogin(), finding.User.GetType(), finding.GetDiffHunk()}, []string{"Copilot", "Bot", "@@ -0,0 +1,2 @@\n+one\n+fix"})

	var answer github.PullRequestComment
	reply := func(to int64) error {
		_, err := w.send(http.MethodPost, fmt.Sprintf("repos/acme/kiln/pulls/1/comments/%d/replies", to), say("because"), &answer)
		return err
	}
	check(reply(finding.GetID()))
	equal(t, "parent", got(pulls.GetComment(w.ctx, owner, name, answer.GetID())).GetInReplyTo(), finding.GetID())
	mentions(t, reply(answer.GetID()), "422")
	equal(t, "a reply is a review", pluck(got(pulls.ListReviews(w.ctx, owner, name, 1, nil)), (*github.PullRequestReview).GetBody), []string{"One finding", ""})
	got(pulls.CreateComment(w.ctx, owner, name, 1, &github.PullRequestComment{
		Body: github.String("note"), Path: github.String("kiln.txt"), Line: github.Int(1), CommitID: github.String(pull.HeadSHA()),
	}))
	equal(t, "threads", pluck(pull.Threads(), func(t *githubtest.ReviewThread) int { return len(t.Comments()) }), []int{2, 1})
	equal(t, "comments", len(got(pulls.ListComments(w.ctx, owner, name, 1, nil))), 3)
}

func TestChecksAndLogs(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	sha := w.pull("agent/fix").HeadSHA()
	combined := func() string {
		s := got(w.gh.Repositories.GetCombinedStatus(w.ctx, owner, name, sha, nil))
		return fmt.Sprint(s.GetState(), s.GetTotalCount())
	}
	equal(t, "no statuses", combined(), "pending0")
	check(w.repo.SetStatus(sha, githubtest.Status{State: "error"}))
	equal(t, "an error", combined(), "failure1")
	check(w.repo.SetStatus(sha, githubtest.Status{State: "success"}))
	equal(t, "replaced", combined(), "success1")

	runs := func(status string) []*github.WorkflowRun {
		return got(w.gh.Actions.ListRepositoryWorkflowRuns(w.ctx, owner, name, &github.ListWorkflowRunsOptions{Status: status})).WorkflowRuns
	}
	checks := func() []*github.CheckRun {
		return got(w.gh.Checks.ListCheckRunsForRef(w.ctx, owner, name, "agent/fix", nil)).CheckRuns
	}
	check(w.repo.RequireApproval(sha))
	equal(t, "awaiting approval", []int{len(runs("action_required")), len(checks())}, []int{1, 0})
	check(w.repo.SetCheck(sha, githubtest.Check{}))
	id := checks()[0].GetID()
	check(w.repo.SetCheck(sha, githubtest.Check{Conclusion: "failure", Log: "FAIL kiln"}))
	check(w.repo.SetCheck(sha, githubtest.Check{Name: "scan", App: "scanner", Conclusion: "success"}))
	equal(t, "finished in place", got(w.gh.Checks.GetCheckRun(w.ctx, owner, name, id)).GetConclusion(), "failure")
	jobs := got(w.gh.Actions.ListWorkflowJobs(w.ctx, owner, name, runs("failure")[0].GetID(), nil)).Jobs
	equal(t, "jobs", pluck(jobs, (*github.WorkflowJob).GetID), []int64{id})

	link := got(w.gh.Actions.GetWorkflowJobLogs(w.ctx, owner, name, id, 0)).String()
	download := func(c *github.Client) string {
		resp := must(c.Client().Get(link)) //nolint:bodyclose // closed below; the linter can't see through must
		defer resp.Body.Close()
		return fmt.Sprintf("%d %.9s", resp.StatusCode, must(io.ReadAll(resp.Body)))
	}
	equal(t, "log", download(w.client("")), "200 FAIL kiln")
	equal(t, "with a token", download(w.gh)[:3], "400")
	w.Advance(61 * time.Second)
	equal(t, "expired", download(w.client(""))[:3], "403")

	check(w.repo.SetCheck(sha, githubtest.Check{Conclusion: "success"}))
	equal(t, "a re-run supersedes", pluck(checks(), (*github.CheckRun).GetConclusion), []string{"success", "success"})
	equal(t, "unknown commit", status(w.gh.Checks.ListCheckRunsForRef(w.ctx, owner, name, "nothing", nil)), http.StatusUnprocessableEntity)
}

func TestCIRunsOnEachEvent(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	runs := make(chan string, 10)
	w.repo.OnCI(func(_ context.Context, run githubtest.CIRun) {
		check(run.Repo.SetCheck(run.SHA, githubtest.Check{Conclusion: "success"}))
		runs <- fmt.Sprint(run.Event, " ", run.Pull != nil, run.Draft)
	})
	w.commit(w.tern, "fix", "a\n")
	equal(t, "branch", <-runs, "push false false")
	pull := must(w.repo.OpenPull(w.tern, githubtest.PullConfig{Title: "Fix", Head: "fix", Draft: true}))
	equal(t, "opened", <-runs, "opened true true")
	w.commit(w.tern, "fix", "b\n")
	equal(t, "head", <-runs, "push true true")
	pull.MarkReady(w.tern)
	equal(t, "ready", <-runs, "ready_for_review true false")
	check(w.Close())
	equal(t, "extra runs", len(runs), 0)
}
