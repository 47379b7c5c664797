package sandbox_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

// onSmallDisk runs the test again with its temporary folders on a file system of
// its own, and reports whether this is that run.
func onSmallDisk(t *testing.T, options string) bool {
	if os.Getenv("SMALL_DISK") != "" {
		return true
	}
	need(t, "unshare")
	args := []string{"--mount", "sh", "-c", `mount -t tmpfs -o "$SMALL_DISK" small "$TMPDIR" && exec "$@"`, "sh", must(os.Executable())(t), "-test.run=^" + t.Name() + "$"}
	if os.Geteuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	cmd := exec.CommandContext(t.Context(), "unshare", args...)
	cmd.Env = append(os.Environ(), "SMALL_DISK="+options, "TMPDIR="+plain(t).dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func TestCase75_TheTicketThatFillsTheDiskIsBlocked(t *testing.T) {
	if !onSmallDisk(t, "size=48m,nr_inodes=6000") {
		return
	}
	w := plain(t)
	w.repository("kiln")
	other := w.open("other")
	other.run("echo kept >~/cache")
	for id, script := range map[string]string{
		"log":    "yes >log",
		"home":   "while head -c 300000 /dev/zero >$(mktemp -p ~); do :; done",
		"inodes": "mkdir many; cd many; seq 100000 | xargs touch 2>/dev/null",
	} {
		k := &worker{world: w}
		check(t, w.manager.Executor(func(ctx context.Context, ws *workspace.Workspace, _ ticket.Assignment) error {
			k.ws = ws
			k.run("echo edit >a.txt; echo new >new.txt")
			_, _ = k.try(script) // it is killed, or fails
			return ws.Host().Report(ctx, ticket.Report{Status: ticket.Question})
		}).Run(t.Context(), ticket.Assignment{Ticket: id, Checkout: w.checkout}, k))
		equal(t, k.report.Status, ticket.Blocked)
		mentions(t, k.report.Message, "Ticket "+id, "nearly full")
		equal(t, w.host("cd state/tickets/"+id+"/work; ls; cat a.txt"), "a.txt\nnew.txt\nedit")
		equal(t, other.run("head -c 8000000 /dev/zero >build; rm build; cat ~/cache"), "kept")
	}
}

func TestGuardSeedsAreSharedAndNeverChanged(t *testing.T) {
	w := newWorld(t)
	w.write("bin/npm", "#!/bin/sh\nmkdir -p node_modules/dep ~/.npm; head -c 16000000 /dev/urandom >node_modules/dep/big; echo dep | tee node_modules/dep/a >~/.npm/a")
	w.host("git init -q -b main kiln; cd kiln; echo {} >package.json; echo {} >package-lock.json")
	w.repository("kiln").Trusted = true
	w.with(sandbox.Config{}, workspace.Config{Env: []string{"PATH=" + w.dir + "/bin:/usr/bin:/bin"}})
	const look = "cat node_modules/dep/a ~/.npm/a /sandbox/home/.npm/a | xargs; git status --short"
	const change = "echo changed | tee node_modules/dep/a >~/.npm/a; rm node_modules/dep/big"
	w.open("first").run(change)

	second := w.open("second")
	equal(t, second.run(look), "dep dep dep")
	if size := disk.Measure(second.ws.Layout().Root).Bytes; size > 1600000 {
		t.Errorf("the second ticket takes %d bytes", size)
	}
	root := must(second.ws.OpenDir())(t)
	equal(t, string(must(root.ReadFile("node_modules/dep/a"))(t)), "dep\n")
	check(t, root.Close())
	second.run(change)
	check(t, second.ws.Close())
	second = w.open("second")
	equal(t, second.run(look+"; ls node_modules/dep"), "changed changed changed\na")
	third := w.open("third")
	equal(t, third.run(look+"; ls node_modules/dep"), "dep dep dep\na\nbig")
	equal(t, strings.Contains(third.run("ls -a "+filepath.Join(w.state, "tickets")), ".seeds"), false)

	// A directory whose seed was deleted is set up again.
	check(t, second.ws.Close())
	check(t, third.ws.Close())
	check(t, disk.RemoveAll(filepath.Join(w.state, "tickets", ".seeds")))
	equal(t, w.open("second").run(look), "dep dep dep")
	check(t, w.manager.Discard(t.Context(), "third", ""))
}
