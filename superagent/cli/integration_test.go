package cli_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/cli"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/integration"
)

func TestAProgramsOwnIntegration(t *testing.T) {
	t.Chdir(t.TempDir())
	const goodToken, badToken = "the-desk-knows-this", "the-desk-forgot-this"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != goodToken {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_ = json.NewEncoder(w).Encode([]source.Trigger{
			{ID: "1", Thread: source.Thread{ID: "billing"}, Actor: source.Actor{ID: "ana"}, Addressed: true, Text: "Fix the invoices."},
			{ID: "2", Thread: source.Thread{ID: "lunch"}, Actor: source.Actor{ID: "stranger"}, Addressed: true, Text: "Order pizza."},
		})
	}))
	defer server.Close()
	model, err := llmtest.Start(llmtest.Config{Script: llmtest.Always(llmtest.Accept("Fix it"))})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()

	env := map[string]string{}
	options := func(args string, out io.Writer) cli.Options {
		return cli.Options{
			Integrations: []integration.Integration{desk}, Args: strings.Fields(args),
			Stdin: strings.NewReader("nowhere\n" + server.URL + "\nana\n"), Stdout: out, Stderr: out,
			Getenv: func(name string) string { return env[name] },
		}
	}
	says := func(args string, patterns ...string) {
		t.Helper()
		var out strings.Builder
		cli.Main(t.Context(), options(args, &out))
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(out.String()) || strings.Contains(out.String(), badToken) {
				t.Fatalf("%s: want %q and no secret in:\n%s", args, pattern, out.String())
			}
		}
	}

	says("init --repo none --no-sandbox --base-url "+model.URL+" --model "+llmtest.ModelName,
		"Where is the desk", "not a web address", "for desk. ana may ask", "export DESK_TOKEN=... +# the desk's API token", "then write a note")
	says("doctor", "FAILED +secret +DESK_TOKEN is not set", "skipped +desk +needs DESK_TOKEN")
	says("run", "superagent.yaml:\\d+: desk.token_env: the environment variable DESK_TOKEN is not set")
	env["DESK_TOKEN"] = badToken
	says("doctor", "FAILED +desk +the desk refused", "Make a new token")
	env["DESK_TOKEN"] = goodToken
	says("doctor", "ok +desk +the token works")
	says("doctor --desk-url nowhere", `desk.url: "nowhere" is not a web address`)
	says("replay --history", "last 7d: 2. Model calls to replay them: 1.", "billing.* accept")

	written, err := os.ReadFile(config.DefaultPath)
	if err != nil {
		t.Fatal(err)
	}
	edit := func(from, to string) {
		text := strings.Replace(string(written), from, to, 1) + "panel: {listen: '127.0.0.1:0'}\n"
		if err := os.WriteFile(config.DefaultPath, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	edit("", "")
	output, out := io.Pipe()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	go func() {
		defer out.Close()
		cli.Main(ctx, options("run", out))
	}()
	defer io.Copy(io.Discard, output) //nolint:errcheck // only waits for the daemon's end
	defer stop()
	lines := bufio.NewScanner(output)
	await := func(text string) {
		t.Helper()
		for lines.Scan() {
			t.Log(lines.Text())
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("the daemon never said %q", text)
	}
	await("On desk, ana may ask: write a note.")
	await("Panel:")
	edit("[ana]", "[ana, bo]")
	await("policy")
	edit("  url: "+server.URL, "  urll: "+server.URL)
	await(`desk: "urll" is an unknown key. Did you mean "url"?`)
	edit("  url: "+server.URL, "  url: "+server.URL+"/v2")
	await("desk changed")
}
