package main

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/feishu/feishutest"
	"github.com/superagent/superagent/source/slack/slacktest"
	"github.com/superagent/superagent/ticket"
)

// narrowProxy passes the requests whose method and path match, and answers the
// rest with a plain 404.
func narrowProxy(t *testing.T, target, pattern string) string {
	passes, proxy := regexp.MustCompile(pattern), httputil.NewSingleHostReverseProxy(e2e.Must(url.Parse(target))(t))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if passes.MatchString(r.Method + " " + r.URL.Path) {
			proxy.ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// plainChat is one chat of a service, with one listed person in it.
type plainChat struct {
	connections func() int
	// say starts a thread, and returns how to read the agent's answers and reactions.
	say func(text string, direct bool) (answers, reactions func() []string)
}

// plainChats each add a service to w, behind a proxy that passes only what the
// main job can't do without, and what matches more.
var plainChats = map[string]func(t *testing.T, w *e2e.World, repository, more string) plainChat{
	"feishu": func(t *testing.T, w *e2e.World, repository, more string) plainChat {
		server := e2e.Must(feishutest.New(feishutest.Config{}))(t)
		t.Cleanup(server.Close)
		lin := server.User(chatAsker, "")
		dev, private := server.Group("dev", lin), server.Direct(lin)
		w.Env = append(w.Env, "FEISHU_APP_SECRET="+feishutest.AppSecret)
		w.Configure(`{feishu: {app_id: ` + feishutest.AppID + `, chats: [{id: ` + dev.ID + `, repository: "` + repository + `"}], base_url: "` +
			narrowProxy(t, server.URL(), `/ws/|tenant_access_token|bot/v3/info|/reply$|`+more) + `"}, policy: {feishu: {allow: [` + lin.ID + `]}}}`)
		return plainChat{server.Connections, func(text string, direct bool) (_, _ func() []string) {
			chat, content := dev, feishutest.Text("@Tern "+text, server.Bot())
			if direct {
				chat, content = private, feishutest.Text(text)
			}
			m := chat.Say(lin, content)
			return func() (texts []string) {
				for _, a := range m.Answers() {
					texts = append(texts, a.Text())
				}
				return texts
			}, m.Reactions
		}}
	},
	"slack": func(t *testing.T, w *e2e.World, repository, more string) plainChat {
		const dev, private, lin = "C0DEV", "D0LIN", "U0LIN"
		server := slacktest.Start(slacktest.Config{})
		t.Cleanup(server.Close)
		server.AddUser(slacktest.User{ID: lin, Name: "lin"})
		for _, id := range []string{dev, private} {
			server.AddChannel(slacktest.Channel{ID: id, Members: []string{slacktest.BotUserID, lin}})
		}
		w.Env = append(w.Env, "SLACK_APP_TOKEN="+slacktest.AppToken, "SLACK_BOT_TOKEN="+slacktest.BotToken)
		w.Configure(`{slack: {chats: [{id: ` + dev + `, repository: "` + repository + `"}], base_url: "` +
			narrowProxy(t, server.URL(), `connections\.open|auth\.test|postMessage|`+more) + `"}, policy: {slack: {allow: [` + lin + `]}}}`)
		return plainChat{func() int { open, _ := server.Connections(); return open }, func(text string, direct bool) (_, _ func() []string) {
			m := slacktest.Message{Channel: dev, User: lin, Text: slacktest.Mention + " " + text}
			if direct {
				m.Channel, m.Text = private, text
			}
			m = server.Post(m)
			return func() (texts []string) {
				for _, a := range server.Replies(m) {
					texts = append(texts, a.Text)
				}
				return texts
			}, func() []string { return server.Reactions(m) }
		}}
	},
}

func awaitSome(t *testing.T, what string, list func() []string) {
	t.Helper()
	e2e.Await(t, what, func() bool { return len(list()) > 0 })
}

func TestChatWorksWithNoOptionalEndpoint(t *testing.T) {
	t.Parallel()
	for name, add := range plainChats {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := e2e.New(t, e2e.Options{})
			chat := add(t, w, "acme/kiln", "^$")
			daemon := w.Run()
			e2e.Await(t, "the connection", func() bool { return chat.connections() == 1 })
			answers, _ := chat.say("heat the kiln", false)
			awaitSome(t, "an answer", answers)
			daemon.Stop()
			if pulls := w.Repo.Pulls(); len(pulls) != 1 || len(answers()) != 1 || !strings.Contains(answers()[0], pulls[0].URL()) {
				t.Errorf("%d pull requests, and the answers %q", len(pulls), answers())
			}
		})
	}
}

func TestDirectStopWithNoGitHub(t *testing.T) {
	t.Parallel()
	for name, add := range plainChats {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), llmtest.Always(llmtest.Report("question", "Which kiln?")))})
			w.Configure(`{github: null, policy: {github: null}}`)
			w.Env = append(w.Env, "GITHUB_TOKEN=")
			chat := add(t, w, "", `POST .*/reactions`)
			daemon := w.Launch()
			e2e.Await(t, "the connection", func() bool { return chat.connections() == 1 })
			for _, direct := range []bool{false, true, true} {
				answers, reactions := chat.say("heat the kiln", direct)
				awaitSome(t, "a reaction", reactions)
				awaitSome(t, "a question", answers)
			}
			_, reactions := chat.say("stop", true)
			awaitSome(t, "the stop's reaction", reactions)
			daemon.Stop()
			var stopped []bool
			for _, x := range w.Tickets() {
				stopped = append(stopped, x.End == ticket.Stopped)
			}
			if !slices.Equal(stopped, []bool{false, true, true}) {
				t.Errorf("of the group's ticket and the two direct ones, stopped are %v", stopped)
			}
		})
	}
}
