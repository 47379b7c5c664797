package llmtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Wire is one of the APIs that a Model speaks.
type Wire string

// The wires.
const (
	Chat      Wire = "chat"
	Responses Wire = "responses"
	Messages  Wire = "messages"
)

// Request is a call that the model received.
type Request struct {
	Wire     Wire
	Header   http.Header
	Model    string
	Messages []Message
	// Tools names the tools on offer.
	Tools  []string
	Stream bool
	// JSON reports that response_format asked for a JSON object.
	JSON bool
	// MaxOutput is the cap on the reply in tokens, or zero.
	MaxOutput int
	// Effort is the reasoning effort that was asked for.
	Effort string
	// Fields holds the body's other fields, such as "max_tokens".
	Fields map[string]json.RawMessage
}

// Message is one message of a Request. On the Messages wire, each text and each
// tool result of a user's turn is a Message of its own.
type Message struct {
	Role    string
	Content string
	// Images of a tool's result come in the next user Message on the chat wire,
	// where a tool's own can't hold any.
	Images []Image
	Calls  []ToolCall
	// CallID names the call that a tool's result answers.
	CallID string
	// Fields holds the message as it was sent, to tell an absent key from an
	// empty one.
	Fields map[string]json.RawMessage
	// Breakpoints counts its blocks that have cache_control.
	Breakpoints int
	// Signatures are those of its thinking blocks or reasoning items.
	Signatures []string
}

// Image is a picture in a Message. One that was sent as a link has no Data.
type Image struct {
	MediaType string
	Data      []byte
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

// Images returns those of all messages.
func (r Request) Images() []Image {
	var all []Image
	for _, m := range r.Messages {
		all = append(all, m.Images...)
	}
	return all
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

// Tokens returns the size of the prompt as the model counts it: four bytes a
// token, 60 tokens for each tool and 1,000 for each image.
func (r Request) Tokens() int {
	n := toolTokens * len(r.Tools)
	for _, m := range r.Messages {
		n += m.tokens()
	}
	return n
}

const (
	toolTokens  = 60
	imageTokens = 1000
)

func (m Message) tokens() int {
	n := len(m.Content)
	for _, c := range m.Calls {
		n += len(c.Name) + len(c.Arguments)
	}
	return 4 + n/4 + imageTokens*len(m.Images)
}
