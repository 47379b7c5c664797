package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent/panel"
)

// controls are the commands of both an Engine and a Client of its panel.
type controls interface {
	Stop(ctx context.Context, id string) error
	Retry(ctx context.Context, id string) error
	Answer(ctx context.Context, id, text string) error
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error
}

// order is one command to the daemon.
type order struct {
	// ticket is empty for an order that concerns none.
	ticket string
	give   func(controls) error
	done   string
}

func (a *App) steerCommands() []*cobra.Command {
	const oneID = "one ticket's id"
	command := func(use, short string, args cobra.PositionalArgs, complete cobra.CompletionFunc, read func(ctx context.Context, id string, rest []string) order) *cobra.Command {
		return a.forDaemon(&cobra.Command{Use: use, Short: short, Args: args, ValidArgsFunction: complete, RunE: func(cmd *cobra.Command, args []string) error {
			var id string
			if len(args) > 0 {
				id, args = ticketID(args[0]), args[1:]
			}
			o := read(cmd.Context(), id, args)
			o.ticket = id
			return a.steer(cmd.Context(), o)
		}})
	}
	return []*cobra.Command{
		command("stop ID", "Stop a ticket for good", takes(1, 1, oneID), a.completeTickets(panel.Live), func(ctx context.Context, id string, _ []string) order {
			return order{give: func(c controls) error { return c.Stop(ctx, id) }, done: "Stopped " + id + "."}
		}),
		command("retry ID", "Have a blocked, failed, held or ended ticket go on", takes(1, 1, oneID), a.completeTickets(""), func(ctx context.Context, id string, _ []string) order {
			return order{give: func(c controls) error { return c.Retry(ctx, id) }, done: "Ticket " + id + " will go on."}
		}),
		command("answer ID TEXT", "Answer a ticket's question, or give it a follow-up", takes(2, math.MaxInt, oneID+", then the answer"), a.completeTickets(panel.Live), func(ctx context.Context, id string, words []string) order {
			return order{give: func(c controls) error { return c.Answer(ctx, id, strings.Join(words, " ")) }, done: "Ticket " + id + " has your answer."}
		}),
		command("pause", "Hold evaluations, starts, pushes and messages", takes(0, 0, "no argument"), nil, func(ctx context.Context, _ string, _ []string) order {
			return order{give: func(c controls) error { return c.Pause(ctx) }, done: "Paused, also across restarts. Events are still recorded, and running turns finish."}
		}),
		command("resume", "Undo pause", takes(0, 0, "no argument"), nil, func(ctx context.Context, _ string, _ []string) order {
			return order{give: func(c controls) error { return c.Resume(ctx) }, done: "Resumed."}
		}),
		a.syncMembersCommand(),
	}
}

// A daemon that starts or stops has its database a moment longer than its panel
// listens, and so does another command that found it down.
const (
	handoverTime = 10 * time.Second
	handoverPoll = 100 * time.Millisecond
)

// steer gives an order to the daemon or, if that is down, records it.
func (a *App) steer(ctx context.Context, o order) error {
	file, err := a.locate()
	if err != nil {
		return fmt.Errorf("%w\nPass --state-dir alone to reach the daemon without the file", err)
	}
	for began := time.Now(); ; {
		client, err := file.PanelClient()
		if err == nil {
			err = o.give(client)
		}
		done := o.done
		if errors.Is(err, panel.ErrNotRunning) {
			err, done = a.offline(ctx, file, o), done+" The daemon is not running, and will see this when it starts."
		}
		switch {
		case err == nil:
			fmt.Fprintln(a.Stdout, done)
			return nil
		case !errors.Is(err, sqlite.ErrLocked):
			return err
		case time.Since(began) > handoverTime:
			return source.Permanent(errors.New("the daemon is running, but its panel is not listening"), "Its log says why. Once it is stopped, this command works without it.")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(handoverPoll):
		}
	}
}

func (a *App) syncMembersCommand() *cobra.Command {
	return a.forDaemon(&cobra.Command{
		Use:   "sync-members",
		Short: "Read the members of the chats in allow_chats again",
		Args:  takes(0, 0, "no argument"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := a.locate()
			if err != nil {
				return err
			}
			client, err := file.PanelClient()
			if err == nil {
				err = client.SyncMembers(cmd.Context())
			}
			switch {
			case errors.Is(err, panel.ErrNotRunning):
				return source.Permanent(err, "It reads the members whenever it starts.")
			case err != nil:
				return source.Permanent(err, "Run "+a.command("status")+".")
			}
			fmt.Fprintln(a.Stdout, "The allow lists have the chats' present members.")
			return nil
		},
	})
}
