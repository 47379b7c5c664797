// Package mirror is the trusted side of git: the host's bare copy of each
// repository. Only here does git see a credential, and whatever a worker made is
// checked before it gets in.
package mirror

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

const (
	// DefaultMaxBundle is the default limit on a bundle's size, in bytes.
	DefaultMaxBundle = 100 << 20
	// MaxExpansion is how many times larger than MaxBundle the content may be.
	MaxExpansion = 10
	// WorkDir is the work directory's name, in the folder that holds a bundle.
	WorkDir = "work"
	// OwnRefs is the prefix of the refs that only the host has.
	OwnRefs = "refs/superagent/"
)

// Config configures a [Mirror]. Only Dir is required.
type Config struct {
	// Dir holds one bare repository for each name. It is made if missing, and
	// only one Mirror may use it at a time.
	Dir string
	// Secrets are refused in bundles and hidden in errors. Each Remote's token
	// is added to them.
	Secrets *policy.Secrets
	// MaxBundle limits the bytes of a bundle and of each file in it, and ten times
	// as much limits its content when unpacked. Zero means [DefaultMaxBundle].
	MaxBundle int64
	// AllowWorkflows lets workers change CI configuration and CODEOWNERS.
	AllowWorkflows bool
	// SigningKey, if set, is the private SSH key with which Credit signs the
	// agent's commits. It is Ed25519 or RSA, and has no passphrase.
	SigningKey []byte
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
	config Config
	git    git.Client
	signer *signer // nil without a key

	mu    sync.Mutex
	repos map[string]*Repo

	snapshots  memo[[2]string, ticket.Snapshot]
	contained  memo[[4]string, bool]
	needs      memo[string, needs]
	fetchedLFS memo[[2]string, bool]
}

var _ ticket.Mirror = (*Mirror)(nil)

// New returns a Mirror, or an error if git is missing or too old.
func New(c Config) (*Mirror, error) {
	if c.MaxBundle < 0 {
		return nil, errors.New("mirror: MaxBundle is negative")
	}
	c.MaxBundle = cmp.Or(c.MaxBundle, DefaultMaxBundle)
	c.Secrets = cmp.Or(c.Secrets, &policy.Secrets{})
	if c.Resolver == nil {
		c.Resolver = net.DefaultResolver
	}
	var err error
	if c.Dir, err = disk.PrivateDir(c.Dir); err != nil {
		return nil, fmt.Errorf("mirror: %w", err)
	}
	version, err := exec.Command("git", "version").Output()
	if err := checkVersion(string(version), err); err != nil {
		return nil, fmt.Errorf("mirror: %w", err)
	}
	var signing *signer
	if c.SigningKey != nil {
		if signing, err = newSigner(c.SigningKey); err != nil {
			return nil, fmt.Errorf("mirror: %w", err)
		}
	}
	g := git.OnHost().With("core.fsync", "objects,pack-metadata,reference")
	g.Redact = c.Secrets.Redact
	return &Mirror{
		config: c, git: g, signer: signing, repos: map[string]*Repo{},
		snapshots:  newMemo[[2]string, ticket.Snapshot](64),
		contained:  newMemo[[4]string, bool](4096),
		needs:      newMemo[string, needs](256),
		fetchedLFS: newMemo[[2]string, bool](256),
	}, nil
}

// Repo is one bare repository.
type Repo struct {
	Path string
	Git  git.Client
	// writer is held while refs or packs are written, and guards the next four.
	writer chan struct{}
	// clean reports that no write has failed since leftovers were removed.
	clean bool
	// fetched is when the last fetch of each refspec began.
	fetched *lru.Cache[string, time.Time]
	// askedHead is when the remote last named its default branch.
	askedHead time.Time
	// checked is when the repository was last found sound, and suspect reports
	// that git has since complained as if it weren't.
	checked time.Time
	suspect atomic.Bool

	mu sync.Mutex
	// branch and tip are the default branch and its commit, once fetched.
	branch, tip string
	// clearScratch removes what an earlier run left.
	clearScratch sync.Once
}

// RepoOf returns a Mirror's repository, which its first Write makes. It is no
// method, since users have the Mirror's methods.
func RepoOf(m *Mirror, name string) *Repo {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.repos[name]
	if r == nil {
		path := filepath.Join(m.config.Dir, disk.Slug(name)+".git")
		fetched, _ := lru.New[string, time.Time](maxFetched) // the size is positive
		r = &Repo{Path: path, writer: make(chan struct{}, 1), fetched: fetched}
		r.Git = r.watched(m.git.WithEnv("GIT_DIR=" + path))
		m.repos[name] = r
	}
	return r
}

// existing returns a repository that was fetched before, once it has checked
// that commits are full hashes.
func (m *Mirror) existing(name string, commits ...string) (*Repo, error) {
	r := RepoOf(m, name)
	if !disk.Exists(r.Path) {
		return nil, fmt.Errorf("the repository was never fetched: %w", fs.ErrNotExist)
	}
	return r, git.CheckHashes(commits...)
}

// Write runs f as the repository's only writer, having made the repository or
// cleared it of what a killed git left.
func (r *Repo) Write(ctx context.Context, f func() error) error {
	select {
	case r.writer <- struct{}{}:
		defer func() { <-r.writer }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if !disk.Exists(filepath.Join(r.Path, "HEAD")) {
		if err := r.create(ctx); err != nil {
			return err
		}
	} else if !r.clean {
		root, err := os.OpenRoot(r.Path)
		if err != nil {
			return err
		}
		if err := errors.Join(git.RemoveLeftovers(root, "."), root.Close()); err != nil {
			return err
		}
	}
	err := f()
	r.clean = err == nil
	return err
}

func (r *Repo) create(ctx context.Context) error {
	r.fetched.Purge()
	r.askedHead = time.Time{}
	if disk.Exists(r.Path) { // keep its objects, which clones may borrow
		return initialize(ctx, r.Git)
	}
	draft := r.Path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := initialize(ctx, r.Git.WithEnv("GIT_DIR="+draft)); err != nil {
		return err
	}
	return os.Rename(draft, r.Path)
}

func initialize(ctx context.Context, g git.Client) error {
	if err := g.Do(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	// Also holds against an operator who runs git gc here.
	return g.Do(ctx, "config", "gc.pruneExpire", "never")
}

// setTicketRef points one of a ticket's refs at commit.
func (r *Repo) setTicketRef(ctx context.Context, id, kind, commit string) error {
	return r.Git.Do(ctx, "update-ref", OwnRefs+disk.Slug(id)+"/"+kind, commit)
}

// scratch is a place for objects that may not be kept.
type scratch struct {
	dir string
	// git reads the repository's objects, but writes new ones in dir.
	git git.Client
}

func (s scratch) discard() { os.RemoveAll(s.dir) }

func (r *Repo) newScratch() (scratch, error) {
	parent := r.Path + ".scratch" // beside the repository, where no worker reads
	r.clearScratch.Do(func() { os.RemoveAll(parent) })
	dir := filepath.Join(parent, rand.Text())
	objects := filepath.Join(dir, "objects")
	s := scratch{dir: dir, git: r.Git.WithEnv("GIT_OBJECT_DIRECTORY=" + objects)}
	err := errors.Join(os.MkdirAll(filepath.Join(objects, "info"), 0o700), os.Mkdir(filepath.Join(objects, "pack"), 0o700),
		os.WriteFile(filepath.Join(dir, git.AlternatesFile), []byte(filepath.Join(r.Path, "objects")+"\n"), 0o600))
	if err != nil {
		s.discard()
	}
	return s, err
}

// checkVersion refuses a git without merge-tree --write-tree.
func checkVersion(output string, err error) error {
	const fix = "Install git 2.38 or newer, and put it on PATH."
	if err != nil {
		return source.Permanent(fmt.Errorf("run git: %w", err), fix)
	}
	var major, minor int
	if _, err := fmt.Sscanf(output, "git version %d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 38 {
		return source.Permanent(fmt.Errorf("%q is too old", strings.TrimSpace(output)), fix)
	}
	return nil
}

// memo remembers facts about commits, which never change.
type memo[K comparable, V any] struct{ *lru.Cache[K, V] }

func newMemo[K comparable, V any](size int) memo[K, V] {
	values, _ := lru.New[K, V](size) // the size is positive
	return memo[K, V]{values}
}

func (m memo[K, V]) get(key K, compute func() (V, error)) (V, error) {
	if v, ok := m.Get(key); ok {
		return v, nil
	}
	v, err := compute()
	if err == nil {
		m.Add(key, v)
	}
	return v, err
}
