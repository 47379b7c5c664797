// Package temporal works tickets on other machines.
//
// The daemon's [Executor] starts one Temporal workflow for each turn, and a
// [Node] picks it up and runs an ordinary worker. Temporal does the queueing,
// the heartbeats, the retries and the cancelling, and its history holds only ids.
// All else travels over the daemon's own endpoint: the Assignment, the calls of
// the ticket.Host, repositories, bundles, and checkpoints of the directory.
//
// Temporal does not fence, so each attempt takes a lease from the daemon, which
// ends the one before. A node that was given up for dead can change nothing when
// it comes back.
package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// The defaults of a Config and a NodeConfig.
const (
	DefaultNamespace = client.DefaultNamespace
	DefaultTaskQueue = "superagent"
	DefaultTimeout   = 30 * time.Second
)

// rpcPatience bounds a call of Temporal that something else waits for.
const rpcPatience = 5 * time.Second

// Config configures an Executor. Client, Secret and Dir are required.
type Config struct {
	// Client stays the caller's to close. Namespace must be the one that it uses.
	Client    client.Client
	Namespace string
	// TaskQueue is shared by one daemon and its nodes. A daemon ends every
	// workflow there that it has no Run for.
	TaskQueue string
	// Secret is what nodes prove themselves with: 16 characters or more.
	Secret string
	// Dir holds the checkpoints. It is made when first needed.
	Dir string
	// Timeout is how long a node may be silent before its tickets move. It
	// waits ten times as long for the daemon. It defaults to DefaultTimeout.
	Timeout time.Duration
	// Logger discards if nil.
	Logger *slog.Logger
}

// Executor hands turns to nodes. [Executor.Serve] must be running for them to
// be worked.
type Executor struct {
	cfg   Config
	shelf *shelf

	mu   sync.Mutex
	runs map[string]*run // by ticket
}

var (
	_ ticket.Executor = (*Executor)(nil)
	_ ticket.Checker  = (*Executor)(nil)
	_ ticket.Cleaner  = (*Executor)(nil)
)

// New returns an Executor. It touches neither the network nor the disk.
func New(cfg Config) (*Executor, error) {
	switch {
	case cfg.Client == nil, cfg.Dir == "":
		return nil, errors.New("temporal: Client and Dir are required")
	case cfg.Timeout != 0 && cfg.Timeout < time.Second:
		return nil, errors.New("temporal: Timeout is under a second")
	}
	if err := checkSecret(cfg.Secret); err != nil {
		return nil, err
	}
	cfg.Namespace = cmp.Or(cfg.Namespace, DefaultNamespace)
	cfg.TaskQueue = cmp.Or(cfg.TaskQueue, DefaultTaskQueue)
	cfg.Timeout = cmp.Or(cfg.Timeout, DefaultTimeout)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	return &Executor{cfg: cfg, shelf: &shelf{dir: cfg.Dir}, runs: map[string]*run{}}, nil
}

// Check implements [ticket.Checker]: Temporal must answer, and have the namespace.
func (e *Executor) Check(ctx context.Context) error {
	return reach(ctx, e.cfg.Client, e.cfg.Namespace)
}

// Discard implements [ticket.Cleaner]. It drops the ticket's checkpoint, after
// which the node that has its directory removes that too.
func (e *Executor) Discard(_ context.Context, id, pushed string) error {
	if err := workspace.CheckID(id); err != nil {
		return err
	}
	return e.shelf.discard(id, pushed)
}

// Run implements [ticket.Executor]. It waits for Temporal and for a node as
// long as it takes. The loss of a node is no error: another goes on with the
// same turn.
//
// When ctx ends with the cause ticket.ErrHalted, Run waits up to the Timeout for
// the node to have stopped the worker. Any other end is the daemon's shutdown:
// the worker goes on, and the ticket's next Run takes it over if it can.
func (e *Executor) Run(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	r, inherited, err := e.begin(ctx, a, h)
	if err != nil {
		return err
	}
	defer e.end(r)
	policy := enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
	if inherited {
		policy = enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING
		note := ticket.Entry{Role: ticket.RoleNote, Text: "The restart left the worker running on its node, where it goes on if it is still there."}
		if err := h.Record(ctx, note); err != nil {
			return err
		}
	}
	flow, err := e.start(ctx, r.job, policy)
	if err != nil {
		return err
	}
	lasting, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		e.follow(lasting, r, flow)
	}()
	defer func() { stopFollowing(); <-closed }()
	tell := func(f func(context.Context) error) {
		ctx, cancel := context.WithTimeout(lasting, rpcPatience)
		defer cancel()
		if err := f(ctx); err != nil && !isGone(err) {
			e.cfg.Logger.Warn("a workflow is left for the next sweep", "ticket", a.Ticket, "error", err)
		}
	}

	select {
	case <-r.done:
	case <-ctx.Done():
		if r.leaving() {
			return context.Cause(ctx)
		}
		tell(func(ctx context.Context) error {
			return e.cfg.Client.CancelWorkflow(ctx, flow.GetID(), flow.GetRunID())
		})
		if l := r.current(); l != nil {
			pause(l.live, e.cfg.Timeout)
		}
		r.finish(context.Cause(ctx))
	}
	r.close()
	select {
	case <-closed:
	case <-time.After(rpcPatience):
		tell(func(ctx context.Context) error {
			return e.cfg.Client.TerminateWorkflow(ctx, flow.GetID(), flow.GetRunID(), "the turn is over")
		})
	}
	return r.result
}

// begin makes the ticket's run, and reports whether it has an earlier daemon's lease.
func (e *Executor) begin(ctx context.Context, a ticket.Assignment, h ticket.Host) (_ *run, inherited bool, err error) {
	id := cmp.Or(a.Directory, a.Ticket) // the fleet knows a ticket by its directory
	if err := workspace.CheckID(id); err != nil {
		return nil, false, err
	}
	home, err := readMark(e.shelf.homeFile(id))
	if err != nil {
		return nil, false, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.runs[id] != nil {
		return nil, false, fmt.Errorf("ticket %s is running already", a.Ticket)
	}
	r := &run{job: job{Ticket: id, Run: rand.Text(), Home: home, Timeout: e.cfg.Timeout}, e: e, ctx: ctx, host: h, assignment: a, done: make(chan struct{})}
	earlier := e.shelf.ledger(id)
	inherited = earlier.leadsTo(a)
	if inherited {
		err = r.inherit(earlier)
	} else {
		err = os.RemoveAll(e.shelf.ledgerFile(id))
	}
	if err != nil {
		return nil, false, err
	}
	e.runs[id] = r
	return r, inherited, nil
}

func (e *Executor) end(r *run) {
	left := r.leaving() && !r.finished()
	r.close()
	if !left {
		os.Remove(e.shelf.ledgerFile(r.Ticket))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.runs, r.Ticket)
}

func (e *Executor) running(id string) *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.runs[id]
}

// workflowPrefix and a ticket's id make its workflow's.
func (e *Executor) workflowPrefix() string { return e.cfg.TaskQueue + "/" }

// start starts the job's workflow. policy says what becomes of one that is there.
func (e *Executor) start(ctx context.Context, j job, policy enums.WorkflowIdConflictPolicy) (client.WorkflowRun, error) {
	for {
		flow, err := e.cfg.Client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: e.workflowPrefix() + j.Ticket, TaskQueue: e.cfg.TaskQueue, WorkflowIDConflictPolicy: policy,
		}, workflowName, j)
		if _, invalid := errors.AsType[*serviceerror.InvalidArgument](err); err == nil {
			return flow, nil
		} else if invalid {
			return nil, fmt.Errorf("start the workflow of ticket %s: %w", j.Ticket, err)
		}
		if !pause(ctx, time.Second) {
			return nil, context.Cause(ctx)
		}
		e.cfg.Logger.Warn("a workflow could not be started yet", "ticket", j.Ticket, "error", err)
	}
}

// errStray is why a workflow completes with its turn still open.
var errStray error = &source.Fault{Err: errors.New("a node took it to another daemon"), Fix: "Give each daemon a task queue of its own, and check the nodes' URL."}

// follow returns when the workflow has closed. If that was not the run's own
// doing, as when an operator ends it in Temporal, it finishes the run.
func (e *Executor) follow(ctx context.Context, r *run, flow client.WorkflowRun) {
	for {
		err := flow.Get(ctx, nil)
		if _, ended := errors.AsType[*sdk.WorkflowExecutionError](err); err == nil || ended || isGone(err) {
			if r.ctx.Err() == nil {
				r.finish(fmt.Errorf("the workflow of ticket %s ended before its turn did: %w", r.Ticket, cmp.Or(err, errStray)))
			}
			return
		}
		if !pause(ctx, time.Second) {
			return
		}
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
