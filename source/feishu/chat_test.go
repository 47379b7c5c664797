package feishu_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/source/feishu"
	"github.com/superagent/superagent/source/feishu/feishutest"
)

func TestCase104_Earlier(t *testing.T) {
	w := newWorld(t, feishutest.Config{PageSize: 2})
	say := func(words string) *feishutest.Message {
		w.Advance(time.Second)
		return w.dev.Say(w.oskar, text(words))
	}
	say("last week")
	w.Advance(7 * 24 * time.Hour)
	say("one").Reply(w.mira, text("in its topic"))
	say("recalled").Recall()
	edited, topic := say("two"), say("a topic")
	say("three")
	request := say("the request")
	asked := w.Now()
	inTopic := topic.Reply(w.mira, text("another request"))
	say("later")
	edited.Edit(text("rewritten"))

	earlier := func(root, m *feishutest.Message, limit int) (texts []string) {
		for _, p := range must(w.source().Earlier(t.Context(), source.Trigger{Ref: m.ID, Thread: thread(w.dev, root), Time: asked}, limit)) {
			texts = append(texts, p.Text)
		}
		return texts
	}
	for want, got := range map[string][]string{
		"one,,a topic,three": earlier(request, request, 9), "a topic,three": earlier(request, request, 2), "one,": earlier(topic, inTopic, 9),
	} {
		if strings.Join(got, ",") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestAttachments(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	w.start()
	src := w.source()
	download := func(m *feishutest.Message) (string, error) {
		files := src.Attachments(thread(w.dev, m), source.Quote(w.trigger(m).Text))
		if len(files) != 1 {
			t.Fatalf("%s has the attachments %v", w.trigger(m).Text, files)
		}
		var data attach.Buffer
		err := src.Download(t.Context(), thread(w.dev, m), files[0].Link, &data)
		return files[0].Name + ":" + string(data), err
	}
	image, key := w.Image("pixels")
	for want, m := range map[string]*feishutest.Message{
		"image:pixels":          w.dev.Say(w.mira, image),
		"build [2] 日志.log:text": w.dev.Say(w.mira, w.File("build [2] 日志.log", "text")),
		"> said elsewhere":      w.dev.Forward(w.mira, w.dev.Say(w.oskar, text("said elsewhere"))),
	} {
		if got, err := download(m); !strings.HasSuffix(got, want) || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}

	recalled := w.dev.Say(w.mira, w.File("a.log", "text"))
	w.trigger(recalled)
	recalled.Recall()
	elsewhere := w.Direct(w.oskar).Say(w.oskar, w.File("salaries.txt", "text"))
	for want, m := range map[string]*feishutest.Message{
		"recalled":                recalled,
		"larger than 10 MiB":      w.dev.Say(w.mira, w.File("big.log", strings.Repeat("x", attach.MaxBytes+1))),
		"not posted in this chat": w.dev.Say(w.mira, text("[file: a feishu:"+elsewhere.ID+"]")),
		"no text file":            w.dev.Say(w.mira, feishutest.Content{Type: "media", JSON: `{"file_key":"k","file_name":"a.mp4"}`}),
		"images in a card":        w.dev.Say(w.mira, feishutest.Content{Type: "interactive", JSON: `{"elements":[{"tag":"img","img_key":"` + key + `"}]}`}),
	} {
		if _, err := download(m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if w.trigger(elsewhere).Addressed {
		t.Error("a file with no words is a request")
	}
}

func TestCase106_RecallDuringDowntime(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	stop := w.start()
	request := w.dev.Say(w.mira, text("/superagent fix it"))
	w.trigger(request)
	stop()
	w.Advance(time.Hour)
	w.start()()
	request.Recall()
	w.start()
	if got := w.sink.Recalled(); !slices.Equal(got, []string{request.ID}) {
		t.Errorf("recalled: %v", got)
	}
}

func TestRecallOvertakesItsMessage(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	stop := w.start()
	stop()
	request := w.dev.Say(w.mira, text("/superagent fix it"))
	request.Recall()
	w.start()
	request.Redeliver()
	if w.acks(request, 1); w.sink.Received(request.ID) > 0 {
		t.Error("the recalled request was stored")
	}
}

func TestCase108_MembersOfAnExternalGroup(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	guest := w.Outsider("Guest")
	theirs := w.Group("theirs", guest, w.mira) // the guest owns it
	if got := must(w.source().Members(t.Context(), theirs.ID)); len(got) != 1 || got[0].ID != w.mira.ID {
		t.Errorf("the members are %v", got)
	}
	w.dev.Join(guest) // no group is internal now
	if got, err := w.source().Members(t.Context(), theirs.ID); !source.IsPermanent(err) {
		t.Errorf("with no way to tell the tenant, the members are %v, %v", got, err)
	}
	w.start()
	if w.trigger(w.dev.Say(guest, text("hello"))).Actor.Member || !w.trigger(w.dev.Say(w.mira, text("hello"))).Actor.Member {
		t.Error("the guest is a team member, or mira is none")
	}
}

func TestCase109_MissingScopes(t *testing.T) {
	w := newWorld(t, feishutest.Config{Scopes: []string{"im:message", "im:message.group_msg", "im:chat", "im:resource"}})
	missing := must(w.client().MissingScopes(t.Context()))
	if !slices.EqualFunc(missing, []string{"im:message.p2p_msg:readonly"}, func(s feishu.Scope, name string) bool { return s.Name == name && s.Essential }) {
		t.Errorf("missing: %v", missing)
	}
}

func TestCase110_OtherGroupsAreReadOnlyAfterAGap(t *testing.T) {
	w := newWorld(t, feishutest.Config{})
	crowd := w.Group("crowd", w.oskar)
	topic := crowd.Say(w.oskar, text("lunch?"))
	topic.Reply(w.oskar, text("yes"))
	stop := w.start()
	w.trigger(topic.Reply(w.oskar, text("now?")))
	if calls := slices.Concat(w.Requests(crowd.ID), w.Requests(topic.ID)); len(calls) > 0 {
		t.Errorf("on a sound connection it cost %q", calls)
	}

	w.sink.Fail(func(source.Batch) error { return errors.New("the disk is full") })
	unstored := topic.Reply(w.oskar, text("/superagent order it"))
	w.acks(unstored, 1)
	w.sink.Fail(nil)
	w.trigger(unstored)

	stop()
	missed := topic.Reply(w.oskar, text("/superagent order more"))
	w.start()
	w.trigger(missed)
}
