package workspace_test

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestSnapshot(t *testing.T) {
	w := newWorld(t)
	head := w.publish(`ln -s docs/guide.md Agents.md; git add .; c docs/guide.md '\0357\0273\0277Run <!-- hidden -->make.\r\n\r\n<!--\nhidden\n-->\n\n    <!-- code -->'
		c .github/workflows/ci.yml 'on: push # not ready_for_review'`)
	s := must(w.mirror.Snapshot(t.Context(), kiln, "HEAD"))(t)
	equal(t, s.Commit+" "+s.Tree+" "+s.Branch+" "+s.Path, head+" "+w.sh(`git rev-parse HEAD^{tree}`)+" main "+w.path())
	equal(t, s.Guidance.Instructions, ticket.Document{Path: "Agents.md", Text: "Run make.\n\n\n\n    <!-- code -->"})
	equal(t, s.Workflows && !s.OnReady, true)
	equal(t, s.Protected[0], ".github/workflows/")

	w.publish(`c .github/workflows/b.yaml 'types: [ready_for_review]'; c docs/guide.md "$(seq 20000)"`)
	s = must(w.mirror.Snapshot(t.Context(), kiln, "refs/heads/main"))(t)
	equal(t, s.OnReady && s.Guidance.Instructions.Partial, true)
	s = must(w.mirror.Snapshot(t.Context(), kiln, w.base))(t)
	equal(t, s.Workflows || s.Guidance.Instructions.Text != "" || s.Branch != "", false)

	for _, missing := range []string{"refs/heads/none", strings.Repeat("1", 40), "--all", "refs/heads/main~1", s.Tree} {
		_, err := w.mirror.Snapshot(t.Context(), kiln, missing)
		equal(t, errors.Is(err, fs.ErrNotExist), true)
	}
}

func TestImportRefuses(t *testing.T) {
	w := newWorld(t)
	w.useMirror(workspace.MirrorConfig{MaxBundle: 70_000})
	k := w.start()
	files := func() string { return w.sh(`find ../mirrors -type f | sort`) }
	before := files()
	for _, tt := range []struct{ script, want string }{
		{`c key.txt ` + secret + `; c key.txt gone`, "key.txt holds a secret"},
		{`{ head -c 65570 /dev/zero; echo ` + secret + `; } > big; git add big; git commit -qm Big`, "big holds a secret"},
		{`c b.txt b 'Use ` + secret + `'`, "message or author"},
		{`c ` + secret + ` x Add`, "The path [redacted]"},
		{`c .github/workflows/ci.yml x; git rm -qr .github; git commit -qm Undo`, "workflows"},
		{`c .GitHub/Workflows/ci.yml x`, "workflows"},
		{`ln -s elsewhere .github; git add .; git commit -qm Link`, "workflows"},
		{`c .circleci/config.yml x`, "workers.allow_workflows"},
		{`c .github/actions/setup/action.yml x`, "action.yml"},
		{`c CODEOWNERS x`, `changes "CODEOWNERS"`},
		{`c b.txt b 'Closes #9'`, "unrelated issue"},
		{`git checkout -q --orphan other; git commit -qm Root`, "lacks commit"},
		{`head -c 80000 /dev/urandom > big; git add big; git commit -qm Big`, "70000 bytes"},
		{`head -c 80000 /dev/zero > big; git add big; git commit -qm Big`, "big is over the limit of 70000 bytes for one file"},
		{`head -c 800000 /dev/zero > big; git add big; git commit -qm Big`, "700000 bytes"},
		{`c b.txt b; git reset -q $(git cat-file commit HEAD | sed 's/<.*>/nobody/' | git hash-object -t commit -w --literally --stdin)`, "git's checks"},
	} {
		k.run(`git checkout -qf -B ` + branch + ` ` + w.base + `; ` + tt.script)
		err := k.ready()
		refused(t, err, tt.want)
		equal(t, strings.Contains(err.Error(), secret), false)
	}
	w.sh(`git bundle create -q ../good HEAD; cd ..; ln -s good link; mkfifo fifo; echo text > text; head -c 120 good > cut`)
	w.sh(`git checkout -q --orphan other; git commit -qm Root; git bundle create -q ../orphan HEAD`)
	for name, want := range map[string]string{"link": "regular", "fifo": "regular", "person": "regular", "text": "not a git bundle", "cut": "git's checks", "orphan": "no history"} {
		_, err := w.mirror.Import(t.Context(), kiln, ticket.Import{Ticket: "t1", Bundle: w.dir + "/" + name, Known: k.known})
		refused(t, err, want)
	}
	equal(t, files(), before)
}

func TestImportAndWorkflows(t *testing.T) {
	w := newWorld(t)
	k := w.start()
	k.run(`c b.txt b`)
	base := w.publish(`c .github/workflows/ci.yml '` + secret + `'`)
	must(k.update(base))(t)
	head := k.deliver(`c .github/workflows.md notes`)
	equal(t, w.inMirror("for-each-ref --format='%(objectname)' refs/superagent"), head)
	equal(t, k.deliver(`true`), head)
	w.inMirror("fsck")

	// A merge that throws the base's change away would undo it.
	k.run(`git reset -q --hard HEAD~2; git merge -q -s ours --no-edit origin/main`)
	refused(t, k.ready(), "ci.yml")
	w.useMirror(workspace.MirrorConfig{AllowWorkflows: true})
	check(t, k.ready())
}

func TestCredit(t *testing.T) {
	w := newWorld(t)
	k := w.start()
	theirs := k.run(`c b.txt b; c c.txt c; git commit -q --amend --no-edit --author='Mira <mira@example.com>'; git rev-parse HEAD`)
	k.run(`c d.txt d "$(printf 'Add d\n\nWhy.\n---\nMore.\n\nSigned-off-by: T <t@example.com>')"`)
	base := w.publish(`c m.txt m`)
	must(k.update(base))(t)
	head := k.deliver(`c e.txt e "$(printf 'fix: e\n\nCo-Authored-By: O <7+Oskar9@example.com>')"`)

	oskar := ticket.Identity{Name: "oskar9\n", Email: "7+oskar9@example.com"}
	c := ticket.Credit{Ticket: "t1", Head: head, Base: base, Agent: tern, People: []ticket.Identity{oskar, tern, oskar}}
	credited := must(w.mirror.Credit(t.Context(), kiln, c))(t)
	const trailer = "Co-authored-by: oskar9 <7+oskar9@example.com>"
	equal(t, w.inMirror("log --first-parent --format=%B "+theirs+".."+credited),
		"fix: e\n\nCo-Authored-By: O <7+Oskar9@example.com>\n\n"+
			"Merge branch 'main' into tern/t1\n\n"+trailer+"\n\n"+
			"Add d\n\nWhy.\n---\nMore.\n\nSigned-off-by: T <t@example.com>\n"+trailer)
	const facts = "log --first-parent --format='%T %an %at %ct' "
	equal(t, w.inMirror(facts+credited), w.inMirror(facts+head))
	equal(t, w.inMirror("rev-parse "+credited+"~^2 "+credited+"~3"), base+"\n"+theirs)
	equal(t, must(w.mirror.Credit(t.Context(), kiln, c))(t), credited)
	c.Head = credited
	equal(t, must(w.mirror.Credit(t.Context(), kiln, c))(t), credited)
	w.inMirror("fsck --strict")
}

func TestContains(t *testing.T) {
	w := newWorld(t)
	const fix = `c a.txt '1\nfixed\n3\n4\n5\n6\n7\n8\n9' `
	base := w.publish(`c old.txt old`)
	head := w.publish(`git checkout -qb ours; ` + fix + `Fix; c new.txt new`)
	for name, tt := range map[string]struct {
		script string
		want   bool
	}{
		"squashed":      {`git merge -q --squash ours; git commit -qm Squash`, true},
		"picked":        {`c x.txt x; git cherry-pick main..ours`, true},
		"bigger":        {`c a.txt '1\nfixed\n3\n4\n5\n6\n7\n8\nmore'; c new.txt new`, true},
		"older-fork":    {`git reset -q --hard HEAD~; ` + fix + `; c new.txt new`, true},
		"merged-edited": {`git merge -q ours; c new.txt newer`, true},
		"half":          {fix, false},
		"related":       {`c a.txt '1\nmended\n3\n4\n5\n6\n7\n8\n9'; c new.txt new`, false},
		"reverted":      {`git merge -q ours; git revert --no-edit main..ours`, false},
	} {
		other := w.publish(`git checkout -qb ` + name + ` main; ` + tt.script)
		if got := must(w.mirror.Contains(t.Context(), kiln, base, head, other))(t); got != tt.want {
			t.Errorf("%s: got %v", name, got)
		}
		could := must(w.mirror.Candidates(t.Context(), kiln, base, head, []string{other, w.base, base}))(t)
		if len(could) > 1 || tt.want && len(could) == 0 {
			t.Errorf("%s: the candidates are %v", name, could)
		}
	}
	undo := w.publish(`git checkout -qb undo main; git revert --no-edit HEAD`)
	equal(t, must(w.mirror.Contains(t.Context(), kiln, base, undo, w.base))(t), false)
	equal(t, must(w.mirror.Contains(t.Context(), kiln, base, base, head))(t), false)
	equal(t, must(w.mirror.Ancestor(t.Context(), kiln, base, head))(t), true)
	equal(t, must(w.mirror.Ancestor(t.Context(), kiln, head, base))(t), false)
}

func TestChange(t *testing.T) {
	w := newWorld(t)
	head := w.publish(`git checkout -qb ours; c a.txt '1\ntwo\n3\n4\n5\n6\n7\n8\n9'; c logo.bin '\0\01'`)
	base := w.publish(`git checkout -q main; c later.txt later`)
	c := must(w.mirror.Change(t.Context(), kiln, base, head, 1<<20))(t)
	equal(t, c, ticket.Change{Lines: 3, Files: 2, Patch: w.sh(`git diff main...ours`) + "\n"})
	equal(t, must(w.mirror.Change(t.Context(), kiln, base, head, 30))(t), ticket.Change{Lines: 3, Files: 2, Patch: "diff --git a/a.txt b/a.txt\n", Cut: true})
	equal(t, must(w.mirror.Change(t.Context(), kiln, base, w.base, 30))(t), ticket.Change{})
}
