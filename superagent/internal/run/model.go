package run

import (
	"errors"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

// longestOutagePause is the longest pause between two tries during an outage, in
// multiples of Timing.RetryDelay.
const longestOutagePause = 120

// modelHealth is what the engine knows of the model's provider.
type modelHealth struct {
	// router is the error of the router's last call, if it had one.
	router error
	called time.Time
	// nextTry is when the next of the tickets that wait for the model may try it.
	nextTry time.Time
}

// mayTryModel has the tickets that wait for the model take turns, so that the
// provider gets one try per pause however many they are.
func (p *pass) mayTryModel(t *life.State) bool {
	if p.agenda.stranded[t.ID()] == nil {
		return true
	}
	if !p.model.nextTry.IsZero() && !p.reached(p.model.nextTry) {
		return false
	}
	since, _ := t.Outage()
	base := p.cfg.Timing.RetryDelay
	pause := min(max(p.now.Sub(since)/10, life.OutagePause*base), longestOutagePause*base)
	p.model.nextTry = p.now.Add(pause)
	return true
}

// stepWorker is step for an Event by which a worker may have reached its model
// again. If so, all else that waits for the model goes on too.
func (x *tx) stepWorker(t *life.State, event life.Event) error {
	before, _ := t.Outage()
	err := x.step(t, event)
	after, _ := t.Outage()
	if before.IsZero() || !after.IsZero() {
		return err
	}
	for id := range x.e.agenda.stranded {
		x.inform(x.ticket(id), life.ModelBack{})
	}
	x.retryPostponed()
	x.onCommit(func() {
		if errors.Is(x.e.model.router, eval.ErrOutage) {
			x.e.model.router = nil
		}
	})
	return err
}

// retryPostponed makes the requests that wait for the model due now, since it has
// just answered. One that has failed at such a time before keeps its own backoff.
func (x *tx) retryPostponed() {
	for key, broughtForward := range x.e.agenda.postponed {
		if broughtForward {
			continue
		}
		if t, ok := x.trigger(key.source, key.id); ok && t.Fate == store.Unavailable {
			t.Due = x.now
			x.putTrigger(t)
		}
	}
}

// noteRouter keeps how the router's last call went.
func (e *Engine) noteRouter(failure error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.model.router = failure
	e.model.called = time.Now()
	e.showModel()
}

// showModel shows the router's failure and the workers' as one problem. mu is held.
func (e *Engine) showModel() {
	failure := e.model.router
	var newest time.Time
	for _, t := range e.agenda.stranded {
		since, cause := t.Outage()
		if e.model.router == nil && since.After(newest) {
			newest = since
			failure = &source.Fault{Err: errors.New(cause.Error), Fix: cause.Fix}
		}
	}
	e.setProblem("model", failure)
}
