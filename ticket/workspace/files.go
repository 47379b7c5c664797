package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// removeAll also removes read-only trees, such as Go's module cache. It follows
// no link.
func removeAll(dir string) error {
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

func emptyDir(dir string) error { return errors.Join(removeAll(dir), os.Mkdir(dir, 0o700)) }

// removeLeftovers deletes what a killed git leaves in the repository at gitDir
// within root: lock files and half-written packs. No git may be writing there.
func removeLeftovers(root *os.Root, gitDir string) error {
	var errs []error
	remove := func(patterns ...string) {
		for _, pattern := range patterns {
			names, _ := fs.Glob(root.FS(), filepath.Join(gitDir, pattern)) // the patterns are valid
			for _, name := range names {
				errs = append(errs, root.RemoveAll(name))
			}
		}
	}
	// Opening a FIFO that stands in a directory's place would block.
	isDir := func(name string) bool {
		info, err := root.Lstat(filepath.Join(gitDir, name))
		return err == nil && info.IsDir()
	}
	if !isDir(".") {
		return nil
	}
	remove("*.lock")
	if isDir("objects/pack") {
		remove("objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep")
	}
	if isDir("refs") {
		errs = append(errs, fs.WalkDir(root.FS(), filepath.Join(gitDir, "refs"), func(path string, _ fs.DirEntry, err error) error {
			if err == nil && filepath.Ext(path) == ".lock" {
				return root.Remove(path)
			}
			return err
		}))
	}
	return errors.Join(errs...)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// privateDir makes dir for the daemon's user alone, and returns its real path.
func privateDir(dir string) (string, error) {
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
