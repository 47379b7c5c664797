package githubtest

import (
	"cmp"
	"strings"
)

func (c *call) forbiddenField() error { return fieldError{"FORBIDDEN", c.notAccessible()} }

func unprocessable(message string) error { return fieldError{"UNPROCESSABLE", message} }

func (c *call) mutations() object {
	return object{
		typename: "Mutation",
		"markPullRequestReadyForReview": c.pullMutation("MarkPullRequestReadyForReview", func(p *Pull, _ arguments) error {
			p.markReady(c.user)
			return nil
		}),
		"enablePullRequestAutoMerge": c.pullMutation("EnablePullRequestAutoMerge", c.enableAutoMerge),
		"disablePullRequestAutoMerge": c.pullMutation("DisablePullRequestAutoMerge", func(p *Pull, _ arguments) error {
			p.setAutoMerge(c.user, nil)
			return nil
		}),
		"enqueuePullRequest":    c.pullMutation("EnqueuePullRequest", c.enqueue),
		"dequeuePullRequest":    c.pullMutation("DequeuePullRequest", c.dequeue),
		"resolveReviewThread":   c.threadMutation("ResolveReviewThread", c.user),
		"unresolveReviewThread": c.threadMutation("UnresolveReviewThread", nil),
		"addReaction":           mutation("AddReaction", c.addReaction),
	}
}

func (c *call) addReaction(input arguments) (object, error) {
	id := input.text("subjectId")
	subject := c.node(id)
	if _, thread := subject.(*ReviewThread); subject == nil || thread {
		return nil, unknownNode(id)
	}
	if r := subject.post().repo; !c.allows(r, "issues", Write) && !c.allows(r, "pull_requests", Write) {
		return nil, c.forbiddenField()
	}
	content := strings.NewReplacer("thumbs_up", "+1", "thumbs_down", "-1").Replace(strings.ToLower(input.text("content")))
	subject.post().react(c.user, content)
	return object{}, nil
}

// mutation makes a field that takes an input and returns NAMEPayload.
func mutation(name string, apply func(input arguments) (object, error)) resolver {
	return func(a arguments) (any, error) {
		input, _ := a["input"].(map[string]any)
		payload, err := apply(input)
		if err != nil {
			return nil, err
		}
		return with(payload, object{typename: name + "Payload", "clientMutationId": input["clientMutationId"]}), nil
	}
}

func (c *call) pullMutation(name string, apply func(*Pull, arguments) error) resolver {
	return mutation(name, func(input arguments) (object, error) {
		id := cmp.Or(input.text("pullRequestId"), input.text("id")) // the latter is dequeuePullRequest's
		i, found := c.node(id).(*Issue)
		switch {
		case !found || i.pull == nil:
			return nil, unknownNode(id)
		case !c.mayChange(&i.Post) || !c.allows(i.repo, "pull_requests", Write):
			return nil, c.forbiddenField()
		case !i.open():
			return nil, unprocessable("Pull request is closed")
		}
		return object{"pullRequest": lazy(i.graph), "actor": c.user.graph()}, apply(i.pull, input)
	})
}

// enableAutoMerge, like GitHub's, refuses a pull request that could be merged at once.
func (c *call) enableAutoMerge(p *Pull, input arguments) error {
	switch {
	case p.repo.permission(c.credential) < Write:
		return c.forbiddenField()
	case cmp.Or(input.text("expectedHeadOid"), p.headSHA) != p.headSHA:
		return unprocessable("Head branch was modified. Review and try the merge again.")
	case p.repo.noAutoMerge:
		return unprocessable("Pull request Auto merge is not allowed for this repository")
	case p.draft:
		return unprocessable("Pull request is in draft status")
	case p.unblocked():
		return unprocessable("Pull request is in " + p.mergeableState() + " status")
	}
	p.setAutoMerge(c.user, &autoMerge{by: c.user, method: strings.ToLower(cmp.Or(input.text("mergeMethod"), "MERGE")), at: c.s.now()})
	return nil
}

// threadMutation resolves a thread as resolvedBy, or reopens it if that is nil.
func (c *call) threadMutation(name string, resolvedBy *User) resolver {
	return mutation(name, func(input arguments) (object, error) {
		id := input.text("threadId")
		t, found := c.node(id).(*ReviewThread)
		if !found {
			return nil, unknownNode(id)
		}
		if !c.mayChange(&t.pull.Post) || !c.allows(t.pull.repo, "pull_requests", Write) {
			return nil, c.forbiddenField()
		}
		t.resolved, t.resolvedBy = resolvedBy != nil, resolvedBy
		return object{"thread": t.graph()}, nil
	})
}
