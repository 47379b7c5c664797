package superagent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/superagent/superagent/ticket"
)

// base reads the ref that a ticket's work merges into. The default branch
// stands in for one that is gone, as after a rename.
func (e *Engine) base(ctx context.Context, repository, ref string) (ticket.Snapshot, error) {
	s, err := e.cfg.Mirror.Snapshot(ctx, repository, ref)
	if errors.Is(err, fs.ErrNotExist) {
		return e.cfg.Mirror.Snapshot(ctx, repository, "HEAD")
	}
	return s, err
}

// uprooted reports that the ticket's branch was never pushed, and starts at a
// commit that base no longer has. A push would bring that commit back.
func (e *Engine) uprooted(ctx context.Context, t *ticket.Ticket, base string) (bool, error) {
	w := t.Work
	if w.Branch == "" || w.Pushed || w.Attempt.Commit != "" {
		return false, nil
	}
	kept, err := e.cfg.Mirror.Ancestor(ctx, t.Repository, w.BaseCommit, base)
	if kept && w.Head != w.BaseCommit {
		kept, err = e.cfg.Mirror.Ancestor(ctx, t.Repository, w.Head, base)
	}
	return !kept, err
}

// replant starts an uprooted branch at base. Commits that waited to be pushed
// go back to the worker, whose directory follows.
func (x *tx) replant(t *ticket.Ticket, base ticket.Snapshot) {
	w := &t.Work
	w.Former = withFormer(w.Former, w.Head, w.BaseCommit)
	w.Head, w.BaseCommit = base.Commit, base.Commit
	x.note(t, "Someone rewrote %s, which is now at %.12s.", base.Branch, base.Commit)
	x.input(t, ticket.Input{Kind: ticket.Notice, Text: fmt.Sprintf("The history of %s was rewritten, so your branch now starts at %.12s. "+
		"If your directory couldn't be moved there, a separate notice says what to do.", base.Branch, base.Commit)})
	if w.Proposed != "" {
		w.Phase, w.Proposed = "", ""
		x.prompt(t, "Your commits were not pushed. Check that they are still right, then report ready again.")
	}
}

// checkBase looks at the base once more before a branch is first shown to
// people, since a turn may be long.
func (d *delivery) checkBase(ctx context.Context) error {
	t := d.t
	if t.Work.Pull.ID != "" {
		return nil
	}
	if _, err := d.fetch(ctx, t.Repository, time.Now()); err != nil {
		return err
	}
	base, err := d.base(ctx, t.Repository, branchRef(t.Work.Base))
	if err != nil {
		return err
	}
	uprooted, err := d.uprooted(ctx, t, base.Commit)
	if err != nil || !uprooted && base.Branch == t.Work.Base {
		return err
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		if t.Work.Base = base.Branch; uprooted {
			x.replant(t, base)
		}
	})
}
