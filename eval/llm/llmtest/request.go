package llmtest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Request is a call that the model received.
type Request struct {
	Model    string
	Messages []Message
	// Tools names the tools on offer.
	Tools  []string
	Stream bool
	// JSON reports that response_format asked for a JSON object.
	JSON bool
	// Fields holds the body's other fields, such as "max_tokens".
	Fields map[string]json.RawMessage
}

// Message is one message of a Request.
type Message struct {
	Role    string
	Content string
	Calls   []ToolCall
	// CallID names the call that a tool's result answers.
	CallID string
	// Fields holds the message as it was sent, to tell an absent key from an
	// empty one.
	Fields map[string]json.RawMessage
}

// ToolCall is one use of a tool.
type ToolCall struct {
	// ID is filled in by the server when a Reply leaves it empty.
	ID        string
	Name      string
	Arguments string
}

// IsWorker reports whether the call is a worker's step: it offers tools.
func (r Request) IsWorker() bool { return len(r.Tools) > 0 }

// IsRouter reports whether the call asks for an assessment.
func (r Request) IsRouter() bool {
	return !r.IsWorker() && (r.JSON || strings.HasSuffix(r.Last().Content, "JSON object."))
}

// Last returns the newest message.
func (r Request) Last() Message {
	if len(r.Messages) == 0 {
		return Message{}
	}
	return r.Messages[len(r.Messages)-1]
}

// Contains reports whether the content of any message holds text.
func (r Request) Contains(text string) bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return strings.Contains(m.Content, text) })
}

// NewMessage returns the part of a router's call that quotes the message to be
// assessed, without the Thread's history or the open tickets.
func (r Request) NewMessage() string {
	_, text, _ := strings.Cut(r.Last().Content, "\n## New message\n\n")
	text, _, _ = strings.Cut(text, "\n\n## Candidate\n")
	return text
}

// StopOnly reports whether the router is asked only if a follow-up is a stop.
func (r Request) StopOnly() bool {
	return r.IsRouter() && strings.Contains(r.Last().Content, "\nThis follow-up has already reached")
}

const callID = "call_%d_%d" // the step, and the call's place in it

// Steps returns how many replies the model has given in this conversation. It
// reads the ids of earlier calls, so the count survives a compaction that keeps
// any of them.
func (r Request) Steps() int {
	steps := 0
	for _, m := range r.Messages {
		if m.Role != "assistant" {
			continue
		}
		var step, place int
		if len(m.Calls) > 0 {
			if _, err := fmt.Sscanf(m.Calls[0].ID, callID, &step, &place); err == nil {
				steps = max(steps, step)
			}
		}
		steps++
	}
	return steps
}

// tokens counts four bytes as a token, and 60 tokens for each tool.
func (r Request) tokens() int {
	n := 60 * len(r.Tools)
	for _, m := range r.Messages {
		n += m.tokens()
	}
	return n
}

func (m Message) tokens() int {
	n := len(m.Content)
	for _, c := range m.Calls {
		n += len(c.Name) + len(c.Arguments)
	}
	return 4 + n/4
}

type wireFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type wireCall struct {
	Index    int          `json:"index"`
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type"`
	Function wireFunction `json:"function"`
}

// content is a string, or a list of text parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text content }
	err := json.Unmarshal(data, &parts)
	for _, p := range parts {
		*c += p.Text
	}
	return err
}

func parseRequest(body []byte) (Request, error) {
	var wire struct {
		Model    string
		Stream   bool
		Messages []json.RawMessage
		Tools    []struct{ Function wireFunction }
		Format   struct{ Type string } `json:"response_format"`
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	r := Request{Model: wire.Model, Stream: wire.Stream, JSON: wire.Format.Type == "json_object"}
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
		m := Message{Role: in.Role, Content: string(in.Content), CallID: in.CallID}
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
