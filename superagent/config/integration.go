package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/integration"
	"github.com/superagent/superagent/superagent/integration/builtin"
)

// Configured is one Integration, with what a File says about it.
type Configured struct {
	integration.Integration
	// Section may be changed by an [Override].
	Section integration.Section
	integration.Description
	// Secrets name the variables that the file chose.
	Secrets []integration.Secret
}

// All returns the built-in Integrations and the Loader's own.
func (l Loader) All() []integration.Integration {
	all := builtin.All()
	for _, own := range l.Integrations {
		if i := slices.IndexFunc(all, func(earlier integration.Integration) bool { return earlier.Name == own.Name }); i >= 0 {
			all[i] = own
		} else {
			all = append(all, own)
		}
	}
	return all
}

// addIntegrations gives the File an empty Section for each Integration.
func (f *File) addIntegrations() error {
	taken := fieldsOf(reflect.ValueOf(f).Elem())
	maps.Copy(taken, fieldsOf(reflect.ValueOf(&f.Policy).Elem()))
	for _, i := range f.origin.loader.All() {
		if taken[i.Name].IsValid() || i.Name == "" || strings.ContainsAny(i.Name, ".:") {
			return fmt.Errorf("an integration can't be named %q", i.Name)
		}
		s := &Configured{Integration: i}
		if i.New != nil {
			s.Section = i.New()
		}
		if reflect.Indirect(reflect.ValueOf(s.Section)).Kind() != reflect.Struct || reflect.TypeOf(s.Section).Kind() != reflect.Pointer {
			return fmt.Errorf("integration %s: New must return a pointer to a struct", i.Name)
		}
		f.integrations = append(f.integrations, s)
	}
	return nil
}

// Integrations returns those that the file sets up.
func (f *File) Integrations() []*Configured {
	return slices.DeleteFunc(slices.Clone(f.integrations), func(s *Configured) bool { return s.Off })
}

// Integration returns the named one, whether or not the file sets it up. It is nil
// if no Integration has that name.
func (f *File) Integration(name string) *Configured {
	for _, s := range f.integrations {
		if s.Name == name {
			return s
		}
	}
	return nil
}

func (s *Configured) check(c *checker) {
	if !c.has(s.Name) && reflect.DeepEqual(s.Section, s.New()) {
		s.Off = true
		return
	}
	s.Description = s.Section.Check(sectionChecker{c, s})
	seen := map[string]bool{}
	for i := range s.Chats {
		chat, key := &s.Chats[i], index(s.key("chats"), i)
		c.pairings[key+".repository"] = &chat.Repository
		if chat.ID == "" {
			c.fail(key, "the chat has no id", `Add id: with the chat's id, which "superagent init" can look up.`)
			continue
		}
		c.entry(key+".id", &chat.ID, s.ChatID)
		if seen[chat.ID] {
			c.fail(key+".id", "the chat is listed twice", "Remove one.")
		}
		seen[chat.ID] = true
	}
}

// rows returns those of the service's admission table.
func (s *Configured) rows() (rows []string) {
	for _, chat := range s.Chats {
		rows = append(rows, chat.ID)
	}
	if len(s.Rows) == 0 {
		return append(rows, source.ScopeDefault)
	}
	return append(rows, s.Rows...)
}

// key returns the full name of one of the section's keys.
func (s *Configured) key(name string) string { return strings.TrimSuffix(s.Name+"."+name, ".") }

// entry gives an account or a chat's id its normal form.
func (c *checker) entry(key string, v *string, normalize func(string) (string, error)) {
	if normalize == nil {
		return
	}
	normal, err := normalize(strings.TrimSpace(*v))
	if err != nil {
		f, _ := source.FaultOf(err)
		c.fail(key, shown(cmp.Or(normal, *v))+" is "+err.Error(), f.Fix)
	}
	*v = normal
}

func (c *checker) entries(key string, list []string, normalize func(string) (string, error)) {
	for i := range list {
		c.entry(index(key, i), &list[i], normalize)
	}
}

// sectionChecker is the [integration.Checker] of one Integration.
type sectionChecker struct {
	*checker
	*Configured
}

func (c sectionChecker) Has(key string) bool { return c.has(c.key(key)) }

func (c sectionChecker) Fail(key, problem, fix string) { c.fail(c.key(key), problem, fix) }

func (sectionChecker) Quote(value string) string { return shown(value) }

func (c sectionChecker) URL(key string, v *string, fallback string) { c.url(c.key(key), v, fallback) }

func (c sectionChecker) Path(key string, v *string) { c.path(c.key(key), v, "") }

func (c sectionChecker) Repository(key string, name *string) { c.pairings[c.key(key)] = name }

func (c sectionChecker) Reserved(path string) bool {
	dir, _ := filepath.Abs(c.file.origin.dir) // on failure, it is no path at all
	return slices.Contains([]string{dir, c.file.StateDir, c.file.PromptsDir}, path)
}

func (c sectionChecker) Secret(variable *string, secret integration.Secret) {
	c.variable(c.key(secret.Key), variable, secret.Variable)
	if *variable != "" {
		secret.Variable = *variable
		c.Secrets = append(c.Secrets, secret)
	}
}

// Unset names the variables that the service needs in order to sign in, and that
// the environment lacks. It is empty if there is none.
func (s *Configured) Unset(getenv func(string) string) string {
	var names []string
	for _, secret := range s.Secrets {
		if !secret.Secondary && strings.TrimSpace(getenv(secret.Variable)) == "" {
			names = append(names, secret.Variable)
		}
	}
	return strings.Join(names, " and ")
}

// Env returns what the service's Section needs, for use without an engine.
func (f *File) Env(s *Configured, opts Options) integration.Env { return f.newBuilder(opts).env(s) }

func (b *builder) env(s *Configured) integration.Env {
	return integration.Env{
		Secrets: b.Config.Secrets, Getenv: b.Getenv, Policy: b.policy, HTTPClient: b.HTTPClient, Logger: b.Logger,
		Mistake: func(key, problem, fix string) error { return b.file.origin.errorAt(s.key(key), problem, fix) },
		Secret: func(key string) (string, error) {
			for _, secret := range s.Secrets {
				if secret.Key == key {
					return b.secret(s.key(key), secret.Variable, secret.Holds)
				}
			}
			return "", fmt.Errorf("%s is not a declared secret", s.key(key))
		},
	}
}

func (b *builder) buildIntegrations() error {
	var forges []deliver.Forge
	for _, s := range b.file.Integrations() {
		adapter, err := s.Section.Build(b.env(s))
		if err != nil {
			return err
		}
		if adapter.Source == nil || adapter.Source.Name() != s.Name {
			return fmt.Errorf("integration %s built no Source of that name", s.Name)
		}
		b.Config.Sources = append(b.Config.Sources, adapter.Source)
		b.Config.Services = append(b.Config.Services, adapter.Services...)
		if adapter.Channel != nil {
			b.Config.Channels[s.Name] = adapter.Channel
		}
		if adapter.Forge != nil {
			forges = append(forges, adapter.Forge)
		}
		for _, name := range s.Repositories {
			b.Config.Repositories = append(b.Config.Repositories, superagent.Repository{Name: name, Forge: adapter.Forge})
		}
	}
	if len(forges) == 1 {
		b.Config.Forge = forges[0]
	}
	return nil
}
