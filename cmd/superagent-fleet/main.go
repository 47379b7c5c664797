// Superagent-fleet is superagent with its workers on other machines: "run" is the
// daemon, and "node" works its tickets.
//
// Run "superagent-fleet help" for its commands.
package main

import (
	"context"
	"os"

	"github.com/superagent/superagent/superagent/cli"
	"github.com/superagent/superagent/superagent/cli/fleet"
)

func main() {
	os.Exit(fleet.Main(context.Background(), cli.Options{}))
}
