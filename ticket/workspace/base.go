package workspace

import (
	"context"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/git"
)

// otherBase returns the head of the branch that a Report names as its base, or
// nothing if that is the Checkout's own.
func (w *Workspace) otherBase(ctx context.Context, g git.Client, name string) (string, error) {
	if name == "" || name == w.checkout.Base {
		return "", nil
	}
	unknown := ticket.Refuse("The repository has no branch %q. `git branch -r` lists those that it has.", source.Clip(name, 200))
	if git.CheckRefs(name) != nil {
		return "", unknown
	}
	head, found, err := g.Ask(ctx, "rev-parse", "--quiet", "--verify", git.Origin+name+"^{commit}")
	if err == nil && !found {
		return "", unknown
	}
	return head, err
}

// checkBelongs refuses a history that would bring another base the commits of
// the one that the work began on.
func (w *Workspace) checkBelongs(ctx context.Context, g git.Client, name, head string) error {
	c := w.checkout
	fork, related, err := g.Ask(ctx, "merge-base", "HEAD", c.Head, c.BaseCommit)
	if err != nil || !related {
		return err
	}
	shared, err := g.Ancestor(ctx, fork, head)
	if err == nil && !shared {
		return ticket.Refuse("Your branch has commits of %s that %s lacks, and the pull request would show them as yours. Run `git rebase --onto %s %s`, check the result, and report again.",
			c.Base, name, head, fork)
	}
	return err
}
