package mirror

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"context"
	"crypto/sha1" //nolint:gosec // git's own names for objects
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
	"github.com/superagent/superagent/ticket/internal/process"
)

const (
	// incomingDir exists in a repository that may have unpushed commits with no ref.
	// It holds any packs from a backup that are still to be taken in.
	incomingDir = "incoming"
	// recoveredRefs hold such commits once they have been found.
	recoveredRefs = OwnRefs + "recovered/"
	// checkPause is the least time between two checks that find nothing.
	checkPause = time.Minute
)

// damage matches what git says of a broken repository. It may also be speaking of
// the remote or of a bundle, so this only leads to a check.
var damage = regexp.MustCompile(`(?i)bad (object|ref|config|tree|packed)|broken|corrupt|not a git repository:|packed-refs|is empty|inflate|packfile|index file|` +
	`invalid (object|sha1)|unable to (read|unpack|resolve|parse)|could not read [0-9a-f]{40}|missing (blob|tree|commit)|did not send all necessary`)

// watched returns a git that notes each sign of damage to the repository.
func (r *Repo) watched(g git.Client) git.Client {
	run := g.Exec
	g.Exec = func(ctx context.Context, c process.Command) error {
		var complaint process.Tail
		c.Stderr = io.MultiWriter(cmp.Or(c.Stderr, io.Discard), &complaint)
		err := run(ctx, c)
		if damage.MatchString(complaint.Text()) {
			r.suspect.Store(true)
		}
		return err
	}
	return g
}

// mending runs a fetch as the repository's writer. If that or any earlier command
// has met damage, it repairs the repository and fetches again.
func (m *Mirror) mending(ctx context.Context, r *Repo, fetch func() error) error {
	if !disk.Exists(r.Path) {
		m.snapshots.Purge() // it may have been deleted
	}
	return r.Write(ctx, func() error {
		incoming := filepath.Join(r.Path, incomingDir)
		if disk.Exists(incoming) {
			r.fetched.Purge()
		}
		err := fetch()
		if r.damaged(ctx) {
			if err := r.repair(ctx); err != nil {
				return err
			}
			m.snapshots.Purge()
			err = fetch()
		}
		if err != nil || !disk.Exists(incoming) {
			return err
		}
		if err := r.keepUnpushed(ctx); err != nil {
			return err
		}
		return os.RemoveAll(incoming)
	})
}

func (r *Repo) damaged(ctx context.Context) bool {
	if !r.suspect.Load() || time.Since(r.checked) < checkPause {
		return false
	}
	err := r.Git.Do(ctx, "fsck", "--no-dangling", "--no-progress")
	if err == nil {
		r.checked = time.Now()
		r.suspect.Store(false)
	}
	return git.Failed(err)
}

// repair drops all but the objects that are sound. It works in place, since
// clones borrow the objects and sandboxes have their folder mounted.
func (r *Repo) repair(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Join(r.Path, incomingDir), 0o700); err != nil {
		return err
	}
	for _, name := range []string{"HEAD", "config", "refs", "packed-refs", "shallow", "objects/info", "objects/pack/multi-pack-index"} {
		if err := os.RemoveAll(filepath.Join(r.Path, name)); err != nil {
			return err
		}
	}
	if err := r.create(ctx); err != nil {
		return err
	}
	loose, _ := fs.Glob(os.DirFS(r.Path), "objects/??/*") // the patterns are valid
	for _, name := range loose {
		if path := filepath.Join(r.Path, name); !soundObject(path) {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	packs, _ := fs.Glob(os.DirFS(r.Path), "objects/pack/*.pack")
	for _, name := range packs {
		if err := r.mendPack(ctx, filepath.Join(r.Path, name)); err != nil {
			return err
		}
	}
	r.suspect.Store(false)
	return nil
}

// soundObject reports whether a loose object's content has the hash in its name.
func soundObject(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	content, err := zlib.NewReader(bufio.NewReader(file))
	if err != nil {
		return false
	}
	sum := sha1.New()              //nolint:gosec // as above
	_, err = io.Copy(sum, content) //nolint:gosec // nothing is kept
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == filepath.Base(filepath.Dir(path))+filepath.Base(path)
}

// mendPack replaces a damaged pack with the objects that can still be read from it.
func (r *Repo) mendPack(ctx context.Context, path string) error {
	if err := r.Git.Do(ctx, "index-pack", "--verify", path); !git.Failed(err) {
		return err
	}
	stem := strings.TrimSuffix(path, ".pack")
	if err := errors.Join(os.RemoveAll(stem+".idx"), os.RemoveAll(stem+".rev")); err != nil { // now git no longer sees it
		return err
	}
	pack, err := os.Open(path)
	if err != nil {
		return err
	}
	defer pack.Close()
	err = r.Git.Reading(pack).Do(ctx, "unpack-objects", "-q", "-r")
	if err != nil && (!git.Failed(err) || strings.Contains(err.Error(), "No space left")) {
		return err
	}
	return os.Remove(path)
}

// keepUnpushed takes in a backup's packs, and gives a ref to each commit that
// nothing leads to and whose history is whole. The remote's must be there by now.
func (r *Repo) keepUnpushed(ctx context.Context) error {
	for _, path := range r.incomingPacks() {
		pack, err := os.Open(path)
		if err != nil {
			return err
		}
		err = r.Git.Reading(pack).Do(ctx, "unpack-objects", "-q")
		if err := errors.Join(err, pack.Close()); err != nil {
			return err
		}
	}
	out, err := r.Git.Run(ctx, "fsck", "--connectivity-only", "--dangling", "--no-progress")
	if err != nil && !git.Failed(err) {
		return err
	}
	for line := range strings.Lines(out) {
		commit, ok := strings.CutPrefix(strings.TrimSpace(line), "dangling commit ")
		if !ok {
			continue
		}
		err := r.Git.Do(ctx, "rev-list", "--quiet", "--objects", commit, "--not", "--all")
		if git.Failed(err) {
			continue
		}
		if err != nil {
			return err
		}
		if err := r.Git.Do(ctx, "update-ref", recoveredRefs+commit, commit); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repo) incomingPacks() (paths []string) {
	entries, _ := os.ReadDir(filepath.Join(r.Path, incomingDir)) // it is usually missing
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".pack") {
			paths = append(paths, filepath.Join(r.Path, incomingDir, entry.Name()))
		}
	}
	return paths
}
