package main

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

// runWithWebhook starts a daemon that takes deliveries, and has GitHub send them.
func runWithWebhook(tb testing.TB, w *e2e.World, pollInterval string) (*e2e.Process, *githubtest.Webhook) {
	tb.Helper()
	const secret = "secret-of-the-webhook"
	w.Env = append(w.Env, "GITHUB_WEBHOOK_SECRET="+secret)
	w.Configure(`github: {poll_interval: ` + pollInterval + `, webhook: {listen: "127.0.0.1:0"}}`)
	from := len(w.GitHub.Requests())
	d := w.Launch("--verbose")
	d.AwaitOutput("/webhook")
	e2e.Await(tb, "the first poll", func() bool {
		return slices.ContainsFunc(w.GitHub.Requests()[from:], func(x githubtest.Exchange) bool { return strings.HasSuffix(x.Path, "/pulls/comments") })
	})
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/webhook`).FindString(d.Output())
	return d, w.GitHub.AddWebhook(githubtest.WebhookConfig{URL: url, Secret: secret})
}

func TestWebhookAndPollingCountOnce(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	d, hook := runWithWebhook(t, w, "1h")
	issue, _ := w.Ask("@tern fix it")
	w.AwaitComments(issue, 1)
	labelled := w.Repo.OpenIssue(w.Drifter, "The door sticks", "")
	labelled.Label(w.Oskar, "superagent")
	w.AwaitComments(labelled, 1)
	for _, delivery := range hook.Deliveries() {
		if delivery.Status/100 != 2 {
			t.Errorf("a delivery of %s got %d, %v", delivery.Event, delivery.Status, delivery.Err)
		}
	}
	hook.Remove()
	d.Stop()

	missed, _ := w.Ask("@tern fix this too")
	w.Configure("github: {poll_interval: 100ms}")
	w.Run()
	w.AwaitComments(missed, 1)
	w.AwaitPolls(6)
	if tickets, said := w.Tickets(), len(issue.CommentsBy(w.Tern))+len(labelled.CommentsBy(w.Tern)); len(tickets) != 3 || said != 2 {
		t.Errorf("got %d tickets and %d comments, want 3 and 2", len(tickets), said)
	}
}

// BenchmarkWebhookToReaction times a comment from its creation on the test
// server to the reaction's arrival there, through the binary with its database
// on disk. Each request is answered before the next is made.
func BenchmarkWebhookToReaction(b *testing.B) {
	reacted := make(chan time.Time, 1)
	w := e2e.New(b, e2e.Options{
		Script: llmtest.Always(llmtest.Ignore()),
		GitHub: githubtest.Config{RateLimit: -1, OnExchange: func(x githubtest.Exchange) {
			if x.Method == http.MethodPost && strings.HasSuffix(x.Path, "/reactions") {
				reacted <- time.Now()
			}
		}},
	})
	runWithWebhook(b, w, "5s")
	var took []time.Duration
	for b.Loop() {
		issue := w.Repo.OpenIssue(w.Drifter, "The kiln is too cold", "It should be hotter.")
		time.Sleep(50 * time.Millisecond)
		began := time.Now()
		issue.Comment(w.Mira, "@tern fix it")
		took = append(took, (<-reacted).Sub(began))
		w.AwaitComments(issue, 1)
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
}
