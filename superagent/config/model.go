package config

import (
	"cmp"
	"context"
	"fmt"

	"github.com/superagent/superagent/eval/llm"
)

// Model names an OpenAI-compatible service and a model there.
type Model struct {
	BaseURL string `yaml:"base_url"`
	Name    string `yaml:"name"`
	// APIKeyEnv defaults to the provider's usual variable or, for any other
	// host, to [OtherKeyEnv].
	APIKeyEnv string `yaml:"api_key_env"`
	// ContextTokens is the model's context window. Zero is llm's default.
	ContextTokens int `yaml:"context_tokens"`
}

// OtherKeyEnv holds the key of a service that has no usual variable. It alone
// may be unset, since a local server needs no key.
const OtherKeyEnv = "SUPERAGENT_API_KEY"

var defaultModel = Model{BaseURL: "https://api.deepseek.com", Name: "deepseek-flash"}

// usualKeyEnv is by host, so that no provider's key goes to another by default.
var usualKeyEnv = map[string]string{
	"api.deepseek.com":  "DEEPSEEK_API_KEY",
	"api.openai.com":    "OPENAI_API_KEY",
	"api.anthropic.com": "ANTHROPIC_API_KEY",
	"openrouter.ai":     "OPENROUTER_API_KEY",
}

// resolve takes from parent what m leaves out. The key is inherited only within
// one host, and the context window only by the same model.
func (m *Model) resolve(c *checker, key string, parent Model) {
	if m.BaseURL == "" {
		m.BaseURL = parent.BaseURL
	} else {
		c.url(key+".base_url", &m.BaseURL, defaultModel.BaseURL)
	}
	m.Name = cmp.Or(m.Name, parent.Name)
	keyEnv := cmp.Or(usualKeyEnv[hostOf(m.BaseURL)], OtherKeyEnv)
	if hostOf(m.BaseURL) == hostOf(parent.BaseURL) {
		keyEnv = cmp.Or(parent.APIKeyEnv, keyEnv)
	}
	if m.APIKeyEnv == "" {
		m.APIKeyEnv = keyEnv
	} else {
		c.variable(key+".api_key_env", &m.APIKeyEnv, OtherKeyEnv)
	}
	if m.BaseURL == parent.BaseURL && m.Name == parent.Name {
		m.ContextTokens = cmp.Or(m.ContextTokens, parent.ContextTokens)
	}
}

// Usable reports whether the model's key is set, or it needs none.
func (m Model) Usable(getenv func(string) string) bool {
	return m.APIKeyEnv == OtherKeyEnv || getenv(m.APIKeyEnv) != ""
}

// client returns the one Client for a model, which key overrides.
func (b *builder) client(key string, m Model) (*llm.Client, error) {
	if client := b.clients[m]; client != nil {
		return client, nil
	}
	if m.APIKeyEnv == b.file.Model.APIKeyEnv {
		key = "model"
	}
	var apiKey string
	if m.APIKeyEnv != OtherKeyEnv || b.Getenv(OtherKeyEnv) != "" {
		var err error
		if apiKey, err = b.secret(key+".api_key_env", m.APIKeyEnv, "your key for "+hostOf(m.BaseURL)+", or choose another model"); err != nil {
			return nil, err
		}
	}
	client, err := llm.New(llm.Config{BaseURL: m.BaseURL, Model: m.Name, APIKey: apiKey, ContextTokens: m.ContextTokens, HTTPClient: b.HTTPClient})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	b.clients[m] = client
	return client, nil
}

// Eval is the eval section.
type Eval struct {
	// Model is the router's. It takes what it leaves out from File.Model.
	Model Model `yaml:"model"`
}

func (s *Eval) check(c *checker) { s.Model.resolve(c, "eval.model", c.file.Model) }

func (s *Eval) build(_ context.Context, b *builder) error {
	if b.Config.Evaluator != nil {
		return nil
	}
	client, err := b.client("eval.model", s.Model)
	if err != nil {
		return err
	}
	b.Config.Evaluator = llm.NewEvaluator(client)
	return nil
}
