package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/panel"
)

// forDaemon gives a command the flag by which it finds a daemon that has no file.
func (a *App) forDaemon(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&a.stateDir, "state-dir", "", "use the daemon whose state is in `DIR` (default: the configuration's, or ./state)")
	_ = cmd.MarkFlagDirname("state-dir") // fails only without the flag
	if cmd.ValidArgsFunction == nil && !strings.Contains(cmd.Use, "FILE") {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	return cmd
}

// locate returns the configuration of the daemon that the flags name. With
// --state-dir, only a file that --config names is read, so the daemon can be
// reached from any folder, and while its file is broken.
func (a *App) locate() (*config.File, error) {
	moved := func(f *config.File) { f.StateDir = cmp.Or(flagPath(a.stateDir), f.StateDir) }
	if a.stateDir != "" && a.configPath == "" {
		return a.loader().Parse(nil, moved)
	}
	return a.Load(moved)
}

// errNoRecords is for a state directory that no daemon has used.
var errNoRecords = errors.New("no daemon has kept records")

func noRecords(file *config.File) error {
	return source.Permanent(fmt.Errorf("%w in %s", errNoRecords, file.StateDir), "Start one, or name its files with --config or --state-dir.")
}

// openRecords opens the daemon's database for reading, whether or not it runs.
func openRecords(ctx context.Context, file *config.File) (*sqlite.Store, error) {
	db, err := sqlite.OpenReadOnly(ctx, file.Database())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noRecords(file)
	}
	return db, err
}

// withRecords calls use with the daemon's database.
func (a *App) withRecords(ctx context.Context, use func(*sqlite.Store) error) error {
	file, err := a.locate()
	if err != nil {
		return err
	}
	db, err := openRecords(ctx, file)
	if err != nil {
		return err
	}
	defer db.Close()
	return use(db)
}

// query answers from the database, which works also while the daemon hangs. A
// daemon that keeps its records in another Store is asked instead.
func query[T any](ctx context.Context, a *App, ask func(panel.Queries) (T, error)) (answer T, _ error) {
	file, err := a.locate()
	if err != nil {
		return answer, err
	}
	db, err := openRecords(ctx, file)
	if err == nil {
		defer db.Close()
		return ask(panel.NewReader(db))
	}
	if client, down := file.PanelClient(); down == nil {
		return ask(client)
	}
	return answer, err
}

// show prints the answer to a query, as JSON or else with text.
func show[T any](ctx context.Context, a *App, asJSON bool, ask func(panel.Queries) (T, error), text func(T)) error {
	answer, err := query(ctx, a, ask)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(a, answer)
	}
	text(answer)
	return nil
}

// command returns a command line that reaches the same daemon as this one.
func (a *App) command(words ...string) string {
	line := a.Name + " " + strings.Join(words, " ")
	if a.configPath != "" {
		line += " --config " + shellWord(a.configPath)
	}
	if a.stateDir != "" {
		line += " --state-dir " + shellWord(a.stateDir)
	}
	return line
}
