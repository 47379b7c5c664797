package workspace_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	kiln   = "acme/kiln"
	branch = "tern/t1"
	secret = "sk-planted/0123456789"
	// helpers are the shell functions of every script: c commits one file.
	helpers = `set -e; c() { mkdir -p "$(dirname "$1")"; printf '%b\n' "$2" > "$1"; git add "$1"; git commit -qm "${3:-Change $1}"; }; `
)

var tern = ticket.Identity{Name: `Tern "the" bot`, Email: "tern@example.com"}

// world is a remote, a person's clone of it, a mirror and a manager.
type world struct {
	testing.TB
	dir, person string
	remote      ticket.Remote
	mirror      *workspace.Mirror
	manager     *workspace.Manager
	// base is main's first commit.
	base string
}

func newWorld(t testing.TB) *world {
	dir := t.TempDir()
	w := &world{TB: t, dir: dir, person: dir, remote: ticket.Remote{Name: kiln, URL: filepath.Join(dir, "remote.git"), Default: "main"}}
	w.sh(`git init -q --bare --template= -b main remote.git; git clone -q --template= remote.git person`)
	w.person = filepath.Join(dir, "person")
	w.useMirror(workspace.MirrorConfig{})
	w.useManager(workspace.Config{})
	w.base = w.publish(`git checkout -qb main; c a.txt '1\n2\n3\n4\n5\n6\n7\n8\n9'`)
	return w
}

func (w *world) useMirror(c workspace.MirrorConfig) {
	c.Dir, c.Secrets = filepath.Join(w.dir, "mirrors"), &policy.Secrets{}
	c.Secrets.Add(secret)
	w.mirror = must(workspace.NewMirror(c))(w)
}

func (w *world) useManager(c workspace.Config) {
	c.Dir = filepath.Join(w.dir, "tickets")
	if c.Runner == nil {
		c.Runner = workspace.Unconfined{}
	}
	w.manager = must(workspace.NewManager(c))(w)
}

// sh runs a script as a person, in their clone.
func (w *world) sh(script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-c", helpers+script)
	cmd.Dir = w.person
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=maintenance.auto", "GIT_CONFIG_VALUE_0=false",
		"GIT_AUTHOR_NAME=Mira", "GIT_AUTHOR_EMAIL=mira@example.com", "GIT_COMMITTER_NAME=Mira", "GIT_COMMITTER_EMAIL=mira@example.com"}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// publish runs a script as a person, pushes their branch, fetches, and returns its head.
func (w *world) publish(script string) string {
	w.Helper()
	head := w.sh("{ " + script + "; } >&2; git push -qf origin HEAD; git rev-parse HEAD")
	check(w, w.mirror.Fetch(w.Context(), w.remote, time.Now()))
	return head
}

func (w *world) path() string { return must(w.mirror.Snapshot(w.Context(), kiln, "HEAD"))(w).Path }

func (w *world) inMirror(args string) string { return w.sh("git -C " + w.path() + " " + args) }

func (w *world) checkout(head, from string) *ticket.Checkout {
	return &ticket.Checkout{Repository: kiln, Mirror: w.path(), Branch: branch, Head: head, From: from, Base: "main", BaseCommit: w.base, Agent: tern}
}

// worker is an open Workspace, and the Host behind it.
type worker struct {
	ticket.Host
	*world
	ws       *workspace.Workspace
	known    []string
	notices  []string
	notes    []ticket.Entry
	reports  []ticket.Report
	imported string
	newBase  string
	next     *ticket.Checkout
}

func (w *world) open(c *ticket.Checkout) *worker {
	w.Helper()
	k := &worker{world: w}
	if c != nil {
		k.known = []string{c.Head, c.BaseCommit}
	}
	k.ws = must(w.manager.Open(w.Context(), ticket.Assignment{Ticket: "t1", Checkout: c}, k))(w)
	w.Cleanup(func() { k.ws.Close() })
	return k
}

func (w *world) start() *worker { return w.open(w.checkout(w.base, w.base)) }

func (k *worker) reopen(c *ticket.Checkout) *worker {
	k.Helper()
	check(k, k.ws.Close())
	return k.open(c)
}

func (k *worker) Notify(_ context.Context, text string) error {
	k.notices = append(k.notices, text)
	return nil
}

func (k *worker) Record(_ context.Context, entries ...ticket.Entry) error {
	k.notes = append(k.notes, entries...)
	return nil
}

func (k *worker) Do(context.Context, ticket.Action) (string, error) { return k.newBase, nil }

func (k *worker) Wait(context.Context) (ticket.Assignment, error) {
	return ticket.Assignment{Ticket: "t1", Checkout: k.next}, nil
}

func (k *worker) Report(ctx context.Context, r ticket.Report) (err error) {
	k.reports = append(k.reports, r)
	if r.Bundle != "" {
		k.imported, err = k.mirror.Import(ctx, kiln, ticket.Import{Ticket: "t1", Bundle: r.Bundle, Known: k.known, CheckMessage: func(m string) error {
			if strings.Contains(m, "Closes #9") {
				return errors.New("it closes an unrelated issue")
			}
			return nil
		}})
	}
	return err
}

// run runs a script as the worker.
func (k *worker) run(script string) string {
	k.Helper()
	var out strings.Builder
	p := must(k.ws.Start(k.Context(), workspace.Command{Args: []string{"sh", "-c", helpers + script}, Stdout: &out, Stderr: &out}))(k)
	if err := p.Wait(); err != nil {
		k.Fatalf("%s: %v\n%s", script, err, &out)
	}
	return strings.TrimSpace(out.String())
}

func (k *worker) ready() error {
	return k.ws.Host().Report(k.Context(), ticket.Report{Status: ticket.Ready})
}

// deliver runs a script, reports ready and returns the imported head.
func (k *worker) deliver(script string) string {
	k.Helper()
	k.run(script)
	check(k, k.ready())
	return k.imported
}

func (k *worker) update(base string) (string, error) {
	k.newBase, k.known = base, append(k.known, base)
	return k.ws.Host().Do(k.Context(), ticket.Action{Update: &ticket.Update{}})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

func mentions(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q lacks %q", text, word)
		}
	}
}

func refused(t testing.TB, err error, words ...string) {
	t.Helper()
	if _, ok := errors.AsType[ticket.Refusal](err); !ok {
		t.Fatalf("got %v, want a Refusal", err)
	}
	mentions(t, err.Error(), words...)
}

func absent(t testing.TB, path string) {
	t.Helper()
	if _, err := os.Lstat(path); err == nil {
		t.Errorf("%s exists", path)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
