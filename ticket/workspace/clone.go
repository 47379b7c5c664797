package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	// gitTimeout ends a git that the directory's content makes hang.
	gitTimeout = 10 * time.Minute
	origin     = "refs/remotes/origin/"
	// alternatesFile names the mirror whose objects the directory borrows.
	alternatesFile = ".git/objects/info/alternates"
	// maxListed is how many paths a message to the worker names.
	maxListed = 20
)

// adopt checks a Checkout, and keeps a copy with its gaps filled.
func (w *Workspace) adopt(given *ticket.Checkout) error {
	c := *given
	c.From, c.BaseCommit = cmp.Or(c.From, c.Head), cmp.Or(c.BaseCommit, c.Head)
	c.Base = cmp.Or(c.Base, "main")
	c.Branch = cmp.Or(c.Branch, c.Base)
	c.Agent = plainIdentity(c.Agent)
	c.Agent = ticket.Identity{Name: cmp.Or(c.Agent.Name, "Superagent"), Email: cmp.Or(c.Agent.Email, "superagent@localhost")}
	if !filepath.IsAbs(c.Mirror) {
		return source.Permanent(fmt.Errorf("the mirror's path %q is not absolute", c.Mirror), "")
	}
	if err := cmp.Or(checkHashes(c.Head, c.From, c.BaseCommit), checkRefs(c.Branch, c.Base)); err != nil {
		return err
	}
	w.checkout = &c
	w.borrowed.Store(new(borrowed(&c)))
	return nil
}

// plainGit returns a git for a repository that the worker hasn't configured.
func (w *Workspace) plainGit() git {
	run := func(ctx context.Context, c Command) error {
		ctx, cancel := context.WithTimeout(ctx, gitTimeout)
		defer cancel()
		p, err := w.start(ctx, c, true)
		if err != nil {
			return err
		}
		return p.Wait()
	}
	g := quietGit(run, verbatim).withEnv("GIT_DIR=.git", "GIT_WORK_TREE=.", "GIT_ALLOW_PROTOCOL=none").
		with("checkout.workers", "0").with("submodule.recurse", "false").with("diff.ignoreSubmodules", "dirty").
		with("commit.gpgSign", "false").with("log.showSignature", "false").with("merge.verifySignatures", "false").
		with("rerere.enabled", "false").with("pull.twohead", "ort").with("rebase.updateRefs", "false")
	if c := w.checkout; c != nil {
		g.config = slices.Concat(g.config, identity(c.Agent))
	}
	return g
}

// identity returns the settings that make commits the agent's. Models often set
// user.name and user.email out of habit, and the other two pairs outrank those.
func identity(agent ticket.Identity) (config [][2]string) {
	for _, role := range []string{"user", "author", "committer"} {
		config = append(config, [2]string{role + ".name", agent.Name}, [2]string{role + ".email", agent.Email})
	}
	return config
}

// git returns a git that runs none of the programs that the repository's
// configuration names.
func (w *Workspace) git(ctx context.Context) (git, error) {
	g, err := disarm(ctx, w.plainGit())
	return w.withLFS(g), err
}

func (w *Workspace) withLFS(g git) git {
	if w.usesLFS() {
		g.config = slices.Concat(g.config, lfsConfig)
	}
	return g
}

// disarm overrides filters and merge drivers by name, since they have no common
// switch.
func disarm(ctx context.Context, g git) (git, error) {
	out, _, err := g.ask(ctx, "config", "-z", "--name-only", "--get-regexp", `^(filter\..*\.(clean|smudge|process|required)|merge\..*\.driver|branch\..*\.mergeoptions|lfs\.(extension|customtransfer)\..*|credential\.(.*\.)?helper|core\.(askpass|sshcommand))$`)
	for _, key := range splitZ(out) {
		value := ""
		if strings.HasSuffix(key, ".driver") {
			value = "git merge-file %A %O %B"
		}
		g = g.with(key, value)
	}
	return g, err
}

// checkOut fills an empty work directory, and returns what the worker must know.
func (w *Workspace) checkOut(ctx context.Context) (notice string, err error) {
	spared, err := w.clone(ctx, "--hard", w.checkout.Head)
	if err != nil {
		return "", err
	}
	return w.checkOutAgain(ctx, w.withLFS(w.plainGit()), spared)
}

// clone makes the repository, and resets to head in the given mode. It is what
// git clone --shared does, less the mirror's refs, and in two processes. It
// returns what spareLineEnds does.
func (w *Workspace) clone(ctx context.Context, mode, head string) (spared []string, err error) {
	c, g := w.checkout, w.plainGit()
	if err := g.withEnv("GIT_WORK_TREE="+w.layout.Work, "GIT_DIR="+filepath.Join(w.layout.Work, ".git")).
		do(ctx, "init", "--quiet", "--template=", "--initial-branch="+c.Branch); err != nil {
		return nil, err
	}
	err = w.inWork(func(root *os.Root) error {
		config, err := root.ReadFile(".git/config")
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
		for _, kv := range identity(c.Agent) {
			section, key, _ := strings.Cut(kv[0], ".")
			config = fmt.Appendf(config, "[%s]\n\t%s = \"%s\"\n", section, key, quote(kv[1]))
		}
		return errors.Join(err, put(root, ".git/config", config), w.borrow(root),
			put(root, ".git/info/exclude", nil), root.MkdirAll(".git/hooks", 0o755),
			put(root, ".git/"+heads+c.Branch, []byte(head+"\n")),
			put(root, ".git/"+origin+c.Base, []byte(c.BaseCommit+"\n")))
	})
	if err != nil {
		return nil, err
	}
	w.state.Mirror, w.state.Branch, w.state.Head, w.state.Agent = c.Mirror, c.Branch, head, c.Agent
	w.state.LFS, w.state.Submodules = false, nil
	if err := w.withLFS(g).do(ctx, "reset", "--quiet", mode, head, "--"); err != nil {
		return nil, err
	}
	return w.spareLineEnds(ctx, g)
}

func (w *Workspace) borrow(root *os.Root) error {
	return put(root, alternatesFile, alternates(w.checkout.Mirror))
}

// put writes a new file in place of whatever had its name.
func put(root *os.Root, name string, content []byte) error {
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o755), root.RemoveAll(name)); err != nil {
		return err
	}
	return root.WriteFile(name, content, 0o644)
}

// has reports whether the work directory holds name.
func (w *Workspace) has(name string) bool {
	return w.lstat(name) == nil
}

// lacks reports that name is certainly not in the work directory.
func (w *Workspace) lacks(name string) bool {
	return errors.Is(w.lstat(name), fs.ErrNotExist)
}

func (w *Workspace) lstat(name string) error {
	return w.inWork(func(root *os.Root) error { _, err := root.Lstat(name); return err })
}

// operation names the git command that was left half done, if one was.
func (w *Workspace) operation() string {
	for _, op := range [][2]string{
		{"rebase-apply/applying", "am"}, {"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
		{"REVERT_HEAD", "revert"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"sequencer", "cherry-pick"},
	} {
		if w.has(".git/" + op[0]) {
			return op[1]
		}
	}
	return ""
}

// settled returns a Refusal if an operation is half done or something is
// uncommitted. Untracked files count if untracked is "normal", not if "no".
func (w *Workspace) settled(ctx context.Context, g git, untracked string) error {
	op := w.operation()
	changes, err := status(ctx, g, untracked)
	switch {
	case err != nil:
		return err
	case op != "":
		return ticket.Refuse("A git %[1]s is in progress. Finish it with `git %[1]s --continue`, or abort it.%s", op, list(changes))
	case len(changes) > 0:
		return ticket.Refuse("The directory has uncommitted changes. Commit what belongs to the work, and remove the rest.%s", list(changes))
	}
	return nil
}

// status returns the lines of git's short status.
func status(ctx context.Context, g git, untracked string) ([]string, error) {
	out, err := g.run(ctx, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", "--untracked-files="+untracked)
	return splitZ(out), err
}

// conflicts returns the status lines of unmerged paths.
func conflicts(ctx context.Context, g git) ([]string, error) {
	lines, err := status(ctx, g, "no")
	return slices.DeleteFunc(lines, func(line string) bool {
		code, _, _ := strings.Cut(line, " ")
		return !strings.Contains(code, "U") && code != "AA" && code != "DD"
	}), err
}

// list renders paths for the worker, one to a line.
func list(lines []string) string {
	var b strings.Builder
	for _, line := range lines[:min(len(lines), maxListed)] {
		b.WriteString("\n" + source.Clip(strings.ReplaceAll(source.Visible(line), "\n", `\n`), 200))
	}
	if more := len(lines) - maxListed; more > 0 {
		fmt.Fprintf(&b, "\nand %d more", more)
	}
	return b.String()
}

// checkPushed returns ticket.ErrUnpushed unless the host has all of the work.
func (w *Workspace) checkPushed(ctx context.Context, pushed string) error {
	if w.unfinished() {
		return nil
	}
	if err := w.load(); err != nil || w.state.Mirror == "" && !w.has(".git") {
		return err
	}
	held := slices.DeleteFunc([]string{pushed, w.state.Head}, func(s string) bool { return s == "" })
	w.layout.Mirror = w.state.Mirror
	if err := cmp.Or(checkHashes(held...), w.attach(ctx)); err != nil {
		return err
	}
	g, err := w.git(ctx)
	if err == nil {
		err = w.settled(ctx, g, "normal")
	}
	var beyond string
	if err == nil {
		beyond, err = g.run(ctx, slices.Concat([]string{"rev-list", "--max-count=1", "--ignore-missing", "--all", "--not", "--remotes=origin"}, held, []string{"--"})...)
	}
	if _, dirty := errors.AsType[ticket.Refusal](err); dirty || beyond != "" {
		return ticket.ErrUnpushed
	} else if isGitError(err) { // nobody can tell what it holds
		return fmt.Errorf("%w: %w", ticket.ErrUnpushed, err)
	}
	return err
}
