package storetest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/store"
)

// links finds Triggers by URLs on and off their Thread's page, which then moves.
func (s suite) links() {
	const old, moved = "https://hub.test/Old/1", "https://hub.test/new/1"
	linked := func(id, page, url string) store.Trigger {
		t := trigger(id, "1", "")
		t.Thread.URL, t.URL = page, url
		return t
	}
	s.commit(store.Change{Triggers: []store.Trigger{
		linked("bare", "", "#top"), linked("opened", old, old), linked("comment", old, old+"#c1"), linked("apart", old, old+"/files#r1"),
		linked("within", moved, moved+"#c2"), linked("unknown", "", moved+"#c3"),
	}})
	s.commit(store.Change{Triggers: []store.Trigger{linked("edit", old+"x", old+"#c1"), linked("none", moved, "")}})
	for url, want := range map[string]string{
		"#top": "bare", old: "opened", old + "#c1": "edit comment", old + "/files#r1": "apart", moved + "#c2": "within", moved + "#c3": "unknown",
		moved: "", moved + "#c1": "", old + "#C1": "", old + "#": "",
	} {
		selects(s, s.db.Triggers, store.TriggerQuery{URL: url}, want)
		if want != "" {
			selects(s, s.db.Threads, store.ThreadQuery{Search: strings.ToUpper(url)}, "1")
		}
	}
	selects(s, s.db.Threads, store.ThreadQuery{Search: old + "#c9"}, "")
}

// sourcePages pages through one Source's Triggers, in long and short stretches.
func (s suite) sourcePages() {
	var c store.Change
	for i := range 460 {
		t := trigger(fmt.Sprint(i), "1", "")
		if i == 3 || i > 440 && i%2 == 0 {
			t.Thread.Source = "chat"
		}
		if c.Triggers = append(c.Triggers, t); i == 1 || i == 459 {
			s.commit(c)
			c.Triggers = nil
		}
	}
	for _, name := range []string{"hub", "chat"} {
		for _, oldest := range []bool{false, true} {
			q := store.TriggerQuery{Page: store.Page{Oldest: oldest}}
			want := slices.DeleteFunc(must(s, s.db.Triggers, q), func(t store.Trigger) bool { return t.Thread.Source != name })
			q.Source, q.Limit = name, 67
			for page := range slices.Chunk(want, q.Limit) {
				selects(s, s.db.Triggers, q, strings.Join(names(page), " "))
				if last := page[len(page)-1].Seq; oldest {
					q.After = last
				} else {
					q.Before = last
				}
			}
			selects(s, s.db.Triggers, q, "")
		}
	}
}

// mixedBatches puts a stored Trigger at each place in a batch of new ones, and
// repeats the first new one at the end.
func (s suite) mixedBatches() {
	known := trigger("known", "known", "")
	s.commit(store.Change{Triggers: []store.Trigger{known}})
	want := []string{known.ID}
	for place := range 23 {
		var batch []store.Trigger
		for i := range 22 {
			id := fmt.Sprint(place, "-", i)
			batch, want = append(batch, trigger(id, id, "word"+id)), append(want, id)
		}
		first := batch[0]
		known.Reason, known.Thread.ID, first.Fate = fmt.Sprint(place), "elsewhere", store.Refused
		s.commit(store.Change{Triggers: append(slices.Insert(batch, place, known), first)})
		found := must(s, s.db.Triggers, store.TriggerQuery{Thread: key("known")})
		if len(found) != 1 || found[0].Reason != known.Reason {
			s.Errorf("at place %d the stored Trigger became %+v", place, found)
		}
		last := want[len(want)-1]
		selects(s, s.db.Threads, store.ThreadQuery{Search: "word" + last}, last)
		selects(s, s.db.Threads, store.ThreadQuery{Search: "word" + first.ID}, "")
	}
	d := s.dump()
	equal(s, "Triggers", want, names(d.Triggers))
	equal(s, "Threads", want, names(d.Threads))
	for i := range min(len(d.Triggers), len(d.Threads)) {
		equal(s, "the Seq of a Thread", d.Triggers[i].Seq, d.Threads[i].Seq)
	}
}

// pruneInPasses comes back for the Triggers of a batch that an earlier pass spared.
func (s suite) pruneInPasses() {
	var c store.Change
	for i := range 450 {
		c.Triggers = append(c.Triggers, trigger(fmt.Sprint(i), "1", "text"))
	}
	c.Triggers[7].Due, c.Triggers[210].Received = at(0), at(5)
	s.commit(c)
	spares := func(before time.Time, want ...string) {
		s.Helper()
		s.prune(store.Retention{Triggers: before})
		all := must(s, s.db.Triggers, store.TriggerQuery{Thread: key("1")})
		equal(s, "the number of Triggers", len(c.Triggers), len(all))
		equal(s, "spared Triggers", want, names(slices.DeleteFunc(all, func(t store.Trigger) bool { return t.Pruned })))
	}
	spares(at(1), "210", "7")
	c.Triggers[7].Due = time.Time{}
	s.commit(store.Change{Triggers: c.Triggers[7:8]})
	spares(at(1), "210")
	spares(at(6))
}
