package folder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const ignoreHeading = "# Superagent's state holds keys and private text.\n"

// stateNames match all that a daemon or a node puts in its state directory.
var stateNames = []string{"superagent.db*", ".backup-*", "panel.json", "panel.lock", "node.lock", "mirrors", "tickets", "fleet", "node"}

// Ignore keeps a state directory out of any git repository around it. In a folder
// that holds other things too, only the state's own files are ignored.
func Ignore(dir string) error {
	path := filepath.Join(dir, ".gitignore")
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if strings.Contains(string(old), ignoreHeading) {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	rules := ignoreHeading + "*\n"
	if slices.ContainsFunc(entries, isOthers) {
		rules = "\n" + ignoreHeading + "/" + strings.Join(stateNames, "\n/") + "\n"
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644) //nolint:gosec // git may run as another user
	if err != nil {
		return err
	}
	_, err = file.WriteString(rules)
	return errors.Join(err, file.Close())
}

func isOthers(entry fs.DirEntry) bool {
	return !slices.ContainsFunc(stateNames, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, entry.Name()) // the patterns are valid
		return matched
	})
}
