package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store/sqlite"
)

func (a *App) backupCommand() *cobra.Command {
	return a.forDaemon(&cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the database to a new file, also while the daemon runs",
		Args:  takes(1, 1, "the name of the file to write"),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[0]
			return a.withRecords(cmd.Context(), func(db *sqlite.Store) error {
				switch err := db.Backup(cmd.Context(), path); {
				case errors.Is(err, fs.ErrExist):
					return exists(path)
				case errors.Is(err, fs.ErrNotExist):
					return source.Permanent(fmt.Errorf("the folder of %s doesn't exist", path), "Create it first.")
				case err != nil:
					return err
				}
				fmt.Fprintf(a.Stdout, "Backed up the database to %s. Tickets' directories are not in it.\n", path)
				return nil
			})
		},
	})
}
