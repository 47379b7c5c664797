package bench

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
)

// firstPrompt returns the bytes of text and of tool definitions in a worker's
// first model call.
func firstPrompt(t *testing.T, config string) int {
	first := make(chan llmtest.Request, 1)
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
		select {
		case first <- r:
		default:
		}
		return llmtest.Text("Done.")
	})})
	w.Configure(config)
	daemon := w.Run()
	defer daemon.Stop()
	w.Ask("@tern please heat the kiln to 900 degrees")
	e2e.Await(t, "the worker's first call", func() bool { return len(first) > 0 })
	r := <-first
	size := len(r.Fields["tools"])
	if size == 0 || !r.Contains("900 degrees") {
		t.Fatalf("the call lacks its tools or the request: %+v", r)
	}
	for _, m := range r.Messages {
		size += len(m.Content)
	}
	return size
}

func TestFirstPrompt(t *testing.T) {
	measuring(t)
	smallest := math.MaxInt
	var others []string
	for _, agent := range []struct{ name, preset, model string }{
		{"opencode", "opencode", "deepseek-flash"}, {"Codex", "codex", "gpt-6-sol"}, {"Claude Code", "claude", "claude-opus-5-5"},
	} {
		variable := "SUPERAGENT_TEST_" + strings.ToUpper(agent.preset)
		if os.Getenv(variable) == "" {
			t.Skipf("%s is not set; .ci/setup.d/acp-agents installs the agent", variable)
		}
		size := firstPrompt(t, fmt.Sprintf("workers: {model: {name: %s}, agent: {preset: %s, command: %q}}", agent.model, agent.preset, os.Getenv(variable)))
		smallest = min(smallest, size)
		others = append(others, fmt.Sprintf("%s %.1f kB", agent.name, float64(size)/1000))
	}
	own := firstPrompt(t, "{}")
	row("The built-in worker's first prompt", "Under half of the smallest agent's", 2*own < smallest,
		"%.1f kB, which is %.2f of it: %s", float64(own)/1000, float64(own)/float64(smallest), strings.Join(others, ", "))
}
