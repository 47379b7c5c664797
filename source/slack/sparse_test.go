package slack_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/superagent/superagent/source/slack"
	"github.com/superagent/superagent/source/slack/slacktest"
)

func TestStopInADirectChatReachesItsEarlierThreads(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	write := func(text string) message { return w.Post(message{Channel: direct, User: mira, Text: text}) }
	stop := w.start()
	inChannel := w.await(w.say(tern + " work in a channel"))
	request := write("fix it")
	w.await(request)
	if also := w.await(w.Post(reply(request, "stop"))).Also; len(also) > 0 {
		t.Errorf("a stop in a thread also stops %q", also)
	}
	if also := w.await(w.say(tern + " stop")).Also; !slices.Equal(also, []string{inChannel.Thread.ID}) {
		t.Errorf("a stop in a channel may be for %q", also)
	}
	stop()
	missed := write("stop")
	write("do this instead")
	w.start()
	if also := w.await(missed).Also; !slices.Equal(also, []string{slack.ThreadID(direct, request.TS)}) {
		t.Errorf("the stop is for %q", also)
	}
}

func TestCatchUpReadsKnownChatsWhenNoneMayBeListed(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.Inject(slacktest.Fault{Method: "users.conversations", Error: "missing_scope"})
	stop := w.start()
	w.await(w.Post(message{Channel: direct, User: mira, Text: "hello"}))
	stop()
	w.say("in dev")
	w.Post(message{Channel: direct, User: mira, Text: "in private"})
	w.start()
	w.expect("hello", "in dev", "in private")
}

func TestABotTokenNeedsNoBotID(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"ok": true, "user_id": "U0TERN"}`)
	}))
	defer server.Close()
	for token, want := range map[string]bool{"xoxb-1": true, "xoxp-1": false} {
		client := must(slack.NewClient(slack.ClientConfig{BaseURL: server.URL, BotToken: token, HTTPClient: server.Client()}))
		if _, err := client.Self(t.Context()); (err == nil) != want {
			t.Errorf("%s: %v", token, err)
		}
	}
}
