package cli

import (
	"regexp"
	"strconv"
	"strings"
	"text/template"

	"github.com/superagent/superagent/superagent/config"
)

// draft is the file that init is about to write. An empty field is left out.
type draft struct {
	Repositories, Allow    []string
	APIURL, StateDir       string
	Model, BaseURL, KeyEnv string
	NoSandbox              bool
	// Chat is "feishu", "slack" or empty.
	Chat, ChatURL, AppID               string
	ChatID, ChatName, UserID, UserName string
}

const draftText = `# Superagent. Secrets are never written here: they come from the environment.
# The policy reloads while the daemon runs. Every key is in docs/configuration.md.
state_dir: {{value (or .StateDir "./state")}}  # the database and checkouts; keep it out of git

model:  # any OpenAI-compatible service
{{- with .BaseURL}}
  base_url: {{value .}}{{end}}
{{- with .Model}}
  name: {{value .}}{{end}}
{{- with .KeyEnv}}
  api_key_env: {{value .}}{{end}}

github:
{{- with .APIURL}}
  api_url: {{value .}}{{end}}
  token_env: GITHUB_TOKEN
  repositories: {{list .Repositories}}
{{- if .Chat}}

{{.Chat}}:
{{- with .ChatURL}}
  base_url: {{value .}}{{end}}
{{- if eq .Chat "feishu"}}
  app_id: {{value .AppID}}
  app_secret_env: FEISHU_APP_SECRET
{{- else}}
  app_token_env: SLACK_APP_TOKEN
  bot_token_env: SLACK_BOT_TOKEN
{{- end}}
{{- with .ChatID}}
  chats:  # requests made there become pull requests in that repository
    - {id: {{value .}}, repository: {{value (index $.Repositories 0)}}}{{note $.ChatName}}{{end}}
{{- end}}

policy:
  # The people below may ask for work. In observe mode the agent starts nothing
  # else: what a rule matches is only logged, as "would accept".
  mode: observe
  # rules:
  #   - {name: flaky-tests, instruction: Fix a test that someone reports as flaky.}
  github:
    allow: {{list .Allow}}
{{- with .UserID}}
  {{$.Chat}}:
    allow: [{{value .}}]{{note $.UserName}}{{end}}

# prepare runs once in each new checkout. What it downloads or builds seeds the
# caches of later tickets, which otherwise start empty.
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
	if plainValue.MatchString(text) && !notText.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// render returns the file's text and, as proof that it loads, what it means.
func (d draft) render() (text []byte, file *config.File, err error) {
	t, err := template.New("").Funcs(template.FuncMap{
		"value": yamlValue,
		"list": func(items []string) string {
			var values []string
			for _, item := range items {
				values = append(values, yamlValue(item))
			}
			return "[" + strings.Join(values, ", ") + "]"
		},
		"note": func(name string) string { return strings.TrimSuffix("  # "+oneLine(name, 80), "  # ") },
	}).Parse(draftText)
	if err != nil {
		return nil, nil, err
	}
	var b strings.Builder
	if err := t.Execute(&b, d); err != nil {
		return nil, nil, err
	}
	file, err = config.Parse([]byte(b.String()))
	return []byte(b.String()), file, err
}
