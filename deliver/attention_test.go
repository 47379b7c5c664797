package deliver_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
)

func TestObject(t *testing.T) {
	chat := func(text string) deliver.Draft { return deliver.Draft{Kind: deliver.Result, Text: text, Chat: true} }
	announce := func(text string) deliver.Draft {
		return deliver.Draft{Kind: deliver.Result, Text: text, Chat: true, Announces: true}
	}
	tests := map[deliver.Rule][]deliver.Draft{
		"": {
			chat(strings.Repeat("word ", 100)), chat(strings.Repeat("字", 200)), chat("It is in `parser/lex.go`."),
			{Kind: deliver.Result, Text: strings.Repeat("word ", 300)},
			announce("The export keeps its last row now, on Node.js and/or Deno. Tests pass."),
			announce("Fixed in 1.2.3; the defaced page loads in 1500000 ms less."), announce("See https://example.com/a/b.go/abc1234def."),
			{Kind: deliver.Finding, Text: "That is intended.", Spoken: 1},
		},
		deliver.RuleShort: {
			chat(strings.Repeat("word ", 101)), chat(strings.Repeat("clause;", 101)), chat(strings.Repeat("字", 202)),
			chat(strings.Repeat("x", 5000)), announce(strings.Repeat("word ", 100)), {Kind: deliver.Finding, Text: strings.Repeat("no ", 81)},
		},
		deliver.RulePlain: {
			announce("Fixed in 3fa9c21."), announce("Fixed:\n```go\nx++\n```"), announce("I changed parser/lex.go."), announce("See main.py"),
			announce("All 42 tests pass."), announce("12/12 passing."), announce("Added 3 new unit tests."), announce("42个测试全部通过"),
		},
		deliver.RuleEmpty:       {chat(" \n")},
		deliver.RuleInternal:    {{Kind: "progress", Text: "Still going."}},
		deliver.RuleOncePerTurn: {{Kind: deliver.Question, Text: "And another thing?", Spoken: 1}},
		deliver.RuleRepeat:      {{Kind: deliver.Failure, Text: "CI  is down.", Previous: "ci is down."}},
	}
	for want, drafts := range tests {
		for _, d := range drafts {
			var got deliver.Rule
			if o := deliver.Object(d); o != nil {
				got = o.Rule
			}
			if got != want {
				t.Errorf("%.60q: got %q, want %q", d.Text, got, want)
			}
		}
	}
}

func TestQuietUntil(t *testing.T) {
	now := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	sent := []time.Time{now.Add(-time.Hour)}
	for i := range 9 {
		sent = append(sent, now.Add(-time.Duration(i)*time.Minute))
	}
	if got := deliver.QuietUntil(sent, now); !got.IsZero() {
		t.Errorf("nine in the hour are quiet until %v", got)
	}
	if got := deliver.QuietUntil(append(sent, now), now); !got.Equal(now.Add(52 * time.Minute)) {
		t.Errorf("ten in the hour are quiet until %v", got)
	}
}

func TestCourtesy(t *testing.T) {
	for text, want := range map[string]bool{
		"@tern thanks!": true, "Thank you @tern, that helped": true, "@tern 👍": true, "@tern谢谢": true, "LGTM": true, "@tern ok": true,
		"@tern deploy it, thanks": false, "@tern thanks, can you deploy it?": false, "@tern type the config": false, "@tern ok deploy it": false,
		"@tern fix it": false, "@sanity fix": false, "@tern": true, "@tern 修一下": false, "@tern修一下 谢谢": false,
	} {
		if got := deliver.Courtesy(text); got != want {
			t.Errorf("Courtesy(%q) = %v", text, got)
		}
	}
}

func TestBareCourtesy(t *testing.T) {
	for text, want := range map[string]bool{
		"LGTM": true, "Looks good to me, thank you @tern! 🎉": true, "Nice work": true, "@tern 谢谢，辛苦了": true, "ok": true,
		"LGTM. Rename the flag first.": false, "Thanks, use tabs": false, "好的，改成三次": false, "all": false, "Thanks?": false,
	} {
		if got := deliver.BareCourtesy(text); got != want {
			t.Errorf("BareCourtesy(%q) = %v", text, got)
		}
	}
}

func TestLeak(t *testing.T) {
	names := []string{"Mira", "https://chat.example/t/1", "", "王小明"}
	said := []string{"Globex will cancel their contract unless the export works by Friday", "大客户说导出再不修好就要在周五之前取消合同"}
	for text, want := range map[string]bool{
		"Fix the export, which drops its last row.": false, "An admiral's mirage.": false, "修复导出丢失最后一行的问题": false,
		"Reported by mira.": true, "See https://chat.example/t/1": true, "由王小明报告": true,
		"Why: Globex will cancel their contract, unless the export works.": true, "原因：导出再不修好就要在周五之前取消合同": true,
	} {
		if got := deliver.Leak(text, names, said) != nil; got != want {
			t.Errorf("Leak(%q) = %v", text, got)
		}
	}
}

func TestFirstSentence(t *testing.T) {
	for text, want := range map[string]string{
		"Fixed in 1.2. Upgrade.": "Fixed in 1.2.", "已修复。请升级。": "已修复。", "one\ntwo": "one", "": "",
		"Some flags, e.g. `-v`, do that. Try it.": "Some flags, e.g. `-v`, do that.", "**Already fixed.** See above.": "**Already fixed.**",
		"## Result\n\n1. It is fixed.\n2. Upgrade.": "It is fixed.", "Why:\nit is intended. Sorry.": "Why: it is intended.", "# Intended": "# Intended",
	} {
		if got := deliver.FirstSentence(text); got != want {
			t.Errorf("FirstSentence(%q) = %q", text, got)
		}
	}
}

// The rules take plain values, so any agent can ask before it speaks.
func ExampleObject() {
	o := deliver.Object(deliver.Draft{Kind: deliver.Result, Chat: true, Announces: true, Text: "Done, and all 214 tests pass."})
	fmt.Println(o.Rule, "-", o.Reason)
	// Output: announcement is plain - The announcement holds a test count. That belongs in the pull request's body.
}
