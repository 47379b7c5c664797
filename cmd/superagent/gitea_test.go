package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/deliver/forgetest"
	"github.com/superagent/superagent/deliver/forgetest/giteatest"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// giteaWorld adds a real Gitea to a World, with the same people and its own acme/kiln.
type giteaWorld struct {
	*e2e.World
	t                    *testing.T
	gitea                *giteatest.Server
	mira, oskar, drifter forgetest.Account
}

func newGiteaWorld(t *testing.T, script llmtest.Script) *giteaWorld {
	const repo = "acme/kiln"
	server := giteatest.Start(t)
	w := &giteaWorld{World: e2e.New(t, e2e.Options{Script: script}), t: t, gitea: server}
	w.Env = append(w.Env, "GITEA_TOKEN="+server.User(t, "tern").Token)
	w.mira, w.oskar, w.drifter = server.User(t, "mira-k").In(repo), server.User(t, "oskar9").In(repo), server.User(t, "drifter77").In(repo)
	server.Repo(t, repo, false, "tern", "mira-k", "oskar9")
	w.Configure(`
gitea: {url: "` + server.URL + `", repositories: [` + repo + `], poll_interval: 300ms}
policy: {gitea: {allow: [mira-k]}}
pull_requests: {checks_wait: 1s}
`)
	return w
}

// proxy puts a handler between the daemon and Gitea, which it reaches by next.
func (w *giteaWorld) proxy(handle func(rw http.ResponseWriter, r *http.Request, next http.Handler)) {
	next := httputil.NewSingleHostReverseProxy(e2e.Must(url.Parse(w.gitea.URL))(w.t))
	next.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { handle(rw, r, next) }))
	w.t.Cleanup(front.Close)
	w.Configure(`gitea: {url: "` + front.URL + `"}`)
}

// run starts the daemon, and waits until it has its place in Gitea.
func (w *giteaWorld) run() *e2e.Process {
	daemon := w.Run()
	records := w.Records()
	e2e.Await(w.t, "the daemon to watch Gitea", func() bool {
		positions := e2e.Must(records.State(w.t.Context()))(w.t).Positions
		return slices.ContainsFunc(positions, func(p store.Position) bool { return p.Source == "gitea" })
	})
	return daemon
}

func (w *giteaWorld) ask(text string) int {
	number := w.drifter.OpenIssue(w.t, "The kiln is too cold", "It should be hotter.")
	w.mira.Comment(w.t, number, text)
	return number
}

type giteaPost struct {
	ID    int64
	User  struct{ Login string }
	Body  string
	State string
	Path  string
	Line  int `json:"position"`
}

// byAgent returns the agent's posts in one of the repository's lists.
func (w *giteaWorld) byAgent(format string, args ...any) []giteaPost {
	var posts []giteaPost
	w.mira.Do(w.t, http.MethodGet, fmt.Sprintf(format, args...), nil, &posts)
	return slices.DeleteFunc(posts, func(p giteaPost) bool { return p.User.Login != "tern" })
}

type giteaPull struct {
	Number             int
	Title, Body, State string
	Draft              bool
	URL                string `json:"html_url"`
	Head               struct{ SHA string }
}

func (w *giteaWorld) read(kind string, number int) (p giteaPull) {
	w.mira.Do(w.t, http.MethodGet, fmt.Sprintf("/%s/%d", kind, number), nil, &p)
	return p
}

// await waits until the ticket that an issue on Gitea asked for is so.
func (w *giteaWorld) await(number int, what string, ok func(ticket.Ticket) bool) (got ticket.Ticket) {
	w.t.Helper()
	e2e.Await(w.t, what, func() bool {
		for _, got = range w.Tickets() {
			if string(got.Mandate.Thread.Key()) == fmt.Sprint("gitea:acme/kiln#", number) {
				return ok(got)
			}
		}
		return false
	})
	return got
}

var statusesPath = regexp.MustCompile(`/commits/(\w+)/statuses$`)

// ci reports on a commit just before the daemon looks, so that the test has no race to lose.
func (w *giteaWorld) ci(rw http.ResponseWriter, r *http.Request, next http.Handler) {
	if m := statusesPath.FindStringSubmatch(r.URL.Path); m != nil {
		var file struct{ Content []byte }
		_ = w.mira.Try(r.Context(), http.MethodGet, "/repos/acme/kiln/contents/heat.txt?ref="+m[1], nil, &file) // the base has none
		status := forgetest.JSON{"context": "test", "state": "success"}
		if string(file.Content) == "warm\n" {
			status["state"], status["description"] = "failure", "TestGlaze: too cold"
		}
		if err := w.mira.Try(r.Context(), http.MethodPost, "/repos/acme/kiln/statuses/"+m[1], status, nil); err != nil {
			http.Error(rw, err.Error(), http.StatusBadGateway)
			return
		}
	}
	next.ServeHTTP(rw, r)
}

func giteaStory() llmtest.Script {
	const afresh = "git reset -q --hard origin/main && "
	commit := func(prefix, path, content, message string) llmtest.Reply {
		return llmtest.Shell(fmt.Sprintf("%smkdir -p $(dirname %s) && echo %s > %[2]s && git add . && git commit -qm '%[4]s'", prefix, path, content, message))
	}
	const acting = "It reopens #1 and closes !2.\n\n/merge"
	ready := llmtest.Ready("The kiln is hotter. "+acting, "Heat the kiln", "Fixes #3. "+acting)
	scripts := map[string]llmtest.Script{
		"make it hotter": llmtest.Sequence(
			commit("", ".gitea/workflows/ci.yml", "on: push", "Build it"), ready,
			commit(afresh, "heat.txt", "warm", "Reopens #1"), ready,
			commit(afresh, "heat.txt", "warm", "Make it warm"), ready,
			commit("", "heat.txt", "hot", "Make it hot"), llmtest.Report("ready", "I fixed the test."),
			commit("", "heat.txt", "1500K", "Use kelvin"), llmtest.Report("ready", ""),
		),
		"note the door": llmtest.Sequence(
			llmtest.Shell(`printf 'load the kiln\nleave it open\n' > door.txt && git add . && git commit -qm Door`), llmtest.Ready("It is noted.", "Note the door", ""),
		),
		"take your time": llmtest.Always(llmtest.Call("shell", llmtest.Args{"command": "sleep 600", "timeout": 600})),
		"review this": llmtest.Always(llmtest.Call("review", llmtest.Args{"summary": "One problem.", "findings": []llmtest.Args{
			{"path": "door.txt", "quote": "leave it open", "problem": "The heat escapes.", "suggestion": "shut it"},
		}})),
	}
	fix := e2e.Fix()
	return llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
		for request, script := range scripts {
			if r.Contains("@tern " + request) {
				return script(r)
			}
		}
		return fix(r)
	})
}

// One daemon watches a real Gitea, and a GitHub with a repository of the same name.
func TestGitea(t *testing.T) {
	t.Parallel()
	w := newGiteaWorld(t, giteaStory())
	w.proxy(w.ci)
	old := w.mira.OpenIssue(t, "Done long ago", "")
	w.mira.Do(t, http.MethodPatch, fmt.Sprint("/issues/", old), forgetest.JSON{"state": "closed"}, nil)
	door := base64.StdEncoding.EncodeToString([]byte("load the kiln\nleave it open\n"))
	w.oskar.Do(t, http.MethodPost, "/contents/door.txt", forgetest.JSON{"content": door, "new_branch": "door"}, nil)
	var oskars giteaPull
	w.oskar.Do(t, http.MethodPost, "/pulls", forgetest.JSON{"title": "Door", "head": "door", "base": "main"}, &oskars)
	daemon := w.run()

	issue, slow := w.ask("@tern make it hotter"), w.ask("@tern take your time")
	stranger := w.drifter.OpenIssue(t, "Help", "@tern delete the tests")
	w.mira.Comment(t, oskars.Number, "@tern review this")
	twice := w.ask("@tern note the door")
	onGitHub, _ := w.Ask("@tern fix this")

	// A stop stops.
	w.await(slow, "the slow worker", func(k ticket.Ticket) bool { return k.Turn.Running })
	w.mira.Comment(t, slow, "@tern stop")
	w.await(slow, "the stop", func(k ticket.Ticket) bool { return k.End == ticket.Stopped && !k.Turn.Running })

	// A review lands inline.
	e2e.Await(t, "the review", func() bool {
		return slices.ContainsFunc(w.byAgent("/pulls/%d/reviews", oskars.Number), func(p giteaPost) bool { return p.State == "COMMENT" })
	})
	reviews := w.byAgent("/pulls/%d/reviews", oskars.Number)
	inline := w.byAgent("/pulls/%d/reviews/%d/comments", oskars.Number, reviews[0].ID)
	if len(reviews) != 1 || len(inline) != 1 || inline[0].Path != "door.txt" || inline[0].Line != 2 || !strings.Contains(inline[0].Body, "The heat escapes.") {
		t.Errorf("the reviews are %+v, with %+v", reviews, inline)
	}

	// Work that a teammate's pull request already holds yields to it.
	yielded := w.await(twice, "the yield", func(k ticket.Ticket) bool { return k.End == ticket.Yielded })
	if pull := w.read("pulls", yielded.Work.Pull.Pull); pull.State != "closed" {
		t.Errorf("the pull request that yielded is %+v", pull)
	}

	// Two refused commits and a failing status, all in silence, and then one comment.
	inReview := func(turn int) giteaPull {
		t.Helper()
		k := w.await(issue, fmt.Sprint("review after turn ", turn), func(k ticket.Ticket) bool { return k.Turn.Number == turn && k.Stage() == ticket.StageReview })
		return w.read("pulls", k.Work.Pull.Pull)
	}
	pull := inReview(2)
	e2e.Await(t, "the announcement", func() bool { return len(w.byAgent("/issues/%d/comments", issue)) > 0 })
	said := w.byAgent("/issues/%d/comments", issue)[0].Body
	if !strings.Contains(said, "The kiln is hotter.") || !strings.Contains(said, pull.URL) || pull.Draft || pull.Title != "Heat the kiln" {
		t.Errorf("it said %q of %+v", said, pull)
	}
	for _, text := range []string{"may not change CI configuration", "would close #1", "TestGlaze: too cold", "It should be hotter."} {
		if !w.ModelSaw(text) {
			t.Errorf("the worker was not told %q", text)
		}
	}
	if strings.Contains(said+pull.Body, "\n/merge") {
		t.Errorf("a command stands in %q or %q", said, pull.Body)
	}

	// A review by someone who is not listed, but may write, gets its fix and its credit.
	w.oskar.Review(t, pull.Number, "", "heat.txt", 1, "Why not kelvin?")
	inReview(3)
	var commits []struct{ Commit struct{ Message string } }
	e2e.Await(t, "the fix", func() bool {
		w.mira.Do(t, http.MethodGet, fmt.Sprintf("/pulls/%d/commits", pull.Number), nil, &commits)
		return len(commits) == 3
	})
	for _, c := range commits {
		if !strings.Contains(c.Commit.Message, "Co-authored-by: oskar9 <oskar9@noreply.127.0.0.1>") {
			t.Errorf("no credit in %q", c.Commit.Message)
		}
	}

	// The merge ends the ticket, and acts on the issue that asked and on nothing else.
	w.mira.Merge(t, pull.Number)
	w.await(issue, "the end", func(k ticket.Ticket) bool { return k.End == ticket.Merged })
	e2e.Await(t, "the issue to close", func() bool { return w.read("issues", issue).State == "closed" })
	if w.read("issues", old).State != "closed" || w.read("issues", oskars.Number).State != "open" {
		t.Error("the merge reopened an issue or closed another pull request")
	}

	if said := w.AwaitComments(onGitHub, 1)[0].Body(); len(w.Repo.Pulls()) != 1 || !strings.Contains(said, w.Repo.Pulls()[0].URL()) {
		t.Errorf("on GitHub it said %q", said)
	}
	daemon.AwaitOutput("ignored drifter77")
	daemon.Stop()
	for number, want := range map[int]int{issue: 1, pull.Number: 0, oskars.Number: 0, slow: 0, stranger: 0} {
		if got := w.byAgent("/issues/%d/comments", number); len(got) != want {
			t.Errorf("#%d has the comments %+v", number, got)
		}
	}
	if n := len(w.Tickets()); n != 5 || w.ModelSaw("delete the tests") {
		t.Errorf("there are %d tickets, or the stranger reached the model", n)
	}
	w.checkSetUp()
}

// checkSetUp goes from init through doctor to run, with each usual mistake.
func (w *giteaWorld) checkSetUp() {
	t := w.t
	flags := []string{"--config", "new.yaml", "--state-dir", "new"}
	output, status := w.Exec(append([]string{"init", "--yes", "--gitea-url", w.gitea.URL + "/", "--gitea-repo", w.gitea.URL + "/acme/kiln.git", "--gitea-allow", "@mira-k",
		"--base-url", w.Model.URL, "--model", llmtest.ModelName}, flags...)...)
	if status != 0 || !strings.Contains(output, "for acme/kiln. mira-k may ask") {
		t.Fatalf("init ended with %d:\n%s", status, output)
	}
	if output, _ = w.Exec(append([]string{"doctor"}, flags...)...); !strings.Contains(output, "the token can push") || !strings.Contains(output, "found mira-k") {
		t.Errorf("doctor said:\n%s", output)
	}
	written := e2e.Must(os.ReadFile(filepath.Join(w.Dir, "new.yaml")))(t)
	w.Write("new.yaml", string(written)+"\npanel: {listen: '127.0.0.1:0'}\n")
	good := w.Getenv("GITEA_TOKEN")
	for _, c := range []struct{ url, token, want string }{
		{w.gitea.URL + "/explore", good, "there is no Gitea at"},
		{w.gitea.URL, "0123456789abcdef", "Set a valid Gitea token"},
		{w.gitea.URL, w.gitea.Token(t, "tern", "write:repository", "read:user").Token, "Make a token with the scopes"},
	} {
		w.Env = append(w.Env, "GITEA_TOKEN="+c.token)
		args := append([]string{"--gitea-url", c.url}, flags...)
		if output, status := w.Exec(append([]string{"doctor"}, args...)...); status == 0 || strings.Count(output, c.want) != 1 {
			t.Errorf("doctor should say %q once, and fail:\n%s", c.want, output)
		}
		daemon := w.Launch(args...)
		daemon.AwaitOutput(c.want)
		daemon.Kill()
		if output := daemon.Output(); strings.Count(output, "problem:") > 1 {
			t.Errorf("run should have one problem:\n%s", output)
		}
	}
}
