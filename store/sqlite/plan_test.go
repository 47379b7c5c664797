package sqlite

import (
	"regexp"
	"strings"
	"testing"
)

// A scan is fine over a partial or ordering index, a full-text match (whose index
// numbers start at 2), or the caller's own list.
var boundedScan = regexp.MustCompile(`^SCAN (json_each|\w+ USING (COVERING )?INDEX \w+_(waiting|live|ended|pending|marked|would_accept|seq)$|\w+ VIRTUAL TABLE INDEX [1-9])`)

func TestEveryQueryUsesAnIndex(t *testing.T) {
	s := opened(t, Memory)
	const batches = 12
	load(t, s, batches)
	for _, p := range probes(batches) {
		statement, args := p.statement()
		var steps []struct {
			ID, Parent, Notused int
			Detail              string
		}
		check(t, s.reader.Select(&steps, "EXPLAIN QUERY PLAN "+statement, args...))
		var plan string
		for _, step := range steps {
			plan += step.Detail + "\n"
			if strings.HasPrefix(step.Detail, "SCAN") && !boundedScan.MatchString(step.Detail) && step.Detail != "SCAN "+p.index {
				t.Errorf("%s reads a whole table: %s", p.name, step.Detail)
			}
		}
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
