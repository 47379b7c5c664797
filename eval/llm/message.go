package llm

import (
	"encoding/json"

	"github.com/superagent/superagent/eval"
)

// Role says who a Message is from.
type Role string

// The roles.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one item of a conversation. It survives JSON, so it can be stored
// and sent again after a restart.
type Message struct {
	Role    Role   `json:"role"`
	Content string `json:"content,omitempty"`
	// Images are a user's or a tool's. Where the model refuses one, the Client
	// sends a note that says so in its place.
	Images []Image `json:"images,omitempty"`
	// Calls are an assistant's. Each needs a RoleTool Message in answer.
	Calls []Call `json:"calls,omitempty"`
	// CallID names the Call that a RoleTool Message answers.
	CallID    string    `json:"call_id,omitempty"`
	Reasoning Reasoning `json:"reasoning,omitzero"`
}

// Reasoning is a model's thinking, under whichever key its provider uses. Some
// providers refuse a conversation without it, so it goes back as it came. Nil
// means that the key was absent; an empty value keeps its key.
type Reasoning struct {
	Content *string         `json:"reasoning_content,omitempty"`
	Text    *string         `json:"reasoning,omitempty"`
	Details json.RawMessage `json:"reasoning_details,omitempty"`
	// Calls holds the extra_content of each tool call, in order, where Gemini
	// signs its thinking. It is nil when no call has any.
	Calls []json.RawMessage `json:"call_extras,omitempty"`
	// Signed is the thinking of the Responses and Messages wires, in the Client's
	// own format. It is sent back only while all that came before it is unchanged.
	Signed json.RawMessage `json:"signed,omitempty"`
}

// Unsigned returns r without the thinking that is bound to the conversation
// before it. Use it on the messages that a compaction keeps.
func (r Reasoning) Unsigned() Reasoning {
	r.Signed = nil
	return r
}

// Call is a model's use of a Tool.
type Call struct {
	// ID is never empty, and is unique within its Message.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is valid JSON.
	Arguments string `json:"arguments"`
}

// Tool describes something that a model may call.
type Tool struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments.
	Schema json.RawMessage
}

// Request is one call of a model.
type Request struct {
	Messages []Message
	Tools    []Tool
	// JSON asks for a JSON object, where the provider can be asked. A Message
	// must ask for it too, and the caller still validates the answer.
	JSON bool
}

// Response is a model's answer, and what it cost.
type Response struct {
	Message Message
	Usage   eval.Usage
}

// messageOverhead is about what a chat template adds to each message, in tokens.
const messageOverhead = 4

// Tokens estimates the size of the Request without a tokenizer.
func (r Request) Tokens() int {
	n := 0
	for _, m := range r.Messages {
		n += m.Tokens()
	}
	for _, t := range r.Tools {
		n += estimate(t.Name) + estimate(t.Description) + estimate(t.Schema)
	}
	return n
}

// Tokens estimates the size of the Message without a tokenizer.
func (m Message) Tokens() int {
	n := messageOverhead + estimate(m.Content) + len(m.Images)*imageTokens + m.Reasoning.tokens()
	for _, c := range m.Calls {
		n += messageOverhead + estimate(c.Name) + estimate(c.Arguments)
	}
	return n
}

// tokens counts the longest form, since the keys repeat one another.
func (r Reasoning) tokens() int {
	n := max(estimate(r.Details), estimate(r.Signed))
	for _, s := range []*string{r.Content, r.Text} {
		if s != nil {
			n = max(n, estimate(*s))
		}
	}
	return n
}

// estimate counts four bytes as a token. A repeated byte, as in indentation,
// counts a quarter as much.
func estimate[T ~string | ~[]byte](s T) int {
	sixteenths := 0
	for i := range len(s) {
		if i > 0 && s[i] == s[i-1] {
			sixteenths++
		} else {
			sixteenths += 4
		}
	}
	return (sixteenths + 15) / 16
}
