package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
	"github.com/superagent/superagent/ticket/internal/mirror"
)

// Host returns the Host that the worker must use. It is the one given to Open,
// with these additions:
//
//   - A Ready report is refused while something is uncommitted, a merge or
//     rebase is half done, the directory lacks the branch's Head, the work is
//     not at HEAD, a commit of the base was rewritten, or a commit holds what
//     set-up left. Otherwise it carries a bundle of the new commits, if there are any.
//   - An Update merges the base branch, and describes the result.
//   - Wait brings the directory in step with the next Assignment.
//   - The attachments of Inputs are saved in the temporary folder.
func (w *Workspace) Host() ticket.Host { return host{w.host, w} }

type host struct {
	ticket.Host
	w *Workspace
}

func (h host) Report(ctx context.Context, r ticket.Report) error {
	r.Bundle = ""
	h.w.manager.keepRoom(context.WithoutCancel(ctx)) // its last command may have been quicker than the watch
	if cause := h.w.interruption.Load(); cause != nil {
		return *cause
	}
	if r.Status != ticket.Ready || h.w.layout.Mirror == "" {
		return h.Host.Report(ctx, r)
	}
	h.w.mu.Lock()
	defer h.w.mu.Unlock()
	defer os.Remove(h.w.file(bundleFile))
	var err error
	if r.Bundle, err = h.w.bundle(ctx, r.Base); err != nil {
		err = asRefusal(err)
		git.Annotate(&err, "bundle the work of ticket", h.w.layout.Ticket)
		return err
	}
	return h.Host.Report(ctx, r)
}

// bundle returns the path of a bundle of the new commits, or none without any.
// base is the Report's.
func (w *Workspace) bundle(ctx context.Context, base string) (string, error) {
	c := w.checkout
	g, err := w.repairedGit(ctx)
	if err != nil {
		return "", err
	}
	if err := w.checkClean(ctx, g, "normal"); err != nil {
		return "", err
	}
	if _, err := w.moveToHead(ctx, g); err != nil {
		return "", err
	}
	if err := w.returnToBranch(ctx, g); err != nil {
		return "", err
	}
	if err := w.checkSubmodules(ctx); err != nil {
		return "", err
	}
	other, err := w.otherBase(ctx, g, base)
	if err != nil {
		return "", err
	}
	span := git.Range([]string{"HEAD"}, []string{c.Head, c.BaseCommit, cmp.Or(other, c.BaseCommit)})
	newest, err := g.Newest(ctx, span)
	if err != nil || newest == c.From {
		return "", err
	} else if newest == "" {
		return "", w.checkNothingLeft(ctx, g)
	}
	if other == "" {
		err = w.checkFork(ctx, g)
	} else {
		err = w.checkBelongs(ctx, g, base, other)
	}
	if err != nil {
		return "", err
	}
	if err := w.checkLeftovers(ctx, g, span); err != nil {
		return "", err
	}
	if err := w.checkNested(ctx); err != nil {
		return "", err
	}
	f, err := os.OpenFile(w.file(bundleFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	limit := w.manager.config.MaxBundle
	err = g.Stream(ctx, &disk.LimitedWriter{W: f, Left: limit}, slices.Concat([]string{"bundle", "create", "--quiet", "-"}, span, []string{"--"})...)
	if errors.Is(err, disk.ErrTooLarge) {
		err = mirror.RefuseSize(limit)
	}
	return f.Name(), cmp.Or(err, f.Close())
}

func (h host) Do(ctx context.Context, a ticket.Action) (string, error) {
	if a.Update == nil {
		return h.Host.Do(ctx, a)
	}
	if h.w.layout.Mirror == "" {
		return "", ticket.Refuse("This ticket has no repository.")
	}
	h.w.mu.Lock()
	defer h.w.mu.Unlock()
	g, err := h.w.repairedGit(ctx)
	if err == nil {
		err = h.w.checkClean(ctx, g, "no")
	}
	if err != nil {
		return "", asRefusal(err)
	}
	base, err := h.Host.Do(ctx, a)
	if err != nil {
		return "", err
	}
	result, err := h.w.mergeBase(ctx, g, strings.TrimSpace(base))
	if err != nil {
		return "", asRefusal(err)
	}
	missing, err := h.w.addSupplies(ctx)
	return strings.TrimSpace(result + "\n\n" + missing), err
}

func (w *Workspace) mergeBase(ctx context.Context, g git.Client, base string) (string, error) {
	c := w.checkout
	if err := git.CheckHashes(base); err != nil {
		return "", fmt.Errorf("update from %s: %w", c.Base, err)
	}
	if err := g.Do(ctx, "update-ref", git.Origin+c.Base, base); err != nil {
		return "", err
	}
	c.BaseCommit = base
	if merged, err := g.Ancestor(ctx, base, "HEAD"); err != nil {
		return "", err
	} else if merged {
		return fmt.Sprintf("Your branch already has all of %s (%.12s).", c.Base, base), nil
	}
	failure := g.Do(ctx, "merge", "--quiet", "--ff", "--no-edit", "--no-log", "-m", "Merge branch '"+c.Base+"' into "+c.Branch, base)
	if failure == nil {
		stat, err := g.Run(ctx, "diff-tree", "-r", "--shortstat", "ORIG_HEAD", "HEAD", "--")
		return fmt.Sprintf("Merged %s (%.12s): %s. Check that your work still holds.", c.Base, base, cmp.Or(strings.TrimSpace(stat), "no file changed")), err
	}
	paths, err := conflicts(ctx, g)
	if err != nil || len(paths) == 0 {
		return "", cmp.Or(err, failure)
	}
	return fmt.Sprintf("Merging %s (%.12s) stopped at conflicts. Resolve them, `git add` the files, then `git commit --no-edit`.%s", c.Base, base, list(paths)), nil
}

func (h host) Wait(ctx context.Context) (ticket.Assignment, error) {
	a, err := h.Host.Wait(ctx)
	a.Place = h.w.place
	a = h.w.withAttachments(ctx, a)
	if err != nil || a.Checkout == nil || h.w.layout.Mirror == "" {
		return a, err
	}
	return a, h.w.update(ctx, a.Checkout)
}
