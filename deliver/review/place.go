package review

import (
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket"
)

// Place returns a Comment for each finding, on the lines of a unified diff that
// hold its quote. White space makes no difference. A quote that is not there, or
// that fits several places equally well, gets no line.
func Place(diff string, findings []ticket.Finding) []Comment {
	files := parseDiff(diff)
	comments := make([]Comment, len(findings))
	for i, f := range findings {
		c := Comment{Path: pathIn(files, f.Path), Code: unfenced(f.Quote), Text: f.Problem, Suggestion: unfenced(f.Suggestion)}
		found, ok := find(files[c.Path], c.Code)
		if !ok {
			found, ok = find(files[c.Path], diffMarks.ReplaceAllString(c.Code, ""))
		}
		if ok {
			c = found.anchor(c)
		}
		comments[i] = c
	}
	return comments
}

var (
	// diffMarks matches what a model copies from a diff along with the new code.
	diffMarks = regexp.MustCompile(`(?m)^-.*\n|^[+-]`)
	fenced    = regexp.MustCompile("(?s)^\\s*```[\\w+-]*\n(.*)\n```\\s*$")
)

func unfenced(code string) string {
	code = strings.ReplaceAll(code, "\r\n", "\n")
	return strings.Trim(fenced.ReplaceAllString(code, "$1"), "\n")
}

// pathIn returns the file of the diff that a model means by path, which may have
// a folder's name before it. Otherwise it returns path.
func pathIn(files map[string][]hunk, path string) string {
	for rest, more := path, true; more; _, rest, more = strings.Cut(rest, "/") {
		if files[rest] != nil {
			return rest
		}
	}
	return path
}

// squeeze makes each run of white space one space.
func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }

// match is a place where a quote was found.
type match struct {
	lines   []line
	removed bool
	// whole reports that the quote is all of those lines.
	whole bool
}

// rank prefers changed lines to context, whole lines to parts, and new to old.
func (m match) rank() (rank int) {
	for _, better := range []bool{m.changed(), m.whole, !m.removed} {
		rank *= 2
		if better {
			rank++
		}
	}
	return rank
}

func (m match) changed() bool {
	return slices.ContainsFunc(m.lines, func(l line) bool { return l.changed })
}

// find returns the one best place of a quote.
func find(hunks []hunk, quote string) (best match, ok bool) {
	quote = squeeze(quote)
	if quote == "" {
		return match{}, false
	}
	bestRank := -1
	for _, h := range hunks {
		for _, m := range append(matches(h.after, quote, false), matches(h.before, quote, true)...) {
			switch rank := m.rank(); {
			case m.removed && !m.changed(): // context is found on the new side
			case rank > bestRank:
				best, bestRank, ok = m, rank, true
			case rank == bestRank && m.lines[0] != best.lines[0]:
				ok = false
			}
		}
	}
	return best, ok
}

// maxMatches is how often a quote is looked for in one hunk. One that is there
// so often names no place.
const maxMatches = 200

// matches finds a squeezed quote on one side of a hunk.
func matches(lines []line, quote string, removed bool) (found []match) {
	var joined strings.Builder
	ends := make([]int, len(lines)) // where each line's text and the space after it end
	for i, l := range lines {
		if code := squeeze(l.text); code != "" {
			joined.WriteString(code + " ")
		}
		ends[i] = joined.Len()
	}
	text := joined.String()
	for from := 0; len(found) < maxMatches; {
		at := strings.Index(text[from:], quote)
		if at < 0 {
			break
		}
		start := from + at
		from = start + len(quote)
		first, _ := slices.BinarySearch(ends, start+1)
		last, atEnd := slices.BinarySearch(ends, from+1)
		atStart := start == 0 || ends[max(first-1, 0)] == start
		found = append(found, match{lines: lines[first : last+1], removed: removed, whole: atStart && atEnd})
	}
	return found
}

// anchor puts a Comment on the match. A suggestion that can't replace those lines
// as it stands becomes plain code in the text.
func (m match) anchor(c Comment) Comment {
	replacement := m.replacement(c.Code, c.Suggestion)
	if replacement == "" && c.Suggestion != "" {
		c.Text += "\n\n" + Fence(c.Suggestion, "")
	}
	var code []string
	for _, l := range m.lines {
		code = append(code, l.text)
	}
	c.Code = strings.Join(code, "\n")
	c.Suggestion = replacement
	if replacement == c.Code {
		c.Suggestion = ""
	}
	c.Removed = m.removed
	c.Line = m.lines[len(m.lines)-1].number
	if len(m.lines) > 1 {
		c.StartLine = m.lines[0].number
	}
	return c
}

// replacement returns the matched lines with the suggestion in the quote's place,
// or nothing if it is unclear what they should be.
func (m match) replacement(quote, suggestion string) string {
	first := m.lines[0].text
	switch {
	case m.removed || strings.TrimSpace(suggestion) == "":
		return ""
	case m.whole:
		return indented(suggestion, indentation(first))
	case len(m.lines) > 1 || strings.Count(first, quote) != 1:
		return ""
	}
	before, after, _ := strings.Cut(first, quote)
	code := strings.TrimSpace(suggestion)
	if strings.HasPrefix(code, strings.TrimSpace(before)) && strings.HasSuffix(code, strings.TrimSpace(after)) {
		return indented(suggestion, indentation(first)) // it rewrites the whole line
	}
	return before + suggestion + after
}

func indentation(text string) string { return text[:len(text)-len(strings.TrimLeft(text, " \t"))] }

// indented gives code the indentation that a model left out: of its first line
// alone, or of them all.
func indented(code, indent string) string {
	if indent == "" || indentation(code) != "" {
		return code
	}
	lines := strings.Split(code, "\n")
	lacksIndent := func(l string) bool { return l != "" && !strings.HasPrefix(l, indent) }
	opensBlock := strings.HasSuffix(lines[0], ":") || strings.HasSuffix(lines[0], "{")
	blockIsLevel := opensBlock && len(lines) > 1 && indentation(lines[1]) == indent
	if !blockIsLevel && !slices.ContainsFunc(lines[1:], lacksIndent) {
		return indent + code
	}
	return prefixLines(code, indent)
}

var lineStart = regexp.MustCompile(`(?m)^(.)`)

// prefixLines puts white space before each line that is not empty.
func prefixLines(text, space string) string { return lineStart.ReplaceAllString(text, space+"$1") }
