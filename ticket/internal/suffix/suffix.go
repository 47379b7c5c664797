// Package suffix keeps the end of a command's output.
package suffix

import (
	"cmp"
	"sync"
)

// DefaultLimit is the default of [Buffer.Limit].
const DefaultLimit = 32 << 10

// Buffer keeps the last Limit bytes written to it. It is safe for concurrent use.
type Buffer struct {
	// Limit is [DefaultLimit] if zero.
	Limit int

	mu   sync.Mutex
	kept []byte
}

// Write implements [io.Writer], and never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := cmp.Or(b.Limit, DefaultLimit)
	b.kept = append(b.kept, p[max(len(p)-limit, 0):]...)
	b.kept = b.kept[max(len(b.kept)-limit, 0):]
	return len(p), nil
}

// String returns what is kept, which may begin within a character.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.kept)
}
