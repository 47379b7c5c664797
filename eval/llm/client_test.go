package llm_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T, model llmtest.Config, cfg llm.Config) (*llmtest.Server, *llm.Client) {
	t.Helper()
	s := must(llmtest.Start(model))
	t.Cleanup(s.Close)
	if cfg.BaseURL = s.URL; cfg.Model == "" {
		cfg.Model = "m"
	}
	return s, must(llm.New(cfg))
}

// canned returns a client of a server that always gives one answer.
func canned(t *testing.T, status int, body string) *llm.Client {
	t.Helper()
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(s.Close)
	return must(llm.New(llm.Config{BaseURL: s.URL, Model: "m", APIKey: "sk-very-secret"}))
}

func ask(text string) llm.Request {
	return llm.Request{Messages: []llm.Message{{Role: llm.RoleSystem, Content: "Answer in JSON."}, {Role: llm.RoleUser, Content: text}}}
}

// long is a text that every provider's cache takes.
var long = strings.Repeat("word ", 2000)

var tools = []llm.Tool{{Name: "shell", Schema: json.RawMessage(`{"type":"object"}`)}}

func TestEveryProviderTakesAToolRoundTrip(t *testing.T) {
	for _, p := range llmtest.Providers() {
		t.Run(string(p), func(t *testing.T) {
			call := llmtest.Shell("true")
			call.Reasoning = "hmm"
			s, c := start(t, llmtest.Config{Provider: p, Script: llmtest.Sequence(call, llmtest.Text("done"))}, llm.Config{})
			req := ask(long)
			req.Tools = tools
			first := must(c.Complete(t.Context(), req))
			req.Messages = append(req.Messages, first.Message, llm.Message{Role: llm.RoleTool, CallID: first.Message.Calls[0].ID})
			second := must(c.Complete(t.Context(), req))
			if second.Message.Content != "done" || second.Usage.Estimated || second.Usage.Input == 0 {
				t.Errorf("got %+v", second)
			}
			if cached := p == llmtest.DeepSeek || p == llmtest.OpenAI || p == llmtest.OpenRouter; cached != (second.Usage.Cached > 0) {
				t.Errorf("cached = %d", second.Usage.Cached)
			}
			last := s.Requests()[s.Count()-1]
			sent := last.Messages[2].Fields
			if p != llmtest.OpenAI && p != llmtest.Anthropic && string(sent["reasoning"])+string(sent["reasoning_content"]) != `"hmm"` {
				t.Errorf("the reasoning went back as %s", sent)
			}
			if last.Fields["tool_choice"] != nil || (last.Fields["max_tokens"] == nil) != (p == llmtest.OpenAI) {
				t.Errorf("fields: %s", last.Fields)
			}
			// An unknown OpenAI name costs one refusal, which is remembered.
			if n := len(s.Refusals()); n > 1 || n == 1 && p != llmtest.OpenAI {
				t.Errorf("refusals: %q", s.Refusals())
			}
		})
	}
}

func TestFaults(t *testing.T) {
	for _, tt := range []struct {
		name      string
		status    int
		body      string
		permanent bool
		is        error
		says      string
	}{
		{"bad key", 401, `{"error":{"message":"Wrong key sk-very-secret"}}`, true, eval.ErrOutage, "Wrong key [key]. Check that the model's API key"},
		{"no credit", 402, `{"error":{"message":"Insufficient Balance"}}`, true, eval.ErrOutage, "Add credit"},
		{"no quota", 429, `{"error":{"message":"x","code":"insufficient_quota"}}`, true, eval.ErrOutage, "Add credit"},
		{"unknown model", 404, `{"error":"model 'm' not found"}`, true, eval.ErrOutage, "model 'm' not found. Check the model's name"},
		{"no credit at Anthropic", 400, `{"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, true, eval.ErrOutage, "Add credit"},
		{"unknown at DeepSeek", 400, `{"error":{"message":"Model Not Exist"}}`, true, eval.ErrOutage, "Check the model's name."},
		{"unknown at OpenRouter", 400, `{"error":{"message":"m is not a valid model ID","code":400}}`, true, eval.ErrOutage, "Check the model's name."},
		{"a bad field", 400, `{"error":{"message":"top_k is unknown"}}`, true, nil, "extra fields"},
		{"moderation", 403, `{"error":{"message":"Your input was flagged"}}`, true, nil, "Reword"},
		{"above the tokens per minute", 429, `{"error":{"message":"Request too large for m on tokens per min"}}`, true, llm.ErrOverflow, "doesn't fit"},
		{"no tools", 500, `{"error":{"message":"tools param requires --jinja flag"}}`, true, eval.ErrOutage, "calls tools"},
		{"bare error", 400, `{"object":"error","message":"This model's maximum context length is 8192 tokens"}`, true, llm.ErrOverflow, "larger context"},
		{"gateway", 502, "<html>\n<b>Bad gateway</b>", false, eval.ErrOutage, "HTTP 502: <html> <b>Bad"},
		{"error in 200", 200, `{"error":{"message":"upstream","code":502}}`, false, eval.ErrOutage, "HTTP 502: upstream"},
		{"no credit in 200", 200, `{"error":{"message":"pay","code":402}}`, true, eval.ErrOutage, "Add credit"},
		{"error in a choice", 200, `{"choices":[{"error":{"message":"upstream"},"message":{"content":"ha"}}]}`, false, eval.ErrOutage, "upstream"},
		{"no choices", 200, `{"choices":[]}`, false, eval.ErrOutage, "no choices"},
		{"a web page", 200, `<html>`, false, eval.ErrOutage, "base URL"},
		{"length", 200, `{"choices":[{"finish_reason":"length","message":{}}]}`, false, llm.ErrCutOff, "output limit"},
		{"broken arguments", 200, `{"choices":[{"message":{"tool_calls":[{"function":{"name":"x","arguments":"{\"a"}}]}}]}`, false, llm.ErrCutOff, "not valid JSON"},
		{"huge", 200, strings.Repeat(" ", llm.MaxResponse+1), false, nil, "over 8 MiB"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			resp, err := canned(t, tt.status, tt.body).Complete(t.Context(), ask("hi"))
			f, ok := source.FaultOf(err)
			if !ok || f.Permanent != tt.permanent || tt.is != nil && !errors.Is(err, tt.is) || !strings.Contains(source.Explain(err), tt.says) {
				t.Errorf("got %+v", f)
			}
			if errors.Is(err, eval.ErrOutage) && !errors.Is(tt.is, eval.ErrOutage) {
				t.Errorf("one request's failure counts as an outage: %v", err)
			}
			if len(resp.Message.Calls) > 0 {
				t.Errorf("a failure carries calls: %+v", resp)
			}
		})
	}
}

func TestSloppyAnswerIsRepaired(t *testing.T) {
	c := canned(t, 200, `{"error":null,"choices":[{"message":{"content":null,"reasoning_details":null,"tool_calls":[
		{"function":{"name":"a","arguments":""}},{"id":"x","function":{"name":"b"}},{"id":"x","function":{"name":"c"}}]}}]}`)
	resp := must(c.Complete(t.Context(), ask("hi")))
	ids := map[string]bool{"": true}
	for _, call := range resp.Message.Calls {
		if ids[call.ID] || call.Arguments != "{}" {
			t.Errorf("call %+v", call)
		}
		ids[call.ID] = true
	}
	if u := resp.Usage; len(ids) != 4 || !u.Estimated || u.Input == 0 || u.Output == 0 {
		t.Errorf("got %+v", resp)
	}
}

func TestTransportFailures(t *testing.T) {
	s, c := start(t, llmtest.Config{Script: llmtest.Always(llmtest.RateLimited(7 * time.Second))}, llm.Config{})
	if f, _ := source.FaultOf(c.Ping(t.Context())); f.Permanent || f.RetryAfter != 7*time.Second {
		t.Errorf("rate limit: %+v", f)
	}
	s.SetScript(llmtest.Always(llmtest.Text("late").After(time.Hour)))
	hasty := must(llm.New(llm.Config{BaseURL: s.URL, Model: "m", Timeout: time.Millisecond}))
	if err := hasty.Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "no answer within 1ms") {
		t.Errorf("timeout: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := c.Ping(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	s.SetScript(llmtest.Always(llmtest.Reply{Drop: true}))
	err := c.Ping(t.Context())
	if want := "model m at " + s.URL + ": can't be reached"; err == nil || source.IsPermanent(err) || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("dropped: %v", err)
	}
}

func TestRefusedFieldsAreDroppedOnce(t *testing.T) {
	s, c := start(t, llmtest.Config{Script: func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.JSON:
			return llmtest.Reply{Status: 400, Content: "'response_format.type' must be 'json_schema' or 'text'"}
		case r.Fields["stream_options"] != nil:
			return llmtest.Reply{Status: 422, Content: "stream_options: Extra inputs are not permitted"}
		case r.MaxOutput > 8192:
			return llmtest.Reply{Status: 400, Content: "the valid range of max_tokens is [1, 8192]"}
		case r.Messages[2].Fields["reasoning_content"] != nil:
			return llmtest.Reply{Status: 400, Content: "property 'reasoning_content' is unsupported"}
		}
		return llmtest.Text(string(r.Fields["temperature"]) + string(r.Fields["thinking"]))
	}}, llm.Config{Extra: map[string]any{"temperature": 0, "thinking": map[string]string{"type": "disabled"}}})
	req := ask("hi")
	req.JSON, req.Messages = true, append(req.Messages, llm.Message{Role: llm.RoleAssistant, Reasoning: llm.Reasoning{Content: new("x")}})
	must(c.Complete(t.Context(), req))
	if got := must(c.Complete(t.Context(), req)).Message.Content; got != `0{"type":"disabled"}` || s.Count() != 6 || s.Requests()[5].MaxOutput != 8192 {
		t.Errorf("got %s after %d calls", got, s.Count())
	}
}

func TestDeepSeekTakesAnotherModelsTranscript(t *testing.T) {
	_, c := start(t, llmtest.Config{Provider: llmtest.DeepSeek, Script: llmtest.Always(llmtest.Text("ok"))}, llm.Config{})
	req := ask("hi")
	req.Messages = append(req.Messages, llm.Message{Role: llm.RoleAssistant, Calls: []llm.Call{{ID: "a", Name: "shell", Arguments: "{}"}}}, llm.Message{Role: llm.RoleTool, CallID: "a"})
	if _, err := c.Complete(t.Context(), req); err != nil {
		t.Error(err)
	}
}

func TestOverflow(t *testing.T) {
	for _, p := range llmtest.Providers() {
		t.Run(string(p), func(t *testing.T) {
			_, c := start(t, llmtest.Config{Provider: p, ContextTokens: 4096, Script: llmtest.Always(llmtest.Text("ok"))}, llm.Config{})
			if _, err := c.Complete(t.Context(), ask(strings.Repeat("word ", 2000))); err != nil {
				t.Errorf("a request that fits: %v", err)
			}
			_, err := c.Complete(t.Context(), ask(strings.Repeat("word ", 8000)))
			if !errors.Is(err, llm.ErrOverflow) || c.InputTokens() != 3072 {
				t.Errorf("input is %d tokens after %v", c.InputTokens(), err)
			}
		})
	}
}

func TestOpenAIModelsGetToolsOnAWireThatTakesThem(t *testing.T) {
	for _, tt := range []struct {
		model  string
		api    llm.API
		wire   llmtest.Wire
		effort string
	}{
		{"gpt-5-mini", "", llmtest.Chat, ""},
		{"o3", "", llmtest.Chat, ""},
		{"gpt-6-sol", "", llmtest.Responses, ""},
		{"gpt-6-astra", "", llmtest.Responses, ""},
		{"gpt-7", "", llmtest.Responses, ""},
		{"gpt-6-sol", llm.Chat, llmtest.Chat, "none"},
		{"gpt-5.6", llm.Chat, llmtest.Chat, "none"},
	} {
		s, c := start(t, llmtest.Config{Provider: llmtest.OpenAI, Script: llmtest.Always(llmtest.Call("ping", nil))}, llm.Config{Model: tt.model, API: tt.api})
		if err := errors.Join(c.CheckTools(), c.PingTools(t.Context())); err != nil {
			t.Fatalf("%+v: %v", tt, err)
		}
		if r := last(s); r.Wire != tt.wire || r.Effort != tt.effort {
			t.Errorf("%+v: sent on %s with the effort %q", tt, r.Wire, r.Effort)
		}
	}
	_, c := start(t, llmtest.Config{Provider: llmtest.OpenAI, Script: llmtest.Always(llmtest.Text("OK"))}, llm.Config{Model: "gpt-6-astra", API: llm.Chat})
	for _, err := range []error{c.CheckTools(), c.PingTools(t.Context())} {
		if !source.IsPermanent(err) || !strings.HasSuffix(source.Explain(err), "api to responses.") {
			t.Errorf("gpt-6-astra with tools on chat completions: %v", err)
		}
	}
	if err := c.Ping(t.Context()); err != nil {
		t.Errorf("gpt-6-astra should still route: %v", err)
	}
}

func TestBadConfig(t *testing.T) {
	const base = "http://127.0.0.1/v1"
	for want, cfg := range map[string]llm.Config{
		"base URL":    {BaseURL: "localhost:11434", Model: "m"},
		"no name":     {BaseURL: base},
		"line break":  {BaseURL: base, Model: "m", APIKey: "a\nb"},
		"at least":    {BaseURL: base, Model: "m", ContextTokens: 128},
		"responses":   {BaseURL: base, Model: "m", API: "grpc"},
		"header":      {BaseURL: base, Model: "m", Headers: map[string]string{"X-Team": "a\r\nb"}},
		"prices":      {BaseURL: base, Model: "m", Price: &llm.Price{Input: -1}},
		"sets itself": {BaseURL: base, Model: "m", Extra: map[string]any{"stream": true}},
	} {
		if _, err := llm.New(cfg); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
