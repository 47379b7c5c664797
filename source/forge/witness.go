package forge

import (
	"hash/maphash"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// maxWitnessed bounds the Threads whose opening post is remembered.
const maxWitnessed = 10_000

// Witness remembers since when opening posts have read as they do. Any comment
// moves an issue's time of update, so where the server has no edit history,
// nothing else shows that its text is still what the asker saw. It is safe for
// concurrent use.
type Witness struct {
	seed maphash.Seed

	mu   sync.Mutex
	seen *lru.Cache[string, Testimony] // by Thread
}

// NewWitness returns a Witness that has seen nothing.
func NewWitness() *Witness {
	seen, _ := lru.New[string, Testimony](maxWitnessed) // the size is positive
	return &Witness{seed: maphash.MakeSeed(), seen: seen}
}

// Testimony is what is known of an opening post's present wording.
type Testimony struct {
	// Since is the time of update when the wording was first seen.
	Since time.Time
	// Changed reports that another wording was seen before.
	Changed bool

	fingerprint uint64
}

// See takes note of how a Thread's opening post reads.
func (w *Witness) See(thread, title, body string, updated time.Time) Testimony {
	now := Testimony{fingerprint: maphash.Comparable(w.seed, [2]string{title, body}), Since: updated}
	w.mu.Lock()
	defer w.mu.Unlock()
	old, known := w.seen.Get(thread)
	now.Changed = known
	if known && old.fingerprint == now.fingerprint {
		now = old
	}
	w.seen.Add(thread, now)
	return now
}
