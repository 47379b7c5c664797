package superagent

import (
	"context"
	"errors"
	"io/fs"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// autoMerge turns auto-merge on while the rules allow it, and off again when
// they no longer do. If a person has turned it off, it stays off.
func (d *delivery) autoMerge(ctx context.Context, pull deliver.Pull, green bool) error {
	merger, ok := d.cfg.Forge.(deliver.Merger)
	t, w := d.t, d.t.Work
	if !ok || w.AutoMerge != pull.AutoMerge || pull.Head != w.Head {
		return nil
	}
	on := green && t.Stage() == ticket.StageReview && d.Policy().Revalidate(t.Mandate) == nil
	if on {
		m, err := d.mergeFacts(ctx, merger, pull)
		if err != nil {
			return err
		}
		on = deliver.MayMerge(m) == nil
	}
	if on == w.AutoMerge {
		return nil
	}
	failure := merger.AutoMerge(ctx, pull, on)
	if failure != nil && !source.IsPermanent(failure) {
		return failure
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		switch t.Work.AutoMerge = on; {
		case failure != nil:
			x.note(t, "Auto-merge could not be changed, so merging is left to people: %s", d.describe(failure))
		case on:
			x.note(t, "Turned auto-merge on.")
		default:
			x.note(t, "Withdrew auto-merge.")
		}
	})
}

func (d *delivery) mergeFacts(ctx context.Context, merger deliver.Merger, pull deliver.Pull) (m deliver.Merge, err error) {
	repository, w := d.t.Repository, d.t.Work
	m = deliver.Merge{Pull: pull, Own: !w.Foreign}
	if m.Reviews, m.Required, err = merger.Reviews(ctx, pull); err != nil || len(m.Reviews) == 0 {
		return m, err
	}
	tree := func(commit string) string {
		s, failure := d.cfg.Mirror.Snapshot(ctx, repository, commit)
		if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
		return s.Tree
	}
	m.Tree = tree(w.Head)
	for i, r := range m.Reviews {
		if r.Approved && r.Commit != "" {
			m.Reviews[i].Tree = tree(r.Commit)
		}
	}
	change, failure := d.cfg.Mirror.Change(ctx, repository, w.BaseCommit, w.Head, 1)
	m.Lines = change.Lines
	return m, errors.Join(err, failure)
}
