package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/internal/life"
)

// autoMerge turns auto-merge on while the rules allow it, and off again when
// they no longer do. If a person has turned it off, it stays off.
func (d *delivery) autoMerge(ctx context.Context, pull deliver.Pull, green bool) error {
	merger, ok := d.Forge.(deliver.Merger)
	b := d.t.Branch()
	isOn := b.Pull.Merge == life.MergeOn
	if !ok || b.Pull.Merge == life.MergeDeclined || isOn != pull.AutoMerge || pull.Head != b.Head {
		return nil
	}
	allowed := green && d.t.MayMerge(d.Policy())
	if allowed {
		facts, err := d.mergeFacts(ctx, merger, pull)
		if err != nil {
			return err
		}
		allowed = deliver.MayMerge(facts) == nil
	}
	switch {
	case allowed == isOn:
		return nil
	case isOn:
		return d.mergeChanged(ctx, merger.AutoMerge(ctx, pull, false), life.MergeOff, "Withdrew auto-merge.")
	}
	// Stored first, so that whatever happens to the call, it can be withdrawn.
	err := d.step(ctx, life.MergeChanged{To: life.MergeOn})
	if errors.Is(err, life.ErrNotAllowed) { // someone has spoken during this look
		return nil
	}
	if err != nil {
		return err
	}
	failure := merger.AutoMerge(ctx, pull, true)
	if errors.Is(failure, pulls.ErrNotYet) {
		return d.step(ctx, life.MergeChanged{To: life.MergeOff})
	}
	if failure == nil || final(failure) {
		return d.mergeChanged(ctx, failure, life.MergeOn, "Turned auto-merge on.")
	}
	_, tookNoEffect := source.FaultOf(failure)
	now, err := d.pull(ctx)
	if (err == nil || tookNoEffect) && !now.AutoMerge {
		err = d.step(ctx, life.MergeChanged{To: life.MergeOff})
	}
	return cmp.Or(failure, err)
}

// withdrawMerge turns auto-merge off before a turn, or after a stop.
func (d *delivery) withdrawMerge(ctx context.Context) error {
	merger, ok := d.Forge.(deliver.Merger)
	if !ok {
		return d.step(ctx, life.MergeChanged{To: life.MergeDeclined, Note: "Auto-merge can't be withdrawn without the merge account, so it is left to people."})
	}
	pull, err := d.pull(ctx)
	if err == nil && pull.State == deliver.PullOpen {
		err = merger.AutoMerge(ctx, pull, false)
	}
	to := life.MergeOff
	if !pull.AutoMerge { // a person was first
		to = life.MergeDeclined
	}
	return d.mergeChanged(ctx, err, to, "Withdrew auto-merge.")
}

// mergeChanged records the outcome of a call that was to change auto-merge.
func (d *delivery) mergeChanged(ctx context.Context, failure error, to life.Merge, note string) error {
	switch {
	case failure == nil:
		return d.step(ctx, life.MergeChanged{To: to, Note: note})
	case final(failure):
		return d.step(ctx, life.MergeChanged{To: life.MergeDeclined, Note: "Auto-merge could not be changed, so merging is left to people: " + d.Describe(failure)})
	}
	return failure
}

func (d *delivery) mergeFacts(ctx context.Context, merger deliver.Merger, pull deliver.Pull) (deliver.Merge, error) {
	b := d.t.Branch()
	reviews, required, err := merger.Reviews(ctx, pull)
	m := deliver.Merge{Pull: pull, Own: !b.Foreign, Reviews: reviews, Required: required}
	if err != nil || len(reviews) == 0 {
		return m, err
	}
	tree := func(commit string) string {
		s, failure := d.cfg.Mirror.Snapshot(ctx, d.Name, commit)
		if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
		return s.Tree
	}
	m.Tree = tree(b.Head)
	for i, r := range m.Reviews {
		if r.Approved && r.Commit != "" {
			m.Reviews[i].Tree = tree(r.Commit)
		}
	}
	change, failure := d.cfg.Mirror.Change(ctx, d.Name, b.BaseCommit, b.Head, 1)
	m.Lines = change.Lines
	return m, errors.Join(err, failure)
}
