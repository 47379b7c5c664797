package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// Text is split and folded here, in Go, and reaches the full-text indexes as
// plain tokens. So nothing in it can be query syntax. What these functions
// return is part of the database's format.

func fold(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// words returns text's words in lower case, with a space before and after each,
// or nothing if there are none. In scripts without spaces, each character is one.
func words(text string) string {
	b := make([]byte, 1, len(text)+8)
	b[0] = ' '
	gap := func() {
		if b[len(b)-1] != ' ' {
			b = append(b, ' ')
		}
	}
	for _, r := range text {
		switch {
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			b = append(b, byte(r))
		case r == ' ', !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r):
			gap()
		case r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai):
			gap()
			b = append(utf8.AppendRune(b, r), ' ')
		default:
			b = utf8.AppendRune(b, fold(r))
		}
	}
	if gap(); len(b) == 1 {
		return ""
	}
	return string(b)
}

// grams returns the distinct runs of three characters in folded text, as tokens.
func grams(folded string) []string {
	runes := []rune(strings.Map(tokenRune, folded))
	seen := map[string]bool{}
	var tokens []string
	for i := 0; i+3 <= len(runes); i++ {
		if gram := string(runes[i : i+3]); !seen[gram] {
			seen[gram], tokens = true, append(tokens, gram)
		}
	}
	return tokens
}

// tokenRune stands in for the characters at which the index would split a token.
// Each has its own, or a search for "#7" would have to read every " 7".
func tokenRune(r rune) rune {
	if r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
		return r + utf8.RuneSelf
	}
	return r
}

func admitted(t store.Trigger) bool { return t.Fate != store.Refused }

// indexable reports whether a Trigger's words belong in the index. Those that
// wait are few, and are searched directly, which keeps this work out of intake.
func indexable(t store.Trigger) bool { return admitted(t) && t.Due.IsZero() }

// indexTriggers adds the words of the indexable Triggers, which are in order.
func (s session) indexTriggers(batch []stored) error {
	for _, t := range batch {
		if indexable(*t.Trigger) {
			if err := s.addWords("trigger_words", t.seq, t.Body()); err != nil {
				return err
			}
		}
	}
	return nil
}

// addWords indexes a text. Within a commit, write and delete in the order of
// docids: each step back makes the index write a segment.
func (s session) addWords(index string, docid int64, text string) (err error) {
	if w := words(text); w != "" {
		s.grown[index] = true
		err = s.run("INSERT INTO "+index+" (docid, words) VALUES (?, ?)", docid, w)
	}
	return err
}

// mergeGrown does a bounded share of merging the indexes that have grown. Each
// commit adds a segment, and a search looks in all of them. Left alone, SQLite
// would keep sixteen of each size, and then merge those in one commit, however large.
func (s session) mergeGrown() error {
	for index := range s.grown {
		if err := s.run("INSERT INTO "+index+" ("+index+") VALUES (?)", "merge=64,3"); err != nil {
			return fmt.Errorf("merge %s: %w", index, err)
		}
	}
	return nil
}

// indexTicket indexes what TicketQuery.Search looks at, if that has changed.
func (s session) indexTicket(t ticket.Ticket) error {
	text := strings.Map(fold, t.Title+"\n"+t.Mandate.Request)
	id, url := strings.Map(fold, t.ID), strings.Map(fold, t.Work.Pull.URL)
	var same bool
	err := s.get(&same, `SELECT folded = ? AND folded_url = ? FROM ticket_grams
		WHERE docid = (SELECT seq FROM tickets WHERE id = ?)`, text, url, t.ID)
	if same || err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	// The spaces at the end give the last two characters a gram to start.
	tokens := strings.Join(grams(text+" "+id+" "+url+"  "), " ")
	s.grown["ticket_grams"] = true
	_, err = s.exec(`INSERT OR REPLACE INTO ticket_grams (docid, grams, folded, folded_id, folded_url)
		VALUES ((SELECT seq FROM tickets WHERE id = ?), ?, ?, ?, ?)`, t.ID, tokens, text, id, url)
	return err
}
