package main

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/source/slack/slacktest"
)

func TestSlackMentionBecomesPullRequest(t *testing.T) {
	t.Parallel()
	const dev, lin = "C0DEV", "U0LIN"
	w, server := e2e.New(t, e2e.Options{Script: chatScript()}), slacktest.Start(slacktest.Config{})
	t.Cleanup(server.Close)
	server.AddUser(slacktest.User{ID: lin, Name: "lin", DisplayName: chatAsker})
	server.AddChannel(slacktest.Channel{ID: dev, Name: "dev", Members: []string{slacktest.BotUserID, lin}})
	w.Env = append(w.Env, "SLACK_APP_TOKEN="+slacktest.AppToken, "SLACK_BOT_TOKEN="+slacktest.BotToken)
	w.Configure(`
slack: {base_url: "` + server.URL() + `", chats: [{id: "https://acme.slack.com/archives/` + dev + `", repository: acme/kiln}]}
policy: {slack: {allow_chats: [` + dev + `]}}
`)
	type message = slacktest.Message
	say := func(root message, text string) message {
		return server.Post(message{Channel: dev, User: lin, ThreadTS: root.TS, Text: text})
	}
	chatStory[message]{
		run: func() *e2e.Process {
			_, before := server.Connections()
			daemon := w.Run()
			e2e.Await(t, "the connection", func() bool { _, total := server.Connections(); return total > before })
			return daemon
		},
		ask:   func(text string) message { return say(message{}, slacktest.Mention+" "+text) },
		reply: say,
		stop:  func(root message) message { return say(root, slacktest.Mention+" stop") },
		answers: func(root message) (texts []string) {
			for _, a := range server.Replies(root) {
				texts = append(texts, a.Text)
			}
			return texts
		},
		reactions: server.Reactions, seen: "eyes", done: "white_check_mark",
		private:   func(root message) []string { return []string{lin, dev, root.TS, "/archives/"} },
		unprinted: []string{slacktest.AppToken, slacktest.BotToken, "link?ticket="},
	}.play(t, w)
}

func TestSlackMistakesAreNamed(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	refused := func(wants ...string) {
		t.Helper()
		output, status := w.Exec("run")
		for _, want := range wants {
			if status == 0 || !strings.Contains(output, want) || strings.Contains(output, slacktest.BotToken) {
				t.Errorf("status %d, and the output should hold %q and no token:\n%s", status, want, output)
			}
		}
	}
	w.Configure(`slack: {}`)
	refused("SLACK_APP_TOKEN is not set")
	server := slacktest.Start(slacktest.Config{})
	t.Cleanup(server.Close)
	w.Configure(`slack: {base_url: "` + server.URL() + `"}`)
	w.Env = append(w.Env, "SLACK_APP_TOKEN="+slacktest.BotToken, "SLACK_BOT_TOKEN="+slacktest.AppToken)
	refused("the bot token is an app-level token")
	w.Configure(`{slack: {bot_token_env: ` + slacktest.BotToken + `, chats: [{id: "#dev"}]}, policy: {slack: {allow: [mira], allow_chats: [ops]}}}`)
	refused("looks like the secret itself", "slack.chats[0].id", "is not a Slack member id", "policy.slack.allow_chats[0]")
}
