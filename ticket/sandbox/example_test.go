package sandbox_test

import (
	"fmt"
	"log"
	"os"

	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

func Example() {
	state, err := os.MkdirTemp("", "state-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(state)

	runner, err := sandbox.New(sandbox.Config{Allow: []string{"*.example.com"}, Hide: []string{state}})
	if err == nil {
		// Give the Manager to a worker. The engine calls its Check before any work.
		_, err = workspace.NewManager(workspace.Config{Dir: state, Runner: runner})
	}
	fmt.Println(err)
	fmt.Println(sandbox.CheckAllow("example.com:0"))
	// Output:
	// <nil>
	// its port is not between 1 and 65535
}
