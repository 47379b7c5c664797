package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/superagent"
)

const sample = `# Secrets are named, never written here.
state_dir: ./state
github:
  repositories: [acme/kiln]
  poll_interval: 5s
policy:
  mode: auto
  rules:
    - {name: flaky-tests, instruction: Fix a flaky test., reviewers: [oskar9]}
    - name: docs
      enabled: false
      instruction: |
        Fix broken links.
        修复文档。
  github:
    allow: [mira-k, "007"]
    bots: ["dependabot[bot]"]
    admission:
      issues: {unlisted_unaddressed: inferred}
workers: {max: 4, sandbox: true}
`

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustParse(t *testing.T, text string, overrides ...Override) *File {
	t.Helper()
	f, err := Parse([]byte(text), overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestPolicy(t *testing.T) {
	want := policy.Policy{
		Mode: policy.Auto, Followups: policy.Team,
		Rules: []policy.Rule{
			{Name: "flaky-tests", Instruction: "Fix a flaky test.", Reviewers: []string{"oskar9"}},
			{Name: "docs", Instruction: "Fix broken links.\n修复文档。", Disabled: true},
		},
		Sources: map[string]policy.Access{"github": {
			Allow: []string{"mira-k", "007"}, Bots: []string{"dependabot[bot]"},
			Admission: map[string]policy.Row{"issues": {ListedUnaddressed: policy.Inferred, UnlistedAddressed: policy.Ignore, UnlistedUnaddressed: policy.Inferred}},
		}},
	}
	if diff := cmp.Diff(want, mustParse(t, sample).EffectivePolicy()); diff != "" {
		t.Error(diff)
	}
}

func TestSpellingsReadAlike(t *testing.T) {
	wide := []byte{0xFF, 0xFE}
	for _, u := range utf16.Encode([]rune(sample)) {
		wide = append(wide, byte(u), byte(u>>8))
	}
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }
	want := mustParse(t, sample)
	for name, text := range map[string]string{
		"CRLF and BOM":   "\uFEFF" + replace("\n", "\r\n"),
		"UTF-16":         string(wide),
		"markers":        "---\n" + sample + "...\n",
		"letter case":    replace("auto", "AUTO", "inferred", "Inferred", "true", "Yes", "5s", "5 S"),
		"at sign":        replace("mira-k", `"@mira-k"`, "oskar9", `"@oskar9"`),
		"bare digits":    replace(`"007"`, "007"),
		"web address":    replace("acme/kiln", "https://github.com/acme/kiln/issues/4"),
		"clone address":  replace("acme/kiln", `"git@github.com:acme/kiln.git"`),
		"repeated":       replace("acme/kiln", "acme/kiln, ACME/Kiln"),
		"list of one":    replace("[acme/kiln]", "acme/kiln"),
		"shell variable": replace("  poll_", "  token_env: ${GITHUB_TOKEN}\n  poll_"),
		"empty section":  sample + "budgets:\n",
		"merge":          replace("{max: 4, sandbox: true}", "\n  <<: &w {max: 9, sandbox: true}\n  max: 4"),
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, mustParse(t, text), cmpopts.IgnoreUnexported(File{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMistakes(t *testing.T) {
	const secret = "ghp_Zq8vN2xLm4Rt7Kw9"
	bomb := "policy:\n  a: {allow: &l [" + strings.Repeat("x,", 2000) + "x]}\n"
	for i := range 200 {
		bomb += fmt.Sprintf("  s%d: {allow: *l}\n", i)
	}
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"github:\n  repositores: [a/b]", 2, `Did you mean "repositories"?`},
		{"State-Dir: x", 1, `Did you mean "state_dir"?`},
		{"policy:\n  mod: auto", 2, `Did you mean "mode"?`},
		{"\nmode: auto", 2, "policy.mode"},
		{"policy:\n  allow: [mira-k]", 2, "policy.NAME.allow"},
		{"colour: red", 1, "Use one of: acknowledge"},
		{"language: en\nlanguage: zh", 2, "already set on line 1"},
		{"policy:\n  mode: on", 2, "observe, off, auto"},
		{"policy:\n  github:\n    admission:\n      ci: {unlisted_unaddressed: explicit}", 4, "ignore, inferred."},
		{"policy:\n  github:\n    admission:\n      isues: {}", 4, `Did you mean "issues"?`},
		{"policy:\n  github:\n    allow:\n      - mira-k\n      - acme/*", 5, "not a GitHub login"},
		{"policy:\n  github:\n    allow: [@mira-k]", 3, "in quotes"},
		{"policy:\n  github:\n    bots: [dependabot[bot]]", 3, "in quotes"},
		{"policy:\n  rules:\n    - name: a", 3, "no instruction"},
		{"policy:\n  rules:\n    - {name: a, instruction: b}\n    - {name: a, instruction: c}", 4, "another rule"},
		{"github:\n  repositories: [a/b]\n  poll_interval: 5", 3, "such as 5s"},
		{"github:\n  repositories: [kiln]", 2, "owner/name"},
		{"github:\n  repositories: [a/..]", 2, "owner/name"},
		{"github:\n  repositories: [https://git.example.com/a/b]", 2, "github.api_url"},
		{"github:\n  poll_interval: 5s", 1, "no repository"},
		{"github:\n\trepositories: [a/b]", 2, "spaces"},
		{"language:\u00a0en\nworkers: {max: 1}", 1, "no-break"},
		{"```yaml\nlanguage: en\n```", 1, "code fence"},
		{"github: acme/kiln", 1, "takes keys"},
		{"workers: {max: 0}", 1, "above zero"},
		{"workers: {sandbox: maybe}", 1, "true or false"},
		{"budgets: {daily_tokens: 0}", 1, "unlimited"},
		{"budgets: {daily_usd: 0}", 1, "dollars above zero"},
		{"budgets: {ticket_usd: NaN}", 1, "dollars above zero"},
		{"state_dir: [a, b]", 1, "one value"},
		{"state_dir: $HOME/state", 1, "not expanded"},
		{"model: {base_url: localhost:11434}", 1, "not a web address"},
		{"language: en\n---\nlanguage: zh", 3, "second YAML document"},
		{"language: *nothing", 1, "anchored"},
		{"workers: &w\n  <<: *w", 2, "merges itself"},
		{"language: " + strings.Repeat("[", 100_000), 1, "too deeply"},
		{bomb, -1, "aliases expand"},
		{"state_dir: &a " + strings.Repeat("x", 100<<10) + "\nworkers: {read_only: [" + strings.Repeat("*a,", 40_000) + "]}", 2, "aliases expand"},
		{strings.Repeat("#", MaxFile+1), 0, "256 KiB"},
		{"language: \xe9n", 0, "UTF-8"},

		{"model:\n  api_key_env: " + secret, 2, "looks like the secret"},
		{"model:\n  api_key_env: sk-" + secret, 2, "looks like the secret"},
		{"model:\n  api_key: " + secret, 2, "name that in api_key_env"},
		{"model:\n  base_url: https://me:" + secret + "@example.com", 2, "password"},
		{"model:\n  name: \"" + secret, 2, "not valid YAML"},
		{"workers:\n  env: {GH_TOKEN: " + secret + "}", 2, "hold no credentials"},
		{"repositories:\n  - url: https://x:" + secret + "@example.com/a.git", 2, "password"},
		{"language: " + secret, 1, "en, zh"},
		{secret + ": x", 1, "unknown key"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := Load(write(t, filepath.Join(t.TempDir(), "superagent.yaml"), c.text))
			e, ok := errors.AsType[*Error](err)
			if !ok {
				t.Fatalf("got %v, want an Error", err)
			}
			got := err.Error()
			if c.line >= 0 && e.Line != c.line || !strings.Contains(got, c.want) || !strings.Contains(got, "superagent.yaml:") || e.Fix == "" {
				t.Errorf("got %q, want line %d and %q", got, c.line, c.want)
			}
			if strings.Contains(got, "\n") || strings.Contains(got, secret[4:]) {
				t.Errorf("want one message and no secret, got %q", got)
			}
		})
	}
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	_, err := Parse([]byte("policy: {mode: loud}\nlanguage: fr\n"))
	if err == nil || !regexp.MustCompile(`^line 1: policy.mode.*\nline 2: language.*$`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}

func TestPaths(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	f, err := Load(write(t, filepath.Join(dir, "etc", "a.yaml"),
		"prompts_dir: ~/team\nrepositories:\n  - url: ../tools.git\n  - url: git@example.com:site.git"))
	if err != nil {
		t.Fatal(err)
	}
	if f.StateDir != filepath.Join(dir, "etc", "state") || f.PromptsDir != filepath.Join(home, "team") {
		t.Errorf("got %s and %s", f.StateDir, f.PromptsDir)
	}
	want := Repositories{{Name: "tools", URL: filepath.Join(dir, "tools.git")}, {Name: "site", URL: "git@example.com:site.git"}}
	if diff := cmp.Diff(want, f.Repositories); diff != "" {
		t.Error(diff)
	}
	if _, err := Load(filepath.Join(dir, "none.yaml")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestAKeyStaysWithItsHost(t *testing.T) {
	f := mustParse(t, `
model: {base_url: "https://api.openai.com/v1/", name: big, api_key_env: TEAM_KEY, context_tokens: 9000}
eval: {model: {name: small}}
workers: {model: {base_url: "http://localhost:11434/v1"}}`)
	want := []Model{
		{BaseURL: "https://api.openai.com/v1", Name: "small", APIKeyEnv: "TEAM_KEY"},
		{BaseURL: "http://localhost:11434/v1", Name: "big", APIKeyEnv: OtherKeyEnv},
	}
	if diff := cmp.Diff(want, []Model{f.Eval.Model, f.Workers.Model}); diff != "" {
		t.Error(diff)
	}
}

func TestLimits(t *testing.T) {
	f := mustParse(t, "budgets: {ticket_usd: $2.50, daily_usd: 1_000, daily_tokens: 1_000, turn_steps: Unlimited}\nretention: {triggers: 7d, tickets: unlimited}")
	if f.Budgets != (Budgets{TicketUSD: 2.5, DailyUSD: 1000, DailyTokens: 1000, TurnSteps: superagent.Unlimited}) ||
		f.Retention != (Retention{Triggers: Period(7 * 24 * time.Hour), Tickets: superagent.Unlimited}) {
		t.Errorf("got %+v and %+v", f.Budgets, f.Retention)
	}
}

func TestReferenceIsCompleteAndItsSamplesLoad(t *testing.T) {
	raw, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	page := string(raw)
	// Every model section is described once, and so is every admission row.
	shorten := regexp.MustCompile(`^(eval|workers)\.(model\.)|^policy\.NAME\.admission\.NAME\.`)
	for _, key := range mustParse(t, "").keys() {
		if !regexp.MustCompile("`" + regexp.QuoteMeta(shorten.ReplaceAllString(key, "$2")) + "[`.[]").MatchString(page) {
			t.Errorf("%s is missing from the reference", key)
		}
	}
	samples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(samples) == 0 {
		t.Error("the reference has no sample")
	}
	for _, m := range samples {
		mustParse(t, m[1])
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("a: &a {<<: *a}\n? x\n: !!str y\nworkers: {env: {A: 1}}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := Parse(text)
		if err != nil {
			if _, ok := errors.AsType[*Error](err); !ok {
				t.Fatalf("not an Error: %v", err)
			}
		} else if err := file.EffectivePolicy().Validate(); err != nil {
			t.Fatalf("accepted a policy that the engine refuses: %v", err)
		}
	})
}
