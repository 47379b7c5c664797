// Executor runs the engine around a program's own agent.
package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

// router stands in for a model. For a real one, use llm.NewEvaluator.
var router = eval.EvaluatorFunc(func(context.Context, eval.Candidate) (eval.Assessment, error) {
	return eval.Assessment{Decision: eval.Accept}, nil
})

// work is one turn of your agent. It ends with a Report.
func work(ctx context.Context, a ticket.Assignment, host ticket.Host) error {
	answer := fmt.Sprintf("That has %d words.", len(strings.Fields(a.Mandate.Request)))
	return host.Report(ctx, ticket.Report{Status: ticket.Ready, Message: answer})
}

func run(ctx context.Context, feed *source.Feed, send deliver.ChannelFunc) error {
	db, err := sqlite.Open(ctx, sqlite.Memory) // or a file's path
	if err != nil {
		return err
	}
	defer db.Close()
	engine, err := superagent.New(superagent.Config{
		Store:     db,
		Evaluator: router,
		Executor:  ticket.ExecutorFunc(work),
		Sources:   []source.Source{feed},
		Channels:  map[string]deliver.Channel{"app": send},
		Policy:    policy.Policy{Sources: map[string]policy.Access{"app": {Allow: []string{"u1"}}}},
	})
	if err != nil {
		return err
	}
	return engine.Run(ctx)
}

func main() {
	ctx, stop := context.WithCancel(context.Background())
	group, ctx := errgroup.WithContext(ctx)
	feed := source.NewFeed("app")
	group.Go(func() error {
		return run(ctx, feed, func(_ context.Context, m deliver.Message) (deliver.Receipt, error) {
			fmt.Printf("thread %s: %s\n", m.Thread.ID, m.Text)
			stop()
			return deliver.Receipt{}, nil
		})
	})
	group.Go(func() error {
		return feed.Put(ctx, source.Trigger{ID: "m1", Thread: source.Thread{ID: "42"}, Actor: source.Actor{ID: "u1"}, Addressed: true, Text: "Count these four words"})
	})
	if err := group.Wait(); err != nil {
		log.Fatal(err)
	}
}
