package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
)

// onlyAt serves one URL from memory, so that no request leaves the process.
type onlyAt struct {
	url     string
	handler http.Handler
}

func (o onlyAt) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if r.URL.String() == o.url {
		o.handler.ServeHTTP(w, r)
	} else {
		http.NotFound(w, r)
	}
	return w.Result(), nil
}

func TestTheREADMEsModelLinesWorkAsWritten(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	for variable, service := range map[string]struct {
		provider llmtest.Provider
		endpoint string
	}{
		"DEEPSEEK_API_KEY":   {llmtest.DeepSeek, "https://api.deepseek.com/chat/completions"},
		"ANTHROPIC_API_KEY":  {llmtest.Anthropic, "https://api.anthropic.com/v1/messages"},
		"OPENAI_API_KEY":     {llmtest.OpenAI, "https://api.openai.com/v1/responses"},
		"OPENROUTER_API_KEY": {llmtest.OpenRouter, "https://openrouter.ai/api/v1/chat/completions"},
	} {
		t.Run(variable, func(t *testing.T) {
			line := regexp.MustCompile("export " + variable + "=|`" + variable + "` \\| `([^`]+)`").FindSubmatch(readme)
			if line == nil {
				t.Fatal("the README has no line for it")
			}
			var flags modelFlags
			set := pflag.NewFlagSet("run", pflag.ContinueOnError)
			flags.register(set)
			if err := set.Parse(strings.Fields(string(line[1]))); err != nil {
				t.Fatal(err)
			}
			env := map[string]string{variable: "the-providers-key"}
			app := newApp(Options{Getenv: func(name string) string { return env[name] }})
			file, err := app.Load(flags.override)
			if err != nil {
				t.Fatal(err)
			}

			model, err := llmtest.New(llmtest.Config{Provider: service.provider, APIKey: env[variable], Script: llmtest.Always(llmtest.Call("ping", nil))})
			if err != nil {
				t.Fatal(err)
			}
			opts := app.BuildOptions()
			opts.HTTPClient = &http.Client{Transport: onlyAt{service.endpoint, model}}
			client, err := file.Client(file.Workers.Model, opts)
			if err != nil {
				t.Fatal(err)
			}
			if err := client.PingTools(t.Context()); err != nil || len(model.Refusals()) > 0 {
				t.Errorf("%v; refusals: %q", err, model.Refusals())
			}
			if _, listed := llm.ListPrice(client.Model()); !listed {
				t.Errorf("%s has no list price", client.Model())
			}
		})
	}
}
