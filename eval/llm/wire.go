package llm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	openai "github.com/sashabaranov/go-openai"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
)

// MaxResponse is the most bytes of one HTTP response that are read.
const MaxResponse = 8 << 20

// build makes the request that go-openai sends, and passes it through the
// checks that go-openai would make.
func (c *Client) build(d dialect, r Request) (openai.ChatCompletionRequest, error) {
	req := openai.ChatCompletionRequest{Model: c.cfg.Model, ReasoningEffort: c.effort}
	switch {
	case d.noCap:
	case d.completionCap:
		req.MaxCompletionTokens = d.output()
	default:
		req.MaxTokens = d.output() //nolint:staticcheck // the only cap that most providers honour
	}
	if r.JSON && !d.noJSON {
		req.ResponseFormat = &openai.ChatCompletionResponseFormat{Type: openai.ChatCompletionResponseFormatTypeJSONObject}
	}
	for _, t := range r.Tools {
		req.Tools = append(req.Tools, openai.Tool{Type: openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: t.Schema}})
	}
	for _, m := range r.Messages {
		out := openai.ChatCompletionMessage{Role: string(m.Role), Content: m.Content, ToolCallID: m.CallID}
		for _, call := range m.Calls {
			out.ToolCalls = append(out.ToolCalls, openai.ToolCall{ID: call.ID, Type: openai.ToolTypeFunction,
				Function: openai.FunctionCall{Name: call.Name, Arguments: call.Arguments}})
		}
		if len(m.Calls) == 0 && strings.TrimSpace(m.Content) == "" {
			out.Content = "(no output)" // go-openai would drop the key, which providers require
		}
		req.Messages = append(req.Messages, out)
	}
	validator := openai.NewReasoningValidator()
	err := validator.Validate(req)
	if errors.Is(err, openai.ErrReasoningToolsRequireResponses) && c.effort == "" {
		req.ReasoningEffort = openai.ReasoningEffortNone // some take tools once they don't reason
		if validator.Validate(req) == nil {
			return req, nil
		}
	}
	if err != nil {
		return req, source.Permanent(err, "Only chat completions are used: change reasoning_effort, or choose another model.")
	}
	return req, nil
}

// send makes one HTTP exchange.
func (c *Client) send(ctx context.Context, d dialect, r Request) (Response, error) {
	req, err := c.build(d, r)
	if err != nil {
		return Response{}, err
	}
	x := &exchange{client: c, dialect: d, messages: r.Messages}
	cfg := openai.DefaultConfig(c.cfg.APIKey)
	cfg.BaseURL, cfg.HTTPClient = c.cfg.BaseURL, x
	completion, err := openai.NewClientWithConfig(cfg).CreateChatCompletion(ctx, req)
	switch {
	case errors.Is(err, openai.ErrChatCompletionInvalidModel):
		return Response{}, source.Permanent(errors.New("it is not a chat model"), "Choose a chat model.")
	case err != nil && x.received:
		return Response{}, notCompletion(err)
	case err != nil:
		return Response{}, err
	}
	return c.read(r, completion, x.reasoning)
}

func notCompletion(err error) error {
	return &source.Fault{Err: fmt.Errorf("the answer is not a chat completion: %w", err), Fix: fixAddress}
}

// read turns a completion into a Response.
func (c *Client) read(r Request, completion openai.ChatCompletionResponse, reasoning Reasoning) (Response, error) {
	var choice openai.ChatCompletionChoice
	if len(completion.Choices) > 0 {
		choice = completion.Choices[0]
	}
	m := Message{Role: RoleAssistant, Content: cmp.Or(choice.Message.Content, choice.Message.Refusal), Reasoning: reasoning}
	whole, seen := true, map[string]bool{"": true}
	for _, tc := range choice.Message.ToolCalls {
		call := Call{ID: tc.ID, Name: tc.Function.Name, Arguments: cmp.Or(strings.TrimSpace(tc.Function.Arguments), "{}")}
		if seen[call.ID] {
			call.ID = "call_" + rand.Text()
		}
		seen[call.ID] = true
		whole = whole && call.Name != "" && json.Valid([]byte(call.Arguments))
		m.Calls = append(m.Calls, call)
	}
	resp := Response{Message: m, Usage: usage(completion.Usage, r, m)}
	var err error
	switch reported := completion.Usage.PromptTokens; {
	case len(completion.Choices) == 0:
		err = errors.New("the answer has no choices")
	case completion.SystemFingerprint == "fp_ollama" && reported > 0 && c.truncated(r, reported):
		err = source.Permanent(fmt.Errorf("%w: Ollama read %d of about %d tokens and dropped the rest", ErrOverflow, reported, r.Tokens()), fixContext)
	case choice.FinishReason == openai.FinishReasonLength:
		err = &source.Fault{Err: fmt.Errorf("%w at the output limit", ErrCutOff), Fix: "If this keeps happening, raise the model's output limit."}
	case !whole:
		err = fmt.Errorf("%w: a tool call's arguments are not valid JSON", ErrCutOff)
	case choice.FinishReason == openai.FinishReasonContentFilter, choice.FinishReason == "error", choice.FinishReason == "insufficient_system_resource":
		err = fmt.Errorf("the provider ended the reply early: %s", choice.FinishReason)
	}
	if err != nil {
		resp.Message.Calls = nil
	}
	return resp, err
}

// usage returns the provider's counts, with estimates for those it left out.
func usage(u openai.Usage, r Request, reply Message) eval.Usage {
	out := eval.Usage{Input: int64(u.PromptTokens), Output: int64(u.CompletionTokens)}
	if out.Input <= 0 {
		out.Input, out.Estimated = int64(r.Tokens()), true
	}
	if out.Output <= 0 {
		out.Output, out.Estimated = int64(reply.Tokens()), true
	}
	if u.PromptTokensDetails != nil {
		out.Cached = min(max(int64(u.PromptTokensDetails.CachedTokens), 0), out.Input)
	}
	return out
}

// exchange is go-openai's HTTP client for one call. It carries the fields that
// go-openai has no place for, in both directions.
type exchange struct {
	client   *Client
	dialect  dialect
	messages []Message

	received  bool
	reasoning Reasoning
}

// Do implements openai.HTTPDoer.
func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	body, err := x.extend(req.Body)
	if err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	resp, err := x.client.cfg.HTTPClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(resp.Body, MaxResponse+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the answer: %w", err)
	case len(answer) > MaxResponse:
		return nil, fmt.Errorf("the answer is over %d MiB", MaxResponse>>20)
	case resp.StatusCode >= http.StatusMultipleChoices:
		return nil, newRefusal(resp.StatusCode, resp.Header, answer)
	}
	if answer, err = x.inspect(resp.Header, answer); err != nil {
		return nil, err
	}
	x.received = true
	replay := *resp
	replay.Body = io.NopCloser(bytes.NewReader(answer))
	return &replay, nil
}

// extend adds the extra fields, and each assistant message's reasoning.
func (x *exchange) extend(r io.Reader) ([]byte, error) {
	var body map[string]json.RawMessage
	var messages []json.RawMessage
	if err := json.NewDecoder(r).Decode(&body); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(body["messages"], &messages); err != nil {
		return nil, err
	}
	for i, m := range x.messages {
		if m.Role != RoleAssistant || x.dialect.noReasoning {
			continue
		}
		if x.dialect.needReasoning && m.Reasoning.Content == nil {
			m.Reasoning.Content = new("")
		}
		var err error
		if messages[i], err = withCallExtras(messages[i], m.Reasoning.Calls); err != nil {
			return nil, err
		}
		m.Reasoning.Calls = nil
		fields, err := json.Marshal(m.Reasoning)
		if err != nil {
			return nil, err
		}
		if string(fields) != "{}" { // join the two objects
			messages[i] = fmt.Appendf(nil, "%s,%s", bytes.TrimSuffix(messages[i], []byte("}")), fields[1:])
		}
	}
	var err error
	if body["messages"], err = json.Marshal(messages); err != nil {
		return nil, err
	}
	maps.Copy(body, x.client.extra)
	return json.Marshal(body)
}

// withCallExtras gives each tool call of an encoded message its extra_content back.
func withCallExtras(message json.RawMessage, extras []json.RawMessage) (json.RawMessage, error) {
	if len(extras) == 0 {
		return message, nil
	}
	var fields map[string]json.RawMessage
	var calls []map[string]json.RawMessage
	err := json.Unmarshal(message, &fields)
	if err != nil || json.Unmarshal(fields["tool_calls"], &calls) != nil || len(calls) != len(extras) {
		return message, err // the calls that they came with are gone
	}
	for i, extra := range extras {
		if present(extra) {
			calls[i]["extra_content"] = extra
		}
	}
	if fields["tool_calls"], err = json.Marshal(calls); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}
