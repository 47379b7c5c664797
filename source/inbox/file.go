package inbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
)

// MaxRequest is the size limit of a request, in bytes.
const MaxRequest = source.MaxText

// file is the state of one entry of the folder. Any write, rename or change of
// mode makes it differ.
type file struct {
	name               string
	inode, links       uint64
	size               int64
	modified, changed  int64 // Unix nanoseconds
	mode, owner, group uint32
}

//nolint:unconvert // the fields' types differ between systems
func fileOf(name string, st *unix.Stat_t) file {
	return file{
		name: name, inode: st.Ino, links: uint64(st.Nlink), size: st.Size,
		modified: st.Mtim.Nano(), changed: st.Ctim.Nano(), mode: uint32(st.Mode), owner: st.Uid, group: st.Gid,
	}
}

func (f file) is(kind uint32) bool { return f.mode&unix.S_IFMT == kind }

// arrived is when the file took its present state. Unlike its time of
// modification, no copy or move keeps that.
func (f file) arrived() time.Time { return time.Unix(0, f.changed) }

// version names the file's present state.
// Stored positions hold it, so its fields and their order never change.
func (f file) version() string {
	return digest(fmt.Sprintf("{%s %d %d %d %d %d %d %d}", f.name, f.inode, f.links, f.size, f.modified, f.changed, f.mode, f.owner))
}

// identity stays the same when the file is only renamed.
func (f file) identity() string { return digest(fmt.Sprint(f.inode, f.size, f.modified)) }

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return fmt.Sprintf("%x", sum[:10])
}

// refusal says why a file is no request, and what its owner can do.
type refusal string

func (r refusal) Error() string { return string(r) }

var (
	errUnsettled = errors.New("the file is still being written")
	errTooLarge  = refusal(fmt.Sprintf("it is over %d KB. Shorten it, or put the material in the repository.", MaxRequest>>10))
)

// read returns the file's text, if it is still in the state f. It follows no
// link and opens nothing but a regular file.
func (f file) read(dir string) (string, error) {
	switch {
	case !f.is(unix.S_IFREG), f.links > 1:
		return "", refusal("it is a link or a special file. Copy the text into a plain file.")
	case f.size > MaxRequest:
		return "", errTooLarge
	}
	classes := f.sharedWrite(dir)
	if classes != "" {
		return "", refusal("others can write to it, so its owner may not be its author. Check that the text is yours, then run chmod " + classes + "-w on it.")
	}
	r, err := os.OpenFile(filepath.Join(dir, f.name), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "", refusal("the agent's account may not read it. Change its permissions.")
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ELOOP):
		return "", errUnsettled
	case err != nil:
		return "", err
	}
	defer r.Close()
	unchanged := func() bool {
		var st unix.Stat_t
		return unix.Fstat(int(r.Fd()), &st) == nil && fileOf(f.name, &st) == f
	}
	if !unchanged() || openForWriting(r) {
		return "", errUnsettled
	}
	raw, err := io.ReadAll(io.LimitReader(r, f.size))
	if err != nil {
		return "", err
	}
	if !unchanged() {
		return "", errUnsettled
	}
	return decode(raw)
}

func decode(raw []byte) (string, error) {
	text, err := prompts.Text(raw)
	switch {
	case err != nil:
		return "", refusal(err.Error() + ".")
	case strings.ContainsRune(text, 0):
		return "", refusal("it is not plain text. Save it as UTF-8 text.")
	case len(text) > MaxRequest:
		return "", errTooLarge
	}
	return strings.TrimSpace(source.Visible(text)), nil
}
