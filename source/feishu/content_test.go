package feishu

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/superagent/superagent/source"
)

var (
	tern        = Bot{ID: "ou_tern", Name: "Tern Bot", AppID: "cli_tern"}
	mentionTern = []mention{{Key: "@_user_1", ID: "ou_tern", Name: "Tern Bot"}}
)

func readContent(kind, content string, mentions ...mention) (string, bool) {
	m := message{ID: "om_1", Type: kind, Mentions: mentions}
	m.Body.Content = content
	return read(m, tern)
}

func expect(t *testing.T, kind, content string, mentions []mention, want string, addressed bool) {
	t.Helper()
	if got, to := readContent(kind, content, mentions...); got != want || to != addressed {
		t.Errorf("%s\n got %q, addressed %v\nwant %q, addressed %v", content, got, to, want, addressed)
	}
}

func markdownPost(markdown string) string {
	quoted, _ := json.Marshal(markdown)
	return `{"content":[[{"tag":"text","text":"older form"}]],"content_v2":[[{"tag":"md","text":` + string(quoted) + `}]]}`
}

func TestCase13_NoHiddenText(t *testing.T) {
	markdown := "Fix <!-- HIDDEN -->this\U000E0041 [page](https://example.com/a \"HIDDEN\") ![HIDDEN](img_1) <b title=\"HIDDEN\">now</b>\n\n" +
		"<!--\nHIDDEN\n-->\n\n[x]: https://example.com \"HIDDEN\"\n\n```go\nif a<b {} // <!-- kept -->\n```"
	expect(t, "post", markdownPost(markdown), nil, "Fix this page (https://example.com/a) [image: feishu:om_1/img_1] now\n```go\nif a<b {} // <!-- kept -->\n```", false)
	expect(t, "post", `{"content":[[{"tag":"a","text":"a","href":"https://example.com HIDDEN"},{"tag":"a","text":"b","href":"HIDDEN"}]]}`, nil, "a (https://example.com)b", false)
	expect(t, "text", `{"text":"if a<b {}\udb40\udc41\u202e"}`, nil, "if a<b {}", false)
}

func TestCase29_MentionInRichText(t *testing.T) {
	for _, id := range []string{"@_user_1", "ou_tern"} {
		post := `{"title":"Crash","content":[[{"tag":"at","user_id":"` + id + `"},{"tag":"text","text":"fix it"}],[{"tag":"img","image_key":"k"}]]}`
		var mentions []mention
		if id == "@_user_1" {
			mentions = mentionTern
		}
		for _, content := range []string{post, `{"zh_cn":` + post + `}`, `{"ja_jp":` + post + `}`} {
			expect(t, "post", content, mentions, "Crash\n@Tern-Bot fix it\n[image]", true)
		}
	}
	expect(t, "post", markdownPost(`<at user_id="ou_tern">Tern Bot</at> fix **it**`), nil, "@Tern-Bot fix it", true)
	expect(t, "post", markdownPost("@_user_1 fix\n1. a\n2. `b`"), mentionTern, "@Tern-Bot fix\n1. a\n2. `b`", true)
}

func TestCase30_Placeholders(t *testing.T) {
	mentions := []mention{{Key: "@_user_1", ID: "ou_a", Name: "Mira"}, {Key: "@_user_10", ID: "ou_b", Name: "Oskar"}}
	expect(t, "text", `{"text":"@_user_1 ask @_user_10 about it"}`, mentions, "@Mira ask @Oskar about it", false)
	expect(t, "text", `{"text":"@_user_1 and @_user_11"}`, mentions, "@Mira and @_user_11", false)
}

func TestCase31_MentionOfAll(t *testing.T) {
	expect(t, "text", `{"text":"@_all lunch"}`, []mention{{Key: "@_all", Name: "所有人"}}, "@all lunch", false)
	expect(t, "text", `{"text":"@_all lunch"}`, nil, "@all lunch", false)
}

func TestRead(t *testing.T) {
	expect(t, "text", `{"text":"@Tern-Bot <at user_id=\"ou_tern\"></at>"}`, nil, `@Tern-Bot <at user_id="ou_tern"></at>`, false)
	expect(t, "text", `{"text":"@_user_1 hi"}`, []mention{{Key: "@_user_1", ID: "cli_tern"}}, "@Tern-Bot hi", true)
	expect(t, "text", `{"text":"so\n/Superagent fix it"}`, nil, "so\n/Superagent fix it", true)
	expect(t, "text", `{"text":"/superagent/main.go"}`, nil, "/superagent/main.go", false)
	expect(t, "post", `{"content":[[{"tag":"code_block","language":"SH","text":"/superagent x"}]]}`, nil, "```sh\n/superagent x\n```", false)
	expect(t, "interactive", `{"title":"Alert","elements":[[{"tag":"text","text":"CPU"}]]}`, nil, "Alert\nCPU", false)
	expect(t, "file", `{"file_key":"k","file_name":"a.log"}`, nil, "[file: a.log feishu:om_1]", false)
	expect(t, "share_chat", `{"chat_id":"oc_1"}`, nil, "[share chat]", false)
	expect(t, "text", `{`, nil, "[text message with no readable text]", false)
}

func TestStopSurvivesAnySpacing(t *testing.T) {
	for _, words := range []string{"@_user_1 stop", "@_user_1停止", "@_user_1，停止", "stop@_user_1"} {
		text, addressed := readContent("text", `{"text":"`+words+`"}`, mentionTern...)
		if !(source.Trigger{Text: text, Addressed: addressed}).IsStop() {
			t.Errorf("%q is no stop", text)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("text", `{"text":"@_user_1 ask @_user_10 @_all"}`)
	f.Add("post", `{"en_us":{"title":"T","content":[[{"tag":"at","user_id":"@_user_1"},{"tag":"a","href":"https://a.b"}]]}}`)
	f.Add("md", "- <at id=ou_x>x</at> [a](b \"c\")\n> `d`\n\n<div>\n\n```\ne")
	f.Add("file", `{"event":{"sender":{"sender_id":{}},"message":{"message_id":"1","create_time":"2","mentions":[{"id":null}]}}}`)
	f.Fuzz(func(t *testing.T, kind, content string) {
		_, _ = decodeEvent([]byte(content))
		if kind == "md" {
			kind, content = "post", markdownPost(content)
		}
		text, addressed := readContent(kind, content, mention{Key: "@_user_1", ID: "ou_mira", Name: "Mira"})
		if !utf8.ValidString(text) || text != source.Visible(text) || len(text) > source.MaxText {
			t.Errorf("the text is %q", text)
		}
		if addressed && !strings.Contains(text, "@Tern-Bot") && !commandPattern.MatchString(text) {
			t.Errorf("%q addresses the agent invisibly", text)
		}
	})
}
