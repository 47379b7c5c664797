package panel_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

const (
	token  = "a-token-for-these-tests"
	prefix = "/agent"
	site   = "https://forge.example/acme/kiln"
	// markup is in every text that someone else writes.
	markup = `</textarea></title>"'><script>window.ran=1</script><img class=planted src=x onerror="window.ran=1">`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// world is an agent with records of each kind, and its panel under a prefix.
type world struct {
	*superagenttest.Agent
	t      *testing.T
	panel  *panel.Panel
	url    string
	client *panel.Client

	question, blocked, working, ended string // tickets
	observed, refused                 store.Trigger
	stuck                             deliver.Message
	posts                             int
}

// work does what the request's first word says, and repeats a follow-up.
func work(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	err := errors.Join(h.Spend(ctx, eval.Usage{Input: 900, Output: 100}), h.Record(ctx, ticket.Entry{Role: ticket.RoleTool, Tool: markup, Text: "\x1b\u202e" + markup}))
	if err != nil {
		return err
	}
	status, _, _ := strings.Cut(a.Mandate.Request, " ")
	switch {
	case a.Turn > 1:
		return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Heard: " + a.Inputs[len(a.Inputs)-1].Text})
	case status == "chatter": // each report is a note in the timeline and a held Message
		for i := range panel.DefaultLimit + 5 {
			if err := h.Report(ctx, ticket.Report{Status: ticket.Progress, Message: "Step " + strconv.Itoa(i)}); err != nil {
				return err
			}
		}
		status = string(ticket.Question)
	case status == "work":
		<-ctx.Done()
		return ctx.Err()
	}
	return h.Report(ctx, ticket.Report{Status: ticket.Status(status), Message: "Which? " + markup, Notes: markup})
}

func assess(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
	if c.StopOnly {
		return eval.Assessment{Decision: eval.Ignore}, nil
	}
	return eval.Assessment{Decision: eval.Accept, Title: markup, Note: markup, Reason: markup, Rules: map[string]bool{"flaky": true}}, nil
}

func newWorld(t *testing.T, options ...func(*panel.Config)) *world {
	t.Helper()
	w := &world{t: t, Agent: superagenttest.Start(t, superagent.Config{
		Executor: ticket.ExecutorFunc(work), Evaluator: eval.EvaluatorFunc(assess), Prompts: prompts.Set{Scope: markup},
		Policy: policy.Policy{Rules: []policy.Rule{{Name: "flaky", Instruction: markup}}},
	})}
	cfg := panel.Config{Engine: w.Engine, Token: token, Prefix: prefix}
	for _, option := range options {
		option(&cfg)
	}
	w.panel = must(panel.New(cfg))
	server := httptest.NewServer(w.panel)
	t.Cleanup(func() { w.Shutdown(); server.Close() })
	w.url = server.URL + prefix
	w.client = must(panel.NewClient(panel.ClientConfig{URL: w.url, Token: token}))

	w.Chat.Fail(func(m deliver.Message) (bool, error) {
		if m.Thread.ID == "acme/kiln#4" {
			return false, source.Permanent(errors.New(markup), markup)
		}
		return true, nil
	})
	w.question = w.open(1, "question", ticket.StageQuestion)
	w.blocked = w.open(2, "blocked", ticket.StageBlocked)
	w.working = w.open(3, "work", ticket.StageWorking)
	w.ended = w.open(4, "ready", ticket.StageEnded)
	w.observed = w.Decide(w.message(5, superagenttest.Asker, false, "it is flaky "+markup))
	hostile := w.message(6, markup, true, "see javascript:alert(1) and https://example.com/a?b=1&c=2. "+markup)
	hostile.URL, hostile.Thread.URL = "javascript:window.ran=1", "javascript:window.ran=1"
	w.refused = w.Decide(hostile)
	w.Await("the turns and messages to settle", func() bool {
		s := must(w.Status(t.Context()))
		steps := must(w.Records().Entries(t.Context(), store.EntryQuery{Ticket: w.working, Resume: true}))
		running := slices.DeleteFunc(w.Tickets(), func(t ticket.Ticket) bool { return !t.Turn.Running })
		return s.Stuck == 1 && s.Unsent == 0 && s.Working == 1 && len(steps) > 0 && len(running) == 1
	})
	w.stuck = must(w.client.Messages(t.Context(), panel.MessageFilter{State: deliver.Stuck})).Items[0]
	w.Chat.Fail(nil)
	w.SetProblem("model", source.Permanent(errors.New(markup), markup))
	return w
}

func (w *world) message(issue int, person string, addressed bool, text string) source.Trigger {
	w.posts++
	n := strconv.Itoa(issue)
	return source.Trigger{
		Thread: source.Thread{ID: "acme/kiln#" + n, Title: "Issue " + n + markup, URL: site + "/issues/" + n},
		Actor:  source.Actor{ID: person, Name: markup}, Addressed: addressed, Text: text,
		URL: site + "/issues/" + n + "#issuecomment-" + strconv.Itoa(w.posts),
	}
}

// open asks for a ticket, and waits for it to reach a stage.
func (w *world) open(issue int, word string, stage ticket.Stage) string {
	w.t.Helper()
	return w.AwaitStage(w.Decide(w.message(issue, superagenttest.Asker, true, word+" "+markup)).Ticket, stage).ID
}

// pages lists an address of each page.
func (w *world) pages() []string {
	return []string{
		"/", "/tickets", "/tickets?stage=needs-person", "/tickets/" + w.question, "/tickets/" + w.working, "/tickets/" + w.ended,
		"/decisions", "/decisions?would_accept=true", "/threads", "/thread?key=chat:acme/kiln%236", "/thread?key=chat:acme/kiln%235",
		"/explain?url=" + url.QueryEscape(site+"/issues/1"), "/explain?url=" + url.QueryEscape(markup), "/search?q=" + url.QueryEscape(markup),
		"/messages", "/system", "/versions", "/prompts",
	}
}

type response struct {
	status int
	header http.Header
	body   string
}

// send makes one request, with headers given as name, value, name, value.
func (w *world) send(method, path, body string, headers ...string) response {
	w.t.Helper()
	req := must(http.NewRequestWithContext(w.t.Context(), method, w.url+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		w.t.Fatal(err)
	}
	defer resp.Body.Close()
	return response{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func (w *world) as(method, path, body string, headers ...string) response {
	w.t.Helper()
	return w.send(method, path, body, append(headers, "Authorization", "Bearer "+token)...)
}

// get returns a page that must exist.
func (w *world) get(path string, headers ...string) string {
	w.t.Helper()
	resp := w.as("GET", path, "", headers...)
	if resp.status != http.StatusOK {
		w.t.Fatalf("%s: status %d: %s", path, resp.status, resp.body)
	}
	return resp.body
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
