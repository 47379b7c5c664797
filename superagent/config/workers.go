package config

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/worker"
	"github.com/superagent/superagent/ticket/workspace"
)

// Workers is the workers section.
type Workers struct {
	// Max is how many workers run at once.
	Max int `yaml:"max"`
	// Sandbox is true when nil.
	Sandbox *bool `yaml:"sandbox"`
	// Network, ReadOnly, MemoryMB and Processes shape the sandbox.
	Network   Network  `yaml:"network"`
	ReadOnly  []string `yaml:"read_only"`
	MemoryMB  int      `yaml:"memory_mb"`
	Processes int      `yaml:"processes"`
	// TotalMemoryMB and TotalDiskMB cap all tickets together.
	TotalMemoryMB int `yaml:"total_memory_mb"`
	TotalDiskMB   int `yaml:"total_disk_mb"`
	// User is who sandboxed commands run as when the daemon is root.
	User string `yaml:"user"`
	// Model is the workers'. It takes what it leaves out from File.Model.
	Model Model `yaml:"model"`
	// Agent replaces the built-in worker.
	Agent Agent `yaml:"agent"`
	// Prepare is a shell command that runs once in each new directory.
	Prepare        string   `yaml:"prepare"`
	PrepareTimeout Duration `yaml:"prepare_timeout"`
	// Env is added to the environment of workers' commands. Workers can read it,
	// so it is no place for a secret.
	Env map[string]string `yaml:"env"`
	// AllowWorkflows lets workers change CI configuration and CODEOWNERS.
	AllowWorkflows bool `yaml:"allow_workflows"`
}

func (s *Workers) check(c *checker) {
	s.Max = cmp.Or(s.Max, superagent.DefaultSlots)
	s.Sandbox = cmp.Or(s.Sandbox, new(true))
	s.Model.resolve(c, "workers.model", c.file.Model)
	s.Agent.check(c)
	s.checkSandbox(c)
	c.env("workers.env", s.Env)
}

func (c *checker) env(key string, env map[string]string) {
	for name, value := range env {
		switch {
		case !variableName.MatchString(name):
			c.fail(key, shown(name)+" can't be a variable's name", `Write "NAME: value", with letters, digits and _ in the name.`)
		case tokenPrefix.MatchString(value), urlPassword.MatchString(value):
			c.errs = append(c.errs, c.file.secretInEnv(key, name))
		}
	}
}

func (f *File) secretInEnv(key, name string) *Error {
	return f.origin.errorAt(key+"."+name, "the value holds a secret, which every worker could read", "Remove it: workers hold no credentials.")
}

func (s *Workers) build(_ context.Context, b *builder) error {
	mirror, err := s.mirror(b)
	if err != nil {
		return err
	}
	b.Config.Mirror, b.Config.Slots = mirror, s.Max
	if b.Config.Executor == nil {
		b.Config.Executor, err = s.executor(b)
	}
	return err
}

func (s *Workers) mirror(b *builder) (*workspace.Mirror, error) {
	return workspace.NewMirror(workspace.MirrorConfig{
		Dir: b.file.dirs().Mirrors, Secrets: b.Config.Secrets, AllowWorkflows: s.AllowWorkflows, SigningKey: b.signingKey,
	})
}

// executor returns the Agent's Executor or, without one, the built-in worker.
func (s *Workers) executor(b *builder) (ticket.Executor, error) {
	if executor, err := s.Agent.executor(b); executor != nil || err != nil {
		return executor, err
	}
	client, err := b.client("workers.model", s.Model)
	if err != nil {
		return nil, err
	}
	workspaces, err := s.workspaces(b)
	if err != nil {
		return nil, err
	}
	return worker.New(worker.Config{Model: client, Workspaces: workspaces, Logger: b.Logger})
}

// variables returns env as NAME=value, unless it holds one of the host's secrets.
func (b *builder) variables(key string, env map[string]string) ([]string, error) {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if b.Config.Secrets.Redact(env[name]) != env[name] {
			return nil, b.file.secretInEnv(key, name)
		}
		list = append(list, name+"="+env[name])
	}
	return list, nil
}

func (s *Workers) workspaces(b *builder) (*workspace.Manager, error) {
	env, err := b.variables("workers.env", s.Env)
	if err != nil {
		return nil, err
	}
	if b.Runner, err = s.runner(b, env, "", Network{}); err != nil {
		return nil, err
	}
	repositories, err := s.repositorySettings(b, env)
	if err != nil {
		return nil, err
	}
	b.manager, err = workspace.NewManager(workspace.Config{
		Dir: b.file.dirs().Tickets, Runner: b.Runner, Env: env, Logger: b.Logger,
		Prepare: s.Prepare, PrepareTimeout: time.Duration(s.PrepareTimeout), Repositories: repositories,
		MaxDisk: int64(s.TotalDiskMB) << 20,
	})
	return b.manager, err
}
