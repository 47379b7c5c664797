package sqlite

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

// MaxSearch is the size limit of a Search, in bytes.
const MaxSearch = 4096

const (
	// A search with this many hits in an index is common.
	commonHits = 1000
	// A common search first looks through this many Threads, in order.
	recentThreads = 4000
	// Before that, a search of several common words tries this many for each result.
	threadsPerResult = 10
	// A ticket search asks the index for about this many grams.
	maxGrams = 12
)

func checkSearch(search string) error {
	if len(search) > MaxSearch {
		return fmt.Errorf("the search is %d bytes long, and the limit is %d", len(search), MaxSearch)
	}
	return nil
}

// searchTickets narrows by the index of grams, and confirms against the text.
func searchTickets(q *query, search string) {
	if search == "" {
		return
	}
	folded := strings.Map(fold, search)
	const confirmed = "(instr(folded, ?) OR ? IN (folded_id, folded_url))"
	if q.access != "" { // few tickets are left, so read their text
		q.when(true, "", "(SELECT "+confirmed+" FROM ticket_grams WHERE docid = seq)", folded, folded)
		return
	}
	tokens := grams(folded)
	if len(tokens) == 0 {
		tokens = []string{strings.Map(tokenRune, folded) + "*"}
	}
	// Grams from all over the search narrow it better than neighbours do.
	spread := []string{tokens[0]}
	for chunk := range slices.Chunk(tokens[1:], max(3, len(tokens)/maxGrams+1)) {
		spread = append(spread, chunk[len(chunk)-1])
	}
	q.order = "docid"
	q.when(true, "NOT INDEXED JOIN ticket_grams ON seq = +docid", "grams MATCH ? AND "+confirmed, strings.Join(spread, " "), folded, folded)
}

// threadSearch is a ThreadQuery.Search, taken apart.
type threadSearch struct {
	text string
	// phrases are the words of each part of the text. All must be in one title or
	// Trigger.
	phrases []string
	// waiting are the Threads with a hit in a Trigger that is not yet indexed.
	waiting []source.ThreadKey
}

func parseSearch(text string) threadSearch {
	s := threadSearch{text: text}
	for part := range strings.FieldsSeq(text) {
		if w := words(part); w != "" && !slices.Contains(s.phrases, w) {
			s.phrases = append(s.phrases, w)
		}
	}
	return s
}

func (s threadSearch) match() string { return `"` + strings.Join(s.phrases, `" "`) + `"` }

// holds reports whether text has every phrase.
func (s threadSearch) holds(text string) bool {
	have := words(text)
	return len(s.phrases) > 0 && !slices.ContainsFunc(s.phrases, func(p string) bool { return !strings.Contains(have, p) })
}

// named selects the rows of the Threads that the text names, and of s.waiting.
func (s threadSearch) named() (string, []any) {
	linked, args := linkedTriggers("thread_row", s.text)
	return linked + `
		UNION ALL SELECT row FROM threads WHERE id = +? COLLATE NOCASE
		UNION ALL SELECT row FROM threads WHERE key = +?
		UNION ALL SELECT thread_row FROM thread_urls WHERE url = +?
		UNION ALL SELECT row FROM threads WHERE number <> '' AND number = +?
		UNION ALL SELECT row FROM threads WHERE key` + inSet,
		append(args, s.text, s.text, s.text, strings.TrimPrefix(s.text, "#"), set(s.waiting))
}

// indexed finds every hit through the indexes, at a cost that grows with their number.
func (s threadSearch) indexed(q query) query {
	rows, args := s.named()
	if len(s.phrases) > 0 {
		rows += ` UNION ALL SELECT docid FROM title_words WHERE words MATCH ?
			UNION ALL SELECT thread_row FROM trigger_words CROSS JOIN triggers ON seq = docid WHERE words MATCH ?`
		args = append(args, s.match(), s.match())
	}
	q.when(true, bySeq, "row IN ("+rows+")", args...)
	return q
}

// scanned reads the words of the first n Threads in the page's range, at a cost
// that shrinks with the number of hits.
func (s threadSearch) scanned(q query, n int) query {
	rows, args := s.named()
	holds := "1" + strings.Repeat(" AND instr(words, ?)", len(s.phrases))
	for range 2 {
		for _, phrase := range s.phrases {
			args = append(args, phrase)
		}
	}
	edge := "seq >= coalesce((SELECT seq FROM threads WHERE seq < ? ORDER BY seq DESC LIMIT 1 OFFSET CAST(? AS INTEGER)), 0)"
	from := cmp.Or(q.page.Before, math.MaxInt64)
	if q.page.Oldest {
		edge = "seq <= coalesce((SELECT seq FROM threads WHERE seq > ? ORDER BY seq LIMIT 1 OFFSET CAST(? AS INTEGER)), 9e18)"
		from = q.page.After
	}
	q.when(true, by("threads_seq"), edge, from, n)
	q.when(true, "", `(row IN (`+rows+`)
		OR EXISTS (SELECT 1 FROM title_words WHERE docid = row AND `+holds+`)
		OR EXISTS (SELECT 1 FROM triggers t INDEXED BY triggers_thread CROSS JOIN trigger_words ON docid = t.seq
			WHERE t.thread_row = row AND `+holds+`))`, args...)
	return q
}

// searchThreads takes whichever way is short. Both give the same answer: a scan
// counts only if it fills the page.
func (s session) searchThreads(q query, search threadSearch) ([]store.Thread, error) {
	waiting, err := triggers.find(s, triggerQuery(store.TriggerQuery{Waiting: true}))
	if err != nil {
		return nil, err
	}
	for _, t := range waiting {
		if admitted(t) && search.holds(t.Body()) {
			search.waiting = append(search.waiting, t.Thread.Key())
		}
	}
	if q.page.Limit <= 0 || len(search.phrases) == 0 || len(search.phrases) > maxGrams {
		return threads.find(s, search.indexed(q))
	}
	// To match several words the index reads every hit of the rarest, whereas
	// for one word it stops early. So they are first asked about one by one.
	if each := strings.Fields(strings.Join(search.phrases, "")); len(each) > 1 && len(each) <= maxGrams {
		if found, done, err := s.shortcut(q, search, min(threadsPerResult*q.page.Limit, recentThreads), each...); done {
			return found, err
		}
	}
	if found, done, err := s.shortcut(q, search, recentThreads, search.match()); done {
		return found, err
	}
	return threads.find(s, search.indexed(q))
}

// shortcut ends a search if one of matches has no hit, or if all are common and
// the first n Threads fill the page.
func (s session) shortcut(q query, search threadSearch, n int, matches ...string) (found []store.Thread, done bool, err error) {
	for _, match := range matches {
		var hits int
		switch err := s.get(&hits, fmt.Sprintf(`SELECT count(*) FROM (SELECT docid FROM trigger_words WHERE words MATCH ?1
			UNION ALL SELECT docid FROM title_words WHERE words MATCH ?1 LIMIT %d)`, commonHits), match); {
		case err != nil:
			return nil, true, err
		case hits == 0:
			search.phrases = nil
			found, err := threads.find(s, search.indexed(q))
			return found, true, err
		case hits < commonHits:
			return nil, false, nil
		}
	}
	found, err = threads.find(s, search.scanned(q, n))
	return found, err != nil || len(found) == q.page.Limit, err
}
