package feishu_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu/feishutest"
	"github.com/superagent/superagent/source/sourcetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	sourcetest.Run(t, func(t *testing.T) sourcetest.Harness {
		w := newWorld(t, feishutest.Config{PageSize: 2})
		root, said := w.dev.Say(w.oskar, text("A topic")), map[string]*feishutest.Message{}
		return sourcetest.Harness{
			New: func() source.Source {
				w.Disconnect() // or the server may give an event to the last Source's connection
				return w.source()
			},
			Emit: func(word string) {
				if tick(); len(said)%2 == 0 {
					said[word] = w.dev.Say(w.mira, text(word))
				} else {
					said[word] = root.Reply(w.mira, text(word))
				}
				tick()
			},
			Redeliver:    func(word string) { said[word].Redeliver() },
			Acknowledged: func(word string) bool { return slices.Contains(said[word].Acks(), http.StatusOK) },
		}
	})
}

func TestEventsAndHistoryMakeTheSameTriggers(t *testing.T) {
	w := newWorld(t, feishutest.Config{BotName: "Tern Bot", PageSize: 3})
	guest, alerts := w.User("Guest", ""), w.OtherBot("Alerts")
	lobby, direct := w.Group("lobby", guest, w.mira), w.Direct(w.mira)
	stop := w.start()
	w.trigger(direct.Say(w.mira, text("hello"))) // Feishu lists no direct chats
	before := w.sink.Position()

	root := w.dev.Say(w.mira, text("@Tern Bot fix it\nplease", w.bot))
	tree := w.dev.Say(alerts, text("Down"))
	mira := source.Actor{ID: w.mira.ID, Name: "Mira K", Kind: source.Person, Member: true}
	oskar := source.Actor{ID: w.oskar.ID, Name: "Oskar", Kind: source.Person, Member: true}
	inDev := func(root *feishutest.Message, title string) source.Thread {
		return source.Thread{ID: root.ID, Chat: w.dev.ID, Repository: "acme/kiln", Title: title, Author: root.From.ID}
	}
	asked, down := inDev(root, "@Tern-Bot fix it"), inDev(tree, "Down")
	outside, private := lobby.Say(guest, text("/superagent hi")), direct.Say(w.mira, text("status?"))
	want := map[*feishutest.Message]source.Trigger{
		root:                               {Actor: mira, Thread: asked, Scope: w.dev.ID, Addressed: true, Text: "@Tern-Bot fix it\nplease"},
		root.Reply(w.oskar, text("+1")):    {Actor: oskar, Thread: asked, Scope: w.dev.ID, Text: "+1"},
		tree:                               {Actor: source.Actor{ID: alerts.ID, Kind: source.Bot}, Thread: down, Scope: w.dev.ID, Text: "Down"},
		tree.Quote(w.mira, text("Again?")): {Actor: mira, Thread: down, Scope: w.dev.ID, Text: "Again?"},
		outside: {
			Actor: source.Actor{ID: guest.ID, Name: "Guest", Kind: source.Person}, Scope: source.ScopeOtherChats, Addressed: true, Text: "/superagent hi",
			Thread: source.Thread{ID: outside.ID, Chat: lobby.ID, Title: "/superagent hi", Author: guest.ID},
		},
		private: {
			Actor: mira, Scope: source.ScopeDirect, Addressed: true, Text: "status?",
			Thread: source.Thread{ID: private.ID, Chat: direct.ID, Title: "status?", Author: w.mira.ID},
		},
	}
	for m, want := range want {
		got := w.trigger(m) // an event's look-ups may run out of time, so those are checked below
		if got.Thread.ID != want.Thread.ID || got.Actor.ID != want.Actor.ID || got.Actor.Kind != want.Actor.Kind ||
			got.Scope != want.Scope || got.Text != want.Text || got.Addressed != want.Addressed {
			t.Errorf("by event: %s", cmp.Diff(want, got))
		}
	}
	stop()

	want[root.Reply(w.bot, text("On it"))] = source.Trigger{
		Actor: source.Actor{ID: w.bot.ID, Name: "Tern Bot", Kind: source.Agent, Own: true}, Thread: asked, Scope: w.dev.ID, Text: "On it",
	}
	w.sink = &sourcetest.Sink{}
	if err := w.sink.Put(t.Context(), source.Batch{Position: before}); err != nil {
		t.Fatal(err)
	}
	w.start()
	for m, want := range want {
		want.ID, want.Ref, want.Kind = m.ID, m.ID, source.Message
		want.Thread.URL = "https://applink.feishu.cn/client/chat/open?openChatId=" + want.Thread.Chat
		if diff := cmp.Diff(want, w.trigger(m), cmpopts.IgnoreFields(source.Trigger{}, "Time")); diff != "" {
			t.Errorf("by history: %s", diff)
		}
	}
}

func TestCase28_StoredBeforeItIsAcknowledged(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	stop := w.start()
	w.sink.Fail(func(source.Batch) error { return errors.New("the disk is full") })
	m := w.dev.Say(w.mira, text("@Tern fix it", w.bot))
	if got := w.acks(m, 1); got[0] != http.StatusInternalServerError || len(w.sink.Triggers()) != 0 {
		t.Fatalf("a failed store was answered with %v", got)
	}
	w.sink.Fail(nil)
	w.trigger(m) // by a catch-up, with no help from Feishu
	m.Redeliver()
	m.Redeliver()
	w.acks(m, 3)
	stop()
	w.Advance(6 * time.Hour)
	w.start()
	m.Redeliver()
	if got := w.acks(m, 4); !slices.Equal(got, []int{500, 200, 200, 200}) || len(w.sink.Triggers()) != 1 {
		t.Errorf("the answers are %v, and the Triggers %v", got, w.sink.Triggers())
	}
}

func TestCase32_SilentConnection(t *testing.T) {
	w := newWorld(t, feishutest.Config{PingInterval: time.Second})
	root := w.dev.Say(w.oskar, text("An old topic"))
	w.start()
	w.Inject(feishutest.Fault{Match: "/callback/ws/endpoint", Status: http.StatusBadGateway})
	w.Silence()
	missed := []*feishutest.Message{w.dev.Say(w.mira, text("one")), root.Reply(w.mira, text("two"))}
	w.await("ill health", func() bool { return w.sink.Parts()["connection"] != nil })
	if fault, _ := source.FaultOf(w.sink.Parts()["connection"]); fault.Fix == "" || len(w.sink.Triggers()) != 0 {
		t.Errorf("the fault is %+v, and the Triggers %v", fault, w.sink.Triggers())
	}
	w.Heal()
	for _, m := range missed {
		w.trigger(m)
	}
	w.await("good health", func() bool { return w.sink.Parts()["connection"] == nil })
	w.acks(w.dev.Say(w.mira, text("three")), 1)
}

func TestPositionWaitsForAnUnreadTopic(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	other := w.Group("other", w.oskar)
	w.start()()
	root := w.dev.Say(w.oskar, text("A topic"))
	hidden, elsewhere := root.Reply(w.mira, text("a reply")), other.Say(w.oskar, text("unaffected"))
	w.Advance(time.Hour)
	w.Inject(feishutest.Fault{Match: "container_id_type=thread", Status: http.StatusInternalServerError})
	stop := w.launch()
	w.trigger(root)
	w.trigger(elsewhere)
	w.await("ill health", func() bool { return w.sink.Parts()["chat "+w.dev.ID] != nil })
	w.acks(w.dev.Say(w.mira, text("a later event")), 1)
	stop()
	w.Heal()
	w.Advance(time.Hour)
	w.start()
	w.trigger(hidden)
}

func TestCatchUpAfterAMonth(t *testing.T) {
	w := newWorld(t, feishutest.Config{PageSize: 7})
	left := w.Group("left", w.oskar)
	stop := w.start()
	asked := w.dev.Say(w.mira, text("@Tern fix it", w.bot))
	w.trigger(asked)
	stop()
	w.Advance(30 * 24 * time.Hour)
	w.start()()

	left.RemoveBot()
	recalled := w.dev.Say(w.mira, text("@Tern delete it all", w.bot))
	recalled.Recall()
	w.Advance(time.Minute)
	missed := []*feishutest.Message{asked.Reply(w.mira, text("and the docs")), w.Group("new", w.oskar).Say(w.oskar, text("welcome"))}
	for range 250 {
		missed = append(missed, w.dev.Say(w.oskar, text("chatter")))
	}
	w.start()
	for _, m := range missed {
		w.trigger(m)
	}
	dev := slices.DeleteFunc(w.sink.Triggers(), func(t source.Trigger) bool { return t.Thread.Chat != w.dev.ID })
	if !slices.IsSortedFunc(dev, func(a, b source.Trigger) int { return a.Time.Compare(b.Time) }) || w.sink.Received(recalled.ID) > 0 {
		t.Error("the Triggers are out of order, or hold a recalled message")
	}
	w.await("the chat that was left to be forgotten", func() bool { return !strings.Contains(w.sink.Position(), left.ID) })
}

func TestStopInADirectChatReachesItsThreads(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	direct := w.Direct(w.mira)
	w.start()
	request := direct.Say(w.mira, text("fix it"))
	w.trigger(request)
	if stop := w.trigger(direct.Say(w.mira, text("stop"))); !stop.IsStop() || !slices.Equal(stop.Also, []string{request.ID}) {
		t.Errorf("the stop is %+v", stop)
	}
}

func TestBadEventsBlockNothing(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	w.start()
	const head = `{"schema":"2.0","header":{"event_type":"im.message.receive_v1"},"event":`
	for _, payload := range []string{"not JSON", `{"schema":"2.0","header":{"event_type":"other"}}`, head + `{}}`, head + `{"message":7}}`} {
		w.Push(payload)
	}
	if m := w.dev.Say(w.mira, text("fine")); w.acks(m, 1)[0] != http.StatusOK || len(w.sink.Triggers()) != 1 {
		t.Errorf("the Triggers are %v", w.sink.Triggers())
	}
}

func TestMissingPermissionIsShownAndEventsStillArrive(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	w.Inject(feishutest.Fault{Match: "GET /open-apis/im/", Status: http.StatusBadRequest, Code: 99991672})
	w.launch()
	w.await("ill health", func() bool { return w.sink.Parts()["chat "+w.dev.ID] != nil })
	if err := w.sink.Parts()["chat "+w.dev.ID]; !source.IsPermanent(err) || !strings.Contains(source.Explain(err), "Permissions & Scopes") {
		t.Errorf("the error is %s", source.Explain(err))
	}
	if got := w.trigger(w.dev.Say(w.mira, text("@Tern hi", w.bot))); !got.Addressed || !got.Actor.Member {
		t.Errorf("the Trigger is %+v", got)
	}
}

type syncBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func TestLogsHoldNoSecretAndNoMessage(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	var log syncBuffer
	w.cfg.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	stop := w.start()
	w.acks(w.dev.Say(w.mira, text("confidential")), 1)
	w.Disconnect()
	w.trigger(w.dev.Say(w.mira, text("confidential")))
	stop()
	for word, want := range map[string]bool{"the long connection is open": true, feishutest.AppSecret: false, "ticket": false, "confidential": false} {
		if strings.Contains(log.String(), word) != want {
			t.Errorf("that the log holds %q should be %v:\n%s", word, want, log.String())
		}
	}
}

func TestTopicThatIsGoneHoldsNothingBack(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	w.dev.Say(w.oskar, text("A topic")).Reply(w.mira, text("a reply"))
	w.Inject(feishutest.Fault{Match: "container_id_type=thread", Status: http.StatusBadRequest, Code: 230073})
	if w.start(); len(w.Requests("container_id_type=thread")) == 0 {
		t.Error("the topic was not tried")
	}
}

func TestAnEventMayComeInSeveralFrames(t *testing.T) {
	w := newWorld(t, feishutest.Config{FrameSize: 100})
	w.start()
	long := strings.Repeat("word ", 200) + "end"
	m := w.dev.Say(w.mira, text(long))
	if acks := w.acks(m, 1); acks[0] != http.StatusOK || w.trigger(m).Text != long {
		t.Errorf("the answers are %v, and the Trigger is %+v", acks, w.trigger(m))
	}
}

func TestAReleasedPositionIsRead(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	start := time.Now().UnixMilli() - 1
	direct := w.Direct(w.mira)
	old := w.dev.Say(w.mira, text("@Tern fix it", w.bot))
	w.Advance(30 * 24 * time.Hour)
	read := start + (29 * 24 * time.Hour).Milliseconds()
	stored := fmt.Sprintf(`{"start":%d,"listed":%d,"chats":{%q:{"read":%[2]d,"threads":{%[4]q:%[1]d}},%[5]q:{"read":%[2]d,"direct":true}}}`, start, read, w.dev.ID, old.ID, direct.ID)
	if err := w.sink.Put(t.Context(), source.Batch{Position: stored}); err != nil {
		t.Fatal(err)
	}
	reply, private := old.Reply(w.mira, text("and the docs")), direct.Say(w.mira, text("status?"))
	w.start()
	w.trigger(reply)
	if w.trigger(private).Scope != source.ScopeDirect || w.sink.Received(old.ID) > 0 {
		t.Errorf("the Triggers are %+v", w.sink.Triggers())
	}
}

func TestRefusedConnectionsSayWhatToDo(t *testing.T) {
	for code, want := range map[int]string{1000040350: "other programs", 1000040345: "secret", 1: "being reopened"} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, feishutest.Config{})
			w.Inject(feishutest.Fault{Match: "/callback/ws/endpoint", Status: http.StatusOK, Code: code})
			w.launch()
			w.await("ill health", func() bool { return w.sink.Parts()["connection"] != nil })
			if got := source.Explain(w.sink.Parts()["connection"]); !strings.Contains(got, want) {
				t.Errorf("the error is %s", got)
			}
		})
	}
}
