package githubtest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// node is something that GraphQL can look up by id.
type node interface {
	post() *Post
	visible() bool
}

func unresolved(format string, args ...any) fieldError {
	return fieldError{"NOT_FOUND", "Could not resolve to " + fmt.Sprintf(format, args...) + "."}
}

func unknownNode(id string) fieldError { return unresolved("a node with the global id of '%s'", id) }

// node returns what the caller can see under an id, or nil.
func (c *call) node(id string) node {
	if n := c.s.nodes[id]; n != nil && n.visible() && c.sees(n.post().repo) {
		return n
	}
	return nil
}

// sees reports whether GraphQL shows the caller a repository's conversations.
func (c *call) sees(r *Repo) bool {
	return r.permission(c.credential) >= Read && c.ssoLink(r) == "" && (c.allows(r, "issues", Read) || c.allows(r, "pull_requests", Read))
}

func (c *call) graph(id string) any {
	switch n := c.node(id).(type) {
	case *Issue:
		return n.graph()
	case *Comment:
		return n.graph()
	case *Review:
		return n.graph()
	case *ReviewComment:
		return n.graph()
	case *ReviewThread:
		return n.graph()
	}
	return unknownNode(id)
}

func (c *call) queries() object {
	quota := c.s.quota(c.user, graphQLResource)
	return object{
		typename: "Query",
		"viewer": c.user.asUser(),
		"rateLimit": object{
			typename: "RateLimit", "cost": 1, "limit": quota.Limit, "used": quota.Used, "remaining": quota.Limit - quota.Used, "resetAt": quota.Reset,
		},
		"node": resolver(func(a arguments) (any, error) { return c.graph(a.text("id")), nil }),
		"nodes": resolver(func(a arguments) (any, error) {
			if n := len(a.list("ids")); n > 100 {
				return nil, fmt.Errorf("you may not provide more than 100 node ids; you provided %d", n)
			}
			return each(a.list("ids"), c.graph), nil
		}),
		"repository": resolver(func(a arguments) (any, error) {
			name := a.text("owner") + "/" + a.text("name")
			if r := cmp.Or(c.s.repoNamed(name), c.s.formerly(name)); r != nil && c.sees(r) {
				return r.graph(), nil
			}
			return nil, unresolved("a Repository with the name '%s'", name)
		}),
	}
}

// graph drops "[bot]" from a bot's login, as GraphQL does.
func (u *User) graph() object {
	if u.gone() {
		return nil
	}
	return object{
		typename: string(u.kind), "id": nodeID("U", u.id), "databaseId": u.id,
		"login": strings.TrimSuffix(u.login, "[bot]"), "name": nil, "url": u.json()["html_url"],
	}
}

func (r *Repo) graph() object {
	numbered := func(what string, accept func(*Issue) bool) resolver {
		return func(a arguments) (any, error) {
			number, _ := a.number("number")
			if i := r.issue(number); i != nil && i.visible() && accept(i) {
				return i.graph(), nil
			}
			return nil, unresolved("%s with the number of %d", what, number)
		}
	}
	return object{
		typename: "Repository", "id": nodeID("R", r.id), "databaseId": r.id, "name": r.name, "nameWithOwner": r.fullName(),
		"owner": r.owner.graph(), "url": r.htmlURL(), "isPrivate": r.private, "isFork": r.parent != nil, "autoMergeAllowed": !r.noAutoMerge,
		"mergeCommitAllowed": true, "squashMergeAllowed": true, "rebaseMergeAllowed": true,
		"object":             resolver(func(a arguments) (any, error) { return r.commitGraph(a.text("oid")), nil }),
		"issue":              numbered("an Issue", func(i *Issue) bool { return i.pull == nil }),
		"pullRequest":        numbered("a PullRequest", func(i *Issue) bool { return i.pull != nil }),
		"issues":             connection("Issue", r.listed(false), (*Issue).graph),
		"pullRequests":       connection("PullRequest", r.listed(true), (*Issue).graph),
		"issueOrPullRequest": numbered("an issue or pull request", func(*Issue) bool { return true }),
	}
}

// commitGraph has the overall result of a commit's checks and statuses, which
// a token may read without the permission for check runs.
func (r *Repo) commitGraph(sha string) object {
	states := each(r.statusesOf(sha), func(s *commitStatus) string { return s.State })
	for _, c := range r.latestChecks(sha) {
		switch {
		case c.Conclusion == "":
			states = append(states, "pending")
		case c.passed():
			states = append(states, "success")
		default:
			states = append(states, "failure")
		}
	}
	var rollup object
	for _, state := range []string{"success", "pending", "error", "failure"} { // the worst wins
		if slices.Contains(states, state) {
			rollup = object{typename: "StatusCheckRollup", "state": strings.ToUpper(state)}
		}
	}
	return object{typename: "Commit", "oid": sha, "statusCheckRollup": rollup}
}

func databaseIDs(id int64) object {
	return object{"databaseId": id, "fullDatabaseId": strconv.FormatInt(id, 10)}
}

// commentGraph has the fields of the Comment interface.
func (p *Post) commentGraph(kind string) object {
	edits := slices.Clone(p.revisions)
	slices.Reverse(edits)
	o := with(databaseIDs(p.id), object{
		typename: kind, "id": p.node, "url": p.url, "body": p.body, "repository": lazy(p.repo.graph),
		"author": lazy(p.author.graph), "authorAssociation": p.repo.association(p.author),
		"createdAt": p.created, "publishedAt": p.created, "updatedAt": p.updated, "isMinimized": false,
		"editor": nil, "lastEditedAt": nil, "includesCreatedEdit": len(edits) > 0,
		"userContentEdits": connection("UserContentEdit", all(edits), (*revision).graph),
	})
	if len(edits) > 0 {
		o["editor"], o["lastEditedAt"] = edits[0].editor.graph(), edits[0].at
	}
	return o
}

// graph has the whole text of the revision in diff, despite the name.
func (r *revision) graph() object {
	o := object{
		typename: "UserContentEdit", "id": nodeID("UCE", r.id), "editor": r.editor.graph(), "diff": r.body,
		"editedAt": r.at, "createdAt": r.at, "updatedAt": r.at, "deletedAt": orNull(r.purged),
	}
	if !r.purged.IsZero() {
		o["diff"] = nil
	}
	return o
}

// timelineItem is an entry of timelineItems under the name that itemTypes filters by.
type timelineItem struct {
	itemType string
	id       int64
	graph    func() object
}

// timelineEvents gives each REST event's GraphQL type and item type.
var timelineEvents = map[string]struct{ name, itemType string }{
	"renamed":          {"RenamedTitleEvent", "RENAMED_TITLE_EVENT"},
	"assigned":         {"AssignedEvent", "ASSIGNED_EVENT"},
	"unassigned":       {"UnassignedEvent", "UNASSIGNED_EVENT"},
	"labeled":          {"LabeledEvent", "LABELED_EVENT"},
	"unlabeled":        {"UnlabeledEvent", "UNLABELED_EVENT"},
	"closed":           {"ClosedEvent", "CLOSED_EVENT"},
	"reopened":         {"ReopenedEvent", "REOPENED_EVENT"},
	"locked":           {"LockedEvent", "LOCKED_EVENT"},
	"unlocked":         {"UnlockedEvent", "UNLOCKED_EVENT"},
	"merged":           {"MergedEvent", "MERGED_EVENT"},
	"ready_for_review": {"ReadyForReviewEvent", "READY_FOR_REVIEW_EVENT"},
	"review_requested": {"ReviewRequestedEvent", "REVIEW_REQUESTED_EVENT"},
}

func (i *Issue) timeline(a arguments) []timelineItem {
	items := slices.Concat(
		each(i.events(), func(e *event) timelineItem { return timelineItem{timelineEvents[e.kind].itemType, e.id, e.graph} }),
		each(filter(i.comments, (*Comment).visible), func(c *Comment) timelineItem { return timelineItem{"ISSUE_COMMENT", c.id, c.graph} }),
	)
	slices.SortFunc(items, func(a, b timelineItem) int { return int(a.id - b.id) })
	return filter(items, func(item timelineItem) bool { return a.allows("itemTypes", item.itemType) })
}

func (e *event) graph() object {
	return object{
		typename: timelineEvents[e.kind].name, "id": nodeID("E", e.id), "actor": e.actor.graph(), "createdAt": e.at,
		"previousTitle": e.from, "currentTitle": e.to, "label": labelGraph(e.label),
		"assignee": e.subject.graph(), "requestedReviewer": e.subject.graph(),
	}
}

func labelGraph(name string) object { return object{typename: "Label", "name": name} }

func (i *Issue) graph() object {
	kind := "Issue"
	if i.pull != nil {
		kind = "PullRequest"
	}
	o := with(i.commentGraph(kind), object{
		"number": i.number, "title": i.title, "state": strings.ToUpper(i.state()),
		"closed": !i.open(), "closedAt": orNull(i.closed), "locked": i.locked,
		"labels":        connection("Label", all(i.labels), labelGraph),
		"assignees":     connection("User", all(i.assignees), (*User).asUser),
		"comments":      connection("IssueComment", all(filter(i.comments, (*Comment).visible)), (*Comment).graph),
		"timelineItems": connection(kind+"TimelineItems", i.timeline, func(item timelineItem) object { return item.graph() }),
	})
	if i.pull != nil {
		return with(o, i.pull.pullGraph())
	}
	return o
}

// pullGraph has the fields that a pull request adds to its issue.
func (p *Pull) pullGraph() object {
	reviews := filter(p.reviews, (*Review).visible)
	o := with(databaseIDs(p.pullID), object{
		"isDraft": p.draft, "merged": p.mergeSHA != "", "mergedAt": p.mergedAt(), "mergedBy": p.mergedBy.graph(),
		"headRefName": p.head, "headRefOid": p.headSHA, "headRepository": lazy(p.headRepo.graph), "isCrossRepository": p.headRepo != p.repo,
		"baseRefName": p.base, "baseRefOid": p.baseSHA, "maintainerCanModify": p.maintainerCanModify,
		"additions": p.comparison.additions, "deletions": p.comparison.deletions, "changedFiles": p.comparison.files,
		"mergeable": "MERGEABLE", "mergeStateStatus": strings.ToUpper(p.mergeableState()),
		"reviewDecision": orNull(p.reviewDecision()), "autoMergeRequest": nil, "isInMergeQueue": p.queued(),
		"reviewThreads": connection("PullRequestReviewThread", all(filter(p.threads, (*ReviewThread).visible)), (*ReviewThread).graph),
		"reviews": connection("PullRequestReview", func(a arguments) []*Review {
			return filter(reviews, func(v *Review) bool { return a.allows("states", string(v.state)) })
		}, (*Review).graph),
		"latestOpinionatedReviews": connection("PullRequestReview", func(a arguments) []*Review {
			return p.verdicts(a["writersOnly"] == true)
		}, (*Review).graph),
	})
	if p.comparison.mergedTree == "" {
		o["mergeable"] = "CONFLICTING"
	}
	if p.mergeSHA != "" {
		o["state"] = "MERGED"
	}
	if a := p.autoMerge; a != nil {
		o["autoMergeRequest"] = object{typename: "AutoMergeRequest", "enabledAt": a.at, "enabledBy": a.by.graph(), "mergeMethod": strings.ToUpper(a.method)}
	}
	return o
}

func (c *Comment) graph() object {
	o := with(c.commentGraph("IssueComment"), object{"issue": lazy(c.issue.graph), "pullRequest": nil})
	if c.issue.pull != nil {
		o["pullRequest"] = o["issue"]
	}
	return o
}

func commitGraph(sha string) object { return object{typename: "Commit", "oid": sha} }

func (v *Review) graph() object {
	return with(v.commentGraph("PullRequestReview"), object{
		"state": v.state, "submittedAt": v.submitted, "publishedAt": v.submitted, "commit": commitGraph(v.commit),
		"pullRequest": lazy(v.pull.graph), "authorCanPushToRepository": v.repo.access[v.author] >= Write,
		"comments": connection("PullRequestReviewComment", all(filter(v.comments, (*ReviewComment).visible)), (*ReviewComment).graph),
	})
}

func (c *ReviewComment) graph() object {
	t := c.thread
	o := with(c.commentGraph("PullRequestReviewComment"), object{
		"path": t.path, "line": t.line, "originalLine": t.line, "diffHunk": t.hunk, "state": "SUBMITTED", "publishedAt": c.review.submitted,
		"outdated": resolver(t.outdated), "commit": commitGraph(t.pull.headSHA), "originalCommit": commitGraph(t.comments[0].review.commit),
		"pullRequest": lazy(t.pull.graph), "pullRequestReview": lazy(c.review.graph), "replyTo": nil,
	})
	if parent := c.parent(); parent != nil {
		o["replyTo"] = lazy(parent.graph)
	}
	return o
}

// outdated reports whether the commented line has changed.
func (t *ReviewThread) outdated(arguments) (any, error) {
	return t.pull.hunk(t.path, t.line) != t.hunk, nil
}

func (t *ReviewThread) graph() object {
	return object{
		typename: "PullRequestReviewThread", "id": t.node, "path": t.path, "line": t.line, "originalLine": t.line,
		"isResolved": t.resolved, "resolvedBy": t.resolvedBy.asUser(), "isOutdated": resolver(t.outdated), "pullRequest": lazy(t.pull.graph),
		"comments": connection("PullRequestReviewComment", all(filter(t.comments, (*ReviewComment).visible)), (*ReviewComment).graph),
	}
}

// asUser serves fields typed User, where even a bot is one and keeps its suffix.
func (u *User) asUser() object {
	if u.gone() {
		return nil
	}
	return with(u.graph(), object{typename: "User", "login": u.login})
}
