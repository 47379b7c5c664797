package githubtest_test

import (
	"testing"

	"github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/github/githubtest"
)

func TestAReviewIsTakenWholeOrNotAtAll(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	pull := w.pull("fix")
	on := func(path, side string, line int) *github.DraftReviewComment {
		return &github.DraftReviewComment{Path: &path, Side: &side, Line: &line, Body: new("why?")}
	}
	post := func(event *string, comments ...*github.DraftReviewComment) error {
		_, _, err := w.gh.PullRequests.CreateReview(w.ctx, owner, name, 1, &github.PullRequestReviewRequest{Body: new("Read."), Event: event, Comments: comments})
		return err
	}
	comment := new("COMMENT")
	mentions(t, post(comment, on("kiln.txt", "RIGHT", 2), on("kiln.txt", "RIGHT", 3)), "Line could not be resolved")
	mentions(t, post(comment, on(".github/workflows/ci.yml", "RIGHT", 1)), "Line could not be resolved")
	mentions(t, post(new("APPROVE")), "your own pull request")
	equal(t, "refused reviews", len(pull.Reviews()), 0)

	check(post(comment, on("kiln.txt", "RIGHT", 1), on("kiln.txt", "LEFT", 2)))
	equal(t, "a removed line", pull.Threads()[1].Place(), githubtest.Inline{Path: "kiln.txt", Line: 2, Side: "LEFT"})
	check(post(nil))
	mentions(t, post(comment), "one pending review")
}
