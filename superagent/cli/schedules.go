package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/superagent/schedule"
)

func (a *App) schedulesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "schedules",
		Short: "List the schedules, with each one's last and next run",
		Args:  takes(0, 0, "no argument"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := a.schedules(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(a, all)
			}
			a.printSchedules(all)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return a.forDaemon(cmd)
}

// schedules returns the daemon's schedules, and those of the file that it has yet to read.
func (a *App) schedules(ctx context.Context) ([]schedule.Status, error) {
	file, err := a.locate()
	if err != nil {
		return nil, err
	}
	all, err := query(ctx, a, func(q panel.Queries) ([]schedule.Status, error) { return q.Schedules(ctx) })
	if err != nil && (!errors.Is(err, errNoRecords) || len(file.Schedules) == 0) {
		return nil, err
	}
	for _, entry := range file.Schedules {
		s := schedule.Schedule(entry)
		i := slices.IndexFunc(all, func(known schedule.Status) bool { return known.Name == s.Name })
		if i < 0 {
			all = append(all, schedule.Status{Record: schedule.Record{Schedule: s, Due: s.Next(time.Now())}})
		}
		if i < 0 || all[i].Schedule != s {
			fmt.Fprintf(a.Stderr, "The file's schedule %s takes effect when the daemon next starts.\n", s.Name)
		}
	}
	return all, nil
}

func (a *App) printSchedules(all []schedule.Status) {
	if len(all) == 0 {
		fmt.Fprintln(a.Stdout, "There are no schedules.")
		return
	}
	t := newTable(a.Stdout, "")
	t.row("NAME", "CRON", "ZONE", "LAST RUN", "NEXT RUN")
	for _, s := range all {
		last := "never"
		if s.Ticket != "" {
			last = fmt.Sprintf("%s %s %s", when(s.Last), s.Ticket, cmp.Or(string(s.End), string(s.Stage)))
		}
		next := s.Due.Local().Format("2006-01-02 15:04 MST")
		if s.Paused {
			next = "paused: retry or stop " + s.Ticket
		}
		t.row(s.Name, s.Cron, cmp.Or(s.Zone, "UTC"), last, next)
	}
	t.flush()
}
