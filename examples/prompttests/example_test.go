package prompttests

import (
	"context"
	"fmt"

	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/superagent/config"
)

// Without the team's prompts, the recorded replies are stale, and pass nothing.
func Example() {
	file := must(config.Load("testdata/superagent.yaml"))
	cases := must(evaltest.Load("testdata/cases.yaml"))[:1]
	for _, set := range []prompts.Set{must(file.Prompts()), {}} {
		suite := evaltest.Suite{Policy: file.EffectivePolicy(), Prompts: set, Evaluator: llm.NewEvaluator(must(evaltest.Replay("testdata/replies.json")))}
		fmt.Println(must(suite.Run(context.Background(), cases)).Results[0].Passed())
	}
	// Output:
	// true
	// false
}
