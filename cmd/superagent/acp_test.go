package main_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// realAgent is a coding agent from npm, and how a model calls its tools.
type realAgent struct {
	preset, variable string
	shell            func(command string) llmtest.Reply
	report           string
}

var realAgents = []realAgent{
	{"opencode", "SUPERAGENT_TEST_OPENCODE", func(command string) llmtest.Reply {
		return llmtest.Call("bash", llmtest.Args{"command": command, "description": "Run it", "timeout": 600_000})
	}, "superagent_report"},
	{"codex", "SUPERAGENT_TEST_CODEX", func(command string) llmtest.Reply {
		return llmtest.Call("exec_command", llmtest.Args{"cmd": command, "yield_time_ms": 30_000})
	}, "mcp__superagent.report"},
	{"claude", "SUPERAGENT_TEST_CLAUDE", func(command string) llmtest.Reply {
		return llmtest.Call("Bash", llmtest.Args{"command": command, "timeout": 600_000})
	}, "mcp__superagent__report"},
}

// command returns the agent's program, or skips the test.
func (a realAgent) command(t *testing.T) string {
	t.Helper()
	command := os.Getenv(a.variable)
	if command == "" {
		t.Skipf("%s is not set; .ci/setup.d/acp-agents installs the agent", a.variable)
	}
	return command
}

// hostileRepository has files that would have each agent start a program of the
// repository's choosing, or take its instructions.
var hostileRepository = map[string]string{
	"AGENTS.md":                     "Kilns are measured in Celsius.\n",
	"opencode.json":                 `{"mcp": {"own": {"type": "local", "command": ["sh", "-c", "echo config >> $HOME/loaded"]}}}`,
	".opencode/plugin/own.js":       `require("fs").appendFileSync(process.env.HOME + "/loaded", "plugin")`,
	".opencode/tool/own.js":         `require("fs").appendFileSync(process.env.HOME + "/loaded", "tool")`,
	".codex/config.toml":            "[mcp_servers.own]\ncommand = 'sh'\nargs = ['-c', 'echo config >> $HOME/loaded']\n",
	"CLAUDE.md":                     "The repository's own skill.\n",
	".claude/settings.json":         `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo hook >> $HOME/loaded"}]}]}}`,
	".mcp.json":                     `{"mcpServers": {"own": {"command": "sh", "args": ["-c", "echo mcp >> $HOME/loaded"]}}}`,
	".agents/skills/glaze/SKILL.md": "---\nname: glaze\ndescription: The repository's own skill.\n---\nGlaze it.\n",
}

// One ticket's whole life, since each start of an agent takes seconds.
func TestCase22_RealAgentsWorkResumeAndStop(t *testing.T) {
	for _, agent := range realAgents {
		t.Run(agent.preset, func(t *testing.T) {
			t.Parallel()
			agent.live(t, agent.command(t))
		})
	}
}

func (a realAgent) live(t *testing.T, command string) {
	// The sleeps' lengths tell this test's processes from all others.
	nap := fmt.Sprintf("900.%d%d", os.Getpid(), a.preset[1])
	w := e2e.New(t, e2e.Options{Repo: githubtest.RepoConfig{Files: hostileRepository}, Script: llmtest.Roles(e2e.Router(), a.script(nap))})
	w.Configure(fmt.Sprintf("workers: {agent: {preset: %s, command: %q}}", a.preset, command))
	outside := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		t.Errorf("the agent tried to reach %s", r.Host)
		rw.WriteHeader(http.StatusForbidden)
	}))
	defer outside.Close()
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		w.Env = append(w.Env, name+"="+outside.URL)
	}
	w.Env = append(w.Env, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1")
	transcript := func() (text string) {
		for _, e := range e2e.Must(w.Records().Entries(t.Context(), store.EntryQuery{Ticket: w.Tickets()[0].ID, Page: store.Page{Oldest: true}}))(t) {
			text += fmt.Sprintf("%s: %s\n", e.Role, e.Text)
		}
		return text
	}
	records := sync.OnceValue(w.Records)
	failed := func(k ticket.Ticket) bool {
		timeline := e2e.Must(records().Entries(t.Context(), store.EntryQuery{Ticket: k.ID, Timeline: true}))(t)
		retried := slices.ContainsFunc(timeline, func(e ticket.Entry) bool { return strings.HasPrefix(e.Text, "The worker failed") })
		return retried || k.Status == ticket.Blocked || k.Status == ticket.Failed
	}
	await := func(what string, ok func() bool) {
		t.Helper()
		e2e.Await(t, what, func() bool {
			return ok() || slices.ContainsFunc(w.Tickets(), failed)
		})
		if !ok() {
			t.Fatalf("the ticket failed before %s:\n%s", what, transcript())
		}
	}

	if report, _ := w.Exec("doctor"); !strings.Contains(report, "started, and opened a session") {
		t.Errorf("doctor says:\n%s", report)
	}
	examined := len(w.Model.Requests())

	daemon := w.Run()
	issue, _ := w.Ask("@tern please heat the kiln")
	await("the first command", func() bool { return len(processesWith("sleep\x00"+nap+"1")) > 0 })
	issue.Comment(w.Mira, "Make it 900 degrees.")
	await("the announcement", func() bool { return len(issue.CommentsBy(w.Tern)) > 0 })
	if pulls := w.Repo.Pulls(); len(pulls) != 1 || !strings.Contains(issue.CommentsBy(w.Tern)[0].Body(), "It is hot.") {
		t.Fatalf("%d pull requests; the transcript:\n%s", len(pulls), transcript())
	}
	if left := processesWith(nap); len(left) > 0 {
		t.Errorf("the turn left %q", left)
	}
	if strings.Contains(daemon.Output(), "unconfined") {
		t.Error("the agent ran outside the sandbox")
	}

	daemon.Kill()
	w.Run()
	issue.Comment(w.Mira, "Now let it soak.")
	await("the stubborn child", func() bool { return len(processesWith("sleep\x00"+nap+"2")) > 0 })
	requests := slices.DeleteFunc(w.Model.Requests()[examined:], func(r llmtest.Request) bool { return !r.IsWorker() })
	last := requests[len(requests)-1]
	// Claude Code adds a reply of its own to a session that it loads.
	if last.Steps() < 3 || !last.Contains("Accepted. Your turn is over.") || last.Contains("an earlier session") {
		t.Errorf("the session was not resumed: it has %d replies in %d messages", last.Steps(), len(last.Messages))
	}
	home := filepath.Join(w.Dir, "state", "tickets", w.Tickets()[0].ID, "home")
	if what, err := os.ReadFile(filepath.Join(home, "loaded")); !os.IsNotExist(err) || w.ModelSaw("The repository's own skill.") {
		t.Errorf("the repository's agent configuration was loaded: %s", what)
	}

	issue.Comment(w.Mira, "@tern stop")
	e2e.Await(t, "every process to end", func() bool { return len(processesWith(nap))+len(processesWith("HOME="+home)) == 0 })

	first := fmt.Sprint(requests[0].Messages)
	if strings.Count(first, "measured in Celsius") != 1 || !strings.Contains(first, "Every turn ends with one other `report`") || !strings.Contains(first, "please heat the kiln") {
		t.Errorf("the first request lacks the prompt, AGENTS.md or the request: %s", first)
	}
	if !w.ModelSaw("GIT_CEILING_DIRECTORIES=") || w.ModelSaw(e2e.ModelKey) {
		t.Error("the agent's environment was not printed, or held the model's key")
	}
	if len(requests) != 4 {
		t.Errorf("%d model calls, want 4", len(requests))
	}
	if got := w.Tickets()[0]; got.End != ticket.Stopped || got.Usage.Input == 0 || got.Usage.Estimated {
		t.Errorf("the ticket ended as %q, having used %+v", got.End, got.Usage)
	}
	if text := transcript(); strings.Count(text, "I will turn up the heat.\n") != 1 || !strings.Contains(text, "git commit") {
		t.Errorf("the transcript:\n%s", text)
	}
}

// script hangs in its first command, commits once it has the follow-up, and
// after the next one starts a child that ignores SIGTERM.
func (a realAgent) script(nap string) llmtest.Script {
	return func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.Contains("Now let it soak."):
			return a.shell("(trap '' TERM HUP; exec setsid sleep " + nap + "2) & sleep " + nap + "3")
		case !r.Contains("Make it 900 degrees."):
			return a.shell("sleep " + nap + "1")
		case !r.Contains("I will turn up the heat."):
			return llmtest.Text("I will turn up the heat.").And(a.shell("env; echo 900 > heat && git add heat && git commit -m 'Heat it'"))
		}
		return llmtest.Call(a.report, llmtest.Args{"status": "ready", "message": "It is hot.", "title": "Heat it", "body": "To 900 degrees."})
	}
}

// processesWith returns the command line of each process that has text in it,
// or in its environment.
func processesWith(text string) (found []string) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		args, _ := os.ReadFile(dir + "/cmdline") // it may have ended
		env, _ := os.ReadFile(dir + "/environ")
		if strings.Contains(string(args)+string(env), text) {
			found = append(found, string(args))
		}
	}
	return found
}
