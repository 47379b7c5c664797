package githubtest

import (
	"fmt"
	"time"
)

// Post is what issues, comments and reviews share: an author, a body with its
// history, and reactions.
type Post struct {
	repo      *Repo
	id        int64
	node      string
	url       string
	author    *User
	body      string
	created   time.Time
	updated   time.Time
	revisions []*revision // oldest first; empty until the first edit
	reactions []Reaction
	deleted   bool
	// announce sends the webhook for this kind of post.
	announce func(action string, by *User, extra object)
}

type revision struct {
	id     int64
	editor *User
	body   string
	at     time.Time
	purged time.Time
}

// Reaction is one user's reaction to a Post.
type Reaction struct {
	ID      int64
	User    *User
	Content string // such as "eyes" or "+1"
	Created time.Time
}

func nodeID(prefix string, id int64) string { return fmt.Sprintf("%s_kwDO%d", prefix, id) }

func (r *Repo) newPost(prefix string, author *User, body string) Post {
	id, now := r.s.nextID(), r.s.now()
	return Post{repo: r, id: id, node: nodeID(prefix, id), author: author, body: body, created: now, updated: now}
}

// ID is the REST id. A pull request's is that of its issue.
func (p *Post) ID() int64 { return p.id }

// NodeID is the GraphQL id.
func (p *Post) NodeID() string { return p.node }

// URL is the html_url.
func (p *Post) URL() string { return p.url }

// Author is who wrote the post.
func (p *Post) Author() *User { return p.author }

// Body is the present text.
func (p *Post) Body() string {
	defer p.repo.s.read()()
	return p.body
}

// Edit replaces the body. Only GraphQL and webhooks show who the editor was.
func (p *Post) Edit(editor *User, body string) {
	defer p.repo.s.write()()
	p.edit(editor, body)
}

// PurgeHistory deletes the text of every revision but the present one. Their
// editors and times remain.
func (p *Post) PurgeHistory() {
	defer p.repo.s.write()()
	for _, rev := range p.revisions[:max(0, len(p.revisions)-1)] {
		rev.purged = p.repo.s.now()
	}
}

// Delete removes the post. A deleted issue answers 410 to those with access and
// 404 to others; a deleted comment answers 404.
func (p *Post) Delete(by *User) {
	defer p.repo.s.write()()
	p.deleted = true
	p.announce("deleted", by, nil)
}

// React adds a reaction, unless the user has made the same one.
func (p *Post) React(by *User, content string) {
	defer p.repo.s.write()()
	p.react(by, content)
}

// Reactions lists the reactions, oldest first.
func (p *Post) Reactions() []Reaction {
	defer p.repo.s.read()()
	return append([]Reaction(nil), p.reactions...)
}

func (p *Post) edit(editor *User, body string) {
	if body == p.body {
		return
	}
	s, old := p.repo.s, p.body
	if len(p.revisions) == 0 {
		p.revisions = []*revision{{id: s.nextID(), editor: p.author, body: old, at: p.created}}
	}
	p.body, p.updated = body, s.now()
	p.revisions = append(p.revisions, &revision{id: s.nextID(), editor: editor, body: body, at: p.updated})
	p.announce("edited", editor, object{"changes": object{"body": object{"from": old}}})
}

func (p *Post) react(by *User, content string) (r Reaction, added bool) {
	if r = find(p.reactions, func(r Reaction) bool { return r.User == by && r.Content == content }); r.ID != 0 {
		return r, false
	}
	r = Reaction{ID: p.repo.s.nextID(), User: by, Content: content, Created: p.repo.s.now()}
	p.reactions = append(p.reactions, r)
	return r, true
}

func (p *Post) post() *Post { return p }
