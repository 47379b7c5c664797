package e2e

import (
	"cmp"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/source/github/githubtest/contract"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/ticket"
)

// ModelKey is the only key that a World's model accepts.
const ModelKey = "model-key-for-tests"

// Options shapes a World. The zero value is the repository acme/kiln and a
// model that follows [Fix].
type Options struct {
	// Program is the binary under cmd. It defaults to "superagent".
	Program string
	Script  llmtest.Script
	Service Service
	Repo    githubtest.RepoConfig
	GitHub  githubtest.Config
	// Models, when set, are the only names that the model answers to.
	Models []string
}

// World is a GitHub, a model and a folder with a configuration file for them.
// The agent is tern. mira-k and oskar9 are listed, and drifter77 is not.
type World struct {
	GitHub *githubtest.Server
	Repo   *githubtest.Repo
	Model  *llmtest.Server

	Tern, Mira, Oskar, Drifter *githubtest.User

	// Dir is the working directory of each command. It holds superagent.yaml.
	Dir string
	// Env is added to each command's environment, as NAME=value. Later entries win.
	Env []string
	// Wrapper, if set, is the start of each command line.
	Wrapper []string

	t       testing.TB
	program string
	config  settings
}

// settings is a YAML mapping.
type settings = map[string]any

// Fix is a model that accepts each request, and commits the file fixed.txt.
func Fix() llmtest.Script {
	return llmtest.Roles(Router(), llmtest.Sequence(
		llmtest.Shell("echo fixed > fixed.txt && git add . && git commit -qm 'Fix it'"),
		llmtest.Ready("It is fixed.", "Fix it", "The fix."),
	))
}

// Router accepts each request, and takes no follow-up for a stop.
func Router() llmtest.Script {
	return func(r llmtest.Request) llmtest.Reply {
		if r.StopOnly() {
			return llmtest.Ignore()
		}
		return llmtest.Accept("Fix it")
	}
}

// Must returns a function that gives v, or fails the test with err.
func Must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// New starts a World's servers, which end with the test.
func New(t testing.TB, o Options) *World {
	t.Helper()
	w := &World{t: t, program: cmp.Or(o.Program, "superagent"), Dir: t.TempDir(), config: settings{}}
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+w", w.Dir).Run() }) // Go's module cache is read-only
	w.GitHub = Must(githubtest.New(o.GitHub))(t)
	t.Cleanup(func() { _ = w.GitHub.Close() })
	contract.Watch(t, w.GitHub)
	w.Mira = Must(w.GitHub.AddUser(githubtest.UserConfig{Login: "mira-k", ID: 501}))(t)
	w.Tern, w.Oskar, w.Drifter = w.GitHub.User("tern"), w.GitHub.User("oskar9"), w.GitHub.User("drifter77")
	o.Repo.Name, o.Repo.Writers = cmp.Or(o.Repo.Name, "acme/kiln"), []*githubtest.User{w.Tern, w.Mira, w.Oskar}
	w.Repo = Must(w.GitHub.CreateRepo(o.Repo))(t)
	if o.Script == nil {
		o.Script = Fix()
	}
	w.Model = Must(llmtest.Start(llmtest.Config{Script: o.Script, Provider: o.Service.Provider, APIKey: ModelKey, Models: o.Models}))(t)
	t.Cleanup(w.Model.Close)
	w.Env = []string{"GITHUB_TOKEN=" + w.Tern.Token(), "SUPERAGENT_API_KEY=" + ModelKey, "DEEPSEEK_API_KEY="}
	w.Configure(`
model: {base_url: "` + w.Model.URL + `", name: ` + cmp.Or(o.Service.Model, llmtest.ModelName) + `}
github: {api_url: "` + w.GitHub.URL() + `", repositories: [` + o.Repo.Name + `], poll_interval: 100ms, unpaced: true}
policy: {github: {allow: [mira-k, oskar9]}}
panel: {listen: "127.0.0.1:0"}
`)
	if o.Service.Wire != "" {
		w.Configure("model: {api: " + string(o.Service.Wire) + "}")
	}
	return w
}

// Configure merges YAML into the configuration file. A null removes its key.
func (w *World) Configure(text string) {
	w.t.Helper()
	var more settings
	if err := yaml.Unmarshal([]byte(text), &more); err != nil {
		w.t.Fatal(err)
	}
	merge(w.config, more)
	w.Write("superagent.yaml", string(Must(yaml.Marshal(w.config))(w.t)))
}

func merge(into, from settings) {
	for key, value := range from {
		inner, isMap := value.(settings)
		old, wasMap := into[key].(settings)
		if isMap && wasMap {
			merge(old, inner)
		} else {
			into[key] = value
		}
	}
	maps.DeleteFunc(into, func(_ string, value any) bool { return value == nil })
}

// Write writes a file under Dir.
func (w *World) Write(name, text string) {
	w.t.Helper()
	path := filepath.Join(w.Dir, name)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		w.t.Fatal(err)
	}
}

// Getenv returns a variable as Env has it.
func (w *World) Getenv(name string) string {
	for _, entry := range slices.Backward(w.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Command returns the binary with these arguments, in Dir and with Env.
func (w *World) Command(args ...string) *exec.Cmd {
	w.t.Helper()
	line := slices.Concat(w.Wrapper, []string{Binary(w.t, w.program)}, args)
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Env = w.Dir, append(os.Environ(), w.Env...)
	return cmd
}

// Exec runs the binary to its end, and returns what it printed and its status.
func (w *World) Exec(args ...string) (output string, status int) {
	w.t.Helper()
	p := Start(w.t, w.Command(args...))
	status = p.Wait()
	return p.Output(), status
}

// Launch starts the daemon, and doesn't wait for it.
func (w *World) Launch(args ...string) *Process {
	w.t.Helper()
	return Start(w.t, w.Command(append([]string{"run"}, args...)...))
}

// Run starts the daemon, and waits until it is watching GitHub.
func (w *World) Run(args ...string) *Process {
	w.t.Helper()
	from := len(w.GitHub.Requests())
	p := w.Launch(args...)
	Await(w.t, "the daemon to watch GitHub", func() bool { return p.Exited() || w.idlePolls(from) > 0 })
	if p.Exited() {
		w.t.Fatal("the daemon ended")
	}
	return p
}

// AwaitPolls waits until n more requests for a feed have found nothing new.
func (w *World) AwaitPolls(n int) {
	w.t.Helper()
	from := len(w.GitHub.Requests())
	Await(w.t, "idle polls", func() bool { return w.idlePolls(from) >= n })
}

func (w *World) idlePolls(from int) (n int) {
	for _, x := range w.GitHub.Requests()[from:] {
		if x.Status == http.StatusNotModified && strings.Contains(x.Path, "/issues") {
			n++
		}
	}
	return n
}

// Ask has drifter77 open an issue, and mira-k comment on it.
func (w *World) Ask(text string) (*githubtest.Issue, *githubtest.Comment) {
	issue := w.Repo.OpenIssue(w.Drifter, "The kiln is too cold", "It should be hotter.")
	return issue, issue.Comment(w.Mira, text)
}

// AwaitComments waits until the agent has written n comments on an issue, and
// returns all that it has.
func (w *World) AwaitComments(issue *githubtest.Issue, n int) []*githubtest.Comment {
	w.t.Helper()
	Await(w.t, "the agent's comments", func() bool { return len(issue.CommentsBy(w.Tern)) >= n })
	return issue.CommentsBy(w.Tern)
}

// ModelSaw reports whether any request to the model held text.
func (w *World) ModelSaw(text string) bool {
	return slices.ContainsFunc(w.Model.Requests(), func(r llmtest.Request) bool { return r.Contains(text) })
}

// Records opens the daemon's database for reading, until the test ends.
func (w *World) Records() store.Reader {
	w.t.Helper()
	db := Must(sqlite.OpenReadOnly(w.t.Context(), filepath.Join(w.Dir, "state", "superagent.db")))(w.t)
	w.t.Cleanup(func() { _ = db.Close() })
	return db
}

// Tickets returns the daemon's tickets, oldest first.
func (w *World) Tickets() []ticket.Ticket {
	w.t.Helper()
	db := Must(sqlite.OpenReadOnly(w.t.Context(), filepath.Join(w.Dir, "state", "superagent.db")))(w.t)
	defer db.Close()
	var tickets []ticket.Ticket
	for _, t := range Must(db.Tickets(w.t.Context(), store.TicketQuery{Page: store.Page{Oldest: true}}))(w.t) {
		tickets = append(tickets, t.Ticket)
	}
	return tickets
}
