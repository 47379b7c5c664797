package life

import (
	"testing"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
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
	reworded := learns(memory.Rule, "m5")
	reworded.Draft.Lesson.Text = "lesson M1."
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
		theirs.shows("A rule can be learned on a person's pull request", rule),
		working.then(rule).shows("The same words are remembered once", reworded),
		working.then(Remembered{Draft{Replaces: fact.Draft.Lesson}}).shows("A forgotten fact is told beside a new rule", rule, reports(ticket.Ready, "Done.")),
		working.then(rule, fact).shows("Forgetting one lesson leaves the others", Forgotten{rule.Draft.Lesson, "mira"}),
		working.then(rule, learns(memory.Rule, "a"), learns(memory.Rule, "b")).shows("Three need no count", reports(ticket.Ready, "Done.")),
		inReview.then(reviews(glaze, "Hm."), begin, rule, reports(ticket.Ready, "")).shows("A merge teaches no rule a second time", merged),
		working.then(fact).then(toReview...).then(says(mira, issue), begin).shows("A fact is told once", reports(ticket.Ready, "Yes.")),
		scheduled().then(begin, rule).shows("A Thread that nobody reads is told no lesson", reports(ticket.Ready, "Done.")),
		working.then(rule, refused(reports(ticket.Question, ""))).shows("Nor does one ride on a message that breaks a rule", reports(ticket.Question, "")),
	)
}

func sleeps(after string) Reported {
	e := reports(ticket.Waiting, "")
	e.After = after
	return e
}

func TestTimers(t *testing.T) {
	returns := Returned{Reported: true}
	asleep := working.then(sleeps("2h"), returns)
	round := scene{sleeps("5m"), returns, after(5 * time.Minute), Alarmed{}, begin}
	misplaced := reports(ticket.Ready, "Done.")
	misplaced.After = "2h"
	tellStories(t,
		working.shows("A timer wakes the worker, and not early", sleeps("2h"), returns, after(time.Hour), Alarmed{}, after(time.Hour), Alarmed{}, begin),
		working.shows("A timer is from five minutes to seven days", sleeps("4m59s"), sleeps("7d1s"), sleeps("-2h"), sleeps("2"), sleeps("soon"), sleeps("9999999w"), misplaced, sleeps("1 Week")),
		working.shows("A time is read as it is meant", sleeps("1.5 hours"), sleeps("1d, 30 mins"), sleeps("0s"), sleeps("0")),
		asleep.shows("A person wakes the worker early, which may go on waiting", says(mira, issue), begin, sleeps(""), returns),
		asleep.then(says(mira, issue), begin).shows("Another report cancels the timer", reports(ticket.Question, "How warm?")),
		asleep.shows("A stop cancels the timer", Stopped{By: "mira"}),
		working.then(times(5, round...)...).shows("The sixth in a row is refused, until a person speaks", sleeps("5m"), says(mira, issue), sleeps("5m")),
		working.then(round...).shows("Another report ends the row", reports(ticket.Question, "How warm?")),
		revising.shows("Whoever waits for a timer is still owed an answer after the merge", sleeps("2h"), returns, merged),
	)
}

var slot = source.Thread{Source: "schedule", ID: "acme/kiln/deps", Repository: "acme/kiln", Mute: true}

func scheduled() scene {
	r := request(slot, policy.Inferred)
	r.Mandate.Schedule = "deps"
	return scene{Opened{Request: r}}
}

func TestScheduledRuns(t *testing.T) {
	run := scheduled().then(Directed{issue}, begin)
	opened := run.then(commits("c1", "Updated.")).then(push...).then(PullOpened{pullThread})
	tellStories(t,
		run[:1].shows("A run answers on the Thread that it is directed to", Directed{issue}, begin, reports(ticket.Ready, "Two advisories.")),
		run.shows("A run with nothing to do says nothing", reports(ticket.Dropped, "All is current.")),
		run.shows("Neither does one with nothing to say", reports(ticket.Ready, "")),
		run.shows("Commits need no message to be delivered", refused(commits("c1", "")), commits("c1", "")),
		run.then(reports(ticket.Ready, "Two advisories.")).shows("An outdated run no longer hears that Thread", Outdated{}, says(mira, issue)),
		opened.then(merged).shows("It still hears its pull request", Outdated{}, says(mira, pullThread)),
		run.shows("A run may wait without a word", sleeps("2h")),
		opened.then(red, begin).shows("Or leave a fix undone, and keep its pull request", reports(ticket.Ready, "")),
		working.then(refused(reports(ticket.Ready, ""))).shows("Only a run counts as dropped for saying nothing", reports(ticket.Ready, "")),
	)
}
