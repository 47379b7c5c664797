package panel

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

func (p *Panel) routePages() {
	p.handle("GET", "/{$}", page(p, "overview", p.overview))
	p.handle("GET", "/tickets", page(p, "tickets", func(r *http.Request, _ view, c Cursor) (List[Ticket], error) {
		return p.read.Tickets(r.Context(), ticketFilter(r, c))
	}))
	p.handle("GET", "/tickets/{id}", page(p, "ticket", p.ticket))
	p.handle("GET", "/decisions", page(p, "decisions", p.decisions))
	p.handle("GET", "/cases.yaml", p.export)
	p.handle("GET", "/threads", page(p, "threads", func(r *http.Request, _ view, c Cursor) (List[store.Thread], error) {
		return p.read.threads(r.Context(), r.FormValue("q"), c)
	}))
	p.handle("GET", "/thread", page(p, "explain", p.thread))
	p.handle("GET", "/explain", page(p, "explain", func(r *http.Request, _ view, c Cursor) (Explanation, error) {
		return p.read.Explain(r.Context(), r.FormValue("url"), c)
	}))
	p.handle("GET", "/search", func(w http.ResponseWriter, r *http.Request) {
		if q := strings.TrimSpace(r.FormValue("q")); isWeb(q) {
			p.redirect(w, r, "/explain?url="+url.QueryEscape(q))
			return
		}
		page(p, "search", p.search)(w, r)
	})
	p.handle("GET", "/messages", page(p, "messages", func(r *http.Request, _ view, c Cursor) (List[deliver.Message], error) {
		return p.read.Messages(r.Context(), messageFilter(r, c))
	}))
	p.handle("GET", "/system", page(p, "system", p.system))
	p.handle("GET", "/versions", page(p, "versions", p.versions))
	p.handle("GET", "/prompts", page(p, "prompts", p.prompts))
	p.handle("GET", "/events", p.events)
	p.handle("GET", "/assets/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, web, "web/assets/"+r.PathValue("name")) //nolint:gosec // embedded files, and it refuses ".."
	})
	p.handle("POST", "/do/{name}", p.form(p.submit))
	p.handle("POST", "/prefer", p.form(p.prefer))
	if p.cfg.Demo != nil {
		p.handle("POST", "/demo", p.form(p.post))
	}
}

// preview is the length of a list that shares its page.
const preview = 10

type overview struct {
	Tickets            List[Ticket]
	Stuck              List[deliver.Message]
	Work, Speech, Cost chart
	NobodyMayAsk       bool
}

func (p *Panel) overview(r *http.Request, v view, _ Cursor) (o overview, err error) {
	ctx := r.Context()
	o.NobodyMayAsk = !p.engine.Policy().AnyoneMayAsk()
	if v.Count(NeedsPerson) > 0 {
		if o.Tickets, err = p.read.Tickets(ctx, TicketFilter{Stage: NeedsPerson, Cursor: Cursor{Limit: 2 * preview}}); err != nil {
			return o, err
		}
	}
	stages := ticket.Stages()
	slices.SortStableFunc(o.Tickets.Items, func(a, b Ticket) int { return slices.Index(stages, a.Stage) - slices.Index(stages, b.Stage) })
	if o.Stuck, err = p.read.Messages(ctx, MessageFilter{State: deliver.Stuck, Cursor: Cursor{Limit: preview}}); err != nil {
		return o, err
	}
	d, err := p.read.lastDay(ctx)
	o.Work = d.chart(false, store.Events, store.Opened, store.Merges)
	o.Speech = d.chart(true, store.Notifications, store.HeldBack)
	o.Cost = d.chart(false, store.Cost)
	return o, err
}

func canRetry(t Ticket) bool {
	return t.Resumable() || t.Stage == ticket.StageBlocked || t.Stage == ticket.StageFailed
}

type ticketPage struct {
	TicketDetail
	// Transcript is a page of entries, oldest first.
	Transcript List[ticket.Entry]
	// Messages are the newest, without the stuck ones, which come first on the page.
	Messages    List[deliver.Message]
	TimelineCut bool
	Diff        ticket.Change
	DiffError   error
}

func (p *Panel) ticket(r *http.Request, _ view, c Cursor) (t *ticketPage, err error) {
	ctx, t := r.Context(), &ticketPage{}
	if t.TicketDetail, err = p.read.Ticket(ctx, r.PathValue("id")); err != nil {
		return t, err
	}
	if t.Messages, err = p.read.Messages(ctx, MessageFilter{Ticket: t.ID, Cursor: Cursor{Limit: preview}}); err != nil {
		return t, err
	}
	t.Messages.Items = slices.DeleteFunc(t.Messages.Items, func(m deliver.Message) bool { return m.State == deliver.Stuck })
	t.TimelineCut = len(t.Timeline) == MaxLimit
	t.Diff, t.DiffError = p.diff(ctx, t.Ticket)
	t.Transcript, err = sifted(c, func(e ticket.Entry) int64 { return e.Seq }, func(page store.Page) ([]ticket.Entry, error) {
		return p.read.store.Entries(ctx, store.EntryQuery{Ticket: t.ID, Page: page})
	}, func(e ticket.Entry) bool { return e.Role != ticket.RoleHost })
	slices.Reverse(t.Transcript.Items)
	return t, err
}

// maxDiff is how many bytes of a patch are shown.
const maxDiff = 200 << 10

type diffOfWork struct {
	commits [5]string
	change  ticket.Change
}

// diff remembers its last answer, so that a live page doesn't run git at each step.
func (p *Panel) diff(ctx context.Context, t Ticket) (ticket.Change, error) {
	commits := [...]string{t.ID, t.Work.BaseCommit, t.Work.Head, t.Work.Proposed, t.Work.Patched}
	if last := p.lastDiff.Load(); last != nil && last.commits == commits {
		return last.change, nil
	}
	change, err := p.engine.Diff(ctx, t.ID, maxDiff)
	if err == nil {
		p.lastDiff.Store(&diffOfWork{commits, change})
	}
	return change, err
}

func (r *Reader) threads(ctx context.Context, search string, c Cursor) (List[store.Thread], error) {
	if err := checkSearch(search); err != nil {
		return List[store.Thread]{}, err
	}
	return paged(c, func(t store.Thread) int64 { return t.Seq }, func(page store.Page) ([]store.Thread, error) {
		if strings.TrimSpace(search) == "" {
			return r.store.Threads(ctx, store.ThreadQuery{Page: page})
		}
		searcher, ok := r.store.(store.Searcher)
		if !ok {
			return nil, errNoSearch
		}
		return searcher.SearchThreads(ctx, search, page)
	})
}

func (p *Panel) thread(r *http.Request, _ view, c Cursor) (e Explanation, err error) {
	key := source.ThreadKey(r.FormValue("key"))
	if key == "" {
		return e, fmt.Errorf("thread %q: %w", key, superagent.ErrNotFound)
	}
	e.Match = MatchThread
	e.Thread.Source, e.Thread.ID = key.Split()
	return e, p.read.explain(r.Context(), &e, store.TriggerQuery{Thread: key}, c)
}

type results struct {
	Tickets List[Ticket]
	Threads List[store.Thread]
}

func (p *Panel) search(r *http.Request, _ view, _ Cursor) (found results, _ error) {
	var errs [3]error
	q, first := r.FormValue("q"), Cursor{Limit: preview}
	found.Tickets, errs[0] = p.read.Tickets(r.Context(), TicketFilter{Search: q, Cursor: first})
	found.Threads, errs[1] = p.read.threads(r.Context(), q, first)
	var keys []source.ThreadKey
	for _, t := range found.Threads.Items {
		keys = append(keys, t.Key())
	}
	found.Tickets.Items, errs[2] = p.read.withSubscribers(r.Context(), found.Tickets.Items, keys...)
	return found, cmp.Or(errs[:]...)
}
