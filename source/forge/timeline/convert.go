package timeline

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// What stands for a text that can't be proved.
const (
	withheld       = "[this may have been edited by someone else; the author's own text can't be read]"
	withheldAssign = "[the text may have been edited since, and can't be read as it was when this was asked]"
)

// converter turns one issue's events into Triggers. A Trigger's ID depends only
// on its event, so however often that is seen, it counts once.
type converter struct {
	thread source.Thread
	issue  Issue
	// seen is what is known of the opening post, and own reports that only its
	// author has moved the issue.
	seen forge.Testimony
	own  bool
	ear  forge.Ear
	// label and assignee, an account's id, ask the agent. The latter may be empty.
	label, assignee string
	// doubted collects the Refs of the posts whose mention can't be proved.
	doubted map[string]bool
}

// movedByAuthorAlone reports whether nobody else has done anything on an issue,
// and its last move is an event rather than an edit.
func movedByAuthorAlone(issue Issue, events []Event) bool {
	explained := !issue.edited()
	for _, e := range events {
		if !e.Time.After(issue.Updated) && e.Actor.ID != issue.Actor.ID {
			return false
		}
		explained = explained || e.Time.Equal(issue.Updated)
	}
	return explained
}

func (c converter) convert(events []Event) []source.Trigger {
	triggers := []source.Trigger{c.opening()}
	// Only the latest of each counts: one that was taken back asks nothing.
	latest := map[Kind]Event{}
	for _, e := range events {
		switch {
		case e.Kind == Comment:
			triggers = append(triggers, c.post(e.Post))
		case e.Kind == Review:
			triggers = append(triggers, c.review(e))
		case e.Kind == Label && strings.EqualFold(e.Name, c.label), e.Kind == Assignment && e.Name == c.assignee:
			if e.Ref.ID > latest[e.Kind].Ref.ID {
				latest[e.Kind] = e
			}
		}
	}
	for _, kind := range []Kind{Assignment, Label} {
		if e, ok := latest[kind]; ok && !e.Removed {
			triggers = append(triggers, c.assignment(e))
		}
	}
	return triggers
}

func (c converter) trigger(p Post) source.Trigger {
	return source.Trigger{
		ID: strings.ToLower(c.thread.ID) + "/" + p.Ref.String(), Kind: source.Message, Actor: p.Actor, Thread: c.thread,
		Scope: source.ScopeComments, Ref: p.Ref.String(), URL: p.URL, Time: p.Time, Echo: p.echo(), Text: withheld,
	}
}

// hear gives a Trigger its post's text, if that is proved to be the author's.
func (c converter) hear(t source.Trigger, r forge.Reading, proved bool) source.Trigger {
	addressed := c.ear.Addressed(r, t.Actor)
	if proved {
		t.Text, t.Addressed = r.Text, addressed
	}
	c.doubted[t.Ref] = addressed && !proved
	return t
}

func (c converter) post(p Post) source.Trigger {
	return c.hear(c.trigger(p), forge.ReadPost(p.Ref.Kind, "", p.Body), !p.edited())
}

// onIssue returns a Trigger whose text is the opening post's, still withheld.
func (c converter) onIssue(kind source.Kind) (source.Trigger, forge.Reading) {
	p := c.issue.Post
	p.Ref = c.issue.ref()
	t := c.trigger(p)
	t.Kind, t.Scope = kind, source.ScopeIssues
	if c.issue.Pull {
		t.Scope = source.ScopePulls
	}
	return t, forge.ReadPost(forge.IssueRef, c.issue.Title, p.Body)
}

func (c converter) opening() source.Trigger {
	t, r := c.onIssue(source.Opened)
	return c.hear(t, r, c.own && !c.seen.Changed || stood(c.seen, t.Time))
}

// assignment converts an event whose request is the issue as it read then.
func (c converter) assignment(e Event) source.Trigger {
	t, r := c.onIssue(source.Assigned)
	t.ID = fmt.Sprintf("%s/event:%d", t.ID, e.Ref.ID)
	t.Actor, t.Time, t.Addressed, t.Echo, t.Text = e.Actor, e.Time, true, "", withheldAssign
	if stood(c.seen, e.Time) {
		t.Text = r.Text
	}
	return t
}

// review converts a review, as one Trigger with all its comments.
func (c converter) review(e Event) source.Trigger {
	t := c.post(e.Post)
	t.Kind, t.Approved = source.Reviewed, e.Approved
	if e.Body == "" && len(e.Inline) > 0 {
		t.Ref, t.URL = e.Inline[0].Ref.String(), e.Inline[0].URL
	}
	for _, inline := range e.Inline {
		part := c.post(inline.Post)
		inline.Finding.Text = part.Text
		t.Findings = append(t.Findings, inline.Finding)
		t.Addressed = t.Addressed || part.Addressed
		t.Echo = cmp.Or(t.Echo, part.Echo)
	}
	return t
}
