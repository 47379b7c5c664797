package githubtest

import (
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"
)

// object is a JSON object. The wire format is written out here, not taken from
// a client's structs, so that nulls are explicit and no mistake is shared.
// A nil object is null.
type object map[string]any

// epoch dates what has no history here, such as accounts.
var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// with adds fields to o and returns it.
func with(o, fields object) object {
	maps.Copy(o, fields)
	return o
}

// orNull turns a zero value into null.
func orNull[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

// urls makes a NAME_url field below base for each name.
func urls(base, names string) object {
	o := object{}
	for name := range strings.FieldsSeq(names) {
		o[name+"_url"] = base + "/" + name
	}
	return o
}

func href(url string) object { return object{"href": url} }

func (u *User) json() object {
	if u.gone() {
		return nil
	}
	self := u.s.url + "/users/" + url.PathEscape(u.login)
	return with(urls(self, "avatar events followers following gists organizations received_events repos starred subscriptions"), object{
		"id": u.id, "node_id": nodeID("U", u.id), "login": u.login, "type": u.kind, "site_admin": false,
		"gravatar_id": "", "url": self, "html_url": u.s.url + "/" + url.PathEscape(u.login),
	})
}

func (u *User) profileJSON() object {
	return with(u.json(), object{
		"user_view_type": "public", "name": nil, "bio": nil, "blog": "", "company": nil, "email": nil, "hireable": nil, "location": nil,
		"followers": 0, "following": 0, "public_gists": 0, "public_repos": 0, "created_at": epoch, "updated_at": epoch,
	})
}

func usersJSON(users []*User) []object {
	return each(filter(users, func(u *User) bool { return !u.gone() }), (*User).json)
}

func (r *Repo) minimalJSON() object {
	return with(urls(r.apiURL(""), `archive assignees blobs branches collaborators comments commits compare contents
		contributors deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys
		labels languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags teams trees`), object{
		"id": r.id, "node_id": nodeID("R", r.id), "name": r.name, "full_name": r.fullName(), "owner": r.s.orGhost(r.owner).json(),
		"private": r.private, "fork": r.parent != nil, "description": nil, "url": r.apiURL(""), "html_url": r.htmlURL(),
	})
}

func (r *Repo) json() object {
	visibility, remote := "public", r.htmlURL()+".git"
	if r.private {
		visibility = "private"
	}
	open := len(filter(r.issues, func(i *Issue) bool { return i.open() && i.visible() }))
	return with(r.minimalJSON(), object{
		"default_branch": r.defaultBranch, "visibility": visibility,
		"clone_url": remote, "git_url": remote, "ssh_url": remote, "svn_url": r.htmlURL(), "mirror_url": nil,
		"has_issues": true, "has_projects": false, "has_wiki": false, "has_pages": false, "has_downloads": false, "has_discussions": false,
		"archived": r.archived, "disabled": false, "homepage": nil, "language": nil, "license": nil,
		"allow_auto_merge": !r.noAutoMerge, "allow_merge_commit": true, "allow_squash_merge": true, "allow_rebase_merge": true,
		"forks": 0, "forks_count": 0, "size": 0, "stargazers_count": 0, "watchers": 0, "watchers_count": 0,
		"open_issues": open, "open_issues_count": open, "created_at": r.created, "updated_at": r.created, "pushed_at": r.created,
	})
}

func (r *Repo) labelJSON(name string) object {
	return object{
		"id": r.labels[name], "node_id": nodeID("LA", r.labels[name]), "name": name, "url": r.apiURL("/labels/%s", url.PathEscape(name)),
		"color": "ededed", "description": "", "default": false, "archived_at": nil, "archived_by": nil,
	}
}

func (c Commit) subject() string {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return subject
}

// authorOf returns the account whose no-reply address is on the commit, or nil.
func (s *Server) authorOf(c Commit) *User {
	return find(s.users, func(u *User) bool { return strings.HasPrefix(c.AuthorEmail, fmt.Sprintf("%d+", u.id)) })
}

func (r *Repo) commitRef(sha string) object {
	return object{"sha": sha, "url": r.apiURL("/commits/%s", sha)}
}

func (r *Repo) commitJSON(c Commit) object {
	who, account := object{"name": c.AuthorName, "email": c.AuthorEmail}, r.s.authorOf(c).json()
	return with(r.commitRef(c.SHA), object{
		"node_id": "C_" + c.SHA, "html_url": r.htmlURL() + "/commit/" + c.SHA, "comments_url": r.apiURL("/commits/%s/comments", c.SHA),
		"author": account, "committer": account, "parents": each(c.Parents, r.commitRef),
		"commit": object{
			"url": r.apiURL("/git/commits/%s", c.SHA), "author": who, "committer": who, "message": c.Message, "comment_count": 0,
			"tree": object{"sha": c.Tree, "url": r.apiURL("/git/trees/%s", c.Tree)},
		},
	})
}

func (p *Post) baseJSON() object {
	return object{
		"id": p.id, "node_id": p.node, "html_url": p.url, "user": p.author.json(), "body": p.body,
		"author_association": p.repo.association(p.author), "created_at": p.created, "updated_at": p.updated,
	}
}

// reactionsJSON is the tally. A reaction changes it, and so the ETag, but not updated_at.
func (p *Post) reactionsJSON(self string) object {
	tally := object{"url": self + "/reactions", "total_count": len(p.reactions)}
	for _, content := range reactionContents {
		tally[content] = len(filter(p.reactions, func(r Reaction) bool { return r.Content == content }))
	}
	return tally
}

func (r Reaction) json() object {
	return object{"id": r.ID, "node_id": nodeID("REA", r.ID), "user": r.User.json(), "content": r.Content, "created_at": r.Created}
}

func (i *Issue) issueURL() string { return i.repo.apiURL("/issues/%d", i.number) }
func (p *Pull) apiURL() string    { return p.repo.apiURL("/pulls/%d", p.number) }

// sharedJSON is what an issue and its pull request have in common.
func (i *Issue) sharedJSON() object {
	assignees := usersJSON(i.assignees)
	return with(i.baseJSON(), object{
		"number": i.number, "title": i.title, "body": orNull(i.body), "state": i.state(), "locked": i.locked,
		"labels": each(i.labels, i.repo.labelJSON), "assignees": assignees, "assignee": find(assignees, func(object) bool { return true }),
		"milestone": nil, "closed_at": orNull(i.closed), "comments_url": i.issueURL() + "/comments",
	})
}

func (i *Issue) json() object {
	o := with(with(i.sharedJSON(), urls(i.issueURL(), "events labels")), object{
		"url": i.issueURL(), "repository_url": i.repo.apiURL(""), "reactions": i.reactionsJSON(i.issueURL()),
		"comments": len(filter(i.comments, (*Comment).visible)),
	})
	o["state_reason"], o["closed_by"] = nil, nil
	if !i.open() {
		o["state_reason"], o["closed_by"] = orNull(i.closeReason), i.closedBy.json()
	}
	if p := i.pull; p != nil {
		o["draft"], o["pull_request"] = p.draft, p.linksJSON()
	}
	return o
}

func (c *Comment) json() object {
	self := c.repo.apiURL("/issues/comments/%d", c.id)
	return with(c.baseJSON(), object{"url": self, "issue_url": c.issue.issueURL(), "reactions": c.reactionsJSON(self)})
}

func (e *event) json() object {
	r := e.issue.repo
	o := object{
		"id": e.id, "node_id": nodeID("E", e.id), "url": r.apiURL("/issues/events/%d", e.id), "event": e.kind, "actor": e.actor.json(),
		"commit_id": orNull(e.commit), "commit_url": nil, "created_at": e.at, "performed_via_github_app": nil,
	}
	actor, subject := r.s.orGhost(e.actor).json(), r.s.orGhost(e.subject).json()
	switch e.kind {
	case "labeled", "unlabeled":
		o["label"] = object{"name": e.label, "color": "ededed"}
	case "assigned", "unassigned":
		o["assignee"], o["assigner"] = subject, actor
	case "review_requested":
		o["requested_reviewer"], o["review_requester"] = subject, actor
	case "renamed":
		o["rename"] = object{"from": e.from, "to": e.to}
	case "locked":
		o["lock_reason"] = nil
	}
	return o
}

func (p *Pull) mergedAt() any {
	if p.mergeSHA == "" {
		return nil
	}
	return p.closed
}

func (p *Pull) linksJSON() object {
	return object{"url": p.apiURL(), "html_url": p.url, "diff_url": p.url + ".diff", "patch_url": p.url + ".patch", "merged_at": p.mergedAt()}
}

// json is a pull request as lists show it.
func (p *Pull) json() object {
	s, self := p.repo.s, p.apiURL()
	side := func(r *Repo, ref, sha string) object {
		return object{"label": r.owner.login + ":" + ref, "ref": ref, "sha": sha, "repo": r.json(), "user": s.orGhost(r.owner).json()}
	}
	var auto object
	if a := p.autoMerge; a != nil {
		auto = object{"enabled_by": s.orGhost(a.by).json(), "merge_method": a.method, "commit_title": p.title, "commit_message": ""}
	}
	commits, inline, statuses := self+"/commits", self+"/comments", p.repo.apiURL("/statuses/%s", p.headSHA)
	return with(with(p.sharedJSON(), p.linksJSON()), object{
		"id": p.pullID, "draft": p.draft, "auto_merge": auto, "merge_commit_sha": orNull(p.mergeSHA),
		"head": side(p.headRepo, p.head, p.headSHA), "base": side(p.repo, p.base, p.baseSHA),
		"requested_reviewers": usersJSON(p.reviewers), "requested_teams": []object{},
		"issue_url": p.issueURL(), "commits_url": commits, "review_comments_url": inline, "review_comment_url": inline, "statuses_url": statuses,
		"_links": object{
			"self": href(self), "html": href(p.url), "issue": href(p.issueURL()), "comments": href(p.issueURL() + "/comments"),
			"commits": href(commits), "statuses": href(statuses), "review_comments": href(inline), "review_comment": href(inline),
		},
	})
}

// fullJSON adds what only a single pull request shows.
func (p *Pull) fullJSON() object {
	var mergeable any
	state := "unknown"
	if p.open() && !p.computing {
		mergeable, state = p.comparison.mergedTree != "", p.mergeableState()
	}
	inline := filter(p.repo.inline, func(c *ReviewComment) bool { return c.review.pull == p && c.visible() })
	return with(p.json(), object{
		"user": p.repo.s.orGhost(p.author).json(), "merged": p.mergeSHA != "", "merged_by": p.mergedBy.json(),
		"mergeable": mergeable, "mergeable_state": state, "maintainer_can_modify": p.maintainerCanModify,
		"commits": p.comparison.commits, "changed_files": p.comparison.files, "additions": p.comparison.additions, "deletions": p.comparison.deletions,
		"comments": len(filter(p.comments, (*Comment).visible)), "review_comments": len(inline),
	})
}

func (v *Review) json() object {
	o := with(v.baseJSON(), object{
		"state": v.state, "commit_id": v.commit, "pull_request_url": v.pull.apiURL(),
		"_links": object{"html": href(v.url), "pull_request": href(v.pull.apiURL())},
	})
	delete(o, "created_at")
	delete(o, "updated_at")
	if v.state != Pending {
		o["submitted_at"] = v.submitted
	}
	return o
}

// parent is the first comment of the thread, or nil for that comment itself.
func (c *ReviewComment) parent() *ReviewComment {
	if first := c.thread.comments[0]; first != c {
		return first
	}
	return nil
}

func (c *ReviewComment) json() object {
	t, self := c.thread, c.repo.apiURL("/pulls/comments/%d", c.id)
	o := with(c.baseJSON(), object{
		"url": self, "pull_request_url": t.pull.apiURL(), "pull_request_review_id": c.review.id, "reactions": c.reactionsJSON(self),
		"path": t.path, "diff_hunk": t.hunk, "side": t.side, "subject_type": "line",
		"line": t.line, "original_line": t.line, "position": t.line, "original_position": t.line,
		"commit_id": t.pull.headSHA, "original_commit_id": t.comments[0].review.commit,
		"_links": object{"self": href(self), "html": href(c.url), "pull_request": href(t.pull.apiURL())},
	})
	if t.startLine != 0 {
		o = with(o, object{"start_line": t.startLine, "original_start_line": t.startLine, "start_side": t.side})
	}
	if parent := c.parent(); parent != nil {
		o["in_reply_to_id"] = parent.id
	}
	if !c.author.gone() && c.author.inline != "" {
		o["user"] = with(c.author.json(), object{"login": c.author.inline})
	}
	return o
}

// legacyJSON is a comment as the list of one review has it: without line numbers.
func (c *ReviewComment) legacyJSON() object {
	o := c.json()
	for _, field := range []string{"line", "original_line", "start_line", "original_start_line", "side", "start_side", "subject_type"} {
		delete(o, field)
	}
	return o
}

// hunk shows the file as added and, like GitHub's, ends at the commented line. It
// is only a header if the head has no such line.
func (p *Pull) hunk(path string, line int) string {
	content, err := p.repo.File(p.headSHA, path)
	lines := strings.Split(strings.TrimSuffix(content, "\n"), "\n")
	header := fmt.Sprintf("@@ -0,0 +1,%d @@", len(lines))
	if err != nil || line < 1 || line > len(lines) {
		return header
	}
	return header + "\n+" + strings.Join(lines[:line], "\n+")
}
