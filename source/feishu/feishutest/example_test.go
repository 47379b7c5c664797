package feishutest_test

import (
	"fmt"
	"log"

	"github.com/superagent/superagent/source/feishu/feishutest"
)

func Example() {
	server, err := feishutest.New(feishutest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	mira := server.User("Mira", "mira@example.com")
	request := server.Group("dev", mira).Say(mira, feishutest.Text("@Tern fix the build", server.Bot()))
	request.Reply(server.Bot(), feishutest.Text("Fixed."))

	fmt.Println(request.Content().JSON)
	fmt.Println(request.Answers()[0].Text(), request.InTopic())
	// Output:
	// {"text":"@_user_1 fix the build"}
	// Fixed. true
}
