package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source"
)

// Model names a service and a model there. Zero values take the defaults of
// [llm.Config], which describes the fields.
type Model struct {
	BaseURL string  `yaml:"base_url"`
	Name    string  `yaml:"name"`
	API     llm.API `yaml:"api"`
	// APIKeyEnv defaults to the provider's usual variable or, for any other
	// host, to [OtherKeyEnv].
	APIKeyEnv       string         `yaml:"api_key_env"`
	ContextTokens   int            `yaml:"context_tokens"`
	MaxOutputTokens int            `yaml:"max_output_tokens"`
	ReasoningEffort string         `yaml:"reasoning_effort"`
	Timeout         Duration       `yaml:"timeout"`
	Extra           map[string]any `yaml:"extra"`
	// In the values of Headers, ${NAME} stands for the secret in that variable.
	Headers map[string]string `yaml:"headers"`
	Price   *Price            `yaml:"price"`
}

// Price is what a model costs. Input and Output are required, and the others
// default to Input.
type Price struct {
	Input      *Rate `yaml:"input"`
	Cached     *Rate `yaml:"cached"`
	CacheWrite *Rate `yaml:"cache_write"`
	Output     *Rate `yaml:"output"`
}

// Rate is a price in dollars per million tokens.
type Rate float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rate) UnmarshalText(text []byte) error {
	v, err := strconv.ParseFloat(strings.TrimPrefix(string(text), "$"), 64)
	if err != nil || v < 0 || math.IsNaN(v) || math.IsInf(v, 0) {
		return source.Permanent(errors.New("not a price"), "Write the dollars that a million tokens cost, such as 4 or 0.2.")
	}
	*r = Rate(v)
	return nil
}

func (p *Price) complete() bool { return p != nil && p.Input != nil && p.Output != nil }

func (p *Price) rates() *llm.Price {
	if !p.complete() {
		return nil
	}
	return &llm.Price{
		Input: float64(*p.Input), Output: float64(*p.Output),
		Cached: float64(*cmp.Or(p.Cached, p.Input)), CacheWrite: float64(*cmp.Or(p.CacheWrite, p.Input)),
	}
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

// resolve checks m, and takes from parent what it leaves out.
func (m *Model) resolve(c *checker, key string, parent Model) {
	m.check(c, key)
	m.BaseURL = cmp.Or(m.BaseURL, parent.BaseURL)
	m.Name = cmp.Or(m.Name, parent.Name)
	m.MaxOutputTokens = cmp.Or(m.MaxOutputTokens, parent.MaxOutputTokens)
	m.Timeout = cmp.Or(m.Timeout, parent.Timeout)
	// Secrets, and what only one provider understands, stay with their host.
	if hostOf(m.BaseURL) == hostOf(parent.BaseURL) {
		m.APIKeyEnv = cmp.Or(m.APIKeyEnv, parent.APIKeyEnv)
		m.ReasoningEffort = cmp.Or(m.ReasoningEffort, parent.ReasoningEffort)
		m.Extra = inherit(m.Extra, parent.Extra)
		m.Headers = inherit(m.Headers, parent.Headers)
	}
	m.APIKeyEnv = cmp.Or(m.APIKeyEnv, usualKeyEnv[hostOf(m.BaseURL)], OtherKeyEnv)
	if m.BaseURL == parent.BaseURL {
		m.API = cmp.Or(m.API, parent.API)
	}
	if m.BaseURL == parent.BaseURL && m.Name == parent.Name {
		m.ContextTokens = cmp.Or(m.ContextTokens, parent.ContextTokens)
		m.Price = cmp.Or(m.Price, parent.Price)
	}
}

// inherit returns the parent's keys with the child's laid over them.
func inherit[V any](child, parent map[string]V) map[string]V {
	if len(parent) == 0 {
		return child
	}
	all := maps.Clone(parent)
	maps.Copy(all, child)
	return all
}

// check looks at the keys that m itself sets.
func (m *Model) check(c *checker, key string) {
	if m.BaseURL != "" {
		c.url(key+".base_url", &m.BaseURL, defaultModel.BaseURL)
	}
	if m.APIKeyEnv != "" {
		c.variable(key+".api_key_env", &m.APIKeyEnv, OtherKeyEnv)
	}
	m.API = llm.API(strings.ToLower(string(m.API)))
	if !slices.Contains([]llm.API{"", llm.Chat, llm.Responses, llm.Messages}, m.API) {
		c.fail(key+".api", shown(string(m.API))+" is not a known API", "Write chat, responses or messages.")
	}
	m.ReasoningEffort = strings.ToLower(m.ReasoningEffort)
	if m.Price != nil && !m.Price.complete() {
		c.fail(key+".price", "a price needs both input and output", "Write them in dollars per million tokens, such as {input: 4, output: 20}.")
	}
	// The client knows which fields and headers it takes.
	if _, err := llm.New(llm.Config{BaseURL: defaultModel.BaseURL, Model: defaultModel.Name, Extra: m.Extra}); err != nil {
		c.fail(key+".extra", err.Error(), "Remove it. The output cap is max_output_tokens.")
	}
	if _, err := llm.New(llm.Config{BaseURL: defaultModel.BaseURL, Model: defaultModel.Name, Headers: m.Headers}); err != nil {
		c.fail(key+".headers", err.Error(), `Write "Name: value" on one line, with no space in the name.`)
	}
	for name, value := range m.Headers {
		if tokenPrefix.MatchString(value) {
			c.fail(key+".headers."+name, "the value holds a secret", "Export the secret, and write ${NAME} with its variable's name in its place.")
		}
	}
}

// Usable reports whether the model's key is set, or it needs none.
func (m Model) Usable(getenv func(string) string) bool {
	return m.APIKeyEnv == OtherKeyEnv || getenv(m.APIKeyEnv) != ""
}

// client returns the one Client for a model, which key overrides.
func (b *builder) client(key string, m Model) (*llm.Client, error) {
	if m.APIKeyEnv == b.file.Model.APIKeyEnv {
		key = "model"
	}
	apiKey, err := b.modelKey(key, m)
	if err != nil {
		return nil, err
	}
	headers, err := b.headers(key, m)
	if err != nil {
		return nil, err
	}
	id := m.id()
	if client := b.clients[id]; client != nil {
		return client, nil
	}
	client, err := llm.New(llm.Config{
		BaseURL: m.BaseURL, Model: m.Name, API: m.API, APIKey: apiKey, APIKeyEnv: m.APIKeyEnv, Headers: headers, HTTPClient: b.HTTPClient,
		ContextTokens: m.ContextTokens, MaxOutput: m.MaxOutputTokens, ReasoningEffort: m.ReasoningEffort,
		Timeout: time.Duration(m.Timeout), Extra: m.Extra, Price: m.Price.rates(),
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	b.clients[id] = client
	return client, nil
}

// id is the same for Models that are set up alike.
func (m Model) id() string {
	rates := m.Price.rates()
	m.Price = nil
	return fmt.Sprintf("%#v %v", m, rates)
}

// modelKey returns a model's key, or "" if it may go without one.
func (b *builder) modelKey(key string, m Model) (string, error) {
	if m.APIKeyEnv == OtherKeyEnv && b.Getenv(OtherKeyEnv) == "" {
		return "", nil
	}
	router, workers := b.file.Eval.Model, b.file.Workers.Model
	shared := router.APIKeyEnv == OtherKeyEnv && workers.APIKeyEnv == OtherKeyEnv && hostOf(router.BaseURL) != hostOf(workers.BaseURL)
	if shared && !llm.IsLocal(router.BaseURL) && !llm.IsLocal(workers.BaseURL) {
		return "", b.file.origin.errorAt("workers.model.api_key_env",
			fmt.Sprintf("the key in %s would go to both %s and %s", OtherKeyEnv, hostOf(router.BaseURL), hostOf(workers.BaseURL)),
			"Give one of them a variable of its own, with api_key_env.")
	}
	return b.secret(key+".api_key_env", m.APIKeyEnv, "your key for "+hostOf(m.BaseURL)+", or choose another model")
}

var variableUse = regexp.MustCompile(`\$\{(\w+)\}`)

// headers returns a model's headers with their secrets put in.
func (b *builder) headers(key string, m Model) (map[string]string, error) {
	headers := maps.Clone(m.Headers)
	for name, value := range m.Headers {
		for _, use := range variableUse.FindAllStringSubmatch(value, -1) {
			secret, err := b.secret(key+".headers."+name, use[1], "the secret for that header")
			if err != nil {
				return nil, err
			}
			headers[name] = strings.ReplaceAll(headers[name], use[0], secret)
		}
	}
	return headers, nil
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
