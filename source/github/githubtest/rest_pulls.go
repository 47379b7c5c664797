package githubtest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

func listPulls(c *call) reply {
	// GitHub ignores a head that doesn't name its owner.
	owner, branch, byHead := strings.Cut(c.query.Get("head"), ":")
	pulls := filter(c.repo.pulls(), func(p *Pull) bool {
		return c.wantsState(p.Issue) && c.matches("base", p.base) &&
			(!byHead || (strings.EqualFold(owner, p.headRepo.owner.login) && branch == p.head))
	})
	direction := c.query.Get("direction")
	descending := direction == "desc" || (direction == "" && c.matches("sort", "created"))
	return ok(page(c, sorted(c, pulls, descending), (*Pull).json))
}

func getPull(c *call) reply { return ok(c.pull.fullJSON()) }

func createPull(c *call, in struct {
	Title, Body, Head, Base string
	Draft                   bool
	MaintainerCanModify     *bool `json:"maintainer_can_modify"`
},
) reply {
	cfg := PullConfig{
		Title: in.Title, Body: in.Body, Head: in.Head, Base: in.Base, Draft: in.Draft, Fork: c.repo,
		MaintainerCanModify: in.MaintainerCanModify == nil || *in.MaintainerCanModify,
	}
	if owner, branch, found := strings.Cut(in.Head, ":"); found {
		cfg.Head, cfg.Fork = branch, c.s.repoNamed(owner+"/"+c.repo.name)
	}
	switch {
	case in.Base == "":
		return refuse(invalid{resource: "PullRequest", field: "base", code: "missing_field"})
	case cfg.Fork == nil:
		return refuse(invalid{resource: "PullRequest", field: "head", code: "invalid"})
	case cfg.Fork.permission(c.credential) < Write:
		return forbidden()
	}
	if err := checkLength("Issue", in.Body); err != nil {
		return refuse(err)
	}
	p, err := c.repo.createPull(c.user, cfg)
	if err != nil {
		return refuse(err)
	}
	return created(p.fullJSON())
}

func mergePull(c *call, in struct {
	SHA    string
	Method string `json:"merge_method"`
},
) reply {
	p := c.pull
	switch {
	case !c.may(Write):
		return forbidden()
	case cmp.Or(in.SHA, p.headSHA) != p.headSHA:
		return failure(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	case p.repo.demands(p.base).MergeQueue:
		return failure(http.StatusMethodNotAllowed, "Repository rule violations found\n\nChanges must be made through the merge queue")
	case !p.unblocked():
		return failure(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	}
	if err := p.merge(c.user, cmp.Or(in.Method, "merge")); err != nil {
		return refuse(err)
	}
	return ok(object{"merged": true, "sha": p.mergeSHA, "message": "Pull Request successfully merged"})
}

func listPullCommits(c *call) reply {
	commits, err := c.repo.log("--reverse", c.pull.baseSHA+".."+c.pull.headSHA)
	if err != nil {
		return refuse(err)
	}
	return ok(page(c, commits, c.repo.commitJSON))
}

func listReviewers(c *call) reply {
	return ok(object{"users": usersJSON(c.pull.reviewers), "teams": []object{}})
}

func requestReviewers(c *call, in struct{ Reviewers []string }) reply {
	if !c.may(Triage) {
		return forbidden()
	}
	p, users := c.pull, each(in.Reviewers, c.s.userNamed)
	for _, u := range users {
		if u == nil || c.repo.access[u] == None {
			return failure(http.StatusUnprocessableEntity, "Reviews may only be requested from collaborators.")
		}
		if u == p.author {
			return failure(http.StatusUnprocessableEntity, "Review cannot be requested from pull request author.")
		}
	}
	for _, u := range users {
		if !slices.Contains(p.reviewers, u) {
			p.reviewers = append(p.reviewers, u)
			p.record(event{kind: "review_requested", actor: c.user, subject: u})
			p.announce("review_requested", c.user, object{"requested_reviewer": u.json()})
		}
	}
	return created(p.json())
}

func (c *call) reviews(p *Pull) []*Review {
	return filter(p.reviews, func(v *Review) bool { return v.visibleTo(c.user) })
}

func (c *call) review() *Review {
	return find(c.reviews(c.pull), func(v *Review) bool { return v.id == c.id })
}

func listReviews(c *call) reply { return ok(page(c, c.reviews(c.pull), (*Review).json)) }

func getReview(c *call) reply {
	if v := c.review(); v != nil {
		return ok(v.json())
	}
	return notFound()
}

func listReviewComments(c *call) reply {
	v := c.review()
	if v == nil {
		return notFound()
	}
	return ok(page(c, filter(v.comments, func(r *ReviewComment) bool { return !r.deleted }), (*ReviewComment).legacyJSON))
}

// listInline serves the repository's feed and one pull request's.
func listInline(c *call) reply {
	comments := filter(c.repo.inline, func(r *ReviewComment) bool { return c.pull == nil || r.review.pull == c.pull })
	return feed(c, comments, c.commentsDescend(), (*ReviewComment).json)
}

func getInline(c *call) reply {
	if comment := withID(c, c.repo.inline); comment != nil {
		return ok(comment.json())
	}
	return notFound()
}

// createInline starts a thread, or replies to the comment in the path or in in_reply_to.
func createInline(c *call, in struct {
	Inline
	InReplyTo int64 `json:"in_reply_to"`
},
) reply {
	const resource = "PullRequestReviewComment"
	if c.pull.locked {
		return locked()
	}
	if err := checkComment(resource, in.Body); err != nil {
		return refuse(err)
	}
	if slices.ContainsFunc(c.reviews(c.pull), func(v *Review) bool { return v.state == Pending }) {
		return refuse(invalid{"PullRequestReview", "user_id", "custom", "user_id can only have one pending review per pull request"})
	}
	if c.id = cmp.Or(c.id, in.InReplyTo); c.id == 0 {
		if in.Path == "" {
			return refuse(invalid{resource: resource, field: "path", code: "missing_field"})
		}
		v := c.pull.draftReview(c.user, "", []Inline{in.Inline})
		v.submit(Commented)
		return created(v.comments[0].json())
	}
	parent := withID(c, c.repo.inline)
	if parent == nil || parent.review.pull != c.pull {
		return notFound()
	}
	if parent.parent() != nil {
		return refuse(invalid{resource, "in_reply_to", "invalid", "in_reply_to must be the first comment of its thread"})
	}
	return created(parent.thread.reply(c.user, in.Body).json())
}
