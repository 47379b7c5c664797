package config

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/superagent"
)

const defaultWebhookListen = "127.0.0.1:8788"

// GitHubWebhook is the github.webhook section. It is in use when Listen is set,
// which it is by default in a file that has the section.
type GitHubWebhook struct {
	Listen    string `yaml:"listen"`
	SecretEnv string `yaml:"secret_env"`
}

func (s *GitHubWebhook) check(c *checker) {
	if *s == (GitHubWebhook{}) && !c.has("github.webhook") {
		return
	}
	c.variable("github.webhook.secret_env", &s.SecretEnv, "GITHUB_WEBHOOK_SECRET")
	s.Listen = cmp.Or(s.Listen, defaultWebhookListen)
	_, port, _ := net.SplitHostPort(s.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		c.fail("github.webhook.listen", shown(s.Listen)+" is not an address to listen on", "Write host:port, such as "+defaultWebhookListen+".")
	}
}

func (s *GitHubWebhook) build(b *builder, src *github.Source) error {
	if s.Listen == "" {
		return nil
	}
	secret, err := b.secret("github.webhook.secret_env", s.SecretEnv, "the webhook's secret, as it is set on GitHub")
	if err != nil {
		return err
	}
	hook, err := github.NewWebhook(github.WebhookConfig{Source: src, Secret: secret})
	if err != nil {
		return err
	}
	const name = "github webhook"
	b.Config.Services = append(b.Config.Services, superagent.Service{Name: name, Run: func(ctx context.Context, e *superagent.Engine) error {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Listen)
		if err != nil {
			return &source.Fault{Err: fmt.Errorf("listen for GitHub's webhooks: %w", err), Fix: "Free the port, or change github.webhook.listen; polling goes on meanwhile."}
		}
		e.SetProblem(name, nil)
		return hook.Serve(ctx, l)
	}})
	return nil
}
