package workspace_test

import (
	"strings"
	"testing"
)

// changed lists the files in which an imported head differs from the base.
func (k *worker) changed(head string) string {
	return k.inMirror("-c core.quotePath=true diff --name-only " + k.base + "..." + head)
}

// advice returns the first command that a refusal quotes.
func advice(err error) string { return strings.Split(err.Error(), "`")[1] }

func TestOddNamesAndModes(t *testing.T) {
	w := newWorld(t)
	w.base = w.publish(`touch HEAD ./-rf 'a b' ` + w.base + `; git add .; git commit -qm Names`)
	k := w.start()
	head := k.deliver(`echo x | tee ./-rf 'a b'; chmod +x a.txt; ln -s a.txt link; git add .; git commit -qm Work`)
	equal(t, k.changed(head), "-rf\na b\na.txt\nlink")
	mentions(t, w.inMirror("ls-tree "+head), "100755", "120000")
}

func TestLineEndsThatDefyTheAttributesStayOutOfTheWork(t *testing.T) {
	w := newWorld(t)
	w.base = w.publish(`printf 'a\r\nb\n' | tee 'odd "[1]*.bat' lf.sh x.c auto.md; echo a > good.bat; git add .; git commit -qm Old
		c .gitattributes '*.bat text eol=crlf\n*.sh eol=lf\n*.c text\n*.md text=auto eol=lf'`)
	k := w.start()
	equal(t, k.changed(k.deliver(`touch *; echo b > b.txt; git add -A; git commit -qm Work`)), "b.txt")
	equal(t, k.run(`cat good.bat odd*`), "a\r\na\r\nb")
	mentions(t, strings.Join(k.notices, ""), "lf.sh", "x.c", ".git/info/attributes")
}

func TestWorkLeftBehindIsNotReady(t *testing.T) {
	k := newWorld(t).start()
	k.run(`git checkout -qb side; c b.txt b; git checkout -q -`)
	refused(t, k.ready(), "side")
	k.run(`git branch -qD side; echo b > b.txt; git stash -qu`)
	refused(t, k.ready(), "stash")
	k.run(`git stash pop -q; git add .; git commit -qm Work; git checkout -q --detach HEAD~; c c.txt c`)
	refused(t, k.ready(), branch)

	// Work that is ahead of the branch is taken, and a copy from before an amend is no loss.
	head := k.deliver(`git checkout -q --detach ` + branch + `; c c.txt c; git branch copy; git commit -q --amend -m Better`)
	equal(t, k.changed(head), "b.txt\nc.txt")
	equal(t, k.run(`git branch --show-current`), branch)
}

func TestOnlyTheWorkersOwnCommitsAreRewritten(t *testing.T) {
	w := newWorld(t)
	w.base = w.publish(`c m.txt m`)
	k := w.start()
	k.run(`echo b > b.txt; git add .; git commit -q --amend -m Mine`)
	err := k.ready()
	refused(t, err, "main")
	head := k.deliver(advice(err) + `; git commit -qm Mine`)
	equal(t, k.changed(head), "b.txt")

	k = k.reopen(w.checkout(head, head))
	equal(t, k.changed(k.deliver(`git mv b.txt c.txt; git commit -q --amend -m Mine`)), "c.txt")
	k.run(`git reset -q --hard HEAD~`)
	refused(t, k.ready(), "git revert")
}

func TestGitDirectoryDeletedMidTurn(t *testing.T) {
	w := newWorld(t)
	k := w.start()
	k.run(`c b.txt b; rm -rf .git`)
	refused(t, k.ready(), ".git was missing")
	equal(t, k.changed(k.deliver(`git add .; git commit -qm Again`)), "b.txt")

	k.run(`rm -rf .git; git init -q; git add .; git -c user.name=X -c user.email=x@example.com commit -qm Anew`)
	err := k.ready()
	refused(t, err, "main")
	head := k.deliver(advice(err) + `; git commit -qm Mine`)
	equal(t, k.changed(head), "b.txt")
	equal(t, w.inMirror("log -1 --format=%ae "+head), tern.Email)
}

func TestNewGitDirectoryDoesNotUndoAPersonsCommit(t *testing.T) {
	w := newWorld(t)
	k, from := pushed(w)
	k.run(`echo c > c.txt; rm -rf .git`)
	k = k.reopen(w.checkout(w.publish(`c p.txt p Person`), from))
	equal(t, k.run(subjects+`; git status -s`), "Person\nFirst\n?? c.txt")
}

func TestCommitsAreTheAgentsWhateverTheUserSetting(t *testing.T) {
	w := newWorld(t)
	head := w.start().deliver(`git config user.email x@example.com; git -c user.name=X commit -q --allow-empty -m Work`)
	equal(t, w.inMirror("log -1 --format='%an %ae %cn %ce' "+head), strings.Join([]string{tern.Name, tern.Email, tern.Name, tern.Email}, " "))
}
