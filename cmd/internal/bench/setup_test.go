package bench

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

// project is a repository whose dependencies a loopback registry serves.
type project struct {
	name  string
	files map[string]string
	// env names the registry to the daemon, as a company's mirror.
	env []string
	// test installs what is missing, and runs the tests.
	test string
}

func output(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	var complaint strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, &complaint)
	}
	return strings.TrimSpace(string(out))
}

func serveFiles(t *testing.T, dir string) (url string) {
	registry := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(registry.Close)
	return registry.URL
}

const goTest = `package kiln

import (
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
)

func TestHeat(t *testing.T) {
	var a, b struct{ Heat int }
	_, err := toml.Decode("Heat = 900", &a)
	if err != nil || yaml.Unmarshal([]byte("heat: 900"), &b) != nil || !cmp.Equal(a, b) || goldmark.Convert(nil, &strings.Builder{}) != nil {
		t.Fail()
	}
}
`

// goProject depends on four of this module's own dependencies, which the module cache holds.
func goProject(t *testing.T) project {
	modules := []string{"github.com/BurntSushi/toml", "github.com/goccy/go-yaml", "github.com/google/go-cmp", "github.com/yuin/goldmark"}
	const offline = "GOPROXY=off"
	required := output(t, e2e.Root(), []string{offline}, append([]string{"go", "list", "-m"}, modules...)...)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/kiln\n\ngo 1.26.0\n\nrequire (\n"+required+"\n)\n"), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "kiln_test.go"), []byte(goTest), 0o600))
	output(t, dir, []string{offline, "GOSUMDB=off"}, "go", "list", "-mod=mod", "-deps", "-test", "./...")
	p := project{name: "Go", files: map[string]string{}, test: "go test ./..."}
	for _, name := range []string{"go.mod", "go.sum", "kiln_test.go"} {
		p.files[name] = string(e2e.Must(os.ReadFile(filepath.Join(dir, name)))(t))
	}
	cache := filepath.Join(output(t, dir, nil, "go", "env", "GOMODCACHE"), "cache", "download")
	p.env = []string{"GOPROXY=" + serveFiles(t, cache), "GOSUMDB=off", "GOFLAGS="}
	return p
}

const nodeTest = `const assert = require("assert");
it("heats", () => {
  assert.equal(require("lodash").sum([400, 500]), 900);
  assert(require("express")() && require("date-fns/addDays").addDays(0, 1));
});
`

// nodeProject is the one that .ci/bench-node has locked. npm's cache keeps each
// package under its hash, which the lock file gives.
func nodeProject(t *testing.T) project {
	dir := filepath.Join(e2e.Root(), ".cache", "bench-node")
	locked, err := os.ReadFile(filepath.Join(dir, "package-lock.json"))
	if err != nil {
		t.Fatalf("%v: run .ci/bench-node", err)
	}
	registry := serveFiles(t, filepath.Join(dir, "cache", "_cacache", "content-v2"))
	var lock struct {
		Version  int                                   `json:"lockfileVersion"`
		Packages map[string]map[string]json.RawMessage `json:"packages"`
	}
	check(t, json.Unmarshal(locked, &lock))
	for _, entry := range lock.Packages {
		if algorithm, sum, ok := strings.Cut(strings.Trim(string(entry["integrity"]), `"`), "-"); ok {
			hash := hex.EncodeToString(e2e.Must(base64.StdEncoding.DecodeString(sum))(t))
			entry["resolved"] = fmt.Appendf(nil, `"%s/%s/%s/%s/%s"`, registry, algorithm, hash[:2], hash[2:4], hash[4:])
		}
	}
	return project{
		name: "Node",
		files: map[string]string{
			"package.json":      string(e2e.Must(os.ReadFile(filepath.Join(dir, "package.json")))(t)),
			"package-lock.json": string(e2e.Must(json.Marshal(lock))(t)),
			".gitignore":        "node_modules\n", "test/heat.js": nodeTest,
		},
		env:  []string{"NPM_CONFIG_REGISTRY=" + registry, "npm_config_registry=" + registry},
		test: "export npm_config_update_notifier=false; { [ -d node_modules ] || npm ci --no-audit --no-fund; } && npm test",
	}
}

// firstPass is what it took a ticket to get from its decision to a passing test.
type firstPass struct {
	took      time.Duration
	kibibytes float64
}

// firstPasses works n tickets, one after another.
func firstPasses(t *testing.T, p project, configuration string, n int) (passes []firstPass) {
	decided := make(chan time.Time, 1)
	tested := make(chan string)
	measured := make(chan struct{})
	w := e2e.New(t, e2e.Options{Repo: githubtest.RepoConfig{Files: p.files}, Script: func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.IsRouter():
			decided <- time.Now()
			return llmtest.Accept("Test")
		case r.Steps() == 0:
			return llmtest.Call("shell", llmtest.Args{"command": p.test, "timeout": 600})
		}
		tested <- r.Last().Content
		select {
		case <-measured:
		case <-t.Context().Done():
		}
		return llmtest.Report("ready", "They pass.")
	}})
	w.Env = append(w.Env, p.env...)
	w.Configure(configuration)
	daemon := w.Run()
	defer daemon.Stop()
	for i := range n {
		issue, _ := w.Ask("@tern run the tests")
		start := <-decided
		result := <-tested
		pass := firstPass{took: time.Since(start)}
		if !strings.Contains(result, "[exit status 0") {
			t.Fatalf("the tests did not pass:\n%s", result)
		}
		_, err := fmt.Sscan(output(t, w.Dir, nil, "du", "-sk", filepath.Join("state", "tickets", w.Tickets()[i].ID)), &pass.kibibytes)
		check(t, err)
		measured <- struct{}{}
		w.AwaitComments(issue, 1)
		t.Logf("%s, %s: ticket %d took %v and %.0f KiB", p.name, configuration, i+1, pass.took, pass.kibibytes)
		passes = append(passes, pass)
	}
	return passes
}

// typical returns the median, by time, of the three tickets that follow a first.
func typical(t *testing.T, p project, configuration string) firstPass {
	later := firstPasses(t, p, configuration, 4)[1:]
	slices.SortFunc(later, func(a, b firstPass) int { return cmp.Compare(a.took, b.took) })
	return later[1]
}

func TestSecondTicket(t *testing.T) {
	measuring(t)
	t.Run("Go", func(t *testing.T) { compareSeeds(t, goProject(t)) })
	t.Run("Node", func(t *testing.T) { compareSeeds(t, nodeProject(t)) })
}

func compareSeeds(t *testing.T, p project) {
	bare := typical(t, p, `workers: {prepare: "true"}`) // which leaves nothing to seed
	seeded := typical(t, p, "{}")
	sooner := bare.took.Seconds() / seeded.took.Seconds()
	row("A later "+p.name+" ticket, decision to first passing test", "5 times sooner than without seeds", sooner >= 5,
		"%.1f times (%.2f s against %.1f s)", sooner, seeded.took.Seconds(), bare.took.Seconds())
	share := seeded.kibibytes / bare.kibibytes
	row("Its disk", "under 10% of that without seeds", share < 0.1,
		"%.1f%% (%.1f MiB against %.0f MiB)", 100*share, seeded.kibibytes/1024, bare.kibibytes/1024)
}
