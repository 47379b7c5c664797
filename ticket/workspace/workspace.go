package workspace

import (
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
	detach    func() error
	processes process.Set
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
	Stuck    string          `json:"stuck,omitempty"`
	Agent    ticket.Identity `json:"agent,omitzero"`
	Prepared bool            `json:"prepared,omitempty"`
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

// Start starts a command through the Runner. When ctx ends, it and all that it
// started are killed; so they are if the daemon dies.
//
// They are found by process group, by descent, and by a variable that they
// inherit. Under [Unconfined], a process that sheds all three gets away.
func (w *Workspace) Start(ctx context.Context, c Command) (*Process, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("start a command: no program is named")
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
		return w.runner.Command(Spec{Layout: l, Args: c.Args, Env: lastWins(env), ReadOnly: c.ReadOnly})
	})
}

// Close kills every process and waits for them. The directory stays. It may be
// called more than once.
func (w *Workspace) Close() error {
	defer w.closed.Do(func() { w.manager.unclaim(w.layout.Ticket) })
	return w.stop()
}

func (w *Workspace) stop() error {
	w.stopped.Do(func() {
		w.processes.Close()
		w.services.close()
		if w.detach != nil {
			w.stopErr = w.detach()
		}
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
	if err != nil || c == nil {
		return err
	}
	if err := w.account(ctx, fresh); err != nil {
		return err
	}
	if !fresh {
		err = w.update(ctx, c)
	} else if notice, failure := w.addSupplies(ctx); failure != nil {
		err = fmt.Errorf("fill the directory of ticket %s: %w", w.layout.Ticket, failure)
	} else if notice != "" {
		err = w.host.Notify(ctx, notice)
	}
	config := w.manager.config
	if err != nil || w.settings.Prepare == "" || w.state.Prepared {
		return err
	}
	untouched = untouched && fresh
	if untouched {
		if err := w.copyCaches(ctx); err != nil {
			return err
		}
	}
	succeeded, err := w.prepare(ctx)
	if succeeded && untouched && c.Trusted {
		if err := w.manager.seed(c.Repository).replaceIfOld(ctx, w.layout.Home, w.settings.Prepare); err != nil {
			config.Logger.Warn("keep the build caches", "ticket", w.layout.Ticket, "error", err)
		}
	}
	return err
}

// copyCaches gives a new home the repository's build caches. They only save time, so a
// ticket goes on without them.
func (w *Workspace) copyCaches(ctx context.Context) error {
	err := w.manager.seed(w.checkout.Repository).copyTo(ctx, w.layout.Home)
	if err == nil {
		return nil
	}
	w.manager.config.Logger.Warn("copy the build caches", "ticket", w.layout.Ticket, "error", err)
	return errors.Join(disk.RemoveAll(w.layout.Home), os.Mkdir(w.layout.Home, 0o700)) // half a cache breaks builds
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
		if err := errors.Join(os.WriteFile(w.file(unfinishedFile), nil, 0o600), disk.RemoveAll(w.layout.Work)); err != nil {
			return false, err
		}
	} else if err := w.load(); err != nil {
		return false, err
	}
	if err := w.attach(ctx); err != nil {
		return false, err
	}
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

// attach readies the directories and the Runner for commands.
func (w *Workspace) attach(ctx context.Context) error {
	for _, dir := range []string{w.layout.Work, w.layout.Home, w.layout.Tmp} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if a, ok := w.runner.(Attacher); ok {
		runner, detach, err := a.Attach(ctx, w.layout, w.noteFunc(ctx))
		if err != nil {
			return err
		}
		w.runner, w.detach = runner, detach
	}
	e, ok := w.runner.(Enclosure)
	w.processes.Enclosed = ok && e.Encloses()
	return nil
}

// prepare runs the team's command, and notes that it has run to its end.
func (w *Workspace) prepare(ctx context.Context) (succeeded bool, err error) {
	c := w.manager.config
	limited, cancel := context.WithTimeout(ctx, c.PrepareTimeout)
	defer cancel()
	var output process.Tail
	p, err := w.Start(limited, Command{Args: []string{shell, "-c", w.settings.Prepare}, Stdout: &output, Stderr: &output})
	if err == nil {
		err = p.Wait()
		p.Kill()
	}
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	if err != nil {
		outcome := fmt.Sprintf("failed (%v)", err)
		if limited.Err() != nil {
			outcome = fmt.Sprintf("was killed after %v", c.PrepareTimeout)
		}
		c.Logger.Warn("the prepare command "+outcome, "ticket", w.layout.Ticket)
		notice := fmt.Sprintf("The command that prepares your directory %s, so its set-up may be incomplete.\n\n$ %s\n%s", outcome, w.settings.Prepare, output.Text())
		if err := w.host.Notify(ctx, notice); err != nil {
			return false, err
		}
	}
	w.state.Prepared = true
	return err == nil, w.save()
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
