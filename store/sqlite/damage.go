package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/superagent/superagent/source"
)

// ErrDamaged means that the database is damaged, empty or gone.
var ErrDamaged = errors.New("the database is damaged")

// The lock file outlives whatever happens to the database, and holds the newest
// generation that was claimed there. So it tells a first start from a loss, and a
// database from an earlier copy of itself.
const lockSuffix = ".lock"

// lastGeneration returns what the lock file holds, and whether that is anything.
func lastGeneration(lock string) (int64, bool) {
	text, _ := os.ReadFile(lock) // without it, nothing is known
	generation, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return generation, err == nil
}

// noteGeneration writes to the lock file. Failing that, as on a full disk, the
// database works all the same.
func (s *Store) noteGeneration(generation int64) {
	if s.lock == nil {
		return
	}
	file, err := os.OpenFile(s.lock.Path(), os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = fmt.Fprintf(file, "%20d\n", generation)
}

// lost returns the error for a database that has to be restored.
func lost(path, how string) error {
	return source.Permanent(fmt.Errorf("%w: %s", ErrDamaged, how),
		"Stop the daemon, and copy a backup to "+path+". To start anew without its tickets, remove "+path+"* instead.")
}

// checkPresent refuses to take a database that was lost for one that is yet to be made.
func checkPresent(path string) error {
	_, noLock := os.Stat(path + lockSuffix)
	_, used := lastGeneration(path + lockSuffix)
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && noLock == nil:
		return lost(path, "its file was deleted")
	case err == nil && info.Size() == 0 && used:
		return lost(path, "its file is empty")
	}
	return nil
}

// explainOpen is explain for a file that may have been our database once.
func explainOpen(path string, err error) error {
	code, _ := resultOf(err)
	if _, used := lastGeneration(path + lockSuffix); used && code == resultNotADatabase {
		return lost(path, "its file was overwritten")
	}
	return explain(err)
}

// Check reads the whole database, and returns [ErrDamaged] if any of it is.
func (s *Store) Check(ctx context.Context) error {
	var finding string
	if err := s.reader.GetContext(ctx, &finding, "PRAGMA quick_check(1)"); err != nil {
		return fmt.Errorf("check the database: %w", explain(err))
	}
	if finding != "ok" {
		return damaged(errors.New(strings.Join(strings.Fields(finding), " ")))
	}
	return nil
}

func damaged(cause error) error {
	return source.Permanent(fmt.Errorf("%w: %w", ErrDamaged, cause), "Stop the daemon, and restore a backup.")
}
