package llm

import (
	"cmp"
	"math/bits"
	"net/http"
	"regexp"
	"strconv"
)

// maxAdaptations bounds the forms in which one request is tried.
const maxAdaptations = 7

// dialect is what is known of a provider. Each field changes in one direction
// only, so adapting comes to an end.
type dialect struct {
	window        int
	maxOutput     int  // as configured, or zero
	completionCap bool // it takes max_completion_tokens, not max_tokens
	noCap         bool // our cap is above its own, which then applies
	noJSON        bool // it refuses response_format
	needReasoning bool // it wants reasoning_content even where it sent none
	noReasoning   bool // it refuses the reasoning that a transcript holds
	noImages      bool // its model reads only text
}

// form is the part of a dialect that shows in a request.
type form dialect

func (d dialect) form() form {
	d.window, d.maxOutput = 0, d.output()
	return form(d)
}

// output returns the cap on a reply, in tokens.
func (d dialect) output() int {
	return min(cmp.Or(d.maxOutput, min(DefaultMaxOutput, d.window/4)), d.window/2)
}

var statedWindow = regexp.MustCompile(`(?:maximum context length is|"n_ctx":|available context size \()\s*(\d+)`)

// adapt changes the dialect as far as a refusal shows how.
func (d *dialect) adapt(r *refusal) {
	switch {
	case r.overflow():
		if m := statedWindow.FindStringSubmatch(r.text); m != nil {
			if n, err := strconv.Atoi(m[1]); err == nil && n >= minContext {
				d.window = min(d.window, n)
			}
		}
	case r.status != http.StatusBadRequest && r.status != http.StatusUnprocessableEntity:
	case r.mentions("response_format", "json_object", "json mode"):
		d.noJSON = true
	case r.mentions("max_tokens") && r.mentions("max_completion_tokens") && r.mentions("instead"):
		d.completionCap = true
	case r.mentions("max_tokens", "max_completion_tokens"):
		d.noCap = true
	case r.mentions("reasoning_content") && r.mentions("passed back", "missing"):
		d.needReasoning = true
	case r.mentions("reasoning_content", "reasoning_details", ".reasoning", "'reasoning'"):
		d.noReasoning = true
	}
}

// ollamaWindow is the smallest context that Ollama gives a model by default.
const ollamaWindow = 4096

// truncated reports whether Ollama, which says that it read the given number
// of tokens, silently dropped part of r. If so, the window shrinks to fit.
func (c *Client) truncated(r Request, read int) bool {
	sent := r.Tokens()
	for _, m := range r.Messages {
		sent -= m.Reasoning.tokens() // templates leave old reasoning out
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.longest = max(c.longest, read)
	if sent < ollamaWindow/2 || read*3 >= sent*2 {
		return false
	}
	c.dialect.window = min(c.dialect.window, max(ollamaWindow, 1<<bits.Len(uint(c.longest-1))))
	return true
}
