package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

// lfsConfig turns the filter on. A file whose object is missing stays a pointer.
var lfsConfig = []git.Setting{
	{Key: "filter.lfs.process", Value: "git-lfs filter-process"},
	{Key: "filter.lfs.clean", Value: "git-lfs clean -- %f"},
	{Key: "filter.lfs.smudge", Value: "git-lfs smudge -- %f"},
	{Key: "filter.lfs.required", Value: "true"},
	{Key: "lfs.skipdownloaderrors", Value: "true"},
}

// suppliedDirs returns the directories that hold a Checkout's Supplies.
func (w *Workspace) suppliedDirs(c *ticket.Checkout) []string {
	var dirs []string
	if c.Supplies.LFS {
		dirs = append(dirs, filepath.Join(c.Mirror, git.LFSStore))
	}
	for _, s := range c.Supplies.Submodules {
		dirs = append(dirs, filepath.Join(s.Mirror, "objects"))
	}
	for _, r := range c.Supplies.Readable {
		dirs = append(dirs, w.readableDir(r))
	}
	return dirs
}

// usesLFS also holds where the worker is the first to track a file.
func (w *Workspace) usesLFS() bool {
	return w.state.LFS || w.checkout != nil && w.checkout.Supplies.LFS || w.has(".git/"+git.LFSStore)
}

// addSupplies brings the Checkout's Supplies into the directory. It returns what the
// worker must know and has not been told yet.
func (w *Workspace) addSupplies(ctx context.Context) (notice string, err error) {
	supplies, g := w.checkout.Supplies, w.plainGit()
	missing := slices.Clone(supplies.Missing)
	if err := w.share(w.Layout().Borrowed...); err != nil {
		return "", err
	}
	try := func(what string, failure error) {
		if git.Failed(failure) {
			missing = append(missing, fmt.Sprintf("%s could not be checked out: %v", what, failure))
		} else {
			err = cmp.Or(err, failure)
		}
	}
	if supplies.LFS && !w.state.LFS {
		for _, s := range lfsConfig {
			try("Git LFS files", g.Do(ctx, "config", "--replace-all", s.Key, s.Value))
		}
		w.state.LFS = true
	}
	for _, s := range supplies.Submodules {
		try(fmt.Sprintf("The submodule %q", path.Join(s.Parent, s.Path)), w.checkOutSubmodule(ctx, s))
	}
	for _, r := range supplies.Readable {
		try("The repository "+r.Repository, w.checkOutReadable(ctx, r))
	}
	if !slices.Equal(missing, w.state.Missing) && len(missing) > 0 {
		notice = "Your directory is incomplete, and you can't fetch the rest yourself. Say so if that matters to the work.\n" + strings.Join(missing[:min(len(missing), maxListed)], "\n")
	}
	w.state.Missing = missing
	return notice, cmp.Or(err, w.save())
}

// checkOutSubmodule checks out the commit that its parent's HEAD names, unless the
// worker has moved the submodule itself.
func (w *Workspace) checkOutSubmodule(ctx context.Context, s ticket.Submodule) error {
	dir := path.Join(s.Parent, s.Path)
	parent, g := w.gitIn(s.Parent), w.gitIn(dir)
	if !w.has(path.Join(s.Parent, ".git")) {
		return nil
	}
	want, err := parent.Gitlink(ctx, "HEAD", s.Path)
	if err != nil || want == "" {
		return err
	}
	if !w.has(dir + "/.git") {
		delete(w.state.Submodules, dir)
		if err := w.inWork(func(root *os.Root) error { return disk.MkdirAll(root, dir) }); err != nil {
			return &git.Error{Command: "init", Text: "its path is not a directory"}
		}
		// With these, `git submodule update` finds nothing left to do.
		err := errors.Join(g.Do(ctx, "init", "--quiet", "--template="), parent.Do(ctx, "config", "--replace-all", "submodule."+s.Name+".url", s.Mirror))
		if err != nil {
			return err
		}
	}
	last := w.state.Submodules[dir]
	if last.Mirror != s.Mirror {
		if err := w.inWork(func(root *os.Root) error { return git.Borrow(root, dir+"/.git", s.Mirror) }); err != nil {
			return &git.Error{Command: "init", Text: "its .git is not a directory"}
		}
	}
	if last.Commit != want {
		if g, err = withoutDrivers(ctx, g); err != nil {
			return err
		}
		now, _, err := g.Ask(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
		if err == nil && (now == last.Commit || now == "") {
			err = g.Do(ctx, "checkout", "--quiet", "--detach", want)
		}
		if err != nil {
			return err
		}
	}
	if w.state.Submodules == nil {
		w.state.Submodules = map[string]submoduleState{}
	}
	w.state.Submodules[dir] = submoduleState{s.Mirror, want}
	return nil
}

func (w *Workspace) gitIn(dir string) git.Client {
	dir = filepath.Join(w.layout.Work, dir)
	return w.plainGit().WithEnv("GIT_WORK_TREE="+dir, "GIT_DIR="+filepath.Join(dir, ".git"))
}

// checkSubmodules refuses a HEAD that names a commit made in this directory's
// copy of a submodule, since nobody else could check that out.
func (w *Workspace) checkSubmodules(ctx context.Context) error {
	for _, s := range w.checkout.Supplies.Submodules {
		if s.Parent != "." {
			continue
		}
		commit, err := w.plainGit().Gitlink(ctx, "HEAD", s.Path)
		if err != nil {
			return err
		}
		has := func(g git.Client) bool { return g.Do(ctx, "cat-file", "-e", commit) == nil }
		g := w.gitIn(s.Path)
		if commit != "" && !has(g.WithEnv("GIT_OBJECT_DIRECTORY="+filepath.Join(s.Mirror, "objects"))) && has(g) {
			return ticket.Refuse("The submodule %q is at a commit of yours, and submodules are never pushed. Put it back, and say what it would need.", s.Path)
		}
	}
	return nil
}

// checkNested refuses a repository that was made in the directory and committed
// as if it were a folder. Only its commit's hash would be pushed.
func (w *Workspace) checkNested(ctx context.Context) error {
	g := w.plainGit()
	out, err := g.Run(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", "--diff-filter=AT", w.checkout.BaseCommit, "HEAD", "--")
	if err != nil {
		return err
	}
	for change := range slices.Chunk(git.SplitZ(out), 2) { // the modes and hashes, then the path
		dir := change[len(change)-1]
		if !strings.Contains(change[0], " 160000 ") || !w.has(dir+"/.git") {
			continue
		}
		_, declared, err := g.Ask(ctx, "config", "--blob=HEAD:.gitmodules", "--fixed-value", "--get-regexp", `^submodule\..*\.path$`, dir)
		if err != nil {
			return err
		} else if !declared {
			return ticket.Refuse("%q is a git repository of its own, so none of its files would be pushed. Take it out with `git rm --cached`, and delete its .git if its files belong to the work.", dir)
		}
	}
	return nil
}

// submoduleState is how the host last left a submodule.
type submoduleState struct {
	Mirror string `json:"mirror"`
	Commit string `json:"commit"`
}
