package sqlite

import (
	"regexp"
	"strings"
	"testing"

	"github.com/superagent/superagent/store"
)

// A scan is fine over a partial or ordering index, a full-text match (whose index
// numbers start at 2), or the caller's own list.
var boundedScan = regexp.MustCompile(`^SCAN (json_each|\w+ USING (COVERING )?INDEX \w+_(waiting|live|ended|pending|marked|would_accept|seq)$|\w+ VIRTUAL TABLE INDEX [1-9])`)

// planOf returns a statement's plan, having checked that it reads no whole table
// but the one named.
func planOf(t *testing.T, s *Store, name, walked, statement string, args ...any) (plan string) {
	t.Helper()
	var steps []struct {
		ID, Parent, Notused int
		Detail              string
	}
	check(t, s.reader.Select(&steps, "EXPLAIN QUERY PLAN "+statement, args...))
	for _, step := range steps {
		plan += step.Detail + "\n"
		scans := strings.HasPrefix(step.Detail, "SCAN") && !boundedScan.MatchString(step.Detail) && step.Detail != "SCAN "+walked
		if scans || strings.Contains(step.Detail, "AUTOMATIC") || strings.Contains(step.Detail, "BLOOM FILTER ON") {
			t.Errorf("%s reads a whole table: %s", name, step.Detail)
		}
	}
	return plan
}

func TestPruneReadsOnlyItsRuns(t *testing.T) {
	s := opened(t, Memory)
	for _, statement := range []string{"SELECT * FROM triggers " + oldTriggers, closeRuns} {
		if plan := planOf(t, s, statement, "", statement, 1); strings.Contains(plan, "TEMP B-TREE") {
			t.Errorf("%s sorts:\n%s", statement, plan)
		}
	}
	for n := range 3 {
		check(t, s.Commit(t.Context(), intake(n, 5)))
	}
	check(t, s.Prune(t.Context(), store.Retention{Triggers: loadTime(2*batchSize + 1)}))
	var left int
	if check(t, s.reader.Get(&left, "SELECT count(*) FROM runs WHERE pruned = 0")); left != 1 {
		t.Errorf("%d runs are left to read again, want the last", left)
	}
}

func TestEveryQueryUsesAnIndex(t *testing.T) {
	s := opened(t, Memory)
	const batches = 12
	load(t, s, batches)
	for _, p := range probes(batches) {
		statement, args := p.statement()
		plan := planOf(t, s, p.name, p.index, statement, args...)
		// Only a query whose cost follows its number of hits anyway may sort.
		sorts := strings.Contains(plan, "TEMP B-TREE FOR ORDER BY")
		maySort := strings.Contains(statement, " IN (") || strings.HasSuffix(p.name, "sent-since")
		if !strings.Contains(plan, p.index) || sorts && !maySort {
			t.Errorf("%s should be read in order from %s:\n%s", p.name, p.index, plan)
		}
		if n, err := p.run(t.Context(), s); err != nil || n == 0 {
			t.Errorf("%s found %d records: %v", p.name, n, err)
		}
	}
}
