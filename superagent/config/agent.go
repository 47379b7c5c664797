package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/acp"
)

// Agent is workers.agent: a coding agent that does the work in place of the
// built-in worker. In the file, one word stands for a Preset alone.
type Agent struct {
	// Preset is "claude", "codex" or "opencode". The other fields change it or, without
	// one, describe an [acp.Agent] from nothing.
	Preset  string            `yaml:"preset"`
	Command string            `yaml:"command"`
	Args    []string          `yaml:"args"`
	Env     map[string]string `yaml:"env"`
	Files   map[string]string `yaml:"files"`
	// API is the only wire that the agent speaks.
	API llm.API `yaml:"api"`
}

func presets() map[string]acp.Agent {
	return map[string]acp.Agent{"claude": acp.ClaudeCode(), "opencode": acp.OpenCode(), "codex": acp.Codex()}
}

func (s *Agent) shorthand() *string { return &s.Preset }

func (s *Agent) set() bool {
	return s.Preset != "" || s.Command != "" || s.API != "" || len(s.Args)+len(s.Env)+len(s.Files) > 0
}

func (s *Agent) agent() acp.Agent {
	return presets()[s.Preset].With(acp.Agent{Command: s.Command, Args: s.Args, Env: s.Env, Files: s.Files, API: s.API})
}

const agentKey = "workers.agent"

func (s *Agent) check(c *checker) {
	if !s.set() {
		return
	}
	fix := "Write " + strings.Join(slices.Sorted(maps.Keys(presets())), ", ") + ", or describe another agent with command, args, env and files."
	s.API = llm.API(strings.ToLower(string(s.API)))
	s.Preset = strings.ToLower(s.Preset)
	for _, suffix := range []string{"-acp", "-agent", "-code"} { // as their packages and commands are named
		s.Preset = strings.TrimSuffix(s.Preset, suffix)
	}
	if _, ok := presets()[s.Preset]; !ok && s.Preset != "" {
		c.fail(agentKey, shown(s.Preset)+" is not a known agent", fix)
		return
	}
	if strings.Contains(s.Command, "/") {
		c.path(agentKey+".command", &s.Command, "")
	}
	if err := s.agent().Validate(); err != nil {
		c.fail(agentKey, err.Error(), fix)
	}
	for _, text := range s.texts() {
		if tokenPrefix.MatchString(text) || urlPassword.MatchString(text) {
			c.errs = append(c.errs, c.file.secretInAgent())
			return
		}
	}
}

// texts returns all that the file hands to the agent.
func (s *Agent) texts() []string {
	return slices.Concat(s.Args, slices.Collect(maps.Values(s.Env)), slices.Collect(maps.Values(s.Files)))
}

func (f *File) secretInAgent() *Error {
	return f.origin.errorAt(agentKey, "a value holds a secret, which every worker could read", `Give the agent "{{api_key}}" and "{{base_url}}": the host adds the real key.`)
}

// executor returns the Agent's Executor, or nil for the built-in worker.
func (s *Agent) executor(b *builder) (ticket.Executor, error) {
	if !s.set() {
		return nil, nil
	}
	client, err := b.client("workers.model", b.file.Workers.Model) // which makes its key a known secret
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.texts(), func(text string) bool { return b.Config.Secrets.Redact(text) != text }) {
		return nil, b.file.secretInAgent()
	}
	workers := b.file.Workers
	workers.ReadOnly = slices.Concat(workers.ReadOnly, s.agent().Installation())
	workspaces, err := workers.workspaces(b)
	if err != nil {
		return nil, err
	}
	return acp.New(acp.Config{Agent: s.agent(), Workspaces: workspaces, Logger: b.Logger, Model: client})
}
