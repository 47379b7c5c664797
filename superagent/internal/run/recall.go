package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// Bounds on what is recalled.
const (
	recallDepth   = 1000 // the newest tickets that a search reads
	recallResults = 10
	recallWords   = 20
	recallText    = 4 << 10 // of a request, and of each message
	recallAnswers = 3
	// The router is shown recallResults of the recentDepth newest ended tickets,
	// if they ended within recentTime.
	recentDepth = 100
	recentTime  = 14 * day
)

const dayLayout = "Monday, 2006-01-02"

// earlier is as much of another ticket as a worker may read.
type earlier struct {
	id, title, request, outcome string
}

func (e earlier) String() string { return fmt.Sprintf("%s: %q, %s", e.id, e.title, e.outcome) }

// mayHear reports whether a ticket's worker may be told what was said on a
// Thread. A public repository's learns nothing private that it doesn't have.
func mayHear(t *life.State, thread source.Thread) bool {
	asked := t.Request().Mandate.Thread
	sameChat := thread.Chat != "" && thread.Source == asked.Source && thread.Chat == asked.Chat
	return t.InRepository(thread) || thread.Key() == asked.Key() || sameChat && !t.Branch().Public
}

// recallable returns what a ticket's worker may read of another, if anything. Of
// one that was asked elsewhere, that is only its announced pull request.
func recallable(t *life.State, other ticket.Ticket) (earlier, bool) {
	own := t.Request().Repository
	heard := mayHear(t, other.Mandate.Thread)
	shown := other.Work.Announced && other.Repository == own
	if other.ID == t.ID() || own != "" && other.Repository != own || !heard && !shown {
		return earlier{}, false
	}
	e := earlier{id: other.ID, title: other.Work.Title, outcome: "still open (" + string(other.Stage()) + ")"}
	if heard {
		e.title = other.Title
		e.request = other.Mandate.Request
	}
	if !other.Live() {
		e.outcome = string(other.End) + " on " + other.Ended.Format(dayLayout)
	}
	if shown {
		e.outcome += fmt.Sprintf(", pull request %s %q", other.Work.Pull.URL, other.Work.Title)
	}
	return e, true
}

// recall performs the tool of that name.
func (e *Engine) recall(ctx context.Context, t *life.State, a ticket.Recall) (string, error) {
	if id := strings.ToLower(strings.TrimSpace(a.Ticket)); id != "" {
		return e.recallOne(ctx, t, id)
	}
	stored, err := e.cfg.Store.Tickets(ctx, store.TicketQuery{Repository: t.Request().Repository, Page: store.Page{Limit: recallDepth}})
	if err != nil {
		return "", err
	}
	terms := searchTerms(a.Query)
	var found []earlier
	matches := map[string]int{}
	for _, other := range stored {
		known, ok := recallable(t, other.Ticket)
		if !ok {
			continue
		}
		text := strings.ToLower(known.String() + " " + known.request)
		for _, term := range terms {
			if strings.Contains(text, term) {
				matches[known.id]++
			}
		}
		if len(terms) == 0 || matches[known.id] > 0 {
			found = append(found, known)
		}
	}
	if len(found) == 0 {
		return "No earlier ticket that you may see matches.", nil
	}
	slices.SortStableFunc(found, func(a, b earlier) int { return cmp.Compare(matches[b.id], matches[a.id]) })
	var b strings.Builder
	b.WriteString(backgroundOnly)
	for _, known := range found[:min(len(found), recallResults)] {
		fmt.Fprintf(&b, "- %s\n", known)
	}
	return b.String(), nil
}

// searchTerms returns a query's words. Chinese has no spaces, so there each two
// characters in a row are one.
func searchTerms(query string) (terms []string) {
	for _, word := range strings.Fields(strings.ToLower(source.Clip(query, recallText))) {
		letters := []rune(strings.TrimFunc(word, unicode.IsPunct))
		if len(letters) > 2 && unicode.Is(unicode.Han, letters[0]) {
			for i := range len(letters) - 1 {
				terms = append(terms, string(letters[i:i+2]))
			}
		} else if len(letters) > 0 {
			terms = append(terms, string(letters))
		}
	}
	return terms[:min(len(terms), recallWords)]
}

// recallOne tells how a ticket ended. One that the worker may not see is as one that isn't there.
func (e *Engine) recallOne(ctx context.Context, t *life.State, id string) (string, error) {
	stored, err := e.cfg.Store.Tickets(ctx, store.TicketQuery{ID: id})
	if err != nil {
		return "", err
	}
	other, exists := only(stored)
	known, ok := recallable(t, other.Ticket)
	if !exists || !ok {
		return "", ticket.Refuse("There is no other ticket %q that you may see.", source.Clip(id, 40))
	}
	sent, err := e.cfg.Store.Messages(ctx, store.MessageQuery{Ticket: id, State: deliver.Sent, Page: store.Page{Limit: lookupSize}})
	sent = slices.DeleteFunc(sent, func(m deliver.Message) bool { return !limited(m) || m.Kind == deliver.Ack || !mayHear(t, m.Thread) })

	var b strings.Builder
	fmt.Fprintf(&b, "%s%s\n", backgroundOnly, known)
	if known.request != "" {
		fmt.Fprintf(&b, "\nAsked by %q on %s:\n%s\n", other.Mandate.Sender.String(), other.Mandate.Thread.Key(), source.Quote(source.Clip(known.request, recallText)))
	}
	for _, m := range slices.Backward(sent[:min(len(sent), recallAnswers)]) {
		fmt.Fprintf(&b, "\nIts %s on %s:\n%s\n", m.Kind, m.Thread.Key(), source.Quote(source.Clip(m.Text, recallText)))
	}
	return b.String(), err
}

// recentlyEnded returns the ended tickets that the router is shown with an
// explicit request, newest first. It can do without, so a failure is only logged.
func (e *Engine) recentlyEnded(ctx context.Context, c eval.Candidate) (list []eval.Summary) {
	if c.StopOnly || c.Strength != policy.Explicit {
		return nil
	}
	asked := c.Last()
	stored, err := e.cfg.Store.Tickets(ctx, store.TicketQuery{Repository: asked.Thread.Repository, Ended: true, Page: store.Page{Limit: recentDepth}})
	if err != nil && ctx.Err() == nil {
		e.cfg.Logger.WarnContext(ctx, "ended tickets could not be read for the router", "error", e.Describe(err))
	}
	slices.SortStableFunc(stored, func(a, b store.Ticket) int { return b.Ended.Compare(a.Ended) })
	for _, t := range stored {
		if len(list) == recallResults || time.Since(t.Ended) > recentTime {
			break
		}
		state, err := life.Decode(t.Ticket, t.State.Version, t.State.Data, func() []ticket.Input { return nil })
		if err == nil && state.VisibleFrom(asked.Thread, c.Repositories) {
			summary := state.Summary(asked)
			summary.Stage = string(t.End) + " on " + t.Ended.Format(dayLayout)
			list = append(list, summary)
		}
	}
	return list
}
