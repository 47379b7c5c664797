package doctor

import (
	"maps"
	"slices"
	"strings"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/superagent/config"
)

// Variable is an environment variable that the daemon needs.
type Variable struct {
	Name string
	// Holds says what it should hold.
	Holds string
}

// Variables returns those that the file needs, each once.
func Variables(f *config.File) (all []Variable) {
	add := func(needed bool, name, holds string) {
		if needed && name != "" && !slices.ContainsFunc(all, func(v Variable) bool { return v.Name == name }) {
			all = append(all, Variable{name, holds})
		}
	}
	for _, s := range f.Integrations() {
		for _, secret := range s.Secrets {
			add(true, secret.Variable, secret.Holds)
		}
	}
	for _, m := range []config.Model{f.Eval.Model, f.Workers.Model} {
		add(m.APIKeyEnv != config.OtherKeyEnv, m.APIKeyEnv, "your key for "+m.BaseURL)
	}
	registries := f.Workers.Network.Registries
	for _, r := range f.Repositories {
		registries = slices.Concat(registries, r.Network.Registries)
	}
	for _, r := range registries {
		add(f.Workers.Sandbox == nil || *f.Workers.Sandbox, r.TokenEnv, "a token that may read "+r.URL)
	}
	return all
}

// Gaps returns a failure for each thing that the set-up lacks: a Source, someone
// who may ask, the prompts or a secret. It calls no service.
func Gaps(f *config.File, cfg Config) (gaps []Result) {
	const check = "configuration"
	if len(f.Integrations()) == 0 && !cfg.MoreSources {
		return []Result{{check, Failed, "there is nothing to watch", "Name a repository under " + strings.Join(f.RepositoryKeys(), " or ") + ", or set up a chat or an inbox."}}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Policy.Sources)) {
		if !slices.Contains(f.Integrations(), f.Integration(name)) && !cfg.MoreSources {
			gaps = append(gaps, Result{check, Failed, "policy." + name + " belongs to no source", "Correct the name, set that source up, or remove the key."})
		}
	}
	if _, err := f.Prompts(); err != nil {
		gaps = append(gaps, Failures("prompts", err)...)
	}
	for _, r := range f.Repositories {
		if r.PromptsDir == "" {
			continue
		}
		if _, err := prompts.LoadDir(r.PromptsDir); err != nil {
			gaps = append(gaps, Failures("prompts of "+r.Name, err)...)
		}
	}
	gaps = append(gaps, Askers(f.EffectivePolicy())...)
	for _, v := range Variables(f) {
		if cfg.getenv(v.Name) == "" {
			gaps = append(gaps, Result{"secret", Failed, v.Name + " is not set", "Export it with " + v.Holds + "."})
		}
	}
	return gaps
}

// Askers returns a failure if the policy lets nobody ask, on any Source.
func Askers(p policy.Policy) []Result {
	if len(p.Sources) == 0 || p.AnyoneMayAsk() {
		return nil
	}
	var keys []string
	for _, name := range slices.Sorted(maps.Keys(p.Sources)) {
		keys = append(keys, "policy."+name+".allow")
	}
	return []Result{{"allow list", Failed, "nobody may ask", "Add someone to " + strings.Join(keys, " or ") + "."}}
}
