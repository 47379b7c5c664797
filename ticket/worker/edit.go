package worker

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/superagent/superagent/source"
)

func toLF(s string) string   { return strings.ReplaceAll(s, "\r\n", "\n") }
func toCRLF(s string) string { return strings.ReplaceAll(toLF(s), "\n", "\r\n") }

// usesCRLF reports how the line at a position ends or, for a last line with no
// end, how the one before it does.
func usesCRLF(text string, at int) bool {
	end := strings.LastIndexByte(text[:at], '\n')
	if i := strings.IndexByte(text[at:], '\n'); i >= 0 {
		end = at + i
	}
	return end > 0 && text[end-1] == '\r'
}

// maxMatches bounds the replacements of one edit.
const maxMatches = 1000

// replace makes an edit, and counts the replacements. Either kind of line end
// matches the other, new lines end like the one they replace, and every byte
// outside a match stays as it is.
func replace(text string, a editArguments) (string, int, error) {
	if err := checkEncoding(a.Path, text, a.Old+a.New); err != nil {
		return "", 0, err
	}
	plain, old := toLF(text), toLF(a.Old)
	first, matches := strings.Index(plain, old), strings.Count(plain, old)
	switch {
	case old == "":
		return "", 0, errors.New("old_string is empty; to create a file, use write_file")
	case matches == 0:
		return "", 0, fmt.Errorf("old_string is not in %s%s", a.Path, nearMiss(plain, old))
	case !a.All && strings.Contains(plain[first+1:], old):
		return "", 0, fmt.Errorf("old_string matches %d places in %s, the first at line %d; include more of the text around it, or set replace_all",
			max(matches, 2), a.Path, 1+strings.Count(plain[:first], "\n"))
	case matches > maxMatches, len(text)+matches*(len(a.New)-len(old)) > maxEditFile:
		return "", 0, fmt.Errorf("the edit would change over %d places or leave over %d MiB; use shell", maxMatches, maxEditFile>>20)
	}
	var out strings.Builder
	at := 0
	legacy := !utf8.ValidString(text) && !strings.HasPrefix(text, bom)
	// advance moves through text by n bytes of plain.
	advance := func(n int) {
		for ; n > 0; n, at = n-1, at+1 {
			if strings.HasPrefix(text[at:], "\r\n") {
				at++
			}
		}
	}
	for range matches {
		from, skip := at, strings.Index(plain, old)
		advance(skip)
		if legacy && mayEndCharacter(text, at) {
			return "", 0, fmt.Errorf("%s is not UTF-8, and a match may begin in the middle of a character, so it is unchanged; match other text or use shell", a.Path)
		}
		out.WriteString(text[from:at])
		if usesCRLF(text, at) {
			out.WriteString(toCRLF(a.New))
		} else {
			out.WriteString(a.New)
		}
		advance(len(old))
		plain = plain[skip+len(old):]
	}
	return out.String() + text[at:], matches, nil
}

// nearMiss says why a text that looks right doesn't match.
func nearMiss(text, old string) string {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	switch {
	case strings.Contains(source.Visible(text), old):
		return ": the file has invisible or undecodable characters there, so match a shorter part or use shell"
	case strings.Contains(squeeze(text), squeeze(old)):
		return ": it differs in white space, so copy it exactly from read_file"
	}
	return "; read the file again and copy the text exactly"
}
