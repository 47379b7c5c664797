package transfer

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
	"github.com/superagent/superagent/ticket/internal/mirror"
)

const (
	bundleFile = "work.bundle"
	lfsDir     = mirror.WorkDir + "/.git/" + git.LFSStore
	maxWork    = mirror.DefaultMaxBundle * mirror.MaxExpansion
)

// workMember matches all that SendWork writes.
var workMember = regexp.MustCompile(`^(` + regexp.QuoteMeta(bundleFile) + `|` + regexp.QuoteMeta(lfsDir) + `/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64})$`)

// SendWork writes a Report's Bundle for [ReceiveWork], together with the Git LFS
// objects of its directory that the mirror at replica lacks.
func SendWork(w io.Writer, bundle, replica string) error {
	root, err := os.OpenRoot(filepath.Dir(bundle))
	if err != nil {
		return err
	}
	defer root.Close()
	archive := tar.NewWriter(&disk.LimitedWriter{W: w, Left: maxWork})
	err = addFile(archive, root, filepath.Base(bundle), bundleFile)
	if info, _ := root.Lstat(lfsDir); err == nil && info != nil && info.IsDir() {
		err = fs.WalkDir(root.FS(), lfsDir, func(name string, d fs.DirEntry, err error) error {
			if err != nil || !d.Type().IsRegular() || !workMember.MatchString(name) || disk.Exists(git.Pointer{OID: d.Name()}.Path(replica)) {
				return nil //nolint:nilerr // the host judges what is missing
			}
			return addFile(archive, root, name, name)
		})
	}
	if errors.Is(err, disk.ErrTooLarge) {
		return mirror.RefuseSize(maxWork)
	}
	return cmp.Or(err, archive.Close())
}

func addFile(archive *tar.Writer, root *os.Root, name, as string) error {
	f, size, err := disk.OpenRegular(root, name)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := archive.WriteHeader(&tar.Header{Name: as, Size: size, Mode: 0o600}); err != nil {
		return err
	}
	_, err = io.CopyN(archive, f, size)
	return err
}

// ReceiveWork unpacks what [SendWork] wrote into an empty directory, and returns
// the Bundle for Mirror.Import. r is untrusted, and the caller bounds it.
func ReceiveWork(r io.Reader, dir string) (bundle string, err error) {
	archive := tar.NewReader(r)
	room := &disk.LimitedWriter{Left: maxWork}
	for range maxFiles {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return filepath.Join(dir, bundleFile), nil
		} else if err != nil {
			return "", err
		}
		if header.Typeflag != tar.TypeReg || !workMember.MatchString(header.Name) {
			return "", source.Permanent(fmt.Errorf("%q is no part of a worker's result", source.Clip(header.Name, 80)), "")
		}
		name := filepath.Join(dir, header.Name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return "", err
		}
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return "", err
		}
		room.W = f
		_, err = io.Copy(room, archive)
		if err := errors.Join(err, f.Close()); err != nil {
			return "", err
		}
	}
	return "", source.Permanent(fmt.Errorf("a worker's result has over %d files", maxFiles), "")
}
