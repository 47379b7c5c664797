package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
)

const ticketSteps = 60

// longTicket reads about 1,200 tokens at each step, and runs an eight-second
// command at two of them. Like a real model, it waits if that became a job.
func longTicket(r llmtest.Request) llmtest.Reply {
	n := r.Steps()
	reply := llmtest.Shell(fmt.Sprintf("seq %d %d", 10000+n, 10800+n))
	switch {
	case slowStep(n-1) && !strings.Contains(r.Last().Content, "checks passed"):
		reply = llmtest.Call("job_wait", llmtest.Args{"job": 1})
	case slowStep(n):
		reply = llmtest.Shell("sleep 8; printf 'checks %s' passed")
	case n == ticketSteps-2:
		reply = llmtest.Shell("echo fixed > fixed.txt && git add . && git commit -qm 'Fix it'")
	case n >= ticketSteps-1:
		reply = llmtest.Ready("It is fixed.", "Fix it", "The fix.")
	}
	reply.Reasoning = strings.Repeat("Consider the next step. ", 40)
	return reply
}

func slowStep(n int) bool { return n == 20 || n == 50 }

func TestCost(t *testing.T) {
	measuring(t)
	waits := 0
	for _, service := range e2e.Services() {
		w := e2e.New(t, e2e.Options{Service: service, Script: llmtest.Roles(e2e.Router(), longTicket)})
		daemon := w.Run()
		issue, _ := w.Ask("@tern fix it")
		w.AwaitComments(issue, 1)
		daemon.Stop()

		// Ideally each step reads all of the last one's prompt from the cache, and
		// writes only what is new and will be read again.
		var ideal llm.Tokens
		var steps int
		var last int64
		for _, r := range w.Model.Requests() {
			size := int64(r.Tokens())
			ideal.Input += size
			if r.IsWorker() {
				ideal.Cached += min(last, size)
				ideal.CacheWrite = last
				last = size
				steps++
			}
		}
		if steps != ticketSteps || len(w.Repo.Pulls()) != 1 {
			t.Fatalf("%s: %d pull requests after %d steps", service.Provider, len(w.Repo.Pulls()), steps)
		}
		waits += waitsIn(w.Model.Requests())

		u := w.Model.Usage()
		ideal.Output = int64(u.Output)
		price, _ := llm.ListPrice(service.Model)
		cost := price.Usage(llm.Tokens{Input: int64(u.Input), Cached: int64(u.Cached), CacheWrite: int64(u.CacheWrite), Output: ideal.Output}).USD
		ratio := cost / price.Usage(ideal).USD
		uncached := price.Usage(llm.Tokens{Input: ideal.Input, Output: ideal.Output}).USD
		row(fmt.Sprintf("A 60-step ticket: `%s` on %s", service.Model, service.Wire), "1.15 times ideal caching", ratio <= 1.15,
			"%.3f times: $%.3f, against $%.3f uncached", ratio, cost, uncached)
	}
	row("Model calls in those tickets that only wait for a command", "0", waits == 0, "%d", waits)
}

// waitsIn counts the replies that called job_wait, as the next calls show them.
func waitsIn(requests []llmtest.Request) (n int) {
	for _, r := range requests {
		if len(r.Messages) < 2 {
			continue
		}
		for _, call := range r.Messages[len(r.Messages)-2].Calls {
			if call.Name == "job_wait" {
				n++
			}
		}
	}
	return n
}
