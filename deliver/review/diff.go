package review

import (
	"regexp"
	"strconv"
	"strings"
)

// line is one line of a diff, on one side of it.
type line struct {
	number int
	text   string
	// changed reports that the line was added or removed, and is not context.
	changed bool
}

// hunk is a stretch of a file, as it was and as it is.
type hunk struct{ before, after []line }

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// parseDiff returns each file's hunks, under its new path or, if it was deleted,
// its old one. The diff may have been cut at any line.
func parseDiff(diff string) map[string][]hunk {
	files := map[string][]hunk{}
	var path string
	var before, after span
	for text := range strings.Lines(diff) {
		text = strings.TrimRight(text, "\r\n")
		if before.left > 0 || after.left > 0 { // counted, since code may look like a header
			h := &files[path][len(files[path])-1]
			code := text[min(len(text), 1):]
			switch {
			case strings.HasPrefix(text, `\`):
			case strings.HasPrefix(text, "+"):
				h.after = append(h.after, after.next(code, true))
			case strings.HasPrefix(text, "-"):
				h.before = append(h.before, before.next(code, true))
			default:
				h.before = append(h.before, before.next(code, false))
				h.after = append(h.after, after.next(code, false))
			}
			continue
		}
		header := hunkHeader.FindStringSubmatch(text)
		switch {
		case header != nil:
			before = newSpan(header[1], header[2])
			after = newSpan(header[3], header[4])
			files[path] = append(files[path], hunk{})
		case text == "+++ /dev/null":
		case strings.HasPrefix(text, "--- "), strings.HasPrefix(text, "+++ "):
			path = headerPath(text[len("+++ "):])
		}
	}
	return files
}

// span is what remains to be read of one side of a hunk.
type span struct{ number, left int }

func newSpan(start, count string) span {
	s := span{left: 1}
	s.number, _ = strconv.Atoi(start) // the pattern has checked both
	if count != "" {
		s.left, _ = strconv.Atoi(count)
	}
	return s
}

func (s *span) next(text string, changed bool) line {
	s.number++
	s.left--
	return line{number: s.number - 1, text: text, changed: changed}
}

// headerPath undoes git's quoting of a path, and drops its "a/" or "b/".
func headerPath(name string) string {
	name = strings.TrimSuffix(name, "\t")
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	_, path, _ := strings.Cut(name, "/")
	return path
}
