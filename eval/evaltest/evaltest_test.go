package evaltest_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

func always(decision eval.Outcome) eval.Evaluator {
	return eval.EvaluatorFunc(func(context.Context, eval.Candidate) (eval.Assessment, error) {
		return eval.Assessment{Decision: decision, Reason: "I always do", Usage: eval.Usage{Input: 10}}, nil
	})
}

func asks(name, from string, want eval.Outcome) evaltest.Case {
	return evaltest.Case{Name: name, Thread: []evaltest.Post{{From: from, Text: "@agent fix " + name}}, Expect: evaltest.Expect{Decision: want}}
}

func run(t *testing.T, s evaltest.Suite, cases ...evaltest.Case) evaltest.Report {
	t.Helper()
	report, err := s.Run(t.Context(), cases)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestTheGateNeverPassesAsTheModel(t *testing.T) {
	team := policy.Policy{Sources: map[string]policy.Access{"github": {Allow: []string{"Mira-K"}}}}
	results := run(t, evaltest.Suite{Policy: team, Evaluator: always(eval.Ignore)},
		asks("a", "mira-k", eval.Ignore), asks("b", "oskar9", evaltest.Refused), asks("c", "oskar9", eval.Ignore), asks("d", "mira-k", evaltest.Refused)).Results
	if !results[0].Passed() || !results[1].Passed() || !strings.Contains(results[2].Explain(), "the gate refused it") || results[3].Passed() {
		t.Errorf("got %+v", results)
	}
}

func TestAFailureShowsThePromptTheReplyAndTheReason(t *testing.T) {
	s := evaltest.Suite{Evaluator: always(eval.Ignore)}
	s.Prompts.Scope = "Kilns only."
	text := run(t, s, asks("the glaze", "", eval.Accept)).Results[0].Explain()
	for _, want := range []string{"the decision is ignore, want accept", "I always do", `"decision":"ignore"`, "Kilns only.", "> @agent fix the glaze"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestSummary(t *testing.T) {
	var calls atomic.Int32
	evaluator := eval.EvaluatorFunc(func(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
		switch text := c.Last().Text; {
		case strings.HasSuffix(text, "flaky") && calls.Add(1) == 1:
			return always(eval.Ignore).Assess(ctx, c)
		case strings.HasSuffix(text, "stopped"):
			return always(eval.Stop).Assess(ctx, c)
		case strings.HasSuffix(text, "down"):
			return eval.Assessment{}, os.ErrDeadlineExceeded
		}
		return always(eval.Accept).Assess(ctx, c)
	})
	stopped := asks("stopped", "", eval.Ignore)
	stopped.Tickets = []evaltest.Ticket{{ID: "t1", Here: true}}
	got := run(t, evaltest.Suite{Evaluator: evaluator, Repeat: 2},
		asks("right", "", eval.Accept), asks("flaky", "", eval.Accept), asks("wrong", "", eval.Ignore), asks("down", "", eval.Accept), stopped).Summary()
	want := evaltest.Summary{Passed: 1, Failed: 4, Flaky: 1, RightAccepts: 3, WrongAccepts: 2, MissedAccepts: 1, WrongStops: 2, Unavailable: 2, Usage: eval.Usage{Input: 80}}
	precision, _ := got.Precision()
	recall, _ := got.Recall()
	if diff := cmp.Diff(want, got); diff != "" || precision != 0.6 || recall != 0.75 {
		t.Errorf("precision %v, recall %v\n%s", precision, recall, diff)
	}
}

func TestRecordingReplaysOfflineUntilThePromptChanges(t *testing.T) {
	server, err := llmtest.Start(llmtest.Config{Script: llmtest.Always(llmtest.Accept("Fix it"))})
	if err != nil {
		t.Fatal(err)
	}
	client, err := llm.New(llm.Config{BaseURL: server.URL, Model: llmtest.ModelName})
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "replies.json")
	a, b, c := asks("a", "", eval.Accept), asks("b", "", eval.Accept), asks("c", "", eval.Accept)
	for _, one := range []evaltest.Case{a, b} { // recording one case keeps the other
		recording, err := evaltest.Record(path, client)
		if err != nil {
			t.Fatal(err)
		}
		run(t, evaltest.Suite{Evaluator: llm.NewEvaluator(recording)}, one)
		if err := recording.Save(); err != nil {
			t.Fatal(err)
		}
	}
	server.Close()

	replay, err := evaltest.Replay(path)
	if err != nil {
		t.Fatal(err)
	}
	s := evaltest.Suite{Evaluator: llm.NewEvaluator(replay)}
	s.Test(t, []evaltest.Case{a, b})
	changed, repeated := s, s
	changed.Prompts.Scope, repeated.Repeat = "Nothing.", 2
	for want, report := range map[string]evaltest.Report{"prompt has changed": run(t, changed, a), "never recorded": run(t, s, c), "fewer repeats": run(t, repeated, a)} {
		if text := report.Results[0].Explain(); !strings.Contains(text, want) {
			t.Errorf("want %q, got %.200s", want, text)
		}
	}
}

const sample = `agent: tern
cases:
  - name: a request
    thread:
      - from: stranger
        text: |
          It breaks.
          Every time.
      - text: "@tern fix this"
    expect: {decision: accept}
`

func TestFilesWorkAsPeopleSaveThem(t *testing.T) {
	want, err := evaltest.Parse([]byte(sample))
	if err != nil || len(want) != 1 || !run(t, evaltest.Suite{Evaluator: always(eval.Accept)}, want...).Results[0].Passed() {
		t.Fatalf("got %+v, %v", want, err)
	}
	for name, text := range map[string]string{
		"Windows":     "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"letter case": strings.NewReplacer("accept", "Accept", "stranger", "Stranger").Replace(sample),
		"documents":   "---\n# ours\n" + sample + "---\n",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "Cases.YML"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := evaltest.Load(dir); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: %v\n%s", name, err, cmp.Diff(want, got))
		}
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	for want, text := range map[string]string{
		`line 10: unknown field "expcet"`: strings.Replace(sample, "expect", "expcet", 1),
		"starts with @ in quotes":         strings.Replace(sample, `"@tern fix this"`, "@tern fix this", 1),
		`expect.decision is "yes"`:        strings.Replace(sample, "accept", `"yes"`, 1),
		`expect.decision is ""`:           strings.Replace(sample, "decision: accept", "parts: 1", 1),
		"nested too deeply":               "cases: " + strings.Repeat("[", 10_000),
		"not UTF-8":                       "cases: caf\xe9 x",
	} {
		if _, err := evaltest.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := evaltest.Load(t.TempDir()); err == nil {
		t.Error("an empty folder would pass")
	}
}

func TestARecordedDecisionBecomesACase(t *testing.T) {
	team := policy.Policy{Rules: []policy.Rule{{Name: "flaky", Instruction: "Fix flaky tests."}}, Sources: map[string]policy.Access{"github": {Allow: []string{"mira-k"}}}}
	evaluator := eval.EvaluatorFunc(func(context.Context, eval.Candidate) (eval.Assessment, error) {
		return eval.Assessment{Decision: eval.Accept, Rules: map[string]bool{"flaky": true}}, nil
	})
	for _, text := range []string{"TestX is flaky", "  indented\n\ttab: #1\n\n", "null", "@x: \"q\" \\n \u2028 测试 🎉", "- a\n---\n|"} {
		candidate := eval.Candidate{
			History:  []source.Post{{Actor: source.Actor{ID: "9", Login: "ci[bot]", Kind: source.Bot}, Text: "007"}},
			Triggers: []source.Trigger{source.Trigger{ID: "1", Actor: source.Actor{ID: "501", Login: "mira-k"}, Thread: source.Thread{Source: "github", ID: "x"}, Text: text}.Normalized(nil)},
		}
		d, err := eval.Decide(t.Context(), team, evaluator, candidate)
		if err != nil || !d.WouldAccept {
			t.Fatalf("got %+v, %v", d, err)
		}
		want := []evaltest.Case{evaltest.CaseOf("right", candidate, d, false), evaltest.CaseOf("wrong", candidate, d, true)}
		raw, err := evaltest.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		got, err := evaltest.Parse(raw)
		if err != nil || !cmp.Equal(got, want) {
			t.Fatalf("%v\n%s\n%s", err, cmp.Diff(want, got), raw)
		}
		if results := run(t, evaltest.Suite{Policy: team, Evaluator: evaluator}, got...).Results; !results[0].Passed() || results[1].Passed() {
			t.Errorf("got %+v", results)
		}
	}
}

// Each starter case must be one that a model can pass: the gate admits it, and
// the host's check lets the expected answer through.
func TestStarterCasesCanBePassed(t *testing.T) {
	cases, err := evaltest.Starter()
	if err != nil {
		t.Fatal(err)
	}
	routed := 0
	for _, c := range cases {
		if c.Situation != "" {
			continue
		}
		routed++
		e := c.Expect
		a := eval.Assessment{Decision: e.Decision, Ticket: e.Ticket, Repository: e.Repository, Rules: map[string]bool{}}
		for _, name := range e.Rules {
			a.Rules[name] = true
		}
		for i := range e.Parts {
			a.Parts = append(a.Parts, eval.Part{Title: fmt.Sprint(i)})
		}
		if e.Reply != nil && *e.Reply {
			a.Reply = "好 " + strings.Join(e.Contains, " ")
		}
		oracle := eval.EvaluatorFunc(func(context.Context, eval.Candidate) (eval.Assessment, error) { return a, nil })
		if r := run(t, evaltest.Suite{Policy: policy.Policy{Mode: policy.Off}, Evaluator: oracle}, c).Results[0]; !r.Passed() {
			t.Errorf("%s: %.200s", c.Name, r.Explain())
		}
	}
	if routed < 60 {
		t.Errorf("there are %d routing cases", routed)
	}
}

func ExampleSuite_Run() {
	suite := evaltest.Suite{Evaluator: always(eval.Accept)} // or llm.NewEvaluator(model)
	report, err := suite.Run(context.Background(), []evaltest.Case{
		{Name: "a request", Thread: []evaltest.Post{{Text: "@agent fix the export"}}, Expect: evaltest.Expect{Decision: eval.Accept}},
		{Name: "thanks", Thread: []evaltest.Post{{Text: "@agent thanks!"}}, Expect: evaltest.Expect{Decision: eval.Ignore}},
	})
	if err != nil {
		panic(err)
	}
	for _, r := range report.Results {
		fmt.Println(r.Name, r.Passed(), r.Runs[0].Faults)
	}
	// Output:
	// a request true []
	// thanks false [the decision is accept, want ignore]
}
