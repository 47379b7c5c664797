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
	if err := in.checkCommits(ctx, i.CheckMessage); err != nil {
		return "", err
	}
	if err := in.checkOrigin(ctx, i.Former); err != nil {
		return "", err
	}
	if err := in.importLFS(ctx, r, filepath.Join(filepath.Dir(i.Bundle), WorkDir)); err != nil {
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

func (in inspection) checkCommits(ctx context.Context, checkMessage func(string) error) error {
	commits, err := in.git.Commits(ctx, in.head, in.known...)
	if err == nil && len(commits) > 0 {
		err = in.check(ctx, commits, checkMessage)
	}
	if errors.Is(err, git.ErrLongHistory) || errors.Is(err, disk.ErrTooLarge) {
		return ticket.Refuse("Your commits are too large to check: %v.", err)
	}
	return err
}

func (in inspection) check(ctx context.Context, commits []git.Commit, checkMessage func(string) error) error {
	if len(in.known) > 0 && !rooted(commits) {
		return ticket.Refuse("Your commits share no history with the repository. Redo them on top of your branch.")
	}
	if err := in.checkContent(ctx); err != nil {
		return err
	}
	paths, err := in.changedPaths(ctx, commits)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if in.config.Secrets.Redact(path) != path {
			return in.refuseSecret("The path " + path)
		}
		if !in.config.AllowWorkflows && (protected(path) || in.dialect.Configures(path)) {
			return ticket.Refuse("You may not change CI configuration or CODEOWNERS, and a commit changes %q. %s "+
				"If the request needs that change, say that the operator must set workers.allow_workflows.", source.Clip(path, 200), rewriteAdvice)
		}
	}
	if checkMessage == nil {
		return nil
	}
	for _, c := range commits {
		if err := checkMessage(c.Message); err != nil {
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

func (in inspection) refuseSecret(where string) error {
	return ticket.Refuse("%s holds a secret. %s", source.Clip(in.config.Secrets.Redact(where), 200), rewriteAdvice)
}

// checkContent reads every new object, for its size and for secrets.
func (in inspection) checkContent(ctx context.Context) error {
	out, err := in.git.ReadingLines(in.span()...).Run(ctx, "rev-list", "--objects", "--stdin")
	if err != nil {
		return err
	}
	var hashes, paths []string
	for line := range strings.SplitSeq(out, "\n") {
		hash, path, _ := strings.Cut(line, " ")
		hashes, paths = append(hashes, hash), append(paths, path)
	}
	search := newSearch(in.config.Secrets.Values())
	var total int64
	return in.git.EachObject(ctx, hashes, func(o git.Object) error {
		total += o.Size
		if total/MaxExpansion > in.config.MaxBundle {
			return RefuseSize(in.config.MaxBundle * MaxExpansion)
		}
		if o.Kind == "blob" && o.Size > in.config.MaxBundle { // however well it packs, GitHub would refuse the push
			name := source.Clip(in.config.Secrets.Redact(paths[o.Index]), 200)
			return ticket.Refuse("A version of %s is over the limit of %d bytes for one file. %s", name, in.config.MaxBundle, rewriteAdvice)
		}
		found, err := search.in(o.Content)
		switch {
		case err != nil || !found:
			return err
		case o.Kind == "commit":
			return in.refuseSecret("The message or author of commit " + o.Hash[:12])
		case o.Kind == "tree":
			return in.refuseSecret("A file name in /" + paths[o.Index])
		}
		return in.refuseSecret("A version of " + paths[o.Index])
	})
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

// search looks for any of several strings in streams, in constant memory.
type search struct {
	needles [][]byte
	overlap int
	window  []byte
}

func newSearch(needles []string) *search {
	s := &search{}
	for _, n := range needles {
		s.needles = append(s.needles, []byte(n))
		s.overlap = max(s.overlap, len(n))
	}
	s.window = make([]byte, s.overlap+64<<10)
	return s
}

func (s *search) in(r io.Reader) (bool, error) {
	for kept := 0; ; kept = copy(s.window, s.window[len(s.window)-s.overlap:]) {
		n, err := io.ReadFull(r, s.window[kept:])
		if slices.ContainsFunc(s.needles, func(needle []byte) bool { return bytes.Contains(s.window[:kept+n], needle) }) {
			return true, nil
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
}
