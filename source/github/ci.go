package github

import (
	"context"
	"fmt"
	"strings"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
)

// failure is one failed run of CI on a default branch.
type failure struct {
	id, name, commit, detail, url string
	at                            time.Time
}

// trigger puts all failures of one workflow or check on one Thread.
func (f failure) trigger(repo Repo, branch string) source.Trigger {
	name := source.Clip(source.Visible(f.name), 200)
	return source.Trigger{
		ID: repo.key() + "/" + f.id, Kind: source.Failure, Scope: source.ScopeCI, URL: f.url, Time: f.at,
		Actor: source.Actor{ID: "ci", Kind: source.CI, Name: name},
		Thread: source.Thread{
			Source: Name, ID: repo.String() + "/ci/" + name, Title: name + " fails on " + branch, URL: f.url,
			Repository: repo.String(), Mute: true,
		},
		Text: strings.TrimSpace(fmt.Sprintf("%s failed on %s at commit %s.\n%s\n\n%s", name, branch, f.commit, source.Visible(f.url), source.Clip(f.detail, 2000))),
	}
}

// readCI reads the default branch's failures while they are wanted. Those from
// a time when they weren't are no news.
func (p *poller) readCI(ctx context.Context, h *harvest) {
	if p.wantCI == nil || !p.wantCI() {
		h.cursor.Runs = time.Time{}
		return
	}
	if h.cursor.Runs.IsZero() {
		h.cursor.Runs = p.client.Now().UTC()
	}
	floor := h.cursor.floor(h.cursor.Runs)
	p.try(h, "ci", ciEvery, func() error {
		branch, failures, err := p.client.failures(ctx, p.repo, floor)
		if err != nil {
			return Classify("read the CI results of "+p.repo.String(), err)
		}
		p.runs.forget(floor)
		for _, f := range failures {
			if f.at.Before(floor) {
				continue
			}
			if fresh, done := p.news(&p.runs, sightingKey{what: f.id}, f.at); fresh {
				h.triggers, h.onStored = append(h.triggers, f.trigger(p.repo, branch)), append(h.onStored, done)
			}
			h.cursor.Runs = latest(h.cursor.Runs, f.at.UTC())
		}
		return nil
	})
}

// failures lists the default branch's failed runs of Actions back to floor, and
// what other CI services report on its head.
func (c *Client) failures(ctx context.Context, repo Repo, floor time.Time) (branch string, failures []failure, err error) {
	about, _, err := c.rest.Repositories.Get(ctx, repo.Owner, repo.Name)
	if err != nil {
		return "", nil, err
	}
	branch = about.GetDefaultBranch()
	for page, more := 1, true; more && page <= 10; page++ { // GitHub lists 1,000 at most
		runs, resp, err := c.rest.Actions.ListRepositoryWorkflowRuns(ctx, repo.Owner, repo.Name,
			&gh.ListWorkflowRunsOptions{Branch: branch, Status: "failure", ListOptions: gh.ListOptions{Page: page, PerPage: pageSize}})
		if Gone(Classify("", err)) { // Actions is turned off
			break
		} else if err != nil {
			return "", nil, err
		}
		more = false
		for _, run := range runs.WorkflowRuns {
			more = resp.NextPage != 0 && !run.GetUpdatedAt().Before(floor)
			// A fork's branch may have the default branch's name.
			if !strings.HasPrefix(run.GetEvent(), "pull_request") && run.GetHeadRepository().GetID() == about.GetID() {
				id := fmt.Sprintf("run:%d:%d", run.GetID(), run.GetRunAttempt())
				failures = append(failures, failure{id, run.GetName(), run.GetHeadSHA(), "", run.GetHTMLURL(), run.GetUpdatedAt().Time})
			}
		}
	}
	page := gh.ListOptions{PerPage: pageSize}
	checks, _, err := c.rest.Checks.ListCheckRunsForRef(ctx, repo.Owner, repo.Name, branch, &gh.ListCheckRunsOptions{ListOptions: page})
	if err != nil {
		return "", nil, err
	}
	for _, k := range checks.CheckRuns {
		if k.GetApp().GetSlug() != "github-actions" && (k.GetConclusion() == "failure" || k.GetConclusion() == "timed_out") {
			failures = append(failures, failure{fmt.Sprint("check:", k.GetID()), k.GetName(), k.GetHeadSHA(), Readable(k.GetOutput().GetSummary()), k.GetHTMLURL(), k.GetCompletedAt().Time})
		}
	}
	combined, _, err := c.rest.Repositories.GetCombinedStatus(ctx, repo.Owner, repo.Name, branch, &page)
	if err != nil {
		return "", nil, err
	}
	for _, s := range combined.Statuses {
		if s.GetState() == "failure" || s.GetState() == "error" {
			failures = append(failures, failure{fmt.Sprint("status:", s.GetID()), s.GetContext(), combined.GetSHA(), source.Visible(s.GetDescription()), s.GetTargetURL(), s.GetUpdatedAt().Time})
		}
	}
	return branch, failures, nil
}
