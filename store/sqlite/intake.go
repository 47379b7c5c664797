package sqlite

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

// group is how many Triggers one statement inserts, while that many are left.
const group = 10

// With OR FAIL the rows before a refused one stay, so SQLite needs no journal
// for the statement.
var (
	putTrigger = strings.Replace(triggers.insert("thread_row", "own_url"), "INSERT", "INSERT OR FAIL", 1)
	putGroup   = putTrigger + strings.Repeat(", "+putTrigger[strings.LastIndexByte(putTrigger, '('):], group-1)
)

// stored is a Trigger, which is only read, and the seq of its row.
type stored struct {
	*store.Trigger
	seq int64
}

// saveTriggers stores Triggers, then their Threads, then the words of both. A
// full-text index is much faster when its writes come together.
func (s session) saveTriggers(batch []store.Trigger) error {
	if len(batch) == 0 {
		return nil
	}
	for i := range batch {
		if err := batch[i].Validate(); err != nil {
			return source.Permanent(err, "")
		}
	}
	revised, err := s.reviseThreads(batch)
	if err != nil {
		return err
	}
	added, err := s.putTriggers(batch, revised)
	if err != nil || len(added) == 0 {
		return err
	}
	if err := s.saveRuns(added); err != nil {
		return err
	}
	if err := s.saveThreads(revised); err != nil {
		return err
	}
	return s.indexTriggers(added)
}

// putTriggers inserts the new Triggers, which it returns, and changes the others.
// It takes them for new until the unique index refuses one.
func (s session) putTriggers(batch []store.Trigger, revised *revisions) ([]stored, error) {
	last, err := s.lastTrigger()
	if err != nil {
		return nil, err
	}
	added := make([]stored, 0, len(batch))
	for i, size := 0, group; i < len(batch); {
		if len(batch)-i < size {
			size = 1
		}
		now, err := s.insertTriggers(batch[i:i+size], revised.of[i:], last)
		for ; last < now; i++ {
			last++
			added = append(added, stored{&batch[i], last})
			revised.hear(revised.of[i], stored{&batch[i], last})
		}
		switch {
		case size > 1 && (refused(err) || source.IsPermanent(err)):
			size, err = 1, nil // which finds the one that is meant
		case refused(err):
			if err = s.saveHandling(batch[i], added, err); err == nil {
				i++
			}
		}
		if err != nil {
			return nil, fmt.Errorf("trigger %q: %w", batch[i].ID, err)
		}
	}
	return added, nil
}

// insertTriggers inserts one Trigger or a group, which SQLite numbers on from
// last. It returns the seq that is then the last, even if a row was refused.
func (s session) insertTriggers(batch []store.Trigger, threads []*revision, last int64) (int64, error) {
	e := triggers.encoder()
	defer triggers.encoders.Put(e)
	for i, t := range batch {
		t.Seq = 0
		page := pageOf(t.URL)
		if err := e.add(&t, threads[i].row, t.URL != "" && (page == "" || page != t.Thread.URL)); err != nil {
			return last, err
		}
	}
	statement := putTrigger
	if len(batch) == group {
		statement = putGroup
	}
	switch err := s.runArgs(statement, e.args); {
	case err == nil:
		return last + int64(len(batch)), nil
	case refused(err) && len(batch) == group:
		now, failure := s.lastTrigger()
		return now, cmp.Or(failure, err)
	default:
		return last, err
	}
}

func (s session) lastTrigger() (seq int64, err error) {
	err = s.get(&seq, "SELECT coalesce(max(seq), 0) FROM triggers")
	return seq, err
}

func refused(err error) bool {
	if err == nil {
		return false
	}
	code, _ := resultOf(err)
	return code == resultConstraint
}

// pageOf returns a URL without its fragment.
func pageOf(url string) string {
	page, _, _ := strings.Cut(url, "#")
	return page
}

// saveHandling changes a stored Trigger, which may be one of added, whose words
// are yet to be indexed. If there is none, the refusal to insert it stands.
func (s session) saveHandling(t store.Trigger, added []stored, refusal error) error {
	found, err := triggers.all(s, "WHERE source = +? AND id = +?", t.Thread.Source, t.ID)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return refusal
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
