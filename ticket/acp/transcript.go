package acp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	// maxEntry bounds what is recorded of one call or result, and how much of a
	// message is gathered before it is recorded, in bytes.
	maxEntry = 32 << 10
	// maxOpenCalls bounds the tool calls that are followed at once.
	maxOpenCalls = 256
)

// recorder turns the agent's updates into entries: one for each message, tool
// call and result. It is safe for concurrent use.
type recorder struct {
	record func(...ticket.Entry)

	mu sync.Mutex
	// listening is set during a prompt. At other times updates are a replay.
	listening bool
	answered  bool
	message   strings.Builder
	calls     []*toolCall
}

type toolCall struct {
	id                  sdk.ToolCallId
	name, input, output string
	announced           bool
}

func newToolCall(t *sdk.SessionUpdateToolCall) *toolCall {
	title := source.Clip(cmp.Or(t.Title, string(t.Kind), "tool"), 200)
	if t.Kind == sdk.ToolKindExecute { // the title may be a whole command
		return &toolCall{id: t.ToolCallId, name: "shell", input: title}
	}
	return &toolCall{id: t.ToolCallId, name: title}
}

// listen starts recording.
func (c *recorder) listen() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listening, c.answered = true, false
}

// step notes that the agent is calling its model, and so has taken its prompt.
// What it says next is another message.
func (c *recorder) step() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered = true
	c.record(c.said()...)
}

// settle records what is unfinished, and stops recording. It reports whether
// the agent has called its model or a tool since listen.
func (c *recorder) settle() (answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := c.said()
	for _, t := range c.calls {
		entries = slices.Concat(entries, t.announce(), t.result("Interrupted. "))
	}
	c.record(entries...)
	c.listening, c.calls = false, nil
	return c.answered
}

func (c *recorder) update(u sdk.SessionUpdate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !c.listening:
	case u.AgentMessageChunk != nil && u.AgentMessageChunk.Content.Text != nil:
		if c.message.WriteString(source.Clip(u.AgentMessageChunk.Content.Text.Text, maxEntry)); c.message.Len() >= maxEntry {
			c.record(c.said()...)
		}
	case u.ToolCall != nil:
		t := u.ToolCall
		if c.answered = true; len(c.calls) < maxOpenCalls && c.find(t.ToolCallId) < 0 {
			c.calls = append(c.calls, newToolCall(t))
		}
		c.advance(t.ToolCallId, t.Status, t.RawInput, t.RawOutput, t.Content)
	case u.ToolCallUpdate != nil:
		t := u.ToolCallUpdate
		c.advance(t.ToolCallId, valueOf(t.Status), valueOf(t.RawInput), valueOf(t.RawOutput), valueOf(t.Content))
	}
}

func valueOf[T any](p sdk.Patch[T]) T {
	v, _ := p.Value()
	return v
}

func (c *recorder) find(id sdk.ToolCallId) int {
	return slices.IndexFunc(c.calls, func(t *toolCall) bool { return t.id == id })
}

// advance records a call once it is under way, and its result once it has one.
func (c *recorder) advance(id sdk.ToolCallId, status sdk.ToolCallStatus, input, output json.RawMessage, content []sdk.ToolCallContent) {
	i := c.find(id)
	if i < 0 {
		return
	}
	t := c.calls[i]
	t.input = cmp.Or(readable(input), t.input)
	t.output = cmp.Or(textOf(content), readable(output), t.output)
	entries := c.said()
	switch status {
	case sdk.ToolCallStatusInProgress:
		entries = append(entries, t.announce()...)
	case sdk.ToolCallStatusCompleted:
		entries, c.calls = slices.Concat(entries, t.announce(), t.result("")), slices.Delete(c.calls, i, i+1)
	case sdk.ToolCallStatusFailed:
		entries, c.calls = slices.Concat(entries, t.announce(), t.result("Error: ")), slices.Delete(c.calls, i, i+1)
	}
	c.record(entries...)
}

// said returns the message so far, if there is one, and forgets it.
func (c *recorder) said() []ticket.Entry {
	text := strings.TrimSpace(c.message.String())
	if c.message.Reset(); text == "" {
		return nil
	}
	return []ticket.Entry{{Role: ticket.RoleAssistant, Text: text}}
}

// announce returns the call's entry, the first time only.
func (t *toolCall) announce() []ticket.Entry {
	if t.announced {
		return nil
	}
	t.announced = true
	return []ticket.Entry{{Role: ticket.RoleAssistant, Text: strings.TrimSpace(t.name + " " + t.input)}}
}

func (t *toolCall) result(prefix string) []ticket.Entry {
	// The protocol has no jobs, so an agent that waits for something sleeps.
	waiting := t.name == "shell" && strings.HasPrefix(t.input, "sleep ")
	return []ticket.Entry{{Role: ticket.RoleTool, Tool: t.name, Call: t.name + " " + t.input, Waiting: waiting, Text: strings.TrimSpace(prefix + t.output)}}
}

// readable returns a call's raw input or output: of a command, just its line or
// what it printed, and of anything else its JSON.
func readable(raw json.RawMessage) string {
	var run struct {
		Command json.RawMessage
		Output  *string `json:"aggregated_output"`
	}
	var line string
	var words []string
	switch _ = json.Unmarshal(raw, &run); { // other shapes leave it empty
	case run.Output != nil:
		return source.Clip(*run.Output, maxEntry)
	case json.Unmarshal(run.Command, &line) == nil:
		return source.Clip(line, maxEntry)
	case json.Unmarshal(run.Command, &words) == nil:
		return source.Clip(strings.Join(words, " "), maxEntry)
	}
	var b bytes.Buffer
	if json.Compact(&b, raw) != nil || b.String() == "{}" || b.String() == "null" {
		return ""
	}
	return source.Clip(b.String(), maxEntry)
}

func textOf(content []sdk.ToolCallContent) string {
	var parts []string
	for _, c := range content {
		switch {
		case c.Content != nil && c.Content.Content.Text != nil:
			parts = append(parts, c.Content.Content.Text.Text)
		case c.Diff != nil:
			parts = append(parts, "Changed "+c.Diff.Path)
		}
	}
	return source.Clip(strings.Join(parts, "\n"), maxEntry)
}
