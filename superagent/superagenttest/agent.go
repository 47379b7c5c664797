// Package superagenttest runs a whole agent inside a test: the real engine on
// SQLite in memory, listening to a [Chat] in memory and, for pull requests, to a
// [Forge]. It works in real time and, for long waits, inside a testing/synctest
// bubble.
package superagenttest

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

const (
	// ChatName is the Source name of an Agent's Chat.
	ChatName = "chat"
	// Asker is the id of the one listed person, unless the Policy has its own
	// entry for ChatName.
	Asker = "asker"
	// Patience is how long an Agent waits for something before it fails the test.
	Patience = 2 * time.Minute
)

// Agent is a running engine under test. Call its own methods from the test's
// goroutine.
type Agent struct {
	// Engine is the one that runs now. Restart replaces it.
	*superagent.Engine
	// Chat is where people post, and where the agent answers.
	Chat *Chat
	// Config is what the next Restart builds its Engine from.
	Config superagent.Config

	t    testing.TB
	halt func()
}

// Start runs an engine until the test ends. It adds the Chat to cfg, and fills
// in what is missing: a Store in memory, [AcceptAll], and [Asker] on the Chat's
// allow list.
func Start(t testing.TB, cfg superagent.Config) *Agent {
	t.Helper()
	a := &Agent{Chat: NewChat(ChatName), t: t, halt: func() {}}
	if cfg.Store == nil {
		db, err := sqlite.Open(t.Context(), ":memory:")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		cfg.Store = db
	}
	if cfg.Evaluator == nil {
		cfg.Evaluator = AcceptAll
	}
	cfg.Sources = append(slices.Clone(cfg.Sources), a.Chat)
	channels := map[string]deliver.Channel{ChatName: a.Chat}
	maps.Copy(channels, cfg.Channels)
	access := map[string]policy.Access{ChatName: {Allow: []string{Asker}}}
	maps.Copy(access, cfg.Policy.Sources)
	cfg.Channels, cfg.Policy.Sources = channels, access
	a.Config = cfg
	t.Cleanup(a.Shutdown)
	a.Restart()
	return a
}

// AcceptAll takes every Candidate for work that matches every rule.
var AcceptAll eval.Evaluator = eval.EvaluatorFunc(func(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
	a := eval.Assessment{Decision: eval.Accept, Rules: map[string]bool{}}
	for _, r := range c.Rules {
		a.Rules[r.Name] = true
	}
	return a, nil
})

// Shutdown ends the engine, and waits for it. The Store and the Chat live on.
func (a *Agent) Shutdown() {
	a.halt()
	a.halt = func() {}
}

// Restart ends the engine if it runs, and starts a new one from Config.
func (a *Agent) Restart() {
	a.t.Helper()
	a.Shutdown()
	engine, err := superagent.New(a.Config)
	if err != nil {
		a.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- engine.Run(ctx) }()
	a.Engine, a.halt = engine, func() {
		cancel()
		if err := <-done; err != nil {
			a.t.Errorf("the engine failed: %v", err)
		}
	}
}

// Mention returns a message in which a person addresses the agent.
func Mention(thread, person, text string) source.Trigger {
	t := Remark(thread, person, text)
	t.Addressed = true
	return t
}

// Remark returns a person's message that doesn't address the agent. Its Thread
// is in a chat, so the rules for chat messages apply there.
func Remark(thread, person, text string) source.Trigger {
	return source.Trigger{Thread: source.Thread{ID: thread, Chat: "general"}, Actor: source.Actor{ID: person}, Text: text}
}

// Post posts to the Chat, waits until the engine has stored the Trigger, and
// returns it as it then stands.
func (a *Agent) Post(t source.Trigger) (stored store.Trigger) {
	a.t.Helper()
	return a.awaitTrigger(a.Chat.Post(t)[0], "stored", func(store.Trigger) bool { return true })
}

// Decide posts to the Chat, and waits until the Trigger's fate is settled.
func (a *Agent) Decide(t source.Trigger) store.Trigger {
	a.t.Helper()
	return a.awaitTrigger(a.Chat.Post(t)[0], "decided", func(t store.Trigger) bool { return t.Due.IsZero() })
}

// Ask has [Asker] address the agent on a Thread, and waits for the decision.
func (a *Agent) Ask(thread, text string) store.Trigger {
	a.t.Helper()
	return a.Decide(Mention(thread, Asker, text))
}

func (a *Agent) awaitTrigger(t source.Trigger, what string, ok func(store.Trigger) bool) (stored store.Trigger) {
	a.t.Helper()
	a.Await("trigger "+t.ID+" to be "+what, func() bool {
		list, err := a.Records().Triggers(context.Background(), store.TriggerQuery{Source: ChatName, IDs: []string{t.ID}})
		if err != nil || len(list) == 0 {
			return false
		}
		stored = list[0]
		return ok(stored)
	})
	return stored
}

// Tickets returns every ticket, oldest first.
func (a *Agent) Tickets() []ticket.Ticket {
	a.t.Helper()
	list, err := a.Records().Tickets(context.Background(), store.TicketQuery{Page: store.Page{Oldest: true}})
	if err != nil {
		a.t.Fatal(err)
	}
	var tickets []ticket.Ticket
	for _, t := range list {
		tickets = append(tickets, t.Ticket)
	}
	return tickets
}

// AwaitStage waits until a ticket is at the stage, and returns it.
func (a *Agent) AwaitStage(id string, stage ticket.Stage) (t ticket.Ticket) {
	a.t.Helper()
	a.Await("ticket "+id+" to reach the stage "+string(stage), func() bool {
		var err error
		t, err = a.Ticket(context.Background(), id)
		return err == nil && t.Stage() == stage
	})
	return t
}

// AwaitMessages waits until a Thread of the Chat has n messages, and returns
// all that it has.
func (a *Agent) AwaitMessages(thread string, n int) []deliver.Message {
	a.t.Helper()
	a.Await("messages on thread "+thread, func() bool { return len(a.Chat.Messages(thread)) >= n })
	return a.Chat.Messages(thread)
}

// Await waits until ok is true, asking again after each of the engine's events
// and ten times a second. After [Patience] it fails the test, showing what the
// engine was doing.
func (a *Agent) Await(what string, ok func() bool) {
	a.t.Helper()
	for deadline := time.Now().Add(Patience); !time.Now().After(deadline); {
		if a.watch(100*time.Millisecond, ok) {
			return
		}
	}
	status, _ := a.Status(context.Background())
	for _, t := range a.Tickets() {
		timeline, _ := a.Records().Entries(context.Background(), store.EntryQuery{Ticket: t.ID, Timeline: true, Page: store.Page{Oldest: true}})
		for _, entry := range timeline {
			a.t.Logf("%s: %s", t.ID, entry.Text)
		}
	}
	a.t.Fatalf("gave up waiting for %s; the engine's status is %+v", what, status)
}

// watch reports whether ok is true now, or after an event within d.
func (a *Agent) watch(d time.Duration, ok func() bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	events := a.Events(ctx)
	if ok() {
		return true
	}
	for range events {
		if ok() {
			return true
		}
	}
	<-ctx.Done() // the events of an engine that is shut down end at once
	return ok()
}
