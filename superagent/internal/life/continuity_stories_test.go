package life

import (
	"testing"

	"github.com/superagent/superagent/superagent/memory"
	"github.com/superagent/superagent/ticket"
)

func learns(kind memory.Kind, id string) Remembered {
	return Remembered{Draft{Lesson: memory.Lesson{ID: id, Kind: kind, Text: "Lesson " + id + "."}}}
}

func TestLessons(t *testing.T) {
	rule := learns(memory.Rule, "m1")
	fact := learns(memory.Fact, "m2")
	unproven := learns(memory.Fact, "m3")
	unproven.Draft.Unproven = true
	successor := learns(memory.Rule, "m4")
	successor.Draft.Replaces = rule.Draft.Lesson
	var most scene
	for id := range rune(memory.MaxLessons) {
		most = most.then(learns(memory.Fact, string('一'+id)))
	}
	toReview := scene{commits("c1", "It is warm.")}.then(push...).then(PullOpened{pullThread}, green)
	tellStories(t,
		working.shows("A rule is told once, in the next message", rule, reports(ticket.Question, "How warm?"), says(mira, issue), begin, reports(ticket.Ready, "Done.")),
		working.then(rule).shows("A rule names the one that it ends", successor, reports(ticket.Ready, "Done.")),
		working.then(rule).shows("A worker may only forget", Remembered{Draft{Replaces: rule.Draft.Lesson}}, reports(ticket.Ready, "Done.")),
		working.then(rule, learns(memory.Rule, "a"), learns(memory.Rule, "b"), learns(memory.Rule, "c")).shows("Three are spelled out", reports(ticket.Ready, "Done.")),
		working.then(fact).shows("A fact is not told without its pull request", reports(ticket.Question, "How warm?")),
		working.then(fact, unproven).then(toReview[:len(toReview)-1]...).shows("A proven fact is announced, and counts from the merge", green, merged),
		working.then(fact).then(toReview...).shows("A closed pull request teaches nothing", closed),
		working.then(fact, unproven).shows("A fact whose quote isn't found is dropped, and the worker told", FactsChecked{}),
		working.then(unproven).shows("A fact whose quote is found is proven", FactsChecked{Proven: []string{"m3"}}),
		working.then(fact).then(toReview...).shows("A fact can be forgotten before the merge", Forgotten{fact.Draft.Lesson, "mira"}, merged),
		answered.shows("An ended ticket only notes what was forgotten", Forgotten{rule.Draft.Lesson, "mira"}),
		theirs.shows("A person's pull request teaches no fact", fact),
		working.then(most...).shows("A ticket's lessons have a limit", fact),
	)
}
