package github

import (
	"context"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source/github"
)

const (
	enqueue = `mutation($pull: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $pull, expectedHeadOid: $head}) { clientMutationId }
}`
	dequeue = `mutation($pull: ID!) {
  dequeuePullRequest(input: {id: $pull}) { clientMutationId }
}`
	inQueue = `query($pull: ID!) {
  node(id: $pull) { ... on PullRequest { isInMergeQueue } }
}`
)

// Pull reads a pull request. A place in a merge queue counts as auto-merge. Only
// GraphQL shows that, at a cost, so it is asked only until the answer is no.
func (f *MergingForge) Pull(ctx context.Context, repository string, number int) (deliver.Pull, error) {
	pull, err := f.Forge.Pull(ctx, repository, number)
	if err != nil || pull.Draft {
		return pull, err
	}
	id := pull.Thread.ID
	if pull.State != deliver.PullOpen || pull.AutoMerge {
		f.unqueued.Delete(id)
		return pull, nil
	}
	if _, known := f.unqueued.Load(id); known {
		return pull, nil
	}
	pull.AutoMerge, err = f.queued(ctx, repository, pull.Base, pull.Node)
	if err == nil && !pull.AutoMerge {
		f.unqueued.Store(id, true)
	}
	return pull, err
}

// queued reports whether a pull request is in its base's merge queue.
func (f *MergingForge) queued(ctx context.Context, repository, base, node string) (bool, error) {
	var data struct {
		Node struct{ IsInMergeQueue bool }
	}
	err := github.Classify("read the merge queue of "+base, f.client.GraphQL(within(ctx, repository), inQueue, github.Variables{"pull": node}, &data))
	if unanswerable(err) { // an older server has no queues
		return false, nil
	}
	return data.Node.IsInMergeQueue, err
}
