package llmtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"time"
)

// chatWire is OpenAI's chat completions.
type chatWire struct{}

type wireFunction struct {
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments"`
}

type wireCall struct {
	Index    int          `json:"index"`
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type,omitempty"`
	Function wireFunction `json:"function"`
}

func (chatWire) parse(body []byte) (Request, error) {
	var wire struct {
		Model         string
		Stream        bool
		Messages      []json.RawMessage
		Tools         []struct{ Function wireFunction }
		Format        struct{ Type string } `json:"response_format"`
		MaxTokens     int                   `json:"max_tokens"`
		MaxCompletion int                   `json:"max_completion_tokens"`
		Effort        string                `json:"reasoning_effort"`
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	r := Request{Wire: Chat, Model: wire.Model, Stream: wire.Stream, JSON: wire.Format.Type == "json_object",
		MaxOutput: cmp.Or(wire.MaxTokens, wire.MaxCompletion), Effort: wire.Effort}
	if err := json.Unmarshal(body, &r.Fields); err != nil {
		return Request{}, err
	}
	delete(r.Fields, "messages")
	for _, t := range wire.Tools {
		r.Tools = append(r.Tools, t.Function.Name)
	}
	for _, raw := range wire.Messages {
		var in struct {
			Role    string
			Content content
			Calls   []wireCall `json:"tool_calls"`
			CallID  string     `json:"tool_call_id"`
		}
		if err := json.Unmarshal(raw, &in); err != nil {
			return Request{}, err
		}
		m := Message{Role: in.Role, CallID: in.CallID}
		m.add(in.Content...)
		if err := json.Unmarshal(raw, &m.Fields); err != nil {
			return Request{}, err
		}
		for _, c := range in.Calls {
			m.Calls = append(m.Calls, ToolCall{ID: c.ID, Name: c.Function.Name, Arguments: c.Function.Arguments})
		}
		r.Messages = append(r.Messages, m)
	}
	return r, nil
}

type wireMessage struct {
	Role             string          `json:"role,omitempty"`
	Content          string          `json:"content"`
	Calls            []wireCall      `json:"tool_calls,omitempty"`
	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        string          `json:"reasoning,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
}

type wireChoice struct {
	Index   int          `json:"index"`
	Message *wireMessage `json:"message,omitempty"`
	Delta   *wireMessage `json:"delta,omitempty"`
	Finish  *string      `json:"finish_reason"`
}

// cacheDetails is how both of OpenAI's wires count the cache.
type cacheDetails struct {
	Cached  int `json:"cached_tokens"`
	Written int `json:"cache_write_tokens,omitempty"`
}

type wireUsage struct {
	Prompt     int          `json:"prompt_tokens"`
	Completion int          `json:"completion_tokens"`
	Total      int          `json:"total_tokens"`
	CacheHits  int          `json:"prompt_cache_hit_tokens,omitempty"`
	Details    cacheDetails `json:"prompt_tokens_details,omitzero"`
}

type completion struct {
	ID          string       `json:"id"`
	Object      string       `json:"object"`
	Created     int64        `json:"created"`
	Model       string       `json:"model"`
	Fingerprint string       `json:"system_fingerprint,omitempty"`
	Choices     []wireChoice `json:"choices"`
	Usage       *wireUsage   `json:"usage,omitempty"`
}

func (a answer) completion() completion {
	c := completion{ID: fmt.Sprintf("chatcmpl-%d", a.id), Object: "chat.completion", Created: time.Now().Unix(), Model: a.request.Model, Choices: []wireChoice{}}
	if a.provider == Ollama {
		c.Fingerprint = "fp_ollama"
	}
	if a.NoChoices {
		return c
	}
	if u := a.usage; !a.NoUsage {
		c.Usage = &wireUsage{Prompt: u.Input, Completion: u.Output, Total: u.Input + u.Output, Details: cacheDetails{u.Cached, u.CacheWrite}}
		if a.provider == DeepSeek {
			c.Usage.CacheHits = u.Cached
		}
	}
	message, finish := &wireMessage{Role: "assistant", Content: a.Content}, "stop"
	a.provider.think(message, a.Reasoning)
	for i, call := range a.Calls {
		finish = "tool_calls"
		message.Calls = append(message.Calls, wireCall{Index: i, ID: call.ID, Type: "function", Function: wireFunction{Name: call.Name, Arguments: call.Arguments}})
	}
	c.Choices = []wireChoice{{Message: message, Finish: new(cmp.Or(a.Finish, finish))}}
	return c
}

func (chatWire) whole(a answer) any { return a.completion() }

// events sends the reasoning, the content and each call's arguments in pieces,
// the finish reason, and the usage.
func (chatWire) events(a answer) []event {
	whole := a.completion()
	var events []event
	send := func(usage *wireUsage, choices ...wireChoice) {
		chunk := whole
		chunk.Object = "chat.completion.chunk"
		chunk.Choices = append([]wireChoice{}, choices...)
		chunk.Usage = usage
		events = append(events, event{data: chunk})
	}
	for _, choice := range whole.Choices {
		head := wireMessage{Role: "assistant"}
		a.provider.think(&head, a.Reasoning)
		send(nil, wireChoice{Delta: &head})
		for _, piece := range pieces(a.Content) {
			send(nil, wireChoice{Delta: &wireMessage{Content: piece}})
		}
		for _, call := range choice.Message.Calls {
			arguments := call.Function.Arguments
			call.Function.Arguments = ""
			send(nil, wireChoice{Delta: &wireMessage{Calls: []wireCall{call}}})
			for _, piece := range pieces(arguments) {
				send(nil, wireChoice{Delta: &wireMessage{Calls: []wireCall{{Index: call.Index, Function: wireFunction{Arguments: piece}}}}})
			}
		}
		send(nil, wireChoice{Delta: &wireMessage{}, Finish: choice.Finish})
	}
	mustAsk := a.provider == OpenAI || a.provider == VLLM || a.provider == Ollama
	asked := bytes.Contains(a.request.Fields["stream_options"], []byte("true"))
	if whole.Usage != nil && (asked || !mustAsk) {
		send(whole.Usage)
	}
	return append(events, event{data: "[DONE]"})
}

func (chatWire) failure(e *wireError) event { return event{data: Args{"error": e}} }
