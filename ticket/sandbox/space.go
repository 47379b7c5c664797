package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"
)

// The order of a space's files.
const (
	userNamespace = iota
	netNamespace
	mountNamespace
	rootDirectory
	firstSocket
)

// space is the namespaces that all commands of one workspace share.
type space struct {
	files []*os.File
	// layered reports that the mount namespace has overlays, which commands must see.
	layered bool

	mu   sync.Mutex
	used int
}

// spare hands out a socket that is not bound yet.
func (s *space) spare() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if firstSocket+s.used == len(s.files) {
		return nil, errors.New("the sandbox has no socket left")
	}
	s.used++
	return s.files[firstSocket+s.used-1], nil
}

// path leads any process of the daemon's user to one of the files.
func (s *space) path(file int) string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), s.files[file].Fd())
}

// enter returns nsenter's options for joining the namespaces.
func (s *space) enter() []string {
	options := []string{"--preserve-credentials", "--user=" + s.path(userNamespace), "--net=" + s.path(netNamespace)}
	if s.layered {
		options = append(options, "--mount="+s.path(mountNamespace))
	}
	return options
}

func (s *space) close() error {
	var errs []error
	for _, f := range s.files {
		if err := f.Close(); !errors.Is(err, os.ErrClosed) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
