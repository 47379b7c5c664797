package sqlite

import (
	"database/sql"
	"errors"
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
	// The index is kept newest first, and takes rows fastest in that order.
	for i := len(batch) - 1; i >= 0; i-- {
		if t := batch[i]; indexable(*t.Trigger) {
			if err := s.addWords("trigger_words", t.seq, t.Body()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s session) addWords(index string, docid int64, text string) (err error) {
	if w := words(text); w != "" {
		_, err = s.exec("INSERT INTO "+index+" (docid, words) VALUES (?, ?)", docid, w)
	}
	return err
}

func (s session) indexTitles(batch []store.Thread) error {
	if len(batch) == 0 {
		return nil
	}
	keys := make([]string, len(batch))
	for i, t := range batch {
		keys[i] = string(t.Key())
	}
	var titles []struct {
		Row     int64
		Title   string
		Indexed bool
	}
	if err := s.selectAll(&titles, `SELECT row, title, EXISTS (SELECT 1 FROM title_words WHERE docid = row) AS "indexed"
		FROM threads WHERE key`+inSet+" ORDER BY row DESC", set(keys)); err != nil {
		return err
	}
	for _, t := range titles {
		if t.Indexed {
			if _, err := s.exec("DELETE FROM title_words WHERE docid = ?", t.Row); err != nil {
				return err
			}
		}
		if err := s.addWords("title_words", t.Row, t.Title); err != nil {
			return err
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
	_, err = s.exec(`INSERT OR REPLACE INTO ticket_grams (docid, grams, folded, folded_id, folded_url)
		VALUES ((SELECT seq FROM tickets WHERE id = ?), ?, ?, ?, ?)`, t.ID, tokens, text, id, url)
	return err
}
