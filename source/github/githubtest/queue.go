package githubtest

import (
	"cmp"
	"slices"
)

// AllowAutoMerge changes the repository's setting "Allow auto-merge". Here it
// starts on; on GitHub it starts off.
func (r *Repo) AllowAutoMerge(allow bool) {
	defer r.s.write()()
	r.noAutoMerge = !allow
}

// Queued reports whether the pull request is in a merge queue. As on GitHub, its
// auto-merge then reads as off, and its branch can't be pushed to.
func (p *Pull) Queued() bool {
	defer p.repo.s.read()()
	return p.queued()
}

func (p *Pull) queued() bool { return p.open() && slices.Contains(p.repo.queue, p) }

// RunMergeQueue merges what is in the queue, in order, as its checks passing would.
func (r *Repo) RunMergeQueue() error {
	defer r.s.write()()
	var failure error
	for _, p := range filter(r.queue, (*Pull).open) {
		failure = cmp.Or(failure, p.merge(p.queuedBy, "merge"))
	}
	r.queue = nil
	return failure
}

func (p *Pull) enqueue(by *User) {
	p.autoMerge = nil
	p.queuedBy = by
	p.repo.queue = append(p.repo.queue, p)
}

func (c *call) enqueue(p *Pull, input arguments) error {
	switch {
	case p.repo.permission(c.credential) < Write:
		return c.forbiddenField()
	case !p.repo.demands(p.base).MergeQueue:
		return unprocessable("No merge queue found for branch '" + p.base + "'")
	case cmp.Or(input.text("expectedHeadOid"), p.headSHA) != p.headSHA:
		return unprocessable("Head branch was modified. Review and try the merge again.")
	case p.queued():
		return unprocessable("Pull request is already in the queue")
	case !p.unblocked():
		return unprocessable("Pull request is not mergeable")
	}
	p.enqueue(c.user)
	return nil
}

func (c *call) dequeue(p *Pull, _ arguments) error {
	if !p.queued() {
		return unprocessable("Pull request is not in the merge queue")
	}
	p.repo.queue = slices.DeleteFunc(p.repo.queue, func(other *Pull) bool { return other == p })
	return nil
}
