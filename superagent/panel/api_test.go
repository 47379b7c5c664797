package panel_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func Example() {
	ctx := context.Background()
	db, _ := sqlite.Open(ctx, ":memory:")
	defer db.Close()
	engine, _ := superagent.New(superagent.Config{Store: db, Evaluator: superagenttest.AcceptAll, Executor: ticket.ExecutorFunc(work)})

	handler, _ := panel.New(panel.Config{Engine: engine, Token: token, Prefix: "/agent"})
	server := httptest.NewServer(handler)
	defer server.Close()

	client, _ := panel.NewClient(panel.ClientConfig{URL: server.URL + "/agent", Token: token})
	_ = client.Pause(ctx)
	status, _ := client.Status(ctx)
	fmt.Println("paused:", status.Paused)
	// Output: paused: true
}

func TestClientAndReaderAgree(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	ask := func(q panel.Queries) []any {
		return []any{
			must(q.Tickets(ctx, panel.TicketFilter{Stage: panel.NeedsPerson, Cursor: panel.Cursor{Limit: 1}})),
			must(q.Tickets(ctx, panel.TicketFilter{Search: "blocked <"})),
			must(q.Ticket(ctx, w.question)),
			must(q.Decisions(ctx, panel.DecisionFilter{WouldAccept: true})),
			must(q.Messages(ctx, panel.MessageFilter{})),
			must(q.Messages(ctx, panel.MessageFilter{Ticket: w.ended})),
			must(q.Explain(ctx, w.observed.URL, panel.Cursor{})),
		}
	}
	if diff := cmp.Diff(ask(panel.NewReader(w.Records())), ask(w.client)); diff != "" {
		t.Error(diff)
	}
	if d := must(w.client.Ticket(ctx, w.question)); d.Stage != ticket.StageQuestion || len(d.Ledger.Sent) != 1 || len(d.Timeline) < 3 {
		t.Errorf("the ticket is %+v", d)
	}
	if s := must(w.client.Status(ctx)); !s.Running || len(s.Problems) == 0 {
		t.Errorf("the status is %+v", s)
	}
	for _, id := range []string{"", "..", "a/b", "gone"} {
		if _, err := w.client.Ticket(ctx, id); !errors.Is(err, superagent.ErrNotFound) {
			t.Errorf("ticket %q: %v", id, err)
		}
	}
}

func TestStoreWithoutSearch(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	reader := panel.NewReader(struct{ store.Reader }{w.Records()})
	if _, err := reader.Tickets(ctx, panel.TicketFilter{Search: "blocked"}); !errors.Is(err, panel.ErrInvalid) || !strings.Contains(err.Error(), "can't search") {
		t.Errorf("a search gave the error %v", err)
	}
	if len(must(reader.Tickets(ctx, panel.TicketFilter{})).Items) == 0 {
		t.Error("no ticket is listed")
	}
	thread := w.observed.Thread
	for name, want := range map[string]panel.Match{w.observed.URL: panel.MatchMessage, thread.URL: panel.MatchThread, thread.ID: panel.MatchThread} {
		if got := must(reader.Explain(ctx, name, panel.Cursor{})).Match; got != want {
			t.Errorf("%s matches %q, want %q", name, got, want)
		}
	}
}

func TestCommands(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	c := w.client
	err := errors.Join(c.Answer(ctx, w.question, "the blue one"), c.Retry(ctx, w.blocked), c.Stop(ctx, w.working), c.Resend(ctx, w.stuck.Key),
		c.Mark(ctx, w.observed.Decision, store.Wrong), c.Reevaluate(ctx, superagenttest.ChatName, w.observed.ID), c.SyncMembers(ctx))
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, w.AwaitMessages("acme/kiln#1", 2)[1].Text, "the blue one")
	w.AwaitStage(w.blocked, ticket.StageEnded)
	w.AwaitMessages("acme/kiln#4", 1)
	w.Await("a second decision", func() bool { return len(must(c.Decisions(ctx, panel.DecisionFilter{WouldAccept: true})).Items) == 2 })
	if marked := must(c.Decisions(ctx, panel.DecisionFilter{Marked: true})).Items; len(marked) != 1 || marked[0].Mark != store.Wrong {
		t.Errorf("marked: %+v", marked)
	}
	for what, err := range map[string]error{"retry a stopped ticket": c.Retry(ctx, w.working), "dismiss a resent message": c.Dismiss(ctx, w.stuck.Key)} {
		if !errors.Is(err, superagent.ErrNotAllowed) {
			t.Errorf("%s: %v", what, err)
		}
	}
	if c.Pause(ctx) != nil || !must(c.Status(ctx)).Paused || c.Resume(ctx) != nil || must(c.Status(ctx)).Paused {
		t.Error("pause and resume had no effect")
	}
	wantText(t, w.get("/metrics"), "superagent_running 1\n", `superagent_tickets{stage="failed"} 0`, `superagent_last_day{metric="tickets"} 4`)
}

func TestExplain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Decide(w.message(1, "stranger", false, "see "+site+"/issues/77"))
	w.Decide(w.message(8, superagenttest.Asker, false, "like "+site+"/issues/77"))
	for address, want := range map[string]string{
		site + "/issues/1#issuecomment-1":                         "message: accepted+decision, 1 tickets",
		" " + site + "/pull/1/files?w=1#issuecomment-1\n":         "message: accepted+decision, 1 tickets",
		"https://forge.example/ACME/Kiln/issues/1#issuecomment-1": "message: accepted+decision, 1 tickets",
		site + "/issues/1":                 "thread: context accepted+decision, 1 tickets",
		site + "/issues/1/":                "thread: context accepted+decision, 1 tickets",
		"acme/kiln#5":                      "thread: would accept+decision, 0 tickets",
		w.refused.URL:                      "thread: refused, 0 tickets",
		site + "/issues/5#issuecomment-99": "thread only: would accept+decision, 0 tickets, hints",
		site + "/issues/77":                "nothing:, 0 tickets, hints",
	} {
		e := must(w.client.Explain(t.Context(), address, panel.Cursor{}))
		got := string(e.Match) + ":"
		for _, x := range e.Triggers.Items {
			if got += " " + string(x.Trigger.Fate); x.Decision != nil {
				got += "+decision"
			}
		}
		if got += fmt.Sprintf(", %d tickets", len(e.Tickets)); len(e.Hints) > 0 {
			got += ", hints"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
	for _, address := range []string{" ", "#5", "5"} {
		if _, err := w.client.Explain(t.Context(), address, panel.Cursor{}); !errors.Is(err, panel.ErrInvalid) {
			t.Errorf("%q: %v", address, err)
		}
	}
	// The page ends before the request, and the Thread's ticket is shown all the same.
	w.Decide(w.message(4, "stranger", false, "thanks"))
	if e := must(w.client.Explain(t.Context(), site+"/issues/4", panel.Cursor{Limit: 1})); len(e.Tickets) != 1 || e.Tickets[0].ID != w.ended {
		t.Errorf("the Thread's tickets are %+v", e.Tickets)
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() { served <- w.panel.Serve(ctx, listener) }()
	conn := must(new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String()))
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", prefix, token)
	head := make([]byte, 4096)
	wantText(t, string(head[:must(conn.Read(head))]), "text/event-stream", "data: changed")
	cancel()
	if err := <-served; err != nil {
		t.Error(err)
	}
}
