package superagenttest_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/superagent/superagenttest"
)

// A Chat can lose the answer to a send that took effect, as a real service can.
func ExampleChat_Fail() {
	chat := superagenttest.NewChat("chat")
	chat.Fail(func(deliver.Message) (bool, error) { return true, errors.New("connection reset") })

	m := deliver.Message{Key: "k1", Kind: deliver.Result, Text: "Done."}
	_, err := chat.Send(context.Background(), m)
	_, found, _ := chat.Find(context.Background(), m)
	fmt.Println(err, found, chat.Messages("")[0].Text)
	// Output: connection reset true Done.
}
