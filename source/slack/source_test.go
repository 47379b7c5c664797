package slack_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/slack"
	"github.com/superagent/superagent/source/slack/slacktest"
	"github.com/superagent/superagent/source/sourcetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	sourcetest.Run(t, func(t *testing.T) sourcetest.Harness {
		w, sent := newWorkspace(t, slacktest.Config{}), map[string]message{}
		return sourcetest.Harness{
			New:          func() source.Source { return w.source() },
			Emit:         func(text string) { sent[text] = w.say(tern + " " + text) },
			Redeliver:    func(text string) { w.Deliver(sent[text], "message", 1) },
			Acknowledged: func(text string) bool { return w.Acks(sent[text]) > 0 },
		}
	})
}

func TestTriggers(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.start()
	root := w.say(tern + " ask <@" + guest + "> in <#" + random + ">\nsoon")
	w.await(root)
	answer := w.Post(message{Channel: dev, User: guest, ThreadTS: root.TS, Text: "here"})
	url := w.URL() + "/archives/" + dev + "/p"
	want := source.Trigger{
		ID: dev + "/" + answer.TS, Kind: source.Message, Actor: source.Actor{ID: guest, Kind: source.Person, Name: "guest"}, Scope: dev, Text: "here", Ref: answer.TS,
		URL: url + strings.Replace(answer.TS, ".", "", 1) + "?thread_ts=" + root.TS + "&cid=" + dev,
		Thread: source.Thread{
			ID: dev + "/" + root.TS, Title: "@tern ask @guest in #random", URL: url + strings.Replace(root.TS, ".", "", 1), Author: mira, Repository: "acme/kiln", Chat: dev,
		},
	}
	got := w.await(answer)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(time.Time{})); diff != "" || slacktest.Timestamp(got.Time) != answer.TS {
		t.Errorf("at %v: %s", got.Time, diff)
	}
	for want, m := range map[string]message{
		"person Mira member=true C0DEV addressed=true echo=":         {Channel: dev, User: mira, Text: tern},
		"person Mira member=false other_chats addressed=false echo=": {Channel: random, User: mira, Text: "<!channel> hi"},
		"person Mira member=false direct addressed=true echo=":       {Channel: direct, User: mira, Text: "hi"},
		"bot helper member=false C0DEV addressed=true echo=":         {Channel: dev, User: helper, BotID: "B0HELPER", Text: tern, Metadata: `{"event_type":"superagent_delivery","event_payload":{"key":"K"}}`},
		"bot  member=false C0DEV addressed=false echo=":              {Channel: dev, BotID: "B0HOOK", Subtype: "bot_message", Text: "alert"},
		"agent tern member=false C0DEV addressed=false echo=K":       {Channel: dev, User: slacktest.BotUserID, BotID: slacktest.BotID, Text: "done", Metadata: `{"event_type":"superagent_delivery","event_payload":{"key":"K"}}`},
	} {
		g := w.await(w.Post(m))
		if got := fmt.Sprintf("%s %s member=%v %s addressed=%v echo=%s", g.Actor.Kind, g.Actor.Name, g.Actor.Member, g.Scope, g.Addressed, g.Echo); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFailedNameLookupLosesNothing(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.Inject(slacktest.Fault{Method: "users.info", RetryAfter: 30})
	w.start()
	if got := w.await(w.say("hi <@" + guest + ">")); got.Text != "hi @"+guest || !got.Actor.Member {
		t.Errorf("got %+v", got)
	}
	if w.await(w.Post(message{Channel: dev, User: guest, Text: "hi"})).Actor.Member || w.Calls("users.info") != 1 {
		t.Errorf("an outsider is a member, or the limit was ignored: %d calls", w.Calls("users.info"))
	}
}

func TestCase33_CopiesAreOneTrigger(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.start()
	first, second := w.Record(message{Channel: dev, User: mira, Text: tern + " one"}), w.Record(message{Channel: dev, User: mira, Text: tern + " two"})
	w.Deliver(first, "app_mention", 0)
	w.Deliver(first, "message", 0)
	w.Deliver(first, "message", 1)
	w.Deliver(second, "app_mention", 2)
	if w.expect("@tern one", "@tern two"); w.Acks(first) != 3 || w.Acks(second) != 1 {
		t.Errorf("%d and %d acks", w.Acks(first), w.Acks(second))
	}
}

func TestCase28_FailedStoreIsNotAcknowledged(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.start()
	w.Fail(func(source.Batch) error { return errors.New("disk full") })
	m := w.say(tern + " fix it")
	if w.expect(); w.Acks(m) != 0 || w.Parts()["catch-up"] == nil {
		t.Fatalf("%d acks, health %v", w.Acks(m), w.Parts())
	}
	w.Fail(nil)
	w.await(m) // with no retry from Slack
	w.until("health", func() bool { return w.Parts()["catch-up"] == nil })
}

func TestCase32_SilentConnection(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{PingEvery: 20 * time.Millisecond})
	w.silence = 2 * time.Second // far above any pause of a busy machine
	w.start()
	w.Silence()
	m := w.say(tern + " anyone there?")
	w.until("the report of silence", w.wentSilent.Load)
	w.await(m)
	w.until("a healthy connection", func() bool { return w.Parts()["connection"] == nil })
}

func TestReconnectCatchesUp(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.start()
	for _, cut := range []func(){w.Refresh, w.Drop} {
		lost := w.Record(message{Channel: direct, User: mira, Text: "lost"})
		cut()
		if w.await(lost); w.Parts()["connection"] != nil {
			t.Errorf("a quick reconnect shows as %v", w.Parts())
		}
	}
}

func TestMalformedEnvelopesBlockNothing(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.start()
	for _, payload := range []string{
		`null`, `7`, `{"type":"event_callback"}`, `{"type":"event_callback","event":null}`, `{"type":"event_callback","event":{"type":"news"}}`,
		`{"type":"event_callback","event":{"type":"message","channel":"C0DEV","user":"U0MIRA","ts":17}}`,
		`{"type":"event_callback","event":{"type":"message","channel":"C0DEV","subtype":"message_changed"}}`,
	} {
		w.SendRaw(`{"type":"events_api","envelope_id":"e","payload":` + payload + `}`)
	}
	for _, frame := range []string{`{`, `not json`, `[]`, `{"type":"news"}`} {
		w.SendRaw(frame)
	}
	odd := message{Channel: dev, User: mira, Blocks: `[{"type":"section","text":{"type":"mrkdwn","text":"odd"},"accessory":{"type":"dial"}},{"type":"input","element":{"type":"dial"}}]`}
	w.Post(odd)
	w.expect("odd")
	lost := w.Record(odd)
	w.Drop()
	w.await(lost)
}

func TestEditCountsOnlyWhenItAddsTheMention(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	old := w.Record(message{Channel: dev, User: mira, Text: tern + " from before the first run", TS: ago(time.Hour)})
	stop := w.start()
	w.Edit(old, tern+" from before the first start")
	w.Edit(w.say(tern+" fix a bug"), tern+" fix the bug")
	w.Edit(w.Post(message{Channel: direct, User: mira, Text: "hi"}), tern+" hi")
	m := w.say("look")
	for _, text := range []string{"look `" + tern + "`", tern + " look", "look", tern + " look again"} {
		w.Edit(m, text)
	}
	want := []string{"@tern fix a bug", "hi", "look", "@tern look"}
	if w.expect(want...); w.Triggers()[3].Kind != source.Edited {
		t.Errorf("got %+v", w.Triggers()[3])
	}
	later := w.say("later")
	w.await(later)
	stop()
	w.Edit(later, tern+" later")
	w.start()
	w.expect(append(want, "later", "@tern later")...)
}

// startAt stores a position as if the Source had stopped that long ago.
func (w *workspace) startAt(d time.Duration) {
	position := fmt.Sprintf(`{"start":%q,"since":%q}`, ago(1000*time.Hour), ago(d))
	if err := w.Put(w.t.Context(), source.Batch{Position: position}); err != nil {
		w.t.Fatal(err)
	}
}

func TestCatchUpFindsReplies(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	ancient := w.Record(message{Channel: dev, User: mira, Text: "ancient", TS: ago(500 * time.Hour)})
	recent := w.Record(message{Channel: dev, User: mira, Text: "recent", TS: ago(5 * time.Hour)})
	stop := w.start()
	w.await(w.Post(reply(ancient, tern+" take this")))
	stop()
	w.Record(reply(ancient, "1"))
	w.say("2")
	for _, text := range []string{"3", "4", "5"} {
		w.Record(reply(recent, text))
	}
	w.Record(message{Channel: direct, User: mira, Text: "6"})
	w.Inject(slacktest.Fault{Method: "conversations.replies", RetryAfter: 1, Times: 1})
	w.start()
	w.expect("@tern take this", "1", "2", "3", "4", "5", "6")
}

func TestPositionNeverPassesTheUnseen(t *testing.T) {
	for _, fault := range []slacktest.Fault{
		{Method: "conversations.history", Channel: random, Error: "not_in_channel"},
		{Method: "conversations.replies", Channel: random},
		{Method: "users.conversations"},
	} {
		t.Run(fault.Method, func(t *testing.T) {
			w := newWorkspace(t, slacktest.Config{})
			w.startAt(2 * time.Hour)
			root := w.Record(message{Channel: random, User: mira, Text: "root", TS: ago(3 * time.Hour)})
			w.Record(message{Channel: random, User: mira, ThreadTS: root.TS, Text: "hidden", TS: ago(time.Hour)})
			w.Record(message{Channel: dev, User: mira, Text: "plain", TS: ago(time.Hour)})
			w.Inject(fault)
			stop := w.start()
			w.say("live")
			w.expect("plain", "live")
			w.until("a problem", func() bool { return errors.Join(w.Parts()["chat "+random], w.Parts()["catch-up"]) != nil })
			stop()
			w.Heal()
			w.start()
			w.expect("plain", "live", "hidden")
		})
	}
}

func TestVanishedChatIsNoProblem(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.Inject(slacktest.Fault{Method: "conversations.history", Channel: direct, Error: "channel_not_found"})
	if w.start(); strings.Contains(w.Position(), direct) {
		t.Errorf("the position waits for it: %s", w.Position())
	}
}

func TestStopDoesNotOvertakeItsRequest(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	w.startAt(time.Hour)
	request := w.say(tern + " delete it")
	w.Inject(slacktest.Fault{Method: "conversations.history"})
	w.start()
	if !w.await(w.Post(reply(request, tern+" stop"))).IsStop() {
		t.Error("it is no stop")
	}
	w.expect("@tern delete it", "@tern stop")
	w.Heal()
	w.until("recovery", func() bool { return w.Parts()["chat "+dev] == nil })
}

func TestRefusedTokensEndRunWithAFix(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	for want, client := range map[string]*slack.Client{"xapp-": w.client("xapp-wrong", slacktest.BotToken), "xoxb-": w.client(slacktest.AppToken, "xoxb-wrong")} {
		err := must(slack.NewSource(slack.Config{Client: client})).Run(t.Context(), "", &w.Sink)
		if text := source.Explain(err); !source.IsPermanent(err) || !strings.Contains(text, want) || strings.Contains(text, "wrong") {
			t.Errorf("got %s", text)
		}
		if _, problems := client.Check(t.Context()); len(problems) != 1 || source.Explain(problems[0]) != source.Explain(err) {
			t.Errorf("Check found %v", problems)
		}
	}
}

func TestPast(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	old := w.Record(message{Channel: dev, User: mira, Text: "old", TS: ago(2 * time.Hour)})
	w.Record(message{Channel: direct, User: mira, Text: "one"})
	w.Record(reply(old, "two"))
	for since, want := range map[time.Time][]string{time.Now().Add(-time.Hour): {"one", "two"}, {}: {"old", "one", "two"}} {
		if got := must(w.source().Past(t.Context(), since)); !slices.EqualFunc(got, want, func(t source.Trigger, text string) bool { return t.Text == text }) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestAReleasedPositionIsRead(t *testing.T) {
	w := newWorkspace(t, slacktest.Config{})
	ancient := w.Record(message{Channel: dev, User: mira, Text: "ancient", TS: ago(500 * time.Hour)})
	w.Record(message{Channel: dev, User: mira, Text: "stored before", TS: ago(3 * time.Hour)})
	w.Record(message{Channel: random, User: mira, Text: "behind", TS: ago(3 * time.Hour)})
	w.Record(reply(ancient, "followed"))
	stored := fmt.Sprintf(`{"start":%q,"since":%q,"behind":{%q:%q},"threads":{%q:%q}}`,
		ago(1000*time.Hour), ago(time.Hour), random, ago(4*time.Hour), slack.ThreadID(dev, ancient.TS), ancient.TS)
	if err := w.Put(t.Context(), source.Batch{Position: stored}); err != nil {
		t.Fatal(err)
	}
	w.start()
	w.expect("followed", "behind")
}
