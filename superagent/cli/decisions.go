package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/panel"
)

func (a *App) decisionsCommand() *cobra.Command {
	var (
		list   listFlags
		filter panel.DecisionFilter
		export string
	)
	cmd := &cobra.Command{
		Use:   "decisions [ID]",
		Short: "List decisions with their reasons, or export them as eval cases",
		Long: `Decisions lists what the router decided, and why. With an id, it shows one.

--export writes every decision that the other flags select, not just one page, as
cases for the eval command. A case expects the same decision again or, if that was
marked wrong in the panel, another.`,
		Example: "  " + a.Name + " decisions --would-accept\n  " + a.Name + " decisions --marked --export cases.yaml",
		Args:    takes(0, 1, "at most one decision's id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, id := cmd.Context(), typedID(strings.Join(args, ""))
			filter.Cursor, filter.Outcome = list.Cursor, eval.Outcome(strings.ToLower(string(filter.Outcome)))
			switch {
			case len(args) == 1:
				return a.withRecords(ctx, func(db *sqlite.Store) error { return a.oneDecision(ctx, db, id, export, list.json) })
			case export != "":
				cases, err := query(ctx, a, func(q panel.Queries) ([]evaltest.Case, error) { return allCases(ctx, q, filter) })
				if err != nil {
					return err
				}
				return a.export(export, cases)
			}
			return show(ctx, a, list.json, func(q panel.Queries) (panel.List[store.Decision], error) { return q.Decisions(ctx, filter) }, a.printDecisions)
		},
	}
	flags := cmd.Flags()
	list.register(flags)
	flags.BoolVar(&filter.WouldAccept, "would-accept", false, "list what auto mode would have taken up")
	flags.BoolVar(&filter.Marked, "marked", false, "list those marked right or wrong in the panel")
	flags.StringVar((*string)(&filter.Outcome), "outcome", "", "list those with this `OUTCOME`: accept, attach, stop, ignore or unavailable")
	flags.StringVar(&export, "export", "", "write eval cases to the new `FILE`, or with - to standard output")
	cmd.MarkFlagsMutuallyExclusive("export", "json")
	return a.forDaemon(cmd)
}

func (a *App) oneDecision(ctx context.Context, records store.Reader, id, export string, asJSON bool) error {
	found, err := records.Decisions(ctx, store.DecisionQuery{ID: id, Page: store.Page{Limit: 1}})
	switch {
	case err != nil:
		return err
	case len(found) == 0 || id == "":
		return fmt.Errorf("decision %q: %w", id, superagent.ErrNotFound)
	case export != "":
		return a.export(export, casesOf(found))
	case asJSON:
		return printJSON(a, found[0])
	}
	d := found[0]
	fmt.Fprintf(a.Stdout, "%s  %s\n", d.ID, when(d.Time))
	facts := newTable(a.Stdout, "  ")
	facts.field("outcome", outcomeOf(d))
	facts.field("reason", d.Reason)
	facts.field("strength", string(d.Strength))
	facts.field("rules", strings.Join(d.Rules, ", "))
	facts.field("tickets", strings.Join(d.Tickets, ", "))
	facts.field("reply", d.Reply)
	facts.field("policy", d.Version)
	facts.field("cost", cost(d.Usage))
	facts.flush()
	for _, t := range d.Candidate.Triggers {
		a.section(oneLine(t.Actor.String()+" wrote on "+t.Thread.ID+" "+t.URL, maxCell), t.Body())
	}
	return nil
}

func outcomeOf(d store.Decision) string {
	outcome := string(d.Outcome)
	if d.WouldAccept {
		outcome = string(store.Observed)
	}
	if d.Mark != "" {
		outcome += " (" + string(d.Mark) + ")"
	}
	return outcome
}

func (a *App) printDecisions(list panel.List[store.Decision]) {
	if len(list.Items) == 0 {
		fmt.Fprintln(a.Stdout, "No decisions.")
		return
	}
	rows := newTable(a.Stdout, "")
	rows.row("ID", "TIME", "OUTCOME", "FROM", "WHERE", "WHY")
	for _, d := range list.Items {
		var last source.Trigger
		if len(d.Candidate.Triggers) > 0 {
			last = d.Candidate.Last()
		}
		why := oneLine(d.Reason, maxDetail)
		if len(d.Rules) > 0 {
			why = "[" + strings.Join(d.Rules, ", ") + "] " + why
		}
		rows.row(d.ID, when(d.Time), outcomeOf(d), oneLine(last.Actor.String(), 40), oneLine(last.Thread.ID, 60), why)
	}
	rows.flush()
	a.more(list.Next)
}

// casesOf returns a case for each Decision that a model made.
func casesOf(decisions []store.Decision) (cases []evaltest.Case) {
	for _, d := range decisions {
		if d.Outcome != eval.Unavailable && !d.Gated && len(d.Candidate.Triggers) > 0 {
			cases = append(cases, evaltest.CaseOf("decision-"+d.ID, d.Candidate, d.Decision, d.Mark == store.Wrong))
		}
	}
	return cases
}

func allCases(ctx context.Context, q panel.Queries, filter panel.DecisionFilter) (cases []evaltest.Case, _ error) {
	for filter.Limit = panel.MaxLimit; ; {
		page, err := q.Decisions(ctx, filter)
		cases = append(cases, casesOf(page.Items)...)
		if filter.Before = page.Next; err != nil || page.Next == 0 {
			return cases, err
		}
	}
}

// export writes cases to a new file, or to standard output for "-". What one
// file can't hold goes on in NAME-2.yaml, and so on.
func (a *App) export(path string, cases []evaltest.Case) error {
	if len(cases) == 0 {
		return errors.New("there is nothing to export: no model made any of the selected decisions")
	}
	texts, err := evaltest.MarshalFiles(cases)
	if err != nil {
		return err
	}
	if path == "-" {
		_, err = a.Stdout.Write(bytes.Join(texts, []byte("---\n")))
		return err
	}
	names := []string{path}
	for i, text := range texts {
		if ext := filepath.Ext(path); i > 0 {
			names = append(names, fmt.Sprintf("%s-%d%s", strings.TrimSuffix(path, ext), i+1, ext))
		}
		if err := writeNew(names[i], text, 0o600); err != nil {
			return err
		}
	}
	fmt.Fprintf(a.Stderr, "Wrote %s to %s.\n", count(len(cases), "case"), strings.Join(names, ", "))
	return nil
}

func exists(path string) error {
	return source.Permanent(fmt.Errorf("%s exists, and is left as it is", path), "Move it away, or choose another name.")
}

// writeNew writes a file that doesn't exist yet, whole or not at all.
func writeNew(path string, content []byte, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return exists(path)
	} else if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
