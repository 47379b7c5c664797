package transfer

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
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
	"github.com/superagent/superagent/ticket/internal/process"
)

const (
	// MaxCheckpoint limits a checkpoint's size, in bytes.
	MaxCheckpoint = 256 << 20
	// maxFiles limits how many changed and untracked files one holds.
	maxFiles = 100_000
)

// The members of a checkpoint, which is a zip file.
const (
	memberState   = "state.json"
	memberChanged = "changed"      // the paths that differ from the index
	memberFiles   = "files.tar"    // those paths, and .git without its objects
	memberObjects = "objects.pack" // absent without a repository
)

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

// Directory is a ticket's work directory. What it holds is untrusted.
type Directory struct {
	Root *os.Root
	// Git runs commands in it, through the ticket's Runner.
	Git git.Client
	// Mirror is the repository whose objects it borrows, if it has one.
	Mirror string
}

// Save writes a checkpoint, which also holds the host's state of the directory.
// It leaves out the objects that the commits in needs reach, and writes nothing
// if the Fingerprint is still since.
func (d Directory) Save(ctx context.Context, out io.Writer, state []byte, since string, needs []string) (c Contents, err error) {
	defer func() {
		if errors.Is(err, disk.ErrTooLarge) {
			err = ticket.Refuse("Its new commits and its changed and untracked files are over %d MiB, or over %d files. Remove or ignore what doesn't belong to the work.", MaxCheckpoint>>20, maxFiles)
		}
	}()
	_, err = d.Root.Lstat(".git")
	hasGit := err == nil
	cloned := hasGit && d.Mirror != ""
	var changed []string
	if cloned {
		lines, err := d.Git.Status(ctx, "all")
		if err != nil {
			return c, err
		}
		for _, line := range lines {
			changed = append(changed, line[min(3, len(line)):])
		}
	}
	files, sum, err := d.listFiles(cloned, changed)
	if err != nil {
		return c, err
	}
	c.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(sum, state, needs, changed)))
	if c.Fingerprint == since {
		return c, nil
	}
	c.Loose = hasGit != (d.Mirror != "") || len(changed) > 0

	archive := zip.NewWriter(&disk.LimitedWriter{W: out, Left: MaxCheckpoint})
	if err := cmp.Or(addMember(archive, memberState, bytes.NewReader(state)), addMember(archive, memberChanged, git.JoinZ(changed))); err != nil {
		return c, err
	}
	// Files first: what a background job commits meanwhile is then in the pack.
	member, err := archive.Create(memberFiles)
	if err != nil {
		return c, err
	}
	err = d.tar(ctx, git.JoinZ(files), member, "--create", "--ignore-failed-read", "--no-recursion", "--hard-dereference", "--null", "--files-from=-")
	if err == nil && cloned {
		err = d.addObjects(ctx, archive, needs, &c)
	}
	return c, cmp.Or(err, archive.Close())
}

func addMember(archive *zip.Writer, name string, content io.Reader) error {
	member, err := archive.Create(name)
	if err == nil {
		_, err = io.Copy(member, content)
	}
	return err
}

// addObjects packs the directory's objects, less those that the commits in needs
// reach, and notes in c what work they hold.
func (d Directory) addObjects(ctx context.Context, archive *zip.Writer, needs []string, c *Contents) error {
	needs, err := d.Git.Present(ctx, needs)
	if err != nil {
		return err
	}
	listed, err := d.Git.Run(ctx, "for-each-ref", "--format=%(objectname) %(refname)")
	if err != nil {
		return err
	}
	// The next machine gets the repository's own branches and tags from the daemon.
	own, shown := git.ParseRefs(listed), git.Shown(d.Root)
	maps.DeleteFunc(own, func(name, hash string) bool { return shown[name] == hash || strings.HasPrefix(name, git.Origin) })
	tips, err := d.Git.Present(ctx, slices.Concat([]string{"HEAD"}, own.Hashes(), d.autostashes()))
	if err != nil {
		return err
	}
	revisions := git.Range(tips, needs)
	for _, commit := range needs {
		revisions = append(revisions, "^"+commit+"^{tree}")
	}
	member, err := archive.CreateHeader(&zip.FileHeader{Name: memberObjects, Method: zip.Store})
	if err != nil {
		return err
	}
	err = d.Git.ReadingLines(revisions...).Stream(ctx, member, "pack-objects", "--quiet", "--stdout", "--revs", "--reflog", "--indexed-objects", "--delta-base-offset")
	if err != nil {
		return err
	}
	c.Tip, err = d.Git.Newest(ctx, git.Range([]string{"HEAD"}, needs))
	if err != nil || c.Loose {
		return err
	}
	other, err := d.Git.Newest(ctx, git.Range(nil, slices.Concat(needs, shown.Hashes())), "--all", "--not", "HEAD", "--remotes=origin")
	c.Loose = other != ""
	return err
}

// autostashes returns the commits that hold the changes which a half-done rebase
// or merge has set aside. No ref names them.
func (d Directory) autostashes() (commits []string) {
	for _, name := range []string{"rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"} {
		content, _ := disk.Read(d.Root, ".git/"+name, 100) // most often there is none
		if hash := strings.TrimSpace(string(content)); git.IsHash(hash) {
			commits = append(commits, hash)
		}
	}
	return commits
}

// listFiles returns the files that a checkpoint holds, and a hash of their sizes
// and times. It reads none of them.
func (d Directory) listFiles(cloned bool, changed []string) (files []string, sum []byte, err error) {
	hash := sha256.New()
	visit := func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		object, isLFS := strings.CutPrefix(name, ".git/"+git.LFSStore+"/")
		switch {
		case err != nil:
			return nil //nolint:nilerr // it was deleted, or tar couldn't read it either
		case cloned && entry.IsDir() && (name == ".git/objects" || name == ".git/lfs/tmp"):
			return fs.SkipDir
		case cloned && isLFS && (entry.IsDir() || disk.Exists(filepath.Join(d.Mirror, git.LFSStore, object))):
			return nil
		case len(files) == maxFiles:
			return disk.ErrTooLarge
		case entry.IsDir():
			fmt.Fprintf(hash, "%q\n", name)
		case entry.Type().IsRegular(), entry.Type() == fs.ModeSymlink:
			fmt.Fprintf(hash, "%q %v %d %d\n", name, info.Mode(), info.Size(), info.ModTime().UnixNano())
		default:
			return nil
		}
		files = append(files, name)
		return nil
	}
	tops := []string{"./"}
	if cloned {
		tops = slices.Concat([]string{".git/"}, changed)
	}
	for _, name := range tops {
		name, whole := strings.CutSuffix(name, "/") // as git names a repository within the directory
		info, err := d.Root.Lstat(name)
		if err != nil {
			continue // it was deleted
		}
		if whole && info.IsDir() {
			err = fs.WalkDir(d.Root.FS(), name, visit)
		} else {
			err = visit(name, fs.FileInfoToDirEntry(info), nil)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return files, hash.Sum(nil), nil
}

// Restore fills an empty Directory from a checkpoint, and decodes the host's state
// into state. checkOutGit is called once the repository is back, and returns the
// git that writes its unchanged files.
func (d Directory) Restore(ctx context.Context, archive *zip.Reader, state any, checkOutGit func(context.Context) (git.Client, error)) error {
	var changed []byte
	err := cmp.Or(
		readMember(archive, memberState, func(r io.Reader) error { return json.NewDecoder(io.LimitReader(r, git.MaxOutput)).Decode(state) }),
		readMember(archive, memberChanged, func(r io.Reader) (err error) {
			changed, err = io.ReadAll(io.LimitReader(r, git.MaxOutput))
			return err
		}),
		readMember(archive, memberFiles, func(r io.Reader) error { return d.tar(ctx, r, io.Discard, "--extract", "--no-same-owner") }),
	)
	if _, absent := fs.Stat(archive, memberObjects); err != nil || absent != nil || d.Mirror == "" {
		return err
	}
	if err := errors.Join(git.Borrow(d.Root, ".git", d.Mirror), git.RemoveLeftovers(d.Root, ".git")); err != nil {
		return err
	}
	if err := readMember(archive, memberObjects, func(r io.Reader) error { return d.Git.Reading(r).Do(ctx, "index-pack", "--stdin") }); err != nil {
		return err
	}
	g, err := checkOutGit(ctx)
	if err != nil {
		return err
	}
	indexed, err := g.Run(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	restored := slices.Sorted(slices.Values(git.SplitZ(string(changed))))
	unchanged := slices.DeleteFunc(git.SplitZ(indexed), func(name string) bool {
		_, found := slices.BinarySearch(restored, name)
		return found
	})
	return g.Reading(git.JoinZ(unchanged)).Do(ctx, "checkout-index", "--force", "--index", "--ignore-skip-worktree-bits", "-z", "--stdin")
}

func readMember(archive *zip.Reader, name string, use func(io.Reader) error) error {
	member, err := archive.Open(name)
	if err != nil {
		return err
	}
	defer member.Close()
	return use(member)
}

// CheckTar returns an error unless the tar on PATH can make checkpoints.
func CheckTar(ctx context.Context) error {
	if version, _ := exec.CommandContext(ctx, "tar", "--version").Output(); !bytes.Contains(version, []byte("GNU tar")) {
		return cmp.Or(context.Cause(ctx), source.Permanent(errors.New("directories can't be saved without GNU tar"), `Install it, and put it on PATH as "tar".`))
	}
	return nil
}

// tar runs tar in the directory, on an archive that is one of its streams.
func (d Directory) tar(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	var stderr process.Tail
	counted := &disk.LimitedWriter{W: out, Left: math.MaxInt64}
	err := d.Git.Exec(ctx, process.Command{Args: append([]string{"tar", "--file=-"}, args...), Stdin: in, Stdout: counted, Stderr: &stderr})
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case exited && exit.ExitCode() == 1 && counted.Left < math.MaxInt64: // a file changed as it was read
		return nil
	case exited:
		return ticket.Refuse("tar failed: %s", stderr.Text())
	}
	return err
}
