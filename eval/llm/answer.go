package llm

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	openai "github.com/sashabaranov/go-openai"
)

// chunk is the part of a streamed chunk, or of a whole completion, that is used,
// in all the shapes that servers give it.
type chunk struct {
	Fingerprint text `json:"system_fingerprint"`
	Choices     []struct {
		Error          json.RawMessage
		Finish         openai.FinishReason `json:"finish_reason"`
		Delta, Message *delta
	}
	Usage *struct {
		Input     float64      `json:"prompt_tokens"`
		Output    float64      `json:"completion_tokens"`
		CacheHits float64      `json:"prompt_cache_hit_tokens"` // DeepSeek's own count
		Details   cacheDetails `json:"prompt_tokens_details"`
	}
}

type cacheDetails struct {
	Cached  float64 `json:"cached_tokens"`
	Written float64 `json:"cache_write_tokens"`
}

type delta struct {
	Content          content
	Refusal          text
	ReasoningContent *text       `json:"reasoning_content"`
	Reasoning        *text       `json:"reasoning"`
	Details          []fields    `json:"reasoning_details"`
	Calls            []callDelta `json:"tool_calls"`
}

type callDelta struct {
	Index    int
	ID       text
	Function struct{ Name, Arguments text }
	Extra    json.RawMessage `json:"extra_content"`
}

// text is a string, or the JSON of a value that should have been sent as one.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || !present(data) {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = text(data)
	return nil
}

// content is a string, or a list of parts of which the text ones count.
type content text

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(data, &parts) != nil {
		return (*text)(c).UnmarshalJSON(data)
	}
	var b strings.Builder
	for _, part := range parts {
		if cmp.Or(part.Type, "text") == "text" {
			b.WriteString(part.Text)
		}
	}
	*c = content(b.String())
	return nil
}

// growing is a text that arrives in pieces. It is nil until the first, which may
// be empty.
type growing []byte

func (g *growing) add(piece *text) {
	if piece == nil {
		return
	}
	if *g == nil {
		*g = growing{}
	}
	*g = append(*g, *piece...)
}

func (g growing) value() *string {
	if g == nil {
		return nil
	}
	return new(string(g))
}

// chatAnswer puts a completion together.
type chatAnswer struct {
	got                         reply
	content                     strings.Builder
	reasoningContent, reasoning growing
	details                     []*detail
	calls                       []*growingCall
	open                        map[int]*growingCall // by index
}

type growingCall struct {
	id, name  text
	arguments growing
	extra     json.RawMessage
}

// endsAt reports whether a piece with the call's index starts another call. Some
// servers give every call the same index, or none.
func (c *growingCall) endsAt(piece callDelta) bool {
	if piece.Function.Name == "" || c.name == "" {
		return false
	}
	if piece.ID != "" {
		return piece.ID != c.id
	}
	return piece.Function.Arguments != "" && json.Valid(c.arguments)
}

// detail is an item of OpenRouter's reasoning_details, with the text under key.
type detail struct {
	fields fields
	key    string
	text   growing
}

func (a *chatAnswer) take(data []byte) (done bool, err error) {
	if string(data) == "[DONE]" {
		a.end()
		return true, nil
	}
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return true, notAnswer(err)
	}
	a.got.ollama = a.got.ollama || c.Fingerprint == "fp_ollama"
	if u := c.Usage; u != nil {
		a.got.tokens = Tokens{Input: int64(u.Input), Output: int64(u.Output),
			Cached: int64(cmp.Or(u.CacheHits, u.Details.Cached)), CacheWrite: int64(u.Details.Written)}
	}
	if len(c.Choices) == 0 {
		return false, nil
	}
	choice := c.Choices[0]
	if present(choice.Error) {
		return true, newRefusal(http.StatusOK, nil, choice.Error)
	}
	a.got.begun = true
	a.got.stop = cmp.Or(choice.Finish, a.got.stop)
	switch {
	case choice.Delta != nil:
		a.add(*choice.Delta)
	case choice.Message != nil: // the server didn't stream
		for i := range choice.Message.Calls {
			choice.Message.Calls[i].Index = i
		}
		a.add(*choice.Message)
		a.end()
		return true, nil
	}
	return false, nil
}

// end notes that the answer is whole. Some servers give no reason.
func (a *chatAnswer) end() { a.got.stop = cmp.Or(a.got.stop, openai.FinishReasonStop) }

func (a *chatAnswer) add(d delta) {
	a.content.WriteString(string(d.Content) + string(d.Refusal))
	a.reasoningContent.add(d.ReasoningContent)
	a.reasoning.add(d.Reasoning)
	for _, f := range d.Details {
		a.addDetail(f)
	}
	for _, piece := range d.Calls {
		call := a.open[piece.Index]
		if call == nil || call.endsAt(piece) {
			call = &growingCall{}
			a.calls = append(a.calls, call)
			a.open[piece.Index] = call
		}
		call.id = cmp.Or(call.id, piece.ID)
		call.name = cmp.Or(call.name, piece.Function.Name)
		call.arguments.add(&piece.Function.Arguments)
		if present(piece.Extra) {
			call.extra = piece.Extra
		}
	}
}

// addDetail joins the pieces of a text or a summary, whose signature comes last.
func (a *chatAnswer) addDetail(f fields) {
	key := map[string]string{`"reasoning.text"`: "text", `"reasoning.summary"`: "summary"}[string(f["type"])]
	n := len(a.details)
	if n == 0 || key == "" || a.details[n-1].key != key || !slices.Equal(a.details[n-1].fields["index"], f["index"]) {
		a.details = append(a.details, &detail{fields: fields{}, key: key})
	}
	d := a.details[len(a.details)-1]
	for name, value := range f {
		var piece text
		switch {
		case name == key && json.Unmarshal(value, &piece) == nil:
			d.text.add(&piece)
		case present(value) && string(value) != `""`:
			d.fields[name] = value
		}
	}
}

func (a *chatAnswer) reply() reply {
	r := a.got
	r.Content = a.content.String()
	r.Reasoning = Reasoning{Content: a.reasoningContent.value(), Text: a.reasoning.value()}
	var details []fields
	for _, d := range a.details {
		if d.key != "" {
			d.fields[d.key] = encode(string(d.text))
		}
		details = append(details, d.fields)
	}
	if details != nil {
		r.Reasoning.Details = encode(details)
	}
	var extras []json.RawMessage
	for _, call := range a.calls {
		r.Calls = append(r.Calls, Call{ID: string(call.id), Name: string(call.name), Arguments: string(call.arguments)})
		extras = append(extras, call.extra)
	}
	if slices.ContainsFunc(extras, present) {
		r.Reasoning.Calls = extras
	}
	return r
}
