package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/github"
)

const (
	maxSummary = 2000
	checkRuns  = "check runs"
	// awaitsReviewers is the Summary of a job that an environment's reviewers hold.
	awaitsReviewers = "Waiting for approval of a deployment."
	// A Check's ID is one of these, a colon and GitHub's own id.
	jobID, checkID, statusID, runID, hiddenID = "job", "check", "status", "run", "hidden"
)

// Checks returns a commit's check runs and commit statuses, and the workflow
// runs that have no jobs to speak for them: those that wait for approval, have
// not started, or could not start.
//
// A fine-grained token can't read a private repository's check runs. The
// workflow runs then speak for their jobs, and one Check for all other Apps. If
// the token can't read enough to tell, Checks fails.
func (f *Forge) Checks(ctx context.Context, repository, commit string) (_ []deliver.Check, err error) {
	repo, err := github.ParseRepo(repository)
	if err != nil {
		return nil, err
	}
	// A person may answer a failure by granting a permission, so no refusal outlasts one.
	actionsKey := fmt.Sprintf("%s actions %s", repo, commit)
	defer func() {
		if err != nil {
			f.forget(actionsKey)
		}
	}()
	// Runs are read before their jobs, so that one that finishes meanwhile isn't
	// judged by jobs that are out of date.
	rest := f.client.REST()
	var workflows []*gh.WorkflowRun
	noActions, err := f.optional(actionsKey, func() (err error) {
		workflows, err = github.All(func(page gh.ListOptions) ([]*gh.WorkflowRun, *gh.Response, error) {
			list, resp, err := rest.Actions.ListRepositoryWorkflowRuns(ctx, repo.Owner, repo.Name, &gh.ListWorkflowRunsOptions{HeadSHA: commit, ListOptions: page})
			return cmp.Or(list, &gh.WorkflowRuns{}).WorkflowRuns, resp, err
		})
		return github.Classify(fmt.Sprintf("read the workflow runs of %.12s in %s", commit, repo), err)
	})
	if err != nil {
		return nil, err
	}
	runs, noRuns, err := onCommit(ctx, f, repo, commit, checkRuns, func(ref string, page gh.ListOptions) ([]*gh.CheckRun, *gh.Response, error) {
		list, resp, err := rest.Checks.ListCheckRunsForRef(ctx, repo.Owner, repo.Name, ref, &gh.ListCheckRunsOptions{ListOptions: page})
		return cmp.Or(list, &gh.ListCheckRunsResults{}).CheckRuns, resp, err
	})
	if err != nil {
		return nil, err
	}
	if noRuns != nil && github.Status(noActions) == http.StatusForbidden {
		return nil, noActions
	}
	if noActions != nil && github.ChecksHidden(noRuns) {
		return nil, noRuns
	}
	statuses, _, err := onCommit(ctx, f, repo, commit, "statuses", func(ref string, page gh.ListOptions) ([]*gh.RepoStatus, *gh.Response, error) {
		combined, resp, err := rest.Repositories.GetCombinedStatus(ctx, repo.Owner, repo.Name, ref, &page)
		return cmp.Or(combined, &gh.CombinedStatus{}).Statuses, resp, err
	})
	if err != nil {
		return nil, err
	}
	checks := runChecks(runs, workflows, noRuns != nil)
	for _, s := range statuses {
		checks = append(checks, deliver.Check{
			ID: fmt.Sprint(statusID, ":", s.GetID()), Name: s.GetContext(), State: checkState(s.GetState()),
			Summary: summary(s.GetDescription()), URL: s.GetTargetURL(),
		})
	}
	if !github.ChecksHidden(noRuns) {
		return checks, nil
	}
	// The overall result says something of the others only where these leave it open.
	if slices.ContainsFunc(checks, func(c deliver.Check) bool {
		return unsettled(c) && (c.State != deliver.CheckPending || !pulls.IsGate(c))
	}) {
		return append(checks, unseenChecks), nil
	}
	hidden, err := f.hiddenChecks(ctx, repo, commit, workflows)
	if err != nil {
		return nil, err
	}
	if hidden.State == deliver.CheckPending && slices.ContainsFunc(checks, unsettled) { // it may be only the gate
		hidden = unseenChecks
	}
	// That all passed is news only where nothing else has run.
	if unsettled(hidden) || hidden == unseenChecks || hidden.State == deliver.CheckPassed && len(checks) == 0 {
		checks = append(checks, hidden)
	}
	return checks, nil
}

// unseenChecks stands for the check runs that the token can't read.
var unseenChecks = deliver.Check{ID: hiddenID + ":0", Name: "other Apps' checks", State: deliver.CheckUnseen}

func unsettled(c deliver.Check) bool {
	return c.State == deliver.CheckPending || c.State == deliver.CheckFailed || c.State == deliver.CheckApproval
}

const overallState = `query($owner: String!, $name: String!, $commit: GitObjectID!) {
  repository(owner: $owner, name: $name) { object(oid: $commit) { ... on Commit { statusCheckRollup { state } } } }
}`

// hiddenChecks returns the overall result of a commit whose readable checks have
// passed, which is then that of the unreadable ones. It is zero if there is none.
func (f *Forge) hiddenChecks(ctx context.Context, repo github.Repo, commit string, workflows []*gh.WorkflowRun) (deliver.Check, error) {
	var data struct {
		Repository struct {
			Object struct{ StatusCheckRollup struct{ State string } }
		}
	}
	err := f.client.GraphQL(github.WithRepo(ctx, repo), overallState, github.Variables{"owner": repo.Owner, "name": repo.Name, "commit": commit}, &data)
	err = github.Classify(fmt.Sprintf("read the overall result of %.12s in %s", commit, repo), err)
	if unanswerable(err) {
		f.client.Warn(ctx, "GitHub gives no overall result, so other Apps' check runs go unseen", err)
		return unseenChecks, nil
	}
	state := strings.ToLower(data.Repository.Object.StatusCheckRollup.State)
	if err != nil || state == "" {
		return deliver.Check{}, err
	}
	// A run that a later one replaced may still count against the whole.
	spoilt := slices.ContainsFunc(workflows, func(w *gh.WorkflowRun) bool { return checkState(w.GetConclusion()) == deliver.CheckFailed })
	if spoilt && checkState(state) == deliver.CheckFailed {
		return unseenChecks, nil
	}
	return deliver.Check{
		ID: unseenChecks.ID, Name: unseenChecks.Name, State: checkState(state),
		Summary: "A fine-grained token sees only the overall result of these checks, and neither their names nor their logs.",
	}, nil
}

// onCommit lists one kind of result on a commit, or returns why it never can: the
// token can't be given check runs, or the server lacks the kind. The default
// branch must confirm the latter, since a commit that was pushed a moment ago may
// be unknown too, and its checks must still be waited for.
func onCommit[T any](ctx context.Context, f *Forge, repo github.Repo, commit, kind string, list func(ref string, page gh.ListOptions) ([]T, *gh.Response, error)) (results []T, refused, err error) {
	key, operation := repo.String()+" "+kind, fmt.Sprintf("read the %s of %.12s in %s", kind, commit, repo)
	if refused = f.refusal(key); refused != nil {
		return nil, refused, nil
	}
	results, err = github.All(func(page gh.ListOptions) ([]T, *gh.Response, error) { return list(commit, page) })
	switch err = github.Classify(operation, err); {
	case kind == checkRuns && github.ChecksHidden(err):
		f.client.Warn(ctx, "the token can't read check runs, so of other Apps' only the overall result is seen", err)
	case refusedFor(err, "no commit found"): // it was pushed a moment ago
		return nil, nil, source.Temporary(err, 0)
	case github.Absent(err):
		remote, failure := f.readRemote(ctx, repo.String())
		if failure != nil {
			return nil, nil, failure
		}
		if _, _, failure = list(remote.Default, gh.ListOptions{PerPage: 1}); !github.Absent(github.Classify(operation, failure)) {
			return nil, nil, source.Temporary(err, 0)
		}
		f.client.Warn(ctx, "GitHub lists no "+kind+", so none are waited for", err)
	default:
		return results, nil, err
	}
	f.remember(key, err)
	return nil, err, nil
}

// runChecks leaves out the jobs of a workflow run that a later one for the same
// event replaced, as when marking a draft ready cancels or repeats its CI.
// jobless says that jobs can't be read, so that runs which passed count too.
func runChecks(runs []*gh.CheckRun, workflows []*gh.WorkflowRun, jobless bool) []deliver.Check {
	type slot struct {
		workflow int64
		event    string
	}
	newest := map[slot]int64{}
	for _, w := range workflows {
		key := slot{w.GetWorkflowID(), w.GetEvent()}
		newest[key] = max(newest[key], w.GetID())
	}
	replaced, running, hasJobs := map[int64]bool{}, map[int64]bool{}, map[int64]bool{}
	for _, w := range workflows {
		replaced[w.GetCheckSuiteID()] = w.GetID() != newest[slot{w.GetWorkflowID(), w.GetEvent()}]
	}
	var checks []deliver.Check
	for _, r := range runs {
		suite, kind := r.GetCheckSuite().GetID(), checkID
		if replaced[suite] {
			continue
		}
		if r.GetApp().GetSlug() == "github-actions" {
			kind = jobID
		}
		state := checkState(cmp.Or(r.GetConclusion(), r.GetStatus()))
		text := summary(r.GetOutput().GetTitle() + "\n\n" + r.GetOutput().GetSummary())
		switch {
		case r.GetStatus() == "waiting":
			text = awaitsReviewers
		case state == deliver.CheckApproval && (text != "" || r.GetOutput().GetText() != ""):
			state = deliver.CheckFailed // it has run, and says what to do
		}
		hasJobs[suite], running[suite] = true, running[suite] || state == deliver.CheckPending || state == deliver.CheckApproval
		checks = append(checks, deliver.Check{
			ID: fmt.Sprint(kind, ":", r.GetID()), Name: r.GetName(), State: state, URL: r.GetHTMLURL(), Summary: text,
		})
	}
	for _, w := range workflows {
		suite, state := w.GetCheckSuiteID(), checkState(cmp.Or(w.GetConclusion(), w.GetStatus()))
		// Between two stages, a run goes on although all its jobs so far are done.
		between := state == deliver.CheckPending && !running[suite]
		if !replaced[suite] && (between || !hasJobs[suite] && (jobless || state != deliver.CheckPassed)) {
			checks = append(checks, deliver.Check{ID: fmt.Sprint(runID, ":", w.GetID()), Name: w.GetName(), State: state, URL: w.GetHTMLURL()})
		}
	}
	return checks
}

// checkState reads a conclusion, a status or a commit status's state.
func checkState(s string) deliver.CheckState {
	switch s {
	case "success", "neutral":
		return deliver.CheckPassed
	case "skipped":
		return deliver.CheckSkipped
	case "action_required", "waiting":
		return deliver.CheckApproval
	case "failure", "error", "timed_out", "cancelled", "startup_failure", "stale":
		return deliver.CheckFailed
	}
	return deliver.CheckPending
}

func summary(markdown string) string { return source.Clip(forge.Readable(markdown), maxSummary) }

// Log returns the end of an Actions job's log without timestamps and colours,
// or the report that another App's check published. A commit status has neither.
func (f *Forge) Log(ctx context.Context, repository string, c deliver.Check, limit int) (string, error) {
	repo, err := github.ParseRepo(repository)
	if err != nil {
		return "", err
	}
	operation := fmt.Sprintf("read the log of %q", c.Name)
	kind, digits, _ := strings.Cut(c.ID, ":")
	id, _ := strconv.ParseInt(digits, 10, 64) // GitHub knows no id 0
	var text string
	switch kind {
	case jobID:
		if text, err = f.client.JobLog(ctx, repo, id, limit); err != nil {
			return "", err
		}
	case runID:
		if text, err = f.client.RunLog(ctx, repo, id); err != nil {
			return "", err
		}
	case checkID:
		run, _, err := f.client.REST().Checks.GetCheckRun(ctx, repo.Owner, repo.Name, id)
		if err != nil {
			return "", github.Classify(operation, err)
		}
		text = forge.Readable(run.GetOutput().GetSummary() + "\n\n" + run.GetOutput().GetText())
	}
	if text == "" {
		return "", source.Permanent(fmt.Errorf("%s: GitHub holds no log for it; see %s", operation, cmp.Or(c.URL, "the service that ran it")), "")
	}
	return github.Tail(text, limit), nil
}
