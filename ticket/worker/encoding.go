package worker

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// sniffed is how much of a file's start decides whether it is text.
const sniffed = 8 << 10

// isBinary also holds for UTF-16 and UTF-32, in which even ASCII has other bytes.
func isBinary(content string) bool {
	wide := strings.HasPrefix(content, "\xff\xfe") || strings.HasPrefix(content, "\xfe\xff")
	return wide || strings.Contains(content[:min(len(content), sniffed)], "\x00")
}

// isUTF8 also knows the ISO 2022 encodings, whose bytes all pass for ASCII.
func isUTF8(content string) bool {
	return utf8.ValidString(content) && !strings.Contains(content, "\x1b$")
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// checkEncoding refuses text that a file's encoding would spell differently from
// UTF-8. Writing it would mix two encodings, or change the file's unasked.
func checkEncoding(path, content, text string) error {
	const advice = "so it is unchanged; write it in the file's own encoding with shell, as with iconv"
	switch {
	case isBinary(content):
		return fmt.Errorf("%s is binary or UTF-16, not UTF-8, %s", path, advice)
	case !isUTF8(content) && !isASCII(text):
		return fmt.Errorf("%s is not UTF-8 and your text is not plain ASCII, %s", path, advice)
	}
	return nil
}

// mayEndCharacter reports whether the byte at a position could be the second of
// a character. In GBK, Big5 and Shift JIS, those can look like ASCII.
func mayEndCharacter(content string, at int) bool {
	return at > 0 && content[at-1] >= utf8.RuneSelf && content[at] >= '0'
}
