package github

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
)

// DefaultLabel is the label that asks the agent to take an issue.
const DefaultLabel = "superagent"

func (s *Source) isLabel(label *gh.Label) bool { return strings.EqualFold(label.GetName(), s.label) }

// isAssignee reports whether assigning user asks the agent. On a shared account
// it asks the person.
func (s *Source) isAssignee(user *gh.User) bool {
	who := s.client.Actor(user, "")
	return who.Own && !s.isShared(who)
}

// readAssignments finds out who assigned the agent to an issue, or added its
// label. One that was taken back before it was seen asks nothing.
func (r *round) readAssignments(ctx context.Context, t source.Thread, issue *gh.Issue, floor time.Time, hold func()) {
	p, h := r.poller, r.harvest
	labelled, assigned := slices.ContainsFunc(issue.Labels, p.isLabel), slices.ContainsFunc(issue.Assignees, p.isAssignee)
	if !labelled && !assigned {
		return
	}
	opening := p.client.issuePost(issue)
	p.see(t.ID, opening)
	unread, allRead := p.news(&p.issues, sightingKey{opening.ref, "events"}, opening.updated, fmt.Sprint(opening.updated.Unix(), labelled, assigned))
	if !unread {
		return
	}
	var events []*gh.IssueEvent
	if !p.try(h, fmt.Sprint("events ", issue.GetNumber()), 1, func() (err error) {
		events, err = All(func(page gh.ListOptions) ([]*gh.IssueEvent, *gh.Response, error) {
			return p.client.rest.Issues.ListIssueEvents(ctx, p.repo.Owner, p.repo.Name, issue.GetNumber(), &page)
		})
		if err = Classify("read the events of "+t.ID, err); Absent(err) {
			p.client.Warn(ctx, "GitHub doesn't say who labelled or assigned an issue, so that asks nothing", err)
			return nil
		}
		return err
	}) {
		hold()
		return
	}
	var label, assignment *gh.IssueEvent // the latest of each
	for _, e := range events {
		switch {
		case labelled && e.GetEvent() == "labeled" && p.isLabel(e.Label) && e.GetID() > label.GetID():
			label = e
		case assigned && e.GetEvent() == "assigned" && p.isAssignee(e.Assignee) && e.GetID() > assignment.GetID():
			assignment = e
		}
	}
	// The list of events may lag behind the issue, so it is read until that has settled.
	finished := p.client.Now().Sub(opening.updated) > settle
	for _, e := range []*gh.IssueEvent{assignment, label} {
		if e == nil || e.GetCreatedAt().Before(floor) {
			continue
		}
		if fresh, done := p.news(&p.issues, sightingKey{opening.ref, fmt.Sprint("event ", e.GetID())}, opening.updated); fresh {
			finished = false
			h.drafts = append(h.drafts, draft{
				posts: []*post{opening}, asOf: e.GetCreatedAt().Time, floor: floor, done: done, hold: hold,
				convert: func() []source.Trigger { return []source.Trigger{p.client.assignment(t, opening, e)} },
			})
		}
	}
	if finished {
		h.onStored = append(h.onStored, allRead)
	}
}

// assignment converts an event whose request is the issue as it read then.
func (c *Client) assignment(t source.Thread, opening *post, e *gh.IssueEvent) source.Trigger {
	a := converter{}.trigger(t, opening)
	a.ID = fmt.Sprintf("%s/event:%d", a.ID, e.GetID())
	// The actor of an assignment may be the assignee.
	a.Kind, a.Addressed, a.Time, a.Actor = source.Assigned, true, e.GetCreatedAt().Time, c.Actor(cmp.Or(e.Assigner, e.Actor), "")
	if a.Actor.ID == opening.author.ID {
		a.Actor = opening.author
	}
	if rev := opening.asOf(a.Time); rev.lost {
		a.Text = "[the text was edited since, and can't be read as it was when this was asked]"
	} else {
		a.Text = opening.read(rev.wording).Text
	}
	return a
}
