package llmtest

import (
	"encoding/json"
	"fmt"
	"net/http"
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
	// OpenAI is a reasoning model there: it refuses max_tokens and a temperature
	// and, from gpt-5.6 on, tools with reasoning on the chat wire.
	OpenAI Provider = "openai"
	// Ollama sends reasoning, and silently drops what doesn't fit its context.
	Ollama Provider = "ollama"
	// LlamaCpp refuses a message with no content, and has its own overflow error.
	LlamaCpp Provider = "llama.cpp"
	// OpenRouter sends reasoning_details and wants them back. It puts server
	// errors inside HTTP 200, and caches Claude only at breakpoints.
	OpenRouter Provider = "openrouter"
	// VLLM sends reasoning, and counts the output cap against the context.
	VLLM Provider = "vllm"
	// Anthropic thinks before each reply on the Messages wire, and caches nothing
	// on the chat wire.
	Anthropic Provider = "anthropic"
)

// Providers lists every Provider.
func Providers() []Provider {
	return []Provider{Generic, DeepSeek, OpenAI, Ollama, LlamaCpp, OpenRouter, VLLM, Anthropic}
}

// fit holds r against a context of window tokens. It returns what the model
// reads of r, or the provider's error.
func (p Provider) fit(r Request, window int) (Request, *wireError) {
	need := r.Tokens()
	if p == DeepSeek || p == OpenRouter || p == VLLM {
		need += r.MaxOutput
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
	case Anthropic:
		e.Message = fmt.Sprintf("prompt is too long: %d tokens > %d maximum", need, window)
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
