package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/feishu/feishutest"
	"github.com/superagent/superagent/ticket"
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
	w.lin = w.server.User("Lin Xiaowei", "")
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
	const request = "the kiln for our secret customer in the north is far too cold at night"
	commit := func(name string) llmtest.Reply {
		return llmtest.Shell("echo x > " + name + " && git add . && git commit -qm 'Add " + name + "'")
	}
	// The worker keeps trying to tell the public who asked, and in what words.
	steps := []llmtest.Reply{
		llmtest.Ready("It is hotter.", "Heat the kiln", "Lin Xiaowei asked for it."),
		llmtest.Ready("It is hotter.", "Heat the kiln", "Because "+request+"."),
	}
	work := func(r llmtest.Request) llmtest.Reply {
		last := r.Last()
		for _, name := range []string{"glaze", "timer"} {
			if last.Role != "tool" && strings.Contains(last.Content, "add the "+name) {
				return commit(name)
			}
		}
		switch n := r.Steps(); {
		case n == 0:
			return commit("heat")
		case r.Contains("add the timer"):
			return llmtest.Ready("The timer is in.", "Heat the kiln", "More heat, a glaze and a timer.")
		case r.Contains("add the glaze"):
			return llmtest.Ready("The glaze is in.", "Heat the kiln", "More heat and a glaze.")
		default:
			return steps[min(n, len(steps))-1]
		}
	}
	w := newFeishuWorld(t, llmtest.Roles(e2e.Router(), work))
	daemon := w.run()

	root := w.dev.Say(w.lin, w.mention(request))
	answer := w.awaitAnswer(root, 1)
	w.awaitReaction(root, "OnIt")
	pulls := w.Repo.Pulls()
	if len(pulls) != 1 || pulls[0].Draft() || !answer.InTopic() || !strings.Contains(answer.Text(), pulls[0].URL()) {
		t.Fatalf("%d pull requests, and the answer %q", len(pulls), answer.Text())
	}
	pull := pulls[0]
	checkPublic := func() {
		t.Helper()
		public := pull.Title() + pull.Body() + pull.HeadBranch()
		for _, c := range e2e.Must(pull.Commits())(t) {
			public += c.Message
		}
		for _, private := range []string{"secret customer", w.lin.Name, w.lin.ID, w.dev.ID, root.ID, "applink"} {
			if strings.Contains(public, private) {
				t.Errorf("the pull request holds %q:\n%s", private, public)
			}
		}
	}
	if checkPublic(); !w.ModelSaw("comes from a private chat") {
		t.Error("the worker was not told why its text was refused")
	}
	awaitChange := func(m *feishutest.Message, file string) {
		t.Helper()
		w.awaitReaction(m, "OnIt")
		e2e.Await(t, "the follow-up's commit and answer", func() bool {
			diff, _ := pull.Diff()
			return strings.Contains(diff, "b/"+file) && slices.ContainsFunc(root.Answers(), func(a *feishutest.Message) bool { return strings.Contains(a.Text(), file) })
		})
	}
	awaitChange(root.Reply(w.lin, feishutest.Text("please add the glaze")), "glaze")

	daemon.Stop()
	missed := root.Reply(w.lin, feishutest.Text("please add the timer"))
	daemon = w.run()
	awaitChange(missed, "timer")

	w.awaitReaction(root.Reply(w.lin, w.mention("停止")), "DONE")
	daemon.Stop()
	checkPublic()
	if tickets := w.Tickets(); len(tickets) != 1 || tickets[0].End != ticket.Stopped || len(w.Repo.Pulls()) != 1 || len(root.Answers()) != 3 {
		t.Errorf("%d answers, %d pull requests and the tickets %+v", len(root.Answers()), len(w.Repo.Pulls()), tickets)
	}
	if out := daemon.Output(); strings.Contains(out, feishutest.AppSecret) || strings.Contains(out, "event-dispatch") {
		t.Errorf("the daemon printed the secret, or the SDK's own line")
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
