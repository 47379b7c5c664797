package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

// DefaultPrepareTimeout is the default of [Config.PrepareTimeout].
const DefaultPrepareTimeout = 10 * time.Minute

// Config configures a [Manager]. Dir and Runner are required.
type Config struct {
	// Dir holds one directory for each ticket. It is made if missing, and only
	// one Manager may use it at a time.
	Dir string
	// Runner runs every command. There is no default: running workers without
	// a sandbox takes an explicit [Unconfined].
	Runner Runner
	// Prepare is a shell command that sets up each new clone, unless its repository
	// has a Prepare of its own or .superagent/setup.sh on its default branch. Without
	// any of them, lock files choose an install. Set-up runs for PrepareTimeout at
	// most, and the worker is told if it fails. The caches that it fills on a Trusted
	// Checkout seed the tickets that follow.
	Prepare        string
	PrepareTimeout time.Duration
	// Env adds to every command's environment, as NAME=value. Of the daemon's
	// own, commands get only PATH, the locale, toolchain and registry locations,
	// and proxy and certificate settings, with any login taken out.
	Env []string
	// Repositories holds, by name, the settings of those that have their own.
	Repositories map[string]Settings
	// MaxBundle limits a bundle's size in bytes. Zero means [DefaultMaxBundle].
	MaxBundle int64
	// MaxDisk limits the bytes of all tickets' directories together. With or without
	// it, they leave the last eighth of the disk free, or 1 GiB if that is less.
	MaxDisk int64
	// Logger discards if nil.
	Logger *slog.Logger
}

// Manager keeps each ticket's directory. It is safe for concurrent use.
type Manager struct {
	config    Config
	inherited []string

	guard guard
	// tidying is held for reading while a directory is claimed in order to free it,
	// so that a turn can wait for that and needn't fail.
	tidying sync.RWMutex

	mu   sync.Mutex
	busy map[string]bool
	// seeds are those in use, by who uses them.
	seeds map[*Workspace][]string
}

var (
	_ ticket.Checker = (*Manager)(nil)
	_ ticket.Cleaner = (*Manager)(nil)

	ticketID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)
)

// NewManager returns a Manager. It reads the daemon's environment now.
func NewManager(c Config) (*Manager, error) {
	switch {
	case c.Runner == nil:
		return nil, errors.New("workspace: no Runner is set: use a sandbox, or choose Unconfined")
	case c.PrepareTimeout < 0 || c.MaxBundle < 0 || c.MaxDisk < 0:
		return nil, errors.New("workspace: PrepareTimeout, MaxBundle or MaxDisk is negative")
	}
	if err := c.checkEnv(); err != nil {
		return nil, err
	}
	var err error
	if c.Dir, err = disk.PrivateDir(c.Dir); err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	c.Env = slices.Clone(c.Env)
	c.Repositories = maps.Clone(c.Repositories)
	c.PrepareTimeout = cmp.Or(c.PrepareTimeout, DefaultPrepareTimeout)
	c.MaxBundle = cmp.Or(c.MaxBundle, DefaultMaxBundle)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	inherited, stripped := workerEnv()
	if len(stripped) > 0 {
		c.Logger.Warn("workers get these variables without their logins", "variables", stripped)
	}
	return &Manager{
		config: c, inherited: inherited,
		guard: guard{open: map[string]*Workspace{}, allowance: cmp.Or(c.MaxDisk, math.MaxInt64)}, busy: map[string]bool{}, seeds: map[*Workspace][]string{},
	}, nil
}

// Check implements [ticket.Checker]: Dir must be writable and have room, and the
// Runner must pass its own Check if it has one.
func (m *Manager) Check(ctx context.Context) error {
	if err := m.checkRoom(); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(m.config.Dir, ".check-")
	if err = cmp.Or(err, os.Remove(probe)); err != nil {
		return source.Permanent(fmt.Errorf("write to the workers' directory: %w", err), "Free some space there, or correct its permissions.")
	}
	if c, ok := m.config.Runner.(ticket.Checker); ok {
		return c.Check(ctx)
	}
	return nil
}

// Open makes or reuses the ticket's directory and brings it in step with the
// Assignment's Checkout. Whatever the worker must know of that, it is told
// through h.Notify. The caller closes the Workspace; until then, the ticket
// can't be opened again.
func (m *Manager) Open(ctx context.Context, a ticket.Assignment, h ticket.Host) (*Workspace, error) {
	w, opening, err := m.begin(ctx, a, h)
	if err != nil {
		return nil, err
	}
	if err := w.openFor(opening, a, false); err != nil {
		w.closeQuietly()
		return nil, cmp.Or(w.outcome(ctx, a.Ticket, err), ticket.ErrHalted)
	}
	return w, nil
}

// begin claims a ticket's directory. The context also ends if the disk runs out of room.
func (m *Manager) begin(ctx context.Context, a ticket.Assignment, h ticket.Host) (*Workspace, context.Context, error) {
	if err := m.checkRoom(); err != nil {
		return nil, nil, err
	}
	id := cmp.Or(a.Directory, a.Ticket)
	w, err := m.claim(id)
	if err != nil {
		m.tidying.Lock()
		w, err = m.claim(id)
		m.tidying.Unlock()
	}
	if err != nil {
		return nil, nil, err
	}
	w.host = h
	ctx, w.cancel = context.WithCancelCause(ctx)
	return w, ctx, nil
}

// openFor leaves the set-up running if the worker is eager.
func (w *Workspace) openFor(ctx context.Context, a ticket.Assignment, eager bool) error {
	continues := a.Turn > 1 || w.layout.Ticket != a.Ticket
	if continues && a.Checkout != nil && !disk.Exists(w.layout.Root) {
		w.state.Notice = "Your directory was made anew from your branch. What was not in git, such as builds and your home, is gone."
	}
	err := w.open(ctx, a.Checkout)
	if err == nil && !eager {
		err = w.AwaitSetUp(ctx)
	}
	if observer, ok := w.host.(Observer); ok && err == nil {
		err = observer.Opened(w)
	}
	return err
}

// CheckID returns an error unless a ticket's id can name a directory.
func CheckID(id string) error {
	if !ticketID.MatchString(id) {
		return source.Permanent(fmt.Errorf("the ticket id %q can't name a directory", source.Clip(id, 200)), "")
	}
	return nil
}

// claim reserves the ticket until the Workspace is closed.
func (m *Manager) claim(id string) (*Workspace, error) {
	if err := CheckID(id); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.busy[id] {
		return nil, fmt.Errorf("the directory of ticket %s is in use", id)
	}
	m.busy[id] = true
	return m.workspace(id), nil
}

// workspace returns a ticket's, which is neither claimed nor open.
func (m *Manager) workspace(id string) *Workspace {
	root := filepath.Join(m.config.Dir, id)
	l := Layout{Ticket: id, Root: root, Work: filepath.Join(root, workDir), Home: filepath.Join(root, homeDir), Tmp: filepath.Join(root, "tmp")}
	w := &Workspace{manager: m, layout: l, cancel: func(error) {}}
	w.useSettings("")
	return w
}

func (m *Manager) unclaim(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.busy, id)
}

// Discard implements [ticket.Cleaner]. Uncommitted changes, stashes and commits
// on any branch count as work; ignored files don't, and nor does anything in a
// directory without a repository.
func (m *Manager) Discard(ctx context.Context, id, pushed string) error {
	return m.discard(id, func(w *Workspace) error { return w.checkPushed(ctx, pushed) })
}

// Remove deletes a ticket's directory, whatever work it holds. A missing one is no
// error.
func (m *Manager) Remove(id string) error {
	return m.discard(id, func(*Workspace) error { return nil })
}

func (m *Manager) discard(id string, check func(*Workspace) error) (err error) {
	defer git.Annotate(&err, "discard the directory of ticket", id)
	m.tidying.RLock()
	defer m.tidying.RUnlock()
	w, err := m.claim(id)
	if err != nil {
		return err
	}
	defer w.closeQuietly()
	// A rename first, so that a crash can't leave half a directory in use.
	trash := filepath.Join(m.config.Dir, ".discarded-"+id)
	if err := disk.RemoveAll(trash); err != nil || !disk.Exists(w.layout.Root) {
		return err
	}
	if err := check(w); err != nil {
		return err
	}
	if err := w.stop(); err != nil {
		return err
	}
	if err := os.Rename(w.layout.Root, trash); err != nil {
		return err
	}
	return disk.RemoveAll(trash)
}

// Executor returns an Executor that opens the ticket's Workspace, calls run and
// closes it. run gets the Assignment with its Place, and must use
// [Workspace.Host]. The result is also a [ticket.Checker] and a [ticket.Cleaner].
func (m *Manager) Executor(run func(context.Context, *Workspace, ticket.Assignment) error) ticket.Executor {
	return executor{m, run, false}
}

// EagerExecutor is [Manager.Executor], but calls run while the directory's set-up
// is still running. Commands, Ready reports and Updates wait for it. run must call
// [Workspace.AwaitSetUp] before it writes a file itself.
func (m *Manager) EagerExecutor(run func(context.Context, *Workspace, ticket.Assignment) error) ticket.Executor {
	return executor{m, run, true}
}

type executor struct {
	*Manager
	run   func(context.Context, *Workspace, ticket.Assignment) error
	eager bool
}

func (e executor) Run(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	w, working, err := e.begin(ctx, a, h)
	if err != nil {
		return err
	}
	defer w.closeQuietly() // if run panics
	if err = w.openFor(working, a, e.eager); err == nil {
		w.place = w.describe(working)
		a.Place = w.place
		err = e.run(working, w, w.withAttachments(working, a))
	}
	w.closeQuietly()
	return w.outcome(ctx, a.Ticket, err)
}
