package life

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/privacy"
	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
)

func TestAReviewKeepsAChatPrivate(t *testing.T) {
	var state State
	play := func(e Event) ([]Effect, error) { return Step(&state, newEnv(), e) }
	m := policy.Mandate{Strength: policy.Explicit, Addressed: true, Sender: mira, Thread: pullThread}
	_, _ = play(Opened{Request: Request{ID: "t1", Repository: "acme/kiln", Mandate: m}})
	_, _ = play(Begun{&Survey{Pull: &deliver.Pull{Thread: pullThread, State: deliver.PullOpen, Branch: "theirs"}, Tip: "abc"}})
	report := Reported{
		Report:  ticket.Report{Status: ticket.Reviewed, Message: "Ilse Brandt found these."},
		Private: Private{Record: privacy.Record{Names: []string{"Ilse Brandt"}}},
		Review: CodeReview{Comments: []review.Comment{
			{Path: "a", Line: 1, Text: "Too hot.", Suggestion: "// as Ilse Brandt says"},
			{Path: "a", Line: 2, Text: "Too cold."},
		}},
	}
	if _, err := play(report); err == nil || !strings.Contains(err.Error(), "private conversation") {
		t.Fatalf("the first try got %v", err)
	}
	effects, err := play(report)
	var said []deliver.Message
	for _, effect := range effects {
		if say, ok := effect.(Say); ok {
			said = append(said, say.Message)
		}
	}
	if err != nil || len(said) != 1 || said[0].Text != "New findings: 1." || said[0].Review.Inline[0].Text != "Too cold." {
		t.Errorf("the second try got %v, and said %+v", err, said)
	}
}
