package gitea_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/forgetest"
	"github.com/superagent/superagent/deliver/forgetest/giteatest"
	delivergitea "github.com/superagent/superagent/deliver/gitea"
	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/gitea"
)

// browse signs in as a browser does, and returns a function that submits the site's forms.
func (w *world) browse(login string) func(path string, form url.Values) {
	browser := &http.Client{Jar: must(cookiejar.New(nil))(w)}
	submit := func(path string, form url.Values) {
		for _, cookie := range browser.Jar.Cookies(must(url.Parse(w.server.URL))(w)) {
			if cookie.Name == "_csrf" {
				form.Set("_csrf", cookie.Value)
			}
		}
		resp := must(browser.PostForm(w.server.URL+path, form))(w) //nolint:bodyclose // on the next line
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			w.Fatalf("%s answered %d", path, resp.StatusCode)
		}
	}
	submit("/user/login", url.Values{"user_name": {login}, "password": {giteatest.Password}})
	return submit
}

// replies reviews through the site, where drafts and replies are kept otherwise than through the API.
func replies(w *world) {
	_, pull := w.open(w.clone())
	sink := w.watch(w.source(w.repo, 200*time.Millisecond))
	reviews := fmt.Sprintf("/%s/pulls/%d/files/reviews/", w.repo, pull.Thread.Pull)
	line := func(text string) url.Values {
		return url.Values{"origin": {"diff"}, "side": {"proposed"}, "path": {"heat.txt"}, "line": {"2"}, "content": {text}, "latest_commit_id": {pull.Head}}
	}
	mira := w.browse("mira.k")
	mira(reviews+"comments", line("Too cold."))
	time.Sleep(1100 * time.Millisecond)
	w.mira.Comment(w, pull.Thread.Pull, "I am still reading.")
	w.saying(sink, "still reading")
	mira(reviews+"submit", url.Values{"type": {"approve"}, "content": {"Nearly."}, "commit_id": {pull.Head}})
	first := w.saying(sink, "Too cold.")
	if first.Text != "Nearly." || !first.Approved {
		w.Errorf("a draft was handed over before its review: %+v", first)
	}

	time.Sleep(1100 * time.Millisecond)
	form := line("@tern much too cold.")
	form.Set("single_review", "true")
	form.Set("reply", strings.TrimPrefix(first.Ref, "review:"))
	mira(reviews+"comments", form)
	reply := w.saying(sink, "much too cold")
	if !reply.Addressed || reply.Approved || reply.ID == first.ID || len(reply.Findings) != 1 || reply.Findings[0].ID != first.Findings[0].ID {
		w.Errorf("the reply is %+v", reply)
	}

	// An attempt that broke off has left its comment pending.
	tern := w.browse("tern")
	tern(reviews+"comments", line("Half sent.\n\n"+forge.Marker("key")))
	m := deliver.Message{Key: "key", Thread: pull.Thread, Text: "Whole.", Review: &review.Review{Commit: pull.Head, Inline: []review.Comment{{Path: "heat.txt", Line: 1, Text: "One."}}}}
	if _, found, err := w.forge.FindReview(w.Context(), m); found || err != nil {
		w.Errorf("a pending review counts as sent: %v", err)
	}
	must(w.forge.SendReview(w.Context(), m))(w)
	if sent := w.saying(sink, "Whole."); len(sent.Findings) != 1 {
		w.Errorf("the review has %+v", sent.Findings)
	}
	tern(reviews+"comments", line("A person's own draft."))
	m.Key = "another"
	if _, err := w.forge.SendReview(w.Context(), m); !source.IsPermanent(err) {
		w.Errorf("with a person's draft pending, SendReview gave %v", err)
	}
}

func conflicts(w *world) {
	clone := w.clone()
	p, pull := w.open(clone)
	clone.Git("checkout", "--quiet", "HEAD~")
	clone.Commit("heat.txt", "another\n")
	clone.Git("push", "--quiet", "origin", "HEAD:refs/heads/"+p.Base)
	read := func() deliver.Pull { return must(w.forge.Pull(w.Context(), w.repo, pull.Thread.Pull))(w) }
	w.forge.ConflictWait = time.Hour
	if draft := read(); !draft.Draft || draft.Conflicts || draft.Computing {
		w.Errorf("the draft is %+v", draft)
	}
	must(0, w.forge.Ready(w.Context(), pull, nil))(w)
	w.await("Gitea to doubt the merge", func() bool { return read().Computing })
	w.forge.ConflictWait = time.Millisecond
	w.await("the conflict", func() bool { return read().Conflicts })
}

func rules(w *world) {
	w.server.Do(w, http.MethodPost, "/repos/"+w.repo+"/branch_protections", forgetest.JSON{
		"rule_name": "main", "enable_status_check": true, "status_check_contexts": []string{"ci / test (push)", "lint/*"},
	}, nil)
	if r := must(w.forge.Rules(w.Context(), w.repo, "main"))(w); !r.NoPush || !r.NoForce || !slices.Equal(r.Checks, []string{"ci / test (push)"}) {
		w.Errorf("main has %+v", r)
	}
	if r := must(w.forge.Rules(w.Context(), w.repo, "superagent/new"))(w); r.NoPush || r.NoForce {
		w.Errorf("a new branch has %+v", r)
	}

	sink := w.watch(w.source(w.repo, 200*time.Millisecond))
	thread := w.thread(w.tern.OpenIssue(w, "Cold", ""))
	if c := must(w.forge.Closure(w.Context(), thread))(w); !c.Time.IsZero() {
		w.Errorf("an open issue has %+v", c)
	}
	w.saying(sink, "Cold")
	w.mira.Do(w, http.MethodPatch, "/issues/1", forgetest.JSON{"state": "closed"}, nil)
	w.wait(sink, func() bool { return slices.Contains(sink.Changed(), thread.ID) })
	if c := must(w.forge.Closure(w.Context(), thread))(w); c.Time.IsZero() || c.By.Login != "mira.k" {
		w.Errorf("a closed issue has %+v", c)
	}
}

// fork has a stranger propose a change from a fork that maintainers may push to.
func fork(w *world) {
	w.server.Do(w, http.MethodPatch, "/repos/"+w.repo, forgetest.JSON{"private": false}, nil)
	w.drifter.Do(w, http.MethodPost, "/forks", forgetest.JSON{}, nil)
	w.drifter.In("drifter77/fork").Do(w, http.MethodPost, "/contents/heat.txt", forgetest.JSON{"content": "aG90Cg==", "new_branch": "heat"}, nil)
	w.drifter.Do(w, http.MethodPost, "/pulls", forgetest.JSON{"title": "Heat", "head": "drifter77:heat", "base": "main"}, nil)
	if pull := must(w.forge.Pull(w.Context(), w.repo, 1))(w); !pull.Fork || pull.ForkURL != "" || pull.Branch != "heat" {
		w.Errorf("the pull request is %+v", pull)
	}
	w.drifter.Do(w, http.MethodPatch, "/pulls/1", forgetest.JSON{"allow_maintainer_edit": true}, nil)
	pull := must(w.forge.Pull(w.Context(), w.repo, 1))(w)
	if pull.ForkURL != w.server.URL+"/drifter77/fork.git" || must(w.forge.Protected(w.Context(), pull))(w) {
		w.Errorf("with maintainers allowed, it is %+v", pull)
	}
	if lines := must(w.forge.Lines(w.Context(), w.repo))(w); lines[0].Pull != 1 || lines[0].Team || lines[0].Branch != "" {
		w.Errorf("the Lines are %+v", lines)
	}
	if !must(w.forge.Remote(w.Context(), w.repo))(w).Public {
		w.Error("the repository is not public")
	}
}

// actions has a job of Gitea Actions fail, with the test in the place of a runner.
func actions(w *world) {
	var registration struct{ Token string }
	w.server.Do(w, http.MethodPost, "/repos/"+w.repo+"/actions/runners/registration-token", nil, &registration)
	var registered struct{ Runner struct{ UUID, Token string } }
	runner := w.runner(&registered.Runner.UUID, &registered.Runner.Token)
	runner("Register", forgetest.JSON{"name": "test", "token": registration.Token, "labels": []string{"linux"}}, &registered)

	clone := w.clone()
	head := clone.Commit(".gitea/workflows/ci.yml", "name: ci\non: push\njobs:\n  test:\n    runs-on: linux\n    steps:\n      - run: make test\n")
	clone.Git("push", "--quiet", "origin", "HEAD:refs/heads/ci")
	var fetched struct{ Task struct{ ID string } }
	w.await("the job", func() bool {
		runner("FetchTask", forgetest.JSON{}, &fetched)
		return fetched.Task.ID != ""
	})
	rows := []forgetest.JSON{{"time": time.Now(), "content": strings.Repeat("setting up ", 50)}, {"time": time.Now(), "content": "TestGlaze: too cold"}}
	runner("UpdateLog", forgetest.JSON{"taskId": fetched.Task.ID, "rows": rows, "noMore": true}, new(struct{}))
	runner("UpdateTask", forgetest.JSON{"state": forgetest.JSON{"id": fetched.Task.ID, "result": "RESULT_FAILURE", "stoppedAt": time.Now()}}, new(struct{}))

	var checks []deliver.Check
	w.await("the job's status", func() bool {
		checks = must(w.forge.Checks(w.Context(), w.repo, head))(w)
		return slices.ContainsFunc(checks, func(c deliver.Check) bool { return c.State == deliver.CheckFailed })
	})
	if _, err := w.forge.Log(w.Context(), w.repo, checks[0], 100); err != nil && !strings.Contains(err.Error(), "owner") {
		w.Errorf("an account that only writes is not told that it takes an owner: %v", err)
	}
	owner := must(gitea.NewClient(gitea.ClientConfig{URL: w.server.URL, Token: w.server.Admin.Token}))(w)
	log := must(delivergitea.NewForge(owner).Log(w.Context(), w.repo, checks[0], 100))(w)
	if len(checks) != 1 || !strings.HasPrefix(checks[0].URL, w.server.URL) || len(log) > 100 || !strings.Contains(log, "TestGlaze: too cold") {
		w.Errorf("the checks are %+v, and the log %q", checks, log)
	}
}

// runner returns a function that makes the calls of an Actions runner.
func (w *world) runner(uuid, token *string) func(method string, in forgetest.JSON, out any) {
	return func(method string, in forgetest.JSON, out any) {
		address := w.server.URL + "/api/actions/runner.v1.RunnerService/" + method
		req := must(http.NewRequestWithContext(w.Context(), http.MethodPost, address, bytes.NewReader(must(json.Marshal(in))(w))))(w)
		req.Header = http.Header{"Content-Type": {"application/json"}, "X-Runner-Uuid": {*uuid}, "X-Runner-Token": {*token}}
		resp := must(http.DefaultClient.Do(req))(w) //nolint:bodyclose // on the next line
		defer resp.Body.Close()
		answer := must(io.ReadAll(resp.Body))(w)
		if resp.StatusCode != http.StatusOK || json.Unmarshal(answer, out) != nil {
			w.Fatalf("%s answered %d: %s", method, resp.StatusCode, answer)
		}
	}
}
