package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/process"
)

// attach readies the directories and the Runner for commands.
func (w *Workspace) attach(ctx context.Context, layers ...Layer) error {
	w.attaching.Lock()
	defer w.attaching.Unlock()
	if w.processes.Closed() {
		return process.ErrClosed
	}
	for _, dir := range []string{w.layout.Work, w.layout.Home, w.layout.Tmp} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if a, ok := w.settings.Runner.(Attacher); ok {
		l := w.layout
		l.Layers = layers
		runner, detach, err := a.Attach(ctx, l, w.noteFunc(ctx))
		if err != nil {
			return err
		}
		w.runner, w.detach = runner, detach
	} else {
		self := disk.Self() // a sandbox's user may have had them
		if err := cmp.Or(self.Give(w.layout.Work), self.Give(w.layout.Home), self.Give(w.layout.Tmp)); err != nil {
			return err
		}
	}
	e, ok := w.runner.(Enclosure)
	if enclosed := ok && e.Encloses(); enclosed != w.processes.Enclosed {
		w.processes.Enclosed = enclosed
	}
	if w.layout.Mirror == "" {
		return nil
	}
	return w.share(append(w.Layout().Borrowed, filepath.Join(w.layout.Mirror, "objects"))...)
}

// detachRunner undoes attach, once no command is running.
func (w *Workspace) detachRunner() error {
	w.attaching.Lock()
	defer w.attaching.Unlock()
	detach := w.detach
	w.detach = nil
	if detach == nil {
		return nil
	}
	return detach()
}

// share lets commands read what they borrow, if they are another user's.
func (w *Workspace) share(dirs ...string) error {
	info, err := os.Stat(w.layout.Work)
	if err != nil || disk.OwnerOf(info).UID == disk.Self().UID {
		return err
	}
	for _, dir := range dirs {
		err = cmp.Or(err, disk.Share(dir))
	}
	return err
}

// OpenDir opens the work directory as commands find it. That is Dir, and also the
// dependencies that it shares with other tickets.
func (w *Workspace) OpenDir() (*os.Root, error) {
	if v, ok := w.runner.(Viewer); ok {
		return os.OpenRoot(v.HostPath(w.layout.Work))
	}
	return os.OpenRoot(w.layout.Work)
}
