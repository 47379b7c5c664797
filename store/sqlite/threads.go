package sqlite

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

var putThread = threadRows.upsert("row", "number") + ", seq = excluded.seq"

// revision is a Thread as a batch of Triggers leaves it.
type revision struct {
	threadRow
	// known reports that it is stored. changed reports that more than its
	// activity is new, and retitled that its title is.
	known, changed, retitled bool
	// urls are those that the batch has changed its URL to.
	urls  []string
	heard bool
}

// revisions are the Threads of a batch of Triggers.
type revisions struct {
	// of has each Trigger's Thread.
	of []*revision
	// heard has, once each, those that have a new Trigger.
	heard []*revision
}

// reviseThreads reads the Threads of a batch, and gives each new one a row.
func (s session) reviseThreads(batch []store.Trigger) (*revisions, error) {
	keys := make([]source.ThreadKey, 0, len(batch))
	byKey := make(map[source.ThreadKey]*revision, len(batch))
	all := &revisions{of: make([]*revision, len(batch))}
	for i := range batch {
		key := batch[i].Thread.Key()
		if all.of[i] = byKey[key]; all.of[i] == nil {
			all.of[i] = new(revision)
			byKey[key], keys = all.of[i], append(keys, key)
		}
	}
	unknown := len(keys)
	if err := threadRows.visit(s, "WHERE key"+inSet, []any{set(keys)}, func(t *threadRow) {
		r := byKey[t.Key()]
		r.threadRow, r.known = *t, true
		unknown--
	}); err != nil || unknown == 0 {
		return all, err
	}
	var last int64
	err := s.get(&last, "SELECT coalesce(max(row), 0) FROM threads")
	for _, r := range all.of {
		if r.row == 0 {
			last++
			r.row = last
		}
	}
	return all, err
}

// hear brings a Thread up to date with a new Trigger. One that doesn't know its
// Thread's title or URL leaves the known one.
func (all *revisions) hear(r *revision, t stored) {
	if !r.heard {
		r.heard, all.heard = true, append(all.heard, r)
	}
	thread := t.Thread
	thread.Title, thread.URL = cmp.Or(thread.Title, r.Title), cmp.Or(thread.URL, r.URL)
	if thread.URL != r.URL {
		r.urls = append(r.urls, thread.URL)
	}
	r.changed, r.retitled = r.changed || thread != r.Thread.Thread, r.retitled || thread.Title != r.Title
	r.Thread = store.Thread{Thread: thread, Seq: t.seq, Active: t.Received}
}

func (s session) saveThreads(all *revisions) error {
	for _, r := range all.heard {
		if err := s.saveThread(r); err != nil {
			return fmt.Errorf("thread %q: %w", r.Key(), err)
		}
	}
	slices.SortFunc(all.heard, func(a, b *revision) int { return cmp.Compare(a.row, b.row) })
	for _, r := range all.heard {
		if !r.retitled {
			continue
		}
		if r.known {
			if err := s.run("DELETE FROM title_words WHERE docid = ?", r.row); err != nil {
				return err
			}
		}
		if err := s.addWords("title_words", r.row, r.Title); err != nil {
			return err
		}
	}
	return nil
}

// saveThread stores a Thread. If only its activity is new, most of its indexes
// are left untouched.
func (s session) saveThread(r *revision) error {
	for _, url := range r.urls {
		if err := s.run("INSERT INTO thread_urls VALUES (?, ?) ON CONFLICT DO NOTHING", url, r.row); err != nil {
			return err
		}
	}
	if r.changed {
		return threadRows.put(s, putThread, r.threadRow, number(r.Thread.Thread))
	}
	active, err := stamp{&r.Active}.value()
	if err != nil {
		return err
	}
	return s.run("UPDATE threads SET seq = ?, active = ? WHERE row = ?", r.Seq, active, r.row)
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
