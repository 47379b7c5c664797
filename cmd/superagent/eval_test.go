package main

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/store"
)

// expect runs the binary, and checks its status and that each pattern matches
// its output.
func expect(t *testing.T, w *e2e.World, args string, status int, patterns ...string) {
	t.Helper()
	output, got := w.Exec(strings.Fields(args)...)
	if got != status {
		t.Errorf("%s: the status is %d, want %d", args, got, status)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("%s: the output doesn't match %s", args, pattern)
		}
	}
}

func TestEvalRecordsReplaysAndCompares(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.IsWorker():
			return llmtest.Report("ready", "Fixed.")
		case strings.Contains(r.NewMessage(), "thanks") && r.Contains("Thanks are not work."):
			return llmtest.Ignore()
		}
		return llmtest.Accept("Fix it")
	}})
	w.Write("draft/scope.md", "Thanks are not work.")
	w.Write("cases/ours.yaml", `agent: tern
cases:
  - {name: request, thread: [{from: mira-k, text: "@tern fix it"}], expect: {decision: accept}}
  - {name: thanks, thread: [{from: oskar9, text: "@tern thanks"}], expect: {decision: ignore}}
  - {name: stranger, thread: [{from: drifter77, text: "@tern fix it"}], expect: {decision: refused}}
  - {name: wording, thread: [{text: "@tern fix it"}], situation: It is fixed., expect: {status: ready, max_words: 5}}
`)
	expect(t, w, "eval cases", 1, `FAIL +thanks: the decision is accept, want ignore`, `(?s)Reply:.*Prompt:`, `Precision of accepts +50.0%`, `Recall of accepts +100.0%`)
	expect(t, w, "eval cases --tolerate 1", 0)
	expect(t, w, "eval cases --compare draft --record replies.json", 0, `FIXED +thanks`, `Passed +3 of 4 +4 of 4`)
	expect(t, w, "eval --only en/stop --json", 1, `"name": "en/stop/never mind"`, `"wrong_accepts": \d`)
	expect(t, w, "eval missing.yaml", 2, `missing.yaml`)

	w.Model.Close()
	expect(t, w, "eval cases --prompts draft", 2, `^superagent: [^\n]*\n$`)
	expect(t, w, "eval cases --prompts draft --replay replies.json", 0, `4 of 4`)
	w.Write("draft/scope.md", "Thanks are not work. Nor is lunch.")
	expect(t, w, "eval cases --prompts draft --replay replies.json --tolerate 9", 1, `the recording is stale`)
}

func TestCase63AChangedModelOrPromptFileIsSaidOnce(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(llmtest.Always(llmtest.Accept("Fix it")), llmtest.Always(llmtest.Report("ready", "Fixed.")))})
	w.Write("team/scope.md", "Only the kiln.")
	w.Write("team/communication.md", "Be brief.")
	w.Write("cases.yaml", `cases:
  - {name: one, thread: [{text: "@superagent fix it", addressed: true}], expect: {decision: accept}}
  - {name: two, thread: [{text: "@superagent fix that", addressed: true}], expect: {decision: accept}}
  - {name: wording, thread: [{text: "@superagent fix it", addressed: true}], situation: It is fixed., expect: {status: ready}}
`)
	const replay = "eval cases.yaml --prompts team --replay replies.json"
	saidOnce := func(args, cause string) {
		t.Helper()
		if output := says(t, w, args, 1, "3 cases: one, two, wording", "0 of 3"); strings.Count(output, cause) != 1 || strings.Count(output, "stale") != 1 {
			t.Errorf("%q is not said once in:\n%s", cause, output)
		}
	}
	expect(t, w, "eval cases.yaml --prompts team --record replies.json", 0)
	expect(t, w, replay, 0, "3 of 3")
	saidOnce(replay+" --model another", "the model has changed from "+llmtest.ModelName+" to another.")
	w.Write("team/scope.md", "Only the glaze.")
	saidOnce(replay, "the prompt has changed in scope.md.")
}

func TestReplayTriesAPolicyAndWritesNothing(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: func(r llmtest.Request) llmtest.Reply {
		if strings.Contains(r.NewMessage(), "flaky") {
			return llmtest.Assess(eval.Assessment{Decision: eval.Accept, Rules: map[string]bool{"flaky-tests": true}})
		}
		return llmtest.Ignore()
	}})
	w.Run()
	issue := w.Repo.OpenIssue(w.Mira, "TestHeat is flaky", "One run in five.")
	issue.Comment(w.Oskar, "Lunch?")
	issue.Comment(w.Drifter, "@tern it is flaky")
	records := w.Records()
	e2e.Await(t, "all three to be stored", func() bool { return len(e2e.Must(records.Triggers(t.Context(), store.TriggerQuery{}))(t)) == 3 })
	w.Write("candidate.yaml", fmt.Sprintf(`
model: {base_url: %q, name: %s}
github: {api_url: %q, repositories: [acme/kiln]}
policy: {mode: auto, rules: [{name: flaky-tests, instruction: Fix them.}], github: {allow: [mira-k, oskar9]}}
`, w.Model.URL, llmtest.ModelName, w.GitHub.URL()))

	expect(t, w, "replay --config candidate.yaml --dry-run", 0, `Model calls to replay them: 2\.`)
	if w.Model.Count() != 0 {
		t.Errorf("a dry run made %d calls", w.Model.Count())
	}
	expect(t, w, "replay --config candidate.yaml --export found.yaml", 0, `acme/kiln#1 +CHANGED from refused: accept by flaky-tests`, `accepted: 1\. Changed: 1\.`)
	expect(t, w, "replay --config candidate.yaml --history", 0, `calls to replay them: 2\.`, `accepted: 1\. Changed: 0\.`)
	expect(t, w, "eval --config candidate.yaml found.yaml", 0, `2 of 2`)
	for _, x := range w.GitHub.Requests() {
		if x.Method != http.MethodGet && x.Path != "/graphql" {
			t.Errorf("%s %s", x.Method, x.Path)
		}
	}
}
