package sqlite

import (
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/store"
)

// query is the part of a SELECT that follows the table's name. Conditions are
// added most selective first, and the first to name an access path decides it.
// So a plan never depends on statistics, and can't decay as a table grows.
type query struct {
	access     string
	conditions []string
	args       []any
	// order is the column that Page counts in, if not seq.
	order string
	page  store.Page
}

// bySeq is the access path for a condition that finds rows by their seq.
const bySeq = "NOT INDEXED"

func by(index string) string { return "INDEXED BY " + index }

// when adds a condition if wanted.
func (q *query) when(wanted bool, access, condition string, args ...any) {
	if !wanted {
		return
	}
	if q.access == "" {
		q.access = access
	}
	q.conditions, q.args = append(q.conditions, condition), append(q.args, args...)
}

// equal adds the condition that a column has a value, unless that is empty.
// Without the plus, SQLite may compile the statement again for every value.
func (q *query) equal(access, column, value string) {
	q.when(value != "", access, column+" = +?", value)
}

func (q query) clauses() (string, []any) {
	order := "seq"
	if q.order != "" {
		order = q.order
	}
	q.when(q.page.Before != 0, "", order+" < ?", q.page.Before)
	q.when(q.page.After != 0, "", order+" > ?", q.page.After)
	text := q.access
	if len(q.conditions) > 0 {
		text += " WHERE " + strings.Join(q.conditions, " AND ")
	}
	if text += " ORDER BY " + order; !q.page.Oldest {
		text += " DESC"
	}
	if q.page.Limit > 0 {
		// With a bare parameter, SQLite would compile the statement every time.
		return text + " LIMIT CAST(? AS INTEGER)", append(q.args, q.page.Limit)
	}
	return text, q.args
}

// find returns the records that a query selects.
func (t *table[T]) find(tx session, q query) ([]T, error) {
	clauses, args := q.clauses()
	return t.all(tx, clauses, args...)
}

// linkedTriggers selects a column of the Triggers that have a URL, in any case.
// One that is a place on its Thread's page is found through the Thread.
func linkedTriggers(column, url string) (string, []any) {
	return `SELECT t.` + column + ` FROM triggers t INDEXED BY triggers_url WHERE t.own_url = 1 AND t.url = +? COLLATE NOCASE
		UNION ALL SELECT t.` + column + ` FROM thread_urls u CROSS JOIN triggers t INDEXED BY triggers_thread USING (thread_row)
		WHERE u.url = +? AND t.url = +? COLLATE NOCASE`, []any{url, pageOf(url), url}
}

func triggerQuery(f store.TriggerQuery) query {
	q := query{page: f.Page}
	q.when(len(f.IDs) > 0, by("triggers_identity"), "id"+inSet, set(f.IDs))
	if f.URL != "" {
		seqs, args := linkedTriggers("seq", f.URL)
		q.when(true, bySeq, "seq IN ("+seqs+") AND url = +?", append(args, f.URL)...)
	}
	q.when(f.Thread != "", by("triggers_thread"), "thread_row = (SELECT row FROM threads WHERE key = ?)", string(f.Thread))
	q.when(f.Waiting, by("triggers_waiting"), "due IS NOT NULL")
	q.when(!f.Since.IsZero(), bySeq,
		"received >= ? AND seq >= (SELECT seq FROM arrivals WHERE received >= ? ORDER BY received LIMIT 1)", bound(f.Since), bound(f.Since))
	if f.Source != "" && len(q.conditions) == 0 {
		seqs, args := sourcePage(f.Source, f.Page)
		q.when(true, bySeq, "seq IN ("+seqs+")", args...)
	}
	q.equal("", "source", f.Source)
	return q
}

func threadQuery(f store.ThreadQuery) query {
	q := query{page: f.Page}
	q.equal(by("threads_key"), "key", string(f.Key))
	return q
}

func decisionQuery(f store.DecisionQuery) query {
	q := query{page: f.Page}
	q.equal(by("decisions_id"), "id", f.ID)
	q.equal(by("decisions_thread"), "thread", string(f.Thread))
	q.when(f.Marked, by("decisions_marked"), "mark <> ''")
	q.when(f.WouldAccept, by("decisions_would_accept"), "would_accept = 1")
	q.equal(by("decisions_outcome"), "outcome", string(f.Outcome))
	return q
}

func ticketQuery(f store.TicketQuery) query {
	q := query{page: f.Page}
	q.equal(by("tickets_id"), "id", f.ID)
	q.when(f.Key != "", by("tickets_work_key"), "work_key <> '' AND work_key = +?", f.Key)
	q.when(len(f.Threads) > 0, by("tickets_id"),
		"id IN (SELECT ticket FROM subscriptions INDEXED BY subscriptions_thread WHERE thread"+inSet+")", set(f.Threads))
	searchTickets(&q, strings.TrimSpace(f.Search))
	q.when(f.Waiting, by("tickets_waiting"), "(turn_due IS NOT NULL OR work_due IS NOT NULL)")
	q.when(f.Live, by("tickets_live"), "ending = ''")
	q.when(f.Ended, by("tickets_ended"), "ending <> ''")
	return q
}

func inputQuery(f store.InputQuery) query {
	q := query{page: f.Page}
	q.when(f.Unread, by("inputs_unread"), "read = 0")
	q.equal(by("inputs_identity"), "ticket", f.Ticket)
	return q
}

// lastCheckpoint is the seq of the last Checkpoint of a ticket, or zero.
func lastCheckpoint(ticket string) string {
	return `coalesce((SELECT max(c.seq) FROM entries c INDEXED BY entries_checkpoint
		WHERE c.ticket = ` + ticket + ` AND c.checkpoint = 1 AND c.role <> 'host'), 0)`
}

func entryQuery(f store.EntryQuery) query {
	q := query{page: f.Page}
	q.when(f.Timeline, by("entries_timeline"), "role = 'host'")
	q.equal(by("entries_ticket"), "ticket", f.Ticket)
	q.when(f.Resume, "", "role <> 'host'")
	q.when(f.Resume && f.Ticket != "", "", "seq >= "+lastCheckpoint("+?"), f.Ticket)
	q.when(f.Resume && f.Ticket == "", "", "seq >= "+lastCheckpoint("entries.ticket"))
	return q
}

func messageQuery(f store.MessageQuery) query {
	q := query{page: f.Page}
	q.equal(by("messages_key"), "key", f.Key)
	q.when(f.State == deliver.Pending, by("messages_pending"), "state = 'pending'")
	q.equal(by("messages_ticket"), "ticket", f.Ticket)
	q.equal(by("messages_thread"), "thread", string(f.Thread))
	q.when(!f.SentSince.IsZero(), by("messages_sent"), "sent_at IS NOT NULL AND sent_at >= ?", bound(f.SentSince))
	q.when(f.State != "" && f.State != deliver.Pending, by("messages_state"), "state <> 'pending' AND state = +?", string(f.State))
	return q
}
