package integration

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/superagent"
)

const (
	listenKey        = "webhook.listen"
	webhookSecretKey = "webhook.secret_env"
)

// Webhook is the "webhook" key of a forge's section. It is in use when Listen is
// set, which it is by default in a file that has the key.
type Webhook struct {
	Listen    string `yaml:"listen"`
	SecretEnv string `yaml:"secret_env"`
}

// Listens returns a Description's Listen.
func (w Webhook) Listens() map[string]string { return map[string]string{listenKey: w.Listen} }

// Hooks describes how one forge's [Webhook] is set up.
type Hooks struct {
	// Name and Forge are the Integration's.
	Name, Forge string
	// Listen and Variable are the defaults of the two keys.
	Listen, Variable string
}

// Check fills in w's defaults, and reports its mistakes.
func (h Hooks) Check(c Checker, w *Webhook) {
	if *w == (Webhook{}) && !c.Has("webhook") {
		return
	}
	c.Secret(&w.SecretEnv, Secret{Key: webhookSecretKey, Variable: h.Variable, Holds: "the webhook's secret, as it is set on " + h.Forge, Secondary: true})
	w.Listen = cmp.Or(w.Listen, h.Listen)
	_, port, _ := net.SplitHostPort(w.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		c.Fail(listenKey, c.Quote(w.Listen)+" is not an address to listen on", "Write host:port, such as "+h.Listen+".")
	}
}

// Services returns the one that takes deliveries, if w is in use.
func (h Hooks) Services(env Env, w Webhook, build func(secret string) (*forge.Webhook, error)) ([]superagent.Service, error) {
	if w.Listen == "" {
		return nil, nil
	}
	secret, err := env.Secret(webhookSecretKey)
	if err != nil {
		return nil, err
	}
	hook, err := build(secret)
	if err != nil {
		return nil, err
	}
	name := h.Name + " webhook"
	return []superagent.Service{{Name: name, Run: func(ctx context.Context, e *superagent.Engine) error {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", w.Listen)
		if err != nil {
			return &source.Fault{
				Err: fmt.Errorf("listen for %s's webhooks: %w", h.Forge, err),
				Fix: "Free the port, or change " + h.Name + "." + listenKey + "; polling goes on meanwhile.",
			}
		}
		e.SetProblem(name, nil)
		return hook.Serve(ctx, l)
	}}}, nil
}
