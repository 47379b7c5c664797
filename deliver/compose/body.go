// Package compose writes what every forge is sent: the bodies of
// comments and pull requests. source/forge reads them.
package compose

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/forge"
)

// DefaultDisclosure opens a comment or pull request that brings no Disclosure.
const DefaultDisclosure = "An automated agent wrote this."

const (
	maxBody  = 65_000 // characters; GitHub takes 65,536, and no forge less
	maxTitle = 250    // bytes; forges take 255 characters
	// attachmentRoom is what a long text must leave for its attachment.
	attachmentRoom = 10_000
	// cutRoom is what a cut text leaves for closing what the cut left open.
	cutRoom = 200
	cutNote = "_Cut here: a post holds no more._"
)

var unsafeName = regexp.MustCompile(`[^\pL\pN._ -]`)

// guard makes a model's words inert on one forge.
type guard struct {
	dialect dialect.Dialect
	deliver.Allowed
}

func (g guard) text(s string) string { return g.dialect.Defuse(deliver.Inert(s, g.Allowed), g.Closes) }

func (g guard) line(s string) string {
	return g.dialect.Defuse(deliver.InertLine(s, g.Allowed), g.Closes)
}

// Comment returns a Message as a comment: the Disclosure, the text made inert,
// the Link, the Attachment and a hidden marker with the Key.
func Comment(m deliver.Message, d dialect.Dialect) (string, error) {
	return assemble(m.Disclosure, m.Text, guard{d, deliver.Allowed{Mentions: m.Mentions}}, m.Link, m.Attachment, m.Key)
}

// Proposal returns a pull request's title and body.
func Proposal(p deliver.Proposal, d dialect.Dialect) (title, body string, err error) {
	allow, origin := guard{d, deliver.Allowed{Mentions: p.Mentions}}, ""
	home, _ := forge.ParseRepo(p.Repository) // a bad name is no Thread's
	if repo, number, err := forge.ParseThreadID(p.Origin.ID); err == nil && p.Origin.Chat == "" && repo.Key() == home.Key() {
		// Whether the work finishes the issue is for the text to say.
		origin = fmt.Sprintf("Refs #%d", number)
		if p.Origin.Pull == 0 {
			allow.Closes = []string{fmt.Sprintf("#%d", number), p.Origin.ID}
		}
		if closesAny(p.Body, allow.Closes) {
			origin = ""
		}
	}
	// Cutting "#12" to "#1" must not close another issue, so the cut comes first.
	for size := maxTitle; ; size /= 2 {
		if title = allow.line(source.Clip(cmp.Or(strings.TrimSpace(p.Title), p.Branch), size)); len(title) <= maxTitle {
			break
		}
	}
	body, err = assemble(p.Disclosure, p.Body, allow, origin, nil, p.Key)
	return cmp.Or(title, p.Branch), body, err
}

func closesAny(text string, issues []string) bool {
	return slices.ContainsFunc(deliver.Closes(forge.Readable(text)), func(closed string) bool {
		return slices.ContainsFunc(issues, func(issue string) bool { return strings.EqualFold(issue, closed) })
	})
}

// assemble puts a body together within the limit. Only the model's text and
// the attachment are ever cut.
func assemble(disclosure, text string, allow guard, link string, attachment *deliver.Attachment, key string) (string, error) {
	marker := forge.Marker(key)
	if key == "" || forge.MarkedKey(marker) != key {
		return "", source.Permanent(fmt.Errorf("the delivery key %q is not letters and digits", key), "")
	}
	disclosure = cmp.Or(disclosure, DefaultDisclosure)
	room := maxBody - utf8.RuneCountInString(disclosure+link+marker)
	limit := room
	if attachment != nil {
		limit -= attachmentRoom
	}
	text = fitText(text, limit, allow)
	details := ""
	if attachment != nil {
		details = fitAttachment(*attachment, room-utf8.RuneCountInString(text))
	}
	parts := slices.DeleteFunc([]string{disclosure, text, link, details, marker}, func(s string) bool { return s == "" })
	return strings.Join(parts, "\n\n"), nil
}

// fitText makes inert as much of text as takes at most limit characters, and says
// if that is not all. A result that is too long is cut itself: that hardly grows
// when it is made inert again, so few passes are needed.
func fitText(text string, limit int, allow guard) string {
	note := ""
	for keep := limit - cutRoom; ; keep = keep * 9 / 10 {
		if utf8.RuneCountInString(text) > limit {
			text = string([]rune(source.Clip(text, source.MaxText))[:max(keep, 0)]) + "…"
			note = "\n\n" + cutNote
		}
		text = allow.text(text)
		if utf8.RuneCountInString(text) <= limit || keep <= 0 {
			return text + note
		}
	}
}

// fitAttachment folds as much of a file as takes at most limit characters, and
// says if that is not all.
func fitAttachment(a deliver.Attachment, limit int) string {
	out := folded(a.Name, source.Clip(a.Text, source.MaxText))
	for size := min(len(a.Text), source.MaxText); size > 0; {
		n := utf8.RuneCountInString(out)
		if n <= limit {
			break
		}
		size = int(float64(size) * float64(max(limit, 0)) / float64(n) * 0.98)
		out = folded(a.Name, source.Clip(a.Text, size)) + "\n\n" + cutNote
	}
	return out
}

// folded shows a file as it is, in a fence longer than any that it holds.
func folded(name, text string) string {
	fence := forge.Fence(text, 3)
	language := "text"
	if ext := path.Ext(name); ext == ".patch" || ext == ".diff" {
		language = "diff"
	}
	name = cmp.Or(unsafeName.ReplaceAllString(source.Clip(name, 100), "_"), "attachment")
	return fmt.Sprintf("<details><summary>%s</summary>\n\n%s%s\n%s\n%s\n\n</details>",
		name, fence, language, strings.TrimSuffix(text, "\n"), fence)
}
