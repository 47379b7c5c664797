package temporal

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// shelf is what the daemon keeps of each ticket's directory: its last
// checkpoint, and which lease last had it.
type shelf struct {
	dir   string
	swept sync.Once

	mu   sync.Mutex
	name string
}

// newLease returns a lease that begins with the shelf's own random name.
func (s *shelf) newLease() (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.name == "" {
		name, err := lastingName(filepath.Join(s.dir, "name"))
		if err != nil {
			return "", err
		}
		s.name = name
	}
	return s.name + "." + rand.Text(), nil
}

// lastingName returns the random name in a file, which it makes the first time.
func lastingName(file string) (string, error) {
	name, err := readMark(file)
	if err != nil || name != "" {
		return name, err
	}
	name = rand.Text()
	return name, writeMark(file, name)
}

// fromAnotherShelf reports whether mark is a lease, of another shelf than ours is.
func fromAnotherShelf(mark, ours string) bool {
	name, _, isLease := strings.Cut(mark, ".")
	return isLease && !strings.HasPrefix(ours, name+".")
}

func (s *shelf) checkpointFile(id string) string { return filepath.Join(s.dir, "checkpoints", id) }
func (s *shelf) holderFile(id string) string     { return filepath.Join(s.dir, "holders", id) }

// homeFile names the task queue of the node that last had the directory.
func (s *shelf) homeFile(id string) string { return filepath.Join(s.dir, "homes", id) }

// behindFile exists while the directory is known to be ahead of its checkpoint.
func (s *shelf) behindFile(id string) string { return filepath.Join(s.dir, "behind", id) }

// scratch returns the directory for uploads, cleared of an earlier daemon's.
func (s *shelf) scratch() (string, error) {
	dir := filepath.Join(s.dir, "uploads")
	s.swept.Do(func() { os.RemoveAll(dir) })
	return dir, os.MkdirAll(dir, 0o700)
}

// handOut records a new lease on the ticket's directory, and says what there is of it.
func (s *shelf) handOut(id, home string) (g grant, err error) {
	if g.Checkpoint, g.Behind, err = s.describe(id); err != nil {
		return g, err
	}
	if g.Previous, err = readMark(s.holderFile(id)); err != nil {
		return g, err
	}
	if g.Lease, err = s.newLease(); err != nil {
		return g, err
	}
	return g, errors.Join(writeMark(s.holderFile(id), g.Lease), writeMark(s.homeFile(id), home))
}

// stale takes the lease under which a node last used each ticket's directory, and
// names the tickets that have moved or were discarded. A directory that only
// another shelf knew may be the last copy of its work, and stays.
func (s *shelf) stale(held map[string]string) (ids []string, _ error) {
	ours, err := s.newLease()
	if err != nil {
		return nil, err
	}
	for id, lease := range held {
		if err := workspace.CheckID(id); err != nil {
			return nil, err
		}
		if holder, err := readMark(s.holderFile(id)); err != nil {
			return nil, err
		} else if holder != lease && (holder != "" || !fromAnotherShelf(lease, ours)) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// describe returns the ticket's checkpoint, or nil, and whether its directory is
// ahead of that.
func (s *shelf) describe(id string) (c *checkpoint, behind bool, err error) {
	mark, err := readMark(s.behindFile(id))
	if err != nil {
		return nil, false, err
	}
	f, err := os.Open(s.checkpointFile(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, mark != "", nil
	} else if err != nil {
		return nil, false, err
	}
	defer f.Close()
	if c, err = readCheckpoint(f); err != nil {
		return nil, false, unusable(id, err)
	}
	return c, mark != "", nil
}

// unusable gives the fix for a checkpoint that may be damaged.
func unusable(id string, err error) error {
	return &source.Fault{Err: err, Fix: "If this lasts, move checkpoints/" + id + " out of the daemon's folder for the fleet, and the ticket goes on from its branch."}
}

func readCheckpoint(f *os.File) (*checkpoint, error) {
	var c checkpoint
	if err := json.NewDecoder(io.NewSectionReader(f, 0, 1<<20)).Decode(&c); err != nil {
		return nil, fmt.Errorf("read the checkpoint %s: %w", f.Name(), err)
	}
	return &c, nil
}

// save stores a checkpoint whole or not at all. admit calls commit if it is to
// replace the last.
func (s *shelf) save(id string, body io.Reader, admit func(c *checkpoint, commit func() error) error) error {
	scratch, err := s.scratch()
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(s.checkpointFile(id)), 0o700)); err != nil {
		return err
	}
	draft, err := renameio.NewPendingFile(s.checkpointFile(id), renameio.WithTempDir(scratch), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer draft.Cleanup() //nolint:errcheck // the next daemon sweeps what is left
	if _, err := io.Copy(draft, body); err != nil {
		return err
	}
	c, err := readCheckpoint(draft.File)
	if err != nil {
		return badRequest{err}
	}
	if c.Behind {
		return admit(c, func() error { return writeMark(s.behindFile(id), "behind") })
	}
	if err := draft.Sync(); err != nil { // here, so that commit is quick
		return err
	}
	return admit(c, func() error {
		if err := draft.CloseAtomicallyReplace(); err != nil {
			return err
		}
		return os.RemoveAll(s.behindFile(id))
	})
}

// discard forgets a ticket, unless its checkpoint holds work beyond pushed.
func (s *shelf) discard(id, pushed string) error {
	c, behind, err := s.describe(id)
	if err != nil {
		return err
	}
	if behind || c != nil && (c.Loose || c.Tip != "" && c.Tip != pushed) {
		return ticket.ErrUnpushed
	}
	return errors.Join(os.RemoveAll(s.holderFile(id)), os.RemoveAll(s.checkpointFile(id)), os.RemoveAll(s.homeFile(id)), os.RemoveAll(s.ledgerFile(id)))
}

// readMark returns the lease that a file names, or nothing if it is missing.
func readMark(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}

func writeMark(path, lease string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(lease), 0o600, renameio.WithTempDir(dir))
}
