package config

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

// Policy is the policy section, which reloads while the engine runs. See
// policy.Policy.
type Policy struct {
	Mode      policy.Mode      `yaml:"mode"`
	Followups policy.Followups `yaml:"followups"`
	Rules     []Rule           `yaml:"rules"`
	// Sources holds every other key: the name of a Source, built in or not.
	Sources map[string]Access `yaml:",inline"`
}

// Rule is one item of policy.rules. See policy.Rule.
type Rule struct {
	Name        string `yaml:"name"`
	Instruction string `yaml:"instruction"`
	// Enabled is true when nil.
	Enabled   *bool    `yaml:"enabled"`
	Silent    bool     `yaml:"silent"`
	Reviewers []string `yaml:"reviewers"`
}

// Access is one Source's lists and admission table. See policy.Access.
type Access struct {
	Allow      []string       `yaml:"allow"`
	AllowChats []string       `yaml:"allow_chats"`
	Bots       []string       `yaml:"bots"`
	ReviewBots []string       `yaml:"review_bots"`
	Admission  map[string]Row `yaml:"admission"`
}

// Row is one row of an admission table. See policy.Row.
type Row struct {
	ListedUnaddressed   policy.Strength `yaml:"listed_unaddressed"`
	UnlistedAddressed   policy.Strength `yaml:"unlisted_addressed"`
	UnlistedUnaddressed policy.Strength `yaml:"unlisted_unaddressed"`
}

// Allow replaces the named Source's allow list.
func (p *Policy) Allow(sourceName string, people ...string) {
	if p.Sources == nil {
		p.Sources = map[string]Access{}
	}
	access := p.Sources[sourceName]
	access.Allow = slices.Clone(people)
	p.Sources[sourceName] = access
}

func (p *Policy) check(c *checker) {
	oneOf(c, "policy.mode", &p.Mode, policy.Observe, policy.Off, policy.Auto)
	oneOf(c, "policy.followups", &p.Followups, policy.Team, policy.Anyone)
	seen := map[string]bool{}
	for i, r := range p.Rules {
		key := index("policy.rules", i)
		switch {
		case r.Name == "":
			c.fail(key, "the rule has no name", "Give it a short one, such as name: flaky-tests.")
		case seen[r.Name]:
			c.fail(key+".name", "another rule is named "+shown(r.Name), "Rename one, or merge them.")
		case r.Instruction == "":
			c.fail(key, "the rule has no instruction", "Add instruction: with the kind of work that the agent may take up.")
		}
		seen[r.Name] = true
		for j := range r.Reviewers {
			r.Reviewers[j] = strings.TrimPrefix(r.Reviewers[j], "@")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Sources)) {
		p.Sources[name].check(c, name)
	}
}

func (a Access) check(c *checker, name string) {
	key := join("policy", name)
	if s := c.file.Integration(name); s != nil {
		a.checkRows(c, name, s.rows())
		c.entries(key+".allow", a.Allow, s.Account)
		c.entries(key+".bots", a.Bots, s.Account)
		c.entries(key+".review_bots", a.ReviewBots, s.Account)
		c.entries(key+".allow_chats", a.AllowChats, s.ChatID)
	}
	for scope, row := range a.Admission {
		at := join(key, "admission."+scope)
		oneOf(c, at+".listed_unaddressed", &row.ListedUnaddressed, policy.Inferred, policy.Ignore)
		oneOf(c, at+".unlisted_addressed", &row.UnlistedAddressed, policy.Ignore, policy.Inferred, policy.Explicit)
		oneOf(c, at+".unlisted_unaddressed", &row.UnlistedUnaddressed, policy.Ignore, policy.Inferred)
		a.Admission[scope] = row
	}
}

func (a Access) checkRows(c *checker, name string, rows []string) {
	for scope := range a.Admission {
		if !slices.Contains(rows, scope) {
			c.fail(join("policy", name)+".admission."+scope, name+" has no such row", suggest(scope, rows))
		}
	}
}

func (*Policy) build(_ context.Context, b *builder) (err error) {
	b.Config.Prompts, err = b.file.Prompts()
	return err
}

// EffectivePolicy returns the policy that the file describes. It has an entry
// for each Source that the file sets up or gives lists to.
func (f *File) EffectivePolicy() policy.Policy {
	p := policy.Policy{Mode: f.Policy.Mode, Followups: f.Policy.Followups, Sources: map[string]policy.Access{}}
	for _, r := range f.Policy.Rules {
		p.Rules = append(p.Rules, policy.Rule{
			Name: r.Name, Instruction: r.Instruction, Disabled: r.Enabled != nil && !*r.Enabled, Silent: r.Silent, Reviewers: r.Reviewers,
		})
	}
	for _, s := range f.Integrations() {
		p.Sources[s.Name] = policy.Access{}
	}
	for name, a := range f.Policy.Sources {
		table := map[string]policy.Row{}
		for scope, row := range a.Admission {
			table[scope] = policy.Row(row)
		}
		access := policy.Access{AllowChats: slices.Clone(a.AllowChats), Bots: a.Bots, ReviewBots: a.ReviewBots, Admission: table}
		service := f.Integration(name)
		for _, entry := range a.Allow {
			if service != nil && service.Forge != "" && strings.Contains(entry, "/") { // a team
				access.AllowChats = append(access.AllowChats, entry)
			} else {
				access.Allow = append(access.Allow, entry)
			}
		}
		p.Sources[name] = access
	}
	return p
}

// checkSources reports lists that belong to none of sources. It waits until the
// program has added its own Sources, since only then is a typo known for one.
func (f *File) checkSources(sources []source.Source) error {
	c := &checker{file: f}
	var names []string
	for _, s := range sources {
		if s != nil {
			names = append(names, s.Name())
		}
	}
	f.checkReportTo(c, names)
	for name, access := range f.Policy.Sources {
		hasSection := f.Integration(name) != nil
		switch present := slices.Contains(names, name); {
		case !present && hasSection:
			c.fail(join("policy", name), "that source is not set up", "Add a top-level "+name+" section, or remove this one.")
		case !present:
			c.fail(join("policy", name), "no source has that name", suggest(name, slices.Concat(names, []string{"mode", "followups", "rules"})))
		case !hasSection:
			access.checkRows(c, name, []string{source.ScopeDefault})
		}
	}
	return c.err()
}
