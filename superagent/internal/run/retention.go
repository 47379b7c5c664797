package run

import (
	"context"
	"errors"
	"time"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// retain prunes a minute after the start, and then a few times a day.
func (e *Engine) retain(ctx context.Context) {
	for pause := time.Minute; sleep(ctx, pause); pause = 6 * time.Hour {
		if err := e.guard(func() error { return e.Prune(ctx) }); ctx.Err() == nil {
			e.setProblem("retention", err)
		}
	}
}

// Prune drops what is older than the retention allows.
func (e *Engine) Prune(ctx context.Context) error {
	before := func(age time.Duration) time.Time {
		if age < 0 {
			return time.Time{}
		}
		return time.Now().Add(-age)
	}
	r := store.Retention{Triggers: before(e.cfg.KeepTriggers), Transcripts: before(e.cfg.KeepTickets)}
	var errs []error
	if pruner, ok := e.cfg.Store.(store.Pruner); ok {
		errs = append(errs, pruner.Prune(ctx, r))
	}
	cleaner, ok := e.cfg.Executor.(ticket.Cleaner)
	for page := (store.Page{Oldest: true, Limit: 100}); ok && !r.Transcripts.IsZero(); {
		ended, err := e.cfg.Store.Tickets(ctx, store.TicketQuery{Ended: true, Page: page})
		if err != nil || len(ended) == 0 {
			return errors.Join(append(errs, err)...)
		}
		for _, t := range ended {
			page.After = t.Seq
			if t.Ended.Before(r.Transcripts) {
				errs = append(errs, e.discard(ctx, cleaner, t.ID))
			}
		}
	}
	return errors.Join(errs...)
}

// discard frees an ended ticket's directory, keeping its worker out meanwhile.
func (e *Engine) discard(ctx context.Context, cleaner ticket.Cleaner, id string) error {
	j := job{working, id}
	var free bool
	var directory, pushed string
	err := e.updateTicket(ctx, id, func(x *tx, t *life.State) error {
		directory = t.Directory()
		free = !e.busy(j) && !t.Live() && directory != "" && !x.awaitsSuccessor(t)
		pushed = t.Branch().From
		if free {
			e.jobs[j] = func() {}
		}
		return nil
	})
	if !free {
		return err
	}
	defer e.release(j)
	if err := cleaner.Discard(ctx, directory, pushed); !errors.Is(err, ticket.ErrUnpushed) {
		return err
	}
	return nil
}
