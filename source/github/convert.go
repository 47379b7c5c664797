package github

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// withheld stands for a text whose author's own wording can't be had.
const withheld = "[edited by someone else; the author's own text can't be read]"

// converter turns posts into Triggers, without any request. A Trigger's ID
// depends only on the event, so however and whenever it is seen, it counts once.
type converter struct {
	ear forge.Ear
	// floor is the earliest time of an event that can still be news.
	floor time.Time
}

// needsRevisions reports whether it matters who wrote p's present wording. A
// mention is always checked: timestamps can't show an edit in the first second.
func (c converter) needsRevisions(p *post) bool {
	return p.touched && !p.published.Before(c.floor) || c.ear.Addressed(p.read(p.wording), source.Actor{Own: true})
}

// message converts an opening post or a comment.
func (c converter) message(t source.Thread, p *post) []source.Trigger {
	var triggers []source.Trigger
	if !p.published.Before(c.floor) {
		first := c.trigger(t, p)
		if first.Text, first.Addressed, first.Echo = c.original(p); p.ref.Kind == IssueRef {
			first.Kind = source.Opened
		}
		triggers = append(triggers, first)
	}
	return append(triggers, c.edit(t, p)...)
}

// review converts a submitted review, as one Trigger with all its comments.
func (c converter) review(t source.Thread, summary *post, approved bool, inline []*post) []source.Trigger {
	var triggers []source.Trigger
	if !summary.published.Before(c.floor) {
		r := c.trigger(t, summary)
		r.Kind, r.Approved = source.Reviewed, approved
		if r.Text, r.Addressed, r.Echo = c.original(summary); r.Text == "" && len(inline) > 0 {
			r.Ref, r.URL = inline[0].ref.String(), inline[0].url
		}
		for _, p := range inline {
			text, addressed, echo := c.original(p)
			finding := p.finding
			finding.Text = text
			r.Findings, r.Addressed, r.Echo = append(r.Findings, finding), r.Addressed || addressed, cmp.Or(r.Echo, echo)
		}
		triggers = append(triggers, r)
	}
	for _, p := range append([]*post{summary}, inline...) {
		triggers = append(triggers, c.edit(t, p)...)
	}
	return triggers
}

func (c converter) trigger(t source.Thread, p *post) source.Trigger {
	scope := source.ScopeComments
	if p.ref.Kind == IssueRef {
		if scope = source.ScopeIssues; t.Pull != 0 {
			scope = source.ScopePulls
		}
	}
	return source.Trigger{
		ID: strings.ToLower(t.ID) + "/" + p.ref.String(), Kind: source.Message, Actor: p.author, Thread: t,
		Scope: scope, Ref: p.ref.String(), URL: p.url, Time: p.published,
	}
}

// authored counts the revisions, from the first, that are the author's alone.
func (p *post) authored() int {
	revisions, n := p.history(), 1
	for n < len(revisions) && p.author.ID != "" && revisions[n].editor.ID == p.author.ID {
		n++
	}
	return n
}

// original returns what the author said: their latest wording before anyone
// else's edit, and before an edit that added the mention, which is an event of
// its own.
func (c converter) original(p *post) (text string, addressed bool, echo string) {
	text, known := withheld, false
	for _, rev := range p.history()[:p.authored()] {
		if rev.lost {
			known = false
			continue
		}
		r := p.read(rev.wording)
		speaks := c.ear.Addressed(r, p.author)
		if known && speaks && !addressed {
			break
		}
		text, addressed, known, echo = r.Text, speaks, true, cmp.Or(echo, p.echo(rev.body))
	}
	return text, addressed, cmp.Or(echo, p.echo(p.body))
}

// edit returns the edit that added the mention which the post now has, if that
// is news and can be proved.
func (c converter) edit(t source.Thread, p *post) []source.Trigger {
	revisions := p.history()
	for i := len(revisions) - 1; i > 0; i-- {
		rev, before := revisions[i], revisions[i-1]
		if rev.lost || before.lost || rev.at.Before(c.floor) {
			break
		}
		now, then := p.read(rev.wording), p.read(before.wording)
		if !c.ear.Addressed(now, source.Actor{Own: true}) {
			break
		}
		if !c.ear.Addressed(now, rev.editor) || c.ear.Addressed(then, rev.editor) {
			continue
		}
		e := c.trigger(t, p)
		e.ID = fmt.Sprintf("%s/edit:%d:%s", e.ID, rev.at.Unix(), rev.editor.ID)
		e.Kind, e.Actor, e.Time, e.Addressed, e.Text = source.Edited, rev.editor, rev.at, true, now.Text
		if i >= p.authored() {
			// An editor who only brought someone else's mention to light asked nothing.
			if e.Text = added(then.Text, now.Text); !c.ear.Addressed(forge.Read(e.Text), rev.editor) {
				break
			}
		}
		return []source.Trigger{e}
	}
	return nil
}

// added returns what after has and before lacks: its new lines, each without
// the words that it starts or ends with in common with a line that it replaced.
func added(before, after string) string {
	had, has := lineSet(before), lineSet(after)
	byFirst, byLast := map[string][]string{}, map[string][]string{}
	for line := range strings.Lines(before) {
		if words := strings.Fields(line); len(words) > 0 && !has[strings.TrimSpace(line)] {
			byFirst[words[0]], byLast[words[len(words)-1]] = words, words
		}
	}
	var lines []string
	for line := range strings.Lines(after) {
		words := strings.Fields(line)
		if len(words) == 0 || had[strings.TrimSpace(line)] {
			continue
		}
		head, tail, whole := byFirst[words[0]], byLast[words[len(words)-1]], len(words)
		for len(words) > 0 && len(head) > 0 && words[0] == head[0] {
			words, head = words[1:], head[1:]
		}
		for len(words) > 0 && len(tail) > 0 && words[len(words)-1] == tail[len(tail)-1] {
			words, tail = words[:len(words)-1], tail[:len(tail)-1]
		}
		if len(words) < whole {
			line = strings.Join(words, " ")
		}
		lines = append(lines, strings.TrimRight(line, "\n"))
	}
	return strings.Join(slices.DeleteFunc(lines, func(s string) bool { return s == "" }), "\n")
}

func lineSet(s string) map[string]bool {
	set := map[string]bool{}
	for line := range strings.Lines(s) {
		set[strings.TrimSpace(line)] = true
	}
	return set
}
