package gitea

import (
	"context"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/compose"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/gitea"
)

var (
	_ pulls.Editor      = (*Forge)(nil)
	_ pulls.IssueReader = (*Forge)(nil)
	_ pulls.RuleReader  = (*Forge)(nil)
)

// Edit replaces the title and the body, each unless it was edited. A draft stays one.
func (f *Forge) Edit(ctx context.Context, p deliver.Pull, was, now deliver.Proposal) (pulls.Edited, error) {
	repo, pull, err := f.read(ctx, p.Thread.Repository, p.Thread.Pull)
	if err != nil {
		return pulls.Edited{}, err
	}
	mark := draftMark.FindString(pull.Title)
	r, err := compose.Revise(pull.Title[len(mark):], pull.Body, undrafted(was), undrafted(now), f.Dialect(), nil)
	if err != nil || r.Title == nil && r.Body == nil {
		return r.Edited, err
	}
	change := sdk.EditPullRequestOption{Body: r.Body}
	if r.Title != nil {
		change.Title = mark + *r.Title
	}
	return r.Edited, f.edit(ctx, repo, p.Thread.Pull, change)
}

// Closure says when an issue was closed, and by whom. Gitea keeps no reason.
func (f *Forge) Closure(ctx context.Context, t source.Thread) (closure pulls.Closure, _ error) {
	repo, number, err := forge.ParseThreadID(t.ID)
	if err != nil {
		return closure, err
	}
	issue, _, err := f.client.API(ctx).GetIssue(repo.Owner, repo.Name, int64(number))
	if err != nil || issue.State != sdk.StateClosed || issue.Closed == nil {
		return closure, gitea.Wrap("read "+t.ID, err)
	}
	closure.Time = *issue.Closed
	entries, err := f.client.Timeline(ctx, repo, number, closure.Time)
	for _, e := range entries {
		if e.Type == "close" {
			closure.By = f.client.Actor(e.Poster)
		}
	}
	return closure, err
}

// Rules returns what Gitea shows of an existing branch's protection. It doesn't
// show whether a force push is allowed, which by default it is not.
func (f *Forge) Rules(ctx context.Context, repository, name string) (pulls.Rules, error) {
	repo, err := forge.ParseRepo(repository)
	if err != nil {
		return pulls.Rules{}, err
	}
	branch, _, err := f.client.API(ctx).GetRepoBranch(repo.Owner, repo.Name, name)
	if forge.Gone(err) || err == nil && !branch.Protected {
		return pulls.Rules{}, nil
	} else if err != nil {
		return pulls.Rules{}, gitea.Wrap("read the rules of "+name+" in "+repository, err)
	}
	rules := pulls.Rules{NoPush: !branch.UserCanPush, NoForce: true}
	if branch.EnableStatusCheck { // a pattern names no check to wait for
		rules.Checks = slices.DeleteFunc(branch.StatusCheckContexts, func(c string) bool { return strings.ContainsAny(c, "*?[{") })
	}
	return rules, nil
}
