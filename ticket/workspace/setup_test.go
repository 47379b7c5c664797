package workspace_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// withFiles commits what a script makes to the default branch.
func (w *world) withFiles(script string) *ticket.Checkout {
	w.Helper()
	w.base = w.publish(script + "\ngit add -A; git commit -q --allow-empty -m Files")
	c := w.checkout(w.base, w.base)
	c.Trusted = true
	return c
}

// withPrograms puts programs on the workers' PATH that log their calls, and then run script.
func (w *world) withPrograms(c workspace.Config, script string, names ...string) {
	bin := filepath.Join(w.dir, "bin")
	check(w, os.MkdirAll(bin, 0o755))
	for _, name := range names {
		text := "#!/bin/sh\ncase $1 in *version) exec cat " + bin + "/version;; esac\necho \"$(basename $PWD) " + name + " $*\" >>~/calls\n" + script
		check(w, os.WriteFile(filepath.Join(bin, name), []byte(text), 0o755))
	}
	c.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	w.useManager(c)
}

// turn runs a script in a ticket's directory, and returns its output and what the worker was told had run.
func (w *world) turn(id string, c *ticket.Checkout, script string) (k *worker, output, setUp string) {
	w.Helper()
	k = &worker{world: w}
	check(w, w.manager.EagerExecutor(func(_ context.Context, ws *workspace.Workspace, a ticket.Assignment) error {
		k.ws = ws
		output, setUp = k.run(script), a.Place.SetUp
		return nil
	}).Run(w.Context(), ticket.Assignment{Ticket: id, Checkout: c}, k))
	return k, output, setUp
}

func TestSetUpOrder(t *testing.T) {
	w := newWorld(t)
	locked := w.withFiles(`touch Cargo.toml Cargo.lock`)
	scripted := w.withFiles(`mkdir .superagent; printf '\357\273\277#!/usr/bin/env bash\r\ncd "$(dirname "${BASH_SOURCE[0]}")/.." && ls Cargo.lock >>~/calls\r\n' >.superagent/setup.sh`)
	changed := w.withFiles(`echo 'echo branch >>~/calls' >.superagent/setup.sh`)
	changed.Trusted, changed.Default = false, scripted.Head
	onlyOnBranch := *changed
	onlyOnBranch.Default = locked.Head
	const shared, own = "echo shared >>~/calls", "echo own >>~/calls"
	for id, c := range map[string]struct {
		config     workspace.Config
		checkout   *ticket.Checkout
		ran, named string
	}{
		"own":     {workspace.Config{Prepare: shared, Repositories: map[string]workspace.Settings{kiln: {Prepare: own}}}, scripted, "own", own},
		"script":  {workspace.Config{Prepare: shared}, scripted, "Cargo.lock", ".superagent/setup.sh"},
		"changed": {workspace.Config{}, changed, "Cargo.lock", ".superagent/setup.sh"},
		"shared":  {workspace.Config{Prepare: shared}, &onlyOnBranch, "shared", shared},
		"locked":  {workspace.Config{}, locked, "work cargo fetch --locked", "cargo fetch --locked"},
	} {
		w.withPrograms(c.config, "", "cargo", "rustc")
		_, ran, named := w.turn(id, c.checkout, "cat ~/calls; git status --short --ignored")
		equal(t, ran, c.ran)
		equal(t, named, c.named)
	}
}

func TestLockFilesChooseTheInstall(t *testing.T) {
	w := newWorld(t)
	w.withPrograms(workspace.Config{}, "", "go", "node", "npm", "pnpm", "yarn", "python3", "uv", "poetry")
	for i, c := range [][2]string{
		{"package.json go.mod", ""},
		{"go.mod go.sum examples/package.json examples/yarn.lock", "work go mod download\nwork go test -exec true ./..."},
		{"package.json package-lock.json web/package.json web/yarn.lock", "work npm ci --no-audit --no-fund --no-update-notifier"},
		{"package.json package-lock.json yarn.lock", "work yarn install --frozen-lockfile"},
		{"package.json yarn.lock .yarnrc.yml", "work yarn install --immutable"},
		{"pyproject.toml uv.lock web/package.json web/pnpm-lock.yaml", "work uv sync --frozen\nweb pnpm config set store-dir HOME/.local/share/pnpm/store\nweb pnpm install --frozen-lockfile"},
		{`"it's/pyproject.toml" "it's/poetry.lock"`, "it's poetry install --no-interaction"},
	} {
		checkout := w.withFiles(`git rm -qr .; for f in ` + c[0] + `; do mkdir -p "$(dirname "$f")"; touch "$f"; done`)
		_, ran, _ := w.turn("t"+string(rune('a'+i)), checkout, `touch ~/calls; sed "s|$HOME|HOME|" ~/calls`)
		equal(t, ran, c[1])
	}
}

func TestSeedsAreKeyed(t *testing.T) {
	w := newWorld(t)
	w.withPrograms(workspace.Config{}, `mkdir -p node_modules/dep; basename "$(dirname "$PWD")" >node_modules/dep/by`, "npm", "node")
	c := w.withFiles(`echo {} >package.json; echo 1 >package-lock.json; echo node_modules >.gitignore`)
	installer := func(id string) string {
		_, by, _ := w.turn(id, c, "cat node_modules/dep/by; echo poison >node_modules/dep/by")
		return by
	}
	equal(t, installer("first"), "first")
	c = w.withFiles(`echo code >index.js`)
	equal(t, installer("second"), "first")
	equal(t, installer("third"), "first")
	c = w.withFiles(`echo 2 >package-lock.json`)
	equal(t, installer("relocked"), "relocked")
	check(t, os.WriteFile(filepath.Join(w.dir, "bin", "version"), []byte("v99"), 0o644))
	equal(t, installer("upgraded"), "upgraded")
	c.Supplies.LFS = true
	equal(t, installer("supplied"), "supplied")

	// The project's own hooks depend on its code, so they run on top of a seed too.
	c = w.withFiles(`echo '{"scripts": {"prepare": "tsc"}}' >package.json`)
	installer("hooked")
	_, ran, _ := w.turn("again", c, "cat ~/calls")
	equal(t, ran, "work npm run --if-present prepare")
}

func TestSetUpRunsBesideTheWorkerAndAgainIfCutShort(t *testing.T) {
	w := newWorld(t)
	gate := filepath.Join(w.dir, "gate")
	w.useManager(workspace.Config{Prepare: `mkdir -p ~/.cache; echo key >.env.test; until [ -e ` + gate + ` ]; do sleep 0.01; done; echo done >~/log`})
	c := w.withFiles("")
	work := func(run func(*worker)) {
		k := &worker{world: w}
		check(t, w.manager.EagerExecutor(func(_ context.Context, ws *workspace.Workspace, _ ticket.Assignment) error {
			k.ws = ws
			run(k)
			return nil
		}).Run(t.Context(), ticket.Assignment{Ticket: "t1", Checkout: c}, k))
	}
	work(func(k *worker) {
		eventually(t, "the set-up has begun", func() bool { _, err := os.Stat(k.ws.Dir() + "/.env.test"); return err == nil })
	})
	work(func(k *worker) {
		check(t, os.WriteFile(gate, nil, 0o600))
		equal(t, k.run("cat ~/log; git status --short"), "done")
	})
	absent(t, filepath.Join(w.dir, "tickets", ".seeds")) // a model may have had the directory by then
}

func TestAFailedSetUpSeedsNothingAndIsTold(t *testing.T) {
	w := newWorld(t)
	w.useManager(workspace.Config{Prepare: `mkdir ~/.cache; echo no such package; exit 1`})
	c := w.withFiles("")
	k, _, _ := w.turn("t1", c, ":")
	mentions(t, strings.Join(k.notices, ""), "no such package")
	equal(t, k.notes[0].Tool+" "+string(k.notes[0].State), "set-up false")
	absent(t, filepath.Join(w.dir, "tickets", ".seeds"))
	c.Trusted = false
	k, _, _ = w.turn("t2", c, ":")
	equal(t, k.notes[0].Tool, "")
}

func TestCase72_WhatSetUpLeftIsCleanAndNeverCommitted(t *testing.T) {
	w := newWorld(t)
	w.useManager(workspace.Config{Prepare: `echo KEY=for-tests >.env.test; mkdir gen out; touch 'gen/a [1] .go' out/o; git add gen
		echo local setting >>a.txt; rm b.txt`})
	c := w.withFiles(`echo out/ >.gitignore; echo b >b.txt`)
	k := w.open(c)
	equal(t, k.run("git status --short"), "")
	check(t, k.ready())
	for script, path := range map[string]string{
		`git add -f .env.test`:            ".env.test",
		`git add -f out`:                  "out/o",
		`cp .env.test copy; git add copy`: "copy",
		`git update-index --no-assume-unchanged a.txt; git add -u`:    "a.txt",
		`git add -f gen; git commit -qm Add; git rm -qr --cached gen`: "gen/a [1] .go",
	} {
		k.run(script + "; git commit -qm Try")
		refused(t, k.ready(), "set-up left", path)
		k.run("git reset -q " + c.Head + "; rm -f copy; git update-index --assume-unchanged a.txt")
	}
	k = k.reopen(c)
	head := k.deliver(`touch gen/mine.go; git add -A; git commit -qam Mine`)
	equal(t, w.inMirror("diff --name-only "+c.Head+" "+head), "gen/mine.go")

	// The worker's own edit of a tracked one is not overlooked.
	k.run(`echo mine >a.txt`)
	refused(t, k.ready(), "uncommitted", "a.txt")
	head = k.deliver(`git commit -qam Edit`)
	check(t, k.ws.Close())
	check(t, w.manager.Discard(t.Context(), "t1", head))
}

func TestMaxDiskBlocksTheLargest(t *testing.T) {
	w := newWorld(t)
	w.useManager(workspace.Config{MaxDisk: 8 << 20})
	c := w.withFiles(`echo out/ >.gitignore`)
	small := w.open(c)
	small.run(`head -c 2000000 /dev/urandom >~/cache`)
	// Others' writes and deletions may hide it for a while, but not a new Manager's first look.
	check(t, small.ws.Close())
	w.turn("large", c, `echo edit >>a.txt; echo new >new.txt; mkdir out; head -c 2000000 /dev/urandom >out/build; head -c 2000000 /dev/urandom >data`)
	check(t, os.WriteFile(filepath.Join(w.dir, "tickets", "large", "work", "out", "more"), make([]byte, 6<<20), 0o600))
	w.useManager(workspace.Config{MaxDisk: 8 << 20})

	k := &worker{world: w}
	check(t, w.manager.Executor(func(ctx context.Context, _ *workspace.Workspace, _ ticket.Assignment) error {
		<-ctx.Done()
		return ctx.Err()
	}).Run(t.Context(), ticket.Assignment{Ticket: "large", Checkout: c}, k))
	equal(t, k.reports[0].Status, ticket.Blocked)
	mentions(t, k.reports[0].Message, "Ticket large", "8 MiB (workers.total_disk_mb)")
	k, left, _ := w.turn("large", c, "git status --short --ignored")
	equal(t, left, "M a.txt\n?? data\n?? new.txt")
	mentions(t, strings.Join(k.notices, ""), "were deleted")
	equal(t, w.open(c).run("ls ~"), "cache")
}

// pausing is a Runner whose first command waits to be resumed.
type pausing struct {
	workspace.Unconfined
	first           *sync.Once
	paused, resumed chan struct{}
}

func (r pausing) Command(s workspace.Spec) (*exec.Cmd, error) {
	r.first.Do(func() {
		close(r.paused)
		<-r.resumed
	})
	return r.Unconfined.Command(s)
}

func TestASuccessorWaitsWhileItsDirectoryIsDiscarded(t *testing.T) {
	w := newWorld(t)
	check(t, w.start().ws.Close())
	r := pausing{first: &sync.Once{}, paused: make(chan struct{}), resumed: make(chan struct{})}
	w.useManager(workspace.Config{Runner: r})
	c := w.checkout(w.base, w.base)
	discarded := make(chan error, 1)
	go func() { discarded <- w.manager.Discard(t.Context(), "t1", "") }()
	<-r.paused
	time.AfterFunc(50*time.Millisecond, func() { close(r.resumed) })
	k := &worker{world: w}
	check(t, must(w.manager.Open(t.Context(), ticket.Assignment{Ticket: "t2", Directory: "t1", Turn: 1, Checkout: c}, k))(t).Close())
	check(t, <-discarded)
	mentions(t, strings.Join(k.notices, ""), "made anew")
}
