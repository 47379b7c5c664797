package slack

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/superagent/superagent/source"
)

// literalTick stands for a backtick that opens and closes nothing.
const literalTick = "&#96;"

var (
	idPattern      = regexp.MustCompile(`^[A-Z][A-Z0-9]{1,31}$`)
	codePattern    = regexp.MustCompile("(?s)```.+?```|`[^`\n]+`")
	tokenPattern   = regexp.MustCompile(`<[^<>\n]+>`)
	quotePattern   = regexp.MustCompile(`^[ \t]*((?:&gt;|>){3})?(&gt;|>)?`)
	commandPattern = regexp.MustCompile(`(?i)^[ \t]*/superagent(?:$|[^\w/.-])`)
	unescaper      = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">", literalTick, "`")
)

// reader turns mrkdwn into the text that a person sees.
type reader struct {
	self Identity
	// user and channel return a name, or "".
	user, channel func(id string) string
}

// read also reports whether the text calls on the agent, by a mention or the
// command, outside code and quotes.
func (r reader) read(mrkdwn string) (text string, calls bool) {
	src := source.Clip(source.Visible(mrkdwn), 2*source.MaxText)
	var out strings.Builder
	var quoted, restQuoted bool
	at := 0
	for _, code := range append(codePattern.FindAllStringIndex(src, -1), []int{len(src), len(src)}) {
		for line := range strings.Lines(src[at:code[0]]) {
			if at == 0 || src[at-1] == '\n' {
				marks := quotePattern.FindStringSubmatch(line)
				restQuoted = restQuoted || marks[1] != ""
				quoted = restQuoted || marks[2] != ""
				calls = calls || !quoted && commandPattern.MatchString(line)
			}
			calls = r.write(&out, line) && !quoted || calls
			if at += len(line); strings.HasSuffix(line, "\n") {
				quoted = restQuoted
			}
		}
		r.write(&out, src[code[0]:code[1]])
		if last := strings.LastIndexByte(src[code[0]:code[1]], '\n'); last >= 0 {
			marks := quotePattern.FindStringSubmatch(src[code[0]+last+1:])
			quoted = quoted || marks[1]+marks[2] != ""
		}
		at = code[1]
	}
	return strings.TrimSpace(source.Visible(out.String())), calls
}

// write spells out the markup in s, and reports whether s mentions the agent.
func (r reader) write(out *strings.Builder, s string) (mentions bool) {
	at := 0
	for _, m := range tokenPattern.FindAllStringIndex(s, -1) {
		out.WriteString(unescaper.Replace(s[at:m[0]]))
		at = m[1]
		target, label, _ := strings.Cut(s[m[0]+1:m[1]-1], "|")
		if target != "@"+r.self.UserID {
			out.WriteString(r.spell(unescaper.Replace(target), unescaper.Replace(label), s[m[0]:m[1]]))
			continue
		}
		// The mention is a word of its own, also in a script without spaces.
		mentions = true
		if joins(lastRune(out.String())) {
			out.WriteByte(' ')
		}
		out.WriteString("@" + strings.Join(strings.Fields(cmp.Or(r.self.Name, "agent")), "-"))
		if joins(firstRune(s[at:])) {
			out.WriteByte(' ')
		}
	}
	out.WriteString(unescaper.Replace(s[at:]))
	return mentions
}

// spell returns what Slack shows for <target|label>. A label that Slack doesn't
// show is dropped, and a link keeps its address, which a worker may need.
func (r reader) spell(target, label, raw string) string {
	switch {
	case strings.HasPrefix(target, "@") && idPattern.MatchString(target[1:]):
		return "@" + cmp.Or(r.user(target[1:]), target[1:])
	case strings.HasPrefix(target, "#") && idPattern.MatchString(target[1:]):
		return "#" + cmp.Or(r.channel(target[1:]), target[1:])
	case target == "!here", target == "!channel", target == "!everyone":
		return "@" + target[1:]
	case strings.HasPrefix(target, "!subteam^"):
		handle, _, _ := strings.Cut(oneLine(label), " ")
		return cmp.Or(handle, "@group")
	case strings.HasPrefix(target, "!date^"):
		return label
	case !strings.Contains(target, ":"), strings.ContainsFunc(target, unicode.IsSpace):
		return unescaper.Replace(raw)
	case label == "", label == target:
		return target
	case target == "mailto:"+label, target == "tel:"+label, target == "http://"+label:
		return label // Slack made the link of what was typed
	}
	return label + " (" + target + ")"
}

func joins(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func firstRune(s string) rune { r, _ := utf8.DecodeRuneInString(s); return r }

func lastRune(s string) rune { r, _ := utf8.DecodeLastRuneInString(s); return r }

func oneLine(s string) string { return strings.Join(strings.Fields(source.Visible(s)), " ") }
