package superagent_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// downModel is an Executor whose provider is down until a given time.
type downModel struct {
	until time.Time
	fault source.Fault
	// only limits the outage to the request with this text.
	only string

	mu      sync.Mutex
	refused int
}

func downFor(d time.Duration) *downModel { return &downModel{until: time.Now().Add(d)} }

func (m *downModel) Run(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	if time.Now().Before(m.until) && (m.only == "" || m.only == a.Mandate.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.refused++
		fault := m.fault
		fault.Err = fmt.Errorf("%w: 503", eval.ErrOutage)
		return &fault
	}
	if err := h.Spend(ctx, eval.Usage{Input: 10, Output: 1}); err != nil {
		return err
	}
	return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Looked."})
}

func (m *downModel) refusals() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refused
}

// elapse lets virtual time pass, and the engine come to rest.
func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func statusOf(t *testing.T, a *superagenttest.Agent) superagent.Status {
	t.Helper()
	s, err := a.Status(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// heardOn returns the agent's messages on a Thread, one on each line.
func heardOn(a *superagenttest.Agent, thread string) string {
	var texts []string
	for _, m := range a.Chat.Messages(thread) {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "\n")
}

func TestCase42AShortOutageIsWaitedOutInSilence(t *testing.T) {
	for _, tickets := range []int{3, 40} {
		synctest.Test(t, func(t *testing.T) {
			model := downFor(3 * time.Minute)
			a := superagenttest.Start(t, superagent.Config{Executor: model})
			for i := range tickets {
				a.Ask(fmt.Sprint(i), "look")
			}
			elapse(2 * time.Minute)
			s := statusOf(t, a)
			if len(s.Problems) != 1 || s.Problems[0].Subject != "model" || s.Stages[ticket.StageQueued] != tickets {
				t.Errorf("during the outage: %+v", s)
			}
			elapse(90 * time.Second)
			for i := range tickets {
				if got := heardOn(a, fmt.Sprint(i)); got != "Looked." {
					t.Errorf("30 s after it, thread %d has heard %q", i, got)
				}
			}
			if s := statusOf(t, a); len(s.Problems) != 0 {
				t.Errorf("the problem stays: %+v", s.Problems)
			}
			if again := model.refusals() - tickets; again > 18 {
				t.Errorf("%d tickets tried %d more times in three minutes", tickets, again)
			}
		})
	}
}

func TestALongOutageIsToldOnceAcrossRestarts(t *testing.T) {
	for language, want := range map[superagent.Language]string{superagent.English: "can't reach my model", superagent.Chinese: "连不上模型"} {
		synctest.Test(t, func(t *testing.T) {
			model := downFor(5 * time.Hour)
			model.fault = source.Fault{Permanent: true, Fix: "Add credit."}
			a := superagenttest.Start(t, superagent.Config{Executor: model, Language: language})
			a.Ask("a", "look")
			a.Ask("b", "look")
			elapse(6 * time.Minute)
			a.Restart()
			elapse(0)
			if s := statusOf(t, a); len(s.Problems) != 1 || s.Problems[0].Fix != "Add credit." {
				t.Errorf("after a restart: %+v", s.Problems)
			}
			elapse(4*time.Minute - time.Second)
			if got := heardOn(a, ""); got != "" {
				t.Errorf("before ten minutes: %q", got)
			}
			elapse(2 * time.Second)
			if !strings.Contains(heardOn(a, "a"), want) || !strings.Contains(heardOn(a, "b"), want) {
				t.Errorf("after ten minutes: %q", heardOn(a, ""))
			}
			elapse(2 * time.Hour)
			a.Restart()
			elapse(time.Until(model.until) + 3*time.Minute)
			if got := a.Chat.Messages("a"); len(got) != 2 || got[1].Text != "Looked." || len(a.Chat.Messages("b")) != 2 {
				t.Errorf("in all: %q", heardOn(a, ""))
			}
			if model.refusals() > 200 {
				t.Errorf("%d tries in five hours", model.refusals())
			}
		})
	}
}

func TestAnOutageIsNotTriedBeforeTheProviderSays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := downFor(time.Minute)
		model.fault.RetryAfter = 30 * time.Minute
		a := superagenttest.Start(t, superagent.Config{Executor: model})
		a.Ask("a", "look")
		elapse(11 * time.Minute)
		a.Restart()
		elapse(18 * time.Minute)
		if got := heardOn(a, "a"); !strings.Contains(got, "can't reach") || strings.Contains(got, "Looked") {
			t.Errorf("while it waits: %q", got)
		}
		elapse(2 * time.Minute)
		if got := a.Chat.Messages("a"); len(got) != 2 || got[1].Text != "Looked." {
			t.Errorf("afterwards: %q", heardOn(a, "a"))
		}
	})
}

func TestOneTicketsOutageHoldsNoOtherAndEndsWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := downFor(time.Hour)
		model.only = "cursed"
		a := superagenttest.Start(t, superagent.Config{Executor: model})
		id := a.Ask("a", "cursed").Ticket
		elapse(time.Minute)
		a.Ask("b", "look")
		elapse(0)
		if got := heardOn(a, "b"); got != "Looked." || len(statusOf(t, a).Problems) != 1 {
			t.Errorf("the other asker heard %q, and the operator sees %+v", got, statusOf(t, a).Problems)
		}
		if err := a.Stop(t.Context(), id); err != nil {
			t.Fatal(err)
		}
		elapse(0)
		if s := statusOf(t, a); len(s.Problems) != 0 {
			t.Errorf("nothing waits, but: %+v", s.Problems)
		}
	})
}
