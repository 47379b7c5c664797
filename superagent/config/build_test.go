package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/superagent/integration"
)

var testEnv = map[string]string{"GITHUB_TOKEN": "token-of-the-agent\n", "MERGE": "token-of-the-merger", "DEEPSEEK_API_KEY": "key-of-the-model"}

func build(t *testing.T, text string) (*Parts, error) {
	t.Helper()
	f, err := Load(write(t, filepath.Join(t.TempDir(), "superagent.yaml"), text))
	if err != nil {
		t.Fatal(err)
	}
	parts, err := f.Build(t.Context(), Options{Getenv: func(name string) string { return testEnv[name] }})
	if err == nil {
		t.Cleanup(func() { parts.Close() })
	}
	return parts, err
}

func TestBuild(t *testing.T) {
	parts, err := build(t, "github: {repositories: [acme/kiln], merge_token_env: MERGE}\nworkers: {max: 3}\nbudgets: {turn_steps: 7}")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := parts.Engine(); err != nil {
		t.Fatal(err)
	}
	cfg := parts.Config
	if _, listens := cfg.Policy.Sources["github"]; !listens || cfg.Slots != 3 || cfg.Budgets.TurnSteps != 7 || cfg.Channels["github"] == nil || cfg.Forge == nil {
		t.Errorf("got %+v", cfg)
	}
	for name, value := range testEnv {
		if cfg.Secrets.Redact(strings.TrimSpace(value)) != policy.Redacted {
			t.Errorf("%s is not kept secret", name)
		}
	}
	if info, err := os.Stat(parts.file.StateDir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("state directory: %v, %v", info, err)
	}
}

func TestBuildMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"github:\n  repositories: [a/b]\n  token_env: UNSET": ":3: github.token_env: the environment variable UNSET is not set",
		"eval:\n  model: {api_key_env: UNSET}":               ":2: eval.model.api_key_env: the environment variable UNSET",
		"workers:\n  env: {KEY: key-of-the-model}":           ":2: workers.env.KEY: the value holds a secret",
		"prompts_dir: none":                                  "is not a folder",
		"state_dir: superagent.yaml":                         ":1: state_dir:",
		"policy:\n  github: {allow: [mira-k]}":               ":2: policy.github: that source is not set up",
		"policy:\n  dsk: {allow: [ana]}":                     `:2: policy.dsk: no source has that name. Did you mean "desk"?`,
		"policy:\n  desk:\n    admission: {issues: {}}":      ":3: policy.desk.admission.issues: desk has no such row",
	} {
		parts, err := build(t, text)
		if err == nil {
			parts.Config.Sources = append(parts.Config.Sources, namedSource("desk"))
			_, err = parts.Engine()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestAStateDirBehindABrokenLinkIsNamed(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink("unmounted", link); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{link, filepath.Join(link, "state")} {
		if _, err := build(t, "state_dir: "+dir); err == nil || !strings.Contains(err.Error(), link+" is a link to unmounted, which doesn't exist") {
			t.Errorf("%s gave %v", dir, err)
		}
	}
}

// hub is a program's own forge.
type hub struct {
	Repositories []string `yaml:"repositories"`
}

type hubForge struct{ deliver.Forge }

func (s *hub) Check(integration.Checker) integration.Description {
	return integration.Description{Repositories: s.Repositories}
}

func (*hub) Build(integration.Env) (integration.Adapter, error) {
	return integration.Adapter{Source: namedSource("hub"), Forge: hubForge{}}, nil
}

func TestEachRepositoryHasItsOwnForge(t *testing.T) {
	loader := Loader{Integrations: []integration.Integration{{Name: "hub", New: func() integration.Section { return &hub{} }}}}
	f, err := loader.Parse([]byte("github: {repositories: [acme/kiln]}\nhub: {repositories: [acme/glaze]}\ninbox: {dir: in, repository: ACME/Glaze}"))
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := f.Adapters(Options{Getenv: func(name string) string { return testEnv[name] }})
	if err != nil {
		t.Fatal(err)
	}
	kiln, glaze := cfg.Repositories[0], cfg.Repositories[1]
	if kiln.Forge == nil || kiln.Forge == glaze.Forge || glaze.Forge != (hubForge{}) || cfg.Forge != nil {
		t.Errorf("got %+v, and the default %v", cfg.Repositories, cfg.Forge)
	}
	f, err = loader.Parse([]byte("github: {repositories: [acme/kiln]}\nhub: {repositories: [Acme/Kiln]}\nrepositories: [{name: 'hub:acme/kiln', base: develop}]"))
	if err != nil || f.Integration("hub").Section.(*hub).Repositories[0] != "hub:Acme/Kiln" {
		t.Errorf("one name on two forges gave %v", err)
	}
}

func TestAMalformedIntegrationIsNamed(t *testing.T) {
	for want, i := range map[string]integration.Integration{
		`can't be named "workers"`:       {Name: "workers"},
		`can't be named "rules"`:         {Name: "rules"},
		"hub: New must return a pointer": {Name: "hub"},
	} {
		if _, err := (Loader{Integrations: []integration.Integration{i}}).Parse(nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
