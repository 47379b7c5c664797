package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Backup writes a consistent, compact copy to a new file that only its owner
// can read. Commits go on meanwhile. If path exists it is left alone, and the
// error is [os.ErrExist]. The copy is stamped as a backup. To restore it, Open it.
func (s *Store) Backup(ctx context.Context, path string) error { return s.BackupWith(ctx, path, nil) }

// BackupWith is Backup that adds what attach writes, for [Store.TakeAttachment].
// attach is called once the records have been copied.
func (s *Store) BackupWith(ctx context.Context, path string, attach func(io.Writer) error) error {
	if err := s.backup(ctx, path, attach); err != nil {
		return fmt.Errorf("back up to %s: %w", path, explain(err))
	}
	return nil
}

func (s *Store) backup(ctx context.Context, path string, attach func(io.Writer) error) (err error) {
	if _, err := os.Lstat(path); err == nil {
		return os.ErrExist
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	// The copy gets its name only once it is whole and on disk.
	partial, err := os.CreateTemp(filepath.Dir(path), ".backup-*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = s.reader.ExecContext(ctx, "VACUUM INTO ?", partial.Name())
	if err == nil {
		err = stamp(ctx, partial.Name(), attach)
	}
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := reserve(path); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
