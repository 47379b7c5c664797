package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

func TestEachWireDeliversAcrossACompactionAndARestart(t *testing.T) {
	t.Parallel()
	for _, service := range e2e.Services() {
		t.Run(string(service.Provider), func(t *testing.T) {
			t.Parallel()
			const steps, notes = 12, "The work so far went as scripted."
			var compacted, interrupted atomic.Int32
			worker := func(r llmtest.Request) llmtest.Reply {
				// The daemon is killed two steps after the first compaction, so that
				// thinking from both sides of it is in the transcript.
				if r.Contains(notes) && compacted.Add(1) == 3 {
					interrupted.Add(1)
					return llmtest.Text("Never read.").After(time.Hour)
				}
				n := r.Steps()
				reply := llmtest.Shell(fmt.Sprintf("echo %d >> steps.txt; seq %d %d", n, 10000+n, 11200+n))
				if n == steps {
					reply = llmtest.Shell("git add . && git commit -qm 'Count the steps'")
				} else if n > steps {
					reply = llmtest.Ready("It is fixed.", "Count the steps", "The steps.")
				}
				reply.Reasoning = "What comes next?"
				return reply
			}
			w := e2e.New(t, e2e.Options{Service: service, Script: llmtest.Roles(e2e.Router(), worker), Repo: githubtest.RepoConfig{Private: true}})
			w.Configure("model: {context_tokens: 24000, price: {input: 1, cached: 0.1, cache_write: 2, output: 10}}")
			daemon := w.Run()
			issue := w.Repo.OpenIssue(w.Mira, "The kiln is too cold", "@tern count the steps")
			e2e.Await(t, "a compaction", func() bool { return interrupted.Load() > 0 || len(issue.CommentsBy(w.Tern)) > 0 })
			daemon.Kill()
			w.Run()

			comments := w.AwaitComments(issue, 1)
			if len(w.Repo.Pulls()) != 1 || len(comments) != 1 || interrupted.Load() != 1 {
				t.Fatalf("%d pull requests after %d restarts, and the comment %q", len(w.Repo.Pulls()), interrupted.Load(), comments[0].Body())
			}
			if got := e2e.Must(w.Repo.File(w.Repo.Pulls()[0].HeadSHA(), "steps.txt"))(t); strings.Join(strings.Fields(got), " ") != "0 1 2 3 4 5 6 7 8 9 10 11" {
				t.Errorf("the steps ran as %q", got)
			}
			calls := slices.DeleteFunc(w.Model.Requests(), func(r llmtest.Request) bool { return r.Wire == service.Wire && r.Stream })
			if len(calls) > 0 || len(w.Model.Refusals()) > 0 {
				t.Errorf("%d calls were on another wire or unstreamed; refusals: %q", len(calls), w.Model.Refusals())
			}
			checkThinkingAndCost(t, w, service)
		})
	}
}

// checkThinkingAndCost holds the ticket's last call and its cost against the provider's records.
func checkThinkingAndCost(t *testing.T, w *e2e.World, service e2e.Service) {
	t.Helper()
	requests := w.Model.Requests()
	signed := func(m llmtest.Message) bool { return len(m.Signatures) > 0 }
	thinks := slices.ContainsFunc(requests, func(r llmtest.Request) bool {
		return r.Contains("went as scripted") && slices.ContainsFunc(r.Messages, signed)
	})
	if thinks != (service.Wire != llmtest.Chat) {
		t.Errorf("signed thinking went back after the compaction: %t", thinks)
	}
	// The router's one call is the only one that isn't the ticket's. It is priced
	// here at its dearest.
	u := w.Model.Usage()
	billed := (float64(u.Input-u.Cached-u.CacheWrite) + 0.1*float64(u.Cached) + 2*float64(u.CacheWrite) + 10*float64(u.Output)) / 1e6
	router := float64(2*requests[0].Tokens()+10*100) / 1e6
	if got := w.Tickets()[0].Usage; got.Cached == 0 || got.Estimated || math.Abs(got.USD-billed) > router {
		t.Errorf("the ticket used %+v, and the provider billed $%f", got, billed)
	}
}

func TestAFailingStreamOrAShortCapLosesNothing(t *testing.T) {
	t.Parallel()
	fix := e2e.Fix()
	var calls, firstCap atomic.Int64
	w := e2e.New(t, e2e.Options{Service: e2e.Anthropic, Script: func(r llmtest.Request) llmtest.Reply {
		reply := fix(r)
		if !r.IsWorker() {
			return reply
		}
		switch n := calls.Add(1); {
		case n == 1:
			firstCap.Store(int64(r.MaxOutput))
			reply.Halfway = llmtest.Breaks
		case r.Steps() == 1 && int64(r.MaxOutput) <= firstCap.Load():
			return reply.CutOff()
		}
		return reply
	}})
	w.Run()
	issue, _ := w.Ask("@tern fix it")
	if comments := w.AwaitComments(issue, 1); len(w.Repo.Pulls()) != 1 || calls.Load() != 4 || len(w.Model.Refusals()) > 0 {
		t.Errorf("after %d calls the agent said %q; refusals: %q", calls.Load(), comments[0].Body(), w.Model.Refusals())
	}
}

func TestAStalledStreamOrARefusedImageLosesNothing(t *testing.T) {
	t.Parallel()
	for _, service := range []e2e.Service{e2e.DeepSeek, e2e.OpenAI, e2e.Anthropic} {
		t.Run(string(service.Wire), func(t *testing.T) {
			t.Parallel()
			const damagedImage = `printf '\211PNG\r\n\032\n and no picture' > /tmp/shot.png`
			look := llmtest.Shell("echo once >> fixed.txt; " + damagedImage).And(llmtest.Call("read_file", llmtest.Args{"path": "/tmp/shot.png"}))
			stalled := look
			stalled.Halfway = llmtest.Stalls
			w := e2e.New(t, e2e.Options{Service: service, Script: llmtest.Roles(e2e.Router(), llmtest.FailFirst(1, stalled, llmtest.Sequence(
				look, llmtest.Shell("git add . && git commit -qm 'Fix it'"), llmtest.Ready("It is fixed.", "Fix it", "The fix."),
			)))})
			w.Configure("workers: {model: {timeout: 2s}}")
			w.Run()
			issue, _ := w.Ask("@tern fix it")

			said := w.AwaitComments(issue, 1)
			if len(w.Repo.Pulls()) != 1 || len(said) != 1 {
				t.Fatalf("%d pull requests, and the comment %q", len(w.Repo.Pulls()), said[0].Body())
			}
			if got := e2e.Must(w.Repo.File(w.Repo.Pulls()[0].HeadSHA(), "fixed.txt"))(t); got != "once\n" {
				t.Errorf("the command that stalled wrote %q", got)
			}
			if !w.ModelSaw("provider refused it") {
				t.Errorf("the model was not told of the image; refusals: %q", w.Model.Refusals())
			}
		})
	}
}

func TestCase38_TheKeyIsSentOrItsVariableIsNamed(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	removeConfig(t, w)
	flags := []string{"--repo", "acme/kiln", "--allow", "mira-k", "--api-url", w.GitHub.URL(), "--base-url", w.Model.URL, "--model", llmtest.ModelName}

	// Another provider's variable is not used for this service.
	w.Env = append(w.Env, "SUPERAGENT_API_KEY=", "DEEPSEEK_API_KEY="+e2e.ModelKey)
	output, status := w.Exec(append([]string{"run"}, flags...)...)
	if status == 0 || !strings.Contains(output, "SUPERAGENT_API_KEY is not set") || strings.Contains(output, "Watching") || w.Model.Count() > 0 {
		t.Errorf("run ended with %d, and said:\n%s", status, output)
	}

	w.Env = append(w.Env, "SUPERAGENT_API_KEY="+e2e.ModelKey)
	w.Run(flags...)
	issue, _ := w.Ask("@tern fix it")
	w.AwaitComments(issue, 1)
	if len(w.Repo.Pulls()) != 1 {
		t.Error("there is no pull request")
	}
}
