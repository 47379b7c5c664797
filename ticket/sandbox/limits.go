package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Processes are measured every patrolEvery, and sooner if a glance at the
	// machine's free memory shows that they may have passed a limit.
	patrolEvery  = time.Second
	glanceEvery  = 50 * time.Millisecond
	notePatience = 200 * time.Millisecond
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

// load is what the processes of one cell take, the largest first.
type load struct {
	cell           *cell
	processes      []usage
	bytes, threads int64
}

// procField returns the number after a name in a file such as /proc/meminfo.
func procField(file []byte, name string) (n int64) {
	_, rest, _ := bytes.Cut(file, []byte("\n"+name+":"))
	_, _ = fmt.Sscan(string(rest), &n) // a missing one is zero
	return n
}

// measure leaves out the dead. Mapped files don't count, since the kernel can
// drop those pages.
func measure(pids []int) (l load) {
	for _, pid := range pids {
		status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
		kibibytes := procField(status, "RssAnon") + procField(status, "RssShmem") + procField(status, "VmSwap")
		u := usage{pid, kibibytes << 10, procField(status, "Threads")}
		if err != nil || u.threads <= 1 && bytes.Contains(status, []byte("\nState:\tZ")) {
			continue
		}
		l.processes = append(l.processes, u)
		l.bytes += u.bytes
		l.threads += u.threads
	}
	slices.SortFunc(l.processes, func(a, b usage) int { return cmp.Compare(b.bytes, a.bytes) })
	return l
}

// killLargest returns the bytes that it frees.
func (l *load) killLargest() int64 {
	largest := l.processes[0]
	_ = syscall.Kill(largest.pid, syscall.SIGKILL) // it may be gone
	l.processes = l.processes[1:]
	l.bytes -= largest.bytes
	return largest.bytes
}

// killAll kills until nothing is left, since processes may be forking.
func (s *space) killAll() {
	for deadline := time.Now().Add(killPatience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		l := measure(members(s)[s])
		if len(l.processes) == 0 {
			return
		}
		for len(l.processes) > 0 {
			l.killLargest()
		}
	}
}

// warden holds the attached cells to their limits. It counts memory in use,
// because a limit on address space breaks Go, Node and the JVM.
type warden struct {
	mu    sync.Mutex
	cells map[*space]*cell
	// stop ends the patrol, which runs while there are cells.
	stop func()
}

// machine is the warden of every Sandbox, since they share the one machine.
var machine = warden{cells: map[*space]*cell{}}

func (w *warden) admit(c *cell) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cells[c.space] = c
	if len(w.cells) > 1 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var patrol sync.WaitGroup
	patrol.Go(func() { w.patrol(ctx) })
	w.stop = func() {
		cancel()
		patrol.Wait()
	}
}

func (w *warden) release(c *cell) {
	w.mu.Lock()
	delete(w.cells, c.space)
	last, stop := len(w.cells) == 0, w.stop
	w.mu.Unlock()
	if last {
		stop()
	}
}

func (w *warden) patrol(ctx context.Context) {
	var measured time.Time
	// floor is the machine's free memory below which a limit may have been passed.
	var floor int64
	for glance := time.Tick(glanceEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-glance:
		}
		info, _ := os.ReadFile("/proc/meminfo") // without it, only the time counts
		free := procField(info, "MemAvailable") << 10
		if free < floor || time.Since(measured) >= patrolEvery {
			floor = free - w.enforce()
			measured = time.Now()
		}
	}
}

// enforce kills what is over a limit, and returns the bytes that are left below
// the nearest one.
func (w *warden) enforce() (room int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	room = math.MaxInt64
	var loads []*load
	var total int64
	limit := room
	pids := members(slices.Collect(maps.Keys(w.cells))...)
	for s, c := range w.cells {
		l := c.enforce(pids[s])
		loads = append(loads, &l)
		total += l.bytes
		room = min(room, c.sandbox.config.MaxMemory-l.bytes)
		limit = min(limit, c.sandbox.config.MaxTotalMemory)
	}
	for total > limit {
		largest := slices.MaxFunc(loads, func(a, b *load) int { return cmp.Compare(a.bytes, b.bytes) })
		largest.cell.tell(fmt.Sprintf("The sandbox killed its largest process: all tickets together may use %d MiB of memory (workers.total_memory_mb), "+
			"and this one used the most.", limit>>20))
		total -= largest.killLargest()
	}
	return min(room, limit-total)
}

// tell makes a note before a kill. A host that is slow to store it holds up no kill.
func (c *cell) tell(text string) {
	noted := make(chan struct{})
	go func() {
		defer close(noted)
		c.note(text)
	}()
	select {
	case <-noted:
	case <-time.After(notePatience):
	}
}

// enforce holds a cell to its own limits, and returns what is left running.
func (c *cell) enforce(pids []int) load {
	limits := c.sandbox.config
	l := measure(pids)
	l.cell = c
	if l.threads > int64(limits.MaxProcesses) {
		c.tell(fmt.Sprintf("The sandbox killed every command: together they ran over %d processes and threads.", limits.MaxProcesses))
		c.space.killAll()
		return load{cell: c}
	}
	for l.bytes > limits.MaxMemory {
		c.tell(fmt.Sprintf("The sandbox killed its largest process: commands may use %d MiB of memory together.", limits.MaxMemory>>20))
		l.killLargest()
	}
	// Should memory run out all the same, the kernel kills these and not the daemon.
	for _, u := range l.processes {
		_ = os.WriteFile("/proc/"+strconv.Itoa(u.pid)+"/oom_score_adj", []byte("1000"), 0) // it may be gone
	}
	return l
}
