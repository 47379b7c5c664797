package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
)

// MirrorConfig configures a [Mirror]. Only Dir is required.
type MirrorConfig struct {
	// Dir holds one bare repository for each name. It is made if missing, and
	// only one Mirror may use it at a time.
	Dir string
	// Secrets are refused in bundles and hidden in errors. Each Remote's token
	// is added to them.
	Secrets *policy.Secrets
	// MaxBundle limits the bytes of a bundle and of each file in it, and ten times
	// as much limits its content when unpacked. Zero means [DefaultMaxBundle].
	MaxBundle int64
	// AllowWorkflows lets workers change files under .github/workflows.
	AllowWorkflows bool
	// Resolver finds the addresses of submodules' servers. It defaults to
	// net.DefaultResolver.
	Resolver Resolver
}

// Resolver is the part of net.Resolver that finds a name's addresses.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Mirror implements [ticket.Mirror] with the git program, version 2.38 or
// newer. Git reads none of the operator's configuration, but does get the proxy,
// certificate and ssh variables. No object is ever pruned, since clones borrow
// them.
type Mirror struct {
	config MirrorConfig
	git    git

	mu    sync.Mutex
	repos map[string]*repo

	snapshots  memo[[2]string, ticket.Snapshot]
	contained  memo[[4]string, bool]
	needs      memo[string, needs]
	fetchedLFS memo[[2]string, bool]
}

var _ ticket.Mirror = (*Mirror)(nil)

// NewMirror returns a Mirror, or an error if git is missing or too old.
func NewMirror(c MirrorConfig) (*Mirror, error) {
	if c.MaxBundle < 0 {
		return nil, errors.New("mirror: MaxBundle is negative")
	}
	c.MaxBundle = cmp.Or(c.MaxBundle, DefaultMaxBundle)
	c.Secrets = cmp.Or(c.Secrets, &policy.Secrets{})
	if c.Resolver == nil {
		c.Resolver = net.DefaultResolver
	}
	var err error
	if c.Dir, err = privateDir(c.Dir); err != nil {
		return nil, fmt.Errorf("mirror: %w", err)
	}
	version, err := exec.Command("git", "version").Output()
	if err := checkVersion(string(version), err); err != nil {
		return nil, fmt.Errorf("mirror: %w", err)
	}
	g := quietGit(runOnHost, c.Secrets.Redact).withEnv(hostEnv()...).
		with("core.fsync", "objects,pack-metadata,reference")
	return &Mirror{config: c, git: g, repos: map[string]*repo{}}, nil
}

// runOnHost runs a command that ends with ctx, and with the daemon.
func runOnHost(ctx context.Context, c Command) error {
	var f family
	defer f.close()
	p, err := f.start(ctx, c, true, func(mark string) (*exec.Cmd, error) {
		cmd := exec.Command(c.Args[0], c.Args[1:]...)
		cmd.Env = append(c.Env, mark)
		return cmd, nil
	})
	if err != nil {
		return err
	}
	return p.Wait()
}

// repo is one bare repository.
type repo struct {
	path string
	git  git
	// writer is held while refs or packs are written, and guards the next three.
	writer chan struct{}
	// swept reports that no write has failed since leftovers were removed.
	swept bool
	// fetched is when the last fetch of each refspec began.
	fetched map[string]time.Time
	// askedHead is when the remote last named its default branch.
	askedHead time.Time

	mu sync.Mutex
	// branch and tip are the default branch and its commit, once fetched.
	branch, tip  string
	scratchSwept bool
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// slug turns any name into one that is safe as a file or ref, and that no other
// name has, even where the file system ignores case.
func slug(name string) string {
	readable := strings.Trim(unsafeInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.60s-%x", cmp.Or(readable, "x"), sum[:10])
}

func (m *Mirror) repo(name string) *repo {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.repos[name]
	if r == nil {
		path := filepath.Join(m.config.Dir, slug(name)+".git")
		r = &repo{path: path, git: m.git.withEnv("GIT_DIR=" + path), writer: make(chan struct{}, 1), fetched: map[string]time.Time{}}
		m.repos[name] = r
	}
	return r
}

// existing returns a repository that was fetched before, once it has checked
// that commits are full hashes.
func (m *Mirror) existing(name string, commits ...string) (*repo, error) {
	r := m.repo(name)
	if !exists(r.path) {
		return nil, fmt.Errorf("the repository was never fetched: %w", fs.ErrNotExist)
	}
	return r, checkHashes(commits...)
}

// write runs f as the repository's only writer, having made the repository or
// cleared it of what a killed git left.
func (r *repo) write(ctx context.Context, f func() error) error {
	select {
	case r.writer <- struct{}{}:
		defer func() { <-r.writer }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if !exists(filepath.Join(r.path, "HEAD")) {
		if err := r.create(ctx); err != nil {
			return err
		}
	} else if !r.swept {
		root, err := os.OpenRoot(r.path)
		if err != nil {
			return err
		}
		if err := errors.Join(removeLeftovers(root, "."), root.Close()); err != nil {
			return err
		}
	}
	err := f()
	r.swept = err == nil
	return err
}

func (r *repo) create(ctx context.Context) error {
	if exists(r.path) { // keep its objects, which clones may borrow
		return r.git.do(ctx, "init", "--quiet", "--bare", "--template=")
	}
	clear(r.fetched)
	r.askedHead = time.Time{}
	draft := r.path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	g := r.git.withEnv("GIT_DIR=" + draft)
	if err := g.do(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	// Also holds against an operator who runs git gc here.
	if err := g.do(ctx, "config", "gc.pruneExpire", "never"); err != nil {
		return err
	}
	return os.Rename(draft, r.path)
}

// keep points one of a ticket's refs at commit.
func (r *repo) keep(ctx context.Context, id, kind, commit string) error {
	return r.git.do(ctx, "update-ref", ownRefs+slug(id)+"/"+kind, commit)
}

// scratch returns a git that reads the repository's objects but writes new ones
// elsewhere, and a function that deletes those.
func (r *repo) scratch() (git, func(), error) {
	parent := r.path + ".scratch" // beside the repository, where no worker reads
	r.mu.Lock()
	if !r.scratchSwept {
		r.scratchSwept = os.RemoveAll(parent) == nil
	}
	r.mu.Unlock()
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return git{}, nil, err
	}
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return git{}, nil, err
	}
	remove := func() { os.RemoveAll(dir) }
	err = errors.Join(os.Mkdir(filepath.Join(dir, "info"), 0o700), os.Mkdir(filepath.Join(dir, "pack"), 0o700),
		os.WriteFile(filepath.Join(dir, "info", "alternates"), alternates(r.path), 0o600))
	if err != nil {
		remove()
		return git{}, nil, err
	}
	return r.git.withEnv("GIT_OBJECT_DIRECTORY=" + dir), remove, nil
}

// alternates is the content of the file that borrows a mirror's objects.
func alternates(mirror string) []byte { return []byte(filepath.Join(mirror, "objects") + "\n") }

// annotate names the operation and its subject in *err, unless that is a
// Refusal, whose text is for the model.
func annotate(err *error, operation, subject string) {
	if _, refused := errors.AsType[ticket.Refusal](*err); *err != nil && !refused {
		*err = fmt.Errorf("%s %s: %w", operation, subject, *err)
	}
}

// memo remembers facts about commits, which never change. It forgets them all
// when it is full.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

func (m *memo[K, V]) get(key K, limit int, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	v, ok := m.values[key]
	m.mu.Unlock()
	if ok {
		return v, nil
	}
	v, err := compute()
	if err != nil {
		return v, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil || len(m.values) >= limit {
		m.values = map[K]V{}
	}
	m.values[key] = v
	return v, nil
}
