package doctor

import (
	"maps"
	"slices"
	"strings"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/superagent/config"
)

// Variable is an environment variable that the daemon needs.
type Variable struct {
	Name string
	// Key is the setting that names it, and Holds what it should hold.
	Key, Holds string
}

// Variables returns those that the file needs, each once.
func Variables(f *config.File) (all []Variable) {
	add := func(needed bool, name, key, holds string) {
		if needed && name != "" && !slices.ContainsFunc(all, func(v Variable) bool { return v.Name == name }) {
			all = append(all, Variable{name, key, holds})
		}
	}
	hub, watched := f.GitHub, len(f.GitHub.Repositories) > 0
	add(watched && hub.App.ID == 0, hub.TokenEnv, "github.token_env", "a GitHub token that can write contents, issues and pull requests")
	add(watched, hub.App.PrivateKeyEnv, "github.app.private_key_env", "the content of the App's .pem file")
	add(watched, hub.MergeTokenEnv, "github.merge_token_env", "the merge account's token")
	add(watched, hub.Webhook.SecretEnv, "github.webhook.secret_env", "the webhook's secret, as it is set on GitHub")
	add(f.Feishu.AppID != "", f.Feishu.AppSecretEnv, "feishu.app_secret_env", "the Feishu app's secret")
	add(f.Slack.Enabled, f.Slack.AppTokenEnv, "slack.app_token_env", "the Slack app's app-level token (xapp-)")
	add(f.Slack.Enabled, f.Slack.BotTokenEnv, "slack.bot_token_env", "the Slack app's bot token (xoxb-)")
	for _, m := range []config.Model{f.Eval.Model, f.Workers.Model} {
		add(m.APIKeyEnv != config.OtherKeyEnv, m.APIKeyEnv, "model.api_key_env", "your key for "+m.BaseURL)
	}
	for _, r := range f.Workers.Network.Registries {
		add(f.Workers.Sandbox == nil || *f.Workers.Sandbox, r.TokenEnv, "workers.network.registries", "a token that may read "+r.URL)
	}
	return all
}

// Gaps returns a failure for each thing that the set-up lacks: a Source, someone
// who may ask, the prompts or a secret. It calls no service.
func Gaps(f *config.File, cfg Config) (gaps []Result) {
	const check = "configuration"
	if !f.HasSource() && !cfg.MoreSources {
		return []Result{{check, Failed, "there is nothing to watch", "Name a repository under github.repositories, or set up a chat or an inbox."}}
	}
	unlisted := *f
	unlisted.Policy.Sources = nil
	sources := unlisted.EffectivePolicy().Sources
	for _, name := range slices.Sorted(maps.Keys(f.Policy.Sources)) {
		if _, ok := sources[name]; !ok && !cfg.MoreSources {
			gaps = append(gaps, Result{check, Failed, "policy." + name + " belongs to no source", "Correct the name, set that source up, or remove the key."})
		}
	}
	if _, err := f.Prompts(); err != nil {
		gaps = append(gaps, Failures("prompts", err)...)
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
