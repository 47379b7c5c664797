// Package folder says why a configured folder can't be used.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/superagent/superagent/source"
)

// Writable returns why this user can neither write to dir nor create it, or nil.
// It changes nothing.
func Writable(dir string) error {
	const writeAndSearch = 0b011
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		if target, err := os.Readlink(dir); err == nil {
			return fmt.Errorf("%s is a link to %s, which doesn't exist", dir, target)
		}
		return Writable(filepath.Dir(dir))
	}
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return errors.New(dir + " is not a folder")
	}
	if err := syscall.Access(dir, writeAndSearch); err != nil {
		return fmt.Errorf("write to %s: %w", dir, err)
	}
	return nil
}

// Check is [Writable] with the fix, for the folder that key names.
func Check(dir, key string) error {
	if err := Writable(dir); err != nil {
		return source.Permanent(err, "Set "+key+" to a folder that this user owns, or may create.")
	}
	return nil
}
