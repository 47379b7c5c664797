package config

import (
	"context"
	"io"
	"path/filepath"

	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/ticket/workspace"
)

func (f *File) dirs() workspace.Dirs {
	return workspace.Dirs{
		Mirrors:     filepath.Join(f.StateDir, "mirrors"),
		Tickets:     filepath.Join(f.StateDir, "tickets"),
		Checkpoints: filepath.Join(f.StateDir, "fleet", "checkpoints"),
	}
}

// Backup copies db, the state directory's database, to a new file, along with the
// commits that were not pushed. [File.Build] puts those back when it finds the copy
// in the database's place. skipped says which repositories could not be read.
func (f *File) Backup(ctx context.Context, db *sqlite.Store, path string) (skipped []error, err error) {
	err = db.BackupWith(ctx, path, func(w io.Writer) (err error) {
		skipped, err = f.dirs().Save(ctx, w)
		return err
	})
	return skipped, err
}
