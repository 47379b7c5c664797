// Package process runs commands so that all that they start ends with them, and
// at the latest with the daemon.
package process

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"reflect"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// outputGrace is how long a finished command's children may go on writing.
	outputGrace = 250 * time.Millisecond
	// killPatience bounds the wait for what a kill can't hurry: a process
	// stuck in the kernel, or a writer that blocks.
	killPatience = 5 * time.Second
	// maxPipe is the most that a pipe can hold.
	maxPipe = 1 << 20
)

// Command is a program to run in a workspace's work directory.
type Command struct {
	// Args is the program, looked up on the command's PATH, and its arguments.
	Args []string
	// Env adds to the workspace's environment, as NAME=value.
	Env []string
	// ReadOnly are absolute paths on the host that this command may also read
	// in a sandbox, such as the directory that an agent is installed in.
	ReadOnly []string
	// Stdin is empty if nil. A Read that blocks doesn't hold up Wait.
	Stdin io.Reader
	// Stdout and Stderr discard if nil. If they are the same writer, it gets
	// both streams in order, from one goroutine at a time. Neither is written
	// to once Wait has returned.
	Stdout, Stderr io.Writer
}

// Process is a started [Command], together with all that it starts in turn.
// Children that outlive the command run on, with their output discarded, until
// Kill, the end of Start's context or the closing of its workspace.
type Process struct {
	set   *Set
	mark  string
	began time.Time
	// group is the process group, or zero once it is known to be empty and its
	// number may be someone else's.
	group   atomic.Int64
	outputs []*output
	stdin   *os.File

	err          error
	done, killed chan struct{}
	end          sync.Once
}

// Wait blocks until the command has exited and its output is delivered. It
// returns nil, an *exec.ExitError if the command failed or was killed, or the
// error of a writer. It may be called more than once, and never waits for a
// child that keeps the output open.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Done is closed once Wait would return.
func (p *Process) Done() <-chan struct{} { return p.done }

// Kill ends the command and all that it started with SIGKILL, and returns when
// they are gone. It may be called at any time, and more than once.
func (p *Process) Kill() {
	p.end.Do(func() {
		if !p.set.Enclosed || p.groupLives() {
			killAll(p.mark, int(p.group.Load()))
		}
		p.release()
	})
}

func (p *Process) release() {
	p.forgetGroup()
	close(p.killed)
}

func (p *Process) forgetGroup() {
	if group := p.group.Swap(0); group != 0 {
		p.set.tellWatchdog('-', group)
	}
}

// connect gives cmd pipes of our own, since exec's would make Wait depend on
// whoever holds their other ends. It returns the child's ends.
func (p *Process) connect(cmd *exec.Cmd, c Command) (theirs []*os.File, err error) {
	open := func(to io.Writer) io.Writer {
		if to == nil || err != nil {
			return nil
		}
		var r, w *os.File
		if r, w, err = os.Pipe(); err != nil {
			return nil
		}
		theirs = append(theirs, w)
		p.outputs = append(p.outputs, &output{from: r, to: to, delivered: make(chan error, 1)})
		return w
	}
	cmd.Stdout = open(c.Stdout)
	if c.Stderr != nil && reflect.ValueOf(c.Stderr).Comparable() && c.Stderr == c.Stdout {
		cmd.Stderr = cmd.Stdout
	} else {
		cmd.Stderr = open(c.Stderr)
	}
	if c.Stdin != nil && err == nil {
		var r *os.File
		if r, p.stdin, err = os.Pipe(); err == nil {
			cmd.Stdin, theirs = r, append(theirs, r)
		}
	}
	for _, pipe := range theirs { // so that a command of another user can open /dev/stdout
		_ = pipe.Chmod(0o666) // only Linux has, or needs, a pipe's mode
	}
	return theirs, err
}

func (p *Process) disconnect() {
	p.stdin.Close()
	for _, o := range p.outputs {
		o.from.Close()
	}
}

// supervise runs from the command's start until nothing is left of it.
func (p *Process) supervise(ctx context.Context, cmd *exec.Cmd, c Command, trusted bool) {
	defer p.disconnect()
	defer context.AfterFunc(ctx, p.Kill)()
	for _, o := range p.outputs {
		go o.pump()
	}
	if c.Stdin != nil {
		go func() {
			_, _ = io.Copy(p.stdin, c.Stdin) // a command needn't read all of its input
			p.stdin.Close()
		}()
	}
	p.err = cmd.Wait()
	if ctx.Err() != nil {
		p.Kill()
	}
	p.collect()
	if !trusted && c.Stderr != nil && ctx.Err() == nil {
		if notes := p.set.notes.since(p.began); len(notes) > 0 {
			_, _ = c.Stderr.Write(notes) // the command's own result matters more
		}
	}
	if trusted && !p.groupLives() {
		p.end.Do(p.release)
	}
	close(p.done)

	for p.groupLives() {
		select {
		case <-p.killed:
		case <-time.After(time.Second):
		}
	}
	p.forgetGroup()
	if trusted || p.set.Enclosed || len(relatives(p.mark, 0)) == 0 {
		p.end.Do(p.release)
	}
	<-p.killed
}

func (p *Process) groupLives() bool {
	group := int(p.group.Load())
	return group != 0 && syscall.Kill(-group, 0) == nil
}

// collect waits for the output that the command wrote before it exited.
func (p *Process) collect() {
	for _, o := range p.outputs {
		_ = o.from.SetReadDeadline(time.Now().Add(outputGrace)) // fails only if the pump is done
	}
	for _, o := range p.outputs {
		var err error
		select {
		case err = <-o.delivered:
		case <-p.killed:
			select {
			case err = <-o.delivered:
			case <-time.After(killPatience):
			}
		}
		if err != nil {
			p.err = err
		}
	}
}

// output copies one pipe to one writer.
type output struct {
	from      *os.File
	to        io.Writer
	delivered chan error
}

func (o *output) pump() {
	defer o.from.Close() // so a failed writer ends the command with SIGPIPE
	_, err := io.Copy(struct{ io.Writer }{o.to}, struct{ io.Reader }{o.from})
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		o.delivered <- err
		return
	}
	// A slow writer may have used up the grace, so take what the pipe holds.
	o.delivered <- o.flush()
	_, _ = io.Copy(io.Discard, o.from) // keeps the remaining children from SIGPIPE
}

func (o *output) flush() error {
	raw, err := o.from.SyscallConn()
	if err != nil {
		return err
	}
	buf, n := make([]byte, maxPipe), 0
	err = errors.Join(o.from.SetReadDeadline(time.Time{}), raw.Control(func(fd uintptr) {
		n, _ = syscall.Read(int(fd), buf) // doesn't block; an error means that it is empty
	}))
	if err == nil && n > 0 {
		_, err = o.to.Write(buf[:n])
	}
	return err
}
