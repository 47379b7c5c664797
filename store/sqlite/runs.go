package sqlite

import (
	"cmp"
	"math"

	"github.com/superagent/superagent/store"
)

// Triggers are found by Source and by age through the runs in which they were
// stored. That takes an index entry for each run, not for each Trigger.

// maxRun is the most Triggers in a run. It is part of the database's format.
const maxRun = 200

// saveRuns records the runs and the arrival of a commit's new Triggers.
func (s session) saveRuns(added []stored) error {
	start, earliest, latest := 0, int64(math.MaxInt64), int64(math.MinInt64)
	for i, t := range added {
		earliest, latest = min(earliest, bound(t.Received)), max(latest, bound(t.Received))
		if next := i + 1; next < len(added) && next-start < maxRun && added[next].Thread.Source == t.Thread.Source {
			continue
		}
		if err := s.run("INSERT INTO runs VALUES (?, ?, ?, ?, 0)", added[start].seq, t.seq, t.Thread.Source, earliest); err != nil {
			return err
		}
		start, earliest = i+1, math.MaxInt64
	}
	return s.run(`INSERT INTO arrivals VALUES (max(?1, coalesce((SELECT max(received) FROM arrivals), ?1)), ?2)
		ON CONFLICT DO NOTHING`, latest, added[0].seq)
}

// sourcePage selects the seqs of one page of a Source's Triggers.
func sourcePage(name string, p store.Page) (string, []any) {
	order, before := "first DESC, t.seq DESC", cmp.Or(p.Before, math.MaxInt64)
	if p.Oldest {
		order = "first, t.seq"
	}
	return `SELECT t.seq FROM runs INDEXED BY runs_source CROSS JOIN triggers t ON t.seq BETWEEN first AND last
		WHERE runs.source = +? AND first < ? AND first > ? AND +t.seq < ? AND +t.seq > ? ORDER BY ` + order + ` LIMIT CAST(? AS INTEGER)`,
		[]any{name, before, max(p.After, 0) - maxRun, before, p.After, cmp.Or(p.Limit, -1)}
}
