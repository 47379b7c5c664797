package github

import (
	"context"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/github"
)

// Lines lists the open pull requests, then the branches that have none. Such a
// branch counts as the team's unless a well-known bot's name starts it.
func (f *Forge) Lines(ctx context.Context, repository string) ([]deliver.Line, error) {
	repo, err := github.ParseRepo(repository)
	if err != nil {
		return nil, err
	}
	remote, err := f.Remote(ctx, repository)
	if err != nil {
		return nil, err
	}
	rest := f.client.REST()
	pulls, err := github.All(func(page gh.ListOptions) ([]*gh.PullRequest, *gh.Response, error) {
		return rest.PullRequests.List(ctx, repo.Owner, repo.Name, &gh.PullRequestListOptions{State: "open", ListOptions: page})
	})
	if err != nil {
		return nil, github.Classify("list the pull requests of "+repository, err)
	}
	branches, err := github.All(func(page gh.ListOptions) ([]*gh.Branch, *gh.Response, error) {
		return rest.Repositories.ListBranches(ctx, repo.Owner, repo.Name, &gh.BranchListOptions{ListOptions: page})
	})
	if err != nil {
		return nil, github.Classify("list the branches of "+repository, err)
	}
	var lines []deliver.Line
	proposed := map[string]bool{}
	for _, p := range pulls {
		author := f.client.Actor(p.GetUser(), p.GetAuthorAssociation())
		line := deliver.Line{
			Ref: pullRef(p.GetNumber()), Head: p.GetHead().GetSHA(), Pull: p.GetNumber(), Base: p.GetBase().GetRef(), URL: p.GetHTMLURL(),
			// On a person's own token, only the marker tells the agent's work from theirs.
			Team: author.Member && author.Kind == source.Person && (!author.Own || forge.MarkedKey(p.GetBody()) == ""),
		}
		if !isFork(p) {
			line.Branch = p.GetHead().GetRef()
			proposed[line.Branch] = true
		}
		lines = append(lines, line)
	}
	for _, b := range branches {
		if name := b.GetName(); !proposed[name] {
			line := deliver.Line{Ref: "refs/heads/" + name, Head: b.GetCommit().GetSHA(), Branch: name, Team: !forge.BotBranch(name)}
			line.URL = strings.TrimSuffix(remote.URL, ".git") + "/tree/" + (&url.URL{Path: name}).EscapedPath()
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// Protected reports whether a pull request's own branch is the default one of the
// repository that holds it, is gone, has a branch protection rule, or has a
// ruleset that lets nothing be pushed to it.
func (f *Forge) Protected(ctx context.Context, p deliver.Pull) (bool, error) {
	_, pull, err := f.read(ctx, p.Thread.Repository, p.Thread.Pull)
	if err != nil {
		return true, err
	}
	home, name := pull.GetHead().GetRepo(), pull.GetHead().GetRef()
	if home == nil || home.GetDefaultBranch() == name {
		return true, nil
	}
	var state branchState
	err = f.readBranch(ctx, home.GetFullName(), name, &state)
	switch {
	case github.Gone(err):
		return true, nil
	case err != nil, state.Protection.Enabled:
		return true, err
	case !state.Protected:
		return false, nil
	}
	rules, err := f.ruleset(ctx, home.GetFullName(), name)
	return len(rules) == 0 || summarize(rules).NoPush, err
}
