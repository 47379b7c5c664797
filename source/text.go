package source

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxText is the most bytes of one text that are kept: above GitHub's 65,536
// characters and Feishu's 150 KB.
const MaxText = 256 << 10

// Visible removes the characters that a reader can't see but a model can:
// Unicode tags, direction overrides, zero-width marks, supplementary variation
// selectors and controls. Lines end in "\n". Joiners stay, since scripts and
// emoji need them.
func Visible(s string) string {
	if plain(s) {
		return s
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t', r == 0x200C, r == 0x200D:
			return r
		case r == '\r':
			return '\n'
		case r < utf8.RuneSelf && r >= ' ' && r != 0x7F:
			return r
		case unicode.IsControl(r), unicode.Is(unicode.Cf, r), r >= 0xE0000 && r <= 0xE0FFF:
			return -1
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// plain reports whether s is lines of printable ASCII, as most text is.
func plain(s string) bool {
	for i := range len(s) {
		if c := s[i]; (c < ' ' || c > '~') && c != '\n' && c != '\t' {
			return false
		}
	}
	return true
}

// Clip cuts s to at most n bytes at a character boundary, and marks the cut.
func Clip(s string, n int) string {
	const mark = "…"
	if len(s) <= n {
		return s
	}
	n = max(n-len(mark), 0)
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + mark
}

// String renders the Finding with its id, its place and the code there.
func (f Finding) String() string {
	place := f.Path
	switch {
	case f.StartLine > 0 && f.StartLine < f.Line:
		place += fmt.Sprintf(":%d-%d", f.StartLine, f.Line)
	case f.Line > 0:
		place += fmt.Sprintf(":%d", f.Line)
	}
	if f.Hunk != "" {
		// The code's author may be anyone, so it is set apart from the reviewer's words.
		place += "\n> " + strings.ReplaceAll(f.Hunk, "\n", "\n> ")
	}
	return fmt.Sprintf("[finding %s] %s\n%s", f.ID, place, f.Text)
}

// Normalized returns the Trigger as it is stored: defaults filled in, and each
// text made [Visible], passed through redact (which may be nil) and cut at
// [MaxText]. An id or link that isn't UTF-8 is quoted as a Go string, so that
// different ones stay different.
func (t Trigger) Normalized(redact func(string) string) Trigger {
	clean := func(s string) string {
		if s = Visible(s); redact != nil {
			s = redact(s)
		}
		return Clip(s, MaxText)
	}
	for _, s := range [...]*string{
		&t.ID, &t.Scope, &t.Ref, &t.Echo, &t.URL, &t.Actor.ID, &t.Actor.Login, &t.Actor.Email,
		&t.Thread.ID, &t.Thread.URL, &t.Thread.Author, &t.Thread.Repository, &t.Thread.Chat,
	} {
		*s = spelled(*s)
	}
	t.Also = slices.Clone(t.Also)
	for i, id := range t.Also {
		t.Also[i] = spelled(id)
	}
	t.Kind = cmp.Or(t.Kind, Message)
	t.Scope = cmp.Or(t.Scope, ScopeDefault)
	t.Actor.Kind = cmp.Or(t.Actor.Kind, Person)
	t.Actor.Name = Clip(Visible(t.Actor.Name), 200)
	t.Text = clean(t.Text)
	t.Thread.Title = Clip(clean(t.Thread.Title), 1000)
	findings := t.Findings
	t.Findings = nil
	for _, f := range findings {
		f.ID, f.Path, f.Text = spelled(f.ID), clean(f.Path), clean(f.Text)
		f.Hunk = clean(f.Hunk)
		t.Findings = append(t.Findings, f)
	}
	return t
}

func spelled(id string) string {
	if utf8.ValidString(id) {
		return id
	}
	return strconv.Quote(id)
}

// Post returns the Trigger as an entry of its Thread's history.
func (t Trigger) Post() Post {
	return Post{Ref: t.Ref, Actor: t.Actor, Time: t.Time, Text: t.Body()}
}

// Quote renders text for a model so that no line of it can pass for the host's
// own words: each starts with "> ".
func Quote(text string) string {
	text = strings.NewReplacer("\u2028", "\n", "\u2029", "\n").Replace(Visible(text))
	return "> " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n> ")
}

// String renders the Post for a model: who wrote it, then the quoted text.
func (p Post) String() string {
	head := fmt.Sprintf("%q (%s)", Clip(p.Actor.String(), 80), cmp.Or(p.Actor.Kind, Person))
	if p.Withheld {
		head += " [edited after the request; the edited text is withheld]"
	}
	return head + ":\n" + Quote(p.Text)
}

// Render renders posts for a model in about limit bytes. The first post and
// the newest ones are kept, and a line says how many were left out.
func Render(posts []Post, limit int) string {
	if len(posts) == 0 {
		return ""
	}
	first := Clip(posts[0].String(), limit/2)
	left := limit - len(first)
	parts := make([]string, len(posts))
	from := len(posts)
	for from > 1 {
		s := Clip(posts[from-1].String(), limit/2)
		if left -= len(s); left < 0 {
			break
		}
		from--
		parts[from] = s
	}
	if from > 1 {
		first += fmt.Sprintf("\n\n[%d posts left out]", from-1)
	}
	return strings.Join(append([]string{first}, parts[from:]...), "\n\n")
}
