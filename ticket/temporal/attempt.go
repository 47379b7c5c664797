package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/transfer"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	movedNotice = "You have moved to another machine. Your directory was rebuilt from its last checkpoint, with your commits and your uncommitted and untracked files. " +
		"Your processes, ignored files, changes inside submodules and all outside the directory are gone, and your last command may be undone. Check before you go on."
	behindNotice = "You have moved to another machine, and your directory could not be saved before that. All that you did since you were told so is gone, " +
		"unless you handed it over with a report. So are your processes and ignored files. Check before you go on."
	emptyNotice     = "Your earlier directory is gone, and this one is new. It holds only what you had handed over with a report. Check before you go on."
	restartedNotice = "You were interrupted, and your processes are gone. Check your directory before you repeat anything."
	// maxNeeds is how many of the mirror's commits a checkpoint builds on. What
	// only older ones reach, it holds itself.
	maxNeeds = 64
	// daemonPatience is how many of a job's Timeouts a worker waits for the daemon.
	daemonPatience = 10
)

// attempt is a node's work under one lease, and the ticket.Host of its worker.
type attempt struct {
	node *Node
	link link
	// leased ends when the lease is lost, or the daemon has been silent too long.
	leased context.Context
	lose   context.CancelCauseFunc

	mu  sync.Mutex
	seq int64
	// open holds the calls that await their answer.
	open []int64
	// given holds the Inputs that the worker has.
	given []int64
	// checkout is as the daemon has it, and mirror is the node's copy.
	checkout *ticket.Checkout
	mirror   string
	needs    []string
	over     bool // a Report has ended the turn

	saver saver
}

// attempt claims a job and works it. It returns nil if no further attempt is needed.
func (n *Node) attempt(ctx context.Context, c claim) error {
	if err := workspace.CheckID(c.Ticket); err != nil {
		return err
	}
	d, _, leave := n.approach(c.Ticket) // from the claim on, the directory looks stale until it is marked
	defer leave()
	claiming, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var g grant
	if err := n.link.exchange(claiming, pathClaim, c, &g); errors.Is(err, errReplaced) {
		return nil
	} else if err != nil {
		return err
	}
	n.cfg.Logger.Info("took a ticket", "ticket", c.Ticket)

	a := &attempt{node: n, link: n.link}
	a.link.ticket, a.link.lease = c.Ticket, g.Lease
	a.link.patience = daemonPatience * c.Timeout
	a.leased, a.lose = context.WithCancelCause(context.WithoutCancel(ctx))
	defer a.lose(nil)
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	context.AfterFunc(a.leased, func() { stop(ticket.ErrHalted) })
	context.AfterFunc(working, func() {
		pause(a.leased, c.Timeout) // for the worker's last words
		a.lose(context.Cause(working))
	})

	result := d.through(working, func() error { return a.work(working, g) })
	why := cmp.Or(context.Cause(a.leased), context.Cause(ctx))
	if result != nil && why == nil {
		why = n.check(ctx) // a failure that is the machine's is no result
	}
	rel := release{Abandoned: result != nil && why != nil, Failure: failureOf(result)}
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), rpcPatience)
	defer cancel()
	switch err := a.link.exchange(releasing, pathRelease, rel, nil); {
	case err != nil:
		return err
	case rel.Abandoned:
		return why
	}
	return nil
}

// work readies the directory, and runs the worker.
func (a *attempt) work(ctx context.Context, g grant) (err error) {
	defer func() {
		if v := recover(); v != nil { // Temporal would put it in its history
			err = fmt.Errorf("the worker panicked: %v", v)
		}
	}()
	n, id := a.node, a.link.ticket
	mark, err := readMark(n.markFile(id))
	if err != nil {
		return err
	}
	current := g.continues(mark) && n.cfg.Workspaces.Has(id)
	// Until it is whole, a new directory bears a mark that no lease has.
	if mark = "unfinished"; current {
		mark = g.Lease
	}
	if err := writeMark(n.markFile(id), mark); err != nil {
		return err
	}
	if g.Checkpoint != nil {
		a.needs = g.Checkpoint.Needs
	}
	local, err := a.localize(ctx, g.Assignment)
	if err != nil {
		return err
	}
	if !current {
		if err := a.restore(ctx, local.Checkout, g.Checkpoint != nil); err != nil {
			return unusable(id, fmt.Errorf("restore the directory of ticket %s: %w", id, err))
		}
		if err := writeMark(n.markFile(id), g.Lease); err != nil {
			return err
		}
	}
	if err := a.orient(ctx, g, current); err != nil {
		return err
	}
	return n.cfg.Executor.Run(ctx, local, a)
}

// orient tells the worker of whatever is not as it left it.
func (a *attempt) orient(ctx context.Context, g grant, current bool) error {
	switch {
	case current && g.Interrupted:
		return a.Notify(ctx, restartedNotice)
	case current:
		return nil
	case g.Behind:
		return a.Notify(ctx, behindNotice)
	case g.Checkpoint != nil:
		return a.Notify(ctx, movedNotice)
	}
	if said, err := a.Transcript(ctx); err != nil || len(said) == 0 {
		return err
	}
	return a.Notify(ctx, emptyNotice)
}

// localize fetches what an Assignment needs, and points it at the node's mirror.
func (a *attempt) localize(ctx context.Context, as ticket.Assignment) (ticket.Assignment, error) {
	as.Inputs = a.fresh(as.Inputs)
	c := as.Checkout
	if c == nil {
		return as, nil
	}
	a.mu.Lock()
	a.checkout = c
	a.mu.Unlock()
	var err error
	as.Checkout, err = a.fetch(ctx, c.From, c.BaseCommit, c.Head)
	return as, err
}

// fetch brings commits into the node's mirror, with those that were needed before.
func (a *attempt) fetch(ctx context.Context, commits ...string) (*ticket.Checkout, error) {
	a.mu.Lock()
	c, needs := a.checkout, slices.Clone(a.needs)
	a.mu.Unlock()
	for _, commit := range commits {
		if commit != "" {
			needs = append(slices.DeleteFunc(needs, func(s string) bool { return s == commit }), commit)
		}
	}
	local, err := transfer.Replicate(ctx, a.node.cfg.Mirror, a.link, *c, needs...)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.mirror, a.needs = local.Mirror, needs[max(0, len(needs)-maxNeeds):]
	return &local, nil
}

// restore replaces whatever the node has of the ticket with the daemon's checkpoint.
func (a *attempt) restore(ctx context.Context, c *ticket.Checkout, saved bool) error {
	workspaces := a.node.cfg.Workspaces
	if err := workspaces.Remove(a.link.ticket); err != nil || !saved {
		return err
	}
	return a.spool(func(f *os.File) error {
		var size int64
		err := a.link.download(ctx, pathRestore, struct{}{}, func(r io.Reader) (err error) {
			size, err = io.Copy(f, io.LimitReader(r, maxCheckpoint))
			return err
		})
		if err != nil {
			return err
		}
		return workspaces.Restore(ctx, a.link.ticket, c, f, size)
	})
}

// spool lends f a temporary file.
func (a *attempt) spool(f func(*os.File) error) error {
	if err := os.MkdirAll(a.node.scratch(), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(a.node.scratch(), "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	return f(file)
}
