package config

import (
	"context"

	"github.com/superagent/superagent/eval/llm"
)

// Client returns a client for m, which is usually f.Eval.Model or
// f.Workers.Model. It reads that model's key, and touches nothing else.
func (f *File) Client(m Model, opts Options) (*llm.Client, error) {
	return f.newBuilder(opts).client("model", m)
}

// Adapters builds only the file's Sources, Channels and Forge, for a program
// that asks the services something. It leaves the state directory alone, so it
// is safe beside a running daemon. The caller must close the Parts, and must not
// make an engine of them.
func (f *File) Adapters(ctx context.Context, opts Options) (*Parts, error) {
	b := f.newBuilder(opts)
	for _, s := range []section{&f.GitHub, &f.Repositories, &f.Feishu, &f.Slack, &f.Policy} {
		if err := s.build(ctx, b); err != nil {
			return nil, b.abandon(err)
		}
	}
	return b.Parts, nil
}
