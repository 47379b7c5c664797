package config

import (
	"slices"
	"strings"
	"testing"
)

func TestAgentIsAWordOrAMapping(t *testing.T) {
	for text, want := range map[string][]string{
		"opencode":                               {"opencode", "acp"},
		"claude":                                 {"claude-agent-acp"},
		"claude-code":                            {"claude-agent-acp"},
		"Codex-ACP":                              {"codex-acp"},
		"{preset: opencode, command: /opt/oc}":   {"/opt/oc", "acp"},
		`{command: kiln, args: [-m, "{{dir}}"]}`: {"kiln", "-m", "{{dir}}"},
	} {
		a := mustParse(t, "workers: {agent: "+text+"}").Workers.Agent.agent()
		if got := append([]string{a.Command}, a.Args...); !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", text, got, want)
		}
	}
}

func TestAgentMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"cursor":                           "claude, codex, opencode",
		"{command: a, api: grpc}":          "chat, responses or messages",
		"{args: [acp]}":                    "has no command",
		`{command: a, args: ["{{key}}"]}`:  "{{key}} is not a placeholder",
		"{command: a, files: {/etc/a: b}}": "within the agent's home",
		`{command: a, env: {URL: "https://me:hunter22@example.com"}}`: "holds a secret",
	} {
		_, err := Parse([]byte("workers: {agent: " + text + "}"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}
