package catchup

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
)

// overlap is read again each time, since history may show a message late.
const overlap = 2 * time.Minute

// Position says how far each chat has been read. Only a catch-up moves it: a
// live event proves nothing about the ones before it.
type Position struct {
	// Start is the first start. Nothing older is handed over.
	Start Time `json:"start"`
	// Listed is when the bot's chats were last listed, and so where a chat that
	// turns up later is read from.
	Listed Time             `json:"listed"`
	Chats  map[string]*Mark `json:"chats"`
}

// Mark is one chat's part of a [Position].
type Mark struct {
	// Read is a time up to which the chat's messages are stored.
	Read   Time `json:"read"`
	Direct bool `json:"direct,omitempty"`
	// Threads are those where the agent spoke or was addressed, each with the
	// time of its last message. A chat's history doesn't show new replies under
	// old messages, so these are read one by one.
	Threads map[string]Time `json:"threads,omitempty"`
}

// Time is stored as RFC 3339 text. Older positions have Unix milliseconds.
type Time struct{ time.Time }

// UnmarshalJSON reads either form.
func (t *Time) UnmarshalJSON(data []byte) error {
	var millis int64
	if json.Unmarshal(data, &millis) != nil {
		return t.Time.UnmarshalJSON(data)
	}
	t.Time = time.UnixMilli(millis)
	return nil
}

// String returns the position as it is stored.
func (p *Position) String() string {
	data, _ := json.Marshal(p) // only strings and times
	return string(data)
}

// Mark returns a chat's mark, which it adds if the chat is new.
func (p *Position) Mark(chat string) *Mark {
	if p.Chats == nil {
		p.Chats = map[string]*Mark{}
	}
	if p.Chats[chat] == nil {
		p.Chats[chat] = &Mark{Read: p.Listed}
	}
	mark := p.Chats[chat]
	if mark.Threads == nil {
		mark.Threads = map[string]Time{}
	}
	return mark
}

func (p *Position) cursor(chat string) Cursor {
	mark := cmp.Or(p.Chats[chat], &Mark{Read: p.Listed})
	c := Cursor{Chat: chat, Direct: mark.Direct, After: mark.Read.Add(-overlap), Start: p.Start.Time, Read: mark.Read.Time, Threads: mark.followed()}
	if c.After.Before(c.Start) {
		c.After = c.Start
	}
	return c
}

// note remembers a Trigger's chat and, if the agent has a part in it, its Thread.
// It reports whether the position changed.
func (p *Position) note(t source.Trigger, direct bool, maxThreads int) bool {
	changed := p.Chats[t.Thread.Chat] == nil
	mark := p.Mark(t.Thread.Chat)
	mark.Direct = mark.Direct || direct
	last, followed := mark.Threads[t.Thread.ID]
	at := t.Time.Truncate(time.Minute) // spares a burst of messages many writes
	if !at.After(last.Time) || !followed && !t.Addressed && !t.Actor.Own {
		return changed
	}
	mark.Threads[t.Thread.ID] = Time{at}
	if !followed {
		p.limitThreads(maxThreads)
	}
	return true
}

// limitThreads forgets the Thread that has been quiet longest, if there are too many.
func (p *Position) limitThreads(limit int) {
	var count int
	var oldestIn *Mark
	var oldest string
	for _, mark := range p.Chats {
		count += len(mark.Threads)
		for id, last := range mark.Threads {
			if oldestIn == nil || last.Before(oldestIn.Threads[oldest].Time) {
				oldestIn, oldest = mark, id
			}
		}
	}
	if count > limit {
		delete(oldestIn.Threads, oldest)
	}
}

// advance records that the chat has been read whole up to now.
func (m *Mark) advance(now time.Time, threadLife time.Duration) {
	m.Read = Time{now}
	maps.DeleteFunc(m.Threads, func(_ string, last Time) bool { return now.Sub(last.Time) > threadLife })
}

// followed lists the Threads, the most recent first.
func (m *Mark) followed() []string {
	return slices.SortedFunc(maps.Keys(m.Threads), func(a, b string) int {
		return cmp.Or(m.Threads[b].Compare(m.Threads[a].Time), cmp.Compare(a, b))
	})
}
