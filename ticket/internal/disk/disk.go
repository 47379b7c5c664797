// Package disk holds the file handling that mirrors and tickets' directories share.
package disk

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// ErrTooLarge is returned by a [LimitedWriter] that is full.
var ErrTooLarge = errors.New("too much output")

// LimitedWriter passes on Left bytes, then fails with [ErrTooLarge].
type LimitedWriter struct {
	W    io.Writer
	Left int64
}

func (l *LimitedWriter) Write(p []byte) (int, error) {
	n, err := l.W.Write(p[:min(int64(len(p)), l.Left)])
	l.Left -= int64(n)
	if err == nil && n < len(p) {
		err = ErrTooLarge
	}
	return n, err
}

// Exists is false only if path is certainly absent.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// PrivateDir makes dir for the daemon's user alone, and returns its real path.
func PrivateDir(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("no Dir is set")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// RemoveAll also removes read-only trees, such as Go's module cache. It follows
// no link.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports whatever still resists
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// Put writes a new file in place of whatever had its name. It belongs to the
// owner of root.
func Put(root *os.Root, name string, content []byte) error {
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o755), root.RemoveAll(name)); err != nil {
		return err
	}
	if err := root.WriteFile(name, content, 0o644); err != nil {
		return err
	}
	return Adopt(root, name)
}

// OpenRegular opens a file in an untrusted directory, where opening a FIFO the
// usual way would block. It refuses anything but a regular file.
func OpenRegular(root *os.Root, name string) (f *os.File, size int64, err error) {
	f, err = root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, 0, cmp.Or(err, fmt.Errorf("%s is not a regular file", name))
	}
	return f, info.Size(), nil
}

// Read returns a regular file of at most limit bytes from an untrusted directory.
func Read(root *os.Root, name string, limit int64) ([]byte, error) {
	f, size, err := OpenRegular(root, name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if size > limit {
		return nil, fmt.Errorf("%s is over %d bytes", name, limit)
	}
	return io.ReadAll(io.LimitReader(f, size))
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// Slug turns any name into one that is safe as a file or ref, and that no other
// name has, even where the file system ignores case.
func Slug(name string) string {
	readable := strings.Trim(unsafeInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.60s-%x", cmp.Or(readable, "x"), sum[:10])
}
