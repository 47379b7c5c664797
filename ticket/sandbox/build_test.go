package sandbox_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

type files = map[string]string

func zipped(t testing.TB, content files) string {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for name, text := range content {
		must(must(z.Create(name))(t).Write([]byte(text)))(t)
	}
	check(t, z.Close())
	return b.String()
}

func tarred(t testing.TB, content files) string {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	a := tar.NewWriter(z)
	for name, text := range content {
		check(t, a.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}))
		must(a.Write([]byte(text)))(t)
	}
	check(t, a.Close())
	check(t, z.Close())
	return b.String()
}

// registry serves files to whoever has the password, with BASE in JSON replaced
// by its own address.
func registry(content files, hits *atomic.Int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hits.Add(1)
		text, found := content[r.URL.Path]
		switch _, password, _ := r.BasicAuth(); {
		case password != secret:
			w.WriteHeader(http.StatusUnauthorized)
		case !found:
			http.NotFound(w, r)
		case strings.HasPrefix(text, "{"):
			fmt.Fprint(w, strings.ReplaceAll(text, "BASE", "https://"+r.Host))
		default:
			fmt.Fprint(w, text)
		}
	})
}

// mirrored serves files as a company's mirror with a login and its own authority,
// and names it in a file of the operator's, as MIRROR.
func mirrored(t *testing.T, content files, file, setting string, c workspace.Config) (*world, *atomic.Int64) {
	w, hits := newWorld(t), &atomic.Int64{}
	address := "https://tern:" + secret + "@mirror.example.com:" + portOf(w.serveTLS(registry(content, hits)))
	w.write(filepath.Join("home", file), strings.ReplaceAll(setting, "MIRROR", address))
	for name, dir := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
		if os.Getenv(name) == "" {
			t.Setenv(name, filepath.Join(os.Getenv("HOME"), dir))
		}
	}
	for _, name := range []string{"XDG_CONFIG_HOME", "GOENV", "CARGO_HOME", "NPM_CONFIG_USERCONFIG"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", filepath.Join(w.dir, "home"))
	return w.with(sandbox.Config{Resolver: names{"mirror.example.com": "127.0.0.1"}}, c), hits
}

const noSecret = `; ! { env; cat /.cargo/config.toml; grep -rs '' ~/.npm* ~/.config; } 2>&1 | grep -a ` + secret

func TestBuildGo(t *testing.T) {
	need(t, "go")
	const at = "/example.com/dep/@v/"
	w, hits := mirrored(t, files{
		at + "list": "v1.0.0", at + "v1.0.0.info": `{"Version":"v1.0.0"}`, at + "v1.0.0.mod": "module example.com/dep\n",
		at + "v1.0.0.zip": zipped(t, files{"example.com/dep@v1.0.0/dep.go": "package dep\nfunc Word() string { return `go` }"}),
	}, ".config/go/env", "GOPROXY=MIRROR\nGOSUMDB=off\n", workspace.Config{Prepare: `
		printf 'module m\ngo 1.21\nrequire example.com/dep v1.0.0\n' >go.mod
		printf 'package m\nimport "example.com/dep"\nvar Word = dep.Word()\n' >m.go
		go build -mod=mod -v . 2>log`})
	w.repository("kiln").Trusted = true
	mentions(t, w.open("first").run("cat log"+noSecret), "downloading", "\nexample.com/dep\n")

	// The second ticket neither downloads the dependency nor compiles it.
	before := hits.Load()
	equal(t, w.open("second").run("cat log"), "m")
	equal(t, hits.Load(), before)
}

func TestBuildNode(t *testing.T) {
	need(t, "npm")
	w, _ := mirrored(t, files{
		"/@acme/dep": `{"name":"@acme/dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"@acme/dep","version":"1.0.0","dist":{"tarball":"BASE/dep.tgz"}}}}`,
		"/dep.tgz":   tarred(t, files{"package/package.json": `{"name":"@acme/dep","version":"1.0.0"}`, "package/index.js": `module.exports = "node"`}),
	}, ".npmrc", "; the company's\r\nregistry=MIRROR/\r\n", workspace.Config{})
	equal(t, w.open("t").run(`echo {} >package.json; npm install --silent --no-audit --no-update-notifier @acme/dep; node -p 'require("@acme/dep")'`+noSecret), "node")
}

func TestBuildPython(t *testing.T) {
	if err := exec.Command("python3", "-c", "import pip").Run(); err != nil {
		t.Skip("no pip:", err)
	}
	const wheel, info = "dep-1.0-py3-none-any.whl", "dep-1.0.dist-info/"
	w, _ := mirrored(t, files{
		"/simple/dep/": `<!DOCTYPE html><a href="/files/` + wheel + `">` + wheel + `</a>`,
		"/files/" + wheel: zipped(t, files{
			"dep.py": "word = 'python'", info + "METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
			info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", info + "RECORD": "",
		}),
	}, ".config/pip/pip.conf", "[global]\nindex-url = MIRROR/simple\n", workspace.Config{})
	equal(t, w.open("t").run(`python3 -m pip install -qq --disable-pip-version-check --target . dep; python3 -c 'import dep; print(dep.word)'`+noSecret), "python")
}

func TestBuildRust(t *testing.T) {
	need(t, "cargo")
	crate := tarred(t, files{"dep-1.0.0/Cargo.toml": "[package]\nname = \"dep\"\nversion = \"1.0.0\"\nedition = \"2021\"\n", "dep-1.0.0/src/lib.rs": `pub const WORD: &str = "rust";`})
	w, _ := mirrored(t, files{
		"/config.json": `{"dl":"BASE/dl"}`, "/dl/dep/1.0.0/download": crate,
		"/3/d/dep": fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
	}, ".cargo/config.toml", "[source.crates-io]\nreplace-with = 'company'\n[source.company]\nregistry = 'sparse+MIRROR/'\n[registry]\ntoken = '"+secret+"'\n", workspace.Config{})
	equal(t, w.open("t").run(`cargo init -q --vcs none --name m; echo 'dep = "1"' >>Cargo.toml
		echo 'fn main() { println!("{}", dep::WORD) }' >src/main.rs; cargo run -q`+noSecret), "rust")
}

func TestJavaStarts(t *testing.T) {
	need(t, "javac")
	equal(t, plain(t).open("t").run(`echo 'class A { public static void main(String[] a) throws Exception {
		System.out.print(javax.net.ssl.SSLContext.getDefault().getProtocol() + new java.io.File(System.getProperty("user.home")).canWrite()); } }' >A.java; java A.java`), "Defaulttrue")
}

// Go uses no proxy for loopback addresses.
func TestMirrorOnLoopback(t *testing.T) {
	need(t, "go")
	s := httptest.NewServer(registry(files{"/example.com/dep/@v/list": "v1.0.0", "/example.com/dep/@v/v1.0.0.info": `{"Version":"v1.0.0"}`, "/example.com/dep/@v/v1.0.0.mod": "module example.com/dep\n"}, &atomic.Int64{}))
	defer s.Close()
	t.Setenv("GOPROXY", strings.Replace(s.URL, "//", "//tern:"+secret+"@", 1))
	t.Setenv("GOSUMDB", "off")
	equal(t, plain(t).open("t").run("go list -m -versions example.com/dep"+noSecret), "example.com/dep v1.0.0")
}

func TestSuppliesAreVisible(t *testing.T) {
	need(t, "git-lfs")
	w := newWorld(t)
	w.host(`git init -q -b main lib; (cd lib; echo lib >l.txt; git add .; git commit -qm Lib)
		git init -q -b main kiln; cd kiln; git lfs install --local; git lfs track '*.bin'; echo big >a.bin
		git -c protocol.file.allow=always submodule add -q ../lib lib`)
	c := w.repository("kiln")
	m := must(workspace.NewMirror(workspace.MirrorConfig{Dir: filepath.Join(w.state, "mirrors")}))(t)
	c.Supplies = must(m.Supply(t.Context(), ticket.Supply{
		Remote: ticket.Remote{Name: "kiln", URL: filepath.Join(w.dir, "kiln")}, Base: c.Head,
		Configured: func() []ticket.Remote { return []ticket.Remote{{URL: filepath.Join(w.dir, "lib")}} },
	}))(t)
	check(t, m.Fetch(t.Context(), ticket.Remote{Name: "lib", URL: filepath.Join(w.dir, "lib")}, time.Now()))
	lib := must(m.Snapshot(t.Context(), "lib", "HEAD"))(t)
	c.Supplies.Readable = []ticket.Readable{{Repository: "lib", Mirror: lib.Path, Commit: lib.Commit}}
	k := w.with(sandbox.Config{}, workspace.Config{}).open("t")
	equal(t, k.run("cat ../read/lib-*/l.txt"), "lib")
	k.fails("cd ../read/lib-*/ && echo mine >l.txt")
	k.fails("ls " + lib.Path)
	equal(t, k.run("git submodule update --init; cat lib/l.txt a.bin; git status --short"), "lib\nbig")
	k.fails("touch " + c.Mirror + "/lfs/objects/new")
}
