package rehearse_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver/rehearse"
	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
)

// try runs one message case against a model that gives reply.
func try(reply llmtest.Reply) evaltest.Result {
	server, err := llmtest.Start(llmtest.Config{Script: llmtest.Always(reply)})
	if err != nil {
		panic(err)
	}
	defer server.Close()
	model, err := llm.New(llm.Config{BaseURL: server.URL, Model: llmtest.ModelName})
	if err != nil {
		panic(err)
	}
	suite := evaltest.Suite{Writer: rehearse.Writer{Model: model}}
	suite.Prompts.Communication = "Speak like a potter."
	report, err := suite.Run(context.Background(), []evaltest.Case{{
		Name: "announcement", Chat: true, Commits: true,
		Thread:    []evaltest.Post{{Text: "@agent fix the export"}},
		Situation: "The fix is committed. You rejected gocsv.",
		Expect:    evaltest.Expect{Status: "ready", MaxWords: 10, Omits: []string{"GoCSV"}},
	}})
	if err != nil {
		panic(err)
	}
	return report.Results[0]
}

func TestMessageCases(t *testing.T) {
	if r := try(llmtest.Report("ready", "The export is whole again.")); !r.Passed() {
		t.Error(r.Explain())
	}
	for want, reply := range map[string]llmtest.Reply{
		"the status is question": llmtest.Report("question", "Shall I?"),
		`holds "GoCSV"`:          llmtest.Report("ready", "Fixed without gocsv."),
		"11 words":               llmtest.Report("ready", strings.Repeat("word;", 11)),
		"did not call report":    llmtest.Text("Done."),
	} {
		if text := try(reply).Explain(); !strings.Contains(text, want) || !strings.Contains(text, "Speak like a potter.") {
			t.Errorf("want %q and the team's prompt, got %.200s", want, text)
		}
	}
}

func ExampleWriter() {
	fmt.Println(try(llmtest.Report("ready", "Fixed in 3fa9c21.")).Runs[0].Faults[0])
	// Output: the host would refuse the message: The announcement holds a commit hash. That belongs in the pull request's body.
}
