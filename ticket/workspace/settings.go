package workspace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Settings are one repository's own. Prepare and Runner, where set, replace those
// of the [Config], and Env adds to its Env.
type Settings struct {
	Prepare string
	Env     []string
	Runner  Runner
}

// settings returns what holds in a repository. The empty name is none.
func (c Config) settings(repository string) Settings {
	own := c.Repositories[repository]
	s := Settings{Prepare: cmp.Or(own.Prepare, c.Prepare), Env: slices.Concat(c.Env, own.Env), Runner: own.Runner}
	if s.Runner == nil {
		s.Runner = c.Runner
	}
	return s
}

// useSettings gives the Workspace its repository's, before it is attached.
func (w *Workspace) useSettings(repository string) {
	w.settings = w.manager.config.settings(repository)
	w.runner = w.settings.Runner
}

func (c Config) checkEnv() error {
	lists := map[string][]string{"Env": c.Env}
	for name, s := range c.Repositories {
		lists["the Env of "+name] = s.Env
	}
	for name, env := range lists {
		for i, entry := range env {
			if strings.Index(entry, "=") < 1 || strings.ContainsRune(entry, 0) {
				return fmt.Errorf("workspace: entry %d of %s is not NAME=value", i+1, name)
			}
		}
	}
	return nil
}
