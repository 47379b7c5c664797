package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Provider is whose habits the model has. Every Provider refuses tool calls
// and results that don't pair up, and arguments that aren't JSON.
type Provider string

// The providers.
const (
	// Generic has no other habits.
	Generic Provider = ""
	// DeepSeek sends reasoning_content, even empty, and wants it back. It
	// refuses a JSON schema and a forced tool call.
	DeepSeek Provider = "deepseek"
	// OpenAI is a reasoning model there: it refuses max_tokens and a temperature.
	OpenAI Provider = "openai"
	// Ollama sends reasoning, and silently drops what doesn't fit its context.
	Ollama Provider = "ollama"
	// LlamaCpp refuses a message with no content, and has its own overflow error.
	LlamaCpp Provider = "llama.cpp"
	// OpenRouter sends reasoning_details and wants them back. It puts server
	// errors inside HTTP 200.
	OpenRouter Provider = "openrouter"
	// VLLM sends reasoning, and counts the output cap against the context.
	VLLM Provider = "vllm"
)

// Providers lists every Provider.
func Providers() []Provider {
	return []Provider{Generic, DeepSeek, OpenAI, Ollama, LlamaCpp, OpenRouter, VLLM}
}

// refuse returns why the provider answers r with 400, or "".
func (p Provider) refuse(r Request) string {
	has := func(field string) bool { return r.Fields[field] != nil }
	saysJSON := func(m Message) bool { return strings.Contains(strings.ToLower(m.Content), "json") }
	switch {
	case r.Model == "" || len(r.Messages) == 0:
		return "model and messages are required"
	case p == OpenAI && has("max_tokens"):
		return "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
	case p == OpenAI && has("temperature") && string(r.Fields["temperature"]) != "1":
		return "Unsupported value: 'temperature' must be 1 with this model."
	case p == DeepSeek && strings.Contains(string(r.Fields["response_format"]), "json_schema"):
		return "This response_format type is unavailable now"
	case p == DeepSeek && has("tool_choice") && !slices.Contains([]string{`"auto"`, `"none"`}, string(r.Fields["tool_choice"])):
		return "Thinking mode does not support this tool_choice"
	case (p == OpenAI || p == DeepSeek) && r.JSON && !slices.ContainsFunc(r.Messages, saysJSON):
		return "The prompt must contain the word 'json' to use a 'response_format' of type 'json_object'."
	}
	for i, m := range r.Messages {
		switch calls := len(m.Calls) > 0; {
		case p != Generic && p != Ollama && !calls && m.Fields["content"] == nil:
			return fmt.Sprintf("messages[%d] must contain 'content'", i)
		case p == DeepSeek && calls && m.Fields["reasoning_content"] == nil && !strings.Contains(string(r.Fields["thinking"]), "disabled"):
			return "The reasoning_content in the thinking mode must be passed back to the API."
		case p == OpenRouter && calls && m.Fields["reasoning_details"] == nil:
			return "A function call is missing its thought signature."
		}
	}
	return unpaired(r.Messages)
}

func unpaired(messages []Message) string {
	open := map[string]bool{}
	for i, m := range messages {
		if m.Role == "tool" {
			if !open[m.CallID] {
				return fmt.Sprintf("messages[%d] has the role 'tool' but answers no preceding tool call", i)
			}
			delete(open, m.CallID)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, c := range m.Calls {
			if c.ID == "" || open[c.ID] || !json.Valid([]byte(c.Arguments)) {
				return fmt.Sprintf("messages[%d] has a tool call without a unique id or valid JSON arguments", i)
			}
			open[c.ID] = true
		}
	}
	if len(open) > 0 {
		return "An assistant message with 'tool_calls' must be followed by a tool message for each 'tool_call_id'."
	}
	return ""
}

// fit holds r against a context of window tokens. It returns what the model
// reads of r, or the provider's error.
func (p Provider) fit(r Request, window int) (Request, *wireError) {
	need := r.tokens()
	if p == DeepSeek || p == OpenRouter || p == VLLM {
		var output int
		_ = json.Unmarshal(r.Fields["max_tokens"], &output) // absent is zero
		need += output
	}
	if window == 0 || need <= window {
		return r, nil
	}
	e := newError(http.StatusBadRequest, "", fmt.Sprintf("This model's maximum context length is %d tokens. However, you requested %d tokens.", window, need))
	switch p {
	case Ollama:
		all := r.Messages
		r.Messages = nil
		for i, m := range all {
			if need > window && m.Role != "system" && i < len(all)-1 {
				need -= m.tokens()
			} else {
				r.Messages = append(r.Messages, m)
			}
		}
		return r, nil
	case OpenAI:
		e.Code = "context_length_exceeded"
	case LlamaCpp:
		e.Message, e.Type, e.Window = "the request exceeds the available context size, try increasing it", "exceed_context_size_error", window
	}
	return r, e
}

// think adds a reply's reasoning to its message, under the provider's key.
func (p Provider) think(m *wireMessage, reasoning string) {
	switch {
	case p == DeepSeek, reasoning != "" && (p == LlamaCpp || p == Generic):
		m.ReasoningContent = &reasoning
	case p == OpenRouter:
		m.Reasoning = reasoning
		m.ReasoningDetails = json.RawMessage(`[{"type":"reasoning.encrypted","data":"c2lnbmF0dXJl"}]`)
	case p == Ollama, p == VLLM:
		m.Reasoning = reasoning
	}
}

// usage counts an exchange. The system message is taken to be cached.
func (p Provider) usage(r Request, reply Reply, window int) *wireUsage {
	u := &wireUsage{Prompt: r.tokens(), Completion: Message{Content: reply.Content + reply.Reasoning, Calls: reply.Calls}.tokens()}
	u.Prompt = min(u.Prompt, cmp.Or(window, u.Prompt))
	u.Total = u.Prompt + u.Completion
	if first := r.Messages[0]; first.Role == "system" {
		switch p {
		case DeepSeek:
			u.CacheHits = first.tokens()
			fallthrough
		case OpenAI, OpenRouter:
			u.Details.Cached = first.tokens()
		}
	}
	return u
}
