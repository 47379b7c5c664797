// Package evaltest tests prompts. A [Case] is a thread and what should become
// of its newest message. A [Suite] runs cases against any Evaluator with a
// team's real policy and prompts, under go test or from a program, and a
// [Recording] replays a live model's replies offline.
package evaltest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

// Stand-ins for [Post.From], which let a Case run under any team's lists.
const (
	Listed   = "listed"   // a person on the allow list
	Stranger = "stranger" // a person who isn't
	Bot      = "bot"      // a listed bot
	CI       = "ci"       // the default branch's checks
	Agent    = "agent"    // the agent itself
)

// Refused is the outcome of a Case that the gate did not admit. It is not
// [eval.Ignore]: no model was asked.
const Refused eval.Outcome = "refused"

// Case is one situation, and what should come of it.
type Case struct {
	// Name is unique in its Suite.
	Name string `yaml:"name"`
	// Agent is the name whose mention addresses the agent. The default is "agent".
	Agent string `yaml:"agent,omitempty"`
	// Source and Scope choose the lists and the row of the admission table. The
	// defaults are "github" and "comments".
	Source string `yaml:"source,omitempty"`
	Scope  string `yaml:"scope,omitempty"`
	// Chat puts the thread in a chat, where messages must be short.
	Chat bool `yaml:"chat,omitempty"`
	// Repository is the thread's own, and Repositories are others that it may use.
	Repository   string   `yaml:"repository,omitempty"`
	Repositories []string `yaml:"repositories,omitempty"`
	// Thread is the conversation. Its last post is the one to decide.
	Thread  []Post   `yaml:"thread"`
	Tickets []Ticket `yaml:"tickets,omitempty"`
	// Followup makes the message one that a worker already has, so that it is
	// assessed for a stop alone.
	Followup bool `yaml:"followup,omitempty"`
	// Offer is the agent's message that the last post replies to, which then needs
	// no mention.
	Offer string `yaml:"offer,omitempty"`
	// Rules, if there are any, stand in for the team's rules and mode.
	Rules []Rule `yaml:"rules,omitempty"`

	// Situation makes this a message case. It tells a worker where its work on
	// the last post's request stands, and Expect is about what the worker says.
	Situation string `yaml:"situation,omitempty"`
	// Commits says that the worker has commits, so that its result announces a
	// pull request.
	Commits bool `yaml:"commits,omitempty"`

	Expect Expect `yaml:"expect"`
}

// Post is one message of a Case's thread.
type Post struct {
	// From is a login or id that the policy is asked about, or one of the
	// stand-ins. The default is [Listed].
	From string `yaml:"from,omitempty"`
	// Kind is the sender's, for a From that is no stand-in. The default is a person.
	Kind source.ActorKind `yaml:"kind,omitempty"`
	// Event defaults to a message.
	Event source.Kind `yaml:"event,omitempty"`
	Text  string      `yaml:"text"`
	// Addressed defaults to whether Text mentions the agent.
	Addressed *bool `yaml:"addressed,omitempty"`
	// New makes an earlier post part of the candidate too.
	New bool `yaml:"new,omitempty"`
}

// Ticket is an open ticket that the router is shown. See [eval.Summary].
type Ticket struct {
	ID         string `yaml:"id"`
	Title      string `yaml:"title"`
	Repository string `yaml:"repository,omitempty"`
	Stage      string `yaml:"stage,omitempty"`
	Link       string `yaml:"link,omitempty"`
	Here       bool   `yaml:"here,omitempty"`
}

// Rule is a team rule that a Case brings along.
type Rule struct {
	Name        string `yaml:"name"`
	Instruction string `yaml:"instruction"`
}

// Expect is what must be true. Fields that are left out are not checked.
type Expect struct {
	// Decision is the host's, after its check. "Would accept" counts as accept.
	Decision eval.Outcome `yaml:"decision,omitempty"`
	// Rules are exactly those that match.
	Rules []string `yaml:"rules,omitempty"`
	// Ticket is the one attached to or stopped.
	Ticket     string `yaml:"ticket,omitempty"`
	Repository string `yaml:"repository,omitempty"`
	// Parts is how many tickets are opened.
	Parts int `yaml:"parts,omitempty"`
	// Reply says whether the router answers.
	Reply *bool `yaml:"reply,omitempty"`

	// Status is a message case's: the status of the worker's report.
	Status string `yaml:"status,omitempty"`

	// The rest are about the worker's message or the router's reply. Contains
	// and Omits disregard case. Chinese says whether it is written in Chinese.
	MaxWords int      `yaml:"max_words,omitempty"`
	Contains []string `yaml:"contains,omitempty"`
	Omits    []string `yaml:"omits,omitempty"`
	Chinese  *bool    `yaml:"chinese,omitempty"`
}

// Validate reports a Case that can't be run, or that would check nothing.
func (c Case) Validate() error {
	e := c.Expect
	oneOf := func(key, v string, allowed ...string) error {
		if slices.Contains(allowed, v) {
			return nil
		}
		return fmt.Errorf("%s is %q; use one of %q", key, v, slices.DeleteFunc(allowed, func(s string) bool { return s == "" }))
	}
	for _, p := range c.Thread {
		if err := errors.Join(oneOf("a post's kind", string(p.Kind), "", "person", "bot", "ci", "ghost", "agent"),
			oneOf("a post's event", string(p.Event), "", "message", "opened", "edited", "assigned", "reviewed", "failure")); err != nil {
			return err
		}
	}
	switch {
	case c.Name == "":
		return errors.New("it has no name")
	case len(c.Thread) == 0:
		return errors.New("its thread has no post")
	case c.Situation != "" && e.Decision != "":
		return errors.New("with a situation, expect a status, not a decision")
	case c.Situation != "":
		return oneOf("expect.status", e.Status, "ready", "question", "blocked", "failed", "dropped", "waiting", "progress")
	case e.Status != "":
		return errors.New("expect.status needs a situation")
	case e.Ticket != "" && !slices.ContainsFunc(c.Tickets, func(t Ticket) bool { return t.ID == e.Ticket }):
		return fmt.Errorf("expect.ticket is %q, which is not among its tickets", e.Ticket)
	}
	return oneOf("expect.decision", string(e.Decision), "accept", "attach", "stop", "ignore", "refused")
}

// Stage returns the Candidate that the Case describes, and the policy to decide
// it under: team, with the stand-ins on its lists, and with observe mode as
// auto, so that the Decision is what would be done. It uses no clock.
func (c Case) Stage(team policy.Policy) (eval.Candidate, policy.Policy) {
	thread := source.Thread{Source: cmp.Or(c.Source, "github"), ID: "case", Repository: c.Repository}
	if c.Chat {
		thread.Chat = "chat"
	}
	p := team
	if len(c.Rules) > 0 {
		p.Mode, p.Rules = policy.Auto, nil
	}
	for _, r := range c.Rules {
		p.Rules = append(p.Rules, policy.Rule{Name: r.Name, Instruction: r.Instruction})
	}
	if p.EffectiveMode() == policy.Observe {
		p.Mode = policy.Auto
	}
	access := team.Sources[thread.Source]
	access.Allow, access.Bots, access.Pins = append(slices.Clone(access.Allow), teammate), append(slices.Clone(access.Bots), Bot), nil
	p.Sources = map[string]policy.Access{}
	maps.Copy(p.Sources, team.Sources)
	p.Sources[thread.Source] = access

	mention := regexp.MustCompile(`(?im)(?:^|[^\w])@` + regexp.QuoteMeta(cmp.Or(c.Agent, Agent)) + `(?:$|[^\w/-])|^/superagent\b`)
	candidate := eval.Candidate{Repositories: c.Repositories, StopOnly: c.Followup, Offer: c.Offer}
	for i, post := range c.Thread {
		t := source.Trigger{
			ID: strconv.Itoa(i + 1), Kind: post.Event, Actor: post.actor(), Thread: thread, Scope: cmp.Or(c.Scope, source.ScopeComments),
			Text: post.Text, Addressed: *cmp.Or(post.Addressed, new(c.Offer != "" || mention.MatchString(post.Text))),
		}.Normalized(nil)
		if post.New || i == len(c.Thread)-1 {
			candidate.Triggers = append(candidate.Triggers, t)
		} else {
			candidate.History = append(candidate.History, t.Post())
		}
	}
	for _, t := range c.Tickets {
		candidate.Tickets = append(candidate.Tickets, eval.Summary(t))
	}
	return candidate, p
}

// teammate is how the Listed stand-in is named to a model.
const teammate = "teammate"

func (p Post) actor() source.Actor {
	name, kind := p.From, p.Kind
	switch p.From {
	case "", Listed:
		name = teammate
	case Bot, CI, Agent:
		kind = source.ActorKind(p.From)
	}
	return source.Actor{ID: name, Login: name, Kind: kind}
}

// CaseOf turns a recorded evaluation into a Case that expects the same
// Decision. With wrong, it expects the opposite: ignore in place of an accept,
// an attach or a stop, and accept in place of an ignore.
func CaseOf(name string, c eval.Candidate, d eval.Decision, wrong bool) Case {
	last := c.Last()
	out := Case{
		Name: name, Source: last.Thread.Source, Scope: last.Scope, Chat: last.Thread.Chat != "",
		Repository: last.Thread.Repository, Followup: c.StopOnly, Offer: c.Offer,
		Repositories: slices.DeleteFunc(slices.Clone(c.Repositories), func(r string) bool { return r == last.Thread.Repository }),
	}
	post := func(who source.Actor, text string) Post {
		p := Post{From: cmp.Or(who.Login, who.ID, Stranger), Text: text}
		if who.Kind != source.Person {
			p.Kind = who.Kind
		}
		return p
	}
	for _, p := range c.History {
		out.Thread = append(out.Thread, post(p.Actor, p.Text))
	}
	for i, t := range c.Triggers {
		p := post(t.Actor, t.Body())
		if p.Addressed, p.New = new(t.Addressed), i < len(c.Triggers)-1; t.Kind != source.Message {
			p.Event = t.Kind
		}
		if t.Actor.Login == "" && t.Actor.Kind == source.Person && (c.StopOnly || t.Addressed && d.Strength == policy.Explicit) {
			p.From = Listed // they may be listed only as a chat's member, which a file doesn't show
		}
		out.Thread = append(out.Thread, p)
	}
	for _, t := range c.Tickets {
		out.Tickets = append(out.Tickets, Ticket(t))
	}
	switch got := outcomeOf(d); {
	case got == eval.Unavailable, wrong && got == eval.Ignore:
		out.Expect.Decision = eval.Accept
	case wrong:
		out.Expect.Decision = eval.Ignore
	case got == eval.Attach, got == eval.Stop:
		out.Expect.Decision = got
		if len(d.Tickets) > 0 {
			out.Expect.Ticket = d.Tickets[0]
		}
	default:
		if out.Expect.Decision = got; got == eval.Accept {
			out.Expect.Rules = d.Rules
		}
	}
	return out
}

func outcomeOf(d eval.Decision) eval.Outcome {
	switch {
	case d.Gated:
		return Refused
	case d.WouldAccept:
		return eval.Accept
	}
	return d.Outcome
}
