package e2e

import "github.com/superagent/superagent/eval/llm/llmtest"

// Service is a provider, with the wire and the model that are used there. The
// zero value is a local model with no habits.
type Service struct {
	Provider llmtest.Provider
	Wire     llmtest.Wire
	Model    string
}

// The hosted services.
var (
	DeepSeek   = Service{llmtest.DeepSeek, llmtest.Chat, "deepseek-flash"}
	OpenRouter = Service{llmtest.OpenRouter, llmtest.Chat, "anthropic/claude-opus-5.5"}
	OpenAI     = Service{llmtest.OpenAI, llmtest.Responses, "gpt-6-sol"}
	Anthropic  = Service{llmtest.Anthropic, llmtest.Messages, "claude-opus-5-5"}
)

// Services covers each wire, and each way of caching.
func Services() []Service { return []Service{DeepSeek, OpenRouter, OpenAI, Anthropic} }
