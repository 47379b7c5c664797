package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

// largeFile is the size from which an untracked file is taken for a program's output.
const largeFile = 1 << 20

// shed deletes what can be made again: the home, the temporary folder and ignored
// files. If that doesn't halve a directory which is to blame, its large untracked
// files go too. Commits, and changes to tracked files, always stay.
func (w *Workspace) shed(ctx context.Context, why string, blamed bool) (err error) {
	defer func() { err = errors.Join(err, w.stop()) }()
	before := disk.Measure(w.layout.Root)
	err = errors.Join(disk.RemoveAll(w.layout.Home), disk.RemoveAll(w.layout.Tmp), disk.RemoveAll(w.file(layersDir)))
	if err != nil {
		return err
	} else if w.unfinished() {
		return disk.RemoveAll(w.layout.Work)
	}
	if err := w.load(); err != nil {
		return err
	}
	w.layout.Mirror = w.state.Mirror
	untracked := []string{"."}
	if w.has(".git") {
		untracked, err = w.removeIgnored(ctx)
	}
	notice := "Your home, your temporary folder and ignored files were deleted, because " + why + ". Keep builds and logs small."
	after := disk.Measure(w.layout.Root)
	if blamed && (after.Bytes > before.Bytes/2 || after.Files > before.Files/2 && after.Files > 10*maxLeftovers) {
		if removed := w.removeLarge(untracked); len(removed) > 0 {
			notice += " So were these, which were large and untracked:" + list(removed)
		}
	}
	w.state.Prepared = false
	w.state.Seed = seedUse{}
	w.state.Notice = notice
	return errors.Join(err, w.save())
}

// removeIgnored returns the untracked files and folders that are left.
func (w *Workspace) removeIgnored(ctx context.Context) (untracked []string, err error) {
	if err := w.attach(ctx); err != nil {
		return nil, err
	}
	g, err := w.git(ctx)
	if err != nil {
		return nil, err
	}
	resisted := g.Do(ctx, "clean", "--quiet", "--force", "-dX")
	out, err := g.Run(ctx, "ls-files", "-z", "--others", "--directory")
	return git.SplitZ(out), cmp.Or(err, resisted)
}

// removeLarge deletes the large files at or below names, and then each folder
// among them that is still large, as one of countless small files is.
func (w *Workspace) removeLarge(names []string) (removed []string) {
	room, _ := disk.RoomAt(w.layout.Root) // without it no folder counts as large
	remove := func(parent *os.Root, name string) {
		if parent.RemoveAll(name) == nil {
			removed = append(removed, strings.TrimPrefix(filepath.Join(parent.Name(), name), w.layout.Work+"/"))
		}
	}
	_ = w.inWork(func(root *os.Root) error { // without it there is nothing to delete
		for _, name := range names {
			var left disk.Usage
			visit := func(parent *os.Root, name string, info fs.FileInfo) {
				if info.Mode().IsRegular() && info.Size() >= largeFile {
					remove(parent, name)
				} else {
					left.Add(info)
				}
			}
			name = filepath.Clean(name)
			info, err := root.Lstat(name)
			if err != nil {
				continue
			}
			visit(root, name, info)
			if !info.IsDir() {
				continue
			}
			if folder, err := root.OpenRoot(name); err == nil {
				disk.Walk(folder, func(parent *os.Root, info fs.FileInfo) { visit(parent, info.Name(), info) })
				folder.Close()
			}
			if left.Files > maxLeftovers && room.Weight(left) >= large(room) {
				remove(root, name)
			}
		}
		return nil
	})
	return removed
}

// interrupt ends the worker's context, and has cause replace whatever it returns.
func (w *Workspace) interrupt(cause error) {
	w.interruption.CompareAndSwap(nil, &cause)
	w.cancel(cause)
	w.processes.Signal(syscall.SIGKILL)
}

// outcome returns the result of a turn whose worker has returned err. One that was
// interrupted for its size is reported as blocked. w must be closed.
func (w *Workspace) outcome(ctx context.Context, id string, err error) error {
	cause := w.interruption.Load()
	if cause == nil || ctx.Err() != nil {
		return err
	}
	size, blamed := errors.AsType[tooLarge](*cause)
	if !blamed {
		return *cause
	}
	message := fmt.Sprintf("Ticket %s was stopped: %v. I deleted its caches and large untracked files, and kept its commits and edits. "+
		"Tell me how to go on with less space, or to try again once there is more.", id, size)
	if w.host.Report(ctx, ticket.Report{Status: ticket.Blocked, Message: message}) == nil {
		return nil
	}
	return source.Permanent(fmt.Errorf("ticket %s was stopped: %w", id, size), "Make room, then retry it.")
}
