package main_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/store"
)

// The timeout is so long that no node is lost to a slow machine.
func TestATicketStaysOnItsNodeUntilThatHasAFault(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startTemporal()
	f.Configure("fleet: {timeout: 2m}")
	doctor := func() string {
		p := e2e.Start(t, f.Command("doctor"))
		p.Wait()
		return p.Output()
	}
	if said := doctor(); !strings.Contains(said, "none takes tickets") {
		t.Errorf("without nodes, doctor said:\n%s", said)
	}
	daemon := f.Run()
	nodes, programs := map[string]*e2e.Process{}, map[string]string{}
	for _, name := range []string{"node-a", "node-b"} {
		programs[name] = t.TempDir()
		cmd := f.nodeCommand(name)
		cmd.Env = append(cmd.Env, "PATH="+programs[name]+":"+os.Getenv("PATH"))
		nodes[name] = e2e.Start(t, cmd)
		nodes[name].AwaitOutput("taking tickets")
	}
	e2e.Await(t, "doctor to see both nodes", func() bool { return strings.Contains(doctor(), "2 taking tickets") })

	opened, open := f.gate()
	word := rand.Text()
	job := "sh -c 'sleep 600; : " + word + "'"
	f.script(func(request string, r llmtest.Request) llmtest.Reply {
		switch {
		case r.Contains("is it warm"):
			return llmtest.Report("ready", fmt.Sprint("Moved: ", moved(r)))
		case r.Contains("make it blue"):
			return deliver(request, r, "Fixed.")
		case running(word):
			return llmtest.Report("waiting", "")
		}
		<-opened
		return llmtest.Call("shell", llmtest.Args{"command": job, "timeout": 1})
	})
	issue := f.ask("home")
	f.awaitBegun(1)
	home := f.beginning("home").node
	awaitIdle := func(turn int) {
		t.Helper()
		e2e.Await(t, fmt.Sprint("turn ", turn, " to end"), func() bool {
			now := f.Tickets()[0].Turn
			return now.Number == turn && !now.Running && now.Due.IsZero()
		})
	}

	// The worker outlives a shutdown in the midst of its turn, and its job a crash.
	daemon.Stop()
	open()
	daemon = f.Run()
	awaitIdle(2)
	daemon.Kill()
	f.Run()
	awaitIdle(3)
	if !running(word) {
		t.Error("a restart ended the worker's job")
	}
	issue.Comment(f.Mira, "Also make it blue.")
	f.delivered("home", issue)
	if f.ModelSaw("You were interrupted") || strings.Count(nodes[home].Output(), "took a ticket") != 1 {
		t.Error("a restart interrupted the worker")
	}
	for _, in := range e2e.Must(f.records().Inputs(t.Context(), store.InputQuery{Ticket: f.Tickets()[0].ID, Unread: true}))(t) {
		t.Errorf("the worker never got %q", in.Text)
	}

	answers := 1
	askAgain := func(want string) {
		t.Helper()
		issue.Comment(f.Mira, "And is it warm?")
		answers++
		if answer := f.AwaitComments(issue, answers)[answers-1].Body(); !strings.Contains(answer, want) {
			t.Errorf("answer %d is %q, want %q", answers, answer, want)
		}
	}
	askAgain("Moved: false")
	askAgain("Moved: false")

	tar := filepath.Join(programs[home], "tar")
	if err := os.WriteFile(tar, []byte("#!/bin/sh\nexit 1\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	askAgain("Moved: true")
	nodes[home].AwaitOutput("GNU tar")
	before := strings.Count(nodes[home].Output(), "taking tickets")
	if err := os.Remove(tar); err != nil {
		t.Fatal(err)
	}
	e2e.Await(t, "the node to recover", func() bool { return strings.Count(nodes[home].Output(), "taking tickets") > before })
}
