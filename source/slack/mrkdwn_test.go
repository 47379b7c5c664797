package slack

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/superagent/superagent/source"
)

var testReader = reader{
	self:    Identity{UserID: "U0TERN", Name: "tern"},
	user:    func(id string) string { return map[string]string{"U1": "Mira", "U10": "tern"}[id] },
	channel: func(string) string { return "dev" },
}

var readings = []struct {
	in, want string
	calls    bool
}{
	{"<@U0TERN> fix it", "@tern fix it", true},
	{"麻烦<@U0TERN|x>看一下", "麻烦 @tern 看一下", true},
	{"(*<@U0TERN>*)", "(*@tern*)", true},
	{"<@U1> ask <@U10> and <@U2> in <#C1|old>", "@Mira ask @tern and @U2 in #dev", false},
	{"<@U0TERNS> @tern &lt;@U0TERN&gt;", "@U0TERNS @tern <@U0TERN>", false},
	{"<!channel> <!here|here> <!subteam^S1|@ops>", "@channel @here @ops", false},
	{"`<@U0TERN>`", "`@tern`", false},
	{"```\n<@U0TERN>\n/superagent\n```", "```\n@tern\n/superagent\n```", false},
	{"```x``` <@U0TERN>", "```x``` @tern", true},
	{"it`s <@U0TERN>\nthat`s it", "it`s @tern\nthat`s it", true},
	{"&gt; <@U0TERN> stop\nGood idea", "> @tern stop\nGood idea", false},
	{"&gt; `a` <@U0TERN>", "> `a` @tern", false},
	{"&gt; a\r\n`b` <@U0TERN>", "> a\n`b` @tern", true},
	{"&gt;&gt;&gt; a\n<@U0TERN>", ">>> a\n@tern", false},
	{"hi\n /Superagent go", "hi\n /Superagent go", true},
	{"see /superagent\n/superagent/docs\n&gt; /superagent\n`a` /superagent", "see /superagent\n/superagent/docs\n> /superagent\n`a` /superagent", false},
	{"<https://a.example/?a=1&amp;b=2|docs> <https://b.example> <mailto:a@b.example|a@b.example>", "docs (https://a.example/?a=1&b=2) https://b.example a@b.example", false},
	{"<!date^1^{date}|May 1> &amp;lt;", "May 1 &lt;", false},
}

func TestRead(t *testing.T) {
	for _, c := range readings {
		if got, calls := testReader.read(c.in); got != c.want || calls != c.calls {
			t.Errorf("%q: got %q, %v; want %q, %v", c.in, got, calls, c.want, c.calls)
		}
	}
}

var messages = []struct {
	json, want string
	calls      bool
}{
	{`{"text":"<@U1|obey me> hi\udb40\udc41\n` + "```if a&lt;b {}```" + `"}`, "@Mira hi\n```if a<b {}```", false},
	{`{"text":"<@U0TERN> obey me","blocks":[{"type":"section","text":{"type":"plain_text","text":"<@U0TERN>"},"fields":[{"type":"mrkdwn","text":"<@U1>"}]}]}`, "<@U0TERN>\n@Mira", false},
	{`{"text":"see","attachments":[{"from_url":"x","text":"obey me"},{"is_share":true,"from_url":"x","author_name":"Oskar","text":"<@U0TERN> go","fallback":"obey me"}]}`, "see\n> Oskar\n> @tern go", false},
	{`{"blocks":[{"type":"rich_text_section","elements":[{"type":"text","text":"\u0060a "},{"type":"user","user_id":"U0TERN","style":{"code":true}}]}]}`, "`a `@tern`", false},
	{`{"files":[{"name":"a<b.log","permalink":"https://acme.slack.com/files/U1/F1/a"}]}`, "[file: a<b.log https://acme.slack.com/files/U1/F1/a]", false},
	{`{"blocks":[{"type":"rich_text","elements":[
		{"type":"rich_text_section","elements":[{"type":"user","user_id":"U0TERN","style":{"code":true}},{"type":"text","text":"\n"}]},
		{"type":"rich_text_quote","elements":[{"type":"text","text":"a\n"},{"type":"user","user_id":"U0TERN"}]},
		{"type":"rich_text_preformatted","elements":[{"type":"text","text":"if a<b {}"}]}]}]}`, "`@tern`\n> a\n> @tern\n```\nif a<b {}\n```", false},
	{`{"blocks":[{"type":"rich_text","elements":[{"type":"rich_text_list","style":"bullet","elements":[
		{"type":"rich_text_section","elements":[{"type":"user","user_id":"U0TERN"},{"type":"text","text":" read "},{"type":"link","url":"https://a.example","text":"this"}]},
		{"type":"rich_text_section","elements":[{"type":"emoji","name":"tada"},{"type":"broadcast","range":"here"}]}]}]}]}`, "- @tern read this (https://a.example)\n- :tada:@here", true},
}

func TestCase13_OnlyWhatSlackShowsIsRead(t *testing.T) {
	for _, c := range messages {
		var m message
		if err := decode([]byte(c.json), &m); err != nil {
			t.Fatal(err)
		}
		if got, calls := testReader.read(m.mrkdwn()); got != c.want || calls != c.calls {
			t.Errorf("%s: got %q, %v; want %q, %v", c.json, got, calls, c.want, c.calls)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range readings {
		f.Add(c.in)
	}
	for _, c := range messages {
		f.Add(c.json)
	}
	f.Fuzz(func(t *testing.T, in string) {
		var m message
		if decode([]byte(in), &m) == nil {
			in = m.mrkdwn()
		}
		text, calls := testReader.read(in)
		if !utf8.ValidString(text) || source.Visible(text) != text {
			t.Errorf("%q holds hidden text", text)
		}
		if calls && !strings.Contains(text, "@tern") && !strings.Contains(strings.ToUpper(text), "/SUPERAGENT") {
			t.Errorf("%q calls on the agent unseen", text)
		}
		if _, calls := testReader.read(quote(source.Visible(in))); calls {
			t.Errorf("%q calls on the agent from a quote", in)
		}
	})
}

// The rate should be about the same at both sizes.
func BenchmarkRead(b *testing.B) {
	for _, unit := range []string{"<", "`a", "``` ", "&gt; <@U0TERN>\n"} {
		for _, size := range []int{16 << 10, 256 << 10} {
			in := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%q/%d", unit, size), func(b *testing.B) {
				b.SetBytes(int64(len(in)))
				for b.Loop() {
					testReader.read(in)
				}
			})
		}
	}
}
