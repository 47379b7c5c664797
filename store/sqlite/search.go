package sqlite

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/jmoiron/sqlx"

	"github.com/superagent/superagent/store"
)

const (
	// maxSearch is the size limit of a search, in bytes.
	maxSearch = 4096
	// A search with commonHits in the index is common. It first reads the words of
	// firstThreads Threads, which is quicker if they fill the page.
	commonHits   = 2000
	firstThreads = 2000
)

func checkSearch(text string) error {
	if len(text) > maxSearch {
		return fmt.Errorf("the search is %d bytes long, and the limit is %d", len(text), maxSearch)
	}
	return nil
}

// SearchTickets returns those of the tickets that f selects which match text. It
// reads the title and request of each, until the page is full.
func (s *Store) SearchTickets(ctx context.Context, text string, f store.TicketQuery) ([]store.Ticket, error) {
	if err := checkSearch(text); err != nil {
		return nil, err
	}
	text = strings.TrimSpace(text)
	q := ticketQuery(f)
	q.when(text != "", "", "(instr(folded, ?) OR ? COLLATE NOCASE IN (id, pull_url))", fold(text), text)
	return s.tickets(ctx, q)
}

// SearchThreads returns the Threads that match text.
func (s *Store) SearchThreads(ctx context.Context, text string, p store.Page) ([]store.Thread, error) {
	if err := checkSearch(text); err != nil {
		return nil, err
	}
	text = strings.TrimSpace(text)
	if text == "" {
		return s.Threads(ctx, store.ThreadQuery{Page: p})
	}
	var phrases []string
	for part := range strings.FieldsSeq(text) {
		if phrase := words(part); phrase != "" {
			phrases = append(phrases, phrase)
		}
	}
	match := `"` + strings.Join(phrases, `" "`) + `"`

	return read(ctx, s, "threads", func(tx *sqlx.Tx) ([]store.Thread, error) {
		var hits int
		if err := tx.Get(&hits, "SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)", match, commonHits); err != nil {
			return nil, err
		}
		if hits == commonHits && p.Limit > 0 {
			found, err := scanThreads(tx, text, phrases, p)
			if err != nil || len(found) == p.Limit {
				return found, err
			}
		}
		q := query{table: "threads", page: p}
		q.when(true, "threads_key", `key IN (`+namedThreads+`
			UNION ALL SELECT thread FROM words CROSS JOIN triggers ON seq = docid / 2 WHERE ? AND words MATCH ?)`,
			text, text, text, hits > 0, match)
		statement, args := q.statement(record)
		return documents[store.Thread](tx, statement, args...)
	})
}

// namedThreads selects the keys of the Threads that a text names. It takes the
// text three times.
const namedThreads = `SELECT thread FROM thread_names WHERE name IN (?, '#' || ?)
	UNION ALL SELECT thread FROM triggers INDEXED BY triggers_url WHERE url = ?`

// scanThreads searches the firstThreads Threads in a page's range, in order.
func scanThreads(tx *sqlx.Tx, text string, phrases []string, p store.Page) ([]store.Thread, error) {
	first := query{table: "threads", page: p}
	first.page.Limit = firstThreads
	seqs, args := first.statement("seq")

	q := query{table: "threads", page: p}
	q.when(true, bySeq, "seq IN ("+seqs+")", args...)
	q.when(true, "", `(key IN (`+namedThreads+`) OR EXISTS (
		SELECT 1 FROM triggers t INDEXED BY triggers_thread CROSS JOIN words ON docid IN (2 * t.seq, 2 * t.seq + 1)
		WHERE t.thread = threads.key AND NOT EXISTS (SELECT 1 FROM `+members+` WHERE NOT instr(text, member))))`,
		text, text, text, set(phrases))
	statement, args := q.statement(record)
	return documents[store.Thread](tx, statement, args...)
}

// Each Trigger has two docids in the full-text index: one for its text, and one
// for its Thread's title, if it is the Trigger that brought that title.
func textDoc(seq int64) int64  { return 2 * seq }
func titleDoc(seq int64) int64 { return 2*seq + 1 }

// saveWords updates the full-text index. It comes last and goes in order, since
// any other statement, or a step back in docids, makes the index write a segment.
func (w *writer) saveWords() {
	for _, docid := range slices.Sorted(maps.Keys(w.words)) {
		if text := w.words[docid]; text == "" {
			w.exec("DELETE FROM words WHERE docid = ?", docid)
		} else {
			w.exec("REPLACE INTO words (docid, text) VALUES (?, ?)", docid, text)
		}
	}
	if len(w.words) > 0 {
		// Left alone, SQLite would merge sixteen segments at once, however large.
		w.exec("INSERT INTO words (words) VALUES ('merge=64,4')")
	}
}

// What fold and words return is part of the database's format.

func fold(text string) string { return strings.ToLower(strings.ToUpper(text)) }

// words returns text's words in lower case, with a space before and after each,
// or nothing if there are none. In scripts without spaces, each character is one.
// No query syntax is left in it.
func words(text string) string {
	var spaced strings.Builder
	for _, r := range fold(text) {
		switch {
		case !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r):
			spaced.WriteByte(' ')
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai):
			spaced.WriteString(" " + string(r) + " ")
		default:
			spaced.WriteRune(r)
		}
	}
	list := strings.Fields(spaced.String())
	if len(list) == 0 {
		return ""
	}
	return " " + strings.Join(list, " ") + " "
}
