// Package llm calls a model over chat completions, OpenAI's Responses API or
// Anthropic's Messages API. One [Client] hides the differences between them and
// between providers, and serves both the [Evaluator] in this package and the
// built-in worker.
package llm

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	openai "github.com/sashabaranov/go-openai"

	"github.com/superagent/superagent/source"
)

// Client calls one model. It is safe for concurrent use. It remembers what its
// provider refuses, so share one rather than making many.
type Client struct {
	cfg   Config
	host  string
	name  string // the model and its address, for errors
	http  *http.Client
	extra fields
	price Price

	mu      sync.Mutex
	dialect dialect
	longest int             // the most prompt tokens that the provider has reported
	grown   map[string]int  // the output caps of conversations that had a reply cut off
	refused map[string]bool // the ids of images and signed thinking that the provider won't take
}

// maxRemembered bounds each of a Client's maps. What it forgets costs one more
// refusal or cut-off reply.
const maxRemembered = 4096

// New checks cfg and returns a Client. It sends nothing.
func New(cfg Config) (*Client, error) {
	u, err := cfg.check()
	if err != nil {
		return nil, err
	}
	extra, err := cfg.extraFields()
	if err != nil {
		return nil, err
	}
	host := strings.ToLower(u.Hostname())
	probe := openai.ChatCompletionRequest{Model: cfg.Model, MaxTokens: 1} //nolint:staticcheck // asks whether this model refuses the field
	d := dialect{window: cmp.Or(cfg.ContextTokens, DefaultContextTokens), windowKnown: cfg.ContextTokens != 0, maxOutput: cfg.MaxOutput}
	d.api = cmp.Or(cfg.API, defaultAPI(host, u.Path))
	d.effort = cfg.ReasoningEffort
	d.completionCap = host == openAIHost || openai.NewReasoningValidator().Validate(probe) != nil

	// A listed model at a local address is a hosted one behind a proxy.
	price, listed := ListPrice(cfg.Model)
	if listed || !IsLocal(cfg.BaseURL) {
		price = cmp.Or(price, dearest())
		cfg.Timeout = cmp.Or(cfg.Timeout, DefaultTimeout)
		d.maxOutput = cmp.Or(cfg.MaxOutput, DefaultMaxOutput)
	} else {
		cfg.Timeout = cmp.Or(cfg.Timeout, 2*DefaultTimeout)
	}
	cfg.Headers = maps.Clone(cfg.Headers)
	u.User = nil
	return &Client{
		cfg: cfg, host: host, name: fmt.Sprintf("model %s at %s", cfg.Model, u),
		http: httpClient(cfg.HTTPClient), extra: extra, price: *cmp.Or(cfg.Price, &price),
		dialect: d, grown: map[string]int{}, refused: map[string]bool{},
	}, nil
}

// Model returns the model's name.
func (c *Client) Model() string { return c.cfg.Model }

// Config returns what the Client was made from, key included. Its maps are the
// Client's own, and must not be changed.
func (c *Client) Config() Config { return c.cfg }

// API returns the wire on which the model is called.
func (c *Client) API() API { return c.current().api }

// Price returns the price at which calls are counted.
func (c *Client) Price() Price { return c.price }

// InputTokens returns how large a Request may be: the context window, as far
// as it is known, less the room that is kept for the reply.
func (c *Client) InputTokens() int {
	d := c.current()
	return d.window - d.reserve()
}

// TakesImages reports whether the model reads images. It is true until the
// provider shows otherwise.
func (c *Client) TakesImages() bool { return !c.current().noImages }

// Complete calls the model once. It doesn't retry a failure, but it does repeat
// a request in another form when the provider refuses a part of it.
//
// A failure is a [source.Fault], unless ctx ended. One that is the provider's,
// and not this request's, wraps [eval.ErrOutage]. See also [ErrOverflow] and
// [ErrCutOff]. With an error, the Response still holds whatever was received
// and paid for.
func (c *Client) Complete(ctx context.Context, r Request) (Response, error) {
	t := trial{omit: map[string]bool{}}
	p := c.prepare(r, t)
	for tries := 1; ; tries++ {
		resp, err := c.send(ctx, p)
		if err == nil {
			c.remember(t)
			return resp, nil
		}
		if refused, ok := errors.AsType[*refusal](err); ok && tries < maxAdaptations {
			sent := p.shape()
			c.learn(refused, p, &t)
			p = c.prepare(r, t)
			if p.shape() != sent {
				continue
			}
		}
		if ctx.Err() != nil {
			return resp, fmt.Errorf("%s: %w", c.name, ctx.Err())
		}
		return resp, c.explain(err)
	}
}

// reply is what a wire read of an answer, whole or not.
type reply struct {
	Message
	thinking thinking
	tokens   Tokens
	// begun reports that the provider began to answer, and so may charge.
	begun bool
	// stop is why the reply ended, in the words of chat completions. It is empty
	// if the stream ended first.
	stop   openai.FinishReason
	ollama bool
}

// send makes one HTTP exchange.
func (c *Client) send(ctx context.Context, p prompt) (Response, error) {
	wire := map[API]func(context.Context, prompt) (reply, error){Chat: c.chat, Responses: c.responses, Messages: c.messages}[p.api]
	got, err := wire(ctx, p)
	if !got.begun {
		return Response{}, cmp.Or(err, errEmpty)
	}
	m := got.Message
	m.Role = RoleAssistant
	m.Reasoning.Signed = got.thinking.encode(p.digest)
	whole := mendCalls(m.Calls)

	tokens := got.tokens
	if tokens.Input <= 0 {
		tokens.Input = int64(p.Tokens())
	}
	if tokens.Output <= 0 {
		tokens.Output = int64(m.Tokens())
	}
	resp := Response{Message: m, Usage: c.price.Usage(tokens)}
	resp.Usage.Estimated = tokens != got.tokens

	if err == nil {
		err = c.judge(p, got, whole)
	}
	if err != nil {
		resp.Message.Calls = nil
	}
	return resp, err
}

// mendCalls gives each call an id of its own and arguments, and reports whether
// all of them are whole.
func mendCalls(calls []Call) bool {
	whole := true
	seen := map[string]bool{"": true}
	for i := range calls {
		call := &calls[i]
		call.Arguments = cmp.Or(strings.TrimSpace(call.Arguments), "{}")
		if seen[call.ID] {
			call.ID = "call_" + rand.Text()
		}
		seen[call.ID] = true
		whole = whole && call.Name != "" && json.Valid([]byte(call.Arguments))
	}
	return whole
}

// judge returns why a reply that came without an error is of no use, or nil.
func (c *Client) judge(p prompt, got reply, whole bool) error {
	read := int(got.tokens.Input)
	switch {
	case got.stop == "":
		return outage{errors.New("the answer ended before it was complete")}
	case got.ollama && read > 0 && c.truncated(p.Request, read):
		return source.Permanent(fmt.Errorf("%w: Ollama read %d of about %d tokens and dropped the rest", ErrOverflow, read, p.Tokens()), fixContext)
	case got.stop == stopOverflow:
		return source.Permanent(fmt.Errorf("%w: the reply filled it", ErrOverflow), fixContext)
	case got.stop == openai.FinishReasonLength:
		c.grow(p)
		return &source.Fault{Err: fmt.Errorf("%w at the output limit", ErrCutOff), Fix: "If this keeps happening, raise the model's output limit or lower its reasoning effort."}
	case got.stop == openai.FinishReasonContentFilter:
		return fmt.Errorf("the provider ended the reply early: %s", got.stop)
	case got.stop == "error", got.stop == "insufficient_system_resource":
		return outage{fmt.Errorf("the provider ended the reply early: %s", got.stop)}
	case !whole:
		return fmt.Errorf("%w: a tool call's arguments are not valid JSON", ErrCutOff)
	}
	return nil
}

// CheckTools reports, without a call, a model that is known not to take tools on
// the wire that its Config names.
func (c *Client) CheckTools() error {
	probe := openai.ChatCompletionRequest{Model: c.cfg.Model, Tools: make([]openai.Tool, 1), ReasoningEffort: cmp.Or(c.cfg.ReasoningEffort, effortNone)}
	if c.cfg.API == Chat && openai.NewReasoningValidator().Validate(probe) != nil {
		return c.explain(errNeedsResponses())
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
		Tools:    []Tool{{Name: "ping", Description: "Shows that tools work."}},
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
