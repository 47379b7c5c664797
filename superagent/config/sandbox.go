package config

import (
	"path/filepath"

	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

// Network is what sandboxed workers may reach beyond the common registries.
type Network struct {
	// Allow holds entries of sandbox.Config.Allow.
	Allow      []string   `yaml:"allow"`
	Registries []Registry `yaml:"registries"`
}

// Registry is a private package registry that the host logs in to.
type Registry struct {
	URL string `yaml:"url"`
	// User makes the token a password. Without one it is a bearer token.
	User     string `yaml:"user"`
	TokenEnv string `yaml:"token_env"`
}

const registriesKey = "workers.network.registries"

func (s *Workers) checkSandbox(c *checker) {
	for i := range s.ReadOnly {
		c.path(index("workers.read_only", i), &s.ReadOnly[i], "")
	}
	for i, entry := range s.Network.Allow {
		if err := sandbox.CheckAllow(entry); err != nil {
			c.fail(index("workers.network.allow", i), err.Error(), `Write it like example.com, "*.example.com", example.com:8443 or 10.1.0.0/16.`)
		}
	}
	for i := range s.Network.Registries {
		r, key := &s.Network.Registries[i], index(registriesKey, i)
		if r.URL == "" {
			c.fail(key, "the registry has no url", "Add url: with its address.")
			continue
		}
		c.url(key+".url", &r.URL, "https://npm.example.com")
		c.variable(key+".token_env", &r.TokenEnv, "")
	}
}

// runner chooses what workers' commands run in.
func (s *Workers) runner(b *builder, env []string) (workspace.Runner, error) {
	if s.Sandbox != nil && !*s.Sandbox {
		return workspace.Unconfined{}, nil
	}
	c := sandbox.Config{
		Allow: s.Network.Allow, ReadOnly: s.ReadOnly, Hide: []string{b.file.StateDir}, Env: env,
		MaxMemory: int64(s.MemoryMB) << 20, MaxProcesses: s.Processes, Secrets: b.Config.Secrets, Logger: b.Logger,
	}
	private := []string{b.file.Fleet.KeyFile, b.file.Fleet.Temporal.KeyFile}
	for _, service := range b.file.Integrations() {
		private = append(private, service.Private...)
	}
	for _, path := range private {
		if path != "" {
			c.Hide = append(c.Hide, path)
		}
	}
	if name := b.file.origin.name; name != "" {
		file, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		c.Hide = append(c.Hide, file, filepath.Join(filepath.Dir(file), ".env"))
	}
	for i, r := range s.Network.Registries {
		registry := sandbox.Registry{URL: r.URL, User: r.User}
		if r.TokenEnv != "" {
			var err error
			if registry.Token, err = b.secret(index(registriesKey, i)+".token_env", r.TokenEnv, "a token that may only read the registry"); err != nil {
				return nil, err
			}
		}
		c.Registries = append(c.Registries, registry)
	}
	return sandbox.New(c)
}
