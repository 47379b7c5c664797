package sandbox_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestCase70_PersonalProgramsAreHidden(t *testing.T) {
	w := newWorld(t)
	t.Setenv("HOME", filepath.Join(w.dir, "home"))
	script, binary := "#!/bin/sh\nKEY="+secret, string(must(os.ReadFile("/bin/echo"))(t))
	planted := []string{
		w.write("home/bin/deploy", script), w.write("home/bin/release", binary+secret), w.write("home/bin/npm", script), w.write("home/bin/notes", secret),
		w.write("home/.local/bin/backup", script), w.write("home/.local/lib/keys", secret), w.write("home/.cargo/bin/publish", script),
		w.write("home/ops/bin/rotate", script), w.write("home/ops/lib/keys", secret), w.write("home/dotfiles/login", script), w.write("opt/bin/mine", script),
	}
	check(t, os.Chmod(w.dir+"/opt/bin/mine", 0o700))
	for _, link := range []string{"home/bin/login", "opt/bin/login"} {
		check(t, os.Symlink(w.dir+"/home/dotfiles/login", filepath.Join(w.dir, link)))
		planted = append(planted, filepath.Join(w.dir, link))
	}
	w.write("home/bin/rg", binary)
	w.write("home/go/bin/stringer", binary)
	w.write("home/.pyenv/shims/pytest", "#!/bin/sh\necho pytest")
	t.Setenv("PYENV_ROOT", "")
	w.write("home/sdk/gradle-9/lib/name", "gradle")
	w.write("home/sdk/gradle-9/bin/gradle", "#!/bin/sh\ncat "+w.dir+"/home/sdk/gradle-9/lib/name")
	wanted := w.write("home/bin/lint", "#!/bin/sh\necho lint")
	path := "/usr/bin:/bin"
	for _, dir := range strings.Fields("home/bin home/.local/bin home/.cargo/bin home/go/bin home/ops/bin home/.pyenv/shims home/sdk/gradle-9/bin opt/bin") {
		path = filepath.Join(w.dir, dir) + ":" + path
	}
	t.Setenv("PATH", path)

	var log bytes.Buffer
	k := w.with(sandbox.Config{ReadOnly: []string{wanted}, Logger: slog.New(slog.NewTextHandler(&log, nil))}, workspace.Config{}).open("t")
	equal(t, k.run("rg rg; stringer stringer; pytest; lint; gradle"), "rg\nstringer\npytest\nlint\ngradle")
	for _, path := range planted {
		k.fails("grep -a . " + path)
	}
	mentions(t, log.String(), "workers.read_only", "home/bin/deploy")
	equal(t, strings.Contains(log.String(), wanted), false)
}

func TestCase73_RegistriesAreReadOnly(t *testing.T) {
	need(t, "curl")
	w := newWorld(t)
	var uploads atomic.Int64
	handler := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method != http.MethodGet || len(body) > 0 || r.Header.Get("X-HTTP-Method-Override") != "" || strings.HasPrefix(r.Host, "upload") {
			uploads.Add(1)
		}
		fmt.Fprint(rw, "served")
	})
	secure, clear := w.serveTLS(handler), httptest.NewServer(handler)
	defer clear.Close()
	bases := []string{"https://npm.example.com:" + portOf(secure), "http://npm.example.com:" + portOf(clear), clear.URL}
	c := sandbox.Config{Resolver: names{"npm.example.com": "127.0.0.1"}}
	for _, base := range bases {
		c.Registries = append(c.Registries, sandbox.Registry{URL: base})
	}
	k := w.with(c, workspace.Config{}).open("t")
	const curl = "curl -fsS --path-as-is -H 'Authorization: Bearer from-the-issue' "
	for _, base := range bases {
		for _, read := range []string{"", "-X GET -d x", "-H X-HTTP-Method-Override:PUT", "-H Host:upload.example.com", "--proxytunnel"} {
			equal(t, k.run(curl+base+"/kiln "+read), "served")
		}
		for _, write := range []string{"/kiln -X PUT -d x", "/ -F file=x", "/kiln -X DELETE", "/kiln -X PATCH --proxytunnel", "/kiln/../-/npm/v1/security/audits -d x"} {
			mentions(t, k.fails(curl+base+write), "read-only", "workers.network.allow")
		}
	}
	equal(t, uploads.Load(), 0)

	c.Allow = []string{"npm.example.com:" + portOf(secure)}
	equal(t, w.with(c, workspace.Config{}).open("allowed").run(curl+"-X PUT -d x "+bases[0]), "served")
	equal(t, uploads.Load(), 1)
}

func TestJavaTrustsTheProxy(t *testing.T) {
	need(t, "javac")
	w := newWorld(t)
	s := w.serveTLS(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, "served") }))
	url := "https://maven.example.com:" + portOf(s)
	k := w.with(sandbox.Config{Registries: []sandbox.Registry{{URL: url}}, Resolver: names{"maven.example.com": "127.0.0.1"}}, workspace.Config{}).open("t")
	equal(t, k.run(`echo 'class A { public static void main(String[] a) throws Exception {
		new java.net.URI(a[0]).toURL().openStream().transferTo(System.out); } }' >A.java; java $MAVEN_OPTS A.java `+url), "served")
}

func TestCase73_MemoryIsCappedForAllTickets(t *testing.T) {
	need(t, "perl")
	const tickets, each, total = 16, 12, 64 // the last two in MiB
	w := newWorld(t).with(sandbox.Config{MaxMemory: 2 * each << 20, MaxTotalMemory: total << 20}, workspace.Config{})
	small := w.open("small")
	bystander := must(small.ws.Start(t.Context(), workspace.Command{Args: []string{"sleep", "600"}}))(t)
	var killed atomic.Int64
	var workers []*worker
	for i := range tickets {
		k := w.open(fmt.Sprint("t", i))
		workers = append(workers, k)
		p := must(k.ws.Start(t.Context(), workspace.Command{Args: []string{"perl", "-e", `$n = shift() << 20; $x = "x" x $n; sleep 600`, strconv.Itoa(each)}}))(t)
		go func() {
			<-p.Done()
			killed.Add(1)
		}()
	}
	eventually(t, "the rest fit", func() bool { return killed.Load() >= tickets-total/each })
	var notes []string
	for _, k := range workers {
		notes = append(notes, k.notes()...)
	}
	mentions(t, strings.Join(notes, "\n"), "all tickets together may use 64 MiB", "workers.total_memory_mb")
	select {
	case <-bystander.Done():
		t.Error("the smallest ticket's process was killed")
	default:
	}
	eventually(t, "the kernel would kill a worker first", func() bool { return small.run("sleep 0.2; cat /proc/self/oom_score_adj") == "1000" })
}

func TestCase74_WorkersAreNotRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		equal(t, plain(t).open("t").run("id -u"), strconv.Itoa(os.Geteuid()))
		return
	}
	w := newWorld(t)
	closed, group := w.write("shown/closed", secret), w.write("shown/group", secret)
	check(t, os.Chmod(closed, 0o600))
	check(t, os.Chmod(group, 0o640))
	c := sandbox.Config{ReadOnly: []string{w.dir + "/shown", closed}}

	// The directory and the mirror are root's alone, as an earlier release left them.
	defer syscall.Umask(syscall.Umask(0o077))
	w.repository("kiln")
	c.User = "root"
	k := w.with(c, workspace.Config{}).open("t")
	equal(t, k.run("echo old >old; echo old >~/old; git add old; git commit -qm Old; id -u"), "0")
	check(t, k.ws.Close())
	w.host("chmod -R go= state/mirrors")

	var log bytes.Buffer
	c.User = ""
	c.Logger = slog.New(slog.NewTextHandler(&log, nil))
	k = w.with(c, workspace.Config{}).open("t")
	equal(t, k.run("id -u; id -G; whoami"), fmt.Sprintf("%[1]d\n%[1]d\nworker", sandbox.DefaultUser))
	k.fails("cat " + closed)
	k.fails("cat " + group)
	equal(t, k.run(`for d in /dev/*; do [ -L $d ] || [ ! -c $d ] || [ ! -O $d ] || echo $d; done`), "") // only its owner can change a device
	equal(t, k.run("echo new >>old; echo new >>~/old; git commit -qam New; git log --format=%s >/dev/stdout; find . ~ ! -user worker"), "New\nOld\nStart")
	check(t, k.ws.Host().Report(t.Context(), ticket.Report{Status: ticket.Ready}))
	equal(t, k.bundled, true)
	mentions(t, log.String(), "workers.user", closed)
	check(t, k.ws.Close())

	w.manager = must(workspace.NewManager(workspace.Config{Dir: filepath.Join(w.state, "tickets"), Runner: workspace.Unconfined{}}))(t)
	equal(t, w.open("t").run("git status --short"), "")
}
