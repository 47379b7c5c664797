package feishu_test

import (
	"context"
	"fmt"
	"log"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu"
	"github.com/superagent/superagent/source/feishu/feishutest"
)

func Example() {
	server, err := feishutest.New(feishutest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	mira := server.User("Mira", "")
	chat := server.Group("dev", mira)
	request := chat.Say(mira, feishutest.Text("@Tern fix the build", server.Bot()))

	client, _ := feishu.NewClient(feishu.ClientConfig{AppID: feishutest.AppID, AppSecret: feishutest.AppSecret, BaseURL: server.URL()})
	src, _ := feishu.NewSource(feishu.Config{Client: client, Chats: []feishu.Chat{{ID: chat.ID}}})
	posts, err := src.History(context.Background(), source.Thread{ID: request.ID, Chat: chat.ID}, source.Window{})
	fmt.Println(source.Render(posts, 1000), err)
	// Output:
	// "Mira" (person):
	// > @Tern fix the build <nil>
}
