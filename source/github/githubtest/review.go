package githubtest

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// ReviewState is a review's verdict.
type ReviewState string

// The states of a review.
const (
	Pending          ReviewState = "PENDING"
	Commented        ReviewState = "COMMENTED"
	Approved         ReviewState = "APPROVED"
	ChangesRequested ReviewState = "CHANGES_REQUESTED"
	Dismissed        ReviewState = "DISMISSED"
)

// Inline is a comment on a line, or a range of lines, of a pull request's head.
type Inline struct {
	Path string
	Line int // default 1
	// StartLine is the first line of a range that ends at Line.
	StartLine int `json:"start_line"`
	// Side is RIGHT, the default, or LEFT for lines of the old file.
	Side string
	Body string
}

// Review is a review of a pull request.
type Review struct {
	Post
	pull      *Pull
	state     ReviewState
	commit    string
	submitted time.Time
	comments  []*ReviewComment
}

// ReviewThread is an inline comment with its replies.
type ReviewThread struct {
	pull       *Pull
	node       string
	path       string
	line       int
	startLine  int // 0 for a single line
	side       string
	hunk       string
	comments   []*ReviewComment
	resolved   bool
	resolvedBy *User
}

// ReviewComment is an inline comment or a reply to one.
type ReviewComment struct {
	Post
	review *Review
	thread *ReviewThread
}

// Review submits a review of the present head.
func (p *Pull) Review(author *User, state ReviewState, body string, comments ...Inline) *Review {
	defer p.repo.s.write()()
	v := p.draftReview(author, body, comments)
	v.submit(state)
	return v
}

// DraftReview starts a pending review, which only its author can see.
func (p *Pull) DraftReview(author *User, body string, comments ...Inline) *Review {
	defer p.repo.s.write()()
	return p.draftReview(author, body, comments)
}

// Reviews lists the reviews, pending ones included, oldest first.
func (p *Pull) Reviews() []*Review {
	defer p.repo.s.read()()
	return filter(p.reviews, func(v *Review) bool { return !v.deleted })
}

// Threads lists the review threads of submitted reviews, oldest first.
func (p *Pull) Threads() []*ReviewThread {
	defer p.repo.s.read()()
	return filter(p.threads, (*ReviewThread).visible)
}

// Submit publishes a pending review. Its comments keep the time at which they
// were drafted, so a feed whose position has passed that time never shows them.
func (v *Review) Submit(state ReviewState) {
	defer v.repo.s.write()()
	v.submit(state)
}

// Dismiss dismisses the review.
func (v *Review) Dismiss(by *User) {
	defer v.repo.s.write()()
	v.state = Dismissed
	v.pull.touch()
	v.announce("dismissed", by, nil)
}

// State is the review's present state.
func (v *Review) State() ReviewState {
	defer v.repo.s.read()()
	return v.state
}

// Comments lists the review's inline comments.
func (v *Review) Comments() []*ReviewComment {
	defer v.repo.s.read()()
	return filter(v.comments, func(c *ReviewComment) bool { return !c.deleted })
}

// Reply answers in the comment's thread. As on GitHub, the reply comes inside a
// new review with an empty body.
func (c *ReviewComment) Reply(author *User, body string) *ReviewComment {
	defer c.repo.s.write()()
	return c.thread.reply(author, body)
}

// Thread is the thread that holds the comment.
func (c *ReviewComment) Thread() *ReviewThread { return c.thread }

// NodeID is the thread's GraphQL id.
func (t *ReviewThread) NodeID() string { return t.node }

// Comments lists the thread's comments, oldest first.
func (t *ReviewThread) Comments() []*ReviewComment {
	defer t.pull.repo.s.read()()
	return filter(t.comments, (*ReviewComment).visible)
}

// Resolved reports whether the thread is resolved.
func (t *ReviewThread) Resolved() bool {
	defer t.pull.repo.s.read()()
	return t.resolved
}

// Resolve resolves the thread.
func (t *ReviewThread) Resolve(by *User) {
	defer t.pull.repo.s.write()()
	t.resolved, t.resolvedBy = true, by
}

func (p *Pull) draftReview(author *User, body string, comments []Inline) *Review {
	s := p.repo.s
	v := &Review{Post: p.repo.newPost("PRR", author, body), pull: p, state: Pending, commit: p.headSHA}
	v.url, v.announce = fmt.Sprintf("%s#pullrequestreview-%d", p.url, v.id), v.webhook
	p.reviews, s.nodes[v.node] = append(p.reviews, v), v
	for _, c := range comments {
		t := &ReviewThread{pull: p, node: nodeID("PRRT", s.nextID()), path: c.Path, line: cmp.Or(c.Line, 1), startLine: c.StartLine}
		t.side = cmp.Or(c.Side, "RIGHT")
		t.hunk = p.hunk(t.path, t.line)
		p.threads, s.nodes[t.node] = append(p.threads, t), t
		v.add(t, c.Body)
	}
	return v
}

func (v *Review) add(t *ReviewThread, body string) *ReviewComment {
	r := v.repo
	c := &ReviewComment{Post: r.newPost("PRRC", v.author, body), review: v, thread: t}
	c.url, c.announce = fmt.Sprintf("%s#discussion_r%d", v.pull.url, c.id), c.webhook
	v.comments, t.comments, r.inline = append(v.comments, c), append(t.comments, c), append(r.inline, c)
	r.s.nodes[c.node] = c
	return c
}

func (v *Review) submit(state ReviewState) {
	if v.state != Pending || state == Pending {
		return
	}
	p := v.pull
	p.touch()
	v.state, v.submitted = cmp.Or(state, Commented), p.updated
	p.reviewers = slices.DeleteFunc(p.reviewers, func(u *User) bool { return u == v.author })
	v.announce("submitted", v.author, nil)
	for _, c := range v.comments {
		c.announce("created", v.author, nil)
	}
	p.repo.settleAutoMerges()
}

func (t *ReviewThread) reply(author *User, body string) *ReviewComment {
	v := t.pull.draftReview(author, "", nil)
	c := v.add(t, body)
	v.submit(Commented)
	return c
}

func (v *Review) visible() bool        { return v.state != Pending && !v.deleted && v.pull.visible() }
func (c *ReviewComment) visible() bool { return !c.deleted && c.review.visible() }
func (t *ReviewThread) post() *Post    { return &t.comments[0].Post }

func (t *ReviewThread) visible() bool {
	return slices.ContainsFunc(t.comments, (*ReviewComment).visible)
}

func (v *Review) visibleTo(u *User) bool {
	return v.visible() || (u != nil && v.author == u && !v.deleted)
}
