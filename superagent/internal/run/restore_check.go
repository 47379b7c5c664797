package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

const (
	// catchUpPause is how long the Sources must have brought nothing old, in multiples
	// of Timing.RetryDelay, before holds are checked: a stop may be on its way.
	catchUpPause = 5
	// checkedPosts is how much of a Thread is searched for answers.
	checkedPosts = 200
)

// evidence is what a Thread shows of the answer to a request. More sorts later.
type evidence int

const (
	unanswered evidence = iota
	answered
	// unclear means that the agent wrote there, but less often than it was asked.
	unclear
)

// checkHolds reads the Threads of what is held, and decides what can be decided.
func (e *Engine) checkHolds(ctx context.Context) {
	quiet := catchUpPause * e.cfg.Timing.RetryDelay
	timer := time.NewTimer(quiet)
	defer timer.Stop()
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-e.newHolds:
			timer.Reset(quiet)
		case <-timer.C:
			err := e.guard(func() error { return e.checkThreads(ctx) })
			e.setProblem("restore", err)
			if err != nil {
				timer.Reset(e.backoff(failures, err))
				failures++
			}
		}
	}
}

// threadsOf returns the Threads that show what became of a hold.
func (x *tx) threadsOf(h hold) (threads []source.Thread) {
	if h.isRequest() {
		t, _ := x.trigger(h.Source, h.Trigger)
		return []source.Thread{t.Thread}
	}
	if t := x.ticket(h.ID); t != nil {
		for _, s := range t.Ticket().Subscriptions {
			if !s.ContextOnly {
				threads = append(threads, s.Thread)
			}
		}
	}
	return threads
}

// checkThreads checks each hold whose Threads can be read. A Thread that is gone
// for good counts as one that shows nothing for sure.
func (e *Engine) checkThreads(ctx context.Context) error {
	e.mu.Lock()
	due := slices.ContainsFunc(e.restored.Holds, hold.unchecked)
	e.mu.Unlock()
	if !due {
		return nil
	}
	threads := map[source.ThreadKey]source.Thread{}
	err := e.update(ctx, func(x *tx) error {
		for _, h := range e.restored.Holds {
			if h.unchecked() {
				for _, thread := range x.threadsOf(h) {
					threads[thread.Key()] = thread
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	var failure error
	readings := map[source.ThreadKey]reading{}
	for key, thread := range threads {
		limited, cancel := context.WithTimeout(ctx, e.cfg.Timing.AssessTimeout)
		posts, err := e.history(limited, thread, source.Window{Limit: checkedPosts})
		cancel()
		if err != nil && !final(err) {
			failure = fmt.Errorf("see what happened on %s after the backup: %w", key, err)
			continue
		}
		readings[key] = reading{thread: thread, posts: posts, unreadable: err != nil}
	}
	err = e.update(ctx, func(x *tx) error {
		x.judgeHolds(readings)
		return nil
	})
	return cmp.Or(err, failure)
}

// reading is a Thread as it is after the restore.
type reading struct {
	thread     source.Thread
	posts      []source.Post
	unreadable bool
}

func (x *tx) judgeHolds(readings map[source.ThreadKey]reading) {
	holds := x.e.restored.Holds
	claims := map[source.ThreadKey][]claim{}
	for _, h := range holds {
		if t := x.ticket(h.ID); t != nil {
			for key := range t.Owed() {
				claims[key] = append(claims[key], claim{h.ID, t.Request().Mandate.Time})
			}
		} else if t, ok := x.trigger(h.Source, h.Trigger); ok {
			claims[t.Thread.Key()] = append(claims[t.Thread.Key()], claim{h.ID, t.Time})
		}
	}
	found := map[string][]evidence{}
	for key, r := range readings {
		for id, shown := range x.weigh(r, claims[key]) {
			found[id] = append(found[id], shown)
		}
	}
	unread := func(thread source.Thread) bool {
		_, ok := readings[thread.Key()]
		return !ok
	}
	for _, h := range holds {
		if !h.unchecked() || slices.ContainsFunc(x.threadsOf(h), unread) {
			continue
		}
		shown := unanswered
		if all := found[h.ID]; len(all) > 0 {
			shown = all[0]
			if slices.Min(all) != slices.Max(all) {
				shown = unclear
			}
		}
		x.judge(h, shown)
	}
}

// judge ends a hold, or leaves it to the operator. A request that has no answer
// may have been stopped, or be half done, so it never goes on by itself.
func (x *tx) judge(h hold, shown evidence) {
	var doubt string
	var request store.Trigger
	if h.isRequest() {
		request, _ = x.trigger(h.Source, h.Trigger)
	}
	switch t := x.ticket(h.ID); {
	case t != nil && shown == answered:
		x.inform(t, life.AlreadyAnswered{Input: h.Input})
	case t != nil && shown == unclear && t.Live():
		asked := t.Request().Mandate
		doubt = fmt.Sprintf("the ticket for %s may have been finished after the restored backup was made", cmp.Or(asked.URL, asked.Thread.ID))
	case !h.isRequest():
	case shown == answered:
		x.settleHeld(h, store.Ignored, "the agent answered it after the restored backup was made")
	case x.stoppedSince(request.Trigger), x.stoppedNext(request):
		x.settleHeld(h, store.Withdrawn, "it was stopped after the restored backup was made")
	default:
		doubt = fmt.Sprintf("the request of %s at %s may have been worked on after the restored backup was made: %q",
			request.Actor, cmp.Or(request.URL, request.Thread.ID), source.Clip(request.Body(), 100))
	}
	same := func(other hold) bool { return other.ID == h.ID }
	if doubt == "" {
		x.lift(same)
		return
	}
	r := x.restoration()
	r.Holds[slices.IndexFunc(r.Holds, same)].Doubt = doubt
}

// stoppedNext reports whether a stop followed a request within the same second.
func (x *tx) stoppedNext(request store.Trigger) bool {
	later := read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Thread: request.Thread.Key(), Page: store.Page{After: request.Seq}})
	return slices.ContainsFunc(later, func(t store.Trigger) bool { return t.Fate == store.Stopped && t.Time.Equal(request.Time) })
}

// claim is something that the agent would have answered with one message.
type claim struct {
	id    string
	since time.Time
}

// weigh matches a Thread's claims with the agent's messages that the Store doesn't
// know. A message doesn't say what it answers, so claims count as answered only once
// there have been as many messages as claims.
func (x *tx) weigh(r reading, claims []claim) map[string]evidence {
	known := map[string]bool{}
	for _, m := range read(x, x.e.cfg.Store.Messages, store.MessageQuery{Thread: r.thread.Key()}) {
		known[m.Receipt.Ref] = true
		if m.Unclear && (m.State == deliver.Pending || m.State == deliver.Stuck) {
			claims = append(claims, claim{since: m.Created.Add(-clockSkew)})
		}
	}
	slices.SortStableFunc(claims, func(a, b claim) int { return a.since.Compare(b.since) })
	found := map[string]evidence{}
	for _, c := range claims {
		found[c.id] = unanswered
		if r.unreadable {
			found[c.id] = unclear
		}
	}
	answers := 0
	for i, post := range r.posts {
		opensPull := i == 0 && r.thread.Pull != 0
		byAgent := post.Actor.Kind == source.Agent || post.Actor.Own && strings.Contains(post.Text, x.e.words.Disclosure)
		if !byAgent || post.Ref != "" && known[post.Ref] || opensPull || x.e.words.LeavesOpen(post.Text) {
			continue
		}
		open := 0
		for open < len(claims) && !claims[open].since.After(post.Time) {
			open++
		}
		answers++
		shown := unclear
		if answers >= open {
			shown = answered
		}
		for _, c := range claims[:open] {
			found[c.id] = shown
		}
		if shown == answered {
			claims = claims[open:]
			answers = 0
		}
	}
	return found
}

// DirectoryOpened is called by package workspace, which says whether the ticket's
// directory had to be made anew.
func (r *turn) DirectoryOpened(ctx context.Context, fresh bool) error {
	return r.e.updateTicket(ctx, r.id, func(x *tx, t *life.State) error {
		x.inform(t, life.DirectoryOpened{Fresh: fresh})
		return nil
	})
}

// proposalLost reports, after a failed push, that the commit is not in the mirror.
// The fetch mends a mirror that is damaged, and takes in a backup's commits.
func (d *delivery) proposalLost(ctx context.Context, failure error) (gone bool) {
	proposed := d.t.Branch().Proposed()
	if _, fromService := source.FaultOf(failure); proposed == "" || fromService {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	_ = d.guard(func() error { // the push's own failure is the one to show
		tip, err := d.fetchTip(ctx, "", proposed)
		gone = err == nil && tip == ""
		return err
	})
	return gone
}
