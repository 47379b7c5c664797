package founder

import "syscall"

//nolint:gochecknoinits // it must work in any program that links the sandbox
func init() {
	sockets, ok := syscall.Getenv(Variable)
	if !ok {
		return
	}
	if err := send(len(sockets)); err != nil {
		_, _ = syscall.Write(syscall.Stderr, []byte("hand over the network: "+err.Error()+"\n")) // the status says it too
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

func send(sockets int) error {
	var fds []int
	for _, path := range []string{"/proc/self/ns/user", "/proc/self/ns/net"} {
		fd, err := syscall.Open(path, syscall.O_RDONLY, 0)
		if err != nil {
			return err
		}
		fds = append(fds, fd)
	}
	for range sockets {
		fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		fds = append(fds, fd)
	}
	return syscall.Sendmsg(Channel, []byte{0}, syscall.UnixRights(fds...), nil, 0)
}
