package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	// lfsStore is where a repository keeps LFS objects. git-lfs also looks there
	// in each repository that a clone borrows from.
	lfsStore = "lfs/objects"
	// maxPointer is the size below which a blob may be an LFS pointer.
	maxPointer = 1024
)

var pointerText = regexp.MustCompile(`^version https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize (\d{1,18})\s*$`)

// lfsConfig turns the filter on. A file whose object is missing stays a pointer.
var lfsConfig = [][2]string{
	{"filter.lfs.process", "git-lfs filter-process"},
	{"filter.lfs.clean", "git-lfs clean -- %f"},
	{"filter.lfs.smudge", "git-lfs smudge -- %f"},
	{"filter.lfs.required", "true"},
	{"lfs.skipdownloaderrors", "true"},
}

func hasLFS() bool {
	_, err := exec.LookPath("git-lfs")
	return err == nil
}

var errNoLFS = source.Permanent(errors.New("git-lfs is not on the host's PATH"), "Install git-lfs.")

// pointer names an LFS object.
type pointer struct {
	oid  string
	size int64
}

func (p pointer) path() string { return filepath.Join(lfsStore, p.oid[:2], p.oid[2:4], p.oid) }

// pointers returns the LFS objects that the revisions' blobs name.
func (g git) pointers(ctx context.Context, revisions []string, options ...string) ([]pointer, error) {
	out, err := g.readingLines(revisions...).run(ctx, append([]string{"rev-list", "--objects", "--no-object-names", "--filter=blob:limit=" + strconv.Itoa(maxPointer), "--stdin"}, options...)...)
	if err != nil {
		return nil, err
	}
	var found []pointer
	err = g.eachObject(ctx, strings.Fields(out), func(o object) error {
		content, err := io.ReadAll(io.LimitReader(o.content, maxPointer))
		if m := pointerText.FindSubmatch(content); m != nil && o.kind == "blob" {
			size, _ := strconv.ParseInt(string(m[2]), 10, 64) // the pattern bounds it
			found = append(found, pointer{string(m[1]), size})
		}
		return err
	})
	return found, err
}

// dialLFS returns a git whose remote "origin" is target. The server is always
// target's own, whatever the repository's .lfsconfig says.
func (m *Mirror) dialLFS(r *repo, remote ticket.Remote, target string) (git, error) {
	if !hasLFS() {
		return git{}, errNoLFS
	}
	endpoint := target
	if filepath.IsAbs(target) {
		endpoint = "file://" + target
	} else if onWeb(parseRemote(target)) {
		target = strings.TrimSuffix(strings.TrimSuffix(target, "/"), ".git") + ".git"
		endpoint = target + "/info/lfs"
	}
	g, err := m.dial(r, remote, target)
	return g.with("remote.origin.url", target).with("lfs.url", endpoint).with("lfs.pushurl", endpoint).
		with("lfs.locksverify", "false").with("lfs.allowincompletepush", "false").with("lfs.transfer.maxretries", "2"), err
}

func (m *Mirror) fetchLFS(ctx context.Context, r *repo, remote ticket.Remote, commit string) error {
	_, err := m.fetchedLFS.get([2]string{r.path, commit}, 256, func() (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, supplyTimeout)
		defer cancel()
		g, err := m.dialLFS(r, remote, remote.URL)
		if err == nil {
			err = os.MkdirAll(filepath.Join(r.path, lfsStore), 0o700)
		}
		if err != nil {
			return false, err
		}
		return true, g.do(ctx, "lfs", "fetch", "origin", commit)
	})
	return err
}

// importLFS checks the LFS objects that new commits name, and moves them from
// the worker's directory into the mirror. One that isn't there is left for the
// remote to judge, which may have it.
func (in inspection) importLFS(ctx context.Context, r *repo, work string) error {
	root, err := os.OpenRoot(work)
	if err != nil {
		return nil // the bundle is not a workspace's
	}
	defer root.Close()
	if _, err := root.Lstat(".git/" + lfsStore); err != nil {
		return nil // the worker has none
	}
	pointers, err := in.git.pointers(ctx, revisions(in.head, in.known))
	if err != nil {
		return err
	}
	checked := map[string]string{} // from its place in the store to its draft
	defer func() {
		for _, draft := range checked {
			os.Remove(draft)
		}
	}()
	var total int64
	for _, p := range pointers {
		place := filepath.Join(r.path, p.path())
		if exists(place) || checked[place] != "" {
			continue
		}
		if total += p.size; total/maxExpansion > in.config.MaxBundle {
			return refuseSize(in.config.MaxBundle * maxExpansion)
		}
		draft, err := os.CreateTemp(r.path+".scratch", "lfs-")
		if err != nil {
			return err
		}
		checked[place] = draft.Name()
		if err := errors.Join(in.copyLFS(draft, root, p), draft.Sync(), draft.Close()); errors.Is(err, fs.ErrNotExist) {
			delete(checked, place)
			os.Remove(draft.Name())
		} else if err != nil {
			return err
		}
	}
	for place, draft := range checked {
		if err := errors.Join(os.MkdirAll(filepath.Dir(place), 0o700), os.Rename(draft, place)); err != nil {
			return err
		}
	}
	return nil
}

func (in inspection) copyLFS(to io.Writer, work *os.Root, p pointer) error {
	damaged := ticket.Refuse("The Git LFS object %.12s is not what its pointer says. Delete it from .git/lfs, and add its file again.", p.oid)
	f, err := work.OpenFile(filepath.Join(".git", p.path()), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err != nil {
		return damaged
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() != p.size {
		return damaged
	}
	sum := sha256.New()
	switch found, err := newSearch(in.config.Secrets.Values()).in(io.TeeReader(io.LimitReader(f, p.size), io.MultiWriter(to, sum))); {
	case err != nil:
		return err
	case found:
		return in.refuseSecret("The Git LFS object " + p.oid[:12])
	case hex.EncodeToString(sum.Sum(nil)) != p.oid:
		return damaged
	}
	return nil
}

// pushLFS uploads the objects that commit names and no branch of the remote does.
func (m *Mirror) pushLFS(ctx context.Context, r *repo, remote ticket.Remote, target, commit string) error {
	if !exists(filepath.Join(r.path, lfsStore)) {
		return nil
	}
	pointers, err := r.git.pointers(ctx, []string{commit}, "--not", "--branches")
	var oids []string
	for _, p := range pointers {
		if exists(filepath.Join(r.path, p.path())) {
			oids = append(oids, p.oid)
		}
	}
	if err != nil || len(oids) == 0 {
		return err
	}
	g, err := m.dialLFS(r, remote, target)
	for some := range slices.Chunk(oids, 500) {
		if err == nil {
			err = g.do(ctx, append([]string{"lfs", "push", "--object-id", "origin"}, some...)...)
		}
	}
	return classify(err)
}
