package inbox

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// sharedWrite returns the classes, as chmod spells them, in which an account
// other than the owner can write to the file. With none it is empty.
func (f file) sharedWrite(dir string) (classes string) {
	folder := fs.ModePerm | fs.ModeSetgid // the worst, if it can't be seen
	info, err := os.Stat(dir)
	if err == nil {
		folder = info.Mode()
	}
	// These bits mark a folder that was set up for several accounts.
	shared := folder&(fs.ModeSetgid|fs.ModeSticky) != 0
	if folder&0o011 == 0 {
		return ""
	}
	if f.mode&0o020 != 0 && (shared || !f.inOwnGroup() || hasACL(filepath.Join(dir, f.name))) {
		classes = "g"
	}
	if f.mode&0o002 != 0 {
		classes += "o"
	}
	return classes
}

// inOwnGroup reports whether the file's group is its owner's personal one. Many
// systems give each account such a group, and let it write to every new file.
func (f file) inOwnGroup() bool {
	owner, err := user.LookupId(strconv.FormatUint(uint64(f.owner), 10))
	if err != nil || owner.Gid != strconv.FormatUint(uint64(f.group), 10) {
		return false
	}
	group, err := user.LookupGroupId(owner.Gid)
	return err == nil && group.Name == owner.Username
}

// hasACL reports whether the file's group bits may stand for named accounts.
func hasACL(path string) bool {
	_, err := unix.Lgetxattr(path, "system.posix_acl_access", nil)
	return err == nil
}
