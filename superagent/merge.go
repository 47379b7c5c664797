package superagent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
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
	// Stored first, so that whatever happens to the call, it can be withdrawn.
	if err := d.commit(ctx, func(_ *tx, t *ticket.Ticket) { t.Work.AutoMerge = true }); err != nil {
		return err
	}
	failure := merger.AutoMerge(ctx, pull, on)
	if failure != nil && !source.IsPermanent(failure) {
		now, err := d.cfg.Forge.Pull(ctx, t.Repository, pull.Thread.Pull)
		if _, clear := source.FaultOf(failure); err == nil || clear {
			is := now.AutoMerge || err != nil && !on
			err = d.commit(ctx, func(_ *tx, t *ticket.Ticket) { t.Work.AutoMerge = is })
		}
		return cmp.Or(failure, err)
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) { x.mergeChanged(t, on, failure) })
}

func (x *tx) mergeChanged(t *ticket.Ticket, on bool, failure error) {
	switch t.Work.AutoMerge = on; {
	case failure != nil:
		x.note(t, "Auto-merge could not be changed, so merging is left to people: %s", x.e.describe(failure))
	case on:
		x.note(t, "Turned auto-merge on.")
	default:
		x.note(t, "Withdrew auto-merge.")
	}
}

// stopMerging has a stopped ticket's auto-merge withdrawn. Its Work stays due
// until that is done.
func (x *tx) stopMerging(t *ticket.Ticket) {
	if t.Work.AutoMerge && t.Work.Open() {
		t.Work.Due = x.now
		x.after = append(x.after, func() { x.e.withdrawMerge(*t) })
	}
}

// resumeWithdrawals starts those that the last process left undone.
func (e *Engine) resumeWithdrawals(ctx context.Context) {
	err := e.update(ctx, func(x *tx) error {
		for _, t := range x.tickets(store.TicketQuery{Ended: true, Waiting: true}) {
			x.stopMerging(t)
		}
		return nil
	})
	if err != nil {
		e.SetProblem("store", err)
	}
}

// withdrawMerge turns an ended ticket's auto-merge off, trying until it knows
// the outcome. mu is held.
func (e *Engine) withdrawMerge(t ticket.Ticket) {
	merger, ok := e.cfg.Forge.(deliver.Merger)
	if !ok {
		return
	}
	e.start(job{delivering, "auto-merge of " + t.ID}, func(ctx context.Context) error {
		for failures := 0; ; failures++ {
			failure := e.guard(func() error {
				pull, err := e.cfg.Forge.Pull(ctx, t.Repository, t.Work.Pull.Pull)
				if err != nil {
					return err
				}
				return merger.AutoMerge(ctx, pull, false)
			})
			if e.SetProblem(ticketSubject(t.ID), failure); failure == nil || source.IsPermanent(failure) {
				return e.updateTicket(ctx, t.ID, func(x *tx, t *ticket.Ticket) error {
					t.Work.Due = time.Time{}
					x.mergeChanged(t, false, failure)
					return nil
				})
			}
			if !sleep(ctx, e.backoff(failures, failure)) {
				return nil
			}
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
