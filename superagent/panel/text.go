package panel

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/superagent/superagent/source"
)

// span is a piece of someone's text. Templates escape each kind alike.
type span struct {
	Text       string
	Link, Code bool
}

var markup = regexp.MustCompile("`[^`\n]+`" + `|https?://[\w\-.~:/?#@!$&*+,;=%]*[\w/=]`)

// spans finds the web addresses and the `code` in text. A link always reads as
// the address that it leads to.
func spans(text string) (all []span) {
	text = strings.TrimSpace(source.Visible(text))
	done := 0
	for _, m := range markup.FindAllStringIndex(text, -1) {
		found := text[m[0]:m[1]]
		all = append(all, span{Text: text[done:m[0]]}, span{Text: strings.Trim(found, "`"), Code: found[0] == '`', Link: isWeb(found)})
		done = m[1]
	}
	return append(all, span{Text: text[done:]})
}

// unfold lays out each tool call in a model's step, which is a line that holds a
// name and a JSON object, with one argument to a line.
func unfold(step string) string {
	var b strings.Builder
	for line := range strings.Lines(step) {
		name, object, _ := strings.Cut(line, " ")
		var arguments map[string]any
		if json.Unmarshal([]byte(object), &arguments) != nil || len(arguments) == 0 {
			b.WriteString(line)
			continue
		}
		b.WriteString(name + "\n")
		for _, key := range slices.Sorted(maps.Keys(arguments)) {
			value, isText := arguments[key].(string)
			if !isText {
				raw, _ := json.Marshal(arguments[key]) // it came from JSON
				value = string(raw)
			}
			b.WriteString("  " + key + ": " + strings.ReplaceAll(value, "\n", "\n    ") + "\n")
		}
	}
	return b.String()
}

// diffLine is a line of a unified diff, with its style.
type diffLine struct{ Class, Text string }

func diffLines(patch string) (lines []diffLine) {
	header := true
	for line := range strings.Lines(patch) {
		class := ""
		switch {
		case strings.HasPrefix(line, "@@"):
			class, header = "hunk", false
		case strings.HasPrefix(line, "diff "):
			class, header = "file", true
		case header && strings.HasPrefix(line, "index "), header && strings.HasPrefix(line, "--- "), header && strings.HasPrefix(line, "+++ "):
			continue
		case line[0] == '+':
			class = "add"
		case line[0] == '-':
			class = "del"
		}
		lines = append(lines, diffLine{class, revealed(line)})
	}
	return lines
}

// revealed spells out the hidden characters in code. Left in, they could make it
// read as other code, and left out, it would not be the code that was written.
func revealed(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if source.Visible(text) == text {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if c := string(r); source.Visible(c) == c {
			b.WriteString(c)
		} else {
			fmt.Fprintf(&b, "<%U>", r)
		}
	}
	return b.String()
}

// number shortens a large count, as 12.3k or 4.5M.
func number(n int64) string {
	unit, suffix := 1e3, "k"
	switch {
	case n < 10_000:
		return strconv.FormatInt(n, 10)
	case n >= 999_950:
		unit, suffix = 1e6, "M"
	}
	return strings.TrimSuffix(strconv.FormatFloat(float64(n)/unit, 'f', 1, 64), ".0") + suffix
}
