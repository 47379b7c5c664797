package acp

import (
	"bytes"
	"encoding/json"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
)

// bytesPerToken is the usual size of a token of English or code.
const bytesPerToken = 4

// meter finds what one call cost, in the answer on any wire.
type meter struct {
	sent, received int // bytes of the request, and of what the model wrote
	counted        wireUsage
	// final reports that the count is that of the whole answer. On the Messages
	// wire, the prompt's comes first.
	final bool
	// failure is an error that came inside a successful answer.
	failure json.RawMessage
}

type wireUsage struct {
	Prompt        int64     `json:"prompt_tokens"`
	Completion    int64     `json:"completion_tokens"`
	PromptDetails wireCache `json:"prompt_tokens_details"`
	CacheHits     int64     `json:"prompt_cache_hit_tokens"`

	Input        int64     `json:"input_tokens"`
	Output       int64     `json:"output_tokens"`
	InputDetails wireCache `json:"input_tokens_details"`
	// On the Messages wire, Input leaves these out.
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

type wireCache struct {
	Read    int64 `json:"cached_tokens"`
	Written int64 `json:"cache_write_tokens"`
}

func (u wireUsage) tokens() llm.Tokens {
	return llm.Tokens{
		Input:      max(u.Prompt, u.Input+u.CacheRead+u.CacheWrite),
		Cached:     max(u.PromptDetails.Read, u.CacheHits, u.InputDetails.Read, u.CacheRead),
		CacheWrite: max(u.PromptDetails.Written, u.InputDetails.Written, u.CacheWrite),
		Output:     max(u.Completion, u.Output),
	}
}

type wireOutcome struct{ Usage, Error json.RawMessage }

// read takes one line of a stream, or a whole answer.
func (m *meter) read(piece []byte) {
	var event struct {
		wireOutcome
		Response, Message      wireOutcome
		Delta, Output, Content json.RawMessage
		Choices                []struct{ Delta, Message json.RawMessage }
		Type                   string
	}
	data := bytes.TrimPrefix(piece, []byte("data:"))
	_ = json.Unmarshal(data, &event) // takes what fits; other lines leave it empty
	m.received += written(event.Delta) + len(event.Output) + len(event.Content)
	for _, choice := range event.Choices {
		m.received += written(choice.Delta) + len(choice.Message)
	}
	if event.Type == "error" {
		m.failure = bytes.Clone(data)
	}
	m.count(event.Message.Usage)
	for _, outcome := range []wireOutcome{event.wireOutcome, event.Response} {
		if m.count(outcome.Usage) {
			m.final = true
		}
		if len(outcome.Error) > 0 && string(outcome.Error) != "null" {
			m.failure = outcome.Error
		}
	}
}

// count lays a later count over the earlier ones, since it may hold only what
// has changed. It reports whether there was one.
func (m *meter) count(usage json.RawMessage) bool {
	var alone wireUsage
	if json.Unmarshal(usage, &alone) != nil || alone == (wireUsage{}) {
		return false
	}
	before := m.counted
	_ = json.Unmarshal(usage, &m.counted) // it has just been decoded
	m.counted.Input = max(m.counted.Input, before.Input)
	return true
}

// written returns how many bytes of the model's a stream's delta holds.
func written(delta json.RawMessage) int {
	var parts struct {
		Text, Thinking string
		PartialJSON    string `json:"partial_json"`
		Type           string
	}
	var text string
	switch {
	case json.Unmarshal(delta, &text) == nil:
		return len(text)
	case json.Unmarshal(delta, &parts) == nil && parts.Type != "":
		return len(parts.Text) + len(parts.Thinking) + len(parts.PartialJSON)
	}
	return max(len(delta)-len(`{"content":""}`), 0)
}

// blank reports that the model neither counted nor wrote anything.
func (m *meter) blank() bool { return m.counted == (wireUsage{}) && m.received == 0 }

// usage prices what the service counted, and an estimate of what it didn't.
func (m *meter) usage(price llm.Price) eval.Usage {
	tokens := m.counted.tokens()
	if m.final {
		return price.Usage(tokens)
	}
	if tokens.Input == 0 {
		tokens.Input = int64(m.sent/bytesPerToken + 1)
	}
	tokens.Output = max(tokens.Output, int64(m.received/bytesPerToken))
	u := price.Usage(tokens)
	u.Estimated = true
	return u
}
