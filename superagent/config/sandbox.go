package config

import (
	"cmp"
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

func (s *Workers) checkSandbox(c *checker) {
	for i := range s.ReadOnly {
		c.path(index("workers.read_only", i), &s.ReadOnly[i], "")
	}
	s.Network.check(c, "workers.network")
}

func (n *Network) check(c *checker, section string) {
	for i, entry := range n.Allow {
		if err := sandbox.CheckAllow(entry); err != nil {
			c.fail(index(section+".allow", i), err.Error(), `Write it like example.com, "*.example.com", example.com:8443 or 10.1.0.0/16.`)
		}
	}
	for i := range n.Registries {
		r, key := &n.Registries[i], index(section+".registries", i)
		if r.URL == "" {
			c.fail(key, "the registry has no url", "Add url: with its address.")
			continue
		}
		c.url(key+".url", &r.URL, "https://npm.example.com")
		c.variable(key+".token_env", &r.TokenEnv, "")
	}
}

// addTo lets a sandbox reach the network, and reads its registries' tokens.
func (n Network) addTo(c *sandbox.Config, b *builder, section string) error {
	c.Allow = append(c.Allow, n.Allow...)
	for i, r := range n.Registries {
		registry := sandbox.Registry{URL: r.URL, User: r.User}
		if r.TokenEnv != "" {
			var err error
			if registry.Token, err = b.secret(index(section+".registries", i)+".token_env", r.TokenEnv, "a token that may only read the registry"); err != nil {
				return err
			}
		}
		c.Registries = append(c.Registries, registry)
	}
	return nil
}

// runner chooses what workers' commands run in. own is a repository's network, at key.
func (s *Workers) runner(b *builder, env []string, key string, own Network) (workspace.Runner, error) {
	if s.Sandbox != nil && !*s.Sandbox {
		return workspace.Unconfined{}, nil
	}
	c := sandbox.Config{
		ReadOnly: s.ReadOnly, Hide: []string{b.file.StateDir}, Env: env,
		MaxMemory: int64(s.MemoryMB) << 20, MaxProcesses: s.Processes, Secrets: b.Config.Secrets, Logger: b.Logger,
		MaxTotalMemory: int64(s.TotalMemoryMB) << 20, User: s.User,
	}
	private := []string{b.file.Fleet.KeyFile, b.file.Fleet.Temporal.KeyFile, b.file.PullRequests.SigningKeyFile}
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
	if err := cmp.Or(own.addTo(&c, b, key), s.Network.addTo(&c, b, "workers.network")); err != nil {
		return nil, err
	}
	return sandbox.New(c)
}
