package llm

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	openai "github.com/sashabaranov/go-openai"
)

// answer is the part of a completion that is used, in all the shapes that servers
// give it. go-openai would refuse the whole for the type of a field that isn't.
type answer struct {
	Error       json.RawMessage
	Fingerprint text `json:"system_fingerprint"`
	Choices     []struct {
		Error   json.RawMessage
		Finish  openai.FinishReason `json:"finish_reason"`
		Message struct {
			Reasoning
			Said      content `json:"content"`
			Refusal   text
			ToolCalls []struct {
				ID       text
				Function struct{ Name, Arguments text }
				Extra    json.RawMessage `json:"extra_content"`
			} `json:"tool_calls"`
		}
	}
	Usage struct {
		Input     float64 `json:"prompt_tokens"`
		Output    float64 `json:"completion_tokens"`
		CacheHits float64 `json:"prompt_cache_hit_tokens"` // DeepSeek's own count
		Details   struct {
			Cached float64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

// text is a string, or the JSON of a value that should have been sent as one.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || !present(data) {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = text(data)
	return nil
}

// content is a string, or a list of parts of which the text ones count.
type content text

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(data, &parts) != nil {
		return (*text)(c).UnmarshalJSON(data)
	}
	var b strings.Builder
	for _, part := range parts {
		if cmp.Or(part.Type, "text") == "text" {
			b.WriteString(part.Text)
		}
	}
	*c = content(b.String())
	return nil
}

// inspect takes the reasoning from a successful answer and returns the rest in
// the standard shape, or finds the error in it.
func (x *exchange) inspect(header http.Header, body []byte) ([]byte, error) {
	var a answer
	if err := json.Unmarshal(body, &a); err != nil {
		return nil, notCompletion(err)
	}
	standard := openai.ChatCompletionResponse{SystemFingerprint: string(a.Fingerprint), Usage: openai.Usage{
		PromptTokens: int(a.Usage.Input), CompletionTokens: int(a.Usage.Output),
		PromptTokensDetails: &openai.PromptTokensDetails{CachedTokens: int(cmp.Or(a.Usage.CacheHits, a.Usage.Details.Cached))},
	}}
	if len(a.Choices) > 0 {
		choice := a.Choices[0]
		if !present(a.Error) {
			a.Error = choice.Error
		}
		x.reasoning, x.reasoning.Calls = choice.Message.Reasoning, nil
		if !present(x.reasoning.Details) {
			x.reasoning.Details = nil
		}
		m := openai.ChatCompletionMessage{Content: string(choice.Message.Said), Refusal: string(choice.Message.Refusal)}
		var extras []json.RawMessage
		for _, call := range choice.Message.ToolCalls {
			extras = append(extras, call.Extra)
			m.ToolCalls = append(m.ToolCalls, openai.ToolCall{ID: string(call.ID),
				Function: openai.FunctionCall{Name: string(call.Function.Name), Arguments: string(call.Function.Arguments)}})
		}
		if slices.ContainsFunc(extras, present) {
			x.reasoning.Calls = extras
		}
		standard.Choices = []openai.ChatCompletionChoice{{Message: m, FinishReason: choice.Finish}}
	}
	if present(a.Error) {
		return nil, newRefusal(http.StatusOK, header, a.Error)
	}
	return json.Marshal(standard)
}
