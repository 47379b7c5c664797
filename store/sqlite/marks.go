package sqlite

import (
	"context"
	"slices"

	"github.com/superagent/superagent/store"
)

var addMarks = marks.insert() + " ON CONFLICT (rule) DO UPDATE SET rights = rights + excluded.rights, wrongs = wrongs + excluded.wrongs"

// Marks returns the count of each rule that has a marked Decision, in the order
// of their names. Its time doesn't grow with the number of Decisions.
func (s *Store) Marks(ctx context.Context) ([]store.MarkCount, error) {
	return read(ctx, s, "marks", func(tx session) ([]store.MarkCount, error) {
		return marks.all(tx, "WHERE rights + wrongs > 0 ORDER BY rule")
	})
}

// recount brings the counts into line with a Decision that is about to be saved.
// Prune need not, since it spares every Decision with a Mark.
func (s session) recount(d store.Decision) error {
	old, err := decisions.all(s, "WHERE id = +?", d.ID)
	if err != nil {
		return err
	}
	count := map[store.Mark]int{d.Mark: 1}
	if len(old) > 0 {
		count[old[0].Mark]--
		d.Rules = old[0].Rules
	}
	change := store.MarkCount{Right: count[store.Right], Wrong: count[store.Wrong]}
	if change.Right == 0 && change.Wrong == 0 {
		return nil
	}
	for _, change.Rule = range slices.Compact(slices.Sorted(slices.Values(d.Rules))) {
		if err := marks.put(s, addMarks, change); err != nil {
			return err
		}
	}
	return nil
}
