package sandbox_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

const secret = "planted-7f3a9c1e5b"

// TestMain leaves out this machine's proxy and mirrors, so that no test can
// reach them.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if upper := strings.ToUpper(name); strings.HasSuffix(upper, "PROXY") || strings.HasSuffix(upper, "REGISTRY") || strings.Contains(upper, "INDEX") || name == "GOFLAGS" {
			os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

// names is the only DNS that tests have.
type names map[string]string

func (n names) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if host == "localhost" {
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	} else if n[host] == "" {
		return nil, fmt.Errorf("%s is unknown", host)
	}
	return []netip.Addr{netip.MustParseAddr(n[host])}, nil
}

// world is an operator's folder, with a state directory and a sandbox.
type world struct {
	testing.TB
	dir, state string
	manager    *workspace.Manager
	checkout   *ticket.Checkout
}

func newWorld(t testing.TB) *world {
	dir := must(filepath.EvalSymlinks(t.TempDir()))(t)
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", dir).Run() }) // Go's module cache is read-only
	return &world{TB: t, dir: dir, state: filepath.Join(dir, "state")}
}

func (w *world) with(c sandbox.Config, wc workspace.Config) *world {
	w.Helper()
	if c.Resolver == nil {
		c.Resolver = names{}
	}
	c.Hide, c.Env = append(c.Hide, w.state), wc.Env
	s := must(sandbox.New(c))(w)
	if err := s.Check(w.Context()); err != nil && os.Getenv("SUPERAGENT_TEST_SANDBOX") == "" {
		w.Skip(source.Explain(err))
	} else {
		check(w, err)
	}
	wc.Dir, wc.Runner = filepath.Join(w.state, "tickets"), s
	w.manager = must(workspace.NewManager(wc))(w)
	return w
}

func plain(t testing.TB) *world { return newWorld(t).with(sandbox.Config{}, workspace.Config{}) }

// write makes a file that every user could read and run, and returns its path.
func (w *world) write(name, content string) string {
	w.Helper()
	path := filepath.Join(w.dir, name)
	check(w, os.MkdirAll(filepath.Dir(path), 0o755))
	check(w, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// host runs a script outside the sandbox.
func (w *world) host(script string) string {
	w.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=Mira", "GIT_AUTHOR_EMAIL=mira@example.com", "GIT_COMMITTER_NAME=Mira", "GIT_COMMITTER_EMAIL=mira@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// repository mirrors a new repository with one commit, which tickets then get.
func (w *world) repository(name string) *ticket.Checkout {
	w.Helper()
	w.host("git init -q -b main " + name + "; cd " + name + "; echo " + name + " >a.txt; git add .; git commit -qm Start")
	m := must(workspace.NewMirror(workspace.MirrorConfig{Dir: filepath.Join(w.state, "mirrors")}))(w)
	check(w, m.Fetch(w.Context(), ticket.Remote{Name: name, URL: filepath.Join(w.dir, name), Default: "main"}, time.Time{}))
	s := must(m.Snapshot(w.Context(), name, "HEAD"))(w)
	w.checkout = &ticket.Checkout{Repository: name, Mirror: s.Path, Branch: "work", Head: s.Commit}
	return w.checkout
}

// worker is an open workspace, and the Host behind it.
type worker struct {
	ticket.Host
	*world
	ws *workspace.Workspace

	mu       sync.Mutex
	timeline []string
	bundled  bool
	report   ticket.Report
}

func (w *world) open(id string) *worker {
	w.Helper()
	k := &worker{world: w}
	k.ws = must(w.manager.Open(w.Context(), ticket.Assignment{Ticket: id, Checkout: w.checkout}, k))(w)
	w.Cleanup(func() { check(w, k.ws.Close()) })
	return k
}

func (k *worker) Record(_ context.Context, entries ...ticket.Entry) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.timeline = append(k.timeline, entries[0].Text)
	return nil
}

func (k *worker) Notify(_ context.Context, text string) error {
	k.Errorf("unexpected notice: %s", text)
	return nil
}

func (k *worker) Report(_ context.Context, r ticket.Report) error {
	k.bundled = r.Bundle != ""
	k.report = r
	return nil
}

func (k *worker) notes() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.timeline)
}

func (k *worker) try(script string) (string, error) {
	k.Helper()
	var out strings.Builder
	err := must(k.ws.Start(k.Context(), workspace.Command{Args: []string{"sh", "-ec", script}, Stdout: &out, Stderr: &out}))(k).Wait()
	return strings.TrimSpace(out.String()), err
}

func (k *worker) run(script string) string {
	k.Helper()
	out, err := k.try(script)
	if err != nil {
		k.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// fails runs a script that must fail, and show nothing of the secret.
func (k *worker) fails(script string) string {
	k.Helper()
	out, err := k.try(script)
	if err == nil || strings.Contains(out, secret) {
		k.Errorf("%s was not stopped: %v\n%s", script, err, out)
	}
	return out
}

// counting starts a server on loopback that counts its requests.
func counting(t testing.TB, body string) (port string, hits *atomic.Int64) {
	hits = &atomic.Int64{}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(s.Close)
	return portOf(s), hits
}

func portOf(s *httptest.Server) string { return s.URL[strings.LastIndex(s.URL, ":")+1:] }

func need(t testing.TB, programs ...string) {
	t.Helper()
	for _, p := range programs {
		if _, err := exec.LookPath(p); err != nil {
			t.Skip(err)
		}
	}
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

func absent(t testing.TB, path string) {
	t.Helper()
	if _, err := os.Lstat(path); err == nil {
		t.Errorf("%s exists", path)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
