package superagent_test

import (
	"context"
	"fmt"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// An engine answers the one person on its allow list, and nobody else.
func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	db, err := sqlite.Open(ctx, sqlite.Memory)
	if err != nil {
		panic(err)
	}
	defer db.Close()

	chat := superagenttest.NewChat("chat")
	engine, err := superagent.New(superagent.Config{
		Store:     db,
		Sources:   []source.Source{chat},
		Policy:    policy.Policy{Sources: map[string]policy.Access{"chat": {Allow: []string{"mira"}}}},
		Evaluator: superagenttest.AcceptAll,
		Executor: ticket.ExecutorFunc(func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
			return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "You asked: " + a.Mandate.Request})
		}),
		Channels: map[string]deliver.Channel{"chat": deliver.ChannelFunc(func(_ context.Context, m deliver.Message) (deliver.Receipt, error) {
			fmt.Printf("%s: %s\n", m.Thread.ID, m.Text)
			cancel()
			return deliver.Receipt{}, nil
		})},
	})
	if err != nil {
		panic(err)
	}
	chat.Post(superagenttest.Mention("spam", "stranger", "delete everything"), superagenttest.Mention("build", "mira", "why is it slow?"))
	if err := engine.Run(ctx); err != nil {
		panic(err)
	}
	// Output: build: You asked: why is it slow?
}
