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
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/sandbox/internal/founder"
	"github.com/superagent/superagent/ticket/workspace"
)

// newSpace makes the namespaces, with spare sockets and with the layers mounted.
// No process stays behind: the descriptors keep the namespaces alive.
func newSpace(ctx context.Context, bwrap string, sockets int, user disk.Owner, layers []workspace.Layer) (*space, error) {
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

	cmd := exec.CommandContext(ctx, bwrap, "--unshare-net", "--dev-bind", "/", "/")
	cmd.SysProcAttr = &unix.SysProcAttr{}
	if user.UID == os.Geteuid() {
		cmd.Args = append(cmd.Args, "--unshare-user")
	} else {
		cmd.SysProcAttr = withUser(user)
	}
	if len(layers) > 0 {
		cmd.Args = append(cmd.Args, "--cap-add", "ALL")
	}
	cmd.Args = append(cmd.Args, "--", "/proc/self/fd/4")
	cmd.Env = append(layersEnv(layers), founder.Variable+"="+strings.Repeat("s", sockets), "LD_LIBRARY_PATH="+os.Getenv("LD_LIBRARY_PATH"))
	cmd.Dir, cmd.ExtraFiles = "/", []*os.File{theirs, self}
	// Bubblewrap's child waits for a word from its parent, and would wait for
	// ever, with our pipe open, if only the parent were killed.
	cmd.SysProcAttr.Setpgid = true
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	if out, err := cmd.CombinedOutput(); err != nil {
		if cmd.ProcessState.ExitCode() == founder.NoLayers {
			err = errors.ErrUnsupported
		}
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(out))
	}
	control := make([]byte, unix.CmsgSpace(4*(firstSocket+sockets)))
	_, n, _, _, err := unix.Recvmsg(pair[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC|unix.MSG_DONTWAIT)
	if err != nil {
		return nil, fmt.Errorf("receive the network: %w", err)
	}
	s := &space{layered: len(layers) > 0}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	for _, m := range messages {
		fds, _ := unix.ParseUnixRights(&m) // counted below
		for _, fd := range fds {
			s.files = append(s.files, os.NewFile(uintptr(fd), "sandbox"))
		}
	}
	if err != nil || len(s.files) != firstSocket+sockets {
		return nil, errors.Join(errors.New("receive the network: too many files are open"), err, s.close())
	}
	return s, nil
}

// withUser starts a process in a user namespace that has both the daemon and user.
func withUser(user disk.Owner) *syscall.SysProcAttr {
	same := func(ids ...int) (table []syscall.SysProcIDMap) {
		for _, id := range slices.Compact(ids) {
			table = append(table, syscall.SysProcIDMap{ContainerID: id, HostID: id, Size: 1})
		}
		return table
	}
	self := disk.Self()
	return &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER, UidMappings: same(self.UID, user.UID), GidMappings: same(self.GID, user.GID), GidMappingsEnableSetgroups: true,
	}
}

func layersEnv(layers []workspace.Layer) []string {
	all := strings.Repeat("l", len(layers))
	env := []string{founder.LayersVariable + "=" + all}
	for i, l := range layers {
		name := all[i:] + "="
		env = append(env, founder.Shared+name+l.Shared, founder.Own+name+l.Own, founder.Scratch+name+l.Scratch, founder.At+name+l.At)
	}
	return env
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

// members returns the processes in each space's user namespace or in one below it,
// which is a set that no process can leave.
func members(spaces ...*space) map[*space][]int {
	byInode := map[uint64]*space{}
	for _, s := range spaces {
		var ns unix.Stat_t
		if unix.Fstat(int(s.files[userNamespace].Fd()), &ns) == nil {
			byInode[ns.Ino] = s
		}
	}
	entries, _ := os.ReadDir("/proc") // there was one to make the spaces with
	pids := map[*space][]int{}
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		// Asking for the parent of the daemon's own namespace fails.
		fd, err := unix.Open("/proc/"+e.Name()+"/ns/user", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		for err == nil {
			var ns unix.Stat_t
			current := fd
			if unix.Fstat(current, &ns) == nil && byInode[ns.Ino] != nil {
				pids[byInode[ns.Ino]] = append(pids[byInode[ns.Ino]], pid)
				unix.Close(current)
				break
			}
			fd, err = unix.IoctlRetInt(current, unix.NS_GET_PARENT)
			unix.Close(current)
		}
	}
	return pids
}

// machineMemory returns the bytes of memory that the machine has, or that the
// daemon's cgroup may use if that is less.
func machineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)                         // fails only for a bad pointer
	size := int64(info.Totalram) * int64(info.Unit) //nolint:gosec // far below 2^63
	groups, _ := os.ReadFile("/proc/self/cgroup")   // without it there is no limit
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(line, ":")
		file := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		top := filepath.Join("/sys/fs/cgroup", controller)
		for dir := filepath.Join(top, group); file != "" && within(dir, top); dir = filepath.Dir(dir) {
			text, _ := os.ReadFile(filepath.Join(dir, file))
			if limit, err := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 64); err == nil {
				size = min(size, limit)
			}
		}
	}
	return size
}
