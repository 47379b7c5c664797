package doctor

import (
	"context"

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
	if x.file.Eval.Model != x.file.Workers.Model {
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
	if err == nil {
		err = try(client, ctx)
	}
	return []Result{outcome(name, err, "%s %s", m.Name, does)}
}
