package llmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// protocol is one of the APIs that a Model speaks.
type protocol struct {
	parse func(body []byte) (Request, error)
	write func(http.ResponseWriter, completion, Request)
}

func writeChat(w http.ResponseWriter, c completion, r Request) {
	if r.Stream {
		c.stream(w)
	} else {
		writeJSON(w, http.StatusOK, c)
	}
}

// item is one item of input or output in the Responses API.
type item struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	Status    string `json:"status,omitempty"`
	Role      string `json:"role,omitempty"`
	CallID    string `json:"call_id,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
}

// qualified is a tool's name in a Request or a Reply.
func qualified(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "." + name
}

// parseResponses reads a call of the Responses API as the chat call that it
// amounts to, so that one Script serves both.
func parseResponses(body []byte) (Request, error) {
	var wire struct {
		Model, Instructions string
		Stream              bool
		Input               json.RawMessage
		Text                struct{ Format struct{ Type string } }
		Tools               []struct {
			Type, Name string
			Tools      []struct{ Name string }
		}
	}
	var r Request
	if err := cmp.Or(json.Unmarshal(body, &wire), json.Unmarshal(body, &r.Fields)); err != nil {
		return Request{}, err
	}
	delete(r.Fields, "input")
	r.Model, r.Stream, r.JSON = wire.Model, wire.Stream, wire.Text.Format.Type == "json_object"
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
	if text := ""; json.Unmarshal(wire.Input, &text) == nil {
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
	switch in.Type {
	case "message", "":
		if m.Role, m.Content = in.Role, string(in.Content); m.Role == "developer" {
			m.Role = "system"
		}
	case "function_call_output":
		m.Role, m.CallID, m.Content = "tool", in.CallID, string(in.Output)
		m.Fields["content"] = m.Fields["output"]
	case "function_call":
		if r.Last().Role == "assistant" { // one reply's text and calls are one Message
			m, r.Messages = r.Last(), r.Messages[:len(r.Messages)-1]
		}
		m.Role, m.Calls = "assistant", append(m.Calls, ToolCall{ID: in.CallID, Name: qualified(in.Namespace, in.Name), Arguments: in.Arguments})
	default: // such as reasoning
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
}

type responseUsage struct {
	Input   int `json:"input_tokens"`
	Output  int `json:"output_tokens"`
	Total   int `json:"total_tokens"`
	Details struct {
		Cached int `json:"cached_tokens"`
	} `json:"input_tokens_details"`
}

type response struct {
	ID      string         `json:"id"`
	Object  string         `json:"object"`
	Created int64          `json:"created_at"`
	Model   string         `json:"model"`
	Status  string         `json:"status"`
	Output  []outputItem   `json:"output"`
	Usage   *responseUsage `json:"usage,omitempty"`
}

// response words a completion as the Responses API does.
func (c completion) response() response {
	r := response{ID: "resp_" + c.ID, Object: "response", Created: c.Created, Model: c.Model, Status: "completed", Output: []outputItem{}}
	if u := c.Usage; u != nil {
		r.Usage = &responseUsage{Input: u.Prompt, Output: u.Completion, Total: u.Total, Details: u.Details}
	}
	for _, choice := range c.Choices {
		if *choice.Finish == "length" {
			r.Status = "incomplete"
		}
		if text := choice.Message.Content; text != "" {
			r.Output = append(r.Output, outputItem{item{Type: "message", ID: "msg_" + c.ID, Status: r.Status, Role: "assistant"}, []outputText{{"output_text", text}}})
		}
		for _, call := range choice.Message.Calls {
			out := item{Type: "function_call", ID: "fc_" + call.ID, Status: r.Status, CallID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments}
			if namespace, name, ok := strings.Cut(out.Name, "."); ok {
				out.Namespace, out.Name = namespace, name
			}
			r.Output = append(r.Output, outputItem{item: out})
		}
	}
	return r
}

type responseEvent struct {
	Type     string      `json:"type"`
	Sequence int         `json:"sequence_number"`
	Response *response   `json:"response,omitempty"`
	Index    *int        `json:"output_index,omitempty"`
	Item     *outputItem `json:"item,omitempty"`
	ItemID   string      `json:"item_id,omitempty"`
	Delta    string      `json:"delta,omitempty"`
}

// writeResponse answers in the Responses API. A stream announces each item,
// sends its text word by word, and then repeats it whole.
func writeResponse(w http.ResponseWriter, c completion, req Request) {
	r := c.response()
	if !req.Stream {
		writeJSON(w, http.StatusOK, r)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	sent := 0
	send := func(kind string, e responseEvent) {
		e.Type, e.Sequence, sent = "response."+kind, sent, sent+1
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", e.Type, encode(e))
		_ = http.NewResponseController(w).Flush() // without it the events arrive together
	}
	begun := r
	begun.Status, begun.Output, begun.Usage = "in_progress", []outputItem{}, nil
	send("created", responseEvent{Response: &begun})
	for i, out := range r.Output {
		head := out
		head.Status, head.Content = "in_progress", out.Content[:0]
		send("output_item.added", responseEvent{Index: &i, Item: &head})
		for _, part := range out.Content {
			for word := range strings.SplitAfterSeq(part.Text, " ") {
				send("output_text.delta", responseEvent{Index: &i, ItemID: out.ID, Delta: word})
			}
		}
		send("output_item.done", responseEvent{Index: &i, Item: &out})
	}
	send(r.Status, responseEvent{Response: &r})
}
