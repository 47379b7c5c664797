package main_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
)

func daemonStatus(t *testing.T, w *e2e.World) (s superagent.Status) {
	t.Helper()
	output, _ := w.Exec("status", "--json")
	if err := json.Unmarshal([]byte(output), &s); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return s
}

func TestCase42AnOutageOfTheModelCostsNoTicketAndNoMessage(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), llmtest.Sequence(
		llmtest.Shell("echo fixed > fixed.txt"), llmtest.Fail(http.StatusServiceUnavailable),
	))})
	daemon := w.Run()
	var issues []*githubtest.Issue
	for range 3 {
		issue, _ := w.Ask("@tern please fix it")
		issues = append(issues, issue)
	}
	e2e.Await(t, "the workers to give up their slots", func() bool { return strings.Count(daemon.Output(), "waits for the model") >= 3 })
	if s := daemonStatus(t, w); len(s.Problems) != 1 || !strings.Contains(s.Problems[0].Error, "503") {
		t.Errorf("during the outage: %+v", s.Problems)
	}
	daemon.Kill()
	w.Model.SetScript(llmtest.Sequence(llmtest.Text("unused"),
		llmtest.Shell("git add fixed.txt && git commit -qm 'Fix it'"), llmtest.Ready("It is fixed.", "Fix it", "The fix.")))
	w.Run()
	for _, issue := range issues {
		if said := w.AwaitComments(issue, 1); len(said) != 1 || !strings.Contains(said[0].Body(), "It is fixed.") {
			t.Errorf("the asker heard %q", said[0].Body())
		}
	}
	if s := daemonStatus(t, w); len(s.Problems) != 0 || len(w.Repo.Pulls()) != 3 {
		t.Errorf("afterwards, %d pull requests and %+v", len(w.Repo.Pulls()), s.Problems)
	}
}

func TestCase47EveryWorkerIsWarnedOfALoopAndThenBlocked(t *testing.T) {
	t.Parallel()
	for _, agent := range append([]realAgent{{preset: "built-in", shell: llmtest.Shell}}, realAgents...) {
		t.Run(agent.preset, func(t *testing.T) {
			t.Parallel()
			w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), llmtest.Always(agent.shell("cat glaze.txt")))})
			if agent.variable != "" {
				w.Configure(fmt.Sprintf("workers: {agent: {preset: %s, command: %q}}", agent.preset, agent.command(t)))
			}
			w.Run()
			issue, _ := w.Ask("@tern please glaze it")
			said := w.AwaitComments(issue, 1)[0].Body()
			steps := slices.DeleteFunc(w.Model.Requests(), func(r llmtest.Request) bool { return !r.IsWorker() })
			unwarned := slices.IndexFunc(steps, func(r llmtest.Request) bool { return r.Contains("with the same result each time") })
			if unwarned < 4 || unwarned > 5 || len(steps) > 10 || !strings.Contains(said, "cat glaze.txt") {
				t.Errorf("warned after %d of %d calls, and then: %s", unwarned, len(steps), said)
			}
		})
	}
}

func TestDollarsAreBudgetedAndShown(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	w.Configure("model: {price: {input: 1000, cached: 1000, cache_write: 1000, output: 1000}}\nbudgets: {ticket_usd: 0.25, daily_usd: 80}")
	w.Run()
	issue, _ := w.Ask("@tern please fix it")
	if said := w.AwaitComments(issue, 1)[0].Body(); !strings.Contains(said, "budget of $0.25") {
		t.Fatalf("the asker heard %q", said)
	}
	served := w.Model.Usage()
	day := float64(served.Input+served.Output) / 1000
	if s := daemonStatus(t, w); math.Abs(s.USD-day) > 1e-5 || s.USDBudget != 80 {
		t.Errorf("the day cost $%v of $%v, and the model served $%v", s.USD, s.USDBudget, day)
	}
	held := w.Tickets()[0]
	for command, want := range map[string]string{
		"status":                     " of $80.00) in the last day",
		"tickets":                    fmt.Sprintf("$%.2f", held.Usage.USD),
		"tickets " + held.ID:         fmt.Sprintf("$%.2f for %d tokens", held.Usage.USD, held.Usage.Total()),
		"tickets --json":             `"usd"`,
		"decisions " + held.Decision: fmt.Sprintf(" for %d tokens", int64(served.Input+served.Output)-held.Usage.Total()),
	} {
		if output, _ := w.Exec(strings.Fields(command)...); !strings.Contains(output, want) {
			t.Errorf("%s doesn't show %q:\n%s", command, want, output)
		}
	}
}

func TestAnAgentThatNeedsAnotherAPIHoldsEveryTicket(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	w.Configure(fmt.Sprintf("model: {api: chat}\nworkers: {agent: {preset: claude, command: %q}}", e2e.Must(os.Executable())(t)))
	const want = "needs the messages API, but model scripted speaks chat"
	if output, status := w.Exec("doctor"); status == 0 || strings.Count(output, want) != 1 {
		t.Errorf("doctor exits with %d:\n%s", status, output)
	}
	daemon := w.Run()
	w.Ask("@tern please fix it")
	e2e.Await(t, "the ticket and the problem", func() bool { return len(w.Tickets()) == 1 && strings.Contains(daemon.Output(), want) })
	if s := daemonStatus(t, w); len(s.Problems) != 1 || s.Stages["queued"] != 1 {
		t.Errorf("the status is %+v", s)
	}
}
