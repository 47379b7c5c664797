package run

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/auth"
	"github.com/superagent/superagent/store"
)

// routerMemory is how long a passing failure of the router is shown once
// nothing waits for it, and so nothing will find out that it is over.
const routerMemory = 10 * time.Minute

// probePause is in multiples of Timing.RetryDelay.
const probePause = 5

// final reports whether a ticket or a Message should give up on err. A refused
// credential is waited out: the operator replaces it, and all goes on.
func final(err error) bool { return source.IsPermanent(err) && !auth.IsRefused(err) }

func channelSubject(sourceName string) string { return sourceName + " channel" }

// clearProblems takes away the problems that no job is left to clear.
func (p *pass) clearProblems() {
	if p.unwritable {
		p.start(job{probing, "store"}, p.probeStore)
	}
	for name, heads := range p.agenda.sends {
		if len(heads.entries) == 0 {
			p.setProblem(channelSubject(name), nil)
		}
	}
	if p.cfg.Budgets.DailyHold(usedToday(p.agenda.tallies, p.now)) == "" {
		p.setProblem("budget", nil)
	}
	passing := p.model.router != nil && !source.IsPermanent(p.model.router)
	if passing && len(p.agenda.triggers) == 0 && p.reached(p.model.called.Add(routerMemory)) {
		p.model.router = nil
	}
}

// probeStore commits something if, a while after a failed Commit, nothing else has.
func (e *Engine) probeStore(ctx context.Context) error {
	if !sleep(ctx, probePause*e.cfg.Timing.RetryDelay) {
		return nil
	}
	return e.update(ctx, func(x *tx) error {
		if e.unwritable {
			x.change.Settings = append(x.change.Settings, store.Setting{Key: lastCommit})
		}
		return nil
	})
}

// clearOnceItWorks repeats a call that has failed, and clears its problem when it
// succeeds. It is for one that nothing else would soon make again.
func (e *Engine) clearOnceItWorks(subject string, failure error, call func(context.Context) error) {
	if failure == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.start(job{probing, subject}, func(ctx context.Context) error {
		for failures := 0; failure != nil; failures++ {
			if !sleep(ctx, max(e.backoff(failures, failure), time.Minute)) {
				return nil
			}
			failure = e.guard(func() error { return call(ctx) })
		}
		e.setProblem(subject, nil)
		return nil
	})
}

// listHealth is how the last reading of each Source's lists went.
type listHealth struct {
	mu     sync.Mutex
	errors map[string]error
}

func (h *listHealth) of(s source.Source) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.errors[s.Name()]
}

// showLists shows or clears the problem with a Source's lists.
func (e *Engine) showLists(s source.Source, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	e.lists.mu.Lock()
	defer e.lists.mu.Unlock()
	if e.lists.errors == nil {
		e.lists.errors = map[string]error{}
	}
	e.lists.errors[s.Name()] = err
	e.setProblem(listSubject(s), err)
}

// keepResolving reads a Source's lists again whenever they have failed. A cause
// that needs a person, such as a chat that the app isn't in, ends unannounced too.
func (e *Engine) keepResolving(ctx context.Context, s source.Source) {
	for failures := 0; ; {
		pause := time.Minute
		if err := e.lists.of(s); err != nil {
			pause = e.backoff(failures, err)
			failures++
		} else {
			failures = 0
		}
		if !sleep(ctx, pause) {
			return
		}
		if e.lists.of(s) != nil {
			e.showLists(s, e.resolve(ctx, s, true))
		}
	}
}
