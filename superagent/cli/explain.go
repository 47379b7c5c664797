package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/panel"
)

func (a *App) explainCommand() *cobra.Command {
	var list listFlags
	cmd := &cobra.Command{
		Use:   "explain URL",
		Short: "Say why a message was or wasn't acted on",
		Long: `Explain says what became of the message at a URL, and why. Given an issue, a pull
request or a thread's id, it explains each event there.`,
		Example: "  " + a.Name + " explain 'https://HOST/acme/kiln/issues/12#issuecomment-345'\n  " + a.Name + " explain acme/kiln#12",
		Args:    takes(1, 1, "the URL of one message or thread"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ask := func(q panel.Queries) (panel.Explanation, error) {
				return q.Explain(cmd.Context(), args[0], list.Cursor)
			}
			return show(cmd.Context(), a, list.json, ask, a.printExplanation)
		},
	}
	list.register(cmd.Flags())
	return a.forDaemon(cmd)
}

// fateInWords says what a Fate meant for the message's author.
func fateInWords(f store.Fate) string {
	return cmp.Or(map[store.Fate]string{
		store.Queued:      "Not yet: it waits to be assessed",
		store.Refused:     "Not acted on: it was refused at the gate, so no model saw it",
		store.Delivered:   "Acted on: it was delivered to a ticket's worker",
		store.Noted:       "Not acted on: it is kept as context for a ticket's next turn",
		store.Accepted:    "Acted on: it was accepted, and opened a ticket",
		store.Attached:    "Acted on: it was attached to a ticket",
		store.Stopped:     "Acted on: it was a stop",
		store.Ignored:     "Not acted on: it was assessed, and ignored",
		store.Observed:    "Not acted on: auto mode would accept it, but the mode was observe",
		store.Unavailable: "Not acted on: the model was unavailable",
		store.Withdrawn:   "Not acted on: it was stopped before it was decided",
	}[f], string(f))
}

// printWatch gives the facts that tell the likely causes apart.
func (a *App) printWatch() {
	file, err := a.locate()
	if err != nil {
		return
	}
	var watched []string
	for _, s := range file.Integrations() {
		watched = append(watched, s.Repositories...)
		for _, chat := range s.Chats {
			watched = append(watched, chat.ID)
		}
	}
	if len(watched) > 0 {
		fmt.Fprintf(a.Stdout, "The configuration names %s.\n", oneLine(strings.Join(watched, ", "), maxCell))
	}
	if _, err := file.PanelClient(); errors.Is(err, panel.ErrNotRunning) {
		fmt.Fprintln(a.Stdout, "The agent is not running now.")
	}
}

func (a *App) printExplanation(e panel.Explanation) {
	if len(e.Hints) > 0 {
		fmt.Fprintln(a.Stdout, "That message was never seen. The likely causes:")
		for _, hint := range e.Hints {
			fmt.Fprintln(a.Stdout, "  -", hint)
		}
		a.printWatch()
		if len(e.Triggers.Items) == 0 {
			return
		}
		fmt.Fprint(a.Stdout, "\nWhat was seen on ")
	}
	fmt.Fprintln(a.Stdout, oneLine(e.Thread.ID+" "+e.Thread.Title, maxDetail))
	for _, item := range slices.Backward(e.Triggers.Items) {
		t := item.Trigger
		fmt.Fprintf(a.Stdout, "\n%s  %s (%s)\n", when(t.Received), oneLine(t.Actor.String(), 80), t.Kind)
		if text := oneLine(t.Body(), 200); text != "" {
			fmt.Fprintln(a.Stdout, "  >", text)
		}
		fmt.Fprintf(a.Stdout, "  %s.\n", fateInWords(t.Fate))
		facts := newTable(a.Stdout, "  ")
		facts.field("reason", t.Reason)
		if t.Pruned {
			facts.field("text", "pruned, since it is older than the retention period")
		}
		if d := item.Decision; d != nil {
			if d.Reason != t.Reason {
				facts.field("router", d.Reason)
			}
			facts.field("rules", strings.Join(d.Rules, ", "))
			facts.field("reply", d.Reply)
			facts.field("decision", d.ID)
		}
		facts.field("ticket", t.Ticket)
		if t.Fate == store.Queued {
			facts.field("next", "If it stays so, see whether the agent is paused or failing: "+a.command("status"))
		}
		facts.flush()
	}
	if len(e.Tickets) > 0 {
		fmt.Fprintln(a.Stdout, "\nTickets")
	}
	rows := newTable(a.Stdout, "  ")
	for _, t := range e.Tickets {
		rows.row(t.ID, standing(t), t.Title+" "+t.Work.Pull.URL)
	}
	rows.flush()
	a.more(e.Triggers.Next)
}
