package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

// accessReader is a Source whose Actor.Member is only a hint, since the truth
// costs a request.
type accessReader interface {
	MayWrite(ctx context.Context, repository string, who source.Actor) (bool, error)
}

// confirmMembers sets Actor.Member from the write access of the unlisted people
// whose words may reach a ticket, and clears it for the others. So talk on other
// Threads costs no request. It returns the Triggers that can be stored now, and
// why any other must be handed over again.
func (e *Engine) confirmMembers(ctx context.Context, sourceName string, triggers []source.Trigger) (ready []source.Trigger, postponed error) {
	reader, ok := e.sources[sourceName].(accessReader)
	if !ok || len(triggers) == 0 {
		return triggers, nil
	}
	var unlisted []bool
	var active map[source.ThreadKey]bool
	err := e.update(ctx, func(x *tx) error {
		unlisted = make([]bool, len(triggers))
		for i, t := range triggers {
			unlisted[i] = x.rules.policy.Followups != policy.Anyone && x.rules.policy.Standing(sourceName, t.Actor) == policy.Unlisted
		}
		if slices.Contains(unlisted, true) {
			active = x.activeThreads(triggers)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for i, t := range triggers {
		if unlisted[i] {
			t.Actor.Member = false
		}
		if unlisted[i] && slices.ContainsFunc(t.Threads(), func(key source.ThreadKey) bool { return active[key] }) {
			err := postponed // a service that is failing is not asked once for each Trigger
			if err == nil {
				t.Actor.Member, err = e.mayWrite(ctx, reader, t)
			}
			if err != nil {
				postponed = cmp.Or(postponed, err)
				continue
			}
		}
		ready = append(ready, t)
	}
	return ready, postponed
}

// mayWrite asks about a Trigger's sender. One whose access the Source can never
// read is an outsider, and the operator is told.
func (e *Engine) mayWrite(ctx context.Context, reader accessReader, t source.Trigger) (granted bool, err error) {
	err = e.guard(func() (err error) {
		granted, err = reader.MayWrite(ctx, t.Thread.Repository, t.Actor)
		return err
	})
	subject := t.Thread.Source + " access to " + t.Thread.Repository
	if final(err) {
		fault, _ := source.FaultOf(err)
		e.setProblem(subject, source.Permanent(err, fault.Fix+" Until then only the people in policy."+t.Thread.Source+".allow steer tickets there."))
		e.clearOnceItWorks(subject, err, func(ctx context.Context) error {
			_, err := reader.MayWrite(ctx, t.Thread.Repository, t.Actor)
			return err
		})
		return false, nil
	}
	if err == nil {
		e.setProblem(subject, nil)
	}
	return granted, err
}

// activeThreads returns those of the Triggers' Threads that have a ticket, or a
// request that may become one.
func (x *tx) activeThreads(triggers []source.Trigger) map[source.ThreadKey]bool {
	active := map[source.ThreadKey]bool{}
	var keys []source.ThreadKey
	for _, t := range triggers {
		key := t.Thread.Key()
		keys = append(keys, t.Threads()...)
		a := x.e.agenda
		undecided := len(a.lanes[lane{key, true}])+len(a.lanes[lane{key, false}]) > 0
		if undecided || x.rules.policy.Gate(t).Admitted() || len(a.byPull[t.Thread.ID]) > 0 {
			active[key] = true
		}
	}
	slices.Sort(keys)
	for chunk := range slices.Chunk(slices.Compact(keys), lookupSize) {
		for _, t := range x.tickets(store.TicketQuery{Threads: chunk}) {
			for _, s := range t.Ticket().Subscriptions {
				if !s.ContextOnly {
					active[s.Thread.Key()] = true
				}
			}
		}
	}
	return active
}
