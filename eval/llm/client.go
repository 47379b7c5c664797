// Package llm talks to any OpenAI-compatible chat service. One [Client] hides
// the differences between providers, and serves both the [Evaluator] in this
// package and the built-in worker.
package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	openai "github.com/sashabaranov/go-openai"

	"github.com/superagent/superagent/source"
)

// The defaults of a Config.
const (
	DefaultTimeout       = 10 * time.Minute
	DefaultMaxOutput     = 16384
	DefaultContextTokens = 128000
)

// minContext is the smallest context window that is believed, in tokens.
const minContext = 1024

// Config says which model to use. BaseURL and Model are required.
type Config struct {
	// BaseURL is the address under which /chat/completions is served, such as
	// "https://api.deepseek.com" or "http://localhost:11434/v1".
	BaseURL string
	// Model is the provider's name for the model.
	Model string
	// APIKey may be empty, for a local server.
	APIKey string
	// HTTPClient defaults to http.DefaultClient.
	HTTPClient *http.Client
	// Timeout bounds one call. It defaults to DefaultTimeout.
	Timeout time.Duration
	// MaxOutput caps one reply in tokens, reasoning included. It defaults to
	// DefaultMaxOutput, or to a quarter of the context if that is less, and is
	// never more than half of the context.
	MaxOutput int
	// ContextTokens is the model's context window. It defaults to
	// DefaultContextTokens, and shrinks when the provider shows a smaller one.
	ContextTokens int
	// Extra holds more fields for each request's body, such as "temperature",
	// "reasoning_effort" or DeepSeek's "thinking". Values must encode as JSON.
	Extra map[string]any
}

// Client calls one model. It is safe for concurrent use. It remembers what its
// provider refuses, so share one rather than making many.
type Client struct {
	cfg    Config
	name   string // the model and its address, for errors
	extra  map[string]json.RawMessage
	effort string

	mu      sync.Mutex
	dialect dialect
	longest int // the most prompt tokens that the provider has reported
}

// New checks cfg and returns a Client. It sends nothing.
func New(cfg Config) (*Client, error) {
	cfg.BaseURL = strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(cfg.BaseURL), "/"), "/chat/completions")
	cfg.Model, cfg.APIKey = strings.TrimSpace(cfg.Model), strings.TrimSpace(cfg.APIKey)
	u, err := url.Parse(cfg.BaseURL)
	switch {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Host == "", u.RawQuery != "", u.Fragment != "":
		return nil, errors.New("the model's base URL must be an http or https address with no query, such as https://api.deepseek.com")
	case cfg.Model == "":
		return nil, errors.New("the model has no name")
	case strings.ContainsFunc(cfg.APIKey, unicode.IsControl):
		return nil, errors.New("the model's API key holds a line break or another control character")
	case cfg.Timeout < 0, cfg.MaxOutput < 0:
		return nil, errors.New("the model's timeout and output limit can't be negative")
	case cfg.ContextTokens != 0 && cfg.ContextTokens < minContext:
		return nil, fmt.Errorf("the model's context is %d tokens; it must be at least %d", cfg.ContextTokens, minContext)
	}
	cfg.HTTPClient = cmp.Or(cfg.HTTPClient, http.DefaultClient)
	cfg.Timeout = cmp.Or(cfg.Timeout, DefaultTimeout)
	u.User = nil
	c := &Client{cfg: cfg, name: fmt.Sprintf("model %s at %s", cfg.Model, u), extra: map[string]json.RawMessage{}}
	for key, value := range cfg.Extra {
		if slices.Contains([]string{"model", "messages", "tools", "stream", "max_tokens", "max_completion_tokens"}, key) {
			return nil, fmt.Errorf("the model's extra field %q is one that the client sets itself", key)
		}
		if c.extra[key], err = json.Marshal(value); err != nil {
			return nil, fmt.Errorf("the model's extra field %q: %w", key, err)
		}
	}
	c.effort, _ = cfg.Extra["reasoning_effort"].(string)
	probe := openai.ChatCompletionRequest{Model: cfg.Model, MaxTokens: 1} //nolint:staticcheck // asks whether this model refuses the field
	c.dialect = dialect{
		window:        cmp.Or(cfg.ContextTokens, DefaultContextTokens),
		maxOutput:     cfg.MaxOutput,
		completionCap: u.Hostname() == "api.openai.com" || openai.NewReasoningValidator().Validate(probe) != nil,
	}
	return c, nil
}

// Model returns the model's name.
func (c *Client) Model() string { return c.cfg.Model }

// InputTokens returns how large a Request may be: the context window, as far
// as it is known, less the room for the reply.
func (c *Client) InputTokens() int {
	d := c.current()
	return d.window - d.output()
}

// TakesImages reports whether the model reads images. It is true until the
// provider shows otherwise.
func (c *Client) TakesImages() bool { return !c.current().noImages }

// Complete calls the model once. It doesn't retry a failure, but it does repeat
// a request in another form when the provider refuses one of its fields.
//
// A failure is a [source.Fault], unless ctx ended. See also [ErrOverflow] and
// [ErrCutOff]. With an error, the Response still holds whatever was received
// and paid for.
func (c *Client) Complete(ctx context.Context, r Request) (Response, error) {
	call, cancel := context.WithTimeout(ctx, c.cfg.Timeout)
	defer cancel()
	for range maxAdaptations {
		d := c.current()
		resp, err := c.send(call, d, r)
		if err == nil {
			return resp, nil
		}
		if refused, ok := errors.AsType[*refusal](err); ok {
			before, after := c.learn(refused, d)
			if before != after {
				continue
			}
		}
		if ctx.Err() != nil {
			return resp, fmt.Errorf("%s: %w", c.name, ctx.Err())
		}
		return resp, c.explain(err)
	}
	return Response{}, c.explain(errors.New("the provider refused every form of the request"))
}

// CheckTools reports, without a call, a model that is known not to take tools
// through chat completions.
func (c *Client) CheckTools() error {
	if _, err := c.build(c.current(), Request{Tools: []Tool{{Name: "probe"}}}); err != nil {
		return c.explain(err)
	}
	return nil
}

// Ping makes one small call, to show that the address, the key and the model's
// name are right and that the account has credit.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.Complete(ctx, Request{Messages: []Message{{Role: RoleUser, Content: "Reply with the word OK."}}})
	if errors.Is(err, ErrCutOff) {
		return nil
	}
	return err
}

// PingTools makes one small call, to show that the model can call a tool.
// Self-hosted servers often can't until they are told how.
func (c *Client) PingTools(ctx context.Context) error {
	resp, err := c.Complete(ctx, Request{
		Messages: []Message{{Role: RoleUser, Content: "Call the ping tool now."}},
		Tools:    []Tool{{Name: "ping", Description: "Shows that tools work.", Schema: json.RawMessage(`{"type":"object","properties":{}}`)}},
	})
	if err == nil && len(resp.Message.Calls) == 0 {
		return source.Permanent(fmt.Errorf("%s: asked to call a tool, it answered with text", c.name), fixTools)
	}
	return err
}

func (c *Client) current() dialect {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dialect
}

// learn adapts to the refusal of a request that was sent in the dialect sent.
// It returns the form of that request, and the form that it would have now.
func (c *Client) learn(r *refusal, sent dialect) (before, after form) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dialect.adapt(r)
	return sent.form(), c.dialect.form()
}
