package workspace

import (
	"context"
	"strings"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/git"
)

// returnToBranch puts the ticket's branch at a HEAD that has left it, unless the branch
// would lose commits.
func (w *Workspace) returnToBranch(ctx context.Context, g git.Client) error {
	branch := w.checkout.Branch
	if current, _, err := g.Ask(ctx, "symbolic-ref", "--quiet", "HEAD"); err != nil || current == git.Heads+branch {
		return err
	}
	left, err := w.leftBehind(ctx, g, git.Heads+branch)
	if err != nil {
		return err
	} else if len(left) > 0 {
		return ticket.Refuse("You have left your branch, which has commits that HEAD lacks. Go back with `git checkout %[1]s` or, if HEAD is all of the work, run `git checkout -B %[1]s`.", branch)
	}
	// After a look at another branch, its commits must not pass for the work.
	newest, err := g.Newest(ctx, git.Range([]string{"HEAD"}, []string{w.checkout.Head, w.checkout.BaseCommit}))
	if err != nil {
		return err
	}
	own, err := g.Newest(ctx, git.Range([]string{"HEAD"}, w.shown()))
	if err != nil {
		return err
	} else if newest != "" && own == "" {
		return ticket.Refuse("HEAD is at another branch or tag of the repository, and has no commit of yours. Go back with `git checkout %s`.", branch)
	}
	return g.Do(ctx, "checkout", "--quiet", "-B", branch)
}

// leftBehind names the matching refs that have commits which neither HEAD nor
// the base has.
func (w *Workspace) leftBehind(ctx context.Context, g git.Client, patterns ...string) ([]string, error) {
	args := []string{"for-each-ref", "--format=%(refname)", "--no-merged=HEAD", "--no-merged=" + w.checkout.BaseCommit}
	out, err := g.Run(ctx, append(args, patterns...)...)
	return strings.Fields(out), err
}

// checkNothingLeft refuses to call a turn one without commits, when its work is
// merely somewhere else than at HEAD.
func (w *Workspace) checkNothingLeft(ctx context.Context, g git.Client) error {
	head := w.checkout.Head
	if kept, err := g.Ancestor(ctx, head, "HEAD"); err != nil {
		return err
	} else if !kept {
		return ticket.Refuse("HEAD has no new commits and lacks some of your branch's, so nothing would be pushed. Go back with `git reset --hard %s`. To undo a commit, use `git revert`.", head)
	}
	names, err := w.leftBehind(ctx, g, git.Heads, "refs/stash")
	if err != nil {
		return err
	}
	var left []string
	for _, name := range names {
		own, err := g.Newest(ctx, git.Range([]string{name}, w.shown()))
		if err != nil {
			return err
		} else if own != "" { // and not just a copy of one of the repository's branches
			left = append(left, strings.TrimPrefix(name, git.Heads))
		}
	}
	if len(left) > 0 {
		return ticket.Refuse("Only HEAD is handed over, and it has no new commits. These hold other work. Bring in what belongs to the request, and delete the rest.%s", list(left))
	}
	return nil
}

// checkFork refuses a history in which a commit of the base was amended or
// squashed. The pull request would show that commit's change as the worker's.
func (w *Workspace) checkFork(ctx context.Context, g git.Client) (err error) {
	c := w.checkout
	fork := c.Head
	if c.Head != c.BaseCommit {
		if fork, _, err = g.Ask(ctx, "merge-base", c.Head, c.BaseCommit); err != nil || fork == "" {
			return err
		}
	}
	kept, err := g.Ancestor(ctx, fork, "HEAD")
	if err == nil && !kept {
		return ticket.Refuse("Your history lacks commit %.12s of %s, and only your own commits may be rewritten. If the change is for another branch, report that as your base. Otherwise keep your files with `git reset --soft %s`, then check what is staged, and commit it.", fork, c.Base, c.Head)
	}
	return err
}
