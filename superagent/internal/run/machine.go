package run

import (
	"context"
	"errors"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// maxCheckBackoff keeps the Executor's checks frequent, so that a problem leaves
// soon after its cause.
const maxCheckBackoff = 2

// check returns why the Executor can't work, if it says so.
func (e *Engine) check(ctx context.Context) error {
	checker, ok := e.cfg.Executor.(ticket.Checker)
	if !ok {
		return nil
	}
	return e.guard(func() error { return checker.Check(ctx) })
}

// checkExecutor lets turns start once the Executor says that it can work.
func (e *Engine) checkExecutor(ctx context.Context) {
	for failures := 0; ; failures++ {
		err := e.check(ctx)
		if ctx.Err() != nil {
			return
		}
		e.setProblem("workers", err)
		if err == nil {
			break
		}
		if !sleep(ctx, e.backoff(min(failures, maxCheckBackoff), err)) {
			return
		}
	}
	e.mu.Lock()
	e.able = true
	e.mu.Unlock()
	Signal(e.wake)
}

// unable reports whether a turn has failed because no worker can run. Turns are
// then held until one can.
func (e *Engine) unable(ctx context.Context, failure error) bool {
	if failure == nil || errors.Is(failure, ticket.ErrHalted) || errors.Is(failure, eval.ErrOutage) || ctx.Err() != nil {
		return false
	}
	if e.check(ctx) == nil || ctx.Err() != nil {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if engine := e.ctx; e.able && engine != nil {
		e.able = false
		e.group.Go(func() { e.checkExecutor(engine) })
	}
	return true
}

// followSetUp has the operator see one problem for as long as a repository's set-up fails.
func (x *tx) followSetUp(id string, entry ticket.Entry) {
	t := x.e.agenda.tickets[id]
	if t == nil || entry.Role != ticket.RoleNote || entry.Tool != "set-up" {
		return
	}
	var problem error
	if string(entry.State) != "true" {
		problem = source.Permanent(errors.New(x.e.clean(entry.Text)),
			"Workers go on without it. Correct it, or give the repository a prepare command that works.")
	}
	x.onCommit(func() { x.e.setProblem("set-up of "+t.Request().Repository, problem) })
}
