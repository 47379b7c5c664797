package config

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/ticket/workspace"
)

func TestAnEntryWithNoURLHoldsAWatchedRepositorysSettings(t *testing.T) {
	dir := t.TempDir()
	scope := write(t, filepath.Join(dir, "kiln", "scope.md"), "Only glazes.")
	f, err := Load(write(t, filepath.Join(dir, "superagent.yaml"), `
github: {repositories: [acme/kiln, acme/glaze]}
workers: {network: {allow: [shared.example]}}
repositories:
  - {name: Acme/Kiln, base: develop, prepare: make deps, env: {A: b}, network: {allow: [own.example]}, prompts_dir: kiln}
`))
	if err != nil {
		t.Fatal(err)
	}
	opts := Options{Getenv: func(name string) string { return testEnv[name] }}
	parts, err := f.Build(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	defer parts.Close()
	all := parts.Config.Repositories
	if len(all) != 2 || all[0].Base != "develop" || all[0].Forge == nil || all[0].Prompts().Scope != "Only glazes." || all[1].Base != "" {
		t.Fatalf("repositories: %+v", all)
	}

	write(t, scope, "Only kilns.")
	for range 2 {
		parts.ownPrompts[0].reload(&followed{problems: map[string]string{}})
	}
	if got := all[0].Prompts().Scope; got != "Only kilns." {
		t.Errorf("after an edit, the scope is %q", got)
	}

	settings, err := f.Workers.repositorySettings(f.newBuilder(opts), nil)
	kiln := settings["acme/kiln"]
	if err != nil || kiln.Prepare != "make deps" || !slices.Equal(kiln.Env, []string{"A=b"}) {
		t.Fatalf("settings: %+v, %v", settings, err)
	}
	if _, own := kiln.Runner.(workspace.Attacher); !own || kiln.Runner == parts.Runner {
		t.Error("the repository has no sandbox of its own")
	}
}

func TestMistakesInARepositorysSettings(t *testing.T) {
	for entries, want := range map[string]string{
		"{name: a/c}":                              `"a/c" is not watched`,
		"{name: a/b}, {name: A/B}":                 "has another entry",
		"{name: a/b, base: 'two words'}":           "repositories[0].base",
		"{name: a/b, env: {'a b': c}}":             "repositories[0].env",
		"{name: a/b, network: {allow: ['a b/c']}}": "repositories[0].network.allow[0]",
	} {
		_, err := Parse([]byte("github: {repositories: [a/b]}\nrepositories: [" + entries + "]"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", entries, err, want)
		}
	}
}
