package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/panel"
)

// controls are the commands of both an Engine and a Client of its panel.
type controls interface {
	Stop(ctx context.Context, id string) error
	Retry(ctx context.Context, id string) error
	Answer(ctx context.Context, id, text string) error
	Resend(ctx context.Context, key string) error
	Dismiss(ctx context.Context, key string) error
	Forget(ctx context.Context, lesson string) error
	Pause(ctx context.Context) error
	Resume(ctx context.Context) error
}

// order is one command to the daemon.
type order struct {
	// id is a ticket's or a Message's, and empty for an order that concerns neither.
	id string
	// give returns what to tell the operator if it succeeds.
	give func(context.Context, controls) (done string, _ error)
}

// action is what an order does to one kind of subject.
type action struct {
	do func(c controls, ctx context.Context, id string) error
	// done has a verb for the id.
	done string
}

// either is the order for an id that is a ticket's or else an unsent Message's.
func either(id string, ofTicket, ofMessage action) order {
	return order{id, func(ctx context.Context, c controls) (string, error) {
		for _, a := range []action{ofTicket, ofMessage} {
			if err := a.do(c, ctx, id); !errors.Is(err, superagent.ErrNotFound) {
				return fmt.Sprintf(a.done, id), err
			}
		}
		return "", fmt.Errorf("ticket or message %q: %w", id, superagent.ErrNotFound)
	}}
}

func (a *App) steerCommands() []*cobra.Command {
	const oneID = "the id of one ticket or unsent message"
	command := func(use, short string, args cobra.PositionalArgs, complete cobra.CompletionFunc, read func(args []string) order) *cobra.Command {
		return a.forDaemon(&cobra.Command{Use: use, Short: short, Args: args, ValidArgsFunction: complete, RunE: func(cmd *cobra.Command, args []string) error {
			return a.steer(cmd.Context(), read(args))
		}})
	}
	return []*cobra.Command{
		command("stop ID", "Stop a ticket for good, or give up an unsent message", takes(1, 1, oneID), a.orMessages(a.completeTickets(panel.Live)), func(args []string) order {
			return either(typedID(args[0]), action{controls.Stop, "Stopped %s."}, action{controls.Dismiss, "Gave up message %s."})
		}),
		command("retry ID", "Have a blocked, failed, held or ended ticket go on, or resend an unsent message", takes(1, 1, oneID), a.orMessages(a.completeTickets("")), func(args []string) order {
			return either(typedID(args[0]), action{controls.Retry, "%s will go on."}, action{controls.Resend, "Message %s is queued again."})
		}),
		command("answer ID TEXT", "Answer a ticket's question, or give it a follow-up", takes(2, math.MaxInt, "one ticket's id, then the answer"), a.completeTickets(panel.Live), func(args []string) order {
			id := typedID(args[0])
			return order{id, func(ctx context.Context, c controls) (string, error) {
				return "Ticket " + id + " has your answer.", c.Answer(ctx, id, strings.Join(args[1:], " "))
			}}
		}),
		command("forget ID", "Remove a lesson from its repository's memory", takes(1, 1, "the id of one lesson"), a.completeLessons, forgetOrder),
		command("pause", "Hold evaluations, starts, pushes and messages", takes(0, 0, "no argument"), nil, func([]string) order {
			return order{give: func(ctx context.Context, c controls) (string, error) {
				return "Paused, also across restarts. Events are still recorded, and running turns finish.", c.Pause(ctx)
			}}
		}),
		command("resume", "Undo pause", takes(0, 0, "no argument"), nil, func([]string) order {
			return order{give: func(ctx context.Context, c controls) (string, error) { return "Resumed.", c.Resume(ctx) }}
		}),
		a.syncMembersCommand(),
	}
}

// orMessages completes a first argument with the stuck Messages too.
func (a *App) orMessages(tickets cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ids, directive := tickets(cmd, args, prefix)
		list, _ := query(cmd.Context(), a, func(q panel.Queries) (panel.List[deliver.Message], error) { // a shell has no place for an error
			return q.Messages(cmd.Context(), panel.MessageFilter{State: deliver.Stuck, Cursor: panel.Cursor{Limit: panel.MaxLimit}})
		})
		for _, m := range list.Items {
			if len(args) == 0 && strings.HasPrefix(m.Key, prefix) {
				ids = append(ids, cobra.CompletionWithDesc(m.Key, "unsent: "+oneLine(m.Text, 80)))
			}
		}
		return ids, directive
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
		var done string
		client, err := file.PanelClient()
		if err == nil {
			done, err = o.give(ctx, client)
		}
		if errors.Is(err, panel.ErrNotRunning) {
			done, err = a.offline(ctx, file, o)
			done += " The daemon is not running, and will see this when it starts."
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
