package acp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/eval"
)

const (
	chatPath      = "/chat/completions"
	responsesPath = "/responses"
)

// confine rewrites a model call so that it goes to the one model, reports its
// usage, and has the service do nothing but answer.
func confine(body []byte, path string, m Model) ([]byte, error) {
	fields, err := object(body)
	if err != nil {
		return nil, err
	}
	for name, value := range fields {
		switch name {
		case "previous_response_id", "conversation", "prompt":
			if string(value) != "null" {
				return nil, fmt.Errorf("%s refers to what the account has stored", name)
			}
		case "models", "plugins", "web_search_options", "background", "stream_options":
			delete(fields, name)
		}
	}
	fields["model"], _ = json.Marshal(m.Name) // a string always encodes
	if limit := fields["max_tokens"]; limit != nil && strings.HasPrefix(m.BaseURL, "https://api.openai.com/") {
		// Its reasoning models refuse the name that all other services take.
		fields["max_completion_tokens"] = limit
		delete(fields, "max_tokens")
	}
	if path == chatPath && string(fields["stream"]) == "true" {
		fields["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	if raw := fields["tools"]; raw != nil {
		var tools []json.RawMessage
		if json.Unmarshal(raw, &tools) != nil {
			return nil, errors.New("tools is not a list")
		}
		if tools = slices.DeleteFunc(tools, hosted); len(tools) == 0 {
			delete(fields, "tools")
		} else if fields["tools"], err = json.Marshal(tools); err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}

// object decodes a JSON object. It refuses keys that a service could read as
// another spelling of one that the gateway sets.
func object(data []byte) (map[string]json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil || fields == nil {
		return nil, errors.New("the body is not a JSON object")
	}
	for name := range fields {
		if name != strings.ToLower(strings.ToUpper(name)) {
			return nil, fmt.Errorf("the key %.40q is not in lower case", name)
		}
	}
	return fields, nil
}

// hosted reports whether the service would run a tool itself, such as a web
// search, which would be a way around the sandbox's network rules.
func hosted(tool json.RawMessage) bool {
	fields, _ := object(tool) // nil if malformed, and then the tool goes too
	return !slices.Contains([]string{`"function"`, `"custom"`, `"namespace"`, `"local_shell"`, `"tool_search"`}, string(fields["type"]))
}

// meter finds what one call cost, in the answer of either API.
type meter struct {
	sent, received int // bytes of the request, and of what the model wrote
	measured       eval.Usage
	failure        string // an error that came inside a successful answer
}

type wireUsage struct {
	Prompt        int64      `json:"prompt_tokens"`
	Completion    int64      `json:"completion_tokens"`
	PromptDetails wireCached `json:"prompt_tokens_details"`
	Input         int64      `json:"input_tokens"`
	Output        int64      `json:"output_tokens"`
	InputDetails  wireCached `json:"input_tokens_details"`
}

type wireCached struct {
	Tokens int64 `json:"cached_tokens"`
}

type wireOutcome struct {
	Usage wireUsage
	Error struct{ Message string }
}

// read takes one line of a stream, or a whole answer.
func (m *meter) read(piece []byte) {
	var event struct {
		wireOutcome
		Response wireOutcome
		Delta    string
		Output   json.RawMessage
		Choices  []struct{ Delta, Message json.RawMessage }
	}
	_ = json.Unmarshal(bytes.TrimPrefix(piece, []byte("data:")), &event) // takes what fits; other lines leave it empty
	m.received += len(event.Delta) + len(event.Output)
	for _, choice := range event.Choices {
		m.received += len(choice.Message) + max(len(choice.Delta)-len(`{"content":""}`), 0)
	}
	for _, outcome := range []wireOutcome{event.wireOutcome, event.Response} {
		u := outcome.Usage
		if found := (eval.Usage{Input: max(u.Prompt, u.Input), Output: max(u.Completion, u.Output), Cached: max(u.PromptDetails.Tokens, u.InputDetails.Tokens)}); found.Total() > 0 {
			m.measured = found
		}
		if outcome.Error.Message != "" {
			m.failure = outcome.Error.Message
		}
	}
}

// bytesPerToken is the usual size of a token of English or code.
const bytesPerToken = 4

// usage returns what the service reported or, failing that, an estimate.
func (m *meter) usage() eval.Usage {
	if m.measured.Total() > 0 {
		return m.measured
	}
	return eval.Usage{Input: int64(m.sent/bytesPerToken + 1), Output: int64(m.received / bytesPerToken), Estimated: true}
}
