package doctor

import (
	"context"
	"fmt"
	"reflect"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/superagent/config"
)

func (x *exam) models(ctx context.Context) []Result {
	router := func(ctx context.Context) []Result {
		return x.model(ctx, "router model", x.file.Eval.Model, (*llm.Client).Ping, "answers")
	}
	const name = "workers' model"
	workers := func(ctx context.Context) []Result {
		return x.model(ctx, name, x.file.Workers.Model, (*llm.Client).PingTools, "calls tools")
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

func (x *exam) model(ctx context.Context, name string, m config.Model, try func(*llm.Client, context.Context) error, does string) []Result {
	if !m.Usable(x.getenv) {
		return []Result{skipped(name, m.APIKeyEnv)}
	}
	x.secrets.Add(x.getenv(m.APIKeyEnv))
	client, err := x.file.Client(m, x.options())
	if err != nil {
		return Failures(name, err)
	}
	err = try(client, ctx)
	return []Result{outcome(name, err, "%s %s on the %s API, %s", m.Name, does, client.API(), pricing(m, client.Price()))}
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
