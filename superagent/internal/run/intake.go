package run

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

// lookupSize is the most ids that go into one query.
const lookupSize = 500

// listen runs one Source from its stored position.
func (e *Engine) listen(ctx context.Context, s source.Source) error {
	// A list that can't be resolved is shown only once the Source works:
	// before that, the cause is likely the one that Run is about to report.
	unresolved := e.resolve(ctx, s, true)
	ctx, cancel := context.WithCancel(ctx)
	working := make(chan struct{})
	var retrying sync.WaitGroup
	defer retrying.Wait()
	defer cancel()
	k := &sink{e: e, name: s.Name(), working: sync.OnceFunc(func() {
		e.setProblem(s.Name(), nil)
		e.showLists(s, unresolved)
		close(working)
	})}
	retrying.Go(func() {
		select {
		case <-ctx.Done():
		case <-working:
			e.keepResolving(ctx, s)
		}
	})
	e.mu.Lock()
	position := e.agenda.position(k.name)
	e.mu.Unlock()
	return s.Run(ctx, position, k)
}

// sink is a Source's way into the engine.
type sink struct {
	e       *Engine
	name    string
	working func()
}

func (k *sink) Health(part string, err error) {
	if err == nil {
		k.working()
	}
	k.e.setProblem(strings.TrimSpace(k.name+" "+part), err)
}

func (k *sink) Put(ctx context.Context, b source.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e := k.e
	triggers := make([]source.Trigger, 0, len(b.Triggers))
	var malformed error
	for _, t := range b.Triggers {
		if err := t.Validate(); err != nil {
			malformed = source.Permanent(err, "The event was skipped. Give each Trigger an ID and a Thread.ID.")
			continue
		}
		t.Thread.Source = k.name
		triggers = append(triggers, t.Normalized(e.cfg.Secrets.Redact))
	}
	if len(b.Triggers) > 0 {
		e.setProblem(k.name+" events", malformed)
	}
	e.recheckRosters(ctx, k.name, triggers)
	triggers, postponed := e.confirmMembers(ctx, k.name, triggers)
	if postponed != nil {
		b.Position = "" // the others are stored all the same, and count once when they come again
	}
	err := e.update(ctx, func(x *tx) error {
		for i := range triggers {
			if triggers[i].Time.IsZero() {
				triggers[i].Time = x.now
			}
			x.joinTrailing(&triggers[i])
		}
		slices.SortStableFunc(triggers, func(a, b source.Trigger) int { return a.Time.Compare(b.Time) })
		for chunk := range slices.Chunk(triggers, lookupSize) {
			x.receive(k.name, chunk)
		}
		for _, id := range b.Recalled {
			x.recall(k.name, id)
		}
		for _, id := range b.Changed {
			x.lookAgain(source.Thread{Source: k.name, ID: id})
		}
		x.readIssues(k.name, b.Changed)
		if p := (store.Position{Source: k.name, Position: b.Position}); p.Position != "" && p.Position != e.agenda.position(k.name) {
			x.change.Positions = []store.Position{p}
		}
		return nil
	})
	if err == nil {
		k.working()
	}
	return cmp.Or(err, postponed)
}

// receive stores the Triggers that are new, each with its fate.
func (x *tx) receive(sourceName string, triggers []source.Trigger) {
	ids := make([]string, len(triggers))
	threads := make([]source.ThreadKey, 0, len(triggers))
	for i := range triggers {
		ids[i] = triggers[i].ID
		threads = append(threads, triggers[i].Threads()...)
	}
	seen := map[string]bool{}
	for _, t := range read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Source: sourceName, IDs: ids}) {
		seen[t.ID] = true
	}
	if len(seen) == len(ids) {
		return
	}
	slices.Sort(threads)
	subscribers := map[source.ThreadKey][]*life.State{}
	for chunk := range slices.Chunk(slices.Compact(threads), lookupSize) {
		for _, t := range x.tickets(store.TicketQuery{Threads: chunk}) {
			for _, s := range t.Ticket().Subscriptions {
				subscribers[s.Thread.Key()] = append(subscribers[s.Thread.Key()], t)
			}
		}
	}
	x.change.Triggers = slices.Grow(x.change.Triggers, len(triggers))
	for _, t := range triggers {
		if _, again := x.triggers[keyOf(t)]; again || seen[t.ID] {
			continue
		}
		if x.echoes(t) {
			t.Actor.Kind = source.Agent
		}
		var tickets []*life.State
		for _, key := range t.Threads() {
			tickets = append(tickets, subscribers[key]...)
		}
		if x.rules.policy.Standing(sourceName, t.Actor) != policy.Itself {
			tickets = append(tickets, x.lookAgain(t.Thread)...)
		}
		slices.SortFunc(tickets, func(a, b *life.State) int { return cmp.Compare(a.Request().Seq, b.Request().Seq) })
		x.pin(t)
		x.tally(store.Events, 1)
		x.putTrigger(store.Trigger{Trigger: t, Received: x.now, Handling: x.admit(t, slices.Compact(tickets))})
	}
}

// echoes reports whether a Trigger is something that the host recorded sending.
func (x *tx) echoes(t source.Trigger) bool {
	if t.Echo == "" {
		return false
	}
	if t.Actor.Own && t.Time.Before(x.e.restored.Began) {
		return true // the record of it may have been lost
	}
	if m, ok := only(read(x, x.e.cfg.Store.Messages, store.MessageQuery{Key: t.Echo})); ok {
		return m.Thread.Key() == t.Thread.Key() && (m.Receipt.Ref == "" || m.Receipt.Ref == t.Ref || m.Kind == deliver.Finding)
	}
	return t.Kind == source.Opened && len(x.tickets(store.TicketQuery{Key: t.Echo})) > 0
}

// route decides a new Trigger's fate. tickets are those on its Threads.
func (x *tx) route(t source.Trigger, tickets []*life.State) store.Handling {
	v := x.rules.policy.Gate(t)
	h := store.Handling{Fate: store.Refused, Reason: v.Reason, Strength: v.Strength}
	if v.Standing == policy.Itself {
		return h
	}
	if t.IsStop() {
		if v.Standing != policy.Listed {
			h.Reason = "only a listed person stops a ticket"
			return h
		}
		return x.obeyStop(t, tickets, h)
	}
	if forgot, ok := x.obeyForget(t, tickets, h); ok {
		return forgot
	}
	request := store.Trigger{Trigger: t}
	if v.Standing == policy.Listed && !slices.ContainsFunc(tickets, func(s *life.State) bool { return s.Hear(x.rules.policy, t) == life.Wakes }) {
		request.Offer = x.routersOffer(t)
		v = x.rules.policy.Gate(asRequest(request))
		h = store.Handling{Fate: store.Refused, Reason: v.Reason, Strength: v.Strength, Offer: request.Offer}
	}
	if len(tickets) == 0 && !v.Admitted() {
		return h
	}
	if v.Strength == policy.Explicit && x.stoppedSince(t) {
		h.Fate = store.Withdrawn
		h.Reason = "a stop that was written later arrived first"
		return h
	}
	flooded := v.Standing.IsPerson() && (v.Strength == policy.Explicit || len(tickets) > 0) && x.flooded(t.Thread)
	heard := x.fanOut(t, tickets, flooded)
	switch {
	case heard.Fate == store.Delivered:
		return heard
	case v.Strength == policy.Explicit && flooded:
		h.Reason = "the thread has had its ten messages this hour"
		x.sayFlooded(t.Thread, t.Ref)
		if v.Standing == policy.Listed && heard.Fate == store.Noted {
			h.StopOnly = true
			h.Due = x.now
		}
		return h
	case v.Strength != policy.Explicit && heard.Fate == store.Noted:
		return heard
	case !v.Admitted():
		return h
	case v.Strength == policy.Explicit:
		if !x.e.cfg.AcknowledgeInWords && (t.Addressed || h.Offer == "") { // a reply may be meant for someone else
			x.react("", deliver.Seen, t.Thread, t.Ref)
		}
		repository := t.Thread.Repository // capturing t would put every Trigger on the heap
		x.onCommit(func() { x.e.prefetch(repository) })
	}
	h.Fate = store.Queued
	h.Due = x.now
	return h
}

// clockSkew is how far a service's clock may be ahead of the host's.
const clockSkew = 15 * time.Minute

// stoppedSince reports whether a stop has overtaken a Trigger on its way here.
func (x *tx) stoppedSince(t source.Trigger) bool {
	later := read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Thread: t.Thread.Key(), Since: t.Time.Add(-clockSkew)})
	return slices.ContainsFunc(later, func(s store.Trigger) bool { return s.Fate == store.Stopped && s.Time.After(t.Time) })
}

// withdraw takes back the undecided Triggers on a stop's Threads.
func (x *tx) withdraw(stop source.Trigger, match func(store.Trigger) bool) {
	for _, key := range stop.Threads() {
		for _, t := range x.waiting(key) {
			if !match(t) {
				continue
			}
			t.Due = time.Time{}
			if t.Fate != store.Delivered {
				settle(&t, store.Withdrawn, "stopped by "+stop.Actor.String()+" before it was decided")
			}
			x.putTrigger(t)
		}
	}
}

// lookAgain brings forward the next look of the tickets whose pull request a
// Thread is, and returns them. One whose Forge named no Source learns it here.
func (x *tx) lookAgain(pull source.Thread) (tickets []*life.State) {
	for _, known := range x.e.agenda.byPull[pull.ID] {
		if cmp.Or(known.Branch().Pull.Thread.Source, pull.Source) != pull.Source {
			continue
		}
		if t := x.ticket(known.ID()); t != nil {
			x.inform(t, life.Hinted{Source: pull.Source})
			tickets = append(tickets, t)
		}
	}
	return tickets
}
