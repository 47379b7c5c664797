package sqlite

import (
	"cmp"
	"fmt"
	"maps"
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

// saveTriggers stores Triggers, then their Threads, then the words of both. A
// full-text index is much faster when its writes come together.
func (s session) saveTriggers(batch []store.Trigger) error {
	added := make([]store.Trigger, 0, len(batch))
	for _, t := range batch {
		if err := t.Validate(); err != nil {
			return source.Permanent(err, "")
		}
		seq, err := s.addTrigger(t)
		if t.Seq = seq; err == nil && seq == 0 {
			err = s.saveHandling(t, added)
		}
		if err != nil {
			return fmt.Errorf("trigger %q: %w", t.ID, err)
		}
		if seq != 0 {
			added = append(added, t)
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
		WHERE NOT EXISTS (SELECT 1 FROM arrivals WHERE received >= ?1)`, received, added[0].Seq); err != nil {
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
func (s session) saveHandling(t store.Trigger, added []store.Trigger) error {
	found, err := triggers.all(s, "WHERE source = ? AND id = ?", t.Thread.Source, t.ID)
	if err != nil {
		return err
	}
	stored := found[0]
	was := indexable(stored)
	stored.Handling = t.Handling
	values, err := take(handlingColumns(&t.Handling))
	if err != nil {
		return err
	}
	if _, err := s.exec(`UPDATE triggers SET fate = ?, reason = ?, strength = ?, decision = ?, ticket = ?, due = ?, handling = ?
		WHERE seq = ?`, append(values, stored.Seq)...); err != nil {
		return err
	}
	switch {
	case len(added) > 0 && stored.Seq >= added[0].Seq:
		added[stored.Seq-added[0].Seq] = stored
	case was && !indexable(stored):
		_, err = s.exec("DELETE FROM trigger_words WHERE docid = ?", stored.Seq)
	case !was:
		err = s.indexTriggers([]store.Trigger{stored})
	}
	return err
}

// refreshThreads brings the Threads of new Triggers up to date. A Trigger that
// doesn't know its Thread's title or URL leaves the known one.
func (s session) refreshThreads(added []store.Trigger) error {
	keys := map[source.ThreadKey]bool{}
	for _, t := range added {
		keys[t.Thread.Key()] = true
	}
	stored, err := threads.all(s, "WHERE key"+inSet, set(slices.Collect(maps.Keys(keys))))
	if err != nil {
		return err
	}
	before := make(map[source.ThreadKey]store.Thread, len(keys))
	for _, t := range stored {
		before[t.Key()] = t
	}
	after := maps.Clone(before)
	for _, t := range added {
		key, thread := t.Thread.Key(), t.Thread
		thread.Title, thread.URL = cmp.Or(thread.Title, after[key].Title), cmp.Or(thread.URL, after[key].URL)
		after[key] = store.Thread{Thread: thread, Seq: t.Seq, Active: t.Received}
	}
	var retitled []store.Thread
	for _, trigger := range added {
		key := trigger.Thread.Key()
		t := after[key]
		if t.Seq != trigger.Seq {
			continue
		}
		if err := s.saveThread(t, before[key].Thread == t.Thread); err != nil {
			return fmt.Errorf("thread %q: %w", key, err)
		}
		if t.Title != before[key].Title {
			retitled = append(retitled, t)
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
