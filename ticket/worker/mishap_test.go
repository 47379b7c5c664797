package worker_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/ticket"
)

func TestEditWithoutANewStringDeletesNothing(t *testing.T) {
	r := newRig(t, steps(llmtest.Call("edit_file", llmtest.Args{"path": "f", "old_string": "a", "new_text": "x"}), edit("f", "b", "")))
	write(t, r.dir, "f", "abc")
	r.expect("new_string is missing", "Edited")
	if got := contents(r.dir, "f"); got != "ac" {
		t.Errorf("the file holds %q", got)
	}
}

func TestReadSaysWhenAPageIsNotTheFile(t *testing.T) {
	for text, differs := range map[string]bool{
		"\uFEFFcafé\r\n\ttea\r\n": false, "caf\xe9\n": true, "a\x1b[0m\n": true, "a\rb\n": true, strings.Repeat("x", 3000): true,
	} {
		r := newRig(t, steps(llmtest.Call("read_file", llmtest.Args{"path": "f"})))
		write(t, r.dir, "f", "\uFEFFfirst\n"+strings.TrimPrefix(text, "\uFEFF"))
		r.expect("first")
		if got := r.results()[0]; strings.Contains(got, "[line 2 is not shown exactly") != differs {
			t.Errorf("%.20q is shown as %q", text, got)
		}
	}
}

func TestWriteKeepsUndecodableBytesFromBeingLost(t *testing.T) {
	r := newRig(t, steps(llmtest.Call("write_file", llmtest.Args{"path": "f", "content": "caf\uFFFD\nmilk\n"})))
	write(t, r.dir, "f", "caf\xe9\ntea\n")
	r.expect("not UTF-8")
	if got := contents(r.dir, "f"); got != "caf\xe9\ntea\n" {
		t.Errorf("the file holds %q", got)
	}
}

// A limit on the size of files stands in for the full disk. It holds for the
// whole process, so this test can't be parallel.
func TestFullDiskLeavesTheFileAsItWas(t *testing.T) {
	const limit = 4 << 20
	r := newRig(t, steps(edit("f", "start", strings.Repeat("more", 100))))
	before := "start" + strings.Repeat(".", limit-100)
	write(t, r.dir, "f", before)
	var old syscall.Rlimit
	must(0, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	must(0, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: old.Max}))
	defer func() { must(0, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }()
	r.expect(syscall.EFBIG.Error())
	if got := contents(r.dir, "f"); got != before {
		t.Errorf("the file now starts with %.20q", got)
	}
}

func TestReadyWaitsForTheCommandBeforeIt(t *testing.T) {
	r := newRig(t, steps(llmtest.Shell(gated).And(done), job("job_wait")))
	r.cfg.Background = time.Millisecond
	r.onRecord = func(e ticket.Entry) error {
		if strings.HasPrefix(e.Text, "job_wait") {
			write(t, r.dir, "go", "")
		}
		return nil
	}
	r.expect("as job 1", "Not run: a command of this reply", "finished")
	if len(r.reports) != 1 {
		t.Errorf("reports: %+v", r.reports)
	}
}

func TestLongInstructionsLeaveRoomToWork(t *testing.T) {
	r := newRig(t, llmtest.Config{ContextTokens: 8192, Script: llmtest.Roles(nil, steps(llmtest.Shell(gated), llmtest.Report("waiting", "")).Script)})
	r.cfg.Background = time.Millisecond
	r.onWait = func() { write(t, r.dir, "go", "") }
	// It comes with the second turn, where a directory without a repository ignores the rest.
	r.checkout = &ticket.Checkout{Guidance: ticket.Guidance{Instructions: ticket.Document{Path: "AGENTS.md", Text: "Use tabs.\n" + strings.Repeat("Mind the glaze.\n", 2000)}}}
	r.expect()
	system := r.last().Messages[0].Content
	if !strings.Contains(system, "Use tabs.") || !strings.Contains(system, "The rest of AGENTS.md") {
		t.Errorf("the system prompt has %d bytes", len(system))
	}
}

func TestManyCallsFillTheContextAgainAndAgain(t *testing.T) {
	var burst llmtest.Reply
	for i := range 30 {
		burst = burst.And(llmtest.Call("read_file", llmtest.Args{"path": "big", "offset": i}))
	}
	replies := 0
	r := newRig(t, llmtest.Config{ContextTokens: 16384, Script: llmtest.Roles(nil, func(llmtest.Request) llmtest.Reply {
		if replies++; replies > 8 {
			return done
		}
		return burst
	})})
	write(t, r.dir, "big", strings.Repeat("some words on a line of the file\n", 100))
	r.add(ticket.FollowUp, "keep the old API")
	if err := r.run(); err != nil || !r.last().Contains("> keep the old API") {
		t.Errorf("%v; the last request was %.200v", err, r.last().Messages)
	}
}
