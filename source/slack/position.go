package slack

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
)

const (
	// maxThreads is how many threads are followed, and threadLife how long after
	// the agent last spoke or was addressed in one.
	maxThreads = 300
	threadLife = 30 * 24 * time.Hour
)

// position is how far history has been read. Only a catch-up moves it: a live
// event proves nothing about the ones before it.
type position struct {
	// Start is when the Source first ran.
	Start ts `json:"start"`
	// Since is a time up to which every message is stored, but for Behind.
	Since ts `json:"since"`
	// Behind has an earlier time for each chat that couldn't be read.
	Behind map[string]ts `json:"behind,omitempty"`
	// Threads are those that the agent is part of, each with its last such
	// message. History doesn't show a new reply under an old message.
	Threads map[string]ts `json:"threads,omitempty"`
}

func parsePosition(stored string) (position, error) {
	var p position
	if err := json.Unmarshal([]byte(stored), &p); err != nil {
		return position{}, err
	}
	if !p.Start.valid() || !p.Since.valid() {
		return position{}, errors.New("it holds no time")
	}
	return p, nil
}

func (p position) String() string {
	data, _ := json.Marshal(p) // strings always encode
	return string(data)
}

func (p position) clone() position {
	p.Behind, p.Threads = maps.Clone(p.Behind), maps.Clone(p.Threads)
	return p
}

func (p position) since(chat string) ts { return cmp.Or(p.Behind[chat], p.Since) }

// follow adds the threads in which the agent spoke or was addressed, and reports
// whether there were any.
func (p *position) follow(triggers []source.Trigger) (changed bool) {
	for _, t := range triggers {
		if at := tsOf(t.Time); (t.Addressed || t.Actor.Own) && at.after(p.Threads[t.Thread.ID]) {
			if p.Threads == nil {
				p.Threads = map[string]ts{}
			}
			p.Threads[t.Thread.ID], changed = at, true
		}
	}
	if len(p.Threads) > maxThreads {
		for _, id := range p.followed()[maxThreads:] {
			delete(p.Threads, id)
		}
	}
	return changed
}

// stopped returns the other Threads that t is a stop for. In a direct chat, a
// stop outside any thread means all that were begun before it.
func (p position) stopped(t source.Trigger) []string {
	if !isDirect(t.Thread.Chat) || t.Thread.ID != ThreadID(t.Thread.Chat, t.Ref) || !t.IsStop() {
		return nil
	}
	return slices.DeleteFunc(p.followed(), func(id string) bool {
		chat, root, _ := SplitThread(id)
		return chat != t.Thread.Chat || !ts(t.Ref).after(ts(root))
	})
}

// followed lists the Threads, the most recent first.
func (p position) followed() []string {
	return slices.SortedFunc(maps.Keys(p.Threads), func(a, b string) int { return p.Threads[b].time().Compare(p.Threads[a].time()) })
}

// advance records that every chat but those in behind is read up to a time.
func (p *position) advance(to ts, behind map[string]ts) {
	if p.Behind = behind; to.after(p.Since) {
		p.Since = to
	}
	maps.DeleteFunc(p.Threads, func(id string, last ts) bool {
		chat, _, _ := SplitThread(id)
		return p.since(chat).time().Sub(last.time()) > threadLife
	})
}
