package gitea

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/gitea"
)

var checkStates = map[sdk.StatusState]deliver.CheckState{
	sdk.StatusSuccess: deliver.CheckPassed, sdk.StatusWarning: deliver.CheckPassed, "skipped": deliver.CheckSkipped,
	sdk.StatusFailure: deliver.CheckFailed, sdk.StatusError: deliver.CheckFailed,
}

// Checks returns the latest status of each name. Actions' jobs are among them.
func (f *Forge) Checks(ctx context.Context, repository, commit string) (checks []deliver.Check, _ error) {
	repo, err := forge.ParseRepo(repository)
	if err != nil {
		return nil, err
	}
	statuses, err := gitea.All(func(page sdk.ListOptions) ([]*sdk.Status, *sdk.Response, error) {
		return f.client.API(ctx).ListStatuses(repo.Owner, repo.Name, commit, sdk.ListStatusesOption{ListOptions: page})
	})
	latest := map[string]*sdk.Status{}
	for _, s := range statuses {
		if latest[s.Context] == nil || s.ID > latest[s.Context].ID {
			latest[s.Context] = s
		}
	}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		s := latest[name]
		checks = append(checks, deliver.Check{
			ID: commit, Name: name, State: cmp.Or(checkStates[s.State], deliver.CheckPending), Summary: s.Description, URL: f.client.Page(s.TargetURL),
		})
	}
	return checks, gitea.Wrap("read the statuses of "+repository, err)
}

// Log returns the end of the log of the Actions job that a check links to.
// Gitea 1.25 lists runs only to a repository's owners.
func (f *Forge) Log(ctx context.Context, repository string, c deliver.Check, limit int) (string, error) {
	repo, err := forge.ParseRepo(repository)
	if err != nil {
		return "", err
	}
	_, place, ours := strings.Cut(c.URL, "/actions/runs/")
	if !ours {
		return "", source.Permanent(errors.New("it is not a job of Gitea Actions, so its log is kept elsewhere"), "")
	}
	api := f.client.API(ctx)
	runs, _, err := api.ListRepoActionRuns(repo.Owner, repo.Name, sdk.ListRepoActionRunsOptions{HeadSHA: c.ID})
	if err != nil {
		return "", gitea.Wrap("list the commit's runs", err)
	}
	for _, run := range runs.WorkflowRuns {
		jobs, _, err := api.ListRepoActionRunJobs(repo.Owner, repo.Name, run.ID, sdk.ListRepoActionJobsOptions{Status: "failure"})
		if err != nil {
			return "", gitea.Wrap("list the run's jobs", err)
		}
		for _, job := range jobs.Jobs {
			if strings.HasSuffix(job.HTMLURL, "/actions/runs/"+place) {
				log, _, err := api.GetRepoActionJobLogs(repo.Owner, repo.Name, job.ID)
				return strings.ToValidUTF8(string(log[max(len(log)-limit, 0):]), ""), gitea.Wrap("read the job's log", err)
			}
		}
	}
	return "", source.Permanent(errors.New("the commit has no such failed job"), "")
}

// Lines lists the open pull requests, then the branches that have none. The
// team's are those in the repository itself, but for the agent's and bots'.
func (f *Forge) Lines(ctx context.Context, repository string) (lines []deliver.Line, _ error) {
	repo, pulls, err := f.openPulls(ctx, repository)
	if err != nil {
		return nil, err
	}
	proposed := map[string]bool{}
	for _, p := range pulls {
		pull := f.convert(repo, p)
		line := deliver.Line{Ref: pull.Ref, Head: pull.Head, Pull: pull.Thread.Pull, Base: pull.Base, URL: p.HTMLURL}
		if !pull.Fork && !strings.HasPrefix(p.Head.Ref, "refs/") { // anyone can push one that has no branch
			line.Branch, proposed[pull.Branch] = pull.Branch, true
			line.Team = !forge.BotBranch(pull.Branch) && forge.MarkedKey(p.Body) == ""
		}
		lines = append(lines, line)
	}
	branches, err := gitea.All(func(page sdk.ListOptions) ([]*sdk.Branch, *sdk.Response, error) {
		return f.client.API(ctx).ListRepoBranches(repo.Owner, repo.Name, sdk.ListRepoBranchesOptions{ListOptions: page})
	})
	for _, b := range branches {
		if !proposed[b.Name] && b.Commit != nil {
			page, _, _ := strings.Cut(b.Commit.URL, "/commit/"+b.Commit.ID)
			page += (&url.URL{Path: "/src/branch/" + b.Name}).EscapedPath()
			lines = append(lines, deliver.Line{Ref: "refs/heads/" + b.Name, Head: b.Commit.ID, Branch: b.Name, URL: page, Team: !forge.BotBranch(b.Name)})
		}
	}
	return lines, gitea.Wrap("list the branches of "+repository, err)
}

// Protected reports whether a pull request's own branch is the default one of the
// repository that holds it, is gone, or has rules that keep the agent out.
func (f *Forge) Protected(ctx context.Context, p deliver.Pull) (bool, error) {
	_, pull, err := f.read(ctx, p.Thread.Repository, p.Thread.Pull)
	if err != nil || pull.Head.Repository == nil || pull.Head.Repository.DefaultBranch == pull.Head.Name {
		return true, err
	}
	home := pull.Head.Repository
	branch, _, err := f.client.API(ctx).GetRepoBranch(home.Owner.UserName, home.Name, pull.Head.Name)
	if forge.Gone(err) {
		return true, nil
	}
	return err != nil || branch.Protected && !branch.UserCanPush, gitea.Wrap("read the branch of "+p.Thread.ID, err)
}
