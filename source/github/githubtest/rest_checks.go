package githubtest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// logLink is a signed link to a job's log.
type logLink struct {
	job     *checkRun
	expires time.Time
}

// commit returns the SHA that the path names, or "". The heads that clients
// poll are known without running git.
func (c *call) commit() string {
	r := c.repo
	if sha := r.branches[c.name]; sha != "" {
		return sha
	}
	if slices.ContainsFunc(r.pulls(), func(p *Pull) bool { return p.headSHA == c.name }) {
		return c.name
	}
	commit, _ := r.resolve(c.name) // the zero commit says that there is none
	return commit.SHA
}

func listCheckRuns(c *call) reply {
	sha := c.commit()
	if sha == "" {
		return failure(http.StatusUnprocessableEntity, "No commit found for SHA: "+c.name)
	}
	checks := c.repo.latestChecks(sha)
	if c.query.Get("filter") == "all" {
		checks = c.repo.checks
	}
	checks = filter(checks, func(r *checkRun) bool {
		return r.sha == sha && c.matches("check_name", r.Name) && c.matches("status", r.Status)
	})
	return ok(object{"total_count": len(checks), "check_runs": page(c, checks, (*checkRun).json)})
}

func (c *call) check() *checkRun {
	return find(c.repo.checks, func(r *checkRun) bool { return r.id == c.id })
}

func getCheckRun(c *call) reply {
	if check := c.check(); check != nil {
		return ok(check.json())
	}
	return notFound()
}

func getCombinedStatus(c *call) reply {
	r, sha := c.repo, c.commit()
	if sha == "" {
		return failure(http.StatusNotFound, "Ref not found")
	}
	statuses := r.statusesOf(sha)
	states := each(statuses, func(s *commitStatus) string { return s.State })
	state := "success"
	if slices.Contains(states, "failure") || slices.Contains(states, "error") {
		state = "failure"
	} else if len(states) == 0 || slices.Contains(states, "pending") {
		state = "pending"
	}
	return ok(object{
		"state": state, "sha": sha, "total_count": len(statuses), "statuses": page(c, statuses, r.statusJSON),
		"repository": r.minimalJSON(), "commit_url": r.apiURL("/commits/%s", sha), "url": r.apiURL("/commits/%s/status", sha),
	})
}

func listRuns(c *call) reply {
	runs := filter(c.repo.runs, func(w *workflowRun) bool {
		status, conclusion := w.outcome()
		return c.matches("status", status, conclusion) && c.matches("branch", w.branch) &&
			c.matches("head_sha", w.commit.SHA) && c.matches("event", w.event())
	})
	slices.Reverse(runs)
	return ok(object{"total_count": len(runs), "workflow_runs": page(c, runs, (*workflowRun).json)})
}

func listJobs(c *call) reply {
	run := find(c.repo.runs, func(w *workflowRun) bool { return w.id == c.id })
	if run == nil {
		return notFound()
	}
	jobs := run.jobs()
	return ok(object{"total_count": len(jobs), "jobs": page(c, jobs, (*checkRun).jobJSON)})
}

func redirectToLog(c *call) reply {
	job := c.check()
	if job == nil || job.run == nil {
		return notFound()
	}
	path := downloadPrefix + rand.Text()
	c.s.logs[path] = logLink{job, c.s.now().Add(time.Minute)}
	c.x.ResponseHeader.Set("Location", c.s.url+path)
	return reply{status: http.StatusFound}
}

// serveDownload stands for the storage host, which a token must never reach. It takes the lock.
func (s *Server) serveDownload(x *Exchange) {
	defer s.read()()
	switch link := s.logs[x.Path]; {
	case x.RequestHeader.Get("Authorization") != "":
		x.text(http.StatusBadRequest, "A signed link takes no Authorization header.")
	case s.now().After(link.expires):
		x.text(http.StatusForbidden, "The link has expired.")
	default:
		x.text(http.StatusOK, link.job.Log)
	}
}

// pullsAt lists the open pull requests at a commit. GitHub leaves out those from forks.
func (r *Repo) pullsAt(sha string) []object {
	side := func(ref, sha string) object {
		return object{"ref": ref, "sha": sha, "repo": object{"id": r.id, "url": r.apiURL(""), "name": r.name}}
	}
	pulls := filter(r.pulls(), func(p *Pull) bool { return p.open() && p.headRepo == r && p.headSHA == sha })
	return each(pulls, func(p *Pull) object {
		return object{"id": p.pullID, "number": p.number, "url": p.apiURL(), "head": side(p.head, sha), "base": side(p.base, p.baseSHA)}
	})
}

// commonJSON is what a check run shares with its job, the id included.
func (c *checkRun) commonJSON() object {
	html := fmt.Sprintf("%s/runs/%d", c.repo.htmlURL(), c.id)
	if c.run != nil {
		html = fmt.Sprintf("%s/actions/runs/%d/job/%d", c.repo.htmlURL(), c.run.id, c.id)
	}
	return object{
		"id": c.id, "node_id": nodeID("CR", c.id), "name": c.Name, "head_sha": c.sha, "html_url": html,
		"status": c.Status, "conclusion": orNull(c.Conclusion), "started_at": c.started, "completed_at": orNull(c.finished),
	}
}

func (c *checkRun) json() object {
	s, common, self := c.repo.s, c.commonJSON(), c.repo.apiURL("/check-runs/%d", c.id)
	appID, suite := int64(15368), object{"id": c.id}
	if c.run != nil {
		suite = object{"id": c.run.id, "head_sha": c.sha, "head_branch": orNull(c.run.branch)}
	} else {
		appID = s.ensureUser(UserConfig{Login: c.App + "[bot]"}).id + 1
	}
	return with(common, object{
		"url": self, "details_url": common["html_url"], "external_id": "", "check_suite": suite, "pull_requests": c.repo.pullsAt(c.sha),
		"app": s.appJSON(appID, cmp.Or(c.App, "github-actions"), s.actionsBot()),
		"output": object{
			"title": orNull(c.Title), "summary": orNull(c.Summary), "text": nil, "annotations_count": 0, "annotations_url": self + "/annotations",
		},
	})
}

func (c *checkRun) jobJSON() object {
	r := c.repo
	return with(c.commonJSON(), object{
		"url": r.apiURL("/actions/jobs/%d", c.id), "check_run_url": r.apiURL("/check-runs/%d", c.id),
		"run_id": c.run.id, "run_url": r.apiURL("/actions/runs/%d", c.run.id), "workflow_name": "CI",
		"head_branch": orNull(c.run.branch), "created_at": c.started, "labels": []string{"ubuntu-latest"},
		"runner_id": nil, "runner_name": nil, "runner_group_id": nil, "runner_group_name": nil,
	})
}

func (w *workflowRun) event() string {
	if w.pull != nil {
		return "pull_request"
	}
	return "push"
}

func (w *workflowRun) json() object {
	r, head := w.repo, w.repo
	if w.pull != nil {
		head = w.pull.headRepo
	}
	self, author := r.apiURL("/actions/runs/%d", w.id), object{"name": w.commit.AuthorName, "email": w.commit.AuthorEmail}
	status, conclusion := w.outcome()
	return with(urls(self, "jobs logs check_suite cancel rerun artifacts workflow"), object{
		"id": w.id, "node_id": nodeID("WFR", w.id), "name": "CI", "display_title": w.commit.subject(), "run_number": w.number,
		"run_attempt": 1, "workflow_id": r.id, "check_suite_id": w.id, "path": ".github/workflows/ci.yml", "event": w.event(),
		"status": status, "conclusion": orNull(conclusion), "head_branch": orNull(w.branch), "head_sha": w.commit.SHA,
		"url": self, "html_url": fmt.Sprintf("%s/actions/runs/%d", r.htmlURL(), w.id), "created_at": w.created, "updated_at": w.updated,
		"actor": r.s.orGhost(r.s.authorOf(w.commit)).json(), "repository": r.minimalJSON(), "head_repository": head.minimalJSON(),
		"pull_requests": r.pullsAt(w.commit.SHA),
		"head_commit": object{
			"id": w.commit.SHA, "tree_id": w.commit.Tree, "message": w.commit.Message, "timestamp": w.created, "author": author, "committer": author,
		},
	})
}

func (r *Repo) statusJSON(s *commitStatus) object {
	return object{
		"id": s.id, "node_id": nodeID("SC", s.id), "state": s.State, "context": s.Context, "description": orNull(s.Description),
		"target_url": orNull(s.TargetURL), "avatar_url": nil, "url": r.apiURL("/statuses/%s", s.sha), "created_at": s.at, "updated_at": s.at,
	}
}
