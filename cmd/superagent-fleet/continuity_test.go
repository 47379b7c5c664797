package main_test

import (
	"slices"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

func TestAWorkerOnANodeRemembersRecallsAndSleeps(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startTemporal()
	f.Model.SetScript(llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
		steps := []llmtest.Reply{llmtest.Call("remember", llmtest.Args{"quote": "always use tabs"}), llmtest.Report("ready", "I will.")}
		if r.Contains("a rule from") {
			steps = []llmtest.Reply{llmtest.Call("recall", llmtest.Args{"query": "tabs"}), llmtest.Call("report", llmtest.Args{"status": "waiting", "after": "2h"})}
		}
		return steps[min(r.Steps(), 1)]
	}))
	f.Run()
	f.node("node-a")
	reaches := func(stage ticket.Stage, status ticket.Status) {
		e2e.Await(t, "a ticket that is "+string(stage), func() bool {
			newest := e2e.Must(f.records().Tickets(t.Context(), store.TicketQuery{Page: store.Page{Limit: 1}}))(t)
			return len(newest) == 1 && newest[0].Stage() == stage && newest[0].Status == status
		})
	}
	f.Ask("@tern we always use tabs")
	reaches(ticket.StageEnded, "")
	f.Ask("@tern look again later")
	reaches(ticket.StageIdle, ticket.Waiting)
	if !slices.ContainsFunc(f.Model.Requests(), func(r llmtest.Request) bool { return r.Contains("answered on") }) {
		t.Error("the second worker did not recall the first ticket")
	}
}
