package config

import (
	"context"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/superagent/superagent/superagent"
)

// Repositories is the repositories section. An entry with a URL is a plain git
// repository, where the result of a ticket is a pushed branch. One without holds
// the settings of a repository that a forge's section names.
type Repositories []Repository

// Repository is one entry of [Repositories].
type Repository struct {
	// Name defaults to the last part of URL, without ".git".
	Name string `yaml:"name"`
	// URL is a git remote or a path.
	URL string `yaml:"url"`
	// Private declares that only the team can read a remote URL, which otherwise
	// counts as public.
	Private *bool `yaml:"private"`
	// Read names other repositories whose files and issues its tickets may read.
	Read []string `yaml:"read"`
	// Base is the branch that work merges into. Empty means the default branch.
	Base string `yaml:"base"`
	// Prepare replaces Workers.Prepare. Env and Network add to the workers' own.
	Prepare string            `yaml:"prepare"`
	Env     map[string]string `yaml:"env"`
	Network Network           `yaml:"network"`
	// PromptsDir holds prompt files that replace the team's of the same name.
	PromptsDir string `yaml:"prompts_dir"`
}

func (s *Repositories) check(c *checker) {
	s.watchByName(c)
	var names []string
	claim := func(key, name string) {
		if containsFold(names, name) {
			c.fail(key, "another repository is named "+shown(name), "Give this one another name.")
		}
		names = append(names, name)
	}
	for _, service := range c.file.Integrations() {
		for i, name := range service.Repositories {
			if containsFold(names, name) || containsFold(names, patternOf(name)) && !containsFold(service.Repositories, patternOf(name)) { // an earlier forge has one too
				service.Repositories[i] = service.Name + ":" + name
			}
			claim(service.key("repositories"), service.Repositories[i])
		}
	}
	watched := slices.Clone(names)
	for i := range *s {
		r, key := &(*s)[i], index("repositories", i)
		r.checkSettings(c, key)
		before, _, hasColon := strings.Cut(r.URL, ":")
		u, err := url.Parse(r.URL)
		switch {
		case r.URL == "" && r.Name != "":
			r.checkWatched(c, key, watched, (*s)[:i])
			continue
		case r.URL == "", strings.HasPrefix(r.URL, "-"):
			c.fail(key, "the repository has no url", "Add url: with a git remote or a path."+c.file.whereHostedGo())
			continue
		case !hasColon, strings.Contains(before, "/"): // git's own test for a path
			c.path(key+".url", &r.URL, "")
		case strings.HasPrefix(before, "http") && (err != nil || u.User != nil):
			c.fail(key+".url", "the address is malformed, or holds a user or a password", "Remove that part, or use an SSH remote.")
			continue
		}
		if r.Name == "" {
			r.Name = strings.TrimSuffix(path.Base(strings.ReplaceAll(strings.TrimSuffix(r.URL, "/.git"), ":", "/")), ".git")
		}
		claim(key, r.Name)
	}
	for i := range *s {
		(*s)[i].checkReach(c, index("repositories", i), names)
	}
	for key, name := range c.pairings {
		i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, *name) })
		if i >= 0 {
			*name = names[i]
		} else if *name != "" {
			c.fail(key, shown(*name)+" is not a configured repository", "Add it to "+strings.Join(append(c.file.RepositoryKeys(), "repositories"), " or to ")+".")
		}
	}
}

func patternOf(name string) string {
	owner, _, _ := strings.Cut(name, "/")
	return owner + "/*"
}

// watchByName adds to a forge's list the repositories under its "owner/*" that the
// file names elsewhere, so that their Threads spell them as the file does.
func (s *Repositories) watchByName(c *checker) {
	var named []string
	for _, r := range *s {
		if r.URL == "" {
			named = append(named, r.Name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c.pairings)) {
		named = append(named, *c.pairings[key])
	}
	for _, service := range c.file.Integrations() {
		for _, name := range named {
			covered := hostedName.MatchString(name) && containsFold(service.Repositories, patternOf(name))
			if covered && service.Watch != nil && !containsFold(service.Repositories, name) {
				service.Repositories = service.Watch(name)
			}
		}
	}
}

// RepositoryKeys returns the keys under which a forge's repositories are named.
func (f *File) RepositoryKeys() (keys []string) {
	for _, s := range f.integrations {
		if s.Forge != "" {
			keys = append(keys, s.Name+".repositories")
		}
	}
	return keys
}

func (f *File) whereHostedGo() (advice string) {
	for _, s := range f.integrations {
		if s.Forge != "" {
			advice += " " + s.Forge + "'s repositories go in " + s.Name + ".repositories."
		}
	}
	return advice
}

func (s *Repositories) build(_ context.Context, b *builder) error {
	for i, r := range *s {
		if r.URL != "" {
			b.Config.Repositories = append(b.Config.Repositories, superagent.Repository{Name: r.Name, URL: r.URL})
		}
		at := slices.IndexFunc(b.Config.Repositories, func(built superagent.Repository) bool { return built.Name == r.Name })
		r.buildReach(b, index("repositories", i), &b.Config.Repositories[at])
		if err := r.buildSettings(b, index("repositories", i), &b.Config.Repositories[at]); err != nil {
			return err
		}
	}
	return nil
}

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, s) })
}
