package workspace

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// object is one object as cat-file streams it.
type object struct {
	// index is the position of its name in the request.
	index      int
	hash, kind string
	size       int64
	content    io.Reader
}

// eachObject streams the named objects to visit, which needn't read them whole.
// A name that leads nowhere is skipped. Links within a tree are followed.
func (g git) eachObject(ctx context.Context, names []string, visit func(object) error) error {
	if len(names) == 0 {
		return nil
	}
	pr, pw := io.Pipe()
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		pw.CloseWithError(g.readingLines(names...).stream(ctx, pw, "cat-file", "--batch", "--buffer", "--follow-symlinks"))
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
			if err := visit(object{index: i, hash: fields[0], kind: fields[1], size: size, content: content}); err != nil {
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

// commit is a parsed commit object.
type commit struct {
	hash    string
	parents []string
	// author is the author's address.
	author string
	// headers are all of them, each with its continuation lines.
	headers []string
	message string
}

// Limits on the commits of one branch, far above real use.
const (
	maxCommits    = 5000
	maxCommitSize = 1 << 20
	maxHistory    = 64 << 20
)

var errLongHistory = errors.New("the branch has more than 5000 commits, or a commit message above 1 MiB")

// commits returns those that head reaches and none of not does, children first.
func (g git) commits(ctx context.Context, head string, not ...string) ([]commit, error) {
	out, err := g.readingLines(revisions(head, not)...).run(ctx, "rev-list", "--topo-order", "--max-count="+strconv.Itoa(maxCommits+1), "--stdin")
	if err != nil {
		return nil, err
	}
	hashes := strings.Fields(out)
	if len(hashes) > maxCommits {
		return nil, errLongHistory
	}
	var list []commit
	var total int64
	err = g.eachObject(ctx, hashes, func(o object) error {
		if total += o.size; o.size > maxCommitSize || total > maxHistory {
			return errLongHistory
		}
		raw, err := io.ReadAll(o.content)
		list = append(list, parseCommit(o.hash, string(raw)))
		return err
	})
	return list, err
}

// revisions spells a range for an option --stdin.
func revisions(head string, not []string) []string {
	lines := []string{head}
	for _, hash := range not {
		lines = append(lines, "^"+hash)
	}
	return lines
}

func parseCommit(hash, raw string) commit {
	top, message, _ := strings.Cut(raw, "\n\n")
	c := commit{hash: hash, message: message}
	top = strings.ReplaceAll(top, "\n ", "\x00") // no header holds a NUL
	for header := range strings.SplitSeq(top, "\n") {
		c.headers = append(c.headers, strings.ReplaceAll(header, "\x00", "\n "))
		switch name, value, _ := strings.Cut(header, " "); name {
		case "parent":
			c.parents = append(c.parents, value)
		case "author":
			_, value, _ = strings.Cut(value, "<")
			c.author, _, _ = strings.Cut(value, ">")
		}
	}
	return c
}

// merge returns the tree that merging two commits gives, with markers in it
// unless the merge is clean.
func (g git) merge(ctx context.Context, ours, theirs string) (tree string, clean bool, err error) {
	out, clean, err := g.ask(ctx, "merge-tree", "--write-tree", "--no-messages", "--allow-unrelated-histories", ours, theirs)
	tree, _, _ = strings.Cut(out, "\n")
	if err == nil && !hashPattern.MatchString(tree) {
		err = fmt.Errorf("git merge-tree: can't merge %s and %s", ours, theirs)
	}
	return tree, clean, err
}
