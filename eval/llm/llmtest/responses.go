package llmtest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// responsesWire is OpenAI's Responses API. It stores nothing.
type responsesWire struct{}

// item is one item of input or output.
type item struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	Status    string `json:"status,omitempty"`
	Role      string `json:"role,omitempty"`
	CallID    string `json:"call_id,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Encrypted string `json:"encrypted_content,omitempty"`
}

// encrypted is the reasoning that only the same model can read again.
func encrypted(model string) string {
	return base64.StdEncoding.EncodeToString([]byte("reasoning of " + model))
}

// qualified is a tool's name in a Request or a Reply.
func qualified(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "." + name
}

func (responsesWire) parse(body []byte) (Request, error) {
	var wire struct {
		Model, Instructions string
		Stream              bool
		Input               json.RawMessage
		MaxOutput           int `json:"max_output_tokens"`
		Reasoning           struct{ Effort string }
		Text                struct{ Format struct{ Type string } }
		Tools               []struct {
			Type, Name string
			Tools      []struct{ Name string }
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}
	r := Request{Wire: Responses, Model: wire.Model, Stream: wire.Stream, JSON: wire.Text.Format.Type == "json_object",
		MaxOutput: wire.MaxOutput, Effort: wire.Reasoning.Effort}
	if err := json.Unmarshal(body, &r.Fields); err != nil {
		return Request{}, err
	}
	delete(r.Fields, "input")
	for _, t := range wire.Tools {
		if t.Type != "namespace" {
			r.Tools = append(r.Tools, cmp.Or(t.Name, t.Type))
		}
		for _, inner := range t.Tools {
			r.Tools = append(r.Tools, qualified(t.Name, inner.Name))
		}
	}
	if wire.Instructions != "" {
		r.Messages = []Message{{Role: "system", Content: wire.Instructions, Fields: map[string]json.RawMessage{"content": r.Fields["instructions"]}}}
	}
	var text string
	if json.Unmarshal(wire.Input, &text) == nil {
		r.Messages = append(r.Messages, Message{Role: "user", Content: text, Fields: map[string]json.RawMessage{"content": wire.Input}})
		return r, nil
	}
	var items []json.RawMessage
	if err := json.Unmarshal(wire.Input, &items); err != nil {
		return Request{}, fmt.Errorf("input: %w", err)
	}
	for _, raw := range items {
		if err := r.addItem(raw); err != nil {
			return Request{}, fmt.Errorf("input: %w", err)
		}
	}
	return r, nil
}

func (r *Request) addItem(raw json.RawMessage) error {
	var in struct {
		item
		Content, Output content
	}
	var m Message
	if err := cmp.Or(json.Unmarshal(raw, &in), json.Unmarshal(raw, &m.Fields)); err != nil {
		return err
	}
	if in.Type == "reasoning" || in.Type == "function_call" || in.Role == "assistant" {
		in.Role = "assistant"
		if r.Last().Role == "assistant" { // one reply's items are one Message
			m = r.Last()
			r.Messages = r.Messages[:len(r.Messages)-1]
		}
	}
	m.Role = in.Role
	switch in.Type {
	case "message", "":
		m.add(in.Content...)
		if m.Role == "developer" {
			m.Role = "system"
		}
	case "function_call_output":
		m.Role = "tool"
		m.CallID = in.CallID
		m.add(in.Output...)
		m.Fields["content"] = m.Fields["output"]
	case "function_call":
		m.Calls = append(m.Calls, ToolCall{ID: in.CallID, Name: qualified(in.Namespace, in.Name), Arguments: in.Arguments})
	case "reasoning":
		if in.Encrypted != "" {
			m.Signatures = append(m.Signatures, in.Encrypted)
		} else if in.ID != "" {
			return errors.New("items are not persisted when `store` is set to false")
		}
	default:
		return nil
	}
	r.Messages = append(r.Messages, m)
	return nil
}

type outputText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type outputItem struct {
	item
	Content []outputText `json:"content,omitzero"`
	Summary []outputText `json:"summary,omitzero"`
}

type responseUsage struct {
	Input   int          `json:"input_tokens"`
	Output  int          `json:"output_tokens"`
	Total   int          `json:"total_tokens"`
	Details cacheDetails `json:"input_tokens_details"`
}

type response struct {
	ID         string `json:"id"`
	Object     string `json:"object"`
	Created    int64  `json:"created_at"`
	Model      string `json:"model"`
	Status     string `json:"status"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details,omitzero"`
	Output []outputItem   `json:"output"`
	Usage  *responseUsage `json:"usage,omitempty"`
}

func (a answer) response() response {
	r := response{ID: fmt.Sprintf("resp_%d", a.id), Object: "response", Created: time.Now().Unix(), Model: a.request.Model, Status: "completed", Output: []outputItem{}}
	if u := a.usage; !a.NoUsage {
		r.Usage = &responseUsage{Input: u.Input, Output: u.Output, Total: u.Input + u.Output, Details: cacheDetails{u.Cached, u.CacheWrite}}
	}
	r.Incomplete.Reason = map[string]string{"length": "max_output_tokens", "content_filter": "content_filter"}[a.Finish]
	if r.Incomplete.Reason != "" {
		r.Status = "incomplete"
	}
	if a.Reasoning != "" || a.provider == OpenAI && a.request.Effort != "none" {
		out := outputItem{item: item{Type: "reasoning", ID: fmt.Sprintf("rs_%d", a.id)}, Summary: []outputText{}}
		if bytes.Contains(a.request.Fields["include"], []byte("reasoning.encrypted_content")) {
			out.Encrypted = encrypted(r.Model)
		}
		r.Output = append(r.Output, out)
	}
	if a.Content != "" {
		message := item{Type: "message", ID: fmt.Sprintf("msg_%d", a.id), Status: r.Status, Role: "assistant"}
		r.Output = append(r.Output, outputItem{item: message, Content: []outputText{{"output_text", a.Content}}})
	}
	for _, call := range a.Calls {
		out := item{Type: "function_call", ID: "fc_" + call.ID, Status: r.Status, CallID: call.ID, Name: call.Name, Arguments: call.Arguments}
		if namespace, name, ok := strings.Cut(out.Name, "."); ok {
			out.Namespace, out.Name = namespace, name
		}
		r.Output = append(r.Output, outputItem{item: out})
	}
	return r
}

func (responsesWire) whole(a answer) any { return a.response() }

type responseEvent struct {
	Type     string      `json:"type"`
	Sequence int         `json:"sequence_number"`
	Response *response   `json:"response,omitempty"`
	Index    *int        `json:"output_index,omitempty"`
	Item     *outputItem `json:"item,omitempty"`
	ItemID   string      `json:"item_id,omitempty"`
	Delta    string      `json:"delta,omitempty"`
}

// events announces each item, sends its text in pieces, and then repeats it whole.
func (responsesWire) events(a answer) []event {
	var events []event
	send := func(kind string, e responseEvent) {
		e.Type = "response." + kind
		e.Sequence = len(events)
		events = append(events, event{e.Type, e})
	}
	r := a.response()
	send("created", responseEvent{Response: &response{ID: r.ID, Object: r.Object, Created: r.Created, Model: r.Model, Status: "in_progress", Output: []outputItem{}}})
	for i, out := range r.Output {
		head := out
		head.Status = "in_progress"
		head.Content = out.Content[:0]
		send("output_item.added", responseEvent{Index: &i, Item: &head})
		for _, part := range out.Content {
			for _, piece := range pieces(part.Text) {
				send("output_text.delta", responseEvent{Index: &i, ItemID: out.ID, Delta: piece})
			}
		}
		send("output_item.done", responseEvent{Index: &i, Item: &out})
	}
	send(r.Status, responseEvent{Response: &r})
	return events
}

func (responsesWire) failure(e *wireError) event {
	return event{"error", Args{"type": "error", "error": e}}
}
