// Package github is the integration of GitHub and GitHub Enterprise Server.
package github

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	delivergithub "github.com/superagent/superagent/deliver/github"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/superagent/integration"
	"github.com/superagent/superagent/superagent/internal/credential"
)

// Name is that of the section, the Source and the lists under policy.
const Name = github.Name

// Integration returns GitHub's.
func Integration() integration.Integration {
	return integration.Integration{
		Name:    Name,
		New:     func() integration.Section { return &Section{} },
		Forge:   "GitHub",
		Rows:    []string{source.ScopeIssues, source.ScopePulls, source.ScopeComments, source.ScopeCI},
		Account: login,
		Init:    ask,
		Flags: []integration.Flag{
			{
				Name: "repo", Usage: "watch the GitHub repository `OWNER/NAME`, with the token in GITHUB_TOKEN (may be repeated)", List: true,
				Set: func(s integration.Section, names []string) { s.(*Section).Repositories = names },
			},
			{Name: "allow", Usage: "let the GitHub account `LOGIN` ask for work (may be repeated)", List: true, Allow: true},
			{
				Name: "api-url", Usage: "use the GitHub API at `URL`, such as https://HOST/api/v3",
				Set: func(s integration.Section, address []string) { s.(*Section).APIURL = address[0] },
			},
		},
	}
}

// Section is the github section.
type Section struct {
	APIURL   string `yaml:"api_url"`
	TokenEnv string `yaml:"token_env"`
	// MergeTokenEnv names the token of a separate account that may enable
	// auto-merge. Without it, only people merge.
	MergeTokenEnv string `yaml:"merge_token_env"`
	// Repositories are "owner/name" or "owner/*". A file may give their URLs instead.
	Repositories []string             `yaml:"repositories"`
	PollInterval integration.Duration `yaml:"poll_interval"`
	// Label asks the agent to take an issue. It defaults to "superagent".
	Label string `yaml:"label"`
	// Unpaced lifts the client's own limits on writes, for a server that has none.
	Unpaced bool `yaml:"unpaced"`
	// App, when it has an ID, is used in place of TokenEnv.
	App     App                 `yaml:"app"`
	Webhook integration.Webhook `yaml:"webhook"`
}

const defaultAPI = "https://api.github.com"

var (
	agentToken = integration.Secret{Key: "token_env", Variable: "GITHUB_TOKEN", Holds: "a GitHub token with the scope repo, or with the permissions in docs/github.md"}
	hooks      = integration.Hooks{Name: Name, Forge: "GitHub", Listen: "127.0.0.1:8788", Variable: "GITHUB_WEBHOOK_SECRET"}
	mergeToken = integration.Secret{Key: "merge_token_env", Holds: "the merge account's token", Secondary: true}
)

// Check implements [integration.Section].
func (s *Section) Check(c integration.Checker) integration.Description {
	c.URL("api_url", &s.APIURL, defaultAPI)
	if strings.EqualFold(hostname(s.APIURL), "github.com") {
		c.Fail("api_url", "that is GitHub's website, not its API", "Remove the key, or write "+defaultAPI+".")
	}
	if s.App == (App{}) && !c.Has("app") {
		c.Secret(&s.TokenEnv, agentToken)
	} else {
		s.App.check(c)
	}
	c.Secret(&s.MergeTokenEnv, mergeToken)
	if s.MergeTokenEnv != "" && s.MergeTokenEnv == s.TokenEnv {
		c.Fail(mergeToken.Key, "it names the agent's own token", "Use a separate account's token, or remove the key.")
	}
	hooks.Check(c, &s.Webhook)
	s.checkRepositories(c)
	return integration.Description{
		Off:          len(s.Repositories) == 0, // a flag gave only the API's address
		Repositories: s.Repositories,
		Watch: func(name string) []string {
			s.Repositories = append(s.Repositories, name)
			return s.Repositories
		},
		Private:      []string{s.App.PrivateKeyFile},
		Listen:       s.Webhook.Listens(),
		HowToAsk:     "mention the agent's account, or start a line with /superagent",
		FirstRequest: "comment on an issue: /superagent fix this",
	}
}

var (
	repositoryName = regexp.MustCompile(`^[\w-]+/(\*|[\w.-]*[\w-][\w.-]*)$`)
	// A web or clone address, which may go on past the name.
	repositoryURL = regexp.MustCompile(`(?i)^(?:https?://|ssh://git@|git@)?(?:www\.)?([\w-]+(?:\.[\w-]+)+|localhost)(?::\d+)?[/:]([^/]+/[^/?#]+)`)
	loginName     = regexp.MustCompile(`(?i)^\w[\w-]*(\[bot\]|/\w[\w.-]*)?$`)
)

// checkRepositories leaves each repository once, as "owner/name".
func (s *Section) checkRepositories(c integration.Checker) {
	if c.Has("") && len(s.Repositories) == 0 {
		c.Fail("repositories", "no repository is named", "Add repositories: [owner/name], or remove the github section.")
	}
	var unique []string
	for i, text := range s.Repositories {
		key := fmt.Sprintf("repositories[%d]", i)
		name, err := parseRepository(text, s.APIURL)
		switch {
		case err != nil:
			c.Fail(key, err.Error(), "For Enterprise Server, set github.api_url to https://HOST/api/v3.")
		case !repositoryName.MatchString(name):
			c.Fail(key, c.Quote(text)+" is not a repository", "Write owner/name, owner/* or a URL, one to an item.")
		case !slices.ContainsFunc(unique, func(seen string) bool { return strings.EqualFold(seen, name) }):
			unique = append(unique, name)
		}
	}
	s.Repositories = unique
}

// parseRepository returns what should be "owner/name" in a name or an address.
// It fails for an address on another server than the API's.
func parseRepository(text, apiURL string) (string, error) {
	name := strings.TrimSuffix(text, "/")
	if m := repositoryURL.FindStringSubmatch(text); m != nil {
		if api := hostname(apiURL); !strings.EqualFold(strings.TrimPrefix(api, "api."), m[1]) {
			return "", errors.New("the repository is on " + m[1] + ", but the API is on " + api)
		}
		name = m[2]
	}
	return strings.TrimSuffix(name, ".git"), nil
}

func hostname(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Hostname()
}

// login checks a GitHub login or team, and drops its "@".
func login(entry string) (string, error) {
	name := strings.TrimPrefix(entry, "@")
	if !loginName.MatchString(name) || credential.Prefix.MatchString(strings.TrimPrefix(name, "sk-")) {
		return name, source.Permanent(errors.New("not a GitHub login"), "Name each account or team by itself, such as [mira-k, acme/platform].")
	}
	return name, nil
}

// Build implements [integration.Section].
func (s *Section) Build(env integration.Env) (integration.Adapter, error) {
	src, err := s.source(env)
	if err != nil {
		return integration.Adapter{}, err
	}
	channel, channelErr := delivergithub.NewChannel(delivergithub.ChannelConfig{Client: src.Client()})
	services, webhookErr := hooks.Services(env, s.Webhook, func(secret string) (*github.Webhook, error) {
		return github.NewWebhook(github.WebhookConfig{Source: src, Secret: secret})
	})
	forge, forgeErr := s.forge(env, src.Client())
	return integration.Adapter{Source: src, Channel: channel, Forge: forge, Services: services}, cmp.Or(channelErr, webhookErr, forgeErr)
}

// source needs no secret but the agent's own token or key.
func (s *Section) source(env integration.Env) (*github.Source, error) {
	client, err := s.agentClient(env)
	if err != nil {
		return nil, err
	}
	return github.NewSource(github.Config{
		Client: client, Repositories: s.Repositories, PollInterval: time.Duration(s.PollInterval), Label: s.Label, Logger: env.Logger,
		Shared: func(self source.Actor) bool { return env.Policy().Standing(Name, self) == policy.Listed },
		WantCI: func() bool {
			failure := source.Trigger{Thread: source.Thread{Source: Name}, Actor: source.Actor{Kind: source.CI}, Scope: source.ScopeCI}
			return env.Policy().Gate(failure).Admitted()
		},
	})
}

func (s *Section) forge(env integration.Env, client *github.Client) (deliver.Forge, error) {
	cfg := delivergithub.ForgeConfig{Client: client}
	if s.MergeTokenEnv == "" {
		return delivergithub.NewForge(cfg)
	}
	merger, err := s.tokenClient(env, mergeToken)
	if err != nil {
		return nil, err
	}
	return delivergithub.NewMergingForge(cfg, merger)
}

// agentClient returns the connection of the agent's own account.
func (s *Section) agentClient(env integration.Env) (*github.Client, error) {
	if s.App.ID == 0 {
		return s.tokenClient(env, agentToken)
	}
	return s.appClient(env)
}

func (s *Section) tokenClient(env integration.Env, secret integration.Secret) (*github.Client, error) {
	token, err := env.Secret(secret.Key)
	if err != nil {
		return nil, err
	}
	return s.connect(env, token, nil)
}

func (s *Section) connect(env integration.Env, token string, app *github.AppConfig) (*github.Client, error) {
	return github.NewClient(github.ClientConfig{
		Token: token, App: app, APIURL: s.APIURL, HTTPClient: env.HTTPClient, Logger: env.Logger,
		Unpaced: s.Unpaced,
	})
}
