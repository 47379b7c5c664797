package fleet_test

import (
	"context"
	"fmt"
	"os"

	"github.com/superagent/superagent/superagent/cli"
	"github.com/superagent/superagent/superagent/cli/fleet"
)

func ExampleMain() {
	status := fleet.Main(context.Background(), cli.Options{Args: []string{"node"}, Stderr: os.Stdout, Getenv: func(string) string { return "" }})
	fmt.Println(status)
	// Output:
	// superagent-fleet: fleet.secret_env: the environment variable SUPERAGENT_FLEET_SECRET is not set. Export it with one secret on the daemon and every node, such as from "openssl rand -hex 32".
	// 1
}
