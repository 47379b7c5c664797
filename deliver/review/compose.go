package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

const (
	// maxList is how many bytes of a body its findings may take.
	maxList = 36 << 10
	// distinctive is how many bytes of code tell one place from another.
	distinctive = 12
)

// Omitted counts the findings that a Review leaves out.
type Omitted struct {
	// Repeats were in an earlier review, and Overflow had no room in the body.
	Repeats, Overflow int
}

// Compose makes a Review of the Comments that are not among the earlier ones. The
// first that have a line go inline.
func Compose(commit string, comments, earlier []Comment) (r Review, omitted Omitted) {
	r.Commit = commit
	room := maxList
	for i, c := range comments {
		switch {
		case slices.Contains(comments[:i], c):
		case slices.ContainsFunc(earlier, c.repeats):
			omitted.Repeats++
		case c.Line > 0 && len(r.Inline) < MaxInline:
			r.Inline = append(r.Inline, c)
		case len(c.item()) > room:
			omitted.Overflow++
		default:
			room -= len(c.item())
			r.Others = append(r.Others, c)
		}
	}
	return r, omitted
}

// repeats reports whether c says what an earlier Comment did, or is about the same
// code. Lines move and models reword, so neither has to match.
func (c Comment) repeats(earlier Comment) bool {
	short, long := squeeze(c.Code), squeeze(earlier.Code)
	if len(short) > len(long) {
		short, long = long, short
	}
	sameCode := short != "" && short == long || len(short) >= distinctive && strings.Contains(long, short)
	return c.Path == earlier.Path && (sameCode || strings.EqualFold(squeeze(c.Text), squeeze(earlier.Text)))
}

// Comments returns all of the Review's findings.
func (r Review) Comments() []Comment { return slices.Concat(r.Inline, r.Others) }

// List returns Comments as a Markdown list, for a body.
func List(comments []Comment) string {
	var b strings.Builder
	for _, c := range comments {
		b.WriteString(c.item())
	}
	return strings.TrimSpace(b.String())
}

func (c Comment) item() string {
	var place []string
	switch {
	case c.Line > 0 && !c.Removed:
		place = append(place, codeSpan(fmt.Sprintf("%s:%d", c.Path, c.Line)))
	case c.Path != "":
		place = append(place, codeSpan(c.Path))
	}
	if (c.Line == 0 || c.Removed) && squeeze(c.Code) != "" {
		place = append(place, codeSpan(source.Clip(c.Code, 100)))
	}
	text := c.Text
	if len(place) > 0 {
		text = strings.Join(place, ", ") + ": " + text
	}
	if c.Suggestion != "" {
		text += "\n\n" + Fence(c.Suggestion, "")
	}
	return "- " + strings.TrimSpace(prefixLines(text, "  ")) + "\n"
}

func codeSpan(text string) string { return "`" + strings.ReplaceAll(squeeze(text), "`", "'") + "`" }

// Fence returns code as a Markdown block that nothing in it can close.
func Fence(code, language string) string {
	fence := forge.Fence(code, 3)
	return fence + language + "\n" + code + "\n" + fence
}
