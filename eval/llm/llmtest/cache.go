package llmtest

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Usage counts tokens. Cached and CacheWrite are parts of Input.
type Usage struct{ Input, Cached, CacheWrite, Output int }

const (
	cacheLifetime = 5 * time.Minute
	maxCached     = 1 << 16 // prefixes
	// minCached is the shortest prefix that a breakpoint stores, in tokens.
	minCached = 1024
	// lookback is how many blocks before a breakpoint Anthropic searches.
	lookback = 20
	// cacheUnit is the step, in tokens, of a cache that needs no breakpoints.
	cacheUnit = 64
)

// prefix is the start of a prompt: its tools, and some of its messages.
type prefix struct {
	digest     string
	tokens     int
	blocks     int
	breakpoint bool
}

// toolText returns the tools as the model reads them, and counts their breakpoints.
func (r Request) toolText() (text string, breakpoints int) {
	var tools []map[string]json.RawMessage
	_ = json.Unmarshal(r.Fields["tools"], &tools) // absent is none
	for _, tool := range tools {
		if tool["cache_control"] != nil {
			breakpoints++
		}
		delete(tool, "cache_control")
	}
	return encode(tools), breakpoints
}

// prefixes returns the prefix before each message of r, and then the whole.
// Breakpoints are no part of a digest.
func (r Request) prefixes() []prefix {
	h := sha256.New()
	digest := func() string { return base64.StdEncoding.EncodeToString(h.Sum(nil)) }
	tools, breakpoints := r.toolText()
	fmt.Fprintf(h, "%q %q", r.Model, tools)
	p := prefix{digest: digest(), tokens: toolTokens * len(r.Tools), breakpoint: breakpoints > 0}
	all := []prefix{p}
	for _, m := range r.Messages {
		fmt.Fprintf(h, "%q %q %q %q %q", m.Role, m.Content, m.CallID, m.Calls, m.Signatures)
		for _, image := range m.Images {
			h.Write(image.Data)
		}
		p.digest = digest()
		p.tokens += m.tokens()
		p.blocks += 1 + len(m.Calls) + len(m.Signatures)
		p.breakpoint = m.Breakpoints > 0
		all = append(all, p)
	}
	return all
}

// signature signs the thinking that answers r, and binds it to the whole prompt.
func (r Request) signature() string { return r.prefixes()[len(r.Messages)].digest }

// cache holds when each stored prefix expires.
type cache map[string]time.Time

// serve returns how many of r's tokens are read from the cache, and how many
// are written to it at a charge.
func (c cache) serve(p Provider, r Request) (read, written int) {
	if len(c) > maxCached {
		clear(c)
	}
	switch {
	case r.Wire == Messages, p == OpenRouter && strings.Contains(r.Model, "claude"):
		all := r.prefixes()
		if r.Fields["cache_control"] != nil {
			all[len(all)-1].breakpoint = true
		}
		return c.atBreakpoints(all, lookback)
	case p == OpenAI: // it sets a breakpoint at the end, and routes by the key
		all := r.prefixes()
		for i := range all {
			all[i].digest += string(r.Fields["prompt_cache_key"])
			all[i].breakpoint = i == len(all)-1
		}
		return c.atBreakpoints(all, all[len(all)-1].blocks)
	case p == DeepSeek, p == OpenRouter:
		for _, prefix := range r.prefixes() {
			if c.holds(prefix) {
				read = prefix.tokens / cacheUnit * cacheUnit
			}
			c.store(prefix)
		}
	}
	return read, 0
}

// atBreakpoints reads the longest stored prefix that ends at most reach blocks
// before a breakpoint, and stores those that end at one.
func (c cache) atBreakpoints(all []prefix, reach int) (read, written int) {
	marked := slices.DeleteFunc(slices.Clone(all), func(p prefix) bool { return !p.breakpoint || p.tokens < minCached })
	for _, p := range all {
		reaches := func(b prefix) bool { return b.blocks >= p.blocks && b.blocks-p.blocks <= reach }
		if c.holds(p) && slices.ContainsFunc(marked, reaches) {
			read = p.tokens
			c.store(p)
		}
	}
	for _, p := range marked {
		written = max(p.tokens-read, 0)
		c.store(p)
	}
	return read, written
}

func (c cache) holds(p prefix) bool { return time.Now().Before(c[p.digest]) }

func (c cache) store(p prefix) { c[p.digest] = time.Now().Add(cacheLifetime) }
