package disk

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Room is how a file system stands, in bytes. One that runs out of inodes before
// blocks is full all the same, so each inode counts as its share of the Size.
type Room struct{ Size, Free, perFile int64 }

// RoomAt returns that of the file system which holds path.
//
//nolint:gosec,unconvert // the fields' types differ between systems, and all are far below 2^63
func RoomAt(path string) (Room, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return Room{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	r := Room{Size: int64(stat.Blocks) * int64(stat.Bsize), Free: int64(stat.Bavail) * int64(stat.Bsize)}
	if files := int64(stat.Files); files > 0 && files <= r.Size {
		r.perFile = r.Size / files
		r.Free = min(r.Free, int64(stat.Ffree)*r.perFile)
	}
	return r, nil
}

// Weight returns how much of the Room something takes.
func (r Room) Weight(u Usage) int64 { return max(u.Bytes, u.Files*r.perFile) }

// Usage is what files take of a disk.
type Usage struct{ Bytes, Files int64 }

// Add counts a file. Its hard links share its size between them.
//
//nolint:gosec,unconvert // as in RoomAt
func (u *Usage) Add(info fs.FileInfo) {
	stat := statOf(info)
	size := int64(stat.Blocks) * 512
	if !info.IsDir() {
		size /= max(int64(stat.Nlink), 1)
	}
	u.Bytes += size
	u.Files++
}

// Measure returns the Usage of all that can be read in dir.
func Measure(dir string) (u Usage) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return u
	}
	defer root.Close()
	Walk(root, func(_ *os.Root, info fs.FileInfo) { u.Add(info) })
	return u
}
