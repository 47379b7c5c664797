package githubtest

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Check is a check run. By default it is a job of GitHub Actions, with a log
// and a workflow run.
type Check struct {
	Name string // default "test"
	// Conclusion is success, failure, neutral, cancelled, skipped, timed_out or
	// action_required. It is empty while the check has not finished.
	Conclusion string
	// Status is that of an unfinished check: in_progress (default), queued or waiting.
	Status         string
	Title, Summary string
	Log            string
	// App is the slug of the App that reports the check, if it is not Actions.
	// Such a check has no job, log or workflow run.
	App string
}

// Status is a commit status.
type Status struct {
	Context     string // default "default"
	State       string // pending (default), success, failure or error
	Description string
	TargetURL   string
}

// CIEvent says why CI runs.
type CIEvent string

// The events that run CI.
const (
	Pushed      CIEvent = "push"             // a branch, or a pull request's head, moved
	Opened      CIEvent = "opened"           // a pull request was opened
	MarkedReady CIEvent = "ready_for_review" // a draft was marked ready
)

// CIRun is one call of the function given to [Repo.OnCI].
type CIRun struct {
	Event  CIEvent
	Repo   *Repo // where to report checks: a pull request's base repository
	Branch string
	SHA    string
	Pull   *Pull // nil for a branch with no open pull request
	Draft  bool  // whether Pull was a draft at the time
}

type checkRun struct {
	Check
	repo              *Repo
	id                int64
	sha               string
	run               *workflowRun // nil outside Actions
	started, finished time.Time
}

// workflowRun is the one workflow run of a commit.
type workflowRun struct {
	repo             *Repo
	id               int64
	number           int
	commit           Commit
	branch           string
	pull             *Pull
	needsApproval    bool
	created, updated time.Time
}

type commitStatus struct {
	Status
	id  int64
	sha string
	at  time.Time
}

// OnCI sets the repository's CI. It runs in a goroutine of its own for each
// [CIEvent] and reports with SetCheck or SetStatus. Its context ends at Close,
// which waits for it. Nil removes it.
func (r *Repo) OnCI(ci func(context.Context, CIRun)) {
	defer r.s.write()()
	r.ci = ci
}

func (r *Repo) runCI(run CIRun) {
	if ci := r.ci; ci != nil {
		run.Repo = r
		r.s.spawn(func() { ci(r.s.ctx, run) })
	}
}

func (p *Pull) runCI(event CIEvent) {
	p.repo.runCI(CIRun{Event: event, Branch: p.head, SHA: p.headSHA, Pull: p, Draft: p.draft})
}

// SetCheck reports a check on a SHA or branch. It updates an unfinished check
// of that name; a finished one is superseded by a new id, as by a re-run. The
// pull request's updated_at does not change.
func (r *Repo) SetCheck(rev string, check Check) error {
	commit, err := r.resolve(rev)
	if err != nil {
		return err
	}
	defer r.s.write()()
	check.Name = cmp.Or(check.Name, "test")
	c := find(r.latestChecks(commit.SHA), func(c *checkRun) bool { return c.Name == check.Name && c.Conclusion == "" })
	action := "created"
	if c == nil {
		c = &checkRun{repo: r, id: r.s.nextID(), sha: commit.SHA, started: r.s.now()}
		r.checks = append(r.checks, c)
	}
	c.Check, c.Status = check, cmp.Or(check.Status, "in_progress")
	if check.Conclusion != "" {
		c.Status, c.finished, action = "completed", r.s.now(), "completed"
	}
	if check.App == "" {
		c.run = r.workflowRun(commit)
		c.run.needsApproval = false
	}
	c.webhook(action)
	r.settleAutoMerges()
	return nil
}

// RequireApproval gives a commit a workflow run that waits for a person's
// approval: its conclusion is action_required and it has no check runs. The
// next SetCheck on the commit approves it.
func (r *Repo) RequireApproval(rev string) error {
	commit, err := r.resolve(rev)
	if err != nil {
		return err
	}
	defer r.s.write()()
	r.workflowRun(commit).needsApproval = true
	return nil
}

// SetStatus reports a commit status on a SHA or branch, replacing that of the same context.
func (r *Repo) SetStatus(rev string, status Status) error {
	commit, err := r.resolve(rev)
	if err != nil {
		return err
	}
	defer r.s.write()()
	status.Context, status.State = cmp.Or(status.Context, "default"), cmp.Or(status.State, "pending")
	r.statuses = slices.DeleteFunc(r.statuses, func(s *commitStatus) bool { return s.sha == commit.SHA && s.Context == status.Context })
	s := &commitStatus{Status: status, id: r.s.nextID(), sha: commit.SHA, at: r.s.now()}
	r.statuses = append(r.statuses, s)
	r.emit("status", r.s.actionsBot(), func() object { return with(r.statusJSON(s), object{"sha": s.sha, "name": r.fullName()}) })
	r.settleAutoMerges()
	return nil
}

func (s *Server) actionsBot() *User {
	return s.ensureUser(UserConfig{Login: "github-actions[bot]", ID: 41898282})
}

// workflowRun returns the commit's run, new or old, marked as updated now.
func (r *Repo) workflowRun(commit Commit) *workflowRun {
	run := find(r.runs, func(w *workflowRun) bool { return w.commit.SHA == commit.SHA })
	if run == nil {
		run = &workflowRun{repo: r, id: r.s.nextID(), number: len(r.runs) + 1, commit: commit, created: r.s.now()}
		for name, sha := range r.branches {
			if sha == commit.SHA && run.branch != r.defaultBranch {
				run.branch = name
			}
		}
		if run.pull = find(r.pulls(), func(p *Pull) bool { return p.open() && p.headSHA == commit.SHA }); run.pull != nil {
			run.branch = run.pull.head
		}
		r.runs = append(r.runs, run)
	}
	run.updated = r.s.now()
	return run
}

// latestChecks returns the newest check of each name, newest first.
func (r *Repo) latestChecks(sha string) (latest []*checkRun) {
	seen := map[string]bool{}
	for _, c := range slices.Backward(r.checks) {
		if c.sha == sha && !seen[c.Name] {
			latest, seen[c.Name] = append(latest, c), true
		}
	}
	return latest
}

func (r *Repo) statusesOf(sha string) []*commitStatus {
	return filter(r.statuses, func(s *commitStatus) bool { return s.sha == sha })
}

// outcomes says for each check and status of a commit whether it has passed.
func (r *Repo) outcomes(sha string) map[string]bool {
	passed := map[string]bool{}
	for _, c := range r.latestChecks(sha) {
		passed[c.Name] = c.passed()
	}
	for _, s := range r.statusesOf(sha) {
		passed[s.Context] = s.State == "success"
	}
	return passed
}

func (c *checkRun) passed() bool {
	return slices.Contains([]string{"success", "neutral", "skipped"}, c.Conclusion)
}

func (w *workflowRun) jobs() []*checkRun {
	return filter(w.repo.latestChecks(w.commit.SHA), func(c *checkRun) bool { return c.run == w })
}

func (w *workflowRun) outcome() (status, conclusion string) {
	if w.needsApproval {
		return "completed", "action_required"
	}
	conclusion = "success"
	for _, job := range w.jobs() {
		if job.Conclusion == "" {
			return job.Status, ""
		}
		if !job.passed() {
			conclusion = job.Conclusion
		}
	}
	return "completed", conclusion
}
