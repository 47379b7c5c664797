package main_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/store"
)

func TestTwoNodesShareTwentyTicketsAndOneIsKilled(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startTemporal()
	opened, open := f.gate()
	f.script(func(request string, r llmtest.Request) llmtest.Reply {
		<-opened
		return deliver(request, r, fmt.Sprintf("Fixed. Moved: %t. Heard: %t.", moved(r), r.Contains("make it blue")))
	})
	daemon := f.Run()
	a, b := f.node("node-a"), f.node("node-b")
	var issues []*githubtest.Issue
	for i := range 20 {
		issues = append(issues, f.ask(strconv.Itoa(i)))
	}
	f.awaitBegun(20)
	on := map[string][]int{}
	for i := range issues {
		node := f.beginning(strconv.Itoa(i)).node
		on[node] = append(on[node], i)
	}
	if len(on["node-a"]) == 0 || len(on["node-b"]) == 0 {
		t.Fatalf("the nodes took %v", on)
	}
	followed := map[int]bool{on["node-a"][0]: true, on["node-b"][0]: true}
	for i := range followed {
		issues[i].Comment(f.Mira, "Also make it blue.")
	}
	e2e.Await(t, "the follow-ups to be queued", func() bool {
		n := 0
		for _, tk := range f.Tickets() {
			for _, in := range e2e.Must(f.records().Inputs(t.Context(), store.InputQuery{Ticket: tk.ID}))(t) {
				n += strings.Count(in.Text, "make it blue")
			}
		}
		return n == 2
	})
	if environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", b.PID())); err != nil || strings.Contains(string(environment), f.Tern.Token()) {
		t.Errorf("a node has the GitHub token, or its environment can't be read: %v", err)
	}

	a.Kill()
	open()
	for i, issue := range issues {
		request := strconv.Itoa(i)
		answer := f.delivered(request, issue)
		if f.beginning(request).node == "node-a" && !strings.Contains(answer, "Moved: true") || !strings.Contains(answer, fmt.Sprint("Heard: ", followed[i])) {
			t.Errorf("request %d began on %s, and was answered %q", i, f.beginning(request).node, answer)
		}
	}
	if n := len(f.Repo.Pulls()); n != 20 {
		t.Errorf("%d pull requests", n)
	}
	f.awaitRunningWorkflows(0)
	history := f.history()
	if !strings.Contains(history, `\"ticket\":\"`+f.Tickets()[0].ID) {
		t.Errorf("the history's payloads can't be searched: %.2000s", history)
	}
	for _, text := range []string{"kiln-request", "too cold", "make it blue", "BEGUN", "acme/kiln", f.secret} {
		if strings.Contains(history, text) {
			t.Errorf("workflow history holds %q", text)
		}
	}
	if f.ModelSaw(f.secret) || f.ModelSaw(f.Tern.Token()) {
		t.Error("a worker's environment holds a secret")
	}
	if out, _ := exec.Command("grep", "-rlF", f.Tern.Token(), filepath.Join(f.Dir, "node-b")).Output(); len(out) > 0 {
		t.Errorf("the GitHub token is on a node's disk:\n%s", out)
	}

	// Back again, the node removes the directories of the tickets that left it.
	f.node("node-a").Stop()
	if left, _ := filepath.Glob(filepath.Join(f.Dir, "node-a", "tickets", "*", "work")); len(left) > 0 {
		t.Errorf("stale directories are left: %v", left)
	}
	b.Stop()
	daemon.Stop()
}

func TestALateResultIsRefused(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startTemporal()
	late, sendLate := f.gate()
	proper, sendProper := f.gate()
	var first, frozen atomic.Bool
	f.script(func(request string, r llmtest.Request) llmtest.Reply {
		switch {
		case r.Contains("is it warm"):
			return llmtest.Report("ready", "It is warm.")
		case !r.Contains("FINISHED"):
			return shell(r, finish)
		case frozen.Load():
			<-proper
			return deliver(request, r, "The proper result.")
		}
		first.Store(true)
		<-late
		return deliver(request, r, "The late result.")
	})
	f.Run()
	a, issue := f.node("node-a"), f.ask("late")
	e2e.Await(t, "the first node to be about to report", first.Load)
	freeze(t, a)
	frozen.Store(true)
	sendLate()
	// Only the second node can say that it has the lease. On a busy machine the
	// first may have lost one attempt and begun another, which also asks the model.
	b := f.node("node-b")
	b.AwaitOutput("took a ticket")
	const gaveUp = "gave up a ticket"
	before := strings.Count(a.Output(), gaveUp)
	if err := syscall.Kill(a.PID(), syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	e2e.Await(t, "the first node to give up", func() bool { return strings.Count(a.Output(), gaveUp) > before })
	if len(f.Repo.Pulls()) > 0 {
		t.Fatal("the replaced node's result was taken")
	}
	sendProper()
	if answer := f.delivered("late", issue); !strings.Contains(answer, "The proper result.") {
		t.Errorf("the answer is %q", answer)
	}

	// The replaced node is good for later turns.
	b.Stop()
	issue.Comment(f.Mira, "And is it warm?")
	if answer := f.AwaitComments(issue, 2)[1].Body(); !strings.Contains(answer, "It is warm.") {
		t.Errorf("the second answer is %q", answer)
	}
}

// freeze stops a process. Its threads run on until each has met the signal.
func freeze(t *testing.T, p *e2e.Process) {
	if err := syscall.Kill(p.PID(), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	e2e.Await(t, "every thread to stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.PID()))
		return !slices.ContainsFunc(threads, func(path string) bool {
			status, _ := os.ReadFile(path)
			return !strings.Contains(string(status), "(stopped)")
		})
	})
}

func TestStopAndRestartsReachANodeOverTLS(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.useTLS()
	f.startTemporal()
	jobs := map[string]string{"stopped": rand.Text(), "orphan": rand.Text(), "kept": rand.Text()}
	var release atomic.Bool
	f.script(func(request string, r llmtest.Request) llmtest.Reply {
		switch {
		case release.Load():
			return deliver(request, r, "Fixed.")
		case r.Last().Role == "tool" && !strings.Contains(r.Last().Content, "BEGUN") && running(jobs[request]):
			return llmtest.Report("waiting", "")
		}
		return llmtest.Call("shell", llmtest.Args{"command": "sh -c 'sleep 600; : " + jobs[request] + "'", "timeout": 5})
	})
	awaitJobs := func(want bool, requests ...string) {
		t.Helper()
		for _, request := range requests {
			e2e.Await(t, fmt.Sprintf("the job of %s to be running: %t", request, want), func() bool { return running(jobs[request]) == want })
		}
	}
	daemon, node := f.Run("--verbose"), f.node("node-a")
	stopped, orphan, kept := f.ask("stopped"), f.ask("orphan"), f.ask("kept")
	awaitJobs(true, "stopped", "orphan", "kept")
	stopped.Comment(f.Mira, "@tern stop")
	awaitJobs(false, "stopped")
	f.awaitRunningWorkflows(2)

	// The next daemon ends what was stopped while there was none.
	daemon.Kill()
	orphan.Comment(f.Mira, "@tern stop")
	daemon = f.Run()
	awaitJobs(false, "orphan")
	f.awaitRunningWorkflows(1)
	awaitJobs(true, "kept")

	node.Stop()
	awaitJobs(false, "kept")
	release.Store(true)
	daemon.AwaitOutput("no node takes them")
	f.node("node-b")
	f.delivered("kept", kept)
	f.awaitRunningWorkflows(0)
	if n := len(f.Repo.Pulls()); n != 1 {
		t.Errorf("%d pull requests", n)
	}
}

func (f *fleet) useTLS() {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	f.writeCertificate(server)
	f.Configure(fmt.Sprintf(`fleet: {listen: %[1]q, url: "https://%[1]s", cert_file: cert.pem, key_file: key.pem, ca_file: cert.pem}`, reserve(f.t)))
}

// writeCertificate borrows httptest's, which is good for 127.0.0.1.
func (f *fleet) writeCertificate(server *httptest.Server) {
	pair := server.TLS.Certificates[0]
	f.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	f.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: e2e.Must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))(f.t)})))
}

func TestMistakesAreExplained(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	fails := func(cmd *exec.Cmd, want string) {
		t.Helper()
		if p := e2e.Start(t, cmd); p.Wait() != 1 || !strings.Contains(p.Output(), want) {
			t.Errorf("%v said %q, want %q", cmd.Args[1:], p.Output(), want)
		}
	}
	with := func(cmd *exec.Cmd, env string) *exec.Cmd { cmd.Env = append(cmd.Env, env); return cmd }
	fails(with(f.Command("run"), "SUPERAGENT_FLEET_SECRET="), "SUPERAGENT_FLEET_SECRET is not set")
	fails(with(f.Command("run"), "SUPERAGENT_FLEET_SECRET=short"), "openssl rand")

	fails(f.Command("doctor"), "temporal server start-dev")

	daemon := f.Run()
	daemon.AwaitOutput("temporal server start-dev")
	fails(f.nodeCommand("state"), "is a daemon's state")
	fails(f.nodeCommand("node-a", "--slots=-1"), "fleet.slots")
	fails(with(f.nodeCommand("node-a"), "SUPERAGENT_FLEET_SECRET="+rand.Text()), "Give the node the daemon's secret")
	e2e.Start(t, f.nodeCommand("node-a")).AwaitOutput("temporal server start-dev")
	fails(f.nodeCommand("node-a"), "another node uses")
	f.Configure("workers: {env: {LEAK: " + f.secret + "}}")
	fails(f.nodeCommand("node-b"), "the value holds a secret")
}

func TestANodeWithAnOldSecretMakesWay(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startTemporal()
	// The daemon keeps this out of what it stores, though only nodes use it.
	workersKey := rand.Text()
	f.Configure("workers: {model: {api_key_env: WORKERS_KEY}}")
	f.script(func(request string, r llmtest.Request) llmtest.Reply {
		return deliver(request, r, "Fixed with "+workersKey+".")
	})
	node := func() *e2e.Process {
		cmd := f.nodeCommand("node-a")
		cmd.Env = append(cmd.Env, "WORKERS_KEY="+e2e.ModelKey)
		return e2e.Start(t, cmd)
	}
	daemon, old := f.Run(), node()
	old.AwaitOutput("taking tickets")
	daemon.Stop()
	f.secret = rand.Text()
	f.Env = append(f.Env, "SUPERAGENT_FLEET_SECRET="+f.secret, "WORKERS_KEY="+workersKey)
	f.Run()
	issue := f.ask("rotated")
	if old.Wait() != 1 || !strings.Contains(old.Output(), "Give the node the daemon's secret") {
		t.Errorf("the node said %q", old.Output())
	}
	node()
	if answer := f.delivered("rotated", issue); strings.Contains(answer, workersKey) {
		t.Errorf("the answer is %q", answer)
	}
}

func TestSuperagentDoesNotLinkTemporal(t *testing.T) {
	for program, want := range map[string]bool{"superagent": false, "superagent-fleet": true} {
		cmd := exec.Command("go", "list", "-deps", "./cmd/"+program)
		cmd.Dir = e2e.Root()
		if got := strings.Contains(string(e2e.Must(cmd.Output())(t)), "go.temporal.io/"); got != want {
			t.Errorf("%s links Temporal: %t", program, got)
		}
	}
}
