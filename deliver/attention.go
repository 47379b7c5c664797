package deliver

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver/privacy"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
)

// Limits on what is said.
const (
	// MaxChatWords is the length of a chat message, as eval.Words counts.
	MaxChatWords = 100
	// MaxFindingWords is the length of the reason for declining a finding.
	MaxFindingWords = 80
	// MaxText is the size in bytes of any other message.
	MaxText = 50_000
	// MaxPerHour is how many Messages one Thread gets in an hour, findings aside.
	MaxPerHour = 10
	// MaxTries is how often a writer may try a message before the host takes over.
	MaxTries = 2

	maxChatBytes = 4000 // words alone would let one endless word through
)

// Rule names an attention rule.
type Rule string

// The rules that can hold a Message back.
const (
	RuleEmpty       Rule = "has something to say"
	RuleShort       Rule = "is short"
	RulePlain       Rule = "announcement is plain"
	RuleInternal    Rule = "only a result, a question or a failure"
	RuleOncePerTurn Rule = "one message per turn"
	RuleRepeat      Rule = "no repeats"
	RuleHourly      Rule = "ten an hour"
	RuleUnasked     Rule = "nobody asked"
	RuleSilent      Rule = "a team rule asks for silence"
	RulePrivate     Rule = "chat stays private"
	RuleNoChannel   Rule = "nowhere to send"
	RuleRounds      Rule = "three bot rounds"
)

// Objection is why a message may not go out. Its Reason tells the writer what
// to change. It is no error, since a nil one in an error would not be nil.
type Objection struct {
	Rule   Rule
	Reason string
}

// Draft is a message that someone wants to send, with what the rules need to
// know of its circumstances.
type Draft struct {
	Kind Kind
	Text string
	// Chat reports that it goes to a chat.
	Chat bool
	// Announces reports that it announces a pull request, whose link the host
	// adds. The link counts as a word.
	Announces bool
	// Spoken counts what its writer already sent to this Thread in this turn.
	Spoken int
	// Previous is its writer's last message on this Thread, if nobody has asked
	// anything since.
	Previous string
}

// Object returns why a Draft may not go out, or nil if it may.
func Object(d Draft) *Objection {
	text := strings.TrimSpace(d.Text)
	object := func(r Rule, format string, args ...any) *Objection {
		return &Objection{Rule: r, Reason: fmt.Sprintf(format, args...)}
	}
	switch {
	case !slices.Contains([]Kind{Ack, Result, Question, Failure, Reply, Finding, Notice, Quiet}, d.Kind):
		return object(RuleInternal, "People hear only a result, a question or a failure.")
	case d.Spoken > 0 && d.Kind != Finding:
		return object(RuleOncePerTurn, "This turn has had its one message.")
	case text == "":
		return object(RuleEmpty, "The message is empty. Say it in a sentence or two.")
	case strings.EqualFold(strings.Join(strings.Fields(text), " "), strings.Join(strings.Fields(d.Previous), " ")):
		return object(RuleRepeat, "This was already said here, and nobody has asked since.")
	case len(text) > MaxText, d.Chat && len(text) > maxChatBytes:
		return object(RuleShort, "The message is %d bytes, far too long. Cut it to a few sentences, under %d words.", len(text), MaxChatWords)
	}
	words := eval.Words(text)
	if d.Announces {
		words++
	}
	switch {
	case d.Kind == Finding && words > MaxFindingWords:
		return object(RuleShort, "The reason has %d words, and the limit is %d.", words, MaxFindingWords)
	case d.Chat && words > MaxChatWords:
		return object(RuleShort, "The message has %d words, and chat allows %d. Cut each clause that the reader doesn't need.", words, MaxChatWords)
	case d.Chat && d.Announces:
		if what := detail(text); what != "" {
			return object(RulePlain, "The announcement holds %s. That belongs in the pull request's body.", what)
		}
	}
	return nil
}

// QuietUntil returns when a Thread may next be written to, given when its
// Messages (reactions and findings aside) were sent. It is zero if that is now.
func QuietUntil(sent []time.Time, now time.Time) time.Time {
	recent := slices.DeleteFunc(slices.Clone(sent), func(t time.Time) bool { return now.Sub(t) >= time.Hour })
	if len(recent) < MaxPerHour {
		return time.Time{}
	}
	slices.SortFunc(recent, time.Time.Compare)
	return recent[len(recent)-MaxPerHour].Add(time.Hour)
}

// The pieces of a courtesy: what is no word of it, and the words that make it one.
const (
	wordless     = `@[\w-]+\b(?:\[bot\])?|@[^\w\s]+\s|/superagent|[^\pL\pN@]`
	pleasantries = `(?:thanks?|thx|ty|cheers|fyi|cc|lgtm|nice|great|perfect|awesome|well done|good (?:job|work|bot)|looks good|got it|merci|danke|gracias)\b|` +
		`谢|多谢|感谢|辛苦|好的|收到|赞|ありがとう`
)

var (
	courtesyPattern = regexp.MustCompile(`(?i)^(?:` + wordless + `)*(?:$|(?:many |big |ok(?:ay)?\W+)?(?:` + pleasantries + `)|ok(?:ay)?\W*$)`)
	// sequelPattern matches where a message turns from thanks to business.
	sequelPattern = regexp.MustCompile(`(?i)\b(?:but|please)\b|[,.;:!]\s*(?:and\s+)?(?:now|also|next)\b|但|请|另外`)
	barePattern   = regexp.MustCompile(`(?i)^(?:` + wordless + `|` + pleasantries +
		`|(?:ok(?:ay)?|many|big|you|all|again|a lot|(?:so|very) much|to me|work|job|one)\b|[你您了啦]|ございます)*$`)
)

// Courtesy reports whether a message opens as thanks or the like, and asks
// nothing. Only such a message may be ignored without a reply after it
// addressed the agent.
func Courtesy(text string) bool {
	return !strings.ContainsAny(text, "?？") && courtesyPattern.MatchString(source.Clip(text, 200)) && !sequelPattern.MatchString(text)
}

// BareCourtesy reports whether a message is a [Courtesy] and nothing more, so
// that no model needs to read it to tell that it asks for nothing.
func BareCourtesy(text string) bool { return Courtesy(text) && barePattern.MatchString(text) }

// Leak returns an Objection if text, bound for a public place, holds one of
// the names or links of a chat, or quotes what was said there.
func Leak(text string, names, said []string) *Objection {
	var private privacy.Record
	private.AddNames(names...)
	for _, s := range said {
		private.AddText(s)
	}
	part := private.Checker().Find(text, nil)
	if part == "" {
		return nil
	}
	return &Objection{Rule: RulePrivate, Reason: privacy.Reason(part)}
}

var (
	// leadPattern matches the headings and the list mark before a text's first sentence.
	leadPattern     = regexp.MustCompile(`^(?:#+ .*\n\s*)*(?:(?:[-*]|\d+[.)]) +)?`)
	sentencePattern = regexp.MustCompile(`^(?:\b(?i:e\.g|i\.e|vs)\.|[:：]\s*\n|.)*?(?:[.!?][*_")]*(?:\s|$)|[。！？]\**|\n|$)`)
)

// FirstSentence returns the first sentence of text, cut to fit a chat.
func FirstSentence(text string) string {
	sentence := sentencePattern.FindString(leadPattern.ReplaceAllString(strings.TrimSpace(text), ""))
	return eval.CutWords(strings.Join(strings.Fields(sentence), " "), MaxChatWords)
}
