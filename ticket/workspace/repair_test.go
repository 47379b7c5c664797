package workspace_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestCase83_ADamagedMirrorIsMadeAgain(t *testing.T) {
	t.Parallel()
	const zero = `zero() { for f; do chmod u+w "$f"; n=$(wc -c <"$f"); head -c "$n" /dev/zero >"$f"; done; }; `
	for name, damage := range map[string]string{
		"zeroed refs":    `zero $(find refs -type f) packed-refs`,
		"empty refs":     `for f in $(find refs -type f) packed-refs; do : >"$f"; done`,
		"zeroed HEAD":    `zero HEAD config`,
		"zeroed objects": `zero objects/$(git rev-parse main | sed 's|..|&/|')`,
		"zeroed pack":    `p=$(git rev-list --objects main | git pack-objects -q objects/pack/pack); git prune-packed; zero objects/pack/pack-$p.pack`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			k := w.start()
			unpushed := k.deliver(`c b.txt unpushed`)
			w.sh(zero + "cd " + w.path() + "; " + damage)

			moved := w.publish(`c c.txt later`)
			equal(t, must(w.mirror.Snapshot(t.Context(), kiln, "HEAD"))(t).Commit, moved)
			w.inMirror("fsck")
			equal(t, k.run(`git show HEAD:b.txt`), "unpushed")
			check(t, w.mirror.Push(t.Context(), w.remote, ticket.Push{Branch: branch, Commit: unpushed}))
		})
	}
}

func TestABackupHoldsUnpushedCommits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	k := w.start()
	handedIn := k.deliver(`c b.txt first`)
	k.run(`c c.txt second; mkfifo .git/objects/pipe; ln -s /etc/hostname .git/refs/link`)
	dirs := workspace.Dirs{Mirrors: w.dir + "/mirrors", Tickets: w.dir + "/tickets", Checkpoints: w.dir + "/checkpoints"}
	w.sh("mkdir ../checkpoints; echo saved > ../checkpoints/t2")
	var archive bytes.Buffer
	equal(t, len(must(dirs.Save(t.Context(), &archive))(t)), 0)
	check(t, k.ws.Close())

	w.sh("rm -rf " + dirs.Mirrors + " " + dirs.Tickets + " " + dirs.Checkpoints)
	w.useMirror(workspace.MirrorConfig{})
	w.useManager(workspace.Config{})
	for range 2 {
		check(t, dirs.Restore(bytes.NewReader(archive.Bytes())))
	}
	check(t, w.mirror.Fetch(t.Context(), w.remote, time.Now()))
	mentions(t, w.inMirror("for-each-ref"), handedIn)
	equal(t, w.sh("cat ../checkpoints/t2"), "saved")
	k = w.start()
	equal(t, k.run(`git status --short; cat b.txt c.txt`), "first\nsecond")
	mentions(t, k.notices[0], "restored from a backup")
}
