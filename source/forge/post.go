// Package forge is what every forge's Source shares: how repositories and posts
// are named, what a reader sees of a post and whether it addresses the agent,
// polling with a stored position, webhooks, and what HTTP's failures mean.
// deliver/compose writes what this package reads.
package forge

import (
	"errors"
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/superagent/superagent/source"
)

// What is kept of an inline comment's hunk.
const (
	hunkContext = 3    // lines before the commented ones
	maxHunk     = 4000 // bytes, about
	maxHunkLine = 300  // bytes
)

// ReadPost returns how a post reads. The title, which is plain text and which
// only an issue or pull request has, comes before the body.
func ReadPost(kind RefKind, title, body string) Reading {
	r := Read(body)
	if kind == CommentRef || kind == InlineRef { // only these can come by e-mail
		r = r.withOldMessageQuoted()
	}
	if title != "" {
		r.Text = strings.TrimSpace(source.Visible(title) + "\n\n" + r.Text)
		r.Prose = Read(title).Prose + "\n" + r.Prose
	}
	return r
}

// HunkEnd returns the end of a comment's hunk that holds its commented lines
// and a few before them. The hunk stops at the comment, but may start a whole file earlier.
func HunkEnd(hunk string, commented int) string {
	n := commented + hunkContext
	lines := strings.Split(source.Visible(hunk), "\n")
	from, size := len(lines), 0
	for from > 0 && n > 0 && size < maxHunk {
		from--
		lines[from] = source.Clip(lines[from], maxHunkLine)
		size += len(lines[from]) + 1
		if !strings.HasPrefix(lines[from], "-") {
			n--
		}
	}
	return strings.Join(lines[from:], "\n")
}

// NumberOf returns the first number that ends the path of one of an issue's or
// pull request's URLs, or 0.
func NumberOf(links ...string) int {
	for _, link := range links {
		if u, err := url.Parse(link); err == nil {
			if n, err := strconv.Atoi(path.Base(u.Path)); err == nil && n > 0 {
				return n
			}
		}
	}
	return 0
}

// Document returns a file's text as a reader sees it.
func Document(name, content string) (string, error) {
	if content = source.Clip(content, source.MaxText); !utf8.ValidString(content) || strings.Contains(content, "\x00") {
		return "", source.Permanent(errors.New("it is not text"), "")
	}
	if lower := strings.ToLower(name); strings.HasSuffix(lower, ".md") || strings.HasSuffix(lower, ".markdown") {
		return Readable(content), nil
	}
	return source.Visible(content), nil
}
