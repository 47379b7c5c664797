package workspace_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// link is a shell function that commits a submodule: its path, URL and commit.
const link = `link() { git config -f .gitmodules "submodule.$1.path" "$1"; git config -f .gitmodules "submodule.$1.url" "$2"
	git update-index --add --cacheinfo "160000,$3,$1"; git add .gitmodules; git commit -qm Link; }; `

// library runs a script in another repository beside the remote, and returns its head.
func (w *world) library(name, script string) string {
	w.Helper()
	return w.sh(link + `cd ..; git init -q --template= -b main ` + name + `.git; cd ` + name + `.git; ` + script + `; git rev-parse HEAD`)
}

func (w *world) supplied(base, head string, configured ...ticket.Remote) *ticket.Checkout {
	w.Helper()
	c := w.checkout(head, head)
	c.BaseCommit = base
	c.Supplies = must(w.mirror.Supply(w.Context(), ticket.Supply{Remote: w.remote, Base: base, Head: head, Configured: func() []ticket.Remote { return configured }}))(w)
	return c
}

func passOn(http.ResponseWriter, *http.Request) bool { return false }

func TestSubmodulesAreSupplied(t *testing.T) {
	w := newWorld(t)
	w.serve(passOn)
	inner := w.library("inner", "c i.txt inner")
	first := w.library("lib", "c l.txt one; link deep ../inner.git "+inner)
	base := w.publish(link + "link 'vendor/my lib' ../lib.git " + first)
	k := w.open(w.supplied(base, base))
	equal(t, k.run(`git submodule update -q --init --recursive; cat vendor/*/l.txt vendor/*/deep/i.txt; git status --short`), "one\ninner")
	equal(t, k.run(`grep -rl `+token+` . || :`), "")

	second := w.library("lib", "c l.txt two")
	moved := w.publish(link + "link 'vendor/my lib' ../lib.git " + second)
	w.supplied(moved, moved)
	must(k.update(moved))(t)
	equal(t, k.run(`cat vendor/*/l.txt; git status --short`), "two")
	equal(t, len(k.notices), 0)

	k.run(`cd vendor/*; git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m Mine; cd ../..; git commit -qam Bump`)
	refused(t, k.ready(), "never pushed")
}

type resolver func(host string) string

func (r resolver) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(r(host))}, nil
}

func TestSubmodulesThatAreNotSupplied(t *testing.T) {
	w := newWorld(t)
	w.useMirror(workspace.MirrorConfig{Resolver: resolver(func(string) string { return "127.0.0.1" })})
	w.serve(passOn)
	var hits atomic.Int64
	elsewhere := httptest.NewUnstartedServer(nil)
	elsewhere.Config.ConnState = func(net.Conn, http.ConnState) { hits.Add(1) }
	elsewhere.StartTLS()
	defer elsewhere.Close()
	lib := w.library("lib", "c l.txt private")
	local := filepath.Join(w.dir, "lib.git")
	base := w.publish(link + fmt.Sprintf("link a %[2]s %[1]s; link b file://%[2]s %[1]s; link c %[3]s/lib.git %[1]s; link d ext::true %[1]s; link e ../lib.git %[1]s", lib, local, elsewhere.URL))

	// A private ticket gets the one on its own server; then a public one must not.
	equal(t, len(w.supplied(base, base).Supplies.Submodules), 1)
	w.remote.Public = true
	c := w.supplied(base, base)
	equal(t, len(c.Supplies.Submodules), 0)
	k := w.open(c)
	mentions(t, strings.Join(k.notices, ""), `"a" could not`, `"b" could not`, "not a public address", `"d" could not`, `"e" could not`)
	equal(t, hits.Load(), 0)
	k = k.reopen(c)
	equal(t, len(k.notices), 0)

	configured := ticket.Remote{Name: "acme/lib", URL: strings.Replace(w.remote.URL, "remote", "lib", 1), Token: token}
	equal(t, k.reopen(w.supplied(base, base, configured)).run("cat e/l.txt"), "private")

	// Only the base branch says where submodules are.
	equal(t, len(w.supplied(w.base, base, configured).Supplies.Submodules), 0)
}

// A third party's .gitmodules can't make the host use its token.
func TestNestedSubmoduleOfAStranger(t *testing.T) {
	w := newWorld(t)
	w.serve(passOn)
	private := w.library("private", "c p.txt private")
	theirs := w.library("stranger/lib", "link loot ../../private.git "+private)
	base := w.publish(link + "link lib ../stranger/lib.git " + theirs)
	s := w.supplied(base, base).Supplies
	equal(t, len(s.Submodules), 1)
	mentions(t, strings.Join(s.Missing, ""), "lib/loot")
}

// serveLFS puts the remote behind HTTP, with the batch API of Git LFS.
func (w *world) serveLFS() *sync.Map {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		w.Skip(err)
	}
	var objects sync.Map
	w.serve(func(rw http.ResponseWriter, r *http.Request) bool {
		switch name := path.Base(r.URL.Path); {
		case !strings.Contains(r.URL.Path, "/info/lfs/"):
			return false
		case name == "batch":
			var batch struct {
				Operation string           `json:"operation"`
				Objects   []map[string]any `json:"objects"`
			}
			_ = json.NewDecoder(r.Body).Decode(&batch)
			for _, o := range batch.Objects {
				o["actions"] = map[string]any{batch.Operation: map[string]string{"href": fmt.Sprint(w.remote.URL, "/info/lfs/", o["oid"])}}
			}
			rw.Header().Set("Content-Type", "application/vnd.git-lfs+json")
			_ = json.NewEncoder(rw).Encode(batch)
		case r.Method == http.MethodPut:
			content, _ := io.ReadAll(r.Body)
			objects.Store(name, string(content))
		default:
			content, _ := objects.Load(name)
			fmt.Fprint(rw, content)
		}
		return true
	})
	return &objects
}

func oid(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func TestLFS(t *testing.T) {
	w := newWorld(t)
	objects := w.serveLFS()
	objects.Store(oid("big"), "big")
	var hits atomic.Int64
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	defer elsewhere.Close()
	base := w.publish(`c old.bin 'version https://git-lfs.github.com/spec/v1\noid sha256:` + oid("big") + `\nsize 3'
		c .lfsconfig '[lfs]\nurl = ` + elsewhere.URL + `\npushurl = ` + elsewhere.URL + `'; c .gitattributes '*.bin filter=lfs -text'`)
	k := w.open(w.supplied(base, base))
	equal(t, strings.Join(k.notices, ""), "")
	equal(t, k.run("cat old.bin; touch old.bin"), "big")

	k.run("c new.bin " + secret)
	refused(t, k.ready(), "LFS object", "holds a secret")
	k.run(`git reset -q --hard HEAD~; c new.bin new; echo bad >$(find .git/lfs/objects -name ` + oid("new\n") + `)`)
	refused(t, k.ready(), "not what its pointer says")

	head := k.deliver(`echo new >$(find .git/lfs/objects -name ` + oid("new\n") + `)`)
	check(t, w.mirror.Push(t.Context(), w.remote, ticket.Push{Branch: branch, Commit: head}))
	pushed, _ := objects.Load(oid("new\n"))
	equal(t, pushed, any("new\n"))
	mentions(t, w.inMirror("show "+head+":new.bin"), oid("new\n"))
	equal(t, hits.Load(), 0)

	k.run("touch *.bin")
	check(t, k.ws.Close())
	check(t, w.manager.Discard(t.Context(), "t1", head))
}

func TestWorkerIsFirstToUseLFS(t *testing.T) {
	w := newWorld(t)
	objects := w.serveLFS()
	head := w.start().deliver(`git lfs install --local; git lfs track '*.bin'; git add .; c new.bin new; touch -d 2001-01-01 new.bin`)
	check(t, w.mirror.Push(t.Context(), w.remote, ticket.Push{Branch: branch, Commit: head}))
	pushed, _ := objects.Load(oid("new\n"))
	equal(t, pushed, any("new\n"))
}

func TestRemoteWithoutLFS(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip(err)
	}
	w := newWorld(t)
	w.serve(func(rw http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.URL.Path, "/info/lfs/") {
			return false
		}
		rw.Header().Set("Content-Type", "application/json")
		rw.WriteHeader(http.StatusNotFound)
		fmt.Fprint(rw, `{"message": "Not Found"}`)
		return true
	})
	head := w.start().deliver(`git lfs install --local; git lfs track '*.bin'; git add .; c new.bin new`)
	mentions(t, source.Explain(w.mirror.Push(t.Context(), w.remote, ticket.Push{Branch: branch, Commit: head})), "Git LFS turned on")
}

func TestNestedRepositoryIsRefused(t *testing.T) {
	k := newWorld(t).start()
	k.run(`git clone -q . 'new app'; git add .; git commit -qm Add`)
	refused(t, k.ready(), `"new app" is a git repository of its own`)
	k.run(`git config -f .gitmodules submodule.other.path other; git add .; git commit -qm Other`)
	refused(t, k.ready(), "new app")
	k.deliver(link + `link 'new app' ../app.git $(git -C 'new app' rev-parse HEAD)`)
}

func TestCachesAreSeededOnlyByTrustedPrepare(t *testing.T) {
	w := newWorld(t)
	w.useManager(workspace.Config{Prepare: `mkdir -p ~/.cache; echo prepared >>~/.cache/log; echo x >>~/other`})
	cache := func(id, repository string, trusted bool) string {
		c := w.checkout(w.base, w.base)
		c.Repository, c.Trusted = repository, trusted
		k := &worker{world: w}
		k.ws = must(w.manager.Open(t.Context(), ticket.Assignment{Ticket: id, Checkout: c}, k))(t)
		defer k.ws.Close()
		return k.run(`cat ~/.cache/log ~/other | xargs; echo poison >>~/.cache/log`)
	}
	equal(t, cache("fork", kiln, false), "prepared x")
	equal(t, cache("first", kiln, true), "prepared x")
	equal(t, cache("second", kiln, true), "prepared prepared x")
	equal(t, cache("third", kiln, false), "prepared prepared x")
	equal(t, cache("apart", "acme/other", true), "prepared x")

	// A home that a worker has had never becomes the seed.
	check(t, os.RemoveAll(filepath.Join(w.dir, "tickets", ".seeds")))
	check(t, os.RemoveAll(filepath.Join(w.dir, "tickets", "first", "work")))
	check(t, os.RemoveAll(filepath.Join(w.dir, "tickets", "first", "state.json")))
	mentions(t, cache("first", kiln, true), "poison")
	equal(t, cache("fourth", kiln, true), "prepared x")
}

func TestServe(t *testing.T) {
	k := newWorld(t).open(nil)
	url := must(k.ws.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })))(t)
	get := func(url string) (string, error) {
		resp, err := http.Get(url) //nolint:noctx // loopback
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return string(body), err
	}
	equal(t, must(get(url+"/v1/x"))(t), "/v1/x")
	mentions(t, must(get(url[:strings.LastIndex(url, "/")]+"/v1/x"))(t), "404")
	check(t, k.ws.Close())
	if _, err := k.ws.Serve(http.NotFoundHandler()); err == nil {
		t.Error("a closed workspace serves")
	}
}
