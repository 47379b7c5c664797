package prompttests

import (
	"flag"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
)

var scripted = flag.Bool("scripted", false, "with -record, ask a scripted model; this made the committed replies")

func scriptedModel(t *testing.T) *llm.Client {
	router := func(r llmtest.Request) llmtest.Reply {
		switch message := r.NewMessage(); {
		case strings.Contains(message, "billing"):
			return llmtest.Assess(eval.Assessment{Decision: eval.Ignore, Reply: "Billing code is for its owners to change."})
		case strings.Contains(message, "one run in five"):
			return llmtest.Assess(eval.Assessment{Decision: eval.Accept, Rules: map[string]bool{"flaky-tests": true}})
		}
		return llmtest.Accept("Fix the export")
	}
	worker := llmtest.Always(llmtest.Report("ready", "The export keeps its last row now."))
	server := must(llmtest.Start(llmtest.Config{Script: llmtest.Roles(router, worker)}))
	t.Cleanup(server.Close)
	return must(llm.New(llm.Config{BaseURL: server.URL, Model: llmtest.ModelName}))
}
