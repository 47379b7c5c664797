package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/superagent/internal/usd"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/ticket"
)

func (a *App) ticketsCommand() *cobra.Command {
	var (
		list          listFlags
		stage, search string
		stages        []string
	)
	for _, s := range append(ticket.Stages(), panel.NeedsPerson, panel.Live) {
		stages = append(stages, string(s))
	}
	cmd := &cobra.Command{
		Use:               "tickets [ID]",
		Short:             "List tickets, or show one with its timeline and messages",
		Example:           "  " + a.Name + " tickets --stage needs-person\n  " + a.Name + " tickets t4kq7zpa",
		Args:              takes(0, 1, "at most one ticket's id"),
		ValidArgsFunction: a.completeTickets(""),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if len(args) == 1 {
				return show(ctx, a, list.json, func(q panel.Queries) (panel.TicketDetail, error) { return q.Ticket(ctx, typedID(args[0])) }, a.printTicket)
			}
			filter := panel.TicketFilter{Stage: ticket.Stage(strings.ToLower(stage)), Search: search, Cursor: list.Cursor}
			return show(ctx, a, list.json, func(q panel.Queries) (panel.List[panel.Ticket], error) { return q.Tickets(ctx, filter) }, a.printTickets)
		},
	}
	list.register(cmd.Flags())
	cmd.Flags().StringVar(&stage, "stage", "", "list those at `STAGE`: "+strings.Join(stages, ", "))
	cmd.Flags().StringVar(&search, "search", "", "list those with `TEXT` in their title or request, or with that pull request's URL")
	_ = cmd.RegisterFlagCompletionFunc("stage", cobra.FixedCompletions(stages, cobra.ShellCompDirectiveNoFileComp)) // fails only without the flag
	return a.forDaemon(cmd)
}

func typedID(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// completeTickets completes a first argument with the newest tickets at a stage.
func (a *App) completeTickets(stage ticket.Stage) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		list, _ := query(cmd.Context(), a, func(q panel.Queries) (panel.List[panel.Ticket], error) { // a shell has no place for an error
			return q.Tickets(cmd.Context(), panel.TicketFilter{Stage: stage, Cursor: panel.Cursor{Limit: panel.MaxLimit}})
		})
		for _, t := range list.Items {
			if strings.HasPrefix(t.ID, prefix) {
				ids = append(ids, cobra.CompletionWithDesc(t.ID, string(t.Stage)+": "+oneLine(t.Title, 80)))
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// standing is a ticket's stage or, once it has ended, how it ended.
func standing(t panel.Ticket) string {
	if !t.Live() {
		return string(t.Stage) + ": " + string(t.End)
	}
	return string(t.Stage)
}

func (a *App) printTickets(list panel.List[panel.Ticket]) {
	if len(list.Items) == 0 {
		fmt.Fprintln(a.Stdout, "No tickets.")
		return
	}
	rows := newTable(a.Stdout, "")
	rows.row("ID", "STAGE", "UPDATED", "COST", "ASKED BY", "WHERE", "TITLE")
	for _, t := range list.Items {
		rows.row(t.ID, standing(t), when(t.Updated), usd.Format(t.Usage.USD), oneLine(t.Mandate.Sender.String(), 40), oneLine(t.Mandate.Thread.ID, 60), t.Title)
	}
	rows.flush()
	a.more(list.Next)
}

// nextStep says what a person can do for a ticket that needs one.
func (a *App) nextStep(t panel.Ticket) string {
	switch t.Stage {
	case ticket.StageQuestion:
		return "Reply where it was asked, or: " + a.command("answer", t.ID, `"..."`)
	case ticket.StageReview:
		return "Review " + cmp.Or(t.Work.Link(), t.Work.Branch)
	case ticket.StageBlocked, ticket.StageFailed:
		return "Remove the cause, then: " + a.command("retry", t.ID)
	default:
		return ""
	}
}

// cost says what model calls came to.
func cost(u eval.Usage) string {
	text := usd.Format(u.USD) + " for " + count(int(u.Total()), "token")
	if u.Estimated {
		return "about " + text
	}
	return text
}

func (a *App) printTicket(d panel.TicketDetail) {
	m := d.Mandate
	fmt.Fprintf(a.Stdout, "%s  %s\n", d.ID, oneLine(d.Title, maxDetail))
	facts := newTable(a.Stdout, "  ")
	facts.field("stage", standing(d.Ticket))
	facts.field("held by", string(d.Hold))
	facts.field("outage", d.Turn.Outage)
	facts.field("next", a.nextStep(d.Ticket))
	facts.field("asked by", fmt.Sprintf("%s, %s (%s)", m.Sender, when(d.Created), m.Strength))
	facts.field("where", cmp.Or(m.URL, m.Thread.URL, m.Thread.ID))
	for _, r := range m.Rules {
		facts.field("rule", r.Name)
	}
	facts.field("decision", d.Decision)
	facts.field("repository", d.Repository)
	if d.Work.Pushed {
		facts.field("branch", d.Work.Branch)
	}
	facts.field("pull request", d.Work.Pull.URL)
	facts.field("cost", cost(d.Usage)+" in "+count(d.Turn.Number, "turn"))
	facts.flush()
	a.section("Request", m.Request)
	if d.Stage.NeedsPerson() {
		a.section("The worker says", d.Message)
	}

	fmt.Fprintln(a.Stdout, "\nTimeline")
	timeline := newTable(a.Stdout, "  ")
	for _, e := range d.Timeline {
		timeline.row(when(e.Time), e.Text)
	}
	timeline.flush()

	fmt.Fprintf(a.Stdout, "\nAttention: %s sent, %d held back\n", count(len(d.Ledger.Sent), "message"), len(d.Ledger.Held))
	ledger := newTable(a.Stdout, "  ")
	entry := func(m deliver.Message, fate string) {
		ledger.row(when(cmp.Or(m.SentAt, m.Created)), string(m.Kind), fate, oneLine(m.Text, maxDetail)+" "+m.Link)
	}
	for _, m := range d.Ledger.Sent {
		entry(m, "sent to "+m.Thread.ID)
	}
	for _, m := range d.Ledger.Held {
		entry(m, "held: "+string(m.Rule))
	}
	ledger.flush()
	for _, m := range d.Stuck {
		a.printStuck(m)
	}
}
