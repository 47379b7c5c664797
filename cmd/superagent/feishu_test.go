package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/feishu/feishutest"
)

// feishuWorld adds a Feishu whose group dev is paired with the public repository.
type feishuWorld struct {
	*e2e.World
	t      *testing.T
	server *feishutest.Server
	dev    *feishutest.Chat
	lin    *feishutest.User
}

func newFeishuWorld(t *testing.T, script llmtest.Script) *feishuWorld {
	w := &feishuWorld{World: e2e.New(t, e2e.Options{Script: script}), t: t, server: e2e.Must(feishutest.New(feishutest.Config{}))(t)}
	t.Cleanup(w.server.Close)
	w.lin = w.server.User(chatAsker, "")
	w.dev = w.server.Group("dev", w.lin)
	w.Env = append(w.Env, "FEISHU_APP_SECRET="+feishutest.AppSecret)
	w.Configure(`
feishu: {app_id: ` + feishutest.AppID + `, base_url: "` + w.server.URL() + `", chats: [{id: ` + w.dev.ID + `, repository: acme/kiln}]}
policy: {feishu: {allow: [` + w.lin.ID + `]}}
`)
	return w
}

func (w *feishuWorld) run() *e2e.Process {
	w.t.Helper()
	w.server.Disconnect()
	daemon := w.Run()
	e2e.Await(w.t, "the long connection", func() bool { return w.server.Connections() == 1 })
	return daemon
}

func (w *feishuWorld) mention(text string) feishutest.Content {
	return feishutest.Text("@Tern "+text, w.server.Bot())
}

func (w *feishuWorld) awaitAnswer(root *feishutest.Message, n int) *feishutest.Message {
	w.t.Helper()
	e2e.Await(w.t, "an answer in the chat", func() bool { return len(root.Answers()) >= n })
	return root.Answers()[n-1]
}

func (w *feishuWorld) awaitReaction(m *feishutest.Message, emoji string) {
	w.t.Helper()
	e2e.Await(w.t, "the reaction "+emoji, func() bool { return slices.Contains(m.Reactions(), emoji) })
}

func TestFeishuMentionBecomesPullRequest(t *testing.T) {
	t.Parallel()
	type message = *feishutest.Message
	w := newFeishuWorld(t, chatScript())
	root := chatStory[message]{
		run:   w.run,
		ask:   func(text string) message { return w.dev.Say(w.lin, w.mention(text)) },
		reply: func(root message, text string) message { return root.Reply(w.lin, feishutest.Text(text)) },
		stop:  func(root message) message { return root.Reply(w.lin, w.mention("停止")) },
		answers: func(root message) (texts []string) {
			for _, a := range root.Answers() {
				texts = append(texts, a.Text())
			}
			return texts
		},
		reactions: message.Reactions, seen: "OnIt", done: "DONE",
		private:   func(root message) []string { return []string{w.lin.ID, w.dev.ID, root.ID, "applink"} },
		unprinted: []string{feishutest.AppSecret, "event-dispatch"},
	}.play(t, w.World)
	if !root.Answers()[0].InTopic() {
		t.Error("the answer is outside the topic")
	}
}

func TestCase28_FeishuMessageThatArrivesOften(t *testing.T) {
	t.Parallel()
	thinking := make(chan struct{})
	router := func(llmtest.Request) llmtest.Reply {
		select {
		case <-thinking:
		case <-t.Context().Done():
		}
		return llmtest.Accept("Explain it")
	}
	w := newFeishuWorld(t, llmtest.Roles(router, llmtest.Always(llmtest.Report("ready", "It is a kiln."))))
	daemon := w.run()
	m := w.dev.Say(w.lin, w.mention("what is this?"))
	redeliver := func(acks int) {
		t.Helper()
		m.Redeliver()
		e2e.Await(t, "acknowledgements", func() bool { return len(m.Acks()) == acks })
	}
	redeliver(2) // while the model is still thinking
	close(thinking)
	w.awaitAnswer(m, 1)
	w.awaitReaction(m, "OnIt")
	daemon.Stop()

	daemon = w.run()
	redeliver(3)
	w.server.Advance(6 * time.Hour)
	redeliver(4)
	direct := w.server.Direct(w.lin).Say(w.lin, feishutest.Text("and what is that?"))
	w.awaitAnswer(direct, 1)
	daemon.Stop()
	if len(w.Tickets()) != 2 || len(m.Answers()) != 1 || len(m.Reactions()) != 1 || !slices.Equal(m.Acks(), []int{200, 200, 200, 200}) {
		t.Errorf("%d tickets for two requests, %d answers, the reactions %v and the acknowledgements %v", len(w.Tickets()), len(m.Answers()), m.Reactions(), m.Acks())
	}
}

func TestFeishuMistakesAreNamed(t *testing.T) {
	t.Parallel()
	w := newFeishuWorld(t, nil)
	w.Configure(`{feishu: {app_id: swapped-with-the-secret, chats: [{id: dev}]}, policy: {feishu: {allow: [lin@example.com], allow_chats: [ops]}}}`)
	output, status := w.Exec("run")
	for _, want := range []string{"not an app's id", "feishu.chats[0].id", "is not an open_id", "policy.feishu.allow_chats[0]"} {
		if status == 0 || !strings.Contains(output, want) || strings.Contains(output, "swapped") {
			t.Errorf("status %d, and the output should hold %q", status, want)
		}
	}
}
