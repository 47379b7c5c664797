package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/superagent"
)

var hostedName = regexp.MustCompile(`^[\w.-]+/[\w.-]+$`)

// isRemote reports whether a checked entry's URL leads off this machine.
func (r *Repository) isRemote() bool {
	return r.URL != "" && !filepath.IsAbs(r.URL) && !strings.HasPrefix(r.URL, "file:")
}

// checkReach spells each name under read as its repository does. names are all
// that are configured.
func (r *Repository) checkReach(c *checker, key string, names []string) {
	switch {
	case r.Private != nil && r.URL == "":
		c.fail(key+".private", "the forge says whether this repository is private", "Remove the key.")
	case r.Private != nil && !*r.Private && !r.isRemote():
		c.fail(key+".private", "a path always counts as private", "Remove the key, or give the repository's public URL.")
	}
	for i, name := range r.Read {
		at := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
		switch {
		case strings.EqualFold(name, r.Name), containsFold(r.Read[:i], name):
			c.fail(index(key+".read", i), shown(name)+" is read already", "Remove it.")
		case at >= 0:
			r.Read[i] = names[at]
		case r.URL != "":
			c.fail(index(key+".read", i), shown(name)+" is not a configured repository", "Add it to repositories.")
		case !hostedName.MatchString(name):
			c.fail(index(key+".read", i), shown(name)+" names no repository", "Write a configured repository's name, or owner/name on the same forge.")
		}
	}
}

func (r *Repository) buildReach(b *builder, key string, built *superagent.Repository) {
	built.Read = r.Read
	built.Private = r.Private != nil && *r.Private
	if r.Private == nil && r.isRemote() && b.Config.Logger != nil {
		b.Config.Logger.Warn("a remote URL counts as public: work there must be asked for in a place that is paired with it, and the words stay out of it",
			"repository", r.Name, "fix", "set "+key+".private to true or false")
	}
}
