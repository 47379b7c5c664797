package worker_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/ticket"
)

// The command outlasts Config.Background, and a notice arrives meanwhile.
func TestCase44_CommandsRunInOrder(t *testing.T) {
	r := newRig(t, steps(llmtest.Shell("sleep 0.2; cat code").And(edit("code", "before", "after")).And(done)))
	r.cfg.Background = time.Millisecond
	write(t, r.dir, "code", "before")
	r.onRecord = func(e ticket.Entry) error {
		if strings.HasPrefix(e.Text, "shell") {
			r.add(ticket.Notice, "CI failed.")
		}
		return nil
	}
	r.expect("before\n[exit status 0]", "Edited", "Not run: a new message", "Accepted")
}

func TestCase44_LaterCallsWaitUnlessBackgroundWasAsked(t *testing.T) {
	change := edit("code", "before", "after")
	wait := llmtest.Call("job_wait", llmtest.Args{"job": 1, "seconds": 0.001})
	r := newRig(t, steps(brief(gated).And(change).And(done), wait.And(change), background(gated).And(change)))
	write(t, r.dir, "code", "before")
	r.expect("as job 1", "Not run: an earlier command", "Not run: an earlier command",
		"still running", "Not run: an earlier command", "as job 2", "Edited", "Accepted")
}

func TestCase44_APersonsMessageMakesAJob(t *testing.T) {
	r := newRig(t, steps(llmtest.Shell(gated).And(llmtest.Shell("touch ran"))))
	r.cfg.Background = time.Millisecond
	r.onRecord = func(e ticket.Entry) error {
		if strings.HasPrefix(e.Text, "shell") {
			r.add(ticket.FollowUp, "use the other kiln")
		}
		return nil
	}
	r.expect("as job 1", "Not run: a new message", "Accepted")
	if !r.last().Contains("other kiln") {
		t.Error("the model did not get the message")
	}
}

func TestJobsThatEndTogetherWakeOnce(t *testing.T) {
	r := newRig(t, steps(background(gated).And(background(gated)).And(llmtest.Report("waiting", ""))))
	r.onWait = func() { write(t, r.dir, "go", "") }
	r.expect("as job 1", "as job 2", "Accepted", "Accepted")
	if len(r.inputs) != 1 || !r.last().Contains("Job 1 (") || !r.last().Contains("Job 2 (") || r.model.Count() != 2 {
		t.Errorf("%d model calls, inputs %+v", r.model.Count(), r.inputs)
	}
}

func TestNoJobWakesAWorkerThatAskedAPerson(t *testing.T) {
	r := newRig(t, steps(background("echo $$ > p; mv p pid; "+gated), llmtest.Report("question", "Which kiln?")))
	r.onWait = func() {
		write(t, r.dir, "go", "")
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			text, _ := os.ReadFile(filepath.Join(r.dir, "pid"))
			pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
			if err == nil && syscall.Kill(pid, 0) != nil {
				break
			}
		}
		r.add(ticket.FollowUp, "the old one")
	}
	r.expect("as job 1", "Accepted", "Accepted")
	told := slices.ContainsFunc(r.entries, func(e ticket.Entry) bool {
		return strings.Contains(strings.ToLower(e.Text), "job 1") && e.Role == ticket.RoleInput
	})
	if len(r.inputs) != 1 || r.waits != 1 || !told {
		t.Errorf("%d waits, inputs %+v, told of the job: %t", r.waits, r.inputs, told)
	}
}

func TestFinishedJobWakesTheWorker(t *testing.T) {
	r := newRig(t, steps(background(gated), llmtest.Report("waiting", ""), job("job_output")))
	r.onWait = func() { write(t, r.dir, "go", "") }
	r.expect("as job 1", "Accepted", "finished\n[job 1 ended: exit status 3]", "Accepted")
	if r.waits != 1 || len(r.inputs) != 1 || !r.last().Contains("ended: exit status 3. Its output:\n> finished") {
		t.Errorf("%d waits, inputs %+v", r.waits, r.inputs)
	}
}

func TestWaitReturnsForAFollowUp(t *testing.T) {
	r := newRig(t, steps(background(gated), job("job_wait").And(done), job("job_kill"), llmtest.Report("waiting", "")))
	r.onRecord = func(e ticket.Entry) error {
		if strings.HasPrefix(e.Text, "job_wait") {
			r.add(ticket.FollowUp, "use the other kiln")
		}
		return nil
	}
	r.expect("as job 1", "still running", "a new message arrived", "job 1 ended", "Accepted")
	if r.waits != 0 || len(r.inputs) != 1 || !r.last().Contains("other kiln") {
		t.Errorf("a collected job was waited for or announced: %d waits, inputs %+v", r.waits, r.inputs)
	}
}

func TestJobsAreCappedAndEndWithTheWork(t *testing.T) {
	r := newRig(t, steps(background("echo $$ > p; mv p pid; "+gated), background(gated), brief(gated).And(done), llmtest.Call("job_output", llmtest.Args{"job": 9})))
	r.cfg.MaxJobs = 1
	r.onRecord = func(e ticket.Entry) error {
		for deadline := time.Now().Add(time.Minute); e.Role == ticket.RoleTool && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			if _, err := os.Stat(filepath.Join(r.dir, "pid")); err == nil {
				break
			}
		}
		return nil
	}
	r.expect("as job 1", "not started: no more jobs", "killed at its timeout", "Not run", "no job 9", "Accepted")
	if last := r.entries[len(r.entries)-1].Text; !strings.Contains(last, "were killed") || !strings.Contains(last, "job 1") {
		t.Errorf("the next turn is told %q", last)
	}
	pid := must(strconv.Atoi(strings.TrimSpace(contents(r.dir, "pid"))))
	if err := syscall.Kill(pid, 0); err == nil || r.waits != 0 || len(r.inputs) != 0 {
		t.Errorf("job alive: %t; %d waits, inputs %+v", err == nil, r.waits, r.inputs)
	}
}
