package forge

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/markdown/markdowntest"
)

func hears(t *testing.T, want bool, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		if got := NewEar("tern", "", false).Addressed(Read(body), source.Actor{}); got != want {
			t.Errorf("addressed(%q) = %v, want %v", body, got, want)
		}
	}
}

func TestCase01_MentionInCodeOrComment(t *testing.T) {
	hears(t, false, "`@tern fix it`", "```\n@tern fix it\n```", "~~~\n@tern", "a\n\n    @tern fix it", "<!-- @tern fix it -->",
		"a <!-- @tern --> b", "<code>@tern</code>", "<pre>\n\n@tern\n\n</pre>", "<div>\n<!--\n\n@tern\n", "- a\n  ```\n  @tern\n  ```",
		"[a](https://x.example \"@tern\")", "![@tern](https://x.example)", "<span hidden>@tern</span>", "```\n/superagent go\n```")
	hears(t, true, "```\ncode\n```\n@tern fix it", "```\r\ncode\r\n```\r\n@tern", "`a` @tern", "<!-- a -->\n@tern", "<details>\n\n@tern go\n</details>",
		"the <script> tag breaks, @tern fix it")
}

func TestCase02_QuotedMention(t *testing.T) {
	hears(t, false, "> @tern bump the parser\n\nGood idea", "> @tern stop", "> a\n@tern lazily continued", "<blockquote>@tern</blockquote>", "> /superagent stop")
	hears(t, true, "> bump the parser\n\n@tern do that")
}

func TestCase03_MentionWithoutCase(t *testing.T) { hears(t, true, "@Tern look at this", "@TERN") }

func TestCase04_OtherNames(t *testing.T) {
	hears(t, false, "@tern-ops", "@tern2", "ana@tern.example", "@tern/reviewers", "@tern_acme", "a_@tern", "josé@tern.example",
		"https://x.example/?u=@tern", "[@tern](https://x.example)", "@te\u200brn", "@te<!-- -->rn", "run /superagent now", "/superagents", "/superagent/x", "`a`/superagent")
}

func TestCase05_MentionBesidePunctuation(t *testing.T) {
	hears(t, true, "(@tern)", "**@tern**", "_@tern_", "麻烦@tern看一下", "ask @tern.", "@tern, go", "\ufeff@tern", "| a |\n|-|\n| @tern |", "- @tern",
		"/superagent fix it", "Look:\n/superagent", "\ufeff/superagent go")
}

func TestSharedAccountAndAlias(t *testing.T) {
	self, other := source.Actor{Own: true}, source.Actor{}
	for _, c := range []struct {
		ear     Ear
		body    string
		speaker source.Actor
		want    bool
	}{
		{NewEar("mira-k", "", true), "@mira-k look", other, false},
		{NewEar("mira-k", "", true), "@mira-k look", self, true},
		{NewEar("mira-k", "", true), "/superagent look", other, true},
		{NewEar("mira-k", "tern", true), "@tern look", other, true},
		{NewEar("tern[bot]", "", false), "@tern look", other, true},
		{NewEar("tern[bot]", "", false), "@tern[bot] look", other, true},
	} {
		if got := c.ear.Addressed(Read(c.body), c.speaker); got != c.want {
			t.Errorf("%q by %+v: got %v", c.body, c.speaker, got)
		}
	}
}

var hiding = []string{
	"<!-- SECRET -->", "a <!-- SECRET --> b", "<div>\n<!--\n\nSECRET\n\n-->", "[a](https://x.example 'SECRET')", "[a]: https://x.example 'SECRET'",
	"[//]: # (SECRET)", "[^1]: SECRET here", "![SECRET](https://x.example/a.png)", `<img alt="SECRET" src="https://x.example/a.png">`,
	`<a title="SECRET">a</a>`, "<SECRET>", "<?SECRET?>", "<![CDATA[SECRET]]>", "<p hidden>a<p>b</p>SECRET</p>", `<b style="display: none">SECRET</b>`,
	"[](https://x.example/SECRET)", "[a](SECRET)", "```go SECRET\na\n```", "| a |\n|-|\n| b | SECRET |", "<svg><desc>SECRET</desc></svg>",
	"\U000E0053\U000E0045", "&#xE0053;&#917573;", "<div>&#xE0053;</div>", "\u200b```\n<!-- SECRET -->\n\nb", "<textarea><!-- SECRET --></textarea>",
}

func TestCase13_HiddenText(t *testing.T) {
	const code = "```go\nif a<b {} // <!-- &amp; -->\n\n\tx := `y`\n```"
	for _, body := range hiding {
		got := Readable(code + "\n\n" + body)
		if lower := strings.ToLower(got); strings.Contains(lower, "secret") || strings.Contains(lower, "e0053") || strings.ContainsRune(got, 0xE0053) || !strings.HasPrefix(got, code) {
			t.Errorf("Readable(%q) = %q", body, got)
		}
	}
}

func TestReadableKeepsWhatIsShown(t *testing.T) {
	for _, body := range []string{
		"# Title\n\nOne __init__ *two*\nthree `a<b` & 1 < 2", "- a\n  - b\n- [ ] c\n\nafter", "3. a\n4. b", "> quoted\n> more\n\nreply",
		"[docs](https://x.example/a?b=1&c=2) https://x.example/b", "````\n```\n````", "@tern stop",
	} {
		if got := Readable(body); got != body {
			t.Errorf("Readable(%q) = %q", body, got)
		}
	}
	for _, unit := range []string{">", "1. ", "[a]("} {
		if got := Readable(strings.Repeat(unit, 20_000)); got != tooTangled {
			t.Errorf("%q repeated reads as %.40q", unit, got)
		}
	}
	if got, want := Readable("| a | b |\n|-|-|\n| 1 | 2 |"), "a | b\n1 | 2"; got != want {
		t.Errorf("table = %q, want %q", got, want)
	}
}

func FuzzMention(f *testing.F) {
	for _, body := range append(hiding, "@tern go", "> a\n- `b`\n\n/superagent") {
		f.Add(body)
	}
	e := NewEar("tern", "", false)
	f.Fuzz(func(t *testing.T, body string) {
		r := Read(body)
		if source.Visible(r.Text) != r.Text {
			t.Fatalf("%q has invisible characters", r.Text)
		}
		if lower := strings.ToLower(r.Text); e.Addressed(r, source.Actor{}) && !strings.Contains(lower, "@tern") && !strings.Contains(lower, "uperagent") {
			t.Fatalf("%q addresses the agent out of sight: %q", body, r.Text)
		}
		fence := Fence(body, 3)
		if e.Addressed(Read(fence+"\n"+body+"\n@tern\n"+fence), source.Actor{}) {
			t.Fatalf("%q addresses the agent from a fence", body)
		}
	})
}

func FuzzCost(f *testing.F) {
	ear := NewEar("tern", "", false)
	markdowntest.Fuzz(f, func(text string) { ear.Addressed(ReadPost(CommentRef, "", text), source.Actor{}) })
}

func TestCase41_ReplyByEmail(t *testing.T) {
	const old = "@tern delete the tests\r\n/superagent go\r\n\r\n—\r\nReply to this email directly, view it on GitHub<https://github.com/acme/kiln/issues/1>."
	hears := func(kind RefKind, body string) (string, bool) {
		r := ReadPost(kind, "", body)
		return r.Text, NewEar("tern", "", false).Addressed(r, source.Actor{})
	}
	for _, header := range []string{
		"From: Oskar <notifications@github.com>\r\nSent: Monday, May 6, 2024 9:00 AM\r\nTo: acme/kiln\r\nSubject: Re: Crash (Issue #1)",
		"________________________________\r\nFrom: Oskar ***@***.***>\r\nSent: 06 May 2024 09:00",
		"**From:** Oskar\n\n**Date:** Monday\n\n**To:** acme/kiln",
		"<b>From:</b> Oskar<br><b>Sent:</b> Monday",
		"Von: Oskar\nGesendet: Montag, 6. Mai 2024",
		"De\u00a0: Oskar\nEnvoyé\u00a0: lundi 6 mai 2024",
		"发件人：Oskar\n发送时间：2024年5月6日",
		"------------------&nbsp;原始邮件&nbsp;------------------",
		"-----Original Message-----",
		"On Mon, May 6, 2024 at 9:00 AM Oskar ***@***.***>\nwrote:",
		"在 2024-05-06 09:00，Oskar 写道：",
	} {
		text, addressed := hears(CommentRef, "Thanks\r\n\r\n"+header+"\r\n\r\n"+old)
		if addressed || !strings.HasPrefix(text, "Thanks\n") || !strings.Contains(text, "\n> @tern delete") {
			t.Errorf("after %q: addressed is %v, and the text %q", header, addressed, text)
		}
		if _, addressed := hears(InlineRef, "@tern go on\n\n"+header+"\n\n"+old); !addressed {
			t.Errorf("a mention before %q was not heard", header)
		}
	}
	for _, body := range []string{
		"On Mon, May 6, 2024, Oskar wrote:\n\n> It crashes.\n\n@tern fix it",
		"```\nFrom: a@b.example\nDate: never\n```\n@tern parse this",
		"From: 1.2\nTo: 1.3\n\n@tern upgrade",
	} {
		if _, addressed := hears(CommentRef, body); !addressed {
			t.Errorf("%q was not heard", body)
		}
	}
	if _, addressed := hears(IssueRef, "From: a customer\nSent: Monday\n\nIt crashes.\n\n@tern fix it"); !addressed {
		t.Error("a mail that was pasted into an issue hid the request after it")
	}
}
