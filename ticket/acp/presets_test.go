package acp_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/acp"
)

// A ticket's directory is discarded when it ends, and the ticket may resume.
func TestRealAgentsGoOnWithoutTheirSessions(t *testing.T) {
	names := map[llmtest.Provider]string{llmtest.DeepSeek: "deepseek-flash", llmtest.OpenAI: "gpt-6-sol", llmtest.Anthropic: "claude-opus-5-5"}
	for _, c := range []struct {
		name, variable, tools string
		agent                 acp.Agent
		provider              llmtest.Provider
		api                   llm.API
	}{
		{"opencode", "SUPERAGENT_TEST_OPENCODE", "superagent_", acp.OpenCode(), llmtest.DeepSeek, llm.Chat},
		{"opencode on responses", "SUPERAGENT_TEST_OPENCODE", "superagent_", acp.OpenCode(), llmtest.OpenAI, llm.Responses},
		{"opencode on messages", "SUPERAGENT_TEST_OPENCODE", "superagent_", acp.OpenCode(), llmtest.Anthropic, llm.Messages},
		{"claude", "SUPERAGENT_TEST_CLAUDE", "mcp__superagent__", acp.ClaudeCode(), llmtest.Anthropic, llm.Messages},
		{"codex", "SUPERAGENT_TEST_CODEX", "mcp__superagent.", acp.Codex(), llmtest.OpenAI, llm.Responses},
	} {
		t.Run(c.name, func(t *testing.T) {
			if os.Getenv(c.variable) == "" {
				t.Skipf("%s is not set; .ci/setup.d/acp-agents installs the agent", c.variable)
			}
			r := newRig(t, "")
			outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				t.Errorf("the agent tried to reach %s", req.Host)
				w.WriteHeader(http.StatusForbidden)
			}))
			defer outside.Close()
			model := must(llmtest.Start(llmtest.Config{Provider: c.provider,
				Script: llmtest.Sequence(llmtest.Call(c.tools+"read_thread", nil), llmtest.Call(c.tools+"report", llmtest.Args{"status": "ready"}))}))
			defer model.Close()
			r.model.BaseURL = model.URL
			r.model.Model = names[c.provider]
			r.model.API = c.api
			r.cfg.Agent = c.agent.With(acp.Agent{Command: os.Getenv(c.variable), Env: map[string]string{
				"HTTPS_PROXY": outside.URL, "https_proxy": outside.URL, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}})

			r.succeeds(r.run("Mend the kiln."))
			r.succeeds(r.cfg.Workspaces.Discard(t.Context(), "T1", ""))
			r.add(ticket.FollowUp, "And the door.")
			r.succeeds(r.run("Mend the kiln."))

			last := model.Requests()[model.Count()-1]
			if string(last.Wire) != string(c.api) || model.Count() != 4 || r.spent[0].USD == 0 {
				t.Errorf("%d calls on the %s wire, which cost %+v", model.Count(), last.Wire, r.spent)
			}
			if c.api == llm.Messages && model.Usage().Cached == 0 {
				t.Error("nothing was read from the cache")
			}
			if len(r.reports) != 2 || len(model.Refusals()) > 0 || !last.Contains("an earlier session") || !last.Contains("And the door.") {
				t.Errorf("%d reports, refusals %q, transcript %q", len(r.reports), model.Refusals(), r.transcript())
			}
		})
	}
}
