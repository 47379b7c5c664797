package mirror

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

func hasLFS() bool {
	_, err := exec.LookPath("git-lfs")
	return err == nil
}

var errNoLFS = source.Permanent(errors.New("git-lfs is not on the host's PATH"), "Install git-lfs.")

// gitForLFS returns a git whose remote "origin" is target. The server is always
// target's own, whatever the repository's .lfsconfig says.
func (m *Mirror) gitForLFS(r *Repo, remote ticket.Remote, target string) (git.Client, error) {
	if !hasLFS() {
		return git.Client{}, errNoLFS
	}
	endpoint := target
	if filepath.IsAbs(target) {
		endpoint = "file://" + target
	} else if onWeb(parseRemote(target)) {
		target = strings.TrimSuffix(strings.TrimSuffix(target, "/"), ".git") + ".git"
		endpoint = target + "/info/lfs"
	}
	g, err := m.gitFor(r, remote, target)
	return g.With("remote.origin.url", target).With("lfs.url", endpoint).With("lfs.pushurl", endpoint).
		With("lfs.locksverify", "false").With("lfs.allowincompletepush", "false").With("lfs.transfer.maxretries", "2"), err
}

func (m *Mirror) fetchLFS(ctx context.Context, r *Repo, remote ticket.Remote, commit string) error {
	_, err := m.fetchedLFS.get([2]string{r.Path, commit}, func() (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, supplyTimeout)
		defer cancel()
		g, err := m.gitForLFS(r, remote, remote.URL)
		if err == nil {
			err = os.MkdirAll(filepath.Join(r.Path, git.LFSStore), 0o700)
		}
		if err != nil {
			return false, err
		}
		return true, g.Do(ctx, "lfs", "fetch", "origin", commit)
	})
	return err
}

// importLFS checks the LFS objects that new commits name, and moves them from
// the worker's directory into the mirror. One that isn't there is left for the
// remote to judge, which may have it.
func (c *contentCheck) importLFS(ctx context.Context, r *Repo, work string) error {
	root, err := os.OpenRoot(work)
	if err != nil {
		return nil // the bundle is not a workspace's
	}
	defer root.Close()
	if _, err := root.Lstat(".git/" + git.LFSStore); err != nil {
		return nil // the worker has none
	}
	pointers, err := c.git.Pointers(ctx, c.span())
	if err != nil {
		return err
	}
	var checked []git.Pointer
	var total int64
	for _, p := range pointers {
		if disk.Exists(p.Path(r.Path)) || disk.Exists(p.Path(c.dir)) {
			continue
		}
		total += p.Size
		if total/MaxExpansion > c.config.MaxBundle {
			return RefuseSize(c.config.MaxBundle * MaxExpansion)
		}
		if err := c.checkLFS(ctx, root, p); err == nil {
			checked = append(checked, p)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, p := range checked {
		if err := errors.Join(os.MkdirAll(filepath.Dir(p.Path(r.Path)), 0o700), os.Rename(p.Path(c.dir), p.Path(r.Path))); err != nil {
			return err
		}
	}
	return nil
}

// checkLFS copies one object from the worker's directory into quarantine, and checks it there.
func (c *contentCheck) checkLFS(ctx context.Context, work *os.Root, p git.Pointer) error {
	damaged := ticket.Refuse("The Git LFS object %.12s is not what its pointer says. Delete it from .git/lfs, and add its file again.", p.OID)
	original, size, err := disk.OpenRegular(work, p.Path(".git"))
	if errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err != nil {
		return damaged
	}
	defer original.Close()
	err = p.Store(c.dir, original)
	if size != p.Size || errors.Is(err, git.ErrWrongContent) {
		return damaged
	} else if err != nil {
		return err
	}
	stored, err := os.Open(p.Path(c.dir))
	if err != nil {
		return err
	}
	defer stored.Close()
	return c.checkContent(ctx, "The Git LFS object "+p.OID[:12], "blob", stored)
}

// pushLFS uploads the objects that commit names and no branch of the remote does.
func (m *Mirror) pushLFS(ctx context.Context, r *Repo, remote ticket.Remote, target, commit string) error {
	if !disk.Exists(filepath.Join(r.Path, git.LFSStore)) {
		return nil
	}
	pointers, err := r.Git.Pointers(ctx, []string{commit}, "--not", "--branches")
	var oids []string
	for _, p := range pointers {
		if disk.Exists(p.Path(r.Path)) {
			oids = append(oids, p.OID)
		}
	}
	if err != nil || len(oids) == 0 {
		return err
	}
	g, err := m.gitForLFS(r, remote, target)
	for some := range slices.Chunk(oids, 500) {
		if err == nil {
			err = g.Do(ctx, append([]string{"lfs", "push", "--object-id", "origin"}, some...)...)
		}
	}
	return classify(err)
}
