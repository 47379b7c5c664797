package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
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
	// Prepare is a shell command that runs once in each new clone, for
	// PrepareTimeout at most. The worker is told if it fails. The build caches
	// that it fills on a Trusted Checkout are copied for the tickets that follow.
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
	// Logger discards if nil.
	Logger *slog.Logger
}

// Manager keeps each ticket's directory. It is safe for concurrent use.
type Manager struct {
	config    Config
	inherited []string

	mu    sync.Mutex
	busy  map[string]bool
	seeds map[string]*seed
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
	case c.PrepareTimeout < 0 || c.MaxBundle < 0:
		return nil, errors.New("workspace: PrepareTimeout or MaxBundle is negative")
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
	return &Manager{config: c, inherited: inherited, busy: map[string]bool{}, seeds: map[string]*seed{}}, nil
}

// Check implements [ticket.Checker]: Dir must be writable, and the Runner must
// pass its own Check if it has one.
func (m *Manager) Check(ctx context.Context) error {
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
	w, err := m.claim(cmp.Or(a.Directory, a.Ticket))
	if err != nil {
		return nil, err
	}
	w.host = h
	err = w.open(ctx, a.Checkout)
	if observer, ok := h.(Observer); ok && err == nil {
		err = observer.Opened(w)
	}
	if err != nil {
		w.closeQuietly()
		return nil, err
	}
	return w, nil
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
	root := filepath.Join(m.config.Dir, id)
	l := Layout{Ticket: id, Root: root, Work: filepath.Join(root, workDir), Home: filepath.Join(root, "home"), Tmp: filepath.Join(root, "tmp")}
	w := &Workspace{manager: m, layout: l}
	w.useSettings("")
	return w, nil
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
	return executor{m, run}
}

type executor struct {
	*Manager
	run func(context.Context, *Workspace, ticket.Assignment) error
}

func (e executor) Run(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	w, err := e.Open(ctx, a, h)
	if err != nil {
		return err
	}
	defer w.closeQuietly()
	w.place = w.describe(ctx)
	a.Place = w.place
	return e.run(ctx, w, a)
}
