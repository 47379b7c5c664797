package founder

import "syscall"

//nolint:gochecknoinits // it must work in any program that links the sandbox
func init() {
	sockets, ok := syscall.Getenv(Variable)
	if !ok {
		return
	}
	for layers := variable(LayersVariable); layers != ""; layers = layers[1:] {
		if err := mountLayer(layers); err != nil {
			fail("mount a layer", err, NoLayers)
		}
	}
	if err := send(len(sockets)); err != nil {
		fail("hand over the network", err, 1)
	}
	syscall.Exit(0)
}

func variable(name string) string {
	value, _ := syscall.Getenv(name)
	return value
}

func fail(operation string, err error, status int) {
	_, _ = syscall.Write(syscall.Stderr, []byte(operation+": "+err.Error()+"\n")) // the status says it too
	syscall.Exit(status)
}

// mountLayer names its directories by descriptor, since a path may hold the
// characters that separate options.
func mountLayer(name string) error {
	const first = 50
	for i, part := range []string{Shared, Own, Scratch} {
		fd, err := syscall.Open(variable(part+name), syscall.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		if err := syscall.Dup3(fd, first+i, 0); err != nil {
			return err
		}
		_ = syscall.Close(fd) // nothing was written
	}
	// Unless it is volatile, each unmount would flush the whole disk.
	const options = "lowerdir=/proc/self/fd/50,upperdir=/proc/self/fd/51,workdir=/proc/self/fd/52,userxattr,volatile"
	return syscall.Mount("overlay", variable(At+name), "overlay", syscall.MS_NOSUID|syscall.MS_NODEV, options)
}

func send(sockets int) error {
	var fds []int
	for _, path := range []string{"/proc/self/ns/user", "/proc/self/ns/net", "/proc/self/ns/mnt", "/"} {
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
