package llm_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
)

func TestLooselyTypedAnswer(t *testing.T) {
	got := must(canned(t, 200, `{"id": 7, "created": 1.5, "usage": {"prompt_tokens": 10.0, "completion_tokens": null}, "choices": [{"message": {
		"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "好"}],
		"tool_calls": [{"id": 3, "function": {"name": "shell", "arguments": {"command":"ls"}}}]}}]}`).Complete(t.Context(), ask("go")))
	want := llm.Call{ID: "3", Name: "shell", Arguments: `{"command":"ls"}`}
	if m := got.Message; m.Content != "好" || len(m.Calls) != 1 || m.Calls[0] != want || got.Usage.Input != 10 {
		t.Errorf("got %+v", got)
	}
}

func TestSignatureOfACallGoesBack(t *testing.T) {
	const extra = `"extra_content":{"google":{"thought_signature":"abc"}}`
	first := must(canned(t, 200, `{"choices": [{"message": {"tool_calls": [
		{"id": "a", "function": {"name": "shell"}, `+extra+`}, {"id": "b", "function": {"name": "shell"}}]}}]}`).Complete(t.Context(), ask("go")))
	var stored llm.Message
	if err := json.Unmarshal(must(json.Marshal(first.Message)), &stored); err != nil {
		t.Fatal(err)
	}
	s, c := start(t, llmtest.Config{Script: llmtest.Sequence(llmtest.Text("done"))}, llm.Config{})
	req := ask("go")
	req.Messages = append(req.Messages, stored, llm.Message{Role: llm.RoleTool, CallID: "a"}, llm.Message{Role: llm.RoleTool, CallID: "b"})
	must(c.Complete(t.Context(), req))
	sent := s.Requests()[0].Messages[2].Fields
	if calls := string(sent["tool_calls"]); !strings.HasPrefix(calls, "[{"+extra) || strings.Count(calls, "extra_content") != 1 || sent["call_extras"] != nil {
		t.Errorf("sent %s", sent)
	}
}
