package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"
)

// API is a wire on which a model is called.
type API string

// The wires.
const (
	// Chat is OpenAI's chat completions, which nearly every service speaks.
	Chat API = "chat"
	// Responses is OpenAI's Responses API.
	Responses API = "responses"
	// Messages is Anthropic's Messages API.
	Messages API = "messages"
)

// paths holds where each wire is served under a base URL.
var paths = map[API]string{Chat: "/chat/completions", Responses: "/responses", Messages: "/messages"}

// The defaults of a Config.
const (
	DefaultTimeout       = 5 * time.Minute
	DefaultMaxOutput     = 64000
	DefaultContextTokens = 128000
)

// minContext is the smallest context window that is believed, in tokens.
const minContext = 1024

// Config says which model to use. BaseURL and Model are required.
type Config struct {
	// BaseURL is the service's address, such as "https://api.deepseek.com" or
	// "http://localhost:11434/v1". For Messages it may end in /v1 or not.
	BaseURL string
	// Model is the provider's name for the model.
	Model string
	// API defaults to Responses at OpenAI, Messages at Anthropic and Chat
	// elsewhere. A default of Chat gives way to Responses if the model needs that.
	API API
	// APIKey may be empty, for a local server.
	APIKey string
	// APIKeyEnv names the variable that APIKey came from. Only errors use it.
	APIKeyEnv string
	// Headers are added to each request, and replace the Client's own.
	Headers map[string]string
	// HTTPClient defaults to one that pings a silent HTTP/2 connection, and gives
	// it up after half a minute. A redirect to another host is never followed.
	HTTPClient *http.Client
	// Timeout is how long the provider may stay silent, before a reply or within
	// it. It defaults to DefaultTimeout, and to twice that for a local model.
	Timeout time.Duration
	// MaxOutput caps one reply in tokens, reasoning included. It defaults to
	// DefaultMaxOutput. For a local model the default is 16,384, or a quarter of
	// the context if that is less. The cap doubles for a conversation whose reply
	// it cut off, and shrinks to what the provider and the context allow.
	MaxOutput int
	// ContextTokens is the model's context window. It defaults to
	// DefaultContextTokens, and shrinks when the provider shows a smaller one.
	ContextTokens int
	// ReasoningEffort is the provider's word, such as "low" or "high". It
	// defaults to the provider's own default.
	ReasoningEffort string
	// Extra holds more fields for each request's body, such as "temperature" or
	// DeepSeek's "thinking". Values must encode as JSON. An object is merged with
	// one that the Client sends under the same name.
	Extra map[string]any
	// Price defaults to the model's [ListPrice]. Without one, a local model is
	// free, and any other costs as much as the dearest in the list.
	Price *Price
}

// ownFields are the fields of a request's body that Extra may not set.
var ownFields = []string{"model", "messages", "input", "system", "tools", "stream", "max_tokens", "max_completion_tokens", "max_output_tokens"}

// check trims the Config's strings, refuses what can't work, and returns the
// parsed BaseURL. A BaseURL that names a wire's endpoint chooses that wire.
func (cfg *Config) check() (*url.URL, error) {
	cfg.Model = strings.TrimSpace(cfg.Model)
	cfg.APIKey = strings.TrimSpace(cfg.APIKey)
	cfg.BaseURL = strings.TrimRight(strings.TrimSpace(cfg.BaseURL), "/")
	for api, path := range paths {
		if base, ok := strings.CutSuffix(cfg.BaseURL, path); ok {
			cfg.BaseURL = base
			cfg.API = cmp.Or(cfg.API, api)
			break
		}
	}
	u, err := url.Parse(cfg.BaseURL)
	switch {
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Host == "", u.RawQuery != "", u.Fragment != "":
		return nil, errors.New("the model's base URL must be an http or https address with no query, such as https://api.deepseek.com")
	case cfg.Model == "":
		return nil, errors.New("the model has no name")
	case cfg.API != "" && paths[cfg.API] == "":
		return nil, fmt.Errorf("the model's API is %q; it must be %s, %s or %s", cfg.API, Chat, Responses, Messages)
	case strings.ContainsFunc(cfg.APIKey, unicode.IsControl):
		return nil, errors.New("the model's API key holds a line break or another control character")
	case cfg.Timeout < 0, cfg.MaxOutput < 0:
		return nil, errors.New("the model's timeout and output limit can't be negative")
	case cfg.ContextTokens != 0 && cfg.ContextTokens < minContext:
		return nil, fmt.Errorf("the model's context is %d tokens; it must be at least %d", cfg.ContextTokens, minContext)
	case cfg.Price != nil && !cfg.Price.valid():
		return nil, errors.New("the model's prices must be numbers of dollars, and not negative")
	}
	for name, value := range cfg.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("the model's header %q holds a character that HTTP doesn't allow", name)
		}
	}
	return u, nil
}

// extraFields encodes Extra. Its reasoning_effort becomes ReasoningEffort, which
// each wire sends in its own way.
func (cfg *Config) extraFields() (fields, error) {
	extra := fields{}
	for key, value := range cfg.Extra {
		if slices.Contains(ownFields, key) {
			return nil, fmt.Errorf("the model's extra field %q is one that the client sets itself", key)
		}
		if effort, ok := value.(string); ok && key == "reasoning_effort" {
			cfg.ReasoningEffort = cmp.Or(cfg.ReasoningEffort, effort)
			continue
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("the model's extra field %q: %w", key, err)
		}
		extra[key] = encoded
	}
	return extra, nil
}

const (
	openAIHost    = "api.openai.com"
	anthropicHost = "api.anthropic.com"
)

func defaultAPI(host, path string) API {
	switch {
	case host == openAIHost, strings.HasSuffix(host, "."+openAIHost):
		return Responses
	case host == anthropicHost, strings.HasSuffix(strings.TrimSuffix(path, "/v1"), "/anthropic"):
		return Messages
	}
	return Chat
}

// IsLocal reports whether a base URL is on this machine or a private network,
// going by its host's name or address alone.
func IsLocal(baseURL string) bool {
	u, err := url.Parse(baseURL)
	if err != nil {
		return false
	}
	host := strings.ToLower(u.Hostname())
	if ip, err := netip.ParseAddr(host); err == nil {
		shared := netip.MustParsePrefix("100.64.0.0/10") // as Tailscale uses
		return !ip.IsGlobalUnicast() || ip.IsPrivate() || shared.Contains(ip)
	}
	private := []string{".localhost", ".local", ".internal", ".lan", ".home.arpa", ".svc", ".ts.net"}
	return !strings.Contains(host, ".") || slices.ContainsFunc(private, func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}
