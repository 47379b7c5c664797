package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Object is one object as cat-file streams it.
type Object struct {
	// Index is the position of its name in the request.
	Index      int
	Hash, Kind string
	Size       int64
	Content    io.Reader
}

// EachObject streams the named objects to visit, which needn't read them whole.
// A name that leads nowhere is skipped. Links within a tree are followed.
func (g Client) EachObject(ctx context.Context, names []string, visit func(Object) error) error {
	if len(names) == 0 {
		return nil
	}
	pr, pw := io.Pipe()
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		pw.CloseWithError(g.ReadingLines(names...).Stream(ctx, pw, "cat-file", "--batch", "--buffer", "--follow-symlinks"))
	}()
	defer func() { pr.Close(); <-finished }()

	in := bufio.NewReader(pr)
	for i := range names {
		header, err := in.ReadString('\n')
		if err != nil {
			return err
		}
		fields := strings.Fields(header)
		if len(fields) < 2 {
			return fmt.Errorf("git cat-file: unexpected line %q", header)
		}
		size, err := strconv.ParseInt(fields[len(fields)-1], 10, 64)
		if err != nil {
			continue // "missing"
		}
		content := io.LimitReader(in, size)
		if len(fields) == 3 { // otherwise a link that leads out of the tree
			if err := visit(Object{Index: i, Hash: fields[0], Kind: fields[1], Size: size, Content: content}); err != nil {
				return err
			}
		}
		if _, err := io.Copy(io.Discard, io.MultiReader(content, io.LimitReader(in, 1))); err != nil {
			return err
		}
	}
	_, err := io.Copy(io.Discard, in)
	return err
}

// Commit is a parsed commit object.
type Commit struct {
	Hash    string
	Parents []string
	// Author and Committer are addresses.
	Author, Committer string
	// Headers are all of them, each with its continuation lines.
	Headers []string
	Message string
}

// Limits on the commits of one branch, far above real use.
const (
	maxCommits    = 5000
	maxCommitSize = 1 << 20
	maxHistory    = 64 << 20
)

// ErrLongHistory is returned past those limits.
var ErrLongHistory = errors.New("the branch has more than 5000 commits, or a commit message above 1 MiB")

// Commits returns those that head reaches and none of not does, children first.
func (g Client) Commits(ctx context.Context, head string, not ...string) ([]Commit, error) {
	out, err := g.ReadingLines(Range([]string{head}, not)...).Run(ctx, "rev-list", "--topo-order", "--max-count="+strconv.Itoa(maxCommits+1), "--stdin")
	if err != nil {
		return nil, err
	}
	hashes := strings.Fields(out)
	if len(hashes) > maxCommits {
		return nil, ErrLongHistory
	}
	var list []Commit
	var total int64
	err = g.EachObject(ctx, hashes, func(o Object) error {
		total += o.Size
		if o.Size > maxCommitSize || total > maxHistory {
			return ErrLongHistory
		}
		raw, err := io.ReadAll(o.Content)
		list = append(list, parseCommit(o.Hash, string(raw)))
		return err
	})
	return list, err
}

// Range spells, for an option --stdin, what heads reach and none of not does.
func Range(heads, not []string) []string {
	lines := slices.Clone(heads)
	for _, hash := range not {
		lines = append(lines, "^"+hash)
	}
	return lines
}

func parseCommit(hash, raw string) Commit {
	top, message, _ := strings.Cut(raw, "\n\n")
	c := Commit{Hash: hash, Message: message}
	top = strings.ReplaceAll(top, "\n ", "\x00") // no header holds a NUL
	for header := range strings.SplitSeq(top, "\n") {
		c.Headers = append(c.Headers, strings.ReplaceAll(header, "\x00", "\n "))
		switch name, value, _ := strings.Cut(header, " "); name {
		case "parent":
			c.Parents = append(c.Parents, value)
		case "author":
			_, value, _ = strings.Cut(value, "<")
			c.Author, _, _ = strings.Cut(value, ">")
		case "committer":
			_, value, _ = strings.Cut(value, "<")
			c.Committer, _, _ = strings.Cut(value, ">")
		}
	}
	return c
}

// Merge returns the tree that merging two commits gives, with markers in it
// unless the merge is clean.
func (g Client) Merge(ctx context.Context, ours, theirs string) (tree string, clean bool, err error) {
	out, clean, err := g.Ask(ctx, "merge-tree", "--write-tree", "--no-messages", "--allow-unrelated-histories", ours, theirs)
	tree, _, _ = strings.Cut(out, "\n")
	if err == nil && !IsHash(tree) {
		err = fmt.Errorf("git merge-tree: can't merge %s and %s", ours, theirs)
	}
	return tree, clean, err
}

// Ancestor reports whether head reaches commit.
func (g Client) Ancestor(ctx context.Context, commit, head string) (bool, error) {
	if commit == head {
		return true, nil
	}
	_, yes, err := g.Ask(ctx, "merge-base", "--is-ancestor", commit, head)
	return yes, err
}

// Present returns those of the named objects that are here, as hashes.
func (g Client) Present(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	out, err := g.ReadingLines(names...).Run(ctx, "cat-file", "--buffer", "--batch-check=%(objectname)")
	found := slices.DeleteFunc(strings.Split(out, "\n"), func(line string) bool { return !IsHash(line) })
	slices.Sort(found)
	return slices.Compact(found), err
}

// Gitlink returns the commit that a tree has at a path, if that is a submodule.
func (g Client) Gitlink(ctx context.Context, tree, at string) (string, error) {
	out, err := g.WithEnv("GIT_LITERAL_PATHSPECS=1").Run(ctx, "ls-tree", "-z", tree, "--", at)
	if rest, ok := strings.CutPrefix(out, "160000 commit "); ok {
		commit, _, _ := strings.Cut(rest, "\t")
		return commit, err
	}
	return "", err
}

// Newest returns the newest commit of a range, or nothing. Revisions that don't
// exist are passed over. options are further arguments of rev-list.
func (g Client) Newest(ctx context.Context, revisions []string, options ...string) (string, error) {
	args := []string{"rev-list", "--max-count=1", "--topo-order", "--ignore-missing", "--stdin"}
	return g.ReadingLines(revisions...).Run(ctx, slices.Concat(args, options, []string{"--"})...)
}

// Status returns the lines of git's short status.
func (g Client) Status(ctx context.Context, untracked string) ([]string, error) {
	out, err := g.Run(ctx, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", "--untracked-files="+untracked)
	return SplitZ(out), err
}
