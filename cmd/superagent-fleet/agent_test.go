package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
)

// The agent's own session stays on the first node, which is interrupted.
func TestARealAgentMovesToAnotherNode(t *testing.T) {
	command := os.Getenv("SUPERAGENT_TEST_CODEX")
	if command == "" {
		t.Skip("SUPERAGENT_TEST_CODEX is not set: run .ci/setup acp-agents")
	}
	t.Parallel()
	f := newFleet(t)
	f.startTemporal()
	f.Configure(fmt.Sprintf("workers: {agent: {preset: codex, command: %q}}\nfleet: {timeout: 1m}", command))
	shell := func(command string) llmtest.Reply {
		return llmtest.Call("exec_command", llmtest.Args{"cmd": command, "yield_time_ms": 30_000})
	}
	f.Model.SetScript(llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
		switch {
		case !moved(r) && !f.noteBeginning("agent", r):
			return shell(begin)
		case !moved(r):
			<-t.Context().Done()
		case r.Last().Role != "tool":
			return shell(finish)
		}
		return llmtest.Call("mcp__superagent.report", llmtest.Args{"status": "ready", "message": "Fixed.", "title": "Fix agent", "body": "The fix."})
	}))
	outside := httptest.NewServer(http.NotFoundHandler()) // the agent gets no further than this
	defer outside.Close()
	node := func(name string) *e2e.Process {
		cmd := f.nodeCommand(name)
		cmd.Env = append(cmd.Env, "HTTP_PROXY="+outside.URL, "HTTPS_PROXY="+outside.URL, "NO_PROXY=127.0.0.1")
		return e2e.Start(t, cmd)
	}
	f.Run()
	a, issue := node("node-a"), f.ask("agent")
	f.awaitBegun(1)
	e2e.Await(t, "the command's result to be recorded", func() bool { return f.recorded("BEGUN on node-a") })
	a.Stop()
	b := node("node-b")
	f.delivered("agent", issue)
	if strings.Contains(b.Output(), "unconfined") {
		t.Error("the agent ran outside the sandbox")
	}
}
