package forge

import (
	"regexp"
	"strings"

	"github.com/superagent/superagent/source"
)

// pad is what may stand around a mail header's name: space, emphasis, and the
// mark that prose has for a tag.
const pad = `[ \t\x{A0}*·]*`

// oldMessagePattern finds where a reply by e-mail goes on with the message that
// it answers. Many mail programs don't mark that as a quote.
var oldMessagePattern = regexp.MustCompile(`(?im)^` + pad + `(?:` + strings.Join([]string{
	// From: and, within a few lines, Sent:
	`(?:From|Von|De|Da|Van|Från|Fra|Od|От|发件人|寄件者|差出人|보낸 ?사람)` + pad + `[:：].*\n(?:.*\n){0,4}?` + pad +
		`(?:Sent|Date|Gesendet|Datum|Envoyé|Enviad[oa](?: el| em)?|Fecha|Data|Inviato|Verzonden|Skickat|Sendt|Wysłano|Отправлено|Дата|` +
		`发送时间|发送日期|时间|日期|寄件日期|送信日時|보낸 ?날짜)` + pad + `[:：]`,
	// -----Original Message-----
	`-{2,}` + pad + `(?:Original(?: Message)?|Replied Message|Forwarded message|Ursprüngliche Nachricht|Message d.origine|Mensaje original|原始邮件|回复的原邮件)` + pad + `-{2,}`,
	// On 5 May, Mira wrote: and then text that is no quote
	`(?:On .*\d.*\n?.*wrote|Am .*\d.* schrieb .*|Le .*\d.* a écrit|El .*\d.* escribió|在.*\d.*写道)` + pad + `[:：][\s·]*\n[\s·]*[^>\s·]`,
}, "|") + `)`)

// withOldMessageQuoted treats the old message in a reply by e-mail as a quote:
// its writer doesn't speak in it.
func (r Reading) withOldMessageQuoted() Reading {
	old := oldMessagePattern.FindStringIndex(r.Prose)
	if old == nil {
		return r
	}
	r.Prose = r.Prose[:old[0]]
	if old = oldMessagePattern.FindStringIndex(r.Text); old != nil {
		r.Text = r.Text[:old[0]] + source.Quote(r.Text[old[0]:])
	}
	return r
}
