package main

import (
	"slices"
	"sync"
	"time"
)

// Board stands for the forge and its client library: issues with notes.
type Board struct {
	mu    sync.Mutex
	cards []Card
	notes int64
}

// Card is an issue.
type Card struct {
	Number           int
	Author, Title    string
	Created, Updated time.Time
	Notes            []Note
}

// Note is a comment.
type Note struct {
	ID           int64
	Author, Text string
	Created      time.Time
}

func now() time.Time { return time.Now().Truncate(time.Second) }

// Open adds a card, and returns its number.
func (b *Board) Open(author, title string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := now()
	b.cards = append(b.cards, Card{Number: len(b.cards) + 1, Author: author, Title: title, Created: at, Updated: at})
	return len(b.cards)
}

// Write adds a note to a card, and returns its id.
func (b *Board) Write(number int, author, text string) int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes++
	card := &b.cards[number-1]
	card.Updated = now()
	card.Notes = append(card.Notes, Note{ID: b.notes, Author: author, Text: text, Created: card.Updated})
	return b.notes
}

// Cards returns all of them, in order.
func (b *Board) Cards() []Card {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.cards)
}
