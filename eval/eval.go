// Package eval decides whether a message is work. The gate says who may ask,
// an [Evaluator] gives one [Assessment], and [Check] holds that answer against
// the policy to reach a [Decision]. [Decide] runs all three in one call, with
// no engine, store or cgo.
package eval

import (
	"context"
	"errors"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
)

// ErrOutage marks a failure of the model's provider that has nothing to do with
// one request: it is down, limits the rate, refuses the key or the model's name,
// or the account is empty. An Executor's error that wraps it holds the ticket
// until the provider is back, and never fails it.
var ErrOutage = errors.New("the model is unavailable")

// Evaluator assesses one Candidate. It routes and does nothing else. It must
// be safe for concurrent use, and it makes one attempt: the caller retries.
type Evaluator interface {
	// Assess may return an Assessment's Usage along with an error.
	Assess(ctx context.Context, c Candidate) (Assessment, error)
}

// EvaluatorFunc adapts a function to [Evaluator].
type EvaluatorFunc func(ctx context.Context, c Candidate) (Assessment, error)

// Assess calls f.
func (f EvaluatorFunc) Assess(ctx context.Context, c Candidate) (Assessment, error) { return f(ctx, c) }

// Summary is what the router sees of a ticket.
type Summary struct {
	ID         string `json:"id"`
	Title      string `json:"title"`
	Repository string `json:"repository,omitempty"`
	// Stage is the ticket's stage in words, such as "working".
	Stage string `json:"stage,omitempty"`
	// Link is the ticket's pull request, once it has been announced.
	Link string `json:"link,omitempty"`
	// Here reports that the ticket belongs to the Candidate's own Thread.
	Here bool `json:"here,omitempty"`
}

// Candidate is everything that an Evaluator may see.
type Candidate struct {
	// Triggers is one explicit Trigger, or a Thread's waiting inferred ones.
	Triggers []source.Trigger `json:"triggers"`
	// Strength is what the gate allowed. Decide fills it in.
	Strength policy.Strength `json:"strength,omitempty"`
	// Rules are the enabled rules. Decide fills them in.
	Rules []policy.Rule `json:"rules,omitempty"`
	// History is a bounded window of the Thread, without the Triggers.
	History []source.Post `json:"history,omitempty"`
	// Offer is the agent's message that the last Trigger replies to, if that is known.
	Offer string `json:"offer,omitempty"`
	// Tickets are the open tickets that the asker may see.
	Tickets []Summary `json:"tickets,omitempty"`
	// Ended are those that ended lately. An Assessment that names one accepts new
	// work, whose worker is pointed to it.
	Ended []Summary `json:"ended,omitempty"`
	// Repositories are those that the work may go to. The Thread's own is
	// always allowed, and is the default.
	Repositories []string `json:"repositories,omitempty"`
	// StopOnly marks a listed person's follow-up that a worker already has.
	// The only question is whether it calls the work off.
	StopOnly bool `json:"stop_only,omitempty"`
	// Refused says why the last Assessment's Reply could not be sent.
	Refused string `json:"refused,omitempty"`
	// Prompts are the team's prompts. The zero value is the built-in ones.
	Prompts prompts.Set `json:"-"`
}

// Last returns the Candidate's newest Trigger.
func (c Candidate) Last() source.Trigger { return c.Triggers[len(c.Triggers)-1] }

// Outcome is the kind of an Assessment or a Decision.
type Outcome string

// The outcomes. Only the host decides Unavailable.
const (
	Accept      Outcome = "accept"
	Attach      Outcome = "attach"
	Stop        Outcome = "stop"
	Ignore      Outcome = "ignore"
	Unavailable Outcome = "unavailable"
)

// Part is one independent piece of a request, which becomes one ticket.
type Part struct {
	Title      string `json:"title"`
	Repository string `json:"repository,omitempty"`
}

// Assessment is a model's proposal. Its JSON form is stable: teams script
// models and write prompts against it.
type Assessment struct {
	Decision   Outcome `json:"decision"`
	Title      string  `json:"title,omitempty"`
	Ticket     string  `json:"ticket,omitempty"`
	Repository string  `json:"repository,omitempty"`
	Parts      []Part  `json:"parts,omitempty"`
	// Note is a hint for the worker, never a requirement.
	Note string `json:"note,omitempty"`
	// Reply answers a direct question, or says why a request is declined.
	Reply string `json:"reply,omitempty"`
	// Rules says, by name, which of the Candidate's rules match.
	Rules  map[string]bool `json:"rules,omitempty"`
	Reason string          `json:"reason,omitempty"`
	// Usage is what the assessment cost. It is no part of the model's answer.
	Usage Usage `json:"-"`
}

// Usage counts a model's tokens. Where a provider reports none, adapters
// estimate: unmeasured use is not zero.
type Usage struct {
	Input  int64 `json:"input,omitempty"`
	Output int64 `json:"output,omitempty"`
	// Cached is the part of Input that the provider served from its cache.
	Cached int64 `json:"cached,omitempty"`
	// USD is what the tokens cost, in dollars.
	USD float64 `json:"usd,omitempty"`
	// Estimated reports that some of the count was not measured.
	Estimated bool `json:"estimated,omitempty"`
}

// Total returns all tokens read and written.
func (u Usage) Total() int64 { return u.Input + u.Output }

// Add returns the sum of two counts.
func (u Usage) Add(v Usage) Usage {
	return Usage{
		Input:     u.Input + v.Input,
		Output:    u.Output + v.Output,
		Cached:    u.Cached + v.Cached,
		USD:       u.USD + v.USD,
		Estimated: u.Estimated || v.Estimated,
	}
}
