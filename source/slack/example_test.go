package slack_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/superagent/superagent/source/slack"
	"github.com/superagent/superagent/source/slack/slacktest"
)

func Example() {
	server := slacktest.Start(slacktest.Config{})
	defer server.Close()
	server.AddUser(slacktest.User{ID: "U0MIRA", Name: "mira"})
	server.AddChannel(slacktest.Channel{ID: "C0DEV", Members: []string{slacktest.BotUserID}})
	server.Post(slacktest.Message{Channel: "C0DEV", User: "U0MIRA", Text: slacktest.Mention + " why is a &lt; b?"})

	client, err := slack.NewClient(slack.ClientConfig{BaseURL: server.URL(), AppToken: slacktest.AppToken, BotToken: slacktest.BotToken})
	if err != nil {
		log.Fatal(err)
	}
	src, err := slack.NewSource(slack.Config{Client: client, Chats: []slack.Chat{{ID: "C0DEV", Repository: "acme/kiln"}}})
	if err != nil {
		log.Fatal(err)
	}
	triggers, err := src.Past(context.Background(), time.Now().Add(-time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range triggers {
		fmt.Println(t.Actor, t.Thread.Repository, t.Addressed, t.Text)
	}
	// Output: mira acme/kiln true @tern why is a < b?
}
