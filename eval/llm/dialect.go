package llm

import (
	"cmp"
	"maps"
	"math/bits"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	openai "github.com/sashabaranov/go-openai"
)

const (
	// maxAdaptations bounds the forms in which one request is tried.
	maxAdaptations = 12
	// maxReserve is the most tokens of the context that are kept for a reply.
	maxReserve = 16384
	// maxGrown is how far an output cap grows: the most that common models write.
	maxGrown = 128000

	effortNone = openai.ReasoningEffortNone
)

// dialect is what is known of a provider. Each field changes in one direction
// only, so adapting comes to an end.
type dialect struct {
	form
	toolsOrReasoning bool // it takes tools only with reasoning off
	window           int
	windowKnown      bool // it was configured, or the provider showed it
	maxOutput        int  // the cap to start with, or zero for the reserve
	outputLimit      int  // the largest cap that it takes, or zero if that is unknown
}

// form is the part of a dialect that shows in a request.
type form struct {
	api           API
	effort        string
	completionCap bool // it takes max_completion_tokens, not max_tokens
	noCap         bool // our cap is above its own, which then applies
	noJSON        bool // it refuses JSON mode
	noUsage       bool // it refuses stream_options
	noCacheHints  bool // it refuses breakpoints, or a cache key
	needReasoning bool // it wants reasoning_content even where it sent none
	noReasoning   bool // it refuses the reasoning that a transcript holds
	noImages      bool // its model reads only text
}

// reserve returns how many tokens of the context are kept for the reply.
func (d dialect) reserve() int {
	return min(cmp.Or(d.maxOutput, maxReserve), maxReserve, d.window/4)
}

// output returns the cap on the reply to a prompt of about input tokens, whose
// conversation's cap has grown to grown. Some providers count the cap against
// the context.
func (d dialect) output(input, grown int) int {
	n := max(d.maxOutput, d.reserve(), grown)
	if d.windowKnown {
		n = min(n, max(d.window-input*5/4, d.reserve()))
	}
	return min(n, cmp.Or(d.outputLimit, n))
}

// grow gives more room to the conversation whose reply to p was cut off.
func (c *Client) grow(p prompt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.grown) >= maxRemembered {
		clear(c.grown)
	}
	c.grown[p.key] = min(2*p.output, max(maxGrown, 2*c.dialect.maxOutput))
}

// trial is what one call tries after a refusal that may be about the request alone.
type trial struct {
	tight bool            // the output cap is the reserve
	omit  map[string]bool // the ids of images and signed thinking
}

// remember leaves out of later calls what a call had to leave out to succeed.
func (c *Client) remember(t trial) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.refused) >= maxRemembered {
		clear(c.refused)
	}
	maps.Copy(c.refused, t.omit)
}

var statedWindow = regexp.MustCompile(`(?:maximum context length is|"n_ctx":|available context size \(|tokens >|context limit: [\d +]+>)\s*(\d+)`)

// learn changes the dialect, or the trial, as far as the refusal of p shows how.
func (c *Client) learn(r *refusal, p prompt, t *trial) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := &c.dialect
	images := p.shape().images > 0
	invalid := r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
	switch {
	case images && r.textOnly():
		d.noImages = true
	case images && (r.status == http.StatusRequestEntityTooLarge || r.status != http.StatusTooManyRequests && r.mentions("image")):
		t.omitImages(p)
	case r.overflow():
		t.tight = true
		d.learnWindow(r)
	case !invalid:
	case r.needsResponses() && c.cfg.API == "":
		d.api = Responses
	case r.needsResponses():
		d.toolsOrReasoning = true
	case p.shape().signed > 0 && r.mentions("signature", "thinking", "encrypted", "reasoning' ", "'rs_"):
		t.omitThinking(p)
	case !d.learnField(r, p.output) && images:
		t.omitImages(p)
	}
}

func (d *dialect) learnWindow(r *refusal) {
	m := statedWindow.FindStringSubmatch(strings.ToLower(r.message) + r.text)
	if m == nil {
		return
	}
	n, err := strconv.Atoi(m[1])
	if err == nil && n >= minContext && n <= d.window {
		d.window = n
		d.windowKnown = true
	}
}

// learnField adapts to the refusal of a field, and reports whether r is one.
// output is the cap that was sent.
func (d *dialect) learnField(r *refusal, output int) bool {
	switch {
	case r.mentions("response_format", "json_object", "json mode", "text.format"):
		d.noJSON = true
	case r.mentions("stream_options", "include_usage"):
		d.noUsage = true
	case r.mentions("cache_control", "prompt_cache_key"):
		d.noCacheHints = true
	case r.mentions("max_tokens") && r.mentions("max_completion_tokens") && r.mentions("instead"):
		d.completionCap = true
	case r.mentions("max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens", "maximum tokens"):
		d.lowerCap(r, output)
	case r.mentions("reasoning_content") && r.mentions("passed back", "missing"):
		d.needReasoning = true
	case r.mentions("reasoning_content", "reasoning_details", ".reasoning", "'reasoning'", "encrypted"):
		d.noReasoning = true
	default:
		return false
	}
	return true
}

var tokenCount = regexp.MustCompile(`\b\d{4,6}\b`)

// lowerCap takes the limit that the refusal of a cap states. If it states none,
// the provider's own cap applies.
func (d *dialect) lowerCap(r *refusal, sent int) {
	stated := 0
	for _, digits := range tokenCount.FindAllString(r.message, -1) {
		n, _ := strconv.Atoi(digits) // six digits at most
		if n < sent {
			stated = max(stated, n)
		}
	}
	switch {
	case stated > 0:
		d.outputLimit = stated
	case d.api != Messages:
		d.noCap = true
	case sent > maxReserve/2: // this wire requires a cap
		d.outputLimit = sent / 2
	}
}

// omitImages leaves out the images of the newest step that still has any.
func (t *trial) omitImages(p prompt) {
	found := false
	for _, m := range slices.Backward(p.Messages) {
		if found && m.Role == RoleAssistant {
			return
		}
		if len(m.Images) > 0 {
			t.omit[m.imagesID()] = true
			found = true
		}
	}
}

func (t *trial) omitThinking(p prompt) {
	for _, th := range p.thinking {
		t.omit[th.Prefix] = true
	}
}

// ollamaWindow is the smallest context that Ollama gives a model by default.
const ollamaWindow = 4096

// truncated reports whether Ollama, which says that it read the given number
// of tokens, silently dropped part of r. If so, the window shrinks to fit.
func (c *Client) truncated(r Request, read int) bool {
	sent := r.Tokens()
	for _, m := range r.Messages {
		sent -= m.Reasoning.tokens()        // templates leave old reasoning out
		sent -= len(m.Images) * imageTokens // some models count an image as little
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.longest = max(c.longest, read)
	if sent < ollamaWindow/2 || read*3 >= sent*2 {
		return false
	}
	c.dialect.window = min(c.dialect.window, max(ollamaWindow, 1<<bits.Len(uint(c.longest-1))))
	c.dialect.windowKnown = true
	return true
}
