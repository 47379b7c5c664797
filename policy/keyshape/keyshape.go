// Package keyshape finds credentials by their form: a vendor's prefix, or a
// private key's header. It knows only forms that nothing else has, so it misses
// passwords and bare random strings.
package keyshape

import (
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/policy"
)

// Match is a credential in a text.
type Match struct {
	// Kind names it for a reader, such as "an AWS access key".
	Kind string
	// Start and End are byte offsets.
	Start, End int
}

type shape struct {
	kind    string
	pattern *regexp.Regexp
}

// shapesOf returns one shape for each pattern. Each starts with literal text, by
// which the search skips ahead.
func shapesOf(kind string, patterns ...string) []shape {
	list := make([]shape, len(patterns))
	for i, pattern := range patterns {
		list[i] = shape{kind, regexp.MustCompile(pattern)}
	}
	return list
}

const (
	keyLabel = `[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`
	// lineBreak may be spelled out, as in a string literal, with the next line indented or quoted.
	lineBreak = `(?:\s|\\r|\\n|["'+,>#*/]\s|\s["'])+`
	// privateKey needs more than the header, which code that reads keys holds too.
	privateKey = `-----BEGIN ` + keyLabel + `(?:` +
		`(?:` + lineBreak + `(?:Proc-Type|DEK-Info|Version|Comment): [^\\\n]*)*` +
		`(?:` + lineBreak + `[A-Za-z0-9+/=]{16,})+(?:` + lineBreak + `[A-Za-z0-9+/=]*(?:` + lineBreak + `)?-----END ` + keyLabel + `)?` +
		`|(?m:\r?$))`
)

var shapes = slices.Concat(
	shapesOf("a private key", privateKey, `AGE-SECRET-KEY-1[0-9A-Z]{58}`),
	shapesOf("an AWS access key", `AKIA[0-9A-Z]{16}\b`, `ASIA[0-9A-Z]{16}\b`),
	shapesOf("a Google credential", `AIza[\w-]{35,}`, `GOCSPX-[\w-]{28,}`, `ya29\.[\w-]{50,}`),
	shapesOf("an Azure storage key", `AccountKey=[A-Za-z0-9+/]{86}==`),
	shapesOf("an Alibaba Cloud access key", `LTAI[A-Za-z0-9]{16,20}\b`),
	shapesOf("a Tencent Cloud access key", `AKID[A-Za-z0-9]{32}\b`),
	shapesOf("a DigitalOcean token", `do[opr]_v1_[0-9a-f]{64}`),
	shapesOf("a GitHub token", `gh[opsru]_[A-Za-z0-9]{36,}`, `ghs_\d+_[\w.-]{60,}`, `github_pat_\w{60,}`),
	shapesOf("a GitLab token", `gl(?:pat|rt|dt|ptt)-[\w-]{20,}(?:\.[\w-]+)*`),
	shapesOf("a Slack token", `xox[abeprs]-\d+-[A-Za-z0-9-]{10,}`, `xapp-\d-[A-Za-z0-9-]{30,}`,
		`hooks\.slack\.com/services/T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]{24,}`),
	shapesOf("a model provider's key", `sk-(?:ant-[a-z]+\d\d|proj|svcacct|admin|or-v1)-[\w-]{32,}`, `sk-[A-Za-z0-9]{32,}`,
		`gsk_[A-Za-z0-9]{52}`, `hf_[A-Za-z0-9]{34}\b`),
	shapesOf("a Stripe key", `sk_live_[A-Za-z0-9]{20,}`, `rk_live_[A-Za-z0-9]{20,}`),
	shapesOf("a package registry's token", `npm_[A-Za-z0-9]{36}\b`, `pypi-AgE[\w-]{50,}`, `rubygems_[0-9a-f]{48}`, `dckr_pat_[\w-]{27,}`),
	shapesOf("a SendGrid key", `SG\.[\w-]{22}\.[\w-]{43}`),
	shapesOf("a Vault token", `hvs\.[\w-]{24,}`),
	shapesOf("a Shopify token", `shp(?:at|ca|pa|ss)_[0-9a-f]{32}`),
)

// Find returns the credentials in text, in order. None overlaps another.
func Find(text string) []Match {
	var found []Match
	for _, s := range shapes {
		for _, at := range s.pattern.FindAllStringIndex(text, -1) {
			if startsWord(text, at[0]) {
				found = append(found, Match{s.kind, at[0], at[1]})
			}
		}
	}
	slices.SortFunc(found, func(a, b Match) int { return a.Start - b.Start })
	var apart []Match
	for _, m := range found {
		if last := len(apart) - 1; last >= 0 && m.Start < apart[last].End {
			apart[last].End = max(apart[last].End, m.End)
		} else {
			apart = append(apart, m)
		}
	}
	return apart
}

// midWord matches the end of a text whose last word goes on. An escape such as
// \n or %3D is no word.
var (
	midWord = regexp.MustCompile(`[A-Za-z0-9]$`)
	escape  = regexp.MustCompile(`(?:\\[nrt]|%[0-9A-Fa-f]{2})$`)
)

func startsWord(text string, at int) bool {
	before := text[max(at-3, 0):at]
	return text[at] == '-' || !midWord.MatchString(before) || escape.MatchString(before)
}

// Redact replaces each credential in text with policy.Redacted.
func Redact(text string) string {
	var b strings.Builder
	done := 0
	for _, m := range Find(text) {
		b.WriteString(text[done:m.Start])
		b.WriteString(policy.Redacted)
		done = m.End
	}
	if done == 0 {
		return text
	}
	return b.String() + text[done:]
}
