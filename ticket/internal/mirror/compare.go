package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

// Ancestor implements [ticket.Mirror]. A commit is its own ancestor.
func (m *Mirror) Ancestor(ctx context.Context, repository, commit, head string) (yes bool, err error) {
	defer git.Annotate(&err, "compare commits of", repository)
	r, err := m.existing(repository, commit, head)
	if err != nil {
		return false, err
	}
	return r.Git.Ancestor(ctx, commit, head)
}

// Change implements [ticket.Mirror]. A file with no changed lines, such as a
// binary or renamed one, counts as one line. The Patch is cut at a line's end,
// and with a limit of zero it is not made.
func (m *Mirror) Change(ctx context.Context, repository, base, head string, limit int) (c ticket.Change, err error) {
	defer git.Annotate(&err, "compare commits of", repository)
	r, err := m.existing(repository, base, head)
	if err != nil {
		return c, err
	}
	diff := []string{"diff", "--find-renames", "--no-ext-diff", "--no-textconv", base + "..." + head}
	stat, err := r.Git.Run(ctx, append(diff, "--numstat")...)
	if err != nil {
		return c, err
	}
	for line := range strings.Lines(stat) {
		var added, deleted int
		_, _ = fmt.Sscan(line, &added, &deleted) // a binary file has dashes
		c.Files++
		c.Lines += max(added+deleted, 1)
	}
	if c.Files == 0 || limit <= 0 {
		c.Cut = c.Files > 0
		return c, nil
	}
	c.Patch, err = r.Git.RunLimited(ctx, limit, diff...)
	if errors.Is(err, disk.ErrTooLarge) {
		c.Patch = c.Patch[:strings.LastIndexByte(c.Patch, '\n')+1]
		c.Cut, err = true, nil
	}
	c.Patch = strings.ToValidUTF8(c.Patch, "\uFFFD")
	return c, err
}

// Patch implements [ticket.Mirror]. A change that wouldn't survive as text is
// written in git's binary form.
func (m *Mirror) Patch(ctx context.Context, repository, base, head string, limit int) (patch string, err error) {
	defer git.Annotate(&err, "make a patch of", repository)
	r, err := m.existing(repository, base, head)
	if err != nil {
		return "", err
	}
	diff := func(g git.Client) (string, error) {
		out, err := g.RunLimited(ctx, limit, "diff", "--binary", "--find-renames", "--no-ext-diff", "--no-textconv", base+"..."+head)
		if errors.Is(err, disk.ErrTooLarge) {
			return "", nil
		}
		return out, err
	}
	if patch, err = diff(r.Git); err != nil || utf8.ValidString(patch) && !strings.Contains(patch, "\r") {
		return patch, err
	}
	s, err := r.newScratch()
	if err != nil {
		return "", err
	}
	defer s.discard()
	attributes := filepath.Join(s.dir, "attributes")
	if err := os.WriteFile(attributes, []byte("* -diff\n"), 0o600); err != nil {
		return "", err
	}
	return diff(r.Git.With("core.attributesFile", attributes))
}

// Contains implements [ticket.Mirror]: it is true when applying the change to
// other alters nothing. Where other also edits the lines next to the change,
// git can't tell, and the answer is false unless other descends from head. An
// empty change is never contained.
func (m *Mirror) Contains(ctx context.Context, repository, base, head, other string) (yes bool, err error) {
	defer git.Annotate(&err, "compare commits of", repository)
	r, err := m.existing(repository, base, head, other)
	if err != nil {
		return false, err
	}
	return m.contained.get([4]string{repository, base, head, other}, func() (bool, error) {
		s, err := r.newScratch()
		if err != nil {
			return false, err
		}
		defer s.discard()
		return contains(ctx, s.git.With("user.name", "superagent").With("user.email", "superagent@localhost"), base, head, other)
	})
}

func contains(ctx context.Context, g git.Client, base, head, other string) (bool, error) {
	fork, related, err := g.Ask(ctx, "merge-base", base, head)
	if err != nil || !related {
		return false, err
	}
	if _, empty, err := g.Ask(ctx, "diff-tree", "--quiet", "-r", fork, head); err != nil || empty {
		return false, err
	}
	// Bring other up to the fork, or merely being old would look like undoing.
	theirs, _, err := g.Merge(ctx, other, fork)
	if err != nil {
		return false, err
	}
	// As a child of the fork alone, it has that as its merge base with head.
	flat, err := g.Run(ctx, "commit-tree", "-p", fork, "-m", "other", theirs)
	if err != nil {
		return false, err
	}
	merged, clean, err := g.Merge(ctx, flat, head)
	if err != nil || clean {
		return err == nil && merged == theirs, err
	}
	return g.Ancestor(ctx, head, other)
}
