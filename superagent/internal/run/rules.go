package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

// rules are the policy and prompts in force. They are never modified.
type rules struct {
	given policy.Policy
	// policy is given, for the Sources that run, with pins and chat members.
	policy  policy.Policy
	version string
	prompts prompts.Set
}

func (e *Engine) newRules(given policy.Policy, set prompts.Set, state store.State) *rules {
	p := e.withSchedules(state.Resolve(given))
	maps.DeleteFunc(p.Sources, func(name string, _ policy.Access) bool { return e.sources[name] == nil })
	return &rules{given: given, policy: p, version: p.Version(), prompts: set}
}

// Policy returns the policy in force.
func (e *Engine) Policy() policy.Policy { return e.rules.Load().policy }

// Prompts returns the team's prompts in force.
func (e *Engine) Prompts() prompts.Set { return e.rules.Load().prompts }

// Apply puts a new policy and prompts in force.
func (e *Engine) Apply(ctx context.Context, p policy.Policy, set prompts.Set) error {
	err := e.update(ctx, func(x *tx) error {
		x.apply(p, set, x.rules.policy)
		return nil
	})
	if err != nil {
		return err
	}
	for _, s := range e.cfg.Sources {
		e.showLists(s, e.resolve(ctx, s, false))
	}
	return nil
}

// SyncMembers reads the members of each chat in the policy's AllowChats again.
func (e *Engine) SyncMembers(ctx context.Context) error {
	var errs []error
	for _, s := range e.cfg.Sources {
		err := e.resolve(ctx, s, true)
		e.showLists(s, err)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func listSubject(s source.Source) string { return s.Name() + " allow list" }

// resolve pins a Source's unpinned logins, and lists the chats that were never
// listed or, with again, all of them. It stores what it could find.
func (e *Engine) resolve(ctx context.Context, s source.Source, again bool) error {
	name := s.Name()
	var known []store.Roster
	if err := e.update(ctx, func(*tx) error { known = e.agenda.state.Rosters; return nil }); err != nil {
		return err
	}
	access := e.Policy().Sources[name]
	var pins []store.Pin
	var rosters []store.Roster
	var errs []error
	if directory, ok := s.(source.Directory); ok {
		for _, login := range access.Unpinned() {
			errs = append(errs, e.guard(func() error {
				id, err := directory.Resolve(ctx, login)
				if err == nil {
					pins = append(pins, store.Pin{Source: name, Login: login, ID: id})
				}
				if !source.IsPermanent(err) {
					return nil // it is pinned when its holder first speaks
				}
				return err
			}))
		}
	}
	for _, chat := range access.AllowChats {
		roster, ok := s.(source.Roster)
		if !ok {
			errs = append(errs, source.Permanent(fmt.Errorf("%s can't list a chat's members", name), "Name the people in its allow list."))
			break
		}
		if !again && slices.ContainsFunc(known, func(r store.Roster) bool { return r.Source == name && r.Chat == chat }) {
			continue
		}
		errs = append(errs, e.guard(func() error {
			members, err := roster.Members(ctx, chat)
			if err != nil {
				return err
			}
			r := store.Roster{Source: name, Chat: chat}
			for _, m := range members {
				r.Members = append(r.Members, m.ID)
			}
			rosters = append(rosters, r)
			return nil
		}))
	}
	if len(pins)+len(rosters) > 0 {
		errs = append(errs, e.update(ctx, func(x *tx) error {
			pinned := x.rules.policy.Sources[name].Pins
			x.change.Pins = slices.DeleteFunc(pins, func(p store.Pin) bool { return pinned[p.Login] != "" })
			x.change.Rosters = rosters
			x.apply(x.rules.given, x.rules.prompts, x.rules.policy)
			return nil
		}))
	}
	return errors.Join(errs...)
}

// pin binds a listed login that could not be resolved to the first account
// that is seen with it.
func (x *tx) pin(t source.Trigger) {
	if t.Actor.Login == "" || t.Actor.ID == "" || t.Actor.Kind == source.Ghost {
		return
	}
	login := strings.ToLower(t.Actor.Login)
	if a := x.rules.policy.Sources[t.Thread.Source]; a.Pins[login] == "" && a.Names(login) {
		x.change.Pins = append(x.change.Pins, store.Pin{Source: t.Thread.Source, Login: login, ID: t.Actor.ID})
		x.rules = x.e.newRules(x.rules.given, x.rules.prompts, merged(x.e.agenda.state, x.change))
	}
}

// lastPolicy returns the policy that was in force when the Store was last used.
func (x *tx) lastPolicy() policy.Policy {
	last, ok := only(read(x, x.e.cfg.Store.Versions, store.Page{Limit: 1}))
	var p policy.Policy
	if !ok || json.Unmarshal([]byte(last.Text), &p) != nil || last.Policy == x.rules.version {
		return x.rules.policy
	}
	for name, a := range p.Sources {
		a.Pins = x.rules.policy.Sources[name].Pins
		for _, t := range x.e.agenda.tickets { // the stored lists are in lower case, and ids may not be
			id := t.Request().Mandate.Sender.ID
			for _, list := range [][]string{a.Allow, a.Bots} {
				if i := slices.Index(list, strings.ToLower(id)); i >= 0 {
					list[i] = id
				}
			}
		}
		p.Sources[name] = a
	}
	return p
}

// apply puts rules in force in place of old.
func (x *tx) apply(given policy.Policy, set prompts.Set, old policy.Policy) {
	e := x.e
	for _, pin := range e.agenda.state.Pins { // a login that leaves the lists is resolved afresh if it returns
		if a, ok := given.Sources[pin.Source]; ok && pin.ID != "" && !a.Names(pin.Login) {
			x.change.Pins = append(x.change.Pins, store.Pin{Source: pin.Source, Login: pin.Login})
		}
	}
	x.rules = e.newRules(given, set, merged(e.agenda.state, x.change))
	last, _ := only(read(x, e.cfg.Store.Versions, store.Page{Limit: 1}))
	if last.Policy == x.rules.version && last.Prompts == set {
		return
	}
	x.change.Versions = []store.Version{{Time: x.now, Policy: x.rules.version, Text: x.rules.policy.Canonical(), Prompts: set}}
	x.onCommit(func() {
		for j := range e.jobs {
			if j.kind == evaluating {
				e.interrupt(j)
			}
		}
	})
	for _, t := range e.agenda.live() {
		m := t.Request().Mandate
		news := policyNews(m, old, x.rules.policy)
		if last.Policy != "" && last.Prompts.WorkerPrompt() != set.WorkerPrompt() && t.Turns() > 0 {
			news = append(news, "The team's instructions changed. From your next turn on, your prompt has the new ones.")
		}
		if len(news) > 0 {
			revoked := old.Revalidate(m) == nil && x.rules.policy.Revalidate(m) != nil
			x.inform(x.ticket(t.ID()), life.RulesChanged{News: strings.Join(news, " "), Revoked: revoked})
		}
	}
}

// policyNews says what a change of policy means for the holder of a Mandate.
func policyNews(m policy.Mandate, old, now policy.Policy) (news []string) {
	switch was, is := old.Revalidate(m), now.Revalidate(m); {
	case was == nil && is != nil:
		news = append(news, fmt.Sprintf("The policy changed, and this ticket's Mandate no longer validates: %v. Its pushes are held for the operator.", is))
	case was != nil && is == nil:
		news = append(news, "The policy changed, and this ticket's Mandate validates again.")
	}
	instruction := func(p policy.Policy, name string) string {
		r, _ := only(slices.DeleteFunc(p.Enabled(), func(r policy.Rule) bool { return r.Name != name }))
		return r.Instruction
	}
	for _, r := range m.Rules {
		switch text := instruction(now, r.Name); text {
		case instruction(old, r.Name):
		case "":
			news = append(news, fmt.Sprintf("The team rule %s was switched off.", r.Name))
		default:
			news = append(news, fmt.Sprintf("The team rule %s now reads: %s (This does not widen the Mandate.)", r.Name, text))
		}
	}
	return news
}
