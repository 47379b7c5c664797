package githubtest

import (
	"fmt"
	"slices"
	"time"
)

// Issue is an issue, or the conversation of a pull request.
type Issue struct {
	Post
	number      int
	title       string
	closed      time.Time
	closedBy    *User
	closeReason string
	locked      bool
	labels      []string
	assignees   []*User
	comments    []*Comment
	pull        *Pull
}

// Comment is a comment in a conversation.
type Comment struct {
	Post
	issue  *Issue
	hidden bool
}

// event is an entry of the issue events feed.
type event struct {
	id       int64
	issue    *Issue
	kind     string
	actor    *User
	at       time.Time
	label    string
	subject  *User // who was assigned or asked to review
	from, to string
	commit   string
}

// OpenIssue opens an issue.
func (r *Repo) OpenIssue(author *User, title, body string) *Issue {
	defer r.s.write()()
	return r.openIssue(author, title, body)
}

func (r *Repo) openIssue(author *User, title, body string) *Issue {
	i := r.newIssue("I", "issues", author, title, body)
	i.announce("opened", author, nil)
	return i
}

func (r *Repo) newIssue(prefix, section string, author *User, title, body string) *Issue {
	i := &Issue{Post: r.newPost(prefix, author, body), number: len(r.issues) + 1, title: title}
	i.url, i.announce = fmt.Sprintf("%s/%s/%d", r.htmlURL(), section, i.number), i.webhook
	r.issues = append(r.issues, i)
	r.s.nodes[i.node] = i
	return i
}

// Issue returns the issue or pull request conversation with this number, or nil.
func (r *Repo) Issue(number int) *Issue {
	defer r.s.read()()
	return r.issue(number)
}

func (r *Repo) issue(number int) *Issue {
	if number < 1 || number > len(r.issues) {
		return nil
	}
	return r.issues[number-1]
}

// Number is the issue's number.
func (i *Issue) Number() int { return i.number }

// Title is the present title.
func (i *Issue) Title() string {
	defer i.repo.s.read()()
	return i.title
}

// Closed reports whether the issue is closed. A merged pull request is.
func (i *Issue) Closed() bool {
	defer i.repo.s.read()()
	return !i.open()
}

// Retitle changes the title.
func (i *Issue) Retitle(by *User, title string) {
	defer i.repo.s.write()()
	i.retitle(by, title)
}

// Close closes the issue, or the pull request without merging it.
func (i *Issue) Close(by *User) {
	defer i.repo.s.write()()
	i.close(by)
}

// CloseAsNotPlanned is Close with that reason.
func (i *Issue) CloseAsNotPlanned(by *User) {
	defer i.repo.s.write()()
	i.closeAs(by, "not_planned")
}

// Reopen undoes Close. It fails for a pull request that was merged or has lost a branch.
func (i *Issue) Reopen(by *User) error {
	defer i.repo.s.write()()
	return i.reopen(by)
}

// Lock locks the conversation: comments and reactions over HTTP answer 403.
// GitHub exempts accounts with write access; this server exempts nobody, so
// that a test can refuse an agent which is able to push.
func (i *Issue) Lock(by *User) { i.setLocked(by, true, "locked") }

// Unlock undoes Lock.
func (i *Issue) Unlock(by *User) { i.setLocked(by, false, "unlocked") }

func (i *Issue) setLocked(by *User, locked bool, kind string) {
	defer i.repo.s.write()()
	i.locked = locked
	i.record(event{kind: kind, actor: by})
	i.announce(kind, by, nil)
}

// Assign adds an assignee.
func (i *Issue) Assign(by, assignee *User) {
	defer i.repo.s.write()()
	if !slices.Contains(i.assignees, assignee) {
		i.assignees = append(i.assignees, assignee)
		i.record(event{kind: "assigned", actor: by, subject: assignee})
		i.announce("assigned", by, object{"assignee": assignee.json()})
	}
}

// Unassign removes an assignee.
func (i *Issue) Unassign(by, assignee *User) {
	defer i.repo.s.write()()
	if at := slices.Index(i.assignees, assignee); at >= 0 {
		i.assignees = slices.Delete(i.assignees, at, at+1)
		i.record(event{kind: "unassigned", actor: by, subject: assignee})
		i.announce("unassigned", by, object{"assignee": assignee.json()})
	}
}

// Label adds a label.
func (i *Issue) Label(by *User, name string) {
	defer i.repo.s.write()()
	if i.repo.labels[name] == 0 {
		i.repo.labels[name] = i.repo.s.nextID()
	}
	if !slices.Contains(i.labels, name) {
		i.labels = append(i.labels, name)
		i.record(event{kind: "labeled", actor: by, label: name})
		i.announce("labeled", by, object{"label": i.repo.labelJSON(name)})
	}
}

// Unlabel removes a label.
func (i *Issue) Unlabel(by *User, name string) {
	defer i.repo.s.write()()
	if at := slices.Index(i.labels, name); at >= 0 {
		i.labels = slices.Delete(i.labels, at, at+1)
		i.record(event{kind: "unlabeled", actor: by, label: name})
		i.announce("unlabeled", by, object{"label": i.repo.labelJSON(name)})
	}
}

// Comment adds a comment.
func (i *Issue) Comment(author *User, body string) *Comment {
	defer i.repo.s.write()()
	return i.comment(author, body)
}

// HiddenComment adds a comment that has its id and time now, but that nobody
// sees before [Comment.Reveal], as when a replica lags.
func (i *Issue) HiddenComment(author *User, body string) *Comment {
	defer i.repo.s.write()()
	return i.hiddenComment(author, body)
}

// Comments lists the visible comments, oldest first.
func (i *Issue) Comments() []*Comment {
	defer i.repo.s.read()()
	return filter(i.comments, (*Comment).visible)
}

// CommentsBy lists one author's visible comments, oldest first.
func (i *Issue) CommentsBy(author *User) []*Comment {
	return filter(i.Comments(), func(c *Comment) bool { return c.author == author })
}

// Reveal makes a hidden comment visible, with the time at which it was written.
func (c *Comment) Reveal() {
	defer c.repo.s.write()()
	c.reveal()
}

func (i *Issue) comment(author *User, body string) *Comment {
	c := i.hiddenComment(author, body)
	c.reveal()
	return c
}

func (i *Issue) hiddenComment(author *User, body string) *Comment {
	r := i.repo
	c := &Comment{Post: r.newPost("IC", author, body), issue: i, hidden: true}
	c.url, c.announce = fmt.Sprintf("%s#issuecomment-%d", i.url, c.id), c.webhook
	i.comments, r.comments = append(i.comments, c), append(r.comments, c)
	r.s.nodes[c.node] = c
	return c
}

func (c *Comment) reveal() {
	if !c.hidden {
		return
	}
	c.hidden = false
	if c.created.After(c.issue.updated) {
		c.issue.updated = c.created
	}
	c.announce("created", c.author, nil)
}

func (c *Comment) visible() bool { return !c.hidden && !c.deleted && c.issue.visible() }
func (i *Issue) visible() bool   { return !i.deleted }
func (i *Issue) open() bool      { return i.closed.IsZero() }
func (i *Issue) touch()          { i.updated = i.repo.s.now() }

func (i *Issue) state() string {
	if i.open() {
		return "open"
	}
	return "closed"
}

func (i *Issue) record(e event) {
	i.touch()
	e.id, e.issue, e.at = i.repo.s.nextID(), i, i.updated
	i.repo.events = append(i.repo.events, &e)
}

func (i *Issue) retitle(by *User, title string) {
	if old := i.title; title != old {
		i.title = title
		i.record(event{kind: "renamed", actor: by, from: old, to: title})
		i.announce("edited", by, object{"changes": object{"title": object{"from": old}}})
	}
}

func (i *Issue) close(by *User) { i.closeAs(by, "completed") }

func (i *Issue) closeAs(by *User, reason string) {
	if i.open() {
		i.closedBy = by
		if i.pull == nil {
			i.closeReason = reason
		}
		i.closed = i.repo.s.now()
		i.record(event{kind: "closed", actor: by})
		i.announce("closed", by, nil)
	}
}

func (i *Issue) reopen(by *User) error {
	p := i.pull
	if i.open() {
		return nil
	}
	if p != nil && (p.mergeSHA != "" || p.headRepo.branches[p.head] == "" || p.repo.branches[p.base] == "") {
		return invalidPull("state cannot be changed. The pull request was merged, or one of its branches has been deleted.")
	}
	i.closed = time.Time{}
	i.record(event{kind: "reopened", actor: by})
	i.announce("reopened", by, nil)
	if p != nil {
		return p.follow(by)
	}
	return nil
}
