package run

import (
	"context"
	"slices"

	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/superagent/internal/life"
)

// closure reads how the issue that asked for a ticket was closed. It is zero if
// there is no such issue, if it is open, or if that can never be read.
func (e *Engine) closure(ctx context.Context, t *life.State) (pulls.Closure, error) {
	issue := t.Request().Origin()
	reader, ok := e.repository(t.Request().Repository).Forge.(pulls.IssueReader)
	if !ok || issue.ID == "" || issue.Pull != 0 {
		return pulls.Closure{}, nil
	}
	closure, err := reader.Closure(ctx, issue)
	if final(err) {
		return pulls.Closure{}, nil
	}
	return closure, err
}

// readIssues has the tickets that were asked for on these Threads learn, also in
// the middle of a turn, whether their issue was closed.
func (x *tx) readIssues(sourceName string, changed []string) {
	if len(changed) == 0 {
		return
	}
	for _, t := range x.e.agenda.live() {
		issue := t.Request().Origin()
		if issue.Source == sourceName && issue.Pull == 0 && slices.Contains(changed, issue.ID) {
			x.onCommit(func() {
				x.e.start(job{rereading, t.ID()}, func(ctx context.Context) error { return x.e.readIssue(ctx, t) })
			})
		}
	}
}

// readIssue may give up, since the issue is read again before a pull request is opened.
func (e *Engine) readIssue(ctx context.Context, known *life.State) error {
	closure, failure := e.closure(ctx, known)
	for failures := 0; failure != nil && failures < life.MaxRetries && sleep(ctx, e.backoff(failures, failure)); failures++ {
		closure, failure = e.closure(ctx, known)
	}
	if closure.Time.IsZero() {
		return nil
	}
	return e.updateTicket(ctx, known.ID(), func(x *tx, t *life.State) error {
		x.inform(t, life.IssueClosed{Closure: closure})
		return nil
	})
}

// checkIssue makes sure that the work is still wanted, before people are shown it.
func (d *delivery) checkIssue(ctx context.Context) error {
	closure, err := d.closure(ctx, d.t)
	if err != nil || closure.Time.IsZero() {
		return err
	}
	err = d.step(ctx, life.IssueClosed{Closure: closure})
	if err == nil && !d.t.Live() {
		return life.ErrEnded
	}
	return err
}
