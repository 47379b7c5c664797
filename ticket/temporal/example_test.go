package temporal_test

import (
	"crypto/rand"
	"fmt"
	"log/slog"

	"go.temporal.io/sdk/client"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/temporal"
)

// The Executor becomes the engine's, and its Serve one of the engine's Services.
func ExampleNew() {
	c, err := client.NewLazyClient(client.Options{HostPort: "127.0.0.1:7233", Logger: slog.Default()})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	cfg := temporal.Config{Client: c, Dir: "state/fleet", Secret: "guessable"}
	_, err = temporal.New(cfg)
	fmt.Println(source.Explain(err))

	cfg.Secret = rand.Text()
	_, err = temporal.New(cfg)
	fmt.Println(err)
	// Output:
	// the fleet's secret is shorter than 16 characters. Make one with "openssl rand -hex 32".
	// <nil>
}
