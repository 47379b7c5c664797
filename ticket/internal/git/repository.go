package git

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/superagent/superagent/ticket/internal/disk"
)

// AlternatesFile is where a repository names the one whose objects it borrows.
const AlternatesFile = "objects/info/alternates"

// Borrow makes the repository at gitDir within root read a mirror's objects.
func Borrow(root *os.Root, gitDir, mirror string) error {
	return disk.Put(root, path.Join(gitDir, AlternatesFile), []byte(filepath.Join(mirror, "objects")+"\n"))
}

// RemoveLeftovers deletes what a killed git leaves in the repository at gitDir
// within root: lock files and half-written packs. No git may be writing there.
func RemoveLeftovers(root *os.Root, gitDir string) error {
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
	remove("*.lock", packedRefs+".new")
	if isDir("objects/pack") {
		remove("objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep")
	}
	errs = append(errs, removeLooseRefs(root, gitDir, func(name string) bool { return path.Ext(name) == ".lock" }))
	return errors.Join(errs...)
}
