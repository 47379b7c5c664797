package slack_test

import (
	"context"
	"fmt"
	"log"

	"github.com/superagent/superagent/deliver"
	deliverslack "github.com/superagent/superagent/deliver/slack"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/slack"
	"github.com/superagent/superagent/source/slack/slacktest"
)

func Example() {
	server := slacktest.Start(slacktest.Config{})
	defer server.Close()
	server.AddChannel(slacktest.Channel{ID: "C0DEV", Members: []string{slacktest.BotUserID}})
	question := server.Post(slacktest.Message{Channel: "C0DEV", User: "U0MIRA", Text: "Is it fixed?"})

	client, err := slack.NewClient(slack.ClientConfig{BaseURL: server.URL(), BotToken: slacktest.BotToken})
	if err != nil {
		log.Fatal(err)
	}
	channel, err := deliverslack.NewChannel(deliverslack.Config{Client: client})
	if err != nil {
		log.Fatal(err)
	}
	thread := source.Thread{ID: slack.ThreadID(question.Channel, question.TS)}
	if _, err := channel.Send(context.Background(), deliver.Message{Key: "K1", Thread: thread, Text: "**Yes**, <!channel>."}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.Replies(question)[0].Text)
	// Output: *Yes*, &lt;!channel&gt;.
}
