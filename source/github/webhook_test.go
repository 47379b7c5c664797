package github_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/source/sourcetest"
)

const (
	secret      = "the-webhook-secret"
	commentJSON = `{"action":"created","repository":{"full_name":"acme/kiln"},"sender":{"id":501},"issue":{"number":1},
		"comment":{"id":7,"body":"@tern 1+1 & 100%","user":{"id":501,"type":"User"},"created_at":"2030-01-01T00:00:00Z"}}`
)

func webhookOf(s *github.Source) *github.Webhook {
	return must(github.NewWebhook(github.WebhookConfig{Source: s, Secret: secret}))
}

func signed(event, body, key string) *http.Request {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(body))
	r := httptest.NewRequestWithContext(context.Background(), http.MethodPost, forge.WebhookPath, strings.NewReader(body))
	r.Header.Set("X-GitHub-Event", event)
	r.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	return r
}

func post(h http.Handler, r *http.Request) string {
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, r)
	return fmt.Sprint(reply.Code, " ", strings.TrimSpace(reply.Body.String()))
}

// listen runs a Source that polls at its start, and then only when a delivery asks.
func listen(t testing.TB, cfg github.Config) (*github.Webhook, *sourcetest.Sink) {
	t.Helper()
	cfg.PollInterval = time.Hour
	s, sink := must(github.NewSource(cfg)), &sourcetest.Sink{}
	var run sync.WaitGroup
	run.Go(func() { _ = s.Run(t.Context(), "", sink) })
	t.Cleanup(run.Wait)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := sink.Wait(ctx, func() bool { return len(sink.Parts()) > 0 }); err != nil {
		t.Fatal(err)
	}
	return webhookOf(s), sink
}

// hooked has GitHub deliver to such a Source.
func (w *world) hooked() (*githubtest.Webhook, *sourcetest.Sink) {
	hook, sink := listen(w.T, w.config)
	receiver := httptest.NewServer(hook)
	w.Cleanup(receiver.Close)
	return w.AddWebhook(githubtest.WebhookConfig{URL: receiver.URL, Secret: secret}), sink
}

func (w *world) await(sink *sourcetest.Sink, done func() bool) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	if err := sink.Wait(ctx, done); err != nil {
		w.Fatal(err)
	}
}

func TestDeliveriesGiveTheTriggersThatPollingDoes(t *testing.T) {
	w := newWorld(t)
	w.config.WantCI = func() bool { return true }
	issue, pull := w.oldIssue(), w.oldPull()
	w.run()()
	_, sink := w.hooked()
	var remark *githubtest.Comment
	var review *githubtest.Review
	for i, act := range []func(){
		func() { w.repo.OpenIssue(w.mira, "Cold", "@tern warm it <!-- hidden -->") },
		func() { remark = issue.Comment(w.mira, "Hm.") },
		func() { pull.Comment(w.tern, "Done.\n"+forge.Marker("key")) },
		func() {
			must(w.repo.Commit(w.mira, githubtest.Change{Branch: "b", Files: map[string]string{"b": "b"}}))
			must(w.repo.OpenPull(w.mira, githubtest.PullConfig{Title: "Add b", Head: "b", Body: "/superagent review"}))
		},
		func() { review = pull.Review(w.mira, "COMMENTED", "", githubtest.Inline{Path: "a.go", Body: "Why?"}) },
		func() { review.Comments()[0].Edit(w.mira, "Why? @tern") },
		func() { remark.Edit(w.mira, "Hm. @tern") },
		func() { issue.Assign(w.mira, w.tern) },
		func() { pull.Label(w.mira, "superagent") },
		func() { _ = w.repo.SetCheck("main", githubtest.Check{Conclusion: "failure"}) },
	} {
		w.Advance(time.Second)
		act()
		w.await(sink, func() bool { return len(sink.Triggers()) > i })
	}
	w.run()
	w.until("polling", func() bool { return len(w.triggers) >= 9 })
	w.polls(8)
	w.locked(func() {
		// A first poll of CI begins at now, so the failure may be no news to it.
		delivered := sink.Triggers()
		polled := slices.DeleteFunc(slices.Clone(w.triggers), func(t source.Trigger) bool { return t.Kind == source.Failure })
		if diff := cmp.Diff(polled, delivered[:9]); diff != "" || len(delivered) != 10 || delivered[9].Kind != source.Failure {
			t.Errorf("%d were delivered (-polled +delivered):\n%s", len(delivered), diff)
		}
	})
}

func TestChecksAndPushesChangeTheirPull(t *testing.T) {
	w := newWorld(t)
	pull := w.oldPull()
	hook, sink := w.hooked()
	for i, act := range []func(){
		func() {
			must(w.repo.Commit(w.mira, githubtest.Change{Branch: "topic/a", Files: map[string]string{"c": "c"}}))
		},
		func() { _ = w.repo.SetStatus("topic/a", githubtest.Status{State: "success"}) },
		func() { _ = w.repo.SetCheck("topic/a", githubtest.Check{App: "ci", Conclusion: "failure"}) },
		func() { pull.Close(w.mira) },
	} {
		act()
		w.await(sink, func() bool { return len(sink.Changed()) > i })
	}
	if got := slices.Compact(sink.Changed()); !slices.Equal(got, []string{"Acme/Kiln#1"}) || len(sink.Triggers()) > 0 {
		t.Errorf("changed %v, triggers %v, deliveries %d", got, sink.Triggers(), len(hook.Deliveries()))
	}
}

func TestBadDeliveriesChangeNothing(t *testing.T) {
	w := newWorld(t)
	hook, sink := listen(t, w.config)
	good := func(change func(*http.Request)) *http.Request {
		r := signed("issue_comment", commentJSON, secret)
		change(r)
		return r
	}
	with := func(from, to string) *http.Request {
		return signed("issue_comment", strings.Replace(commentJSON, from, to, 1), secret)
	}
	padding := "{" + strings.Repeat(" ", forge.MaxDelivery)
	unmeasured := with("{", padding)
	unmeasured.ContentLength = -1
	requests, position := len(w.Requests()), sink.Position()
	for name, c := range map[string]struct {
		r    *http.Request
		want string
	}{
		"wrong secret":     {signed("issue_comment", commentJSON, "other"), "401"},
		"no signature":     {good(func(r *http.Request) { r.Header.Del("X-Hub-Signature-256") }), "401"},
		"changed body":     {good(func(r *http.Request) { r.Body = with("1+1", "2+2").Body }), "401"},
		"GET":              {good(func(r *http.Request) { r.Method = http.MethodGet }), "405"},
		"oversized":        {with("{", padding), "413"},
		"of unknown size":  {unmeasured, "413"},
		"no event":         {signed("", commentJSON, secret), "400"},
		"cut off":          {signed("issue_comment", commentJSON[:90], secret), "400"},
		"null":             {signed("issues", "null", secret), "400"},
		"deep":             {signed("issues", strings.Repeat("[", 1<<20), secret), "400"},
		"wrong type":       {with(`"number":1`, `"number":"1"`), "400"},
		"no comment":       {with(`"comment"`, `"other"`), "400"},
		"other repository": {with("acme/kiln", "acme/other"), "200 skipped: the repository is not configured"},
		"before the start": {with("2030", "2020"), "200 skipped: it is from before"},
		"ping":             {signed("ping", "{}", secret), "200 skipped"},
	} {
		if got := post(hook, c.r); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	sink.Fail(func(source.Batch) error { return errors.New("disk full") })
	if len(w.Requests()) != requests || sink.Position() != position || len(sink.Triggers())+len(sink.Changed()) > 0 {
		t.Error("something changed")
	}
	for _, h := range []http.Handler{hook, webhookOf(w.source())} {
		if got := post(h, with("", "")); !strings.HasPrefix(got, "503") {
			t.Errorf("with a failing store or no Run: got %q", got)
		}
	}

	sink.Fail(nil)
	form := signed("issue_comment", url.Values{"payload": {commentJSON}}.Encode(), secret)
	form.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if got := post(hook, form); got != "200 stored" || sink.Triggers()[0].Text != "@tern 1+1 & 100%" {
		t.Errorf("a form: got %q and %v", got, sink.Triggers())
	}
}

func TestRealPayloads(t *testing.T) {
	dir := os.Getenv("SUPERAGENT_GITHUB_PAYLOADS")
	if dir == "" {
		t.Skip("SUPERAGENT_GITHUB_PAYLOADS names no folder of payloads")
	}
	w := newWorld(t)
	w.SetTime(time.Date(2015, 1, 1, 0, 0, 0, 0, time.UTC))
	w.config.Repositories = []string{"Codertocat/Hello-World", "octo-org/octo-repo", "Octocoders/Hello-World", "github/hello-world", "electron/electron", "lineville/elastic-machines-testing"}
	for _, name := range w.config.Repositories {
		must(w.CreateRepo(githubtest.RepoConfig{Name: name}))
	}
	w.config.Label, w.config.Mention = "bug", "octocat"
	hook, sink := listen(t, w.config)
	paths, outcomes := must(filepath.Glob(filepath.Join(dir, "*", "*.json"))), map[string]int{}
	for _, path := range paths {
		got := post(hook, signed(filepath.Base(filepath.Dir(path)), string(must(os.ReadFile(path))), secret))
		if outcomes[got]++; !strings.HasPrefix(got, "20") || strings.Contains(got, "not configured") {
			t.Errorf("%s: %s", path, got)
		}
	}
	for _, trigger := range sink.Triggers() {
		if trigger.Validate() != nil || trigger.Text == "" || trigger.Actor.Login == "" || trigger.Thread.URL == "" {
			t.Errorf("incomplete: %+v", trigger)
		}
	}
	if t.Logf("%d payloads, %d Triggers: %v", len(paths), len(sink.Triggers()), outcomes); len(sink.Triggers()) == 0 {
		t.Error("no payload became a Trigger")
	}
}

func FuzzDelivery(f *testing.F) {
	server := must(githubtest.New(githubtest.Config{Dir: f.TempDir()}))
	f.Cleanup(func() { server.Close() })
	must(server.CreateRepo(githubtest.RepoConfig{Name: "acme/kiln"}))
	client := must(github.NewClient(github.ClientConfig{APIURL: server.URL(), Token: server.User("tern").Token()}))
	hook, sink := listen(f, github.Config{Client: client, Repositories: []string{"acme/kiln"}})
	f.Add("issue_comment", commentJSON)
	f.Add("pull_request", `{"action":"closed","repository":{"full_name":"acme/kiln"},"pull_request":{"number":1,"head":null}}`)
	f.Add("check_run", `{"action":"completed","repository":{"full_name":"acme/kiln"},"check_run":{"conclusion":"failure","pull_requests":[null]}}`)
	f.Fuzz(func(t *testing.T, event, body string) {
		before := len(sink.Triggers())
		got := post(hook, signed(event, body, secret))
		for _, trigger := range sink.Triggers()[before:] {
			if got != "200 stored" || trigger.Validate() != nil || trigger.Thread.Repository != "acme/kiln" {
				t.Errorf("%s: %+v", got, trigger)
			}
		}
	})
}

func ExampleWebhook() {
	client, _ := github.NewClient(github.ClientConfig{Token: "a-token"})
	src, _ := github.NewSource(github.Config{Client: client, Repositories: []string{"acme/kiln"}})
	hook, _ := github.NewWebhook(github.WebhookConfig{Source: src, Secret: secret})
	mux := http.NewServeMux() // your own server's; src goes to the engine
	mux.Handle("/webhook", hook)

	fmt.Println(post(mux, signed("ping", "{}", secret)))
	fmt.Println(post(mux, signed("ping", "{}", "a guess")))
	// Output:
	// 200 skipped: that kind of event is not used
	// 401 the signature is missing or wrong; set the same secret on GitHub and here
}
