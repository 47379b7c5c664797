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
	"strconv"
	"strings"
	"time"

	openai "github.com/sashabaranov/go-openai"

	"github.com/superagent/superagent/source"
)

// Errors that callers branch on.
var (
	// ErrOverflow means that the Request doesn't fit the model's context. Only
	// a shorter one will do.
	ErrOverflow = errors.New("the conversation doesn't fit the model's context")
	// ErrCutOff means that the reply reached the output limit, or that a tool
	// call's arguments are not whole. Such a reply carries no Calls.
	ErrCutOff = errors.New("the reply was cut off")
)

const (
	fixAddress = "Check the model's base URL, which often ends in /v1, and that the service is running."
	fixContext = "Give the model a larger context (for Ollama, set OLLAMA_CONTEXT_LENGTH), or choose one that has it."
	fixTools   = "Choose a model that calls tools. vLLM needs --enable-auto-tool-choice and --tool-call-parser; llama.cpp needs --jinja."

	maxRetryAfter = time.Hour
)

// refusal is an error that a provider sent.
type refusal struct {
	status  int
	message string
	text    string // the whole error in lower case, with its type and code
	after   time.Duration
}

func (r *refusal) Error() string { return fmt.Sprintf("HTTP %d: %s", r.status, r.message) }

func (r *refusal) mentions(words ...string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(r.text, w) })
}

func (r *refusal) overflow() bool {
	return r.status == http.StatusRequestEntityTooLarge || r.status != http.StatusTooManyRequests &&
		r.mentions("context_length_exceeded", "maximum context length", "exceed_context_size_error", "prompt is too long", "exceeds the context window")
}

// newRefusal reads an error's body: {"error": {…}}, {"error": "…"}, the bare
// object, or plain text. Inside HTTP 200, the error's code stands for the status.
func newRefusal(status int, header http.Header, body []byte) *refusal {
	var outer struct{ Error json.RawMessage }
	if json.Unmarshal(body, &outer) == nil && present(outer.Error) {
		body = outer.Error
	}
	r := &refusal{status: status, text: strings.ToLower(string(body)), after: retryAfter(header)}
	var api openai.APIError
	if json.Unmarshal(body, &api) != nil && json.Unmarshal(body, &api.Message) != nil {
		api.Message = string(body)
	}
	if code, ok := api.Code.(int); ok && status == http.StatusOK && code >= 400 && code < 600 {
		r.status = code
	}
	r.message = cmp.Or(strings.TrimSpace(api.Message), http.StatusText(status))
	return r
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(at), 0), maxRetryAfter)
	}
	return 0
}

// explain turns any failure into a Fault that names the model.
func (c *Client) explain(err error) error {
	f, known := source.FaultOf(err)
	r, refused := errors.AsType[*refusal](err)
	transport, unreachable := errors.AsType[*url.Error](err)
	switch {
	case known:
	case refused:
		r.message = c.line(r.message)
		f = r.fault()
	case errors.Is(err, context.DeadlineExceeded):
		f.Err, f.Fix = fmt.Errorf("no answer within %s", c.cfg.Timeout), "If the model is just slow, raise its timeout."
	case unreachable:
		f.Err, f.Fix = fmt.Errorf("can't be reached: %w", transport.Err), fixAddress
	}
	f.Err = fmt.Errorf("%s: %w", c.name, f.Err)
	return &f
}

// line makes a provider's text one short line that doesn't hold the API key.
func (c *Client) line(s string) string {
	const shortestKey = 8 // local servers take placeholders such as "x"
	if len(c.cfg.APIKey) >= shortestKey {
		s = strings.ReplaceAll(s, c.cfg.APIKey, "[key]")
	}
	return strings.TrimSuffix(source.Clip(strings.Join(strings.Fields(source.Visible(s)), " "), 400), ".")
}

func (r *refusal) fault() source.Fault {
	f := source.Fault{Err: r, Permanent: true}
	switch {
	case r.overflow():
		f.Err, f.Fix = fmt.Errorf("%w: %w", ErrOverflow, r), fixContext
	case r.status == http.StatusPaymentRequired, r.mentions("insufficient_quota"):
		f.Fix = "Add credit to the account that the model's API key belongs to."
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden:
		f.Fix = "Check that the model's API key is set, is valid and may use this model."
	case r.mentions("--jinja", "--enable-auto-tool-choice", "does not support tools"):
		f.Fix = fixTools
	case r.status == http.StatusNotFound, r.status == http.StatusMethodNotAllowed:
		f.Fix = "Check the model's name and its base URL, which often ends in /v1."
	case r.status == http.StatusOK, r.status >= 500,
		r.status == http.StatusRequestTimeout, r.status == http.StatusConflict, r.status == http.StatusTooManyRequests:
		f.Permanent, f.RetryAfter = false, r.after
	default:
		f.Fix = "Check the model's name and extra fields against the provider's message."
	}
	return f
}
