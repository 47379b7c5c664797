package timeline

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// settle is how long an issue's events are read again after it moved: another
// one in the same second, or one that commits late, moves nothing.
const settle = 3 * time.Second

// poller reads one repository. It is used by one goroutine.
type poller struct {
	*Source
	repo   forge.Repo
	cursor forge.Cursor
	// read holds each issue's time of update when its events were last handed over.
	read map[int]reading
	// handed holds the time of each Trigger that was stored, by its ID.
	handed map[string]time.Time
}

type reading struct {
	updated         time.Time
	closed, settled bool
}

// openPoller first shows the witness the open issues, which polling would see
// only when a request has already moved them.
func (s *Source) openPoller(ctx context.Context, repo forge.Repo, from forge.Cursor) forge.Poller {
	issues, _ := s.cfg.Reader.Issues(ctx, repo, time.Time{}) // polling reports any failure
	for _, issue := range issues {
		s.witness.See(repo.ThreadID(issue.Number), issue.Title, issue.Body, issue.Updated)
	}
	p := &poller{Source: s, repo: repo, cursor: from, read: map[int]reading{}, handed: map[string]time.Time{}}
	return p.poll
}

// poll reads what is new. An issue that can't be read holds the position, and
// keeps no other back.
func (p *poller) poll(ctx context.Context, _ bool) forge.Harvest {
	h := forge.Harvest{Cursor: p.cursor}
	floor := p.cursor.Floor(p.cursor.Issues)
	self, err := p.cfg.Reader.Self(ctx)
	if err != nil {
		h.Err = err
		return h
	}
	issues, err := p.cfg.Reader.Issues(ctx, p.repo, floor)
	if err != nil {
		h.Err = err
		return h
	}
	now := p.cfg.Clock.Now()
	read := map[int]reading{}
	var stamps []time.Time
	for _, issue := range issues {
		stamps = append(stamps, issue.Updated)
		last := p.read[issue.Number]
		moved := !last.updated.Equal(issue.Updated) || last.closed != issue.Closed
		if !moved && last.settled {
			read[issue.Number] = last
			continue
		}
		events, err := p.cfg.Reader.Events(ctx, p.repo, issue, floor)
		if err != nil {
			h.Err = cmp.Or(h.Err, err)
			continue
		}
		read[issue.Number] = reading{issue.Updated, issue.Closed, now.Sub(issue.Updated).Abs() >= settle}
		h.Triggers = append(h.Triggers, p.news(ctx, self, issue, events, floor)...)
		if moved && (issue.Pull || issue.Closed) {
			h.Changed = append(h.Changed, p.repo.ThreadID(issue.Number))
		}
	}
	if h.Err == nil {
		h.Cursor.Issues = forge.Advance(p.cursor.Issues, now, stamps...)
	}
	forge.Restamp(h.Triggers, p.cfg.Clock.Now())
	forge.SortByTime(h.Triggers)
	h.Stored = func() {
		p.cursor, p.read = h.Cursor, read
		maps.DeleteFunc(p.handed, func(_ string, at time.Time) bool { return at.Before(floor) })
		for _, t := range h.Triggers {
			p.handed[t.ID] = t.Time
		}
	}
	return h
}

// news returns an issue's Triggers from floor on that were not handed over yet.
func (p *poller) news(ctx context.Context, self source.Actor, issue Issue, events []Event, floor time.Time) (triggers []source.Trigger) {
	shared := p.cfg.Shared != nil && p.cfg.Shared(self)
	c := converter{thread: p.Thread(p.repo, issue), issue: issue, ear: forge.NewEar(self.Login, "", shared), label: p.cfg.Label, doubted: map[string]bool{}}
	if !shared {
		c.assignee = self.ID
	}
	c.own = !issue.Time.Before(floor) && movedByAuthorAlone(issue, events)
	since := issue.Updated
	if c.own {
		since = issue.Time
	}
	c.seen = p.witness.See(c.thread.ID, issue.Title, issue.Body, since)
	for _, t := range c.convert(events) {
		if _, handed := p.handed[t.ID]; handed || t.Time.Before(floor) {
			continue
		}
		if c.doubted[t.Ref] {
			p.cfg.Logger.WarnContext(ctx, "a mention may have been edited in, so it counts only if it was read before", "url", t.URL)
		}
		triggers = append(triggers, t)
	}
	return triggers
}
