package superagent_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	delivergithub "github.com/superagent/superagent/deliver/github"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/source/github/githubtest/contract"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/worker"
	"github.com/superagent/superagent/ticket/workspace"
)

const pullRepo = "acme/kiln"

// pullWorld is the engine with real git, the built-in worker and githubtest, for
// tests that need one of them. The worker's model waits for the test to give it each reply.
type pullWorld struct {
	*superagenttest.Agent
	t                          *testing.T
	hub                        *githubtest.Server
	repo                       *githubtest.Repo
	model                      *llmtest.Server
	tern, mira, oskar, drifter *githubtest.User
	replies                    chan llmtest.Reply
}

type pullOptions struct {
	// ci gives the repository a workflow file, so that checks are awaited.
	ci     bool
	files  map[string]string
	merger bool
	config func(*superagent.Config)
}

// pullRouter accepts every request, and takes no follow-up for a stop.
var pullRouter = eval.EvaluatorFunc(func(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
	if c.StopOnly {
		return eval.Assessment{Decision: eval.Ignore}, nil
	}
	a, err := superagenttest.AcceptAll.Assess(ctx, c)
	a.Title = "Warm the kiln"
	return a, err
})

func pullMust[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		pullOK(t, err)
		return v
	}
}

func pullOK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func pullStart(t *testing.T, o pullOptions) *pullWorld {
	t.Parallel()
	w := &pullWorld{t: t, replies: make(chan llmtest.Reply, 64)}
	dir, web := t.TempDir(), &http.Client{Transport: &http.Transport{}}
	w.hub = pullMust(githubtest.New(githubtest.Config{}))(t)
	t.Cleanup(func() { web.CloseIdleConnections(); _ = w.hub.Close() })
	contract.Watch(t, w.hub)
	w.tern, w.mira, w.oskar, w.drifter = w.hub.User("tern"), w.hub.User("mira-k"), w.hub.User("oskar9"), w.hub.User("drifter77")
	files := map[string]string{"README.md": "kiln\n"}
	if maps.Copy(files, o.files); o.ci {
		files[".github/workflows/ci.yml"] = "on: pull_request\n"
	}
	porter := w.hub.User("porter")
	w.repo = pullMust(w.hub.CreateRepo(githubtest.RepoConfig{Name: pullRepo, Files: files, Writers: []*githubtest.User{w.tern, w.mira, w.oskar, porter}}))(t)
	w.model = pullMust(llmtest.Start(llmtest.Config{Script: func(llmtest.Request) llmtest.Reply {
		select {
		case reply := <-w.replies:
			return reply
		case <-t.Context().Done():
			return llmtest.Fail(http.StatusServiceUnavailable)
		}
	}}))(t)
	t.Cleanup(w.model.Close)

	dial := func(u *githubtest.User) *github.Client {
		return pullMust(github.NewClient(github.ClientConfig{APIURL: w.hub.URL(), Token: u.Token(), HTTPClient: web, Unpaced: true}))(t)
	}
	client, secrets := dial(w.tern), &policy.Secrets{}
	cfg := superagent.Config{
		Secrets: secrets, Repositories: []superagent.Repository{{Name: pullRepo}},
		Sources:  []source.Source{pullMust(github.NewSource(github.Config{Client: client, Repositories: []string{pullRepo}, PollInterval: 50 * time.Millisecond}))(t)},
		Channels: map[string]deliver.Channel{github.Name: pullMust(delivergithub.NewChannel(delivergithub.ChannelConfig{Client: client}))(t)},
		Forge:    pullMust(delivergithub.NewForge(delivergithub.ForgeConfig{Client: client}))(t),
		Mirror:   pullMust(workspace.NewMirror(workspace.MirrorConfig{Dir: filepath.Join(dir, "mirrors"), Secrets: secrets}))(t),
		Executor: pullMust(worker.New(worker.Config{
			Model:      pullMust(llm.New(llm.Config{BaseURL: w.model.URL, Model: llmtest.ModelName, HTTPClient: web}))(t),
			Workspaces: pullMust(workspace.NewManager(workspace.Config{Dir: filepath.Join(dir, "tickets"), Runner: workspace.Unconfined{}}))(t),
			Background: superagenttest.Patience,
		}))(t),
		Evaluator: pullRouter,
		Policy:    policy.Policy{Sources: map[string]policy.Access{github.Name: {Allow: []string{"mira-k", "oskar9"}, ReviewBots: []string{"linty"}}}},
		Timing:    superagent.Timing{PullPoll: 25 * time.Millisecond, RetryDelay: 10 * time.Millisecond, ChecksAppear: time.Hour},
	}
	w.hub.User("linty")
	if o.merger {
		cfg.Forge = pullMust(delivergithub.NewMergingForge(delivergithub.ForgeConfig{Client: client}, dial(porter)))(t)
	}
	if o.config != nil {
		o.config(&cfg)
	}
	w.Agent = superagenttest.Start(t, cfg)
	w.until("the first poll", func() bool { return w.requests(0, "/issues/comments") > 0 })
	return w
}

// until waits for ok, and shows the timelines if it never holds.
func (w *pullWorld) until(what string, ok func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(superagenttest.Patience); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s\n%s\nthe model last read: %s\n%+v", what, w.timeline(), w.heard(), pullMust(w.Status(w.t.Context()))(w.t))
		}
	}
}

func (w *pullWorld) timeline() string { return timelines(w.t, w.Agent) }

func timelines(tb testing.TB, a *superagenttest.Agent) string {
	var b strings.Builder
	for _, t := range a.Tickets() {
		for _, e := range pullMust(a.Records().Entries(tb.Context(), store.EntryQuery{Ticket: t.ID, Timeline: true, Page: store.Page{Oldest: true}}))(tb) {
			fmt.Fprintln(&b, t.ID, e.Text)
		}
	}
	return b.String()
}

// do gives the model its next replies, and waits until it has used them.
func (w *pullWorld) do(replies ...llmtest.Reply) {
	w.t.Helper()
	for _, r := range replies {
		w.replies <- r
	}
	w.until("the model to be asked", func() bool { return len(w.replies) == 0 })
}

// reads waits until the worker's model has been shown text.
func (w *pullWorld) reads(text string) {
	w.t.Helper()
	w.until("the model to read "+text, func() bool { return w.saw(text) })
}

func (w *pullWorld) saw(text string) bool {
	all := w.model.Requests()
	return len(all) > 0 && all[len(all)-1].Contains(text)
}

func (w *pullWorld) heard() string {
	if all := w.model.Requests(); len(all) > 0 {
		return all[len(all)-1].Last().Content
	}
	return ""
}

// ticket returns the newest ticket.
func (w *pullWorld) ticket() ticket.Ticket { return newest(w.Agent) }

func newest(a *superagenttest.Agent) (t ticket.Ticket) {
	if all := a.Tickets(); len(all) > 0 {
		t = all[len(all)-1]
	}
	return t
}

// rest waits until the newest ticket has had that many turns, is at the stage,
// and all that it had to say is out.
func (w *pullWorld) rest(turns int, stage ticket.Stage) (t ticket.Ticket) {
	w.t.Helper()
	w.until(fmt.Sprintf("the stage %s after turn %d", stage, turns), func() bool {
		t = w.ticket()
		return t.Turn.Number == turns && t.Stage() == stage && pullMust(w.Status(w.t.Context()))(w.t).Unsent == 0
	})
	return t
}

// checking waits until the commits of that turn are pushed and await checks.
func (w *pullWorld) checking(turn int) *githubtest.Pull {
	w.t.Helper()
	w.until(fmt.Sprint("the push of turn ", turn), func() bool {
		t := w.ticket()
		return t.Turn.Number == turn && !t.Turn.Running && t.Work.Phase == ticket.Checking
	})
	return w.pull()
}

func (w *pullWorld) pull() *githubtest.Pull { return w.repo.Pull(w.ticket().Work.Pull.Pull) }

func (w *pullWorld) requests(from int, suffix string) (n int) {
	for _, x := range w.hub.Requests()[from:] {
		if strings.HasSuffix(x.Path, suffix) {
			n++
		}
	}
	return n
}

// looks waits until the host has looked at the pull request in full since now.
func (w *pullWorld) looks() {
	w.t.Helper()
	from, path := len(w.hub.Requests()), fmt.Sprint("/pulls/", w.ticket().Work.Pull.Pull)
	w.until("more looks at the pull request", func() bool { return w.requests(from, path) >= 4 })
}

// passes has a draft's check pass, and cuts short the wait for checks that
// marking it ready may start.
func (w *pullWorld) passes(p *githubtest.Pull) {
	w.t.Helper()
	w.check(p, "success")
	w.until("the draft to be marked ready", func() bool { return w.ticket().Work.Phase == ticket.Confirming })
	w.Config.Timing.ChecksAppear = time.Millisecond
	w.Restart()
}

// stored waits until the engine has that many Triggers of a kind.
func (w *pullWorld) stored(kind source.Kind, n int) {
	w.t.Helper()
	w.until(fmt.Sprint(n, " triggers of the kind ", kind), func() bool {
		all := pullMust(w.Records().Triggers(w.t.Context(), store.TriggerQuery{}))(w.t)
		return len(slices.DeleteFunc(all, func(t store.Trigger) bool { return t.Kind != kind || t.Actor.Own })) == n
	})
}

func (w *pullWorld) ask() *githubtest.Issue {
	issue := w.repo.OpenIssue(w.drifter, "The kiln is cold", "It should be warm.")
	issue.Comment(w.mira, "@tern warm it")
	return issue
}

func (w *pullWorld) askInChat(text string) store.Trigger {
	m := superagenttest.Mention("c", superagenttest.Asker, text)
	m.Thread.Repository, m.Thread.URL, m.Actor.Name = pullRepo, "https://chat.example/t/c", "Ilse Brandt"
	return w.Decide(m)
}

// announced takes a request as far as its announcement, in a world with no CI.
func (w *pullWorld) announced() (*githubtest.Issue, *githubtest.Pull) {
	w.t.Helper()
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	w.rest(1, ticket.StageReview)
	return issue, w.pull()
}

func (w *pullWorld) check(p *githubtest.Pull, conclusion string) {
	w.t.Helper()
	pullOK(w.t, w.repo.SetCheck(p.HeadSHA(), githubtest.Check{Conclusion: conclusion, Log: "TestGlaze: too cold"}))
}

func (w *pullWorld) commit(who *githubtest.User, branch, file, content string) string {
	w.t.Helper()
	return pullMust(w.repo.Commit(who, githubtest.Change{Branch: branch, Files: map[string]string{file: content + "\n"}}))(w.t)
}

// said fails unless the agent's comments on an issue hold these texts, one each.
func (w *pullWorld) said(issue *githubtest.Issue, texts ...string) {
	w.t.Helper()
	var got []string
	for _, c := range issue.CommentsBy(w.tern) {
		got = append(got, c.Body())
	}
	if !slices.EqualFunc(got, texts, strings.Contains) {
		w.t.Fatalf("the agent's comments on #%d are %q, want %q\n%s", issue.Number(), got, texts, w.timeline())
	}
}

// has fails unless a file at a revision has the content. Empty means no file.
func (w *pullWorld) has(revision, file, content string) {
	w.t.Helper()
	if got, _ := w.repo.File(revision, file); strings.TrimSpace(got) != content {
		w.t.Fatalf("%s at %s is %q, want %q\n%s", file, revision, got, content, w.timeline())
	}
}

// held returns the rules in the newest ticket's ledger, oldest first.
func (w *pullWorld) held() (rules []deliver.Rule) {
	for _, m := range pullMust(w.Ledger(w.t.Context(), w.ticket().ID))(w.t).Held {
		rules = append(rules, m.Rule)
	}
	return rules
}

func pullCommit(file, content string) llmtest.Reply {
	return llmtest.Shell(fmt.Sprintf("echo %s > %s && git add . && git commit -qm 'Set %[2]s to %[1]s'", content, file))
}

func pullReady(message string) llmtest.Reply {
	return llmtest.Ready(message, "Warm the kiln", "It was cold.")
}

func pullFinding(c *githubtest.ReviewComment, verdict, reason string) llmtest.Reply {
	return llmtest.Call("answer_finding", llmtest.Args{"finding": github.Ref{Kind: github.InlineRef, ID: c.ID()}.String(), "verdict": verdict, "reason": reason})
}
