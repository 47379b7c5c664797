package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/internal/disk"
)

const (
	// fastestWrite is the bytes a second that the disk is taken to fill at. The
	// less room there is, the sooner it is looked at again.
	fastestWrite = 2 << 30
	shortestLook = 10 * time.Millisecond
	longestLook  = time.Second
	// measureEvery is how long the directories go unmeasured under a MaxDisk, while
	// the disk's free space suggests that they are within it.
	measureEvery = time.Minute
	// tightRoom is the free space below which a single file is limited, since
	// one command could use it all between two looks.
	tightRoom = 4 << 30
)

// reserve returns the free space that tickets leave to the database and the machine.
func reserve(r disk.Room) int64 { return min(r.Size/8, 1<<30) }

// full reports that no ticket may work, whoever has filled the disk.
func full(r disk.Room) bool { return r.Free < reserve(r)/8 }

// large returns the size from which a ticket is to blame for a lack of room.
func large(r disk.Room) int64 { return reserve(r) / 4 }

// checkRoom returns an error while the disk is full.
func (m *Manager) checkRoom() error {
	r, err := disk.RoomAt(m.config.Dir)
	if err != nil || !full(r) {
		return err
	}
	return &source.Fault{
		Err: fmt.Errorf("the disk is full: %d MiB are free in %s", r.Free>>20, m.config.Dir),
		Fix: "Free some space. Tickets wait, and then go on by themselves.",
	}
}

// maxFile returns a command's Spec.MaxFile. It lets a file reach into the reserve,
// so that its ticket is found out.
func (m *Manager) maxFile() int64 {
	r, err := disk.RoomAt(m.config.Dir)
	if err != nil || r.Size == 0 || r.Free >= tightRoom {
		return 0
	}
	return max(r.Free-reserve(r)/2, r.Free/2, 1)
}

// guard keeps the open workspaces from filling the disk.
type guard struct {
	// mu guards all below, and is held while room is made.
	mu   sync.Mutex
	open map[string]*Workspace
	// stop ends the watch, which runs while a workspace is open.
	stop func()
	// floor is the free space below which the directories are measured again.
	floor int64
	// allowance is what they could then still take within MaxDisk.
	allowance int64
	measured  time.Time
}

func (m *Manager) watch(w *Workspace) {
	g := &m.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	g.open[w.layout.Root] = w
	w.watched.Store(true)
	if len(g.open) > 1 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(m.keepRoom(context.WithoutCancel(ctx))):
			}
		}
	})
	g.stop = func() {
		cancel()
		watching.Wait()
	}
}

// unwatch returns once the guard has finished with w.
func (m *Manager) unwatch(w *Workspace) {
	if !w.watched.Load() {
		return
	}
	g := &m.guard
	g.mu.Lock()
	delete(g.open, w.layout.Root)
	last, stop := len(g.open) == 0, g.stop
	g.mu.Unlock()
	if last {
		stop()
	}
}

// keepRoom makes room if it is needed, and returns how soon to look again.
func (m *Manager) keepRoom(ctx context.Context) time.Duration {
	g := &m.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	r, err := disk.RoomAt(m.config.Dir)
	if err != nil { // commands fail too, and say why
		return longestLook
	}
	if r.Free >= reserve(r) {
		g.floor = max(g.floor, reserve(r))
	}
	g.floor = max(g.floor, r.Free-g.allowance)
	stale := time.Since(g.measured) > measureEvery && (m.config.MaxDisk > 0 || r.Free < reserve(r))
	if r.Free < g.floor || stale || full(r) {
		m.makeRoom(ctx, r)
		g.measured = time.Now()
	}
	pause := time.Duration(float64(r.Free-g.floor) / fastestWrite * float64(time.Second))
	return min(max(pause, shortestLook), longestLook)
}

// holding is a ticket's directory, or a seed.
type holding struct {
	path  string
	usage disk.Usage
}

// holdings returns them all, the largest first, and their bytes together.
func (m *Manager) holdings(r disk.Room) (all []holding, total int64) {
	paths := m.seedPaths()
	entries, _ := os.ReadDir(m.config.Dir) // then there is nothing to free
	for _, e := range entries {
		if e.IsDir() && CheckID(e.Name()) == nil {
			paths = append(paths, filepath.Join(m.config.Dir, e.Name()))
		}
	}
	for _, path := range paths {
		h := holding{path, disk.Measure(path)}
		all = append(all, h)
		total += h.usage.Bytes
	}
	slices.SortFunc(all, func(a, b holding) int { return cmp.Compare(r.Weight(b.usage), r.Weight(a.usage)) })
	return all, total
}

// makeRoom frees the largest holdings until the rest fit.
func (m *Manager) makeRoom(ctx context.Context, r disk.Room) {
	if r.Free < reserve(r) { // measuring may take longer than the reserve would last
		m.signalAll(syscall.SIGSTOP)
		defer m.signalAll(syscall.SIGCONT)
	}
	limit := cmp.Or(m.config.MaxDisk, math.MaxInt64)
	all, total := m.holdings(r)
	for _, h := range all {
		var why string
		switch {
		case total > limit:
			why = fmt.Sprintf("all tickets together may take %d MiB (workers.total_disk_mb)", limit>>20)
		case r.Free < reserve(r) && r.Weight(h.usage) >= large(r):
			why = "the disk is nearly full"
		default:
			continue
		}
		if err := m.free(ctx, h, why); err != nil {
			m.config.Logger.Warn("make room on the disk", "path", h.path, "error", err)
		}
		total += disk.Measure(h.path).Bytes - h.usage.Bytes
		if now, err := disk.RoomAt(m.config.Dir); err == nil {
			r = now
		}
	}
	if err := m.checkRoom(); err != nil {
		for _, w := range m.guard.open {
			w.interrupt(err)
		}
	}
	m.guard.allowance = max(limit-total, largeFile)
	m.guard.floor = max(min(reserve(r), r.Free-reserve(r)/16), r.Free-m.guard.allowance)
}

func (m *Manager) signalAll(signal syscall.Signal) {
	for _, w := range m.guard.open {
		w.processes.Signal(signal)
	}
}

// free deletes an unused seed, or what a ticket can make again. A ticket that is
// working is blocked.
func (m *Manager) free(ctx context.Context, h holding, why string) error {
	if filepath.Dir(h.path) != m.config.Dir {
		return m.dropSeed(h.path)
	}
	id := filepath.Base(h.path)
	working := m.guard.open[h.path]
	if working == nil {
		m.tidying.RLock()
		defer m.tidying.RUnlock()
		idle, err := m.claim(id)
		if err != nil {
			return err
		}
		defer m.unclaim(id)
		return idle.shed(ctx, why, false)
	}
	m.config.Logger.Warn("blocked a ticket, because "+why, "ticket", id, "bytes", h.usage.Bytes, "files", h.usage.Files)
	working.interrupt(tooLarge{h.usage, why})
	return errors.Join(working.stop(), m.workspace(id).shed(ctx, why, true))
}

// tooLarge is why a working ticket was blocked.
type tooLarge struct {
	usage disk.Usage
	why   string
}

func (e tooLarge) Error() string {
	return fmt.Sprintf("its directory took %d MiB in %d files, the most of any at work, and %s", e.usage.Bytes>>20, e.usage.Files, e.why)
}
