package eval_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

func team(mode policy.Mode) policy.Policy {
	return policy.Policy{
		Mode:  mode,
		Rules: []policy.Rule{{Name: "flaky", Instruction: "Fix flaky tests."}, {Name: "off", Instruction: "Never.", Disabled: true}},
		Sources: map[string]policy.Access{"desk": {
			Allow: []string{"listed"}, Bots: []string{"bot"},
			Admission: map[string]policy.Row{"open": {UnlistedAddressed: policy.Explicit}},
		}},
	}
}

func message(who string, addressed bool) source.Trigger {
	return source.Trigger{ID: who, Actor: source.Actor{ID: who}, Addressed: addressed, Text: "fix the parser", Thread: source.Thread{Source: "desk", ID: "1", Repository: "acme/kiln"}}
}

func TestCheckHoldsAnyAssessment(t *testing.T) {
	asked, remark, bot := message("listed", true), message("listed", false), message("bot", true)
	stranger := message("stranger", true)
	stranger.Scope = "open"
	accept := func(rules ...string) eval.Assessment {
		a := eval.Assessment{Decision: eval.Accept, Rules: map[string]bool{}}
		for _, r := range rules {
			a.Rules[r] = true
		}
		return a
	}
	tests := []struct {
		name      string
		mode      policy.Mode
		triggers  []source.Trigger
		a         eval.Assessment
		want      eval.Outcome
		overruled bool
	}{
		{"explicit work in mode off", policy.Off, []source.Trigger{asked}, accept(), eval.Accept, false},
		{"inferred with a rule", policy.Auto, []source.Trigger{remark}, accept("flaky"), eval.Accept, false},
		{"inferred with no rule", policy.Auto, []source.Trigger{remark}, accept(), eval.Ignore, true},
		{"a disabled or invented rule", policy.Auto, []source.Trigger{remark}, accept("off", "mine"), eval.Ignore, true},
		{"no borrowed strength", policy.Auto, []source.Trigger{remark, asked}, accept(), eval.Ignore, true},
		{"observe accepts nothing", policy.Observe, []source.Trigger{remark}, accept("flaky"), eval.Ignore, false},
		{"observe attaches nothing", policy.Observe, []source.Trigger{remark}, eval.Assessment{Decision: eval.Attach, Ticket: "t1"}, eval.Ignore, true},
		{"observe stops nothing", policy.Observe, []source.Trigger{remark}, eval.Assessment{Decision: eval.Stop, Ticket: "t1"}, eval.Ignore, true},
		{"attach", policy.Observe, []source.Trigger{asked}, eval.Assessment{Decision: eval.Attach, Ticket: "t1"}, eval.Attach, false},
		{"attach to an unseen ticket", policy.Auto, []source.Trigger{asked}, eval.Assessment{Decision: eval.Attach, Ticket: "t2"}, eval.Ignore, true},
		{"stop", policy.Off, []source.Trigger{asked}, eval.Assessment{Decision: eval.Stop, Ticket: "t1"}, eval.Stop, false},
		{"stop an unseen ticket", policy.Auto, []source.Trigger{asked}, eval.Assessment{Decision: eval.Stop, Ticket: "t2"}, eval.Ignore, true},
		{"a bot's stop", policy.Auto, []source.Trigger{bot}, eval.Assessment{Decision: eval.Stop, Ticket: "t1"}, eval.Ignore, true},
		{"an admitted stranger's stop", policy.Auto, []source.Trigger{stranger}, eval.Assessment{Decision: eval.Stop, Ticket: "t1"}, eval.Ignore, true},
		{"another repository", policy.Auto, []source.Trigger{asked}, eval.Assessment{Decision: eval.Accept, Parts: []eval.Part{{Repository: "acme/vault"}}}, eval.Ignore, true},
	}
	for _, tt := range tests {
		d := eval.Check(team(tt.mode), eval.Candidate{Triggers: tt.triggers, Tickets: []eval.Summary{{ID: "t1"}}}, tt.a)
		if d.Outcome != tt.want || d.Overruled != tt.overruled || (d.Mandate != nil) != (d.Outcome == eval.Accept) || d.Reason == "" {
			t.Errorf("%s: got %+v", tt.name, d)
		}
	}
}

func TestCheckBoundsPartsAndNote(t *testing.T) {
	c := eval.Candidate{Triggers: []source.Trigger{message("listed", true)}}
	a := eval.Assessment{Decision: eval.Accept, Title: "All\nof it", Repository: "ACME/Kiln", Note: strings.Repeat("word;", 50)}
	for i := range eval.MaxParts {
		a.Parts = append(a.Parts, eval.Part{Title: fmt.Sprint("part ", i)})
	}
	d := eval.Check(team(policy.Observe), c, a)
	if len(d.Parts) != eval.MaxParts || d.Parts[0].Repository != "acme/kiln" || eval.Words(d.Note) != eval.MaxNoteWords || d.Mandate.Request != "fix the parser" {
		t.Errorf("got %+v", d)
	}
	a.Parts = append(a.Parts, eval.Part{Title: "one too many"})
	if d := eval.Check(team(policy.Observe), c, a); len(d.Parts) != 1 || d.Parts[0].Title != "All of it" {
		t.Errorf("six parts became %+v", d.Parts)
	}
}

func TestStopOnlyCanOnlyStop(t *testing.T) {
	c := eval.Candidate{Triggers: []source.Trigger{message("listed", false)}, StopOnly: true, Tickets: []eval.Summary{{ID: "t1", Here: true}}}
	if d := eval.Check(team(policy.Off), c, eval.Assessment{Decision: eval.Accept, Reply: "hello"}); d.Outcome != eval.Ignore || d.Reply != "" {
		t.Errorf("got %+v", d)
	}
	if d := eval.Check(team(policy.Off), c, eval.Assessment{Decision: eval.Stop}); d.Outcome != eval.Stop || d.Tickets[0] != "t1" {
		t.Errorf("got %+v", d)
	}
}

func TestDecide(t *testing.T) {
	calls := 0
	answer := func(a eval.Assessment, err error) eval.Evaluator {
		return eval.EvaluatorFunc(func(context.Context, eval.Candidate) (eval.Assessment, error) { calls++; return a, err })
	}
	decide := func(who string, e eval.Evaluator) (eval.Decision, error) {
		return eval.Decide(t.Context(), team(policy.Auto), e, eval.Candidate{Triggers: []source.Trigger{message(who, true)}})
	}
	if d, err := decide("stranger", answer(eval.Assessment{Decision: eval.Accept}, nil)); err != nil || !d.Gated || calls != 0 {
		t.Errorf("a stranger got %+v, %v after %d calls", d, err, calls)
	}
	for _, e := range []eval.Evaluator{answer(eval.Assessment{Decision: eval.Accept}, errors.New("down")), answer(eval.Assessment{Decision: "merge"}, nil)} {
		if d, err := decide("listed", e); err == nil || d.Outcome != eval.Unavailable {
			t.Errorf("a failure gave %+v, %v", d, err)
		}
	}
}

func TestWords(t *testing.T) {
	for text, want := range map[string]int{
		"": 0, "It's fixed.": 2, "one;two,three/four-five": 5, "- a\n* b\n1. c\n2) d": 4, "修复了问题": 3, "修复parser的问题": 4,
		"see https://example.com/a/b?c=d#e now": 3, "见https://example.com/a，然后合并": 4, "a_b_c": 3, "naïve café": 2, "https://e.com/x;one;two": 3,
	} {
		if got := eval.Words(text); got != want {
			t.Errorf("Words(%q) = %d, want %d", text, got, want)
		}
	}
}

func FuzzWords(f *testing.F) {
	f.Add("It's fixed; see https://example.com/pull/1 好的\n1. merge", 3)
	f.Fuzz(func(t *testing.T, s string, n int) {
		n = n & 0x3f
		cut := eval.CutWords(s, n)
		if !strings.HasPrefix(s, cut) || eval.Words(cut) > n || eval.Words(s) <= n && cut != s {
			t.Errorf("CutWords(%q, %d) = %q, of %d words", s, n, cut, eval.Words(cut))
		}
	})
}

// One call runs the gate, the assessment and the check, with no engine.
func ExampleDecide() {
	p := policy.Policy{Sources: map[string]policy.Access{"desk": {Allow: []string{"u1"}}}}
	router := eval.EvaluatorFunc(func(context.Context, eval.Candidate) (eval.Assessment, error) {
		return eval.Assessment{Decision: eval.Accept, Title: "Fix the export"}, nil
	})
	request := source.Trigger{ID: "1", Actor: source.Actor{ID: "u1"}, Thread: source.Thread{Source: "desk", ID: "42"}, Addressed: true, Text: "The export drops the last row."}

	d, err := eval.Decide(context.Background(), p, router, eval.Candidate{Triggers: []source.Trigger{request}})
	if err != nil {
		panic(err)
	}
	fmt.Println(d.Outcome, d.Mandate.Strength, d.Mandate.Request)
	// Output: accept explicit The export drops the last row.
}
