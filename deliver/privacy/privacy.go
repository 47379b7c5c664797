// Package privacy remembers what was said in private, and finds it in text that is
// bound for a public place. It knows names, links and quotations, not paraphrases.
package privacy

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/superagent/superagent/source"
)

// A quotation is so many words in a row, or Chinese characters.
const (
	quoteWords = 8
	quoteHan   = 12
)

// Record is what must stay private. Its JSON is a storage format. A copy may be
// added to without changing the original.
type Record struct {
	// Names are people's names and ids, and links.
	Names []string `json:"names,omitzero"`
	// Words has a one-byte hash of each word, and a zero after each text. That
	// recognises a quotation without keeping the text.
	Words []byte `json:"words,omitzero"`
}

// IsZero reports whether there is nothing to keep private.
func (r Record) IsZero() bool { return len(r.Names)+len(r.Words) == 0 }

// AddNames adds those that are new and not empty.
func (r *Record) AddNames(names ...string) {
	for _, name := range names {
		name = strings.TrimSpace(name)
		if name != "" && !slices.Contains(r.Names, name) {
			r.Names = append(slices.Clip(r.Names), name)
		}
	}
}

// AddText adds something that was said, unless it is known or too short to quote.
func (r *Record) AddText(text string) {
	hashes, _ := split(text)
	if len(hashes) >= quoteWords && !bytes.Contains(r.Words, hashes) {
		r.Words = slices.Concat(r.Words, hashes, []byte{0})
	}
}

// Checker searches texts for what a Record holds. It is safe for concurrent use.
type Checker struct {
	names []name
	runs  map[string]bool
}

// Checker prepares a search.
func (r Record) Checker() *Checker {
	c := &Checker{runs: map[string]bool{}}
	for _, text := range r.Names {
		if n, ok := nameOf(text); ok {
			c.names = append(c.names, n)
		}
	}
	for hashes := range bytes.SplitSeq(r.Words, []byte{0}) {
		for from, to := range runs(hashes) {
			c.runs[string(hashes[from:to])] = true
		}
	}
	return c
}

// Find returns the first part of text that is private, or "". public, which may
// be nil, excuses a part that everyone can read already.
func (c *Checker) Find(text string, public func(part string) bool) string {
	for _, part := range slices.Concat(c.namesIn(text), c.quotesIn(text)) {
		if public == nil || !public(part) {
			return part
		}
	}
	return ""
}

// Reason tells a writer what to do about a part that Find returned.
func Reason(part string) string {
	return fmt.Sprintf("The repository is public, and %q comes from a private conversation. Leave it out, or use your own words.", source.Clip(part, 120))
}

func (c *Checker) namesIn(text string) (parts []string) {
	if len(c.names) == 0 {
		return nil
	}
	lower := strings.ToLower(text)
	for _, n := range c.names {
		if !strings.Contains(lower, n.hint) {
			continue
		}
		if m := n.pattern.FindStringSubmatch(text); m != nil {
			parts = append(parts, strings.Join(m[1:], ""))
		}
	}
	return parts
}

// quotesIn returns each longest stretch of text whose every run was said.
func (c *Checker) quotesIn(text string) (parts []string) {
	if len(c.runs) == 0 {
		return nil
	}
	hashes, places := split(text)
	var quotes []span
	previous := -2
	for from, to := range runs(hashes) {
		if !c.runs[string(hashes[from:to])] {
			continue
		}
		if from != previous+1 {
			quotes = append(quotes, places[from])
		}
		last := &quotes[len(quotes)-1]
		last.end = max(last.end, places[to-1].end)
		previous = from
	}
	for _, q := range quotes {
		parts = append(parts, text[q.start:q.end])
	}
	return parts
}

// span is a stretch of a text, in bytes.
type span struct{ start, end int }

// hanBit marks the hash of a Chinese character.
const hanBit = 0x80

// runs yields the bounds of every stretch that is long enough to be a quotation.
func runs(hashes []byte) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from, hash := range hashes {
			to := from + quoteWords
			if hash&hanBit != 0 {
				to = from + quoteHan
			}
			if to <= len(hashes) && !yield(from, to) {
				return
			}
		}
	}
}

type class int

const (
	gap class = iota
	letter
	digit
	han
)

func classOf(r rune) class {
	switch {
	case r > unicode.MaxLatin1 && unicode.Is(unicode.Han, r):
		return han
	case unicode.IsLetter(r):
		return letter
	case unicode.IsNumber(r):
		return digit
	}
	return gap
}

// split returns the hash and the place of each word, number and Chinese character.
// Letter case makes no difference. Hashes are stored, so they never change.
func split(text string) (hashes []byte, places []span) {
	const fnvOffset, fnvPrime = 2166136261, 16777619
	var sum uint32
	var start int
	current := gap
	for at, r := range text + " " {
		next := classOf(r)
		if next != current || next == han {
			if current != gap {
				hash := byte(sum%127) + 1
				if current == han {
					hash |= hanBit
				}
				hashes = append(hashes, hash)
				places = append(places, span{start, at})
			}
			current = next
			start = at
			sum = fnvOffset
		}
		sum = (sum ^ uint32(unicode.ToLower(r))) * fnvPrime
	}
	return hashes, places
}
