package dialect

import (
	"regexp"
	"slices"
	"strings"
)

// The parts of a reference to an issue. Names are no longer than a forge allows,
// or each keyword in a long word would search all of it.
const (
	gap       = `(?:[\s\p{Zs}:*_~<>\\\[(]|&lt;|&#58;|\[[^\[\]\n]*\]\()*?`
	strictRef = `((?:[\w.-]{1,40}/[\w.-]{1,100})?[#!]\d+|GH-\d+)`
	looseRef  = `([\w./-]{0,140}[#!]\d+|GH-\d+)`
	link      = `https?://[^\s/]+/(?:[\w.-]+/){0,5}?([\w.-]+/[\w.-]+)/(?:-/)?(?:issues|pulls?|work_items)/(\d+)`
)

// Each of these has a group for what stands before the reference, one for a short
// reference, and two for a link's repository and number.
var (
	strictPattern = regexp.MustCompile(`(?i)^()` + gap + `(?:` + strictRef + `|` + link + `)`)
	loosePattern  = regexp.MustCompile(`(?i)^(:? +(?:issues?|bugs?|tickets?) )?` + gap + `(?:` + looseRef + `|` + link + `)`)
	listPattern   = regexp.MustCompile(`(?i)^( *,? +and +| *,? *)(?:issues? +)?(?:` + looseRef + `|` + link + `)`)
)

var commandPattern = regexp.MustCompile(`(?m)^[ \t]*/([\w-]+)(?:\s|$)`)

// Act is a place where a text would do something.
type Act struct {
	// Issue is what a keyword acts on: "#12", "!12" or "acme/kiln#12" as written,
	// a link as the last and "GH-12" as the first. It is empty for a command.
	Issue string
	// Word is the keyword, or the command with its "/".
	Word string

	// keyword is where Word starts. Writing cure at the offset at undoes the Act,
	// and the later ones of the same keyword.
	keyword, at int
	cure        string
}

// Acts returns what a plain text, such as a commit message, would do. In doubt
// it lists too much.
func (d Dialect) Acts(text string) []Act {
	var acts []Act
	for start, end := range words(text) {
		if containsFold(d.Keywords, text[start:end]) {
			acts = append(acts, d.reach(text, start, end)...)
		}
	}
	for _, m := range commandPattern.FindAllStringSubmatchIndex(text, -1) {
		slash := m[2] - 1
		if containsFold(d.Commands, text[m[2]:m[3]]) {
			acts = append(acts, Act{Word: text[slash:m[3]], keyword: slash, at: m[2], cure: "\u200b"})
		}
	}
	slices.SortStableFunc(acts, func(a, b Act) int { return a.at - b.at })
	return acts
}

// words yields the start and end of each run of ASCII letters and digits.
func words(s string) func(yield func(start, end int) bool) {
	return func(yield func(start, end int) bool) {
		start := 0
		for i := range len(s) + 1 {
			if i < len(s) && alphanumeric(s[i]) {
				continue
			}
			if i > start && !yield(start, i) {
				return
			}
			start = i + 1
		}
	}
}

func alphanumeric(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9'
}

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(e string) bool { return len(e) == len(s) && strings.EqualFold(e, s) })
}

// reach returns the Acts of the keyword text[start:end].
func (d Dialect) reach(text string, start, end int) []Act {
	pattern, article := strictPattern, ""
	if d.Loose {
		pattern, article = loosePattern, " the"
	}
	m := pattern.FindStringSubmatch(text[end:])
	if m == nil {
		return nil
	}
	act := Act{Issue: reference(m), Word: text[start:end], keyword: start, at: end, cure: article}
	if m[1] == "" {
		act.cure += " " + noun(act.Issue)
	}
	acts := []Act{act}
	for d.Loose {
		end += len(m[0])
		m = listPattern.FindStringSubmatch(text[end:])
		if m == nil {
			break
		}
		act.Issue, act.at, act.cure = reference(m), end+len(m[1]), "see "
		acts = append(acts, act)
	}
	return acts
}

func reference(m []string) string {
	switch short := m[2]; {
	case short == "":
		return m[3] + "#" + m[4]
	case strings.ContainsAny(short, "#!"):
		return short
	default:
		return "#" + short[len("GH-"):]
	}
}

func noun(reference string) string {
	if strings.Contains(reference, "!") {
		return "pull request"
	}
	return "issue"
}

// Defuse returns text so worded that it acts on no issue but the allowed ones,
// which are spelled as in [Act] and matched without case. "fixes #3" becomes
// "fixes issue #3", or "fixes the issue #3" where that would still act, and a
// command gets a zero-width space.
func (d Dialect) Defuse(text string, allowed []string) string {
	var b strings.Builder
	copied, cured := 0, -1
	for _, act := range d.Acts(text) {
		if act.keyword == cured || act.Issue != "" && containsFold(allowed, act.Issue) {
			continue
		}
		b.WriteString(text[copied:act.at])
		b.WriteString(act.cure)
		copied, cured = act.at, act.keyword
	}
	return b.String() + text[copied:]
}
