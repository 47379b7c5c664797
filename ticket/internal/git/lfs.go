package git

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
)

const (
	// LFSStore is where a repository keeps LFS objects. git-lfs also looks there
	// in each repository that a clone borrows from.
	LFSStore = "lfs/objects"
	// maxPointer is the size below which a blob may be an LFS pointer.
	maxPointer = 1024
)

var pointerText = regexp.MustCompile(`^version https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize (\d{1,18})\s*$`)

// ErrWrongContent is returned for an LFS object that is not what its pointer says.
var ErrWrongContent = errors.New("the Git LFS object doesn't match its pointer")

// Pointer names an LFS object.
type Pointer struct {
	OID  string
	Size int64
}

// Path returns the object's file in the repository at gitDir.
func (p Pointer) Path(gitDir string) string {
	return filepath.Join(gitDir, LFSStore, p.OID[:2], p.OID[2:4], p.OID)
}

// Store writes the object into the repository at gitDir, if content is what the
// pointer says.
func (p Pointer) Store(gitDir string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(p.Path(gitDir)), 0o700); err != nil {
		return err
	}
	draft, err := renameio.TempFile(gitDir, p.Path(gitDir))
	if err != nil {
		return err
	}
	defer draft.Cleanup() //nolint:errcheck // a draft that stays is never read
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(draft, sum), io.LimitReader(content, p.Size)); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != p.OID {
		return ErrWrongContent
	}
	return draft.CloseAtomicallyReplace()
}

// Pointers returns the LFS objects that the revisions' blobs name.
func (g Client) Pointers(ctx context.Context, revisions []string, options ...string) ([]Pointer, error) {
	out, err := g.ReadingLines(revisions...).Run(ctx, append([]string{"rev-list", "--objects", "--no-object-names", "--filter=blob:limit=" + strconv.Itoa(maxPointer), "--stdin"}, options...)...)
	if err != nil {
		return nil, err
	}
	var found []Pointer
	err = g.EachObject(ctx, strings.Fields(out), func(o Object) error {
		content, err := io.ReadAll(io.LimitReader(o.Content, maxPointer))
		if m := pointerText.FindSubmatch(content); m != nil && o.Kind == "blob" {
			size, _ := strconv.ParseInt(string(m[2]), 10, 64) // the pattern bounds it
			found = append(found, Pointer{string(m[1]), size})
		}
		return err
	})
	return found, err
}
