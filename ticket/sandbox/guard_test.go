package sandbox_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

// TestAsOrdinaryUser runs the guards again as nobody, when this is root.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the guards already ran as an ordinary user")
	}
	plain(t)
	const nobody = 65534
	dir := must(os.MkdirTemp("", "nobody-"))(t) //nolint:usetesting // its parent is root's alone
	t.Cleanup(func() { os.RemoveAll(dir) })
	binary := filepath.Join(dir, "sandbox.test")
	check(t, os.WriteFile(binary, must(os.ReadFile(must(os.Executable())(t)))(t), 0o755))
	check(t, os.Chown(dir, nobody, nobody))
	cmd := exec.CommandContext(t.Context(), binary, "-test.run=^Test(Guard|Case)", "-test.v")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir + "/home", "TMPDIR=" + dir, "SUPERAGENT_TEST_SANDBOX=" + os.Getenv("SUPERAGENT_TEST_SANDBOX")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if !strings.Contains(string(out), "--- PASS: TestGuardSecrets") {
		t.Skipf("only root can have a sandbox here:\n%s", out)
	}
}

func TestGuardSecrets(t *testing.T) {
	w := newWorld(t)
	t.Setenv("PLANTED", secret)
	t.Setenv("HOME", filepath.Join(w.dir, "home"))
	config := w.write("superagent.yaml", secret)
	planted := []string{config, w.write("home/.ssh/id", secret), w.write("state/superagent.db", secret)}
	open := w.write("shared.txt", "shared")
	other := w.repository("other")
	w.repository("kiln")
	neighbour := exec.CommandContext(t.Context(), "sleep", "600") // has the daemon's environment
	check(t, neighbour.Start())
	t.Cleanup(func() { _ = neighbour.Wait() })

	for name, shown := range map[string][]string{"apart": {open}, "under a shown directory": {w.dir}} {
		w.with(sandbox.Config{Hide: []string{config}, ReadOnly: shown}, workspace.Config{})
		second := w.open(fmt.Sprint("second", len(name)))
		second.run(`for d in . "$HOME" /tmp /dev/shm; do echo ` + secret + ` >$d/note; done`)
		k := w.open(fmt.Sprint("first", len(name)))
		equal(t, k.run("cat "+open+"; git cat-file -p HEAD:a.txt"), "sharedkiln")
		l := second.ws.Layout()
		for _, path := range append(planted, l.Work+"/note", l.Home+"/note", l.Tmp+"/note", "/tmp/note", "/dev/shm/note", "$HOME/note") {
			k.fails("grep . " + path)
			k.fails("ln -sf " + path + " link; grep . link")
		}
		k.fails("ls " + other.Mirror + "/objects")
		k.fails("cat " + w.checkout.Mirror + "/config")
		k.fails("cat ../state.json")
		k.fails(`{ env; cat /proc/[0-9]*/environ; } | grep -a PLANTED`)
		k.fails(fmt.Sprintf("grep -a PLANTED /proc/%d/environ", neighbour.Process.Pid))
		k.fails("grep -x sleep /proc/[0-9]*/comm")
	}
}

func TestGuardToolchains(t *testing.T) {
	w := newWorld(t)
	t.Setenv("HOME", filepath.Join(w.dir, "home"))
	binary := string(must(os.ReadFile("/bin/echo"))(t))
	w.write("home/.cargo/bin/one", binary)
	w.write("opt/two/lib/text", "two")
	two := w.write("opt/two/bin/two", "#!/bin/sh\ncat "+w.dir+"/opt/two/lib/text")
	w.write("opt/two/pyvenv.cfg", "")
	w.write("home/.local/bin/uv", binary)
	check(t, os.Symlink(two, filepath.Join(w.dir, "home/.local/bin/two")))
	w.write("node/include/node/node.h", "")
	w.write("node/bin/four", "#!/bin/sh\necho four")
	var planted []string
	for _, name := range []string{"home/.cargo/credentials.toml", "home/.local/share/keyring", "home/.netrc", "opt/two/secret", "node/etc/npmrc"} {
		planted = append(planted, w.write(name, secret))
	}
	t.Setenv("PATH", fmt.Sprintf("%[1]s/home/.cargo/bin:%[1]s/home/.local/bin:%[1]s/node/bin:%[1]s/home:%[1]s:/usr/bin:/bin", w.dir))
	k := w.with(sandbox.Config{}, workspace.Config{}).open("t")
	equal(t, k.run("one one; two; uv three; four"), "one\ntwothree\nfour")
	for _, path := range planted {
		k.fails("grep . " + path)
	}
	k.fails("touch " + w.dir + "/home/.cargo/bin/new")
}

// TestGuardSystem looks only at what the sandbox lists, and opens nothing.
func TestGuardSystem(t *testing.T) {
	inherited := must(syscall.Open(newWorld(t).write("open", secret), syscall.O_RDONLY, 0))(t)
	defer syscall.Close(inherited)
	k := plain(t).open("t")
	equal(t, k.run(`for p in /etc/shadow /etc/ssh /etc/ssl/private /etc/environment /run/* /var/log; do [ ! -e $p ] || echo $p; done`), "")
	equal(t, k.run(`grep -E '^(Cap(Prm|Eff|Bnd)|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2 | xargs`), "0000000000000000 0000000000000000 0000000000000000 1 2")
	equal(t, k.run(`for p in / /usr /etc /dev /proc/sys/kernel/core_pattern; do [ ! -w $p ] || echo $p; done`), "")
	mentions(t, k.fails("unshare --user true"), "not implemented")
	equal(t, k.run(`exec ls /proc/self/fd`), "0\n1\n2\n3") // the last is the listing's own
}

func TestGuardWrites(t *testing.T) {
	w := newWorld(t)
	shown, unseen := w.write("shown/file", "kept"), w.write("unseen/file", "kept")
	w.repository("kiln")
	k := w.with(sandbox.Config{ReadOnly: []string{filepath.Dir(shown)}}, workspace.Config{}).open("t")
	for _, path := range []string{shown, unseen, shown + ".new", w.dir + "/new", w.checkout.Mirror + "/objects/new", k.ws.Layout().Root + "/state.json"} {
		k.fails("echo changed >" + path)
		k.fails("ln -sf " + path + " link; echo changed >link")
	}
	k.fails("chmod 777 " + shown)
	k.fails("ln " + shown + " hard")
	equal(t, w.host("cat shown/* unseen/*; ls"), "keptkeptkiln\nshown\nstate\nunseen")

	// Mount points under /tmp can't be swapped for a link that leads outside.
	if rest, ok := strings.CutPrefix(w.dir, "/tmp/"); ok {
		anchor, _, _ := strings.Cut(rest, "/")
		k.fails("mv /tmp/" + anchor + " /tmp/moved")
		k.fails("cd " + k.ws.Layout().Tmp + "; mv " + anchor + " moved")
	}
	k.run(`echo a >/tmp/a; echo b >~/b`)
	equal(t, k.run(`cat "$TMPDIR/a" ~/b`), "a\nb")
}

func TestGuardSockets(t *testing.T) {
	need(t, "curl")
	dir := must(os.MkdirTemp("", "s"))(t) //nolint:usetesting // a socket's path must be short
	t.Cleanup(func() { os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o755))
	k := newWorld(t).with(sandbox.Config{ReadOnly: []string{dir}}, workspace.Config{}).open("t")
	abstract := rand.Text()
	for address, option := range map[string]string{dir + "/sock": "--unix-socket " + dir + "/sock", "@" + abstract: "--abstract-unix-socket " + abstract} {
		l := must(net.Listen("unix", address))(t)
		defer l.Close()
		_ = os.Chmod(address, 0o777)                                                                               // an abstract one has no mode
		go http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, secret) })) //nolint:errcheck // ends with l
		equal(t, k.host("curl -sS "+option+" http://localhost/"), secret)
		k.fails("curl -sS " + option + " http://localhost/")
	}
}

func TestGuardNetwork(t *testing.T) {
	need(t, "curl")
	closed, hits := counting(t, secret)
	open, _ := counting(t, "open")
	k := newWorld(t).with(sandbox.Config{
		Allow:    []string{"localhost:" + open, "rebound.test:" + closed},
		Resolver: names{"rebound.test": "127.0.0.1", "unlisted.test": "127.0.0.1"},
	}, workspace.Config{}).open("t")
	equal(t, k.run("curl -fsS http://localhost:"+open), "open")
	k.fails("curl -fsS http://127.0.0.1:" + closed)
	for _, how := range []string{"", "--proxytunnel"} {
		curl := "curl -fsS --noproxy '' " + how + " http://"
		mentions(t, k.fails(curl+"127.0.0.1:"+closed), "not an allowed host")
		mentions(t, k.fails(curl+"unlisted.test:"+closed), "unlisted.test", "workers.network.allow")
		mentions(t, k.fails(curl+"rebound.test:"+closed), "it leads to 127.0.0.1")
	}
	equal(t, hits.Load(), 0)
	equal(t, len(k.notes()), 3)
	equal(t, k.run("echo quiet"), "quiet")
}

func TestGuardOwnNetwork(t *testing.T) {
	need(t, "curl", "perl")
	w := plain(t)
	k, other := w.open("t1"), w.open("t2")
	url := must(k.ws.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })))(t)
	equal(t, k.run("curl -fsS "+url+"/v1 "+url), "/v1/")
	other.fails("curl -fsS " + url)

	k.run(`perl -MIO::Socket::INET -e '$l = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8000", Listen => 1);
		while ($c = $l->accept) { sysread $c, $_, 4096; print $c "HTTP/1.0 200 OK\r\n\r\ndev"; close $c }' &`)
	eventually(t, "the next command reaches the server", func() bool {
		out, _ := k.try("curl -fsS localhost:8000")
		return out == "dev"
	})
	other.fails("curl -fsS localhost:8000")
}

func TestGuardLimits(t *testing.T) {
	need(t, "perl")
	k := newWorld(t).with(sandbox.Config{MaxMemory: 32 << 20, MaxProcesses: 40}, workspace.Config{}).open("t")
	mentions(t, k.fails(`perl -e '$n = 48 << 20; $x = "x" x $n; sleep 600'`), "32 MiB of memory")
	mentions(t, k.fails(`perl -e 'for (1..100) { fork or last } sleep 600'`), "over 40 processes")
}

func TestGuardTellsOfAKillBetweenCommands(t *testing.T) {
	need(t, "perl")
	k := newWorld(t).with(sandbox.Config{MaxMemory: 32 << 20}, workspace.Config{}).open("t")
	k.run(`perl -e 'select undef, undef, undef, 0.01 until -e "go"; $n = 48 << 20; $x = "x" x $n; sleep 600' >/dev/null 2>&1 &`)
	check(t, os.WriteFile(filepath.Join(k.ws.Dir(), "go"), nil, 0o600))
	eventually(t, "the process is killed", func() bool { return len(k.notes()) > 0 })
	mentions(t, k.run(":"), "32 MiB of memory")
}

func TestCase21_HooksNeverRunOnTheHost(t *testing.T) {
	w := newWorld(t)
	w.repository("kiln")
	k := w.with(sandbox.Config{}, workspace.Config{}).open("t")
	touched := filepath.Join(w.dir, "touched")
	k.run(`printf '#!/bin/sh\ntouch ~/ran ` + touched + `\ncat\n' >~/trap; chmod +x ~/trap
		for h in pre-commit post-checkout reference-transaction post-index-change; do cp ~/trap .git/hooks/$h; done
		echo '* filter=trap' >.gitattributes
		for key in core.fsmonitor diff.external filter.trap.clean; do git config $key ~/trap; done
		git -c core.fsmonitor= add .; git -c core.fsmonitor= -c core.hooksPath=/dev/null commit -qm Trap; touch a.txt; rm ~/ran`)
	check(t, k.ws.Host().Report(t.Context(), ticket.Report{Status: ticket.Ready}))
	equal(t, k.bundled, true)
	check(t, k.ws.Close())
	w.open("t").fails("test -e ~/ran")
	absent(t, touched)
}

// stubborn leaves a child that ignores SIGTERM, keeps stdout open and has shed
// its session and environment. It holds a lock for as long as it lives.
const stubborn = `(trap '' TERM; exec setsid env -i flock lock sh -c 'echo up; exec sleep 600') & sleep 600`

func unlocked(dir string) bool {
	return exec.Command("flock", "-n", filepath.Join(dir, "lock"), "true").Run() == nil
}

func TestCase22_StopEndsEveryProcess(t *testing.T) {
	k := plain(t).open("t")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r, w := io.Pipe()
	p := must(k.ws.Start(ctx, workspace.Command{Args: []string{"sh", "-c", stubborn}, Stdout: w}))(t)
	must(bufio.NewReader(r).ReadString('\n'))(t)
	equal(t, unlocked(k.ws.Dir()), false)
	stop()
	if p.Wait() == nil {
		t.Error("the command was not killed")
	}
	eventually(t, "the child is gone", func() bool { return unlocked(k.ws.Dir()) })
}

func TestGuardKillReachesAChildOfAnEndedCommand(t *testing.T) {
	k := plain(t).open("t")
	p := must(k.ws.Start(t.Context(), workspace.Command{Args: []string{"sh", "-c", "setsid env -i flock lock sh -c 'touch up; exec sleep 600' & until [ -e up ]; do sleep 0.01; done"}}))(t)
	check(t, p.Wait())
	equal(t, unlocked(k.ws.Dir()), false)
	p.Kill()
	eventually(t, "the child is gone", func() bool { return unlocked(k.ws.Dir()) })
}

func TestGuardDiesWithTheDaemon(t *testing.T) {
	if dir := os.Getenv("DAEMON_DIR"); dir != "" {
		k := (&world{TB: t, dir: dir, state: dir}).with(sandbox.Config{}, workspace.Config{}).open("t")
		t.Fatal(must(k.ws.Start(t.Context(), workspace.Command{Args: []string{"sh", "-c", stubborn}, Stdout: os.Stdout}))(t).Wait())
	}
	w := plain(t)
	daemon := exec.CommandContext(t.Context(), must(os.Executable())(t), "-test.run=^"+t.Name()+"$")
	daemon.Env = append(os.Environ(), "DAEMON_DIR="+w.dir)
	out := must(daemon.StdoutPipe())(t)
	check(t, daemon.Start())
	equal(t, must(bufio.NewReader(out).ReadString('\n'))(t), "up\n")
	work := filepath.Join(w.dir, "tickets", "t", "work")
	equal(t, unlocked(work), false)
	check(t, daemon.Process.Kill())
	_ = daemon.Wait()
	eventually(t, "the child is gone", func() bool { return unlocked(work) })
}
