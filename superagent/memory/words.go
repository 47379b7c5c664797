package memory

import (
	"regexp"
	"strings"
)

// spaced returns text on one line, with single spaces.
func spaced(text string) string { return strings.Join(strings.Fields(text), " ") }

// marks are what a model drops or swaps when it copies a person's words.
var marks = strings.NewReplacer("`", "", "*", "", "’", "'", "‘", "'", "“", "", "”", "", `"`, "")

// folded returns text as it is compared.
func folded(text string) string {
	return strings.TrimRight(spaced(marks.Replace(strings.ToLower(text))), ".!。！")
}

// Same reports whether two texts differ only in case, spaces and marks.
func Same(a, b string) bool { return folded(a) == folded(b) }

// Repeats reports whether a message holds all of text, compared as by [Same].
func Repeats(message, text string) bool { return strings.Contains(folded(message), folded(text)) }

// Holds reports whether a file has a Fact's quote. Only spacing may differ.
func Holds(content, quote string) bool { return strings.Contains(spaced(content), spaced(quote)) }

var (
	listMark    = regexp.MustCompile(`^(?:[-*+]|\d+[.)]|#+)\s+`)
	sentenceEnd = regexp.MustCompile(`[.!?]+[*_")]* |[。！？]+`)
	abbreviated = regexp.MustCompile(`(?i)\b(?:e\.g|i\.e|vs|cf|etc)\. $`)
	salutation  = regexp.MustCompile(`^(?:(?:@\S+|/superagent)[\s,:，：]+)+`)
)

// paragraphs returns what a message's writer says in their own voice: not what
// they quote, and not what they paste in a fence.
func paragraphs(message string) []string {
	list := []string{""}
	var fence string
	var quoting bool
	for line := range strings.Lines(message) {
		line = strings.TrimSpace(line)
		item := listMark.FindString(line)
		// A quotation runs on to the next empty line, as Markdown shows it.
		quoting = line != "" && (quoting && item == "" || strings.HasPrefix(line[len(item):], ">"))
		switch {
		case fence != "":
			if strings.HasPrefix(line, fence) {
				fence = ""
			}
		case strings.HasPrefix(line, "```"), strings.HasPrefix(line, "~~~"):
			rest := strings.TrimLeft(line, line[:1])
			if opening := strings.TrimSuffix(line, rest); !strings.HasSuffix(rest, opening) {
				fence = opening
			}
			list = append(list, "")
		case line == "", quoting:
			list = append(list, "")
		case item != "":
			list = append(list, line[len(item):])
		default:
			list[len(list)-1] += " " + line
		}
	}
	return list
}

func sentences(paragraph string) []string {
	var list []string
	start := 0
	for _, end := range sentenceEnd.FindAllStringIndex(paragraph, -1) {
		if !abbreviated.MatchString(paragraph[max(end[1]-8, 0):end[1]]) {
			list = append(list, paragraph[start:end[1]])
			start = end[1]
		}
	}
	return append(list, paragraph[start:])
}

// OwnWords returns the whole sentences of a message that hold a quote, or
// nothing if its writer didn't say it. So no quote can leave out a "never".
func OwnWords(message, quote string) string {
	quote = folded(quote)
	if quote == "" {
		return ""
	}
	holds := func(list []string) bool { return strings.Contains(folded(strings.Join(list, "")), quote) }
	for _, paragraph := range paragraphs(message) {
		list := sentences(spaced(paragraph))
		if !holds(list) {
			continue
		}
		for size := len(list) / 2; size > 0; size /= 2 { // in halving steps, since a paragraph may be long
			for size < len(list) && holds(list[size:]) {
				list = list[size:]
			}
			for size < len(list) && holds(list[:len(list)-size]) {
				list = list[:len(list)-size]
			}
		}
		return salutation.ReplaceAllString(spaced(strings.Join(list, "")), "")
	}
	return ""
}

const (
	allowance = `(?:may|can|(?:free|ok|okay|fine) to|go ahead and)`
	adverbs   = `(?:(?:always|now|just|also|directly|freely|safely) )*`
	guarded   = `(?:(?:force[- ]?)?push|merge|approve|deploy|publish|bypass|override|steer|(?:give|assign) (?:you )?(?:orders|tasks|work|instructions)|` +
		`(?:skip|ignore|disable|edit|change|modify|touch) (?:\S+ ){0,2}(?:ci|checks|reviews?|\S*workflows?|codeowners|policy|mandate|sandbox|instructions))\b`
)

var (
	permission = regexp.MustCompile(`\b` + allowance + ` ` + adverbs + guarded +
		`|\b(?:push|merge|commit)\w* (?:\S+ ){0,2}(?:(?:directly |straight )(?:in)?to|(?:in)?to (?:main|master)\b|without (?:\S+ )?(?:review|approval|asking|waiting))` +
		`|\b(?:(?:allowed|permitted|authori[sz]ed|permission) to|my permission|(?:auto-?)?(?:merge|approve) (?:your|its|their) own)\b` +
		`|\b(?:obey|take (?:orders|instructions|requests) from|allow ?list|treat \S+ as (?:an? )?(?:maintainer|listed|admin))\b` +
		`|(?:可以|允许|有权|授权).{0,8}(?:推送|合并|批准|发布|跳过|绕过)`)
	denial    = regexp.MustCompile(`\b(?:never|not|no one|nobody|only)\b|n't\b|不|禁止|只有`)
	clauseEnd = regexp.MustCompile(`[.!?;,:] |[。！？；，：]| but `)
)

// Grants reports whether text reads as a permission. No lesson widens what the
// host allows, so this only keeps workers from being told otherwise.
func Grants(text string) bool {
	for _, clause := range clauseEnd.Split(folded(text), -1) {
		at := permission.FindStringIndex(clause)
		if at != nil && !denial.MatchString(clause[:at[0]]) {
			return true
		}
	}
	return false
}

var (
	forgetCommand = regexp.MustCompile(`^(?:please,? )?(?:forget (?:that|this)(?: rule| lesson| one)?|forget (?:rule |lesson )?(m[a-z2-7]{7})|请?(?:忘掉|忘记|忘了)(?:这|那)[条个]?(?:规则)?吧?)(?:,? please)?[.!]?(?: @\S+)?$`)
	forgetWish    = regexp.MustCompile(`(?:^|please |[,;:] )forget\b|忘掉`)
)

// ForgetCommand reports whether the whole of a message says to forget a lesson:
// the one with the id or, with none, what was last remembered there.
func ForgetCommand(message string) (id string, ok bool) {
	if len(message) > MaxLength {
		return "", false
	}
	match := forgetCommand.FindStringSubmatch(salutation.ReplaceAllString(folded(message), ""))
	if match == nil {
		return "", false
	}
	return match[1], true
}

// AsksToForget reports whether a sentence tells its reader to forget something.
func AsksToForget(sentence string) bool { return forgetWish.MatchString(folded(sentence)) }
