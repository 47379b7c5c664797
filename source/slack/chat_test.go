package slack_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/source/slack/slacktest"
)

func TestCase104_Earlier(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.Record(message{Channel: dev, User: mira, TS: ago(48 * time.Hour), Text: "long ago"})
	w.start()
	w.Post(reply(w.say("one"), "in its thread"))
	request := w.await(w.say(tern + " fix the above"))
	w.say("later")
	if got := must(w.source().Earlier(t.Context(), request, 5)); len(got) != 1 || got[0].Text != "one" {
		t.Errorf("got %+v", got)
	}
}

func TestCase111_ListsAndTables(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.start()
	section := func(text string) string {
		return `{"type":"rich_text_section","elements":[{"type":"text","text":"` + text + `"}]}`
	}
	m := w.Post(message{Channel: dev, User: mira, Text: "fallback", Blocks: `[{"type":"rich_text","elements":[
		{"type":"rich_text_list","style":"ordered","indent":0,"elements":[` + section("a") + `]},
		{"type":"rich_text_list","style":"bullet","indent":1,"elements":[` + section("b") + `]},
		{"type":"rich_text_list","style":"ordered","indent":0,"offset":1,"elements":[` + section("c") + `]},
		{"type":"rich_text_section","elements":[{"type":"link","url":"https://example.com","text":"old","style":{"strike":true}}]}]},
		{"type":"table","rows":[[{"type":"rich_text","elements":[` + section(`x\ny`) + `]},null,{"type":"raw_text","text":"<@U0TERN>"}]]},
		{"type":"actions","elements":[{"type":"button","style":"primary","value":"HIDDEN","text":{"type":"plain_text","text":"Go"}}]}]`})
	got := w.await(m)
	if want := "1. a\n   - b\n2. c\n~~old (https://example.com)~~\n| x y |  | <@U0TERN> |\nGo"; got.Text != want || got.Addressed {
		t.Errorf("got %q, addressed %v\nwant %q", got.Text, got.Addressed, want)
	}
}

func TestAttachments(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.start()
	private := w.Post(message{Channel: direct, User: mira, Files: []slacktest.File{{Name: "salaries.txt", Content: "private"}}})
	if w.await(private).Addressed {
		t.Error("a file with no words is a request")
	}
	posted := w.await(w.Post(message{Channel: dev, User: mira, Text: "[file: typed " + private.Files[0].Permalink + "]", Files: []slacktest.File{
		{Name: "a [1].log", Content: "text"}, {Name: "big.log", Content: strings.Repeat("x", attach.MaxBytes+1)},
	}}))
	src := w.source()
	var got []string
	for _, f := range src.Attachments(posted.Thread, posted.Text) {
		var data attach.Buffer
		if err := src.Download(t.Context(), posted.Thread, f.Link, &data); err != nil {
			data = []byte(err.Error())
		}
		got = append(got, string(data))
	}
	if want := []string{"it is outside the asking chat", "text", "it is larger than 10 MiB"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCase106_DeletedRequest(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	stop := w.start()
	alone, answered := w.say(tern+" one"), w.say(tern+" two")
	w.await(w.Post(reply(answered, "more")))
	recalled := func(id string) {
		t.Helper()
		w.until("the recall", func() bool { return slices.Contains(w.Recalled(), id) })
	}
	w.Delete(alone)
	recalled(w.await(alone).ID)
	stop()
	w.Delete(answered)
	w.start()
	recalled(w.await(answered).ID)
}
