package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// hiddenFor is how long check runs are left alone once they proved unreadable.
// Each refusal costs quota.
const hiddenFor = time.Hour

// failure is one failed run of CI on a default branch.
type failure struct {
	id, name, commit, detail, url string
	at                            time.Time
}

// trigger puts all failures of one workflow or check on one Thread.
func (f failure) trigger(repo Repo, branch string) source.Trigger {
	name := source.Clip(source.Visible(f.name), 200)
	return source.Trigger{
		ID: repo.Key() + "/" + f.id, Kind: source.Failure, Scope: source.ScopeCI, URL: f.url, Time: f.at,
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
	floor := h.cursor.Floor(h.cursor.Runs)
	p.try(h, "ci", ciEvery, func() error {
		branch, failures, err := p.failures(ctx, floor)
		p.runs.forget(floor)
		for _, f := range failures {
			if f.at.Before(floor) {
				continue
			}
			if fresh, done := p.news(&p.runs, sightingKey{what: f.id}, f.at); fresh {
				h.triggers, h.onStored = append(h.triggers, f.trigger(p.repo, branch)), append(h.onStored, done)
			}
			h.cursor.Runs = forge.Advance(h.cursor.Runs, p.client.Now(), f.at)
		}
		return err
	})
}

// failures lists the default branch's failed runs of Actions back to floor, and
// what other CI services report on its head. If the token may read only some of
// those, it returns them with the refusal.
func (p *poller) failures(ctx context.Context, floor time.Time) (branch string, failures []failure, refusal error) {
	operation := "read the CI results of " + p.repo.String()
	about, _, err := p.client.rest.Repositories.Get(ctx, p.repo.Owner, p.repo.Name)
	if err != nil {
		return "", nil, Classify(operation, err)
	}
	branch = about.GetDefaultBranch()
	for _, read := range []func() ([]failure, error){
		func() ([]failure, error) { return p.failedRuns(ctx, about, floor) },
		func() ([]failure, error) { return p.failedChecks(ctx, branch) },
		func() ([]failure, error) { return p.failedStatuses(ctx, branch) },
	} {
		found, err := read()
		switch err = Classify(operation, err); {
		case err == nil, Absent(err): // Actions may be turned off
			failures = append(failures, found...)
		case Status(err) == http.StatusForbidden:
			refusal = cmp.Or(refusal, err)
		default:
			return "", nil, err
		}
	}
	return branch, failures, refusal
}

func (p *poller) failedRuns(ctx context.Context, about *gh.Repository, floor time.Time) (failures []failure, _ error) {
	for page, more := 1, true; more && page <= 10; page++ { // GitHub lists 1,000 at most
		runs, resp, err := p.client.rest.Actions.ListRepositoryWorkflowRuns(ctx, p.repo.Owner, p.repo.Name,
			&gh.ListWorkflowRunsOptions{Branch: about.GetDefaultBranch(), Status: "failure", ListOptions: gh.ListOptions{Page: page, PerPage: pageSize}})
		if err != nil {
			return nil, err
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
	return failures, nil
}

// failedChecks lists the check runs of Apps other than Actions.
func (p *poller) failedChecks(ctx context.Context, branch string) (failures []failure, _ error) {
	if time.Since(p.checksHidden) < hiddenFor {
		return nil, nil
	}
	options := &gh.ListCheckRunsOptions{ListOptions: gh.ListOptions{PerPage: pageSize}}
	checks, _, err := p.client.rest.Checks.ListCheckRunsForRef(ctx, p.repo.Owner, p.repo.Name, branch, options)
	if refusal := Classify("read check runs", err); ChecksHidden(refusal) {
		p.client.Warn(ctx, "the token can't read check runs, so only failures of Actions and commit statuses are seen", refusal)
		p.checksHidden = time.Now()
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, k := range checks.CheckRuns {
		if k.GetApp().GetSlug() != "github-actions" && (k.GetConclusion() == "failure" || k.GetConclusion() == "timed_out") {
			failures = append(failures, failure{fmt.Sprint("check:", k.GetID()), k.GetName(), k.GetHeadSHA(), forge.Readable(k.GetOutput().GetSummary()), k.GetHTMLURL(), k.GetCompletedAt().Time})
		}
	}
	return failures, nil
}

func (p *poller) failedStatuses(ctx context.Context, branch string) (failures []failure, _ error) {
	combined, _, err := p.client.rest.Repositories.GetCombinedStatus(ctx, p.repo.Owner, p.repo.Name, branch, &gh.ListOptions{PerPage: pageSize})
	if err != nil {
		return nil, err
	}
	for _, s := range combined.Statuses {
		if s.GetState() == "failure" || s.GetState() == "error" {
			failures = append(failures, failure{fmt.Sprint("status:", s.GetID()), s.GetContext(), combined.GetSHA(), source.Visible(s.GetDescription()), s.GetTargetURL(), s.GetUpdatedAt().Time})
		}
	}
	return failures, nil
}
