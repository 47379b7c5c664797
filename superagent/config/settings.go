package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket/workspace"
)

// notInBranch matches what git allows nowhere in a branch's name.
var notInBranch = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|\.lock(/|$)|[/.]$`)

func (r *Repository) checkSettings(c *checker, key string) {
	r.Base = strings.TrimPrefix(strings.TrimSpace(r.Base), "refs/heads/")
	if notInBranch.MatchString(r.Base) {
		c.fail(key+".base", shown(r.Base)+" can't be a branch's name", "Write a name such as develop.")
	}
	c.env(key+".env", r.Env)
	r.Network.check(c, key+".network")
	c.path(key+".prompts_dir", &r.PromptsDir, "")
}

// checkWatched gives an entry without a url the name of its watched repository.
func (r *Repository) checkWatched(c *checker, key string, watched []string, earlier []Repository) {
	i := slices.IndexFunc(watched, func(name string) bool { return strings.EqualFold(name, r.Name) })
	if i < 0 {
		c.fail(key, shown(r.Name)+" is not watched, and has no url", "Add url: with a git remote or a path."+c.file.whereHostedGo())
		return
	}
	r.Name = watched[i]
	if slices.ContainsFunc(earlier, func(other Repository) bool { return other.Name == r.Name }) {
		c.fail(key, shown(r.Name)+" has another entry", "Put its settings in one.")
	}
}

// buildSettings adds the settings that the engine itself acts on.
func (r Repository) buildSettings(b *builder, key string, built *superagent.Repository) error {
	built.Base = r.Base
	if r.PromptsDir == "" {
		return nil
	}
	own := &ownPrompts{repository: r.Name, read: func() (prompts.Set, error) { return b.file.readPrompts(key+".prompts_dir", r.PromptsDir) }}
	set, err := own.read()
	own.readings = settledAt(set)
	own.current.Store(&set)
	built.Prompts = func() prompts.Set { return *own.current.Load() }
	b.ownPrompts = append(b.ownPrompts, own)
	return err
}

// ownPrompts are one repository's prompt files, as last read without a mistake.
type ownPrompts struct {
	repository string
	read       func() (prompts.Set, error)
	readings   settled[prompts.Set]
	current    atomic.Pointer[prompts.Set]
}

func (p *ownPrompts) reload(e target) {
	set, err := p.read()
	if !p.readings.changed(set, err) {
		return
	}
	if err == nil {
		p.current.Store(&set)
	}
	e.SetProblem(fmt.Sprintf("%s of %s", subjectPrompts, p.repository), kept(err))
}

// repositorySettings returns the settings that hold where workers run. env is
// the one that all repositories share.
func (s *Workers) repositorySettings(b *builder, env []string) (map[string]workspace.Settings, error) {
	all := map[string]workspace.Settings{}
	for i, r := range b.file.Repositories {
		key := index("repositories", i)
		own, err := b.variables(key+".env", r.Env)
		if err != nil {
			return nil, err
		}
		settings := workspace.Settings{Prepare: r.Prepare, Env: own}
		if len(own)+len(r.Network.Allow)+len(r.Network.Registries) > 0 { // variables may name a mirror
			settings.Runner, err = s.runner(b, slices.Concat(env, own), key+".network", r.Network)
			if err != nil {
				return nil, err
			}
		}
		all[r.Name] = settings
	}
	return all, nil
}
