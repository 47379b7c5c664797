package sandbox

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// auditArch names the little-endian architectures that the filter knows.
var auditArch = map[string]uint32{
	"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "arm": unix.AUDIT_ARCH_ARM,
	"riscv64": unix.AUDIT_ARCH_RISCV64, "ppc64le": unix.AUDIT_ARCH_PPC64LE, "loong64": unix.AUDIT_ARCH_LOONGARCH64,
}

// syscallFilter returns a seccomp program for bubblewrap to read, or nil on an
// architecture without one. It closes what namespaces leave open: the operator's
// keyrings, the kernel's log, and sockets to a virtual machine's host, which
// io_uring could also make. It refuses further user namespaces, in which a
// command could mount, and clone3, whose flags a filter can't read.
func syscallFilter() (*os.File, error) {
	arch, ok := auditArch[runtime.GOARCH]
	if !ok {
		return nil, nil
	}
	// Offsets in struct seccomp_data, and the bit that marks the x32 ABI.
	const number, architecture, firstArgument, x32 = 0, 4, 16, 1 << 30
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skip := func(test uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse}
	}
	refuse := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	program := []unix.SockFilter{
		load(architecture), skip(unix.BPF_JEQ, arch, 1, 0), refuse,
		load(number), skip(unix.BPF_JGE, x32, 0, 1), refuse,
	}
	for _, call := range []uint32{unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG, unix.SYS_IO_URING_SETUP, unix.SYS_BPF, unix.SYS_USERFAULTFD, unix.SYS_CLONE3} {
		program = append(program, skip(unix.BPF_JEQ, call, 0, 1), refuse)
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	refuseIf := func(call uint32, test uint16, argument uint32) {
		program = append(program, skip(unix.BPF_JEQ, call, 0, 4), load(firstArgument), skip(test, argument, 0, 1), refuse, allow)
	}
	refuseIf(unix.SYS_SOCKET, unix.BPF_JEQ, unix.AF_VSOCK)
	refuseIf(unix.SYS_CLONE, unix.BPF_JSET, unix.CLONE_NEWUSER)
	refuseIf(unix.SYS_UNSHARE, unix.BPF_JSET, unix.CLONE_NEWUSER)
	program = append(program, allow)

	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(binary.Write(w, binary.LittleEndian, program), w.Close()); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}
