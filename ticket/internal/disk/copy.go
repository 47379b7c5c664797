package disk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// Copy copies the folder at name in one directory to the same name in another, for
// that one's owner. It follows no link out of either. Where the file system can,
// the copies share their blocks. No process may be writing to from.
func Copy(ctx context.Context, from, to, name string) error {
	source, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer target.Close()
	info, err := target.Stat(".")
	if err = cmp.Or(err, MkdirAll(target, name)); err != nil {
		return err
	}
	return OwnerOf(info).copyFolder(ctx, source, target, name)
}

func (o Owner) copyFolder(ctx context.Context, source, target *os.Root, name string) error {
	from, err := source.OpenRoot(name)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := target.OpenRoot(name)
	if err != nil {
		return err
	}
	defer to.Close()
	entries, err := fs.ReadDir(from.FS(), ".")
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		switch entry.Type() {
		case fs.ModeDir:
			err = cmp.Or(to.Mkdir(name, 0o755), o.copyFolder(ctx, from, to, name))
		case fs.ModeSymlink:
			link, unread := from.Readlink(name)
			err = cmp.Or(unread, to.Symlink(link, name))
		case 0:
			err = copyFile(from, to, name)
		default:
			continue
		}
		if err == nil && os.Geteuid() == 0 {
			err = to.Lchown(name, o.UID, o.GID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to *os.Root, name string) error {
	in, err := from.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close(), to.Chtimes(name, time.Time{}, info.ModTime()))
}
