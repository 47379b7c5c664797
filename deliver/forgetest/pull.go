package forgetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/source"
)

const changedFile = "forgetest.txt"

// open pushes a branch with what Remote says, and opens its pull request.
func (r *trial) open() (deliver.Proposal, deliver.Pull) {
	r.Helper()
	remote, err := r.Forge.Remote(r.ctx, r.Repository)
	r.must(err)
	r.want(remote.Default != "" && remote.Agent.Name != "" && remote.Agent.Email != "", "a Remote has its default branch and the agent's identity", remote.Agent)
	r.want(remote.Token == "" || !strings.Contains(remote.URL, remote.Token), "a Remote's URL holds no token", "one that does")
	clone := NewClone(r, remote)
	base, branch, head := clone.Propose(changedFile)
	proposal := deliver.Proposal{Repository: r.Repository, Branch: branch, Base: base, Title: "Warm it " + word(), Body: "It was cold.", Key: word()}
	var pull deliver.Pull
	await(r, "the pull request", func() error {
		pull, err = r.Forge.Open(r.ctx, proposal)
		if source.IsPermanent(err) {
			r.must(err)
		}
		return err
	})
	r.want(pull.State == deliver.PullOpen && pull.Branch == branch && pull.Base == base && pull.Head == head && !pull.Fork && !pull.Conflicts, "Open returns what was proposed", pull)
	r.want(pull.Thread.Repository == r.Repository && pull.Thread.Pull > 0 && pull.Thread.URL != "" && pull.Thread.Title == proposal.Title, "with its Thread", pull.Thread)
	await(r, "the pull request's ref", func() error {
		listed, err := clone.Try("ls-remote", "origin", pull.Ref)
		if !strings.HasPrefix(listed, head) {
			return errors.Join(err, fmt.Errorf("%s is %q", pull.Ref, listed))
		}
		return nil
	})
	return proposal, pull
}

// becomes waits until the pull request reads so.
func (r *trial) becomes(p deliver.Pull, what string, ok func(deliver.Pull) bool) {
	r.Helper()
	await(r, "the pull request to be "+what, func() error {
		now, err := r.Forge.Pull(r.ctx, r.Repository, p.Thread.Pull)
		r.must(err)
		r.want(!now.Conflicts, "a clean pull request never has Conflicts", now)
		if !ok(now) {
			return fmt.Errorf("it is %+v", now)
		}
		return nil
	})
}

func checkPull(r *trial) {
	proposal, pull := r.open()
	again, err := r.Forge.Open(r.ctx, proposal)
	r.want(err == nil && again.Thread.ID == pull.Thread.ID, "Open adopts the branch's open pull request", fmt.Sprint(again, err))
	opened := r.expect("the pull request", func(t source.Trigger) bool { return t.Kind == source.Opened && t.Thread.ID == pull.Thread.ID })
	r.want(opened.Echo == proposal.Key && opened.Thread.Pull == pull.Thread.Pull && opened.Scope == source.ScopePulls, "the Source sees it as the agent's own", opened)

	r.checkStatuses(pull)
	for range 2 {
		r.must(r.Forge.Ready(r.ctx, pull, []string{r.asker, word()}))
	}
	r.becomes(pull, "ready", func(p deliver.Pull) bool { return !p.Draft && !p.Computing && p.Thread.Title == proposal.Title })
	r.checkReviewIn(pull)
	if reviewer, ok := r.Forge.(deliver.Reviewer); ok {
		r.checkReviewOut(reviewer, pull)
	}
	if surveyor, ok := r.Forge.(deliver.Surveyor); ok {
		r.checkLines(surveyor, pull)
	}

	r.NextSecond()
	hints := len(r.sink.Changed())
	r.Asker.Merge(r, pull.Thread.Pull)
	r.wait("a hint of the merge", func() bool { return slices.Contains(r.sink.Changed()[hints:], pull.Thread.ID) })
	r.must(r.Forge.Close(r.ctx, pull))
	r.becomes(pull, "merged", func(p deliver.Pull) bool { return p.State == deliver.PullMerged })
}

func (r *trial) checkStatuses(pull deliver.Pull) {
	const name = "forgetest"
	for _, c := range []struct {
		state string
		want  deliver.CheckState
	}{{"pending", deliver.CheckPending}, {"failure", deliver.CheckFailed}, {"success", deliver.CheckPassed}} {
		r.Asker.SetStatus(r, pull.Head, name, c.state)
		await(r, "the status "+c.state, func() error {
			checks, err := r.Forge.Checks(r.ctx, r.Repository, pull.Head)
			r.must(err)
			checks = slices.DeleteFunc(checks, func(k deliver.Check) bool { return k.Name != name })
			if len(checks) != 1 || checks[0].State != c.want {
				return fmt.Errorf("the checks of that name are %+v", checks)
			}
			return nil
		})
	}
}

// checkReviewIn has a person review, and the agent decline the finding.
func (r *trial) checkReviewIn(pull deliver.Pull) {
	summary, finding, answer := word(), word(), word()
	r.Asker.Review(r, pull.Thread.Pull, summary, changedFile, 2, finding)
	t := r.saying(finding)
	if t.Kind != source.Reviewed || t.Text != summary || t.Approved || len(t.Findings) != 1 {
		r.Fatalf("a review is one Trigger with its Findings; got %+v", t)
	}
	f := t.Findings[0]
	r.want(f.Path == changedFile && f.Line == 2 && strings.HasSuffix(f.Hunk, "+two"), "a Finding has its place and its code", f)
	r.want(t.Actor.Login == r.asker && t.Actor.Email != "", "a reviewer has an address to be credited under", t.Actor)

	m := deliver.Message{Key: word(), Kind: deliver.Finding, Thread: pull.Thread, ReplyTo: f.ID, Text: "No, " + answer, Created: time.Now()}
	receipt, err := r.Channel.Send(r.ctx, m)
	r.must(err)
	echo := r.saying(answer)
	r.want(echo.Echo == m.Key && echo.Ref == receipt.Ref && len(echo.Findings) == 1 && echo.Findings[0].ID == f.ID, "an answer goes into its finding's thread", echo)
	if finder, ok := r.Channel.(deliver.Finder); ok {
		again, found, err := finder.Find(r.ctx, m)
		r.want(found && again == receipt, "Find gives the answer's Receipt", fmt.Sprint(again, err))
	}
	r.react(t, echo)
}

func (r *trial) checkReviewOut(reviewer deliver.Reviewer, pull deliver.Pull) {
	finding := word()
	m := deliver.Message{
		Key: word(), Kind: deliver.Result, Thread: pull.Thread, Text: "One problem.", Created: time.Now(),
		Review: &review.Review{Commit: pull.Head, Inline: []review.Comment{{Path: changedFile, Line: 3, Text: finding, Suggestion: "four"}}},
	}
	_, found, err := reviewer.FindReview(r.ctx, m)
	r.want(err == nil && !found, "a review that wasn't sent isn't found", err)
	receipt, err := reviewer.SendReview(r.ctx, m)
	r.must(err)
	echo := r.saying(finding)
	r.want(echo.Echo == m.Key && echo.Ref == receipt.Ref && !echo.Approved, "the agent's review comes back with its key, and approves nothing", echo)
	r.want(len(echo.Findings) == 1 && echo.Findings[0].Line == 3 && strings.Contains(echo.Findings[0].Text, "four"), "its finding is on its line, with the suggestion", echo.Findings)
	again, found, err := reviewer.FindReview(r.ctx, m)
	r.want(found && again == receipt, "FindReview gives the same Receipt", fmt.Sprint(again, err))
}

func (r *trial) checkLines(surveyor deliver.Surveyor, pull deliver.Pull) {
	lines, err := surveyor.Lines(r.ctx, r.Repository)
	r.must(err)
	of := func(branch string) []deliver.Line {
		return slices.DeleteFunc(slices.Clone(lines), func(l deliver.Line) bool { return l.Branch != branch })
	}
	own, bare := of(pull.Branch), of(pull.Base)
	r.want(len(own) == 1 && own[0].Pull == pull.Thread.Pull && own[0].Head == pull.Head && own[0].Base == pull.Base && !own[0].Team, "the agent's pull request is one Line, and not the team's", own)
	r.want(len(bare) == 1 && bare[0].Pull == 0 && bare[0].Ref == "refs/heads/"+pull.Base && bare[0].Team, "a branch without one is the team's", bare)
	protected, err := surveyor.Protected(r.ctx, pull)
	r.want(err == nil && !protected, "a branch without rules is not protected", err)
}

func (r *trial) checkEditor(editor pulls.Editor, was deliver.Proposal, pull deliver.Pull) {
	now := was
	now.Title, now.Body = "Heat it", "It was very cold."
	for range 2 {
		edited, err := editor.Edit(r.ctx, pull, was, now)
		r.want(err == nil && edited == pulls.Edited{}, "the agent's own title and body are replaced", fmt.Sprint(edited, err))
	}
	r.becomes(pull, "renamed, and as much a draft as it was", func(p deliver.Pull) bool { return p.Thread.Title == now.Title && p.Draft == pull.Draft })
	r.Asker.EditIssue(r, pull.Thread.Pull, "In my own words.")
	edited, err := editor.Edit(r.ctx, pull, now, was)
	r.want(err == nil && edited == pulls.Edited{Body: true}, "a person's body is left alone", fmt.Sprint(edited, err))
}

func checkClose(r *trial) {
	proposal, pull := r.open()
	if editor, ok := r.Forge.(pulls.Editor); ok {
		r.checkEditor(editor, proposal, pull)
	}
	for range 2 {
		r.must(r.Forge.Close(r.ctx, pull))
	}
	r.becomes(pull, "closed", func(p deliver.Pull) bool { return p.State == deliver.PullClosed })
}
