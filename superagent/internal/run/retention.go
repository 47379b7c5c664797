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
			e.clearOnceItWorks("retention", err, e.Prune)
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
	for page := (store.Page{Oldest: true, Limit: 100}); ok; {
		ended, err := e.cfg.Store.Tickets(ctx, store.TicketQuery{Ended: true, Page: page})
		if err != nil || len(ended) == 0 {
			return errors.Join(append(errs, err)...)
		}
		for _, t := range ended {
			page.After = t.Seq
			if freedAtItsEnd(t.Repository) || t.Ended.Before(r.Transcripts) {
				errs = append(errs, e.discard(ctx, cleaner, t.ID))
			}
		}
	}
	return errors.Join(errs...)
}

// freedAtItsEnd reports whether a ticket's directory needn't wait for the retention.
// Without a repository, nothing else holds the files that a follow-up may be about.
func freedAtItsEnd(repository string) bool { return repository != "" }

// freeDirectories frees those of the tickets that have just ended, once their workers
// have. What it misses, as in a crash, Prune gets.
func (p *pass) freeDirectories() {
	const atOnce = 2
	cleaner, ok := p.cfg.Executor.(ticket.Cleaner)
	if !ok {
		clear(p.ended)
	}
	for id := range p.ended {
		if p.count(func(j job) bool { return j.kind == freeing }) == atOnce {
			return
		}
		free := func(ctx context.Context) error {
			if err := p.guard(func() error { return p.discard(ctx, cleaner, id) }); err != nil && ctx.Err() == nil {
				p.cfg.Logger.Warn("free a directory", "ticket", id, "error", p.Describe(err))
			}
			return nil
		}
		if !p.busy(job{working, id}) && p.start(job{freeing, id}, free) {
			delete(p.ended, id)
		}
	}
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
