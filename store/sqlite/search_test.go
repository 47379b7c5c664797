package sqlite

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

// A search without a limit always goes through the index, so it says what the
// scans must find.
func TestCommonSearchesPageThroughEveryHit(t *testing.T) {
	s := opened(t, Memory)
	for n := range 25 {
		c := intake(n, 1)
		for i := range c.Triggers {
			c.Triggers[i].Text = "dull, and glaze"
		}
		if n%2 == 0 {
			c.Triggers[0].Text = "dull-glaze"
		}
		check(t, s.Commit(t.Context(), c))
	}
	for search, hits := range map[string]int{"glaze dull": 250, "dull-glaze": 13, "dull nowhere": 0} {
		for _, oldest := range []bool{false, true} {
			q := store.Page{Oldest: oldest}
			want, err := s.SearchThreads(t.Context(), search, q)
			check(t, err)
			var got []store.Thread
			for q.Limit = 12; ; {
				page, err := s.SearchThreads(t.Context(), search, q)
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

// Threads are in the order of their activity, which need not be that of their hits.
func TestCommonSearchFindsAnOldHitOnAnActiveThread(t *testing.T) {
	s := opened(t, Memory)
	var c store.Change
	add := func(thread int, title, text string) {
		c.Triggers = append(c.Triggers, store.Trigger{Trigger: source.Trigger{
			ID: fmt.Sprint(len(c.Triggers)), Thread: source.Thread{ID: fmt.Sprint(thread), Title: title}, Text: text,
		}})
	}
	for i := range commonHits {
		add(i, "", "early")
	}
	for i := range firstThreads {
		add(commonHits+i, "recent", "")
	}
	add(3, "", "neither")
	add(commonHits, "", "neither")
	check(t, s.Commit(t.Context(), c))
	for text, want := range map[string]string{"early": "3 1999 1998", "recent": "2000 3999 3998", "early recent": ""} {
		found, err := s.SearchThreads(t.Context(), text, store.Page{Limit: 3})
		check(t, err)
		var ids []string
		for _, thread := range found {
			ids = append(ids, thread.ID)
		}
		if got := strings.Join(ids, " "); got != want {
			t.Errorf("%q finds %q, want %q", text, got, want)
		}
	}
}

// A search looks in every segment of the index, and each commit adds one.
func TestIndexKeepsFewSegments(t *testing.T) {
	s := opened(t, Memory)
	const commits = 47 // which would leave 17
	for n := range commits {
		c := intake(n, 1)
		c.Triggers = c.Triggers[:20]
		check(t, s.Commit(t.Context(), c))
	}
	var segments int
	if check(t, s.writer.Get(&segments, "SELECT count(*) FROM words_segdir")); segments > 9 {
		t.Errorf("the index has %d segments", segments)
	}
	sound(t, s)
}
