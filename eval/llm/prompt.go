package llm

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"slices"
	"strings"
)

// prompt is a Request as it is about to be sent, on any wire.
type prompt struct {
	Request
	form
	output int // the cap on the reply
	// thinking holds, by a message's index, the signed thinking that goes back.
	thinking map[int]thinking
	// key names the conversation, and digest all that it holds now.
	key, digest string
}

// shape is what a refusal can change in a prompt.
type shape struct {
	form
	output, images, signed int
}

func (p prompt) shape() shape {
	s := shape{form: p.form, output: p.output, signed: len(p.thinking)}
	for _, m := range p.Messages {
		s.images += len(m.Images)
	}
	return s
}

// prepare fits r to what is known of the provider. It leaves r as it is.
func (c *Client) prepare(r Request, t trial) prompt {
	d := c.current()
	omits := func(id string) bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return t.omit[id] || c.refused[id]
	}
	p := prompt{Request: r, form: d.form, thinking: map[int]thinking{}}
	if d.toolsOrReasoning && len(r.Tools) > 0 {
		p.effort = cmp.Or(p.effort, effortNone)
	}
	p.Tools = slices.Clone(r.Tools)
	for i, tool := range p.Tools {
		if !present(tool.Schema) {
			p.Tools[i].Schema = json.RawMessage(`{"type":"object","properties":{}}`)
		}
	}
	p.Messages = slices.Clone(r.Messages)
	for i := range p.Messages {
		m := &p.Messages[i]
		switch {
		case len(m.Images) == 0:
		case d.noImages:
			m.dropImages(noteTextOnly)
		case omits(m.imagesID()):
			m.dropImages(noteRefused)
		}
		if len(m.Calls) == 0 && strings.TrimSpace(m.Content) == "" { // providers require a text
			m.Content = "(no output)"
			if len(m.Images) > 0 {
				m.Content = "(an image)"
			}
		}
	}
	dropOldImages(p.Messages)
	p.bind(c.cfg.Model, omits)

	c.mu.Lock()
	defer c.mu.Unlock()
	p.output = d.output(p.Tokens(), c.grown[p.key])
	if t.tight {
		p.output = min(p.output, d.reserve())
	}
	return p
}

// bind computes the prompt's key and digest, and picks the signed thinking that
// is still valid. Claude refuses a thinking block once anything before it has
// changed, as after a compaction, a new prompt or a change of model.
func (p *prompt) bind(model string, omits func(id string) bool) {
	h := sha256.New()
	write(h, string(p.api), model)
	for _, t := range p.Tools {
		write(h, t.Name, t.Description, string(t.Schema))
	}
	// A worker's conversation is known by its first two messages. Calls without
	// tools share only the first.
	keyed := min(len(p.Tools), 1)
	for i, m := range p.Messages {
		var th thinking
		if json.Unmarshal(m.Reasoning.Signed, &th) == nil && th.Prefix == sum(h) && !omits(th.Prefix) && !p.noReasoning {
			p.thinking[i] = th
			write(h, "signed")
		}
		write(h, string(m.Role), m.Content, m.CallID)
		for _, call := range m.Calls {
			write(h, call.ID, call.Name, call.Arguments)
		}
		if len(m.Images) > 0 {
			write(h, m.imagesID())
		}
		if i <= keyed {
			p.key = sum(h)
		}
	}
	p.digest = sum(h)
}

func write(h hash.Hash, texts ...string) {
	for _, text := range texts {
		fmt.Fprintf(h, "%d:%s", len(text), text)
	}
}

func sum(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)[:16]) }

// breakpoints returns the indexes of the messages at whose end Claude is to
// cache the prompt. One is the system prompt's. A conversation with tools goes
// on, so it gets two more: at its end, and where the last call ended, since the
// provider looks back only 20 blocks for that.
func (p prompt) breakpoints() []int {
	if p.noCacheHints || len(p.Messages) == 0 {
		return nil
	}
	var at []int
	if p.Messages[0].Role == RoleSystem {
		at = append(at, 0)
	}
	if len(p.Tools) == 0 {
		return at
	}
	at = append(at, len(p.Messages)-1)
	for i, m := range slices.Backward(p.Messages) {
		if m.Role == RoleAssistant {
			return append(at, i-1)
		}
	}
	return at
}

// thinking is what Reasoning.Signed holds.
type thinking struct {
	// Prefix is the digest of the prompt that it answered.
	Prefix   string    `json:"prefix"`
	Thoughts []thought `json:"thoughts,omitempty"`
	// Phase is the label that the Responses API gave the reply's text.
	Phase string `json:"phase,omitempty"`
}

// thought is a thinking block or a reasoning item, with its place in the reply.
type thought struct {
	// Text and Calls count the bytes of text, and the calls, that came before it.
	Text  int             `json:"text,omitempty"`
	Calls int             `json:"calls,omitempty"`
	Data  json.RawMessage `json:"data"`
}

func (th thinking) encode(prefix string) json.RawMessage {
	if len(th.Thoughts) == 0 && th.Phase == "" {
		return nil
	}
	th.Prefix = prefix
	return encode(th)
}

// think adds a thought after what the reply holds so far.
func (r *reply) think(data json.RawMessage) {
	r.thinking.Thoughts = append(r.thinking.Thoughts, thought{Text: len(r.Content), Calls: len(r.Calls), Data: data})
}

// piece is one part of an assistant's message. One of its fields is set.
type piece struct {
	text    string
	call    *Call
	thought json.RawMessage
}

// pieces returns the assistant's message at index i in the order in which the
// model wrote it.
func (p prompt) pieces(i int) []piece {
	m := p.Messages[i]
	var all []piece
	var text, calls int
	advance := func(toText, toCalls int) {
		toText = min(max(toText, text), len(m.Content))
		if s := m.Content[text:toText]; strings.TrimSpace(s) != "" {
			all = append(all, piece{text: s})
		}
		text = toText
		for ; calls < min(toCalls, len(m.Calls)); calls++ {
			all = append(all, piece{call: &m.Calls[calls]})
		}
	}
	for _, t := range p.thinking[i].Thoughts {
		advance(t.Text, t.Calls)
		all = append(all, piece{thought: t.Data})
	}
	advance(len(m.Content), len(m.Calls))
	return all
}
