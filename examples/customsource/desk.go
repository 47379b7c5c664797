package main

import (
	"slices"
	"sync"
	"time"
)

// Desk stands in for the client of some service that has numbered notes.
type Desk struct {
	// Pace is how often it may be polled.
	Pace time.Duration

	mu    sync.Mutex
	notes []Note
}

// Note is one message on a Desk.
type Note struct {
	Number              int
	Topic, Author, Text string
}

// Post adds a Note.
func (d *Desk) Post(topic, author, text string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.notes = append(d.notes, Note{len(d.notes) + 1, topic, author, text})
}

// Newest returns the number of the newest Note.
func (d *Desk) Newest() int { return len(d.After(0)) }

// After returns the Notes with a higher number than n.
func (d *Desk) After(n int) []Note {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.notes[min(n, len(d.notes)):])
}
