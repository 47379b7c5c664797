package mirror

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

// rewriteAdvice ends refusals that a further commit can't cure.
const rewriteAdvice = "Every commit is checked, so rewrite the commits that you haven't handed over yet; a further commit is not enough."

// Import implements [ticket.Mirror]. The bundle is unpacked in quarantine, and
// only what its HEAD reaches is moved into the mirror, with the Git LFS objects
// that it names in the workspace that made it.
func (m *Mirror) Import(ctx context.Context, repository string, i ticket.Import) (head string, err error) {
	defer git.Annotate(&err, "import a bundle into", repository)
	known := slices.DeleteFunc(slices.Clone(i.Known), func(s string) bool { return s == "" })
	r, err := m.existing(repository, known...)
	if err != nil {
		return "", err
	}
	s, err := r.newScratch()
	if err != nil {
		return "", err
	}
	defer s.discard()
	if head, err = m.unpack(ctx, s.git, i.Bundle); err != nil {
		return "", err
	}
	in := inspection{scratch: s, config: m.config, head: head, known: known, dialect: dialect.Join(dialect.Known(), i.Dialect)}
	if err := in.checkCommits(ctx, i); err != nil {
		return "", err
	}
	if err := in.checkOrigin(ctx, i.Former); err != nil {
		return "", err
	}
	if err := in.newContentCheck(i).importLFS(ctx, r, filepath.Join(filepath.Dir(i.Bundle), WorkDir)); err != nil {
		return "", err
	}
	err = r.Write(ctx, func() error {
		pack := filepath.Join(r.Path, "objects", "pack", "pack")
		err := s.git.ReadingLines(in.span()...).Do(ctx, "pack-objects", "--quiet", "--revs", "--local", "--non-empty", "--delta-base-offset", pack)
		if err != nil {
			return err
		}
		return r.setTicketRef(ctx, i.Ticket, "imported", head)
	})
	if err != nil {
		return "", err
	}
	return head, nil
}

// RefuseSize tells a worker that its commits are over a limit.
func RefuseSize(limit int64) error {
	return ticket.Refuse("Your commits take more than the limit of %d bytes. Leave out build output and large files. %s", limit, rewriteAdvice)
}

// unpack checks the bundle's objects into g, and returns its HEAD.
func (m *Mirror) unpack(ctx context.Context, g git.Client, path string) (string, error) {
	notFile := ticket.Refuse("The bundle is not a regular file.")
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return "", notFile
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", notFile
	case info.Size() > m.config.MaxBundle:
		return "", RefuseSize(m.config.MaxBundle)
	}
	in := bufio.NewReaderSize(io.LimitReader(f, info.Size()), 64<<10)
	head := bundleHead(in)
	if head == "" {
		return "", ticket.Refuse("The file is not a git bundle with a HEAD.")
	}
	err = g.Reading(in).Do(ctx, "index-pack", "--stdin", "--strict", "--fix-thin")
	if git.Failed(err) && !strings.Contains(err.Error(), "No space left") {
		return "", ticket.Refuse("Your commits fail git's checks: %v", err)
	} else if err != nil {
		return "", err
	}
	kind, err := g.ReadingLines(head).Run(ctx, "cat-file", "--batch-check=%(objecttype)")
	if err == nil && kind != "commit" {
		err = ticket.Refuse("The bundle's HEAD is not a commit that it holds.")
	}
	return head, err
}

// bundleHead reads a bundle up to its pack, and returns the hash of its HEAD,
// or nothing. Prerequisites are left to index-pack, which follows every link.
func bundleHead(in *bufio.Reader) (head string) {
	if line, _ := in.ReadSlice('\n'); string(line) != "# v2 git bundle\n" && string(line) != "# v3 git bundle\n" {
		return ""
	}
	for {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return ""
		}
		if len(line) == 1 {
			return head
		}
		if hash, ok := bytes.CutSuffix(line, []byte(" HEAD\n")); ok && git.IsHash(string(hash)) {
			head = string(hash)
		}
	}
}

// inspection applies the host's rules to what head reaches and known doesn't.
type inspection struct {
	scratch
	config  Config
	head    string
	known   []string
	dialect dialect.Dialect
}

func (in inspection) span() []string { return git.Range([]string{in.head}, in.known) }

func (in inspection) checkCommits(ctx context.Context, i ticket.Import) error {
	commits, err := in.git.Commits(ctx, in.head, in.known...)
	if err == nil && len(commits) > 0 {
		err = in.check(ctx, commits, i)
	}
	if errors.Is(err, git.ErrLongHistory) || errors.Is(err, disk.ErrTooLarge) {
		return ticket.Refuse("Your commits are too large to check: %v.", err)
	}
	return err
}

func (in inspection) check(ctx context.Context, commits []git.Commit, i ticket.Import) error {
	if len(in.known) > 0 && !rooted(commits) {
		return ticket.Refuse("Your commits share no history with the repository. Redo them on top of your branch.")
	}
	content := in.newContentCheck(i)
	if err := content.checkObjects(ctx); err != nil {
		return err
	}
	paths, err := in.changedPaths(ctx, commits)
	if err != nil {
		return err
	}
	if err := content.checkPaths(ctx, paths); err != nil {
		return err
	}
	for _, path := range paths {
		if !in.config.AllowWorkflows && (protected(path) || in.dialect.Configures(path)) {
			return ticket.Refuse("You may not change CI configuration or CODEOWNERS, and a commit changes %q. %s "+
				"If the request needs that change, say that the operator must set workers.allow_workflows.", source.Clip(path, 200), rewriteAdvice)
		}
	}
	if i.CheckMessage == nil {
		return nil
	}
	for _, c := range commits {
		if err := i.CheckMessage(c.Message); err != nil {
			return ticket.Refuse("The message of commit %.12s is refused: %v", c.Hash, err)
		}
	}
	return nil
}

// rooted reports whether one of commits has a parent that is not among them.
func rooted(commits []git.Commit) bool {
	own := map[string]bool{}
	for _, c := range slices.Backward(commits) {
		if slices.ContainsFunc(c.Parents, func(parent string) bool { return !own[parent] }) {
			return true
		}
		own[c.Hash] = true
	}
	return false
}

// changedPaths lists what each commit changes. A merge answers for how it
// differs from git's own result, so neither for what it brings in, nor can it
// quietly undo one side.
func (in inspection) changedPaths(ctx context.Context, commits []git.Commit) ([]string, error) {
	diff := []string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", "--no-commit-id"}
	var paths, plain []string
	for _, c := range commits {
		if len(c.Parents) != 2 {
			plain = append(plain, c.Hash)
			continue
		}
		tree, _, err := in.git.Merge(ctx, c.Parents[0], c.Parents[1])
		if err != nil {
			return nil, err
		}
		out, err := in.git.Run(ctx, append(diff, tree, c.Hash)...)
		if err != nil {
			return nil, err
		}
		paths = append(paths, git.SplitZ(out)...)
	}
	out, err := in.git.ReadingLines(plain...).Run(ctx, append(diff, "--root", "-m", "--stdin")...)
	return append(paths, git.SplitZ(out)...), err
}
