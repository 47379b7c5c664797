package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/git"
)

// update brings a used directory in step with c. Where that takes the worker's
// help, it is told; only the host's own failures are errors.
func (w *Workspace) update(ctx context.Context, c *ticket.Checkout) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.setCheckout(c); err != nil {
		return err
	}
	notice, err := w.repairAndMove(ctx)
	if refusal, ok := errors.AsType[ticket.Refusal](asRefusal(err)); ok {
		notice, err = string(refusal), nil
	}
	if err == nil {
		var missing string
		missing, err = w.addSupplies(ctx)
		notice = strings.TrimSpace(notice + "\n\n" + missing)
	}
	if err = cmp.Or(err, w.save()); err != nil {
		return fmt.Errorf("update the directory of ticket %s: %w", w.layout.Ticket, err)
	}
	if notice == "" {
		return nil
	}
	return w.host.Notify(ctx, notice)
}

// asRefusal turns git's complaint about the worker's repository into a Refusal.
func asRefusal(err error) error {
	if git.Failed(err) {
		return ticket.Refuse("Git failed in your directory. Put that right first.\n%v", err)
	}
	return err
}

func (w *Workspace) repairAndMove(ctx context.Context) (notice string, err error) {
	c := w.checkout
	if w.lacks(".git/objects") {
		head := c.Head
		if w.state.Head != "" && w.state.Head != c.Head { // the files are from before the move
			head = cmp.Or(w.state.Stuck, c.From)
		}
		if _, err := w.clone(ctx, "--mixed", head); err != nil {
			return "", err
		}
		notice = "Your directory's .git was missing, so it was made anew from your branch as the host has it. Your files were left alone: check `git status`.\n\n"
	}
	anew := w.lacks(alternatesFile)         // as after git init
	if anew || w.state.Mirror != c.Mirror { // the state directory was moved
		if err := w.inWork(func(root *os.Root) error { return git.Borrow(root, ".git", c.Mirror) }); err != nil {
			return "", err
		}
		w.state.Mirror = c.Mirror
	}
	if err := w.inWork(func(root *os.Root) error { return git.Show(root, c.Mirror, c.Base) }); err != nil { // the work can go on
		w.manager.config.Logger.Warn("update the branches and tags", "ticket", w.layout.Ticket, "error", err)
	}
	g, err := w.git(ctx)
	if err != nil {
		return "", err
	}
	if anew || w.state.Agent != c.Agent {
		for _, s := range identity(c.Agent) {
			if err := g.Do(ctx, "config", "--replace-all", s.Key, s.Value); err != nil {
				return "", err
			}
		}
		w.state.Agent = c.Agent
	}
	if err := g.Do(ctx, "update-ref", git.Origin+c.Base, c.BaseCommit); err != nil {
		return "", err
	}
	moved, err := w.moveToHead(ctx, g)
	return strings.TrimSpace(notice + moved), err
}

// repairedGit is git for the middle of a turn, in which the worker may have
// deleted the repository. What the worker must then know is a Refusal.
func (w *Workspace) repairedGit(ctx context.Context) (git.Client, error) {
	if w.lacks(alternatesFile) {
		notice, err := w.repairAndMove(ctx)
		if err = cmp.Or(err, w.save()); err != nil {
			return git.Client{}, err
		} else if notice != "" {
			return git.Client{}, ticket.Refusal(notice)
		}
	}
	return w.git(ctx)
}

// moveToHead puts the worker's commits on the Checkout's branch and Head. If it can't,
// it leaves the work as it was, and returns a Refusal that says what to do.
func (w *Workspace) moveToHead(ctx context.Context, g git.Client) (notice string, err error) {
	c, old := w.checkout, w.state
	h := history{git: g}
	// Someone took commits off the branch, and the directory still has them.
	rewound := c.From != "" && c.From != c.Head && h.reaches(ctx, "HEAD", c.From) && h.reaches(ctx, c.From, c.Head)
	if old.Branch == c.Branch && old.Head == c.Head && !rewound {
		return "", nil // what the worker has made of its history since is for the host to judge
	}
	renamed := old.Branch != c.Branch && old.Branch != ""
	from := c.From
	// An earlier move may have replaced From, or added a person's commits to it.
	if last := cmp.Or(old.Stuck, old.Head); last != "" && h.reaches(ctx, "HEAD", last) && (!h.reaches(ctx, "HEAD", from) || !h.reaches(ctx, from, last)) {
		from = last
	}
	// A new branch also sheds the old one's commits.
	move := rewound || !h.reaches(ctx, "HEAD", c.Head) || renamed && h.reaches(ctx, "HEAD", from) && !h.reaches(ctx, c.Head, from)
	if h.err != nil {
		return "", h.err
	}
	if move {
		w.state.Stuck = from
	}
	if op := w.operation(); op != "" {
		if !move && !renamed {
			return "", nil // looked at again once it is finished
		}
		return "", ticket.Refuse("Your branch has moved to %.12s while a git %s is in progress. Finish or abort that. Then, unless `git log` shows that commit, %s", c.Head, op, moveAdvice(c.Head, from))
	}
	if renamed {
		if err := g.Do(ctx, "checkout", "--quiet", "-B", c.Branch); err != nil {
			return "", err
		}
	}
	if move {
		if notice, err = w.moveCommits(ctx, g, from); err != nil {
			return "", err
		}
	}
	w.state.Branch, w.state.Head, w.state.Stuck = c.Branch, c.Head, ""
	if renamed { // its commits are in the mirror, or have just been carried over
		err = g.Do(ctx, "update-ref", "-d", git.Heads+old.Branch)
	}
	return notice, cmp.Or(err, w.save())
}

func moveAdvice(head, from string) string {
	return fmt.Sprintf("commit your work, run `git rebase --rebase-merges --onto %s %s`, resolve each conflict without losing other people's changes, and `git rebase --continue`.", head, from)
}

// moveCommits moves the commits after from onto Head, with any uncommitted work.
func (w *Workspace) moveCommits(ctx context.Context, g git.Client, from string) (notice string, err error) {
	head := w.checkout.Head
	failure := g.Do(ctx, "rebase", "--quiet", "--autostash", "--no-autosquash", "--rebase-merges", "--empty=drop", "--onto", head, from)
	if failure != nil && !git.Failed(failure) {
		return "", failure
	}
	paths, err := conflicts(ctx, g)
	if err != nil {
		return "", err
	}
	if failure == nil {
		if len(paths) > 0 {
			notice = fmt.Sprintf("Your branch has moved to %.12s, and your uncommitted changes conflict with it. Resolve the markers, `git add` the files, then `git stash drop` the copy that was kept.%s", head, list(paths))
		}
		return notice, nil
	}
	if w.operation() == "rebase" {
		if err := g.Do(ctx, "rebase", "--abort"); err != nil {
			return "", err
		}
	}
	return "", ticket.Refuse("Your branch has moved to %.12s, and your work couldn't be moved onto it. Nothing was changed. To go on, %s What stood in the way:%s",
		head, moveAdvice(head, from), cmp.Or(list(paths), "\n"+failure.Error()))
}

// history answers questions of ancestry, and keeps the first error.
type history struct {
	git git.Client
	err error
}

func (h *history) reaches(ctx context.Context, head, commit string) (yes bool) {
	if h.err == nil {
		yes, h.err = h.git.Ancestor(ctx, commit, head)
	}
	return yes
}
