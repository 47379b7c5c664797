package bench

import (
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

// TestRouterCost counts what one request and six follow-ups cost in the router.
func TestRouterCost(t *testing.T) {
	measuring(t)
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), llmtest.Sequence(
		llmtest.Shell("echo fixed > fixed.txt && git add . && git commit -qm 'Fix it'"),
		llmtest.Ready("It is fixed.", "Fix it", "The fix."),
		llmtest.Report("ready", "Yes."),
	))})
	daemon := w.Run()
	issue, _ := w.Ask("@tern fix it")
	w.AwaitComments(issue, 1)
	pull := w.Repo.Pulls()[0]
	for i, followUp := range []func(){
		func() { pull.Review(w.Oskar, githubtest.Commented, "Is this in Celsius?") },
		func() { issue.Comment(w.Mira, "Any news?") },
		func() { pull.Review(w.Oskar, githubtest.Commented, "Is it tested?") },
		func() { pull.Comment(w.Mira, "Does it work on Windows too?") },
		func() { issue.Comment(w.Mira, "Thanks!") },
		func() {
			check(t, pull.Merge(w.Mira))
			e2e.Await(t, "the ticket's end", func() bool { return w.Tickets()[0].End != "" })
			issue.Comment(w.Mira, "Is it in the manual?")
		},
	} {
		followUp()
		e2e.Await(t, "the follow-up's turn", func() bool {
			turn := w.Tickets()[0].Turn
			return turn.Number == i+2 && !turn.Running
		})
	}
	w.AwaitPolls(4)
	daemon.Stop()

	var stops, stopTokens, requestTokens int
	for _, r := range w.Model.Requests() {
		switch {
		case r.StopOnly():
			stops++
			stopTokens += r.Tokens()
		case r.IsRouter():
			requestTokens += r.Tokens()
		}
	}
	row("The router, for six follow-ups", "Fewer tokens than for their request", stopTokens < requestTokens,
		"%d calls and %d tokens, against %d for the request", stops, stopTokens, requestTokens)
}
