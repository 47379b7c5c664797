package temporal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/superagent/superagent/ticket"
)

// shelf is what the daemon keeps of each ticket's directory: its last
// checkpoint, and which lease last had it.
type shelf struct {
	dir   string
	swept sync.Once
}

func (s *shelf) checkpointFile(id string) string { return filepath.Join(s.dir, "checkpoints", id) }
func (s *shelf) holderFile(id string) string     { return filepath.Join(s.dir, "holders", id) }

// behindFile exists while the directory is known to be ahead of its checkpoint.
func (s *shelf) behindFile(id string) string { return filepath.Join(s.dir, "behind", id) }

// scratch returns the directory for uploads, cleared of an earlier daemon's.
func (s *shelf) scratch() (string, error) {
	dir := filepath.Join(s.dir, "uploads")
	s.swept.Do(func() { os.RemoveAll(dir) })
	return dir, os.MkdirAll(dir, 0o700)
}

// handTo records the ticket's new lease, and returns the one before.
func (s *shelf) handTo(id, lease string) (previous string, err error) {
	if previous, err = readMark(s.holderFile(id)); err != nil {
		return "", err
	}
	return previous, writeMark(s.holderFile(id), lease)
}

// describe returns nil if the ticket has no checkpoint.
func (s *shelf) describe(id string) (*checkpoint, error) {
	f, err := os.Open(s.checkpointFile(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return readCheckpoint(f)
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
	c, err := s.describe(id)
	if err != nil {
		return err
	}
	behind, err := readMark(s.behindFile(id))
	if err != nil {
		return err
	}
	if behind != "" || c != nil && (c.Loose || c.Tip != "" && c.Tip != pushed) {
		return ticket.ErrUnpushed
	}
	return errors.Join(os.RemoveAll(s.holderFile(id)), os.RemoveAll(s.checkpointFile(id)))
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
