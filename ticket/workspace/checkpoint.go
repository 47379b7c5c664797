package workspace

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/git"
	"github.com/superagent/superagent/ticket/internal/transfer"
)

// Observer is a Host that is shown the Workspace once it is open. An error from
// Opened fails [Manager.Open].
type Observer interface {
	Opened(w *Workspace) error
}

// Checkpoint writes all that [Manager.Restore] needs to make the work directory
// again: its commits, index, stashes and half-done merges, and each changed or
// untracked file. Ignored files and the insides of submodules are left out, and so
// are the objects that the commits in needs reach. It is made by git and GNU tar,
// through the Runner.
//
// If the Fingerprint is still since, it writes nothing, and has run one command.
// A directory that is too large, or that git fails in, gets a [ticket.Refusal].
// It may be called from within the Host's methods.
func (w *Workspace) Checkpoint(ctx context.Context, out io.Writer, since string, needs []string) (c transfer.Contents, err error) {
	defer git.Annotate(&err, "save the directory of ticket", w.layout.Ticket)
	state, err := os.ReadFile(w.file(stateFile))
	if err = cmp.Or(err, git.CheckHashes(needs...)); err != nil {
		return c, err
	}
	err = w.inWork(func(root *os.Root) error {
		dir := transfer.Directory{Root: root, Git: w.plainGit().WithEnv("GIT_OPTIONAL_LOCKS=0"), Mirror: w.layout.Mirror}
		c, err = dir.Save(ctx, out, state, since, needs)
		return err
	})
	return c, asRefusal(err)
}

// Restore makes a ticket's directory from what [Workspace.Checkpoint] wrote, here
// or on another machine. Other data may come before that in r. The ticket must
// have no directory, and c's Mirror must hold the commits that were needed. The
// next Open brings it in step with its Checkout, and sets it up again from this
// machine's seeds.
func (m *Manager) Restore(ctx context.Context, id string, c *ticket.Checkout, r io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return err
	}
	w, err := m.claim(id)
	if err != nil {
		return err
	}
	defer w.closeQuietly()
	if c != nil {
		if err := w.setCheckout(c); err != nil {
			return err
		}
		w.layout.Mirror = c.Mirror
		w.useSettings(c.Repository)
		w.layout.Borrowed = w.suppliedDirs(c)
	}
	if err := os.Mkdir(w.layout.Root, 0o700); err != nil {
		return err
	}
	if err := cmp.Or(os.WriteFile(w.file(unfinishedFile), nil, 0o600), w.attach(ctx)); err != nil {
		return err
	}
	err = w.inWork(func(root *os.Root) error {
		return transfer.Directory{Root: root, Git: w.plainGit(), Mirror: w.layout.Mirror}.Restore(ctx, archive, &w.state, w.git)
	})
	if refusal, ok := errors.AsType[ticket.Refusal](err); ok {
		return errors.New(string(refusal)) // no worker is there to fix it
	} else if err != nil {
		return err
	}
	w.state.Mirror = cmp.Or(w.layout.Mirror, w.state.Mirror)
	w.state.Prepared = false
	w.state.Seed = seedUse{}
	w.state.Submodules = nil
	if err := w.save(); err != nil {
		return err
	}
	return os.Remove(w.file(unfinishedFile))
}

// Has reports whether the ticket has a directory that a worker has used.
func (m *Manager) Has(id string) bool {
	w, err := m.claim(id)
	if err != nil {
		return false
	}
	defer w.closeQuietly()
	return !w.unfinished()
}
