package workspace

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
	"github.com/superagent/superagent/ticket"
)

// maxExpansion is how many times larger than MaxBundle the content may be.
const maxExpansion = 10

// rewriteAdvice ends refusals that a further commit can't cure.
const rewriteAdvice = "Every commit is checked, so rewrite the commits that you haven't handed over yet; a further commit is not enough."

// Import implements [ticket.Mirror]. The bundle is unpacked in quarantine, and
// only what its HEAD reaches is moved into the mirror, with the Git LFS objects
// that it names in the workspace that made it.
func (m *Mirror) Import(ctx context.Context, repository string, i ticket.Import) (head string, err error) {
	defer annotate(&err, "import a bundle into", repository)
	known := slices.DeleteFunc(slices.Clone(i.Known), func(s string) bool { return s == "" })
	r, err := m.existing(repository, known...)
	if err != nil {
		return "", err
	}
	g, discard, err := r.scratch()
	if err != nil {
		return "", err
	}
	defer discard()
	if head, err = m.unpack(ctx, g, i.Bundle); err != nil {
		return "", err
	}
	in := inspection{git: g, config: m.config, head: head, known: known}
	if err := in.run(ctx, i.CheckMessage); err != nil {
		return "", err
	}
	if err := in.checkOrigin(ctx, i.Former); err != nil {
		return "", err
	}
	if err := in.importLFS(ctx, r, filepath.Join(filepath.Dir(i.Bundle), workDir)); err != nil {
		return "", err
	}
	err = r.write(ctx, func() error {
		pack := filepath.Join(r.path, "objects", "pack", "pack")
		err := g.readingLines(revisions(head, known)...).do(ctx, "pack-objects", "--quiet", "--revs", "--local", "--non-empty", "--delta-base-offset", pack)
		if err != nil {
			return err
		}
		return r.keep(ctx, i.Ticket, "imported", head)
	})
	if err != nil {
		return "", err
	}
	return head, nil
}

func refuseSize(limit int64) error {
	return ticket.Refuse("Your commits take more than the limit of %d bytes. Leave out build output and large files. %s", limit, rewriteAdvice)
}

// unpack checks the bundle's objects into g, and returns its HEAD.
func (m *Mirror) unpack(ctx context.Context, g git, path string) (string, error) {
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
		return "", refuseSize(m.config.MaxBundle)
	}
	in := bufio.NewReaderSize(io.LimitReader(f, info.Size()), 64<<10)
	head := bundleHead(in)
	if head == "" {
		return "", ticket.Refuse("The file is not a git bundle with a HEAD.")
	}
	err = g.reading(in).do(ctx, "index-pack", "--stdin", "--strict", "--fix-thin")
	if isGitError(err) && !strings.Contains(err.Error(), "No space left") {
		return "", ticket.Refuse("Your commits fail git's checks: %v", err)
	} else if err != nil {
		return "", err
	}
	kind, err := g.readingLines(head).run(ctx, "cat-file", "--batch-check=%(objecttype)")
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
		if hash, ok := bytes.CutSuffix(line, []byte(" HEAD\n")); ok && hashPattern.Match(hash) {
			head = string(hash)
		}
	}
}

// inspection applies the host's rules to what head reaches and known doesn't.
type inspection struct {
	git    git
	config MirrorConfig
	head   string
	known  []string
}

func (in inspection) run(ctx context.Context, checkMessage func(string) error) error {
	commits, err := in.git.commits(ctx, in.head, in.known...)
	if err == nil && len(commits) > 0 {
		err = in.check(ctx, commits, checkMessage)
	}
	if errors.Is(err, errLongHistory) || errors.Is(err, errTooLarge) {
		return ticket.Refuse("Your commits are too large to check: %v.", err)
	}
	return err
}

func (in inspection) check(ctx context.Context, commits []commit, checkMessage func(string) error) error {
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
		// A link in place of either directory would change what they hold.
		dir := strings.ToLower(path) + "/"
		if !in.config.AllowWorkflows && (dir == ".github/" || strings.HasPrefix(dir, workflowsDir+"/")) {
			return ticket.Refuse("You may not change CI workflows, and a commit changes %q. %s", source.Clip(path, 200), rewriteAdvice)
		}
	}
	for _, c := range commits {
		if checkMessage == nil {
			break
		}
		if err := checkMessage(c.message); err != nil {
			return ticket.Refuse("The message of commit %.12s is refused: %v", c.hash, err)
		}
	}
	return nil
}

// rooted reports whether one of commits has a parent that is not among them.
func rooted(commits []commit) bool {
	own := map[string]bool{}
	for _, c := range slices.Backward(commits) {
		if slices.ContainsFunc(c.parents, func(parent string) bool { return !own[parent] }) {
			return true
		}
		own[c.hash] = true
	}
	return false
}

func (in inspection) refuseSecret(where string) error {
	return ticket.Refuse("%s holds a secret. %s", source.Clip(in.config.Secrets.Redact(where), 200), rewriteAdvice)
}

// checkContent reads every new object, for its size and for secrets.
func (in inspection) checkContent(ctx context.Context) error {
	out, err := in.git.readingLines(revisions(in.head, in.known)...).run(ctx, "rev-list", "--objects", "--stdin")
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
	return in.git.eachObject(ctx, hashes, func(o object) error {
		if total += o.size; total/maxExpansion > in.config.MaxBundle {
			return refuseSize(in.config.MaxBundle * maxExpansion)
		}
		if o.kind == "blob" && o.size > in.config.MaxBundle { // however well it packs, GitHub would refuse the push
			name := source.Clip(in.config.Secrets.Redact(paths[o.index]), 200)
			return ticket.Refuse("A version of %s is over the limit of %d bytes for one file. %s", name, in.config.MaxBundle, rewriteAdvice)
		}
		switch found, err := search.in(o.content); {
		case err != nil || !found:
			return err
		case o.kind == "commit":
			return in.refuseSecret("The message or author of commit " + o.hash[:12])
		case o.kind == "tree":
			return in.refuseSecret("A file name in /" + paths[o.index])
		}
		return in.refuseSecret("A version of " + paths[o.index])
	})
}

// changedPaths lists what each commit changes. A merge answers for how it
// differs from git's own result, so neither for what it brings in, nor can it
// quietly undo one side.
func (in inspection) changedPaths(ctx context.Context, commits []commit) ([]string, error) {
	diff := []string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", "--no-commit-id"}
	var paths, plain []string
	for _, c := range commits {
		if len(c.parents) != 2 {
			plain = append(plain, c.hash)
			continue
		}
		tree, _, err := in.git.merge(ctx, c.parents[0], c.parents[1])
		if err != nil {
			return nil, err
		}
		out, err := in.git.run(ctx, append(diff, tree, c.hash)...)
		if err != nil {
			return nil, err
		}
		paths = append(paths, splitZ(out)...)
	}
	out, err := in.git.readingLines(plain...).run(ctx, append(diff, "--root", "-m", "--stdin")...)
	return append(paths, splitZ(out)...), err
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
		s.needles, s.overlap = append(s.needles, []byte(n)), max(s.overlap, len(n))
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
