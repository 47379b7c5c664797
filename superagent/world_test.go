package superagent_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// The accounts on a world's Forge. mira and oskar are listed, and linty is a
// review bot on an ordinary account.
var (
	mira, oskar = st.Member("mira-k"), st.Member("oskar9")
	drifter     = source.Actor{ID: "drifter77", Kind: source.Person, Login: "drifter77"}
	linty       = source.Actor{ID: "linty", Kind: source.Person, Login: "linty"}
)

// soon is how long a world waits for something. It is under deliver.ChecksAppear,
// so a test fails if the host sits out a wait that it should skip.
const soon = 45 * time.Second

// world is the engine in virtual time, with its default waits, on a Forge in
// memory. The worker waits for the test to give it each step.
type world struct {
	*st.Agent
	t     *testing.T
	forge *st.Forge
	steps chan step

	mu          sync.Mutex
	directories map[string]*directory // by ticket
	heard       strings.Builder       // all that workers were told
	reads       []time.Time           // of a pull request, by the host
	hooks       map[string]hook
}

type worldOptions struct {
	// ci gives the repository a workflow file, so that checks are awaited.
	ci bool
	// fresh is a repository of which the host doesn't know yet that marking a
	// draft ready starts no checks.
	fresh  bool
	merger bool
	config func(*superagent.Config)
}

func worldTest(t *testing.T, o worldOptions, test func(*testing.T, *world)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		files := st.Files{"README.md": "kiln\n"}
		if o.ci {
			files[".github/workflows/ci.yml"] = "on: pull_request\n"
		}
		w := &world{t: t, forge: st.NewForge(files), steps: make(chan step, 64), directories: map[string]*directory{}, hooks: map[string]hook{}}
		cfg := w.forge.Config()
		cfg.Evaluator, cfg.Executor = pullRouter, ticket.ExecutorFunc(w.work)
		cfg.Forge, cfg.Mirror = hookedForge{w.forge, w}, hookedMirror{w.forge.Mirror, w}
		cfg.Policy.Sources[st.ForgeName] = policy.Access{Allow: []string{mira.ID, oskar.ID}, ReviewBots: []string{linty.ID}}
		if o.merger {
			cfg.Forge = hookedMerger{hookedForge{w.forge, w}}
		}
		if o.config != nil {
			o.config(&cfg)
		}
		w.Agent = st.Start(t, cfg)
		if o.ci && !o.fresh {
			w.meetCI()
		}
		test(t, w)
	})
}

// meetCI has the host see that marking a draft ready starts no checks.
func (w *world) meetCI() {
	_, pull := w.green("earlier.txt")
	w.sleep(deliver.ChecksAppear)
	w.rest(1, ticket.StageReview)
	w.set(pull, deliver.PullClosed)
	w.rest(1, ticket.StageEnded)
}

// hook stands in for a call to the Forge or the Mirror, which it may make.
type hook func(call func() error) error

// on sets the hook of a method, by name. A nil one removes it.
func (w *world) on(method string, h hook) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hooks[method] = h
}

func (w *world) call(method string, call func() error) error {
	w.mu.Lock()
	h := w.hooks[method]
	w.mu.Unlock()
	if h == nil {
		return call()
	}
	return h(call)
}

type hookedForge struct {
	*st.Forge
	w *world
}

func (f hookedForge) Pull(ctx context.Context, repository string, number int) (deliver.Pull, error) {
	f.w.mu.Lock()
	f.w.reads = append(f.w.reads, time.Now())
	f.w.mu.Unlock()
	return f.Forge.Pull(ctx, repository, number)
}

func (f hookedForge) Open(ctx context.Context, p deliver.Proposal) (pull deliver.Pull, err error) {
	err = f.w.call("Open", func() error {
		pull, err = f.Forge.Open(ctx, p)
		return err
	})
	if ctx.Err() != nil {
		return deliver.Pull{}, ctx.Err()
	}
	return pull, err
}

func (f hookedForge) Close(ctx context.Context, p deliver.Pull) error {
	return f.w.call("Close", func() error { return f.Forge.Close(ctx, p) })
}

type hookedMerger struct{ hookedForge }

func (f hookedMerger) Reviews(ctx context.Context, p deliver.Pull) ([]deliver.Review, int, error) {
	return st.MergingForge{Forge: f.Forge}.Reviews(ctx, p)
}

func (f hookedMerger) AutoMerge(ctx context.Context, p deliver.Pull, on bool) error {
	return f.w.call(fmt.Sprint("AutoMerge ", on), func() error { return st.MergingForge{Forge: f.Forge}.AutoMerge(ctx, p, on) })
}

type hookedMirror struct {
	*st.Mirror
	w *world
}

func (m hookedMirror) Push(ctx context.Context, r ticket.Remote, p ticket.Push) error {
	return m.w.call("Push", func() error { return m.Mirror.Push(ctx, r, p) })
}

// do gives the worker its next steps, and waits until it has taken them.
func (w *world) do(steps ...step) {
	w.t.Helper()
	for _, s := range steps {
		w.steps <- s
	}
	w.until("the worker to take its steps", func() bool { return len(w.steps) == 0 })
}

func (w *world) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// within lets time pass until ok holds with the engine at rest.
func (w *world) within(d time.Duration, what string, ok func() bool) {
	w.t.Helper()
	deadline := time.Now().Add(d)
	for synctest.Wait(); !ok(); w.sleep(time.Second) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s\n%s%+v", what, timelines(w.t, w.Agent), pullMust(w.Status(w.t.Context()))(w.t))
		}
	}
}

func (w *world) until(what string, ok func() bool) {
	w.t.Helper()
	w.within(soon, what, ok)
}

// told waits until a worker has been told text.
func (w *world) told(text string) {
	w.t.Helper()
	w.until("the worker to read "+text, func() bool { return w.saw(text) })
}

// ticket returns the newest ticket.
func (w *world) ticket() ticket.Ticket {
	synctest.Wait()
	return newest(w.Agent)
}

// rest waits until the newest ticket has had that many turns, is at the stage,
// and all that it had to say is out.
func (w *world) rest(turns int, stage ticket.Stage) (t ticket.Ticket) {
	w.t.Helper()
	w.until(fmt.Sprintf("the stage %s after turn %d", stage, turns), func() bool {
		t = w.ticket()
		return t.Turn.Number == turns && t.Stage() == stage && pullMust(w.Status(w.t.Context()))(w.t).Unsent == 0
	})
	return t
}

// checking waits until the commits of that turn are pushed and await checks.
func (w *world) checking(turn int) source.Thread {
	w.t.Helper()
	w.until(fmt.Sprint("the push of turn ", turn), func() bool {
		t := w.ticket()
		return t.Turn.Number == turn && !t.Turn.Running && t.Work.Phase == ticket.Checking
	})
	return w.pull().Thread
}

func (w *world) phase(want ticket.Phase) {
	w.t.Helper()
	if got := w.ticket().Work.Phase; got != want {
		w.t.Fatalf("the phase is %q, want %q\n%s", got, want, timelines(w.t, w.Agent))
	}
}

// pull returns the newest pull request as it stands.
func (w *world) pull() st.PullRequest {
	w.t.Helper()
	synctest.Wait()
	all := w.forge.Pulls()
	if len(all) == 0 {
		w.t.Fatalf("there is no pull request\n%s", timelines(w.t, w.Agent))
	}
	return all[len(all)-1]
}

// looked returns the times at which the host has read a pull request.
func (w *world) looked() []time.Time {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.reads)
}

// looks waits until the host has looked at a pull request three more times.
func (w *world) looks() {
	w.t.Helper()
	for range 3 {
		before := len(w.looked())
		w.within(6*time.Minute, "another look at the pull request", func() bool { return len(w.looked()) > before })
	}
}

// finished fails if the host has anything left to do for the newest ticket.
func (w *world) finished() {
	w.t.Helper()
	before := len(w.looked())
	waiting := pullMust(w.Records().Tickets(w.t.Context(), store.TicketQuery{ID: w.ticket().ID, Waiting: true}))(w.t)
	w.Restart()
	w.sleep(time.Hour)
	if looks := len(w.looked()) - before; looks > 0 || len(waiting) > 0 {
		w.t.Errorf("the host looked %d more times, and these wait: %+v", looks, waiting)
	}
}

func (w *world) ask() source.Thread {
	issue := w.forge.OpenIssue(drifter, "The kiln is cold. It should be warm.")
	w.forge.Comment(issue, mira, "@tern warm it")
	return issue
}

// pushed takes a request as far as a draft that awaits checks.
func (w *world) pushed() (issue, pull source.Thread) {
	w.t.Helper()
	issue = w.ask()
	w.do(commit("heat.txt", "warm"), ready("It is warm now."))
	return issue, w.checking(1)
}

// green takes a request to a draft whose one check passes, and returns once that
// is marked ready.
func (w *world) green(file string) (issue, pull source.Thread) {
	w.t.Helper()
	issue = w.ask()
	w.do(commit(file, "warm"), ready("It is warm now."))
	pull = w.checking(1)
	w.check(deliver.CheckPassed)
	w.until("the draft to be marked ready", func() bool { return !w.pull().Draft })
	return issue, pull
}

// announced takes a request as far as its announcement, in a world with no CI.
func (w *world) announced() (issue, pull source.Thread) {
	w.t.Helper()
	issue = w.ask()
	w.do(commit("heat.txt", "warm"), ready("It is warm now."))
	w.rest(1, ticket.StageReview)
	return issue, w.pull().Thread
}

// autoMerging takes a request as far as auto-merge, which waits for the check
// "signoff".
func (w *world) autoMerging() (issue, pull source.Thread) {
	w.t.Helper()
	issue, pull = w.announced()
	w.forge.Require("signoff")
	pullOK(w.t, w.forge.Approve(pull, oskar))
	w.until("auto-merge", func() bool { return w.pull().AutoMerge })
	return issue, pull
}

// check reports the check "test" on the newest pull request.
func (w *world) check(state deliver.CheckState) {
	w.t.Helper()
	w.forge.SetCheck(w.pull().Head, "test", state, "TestGlaze: too cold")
}

func (w *world) set(pull source.Thread, state deliver.PullState) {
	w.t.Helper()
	pullOK(w.t, w.forge.SetState(pull, state))
}

// said fails unless the agent's comments on a Thread hold these texts, one each.
// A link follows its text after an empty line.
func (w *world) said(on source.Thread, texts ...string) {
	w.t.Helper()
	synctest.Wait()
	var got []string
	for _, m := range w.forge.Threads.Messages(on.ID) {
		got = append(got, m.Text+"\n\n"+m.Link)
	}
	if !slices.EqualFunc(got, texts, strings.Contains) {
		w.t.Fatalf("the agent's comments on %s are %q, want %q\n%s", on.ID, got, texts, timelines(w.t, w.Agent))
	}
}

// has fails unless the newest pull request has a file with the content. Empty
// means no file.
func (w *world) has(file, content string) {
	w.t.Helper()
	if got := w.forge.Files(w.pull().Head)[file]; got != content {
		w.t.Fatalf("%s is %q, want %q\n%s", file, got, content, timelines(w.t, w.Agent))
	}
}
