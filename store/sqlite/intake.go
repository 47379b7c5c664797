package sqlite

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

var (
	putTrigger = triggers.insert() + " ON CONFLICT (source, id) DO NOTHING"
	putThread  = threads.upsert("key", "number") + ", seq = excluded.seq"
)

// stored is a Trigger, which is only read, and the seq of its row.
type stored struct {
	*store.Trigger
	seq int64
}

// saveTriggers stores Triggers, then their Threads, then the words of both. A
// full-text index is much faster when its writes come together.
func (s session) saveTriggers(batch []store.Trigger) error {
	added := make([]stored, 0, len(batch))
	for i := range batch {
		t := &batch[i]
		if err := t.Validate(); err != nil {
			return source.Permanent(err, "")
		}
		seq, err := s.addTrigger(*t)
		if err == nil && seq == 0 {
			err = s.saveHandling(*t, added)
		}
		if err != nil {
			return fmt.Errorf("trigger %q: %w", t.ID, err)
		}
		if seq != 0 {
			added = append(added, stored{t, seq})
		}
	}
	if len(added) == 0 {
		return nil
	}
	received := int64(math.MinInt64)
	for _, t := range added {
		received = max(received, bound(t.Received))
	}
	if _, err := s.exec(`INSERT INTO arrivals SELECT ?1, ?2
		WHERE NOT EXISTS (SELECT 1 FROM arrivals WHERE received >= ?1)`, received, added[0].seq); err != nil {
		return err
	}
	if err := s.refreshThreads(added); err != nil {
		return err
	}
	return s.indexTriggers(added)
}

// addTrigger returns a new Trigger's Seq, and zero if it is stored already.
func (s session) addTrigger(t store.Trigger) (int64, error) {
	t.Seq = 0
	result, err := triggers.put(s, putTrigger, t)
	if err != nil {
		return 0, err
	}
	if n, err := result.RowsAffected(); n == 0 {
		return 0, err
	}
	return result.LastInsertId()
}

// saveHandling changes a stored Trigger, which may be one of added, whose words
// are yet to be indexed.
func (s session) saveHandling(t store.Trigger, added []stored) error {
	found, err := triggers.all(s, "WHERE source = ? AND id = ?", t.Thread.Source, t.ID)
	if err != nil {
		return err
	}
	old := stored{&found[0], found[0].Seq}
	was := indexable(*old.Trigger)
	old.Handling = t.Handling
	values, err := take(nil, handlingColumns(&t.Handling))
	if err != nil {
		return err
	}
	if _, err := s.exec(`UPDATE triggers SET fate = ?, reason = ?, strength = ?, decision = ?, ticket = ?, due = ?, handling = ?
		WHERE seq = ?`, append(values, old.seq)...); err != nil {
		return err
	}
	switch {
	case len(added) > 0 && old.seq >= added[0].seq:
		added[old.seq-added[0].seq] = old
	case was && !indexable(*old.Trigger):
		_, err = s.exec("DELETE FROM trigger_words WHERE docid = ?", old.seq)
	case !was:
		err = s.indexTriggers([]stored{old})
	}
	return err
}

// refreshThreads brings the Threads of new Triggers up to date. A Trigger that
// doesn't know its Thread's title or URL leaves the known one.
func (s session) refreshThreads(added []stored) error {
	keys := make([]source.ThreadKey, len(added))
	for i, t := range added {
		keys[i] = t.Thread.Key()
	}
	known, err := threads.all(s, "WHERE key"+inSet, set(slices.Compact(slices.Clone(keys))))
	if err != nil {
		return err
	}
	type revision struct{ before, after store.Thread }
	revisions := make(map[source.ThreadKey]*revision, len(keys))
	for _, t := range known {
		revisions[t.Key()] = &revision{t, t}
	}
	for i, t := range added {
		r, thread := revisions[keys[i]], t.Thread
		if r == nil {
			r = &revision{}
			revisions[keys[i]] = r
		}
		thread.Title, thread.URL = cmp.Or(thread.Title, r.after.Title), cmp.Or(thread.URL, r.after.URL)
		r.after = store.Thread{Thread: thread, Seq: t.seq, Active: t.Received}
	}
	var retitled []store.Thread
	for i, key := range keys {
		r := revisions[key]
		if r.after.Seq != added[i].seq {
			continue
		}
		if err := s.saveThread(r.after, r.before.Thread == r.after.Thread); err != nil {
			return fmt.Errorf("thread %q: %w", key, err)
		}
		if r.after.Title != r.before.Title {
			retitled = append(retitled, r.after)
		}
	}
	return s.indexTitles(retitled)
}

// saveThread stores a Thread. If only its activity is new, most of its indexes
// are left untouched.
func (s session) saveThread(t store.Thread, same bool) error {
	if !same {
		_, err := threads.put(s, putThread, t, number(t.Thread))
		return err
	}
	active, err := stamp{&t.Active}.value()
	if err == nil {
		_, err = s.exec("UPDATE threads SET seq = ?, active = ? WHERE key = ?", t.Seq, active, string(t.Key()))
	}
	return err
}

// number returns the 12 of "acme/kiln#12", or the pull request's number.
func number(t source.Thread) string {
	if i := strings.LastIndexByte(t.ID, '#'); i >= 0 {
		return t.ID[i+1:]
	}
	if t.Pull != 0 {
		return strconv.Itoa(t.Pull)
	}
	return ""
}
