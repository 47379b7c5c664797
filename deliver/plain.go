package deliver

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// cjkMarks is the punctuation that ends a URL in text that has no spaces.
	cjkMarks = `\x{3000}-\x{303F}\x{FF00}-\x{FFEF}`
	number   = `(?:\d[\d,]*\+?|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|twenty)`
	ratio    = `\d+\s*(?:/|of)\s*\d+`
	hanTests = `(?:测试|用例|单测)`
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("(?:" + strings.Join(patterns, ")|(?:") + ")")
}

var (
	// namePattern matches what only looks like a hash, a path or a count.
	namePattern = anyOf(
		`https?://[^\s`+cjkMarks+`]+`,
		`[\w.+-]+@[\w.-]+`,
		`#[0-9a-f]{8}\b|#\d+\b|\b\d+(?:\.\d+)+\b`, // a colour, an issue, a version
		"\\b(?:GET|POST|PUT|PATCH|DELETE) `?/[\\w/-]*|\\B/(?:api|v\\d+)/[\\w/-]*",
		`(?i)\b(?:ed25519|(?:node|next|nuxt|vue|react|three|chart|express|d3)\.js)\b`,
	)
	codePattern   = regexp.MustCompile("```|~~~|(?m:^\\r?\\n(?: {4}|\\t)\\S)")
	hashPattern   = regexp.MustCompile(`\b[0-9a-f]{7,64}\b`)
	commitPattern = regexp.MustCompile(`(?i)\b(?:commit|sha)\W{1,3}[0-9a-f]{7,64}\b`)
	pathPattern   = anyOf(
		`\B/[\w.-]+/[\w.-]+|\b[A-Z]:\\\w`,
		`[\w.-]+[/\\][\pL\w./\\-]*[\pL\w]\.[A-Za-z]\w{0,7}\b`,
		`(?:\b(?:src|cmd|pkg|lib|internal|docs|tests?)|\.github)/[\w-]+`,
		`\b[\w-]+\.(?:go|mod|py|rs|rb|java|kt|swift|scala|dart|lua|c|h|cc|[ch]pp|cs|php|tsx?|jsx|[cm]js|vue|svelte|sh|sql|proto|tf|gradle|`+
			`md|txt|json|ya?ml|toml|xml|ini|cfg|conf|lock|s?css|html)\b`,
		`\b[a-z][\w-]*\.js\b`, // with a capital it is a library
	)
	// jointPattern matches the words that part a number from a later "tests".
	jointPattern = regexp.MustCompile(`(?i)\b(?:and|or|but|so|for|with|in|on|to|is|are|now|an?)\b`)
	countPattern = anyOf(
		`(?i)\b`+number+`\s+(?:[a-z][\w-]*\s+){0,2}(?:tests?|specs|assertions?)\b`,
		`(?i)\b(?:`+ratio+`\s+(?:pass|fail)|\d+\s+(?:pass|fail)(?:ed|ing)\s*(?:$|[^\w ]))`,
		`(?i)\btest(?:s\s*\d|s?\s*[:(]\s*\d|s?\b[a-z ]{0,20}[:(,]\s*`+ratio+`)`,
		`(?:(?:\d|[两二三四五六七八九十])\s*[个项条]\s*(?:[A-Za-z]+\s*|\p{Han}{0,2})|`+ratio+`\s*)`+hanTests,
		hanTests+`(?:[\s:：（(]*\d+\s*(?:[个项条]|通过)|\p{Han}{0,4}[\s:：，（(]*`+ratio+`)`,
	)
	unmarked = strings.NewReplacer("*", "", "`", "")
)

// detail names the first thing in text that an announcement may not hold.
func detail(text string) string {
	text = namePattern.ReplaceAllString(text, "x")
	isHash := func(s string) bool { return strings.ContainsAny(s, "0123456789") && strings.ContainsAny(s, "abcdef") }
	switch {
	case codePattern.MatchString(text):
		return "a code block"
	case commitPattern.MatchString(text), slices.ContainsFunc(hashPattern.FindAllString(text, -1), isHash):
		return "a commit hash"
	case pathPattern.MatchString(text):
		return "a file path"
	case countPattern.MatchString(jointPattern.ReplaceAllString(unmarked.Replace(text), ";")):
		return "a test count"
	}
	return ""
}
