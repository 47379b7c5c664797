package githubtest

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"
)

func (c *call) wantsState(i *Issue) bool {
	state := cmp.Or(c.query.Get("state"), "open")
	return state == "all" || state == i.state()
}

func listIssues(c *call) reply {
	labels := strings.FieldsFunc(c.query.Get("labels"), func(r rune) bool { return r == ',' })
	issues := filter(c.repo.issues, func(i *Issue) bool {
		lacks := func(label string) bool { return !slices.Contains(i.labels, label) }
		return c.wantsState(i) && c.matches("creator", c.s.orGhost(i.author).login) && !slices.ContainsFunc(labels, lacks)
	})
	return feed(c, issues, c.query.Get("direction") != "asc", (*Issue).json)
}

func getIssue(c *call) reply { return ok(c.issue.json()) }

func createIssue(c *call, in struct{ Title, Body string }) reply {
	if in.Title == "" {
		return refuse(invalid{resource: "Issue", field: "title", code: "missing_field"})
	}
	if err := checkLength("Issue", in.Body); err != nil {
		return refuse(err)
	}
	return created(c.repo.openIssue(c.user, in.Title, in.Body).json())
}

// updateIssue serves pull requests too.
func updateIssue(c *call, in struct {
	Title, State string
	Body         *string
},
) reply {
	i := c.issue
	if !c.mayChange(&i.Post) {
		return forbidden()
	}
	if in.Body != nil {
		if err := checkLength("Issue", *in.Body); err != nil {
			return refuse(err)
		}
		i.edit(c.user, *in.Body)
	}
	i.retitle(c.user, cmp.Or(in.Title, i.title))
	switch in.State {
	case "closed":
		i.close(c.user)
	case "open":
		if err := i.reopen(c.user); err != nil {
			return refuse(err)
		}
	}
	if path.Base(path.Dir(c.x.Path)) == "pulls" {
		return getPull(c)
	}
	return getIssue(c)
}

func listRepoEvents(c *call) reply {
	events := filter(c.repo.events, func(e *event) bool { return e.issue.visible() })
	slices.Reverse(events)
	return ok(page(c, events, func(e *event) object { return with(e.json(), object{"issue": e.issue.json()}) }))
}

func (i *Issue) events() []*event {
	return filter(i.repo.events, func(e *event) bool { return e.issue == i })
}

func listIssueEvents(c *call) reply {
	return ok(page(c, c.issue.events(), func(e *event) object {
		return with(e.json(), object{"actor": c.s.orGhost(e.actor).json()})
	}))
}

func listRepoComments(c *call) reply {
	return feed(c, c.repo.comments, c.commentsDescend(), (*Comment).json)
}

// listIssueComments always ascends: this list has no sort or direction.
func listIssueComments(c *call) reply {
	c.query.Del("sort")
	return feed(c, c.issue.comments, false, (*Comment).json)
}

func getComment(c *call) reply {
	if comment := withID(c, c.repo.comments); comment != nil {
		return ok(comment.json())
	}
	return notFound()
}

func locked() reply {
	return failure(http.StatusForbidden, "Unable to create comment because issue is locked.")
}

func createComment(c *call, in struct{ Body string }) reply {
	if c.issue.locked {
		return locked()
	}
	if err := checkComment("IssueComment", in.Body); err != nil {
		return refuse(err)
	}
	return created(c.issue.comment(c.user, in.Body).json())
}

func updateComment(c *call, in struct{ Body string }) reply {
	comment := withID(c, c.repo.comments)
	if comment == nil {
		return notFound()
	}
	if !c.mayChange(&comment.Post) {
		return forbidden()
	}
	if err := checkComment("IssueComment", in.Body); err != nil {
		return refuse(err)
	}
	comment.edit(c.user, in.Body)
	return ok(comment.json())
}

// target finds what a reaction is on, and the conversation around it.
type target func(*call) (*Post, *Issue)

func issueTarget(c *call) (*Post, *Issue) { return &c.issue.Post, c.issue }

func commentTarget(c *call) (*Post, *Issue) {
	if comment := withID(c, c.repo.comments); comment != nil {
		return &comment.Post, comment.issue
	}
	return nil, nil
}

func inlineTarget(c *call) (*Post, *Issue) {
	if comment := withID(c, c.repo.inline); comment != nil {
		return &comment.Post, comment.review.pull.Issue
	}
	return nil, nil
}

func listReactions(of target) handler {
	return func(c *call) reply {
		post, _ := of(c)
		if post == nil {
			return notFound()
		}
		return ok(page(c, filter(post.reactions, func(r Reaction) bool { return c.matches("content", r.Content) }), Reaction.json))
	}
}

var reactionContents = []string{"+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"}

func createReaction(of target) handler {
	return taking(func(c *call, in struct{ Content string }) reply {
		post, issue := of(c)
		switch {
		case post == nil:
			return notFound()
		case issue.locked:
			return failure(http.StatusForbidden, "Unable to create reaction because issue is locked.")
		case !slices.Contains(reactionContents, in.Content):
			return refuse(invalid{resource: "Reaction", field: "content", code: "invalid"})
		}
		reaction, added := post.react(c.user, in.Content)
		if added {
			return created(reaction.json())
		}
		return ok(reaction.json())
	})
}
