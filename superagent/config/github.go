package config

import (
	"context"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	delivergithub "github.com/superagent/superagent/deliver/github"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/superagent"
)

// GitHubSource is the name of the GitHub Source, and so its key under policy.
const GitHubSource = "github"

const defaultGitHubAPI = "https://api.github.com"

// GitHub is the github section. It is in use when it names a repository.
type GitHub struct {
	APIURL   string `yaml:"api_url"`
	TokenEnv string `yaml:"token_env"`
	// MergeTokenEnv names the token of a separate account that may enable
	// auto-merge. Without it, only people merge.
	MergeTokenEnv string `yaml:"merge_token_env"`
	// Repositories are "owner/name". A file may give their URLs instead.
	Repositories []string `yaml:"repositories"`
	PollInterval Duration `yaml:"poll_interval"`
	// Label asks the agent to take an issue. It defaults to "superagent".
	Label string `yaml:"label"`
	// App, when it has an ID, is used in place of TokenEnv.
	App     GitHubApp     `yaml:"app"`
	Webhook GitHubWebhook `yaml:"webhook"`
}

func (s *GitHub) check(c *checker) {
	c.declare(GitHubSource, sourceKind{
		on:    len(s.Repositories) > 0,
		rows:  []string{source.ScopeIssues, source.ScopePulls, source.ScopeComments, source.ScopeCI},
		entry: (*checker).login,
	})
	c.url("github.api_url", &s.APIURL, defaultGitHubAPI)
	if hostOf(s.APIURL) == "github.com" {
		c.fail("github.api_url", "that is GitHub's website, not its API", "Remove the key, or write "+defaultGitHubAPI+".")
	}
	c.variable("github.token_env", &s.TokenEnv, "GITHUB_TOKEN")
	c.variable("github.merge_token_env", &s.MergeTokenEnv, "")
	s.App.check(c)
	s.Webhook.check(c)
	if s.MergeTokenEnv == s.TokenEnv && s.App.ID == 0 {
		c.fail("github.merge_token_env", "it names the agent's own token", "Use a separate account's token, or remove the key.")
	}
	if c.has("github") && len(s.Repositories) == 0 {
		c.fail("github.repositories", "no repository is named", "Add repositories: [owner/name], or remove the github section.")
	}
	var unique []string
	for i, name := range s.Repositories {
		if name = s.repository(c, index("github.repositories", i), name); !containsFold(unique, name) {
			unique = append(unique, name)
		}
	}
	s.Repositories = unique
}

var (
	repositoryName = regexp.MustCompile(`^[\w-]+/[\w.-]*[\w-][\w.-]*$`)
	// A web or clone address, which may go on past the name.
	repositoryURL = regexp.MustCompile(`(?i)^(?:https?://|ssh://git@|git@)?(?:www\.)?([\w-]+(?:\.[\w-]+)+|localhost)(?::\d+)?[/:]([^/]+/[^/?#]+)`)
	loginName     = regexp.MustCompile(`(?i)^\w[\w-]*(\[bot\])?$`)
)

// repository returns the "owner/name" that text stands for.
func (s *GitHub) repository(c *checker, key, text string) string {
	name := strings.TrimSuffix(text, "/")
	if m := repositoryURL.FindStringSubmatch(text); m != nil {
		name = m[2]
		if api, err := url.Parse(s.APIURL); err == nil && !strings.EqualFold(strings.TrimPrefix(api.Hostname(), "api."), m[1]) {
			c.fail(key, "the repository is on "+m[1]+", but the API is on "+api.Hostname(), "For Enterprise Server, set github.api_url to https://HOST/api/v3.")
		}
	}
	if name = strings.TrimSuffix(name, ".git"); !repositoryName.MatchString(name) {
		c.fail(key, shown(text)+" is not a repository", "Write owner/name, or its URL, one to an item.")
	}
	return name
}

// login checks a GitHub login, and drops its "@".
func (c *checker) login(key string, v *string) {
	if *v = strings.TrimPrefix(strings.TrimSpace(*v), "@"); !loginName.MatchString(*v) || tokenPrefix.MatchString(strings.TrimPrefix(*v, "sk-")) {
		c.fail(key, shown(*v)+" is not a GitHub login", "Name each account by itself, such as [mira-k, oskar9]. Teams and wildcards are not supported.")
	}
}

func (s *GitHub) build(_ context.Context, b *builder) error {
	if len(s.Repositories) == 0 {
		return nil
	}
	client, err := s.agent(b)
	if err != nil {
		return err
	}
	src, err := github.NewSource(github.Config{
		Client: client, Repositories: s.Repositories, PollInterval: time.Duration(s.PollInterval), Label: s.Label, Logger: b.Logger,
		Shared: func(self source.Actor) bool { return b.policy().Standing(GitHubSource, self) == policy.Listed },
		WantCI: func() bool {
			failure := source.Trigger{Thread: source.Thread{Source: GitHubSource}, Actor: source.Actor{Kind: source.CI}, Scope: source.ScopeCI}
			return b.policy().Gate(failure).Admitted()
		},
	})
	if err != nil {
		return err
	}
	channel, err := delivergithub.NewChannel(delivergithub.ChannelConfig{Client: client})
	if err != nil {
		return err
	}
	b.addSource(src, channel)
	if err := s.Webhook.build(b, src); err != nil {
		return err
	}
	if b.Config.Forge, err = s.forge(b, client); err != nil {
		return err
	}
	for _, name := range s.Repositories {
		b.Config.Repositories = append(b.Config.Repositories, superagent.Repository{Name: name})
	}
	return nil
}

func (s *GitHub) forge(b *builder, client *github.Client) (deliver.Forge, error) {
	cfg := delivergithub.ForgeConfig{Client: client}
	if s.MergeTokenEnv == "" {
		return delivergithub.NewForge(cfg)
	}
	merger, err := s.client(b, "github.merge_token_env", s.MergeTokenEnv)
	if err != nil {
		return nil, err
	}
	return delivergithub.NewMergingForge(cfg, merger)
}

func (s *GitHub) client(b *builder, key, tokenEnv string) (*github.Client, error) {
	token, err := b.secret(key, tokenEnv, "a GitHub token that can write contents, issues and pull requests")
	if err != nil {
		return nil, err
	}
	return s.connect(b, github.ClientConfig{Token: token})
}

// agent returns the connection of the agent's own account.
func (s *GitHub) agent(b *builder) (*github.Client, error) {
	if s.App.ID == 0 {
		return s.client(b, "github.token_env", s.TokenEnv)
	}
	key, pem, err := s.App.privateKey(b)
	if err != nil {
		return nil, err
	}
	client, err := s.connect(b, github.ClientConfig{App: &github.AppConfig{
		ID: s.App.ID, PrivateKey: pem, Repositories: s.Repositories,
		OnToken: func(token string) { b.Config.Secrets.AddUntil(token, time.Now().Add(24*time.Hour)) }, // it works for one hour
	}})
	if f, known := source.FaultOf(err); known {
		return nil, b.file.origin.errorAt(key, strings.TrimPrefix(err.Error(), "github: "), f.Fix)
	}
	return client, err
}

func (s *GitHub) connect(b *builder, cfg github.ClientConfig) (*github.Client, error) {
	cfg.APIURL, cfg.HTTPClient, cfg.Logger = s.APIURL, b.HTTPClient, b.Logger
	cfg.Unpaced = isLoopback(s.APIURL) // a test server has no limits to stay within
	return github.NewClient(cfg)
}

func isLoopback(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return err == nil && ip.IsLoopback()
}
