package feishu

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
)

const (
	// A Thread where the agent was addressed or spoke is remembered for
	// threadLife after its last message, up to maxThreads in each chat.
	threadLife = 90 * 24 * time.Hour
	maxThreads = 100
)

// position says how far each chat has been read. Only a catch-up that has read
// a chat whole moves it on. An event doesn't: an earlier one may be missing.
type position struct {
	// Start is the first start. Nothing older is handed over.
	Start millis `json:"start"`
	// Listed is when the bot's chats were last listed, and so where a chat that
	// turns up later is read from.
	Listed millis          `json:"listed"`
	Chats  map[string]mark `json:"chats"`
}

// mark is one chat's part of the position.
type mark struct {
	Read   millis `json:"read"`
	Direct bool   `json:"direct,omitempty"`
	// Threads holds the time of the last message on each remembered Thread.
	Threads map[string]millis `json:"threads,omitempty"`
}

func (p position) String() string {
	data, _ := json.Marshal(p) // only strings and numbers
	return string(data)
}

// clone returns a copy whose marks may be replaced.
func (p position) clone() position {
	chats := make(map[string]mark, len(p.Chats))
	maps.Copy(chats, p.Chats)
	p.Chats = chats
	return p
}

func (p position) mark(chat string) mark {
	if m, ok := p.Chats[chat]; ok {
		return m
	}
	return mark{Read: p.Listed}
}

// note remembers a Trigger's chat and, if the agent has a part in it, its Thread.
func (p position) note(t source.Trigger, direct bool) {
	m := p.mark(t.Thread.Chat)
	m.Direct = m.Direct || direct
	last, known := m.Threads[t.Thread.ID]
	// To the minute is enough, and spares a burst of messages many writes.
	if at := millisOf(t.Time.Truncate(time.Minute)); at > last && (known || t.Addressed || t.Actor.Own) {
		threads := map[string]millis{t.Thread.ID: at}
		for _, id := range m.recent() {
			if id != t.Thread.ID && len(threads) < maxThreads {
				threads[id] = m.Threads[id]
			}
		}
		m.Threads = threads
	}
	p.Chats[t.Thread.Chat] = m
}

// advance records that a chat has been read whole up to at.
func (p position) advance(chat string, at millis) {
	m := p.mark(chat)
	m.Read, m.Threads = at, maps.Clone(m.Threads)
	maps.DeleteFunc(m.Threads, func(_ string, last millis) bool { return last < at.less(threadLife) })
	p.Chats[chat] = m
}

// recent returns the remembered Threads, the latest first.
func (m mark) recent() []string {
	return slices.SortedFunc(maps.Keys(m.Threads), func(a, b string) int {
		return cmp.Or(cmp.Compare(m.Threads[b], m.Threads[a]), cmp.Compare(a, b))
	})
}
