package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

const token = "ghp_0123456789abcdef"

// serve puts the remote behind HTTP. A request that intercept answers goes no further.
func (w *world) serve(intercept func(http.ResponseWriter, *http.Request) bool) {
	backend := &cgi.Handler{Path: must(exec.LookPath("git"))(w), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + w.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=tern"}}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			rw.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			rw.WriteHeader(http.StatusUnauthorized)
		} else if !intercept(rw, r) {
			backend.ServeHTTP(rw, r)
		}
	}))
	w.Cleanup(server.Close)
	w.remote.URL, w.remote.Token = server.URL+"/remote.git", token
}

func permanent(t *testing.T, err error, words ...string) {
	t.Helper()
	if !source.IsPermanent(err) {
		t.Fatalf("got %v, want a permanent error", err)
	}
	mentions(t, source.Explain(err), words...)
}

func TestCase23_TokenIsNeverShown(t *testing.T) {
	w := newWorld(t)
	var failing atomic.Bool
	w.serve(func(rw http.ResponseWriter, r *http.Request) bool {
		lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, name := range lines {
			line, _ := os.ReadFile(name)
			if s := string(line); strings.Contains(s, r.Host) && (strings.Contains(s, token) || strings.Contains(s, "Basic")) {
				t.Errorf("the token is an argument: %q", s)
			}
		}
		if failing.Load() {
			http.Error(rw, fmt.Sprintf("bad https://x:%s@forge.example/ %s", token, r.Header.Get("Authorization")), http.StatusInternalServerError)
		}
		return failing.Load()
	})
	w.remote.User = "tern"
	w.publish(`c b.txt b`)
	push := ticket.Push{Branch: branch, Commit: w.start().deliver(`c c.txt c`)}
	check(t, w.mirror.Push(t.Context(), w.remote, push))

	failing.Store(true)
	for _, err := range []error{w.mirror.Fetch(t.Context(), w.remote, time.Now()), w.mirror.Push(t.Context(), w.remote, push)} {
		mentions(t, fmt.Sprint(err), "https://x:[redacted]@", "Basic [redacted]")
		equal(t, source.IsPermanent(err), false)
	}
	equal(t, w.sh(`grep -rlE '`+token+`|Authorization' ../mirrors ../tickets || true`), "")

	w.remote.Token = "ghp_expired_0123"
	permanent(t, w.mirror.Fetch(t.Context(), w.remote, time.Now()), "token")
	w.remote.URL = strings.Replace(w.remote.URL, "//", "//x:hunter2@", 1)
	err := w.mirror.Fetch(t.Context(), w.remote, time.Now())
	permanent(t, err, "login")
	equal(t, strings.Contains(err.Error(), "hunter2"), false)
}

func TestTokenStaysWithItsServer(t *testing.T) {
	w := newWorld(t)
	var visits atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		visits.Add(1)
		equal(t, r.Header.Get("Authorization"), "")
		http.NotFound(rw, r)
	}))
	defer other.Close()
	w.serve(func(rw http.ResponseWriter, r *http.Request) bool {
		http.Redirect(rw, r, other.URL+r.URL.String(), http.StatusMovedPermanently)
		return true
	})
	permanent(t, w.mirror.Fetch(t.Context(), w.remote, time.Now()), "moved")
	equal(t, visits.Load(), 0)
	permanent(t, w.mirror.Push(t.Context(), w.remote, ticket.Push{Branch: "main", Commit: w.base, URL: other.URL + "/fork.git"}), "not found")
	equal(t, visits.Load(), 1)
}

func TestFetchesCoalesce(t *testing.T) {
	w := newWorld(t)
	var fetches atomic.Int32
	w.serve(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			fetches.Add(1)
		}
		return false
	})
	since := time.Now()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { equal(t, w.mirror.Fetch(t.Context(), w.remote, since), nil) })
	}
	wg.Wait()
	equal(t, fetches.Load(), 1)

	pull := w.sh(`c p.txt p; git push -q origin HEAD:refs/pull/7/head; git rev-parse HEAD`)
	check(t, w.mirror.Fetch(t.Context(), w.remote, since, "refs/pull/7/head"))
	equal(t, must(w.mirror.Snapshot(t.Context(), kiln, "refs/pull/7/head"))(t).Commit, pull)
	equal(t, errors.Is(w.mirror.Fetch(t.Context(), w.remote, since, "refs/pull/8/head"), fs.ErrNotExist), true)
	permanent(t, w.mirror.Fetch(t.Context(), w.remote, since, "refs/pull/7/head:refs/heads/main"))
}

func TestFetchEndsWithItsContext(t *testing.T) {
	w := newWorld(t)
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	w.serve(func(_ http.ResponseWriter, r *http.Request) bool {
		cancel()
		<-r.Context().Done()
		close(hungUp)
		return true
	})
	equal(t, errors.Is(w.mirror.Fetch(ctx, w.remote, time.Now()), context.Canceled), true)
	<-hungUp
}

func TestFetchSurvivesLeftovers(t *testing.T) {
	w := newWorld(t)
	path := w.path()
	w.sh(`cd ` + path + `; touch refs/heads/main.lock packed-refs.lock HEAD.lock objects/pack/tmp_pack_x`)
	w.useMirror(workspace.MirrorConfig{})
	head := w.publish(`c b.txt b`)
	equal(t, must(w.mirror.Snapshot(t.Context(), kiln, "HEAD"))(t).Commit, head)
	absent(t, path+"/objects/pack/tmp_pack_x")

	w.sh(`mv ` + path + ` ` + path + `.new; touch ` + path + `.new/config.lock`)
	w.useMirror(workspace.MirrorConfig{})
	check(t, w.mirror.Fetch(t.Context(), w.remote, time.Now()))
	equal(t, w.inMirror("rev-parse HEAD"), head)
}

func TestFetchIgnoresTheOperatorsGit(t *testing.T) {
	w := newWorld(t)
	w.sh(`git config -f ../.gitconfig url./nowhere/.insteadOf /`)
	t.Setenv("HOME", w.dir)
	t.Setenv("GIT_OBJECT_DIRECTORY", "/nowhere")
	w.useMirror(workspace.MirrorConfig{})
	equal(t, w.publish(`c b.txt b`), w.inMirror("rev-parse HEAD"))
}

func TestBorrowedObjectsAreKept(t *testing.T) {
	w := newWorld(t)
	gone := w.publish(`git checkout -qb gone; c g.txt g`)
	w.sh(`git push -q origin :gone; cd ` + w.path() + `; git repack -qd
		for i in $(seq 52); do echo $i | git hash-object -w --stdin | git pack-objects -q objects/pack/pack; done`)
	check(t, w.mirror.Fetch(t.Context(), w.remote, time.Now()))
	equal(t, w.sh(`test $(ls `+w.path()+`/objects/pack/*.pack | wc -l) -lt 9 && echo few`), "few")
	_, err := w.mirror.Snapshot(t.Context(), kiln, "refs/heads/gone")
	equal(t, errors.Is(err, fs.ErrNotExist), true)
	equal(t, w.open(w.checkout(gone, gone)).run(`cat g.txt`), "g")
}

func TestRepositoryNames(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"../../x", "acme-kiln", "Acme/Kiln"} {
		check(t, w.mirror.Fetch(t.Context(), ticket.Remote{Name: name, URL: w.remote.URL}, time.Now()))
		equal(t, filepath.Dir(must(w.mirror.Snapshot(t.Context(), name, "HEAD"))(t).Path), filepath.Dir(w.path()))
	}
	equal(t, len(must(os.ReadDir(filepath.Dir(w.path())))(t)), 4)
}

func TestDefaultBranch(t *testing.T) {
	w := newWorld(t)
	w.remote.Default = ""
	for _, name := range []string{"trunk", "stem"} {
		w.sh(`git -C ../remote.git branch -m ` + name)
		check(t, w.mirror.Fetch(t.Context(), w.remote, time.Now()))
		equal(t, must(w.mirror.Snapshot(t.Context(), kiln, "HEAD"))(t).Branch, name)
	}
	w.sh(`git init -q --bare ../empty.git`)
	permanent(t, w.mirror.Fetch(t.Context(), ticket.Remote{Name: "e", URL: w.dir + "/empty.git"}, time.Now()), "empty", "first commit")
	permanent(t, w.mirror.Fetch(t.Context(), ticket.Remote{Name: "n", URL: w.dir + "/none.git"}, time.Now()), "name")
}

func TestOldGit(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/git", []byte("#!/bin/sh\necho git version 2.30.2\n"), 0o700))
	t.Setenv("PATH", dir)
	_, err := workspace.NewMirror(workspace.MirrorConfig{Dir: dir})
	permanent(t, err, "2.30.2", "2.38")
}

func TestCase19_APersonsPushSurvives(t *testing.T) {
	w := newWorld(t)
	k := w.start()
	push := func(commit, lease string) error {
		return w.mirror.Push(t.Context(), w.remote, ticket.Push{Branch: branch, Commit: commit, Lease: lease})
	}
	first := k.deliver(`c b.txt b`)
	check(t, push(first, ""))
	check(t, push(first, "")) // a repeat
	second := k.deliver(`c c.txt c`)
	equal(t, errors.Is(push(second, ""), ticket.ErrMoved), true)

	theirs := w.publish(`git fetch -q; git checkout -q ` + branch + `; git commit -q --amend -m Amended`)
	equal(t, errors.Is(push(second, first), ticket.ErrMoved), true)

	// Now they push while the agent's own push is under way.
	later := w.sh(`c d.txt d; git push -q origin HEAD:refs/heads/later; git rev-parse HEAD`)
	hook := func(script string) {
		w.sh(`mkdir -p ../remote.git/hooks`)
		check(t, os.WriteFile(w.dir+"/remote.git/hooks/pre-receive", []byte("#!/bin/sh\n"+script), 0o700))
	}
	hook("echo " + later + " > refs/heads/" + branch)
	equal(t, errors.Is(push(second, theirs), ticket.ErrMoved), true)
	equal(t, w.sh(`git -C ../remote.git rev-parse `+branch), later)

	hook("echo signed commits only >&2; exit 1")
	permanent(t, push(second, later), "signed commits only")
	permanent(t, w.mirror.Push(t.Context(), w.remote, ticket.Push{Branch: "main", Commit: second, Lease: w.base}), "default branch")
	permanent(t, w.mirror.Push(t.Context(), w.remote, ticket.Push{Branch: "x:refs/tags/v1", Commit: second}), "not a valid name")
	permanent(t, push("", later), "hash") // which would delete the branch
}
