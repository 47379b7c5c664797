package evaltest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
)

// DefaultParallel is how many cases [Suite.Run] runs at once.
const DefaultParallel = 8

// Suite runs cases under one policy and one set of prompts.
type Suite struct {
	Policy    policy.Policy
	Prompts   prompts.Set
	Evaluator eval.Evaluator
	// Writer plays the worker in message cases. Package deliver/rehearse has one.
	Writer Writer
	// Repeat is how often each case runs, to measure flakiness. Zero is once.
	Repeat int
	// Parallel defaults to DefaultParallel.
	Parallel int
	// Progress, if set, is called after each run of a case, one call at a time.
	Progress func()
}

// Writer says what a worker would report in a Situation.
type Writer interface {
	// Write returns as much of Said as it has, also with an error.
	Write(ctx context.Context, s Situation) (Said, error)
}

// Situation is a worker's, at the moment when it is about to report.
type Situation struct {
	Prompts prompts.Set
	Mandate policy.Mandate
	History []source.Post
	// Facts say where the work stands, and Commits that there are commits.
	Facts   string
	Commits bool
}

// Said is a worker's report.
type Said struct {
	Status, Message string
	// Refusal is why the host would not send the Message, if it wouldn't.
	Refusal string
	// Prompt and Reply are what the model was asked and what it answered.
	Prompt, Reply string
	Usage         eval.Usage
}

// Run runs the cases. A case that fails is in the Report; the error is for
// cases that can't be run at all, or for ctx.
func (s Suite) Run(ctx context.Context, cases []Case) (Report, error) {
	if err := s.check(cases); err != nil {
		return Report{}, err
	}
	report := Report{Results: make([]Result, len(cases))}
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(max(cmp.Or(s.Parallel, DefaultParallel), 1))
	for i, c := range cases {
		report.Results[i] = Result{Name: c.Name, Want: c.Expect.Decision, Runs: make([]Run, max(s.Repeat, 1))}
		for n := range report.Results[i].Runs {
			group.Go(func() error {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				report.Results[i].Runs[n] = s.once(ctx, c, n)
				if s.Progress != nil {
					mu.Lock()
					defer mu.Unlock()
					s.Progress()
				}
				return nil
			})
		}
	}
	return report, cmp.Or(group.Wait(), ctx.Err())
}

// Test runs each case as a subtest. A failure shows the prompt, the reply and
// the reason. Of the cases that are stale for one cause, only the first says it.
func (s Suite) Test(t *testing.T, cases []Case) {
	t.Helper()
	if err := s.check(cases); err != nil {
		t.Fatal(err)
	}
	var said sync.Map
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			report, err := s.Run(t.Context(), []Case{c})
			if err != nil {
				t.Fatal(err)
			}
			r := report.Results[0]
			_, again := said.LoadOrStore(r.Stale(), true)
			switch {
			case r.Passed():
			case r.Stale() == "":
				t.Error(r.Explain())
			case again:
				t.Fail()
			default:
				t.Error(r.Stale())
			}
		})
	}
}

func (s Suite) check(cases []Case) error {
	errs := []error{s.Policy.Validate()}
	if len(cases) == 0 {
		errs = append(errs, errors.New("there is no case to run"))
	}
	seen := map[string]bool{}
	for _, c := range cases {
		err := c.Validate()
		switch {
		case seen[c.Name]:
			err = errors.New("another case has this name")
		case c.Situation != "" && s.Writer == nil:
			err = errors.New("it is a message case, and Suite.Writer is nil")
		case c.Situation == "" && s.Evaluator == nil:
			err = errors.New("Suite.Evaluator is nil")
		}
		if seen[c.Name] = true; err != nil {
			errs = append(errs, fmt.Errorf("case %q: %w", c.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (s Suite) once(ctx context.Context, c Case, n int) Run {
	ctx = context.WithValue(ctx, runKey{}, runID{c.Name, n, s.Prompts})
	candidate, p := c.Stage(s.Policy)
	candidate.Prompts = s.Prompts
	if c.Situation != "" {
		return s.write(ctx, c, candidate)
	}
	var run Run
	evaluator := eval.EvaluatorFunc(func(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
		if c.Last().IsStop() { // the host obeys this one without a model
			return eval.Assessment{Decision: eval.Stop, Reason: "the whole message is a stop"}, nil
		}
		a, err := s.Evaluator.Assess(ctx, c)
		run.Stale = staleness(err)
		reply, _ := json.Marshal(a) // plain values always encode
		run.Prompt, run.Reply = Show(llm.Render(c)), string(reply)
		if bad, ok := errors.AsType[*llm.ReplyError](err); ok {
			run.Reply = bad.Reply
		} else if err != nil {
			run.Reply = ""
		}
		return a, err
	})
	d, _ := eval.Decide(ctx, p, evaluator, candidate) // a failure is the Decision's Outcome and Reason
	run.Got, run.Reason, run.Usage = outcomeOf(d), d.Reason, d.Usage
	run.Faults = c.Expect.decided(d)
	return run
}

func (s Suite) write(ctx context.Context, c Case, candidate eval.Candidate) Run {
	t := candidate.Last()
	said, err := s.Writer.Write(ctx, Situation{
		Prompts: s.Prompts, History: candidate.History, Facts: c.Situation, Commits: c.Commits,
		Mandate: policy.Mandate{Request: t.Body(), Strength: policy.Explicit, Sender: t.Actor, Thread: t.Thread},
	})
	run := Run{Prompt: said.Prompt, Reply: said.Reply, Usage: said.Usage, Stale: staleness(err)}
	if err != nil {
		run.Got, run.Reason, run.Faults = eval.Unavailable, source.Explain(err), []string{"there was no report"}
		return run
	}
	if run.Faults = c.Expect.worded(said.Message); said.Status != c.Expect.Status {
		run.Faults = append(run.Faults, fmt.Sprintf("the status is %s, want %s", said.Status, c.Expect.Status))
	}
	if said.Refusal != "" {
		run.Faults = append(run.Faults, "the host would refuse the message: "+said.Refusal)
	}
	return run
}

// decided lists the ways in which a Decision falls short.
func (e Expect) decided(d eval.Decision) (faults []string) {
	fault := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	switch got := outcomeOf(d); {
	case got == Refused && e.Decision != Refused:
		return []string{"the gate refused it, so no model was asked; want " + string(e.Decision)}
	case got != e.Decision:
		return []string{fmt.Sprintf("the decision is %s, want %s", got, e.Decision)}
	}
	if e.Rules != nil && !slices.Equal(slices.Sorted(slices.Values(e.Rules)), slices.Sorted(slices.Values(d.Rules))) {
		fault("the matching rules are %q, want %q", d.Rules, e.Rules)
	}
	if e.Ticket != "" && !slices.Contains(d.Tickets, e.Ticket) {
		fault("it names the tickets %q, want %s", d.Tickets, e.Ticket)
	}
	if e.Parts != 0 && len(d.Parts) != e.Parts {
		fault("it has %d parts, want %d", len(d.Parts), e.Parts)
	}
	if e.Repository != "" && !slices.ContainsFunc(d.Parts, func(p eval.Part) bool { return strings.EqualFold(p.Repository, e.Repository) }) {
		fault("no part goes to %s", e.Repository)
	}
	if e.Reply != nil && *e.Reply != (d.Reply != "") {
		fault("whether it replies is %v, want %v", !*e.Reply, *e.Reply)
	}
	return append(faults, e.worded(d.Reply)...)
}

// worded lists the ways in which a message falls short.
func (e Expect) worded(message string) (faults []string) {
	has := func(s string) bool { return strings.Contains(strings.ToLower(message), strings.ToLower(s)) }
	if n := eval.Words(message); e.MaxWords > 0 && n > e.MaxWords {
		faults = append(faults, fmt.Sprintf("the message has %d words, want at most %d", n, e.MaxWords))
	}
	for _, s := range e.Contains {
		if !has(s) {
			faults = append(faults, fmt.Sprintf("the message lacks %q", s))
		}
	}
	for _, s := range e.Omits {
		if has(s) {
			faults = append(faults, fmt.Sprintf("the message holds %q", s))
		}
	}
	if chinese := strings.ContainsFunc(message, func(r rune) bool { return unicode.Is(unicode.Han, r) }); e.Chinese != nil && chinese != *e.Chinese {
		faults = append(faults, fmt.Sprintf("whether the message is in Chinese is %v, want %v", chinese, *e.Chinese))
	}
	return faults
}

// Show renders a request for a person to read.
func Show(r llm.Request) string {
	var parts []string
	for _, m := range r.Messages {
		parts = append(parts, "["+string(m.Role)+"]\n"+m.Content)
	}
	return strings.Join(parts, "\n\n")
}
