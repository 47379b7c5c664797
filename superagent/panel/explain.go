package panel

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
)

// Match says how much of what a URL names was ever received.
type Match string

// The matches.
const (
	MatchMessage    Match = "message"     // the message that it names
	MatchThread     Match = "thread"      // the Thread that it names
	MatchThreadOnly Match = "thread only" // not its message, but others on that Thread
	MatchNothing    Match = "nothing"     // nothing
)

// Explanation says why a message was or wasn't acted on.
type Explanation struct {
	URL   string `json:"url"`
	Match Match  `json:"match"`
	// Hints are the likely causes, in English, when the message was never received.
	Hints  []string      `json:"hints,omitempty"`
	Thread source.Thread `json:"thread,omitzero"`
	// Triggers are those of the message or, for any other Match, of the Thread.
	Triggers List[Explained] `json:"triggers"`
	// Tickets are those that these Triggers opened, reached or stopped and, for a
	// Thread, the newest that follow it.
	Tickets []Ticket `json:"tickets,omitempty"`
}

// Explained is a Trigger, which holds its fate and the reason, with its Decision.
type Explained struct {
	Trigger store.Trigger `json:"trigger"`
	// Decision is nil if no model assessed the Trigger, or the record was pruned.
	Decision *store.Decision `json:"decision,omitempty"`
}

// hints are why a message may be missing, by Match.
func hints(m Match) []string {
	early := "It was written before the agent first started, or so recently that it hasn't been read yet."
	old := "It is older than the retention period, and its address was pruned."
	switch m {
	case MatchThreadOnly:
		return []string{early, "It is part of a review, which counts as one event, or it was deleted before it was read.", old}
	case MatchNothing:
		return []string{"Its repository or chat is not in the configuration.", early, "The agent is not running, or that Source is failing: see its status.", old}
	default:
		return nil
	}
}

// Explain says what became of the message or Thread at a URL. A Thread's id, such
// as "acme/kiln#12", will do too. One that was never received is no error.
func (r *Reader) Explain(ctx context.Context, address string, c Cursor) (e Explanation, err error) {
	if e.URL = strings.TrimSpace(address); e.URL == "" || len(e.URL) > MaxSearch {
		return e, fmt.Errorf("%w: a URL has between 1 and %d bytes", ErrInvalid, MaxSearch)
	}
	var q store.TriggerQuery
	if e.Match, q, err = r.locate(ctx, e.URL); err != nil {
		return e, err
	}
	if e.Match == MatchNothing && bareNumber.MatchString(e.URL) {
		return e, fmt.Errorf("%w: a number alone names no thread; give its URL, or OWNER/NAME#%s", ErrInvalid, strings.TrimPrefix(e.URL, "#"))
	}
	e.Hints, e.Triggers.Items = hints(e.Match), []Explained{}
	if e.Match == MatchNothing {
		return e, nil
	}
	return e, r.explain(ctx, &e, q, c)
}

var bareNumber = regexp.MustCompile(`^#?\d+$`)

// numbered matches the path of an issue or a pull request, or of one of its tabs.
var numbered = regexp.MustCompile(`^(/[^/]+/[^/]+)/(?:issues|pull)(/\d+)(?:/.*)?$`)

// spellings returns the addresses that a Source may have recorded for a pasted
// one: its Thread's and, if it has a fragment, its message's.
func spellings(address string) (threads []string, fragment string) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return nil, ""
	}
	site := u.Scheme + "://" + u.Host
	if m := numbered.FindStringSubmatch(u.Path); m != nil {
		return []string{site + m[1] + "/issues" + m[2], site + m[1] + "/pull" + m[2]}, u.Fragment
	}
	if u.RawQuery != "" { // which may be what names the message
		return nil, ""
	}
	return []string{site + strings.TrimRight(u.EscapedPath(), "/")}, u.Fragment
}

func (r *Reader) locate(ctx context.Context, address string) (_ Match, q store.TriggerQuery, _ error) {
	others, fragment := spellings(address)
	match, messages := MatchThread, []string{address}
	if bare, _, cut := strings.Cut(address, "?"); cut {
		messages = append(messages, bare)
	}
	for _, name := range append([]string{address}, others...) {
		found, err := r.store.Threads(ctx, store.ThreadQuery{Name: name, Page: store.Page{Limit: 1}})
		if err != nil {
			return "", q, err
		}
		if len(found) == 0 {
			continue
		}
		if q.Thread = found[0].Key(); name == address || fragment == "" || strings.HasPrefix(fragment, "issue-") {
			return MatchThread, q, nil
		}
		match, messages = MatchThreadOnly, append(messages, found[0].URL+"#"+fragment)
		break
	}
	for _, name := range messages {
		found, err := r.store.Triggers(ctx, store.TriggerQuery{URL: name, Page: store.Page{Limit: 1}})
		if err != nil || len(found) > 0 {
			return MatchMessage, store.TriggerQuery{URL: name}, err
		}
	}
	if q.Thread == "" {
		match = MatchNothing
	}
	return match, q, nil
}

// explain fills e with the Triggers that q selects.
func (r *Reader) explain(ctx context.Context, e *Explanation, q store.TriggerQuery, c Cursor) error {
	triggers, err := r.triggers(ctx, q, c)
	if err != nil {
		return err
	}
	e.Triggers.Next = triggers.Next
	var ids []string
	for _, t := range triggers.Items {
		if len(ids) == 0 { // the newest has the current title
			e.Thread = t.Thread
		}
		item := Explained{Trigger: t}
		ids = append(ids, t.Ticket)
		if d, err := r.decision(ctx, t.Decision); err == nil {
			item.Decision, ids = &d, append(ids, d.Tickets...)
		} else if !errors.Is(err, superagent.ErrNotFound) {
			return err
		}
		e.Triggers.Items = append(e.Triggers.Items, item)
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if t, err := r.ticket(ctx, id); err == nil {
			e.Tickets = append(e.Tickets, t)
		} else if !errors.Is(err, superagent.ErrNotFound) {
			return err
		}
	}
	if q.Thread != "" { // no Trigger of a pull request need name the ticket that opened it
		e.Tickets, err = r.withSubscribers(ctx, e.Tickets, q.Thread)
	}
	return err
}

func (r *Reader) triggers(ctx context.Context, q store.TriggerQuery, c Cursor) (List[store.Trigger], error) {
	return paged(c, func(t store.Trigger) int64 { return t.Seq }, func(page store.Page) ([]store.Trigger, error) {
		q.Page = page
		return r.store.Triggers(ctx, q)
	})
}
