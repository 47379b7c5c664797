package eval

import (
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// wordPattern matches a link, a numbered list's mark, a word or a single CJK character.
var wordPattern = regexp.MustCompile(`https?://[!#-&(*+\--:=?-Z_a-z~]+|(?m:^[ \t]*\d+[.)][ \t])|` +
	`[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]|` +
	`(?:[^\PL\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]|[\pN\pM])+(?:['’](?:s|t|d|m|re|ve|ll)\b)?`)

// halves yields where each word of s ends, and its weight in half words.
func halves(s string) iter.Seq2[int, int] {
	return func(yield func(end, weight int) bool) {
		for _, at := range wordPattern.FindAllStringIndex(s, -1) {
			word, weight := s[at[0]:at[1]], 2
			switch r, _ := utf8.DecodeRuneInString(word); {
			case strings.HasSuffix(word, " "), strings.HasSuffix(word, "\t"):
				continue
			case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul):
				weight = 1
			}
			if !yield(at[1], weight) {
				return
			}
		}
	}
}

// Words counts the words of s. Punctuation and list marks separate words, a
// link is one word, and two CJK characters are one.
func Words(s string) int {
	total := 0
	for _, weight := range halves(s) {
		total += weight
	}
	return (total + 1) / 2
}

// CutWords returns the first n words of s, as [Words] counts them.
func CutWords(s string, n int) string {
	total, last := 0, 0
	for end, weight := range halves(s) {
		if total += weight; total > 2*n {
			return s[:last]
		}
		last = end
	}
	return s
}
