package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"
)

// markName is the variable that every started process inherits. It finds those
// that have left their process group and lost their parent.
const markName = "SUPERAGENT_PROCESS"

// watchdog keeps a list of process groups, which it reads from the daemon. If
// the pipe closes without a ".", the daemon is dead, and it kills those groups
// and every process whose environment holds $1.
const watchdog = `trap '' HUP INT TERM
groups=' '
while read -r op id; do
	case $op in
	+) groups="$groups$id " ;;
	-) groups="${groups%% $id *} ${groups#* $id }" ;;
	.) exit ;;
	esac
done
for id in $groups; do kill -s KILL -- "-$id"; done
for round in 1 2 3 4 5 6 7 8 9 10; do
	found=$(` + findMarked + `)
	[ -n "$found" ] || exit
	kill -s KILL $found
done`

var errClosed = errors.New("the workspace is closed")

// family is a set of processes that end together, at the latest when the daemon
// does. The zero value is ready to use.
type family struct {
	mu      sync.Mutex
	mark    string
	started int
	live    map[*Process]struct{}
	untidy  bool
	closed  bool
	dog     *exec.Cmd
	leash   io.WriteCloser
	running sync.WaitGroup
	notes   notes
	// enclosed is set before the first start, if the Runner is an [Enclosure].
	enclosed bool
}

// start runs the command that build makes for the given addition to its
// environment. A tidy command is one of ours, known to leave no strays behind
// when it exits by itself, which saves looking for them.
func (f *family) start(ctx context.Context, c Command, tidy bool, build func(mark string) (*exec.Cmd, error)) (*Process, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := f.watch(); err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	f.started++
	p := &Process{family: f, began: time.Now(), mark: fmt.Sprintf("%s%d.", f.mark, f.started), done: make(chan struct{}), killed: make(chan struct{})}
	cmd, err := build(p.mark)
	if err != nil {
		return nil, err
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setpgid = true, false
	theirs, err := p.connect(cmd, c)
	if err == nil {
		err = cmd.Start()
	}
	for _, file := range append(theirs, cmd.ExtraFiles...) {
		file.Close()
	}
	if err != nil {
		p.disconnect()
		return nil, err
	}
	p.group.Store(int64(cmd.Process.Pid))
	f.tell('+', int64(cmd.Process.Pid))
	f.live[p], f.untidy = struct{}{}, f.untidy || !tidy
	f.running.Go(func() {
		p.supervise(ctx, cmd, c, tidy)
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.live, p)
	})
	return p, nil
}

func (f *family) watch() error {
	if f.dog != nil {
		return nil
	}
	mark := markName + "=" + rand.Text() + "."
	dog := exec.Command(shell, "-c", watchdog, "superagent-watchdog", mark)
	dog.Dir, dog.Env = "/", []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "LC_ALL=C"}
	dog.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // outlives a kill of the daemon's group
	leash, err := dog.StdinPipe()
	if err != nil {
		return err
	}
	if err := dog.Start(); err != nil {
		return err
	}
	f.mark, f.dog, f.leash, f.live = mark, dog, leash, map[*Process]struct{}{}
	return nil
}

// tell writes one line to the watchdog. If that is gone, only the protection
// against the daemon's death is lost.
func (f *family) tell(op byte, group int64) { fmt.Fprintf(f.leash, "%c %d\n", op, group) }

// close kills every process and waits for them. It may be called again.
func (f *family) close() {
	f.mu.Lock()
	idle := f.closed || f.dog == nil
	f.closed = true
	live := slices.Collect(maps.Keys(f.live))
	f.mu.Unlock()
	if idle {
		return
	}
	for _, p := range live {
		p.Kill()
	}
	if f.untidy {
		killAll(f.mark, 0)
	}
	f.running.Wait()
	f.tell('.', 0)
	_ = f.dog.Wait() // its status says nothing
}

// processInfo is one running process.
type processInfo struct {
	pid, parent, group int
	marked             bool
}

// relatives returns the processes that carry mark or are in group, and their
// descendants.
func relatives(mark string, group int) []int {
	var found []int
	children := map[int][]int{}
	for _, p := range listProcesses(mark) {
		if p.marked || group != 0 && p.group == group {
			found = append(found, p.pid)
		} else {
			children[p.parent] = append(children[p.parent], p.pid)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

// killAll kills relatives until there are none, since they may be forking.
func killAll(mark string, group int) {
	deadline := time.Now().Add(killPatience)
	for pause := time.Millisecond; ; pause *= 2 {
		pids := relatives(mark, group) // first, while children still name their parents
		if group != 0 {
			_ = syscall.Kill(-group, syscall.SIGKILL) // it may be empty
		}
		hit := false
		for _, pid := range pids {
			hit = !errors.Is(syscall.Kill(pid, syscall.SIGKILL), syscall.EPERM) || hit
		}
		if !hit || time.Now().After(deadline) {
			return
		}
		time.Sleep(pause)
	}
}
