package slack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/slack"
	"github.com/superagent/superagent/source/slack/slacktest"
)

type fixture struct {
	*slacktest.Server
	*Channel
	root slacktest.Message
	m    deliver.Message
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	f := fixture{Server: slacktest.Start(slacktest.Config{PageSize: 2})}
	t.Cleanup(f.Close)
	f.AddChannel(slacktest.Channel{ID: "C0DEV", Members: []string{slacktest.BotUserID}})
	f.root = f.Post(slacktest.Message{Channel: "C0DEV", User: "U0MIRA", Text: "help"})
	f.m = deliver.Message{Key: "KEY1", Kind: deliver.Result, Thread: source.Thread{ID: slack.ThreadID("C0DEV", f.root.TS)}, Text: "**Done** <!here>", Link: "https://git.example/pull/1"}
	client, err := slack.NewClient(slack.ClientConfig{BaseURL: f.URL(), BotToken: slacktest.BotToken, Unpaced: true})
	if err == nil {
		f.Channel, err = NewChannel(Config{Client: client, Settle: time.Millisecond})
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestReplyIsInertAndInTheThread(t *testing.T) {
	f := newFixture(t)
	f.Inject(slacktest.Fault{Method: "chat.postMessage", RetryAfter: 1, Times: 1})
	receipt, err := f.Send(t.Context(), f.m)
	got := f.Replies(f.root)
	if err != nil || len(got) != 1 || got[0].Text != "*Done* &lt;!here&gt;\n<https://git.example/pull/1>" || got[0].Unfurls || receipt.Ref != got[0].TS {
		t.Fatalf("got %+v, %+v, %v", got, receipt, err)
	}
	if found, ok, err := f.Find(t.Context(), f.m); !ok || err != nil || found != receipt {
		t.Errorf("found %+v, %v, %v", found, ok, err)
	}
}

// The loop is the engine's: look first after an unclear failure.
func TestCase15_SentExactlyOnce(t *testing.T) {
	for _, fault := range []slacktest.Fault{
		{Method: "chat.postMessage"}, {Method: "chat.postMessage", Applied: true}, {Method: "chat.postMessage", Applied: true, Error: "fatal_error"},
		{Method: "files.getUploadURLExternal", Applied: true}, {Method: "files.completeUploadExternal"}, {Method: "files.completeUploadExternal", Applied: true},
	} {
		t.Run(fmt.Sprint(fault.Method, fault.Applied, fault.Error), func(t *testing.T) {
			f := newFixture(t)
			if fault.Times = 1; strings.HasPrefix(fault.Method, "files") {
				f.m.Attachment = &deliver.Attachment{Name: "answer.md", Text: "at length"}
			}
			f.Inject(fault)
			forged := slacktest.Message{Channel: "C0DEV", ThreadTS: f.root.TS, User: "U0OTHER", BotID: "B0OTHER", Metadata: `{"event_type":"superagent_delivery","event_payload":{"key":"KEY1"}}`}
			f.Post(forged)
			forged.Metadata, forged.Files = "", []slacktest.File{{Name: "answer-KEY1.md"}}
			f.Post(forged)
			_, err := f.Send(t.Context(), f.m)
			if err == nil {
				t.Fatal("the fault went unnoticed")
			}
			found := false
			if _, known := source.FaultOf(err); !known {
				if _, found, err = f.Find(t.Context(), f.m); err != nil {
					t.Fatal(err)
				}
			}
			if !found {
				_, err = f.Send(t.Context(), f.m)
			}
			got := f.Replies(f.root)
			if err != nil || len(got) != 1 || !strings.HasPrefix(got[0].Text, "*Done*") || f.m.Attachment != nil && got[0].Files[0].Content != "at length" {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestLongTextIsOneFile(t *testing.T) {
	f := newFixture(t)
	f.m.Text = strings.Repeat("x", maxText+1)
	_, err := f.Send(t.Context(), f.m)
	if got := f.Replies(f.root); err != nil || len(got) != 1 || got[0].Files[0].Content != f.m.Text || got[0].Text != "<"+f.m.Link+">" {
		t.Errorf("%d replies, %v", len(got), err)
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	f := newFixture(t)
	f.AddChannel(slacktest.Channel{ID: "C0DEV"})
	if _, err := f.Send(t.Context(), f.m); !source.IsPermanent(err) || !strings.Contains(source.Explain(err), "/invite") {
		t.Errorf("got %v", err)
	}
	f.Inject(slacktest.Fault{Method: "chat.postMessage", RetryAfter: 600})
	for range 2 {
		_, err := f.Send(t.Context(), f.m)
		if fault, _ := source.FaultOf(err); fault.Permanent || fault.RetryAfter == 0 || f.Calls("chat.postMessage") != 2 {
			t.Errorf("got %+v after %d calls", fault, f.Calls("chat.postMessage"))
		}
	}
}

func TestReactionsMayBeRepeated(t *testing.T) {
	f := newFixture(t)
	for _, kind := range []deliver.Kind{deliver.Seen, deliver.Seen, deliver.Done} {
		if err := f.React(t.Context(), deliver.Message{Kind: kind, Thread: f.m.Thread, ReplyTo: f.root.TS}); err != nil {
			t.Fatal(err)
		}
	}
	if got := f.Reactions(f.root); !slices.Equal(got, []string{"eyes", "white_check_mark"}) {
		t.Errorf("got %v", got)
	}
}

// agreeable answers every call in memory.
type agreeable struct{}

func (agreeable) RoundTrip(*http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	fmt.Fprint(w, `{"ok":true,"user_id":"U0TERN","bot_id":"B0TERN","ts":"1.000001"}`)
	return w.Result(), nil
}

func TestPostsArePacedPerChannel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, err := slack.NewClient(slack.ClientConfig{BaseURL: "http://slack.invalid", BotToken: "xoxb-1", HTTPClient: &http.Client{Transport: agreeable{}}})
		if err != nil {
			t.Fatal(err)
		}
		channel, start := &Channel{client: client}, time.Now()
		for _, chat := range []string{"C1", "C2", "C1", "C2", "C1"} {
			if _, err := channel.Send(t.Context(), deliver.Message{Text: "hi", Thread: source.Thread{ID: slack.ThreadID(chat, "1.000000")}}); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start); took != 2*time.Second {
			t.Errorf("it took %v", took)
		}
	})
}

var conversions = map[string]string{
	"# Title\n\n**bold** *it* ~~no~~ snake_case a\\*b":     "*Title*\n\n*bold* _it_ ~no~ snake_case a*b",
	"- a\n  - b\n\n3. c\n4. d\n\n> e\n> f":                 "• a\n    • b\n\n3. c\n4. d\n\n&gt; e\n&gt; f",
	"`a<b` &amp;\n```go\nif a<b && c {}\n```":              "`a&lt;b` &amp;\n\n```\nif a&lt;b &amp;&amp; c {}\n```",
	"<@U1> <!channel> &lt;!here&gt; @here a@b.example":     "&lt;@\u200bU1&gt; &lt;!channel&gt; &lt;!here&gt; @\u200bhere a@b.example",
	"[docs](https://a.example/?a=1&b=|) https://b.example": "<https://a.example/?a=1&amp;b=%7C|docs> <https://b.example>",
	"[x](!channel) [y](@U1) ![cat](https://a.example/c)":   "x (!channel) y (@\u200bU1) <https://a.example/c|cat>",
}

func TestMrkdwn(t *testing.T) {
	for in, want := range conversions {
		if got := mrkdwn(in, true); got != want {
			t.Errorf("%q:\n got %q\nwant %q", in, got, want)
		}
	}
	if got := mrkdwn("[docs](https://a.example) https://b.example", false); got != "docs (`https://a.example`) `https://b.example`" {
		t.Errorf("beside a file: %q", got)
	}
}

func FuzzMrkdwn(f *testing.F) {
	for in := range conversions {
		f.Add(in)
	}
	webLink := regexp.MustCompile(`(?i)<https?://[^<>]*>`)
	f.Fuzz(func(t *testing.T, in string) {
		if got := mrkdwn(in, true); strings.ContainsAny(webLink.ReplaceAllString(got, ""), "<>") {
			t.Errorf("%q holds live markup", got)
		}
	})
}

func TestCase106_ChannelWithoutThreads(t *testing.T) {
	f := newFixture(t)
	f.AddChannel(slacktest.Channel{ID: "C0DEV", Members: []string{slacktest.BotUserID}, NoThreads: true})
	f.m.Asker = "U0MIRA"
	receipt, err := f.Send(t.Context(), f.m)
	got := f.Messages("C0DEV")
	if err != nil || len(got) != 2 || got[1].ThreadTS != "" || !strings.HasPrefix(got[1].Text, "<@U0MIRA> *Done*") {
		t.Fatalf("got %+v, %v", got, err)
	}
	if found, ok, err := f.Find(t.Context(), f.m); !ok || err != nil || found.Ref != receipt.Ref {
		t.Errorf("found %+v, %v, %v", found, ok, err)
	}
}
