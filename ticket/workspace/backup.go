package workspace

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
	"github.com/superagent/superagent/ticket/internal/mirror"
)

const (
	// restoredFile exists in a ticket's Root until its files have been checked out again.
	restoredFile = "restored"
	// maxSaved bounds the bytes that are saved of one ticket's repository.
	maxSaved = 2 * DefaultMaxBundle

	savedMirrors, savedTickets, savedCheckpoints = "mirrors", "tickets", "checkpoints"
)

// savedNames are the parts of a ticket's .git that hold its commits. What names
// objects comes before them, so that a commit made meanwhile can't be half there.
var savedNames = []string{"HEAD", "config", "refs", "packed-refs", "logs/refs/stash", "objects"}

// Dirs are the folders that hold unpushed work.
type Dirs struct {
	// Mirrors is the Dir of a [Mirror], and Tickets that of a [Manager].
	Mirrors, Tickets string
	// Checkpoints has a file for each ticket whose directory is on another machine.
	Checkpoints string
}

// Save writes the commits that exist only in these folders, as an archive for
// [Dirs.Restore]. A daemon may be using them, and no git is run in a ticket's
// directory. It returns why it left out each repository that it couldn't read.
func (d Dirs) Save(ctx context.Context, w io.Writer) (skipped []error, _ error) {
	archive := tar.NewWriter(w)
	for _, part := range []struct {
		name, dir string
		read      func(context.Context, string) (savedFiles, error)
	}{{savedMirrors, d.Mirrors, readMirror}, {savedTickets, d.Tickets, readTicket}, {savedCheckpoints, d.Checkpoints, readCheckpoint}} {
		entries, err := os.ReadDir(part.dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			dir := filepath.Join(part.dir, entry.Name())
			files, err := part.read(ctx, dir)
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			if err != nil {
				skipped = append(skipped, fmt.Errorf("%s: %w", dir, err))
			} else if err := files.write(archive, path.Join(part.name, entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	return skipped, archive.Close()
}

type savedFile struct {
	name    string
	content *bytes.Buffer
}

type savedFiles []savedFile

func (files savedFiles) write(archive *tar.Writer, dir string) error {
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: path.Join(dir, f.name), Size: int64(f.content.Len()), Mode: 0o600}); err != nil {
			return err
		}
		if _, err := f.content.WriteTo(archive); err != nil {
			return err
		}
	}
	return nil
}

func readMirror(ctx context.Context, dir string) (files savedFiles, _ error) {
	if !strings.HasSuffix(dir, ".git") {
		return nil, nil
	}
	packs, err := mirror.PackUnpushed(ctx, dir)
	for name, pack := range packs {
		files = append(files, savedFile{name, bytes.NewBuffer(pack)})
	}
	return files, err
}

func readCheckpoint(_ context.Context, file string) (savedFiles, error) {
	content, err := os.ReadFile(file)
	return savedFiles{{content: bytes.NewBuffer(content)}}, err
}

// readTicket reads a ticket's repository, which holds only what the mirror lacked.
func readTicket(_ context.Context, dir string) (savedFiles, error) {
	const repository = workDir + "/.git"
	if CheckID(filepath.Base(dir)) != nil || disk.Exists(filepath.Join(dir, unfinishedFile)) {
		return nil, nil
	}
	if _, err := os.Lstat(filepath.Join(dir, repository, "HEAD")); err != nil {
		return nil, nil // it has no repository
	}
	state, err := os.ReadFile(filepath.Join(dir, stateFile))
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	work, err := root.OpenRoot(workDir)
	if err != nil {
		return nil, err
	}
	defer work.Close()
	files := savedFiles{{stateFile, bytes.NewBuffer(state)}}
	left := int64(maxSaved)
	var add func(name string, depth int) error
	add = func(name string, depth int) error {
		const maxDepth, entryCost = 32, 512
		info, err := work.Lstat(name)
		left -= entryCost
		switch {
		case errors.Is(err, fs.ErrNotExist), name == ".git/objects/info":
			return nil
		case err != nil:
			return err
		case depth > maxDepth, info.Size() > left:
			return fmt.Errorf("its repository is over %d MiB, or over %d folders deep", maxSaved>>20, maxDepth)
		case info.Mode().IsRegular():
			content, err := disk.Read(work, name, left)
			left -= int64(len(content))
			files = append(files, savedFile{path.Join(workDir, name), bytes.NewBuffer(content)})
			return err
		case !info.IsDir():
			return nil
		}
		entries, err := fs.ReadDir(work.FS(), name)
		for _, entry := range entries {
			// Git's locks and drafts come and go.
			if err == nil && !strings.HasSuffix(entry.Name(), ".lock") && !strings.HasPrefix(entry.Name(), "tmp_") {
				err = add(path.Join(name, entry.Name()), depth+1)
			}
		}
		return err
	}
	for _, name := range savedNames {
		if err := add(path.Join(".git", name), 0); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Restore puts back what [Dirs.Save] wrote, before a daemon uses the folders. A
// ticket that still has its directory or checkpoint keeps that. It is safe to repeat.
func (d Dirs) Restore(r io.Reader) error {
	staging := filepath.Join(d.Tickets, ".restoring")
	if err := disk.RemoveAll(staging); err != nil {
		return err
	}
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return d.moveIn(staging)
		}
		if err != nil {
			return err
		}
		part, name, _ := strings.Cut(header.Name, "/")
		dir := map[string]string{savedMirrors: d.Mirrors, savedTickets: staging, savedCheckpoints: d.Checkpoints}[part]
		if dir == "" || !filepath.IsLocal(name) {
			return fmt.Errorf("the backup holds a file named %q", header.Name)
		}
		if err := writeNew(filepath.Join(dir, name), archive); err != nil {
			return err
		}
	}
}

// writeNew writes a file whole or not at all, unless there is one.
func writeNew(name string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil || disk.Exists(name) {
		return err
	}
	draft, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer draft.Cleanup() //nolint:errcheck // the write's own error is the one to act on
	if _, err := io.Copy(draft, content); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}

// moveIn gives the directories in staging to the tickets that have none.
func (d Dirs) moveIn(staging string) error {
	entries, err := os.ReadDir(staging)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		from, to := filepath.Join(staging, entry.Name()), filepath.Join(d.Tickets, entry.Name())
		if disk.Exists(filepath.Join(to, workDir)) {
			continue
		}
		err := errors.Join(os.WriteFile(filepath.Join(from, restoredFile), nil, 0o600), disk.RemoveAll(to),
			os.MkdirAll(filepath.Join(from, workDir, ".git/objects"), 0o700), os.MkdirAll(filepath.Join(from, workDir, ".git/refs"), 0o700))
		if err != nil {
			return err
		}
		if err := os.Rename(from, to); err != nil {
			return err
		}
	}
	return disk.RemoveAll(staging)
}

// directoryHost is a Host that keeps track of whether a ticket's work is lost.
type directoryHost interface {
	// DirectoryOpened is told whether the directory had to be made anew.
	DirectoryOpened(ctx context.Context, fresh bool) error
}

// account tells the Host how the directory was found. One from a backup first gets
// its files back.
func (w *Workspace) account(ctx context.Context, fresh bool) error {
	if disk.Exists(w.file(restoredFile)) {
		err := w.checkOutRestored(ctx)
		if git.Failed(err) { // its commits start from some that the remote no longer has
			return errors.Join(err, disk.RemoveAll(w.layout.Work), os.Remove(w.file(restoredFile)))
		}
		if err != nil {
			return err
		}
	}
	if h, ok := w.host.(directoryHost); ok {
		return h.DirectoryOpened(ctx, fresh)
	}
	return nil
}

func (w *Workspace) checkOutRestored(ctx context.Context) error {
	if err := w.inWork(func(root *os.Root) error { return git.Borrow(root, ".git", w.checkout.Mirror) }); err != nil {
		return err
	}
	w.state = state{Mirror: w.checkout.Mirror, Branch: w.state.Branch, Head: w.state.Head, Stuck: w.state.Stuck}
	g, err := withoutDrivers(ctx, w.plainGit())
	if err != nil {
		return err
	}
	if err := w.withLFS(g).Do(ctx, "reset", "--quiet", "--hard", "HEAD", "--"); err != nil {
		return err
	}
	if err := w.save(); err != nil {
		return err
	}
	if err := w.host.Notify(ctx, "Your directory was restored from a backup. It has your commits, but no changes that you had not committed: check it before you go on."); err != nil {
		return err
	}
	return os.Remove(w.file(restoredFile))
}
