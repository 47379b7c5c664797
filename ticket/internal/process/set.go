package process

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

// watchdogScript keeps a list of process groups, which it reads from the daemon. If
// the pipe closes without a ".", the daemon is dead, and it kills those groups
// and every process whose environment holds $1.
const watchdogScript = `trap '' HUP INT TERM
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

// ErrClosed is returned once a [Set] is closed.
var ErrClosed = errors.New("the workspace is closed")

// Set is a set of processes that end together, at the latest when the daemon
// does. The zero value is ready to use.
type Set struct {
	mu           sync.Mutex
	mark         string
	started      int
	live         map[*Process]struct{}
	ranUntrusted bool
	closed       bool
	watchdog     *exec.Cmd
	toWatchdog   io.WriteCloser
	running      sync.WaitGroup
	notes        notes
	// Enclosed reports that a command's process group has a member for as long as
	// anything that it started is alive. Set it before the first Start.
	Enclosed bool
}

// Start runs the command that build makes for the given addition to its
// environment. A trusted command is one of ours, known to leave no process behind
// when it exits by itself, which saves looking for any.
func (s *Set) Start(ctx context.Context, c Command, trusted bool, build func(mark string) (*exec.Cmd, error)) (*Process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := s.startWatchdog(); err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	s.started++
	p := &Process{set: s, began: time.Now(), mark: fmt.Sprintf("%s%d.", s.mark, s.started), done: make(chan struct{}), killed: make(chan struct{})}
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
	s.tellWatchdog('+', int64(cmd.Process.Pid))
	s.live[p] = struct{}{}
	s.ranUntrusted = s.ranUntrusted || !trusted
	s.running.Go(func() {
		p.supervise(ctx, cmd, c, trusted)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.live, p)
	})
	return p, nil
}

// Run runs a trusted command on the host. It ends with ctx, and with the daemon.
func Run(ctx context.Context, c Command) error {
	var s Set
	defer s.Close()
	p, err := s.Start(ctx, c, true, func(mark string) (*exec.Cmd, error) {
		cmd := exec.Command(c.Args[0], c.Args[1:]...)
		cmd.Env = append(c.Env, mark)
		return cmd, nil
	})
	if err != nil {
		return err
	}
	return p.Wait()
}

// Closed reports whether Close has been called.
func (s *Set) Closed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

// Signal sends a signal to every process.
func (s *Set) Signal(signal syscall.Signal) {
	s.mu.Lock()
	mark := s.mark
	s.mu.Unlock()
	if mark == "" { // none was started
		return
	}
	for _, pid := range relatives(mark, 0) {
		_ = syscall.Kill(pid, signal) // it may be gone
	}
}

// Note keeps a sentence for the end of commands' error output, and reports whether it is new.
func (s *Set) Note(text string) bool { return s.notes.add(text) }

func (s *Set) startWatchdog() error {
	if s.watchdog != nil {
		return nil
	}
	mark := markName + "=" + rand.Text() + "."
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript, "superagent-watchdog", mark)
	watchdog.Dir, watchdog.Env = "/", []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH"), "LC_ALL=C"}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // outlives a kill of the daemon's group
	toWatchdog, err := watchdog.StdinPipe()
	if err != nil {
		return err
	}
	if err := watchdog.Start(); err != nil {
		return err
	}
	s.mark, s.watchdog, s.toWatchdog = mark, watchdog, toWatchdog
	s.live = map[*Process]struct{}{}
	return nil
}

// tellWatchdog writes one line to the watchdog. If that is gone, only the protection
// against the daemon's death is lost.
func (s *Set) tellWatchdog(op byte, group int64) { fmt.Fprintf(s.toWatchdog, "%c %d\n", op, group) }

// Close kills every process and waits for them. It may be called again.
func (s *Set) Close() {
	s.mu.Lock()
	idle := s.closed || s.watchdog == nil
	s.closed = true
	live := slices.Collect(maps.Keys(s.live))
	s.mu.Unlock()
	if idle {
		return
	}
	for _, p := range live {
		p.Kill()
	}
	if s.ranUntrusted {
		killAll(s.mark, 0)
	}
	s.running.Wait()
	s.tellWatchdog('.', 0)
	_ = s.watchdog.Wait() // its status says nothing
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
