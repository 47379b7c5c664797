package workspace_test

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/transfer"
	"github.com/superagent/superagent/ticket/workspace"
)

// upstream serves this machine's mirrors, and counts the bytes of its packs.
type upstream struct{ sent int }

func (u *upstream) Refs(_ context.Context, mirror string, receive func(io.Reader) error) error {
	var b bytes.Buffer
	if err := transfer.SendRefs(&b, mirror); err != nil {
		return err
	}
	return receive(&b)
}

func (u *upstream) Pack(ctx context.Context, mirror string, want, have []string, receive func(io.Reader) error) error {
	var b bytes.Buffer
	if err := transfer.SendPack(ctx, &b, mirror, want, have); err != nil {
		return err
	}
	u.sent += b.Len()
	return receive(&b)
}

func (u *upstream) LFS(_ context.Context, mirror, oid string, receive func(io.Reader) error) error {
	var b bytes.Buffer
	if err := transfer.SendLFS(&b, mirror, oid); err != nil {
		return err
	}
	return receive(&b)
}

// move opens the worker's directory on another machine, from a checkpoint.
func (k *worker) move(c *ticket.Checkout) (moved *worker, size int) {
	k.Helper()
	there := &world{TB: k.TB, dir: k.TempDir()}
	there.useMirror(workspace.MirrorConfig{})
	there.useManager(workspace.Config{})
	var needs []string
	if c != nil {
		needs = []string{c.Head}
		c = new(must(transfer.Replicate(k.Context(), there.mirror, &upstream{}, *c, needs...))(k))
	}
	saved := bytes.NewBufferString("a line of the caller's\n")
	must(k.ws.Checkpoint(k.Context(), saved, "", needs))(k)
	check(k, there.manager.Restore(k.Context(), "t1", c, bytes.NewReader(saved.Bytes()), int64(saved.Len())))
	return there.open(c), saved.Len()
}

func TestACheckpointCarriesTheWork(t *testing.T) {
	const look = `git status --short --branch; git log --all --format=%H; git stash list; git diff; git diff --cached; git fsck --no-dangling
		find . -name .git -prune -o ! -type d ! -name '*.log' -printf '%p %m %l %s\n' | sort`
	for name, script := range map[string]string{
		"nothing":        `:`,
		"commits":        `c b.txt b; git checkout -qb side; c c.txt c; git checkout -q -; echo s > a.txt; git stash -q`,
		"uncommitted":    `c gone.txt x; rm gone.txt; echo staged > a.txt; git add a.txt; echo more >> a.txt; chmod +x a.txt; echo n > new; git add -N new`,
		"odd names":      `mkdir 'a b'; echo x > 'a b/-c'; echo x > ./--help; echo x > 'b\n'; echo x > "$(printf 'l\nf\377')"; ln -s /etc/passwd link; mkfifo pipe.log`,
		"file to dir":    `c d/e x; rm -r d a.txt; echo file > d; mkdir a.txt; echo x > a.txt/f`,
		"half merged":    `git checkout -qb side; c a.txt theirs; git checkout -q -; c a.txt ours; git merge side || :`,
		"half rebased":   `git checkout -qb side; c a.txt theirs; git checkout -q -; c a.txt ours; git rebase side || :`,
		"inner checkout": `git init -q --template= inner; echo x > inner/f`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			base := w.publish(`head -c 300000 /dev/urandom > big; git add big; c .gitignore '*.log'`)
			c := w.checkout(base, base)
			k := w.open(c)
			k.run("head -c 300000 /dev/urandom > ignored.log; " + script)
			moved, size := k.move(c)
			equal(t, moved.run(look), k.run(look))
			equal(t, strings.Join(moved.notices, ""), "")
			if size > 50_000 {
				t.Errorf("%d bytes: the checkpoint holds what is ignored, or what the mirror has", size)
			}
		})
	}
}

func TestACheckpointWithoutARepository(t *testing.T) {
	k := newWorld(t).open(nil)
	k.run(`mkdir d; echo notes > d/f`)
	moved, _ := k.move(nil)
	equal(t, moved.run(`cat d/f`), "notes")
}

func TestACheckpointIsSkippedWhileNothingChanges(t *testing.T) {
	w := newWorld(t)
	k := w.start()
	var last transfer.Contents
	after := func(script string) (written bool) {
		k.run(script)
		var b bytes.Buffer
		last = must(k.ws.Checkpoint(t.Context(), &b, last.Fingerprint, []string{w.base}))(t)
		return b.Len() > 0
	}
	equal(t, after(`:`), true)
	equal(t, last, transfer.Contents{Fingerprint: last.Fingerprint})
	equal(t, after(`cat a.txt; git log`), false)
	equal(t, after(`echo 1 > new`), true)
	equal(t, after(`echo 22 > new`) && last.Loose, true)
	equal(t, after(`c new 3`) && !last.Loose, true)
	equal(t, last.Tip, k.run(`git rev-parse HEAD`))
	equal(t, after(`echo 4 > new; git stash -q`) && last.Loose, true)

	k.run(`echo junk > .git/index`)
	_, err := k.ws.Checkpoint(t.Context(), io.Discard, "", nil)
	refused(t, err, "Git failed")
}

func TestAReplicaFetchesOnlyWhatItLacks(t *testing.T) {
	w := newWorld(t)
	replica := must(workspace.NewMirror(workspace.MirrorConfig{Dir: t.TempDir()}))(t)
	fetch := func(head string) int {
		var up upstream
		c := must(transfer.Replicate(t.Context(), replica, &up, *w.checkout(head, head), head))(t)
		w.sh("git -C " + c.Mirror + " rev-list --objects --quiet " + head)
		return up.sent
	}
	big := w.publish(`head -c 300000 /dev/urandom > big; git add big; c b.txt b`)
	equal(t, fetch(big) > 300_000, true)
	equal(t, fetch(big), 0)
	equal(t, fetch(w.publish(`c c.txt c`)) < 2000, true)
}

func TestSubmodulesAndLFSTravel(t *testing.T) {
	w := newWorld(t)
	w.serveLFS().Store(oid("big"), "big")
	inner := w.library("inner", "c i.txt inner")
	lib := w.library("lib", "c l.txt one; link deep ../inner.git "+inner)
	base := w.publish(link + `link lib ../lib.git ` + lib + `
		c old.bin 'version https://git-lfs.github.com/spec/v1\noid sha256:` + oid("big") + `\nsize 3'; c .gitattributes '*.bin filter=lfs -text'`)
	c := w.supplied(base, base)
	k := w.open(c)
	k.run(`c new.bin new`)
	moved, _ := k.move(c)
	equal(t, moved.run(`cat lib/l.txt lib/deep/i.txt new.bin old.bin; git status --short`), "one\ninner\nnew\nbig")

	layout := moved.ws.Layout()
	moved.run(`git bundle create -q ../some.bundle HEAD ^` + base)
	var sent bytes.Buffer
	check(t, transfer.SendWork(&sent, filepath.Join(layout.Root, "some.bundle"), layout.Mirror))
	bundle := must(transfer.ReceiveWork(&sent, t.TempDir()))(t)
	must(w.mirror.Import(t.Context(), kiln, ticket.Import{Ticket: "t1", Bundle: bundle, Known: []string{base}}))(t)
	var object strings.Builder
	check(t, transfer.SendLFS(&object, c.Mirror, oid("new\n")))
	equal(t, object.String(), "new\n")
}

func TestReceiveWorkTakesNothingElse(t *testing.T) {
	for _, header := range []tar.Header{{Name: "../work.bundle"}, {Name: "work/.git/config"}, {Name: "work.bundle", Typeflag: tar.TypeSymlink, Linkname: "other"}} {
		var b bytes.Buffer
		archive := tar.NewWriter(&b)
		check(t, archive.WriteHeader(&header))
		check(t, archive.Close())
		if _, err := transfer.ReceiveWork(&b, filepath.Join(t.TempDir(), "in")); err == nil {
			t.Errorf("%s was taken", header.Name)
		}
	}
}

func TestACheckpointCarriesWhatARebaseSetAside(t *testing.T) {
	for _, operation := range []string{"rebase", "rebase --apply", "merge"} {
		w := newWorld(t)
		k := w.start()
		k.run(`c b.txt b; git checkout -qb side; c a.txt theirs; git checkout -q -; c a.txt ours; echo unsaved > b.txt; git ` + operation + ` --autostash side || :`)
		moved, _ := k.move(w.checkout(w.base, w.base))
		equal(t, moved.run(`git `+strings.Fields(operation)[0]+` --abort >/dev/null 2>&1; cat b.txt`), "unsaved")
	}
}

// As after a mirror was lost, and fetched again without a deleted branch.
func TestACheckpointPassesOverANeedThatIsGone(t *testing.T) {
	w := newWorld(t)
	k := w.start()
	tip := k.run(`c b.txt b; git rev-parse HEAD`)
	equal(t, must(k.ws.Checkpoint(t.Context(), io.Discard, "", []string{strings.Repeat("1", 40), w.base}))(t).Tip, tip)
}

func TestARestoredDirectoryGetsTheBuildCaches(t *testing.T) {
	w := newWorld(t)
	w.useManager(workspace.Config{Prepare: `mkdir -p ~/.cache; echo ran >> ~/.cache/log`})
	c := w.checkout(w.base, w.base)
	c.Trusted = true
	k := w.open(c)
	var saved bytes.Buffer
	must(k.ws.Checkpoint(t.Context(), &saved, "", []string{w.base}))(t)
	for range 2 { // what prepare makes of a worker's directory seeds nothing
		check(t, k.ws.Close())
		check(t, w.manager.Remove("t1"))
		check(t, w.manager.Restore(t.Context(), "t1", c, bytes.NewReader(saved.Bytes()), int64(saved.Len())))
		k = w.open(c)
		equal(t, k.run(`cat ~/.cache/log`), "ran\nran")
	}
}
