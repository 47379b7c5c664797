package doctor

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
)

func (x *exam) models(ctx context.Context) []Result {
	router := func(ctx context.Context) []Result {
		return x.model(ctx, "router model", x.file.Eval.Model, ping, "answers")
	}
	const name = "workers' model"
	workers := func(ctx context.Context) []Result {
		return x.model(ctx, name, x.file.Workers.Model, x.canWork, "calls tools")
	}
	if !reflect.DeepEqual(x.file.Eval.Model, x.file.Workers.Model) {
		return x.all(ctx, router, workers)
	}
	results := router(ctx)
	if !Passed(results) {
		return append(results, skipped(name, "the router model, which is the same"))
	}
	return append(results, x.all(ctx, workers)...)
}

func (x *exam) model(ctx context.Context, name string, m config.Model, try func(context.Context, *llm.Client) error, does string) []Result {
	if !m.Usable(x.getenv) {
		return []Result{skipped(name, m.APIKeyEnv)}
	}
	x.secrets.Add(x.getenv(m.APIKeyEnv))
	client, err := x.file.Client(m, x.options())
	if err != nil {
		return Failures(name, err)
	}
	err = try(ctx, client)
	return []Result{outcome(name, err, "%s %s on the %s API, %s", m.Name, does, client.API(), pricing(m, client.Price()))}
}

func ping(ctx context.Context, client *llm.Client) error { return client.Ping(ctx) }

// The least context in which a worker's first prompt leaves room for a step, in tokens.
const (
	minBuiltInContext = 4096
	minPresetContext  = 16384
)

// canWork reports why a model can't be the workers'.
func (x *exam) canWork(ctx context.Context, client *llm.Client) error {
	needed := minBuiltInContext
	if x.file.Workers.Agent.Preset != "" {
		needed = minPresetContext
	}
	window := cmp.Or(client.Config().ContextTokens, llm.DefaultContextTokens)
	if window < needed {
		return source.Permanent(fmt.Errorf("a context of %d tokens is too small for the worker, which needs %d", window, needed),
			"Give the model a larger context, of 32,000 tokens or more if you can, and set context_tokens to it.")
	}
	return client.PingTools(ctx)
}

// pricing says what the budgets take a model to cost.
func pricing(m config.Model, p llm.Price) string {
	if p == (llm.Price{}) {
		return "and is counted as free"
	}
	text := fmt.Sprintf("at $%g for a million tokens in and $%g out", p.Input, p.Output)
	if _, listed := llm.ListPrice(m.Name); !listed && m.Price == nil {
		text += " (the dearest known price, until model.price gives its own)"
	}
	return text
}
