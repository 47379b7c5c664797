package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/superagent/memory"
	"github.com/superagent/superagent/superagent/panel"
)

func (a *App) memoryCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "memory [REPOSITORY]",
		Short: "List what workers are told of each repository",
		Args:  takes(0, 1, "at most one repository"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			repository := strings.Join(args, "")
			return show(ctx, a, asJSON, func(q panel.Queries) ([]memory.Lesson, error) { return q.Memory(ctx, repository) }, a.printLessons)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return a.forDaemon(cmd)
}

func (a *App) printLessons(lessons []memory.Lesson) {
	if len(lessons) == 0 {
		fmt.Fprintln(a.Stdout, "Nothing is remembered.")
		return
	}
	t := newTable(a.Stdout, "")
	t.row("ID", "REPOSITORY", "KIND", "SINCE", "FROM", "LESSON")
	for _, l := range lessons {
		from := l.By
		if l.Kind == memory.Fact {
			from = l.Path
		}
		t.row(l.ID, l.Repository, string(l.Kind), when(l.Since), from, l.Text)
	}
	t.flush()
}

func forgetOrder(args []string) order {
	id := typedID(args[0])
	return order{id, func(ctx context.Context, c controls) (string, error) {
		return "Forgot " + id + ".", c.Forget(ctx, id)
	}}
}

// completeLessons completes a first argument with the lessons' ids.
func (a *App) completeLessons(cmd *cobra.Command, args []string, prefix string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	lessons, _ := query(cmd.Context(), a, func(q panel.Queries) ([]memory.Lesson, error) { // a shell has no place for an error
		return q.Memory(cmd.Context(), "")
	})
	for _, l := range lessons {
		if len(args) == 0 && strings.HasPrefix(l.ID, prefix) {
			ids = append(ids, cobra.CompletionWithDesc(l.ID, oneLine(l.Text, 80)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
