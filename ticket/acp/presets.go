package acp

import "github.com/superagent/superagent/eval/llm"

// ClaudeCode returns the Agent for Claude Code, which needs Node 22 and a service
// with the Messages API. It neither updates itself nor loads a repository's
// settings, hooks, skills or MCP servers.
func ClaudeCode() Agent {
	env := map[string]string{
		"ANTHROPIC_BASE_URL":              "{{origin}}",
		"ANTHROPIC_AUTH_TOKEN":            "{{api_key}}",
		"ANTHROPIC_MODEL":                 "{{model}}",
		"CLAUDE_CODE_MAX_CONTEXT_TOKENS":  "{{context_tokens}}",
		"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "{{context_tokens}}",
		// Otherwise the host's tools are out of sight until the model searches for them.
		"ENABLE_TOOL_SEARCH": "false",
		// A cache that lasts an hour costs more than the price that is counted.
		"FORCE_PROMPT_CACHING_5M": "1",
	}
	for _, feature := range []string{"NONESSENTIAL_TRAFFIC", "BACKGROUND_TASKS", "AUTO_MEMORY", "GIT_INSTRUCTIONS"} {
		env["CLAUDE_CODE_DISABLE_"+feature] = "1"
	}
	return Agent{
		Command: "claude-agent-acp", Install: "npm install -g @agentclientprotocol/claude-agent-acp@0.117.1",
		API: llm.Messages, Env: env, Meta: claudeOptions,
		// The adapter reads these itself, whatever Claude Code is told.
		Hide:  []string{".claude", ".mcp.json"},
		Files: map[string]string{".claude/CLAUDE.md": "{{instructions}}", ".claude/settings.json": claudeSettings},
	}
}

// claudeOptions has a title because making one would cost a model call.
const claudeOptions = `{"claudeCode": {"options": {
  "settingSources": ["user"],
  "tools": ["Agent", "Bash", "Edit", "Glob", "Grep", "NotebookEdit", "Read", "Write"],
  "title": "Ticket"
}}}`

// claudeSettings has a mode because the default one asks a model before each command.
const claudeSettings = `{
  "permissions": {"defaultMode": "acceptEdits", "allow": ["Bash", "mcp__superagent"]},
  "attribution": {"commit": "", "pr": ""},
  "disableAllHooks": true
}`

// OpenCode returns the Agent for opencode, which speaks every wire. It
// neither updates itself nor loads a repository's configuration or plugins.
func OpenCode() Agent {
	env := map[string]string{
		"OPENCODE_CONFIG_CONTENT": openCodeConfig,
		"OPENCODE_PURE":           "1",
		// It always opens a port, which anyone could use without this.
		"OPENCODE_SERVER_PASSWORD": "{{api_key}}",
	}
	for _, feature := range []string{
		"AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE", "CLAUDE_CODE", "EXTERNAL_SKILLS", "PROJECT_CONFIG",
	} {
		env["OPENCODE_DISABLE_"+feature] = "1"
	}
	return Agent{
		Command: "opencode", Args: []string{"acp"}, Env: env, Install: "npm install -g opencode-ai@1.18.33",
		// It runs the plugins that these name, whatever the variables say.
		Hide: []string{".opencode", "opencode.json", "opencode.jsonc"},
		Files: map[string]string{
			".config/opencode/AGENTS.md": "{{instructions}}",
			// It installs its plugin kit here. npm_config_offline would stop
			// that too, but also every npm command that the agent runs.
			".config/opencode/.npmrc": "offline=true\n",
		},
	}
}

const openCodeProvider = `"options": {"baseURL": {{json base_url}}, "apiKey": {{json api_key}}},
      "models": {"model": {"id": {{json model}}, "limit": {"context": {{context_tokens}}, "output": {{output_tokens}} }}}`

const openCodeConfig = `{
  "model": "superagent-{{api}}/model",
  "enabled_providers": ["superagent-{{api}}"],
  "provider": {
    "superagent-chat": {"npm": "@ai-sdk/openai-compatible", ` + openCodeProvider + `},
    "superagent-responses": {"npm": "@ai-sdk/openai", ` + openCodeProvider + `},
    "superagent-messages": {"npm": "@ai-sdk/anthropic", ` + openCodeProvider + `}
  },
  "permission": {"*": "allow", "question": "deny", "webfetch": "deny", "websearch": "deny"},
  "agent": {"title": {"disable": true}},
  "autoupdate": false, "share": "disabled", "snapshot": false, "lsp": false, "formatter": false
}`

// Codex returns the Agent for codex-acp, which needs a service with the
// Responses API. Its own sandbox is off, since the workspace's is the boundary.
// It neither updates itself nor loads a repository's configuration or plugins.
func Codex() Agent {
	return Agent{
		Command: "codex-acp", Install: "npm install -g @zed-industries/codex-acp@0.16.0", API: llm.Responses,
		Env:   map[string]string{"CODEX_HOME": "{{home}}/.codex", "SUPERAGENT_GATEWAY_KEY": "{{api_key}}"},
		Files: map[string]string{".codex/config.toml": codexConfig, ".codex/AGENTS.md": "{{instructions}}"},
	}
}

const codexConfig = `model = {{json model}}
model_provider = "superagent"
model_context_window = {{context_tokens}}
approval_policy = "never"
sandbox_mode = "danger-full-access"
allow_login_shell = false
web_search = "disabled"
project_doc_max_bytes = 0
check_for_update_on_startup = false

[model_providers.superagent]
name = "Superagent"
base_url = {{json base_url}}
wire_api = "responses"
env_key = "SUPERAGENT_GATEWAY_KEY"

[projects.{{json dir}}]
trust_level = "untrusted"

[analytics]
enabled = false

[feedback]
enabled = false

[skills]
include_instructions = false

[features]
plugins = false
apps = false
shell_snapshot = false
`
