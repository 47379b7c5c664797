package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"
)

// space is the pair of namespaces that all commands of one workspace share.
type space struct {
	// files are the user namespace, the network namespace, and then sockets.
	files []*os.File

	mu   sync.Mutex
	used int
}

// spare hands out a socket that is not bound yet.
func (s *space) spare() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if 2+s.used == len(s.files) {
		return nil, errors.New("the sandbox has no socket left")
	}
	s.used++
	return s.files[1+s.used], nil
}

// enter returns nsenter's options for joining the namespaces.
func (s *space) enter() []string {
	path := func(f *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd()) }
	return []string{"--preserve-credentials", "--user=" + path(s.files[0]), "--net=" + path(s.files[1])}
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
