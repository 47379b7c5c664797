package workspace

import (
	"context"
	"os"
	"path/filepath"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

// readableDir returns where another repository's files are. It is outside the
// directories that commands may write to.
func (w *Workspace) readableDir(r ticket.Readable) string {
	return filepath.Join(w.layout.Root, "read", disk.Slug(r.Repository))
}

// checkOutReadable brings another repository's files to their commit. Git runs
// on the host, in the mirror, since no worker has touched either. The worker gets
// no objects, and so no other branch and no other ticket's work.
func (w *Workspace) checkOutReadable(ctx context.Context, r ticket.Readable) error {
	if err := git.CheckHashes(r.Commit); err != nil {
		return err
	}
	dir := w.readableDir(r)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	index := dir + ".index"
	if err := os.RemoveAll(index + ".lock"); err != nil { // left by a crash
		return err
	}
	g := git.OnHost().WithEnv("GIT_DIR="+r.Mirror, "GIT_WORK_TREE="+dir, "GIT_INDEX_FILE="+index)
	return g.Do(ctx, "read-tree", "--reset", "-u", r.Commit)
}

// readablePlaces returns the directory of each repository that was checked out.
func (w *Workspace) readablePlaces() map[string]string {
	if w.checkout == nil || len(w.checkout.Supplies.Readable) == 0 {
		return nil
	}
	places := map[string]string{}
	for _, r := range w.checkout.Supplies.Readable {
		if disk.Exists(w.readableDir(r) + ".index") {
			places[r.Repository] = w.readableDir(r)
		}
	}
	return places
}
