package github

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/integration"
)

const (
	listenKey     = "webhook.listen"
	defaultListen = "127.0.0.1:8788"
)

var webhookSecret = integration.Secret{Key: "webhook.secret_env", Variable: "GITHUB_WEBHOOK_SECRET", Holds: "the webhook's secret, as it is set on GitHub", Secondary: true}

// Webhook is the github.webhook section. It is in use when Listen is set, which
// it is by default in a file that has the section.
type Webhook struct {
	Listen    string `yaml:"listen"`
	SecretEnv string `yaml:"secret_env"`
}

func (s *Webhook) check(c integration.Checker) {
	if *s == (Webhook{}) && !c.Has("webhook") {
		return
	}
	c.Secret(&s.SecretEnv, webhookSecret)
	s.Listen = cmp.Or(s.Listen, defaultListen)
	_, port, _ := net.SplitHostPort(s.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		c.Fail(listenKey, c.Quote(s.Listen)+" is not an address to listen on", "Write host:port, such as "+defaultListen+".")
	}
}

func (s *Webhook) services(env integration.Env, src *github.Source) ([]superagent.Service, error) {
	if s.Listen == "" {
		return nil, nil
	}
	secret, err := env.Secret(webhookSecret.Key)
	if err != nil {
		return nil, err
	}
	hook, err := github.NewWebhook(github.WebhookConfig{Source: src, Secret: secret})
	if err != nil {
		return nil, err
	}
	const name = "github webhook"
	return []superagent.Service{{Name: name, Run: func(ctx context.Context, e *superagent.Engine) error {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Listen)
		if err != nil {
			return &source.Fault{Err: fmt.Errorf("listen for GitHub's webhooks: %w", err), Fix: "Free the port, or change github.webhook.listen; polling goes on meanwhile."}
		}
		e.SetProblem(name, nil)
		return hook.Serve(ctx, l)
	}}}, nil
}
