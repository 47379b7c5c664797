package workspace

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// MaxCheckpoint limits a checkpoint's size, in bytes.
const MaxCheckpoint = 256 << 20

// maxCheckpointFiles limits how many changed and untracked files one holds.
const maxCheckpointFiles = 100_000

// The members of a checkpoint, which is a zip file.
const (
	memberState   = "state.json"
	memberChanged = "changed"      // the paths that the index doesn't speak for
	memberFiles   = "files.tar"    // those paths, and .git without its objects
	memberObjects = "objects.pack" // absent without a repository
)

// Observer is a Host that is shown the Workspace once it is open. An error from
// Opened fails [Manager.Open].
type Observer interface {
	Opened(w *Workspace) error
}

// Contents describes a directory at a checkpoint.
type Contents struct {
	// Fingerprint changes whenever the checkpoint would.
	Fingerprint string `json:"fingerprint"`
	// Tip is HEAD, if that is a commit of the worker's own.
	Tip string `json:"tip,omitempty"`
	// Loose reports work that Tip doesn't hold: uncommitted changes, stashes or
	// other branches.
	Loose bool `json:"loose,omitempty"`
}

// Checkpoint writes all that [Manager.Restore] needs to make the work directory
// again: its commits, index, stashes and half-done merges, and each changed or
// untracked file. Ignored files and the insides of submodules are left out, and so
// are the objects that the commits in needs reach. It is made by git and GNU tar,
// through the Runner.
//
// If the Fingerprint is still since, it writes nothing, and has run one command.
// A directory that is too large, or that git fails in, gets a [ticket.Refusal].
// It may be called from within the Host's methods.
func (w *Workspace) Checkpoint(ctx context.Context, out io.Writer, since string, needs []string) (c Contents, err error) {
	defer func() {
		if errors.Is(err, errTooLarge) {
			err = ticket.Refuse("Its new commits and its changed and untracked files are over %d MiB, or over %d files. Remove or ignore what doesn't belong to the work.", MaxCheckpoint>>20, maxCheckpointFiles)
		}
		err = workersToFix(err)
		annotate(&err, "save the directory of ticket", w.layout.Ticket)
	}()
	state, err := os.ReadFile(w.file(stateFile))
	if err = cmp.Or(err, checkHashes(needs...)); err != nil {
		return c, err
	}
	g := w.plainGit().withEnv("GIT_OPTIONAL_LOCKS=0")
	cloned := w.layout.Mirror != "" && w.has(".git")
	var changed []string
	if cloned {
		lines, err := status(ctx, g, "all")
		if err != nil {
			return c, err
		}
		for _, line := range lines {
			changed = append(changed, line[min(3, len(line)):])
		}
	}
	files, sum, err := w.survey(cloned, changed)
	if err != nil {
		return c, err
	}
	c.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(sum, state, needs, changed)))
	if c.Fingerprint == since {
		return c, nil
	}

	archive := zip.NewWriter(&capped{w: out, left: MaxCheckpoint})
	add := func(name string, method uint16, write func(io.Writer) error) {
		var member io.Writer
		if err == nil {
			member, err = archive.CreateHeader(&zip.FileHeader{Name: name, Method: method})
		}
		if err == nil {
			err = write(member)
		}
	}
	copying := func(r io.Reader) func(io.Writer) error {
		return func(to io.Writer) error { _, err := io.Copy(to, r); return err }
	}
	add(memberState, zip.Store, copying(bytes.NewReader(state)))
	add(memberChanged, zip.Store, copying(joinZ(changed)))
	// Files first: what a background job commits meanwhile is then in the pack.
	add(memberFiles, zip.Deflate, func(to io.Writer) error {
		return tarIn(ctx, g, joinZ(files), to, "--create", "--ignore-failed-read", "--no-recursion", "--hard-dereference", "--null", "--files-from=-")
	})
	if c.Loose = w.has(".git") != (w.layout.Mirror != "") || len(changed) > 0; cloned {
		add(memberObjects, zip.Store, func(to io.Writer) error { return w.pack(ctx, g, to, needs) })
		if err == nil {
			err = c.findTips(ctx, g, needs)
		}
	}
	return c, cmp.Or(err, archive.Close())
}

// pack writes the directory's objects, less those that the commits in needs reach.
func (w *Workspace) pack(ctx context.Context, g git, to io.Writer, needs []string) error {
	found, err := g.present(ctx, slices.Concat(needs, w.autostashes()))
	if err != nil {
		return err
	}
	var revisions []string
	for _, commit := range found {
		if slices.Contains(needs, commit) {
			revisions = append(revisions, "^"+commit, "^"+commit+"^{tree}")
		} else {
			revisions = append(revisions, commit)
		}
	}
	return g.readingLines(revisions...).stream(ctx, to, "pack-objects", "--quiet", "--stdout", "--revs", "--all", "--reflog", "--indexed-objects", "--delta-base-offset")
}

// autostashes returns the commits that hold the changes which a half-done rebase
// or merge has set aside. No ref names them.
func (w *Workspace) autostashes() (commits []string) {
	for _, name := range []string{"rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"} {
		var hash [40]byte
		err := w.inWork(func(root *os.Root) error {
			f, err := root.OpenFile(".git/"+name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
			if err != nil {
				return err
			}
			defer f.Close()
			_, err = f.ReadAt(hash[:], 0) // which a FIFO refuses
			return err
		})
		if err == nil && hashPattern.Match(hash[:]) {
			commits = append(commits, string(hash[:]))
		}
	}
	return commits
}

func (c *Contents) findTips(ctx context.Context, g git, needs []string) error {
	beyond := func(revisions ...string) (string, error) {
		return g.run(ctx, slices.Concat([]string{"rev-list", "--max-count=1", "--topo-order", "--ignore-missing"}, revisions, needs, []string{"--"})...)
	}
	tip, err := beyond("HEAD", "--not")
	if c.Tip = tip; err != nil || c.Loose {
		return err
	}
	other, err := beyond("--all", "--not", "HEAD", "--remotes=origin")
	c.Loose = other != ""
	return err
}

// survey returns the files that a checkpoint holds, and a hash of their sizes
// and times. It reads none of them.
func (w *Workspace) survey(cloned bool, changed []string) (files []string, sum []byte, err error) {
	hash := sha256.New()
	err = w.inWork(func(root *os.Root) error {
		visit := func(name string, d fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil {
				info, err = d.Info()
			}
			switch object, isLFS := strings.CutPrefix(name, ".git/"+lfsStore+"/"); {
			case err != nil:
				return nil //nolint:nilerr // it was deleted, or tar couldn't read it either
			case cloned && d.IsDir() && (name == ".git/objects" || name == ".git/lfs/tmp"):
				return fs.SkipDir
			case cloned && isLFS && (d.IsDir() || exists(filepath.Join(w.layout.Mirror, lfsStore, object))):
				return nil
			case len(files) == maxCheckpointFiles:
				return errTooLarge
			case d.IsDir():
				fmt.Fprintf(hash, "%q\n", name)
			case d.Type().IsRegular(), d.Type() == fs.ModeSymlink:
				fmt.Fprintf(hash, "%q %v %d %d\n", name, info.Mode(), info.Size(), info.ModTime().UnixNano())
			default:
				return nil
			}
			files = append(files, name)
			return nil
		}
		if !cloned {
			return fs.WalkDir(root.FS(), ".", visit)
		}
		for _, name := range slices.Concat([]string{".git/"}, changed) {
			name, whole := strings.CutSuffix(name, "/") // as git names a repository within the directory
			info, err := root.Lstat(name)
			if err != nil {
				continue // it was deleted
			}
			if whole && info.IsDir() {
				err = fs.WalkDir(root.FS(), name, visit)
			} else {
				err = visit(name, fs.FileInfoToDirEntry(info), nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return files, hash.Sum(nil), err
}

func joinZ(names []string) io.Reader {
	var b bytes.Buffer
	for _, name := range names {
		b.WriteString(name + "\x00")
	}
	return &b
}

// CheckTar returns an error unless the tar on PATH can make checkpoints.
func CheckTar(ctx context.Context) error {
	if version, _ := exec.CommandContext(ctx, "tar", "--version").Output(); !bytes.Contains(version, []byte("GNU tar")) {
		return cmp.Or(context.Cause(ctx), source.Permanent(errors.New("directories can't be saved without GNU tar"), `Install it, and put it on PATH as "tar".`))
	}
	return nil
}

// tarIn runs tar where g runs git, on an archive that is one of its streams.
func tarIn(ctx context.Context, g git, in io.Reader, out io.Writer, args ...string) error {
	var stderr tail
	watched := &firstError{w: cmp.Or(out, io.Discard)}
	err := g.exec(ctx, Command{Args: append([]string{"tar", "--file=-"}, args...), Stdin: in, Stdout: watched, Stderr: &stderr})
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil, watched.err != nil:
		return cmp.Or(context.Cause(ctx), watched.err)
	case exited && exit.ExitCode() == 1 && watched.wrote: // a file changed as it was read
		return nil
	case exited:
		return ticket.Refuse("tar failed: %s", stderr.text(verbatim))
	}
	return err
}

// firstError remembers why a write failed.
type firstError struct {
	w     io.Writer
	wrote bool
	err   error
}

func (f *firstError) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	f.wrote, f.err = true, cmp.Or(f.err, err)
	return n, err
}

// Restore makes a ticket's directory from what [Workspace.Checkpoint] wrote, here
// or on another machine. Other data may come before that in r. The ticket must
// have no directory, and c's Mirror must hold the commits that were needed. The
// next Open brings it in step with its Checkout, and runs Prepare again, on
// a copy of this machine's build caches.
func (m *Manager) Restore(ctx context.Context, id string, c *ticket.Checkout, r io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return err
	}
	w, err := m.claim(id)
	if err != nil {
		return err
	}
	defer w.closeQuietly()
	if c != nil {
		if err := w.adopt(c); err != nil {
			return err
		}
		w.layout.Mirror, w.layout.Borrowed = c.Mirror, borrowed(c)
	}
	if err := os.Mkdir(w.layout.Root, 0o700); err != nil {
		return err
	}
	if err := cmp.Or(os.WriteFile(w.file(unfinishedFile), nil, 0o600), w.attach(ctx)); err != nil {
		return err
	}
	if err := w.unpack(ctx, archive); err != nil {
		if refusal, ok := errors.AsType[ticket.Refusal](err); ok {
			return errors.New(string(refusal)) // no worker is there to mend it
		}
		return err
	}
	if c != nil && m.config.Prepare != "" {
		if err := w.sow(ctx); err != nil {
			return err
		}
	}
	w.state.Prepared, w.state.Submodules = false, nil
	if err := w.save(); err != nil {
		return err
	}
	return os.Remove(w.file(unfinishedFile))
}

func (w *Workspace) unpack(ctx context.Context, archive *zip.Reader) error {
	read := func(name string, use func(io.Reader) error) error {
		member, err := archive.Open(name)
		if err != nil {
			return err
		}
		defer member.Close()
		return use(member)
	}
	g := w.plainGit()
	changed := map[string]bool{}
	err := cmp.Or(
		read(memberState, func(r io.Reader) error { return json.NewDecoder(io.LimitReader(r, maxOutput)).Decode(&w.state) }),
		read(memberChanged, func(r io.Reader) error {
			names, err := io.ReadAll(io.LimitReader(r, maxOutput))
			for _, name := range splitZ(string(names)) {
				changed[name] = true
			}
			return err
		}),
		read(memberFiles, func(r io.Reader) error { return tarIn(ctx, g, r, nil, "--extract", "--no-same-owner") }),
	)
	if _, absent := fs.Stat(archive, memberObjects); err != nil || absent != nil || w.checkout == nil {
		return err
	}
	w.state.Mirror = w.checkout.Mirror
	err = w.inWork(func(root *os.Root) error { return errors.Join(w.borrow(root), removeLeftovers(root, ".git")) })
	if err != nil {
		return err
	}
	if err := read(memberObjects, func(r io.Reader) error { return g.reading(r).do(ctx, "index-pack", "--stdin") }); err != nil {
		return err
	}
	if g, err = w.git(ctx); err != nil {
		return err
	}
	indexed, err := g.run(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	unchanged := slices.DeleteFunc(splitZ(indexed), func(name string) bool { return changed[name] })
	return g.reading(joinZ(unchanged)).do(ctx, "checkout-index", "--force", "--index", "--ignore-skip-worktree-bits", "-z", "--stdin")
}

// Has reports whether the ticket has a directory that a worker has used.
func (m *Manager) Has(id string) bool {
	w, err := m.claim(id)
	if err != nil {
		return false
	}
	defer w.closeQuietly()
	return !w.unfinished()
}
