package worker_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/worker"
	"github.com/superagent/superagent/ticket/workspace"
)

func ExampleNew() {
	model := must(llmtest.Start(llmtest.Config{Script: llmtest.Sequence(
		llmtest.Shell("echo $((6 * 7))"),
		llmtest.Report("ready", "It is 42."),
	)}))
	defer model.Close()
	dir := must(os.MkdirTemp("", "worker"))
	defer os.RemoveAll(dir)

	w := must(worker.New(worker.Config{
		Model:      must(llm.New(llm.Config{BaseURL: model.URL, Model: llmtest.ModelName})),
		Workspaces: must(workspace.NewManager(workspace.Config{Dir: dir, Runner: workspace.Unconfined{}})),
	}))
	h := &host{} // the engine is the usual Host
	err := w.Run(context.Background(), assignment, h)
	fmt.Println(h.reports[0].Status, h.reports[0].Message, err)
	// Output: ready It is 42. <nil>
}

var errCrash = errors.New("crash")

func TestCase25_EmptyReasoningAndOutputKeepTheirKeys(t *testing.T) {
	model := steps(llmtest.Shell("true"), llmtest.Text("Thinking."))
	model.Provider = llmtest.DeepSeek
	r := newRig(t, model)
	for range 2 { // the second Run starts from the transcript
		r.expect("[exit status 0]")
		m := r.last().Messages
		if string(m[2].Fields["reasoning_content"]) != `""` || m[3].Content == "" || len(r.model.Refusals()) > 0 {
			t.Errorf("sent %s and %s; refusals %q", m[2].Fields, m[3].Fields, r.model.Refusals())
		}
	}
	if len(r.reports) != 1 {
		t.Errorf("reports: %+v", r.reports)
	}
}

func TestCase26_BrokenRepliesAreRetriedAndNeverRun(t *testing.T) {
	cut := llmtest.Shell("touch ran; echo BROKEN and then a good deal more text").CutOff()
	unmarked := cut
	unmarked.Finish = ""
	for name, fault := range map[string]llmtest.Reply{
		"no choices": {NoChoices: true}, "cut off": cut, "cut off but not marked": unmarked,
		"text cut off": llmtest.Text("BROKEN text, and more").CutOff(), "dropped": {Drop: true}, "busy": llmtest.Fail(503),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, llmtest.Config{Script: llmtest.Always(fault)})
			outage := fault.NoChoices || fault.Drop || fault.Status != 0
			err := r.run()
			if errors.Is(err, eval.ErrOutage) != outage || source.IsPermanent(err) == outage || r.model.Count() != 4 {
				t.Errorf("after %d calls: %v", r.model.Count(), err)
			}
			r.model.SetScript(llmtest.FailFirst(3, fault, llmtest.Always(done)))
			r.expect("Accepted")
			if _, err := os.Stat(filepath.Join(r.dir, "ran")); err == nil || r.last().Steps() != 0 || r.last().Contains("BROKEN") {
				t.Errorf("the broken reply was run or replayed: %+v", r.last().Messages)
			}
		})
	}
}

// The provider goes down just as the conversation needs a summary.
func TestOutageLosesNothing(t *testing.T) {
	script := llmtest.Roles(nil, steps(background(gated), slices.Repeat([]llmtest.Reply{llmtest.Shell("seq 1500")}, 6)...).Script)
	var down atomic.Bool
	r := newRig(t, llmtest.Config{ContextTokens: 8192, Script: func(req llmtest.Request) llmtest.Reply {
		if down.Load() && !req.IsWorker() {
			return llmtest.Fail(503)
		}
		return script(req)
	}})
	down.Store(true)
	if err := r.run(); !errors.Is(err, eval.ErrOutage) || source.IsPermanent(err) {
		t.Fatal(err)
	}
	if slices.ContainsFunc(r.entries, func(e ticket.Entry) bool { return e.Checkpoint }) {
		t.Error("steps were dropped without a summary")
	}
	if last := r.entries[len(r.entries)-1].Text; !strings.Contains(last, "were killed") {
		t.Errorf("the model is told %q of its job", last)
	}
	down.Store(false)
	r.expect()
	if len(r.results()) != 8 || len(r.reports) != 1 || !r.last().Contains("went as scripted") {
		t.Errorf("%d results, reports %+v", len(r.results()), r.reports)
	}
}

func TestPermanentFailureIsNotRetried(t *testing.T) {
	r := newRig(t, llmtest.Config{Script: llmtest.Always(llmtest.Fail(402))})
	if err := r.run(); !source.IsPermanent(err) || r.model.Count() != 1 {
		t.Errorf("after %d calls: %v", r.model.Count(), err)
	}
}

func TestCase27_CompactionKeepsPairsAndTheRequest(t *testing.T) {
	for _, p := range llmtest.Providers() {
		t.Run(string(p), func(t *testing.T) {
			read := llmtest.Call("read_file", llmtest.Args{"path": "big"})
			script := steps(read.And(read), slices.Repeat([]llmtest.Reply{read.And(read)}, 9)...).Script
			r := newRig(t, llmtest.Config{Provider: p, ContextTokens: 8192, Script: llmtest.Roles(nil, script)})
			write(t, r.dir, "big", strings.Repeat("some words on a line of the file\n", 120))
			r.add(ticket.History, "the door sticks")
			r.add(ticket.FollowUp, "keep the old API")
			r.haltAt = 12 // so that the rest starts from a checkpoint
			if err := r.run(); !errors.Is(err, ticket.ErrHalted) {
				t.Fatal(err)
			}
			r.expect()
			last := r.last()
			if last.Messages[0].Content != assignment.System() || !strings.Contains(last.Messages[1].Content, assignment.Mandate.Request) {
				t.Error("the brief was lost")
			}
			for _, want := range []string{"the door sticks", "> keep the old API", "went as scripted"} {
				if !last.Contains(want) {
					t.Errorf("%q was lost", want)
				}
			}
			malformed := slices.DeleteFunc(r.model.Refusals(), func(s string) bool { return strings.Contains(s, "max_tokens") })
			if len(r.reports) != 1 || len(malformed) > 0 {
				t.Errorf("reports %+v, refusals %q", r.reports, malformed)
			}
		})
	}
}

func TestCompactionWithoutAModelSummary(t *testing.T) {
	script := steps(llmtest.Shell("echo FIRST"), slices.Repeat([]llmtest.Reply{llmtest.Shell("seq 1500")}, 6)...).Script
	r := newRig(t, llmtest.Config{ContextTokens: 8192, Script: func(req llmtest.Request) llmtest.Reply {
		if !req.IsWorker() {
			return llmtest.Fail(400)
		}
		return script(req)
	}})
	r.add(ticket.FollowUp, "START "+strings.Repeat("a very long message ", 1000))
	r.expect()
	if last := r.last(); len(r.reports) != 1 || !last.Contains("> START") || !last.Contains("[call] shell") {
		t.Errorf("sent %+v", last.Messages)
	}
}

func TestContextTooSmallForTheBrief(t *testing.T) {
	r := newRig(t, llmtest.Config{ContextTokens: 500, Script: llmtest.Always(done)})
	if err := r.run(); !errors.Is(err, llm.ErrOverflow) || !source.IsPermanent(err) || r.model.Count() > 2 {
		t.Errorf("after %d calls: %v", r.model.Count(), err)
	}
}

func TestRestartAfterACrashMidCall(t *testing.T) {
	first := llmtest.Text("Two\nlines.").And(llmtest.Shell("echo one\necho 1 >> count")).And(llmtest.Shell("echo 2 >> count"))
	r := newRig(t, steps(llmtest.Shell("echo zero"), first))
	r.add(ticket.FollowUp, "hurry")
	r.onRecord = func(e ticket.Entry) error {
		if len(r.results()) == 2 {
			return errCrash
		}
		return nil
	}
	if err := r.run(); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	before := r.last().Messages
	r.onRecord = nil
	r.expect("zero", "one", "Check before you repeat it", "Accepted")
	after := r.last().Messages
	if diff := cmp.Diff(before, after[:len(before)]); diff != "" || len(after) != len(before)+3 {
		t.Errorf("the conversation changed: %s\n%+v", diff, after)
	}
	if m := after[len(before)]; m.Content != first.Content || m.Calls[0].Arguments != first.Calls[0].Arguments {
		t.Errorf("replayed %+v", m)
	}
	if got := contents(r.dir, "count"); got != "1\n2\n" {
		t.Errorf("the commands wrote %q", got)
	}
}

func TestDamagedTranscriptStillReplays(t *testing.T) {
	r := newRig(t, llmtest.Config{Script: llmtest.Always(done)})
	r.entries = []ticket.Entry{
		{Role: ticket.RoleTool, Tool: "other", Text: "orphan"},
		{Role: ticket.RoleAssistant, Text: `shell {"command":"[redacted]`, State: []byte(`{"calls":["a"]}`)},
		{Role: ticket.RoleAssistant, Text: "from another executor", State: []byte(`[1]`)},
	}
	r.expect("orphan", "Accepted")
}

func TestHaltKeepsTheReplyAndRunsNothing(t *testing.T) {
	r := newRig(t, steps(llmtest.Shell("touch ran")))
	r.haltAt = 1
	if err := r.run(); !errors.Is(err, ticket.ErrHalted) {
		t.Fatal(err)
	}
	r.expect("Not run", "Accepted")
	if _, err := os.Stat(filepath.Join(r.dir, "ran")); err == nil {
		t.Error("the call ran")
	}
}

func TestReportsAndBadCalls(t *testing.T) {
	r := newRig(t, steps(llmtest.Report("bogus", "").And(llmtest.Report("progress", "")).And(llmtest.Call("nope", nil)),
		llmtest.Call("shell", llmtest.Args{"command": []int{5}}), llmtest.Shell("a\x00b"), done.And(llmtest.Shell("echo late"))))
	r.expect("No such status", "Carry on", "The tools are shell", "don't fit", "did not start", "Accepted", "Not run")
}
