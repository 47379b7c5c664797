package inbox

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openForWriting asks for a read lease, which Linux refuses while any process
// has the file open for writing. Only the file's owner, or a process with
// CAP_LEASE, gets an answer.
func openForWriting(f *os.File) bool {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing the file ends it too
	}
	if !errors.Is(err, unix.EAGAIN) {
		return false
	}
	// Network file systems give the same refusal when the server grants no lease.
	var fs unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &fs) != nil {
		return true
	}
	kind := uint32(fs.Type) //nolint:gosec // the magic numbers have 32 bits
	return kind != unix.NFS_SUPER_MAGIC && kind != unix.CIFS_SUPER_MAGIC && kind != unix.SMB2_SUPER_MAGIC
}
