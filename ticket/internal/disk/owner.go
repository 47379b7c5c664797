package disk

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// Owner is a user and a group.
type Owner struct{ UID, GID int }

// Self returns the daemon's own.
func Self() Owner { return Owner{os.Geteuid(), os.Getegid()} }

// OwnerOf returns a file's.
func OwnerOf(info fs.FileInfo) Owner {
	stat := statOf(info)
	return Owner{int(stat.Uid), int(stat.Gid)}
}

func statOf(info fs.FileInfo) *syscall.Stat_t {
	stat, _ := info.Sys().(*syscall.Stat_t) // it is one on every system that has a daemon
	return stat
}

// Give makes o the owner of dir and all that it holds, unless o has dir already or
// the daemon is not root. No untrusted process may be writing there.
func (o Owner) Give(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil || os.Geteuid() != 0 || OwnerOf(info).UID == o.UID {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var failure error
	Walk(root, func(parent *os.Root, info fs.FileInfo) {
		failure = cmp.Or(failure, parent.Lchown(info.Name(), o.UID, o.GID))
	})
	if failure != nil {
		return failure
	}
	return os.Lchown(dir, o.UID, o.GID) // last, so that a crash leaves the rest to be done
}

// Walk visits all that root holds, however deep, and follows no link. It passes
// over what can't be read or has just been deleted.
func Walk(root *os.Root, visit func(parent *os.Root, info fs.FileInfo)) {
	dir, err := root.Open(".")
	if err != nil {
		return
	}
	names, _ := dir.Readdirnames(0)
	dir.Close()
	for _, name := range names {
		info, err := root.Lstat(name)
		if err != nil {
			continue
		}
		visit(root, info)
		if !info.IsDir() {
			continue
		}
		if inner, err := root.OpenRoot(name); err == nil {
			Walk(inner, visit)
			inner.Close()
		}
	}
}

// Adopt gives what the host has made at name, and the folders on its way, to the
// owner of root. Otherwise a worker couldn't change what root wrote for it.
func Adopt(root *os.Root, name string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	o := OwnerOf(info)
	for name = path.Clean(name); name != "." && err == nil; name = path.Dir(name) {
		err = root.Lchown(name, o.UID, o.GID)
	}
	return err
}

// AdoptFile is [Adopt] for an open file, which a link may have led to.
func AdoptFile(root *os.Root, file *os.File) error {
	info, err := root.Stat(".")
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	o := OwnerOf(info)
	return file.Chown(o.UID, o.GID)
}

// MkdirAll makes folders that belong to the owner of root.
func MkdirAll(root *os.Root, name string) error {
	if err := root.MkdirAll(name, 0o755); err != nil {
		return err
	}
	return Adopt(root, name)
}

// Share lets every user read what the daemon keeps in dir, whatever its umask.
// Only a sandbox that is shown dir gets there, since the folders above are private.
func Share(dir string) error {
	return filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = d.Info()
		}
		var needed fs.FileMode
		switch {
		case err != nil:
		case d.IsDir():
			needed = 0o055
		case d.Type().IsRegular():
			needed = 0o044
		}
		if needed != 0 && info.Mode()&needed != needed {
			err = os.Chmod(name, info.Mode()|needed)
		}
		if errors.Is(err, fs.ErrNotExist) { // git is tidying up
			return nil
		}
		return err
	})
}
