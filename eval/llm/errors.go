package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	openai "github.com/sashabaranov/go-openai"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
)

// Errors that callers branch on.
var (
	// ErrOverflow means that the Request doesn't fit the model's context. Only
	// a shorter one will do.
	ErrOverflow = errors.New("the conversation doesn't fit the model's context")
	// ErrCutOff means that the reply reached the output limit, or that a tool
	// call's arguments are not whole. Such a reply carries no Calls. After the
	// limit, the conversation's next call has more room.
	ErrCutOff = errors.New("the reply was cut off")
)

const (
	fixAddress = "Check the model's base URL, which often ends in /v1, and that the service is running."
	fixContext = "Give the model a larger context (for Ollama, set OLLAMA_CONTEXT_LENGTH), or choose one that has it."
	fixTools   = "Choose a model that calls tools. vLLM needs --enable-auto-tool-choice and --tool-call-parser; llama.cpp needs --jinja."

	maxRetryAfter = time.Hour
)

// outage marks an error as an [eval.ErrOutage], and adds no words to it.
type outage struct{ error }

func (o outage) Unwrap() []error { return []error{o.error, eval.ErrOutage} }

var errEmpty error = outage{errors.New("the answer has no choices and no output")}

func silence(format string, patience time.Duration) error {
	return &source.Fault{Err: outage{fmt.Errorf(format, patience)}, Fix: "If the model is just slow, raise its timeout."}
}

func unreachable(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // the URL may hold a login
	}
	return &source.Fault{Err: outage{fmt.Errorf("can't be reached: %w", err)}, Fix: fixAddress}
}

func notAnswer(err error) error {
	return &source.Fault{Err: outage{fmt.Errorf("the answer is not a model's: %w", err)}, Fix: fixAddress}
}

// refusal is an error that a provider sent.
type refusal struct {
	status  int
	message string
	text    string // the whole error in lower case, with its type and code
	after   time.Duration
}

// errNeedsResponses is what OpenAI would answer, where go-openai knows that first.
func errNeedsResponses() *refusal {
	const message = "on chat completions this model takes no tools while it reasons; use /v1/responses"
	return &refusal{status: http.StatusBadRequest, message: message, text: message}
}

func (r *refusal) Error() string {
	if r.status == http.StatusOK {
		return "the provider failed: " + r.message
	}
	return fmt.Sprintf("HTTP %d: %s", r.status, r.message)
}

func (r *refusal) mentions(words ...string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(r.text, w) })
}

func (r *refusal) overflow() bool {
	if r.status == http.StatusTooManyRequests { // one request is above the account's tokens per minute
		return r.mentions("request too large")
	}
	return r.status == http.StatusRequestEntityTooLarge || r.mentions("context_length_exceeded", "maximum context length",
		"exceed_context_size_error", "prompt is too long", "exceeds the context window", "exceed context limit")
}

func (r *refusal) needsResponses() bool {
	return r.mentions("v1/responses") && r.mentions("tools", "only supported")
}

var (
	textOnlyModel = regexp.MustCompile("(not|n't) support (for )?(image|vision|multimodal)|(image|vision)( inputs?)? (is|are) not supported|" +
		"support image input|not a multimodal model|required for image input|unknown variant `image|only supported by certain models")
	unknownModel = regexp.MustCompile(`model_not_found|model not exist|not a valid model|(invalid|unknown) model|supported api model names|model \S+ (does not exist|not found)`)
)

func (r *refusal) textOnly() bool {
	return textOnlyModel.MatchString(r.text) && !r.mentions("format")
}

// newRefusal reads an error's body: {"error": {…}}, {"error": "…"}, the bare
// object, or plain text. Inside HTTP 200, the error's code or type stands for
// the status.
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
	code, _ := api.Code.(int)
	switch {
	case status != http.StatusOK:
	case code >= 400 && code < 600:
		r.status = code
	case r.mentions("invalid_request_error", "invalid_prompt", "invalid_image"):
		r.status = http.StatusBadRequest
	}
	r.message = cmp.Or(strings.TrimSpace(api.Message), http.StatusText(status))
	return r
}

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
	f, _ := source.FaultOf(err)
	if r, ok := errors.AsType[*refusal](err); ok {
		r.message = c.line(r.message)
		f = c.fault(r)
	}
	f.Err = fmt.Errorf("%s: %w", c.name, f.Err)
	return &f
}

// line makes a provider's text one short line that holds no key and no header.
func (c *Client) line(s string) string {
	const shortestKey = 8 // local servers take placeholders such as "x"
	for _, secret := range append(slices.Collect(maps.Values(c.cfg.Headers)), c.cfg.APIKey) {
		secret = strings.TrimPrefix(secret, "Bearer ")
		if len(secret) >= shortestKey {
			s = strings.ReplaceAll(s, secret, "[key]")
		}
	}
	return strings.TrimSuffix(source.Clip(strings.Join(strings.Fields(source.Visible(s)), " "), 400), ".")
}

// fault says whose a refusal is, whether it may pass, and what to do about it.
func (c *Client) fault(r *refusal) source.Fault {
	ofRequest := func(err error, fix string) source.Fault { return source.Fault{Err: err, Permanent: true, Fix: fix} }
	ofSetUp := func(fix string) source.Fault { return ofRequest(outage{r}, fix) }
	switch {
	case r.overflow():
		return ofRequest(fmt.Errorf("%w: %w", ErrOverflow, r), fixContext)
	case r.status == http.StatusPaymentRequired, r.mentions("insufficient_quota", "billing_error", "billing_hard_limit", "credit balance", "api usage limits"):
		return ofSetUp("Add credit to the account that the model's API key belongs to.")
	case r.status == http.StatusForbidden && r.mentions("flagged", "moderation"):
		return ofRequest(r, "The provider's filter refused the text. Reword the request, or choose another model.")
	case r.status == http.StatusUnauthorized, r.status == http.StatusForbidden, r.mentions("api key not valid", "valid api key", "incorrect api key"):
		return ofSetUp("Check that " + cmp.Or(c.cfg.APIKeyEnv, "the model's API key") + " is set, is valid and may use this model.")
	case r.mentions("--jinja", "--enable-auto-tool-choice", "does not support tools", "support tool use"):
		return ofSetUp(fixTools)
	case r.needsResponses():
		return ofSetUp("Set the model's api to responses.")
	case unknownModel.MatchString(r.text):
		return ofSetUp("Check the model's name.")
	case r.status == http.StatusNotFound, r.status == http.StatusMethodNotAllowed, r.status/100 == 3:
		return ofSetUp(fmt.Sprintf("Check the model's name, its base URL, which often ends in /v1, and its api, which is %s.", c.API()))
	case r.status == http.StatusOK, r.status >= 500,
		r.status == http.StatusRequestTimeout, r.status == http.StatusConflict, r.status == http.StatusTooManyRequests:
		return source.Fault{Err: outage{r}, RetryAfter: r.after}
	}
	return ofRequest(r, "Check the model's name, reasoning effort and extra fields against the provider's message.")
}
