package llmtest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	openai "github.com/sashabaranov/go-openai"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ExampleStart() {
	model := must(llmtest.Start(llmtest.Config{Script: llmtest.Roles(
		llmtest.Always(llmtest.Accept("Run the tests")),
		llmtest.Sequence(llmtest.Shell("go test ./..."), llmtest.Report("ready", "They pass.")),
	)}))
	defer model.Close()

	client := must(llm.New(llm.Config{BaseURL: model.URL, Model: llmtest.ModelName}))
	resp := must(client.Complete(context.Background(), llm.Request{
		Messages: []llm.Message{{Role: llm.RoleUser, Content: "Do the tests pass?"}},
		Tools:    []llm.Tool{{Name: "shell"}},
	}))
	fmt.Println(resp.Message.Calls[0].Name, resp.Message.Calls[0].Arguments)
	// Output: shell {"command":"go test ./..."}
}

func TestStreaming(t *testing.T) {
	s := must(llmtest.Start(llmtest.Config{APIKey: "key", NoLog: true, Script: llmtest.Always(llmtest.Text("one two three").And(llmtest.Shell("ls")))}))
	defer s.Close()
	cfg := openai.DefaultConfig("key")
	cfg.BaseURL = s.URL
	stream := must(openai.NewClientWithConfig(cfg).CreateChatCompletionStream(t.Context(), openai.ChatCompletionRequest{
		Model: "m", Messages: []openai.ChatCompletionMessage{{Role: "user", MultiContent: []openai.ChatMessagePart{{Type: "text", Text: "hi"}}}},
	}))
	defer stream.Close()
	var got string
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		for _, c := range must(chunk, err).Choices {
			got += c.Delta.Content + string(c.FinishReason)
			for _, call := range c.Delta.ToolCalls {
				got += call.Function.Arguments
			}
		}
		if chunk.Usage != nil {
			got += fmt.Sprint(chunk.Usage.PromptTokens)
		}
	}
	if want := `one two three{"command":"ls"}tool_calls4`; got != want || s.Count() != 1 || len(s.Requests()) != 0 {
		t.Errorf("got %s, want %s", got, want)
	}
	if err := must(llm.New(llm.Config{BaseURL: s.URL, Model: "m"})).Ping(t.Context()); !strings.Contains(fmt.Sprint(err), "401") {
		t.Errorf("without the key: %v", err)
	}
}

func TestProvidersRefuse(t *testing.T) {
	const (
		user   = `{"role":"user","content":"hi"}`
		call   = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}`
		result = `{"role":"tool","tool_call_id":"a","content":"x"}`
	)
	for _, tt := range []struct {
		provider               llmtest.Provider
		fields, messages, want string
	}{
		{llmtest.Generic, "", call + "," + user, "must be followed"},
		{llmtest.Generic, "", user + "," + result, "answers no"},
		{llmtest.Generic, "", strings.Replace(call, "{}", "{", 1) + "," + result, "valid JSON"},
		{llmtest.DeepSeek, "", call + "," + result, "reasoning_content"},
		{llmtest.DeepSeek, `"tool_choice":"required",`, user, "tool_choice"},
		{llmtest.DeepSeek, `"response_format":{"type":"json_object"},`, user, "the word"},
		{llmtest.OpenAI, `"max_tokens":5,`, user, "max_completion_tokens"},
		{llmtest.LlamaCpp, "", call + `,{"role":"tool","tool_call_id":"a"}`, "'content'"},
		{llmtest.OpenRouter, "", call + "," + result, "signature"},
	} {
		m := must(llmtest.New(llmtest.Config{Provider: tt.provider, Script: llmtest.Always(llmtest.Text("ok"))}))
		w := httptest.NewRecorder()
		m.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/chat/completions", strings.NewReader(`{"model":"m",`+tt.fields+`"messages":[`+tt.messages+`]}`)))
		if w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), tt.want) || len(m.Refusals()) != 1 {
			t.Errorf("%q: got %d %s, want %q", tt.provider, w.Code, w.Body, tt.want)
		}
	}
}

func TestFlakyFollowsItsSeed(t *testing.T) {
	draw := func() (statuses []int) {
		script := llmtest.Flaky(7, 0.5, llmtest.Always(llmtest.Text("ok")))
		for range 50 {
			statuses = append(statuses, script(llmtest.Request{}).Status)
		}
		return statuses
	}
	if got := draw(); !slices.Equal(got, draw()) || !slices.Contains(got, 0) || !slices.Contains(got, 503) {
		t.Errorf("got %v", got)
	}
}
