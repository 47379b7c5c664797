package workspace_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// printingHost stands in for the engine.
type printingHost struct{ ticket.Host }

func (printingHost) Report(_ context.Context, r ticket.Report) error {
	_, err := fmt.Println(r.Status, r.Message)
	return err
}

// An Executor of your own gets its directory, clean-up and bundles from a Manager.
func ExampleManager_Executor() {
	dir, err := os.MkdirTemp("", "tickets")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	manager, err := workspace.NewManager(workspace.Config{Dir: dir, Runner: workspace.Unconfined{}})
	if err != nil {
		log.Fatal(err)
	}
	executor := manager.Executor(func(ctx context.Context, w *workspace.Workspace, a ticket.Assignment) error {
		p, err := w.Start(ctx, workspace.Command{Args: []string{"echo", "working on", a.Title}, Stdout: os.Stdout})
		if err != nil {
			return err
		}
		if err := p.Wait(); err != nil {
			return err
		}
		return w.Host().Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Done."})
	})
	if err := executor.Run(context.Background(), ticket.Assignment{Ticket: "t1", Title: "a question"}, printingHost{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// working on a question
	// ready Done.
}
