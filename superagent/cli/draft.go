package cli

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

// draft is the file that init is about to write. An empty field is left out.
type draft struct {
	StateDir               string
	Model, BaseURL, KeyEnv string
	NoSandbox              bool
	// Sections are the services' own, and Lists their allow lists.
	Sections, Lists []setting
}

// setting is one key of one service.
type setting struct {
	Service, Key string
	// Text is the value, as YAML.
	Text string
}

// with returns a copy of settings that holds s, in place of any earlier value.
// With no Text, the key is left out.
func with(settings []setting, s setting) []setting {
	others := slices.DeleteFunc(slices.Clone(settings), func(old setting) bool { return old.Service == s.Service && old.Key == s.Key })
	if s.Text == "" {
		return others
	}
	return append(others, s)
}

const draftText = `# Superagent. Secrets are never written here: they come from the environment.
# The policy reloads while the daemon runs. Every key is in docs/configuration.md.
state_dir: {{value (or .StateDir "./state")}}  # the database and checkouts

model:  # Anthropic, or any OpenAI-compatible service
{{- with .BaseURL}}
  base_url: {{value .}}{{end}}
{{- with .Model}}
  name: {{value .}}{{end}}
{{- with .KeyEnv}}
  api_key_env: {{value .}}{{end}}
{{- $service := ""}}
{{- range .Sections}}
{{- if ne .Service $service}}{{$service = .Service}}

{{.Service}}:{{end}}
  {{.Key}}: {{.Text}}
{{- end}}

policy:
  # The people below may ask for work. In observe mode the agent starts nothing
  # else: what a rule matches is only logged, as "would accept".
  mode: observe
  # rules:
  #   - {name: flaky-tests, instruction: Fix a test that someone reports as flaky.}
{{- range .Lists}}
  {{.Service}}:
    {{.Key}}: {{.Text}}
{{- end}}

# Each new checkout is set up from its lock files. prepare runs in place of that,
# and what it downloads or builds seeds the caches of later tickets.
{{- if .NoSandbox}}
workers:
  # prepare: go mod download
  sandbox: false  # their commands can read and reach all that this user can
{{- else}}
# workers:
#   prepare: go mod download
{{- end}}
`

// plainValue matches text that YAML reads as itself, but for notText.
var (
	plainValue = regexp.MustCompile(`^([A-Za-z]|\.?/)([\w./-]|:[\w/])*$`)
	notText    = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

func yamlValue(text string) string {
	if text == "" || plainValue.MatchString(text) && !notText.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

func yamlList(items []string) string {
	if len(items) == 0 {
		return ""
	}
	var values []string
	for _, item := range items {
		values = append(values, yamlValue(item))
	}
	return "[" + strings.Join(values, ", ") + "]"
}

func yamlComment(text string) string {
	if text == "" {
		return ""
	}
	return "  # " + oneLine(text, 80)
}

func (d draft) render() ([]byte, error) {
	t, err := template.New("").Funcs(template.FuncMap{"value": yamlValue}).Parse(draftText)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = t.Execute(&text, d)
	return text.Bytes(), err
}
