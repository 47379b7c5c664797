package superagenttest

import (
	"context"

	"github.com/superagent/superagent/deliver"
)

var _ deliver.Reviewer = (*Forge)(nil)

// SendReview implements [deliver.Reviewer]. The review shows among the Messages
// of [Forge.Threads], with its Review set.
func (f *Forge) SendReview(ctx context.Context, m deliver.Message) (deliver.Receipt, error) {
	return f.Threads.Send(ctx, m)
}

// FindReview implements [deliver.Reviewer].
func (f *Forge) FindReview(ctx context.Context, m deliver.Message) (deliver.Receipt, bool, error) {
	return f.Threads.Find(ctx, m)
}
