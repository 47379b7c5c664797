package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

const (
	// gitTimeout ends a git that the directory's content makes hang.
	gitTimeout = 10 * time.Minute
	// alternatesFile names the mirror whose objects the directory borrows.
	alternatesFile = ".git/" + git.AlternatesFile
	// maxListed is how many paths a message to the worker names.
	maxListed = 20
)

// setCheckout checks a Checkout, and keeps a copy with its gaps filled.
func (w *Workspace) setCheckout(given *ticket.Checkout) error {
	c := *given
	c.From = cmp.Or(c.From, c.Head)
	c.BaseCommit = cmp.Or(c.BaseCommit, c.Head)
	c.Base = cmp.Or(c.Base, "main")
	c.Branch = cmp.Or(c.Branch, c.Base)
	c.Agent = git.PlainIdentity(c.Agent)
	c.Agent = ticket.Identity{Name: cmp.Or(c.Agent.Name, "Superagent"), Email: cmp.Or(c.Agent.Email, "superagent@localhost")}
	if !filepath.IsAbs(c.Mirror) {
		return source.Permanent(fmt.Errorf("the mirror's path %q is not absolute", c.Mirror), "")
	}
	if err := cmp.Or(git.CheckHashes(c.Head, c.From, c.BaseCommit), git.CheckRefs(c.Branch, c.Base)); err != nil {
		return err
	}
	w.checkout = &c
	w.borrowed.Store(new(w.suppliedDirs(&c)))
	return nil
}

// plainGit returns a git for a repository that the worker hasn't configured.
func (w *Workspace) plainGit() git.Client {
	run := func(ctx context.Context, c Command) error {
		ctx, cancel := context.WithTimeout(ctx, gitTimeout)
		defer cancel()
		p, err := w.start(ctx, c, true)
		if err != nil {
			return err
		}
		return p.Wait()
	}
	g := git.New(run).WithEnv("GIT_DIR=.git", "GIT_WORK_TREE=.", "GIT_ALLOW_PROTOCOL=none").
		With("checkout.workers", "0").With("submodule.recurse", "false").With("diff.ignoreSubmodules", "dirty").
		With("commit.gpgSign", "false").With("log.showSignature", "false").With("merge.verifySignatures", "false").
		With("rerere.enabled", "false").With("pull.twohead", "ort").With("rebase.updateRefs", "false")
	if c := w.checkout; c != nil {
		g = g.WithAll(identity(c.Agent))
	}
	return g
}

// identity returns the settings that make commits the agent's. Models often set
// user.name and user.email out of habit, and the other two pairs outrank those.
func identity(agent ticket.Identity) (config []git.Setting) {
	for _, role := range []string{"user", "author", "committer"} {
		config = append(config, git.Setting{Key: role + ".name", Value: agent.Name}, git.Setting{Key: role + ".email", Value: agent.Email})
	}
	return config
}

// git returns a git that runs none of the programs that the repository's
// configuration names.
func (w *Workspace) git(ctx context.Context) (git.Client, error) {
	g, err := withoutDrivers(ctx, w.plainGit())
	return w.withLFS(g), err
}

func (w *Workspace) withLFS(g git.Client) git.Client {
	if w.usesLFS() {
		return g.WithAll(lfsConfig)
	}
	return g
}

// withoutDrivers overrides filters and merge drivers by name, since they have no common
// switch.
func withoutDrivers(ctx context.Context, g git.Client) (git.Client, error) {
	out, _, err := g.Ask(ctx, "config", "-z", "--name-only", "--get-regexp", `^(filter\..*\.(clean|smudge|process|required)|merge\..*\.driver|branch\..*\.mergeoptions|lfs\.(extension|customtransfer)\..*|credential\.(.*\.)?helper|core\.(askpass|sshcommand))$`)
	for _, key := range git.SplitZ(out) {
		value := ""
		if strings.HasSuffix(key, ".driver") {
			value = "git merge-file %A %O %B"
		}
		g = g.With(key, value)
	}
	return g, err
}

// checkOut fills an empty work directory, and returns what the worker must know.
func (w *Workspace) checkOut(ctx context.Context) (notice string, err error) {
	kept, err := w.clone(ctx, "--hard", w.checkout.Head)
	if err != nil {
		return "", err
	}
	return w.checkOutAgain(ctx, w.withLFS(w.plainGit()), kept)
}

// clone makes the repository, and resets to head in the given mode. It is what
// git clone --shared does, but in two processes and with only the mirror's
// branches and tags. It returns what keepLineEnds does.
func (w *Workspace) clone(ctx context.Context, mode, head string) (kept []string, err error) {
	c, g := w.checkout, w.plainGit()
	if err := g.WithEnv("GIT_WORK_TREE="+w.layout.Work, "GIT_DIR="+filepath.Join(w.layout.Work, ".git")).
		Do(ctx, "init", "--quiet", "--template=", "--initial-branch="+c.Branch); err != nil {
		return nil, err
	}
	err = w.inWork(func(root *os.Root) error {
		config, err := root.ReadFile(".git/config")
		quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
		for _, s := range identity(c.Agent) {
			section, key, _ := strings.Cut(s.Key, ".")
			config = fmt.Appendf(config, "[%s]\n\t%s = \"%s\"\n", section, key, quote(s.Value))
		}
		return errors.Join(err, disk.Put(root, ".git/config", config), git.Borrow(root, ".git", c.Mirror), git.Show(root, c.Mirror, c.Base),
			disk.Put(root, ".git/info/exclude", nil), disk.MkdirAll(root, ".git/hooks"),
			disk.Put(root, ".git/"+git.Heads+c.Branch, []byte(head+"\n")),
			disk.Put(root, ".git/"+git.Origin+c.Base, []byte(c.BaseCommit+"\n")))
	})
	if err != nil {
		return nil, err
	}
	old := w.state
	w.state = state{
		Mirror: c.Mirror, Branch: c.Branch, Head: head, Agent: c.Agent, Stuck: old.Stuck, Missing: old.Missing,
		Prepared: old.Prepared, SetUp: old.SetUp, Leftovers: old.Leftovers, Seed: old.Seed, Notice: old.Notice,
	}
	if err := w.withLFS(g).Do(ctx, "reset", "--quiet", mode, head, "--"); err != nil {
		return nil, err
	}
	if err := w.overlookLeftovers(ctx, g); err != nil {
		return nil, err
	}
	return w.keepLineEnds(ctx, g)
}

// shown returns where the repository's branches and tags are, as the worker was
// last shown them. What they reach is none of its unpushed work.
func (w *Workspace) shown() (hashes []string) {
	_ = w.inWork(func(root *os.Root) error { // without a directory there are none
		hashes = git.Shown(root).Hashes()
		return nil
	})
	return hashes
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

// checkClean returns a Refusal if an operation is half done or something is
// uncommitted. Untracked files count if untracked is "normal", not if "no".
func (w *Workspace) checkClean(ctx context.Context, g git.Client, untracked string) error {
	if err := w.showEdits(ctx, g); err != nil {
		return err
	}
	op := w.operation()
	changes, err := g.Status(ctx, untracked)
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

// conflicts returns the status lines of unmerged paths.
func conflicts(ctx context.Context, g git.Client) ([]string, error) {
	lines, err := g.Status(ctx, "no")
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
	if err := cmp.Or(git.CheckHashes(held...), w.attach(ctx)); err != nil {
		return err
	}
	if err := w.noteLeftovers(ctx); err != nil {
		return err
	}
	g, err := w.git(ctx)
	if err == nil {
		err = w.checkClean(ctx, g, "normal")
	}
	var beyond string
	if err == nil {
		beyond, err = g.Newest(ctx, git.Range(nil, slices.Concat(held, w.shown())), "--all", "--not", "--remotes=origin")
	}
	if _, dirty := errors.AsType[ticket.Refusal](err); dirty || beyond != "" {
		return ticket.ErrUnpushed
	} else if git.Failed(err) { // nobody can tell what it holds
		return fmt.Errorf("%w: %w", ticket.ErrUnpushed, err)
	}
	return err
}
