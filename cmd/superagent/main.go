// Superagent decides whether a coding agent should act, keeps it inside what
// was allowed, and decides whether anyone needs to hear about it.
//
// Run "superagent help" for its commands.
package main

import (
	"context"
	"os"

	"github.com/superagent/superagent/superagent/cli"
)

func main() {
	os.Exit(cli.Main(context.Background(), cli.Options{}))
}
