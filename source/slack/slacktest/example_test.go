package slacktest_test

import (
	"fmt"

	"github.com/slack-go/slack"

	"github.com/superagent/superagent/source/slack/slacktest"
)

func Example() {
	server := slacktest.Start(slacktest.Config{})
	defer server.Close()
	server.AddChannel(slacktest.Channel{ID: "C0DEV", Members: []string{slacktest.BotUserID}})
	root := server.Post(slacktest.Message{Channel: "C0DEV", User: "U0MIRA", Text: "Hello?"})
	server.Inject(slacktest.Fault{Method: "chat.postMessage", Error: "fatal_error", Applied: true, Times: 1})

	api := slack.New(slacktest.BotToken, slack.OptionAPIURL(server.URL()+"/api/"))
	_, _, err := api.PostMessage("C0DEV", slack.MsgOptionText("Here.", false), slack.MsgOptionTS(root.TS))
	fmt.Println(err, server.Replies(root)[0].Text)
	// Output: fatal_error Here.
}
