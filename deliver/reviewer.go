package deliver

import "context"

// Reviewer is a Forge that can post code reviews. Without one, a review goes to
// the Channel as an ordinary comment.
type Reviewer interface {
	// SendReview makes one attempt to post m on its pull request, as one review
	// that only comments and that is never left pending. Its errors are those of
	// [Channel.Send]. After a source.Permanent one, such as for a line that the
	// Forge won't take, the engine tries again with every finding in the body,
	// and then as an ordinary comment.
	SendReview(ctx context.Context, m Message) (Receipt, error)
	// FindReview looks for m's Key among the agent's own submitted reviews.
	FindReview(ctx context.Context, m Message) (r Receipt, found bool, err error)
}
