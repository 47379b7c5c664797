package githubtest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Change describes a commit to make.
type Change struct {
	Branch  string // default: the default branch
	From    string // where Branch starts if it is new; default: the default branch
	Message string // default: "Update files", or the old message when amending
	// Files are written by path. One that starts with "#!" is executable.
	Files  map[string]string
	Delete []string
	// Amend replaces the branch's last commit, as a force push would.
	Amend bool
}

// Commit is one commit of a [Repo.Log].
type Commit struct {
	SHA, Tree               string
	Parents                 []string
	AuthorName, AuthorEmail string
	Message                 string
}

// Commit commits as a person, on any branch, and returns the commit's SHA.
// Pull requests, CI and webhooks follow as they do after a push.
func (r *Repo) Commit(author *User, change Change) (string, error) {
	defer r.s.write()()
	return r.commit(author, change)
}

// DeleteBranch deletes a branch, which closes the pull requests made from it.
func (r *Repo) DeleteBranch(by *User, branch string) error {
	defer r.s.write()()
	if _, err := r.git("update-ref", "-d", "refs/heads/"+branch); err != nil {
		return err
	}
	return r.sync(by)
}

// Branches maps each branch to the SHA of its head.
func (r *Repo) Branches() map[string]string {
	defer r.s.read()()
	return maps.Clone(r.branches)
}

// Head is the SHA of a branch's head, or "" if there is no such branch.
func (r *Repo) Head(branch string) string { return r.Branches()[branch] }

// File returns a file's content at a branch, SHA or other revision.
func (r *Repo) File(rev, path string) (string, error) {
	return r.git("cat-file", "blob", "--end-of-options", rev+":"+path)
}

// Diff returns what head changed since it left base, as a pull request shows it.
func (r *Repo) Diff(base, head string) (string, error) {
	return r.git("diff", "--end-of-options", base+"..."+head, "--")
}

// Log lists the commits of a revision or a range such as "main..fix", newest first.
func (r *Repo) Log(revs string) ([]Commit, error) { return r.log("--end-of-options", revs, "--") }

func (r *Repo) log(args ...string) ([]Commit, error) {
	out, err := r.git(append([]string{"log", "-z", "--topo-order", "--format=%H%n%T%n%P%n%an%n%ae%n%B"}, args...)...)
	return each(records(out), func(record string) Commit {
		f := strings.SplitN(record, "\n", 6)
		return Commit{SHA: f[0], Tree: f[1], Parents: strings.Fields(f[2]), AuthorName: f[3], AuthorEmail: f[4], Message: strings.TrimRight(f[5], "\n")}
	}), err
}

// resolve returns the commit that a revision names.
func (r *Repo) resolve(rev string) (Commit, error) {
	commits, err := r.log("-1", "--end-of-options", rev+"^{commit}", "--")
	if err != nil {
		return Commit{}, err
	}
	if len(commits) == 0 {
		return Commit{}, fmt.Errorf("githubtest: %q names no commit", rev)
	}
	return commits[0], nil
}

// records splits the output of a git command that was given -z.
func records(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

func (r *Repo) initialize(cfg RepoConfig) error {
	if _, err := r.git("init", "--quiet", "--bare", "--template=", "--initial-branch="+r.defaultBranch); err != nil {
		return err
	}
	if cfg.CloneFrom != "" {
		source, err := filepath.Abs(cfg.CloneFrom)
		if err != nil {
			return err
		}
		if _, err := r.git("fetch", "--quiet", "--no-tags", "--update-shallow", source, "HEAD:refs/heads/"+r.defaultBranch); err != nil {
			return err
		}
		if err := r.sync(r.owner); err != nil || len(cfg.Files) == 0 {
			return err
		}
	}
	if cfg.Empty {
		return nil
	}
	if len(cfg.Files) == 0 {
		cfg.Files = map[string]string{"README.md": "# " + r.name + "\n"}
	}
	_, err := r.commit(r.owner, Change{Message: "Add the first files", Files: cfg.Files})
	return err
}

func (r *Repo) commit(author *User, c Change) (string, error) {
	branch := cmp.Or(c.Branch, r.defaultBranch)
	if strings.ContainsAny(branch, "\n") {
		return "", fmt.Errorf("githubtest: commit: %q is not a branch name", branch)
	}
	start := cmp.Or(c.From, r.branches[r.defaultBranch])
	if r.branches[branch] != "" {
		start = "refs/heads/" + branch // a push may have moved it since the last sync
	}
	var last Commit
	if start != "" {
		var err error
		if last, err = r.resolve(start); err != nil {
			return "", err
		}
	}
	parents := strings.Fields(last.SHA)
	if c.Amend {
		parents, c.Message = last.Parents, cmp.Or(c.Message, last.Message)
	}
	return r.importCommit(author, branch, parents, last.Tree, c)
}

// importCommit points branch at a new commit: tree with the change applied.
func (r *Repo) importCommit(author *User, branch string, parents []string, tree string, c Change) (string, error) {
	who, message := r.s.orGhost(author), cmp.Or(c.Message, "Update files")+"\n"
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var in strings.Builder
	fmt.Fprintf(&in, "commit refs/heads/%s\ncommitter %s <%s> %d +0000\ndata %d\n%s",
		branch, who.login, who.email(), r.s.now().Unix(), len(message), message)
	keyword := "from"
	for _, parent := range parents {
		fmt.Fprintf(&in, "%s %s\n", keyword, parent)
		keyword = "merge"
	}
	if tree != "" {
		fmt.Fprintf(&in, "M 040000 %s \"\"\n", tree)
	}
	for _, path := range c.Delete {
		fmt.Fprintf(&in, "D \"%s\"\n", quote(path))
	}
	for _, path := range slices.Sorted(maps.Keys(c.Files)) {
		content, mode := c.Files[path], "100644"
		if strings.HasPrefix(content, "#!") {
			mode = "100755"
		}
		fmt.Fprintf(&in, "M %s inline \"%s\"\ndata %d\n%s\n", mode, quote(path), len(content), content)
	}
	args := []string{"fast-import", "--quiet"}
	if c.Amend {
		args = append(args, "--force")
	}
	if _, err := r.gitWithInput(in.String(), args...); err != nil {
		return "", err
	}
	err := r.sync(author)
	return r.branches[branch], err
}

// sync reads the branches from git and lets everything that depends on them follow.
func (r *Repo) sync(pusher *User) error {
	out, err := r.git("for-each-ref", "--format=%(objectname) %(refname:strip=2)", "refs/heads")
	if err != nil {
		return err
	}
	before := r.branches
	r.branches = map[string]string{}
	for line := range strings.Lines(out) {
		sha, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		r.branches[name] = sha
	}
	for _, base := range r.s.repos {
		for _, p := range base.pulls() {
			if p.open() && (p.headRepo == r || base == r) {
				if err := p.follow(pusher); err != nil {
					return err
				}
			}
		}
	}
	for name, sha := range r.branches {
		if before[name] != sha && r.openPull(r, name) == nil {
			r.runCI(CIRun{Event: Pushed, Branch: name, SHA: sha})
		}
	}
	return nil
}

// git runs git in the bare repository. It needs no lock.
func (r *Repo) git(args ...string) (string, error) { return r.gitWithInput("", args...) }

func (r *Repo) gitWithInput(input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(r.s.ctx, "git", args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = r.s.dir, strings.NewReader(input), &stderr
	cmd.Env = append(r.s.gitEnv(), "GIT_DIR="+r.dir)
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("githubtest: git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

// gitEnv keeps the caller's git settings away from the server's repositories.
func (s *Server) gitEnv() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "HOME=" + s.dir, "GIT_CONFIG_NOSYSTEM=1"}
}

const (
	gitConfig = `[core]
	hooksPath = ~/hooks
	fsync = none
[gc]
	auto = 0
[maintenance]
	auto = false
[http]
	receivepack = true
[receive]
	hideRefs = refs/pull
[uploadpack]
	allowAnySHA1InWant = true
	allowFilter = true
[safe]
	directory = *
`
	// The server decides on a push; the hook has git deliver the refusal. Only
	// the hook can see whether new commits change a workflow.
	preReceiveHook = `#!/bin/sh
while read -r old new ref; do` + rulesHook + `
	[ -n "$GITHUBTEST_NO_WORKFLOWS" ] || continue
	[ -n "$(git rev-list --no-merges -1 "$new" --not --all -- .github/workflows 2>/dev/null)" ] || continue
	GITHUBTEST_REFUSAL="refusing to allow a token to create or update a workflow without the workflow permission"
done
[ -z "$GITHUBTEST_REFUSAL" ] && exit 0
printf '%s\n' "$GITHUBTEST_REFUSAL" >&2
exit 1
`
)

// makeRoot makes the folder that holds the repositories and is git's HOME.
func makeRoot(parent string) (string, error) {
	parent, err := filepath.Abs(cmp.Or(parent, os.TempDir()))
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "githubtest-")
	if err != nil {
		return "", err
	}
	err = cmp.Or(
		os.WriteFile(filepath.Join(dir, ".gitconfig"), []byte(gitConfig), 0o600),
		os.Mkdir(filepath.Join(dir, "hooks"), 0o700),
		os.WriteFile(filepath.Join(dir, "hooks", "pre-receive"), []byte(preReceiveHook), 0o700),
	)
	if err != nil {
		_ = os.RemoveAll(dir)
	}
	return dir, err
}
