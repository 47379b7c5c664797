package github_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/source/github/githubtest/contract"
)

// nine is far from the local clock, so that mixing the two fails.
var nine = time.Date(2024, 5, 6, 9, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// world is a GitHub whose clock stands still, and a Sink that works like the engine's.
type world struct {
	*testing.T
	*githubtest.Server
	tern, mira, drifter *githubtest.User
	repo                *githubtest.Repo
	config              github.Config

	mu       sync.Mutex
	triggers []source.Trigger
	handed   int
	changed  []string
	position string
	health   map[string]error
	refuse   error
}

// newWorld has every exchange checked against GitHub's published descriptions.
func newWorld(t *testing.T) *world {
	t.Parallel()
	s := must(githubtest.New(githubtest.Config{Dir: t.TempDir(), MaxPage: 3}))
	t.Cleanup(func() { s.Close() })
	contract.Watch(t, s)
	s.SetTime(nine)
	w := &world{T: t, Server: s, tern: s.User("tern"), drifter: s.User("drifter77"), health: map[string]error{}}
	w.mira = must(s.AddUser(githubtest.UserConfig{Login: "mira-k", ID: 501}))
	w.repo = must(s.CreateRepo(githubtest.RepoConfig{Name: "acme/kiln", Writers: []*githubtest.User{w.tern, w.mira}}))
	w.config = github.Config{Client: w.client(github.ClientConfig{}), Repositories: []string{"Acme/Kiln"}, PollInterval: 5 * time.Millisecond}
	return w
}

func (w *world) client(cfg github.ClientConfig) *github.Client {
	if cfg.APIURL == "" {
		cfg.APIURL = w.URL()
	}
	if cfg.Token == "" {
		cfg.Token = w.tern.Token()
	}
	return must(github.NewClient(cfg))
}

func (w *world) source() *github.Source { return must(github.NewSource(w.config)) }

func (w *world) Put(_ context.Context, b source.Batch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refuse != nil {
		return w.refuse
	}
	for _, t := range b.Triggers {
		if w.handed++; !slices.ContainsFunc(w.triggers, func(old source.Trigger) bool { return old.ID == t.ID }) {
			w.triggers = append(w.triggers, t)
		}
	}
	if w.changed = append(w.changed, b.Changed...); b.Position != "" {
		w.position = b.Position
	}
	return nil
}

func (w *world) Health(part string, err error) { w.locked(func() { w.health[part] = err }) }

func (w *world) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// until waits for a condition, which runs under the lock.
func (w *world) until(what string, done func() bool) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	if err := w.Wait(ctx, func() (ok bool) { w.locked(func() { ok = done() }); return ok }); err != nil {
		w.locked(func() { w.Fatalf("waiting for %s: %v; health %v; triggers %+v", what, err, w.health, w.triggers) })
	}
}

// run starts the Source from the stored position, and returns once it polls.
func (w *world) run() (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	done, position := make(chan error, 1), w.position
	clear(w.health)
	go func() { done <- w.source().Run(ctx, position, w) }()
	stop = sync.OnceFunc(func() {
		if cancel(); <-done != nil {
			w.Error("Run failed")
		}
	})
	w.Cleanup(stop)
	w.until("the first polls", func() bool { return len(w.health) == len(w.config.Repositories) })
	return stop
}

func (w *world) count(path string) (n int) {
	for _, x := range w.Requests() {
		if strings.HasSuffix(strings.ToLower(x.Path), path) {
			n++
		}
	}
	return n
}

// polls waits for n more polls to begin.
func (w *world) polls(n int) {
	w.Helper()
	n += w.count("/kiln/issues")
	w.until("polls", func() bool { return w.count("/kiln/issues") >= n })
}

// expect waits until the Triggers since the last call are these, each written
// "kind login: text" with a "!" after the kind if it is addressed.
func (w *world) expect(from int, want ...string) []source.Trigger {
	w.Helper()
	w.until("triggers", func() bool { return len(w.triggers) >= from+len(want) })
	w.polls(5)
	var triggers []source.Trigger
	w.locked(func() { triggers = slices.Clone(w.triggers[from:]) })
	var got []string
	for _, t := range triggers {
		kind := string(t.Kind)
		if t.Addressed {
			kind += "!"
		}
		got = append(got, kind+" "+t.Actor.String()+": "+t.Text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.Fatalf("triggers (-want +got):\n%s", diff)
	}
	return triggers
}

// oldIssue opens an issue a minute before the Source can start.
func (w *world) oldIssue() *githubtest.Issue {
	defer w.Advance(time.Minute)
	return w.repo.OpenIssue(w.drifter, "Crash", "It crashes.")
}

func (w *world) oldPull() *githubtest.Pull {
	defer w.Advance(time.Minute)
	must(w.repo.Commit(w.mira, githubtest.Change{Branch: "topic/a", Files: map[string]string{"a.go": "package a\n", "b.md": "shown <!-- hidden -->"}}))
	return must(w.repo.OpenPull(w.mira, githubtest.PullConfig{Title: "Add a", Head: "topic/a"}))
}
