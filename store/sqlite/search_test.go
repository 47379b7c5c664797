package sqlite

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/store"
)

// A search without a limit always goes through the index, so it says what the
// scans must find.
func TestCommonSearchesPageThroughEveryHit(t *testing.T) {
	s := opened(t, Memory)
	for n := range 25 {
		c := intake(n, 1)
		for i := range c.Triggers {
			c.Triggers[i].Text = []string{"dull", "glaze"}[i%2]
		}
		if n < 3 || n == 24 { // with more Threads between than the first scan reads
			c.Triggers[0].Text, c.Triggers[1].Text, c.Triggers[2].Text = "dull glaze", "Glaze, dull", "dull-glaze"
		}
		check(t, s.Commit(t.Context(), c))
	}
	for search, hits := range map[string]int{"dull glaze": 12, "dull-glaze": 8, "dull nowhere": 0} {
		for _, oldest := range []bool{false, true} {
			q := store.ThreadQuery{Search: search, Page: store.Page{Oldest: oldest}}
			want, err := s.Threads(t.Context(), q)
			check(t, err)
			var got []store.Thread
			for q.Limit = 2; ; {
				page, err := s.Threads(t.Context(), q)
				check(t, err)
				if got = append(got, page...); len(page) < q.Limit {
					break
				}
				if last := page[len(page)-1].Seq; oldest {
					q.After = last
				} else {
					q.Before = last
				}
			}
			if diff := cmp.Diff(want, got); diff != "" || len(want) != hits {
				t.Errorf("%q, oldest first %t: %d hits, want %d\n%s", search, oldest, len(want), hits, diff)
			}
		}
	}
}
