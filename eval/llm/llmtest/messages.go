package llmtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// messagesWire is Anthropic's Messages API.
type messagesWire struct{}

const statusOverloaded = 529

// billingHeader starts a system block that Claude Code changes on each call, and
// that is no part of the prompt.
const billingHeader = "x-anthropic-billing-header:"

func (messagesWire) parse(body []byte) (Request, error) {
	var wire struct {
		Model     string
		Stream    bool
		MaxTokens int `json:"max_tokens"`
		System    content
		Messages  []json.RawMessage
		Output    struct{ Effort string } `json:"output_config"`
		Tools     []struct {
			Type, Name string
			Schema     json.RawMessage `json:"input_schema"`
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	r := Request{Wire: Messages, Model: wire.Model, Stream: wire.Stream, MaxOutput: wire.MaxTokens, Effort: wire.Output.Effort}
	if err := json.Unmarshal(body, &r.Fields); err != nil {
		return Request{}, err
	}
	delete(r.Fields, "messages")
	for i, t := range wire.Tools {
		if t.Type == "" && !bytes.HasPrefix(t.Schema, []byte("{")) {
			return Request{}, fmt.Errorf("tools.%d.input_schema: Field required", i)
		}
		r.Tools = append(r.Tools, t.Name)
	}
	for _, block := range wire.System {
		if !strings.HasPrefix(block.Text, billingHeader) {
			r.addBlock(Message{Role: "system"}, block)
		}
	}
	for i, raw := range wire.Messages {
		if err := r.addTurn(raw); err != nil {
			return Request{}, fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	return r, nil
}

func (r *Request) addTurn(raw json.RawMessage) error {
	var turn struct {
		Role    string
		Content content
	}
	var m Message
	if err := cmp.Or(json.Unmarshal(raw, &turn), json.Unmarshal(raw, &m.Fields)); err != nil {
		return err
	}
	m.Role = turn.Role
	if turn.Role != "assistant" {
		for _, block := range turn.Content {
			r.addBlock(m, block)
		}
		return nil
	}
	m.add(turn.Content...)
	for _, block := range turn.Content {
		switch block.Type {
		case "thinking", "redacted_thinking":
			m.Signatures = append(m.Signatures, cmp.Or(block.Signature, block.Data))
		case "tool_use":
			m.Calls = append(m.Calls, ToolCall{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		}
	}
	r.Messages = append(r.Messages, m)
	return nil
}

// addBlock adds a block of the turn m as a Message of its own. An image joins
// the text before it.
func (r *Request) addBlock(m Message, block part) {
	switch {
	case block.Type == "tool_result":
		m.Role = "tool"
		m.CallID = block.CallID
		m.add(block.Content...)
	case block.Type == "image" && r.Last().Role == m.Role:
		r.Messages[len(r.Messages)-1].add(block)
		return
	case block.Type != "text" && block.Type != "image":
		return
	}
	m.add(block)
	r.Messages = append(r.Messages, m)
}

// outputBlock is a block of an answer: whole, as a stream starts it, and the
// deltas that lead from one to the other.
type outputBlock struct {
	whole, start Args
	deltas       []Args
}

func deltas(kind, field, text string) []Args {
	var all []Args
	for _, piece := range pieces(text) {
		all = append(all, Args{"type": kind, field: piece})
	}
	return all
}

func (a answer) blocks() []outputBlock {
	var blocks []outputBlock
	if a.Reasoning != "" || a.provider == Anthropic {
		signature := a.request.signature()
		blocks = append(blocks, outputBlock{
			whole:  Args{"type": "thinking", "thinking": a.Reasoning, "signature": signature},
			start:  Args{"type": "thinking", "thinking": "", "signature": ""},
			deltas: append(deltas("thinking_delta", "thinking", a.Reasoning), Args{"type": "signature_delta", "signature": signature}),
		})
	}
	if a.Content != "" {
		blocks = append(blocks, outputBlock{
			whole:  Args{"type": "text", "text": a.Content},
			start:  Args{"type": "text", "text": ""},
			deltas: deltas("text_delta", "text", a.Content),
		})
	}
	for _, call := range a.Calls {
		input := json.RawMessage(call.Arguments)
		if !json.Valid(input) { // it was cut off
			input = json.RawMessage("{}")
		}
		blocks = append(blocks, outputBlock{
			whole:  Args{"type": "tool_use", "id": call.ID, "name": call.Name, "input": input},
			start:  Args{"type": "tool_use", "id": call.ID, "name": call.Name, "input": Args{}},
			deltas: deltas("input_json_delta", "partial_json", call.Arguments),
		})
	}
	return blocks
}

func (a answer) stopReason() string {
	switch {
	case a.Finish == "length":
		return "max_tokens"
	case a.Finish == "content_filter":
		return "refusal"
	case len(a.Calls) > 0:
		return "tool_use"
	}
	return "end_turn"
}

// messagesUsage words the usage. Here input_tokens leaves out the cache's.
func (a answer) messagesUsage(output int) Args {
	if a.NoUsage {
		return Args{}
	}
	u := a.usage
	return Args{"input_tokens": u.Input - u.Cached - u.CacheWrite, "cache_read_input_tokens": u.Cached,
		"cache_creation_input_tokens": u.CacheWrite, "output_tokens": output}
}

// message returns the answer as a stream starts it.
func (a answer) message() Args {
	return Args{"id": fmt.Sprintf("msg_%d", a.id), "type": "message", "role": "assistant", "model": a.request.Model,
		"content": []Args{}, "stop_reason": nil, "stop_sequence": nil, "usage": a.messagesUsage(1)}
}

func (messagesWire) whole(a answer) any {
	blocks := []Args{}
	for _, b := range a.blocks() {
		blocks = append(blocks, b.whole)
	}
	m := a.message()
	m["content"] = blocks
	m["stop_reason"] = a.stopReason()
	m["usage"] = a.messagesUsage(a.usage.Output)
	return m
}

func (messagesWire) events(a answer) []event {
	var events []event
	send := func(kind string, data Args) {
		data["type"] = kind
		events = append(events, event{kind, data})
	}
	send("message_start", Args{"message": a.message()})
	send("ping", Args{})
	for i, b := range a.blocks() {
		send("content_block_start", Args{"index": i, "content_block": b.start})
		for _, delta := range b.deltas {
			send("content_block_delta", Args{"index": i, "delta": delta})
		}
		send("content_block_stop", Args{"index": i})
	}
	send("message_delta", Args{"delta": Args{"stop_reason": a.stopReason(), "stop_sequence": nil}, "usage": a.messagesUsage(a.usage.Output)})
	send("message_stop", Args{})
	return events
}

func (messagesWire) failure(e *wireError) event {
	kind := map[int]string{
		http.StatusBadRequest:            "invalid_request_error",
		http.StatusUnauthorized:          "authentication_error",
		http.StatusPaymentRequired:       "billing_error",
		http.StatusForbidden:             "permission_error",
		http.StatusNotFound:              "not_found_error",
		http.StatusRequestEntityTooLarge: "request_too_large",
		http.StatusTooManyRequests:       "rate_limit_error",
		statusOverloaded:                 "overloaded_error",
	}[e.status]
	return event{"error", Args{"type": "error", "error": Args{"type": cmp.Or(kind, "api_error"), "message": e.Message}}}
}
