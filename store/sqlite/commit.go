package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// Claim starts a new generation, and returns its number.
func (s *Store) Claim(ctx context.Context) (generation int64, err error) {
	err = s.write(ctx, "claim", func(w *writer) {
		w.get(&generation, "UPDATE engine SET generation = generation + 1 RETURNING generation")
	})
	if err == nil {
		s.noteGeneration(generation)
	}
	return generation, err
}

// Commit applies a Change, whole or not at all, and returns once it is on disk.
// It refuses a changed Mandate with [ErrMandateChanged]. ctx can end the wait for
// the database, but never leaves the outcome unknown.
func (s *Store) Commit(ctx context.Context, c store.Change) error {
	return s.write(ctx, "commit", func(w *writer) {
		var newest int64
		w.get(&newest, "SELECT generation FROM engine")
		if c.Generation != newest {
			w.fail(source.Permanent(store.ErrReplaced, "Run one engine on a database."))
		}
		w.saveRecords(c)
		w.saveState(c)
	})
}

func (w *writer) saveRecords(c store.Change) {
	for _, t := range c.Triggers {
		w.saveTrigger(t)
	}
	for _, d := range c.Decisions {
		w.exec(`INSERT INTO decisions (time, detail) VALUES (?, ?)
			ON CONFLICT (id) DO UPDATE SET detail = json_set(detail, '$.mark', ?)`, nanoseconds(d.Time), documentOf(d), d.Mark)
	}
	for _, t := range c.Tickets {
		w.saveTicket(t)
	}
	for _, in := range c.Inputs {
		w.exec(`INSERT INTO inputs (seq, detail) VALUES (?, ?)
			ON CONFLICT (ticket, seq) DO UPDATE SET detail = json_set(detail, '$.read', json(?))`, in.Seq, documentOf(in), documentOf(in.Read))
	}
	for _, e := range c.Entries {
		w.exec("INSERT INTO entries (detail) VALUES (?)", documentOf(e))
	}
	for _, v := range c.Versions {
		w.exec("INSERT INTO versions (detail) VALUES (?)", documentOf(v))
	}
	for _, m := range c.Messages {
		w.exec(`INSERT INTO messages (created, sent_at, detail) VALUES (?1, ?2, ?3)
			ON CONFLICT (key) DO UPDATE SET created = ?1, sent_at = ?2, detail = ?3`, nanoseconds(m.Created), nanoseconds(m.SentAt), documentOf(m))
	}
	for _, r := range c.Rounds {
		w.exec("REPLACE INTO rounds (pull, bot, detail) VALUES (?, ?, ?)", r.Pull, r.Bot, documentOf(r))
	}
	for _, t := range c.Tallies {
		w.exec(`INSERT INTO tallies (hour, metric, count, detail) VALUES (?, ?, ?, ?)
			ON CONFLICT DO UPDATE SET count = count + excluded.count`, nanoseconds(t.Hour).Int64, t.Metric, t.Count, documentOf(t))
	}
}

func (w *writer) saveState(c store.Change) {
	for _, p := range c.Positions {
		w.exec("REPLACE INTO positions (source, position) VALUES (?, ?)", p.Source, p.Position)
	}
	for _, p := range c.Pins {
		w.exec("REPLACE INTO pins (source, login, id) VALUES (?, ?, ?)", p.Source, p.Login, p.ID)
	}
	for _, r := range c.Rosters {
		w.exec("REPLACE INTO rosters (source, chat, detail) VALUES (?, ?, ?)", r.Source, r.Chat, documentOf(r))
	}
	for _, s := range c.Settings {
		if s.Value == "" {
			w.exec("DELETE FROM settings WHERE key = ?", s.Key)
		} else {
			w.exec("REPLACE INTO settings (key, value) VALUES (?, ?)", s.Key, s.Value)
		}
	}
	if c.Paused != nil {
		w.exec("UPDATE engine SET paused = ?", *c.Paused)
	}
}

func (w *writer) saveTrigger(t store.Trigger) {
	var stored document[store.Trigger]
	if !w.get(&stored, "SELECT "+record+" FROM triggers WHERE source = ? AND id = ?", t.Thread.Source, t.ID) {
		w.get(&t.Seq, "SELECT ifnull(max(seq), 0) + 1 FROM triggers")
		w.insertTrigger(t)
		w.saveThread(t)
		if admitted(t) {
			w.words[textDoc(t.Seq)] = words(t.Body())
		}
		return
	}
	changed := stored.record
	changed.Handling = t.Handling
	w.exec("UPDATE triggers SET detail = ? WHERE seq = ?", documentOf(changed), changed.Seq)
	switch was, is := admitted(stored.record), admitted(changed); {
	case is && !was:
		w.words[textDoc(changed.Seq)] = words(changed.Body())
	case was && !is:
		w.words[textDoc(changed.Seq)] = ""
	}
}

func (w *writer) insertTrigger(t store.Trigger) {
	w.exec("INSERT INTO triggers (seq, received, detail) VALUES (?, ?, ?)", t.Seq, nanoseconds(t.Received), documentOf(t))
}

func admitted(t store.Trigger) bool { return t.Fate != store.Refused }

// saveThread brings a Thread up to date with a new Trigger.
func (w *writer) saveThread(t store.Trigger) {
	var stored struct {
		Titled int64
		Detail document[store.Thread]
	}
	w.get(&stored, "SELECT titled, detail FROM threads WHERE key = ?", t.Thread.Key())
	known := stored.Detail.record.Thread

	thread := store.Thread{Thread: t.Thread, Active: t.Received}
	thread.Title = cmp.Or(thread.Title, known.Title)
	thread.URL = cmp.Or(thread.URL, known.URL)
	titled := stored.Titled
	if thread.Title != known.Title {
		titled = t.Seq
		w.words[titleDoc(stored.Titled)] = ""
		w.words[titleDoc(titled)] = words(thread.Title)
	}
	w.exec("REPLACE INTO threads (seq, titled, detail) VALUES (?, ?, ?)", t.Seq, titled, documentOf(thread))
	if thread.Thread == known {
		return
	}
	for _, name := range []string{thread.ID, string(thread.Key()), thread.URL, number(thread.Thread)} {
		if name != "" {
			w.exec("INSERT OR IGNORE INTO thread_names (name, thread) VALUES (?, ?)", name, thread.Key())
		}
	}
}

// number returns the "#12" of "acme/kiln#12", or that of the pull request.
func number(t source.Thread) string {
	if i := strings.LastIndexByte(t.ID, '#'); i >= 0 {
		return t.ID[i:]
	}
	if t.Pull != 0 {
		return "#" + strconv.Itoa(t.Pull)
	}
	return ""
}

func (w *writer) saveTicket(t store.Ticket) {
	var stored document[ticket.Ticket]
	if w.get(&stored, "SELECT detail FROM tickets WHERE id = ?", t.ID) {
		// Both are encoded afresh, so a field that the type has gained is no change.
		before, _ := documentOf(stored.record.Mandate).Value() // it was just decoded
		after, err := documentOf(t.Mandate).Value()
		if err == nil && after != before {
			w.fail(source.Permanent(fmt.Errorf("ticket %q: %w", t.ID, ErrMandateChanged), "Open a new ticket for the wider scope."))
		}
	}
	w.exec(`INSERT INTO tickets (ended, key, waiting, folded, detail, state_version, state) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
		ON CONFLICT (id) DO UPDATE SET ended = ?1, key = ?2, waiting = ?3, folded = ?4, detail = ?5, state_version = ?6, state = ?7`,
		nanoseconds(t.Ended), t.Key, t.Waiting, fold(t.Title+"\n"+t.Mandate.Request), documentOf(t.Ticket), t.State.Version, t.State.Data)
	w.exec("DELETE FROM subscriptions WHERE ticket = ?", t.ID)
	for _, s := range t.Subscriptions {
		w.exec("INSERT OR IGNORE INTO subscriptions (ticket, thread) VALUES (?, ?)", t.ID, s.Thread.Key())
	}
}
