package githubtest_test

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/github/githubtest"
)

func TestUsers(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	equal(t, "viewer", got(w.gh.Users.Get(w.ctx, "")).GetLogin(), "tern")
	equal(t, "bad token", status(w.client("wrong").Repositories.Get(w.ctx, owner, name)), http.StatusUnauthorized)
	equal(t, "no token", status(w.client("").Users.Get(w.ctx, "")), http.StatusUnauthorized)
	_, err := w.AddUser(githubtest.UserConfig{Login: "Mira-K"})
	mentions(t, err, "taken")
	check(w.mira.Rename("mira"))
	must(w.AddUser(githubtest.UserConfig{Login: "mira-k", ID: 999}))
	equal(t, "the login's new owner", got(w.gh.Users.Get(w.ctx, "Mira-K")).GetID(), 999)
	equal(t, "the old id", got(w.gh.Users.GetByID(w.ctx, 501)).GetLogin(), "mira")

	for p, want := range map[githubtest.Permission]string{githubtest.None: "read", githubtest.Triage: "read", githubtest.Maintain: "write", githubtest.Admin: "admin"} {
		w.repo.Grant(p, w.mira)
		equal(t, "permission", got(w.gh.Repositories.GetPermissionLevel(w.ctx, owner, name, "mira")).GetPermission(), want)
	}
	w.repo.OpenIssue(w.mira, "Bug", "")
	w.mira.Delete()
	equal(t, "a deleted author is null", got(w.gh.Issues.Get(w.ctx, owner, name, 1)).User == nil, true)
	w.RevokeToken(w.tern.Token())
	equal(t, "revoked", status(w.gh.Users.Get(w.ctx, "")), http.StatusUnauthorized)
}

func signJWT(app *githubtest.App, issuer int64, life time.Duration) string {
	block, _ := pem.Decode(app.PrivateKey())
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"alg":"RS256"}`)) + "." + encode(fmt.Appendf(nil, `{"iss":"%d","exp":%d}`, issuer, time.Now().Add(life).Unix()))
	digest := sha256.Sum256([]byte(text))
	return text + "." + encode(must(rsa.SignPKCS1v15(nil, must(x509.ParsePKCS1PrivateKey(block.Bytes)), crypto.SHA256, digest[:])))
}

func TestAppTokens(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	app := must(w.AddApp(githubtest.AppConfig{Slug: "tern-app"}))
	apps := w.client(signJWT(app, app.ID(), 9*time.Minute)).Apps
	equal(t, "slug", got(apps.Get(w.ctx, "")).GetSlug(), "tern-app")
	for what, token := range map[string]string{
		"expired": signJWT(app, app.ID(), -time.Minute), "another issuer": signJWT(app, 1, time.Minute), "not a JWT": w.tern.Token(),
	} {
		equal(t, what, status(w.client(token).Apps.Get(w.ctx, "")), http.StatusUnauthorized)
	}
	equal(t, "not installed", status(apps.FindRepositoryInstallation(w.ctx, owner, name)), http.StatusNotFound)
	app.Install(w.repo)
	id := got(apps.FindRepositoryInstallation(w.ctx, owner, name)).GetID()
	token := got(apps.CreateInstallationToken(w.ctx, id, nil)).GetToken()
	equal(t, "/user", status(w.client(token).Users.Get(w.ctx, "")), http.StatusForbidden)
	w.repo.OpenIssue(w.mira, "Bug", "")
	equal(t, "author", got(w.client(token).Issues.CreateComment(w.ctx, owner, name, 1, say("hi"))).User.GetLogin(), "tern-app[bot]")

	c := w.clone(w.repo, token)
	c.commit("new\n")
	w.Advance(time.Hour)
	mentions(t, c.git("push", "origin", "HEAD:fix"), "Authentication failed")
	fresh := got(apps.CreateInstallationToken(w.ctx, id, &github.InstallationTokenOptions{Repositories: []string{name}})).GetToken()
	check(c.git("push", remote(w.repo, fresh), "HEAD:fix"))
}

func TestNotModifiedIsFree(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	issue, tag := w.repo.OpenIssue(w.mira, "Bug", ""), ""
	poll := func() int {
		req := must(w.gh.NewRequest(http.MethodGet, "repos/acme/kiln/issues/comments", nil))
		req.Header.Set("If-None-Match", tag)
		resp, _ := w.gh.Do(w.ctx, req, nil) // a 304 is an error to go-github
		tag = resp.Header.Get("ETag")
		return resp.StatusCode
	}
	equal(t, "idle", []int{poll(), poll(), poll(), w.QuotaUsed()}, []int{200, 304, 304, 1})
	issue.Comment(w.mira, "hello")
	equal(t, "changed", []int{poll(), poll(), w.QuotaUsed()}, []int{200, 304, 2})
	equal(t, "remaining", got(w.gh.RateLimit.Get(w.ctx)).Core.Remaining, githubtest.DefaultRateLimit-2)
}

func TestQuotaRunsOutAndResets(t *testing.T) {
	w := newWorld(t, githubtest.Config{RateLimit: 1})
	get := func() error { return failed(w.client(w.tern.Token()).Users.Get(w.ctx, "")) }
	check(get())
	limit, isLimit := errors.AsType[*github.RateLimitError](get())
	if !isLimit || !limit.Rate.Reset.Time.Equal(start.Add(time.Hour)) {
		t.Errorf("error = %v, want a rate limit that resets in an hour", limit)
	}
	w.Advance(time.Hour)
	check(get())
}

func TestFaults(t *testing.T) {
	const comments = "/repos/*/*/issues/*/comments"
	for what, tc := range map[string]struct {
		fault  githubtest.Fault
		error  string
		stored int
	}{
		"before":        {githubtest.Fault{Status: 502}, "*github.ErrorResponse 502", 0},
		"after":         {githubtest.Fault{After: true}, "*github.ErrorResponse 500", 1},
		"dropped":       {githubtest.Fault{Drop: true}, "*url.Error 0", 0},
		"dropped after": {githubtest.Fault{Drop: true, After: true}, "*url.Error 0", 1},
		"primary":       {githubtest.PrimaryLimit(403, start), "*github.RateLimitError 403", 0},
		"secondary":     {githubtest.SecondaryLimit(403, 0), "*github.AbuseRateLimitError 403", 0},
		"secondary 429": {githubtest.SecondaryLimit(429, time.Minute), "*github.ErrorResponse 429", 0},
		"permission":    {githubtest.Forbidden(), "*github.ErrorResponse 403", 0},
	} {
		t.Run(what, func(t *testing.T) {
			var seen atomic.Int64
			w := newWorld(t, githubtest.Config{OnExchange: func(githubtest.Exchange) { seen.Add(1) }})
			issue, injection := w.repo.OpenIssue(w.mira, "Bug", ""), w.Inject(tc.fault.On(http.MethodPost, comments, 1))
			got(w.gh.Issues.ListComments(w.ctx, owner, name, 1, nil))
			err := failed(w.gh.Issues.CreateComment(w.ctx, owner, name, 1, say("hi")))
			x := w.Requests()[1]
			equal(t, "error", fmt.Sprintf("%T %d", err, x.Status), tc.error)
			equal(t, "Retry-After", x.ResponseHeader.Get("Retry-After") == "60", what == "secondary 429")
			equal(t, "stored", len(issue.Comments()), tc.stored)
			got(w.client(w.tern.Token()).Issues.CreateComment(w.ctx, owner, name, 1, say("again")))
			equal(t, "hits and exchanges", []int{injection.Hits(), int(seen.Load())}, []int{1, 3})
		})
	}
}

func TestSeededFaultsRepeat(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	draw := func(seed uint64) (statuses []int) {
		defer w.Inject(githubtest.Fault{Probability: 0.5, Seed: seed, Skip: 3}).Remove()
		for range 20 {
			statuses = append(statuses, status(w.gh.Users.Get(w.ctx, "")))
		}
		return statuses
	}
	first := draw(1)
	equal(t, "same seed", draw(1), first)
	equal(t, "skipped", first[:3], []int{200, 200, 200})
	equal(t, "another seed", slices.Equal(draw(2), first), false)
}

func TestWebhooks(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	receiver := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		payload, err := github.ValidatePayload(req, []byte("secret"))
		if err == nil {
			_, err = github.ParseWebHook(github.WebHookType(req), payload)
		}
		if err != nil {
			http.Error(rw, err.Error(), http.StatusBadRequest)
		}
	}))
	defer receiver.Close()
	hook, wrong := w.AddWebhook(githubtest.WebhookConfig{URL: receiver.URL, Secret: "secret"}), w.AddWebhook(githubtest.WebhookConfig{URL: receiver.URL, Secret: "other"})
	issue := w.repo.OpenIssue(w.mira, "Bug", "")
	wrong.Remove()
	issue.Comment(w.mira, "hi").Edit(w.tern, "ho")
	pull := w.pull("fix")
	pull.Review(w.mira, githubtest.Approved, "", githubtest.Inline{Path: "kiln.txt", Body: "nice"})
	check(w.repo.SetCheck("fix", githubtest.Check{Conclusion: "failure"}))
	check(w.repo.SetStatus("fix", githubtest.Status{}))
	check(w.Wait(w.ctx, func() bool { return len(hook.Deliveries()) == 9 && len(wrong.Deliveries()) == 1 }))
	hook.Redeliver(hook.Deliveries()[0])
	check(w.Wait(w.ctx, func() bool { return len(hook.Deliveries()) == 10 }))

	sent := hook.Deliveries()
	equal(t, "events", pluck(sent, func(d githubtest.Delivery) string { return fmt.Sprint(d.Event, d.Status) }), []string{
		"issues200", "issue_comment200", "issue_comment200", "pull_request200", "pull_request_review200",
		"pull_request_review_comment200", "check_run200", "workflow_run200", "status200", "issues200",
	})
	equal(t, "redelivered id", sent[9].ID, sent[0].ID)
	equal(t, "wrong secret", wrong.Deliveries()[0].Status, http.StatusBadRequest)
	edit := must(github.ParseWebHook(sent[2].Event, sent[2].Body)).(*github.IssueCommentEvent)
	equal(t, "edit", []string{edit.Sender.GetLogin(), edit.Comment.User.GetLogin(), edit.Changes.Body.GetFrom()}, []string{"tern", "mira-k", "hi"})
}

func TestWaitAndClose(t *testing.T) {
	dir := t.TempDir()
	w := newWorld(t, githubtest.Config{Dir: dir})
	never := func() bool { return false }
	cancelled, cancel := context.WithCancel(w.ctx)
	cancel()
	equal(t, "cancelled", errors.Is(w.Wait(cancelled, never), context.Canceled), true)
	w.repo.OnCI(func(ctx context.Context, _ githubtest.CIRun) { <-ctx.Done() })
	w.commit(w.mira, "fix", "x")
	check(w.Close())
	equal(t, "closed", errors.Is(w.Wait(w.ctx, never), http.ErrServerClosed), true)
	equal(t, "files left", len(must(os.ReadDir(dir))), 0)
}
