package sandbox_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestGuardOperatorsFolders(t *testing.T) {
	w := newWorld(t)
	var secrets policy.Secrets
	secrets.Add(secret)
	binary := string(must(os.ReadFile("/bin/echo"))(t))
	w.write("run/just", binary)
	w.write("etc/task", binary)
	w.write("scripts/three", "#!/bin/sh\n. "+w.write("scripts/shared.sh", "echo three"))
	config := w.write("etc/superagent.yaml", "private")
	planted := []string{config, w.write("run/start", "TOKEN="+secret), w.write("scripts/start", "TOKEN="+secret), w.write("dotfiles/launch", "TOKEN="+secret)}
	check(t, os.Symlink(filepath.Join(w.dir, "dotfiles/launch"), filepath.Join(w.dir, "scripts/launch")))
	for _, name := range []string{"run/backup.db", "run/logs/today", "etc/superagent.yaml~", "scripts/.env", "scripts/.git/config"} {
		planted = append(planted, w.write(name, "private"))
		check(t, os.Chmod(filepath.Join(w.dir, name), 0o644))
	}
	t.Chdir(filepath.Join(w.dir, "run"))
	t.Setenv("PATH", w.dir+"/run:"+w.dir+"/etc:"+w.dir+"/scripts:/usr/bin:/bin:.:")
	k := w.with(sandbox.Config{Hide: []string{config}, Secrets: &secrets}, workspace.Config{}).open("t")
	equal(t, k.run("just one; task two; three"), "one\ntwo\nthree")
	for _, path := range planted {
		k.fails("grep . " + path)
	}
}

// As where a container runs the daemon in /usr/src/app.
func TestGuardWorkingDirectoryUnderAShownOne(t *testing.T) {
	w := newWorld(t)
	planted, open := w.write("tools/app/backup.db", secret), w.write("tools/text", "open")
	t.Chdir(filepath.Dir(planted))
	t.Setenv("PATH", w.dir+"/tools:/usr/bin:/bin")
	k := w.with(sandbox.Config{}, workspace.Config{}).open("t")
	equal(t, k.run("cat "+open), "open")
	k.fails("cat " + planted)
}

func TestToolchainsChangeWhileRunning(t *testing.T) {
	w := newWorld(t)
	link := filepath.Join(filepath.Dir(w.write("bin/other", "")), "tool")
	check(t, os.Symlink(w.write("versions/1/tool", "#!/bin/sh\necho 1"), link))
	t.Setenv("PATH", w.dir+"/bin:"+w.dir+"/later:/usr/bin:/bin")
	k := w.with(sandbox.Config{}, workspace.Config{}).open("t")
	equal(t, k.run("tool"), "1")
	check(t, os.RemoveAll(filepath.Join(w.dir, "versions/1")))
	equal(t, k.run("echo alive"), "alive")
	check(t, os.Remove(link))
	check(t, os.Symlink(w.write("versions/2/tool", "#!/bin/sh\necho 2"), link))
	w.write("later/new", "#!/bin/sh\necho new")
	equal(t, k.run("tool; new"), "2\nnew")
}

func TestSocketInTheTemporaryFolder(t *testing.T) {
	need(t, "perl")
	k := plain(t).open("t")
	k.run(`s=$(mktemp -d "$TMPDIR/.org.chromium.Chromium.XXXXXX")/SingletonSocket
		perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Local => shift, Listen => 1) or die $!' "$s"; test -S "$s"`)
}
