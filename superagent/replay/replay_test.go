package replay_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/replay"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// byName matches each rule whose name is in the message.
var byName = eval.EvaluatorFunc(func(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
	a := eval.Assessment{Decision: eval.Ignore, Rules: map[string]bool{}}
	for _, r := range c.Rules {
		if strings.Contains(c.Last().Text, r.Name) {
			a.Decision, a.Rules[r.Name] = eval.Accept, true
		}
	}
	return a, nil
})

func rule(name string) []policy.Rule { return []policy.Rule{{Name: name, Instruction: "Fix it."}} }

func TestReplayListsWhatChangesAndWritesNothing(t *testing.T) {
	idle := ticket.ExecutorFunc(func(context.Context, ticket.Assignment, ticket.Host) error { return nil })
	a := superagenttest.Start(t, superagent.Config{Evaluator: byName, Executor: idle, Policy: policy.Policy{Rules: rule("flaky")}})
	a.Decide(superagenttest.Remark("1", superagenttest.Asker, "a flaky test"))
	a.Decide(superagenttest.Remark("2", "stranger", "the docs are down"))
	a.Decide(superagenttest.Remark("2", superagenttest.Asker, "a typo"))
	a.Decide(superagenttest.Remark("3", superagenttest.Asker, "lunch"))

	candidate := a.Config.Policy
	candidate.Mode, candidate.Rules = policy.Auto, rule("typo")
	plan, err := replay.FromStore(t.Context(), a.Records(), candidate, prompts.Set{}, time.Time{})
	if err != nil || plan.Events != 4 || plan.Calls() != 3 {
		t.Fatalf("got %+v, %v", plan, err)
	}
	var calls atomic.Int32
	outcomes, err := plan.Run(t.Context(), eval.EvaluatorFunc(func(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
		calls.Add(1)
		return byName(ctx, c)
	}), replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, o := range outcomes {
		got = append(got, fmt.Sprint(o.Trigger.Text, " ", o.Accepted, o.Changed, len(o.Candidate.History)))
	}
	if want := "a flaky test false true 0|a typo true true 1|lunch false false 0"; strings.Join(got, "|") != want || calls.Load() != 3 {
		t.Errorf("got %q after %d calls", got, calls.Load())
	}
	if len(a.Tickets())+len(a.Chat.Messages(""))+len(a.Chat.Reactions("")) != 0 {
		t.Error("the replay had an effect")
	}
}

// archive is a Source with a past.
type archive struct{ source.Source }

func (archive) Name() string { return "desk" }

func (archive) Past(context.Context, time.Time) ([]source.Trigger, error) {
	return []source.Trigger{
		superagenttest.Remark("1", "u1", "There is a typo on the front page."),
		superagenttest.Remark("2", "u1", "Lunch?"),
		superagenttest.Remark("3", "stranger", "Another typo."),
	}, nil
}

func ExampleFromSources() {
	ctx := context.Background()
	p := policy.Policy{Rules: rule("typo"), Sources: map[string]policy.Access{"desk": {Allow: []string{"u1"}}}}
	plan, err := replay.FromSources(ctx, []source.Source{archive{}}, p, prompts.Set{}, time.Now().AddDate(0, 0, -7), nil)
	if err != nil {
		panic(err)
	}
	fmt.Println(plan.Events, "events,", plan.Calls(), "model calls")
	outcomes, err := plan.Run(ctx, byName, replay.Options{})
	if err != nil {
		panic(err)
	}
	for _, o := range outcomes {
		fmt.Println(o.Accepted, o.Trigger.Text)
	}
	// Output:
	// 3 events, 2 model calls
	// true There is a typo on the front page.
	// false Lunch?
}
