package workspace

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
)

// MirrorConfig configures a Mirror. Only Dir is required.
type MirrorConfig struct {
	Dir            string
	Secrets        *policy.Secrets
	MaxBundle      int64
	AllowWorkflows bool
}

// Mirror implements ticket.Mirror.
type Mirror struct{ ticket.Mirror }

// NewMirror returns a Mirror.
func NewMirror(MirrorConfig) (*Mirror, error) { return nil, errors.ErrUnsupported }

// Config configures a Manager. Dir and Runner are required.
type Config struct {
	Dir            string
	Runner         Runner
	Prepare        string // a shell command
	PrepareTimeout time.Duration
	Env            []string
	Logger         *slog.Logger
}

// Manager keeps each ticket's directory.
type Manager struct{}

// NewManager returns a Manager.
func NewManager(Config) (*Manager, error) { return nil, errors.ErrUnsupported }

// Open returns the ticket's Workspace, which the caller closes.
func (*Manager) Open(context.Context, ticket.Assignment, ticket.Host) (*Workspace, error) {
	return nil, errors.ErrUnsupported
}

// Check implements ticket.Checker.
func (*Manager) Check(context.Context) error { return errors.ErrUnsupported }

// Discard implements ticket.Cleaner.
func (*Manager) Discard(_ context.Context, _, _ string) error { return errors.ErrUnsupported }

// Executor opens and closes the Workspace around each call of run.
func (*Manager) Executor(func(context.Context, *Workspace, ticket.Assignment) error) ticket.Executor {
	return nil
}

// Workspace is one ticket's open directory.
type Workspace struct{}

// Dir returns the work directory.
func (*Workspace) Dir() string { return "" }

// Layout returns all of the ticket's directories.
func (*Workspace) Layout() Layout { return Layout{} }

// Host returns the Host that the worker must use.
func (*Workspace) Host() ticket.Host { return nil }

// Start starts a command. When ctx ends, it and all that it started are killed.
func (*Workspace) Start(context.Context, Command) (*Process, error) {
	return nil, errors.ErrUnsupported
}

// Close kills every process, and keeps the directory.
func (*Workspace) Close() error { return nil }

// Command is a program to run in the work directory. Stdout and Stderr may be
// the same writer.
type Command struct {
	Args, Env      []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Process is a started Command.
type Process struct{}

// Wait returns nil or, for a failed or killed command, an *exec.ExitError.
func (*Process) Wait() error { return nil }

// Done is closed once Wait would return.
func (*Process) Done() <-chan struct{} { return nil }

// Kill ends the command and all that it started.
func (*Process) Kill() {}
