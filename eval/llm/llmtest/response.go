package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

type wireError struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	// Code is a string or a number, as it is in real answers.
	Code   any `json:"code"`
	Window int `json:"n_ctx,omitempty"`

	status int
}

func newError(status int, code, message string) *wireError {
	e := &wireError{status: status, Message: message, Type: "invalid_request_error", Code: status}
	if status >= http.StatusInternalServerError {
		e.Type = "server_error"
	}
	if code != "" {
		e.Code = code
	}
	return e
}

func (e *wireError) write(w http.ResponseWriter) {
	writeJSON(w, e.status, map[string]*wireError{"error": e})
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

type wireUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	CacheHits  int `json:"prompt_cache_hit_tokens,omitempty"`
	Details    struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details,omitzero"`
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

// complete words a Reply as the provider would.
func (m *Model) complete(r Request, reply Reply) completion {
	c := completion{ID: fmt.Sprintf("chatcmpl-%d", m.Count()), Object: "chat.completion", Created: time.Now().Unix(), Model: r.Model, Choices: []wireChoice{}}
	if m.cfg.Provider == Ollama {
		c.Fingerprint = "fp_ollama"
	}
	if reply.NoChoices {
		return c
	}
	if !reply.NoUsage {
		c.Usage = m.cfg.Provider.usage(r, reply, m.cfg.ContextTokens)
	}
	message, finish := &wireMessage{Role: "assistant", Content: reply.Content}, "stop"
	m.cfg.Provider.think(message, reply.Reasoning)
	for i, call := range reply.Calls {
		finish = "tool_calls"
		message.Calls = append(message.Calls, wireCall{Index: i, ID: cmp.Or(call.ID, fmt.Sprintf(callID, r.Steps(), i)),
			Type: "function", Function: wireFunction{Name: call.Name, Arguments: call.Arguments}})
	}
	c.Choices = []wireChoice{{Message: message, Finish: new(cmp.Or(reply.Finish, finish))}}
	return c
}

// stream sends a completion as server-sent events: the reasoning, the content
// word by word, each call, the finish reason, and the usage.
func (c completion) stream(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	whole, usage := c.Choices, c.Usage
	c.Object, c.Usage = "chat.completion.chunk", nil
	send := func(choices ...wireChoice) {
		c.Choices = append([]wireChoice{}, choices...)
		fmt.Fprintf(w, "data: %s\n\n", encode(c))
		_ = http.NewResponseController(w).Flush() // without it the events arrive together
	}
	for _, choice := range whole {
		head := *choice.Message
		head.Content, head.Calls = "", nil
		send(wireChoice{Delta: &head})
		for word := range strings.SplitAfterSeq(choice.Message.Content, " ") {
			send(wireChoice{Delta: &wireMessage{Content: word}})
		}
		for _, call := range choice.Message.Calls {
			send(wireChoice{Delta: &wireMessage{Calls: []wireCall{call}}})
		}
		send(wireChoice{Delta: &wireMessage{}, Finish: choice.Finish})
	}
	if c.Usage = usage; usage != nil {
		send()
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintln(w, encode(body))
}
