package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/superagent/superagent/ticket/sandbox/internal/founder"
)

// newSpace makes a user and a network namespace, with spare sockets in them.
// No process stays behind: the descriptors keep the namespaces alive.
func newSpace(ctx context.Context, bwrap string, sockets int) (*space, error) {
	self, err := os.Open("/proc/self/exe") // also after an upgrade has replaced the file
	if err != nil {
		return nil, err
	}
	defer self.Close()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "founder")
	defer theirs.Close()

	cmd := exec.CommandContext(ctx, bwrap, "--unshare-user", "--unshare-net", "--dev-bind", "/", "/", "--", "/proc/self/fd/4")
	cmd.Env = []string{founder.Variable + "=" + strings.Repeat("s", sockets), "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
	cmd.Dir, cmd.ExtraFiles = "/", []*os.File{theirs, self}
	// Bubblewrap's child waits for a word from its parent, and would wait for
	// ever, with our pipe open, if only the parent were killed.
	cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(out))
	}
	control := make([]byte, unix.CmsgSpace(4*(2+sockets)))
	_, n, _, _, err := unix.Recvmsg(pair[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC|unix.MSG_DONTWAIT)
	if err != nil {
		return nil, fmt.Errorf("receive the network: %w", err)
	}
	s := &space{}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m) // counted below
		for _, fd := range fds {
			s.files = append(s.files, os.NewFile(uintptr(fd), "sandbox"))
		}
	}
	if err != nil || len(s.files) != 2+sockets {
		return nil, errors.Join(errors.New("receive the network: too many files are open"), err, s.close())
	}
	return s, nil
}

// listen binds one of the spare sockets.
func (s *space) listen(at netip.AddrPort) (net.Listener, error) {
	socket, err := s.spare()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	fd := int(socket.Fd())
	if err := errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		return nil, fmt.Errorf("listen on %s: %w", at, err)
	}
	return net.FileListener(socket)
}

// members returns the processes in the user namespace or in one below it, which
// is a set that no process can leave.
func (s *space) members() []int {
	var ours, hosts unix.Stat_t
	if unix.Fstat(int(s.files[0].Fd()), &ours) != nil || unix.Stat("/proc/self/ns/user", &hosts) != nil {
		return nil
	}
	entries, _ := os.ReadDir("/proc") // there was one to make the space with
	var pids []int
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		fd, err := unix.Open("/proc/"+e.Name()+"/ns/user", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		for err == nil {
			var ns unix.Stat_t
			current := fd
			if err = unix.Fstat(current, &ns); err == nil && ns.Ino != ours.Ino && ns.Ino != hosts.Ino {
				fd, err = unix.IoctlRetInt(current, unix.NS_GET_PARENT)
				unix.Close(current)
				continue
			}
			unix.Close(current)
			if ns.Ino == ours.Ino {
				pids = append(pids, pid)
			}
			break
		}
	}
	return pids
}

// machineMemory returns the size of the machine's memory in bytes.
func machineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)                        // fails only for a bad pointer
	return int64(info.Totalram) * int64(info.Unit) //nolint:gosec // far below 2^63
}
