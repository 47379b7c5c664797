package workspace_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/transfer"
	"github.com/superagent/superagent/ticket/workspace"
)

const listRefs = `git for-each-ref --format='%(refname)' | tr '\n' ' '`

// release gives the remote the tag v1.0 on main, the branch 2.x, and the tag v2.0 on no branch.
func (w *world) release() {
	w.publish(`git tag -am One v1.0; git checkout -qb 2.x; c two.txt two Second
		git checkout -q --detach; c v.txt v Version; git tag -am Two v2.0; git push -q --tags; git checkout -q 2.x`)
}

func TestCase48_BranchesAndTagsAreThereAndFresh(t *testing.T) {
	w := newWorld(t)
	w.release()
	k := w.start()
	equal(t, k.run(`git describe; git log -1 --format=%s origin/2.x; git show v2.0:v.txt`), "v1.0\nSecond\nv")

	// The worker's own tag stays, packed or not. What it did to the repository's is undone.
	k.run(`c mine.txt mine; git tag -am Mine mine; git pack-refs --all; git tag -f v1.0; git update-ref refs/remotes/origin/2.x HEAD; git update-ref refs/remotes/origin/made-up HEAD`)
	w.publish(`c three.txt three Third; git push -q origin HEAD:refs/heads/next/3.x :refs/tags/v2.0`)
	k.next = w.checkout(w.base, w.base)
	must(k.ws.Host().Wait(t.Context()))(t)
	equal(t, k.run(`git log -1 --format=%s origin/2.x; git rev-parse v1.0^{}`), "Third\n"+w.base)
	equal(t, k.run(listRefs), "refs/heads/tern/t1 refs/remotes/origin/2.x refs/remotes/origin/main refs/remotes/origin/next/3.x refs/tags/mine refs/tags/v1.0")

	w.publish(`git push -q origin :next/3.x; git push -q origin HEAD:refs/heads/next; git tag -fam Moved v1.0; git push -qf origin v1.0`)
	k = k.reopen(w.checkout(w.base, w.base))
	equal(t, k.run(`git fsck --no-dangling; git log -1 --format=%s origin/next; git describe origin/2.x`), "Third\nv1.0")
}

func TestCase48_ADirectoryWithoutThemGetsThem(t *testing.T) {
	w := newWorld(t)
	w.release()
	k := w.start()
	for _, loss := range []string{`rm .git/packed-refs .git/shown-refs`, `rm -rf .git`, `rm .git/shown-refs; mkfifo .git/shown-refs`} {
		k.run(loss)
		k = k.reopen(w.checkout(w.base, w.base))
		equal(t, k.run(`git describe; git log -1 --format=%s origin/2.x`), "v1.0\nSecond")
	}
}

func TestCase48_ForksAndUnpushedWorkStayOut(t *testing.T) {
	w := newWorld(t)
	fork := w.sh(`git checkout -qb fork; c f.txt f; git push -q origin HEAD:refs/pull/7/head; git checkout -q main; git rev-parse fork`)
	check(t, w.mirror.Fetch(t.Context(), w.remote, time.Time{}, "refs/pull/7/head"))
	other := w.start()
	unpushed := other.deliver(`c other.txt other`)
	check(t, other.ws.Close())
	check(t, w.manager.Remove("t1"))
	check(t, w.mirror.Fetch(t.Context(), w.remote, time.Time{}))

	k := w.start()
	equal(t, k.run(listRefs), "refs/heads/tern/t1 refs/remotes/origin/main")
	moved, _ := k.move(w.checkout(w.base, w.base))
	equal(t, moved.run(`for commit in `+fork+` `+unpushed+`; do git cat-file -e $commit || echo absent; done`), "absent\nabsent")

	// A tag doesn't make a fork's commit one that may be pushed.
	w.publish(`git push -q origin fork:refs/tags/tried`)
	k = k.reopen(w.checkout(w.base, w.base))
	k.run(`git merge -q tried; c b.txt b`)
	refused(t, k.ready(), "fork's pull request")
}

func TestCase48_LookingAtABranchIsNoWork(t *testing.T) {
	w := newWorld(t)
	w.release()
	w.publish(`git push -q origin HEAD:refs/tags/HEAD`)
	k := w.start()
	k.run(`git checkout -q --detach origin/2.x`)
	refused(t, k.ready(), "git checkout "+branch)
	equal(t, k.deliver(`git checkout -qb look; git checkout -q `+branch), "")
	equal(t, must(k.ws.Checkpoint(t.Context(), io.Discard, "", []string{w.base}))(t).Loose, false)
	check(t, k.ws.Close())
	check(t, w.manager.Discard(t.Context(), "t1", ""))

	k = w.start()
	head := k.deliver(`git cherry-pick origin/2.x`)
	equal(t, k.changed(head), "two.txt")
	k.run(`c kept.txt kept; git tag kept; git reset -q --hard ` + head)
	check(t, k.ws.Close())
	equal(t, errors.Is(w.manager.Discard(t.Context(), "t1", head), ticket.ErrUnpushed), true)
}

func TestCase48_OnANode(t *testing.T) {
	w := newWorld(t)
	w.release()
	w.publish(`head -c 300000 /dev/urandom > big; git add big; git commit -qm Big`)
	c := w.checkout(w.base, w.base)
	k := w.open(c)
	k.run(`c mine.txt mine; git tag -am Mine mine`)
	w.publish(`git push -q origin :refs/tags/v2.0`) // which the checkpoint still names
	moved, size := k.move(c)
	equal(t, size < 100_000, true)
	equal(t, moved.run(`git fsck --no-dangling; git describe HEAD HEAD~; git log -1 --format=%s origin/2.x; git tag`), "mine\nv1.0\nBig\nmine\nv1.0")

	replica := must(workspace.NewMirror(workspace.MirrorConfig{Dir: t.TempDir()}))(t)
	sent := func() int {
		var up upstream
		local := must(transfer.Replicate(t.Context(), replica, &up, *c, w.base))(t)
		equal(t, w.sh("git -C "+local.Mirror+" show-ref --heads --tags"), w.inMirror("show-ref --heads --tags"))
		return up.sent
	}
	equal(t, sent() > 300_000, true)
	equal(t, sent(), 0)
	w.publish(`c small.txt small; git push -q origin :refs/tags/v1.0`)
	equal(t, sent() < 2000, true)
}

// BenchmarkBranches times a later turn's opening and a checkpoint, by the number
// of branches, each at a commit of its own.
func BenchmarkBranches(b *testing.B) {
	for _, branches := range []int{1, 1000} {
		b.Run(fmt.Sprint(branches), func(b *testing.B) {
			w := newWorld(b)
			var commits strings.Builder
			for i := range branches {
				fmt.Fprintf(&commits, "commit refs/heads/b%d\ncommitter M <m@example.com> %[1]d +0000\ndata 0\nfrom %s\n\n", i, w.base)
			}
			check(b, os.WriteFile(filepath.Join(w.dir, "commits"), []byte(commits.String()), 0o600))
			w.publish(`cd ../remote.git; git fast-import --quiet < ../commits; git pack-refs --all; cd ../person`)
			c := w.checkout(w.base, w.base)
			k := w.open(c)
			times := map[string][]time.Duration{}
			measure := func(name string, f func()) {
				start := time.Now()
				f()
				times[name] = append(times[name], time.Since(start))
			}
			for b.Loop() {
				measure("fetch-ms", func() { check(b, w.mirror.Fetch(b.Context(), w.remote, time.Time{})) })
				measure("reopen-ms", func() { k = k.reopen(c) })
				measure("checkpoint-ms", func() { must(k.ws.Checkpoint(b.Context(), io.Discard, "", []string{w.base}))(b) })
			}
			b.ReportMetric(0, "ns/op")
			for name, all := range times {
				slices.Sort(all)
				b.ReportMetric(all[len(all)/2].Seconds()*1000, name)
			}
		})
	}
}
