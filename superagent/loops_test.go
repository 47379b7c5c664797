package superagent_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func TestCase47ALoopIsWarnedOfAndThenBlocked(t *testing.T) {
	said := func(text string) ticket.Entry { return ticket.Entry{Role: ticket.RoleAssistant, Text: text} }
	result := func(call, text string) ticket.Entry {
		return ticket.Entry{Role: ticket.RoleTool, Tool: "shell", Call: call, Text: text}
	}
	cycle := func(n int) func(int) []ticket.Entry {
		return func(i int) []ticket.Entry {
			return []ticket.Entry{said(fmt.Sprint("Try ", i)), result(fmt.Sprint("make ", i%n), "no rule")}
		}
	}
	for name, c := range map[string]struct {
		step func(i int) []ticket.Entry
		// warned and blocked are the steps after which that happens, or zero.
		warned, blocked int
	}{
		"one call":   {cycle(1), 4, 8},
		"four calls": {cycle(4), 16, 32},
		"five calls": {cycle(5), 0, 0},
		"an Executor that names no call": {func(int) []ticket.Entry {
			return []ticket.Entry{said("make 0"), result("", "no rule")}
		}, 4, 8},
		"only the time taken differs": {func(i int) []ticket.Entry {
			return []ticket.Entry{said("Again."), result("make 0", fmt.Sprintf("FAIL kiln 0.%03ds", i))}
		}, 4, 8},
		"the result differs": {func(i int) []ticket.Entry {
			return []ticket.Entry{said("Again."), result("make 0", fmt.Sprint(40-i, " errors"))}
		}, 0, 0},
		"it heeds the warning": {func(i int) []ticket.Entry {
			return cycle(max(1, (i/4)*100))(i)
		}, 4, 0},
		"it comes back after one other call": {func(i int) []ticket.Entry {
			if i == 4 {
				return []ticket.Entry{said("Look."), result("ls", "Makefile")}
			}
			return cycle(1)(i)
		}, 4, 9},
		"many calls in one reply": {func(int) []ticket.Entry {
			entries := []ticket.Entry{said("All at once.")}
			for range 10 {
				entries = append(entries, result("make 0", "no rule"))
			}
			return entries
		}, 1, 2},
		"waiting for a job": {func(int) []ticket.Entry {
			wait := result("job_wait 1", "still running")
			wait.Waiting = true
			return []ticket.Entry{said("Waiting."), wait, result("cat log", "building")}
		}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var warned, blocked int
				a := superagenttest.Start(t, superagent.Config{Executor: ticket.ExecutorFunc(func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
					for i := 0; i < 40 && a.Turn == 1; i++ {
						if err := h.Record(ctx, c.step(i)...); err != nil {
							return err
						}
						inputs, err := h.Inputs(ctx)
						if err != nil {
							blocked = i + 1
							return err
						}
						if len(inputs) > 0 && strings.Contains(inputs[0].Text, "make 0") {
							warned = i + 1
						}
					}
					return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Built."})
				})})
				id := a.Ask("a", "build it").Ticket
				elapse(time.Hour)
				if warned != c.warned || blocked != c.blocked {
					t.Fatalf("warned after %d steps and blocked after %d, want %d and %d", warned, blocked, c.warned, c.blocked)
				}
				if len(a.Chat.Messages("")) != 1 {
					t.Errorf("the asker heard %q", heardOn(a, "a"))
				}
				if c.blocked > 0 {
					a.AwaitStage(id, ticket.StageBlocked)
					if !strings.Contains(heardOn(a, "a"), "`make 0`") {
						t.Errorf("the message doesn't name the call: %q", heardOn(a, "a"))
					}
					a.Ask("a", "the target is called all")
				}
				a.AwaitStage(id, ticket.StageEnded)
			})
		})
	}
}
