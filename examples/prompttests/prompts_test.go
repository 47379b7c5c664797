package prompttests

import (
	"flag"
	"testing"

	"github.com/superagent/superagent/deliver/rehearse"
	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/superagent/config"
)

var record = flag.Bool("record", false, "ask the live model, and record its replies")

func TestPrompts(t *testing.T) {
	file := must(config.Load("testdata/superagent.yaml"))
	var model *evaltest.Recording
	if *record {
		model = must(evaltest.Record("testdata/replies.json", live(t, file)))
	} else {
		model = must(evaltest.Replay("testdata/replies.json"))
	}
	if !*scripted { // a change of model then makes the replies stale
		model.Router, model.Worker = file.Model.Name, file.Model.Name
	}
	t.Cleanup(func() {
		if err := model.Save(); err != nil {
			t.Error(err)
		}
	})

	evaltest.Suite{
		Policy:    file.EffectivePolicy(),
		Prompts:   must(file.Prompts()),
		Evaluator: llm.NewEvaluator(model),
		Writer:    rehearse.Writer{Model: model},
	}.Test(t, must(evaltest.Load("testdata/cases.yaml")))
}

func live(t *testing.T, file *config.File) llm.Model {
	if *scripted {
		return scriptedModel(t)
	}
	return must(file.Client(file.Model, config.Options{}))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
