// Package workspace keeps git on both sides of the line between the host and
// its workers.
//
// On the host's side, a [Mirror] holds a bare copy of each repository, and is
// the only place where git sees a credential. On the worker's side, a [Manager]
// gives each ticket a [Workspace]: a clone that borrows the mirror's objects,
// with a private home and temporary folder. That directory is untrusted, so
// every command in it, git included, goes through a [Runner]. Commits come back
// as a bundle, which the Mirror checks.
package workspace

import (
	"context"
	"errors"
	"net"
	"os/exec"

	"github.com/superagent/superagent/ticket/internal/process"
)

// Layout names the directories of one ticket. All paths are absolute.
type Layout struct {
	Ticket string
	// Root holds the three writable directories and the host's own files about
	// them. A Runner that confines must not let commands write to it.
	Root string
	// Work, Home and Tmp are the directories that commands may write to.
	Work, Home, Tmp string
	// Mirror is the bare repository whose objects commands must be able to read,
	// at this same path. It is empty for a ticket without a repository.
	Mirror string
	// Borrowed are further directories that they must be able to read: the
	// objects of submodules and of Git LFS, and other repositories' files. One may
	// not exist yet.
	Borrowed []string
	// Layers are only given to a [Layerer].
	Layers []Layer
}

// Layer is a folder within Work or Home that is shared copy-on-write: at At,
// commands find what Shared holds, and their changes go to Own. Scratch is an empty
// folder on the same disk.
type Layer struct{ At, Shared, Own, Scratch string }

// Layerer is an [Attacher] that mounts a Layout's Layers. Where the machine can't,
// Attach returns errors.ErrUnsupported, and is called again once they are copied.
type Layerer interface {
	MountsLayers() bool
}

// Viewer is a Runner whose commands may find other files at a path than the host does.
type Viewer interface {
	// HostPath returns where the host finds what they do.
	HostPath(path string) string
}

type (
	// Command is a program to run in a workspace's work directory. Args is the
	// program and its arguments, Env adds to the environment, ReadOnly are further
	// paths that it may read in a sandbox, and Stdin, Stdout and Stderr may be nil.
	Command = process.Command
	// Process is a started [Command] with all that it starts in turn. Wait returns
	// its result, Done is closed once Wait would return, and Kill ends them all.
	Process = process.Process
)

// Spec describes one command to a [Runner]. It starts in Work.
type Spec struct {
	Layout
	// Args is the program and its arguments.
	Args []string
	// Env is the command's whole environment, as NAME=value.
	Env []string
	// ReadOnly are further paths on the host that the command may read.
	ReadOnly []string
	// MaxFile is the size that no file should pass, because the disk has little
	// room. Zero is no limit.
	MaxFile int64
}

// Runner decides what commands in a workspace can reach. It may also implement
// [Attacher] and ticket.Checker. It is used concurrently.
type Runner interface {
	// Command returns a command that has not been started. The caller connects
	// its standard streams, starts it in a session of its own, ends it, and
	// closes its ExtraFiles once it has started.
	Command(s Spec) (*exec.Cmd, error)
}

// Attacher is a Runner that needs something set up for each open workspace,
// such as a proxy's socket.
type Attacher interface {
	// Attach returns the Runner for this workspace's commands. detach is called
	// once, after the last of them has ended. ctx bounds only the call.
	//
	// Until then the Runner may call note with a sentence, such as why it refused
	// a connection. That goes on the ticket's timeline once, and ends the error
	// output of the commands that are running, or else of the next.
	Attach(ctx context.Context, l Layout, note func(string)) (r Runner, detach func() error, err error)
}

// Listener is a Runner whose commands have a network of their own.
type Listener interface {
	// Listen returns a listener on that network's loopback address. It is called
	// at most once, on the Runner that Attach returned.
	Listen() (net.Listener, error)
}

// NetworkLimiter is a Runner whose commands can reach only some hosts.
type NetworkLimiter interface {
	// Hosts names them, for the worker to read.
	Hosts() []string
}

// Enclosure is a Runner that can spare the host from searching all of the
// machine's processes after each command.
type Enclosure interface {
	// Encloses reports that a command's process group has a member for as long as
	// anything that the command started is alive.
	Encloses() bool
}

// Unconfined is the Runner that confines nothing: commands get a scrubbed
// environment, but can read, write and reach all that the daemon's user can.
type Unconfined struct{}

// Command implements [Runner].
func (Unconfined) Command(s Spec) (*exec.Cmd, error) {
	if len(s.Args) == 0 {
		return nil, errors.New("no program to run")
	}
	// The shell finds the program on the command's PATH, not on the daemon's.
	cmd := exec.Command(shell, append([]string{"-c", `exec "$@"`, "sh"}, s.Args...)...)
	cmd.Dir, cmd.Env = s.Work, s.Env
	return cmd, nil
}

const shell = "/bin/sh"
