package life

import (
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

var givesBack cue = func(s *State, _ *Env) Event {
	return GaveBack{ticket.Input{Seq: s.Handed(), Actor: mira, Thread: s.record.Asker}}
}

func succeeds(before scene) cue {
	next := request(before.state().Request().Mandate.Thread, policy.Explicit)
	next.ID = "t2"
	return func(*State, *Env) Event { return Opened{Request: next, Predecessor: before.state()} }
}

func TestConversations(t *testing.T) {
	resumed := answered.then(says(mira, issue), begin)
	onFork := asked(pullThread).then(beginFinding(func(found *Survey) {
		found.Tip = "tip"
		found.Pull = &deliver.Pull{Thread: pullThread, State: deliver.PullOpen, Branch: "theirs", Fork: true}
	}), reports(ticket.Ready, "Shall I?"))
	news := reports(ticket.Progress, "One test fails.")
	again := remarks(hot)
	again.Review.Earlier = []deliver.Message{{Text: "Read.", Review: &review.Review{Inline: []review.Comment{hot}}}}
	tellStories(t,
		resumed.shows("A ticket that resumed only to hand back ends as it had", givesBack),
		resumed.then(says(mira, issue), Handed{}).shows("Not if someone has spoken since", givesBack),
		revising.shows("Nor one with work of its own", givesBack),
		scene{}.shows("A successor has its predecessor's Threads and starting point", succeeds(inReview.then(merged))),
		scene{}.shows("And distrusts a directory in which a fork's code ran", succeeds(onFork)),
		answered.shows("A predecessor never resumes", Succeeded{By: "t2"}, says(mira, issue), Retried{}),
		working.shows("A live ticket has no successor", Succeeded{By: "t2"}),

		fixing.then(says(mira, issue)).shows("Progress answers only a follow-up that was read, and once", news, Handed{}, news, news),
		fixing.then(says(mira, issue), Handed{}, news, Handed{}).shows("The announcement stands", commits("c2", "Fixed.")),
		fixing.then(says(mira, issue), Handed{}).shows("Also when the answer comes with the fix", commits("c2", "Fixed.")),

		theirs.shows("A review is the result", remarks(hot)),
		theirs.shows("Nothing in it is said twice", again),
		theirs.then(attaches(mira, room, true), Handed{}).shows("Another Thread that waits gets the link", remarks(hot)),
		inferred(pullThread).then(onTheirs("tip", false)).shows("Unasked, it needs a finding", remarks()),
		working.shows("An issue can't be reviewed", remarks(hot)),
		asked(issue).shows("A recap is given once", recaps, reports(ticket.Question, "Which?"), says(mira, issue), recaps),
	)
}

func TestASuccessorKeepsWhatItsPredecessorReadPrivate(t *testing.T) {
	const said = "the kiln in the north shed cracked during the night firing"
	before := working.then(Read{Posts: []source.Post{{Text: said}}}, reports(ticket.Ready, "Shall I?")).state()
	next := scene{Opened{Request: request(issue, policy.Explicit), Predecessor: before}}.state()
	if next.Private().Leak("As "+said) == nil {
		t.Error("the successor may publish it")
	}
}
