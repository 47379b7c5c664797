package main

import (
	"testing"

	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func Example() {
	main()
	// Output: thread 42: That has 4 words.
}

func TestWork(t *testing.T) {
	agent := superagenttest.Start(t, superagent.Config{Executor: ticket.ExecutorFunc(work)})
	agent.Ask("thread", "two words")
	if got := agent.AwaitMessages("thread", 1)[0].Text; got != "That has 2 words." {
		t.Errorf("got %q", got)
	}
}
