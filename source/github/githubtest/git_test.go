package githubtest_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/github/githubtest"
)

// checkout is a folder in which to run the real git client.
type checkout string

func remote(repo *githubtest.Repo, token string) string {
	return strings.Replace(repo.CloneURL(), "://", "://x-access-token:"+token+"@", 1)
}

func (w *world) clone(repo *githubtest.Repo, token string) checkout {
	c := checkout(w.t.TempDir())
	check(c.git("clone", remote(repo, token), "."))
	return c
}

func (c checkout) git(args ...string) error {
	cmd := exec.Command("git", append([]string{"-c", "user.name=tern", "-c", "user.email=tern@example.com"}, args...)...)
	cmd.Dir, cmd.Env = string(c), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func (c checkout) commit(content string) {
	check(os.WriteFile(filepath.Join(string(c), "kiln.txt"), []byte(content), 0o600))
	check(c.git("commit", "-am", "Change the kiln"))
}

func TestPush(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	c := w.clone(w.repo, w.tern.Token())
	large := make([]byte, 2<<20) // past http.postBuffer, so git sends it chunked
	must(rand.Read(large))
	c.commit(string(large))
	check(c.git("push", "origin", "HEAD:fix"))
	equal(t, "large file arrived", must(w.repo.File("fix", "kiln.txt")) == string(large), true)
	pull := must(w.repo.OpenPull(w.tern, githubtest.PullConfig{Title: "Fix", Head: "fix"}))
	c.commit("small\n")
	check(c.git("push", "origin", "HEAD:fix"))
	equal(t, "pull ref", must(w.repo.File("refs/pull/1/head", "kiln.txt")), "small\n")
	equal(t, "head", pull.HeadSHA(), w.repo.Head("fix"))

	c.commit("next\n")
	w.repo.Protect("main", githubtest.Protection{})
	mentions(t, c.git("push", "origin", "HEAD:main"), "GH006")
	mentions(t, c.git("push", "origin", "HEAD:refs/pull/1/head"), "hidden ref")
	mentions(t, c.git("push", remote(w.repo, "wrong"), "HEAD:fix"), "Authentication failed")
	mentions(t, c.git("push", remote(w.repo, w.drifter.Token()), "HEAD:fix"), "denied to drifter77")
	w.repo.BeforePush(func(p githubtest.Push) error { return errors.New("no $HOME for " + p.Updates[0].Ref) })
	mentions(t, c.git("push", "origin", "HEAD:fix"), "no $HOME for refs/heads/fix")
	equal(t, "head after refusals", must(w.repo.File("fix", "kiln.txt")), "small\n")

	w.repo.BeforePush(func(githubtest.Push) error {
		w.commit(w.mira, "fix", "hers\n")
		return nil
	})
	mentions(t, c.git("push", "--force-with-lease", "origin", "HEAD:fix"), "rejected")
	equal(t, "the racing commit", must(w.repo.File("refs/pull/1/head", "kiln.txt")), "hers\n")

	w.repo.BeforePush(nil)
	check(c.git("push", "origin", ":fix"))
	equal(t, "closed with its branch", pull.Closed(), true)
}

func TestForkPull(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	fork, base := must(w.repo.Fork(w.drifter)), w.repo.Head("main")
	must(fork.Commit(w.drifter, githubtest.Change{Files: map[string]string{"kiln.txt": "forked\n"}}))
	c := w.clone(fork, w.tern.Token())
	c.commit("helped\n")
	mentions(t, c.git("push", "origin", "main"), "403")
	must(w.repo.OpenPull(w.drifter, githubtest.PullConfig{Title: "Fix", Fork: fork, Head: "main", MaintainerCanModify: true}))
	check(c.git("push", "origin", "main"))
	mentions(t, c.git("push", "origin", "main:other"), "permission denied")
	check(c.git("fetch", w.repo.CloneURL(), "refs/pull/1/head"))

	p := got(w.gh.PullRequests.Get(w.ctx, owner, name, 1))
	equal(t, "head", []string{p.Head.GetLabel(), p.Head.GetSHA(), p.Head.Repo.GetCloneURL()}, []string{"drifter77:main", fork.Head("main"), fork.CloneURL()})
	equal(t, "the base's branches", w.repo.Branches(), map[string]string{"main": base})
	equal(t, "parent", got(w.gh.Repositories.Get(w.ctx, "drifter77", name)).Parent.GetFullName(), "acme/kiln")
}

func TestCommitHelpers(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	must(w.repo.Commit(w.tern, githubtest.Change{Branch: "fix", Message: "Add a note\n\nWhy.", Files: map[string]string{`a "窑".txt`: "x\n"}}))
	must(w.repo.Commit(w.mira, githubtest.Change{Branch: "fix", Amend: true, Delete: []string{"kiln.txt"}}))
	log := must(w.repo.Log("main..fix"))
	equal(t, "amended", pluck(log, func(c githubtest.Commit) string { return c.AuthorEmail + " " + c.Message }),
		[]string{"501+mira-k@users.noreply.github.com Add a note\n\nWhy."})
	equal(t, "kept", must(w.repo.File("fix", `a "窑".txt`)), "x\n")
	equal(t, "diff", strings.Contains(must(w.repo.Diff("main", "fix")), "-two"), true)
	check(must(w.repo.OpenPull(w.mira, githubtest.PullConfig{Title: "Note", Head: "fix"})).Squash(w.mira))
	equal(t, "squashed", pluck(must(w.repo.Log("main")), func(c githubtest.Commit) string { return c.Message }), []string{"Note (#1)", "Add the first files"})
	_, err := w.repo.Commit(w.mira, githubtest.Change{Branch: "bad..name"})
	mentions(t, err, "bad..name")
}

func TestCloneFromShallowCheckout(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	w.commit(w.mira, "main", "second\n")
	shallow := checkout(t.TempDir())
	check(shallow.git("clone", "--depth=1", w.repo.CloneURL(), "."))
	repo := must(w.CreateRepo(githubtest.RepoConfig{
		Name: "acme/copy", CloneFrom: string(shallow), DefaultBranch: "trunk", Private: true,
		Writers: []*githubtest.User{w.tern}, Files: map[string]string{"extra": "x"},
	}))
	equal(t, "files", must(repo.File("trunk", "kiln.txt"))+must(repo.File("trunk", "extra")), "second\nx")
	c := w.clone(repo, w.tern.Token())
	c.commit("third\n")
	check(c.git("push", "origin", "HEAD:fix"))

	mentions(t, c.git("fetch", remote(repo, w.drifter.Token())), "not found")
	mentions(t, c.git("fetch", repo.CloneURL()), "could not read Username")
	equal(t, "private", status(w.client(w.drifter.Token()).Repositories.Get(w.ctx, owner, "copy")), http.StatusNotFound)
}

func TestBranchesAndContents(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	repos, sha := w.gh.Repositories, w.commit(w.mira, "release/1", "old\n")
	w.repo.Protect("release/1", githubtest.Protection{RequiredApprovals: 2, RequiredChecks: []string{"test"}})
	equal(t, "protected", pluck(got(repos.ListBranches(w.ctx, owner, name, nil)), (*github.Branch).GetProtected), []bool{false, true})
	equal(t, "head", got(repos.GetBranch(w.ctx, owner, name, "release/1", 0)).Commit.GetSHA(), sha)
	equal(t, "missing branch", status(repos.GetBranch(w.ctx, owner, name, "none", 0)), http.StatusNotFound)
	rules := got(repos.GetRulesForBranch(w.ctx, owner, name, "release/1"))
	equal(t, "rules", pluck(rules, func(r *github.RepositoryRule) string { return r.Type }), []string{"pull_request", "required_status_checks"})

	file, _, _, err := repos.GetContents(w.ctx, owner, name, "kiln.txt", &github.RepositoryContentGetOptions{Ref: "release/1"})
	equal(t, "file", must(must(file, err).GetContent()), "old\n")
	_, folder, _, err := repos.GetContents(w.ctx, owner, name, ".github/workflows", nil)
	equal(t, "folder", pluck(must(folder, err), (*github.RepositoryContent).GetPath), []string{".github/workflows/ci.yml"})
	_, _, _, err = repos.GetContents(w.ctx, owner, name, "none", nil)
	mentions(t, err, "404")
}
