package mirror

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/markdown"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/git"
)

const (
	workflowsDir = ".github/workflows"
	// maxRead is how much of a workflow file is looked at.
	maxRead = 256 << 10
)

var readyTrigger = regexp.MustCompile(`(?m)^[^#\n]*\bready_for_review\b`)

// Snapshot implements [ticket.Mirror]. For "HEAD" or a commit that it has read
// before, it starts no process.
func (m *Mirror) Snapshot(ctx context.Context, repository, revision string) (s ticket.Snapshot, err error) {
	defer git.Annotate(&err, "read "+revision+" of", repository)
	r, err := m.existing(repository)
	if err != nil {
		return s, err
	}
	var branch, hash string
	switch {
	case git.IsHash(revision):
		hash = revision
	case revision == "HEAD":
		r.mu.Lock()
		branch, hash = r.branch, r.tip
		r.mu.Unlock()
		if hash == "" {
			branch, err = r.headBranch()
		}
	case !strings.HasPrefix(revision, "refs/") || git.CheckRefs(revision) != nil:
		err = fmt.Errorf("not a commit, a full ref or HEAD: %w", fs.ErrNotExist)
	case strings.HasPrefix(revision, git.Heads):
		branch = revision[len(git.Heads):]
	}
	if err == nil && hash == "" {
		hash, err = r.resolve(ctx, revision)
	}
	if err != nil {
		return s, err
	}
	s, err = m.snapshots.get([2]string{repository, hash}, func() (ticket.Snapshot, error) { return r.snapshot(ctx, hash) })
	s.Branch = branch
	if !m.config.AllowWorkflows {
		s.Protected = slices.Clone(protectedExamples)
	}
	return s, err
}

// resolve returns the commit that a ref or hash names, or fs.ErrNotExist.
func (r *Repo) resolve(ctx context.Context, revision string) (string, error) {
	hash, found, err := r.Git.Ask(ctx, "rev-parse", "--quiet", "--verify", revision+"^{commit}")
	if err == nil && !found {
		err = fs.ErrNotExist
	}
	return hash, err
}

func (r *Repo) snapshot(ctx context.Context, hash string) (ticket.Snapshot, error) {
	s := ticket.Snapshot{Commit: hash, Path: r.Path}
	tree, found, err := r.Git.Ask(ctx, "rev-parse", "--quiet", "--verify", hash+"^{commit}^{tree}")
	if err != nil {
		return s, err
	} else if !found {
		return s, fs.ErrNotExist
	}
	s.Tree = tree
	if s.Guidance, err = r.guidance(ctx, tree); err != nil {
		return s, err
	}
	// Gitea runs GitHub's workflows as well as its own.
	out, err := r.Git.Run(ctx, append([]string{"ls-tree", "-z", "--name-only", tree}, dialect.Gitea().CI...)...)
	if err != nil {
		return s, err
	}
	var names []string
	for _, name := range git.SplitZ(out) {
		ext := strings.ToLower(path.Ext(name))
		if (ext == ".yml" || ext == ".yaml") && !strings.ContainsAny(name, "\r\n") {
			s.Workflows = true
			names = append(names, tree+":"+name)
		}
	}
	err = r.Git.EachObject(ctx, names, func(o git.Object) error {
		content, err := io.ReadAll(io.LimitReader(o.Content, maxRead))
		if o.Kind == "blob" && readyTrigger.Match(content) {
			s.OnReady = true
		}
		return err
	})
	return s, err
}

var (
	htmlComment    = regexp.MustCompile(`(?s)<!--.*?(-->|$)`)
	markdownParser = markdown.Bounded(goldmark.DefaultParser())
)

// shown returns Markdown without what a rendered page hides: invisible
// characters, and comments outside code. In a text too tangled to parse, nothing
// counts as code.
func shown(text []byte) string {
	src := []byte(source.Visible(string(text)))
	if !bytes.Contains(src, []byte("<!--")) {
		return string(bytes.TrimSpace(src))
	}
	root, err := markdownParser.Parse(src)
	if err != nil {
		return string(bytes.TrimSpace(htmlComment.ReplaceAll(src, nil)))
	}
	var out bytes.Buffer
	at := 0
	strip := func(start, stop int) {
		if start >= at {
			out.Write(src[at:start])
			out.Write(htmlComment.ReplaceAll(src[start:stop], nil))
			at = stop
		}
	}
	// The walker never fails.
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		switch n := n.(type) {
		case *ast.RawHTML:
			if entering && n.Segments.Len() > 0 {
				strip(n.Segments.At(0).Start, n.Segments.At(n.Segments.Len()-1).Stop)
			}
		case *ast.HTMLBlock:
			if lines := n.Lines(); entering && lines.Len() > 0 {
				strip(lines.At(0).Start, max(lines.At(lines.Len()-1).Stop, n.ClosureLine.Stop))
			}
		}
		return ast.WalkContinue, nil
	})
	out.Write(src[at:])
	return strings.TrimSpace(out.String())
}
