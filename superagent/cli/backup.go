package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/source"
)

func (a *App) backupCommand() *cobra.Command {
	return a.forDaemon(&cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the database and unpushed commits to a new file, also while the daemon runs",
		Args:  takes(1, 1, "the name of the file to write"),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := args[0]
			file, err := a.locate()
			if err != nil {
				return err
			}
			db, err := openRecords(cmd.Context(), file)
			if err != nil {
				return err
			}
			defer db.Close()
			skipped, err := file.Backup(cmd.Context(), db, path)
			switch {
			case errors.Is(err, fs.ErrExist):
				return exists(path)
			case errors.Is(err, fs.ErrNotExist):
				return source.Permanent(fmt.Errorf("the folder of %s doesn't exist", path), "Create it first.")
			case err != nil:
				return err
			}
			fmt.Fprintf(a.Stdout, "Backed up the database and unpushed commits to %s.\n", path)
			for _, why := range skipped {
				fmt.Fprintln(a.Stdout, "It lacks those of", oneLine(why.Error(), maxCell))
			}
			return nil
		},
	})
}
