package main_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

func TestMain(m *testing.M) { e2e.Main(m) }

// fleet is a World whose daemon hands its tickets to nodes.
type fleet struct {
	*e2e.World
	t        *testing.T
	secret   string
	temporal client.Client
	// address is Temporal's.
	address string
	records func() store.Reader

	mu sync.Mutex
	// began holds, by request, what its first command printed.
	began map[string]beginning
}

// beginning is the node that a ticket began on, and a word that exists only in
// its uncommitted files.
type beginning struct{ node, word string }

// reserve returns a loopback address that a program can listen on, and that nothing
// else is given until the test ends. Linux allows that of a socket that is bound
// and doesn't listen.
func reserve(t *testing.T) string {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux's sockets and /proc")
	}
	socket := e2e.Must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0))(t)
	syscall.CloseOnExec(socket)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	err := errors.Join(syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1), syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, ok := e2e.Must(syscall.Getsockname(socket))(t).(*syscall.SockaddrInet4)
	if err != nil || !ok {
		t.Fatal("reserve a port:", err)
	}
	return fmt.Sprint("127.0.0.1:", bound.Port)
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{World: e2e.New(t, e2e.Options{Program: "superagent-fleet"}), t: t, secret: rand.Text(), address: reserve(t), began: map[string]beginning{}}
	f.records = sync.OnceValue(f.Records)
	f.Env = append(f.Env, "SUPERAGENT_FLEET_SECRET="+f.secret)
	f.Configure(fmt.Sprintf(`
workers: {max: 24}
fleet: {listen: %[1]q, url: "http://%[1]s", timeout: 6s, slots: 10, temporal: {address: %[2]q}}`, reserve(t), f.address))
	return f
}

// startTemporal starts a real server, which ends with the test.
func (f *fleet) startTemporal() {
	t := f.t
	program := os.Getenv("SUPERAGENT_TEST_TEMPORAL")
	if program == "" {
		t.Skip("SUPERAGENT_TEST_TEMPORAL is not set: run .ci/setup temporal")
	}
	e2e.Binary(t, "superagent-fleet")
	_, port, _ := net.SplitHostPort(f.address)
	cmd := exec.Command(program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--log-level", "error")
	cmd.Env = []string{"HOME=" + t.TempDir()}
	server := e2e.Start(t, cmd)
	f.temporal = e2e.Must(client.NewLazyClient(client.Options{HostPort: f.address, Logger: slog.New(slog.DiscardHandler)}))(t)
	t.Cleanup(f.temporal.Close)
	e2e.Await(t, "Temporal to start", func() bool {
		_, err := f.temporal.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{})
		if server.Exited() {
			t.Fatal("Temporal ended")
		}
		return err == nil
	})
}

// nodeCommand has the model's key and the fleet's secret, and nothing of GitHub's.
func (f *fleet) nodeCommand(name string, args ...string) *exec.Cmd {
	cmd := f.Command(append([]string{"node", "--state-dir", name}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "SUPERAGENT_API_KEY=" + e2e.ModelKey, "SUPERAGENT_FLEET_SECRET=" + f.secret}
	return cmd
}

func (f *fleet) node(name string) *e2e.Process {
	p := e2e.Start(f.t, f.nodeCommand(name))
	p.AwaitOutput("taking tickets")
	return p
}

func (f *fleet) ask(request string) *githubtest.Issue {
	issue, _ := f.Ask("@tern please fix kiln-request-" + request)
	return issue
}

var (
	requestPattern = regexp.MustCompile(`kiln-request-(\w+)`)
	begunPattern   = regexp.MustCompile(`BEGUN on (node-\w+) with (\w+)`)
	jobPattern     = regexp.MustCompile(`(?:still running, as job (\d+)|job (\d+) is still running)`)
)

const (
	// begin leaves a commit, a staged file, a changed one and an untracked one.
	begin = `word=$(od -An -N8 -tx8 /dev/urandom | tr -d ' '); echo "$word" | tee committed.txt > changed.txt; git add .; git commit -qm Begin
echo "$word" > staged.txt; git add staged.txt; echo "$word" >> changed.txt; echo "$word" > untracked.txt
env; echo "BEGUN on $(pwd | grep -o 'node-[a-z]*') with $word"`
	finish = `git add -A; git commit -qm Finish; echo FINISHED`
)

// script has each worker begin, and then do what next says.
func (f *fleet) script(next func(request string, r llmtest.Request) llmtest.Reply) {
	f.Model.SetScript(llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
		request := requestPattern.FindStringSubmatch(r.Messages[1].Content)[1]
		if !f.noteBeginning(request, r) {
			return shell(r, begin)
		}
		return next(request, r)
	}))
}

// shell runs a command, or waits for it if a slow machine has made it a job.
func shell(r llmtest.Request, command string) llmtest.Reply {
	for _, m := range slices.Backward(r.Messages) {
		if m.Role != "tool" {
			continue
		}
		if found := jobPattern.FindStringSubmatch(m.Content); found != nil {
			job, _ := strconv.Atoi(found[1] + found[2])
			return llmtest.Call("job_wait", llmtest.Args{"job": job})
		}
		break
	}
	return llmtest.Shell(command)
}

// noteBeginning reports whether the conversation holds what begin printed.
func (f *fleet) noteBeginning(request string, r llmtest.Request) bool {
	for _, m := range r.Messages {
		if found := begunPattern.FindStringSubmatch(m.Content); found != nil {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.began[request] = beginning{found[1], found[2]}
			return true
		}
	}
	return false
}

// recorded reports whether the first ticket's transcript holds text.
func (f *fleet) recorded(text string) bool {
	entries := e2e.Must(f.records().Entries(f.t.Context(), store.EntryQuery{Ticket: f.Tickets()[0].ID}))(f.t)
	return slices.ContainsFunc(entries, func(e ticket.Entry) bool { return strings.Contains(e.Text, text) })
}

// deliver commits what is left, and reports.
func deliver(request string, r llmtest.Request, message string) llmtest.Reply {
	if !r.Contains("FINISHED") {
		return shell(r, finish)
	}
	return llmtest.Ready(message, "Fix "+request, "The fix.")
}

func moved(r llmtest.Request) bool { return r.Contains("You have moved to another machine") }

// gate returns a channel that is closed by open, or when the test ends.
func (f *fleet) gate() (opened <-chan struct{}, open func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	return ctx.Done(), cancel
}

func (f *fleet) awaitBegun(n int) {
	f.t.Helper()
	e2e.Await(f.t, fmt.Sprint(n, " tickets to begin"), func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return len(f.began) >= n
	})
}

func (f *fleet) beginning(request string) beginning {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.began[request]
}

// delivered waits for a request's one answer, and checks that it has one pull
// request with all that its first command left.
func (f *fleet) delivered(request string, issue *githubtest.Issue) (answer string) {
	t := f.t
	t.Helper()
	comments := f.AwaitComments(issue, 1)
	pulls := slices.DeleteFunc(f.Repo.Pulls(), func(p *githubtest.Pull) bool { return p.Title() != "Fix "+request })
	if len(comments) != 1 || len(pulls) != 1 {
		t.Fatalf("request %s has %d comments and %d pull requests, the first saying %q", request, len(comments), len(pulls), comments[0].Body())
	}
	word := f.beginning(request).word + "\n"
	for name, want := range map[string]string{"committed.txt": word, "staged.txt": word, "changed.txt": word + word, "untracked.txt": word} {
		if got, err := f.Repo.File(pulls[0].HeadSHA(), name); err != nil || got != want {
			t.Errorf("request %s: %s is %q (%v), want %q", request, name, got, err, want)
		}
	}
	return comments[0].Body()
}

func (f *fleet) workflows(query string) *workflowservice.ListWorkflowExecutionsResponse {
	return e2e.Must(f.temporal.ListWorkflow(f.t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query}))(f.t)
}

func (f *fleet) awaitRunningWorkflows(n int) {
	f.t.Helper()
	e2e.Await(f.t, fmt.Sprint(n, " running workflows"), func() bool { return len(f.workflows("ExecutionStatus = 'Running'").GetExecutions()) == n })
}

// history returns every event of every workflow, as text.
func (f *fleet) history() string {
	var b strings.Builder
	for _, info := range f.workflows("").GetExecutions() {
		events := f.temporal.GetWorkflowHistory(f.t.Context(), info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId(), false, 0)
		for events.HasNext() {
			b.WriteString(e2e.Must(events.Next())(f.t).String())
		}
	}
	return b.String()
}

// running reports whether any process has word in its command line.
func running(word string) bool {
	entries, _ := os.ReadDir("/proc")
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		line, _ := os.ReadFile("/proc/" + e.Name() + "/cmdline")
		return strings.Contains(string(line), word)
	})
}
