package doctor_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/doctor"
)

func noEnv(string) string { return "" }

func ExampleGaps() {
	file, err := config.Parse([]byte("github: {repositories: [acme/kiln]}"))
	if err != nil {
		panic(err)
	}
	for _, gap := range doctor.Gaps(file, doctor.Config{Getenv: noEnv}) {
		fmt.Println(gap.Detail)
	}
	// Output:
	// nobody may ask
	// GITHUB_TOKEN is not set
	// DEEPSEEK_API_KEY is not set
}

// examine runs the checks in an empty folder, and returns one line for each result.
func examine(t *testing.T, text string, cfg doctor.Config) string {
	t.Helper()
	file, err := config.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var lines strings.Builder
	for _, r := range doctor.Run(t.Context(), file, cfg) {
		fmt.Fprintf(&lines, "%s %s: %s | %s\n", r.Verdict, r.Check, r.Detail, r.Fix)
	}
	return lines.String()
}

func contains(t *testing.T, got string, wanted ...string) {
	t.Helper()
	if i := slices.IndexFunc(wanted, func(w string) bool { return !strings.Contains(got, w) }); i >= 0 {
		t.Errorf("%q is not in:\n%s", wanted[i], got)
	}
}

func TestEachLocalFaultIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := exec.Command("git", "init", "-q", "--bare", "good.git").Run(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("taken", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	busy := httptest.NewServer(http.NotFoundHandler())
	defer busy.Close()
	const text = `
prompts_dir: ./team
inbox: {dir: ./taken}
repositories: [{url: ./good.git}, {url: ./gone.git}]
workers: {sandbox: false, agent: {command: no-such-agent}}
policy: {inbx: {allow: [mira]}}
`
	contains(t, examine(t, text+"panel: {listen: '"+busy.Listener.Addr().String()+"'}", doctor.Config{Getenv: noEnv}),
		"failed configuration: policy.inbx", "failed prompts", "failed inbox", "ok repository good", "failed repository gone", "warning sandbox",
		"failed agent: find the agent", "skipped router model: needs DEEPSEEK_API_KEY", "ok git", "ok state directory", "failed panel.listen")
	if entries, _ := os.ReadDir("."); len(entries) != 2 {
		t.Errorf("the checks left files behind: %v", entries)
	}

	t.Setenv("PATH", t.TempDir())
	got := examine(t, text, doctor.Config{Getenv: noEnv})
	contains(t, got, "failed git", "skipped repository good: needs git", "skipped agent")
	if strings.Count(got, "Install git") != 1 {
		t.Errorf("one cause is not reported once:\n%s", got)
	}
}

func TestAWorkerThatCouldNeverWorkFails(t *testing.T) {
	t.Chdir(t.TempDir())
	model, err := llmtest.Start(llmtest.Config{Script: llmtest.Always(llmtest.Call("ping", nil))})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	for workers, want := range map[string]string{
		"model: {context_tokens: 2048}":                                   "failed workers' model: a context of 2048 tokens is too small",
		"model: {context_tokens: 8192}":                                   "ok workers' model",
		"model: {context_tokens: 8192}, agent: {preset: codex}":           "failed workers' model: a context of 8192 tokens is too small",
		"agent: {command: sh, args: [-c, 'echo no licence >&2; exit 3']}": "failed agent",
	} {
		text := fmt.Sprintf("{model: {base_url: %q}, workers: {sandbox: false, %s}}", model.URL, workers)
		contains(t, examine(t, text, doctor.Config{Getenv: noEnv}), want)
	}
}

func TestAStateDirBehindABrokenLinkFails(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Symlink("unmounted", "state"); err != nil {
		t.Fatal(err)
	}
	contains(t, examine(t, "workers: {sandbox: false}", doctor.Config{Getenv: noEnv}), "failed state directory", "is a link to unmounted")
}

func TestASilentServiceTimesOut(t *testing.T) {
	t.Chdir(t.TempDir())
	release := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer silent.Close()
	defer close(release)
	got := examine(t, fmt.Sprintf("{github: {api_url: %[1]q, repositories: [a/b]}, model: {base_url: %[1]q}, workers: {sandbox: false}}", silent.URL),
		doctor.Config{Timeout: 100 * time.Millisecond, Getenv: func(string) string { return "some-long-secret" }})
	contains(t, got, "failed github: no answer in time", "failed router model: no answer in time", "skipped workers' model")
}

func TestPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	hub, err := githubtest.New(githubtest.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer hub.Close()
	tern := hub.User("tern")
	for _, repo := range []githubtest.RepoConfig{{Name: "acme/kiln", Writers: []*githubtest.User{tern}}, {Name: "acme/glaze"}, {Name: "acme/clay"}} {
		if _, err := hub.CreateRepo(repo); err != nil {
			t.Fatal(err)
		}
	}
	hub.Inject(githubtest.Forbidden().On("GET", "/repos/acme/kiln/commits/*/check-runs", 0))
	hub.Inject(githubtest.Forbidden().On("GET", "/repos/acme/glaze/pulls", 0))
	env := map[string]string{"GITHUB_TOKEN": tern.Token(), "MERGE_TOKEN": tern.Token()}
	got := examine(t, `
github: {api_url: "`+hub.URL()+`", merge_token_env: MERGE_TOKEN, repositories: [acme/kiln, acme/glaze, acme/clay]}
workers: {sandbox: false}`, doctor.Config{Getenv: func(name string) string { return env[name] }})
	contains(t, got, "warning repository acme/kiln: read checks", "failed repository acme/glaze: read pull requests",
		"failed repository acme/glaze: the token may not push", "failed repository acme/clay: as for repository acme/glaze", "the agent's own account")
}
