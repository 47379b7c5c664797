package life

import (
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/ticket"
)

var (
	hot    = review.Comment{Path: "a", Line: 1, Text: "Too hot."}
	recaps = beginFinding(func(found *Survey) { found.Recap = Recap{Key: "k", Text: "You said so."} })
)

// remarks is a worker's review.
func remarks(comments ...review.Comment) Reported {
	e := reports(ticket.Reviewed, "Read.")
	e.Review.Comments = comments
	return e
}

// takenOver is a ticket that was asked on a pull request that the agent opened earlier.
func takenOver() scene {
	return asked(pullThread).then(onTheirs("c1", false, inReview.then(Stopped{})))
}

func TestCodeReviews(t *testing.T) {
	leak := remarks(hot, review.Comment{Path: "a", Line: 2, Text: "Zelda Quill says no."}).knowing(secret)
	second := remarks(hot)
	second.Review.Earlier = []deliver.Message{{Text: "Skimmed.", Review: &review.Review{}}}
	long := review.Comment{Path: "a", Text: strings.Repeat("Too long. ", 4000)}
	uninvited := inferred(pullThread).then(onTheirs("tip", false))
	botReview := scene{reviews(glaze, "Hm."), begin}
	tellStories(t,
		theirs.shows("A finding that gives away a private word is refused, then left out", leak, leak),
		theirs.shows("A new summary is said, whatever the last one was", second),
		theirs.shows("Findings without room are counted", remarks(hot, long)),
		theirs.then(Restarted{}, onTheirs("newer", false)).shows("A review leaves the directory at their newest head", remarks(hot)),
		uninvited.shows("Unasked, a review with a finding is posted", remarks(hot)),
		uninvited.then(says(oskar, pullThread), Handed{}).shows("So is one without, once a person has spoken", remarks()),
		takenOver().shows("The agent's own pull request is still followed after a review", remarks(hot)),
		takenOver().then(remarks(hot)).then(botReview...).shows("A review that nobody waits for is withheld", remarks(hot)),
		takenOver().then(reports(ticket.Question, "Read.")).then(botReview...).shows("A review ends the question, and is no repeat of it", remarks(hot)),
		asked(issue).then(recaps, reports(ticket.Question, "Which?"), says(mira, issue)).shows("A turn without a recap forgets none", begin),
		scene{}.shows("A successor is not given the same recap", succeeds(asked(issue).then(recaps, reports(ticket.Ready, "Done."))), recaps),
		theirs.then(reports(ticket.Ready, "Fine.")).shows("On a person's pull request, inline comments are owed a result", reviews(mira, "", "f1")),
		inReview.then(reviews(glaze, "", "f1"), begin).shows("A bot's question is resolved once it is answered", judges("f1", ticket.Explained)),
	)
}

func TestWhatMayBeReviewed(t *testing.T) {
	for name, tt := range map[string]struct {
		scene scene
		want  bool
	}{
		"a person's pull request":  {theirs, true},
		"its own, in review":       {takenOver(), true},
		"an issue":                 {working, false},
		"one that was merged":      {theirs.then(Restarted{}, says(mira, pullThread), merged), false},
		"one with commits to come": {theirs.then(commits("c1", "Warm.")), false},
	} {
		if err := tt.scene.state().MayReview(); (err == nil) != tt.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
