package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
	"github.com/superagent/superagent/ticket/internal/mirror"
	"github.com/superagent/superagent/ticket/internal/process"
)

// The host's own files in Layout.Root.
const (
	stateFile  = "state.json"
	bundleFile = "work.bundle"
	workDir    = mirror.WorkDir
	homeDir    = "home"
	// unfinishedFile exists until the work directory is whole.
	unfinishedFile = "unfinished"
)

// Workspace is one ticket's open directory. It is safe for concurrent use.
type Workspace struct {
	manager   *Manager
	host      ticket.Host
	layout    Layout
	settings  Settings
	runner    Runner
	processes process.Set
	// attaching guards detach.
	attaching sync.Mutex
	detach    func() error
	// setUpText is state.SetUp, for reading while the set-up runs.
	setUpText string
	setUpRun  atomic.Pointer[setUpRun]
	// cancel ends the worker's context, and interruption is why the Manager did so.
	cancel       context.CancelCauseFunc
	interruption atomic.Pointer[error]
	// watched reports that the Manager's guard knows of it.
	watched atomic.Bool
	// place is set once the directory is open.
	place ticket.Place

	services services
	// borrowed is Layout.Borrowed, which changes with the Checkout.
	borrowed atomic.Pointer[[]string]

	stopped, closed sync.Once
	stopErr         error

	// mu is held while our own git commands work, and guards what follows.
	mu       sync.Mutex
	checkout *ticket.Checkout
	state    state
}

// state is what the host remembers of a directory.
type state struct {
	Mirror string `json:"mirror,omitempty"`
	// Branch and Head are the last that the directory was in step with.
	Branch string `json:"branch,omitempty"`
	Head   string `json:"head,omitempty"`
	// Stuck is where the worker's own commits begin, while they await a move.
	Stuck string          `json:"stuck,omitempty"`
	Agent ticket.Identity `json:"agent,omitzero"`
	// Prepared reports that SetUp, if there is one, has run to its end.
	Prepared  bool      `json:"prepared,omitempty"`
	SetUp     string    `json:"set_up,omitempty"`
	Leftovers leftovers `json:"leftovers,omitzero"`
	Seed      seedUse   `json:"seed,omitzero"`
	// Notice is for the next turn's worker.
	Notice string `json:"notice,omitempty"`
	// LFS reports that its filter is set up, Submodules holds those that were
	// checked out by directory, and Missing is what the worker was last told.
	LFS        bool                      `json:"lfs,omitempty"`
	Submodules map[string]submoduleState `json:"submodules,omitempty"`
	Missing    []string                  `json:"missing,omitempty"`
}

// Dir returns the work directory. What it holds is untrusted: reach into it
// only through an [os.Root], and run nothing there except with Start.
func (w *Workspace) Dir() string { return w.layout.Work }

// Layout returns all of the ticket's directories.
func (w *Workspace) Layout() Layout {
	l := w.layout
	if dirs := w.borrowed.Load(); dirs != nil {
		l.Borrowed = slices.Clone(*dirs)
	}
	return l
}

// Start starts a command through the Runner, once set-up has ended. When ctx ends,
// it and all that it started are killed; so they are if the daemon dies.
//
// They are found by process group, by descent, and by a variable that they
// inherit. Under [Unconfined], a process that sheds all three gets away.
func (w *Workspace) Start(ctx context.Context, c Command) (*Process, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("start a command: no program is named")
	}
	if err := w.AwaitSetUp(ctx); err != nil {
		return nil, err
	}
	p, err := w.start(ctx, c, false)
	git.Annotate(&err, "start", c.Args[0])
	return p, err
}

func (w *Workspace) start(ctx context.Context, c Command, trusted bool) (*Process, error) {
	l := w.Layout()
	// The ceiling keeps git from finding a repository that Dir happens to be in.
	private := []string{"HOME=" + l.Home, "TMPDIR=" + l.Tmp, "PWD=" + l.Work, "GIT_CEILING_DIRECTORIES=" + l.Root}
	return w.processes.Start(ctx, c, trusted, func(mark string) (*exec.Cmd, error) {
		env := slices.Concat(w.manager.inherited, private, w.settings.Env, c.Env, []string{mark})
		spec := Spec{Layout: l, Args: c.Args, Env: lastWins(env), ReadOnly: c.ReadOnly}
		if !trusted {
			spec.MaxFile = w.manager.maxFile()
		}
		return w.runner.Command(spec)
	})
}

// Close kills every process and waits for them. The directory stays. It may be
// called more than once.
func (w *Workspace) Close() error {
	defer w.closed.Do(func() {
		w.manager.unwatch(w)
		w.manager.unclaim(w.layout.Ticket)
		w.cancel(nil)
	})
	return w.stop()
}

func (w *Workspace) stop() error {
	w.stopped.Do(func() {
		w.endSetUp()
		w.processes.Close()
		w.services.close()
		w.stopErr = w.detachRunner()
		w.releaseSeeds()
	})
	return w.stopErr
}

// closeQuietly is for callers whose own result matters more.
func (w *Workspace) closeQuietly() {
	if err := w.Close(); err != nil {
		w.manager.config.Logger.Warn("close a workspace", "ticket", w.layout.Ticket, "error", err)
	}
}

func (w *Workspace) open(ctx context.Context, c *ticket.Checkout) error {
	untouched := !disk.Exists(w.layout.Home)
	fresh, err := w.setUp(ctx, c)
	git.Annotate(&err, "open the directory of ticket", w.layout.Ticket)
	if err != nil {
		return err
	}
	if c != nil {
		err = w.fill(ctx, c, fresh)
	}
	if err == nil && w.state.Notice != "" {
		err = w.host.Notify(ctx, w.state.Notice)
		w.state.Notice = ""
		err = cmp.Or(err, w.save())
	}
	if err != nil || c == nil {
		return err
	}
	return w.beginSetUp(ctx, untouched && fresh)
}

// fill brings in what a Checkout has beyond a fresh clone, or beyond the last turn's.
func (w *Workspace) fill(ctx context.Context, c *ticket.Checkout, fresh bool) error {
	if err := w.account(ctx, fresh); err != nil {
		return err
	}
	if !fresh {
		if err := w.noteLeftovers(ctx); err != nil {
			return err
		}
		return w.update(ctx, c)
	}
	notice, err := w.addSupplies(ctx)
	if err != nil {
		return fmt.Errorf("fill the directory of ticket %s: %w", w.layout.Ticket, err)
	} else if notice == "" {
		return nil
	}
	return w.host.Notify(ctx, notice)
}

// setUp makes the directories and, in a fresh one, the clone.
func (w *Workspace) setUp(ctx context.Context, c *ticket.Checkout) (fresh bool, err error) {
	if c != nil {
		if err := w.setCheckout(c); err != nil {
			return false, err
		}
		w.layout.Mirror = c.Mirror
		w.useSettings(c.Repository)
	}
	fresh = w.unfinished()
	if fresh {
		if err := os.MkdirAll(w.layout.Root, 0o700); err != nil {
			return false, err
		}
		if err := errors.Join(os.WriteFile(w.file(unfinishedFile), nil, 0o600), disk.RemoveAll(w.layout.Work), disk.RemoveAll(w.file(layersDir))); err != nil {
			return false, err
		}
	} else if err := w.load(); err != nil {
		return false, err
	}
	if err := w.attachSeeded(ctx); err != nil {
		return false, err
	}
	w.manager.watch(w)
	if !fresh {
		return false, w.inWork(func(root *os.Root) error {
			if err := git.RemoveLeftovers(root, ".git"); err != nil { // git will tell the worker
				w.manager.config.Logger.Warn("remove stale locks", "ticket", w.layout.Ticket, "error", err)
			}
			return os.RemoveAll(w.file(bundleFile))
		})
	}
	if c != nil {
		notice, err := w.checkOut(ctx)
		if err == nil && notice != "" {
			err = w.host.Notify(ctx, notice)
		}
		if err != nil {
			return false, err
		}
	}
	if err := w.save(); err != nil {
		return false, err
	}
	return true, os.Remove(w.file(unfinishedFile))
}

// unfinished reports that no worker has had the work directory yet.
func (w *Workspace) unfinished() bool {
	return disk.Exists(w.file(unfinishedFile)) || !disk.Exists(w.layout.Work)
}

func (w *Workspace) file(name string) string { return filepath.Join(w.layout.Root, name) }

// inWork gives f a handle that no link can lead out of the work directory.
func (w *Workspace) inWork(f func(*os.Root) error) error {
	root, err := os.OpenRoot(w.layout.Work)
	if err != nil {
		return err
	}
	defer root.Close()
	return f(root)
}

// load reads the state. One that a power cut took is rebuilt from the Checkout.
func (w *Workspace) load() error {
	data, err := os.ReadFile(w.file(stateFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if json.Unmarshal(data, &w.state) != nil {
		w.state = state{}
	}
	return nil
}

func (w *Workspace) save() error {
	data, err := json.Marshal(w.state)
	if err != nil {
		return err
	}
	draft := w.file(stateFile + ".new")
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, w.file(stateFile))
}
