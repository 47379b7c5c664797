package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// patrolEvery is how often a workspace's processes are measured.
	patrolEvery = time.Second
	// killPatience bounds the wait for a process that is stuck in the kernel.
	killPatience = 5 * time.Second
)

// processLimit returns the kernel's limit, which is at most the daemon's own. It
// lies above wanted, so that the patrol sees that passed and says so. Otherwise
// commands would only fail to start, for as long as the processes lived.
func processLimit(wanted int) uint64 {
	const headroom = 32
	var own unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NPROC, &own)  // fails only for a bad argument
	return min(uint64(wanted)+headroom, own.Max) //nolint:gosec // New refuses a negative one
}

// usage is what one process takes.
type usage struct {
	pid            int
	bytes, threads int64
}

// measure returns the usage of the space's processes, leaving out the dead.
// Mapped files don't count, since the kernel can drop those pages.
func (s *space) measure() (all []usage, total usage) {
	for _, pid := range s.members() {
		status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
		field := func(name string) (n int64) {
			_, rest, _ := bytes.Cut(status, []byte("\n"+name+":"))
			_, _ = fmt.Sscan(string(rest), &n) // a missing one is zero
			return n
		}
		u := usage{pid, (field("RssAnon") + field("RssShmem") + field("VmSwap")) << 10, field("Threads")}
		if err != nil || u.threads <= 1 && bytes.Contains(status, []byte("\nState:\tZ")) {
			continue
		}
		all = append(all, u)
		total.bytes, total.threads = total.bytes+u.bytes, total.threads+u.threads
	}
	return all, total
}

// killAll kills until nothing is left, since processes may be forking.
func (s *space) killAll() {
	for deadline := time.Now().Add(killPatience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		all, _ := s.measure()
		if len(all) == 0 {
			return
		}
		for _, u := range all {
			_ = syscall.Kill(u.pid, syscall.SIGKILL) // it may be gone
		}
	}
}

// patrol holds the workspace to its limits until ctx ends. It counts memory in
// use, because a limit on address space breaks Go, Node and the JVM, and counts
// threads, because the kernel's own limit doesn't bind root.
func (c *cell) patrol(ctx context.Context, note func(string)) {
	limits := c.sandbox.config
	for tick := time.Tick(patrolEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		all, total := c.space.measure()
		if total.threads > int64(limits.MaxProcesses) {
			note(fmt.Sprintf("The sandbox killed every command: together they ran over %d processes and threads.", limits.MaxProcesses))
			c.space.killAll()
			continue
		}
		slices.SortFunc(all, func(a, b usage) int { return cmp.Compare(b.bytes, a.bytes) })
		for _, u := range all {
			if total.bytes <= limits.MaxMemory {
				break
			}
			note(fmt.Sprintf("The sandbox killed its largest process: commands may use %d MiB of memory together.", limits.MaxMemory>>20))
			_ = syscall.Kill(u.pid, syscall.SIGKILL) // it may be gone
			total.bytes -= u.bytes
		}
	}
}
