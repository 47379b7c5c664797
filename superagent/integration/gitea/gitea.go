// Package gitea is the integration of Gitea and Forgejo.
package gitea

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	delivergitea "github.com/superagent/superagent/deliver/gitea"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/forge/timeline"
	"github.com/superagent/superagent/source/gitea"
	"github.com/superagent/superagent/superagent/integration"
)

const noURL, fixURL = "the server is not named", "Set gitea.url or --gitea-url to its front page, such as https://git.example.com."

var (
	token = integration.Secret{Key: "token_env", Variable: "GITEA_TOKEN", Holds: "a Gitea token with the scopes " + gitea.Scopes}
	hooks = integration.Hooks{Name: gitea.Name, Forge: "Gitea", Listen: "127.0.0.1:8790", Variable: "GITEA_WEBHOOK_SECRET"}
)

// Integration returns Gitea's.
func Integration() integration.Integration {
	return integration.Integration{
		Name: gitea.Name, Forge: "Gitea", Account: login, Init: ask,
		New:  func() integration.Section { return &Section{} },
		Rows: []string{source.ScopeIssues, source.ScopePulls, source.ScopeComments},
		Flags: []integration.Flag{
			{Name: "gitea-url", Usage: "use the Gitea or Forgejo at `URL`", Set: func(s integration.Section, v []string) { s.(*Section).URL = v[0] }},
			{
				Name: "gitea-repo", Usage: "watch the Gitea repository `OWNER/NAME`, with the token in GITEA_TOKEN (may be repeated)", List: true,
				Set: func(s integration.Section, names []string) { s.(*Section).Repositories = names },
			},
			{Name: "gitea-allow", Usage: "let the Gitea account `LOGIN` ask for work (may be repeated)", List: true, Allow: true},
		},
	}
}

// Section is the gitea section.
type Section struct {
	URL      string `yaml:"url"`
	TokenEnv string `yaml:"token_env"`
	// Repositories are "owner/name". A file may give their URLs instead.
	Repositories []string             `yaml:"repositories"`
	PollInterval integration.Duration `yaml:"poll_interval"`
	Label        string               `yaml:"label"`
	Webhook      integration.Webhook  `yaml:"webhook"`
}

// Check implements [integration.Section].
func (s *Section) Check(c integration.Checker) integration.Description {
	if s.URL != "" {
		c.URL("url", &s.URL, "")
	} else if c.Has("") { // flags are also checked by themselves
		c.Fail("url", noURL, fixURL)
	}
	s.URL = strings.TrimSuffix(s.URL, "/api/v1")
	c.Secret(&s.TokenEnv, token)
	hooks.Check(c, &s.Webhook)
	if c.Has("") && len(s.Repositories) == 0 {
		c.Fail("repositories", "no repository is named", "Add repositories: [owner/name], or remove the gitea section.")
	}
	var unique []string
	for i, text := range s.Repositories {
		repo, err := forge.ParseRepo(strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(text, s.URL+"/"), "/"), ".git"))
		if err != nil {
			c.Fail(fmt.Sprintf("repositories[%d]", i), c.Quote(text)+" is not a repository on that server", "Write owner/name, or its URL, one to an item.")
		} else if !slices.ContainsFunc(unique, func(seen string) bool { return strings.EqualFold(seen, repo.String()) }) {
			unique = append(unique, repo.String())
		}
	}
	s.Repositories = unique
	return integration.Description{
		Off: len(unique) == 0, Repositories: s.Repositories, Listen: s.Webhook.Listens(),
		HowToAsk: "mention the agent's account, or start a line with /superagent", FirstRequest: "comment on an issue: /superagent fix this",
	}
}

// login checks a login, and drops its "@".
func login(entry string) (string, error) {
	name := strings.TrimPrefix(entry, "@")
	if !gitea.LoginPattern.MatchString(name) {
		return name, source.Permanent(errors.New("not a Gitea login"), "Name each account by itself, such as [mira-k, oskar9].")
	}
	return name, nil
}

func (s *Section) connect(env integration.Env) (*gitea.Client, error) {
	if s.URL == "" {
		return nil, env.Mistake("url", noURL, fixURL)
	}
	secret, err := env.Secret(token.Key)
	if err != nil {
		return nil, err
	}
	return gitea.NewClient(gitea.ClientConfig{URL: s.URL, Token: secret, HTTPClient: env.HTTPClient})
}

// Build implements [integration.Section].
func (s *Section) Build(env integration.Env) (integration.Adapter, error) {
	client, err := s.connect(env)
	if err != nil {
		return integration.Adapter{}, err
	}
	src, err := gitea.NewSource(client, timeline.Config{
		Repositories: s.Repositories, PollInterval: time.Duration(s.PollInterval), Label: s.Label, Logger: env.Logger,
		Shared: func(self source.Actor) bool { return env.Policy().Standing(gitea.Name, self) == policy.Listed },
	})
	if err != nil {
		return integration.Adapter{}, err
	}
	services, err := hooks.Services(env, s.Webhook, src.Webhook)
	return integration.Adapter{Source: src, Channel: delivergitea.NewChannel(client), Forge: delivergitea.NewForge(client), Services: services}, err
}

// Examine implements [integration.Examiner].
func (s *Section) Examine(ctx context.Context, env integration.Env) []integration.Finding {
	client, err := s.connect(env)
	var self source.Actor
	if err == nil {
		self, err = client.Self(ctx)
	}
	if err != nil {
		return []integration.Finding{{Check: gitea.Name, Err: err}, {Check: "repositories and logins", Needs: gitea.Name}}
	}
	found := integration.Finding{Check: gitea.Name, Detail: "the agent is " + self.String()}
	for _, name := range s.Repositories {
		repo, _ := forge.ParseRepo(name) // Check has
		found.Then = append(found.Then, func(ctx context.Context) []integration.Finding {
			return []integration.Finding{{Check: "repository " + name, Detail: "the token can push, comment and open pull requests", Err: client.Try(ctx, repo)}}
		})
	}
	found.Then = append(found.Then, func(ctx context.Context) []integration.Finding {
		return integration.ExamineLogins(ctx, env, gitea.Name, client)
	})
	return []integration.Finding{found}
}

// ask puts init's questions, if one of the flags has chosen Gitea.
func ask(ctx context.Context, in integration.Interview) error {
	if in.Flag("gitea-url")+in.Flag("gitea-repo")+in.Flag("gitea-allow") == "" {
		return nil
	}
	items := func(answer string) []string {
		return strings.Fields(strings.NewReplacer(",", " ", "@", "").Replace(answer))
	}
	for _, q := range []integration.Question{
		{Text: "What is the address of your Gitea?", Flag: "gitea-url", Take: func(answer string) error {
			in.Set("url", answer)
			in.Set(token.Key, token.Variable)
			in.SetList("repositories", []string{"owner/name"}) // until the next answer, so that the draft loads
			return nil
		}},
		{Text: "Which Gitea repository, as OWNER/NAME?", Flag: "gitea-repo", Take: func(answer string) error {
			in.SetList("repositories", items(answer))
			section, _, err := in.Load()
			if err == nil {
				in.SetList("repositories", section.(*Section).Repositories) // as names
			}
			return err
		}},
		{Text: "Who may ask for work? Give your own Gitea login.", Flag: "gitea-allow", Take: func(answer string) error {
			in.Allow(items(answer))
			return nil
		}},
	} {
		if err := in.Ask(ctx, q); err != nil {
			return err
		}
	}
	return nil
}
