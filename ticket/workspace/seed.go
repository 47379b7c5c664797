package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/ticket/internal/disk"
)

const (
	// seedAge is how long a seed is used before a ticket's prepare renews it.
	seedAge = 24 * time.Hour
	// maxSeed bounds the bytes that are copied for each ticket.
	maxSeed = 8 << 30
)

// cacheDirs are where, in a home, toolchains keep what they download and build.
var cacheDirs = strings.Fields(`
	.cache go/pkg .npm/_cacache .yarn/berry/cache .local/share/pnpm/store .cargo/registry .cargo/git .m2/repository .gradle/caches .nuget/packages`)

// seed is one repository's build caches, as the prepare command left them on the
// default branch before any model had run there. Tickets get copies, so nothing
// that a worker does reaches the next.
type seed struct {
	dir string
	// mu is held for writing while dir is replaced.
	mu       sync.RWMutex
	renewing sync.Mutex
}

func (m *Manager) seed(repository string) *seed {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seeds[repository] == nil {
		m.seeds[repository] = &seed{dir: filepath.Join(m.config.Dir, ".seeds", disk.Slug(repository))}
	}
	return m.seeds[repository]
}

// copyTo copies the seed, if there is one, into a home.
func (s *seed) copyTo(ctx context.Context, home string) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !disk.Exists(s.dir) {
		return nil
	}
	return copyCacheDirs(ctx, s.dir, home)
}

// replaceIfOld makes a home's caches the seed, unless that is recent and was made by the
// same command. No process may be writing to home.
func (s *seed) replaceIfOld(ctx context.Context, home, command string) error {
	if !s.renewing.TryLock() {
		return nil
	}
	defer s.renewing.Unlock()
	stamp := "made-by-" + disk.Slug(command)
	if info, err := os.Stat(filepath.Join(s.dir, stamp)); err == nil && time.Since(info.ModTime()) < seedAge {
		return nil
	}
	draft := s.dir + ".new"
	defer os.RemoveAll(draft)
	if err := errors.Join(os.RemoveAll(draft), os.MkdirAll(draft, 0o700), copyCacheDirs(ctx, home, draft), os.WriteFile(filepath.Join(draft, stamp), nil, 0o600)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Renames, so that a crash can't leave half a seed.
	old := s.dir + ".old"
	defer os.RemoveAll(old)
	if disk.Exists(s.dir) {
		if err := errors.Join(os.RemoveAll(old), os.Rename(s.dir, old)); err != nil {
			return err
		}
	}
	return os.Rename(draft, s.dir)
}

// copyCacheDirs follows no link out of either directory. Where the file system can,
// the copies share their blocks.
func copyCacheDirs(ctx context.Context, from, to string) error {
	src, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer dst.Close()
	var total int64
	visit := func(name string, d fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err = errors.Join(err, ctx.Err()); err == nil {
			info, err = d.Info()
		}
		switch {
		case err != nil:
			return err
		case d.IsDir():
			return dst.MkdirAll(name, 0o700)
		case d.Type() == fs.ModeSymlink:
			target, err := src.Readlink(name)
			return errors.Join(err, dst.Symlink(target, name))
		case !d.Type().IsRegular():
			return nil
		}
		total += info.Size()
		if total > maxSeed {
			return errors.New("the caches are over 8 GiB")
		}
		return copyFile(src, dst, name, info)
	}
	for _, dir := range cacheDirs {
		if info, err := src.Lstat(dir); err == nil && info.IsDir() {
			if err := fs.WalkDir(src.FS(), dir, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyFile(src, dst *os.Root, name string, info fs.FileInfo) error {
	in, err := src.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := dst.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close(), dst.Chtimes(name, time.Time{}, info.ModTime()))
}
