package sqlite

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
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

// A search looks in every segment of an index, and each commit adds one.
func TestIndexesKeepFewSegments(t *testing.T) {
	s := opened(t, Memory)
	const commits = 47 // which would leave 17
	for n := range commits {
		c := intake(n, 1)
		c.Triggers, c.Tickets = c.Triggers[:1], []ticket.Ticket{{ID: fmt.Sprint(n), Title: "needle"}}
		c.Triggers[0].Text = "needle"
		check(t, s.Commit(t.Context(), c))
	}
	for _, index := range []string{"trigger_words", "title_words", "ticket_grams"} {
		var segments int
		if check(t, s.writer.Get(&segments, "SELECT count(*) FROM "+index+"_segdir")); segments > 8 {
			t.Errorf("%s has %d segments", index, segments)
		}
	}
	foundThreads, err := s.Threads(t.Context(), store.ThreadQuery{Search: "needle"})
	check(t, err)
	foundTickets, err := s.Tickets(t.Context(), store.TicketQuery{Search: "needle"})
	check(t, err)
	if len(foundThreads) != commits || len(foundTickets) != commits {
		t.Errorf("found %d Threads and %d tickets", len(foundThreads), len(foundTickets))
	}
	sound(t, s)
}
