package github

import (
	"errors"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/forge"
)

// WebhookConfig configures a [Webhook]. Both fields are required.
type WebhookConfig struct {
	Source *Source
	// Secret is the one that GitHub signs deliveries with.
	Secret string
}

// Webhook is the http.Handler that passes GitHub's deliveries to a running [Source].
type Webhook = forge.Webhook

// NewWebhook checks cfg and returns a Webhook.
func NewWebhook(cfg WebhookConfig) (*Webhook, error) {
	if cfg.Source == nil || cfg.Secret == "" {
		return nil, errors.New("github: WebhookConfig.Source and WebhookConfig.Secret are required")
	}
	s := cfg.Source
	return forge.NewWebhook(forge.WebhookConfig{
		Watcher: s.watcher, Service: service, EventHeader: gh.EventTypeHeader, Secret: cfg.Secret, Parse: s.readDelivery, Logger: s.log,
	})
}

func (s *Source) readDelivery(event string, payload []byte) (forge.Delivery, error) {
	if complete[event] == nil {
		return forge.Delivery{}, nil
	}
	d, err := parseDelivery(event, payload)
	if err != nil {
		return forge.Delivery{}, err
	}
	interpret := func(repo Repo, start time.Time) forge.Effect {
		return s.interpret(d, repo, start, *s.client.self.Load())
	}
	return forge.Delivery{Repository: d.Repository.FullName, Interpret: interpret}, nil
}
