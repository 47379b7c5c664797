package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

const (
	spareSuffix = ".spare"
	spareSize   = 4 << 20
	// spareShare is how much of it is given up at a time.
	spareShare = 512 << 10
	// refillEvery is how often a spare that has been drawn on tries to grow again.
	refillEvery = time.Minute
)

// spare is a file beside the database that holds room for it, so that a start and
// a stop still work when something else has filled the disk. The zero value has none.
type spare struct {
	mu   sync.Mutex
	path string
	// short is when it was last found to be less than whole, or zero if it is whole.
	short time.Time
}

// keep makes the spare of a database.
func (s *spare) keep(database string) {
	s.path = database + spareSuffix
	s.resize()
}

// resize makes it as large as it can be while a share of the disk stays free. It
// reports whether that freed any. Without a spare, all else works, so there is no error.
func (s *spare) resize() (freed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return false
	}
	defer f.Close()
	before, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return false
	}
	added, _ := io.CopyN(f, rand.Reader, spareSize+spareShare-before) // zeros may take no room
	size := max(before+added-spareShare, 0)
	s.short = time.Time{}
	if size < spareSize {
		s.short = time.Now()
	}
	return f.Truncate(size) == nil && size < before
}

// refill takes back the room that was given up, once the disk has more.
func (s *spare) refill() {
	s.mu.Lock()
	due := !s.short.IsZero() && time.Since(s.short) > refillEvery
	s.mu.Unlock()
	if due {
		s.resize()
	}
}

// withRoom calls write, and again for as long as it finds the disk full and room
// can be made.
func (s *Store) withRoom(ctx context.Context, write func() error) error {
	err := explain(write())
	for errors.Is(err, ErrFull) && s.spare.resize() {
		// The log is then written from its start again, and needn't grow.
		_, _ = s.writer.ExecContext(ctx, "PRAGMA wal_checkpoint(RESTART)") // the write says what still fails
		err = explain(write())
	}
	if err == nil {
		s.spare.refill()
	}
	return err
}
