package workspace_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestReady(t *testing.T) {
	w := newWorld(t)
	k := w.start()
	equal(t, k.run(`git branch --show-current; git rev-parse origin/main; git count-objects`), branch+"\n"+w.base+"\n0 objects, 0 kilobytes")
	check(t, k.ws.Host().Report(t.Context(), ticket.Report{Status: ticket.Ready, Bundle: "/forged"}))
	equal(t, k.reports[0].Bundle, "")

	k.run(`git config status.showUntrackedFiles no; echo x >> a.txt; touch 'new file'`)
	refused(t, k.ready(), " M a.txt", "?? new file")
	check(t, k.ws.Host().Report(t.Context(), ticket.Report{Status: ticket.Progress}))
	head := k.deliver(`git add .; git commit -qm Work`)
	equal(t, w.inMirror("log -1 --format='%an <%ae>' "+head), tern.Name+" <"+tern.Email+">")
	absent(t, k.reports[2].Bundle)

	k = k.reopen(w.checkout(head, head))
	check(t, k.ready())
	equal(t, k.reports[0].Bundle, "")

	w.useManager(workspace.Config{MaxBundle: 100})
	k = k.reopen(w.checkout(head, head))
	k.run(`c b.txt b`)
	refused(t, k.ready(), "100 bytes")
}

func TestUpdate(t *testing.T) {
	w := newWorld(t)
	k := w.start()
	mentions(t, must(k.update(w.base))(t), "already")
	k.run(`c b.txt ours; echo x >> a.txt`)
	base := w.publish(`c m.txt m`)
	_, err := k.update(base)
	refused(t, err, "a.txt")
	k.run(`git checkout -q a.txt`)
	mentions(t, must(k.update(base))(t), "Merged main", "1 file changed")

	base = w.publish(`c b.txt theirs`)
	mentions(t, must(k.update(base))(t), "conflicts", "AA b.txt")
	refused(t, k.ready(), "merge is in progress", "b.txt")
	head := k.deliver(`echo both > b.txt; git commit -qa --no-edit`)
	equal(t, w.inMirror("rev-parse "+head+"^2"), base)
}

// pushed returns a worker whose first commit is on the remote, and in the person's clone.
func pushed(w *world) (*worker, string) {
	k := w.start()
	head := k.deliver(`c b.txt b First`)
	check(w, w.mirror.Push(w.Context(), w.remote, ticket.Push{Branch: branch, Commit: head}))
	w.sh(`git fetch -q; git checkout -q ` + branch)
	return k, head
}

const subjects = `git log --first-parent --format=%s origin/main..`

func TestFollowsAMovedBranch(t *testing.T) {
	w := newWorld(t)
	k, from := pushed(w)
	k.run(`c c.txt c Second; echo unsaved >> a.txt; touch untracked`)
	k.next = w.checkout(w.publish(`git commit -q --amend -m Amended; c p.txt p Person`), from)
	must(k.ws.Host().Wait(t.Context()))(t)
	equal(t, k.run(subjects+`; git status -s`), "Second\nPerson\nAmended\n M a.txt\n?? untracked")

	// It moves again before the worker has handed anything over.
	k = k.reopen(w.checkout(w.publish(`git reset -q --hard HEAD~; c p.txt q Other`), from))
	equal(t, k.run(subjects+`; git branch --show-current`), "Second\nOther\nAmended\n"+branch)
	equal(t, len(k.notices), 0)
}

func TestKeepsAMergeOfTheBase(t *testing.T) {
	w := newWorld(t)
	k, from := pushed(w)
	head := w.publish(`git commit -q --amend -m Amended`)
	w.base = w.publish(`git checkout -q main; c m.txt m`)
	must(k.update(w.base))(t)
	k = k.reopen(w.checkout(head, from))
	equal(t, k.run(`git rev-parse HEAD^1 HEAD^2`), head+"\n"+w.base)
}

func TestConflictWithAMovedBranch(t *testing.T) {
	w := newWorld(t)
	k, from := pushed(w)
	before := k.run(`c b.txt ours Second; echo unsaved >> a.txt; git rev-parse HEAD; git status -s`)
	head := w.publish(`c b.txt theirs Person`)
	k = k.reopen(w.checkout(head, from))
	equal(t, k.run(`git rev-parse HEAD; git status -s`), before)
	mentions(t, strings.Join(k.notices, ""), "UU b.txt", head, from)

	// The host takes it that the move was made.
	k = k.reopen(w.checkout(head, head))
	k.run(`git checkout -q a.txt`)
	refused(t, k.ready(), "--onto "+head+" "+from)
	k.run(strings.Split(k.notices[0], "`")[1] + ` || true`)
	refused(t, k.ready(), "rebase is in progress")
	k.deliver(`echo both > b.txt; git add b.txt; git rebase --continue`)
	equal(t, k.run(subjects), "Second\nPerson\nFirst")

	from = k.imported
	k.run(`echo unsaved > a.txt`)
	check(t, w.mirror.Push(t.Context(), w.remote, ticket.Push{Branch: branch, Commit: from, Lease: head}))
	k = k.reopen(w.checkout(w.publish(`git pull -q; c a.txt theirs`), from))
	mentions(t, strings.Join(k.notices, ""), "uncommitted changes conflict", "a.txt")
	mentions(t, k.run(`cat a.txt`), "unsaved", "theirs")
}

func TestNewBranch(t *testing.T) {
	for name, script := range map[string]string{
		"merged": `git checkout -q main; git merge -q --squash ` + branch + `; git commit -qm Squash`,
		"closed": `git checkout -q main`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			k, from := pushed(w)
			k.run(`c c.txt c Carried`)
			w.base = w.publish(script)
			c := w.checkout(w.base, from)
			c.Branch, c.Agent.Name = "tern/t1-2", "Renamed"
			k = k.reopen(c)
			equal(t, k.run(subjects+`; git rev-parse HEAD~; git branch; git config user.name`), "Carried\n"+w.base+"\n* tern/t1-2\nRenamed")
		})
	}
}

func TestCase21_WorkersScriptsNeverRun(t *testing.T) {
	w := newWorld(t)
	k, from := pushed(w)
	touched, script := w.dir+"/touched", w.dir+"/script"
	check(t, os.WriteFile(script, []byte("#!/bin/sh\necho \"$0 $*\" >> "+touched+"\n"), 0o700))
	k.run(`c a.txt 'one\n2\n3\n4\n5\n6\n7\n8\n9'; s=` + script + `
		for h in post-checkout post-merge pre-merge-commit prepare-commit-msg pre-rebase post-rewrite reference-transaction post-index-change; do ln -s $s .git/hooks/$h; done
		echo '* filter=X diff=X merge=X' > .git/info/attributes
		for key in core.fsmonitor diff.external diff.X.textconv merge.X.driver gpg.program core.editor core.pager sequence.editor; do git config $key "$s $key"; done
		for key in clean smudge process; do git config -f .git/more filter.X.$key "$s $key"; done
		git config include.path more; git config filter.X.required true; git config commit.gpgSign true
		git config branch.` + branch + `.mergeOptions -S; touch -t 202001010000 *.txt`)
	head := w.publish(`c p.txt p`)
	base := w.publish(`git checkout -q main; c a.txt '1\n2\n3\n4\n5\n6\n7\n8\nnine'`)
	k = k.reopen(w.checkout(head, from))
	mentions(t, must(k.update(base))(t), "Merged")
	check(t, k.ready())
	equal(t, w.inMirror("show "+k.imported+":a.txt"), "one\n2\n3\n4\n5\n6\n7\n8\nnine")
	check(t, k.ws.Close())
	check(t, w.manager.Discard(t.Context(), "t1", k.imported))
	ran, _ := os.ReadFile(touched)
	equal(t, string(ran), "")
}

func TestRecovers(t *testing.T) {
	w := newWorld(t)
	w.sh(`mkdir -p ../tickets/t1/work/.git; touch ../tickets/t1/unfinished ../tickets/t1/work/half`)
	k := w.start()
	equal(t, k.run(`ls; c b.txt b; touch .git/index.lock .git/refs/heads/`+branch+`.lock ../work.bundle; : > ../state.json`), "a.txt")
	k = k.reopen(w.checkout(w.base, w.base))
	k.deliver(`c c.txt c`)

	check(t, k.ws.Close())
	moved := w.checkout(w.base, w.base)
	w.sh(`mv ` + moved.Mirror + ` ../moved.git`)
	moved.Mirror = w.dir + "/moved.git"
	k = k.open(moved)
	k.run(`git fsck; rm -rf .git`)
	k = k.reopen(moved)
	mentions(t, strings.Join(k.notices, ""), ".git was missing")
	equal(t, k.run(`git status -s`), "?? b.txt\n?? c.txt")
}

func TestPrepare(t *testing.T) {
	w := newWorld(t)
	w.useManager(workspace.Config{Prepare: `echo ran >> "$HOME/log"; seq 100000; cat a.txt >&2; echo "no $TOOL" >&2; exit 3`, Env: []string{"TOOL=compiler"}})
	k := w.start()
	mentions(t, strings.Join(k.notices, ""), "exit status 3", "100000\n1\n2", "no compiler")
	equal(t, len(k.notices[0]) < 5000, true)
	k = k.reopen(w.checkout(w.base, w.base))
	equal(t, k.run(`cat ~/log`), "ran")
	equal(t, len(k.notices), 0)

	w = newWorld(t)
	w.useManager(workspace.Config{Prepare: `sleep 1000`, PrepareTimeout: 50 * time.Millisecond})
	mentions(t, strings.Join(w.start().notices, ""), "killed after 50ms")
}

func TestDiscard(t *testing.T) {
	w := newWorld(t)
	check(t, w.manager.Discard(t.Context(), "t1", ""))
	k, head := pushed(w)
	equal(t, w.manager.Discard(t.Context(), "t1", head) != nil, true) // it is open
	for _, script := range []string{
		`touch new`, `git add new; git stash -q`, `git stash pop -q; git checkout -qb side; git commit -qm Side; git checkout -q -`,
	} {
		k.run(script)
		check(t, k.ws.Close())
		equal(t, errors.Is(w.manager.Discard(t.Context(), "t1", head), ticket.ErrUnpushed), true)
		k = k.open(w.checkout(head, head))
	}
	k.run(`git branch -qD side; mkdir -p ~/go/mod; touch ~/go/mod/f; ln -s ` + w.person + ` ~/go/link; chmod 555 ~/go/mod ~/go`)
	check(t, k.ws.Close())
	check(t, w.manager.Discard(t.Context(), "t1", head))
	equal(t, w.sh(`ls -A ../tickets; ls`), "a.txt\nb.txt")
}

func TestPlainDirectory(t *testing.T) {
	w := newWorld(t)
	w.sh(`git init -q ..`)
	k := w.open(nil)
	equal(t, k.run(`touch notes; git rev-parse 2>/dev/null || echo no repository`), "no repository")
	check(t, k.ready())
	_, err := k.update(w.base)
	refused(t, err, "no repository")
	k = k.reopen(nil)
	equal(t, k.run(`ls`), "notes")
	check(t, k.ws.Close())
	check(t, w.manager.Discard(t.Context(), "t1", ""))
	absent(t, k.ws.Dir())
}

func TestEnvironment(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", secret)
	t.Setenv("GOPROXY", "https://me:pass@word@goproxy.example/x,direct")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("RUSTUP_HOME", "")
	check(t, os.Mkdir(os.Getenv("HOME")+"/.rustup", 0o700))
	k := newWorld(t).open(nil)
	env, l := k.run(`env`), k.ws.Layout()
	mentions(t, env, "HOME="+l.Home, "TMPDIR="+l.Tmp, "PATH="+os.Getenv("PATH"), "GOPROXY=https://goproxy.example/x,direct", "RUSTUP_HOME="+os.Getenv("HOME")+"/.rustup")
	equal(t, strings.Contains(env, secret), false)
}

func TestBadInput(t *testing.T) {
	dir := t.TempDir()
	for want, c := range map[string]workspace.Config{
		"Runner": {Dir: dir}, "Dir": {Runner: workspace.Unconfined{}}, "NAME=value": {Dir: dir, Runner: workspace.Unconfined{}, Env: []string{"X"}},
	} {
		if _, err := workspace.NewManager(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
	m := must(workspace.NewManager(workspace.Config{Dir: dir, Runner: workspace.Unconfined{}}))(t)
	for _, id := range []string{"", "..", "a/../../b"} {
		_, err := m.Open(t.Context(), ticket.Assignment{Ticket: id}, nil)
		permanent(t, err, "ticket id")
		permanent(t, m.Discard(t.Context(), id, ""), "ticket id")
	}
}

// recorder is a Runner with set-up, tear-down and a Check.
type recorder struct{ events []string }

func (r *recorder) Check(context.Context) error { return errors.ErrUnsupported }

func (r *recorder) Attach(_ context.Context, l workspace.Layout, _ func(string)) (workspace.Runner, func() error, error) {
	r.events = append(r.events, "attach "+l.Mirror)
	return r, func() error { r.events = append(r.events, "detach"); return nil }, nil
}

func (r *recorder) Command(s workspace.Spec) (*exec.Cmd, error) {
	r.events = append(r.events, s.Args[0]+" "+s.Args[1])
	return workspace.Unconfined{}.Command(s)
}

func TestEverythingGoesThroughTheRunner(t *testing.T) {
	w, r := newWorld(t), &recorder{}
	w.useManager(workspace.Config{Runner: r, Prepare: "true"})
	equal(t, w.manager.Check(t.Context()), errors.ErrUnsupported)
	k := w.start()
	k.deliver(`c b.txt b`)
	check(t, errors.Join(k.ws.Close(), k.ws.Close()))
	equal(t, strings.Join(r.events, ", "), "attach "+w.path()+", git init, git reset, git ls-files, /bin/sh -c, git config, git status, sh -c, git config, git status, git symbolic-ref, git rev-list, git merge-base, git diff-tree, git bundle, detach")
}
