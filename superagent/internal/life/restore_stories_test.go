package life

import (
	"fmt"
	"testing"

	"github.com/superagent/superagent/ticket"
)

func TestLosses(t *testing.T) {
	kept := DirectoryOpened{}
	fresh := DirectoryOpened{Fresh: true}
	atWork := working.then(fresh)
	doubting := rejected.then(says(mira, issue), begin)
	bereft := atWork.then(Restarted{}, begin, fresh, Handed{})
	done := reports(ticket.Ready, "Done.")
	tellStories(t,
		working.shows("A directory is in use until its commits are handed in", fresh, commits("c1", "It is warm.")),
		atWork.shows("Or the ticket ends", reports(ticket.Dropped, "No need.")),
		atWork.then(Restarted{}, begin).shows("A worker hears that its directory was lost", fresh),
		doubting.shows("And how to get back the commits that the host has", fresh),
		doubting.shows("A directory that is still there is no news", kept),
		bereft.shows("Lost work is not reported as done, and the asker is told once", done, done, says(mira, issue), begin, done),
		bereft.shows("The worker may still ask", reports(ticket.Question, "How warm?")),
		proposed.then(attempt, DeliveryFailed{Push, crash}).shows("Commits that the host has lost go back to the worker", CommitsLost{}),
		checking.shows("Those that were pushed can't be lost", CommitsLost{}),
	)
}

func TestRestores(t *testing.T) {
	covered := func(input int64) AlreadyAnswered { return AlreadyAnswered{Input: input} }
	restored := scene{Restored{}, Restarted{}}
	following := checking.then(says(mira, issue), begin, DirectoryOpened{})
	tellStories(t,
		working.shows("After a restore, a directory may have held work", Restored{}),
		asked(issue).shows("Not before the first turn", Restored{}),
		proposed.shows("Nor after a ready report", Restored{}),
		working.then(DirectoryOpened{}, DirectoryOpened{Fresh: true}).shows("A loss is not forgotten", Restored{}),
		working.then(says(mira, issue)).then(restored...).shows("A ticket that has answered since the backup ends", covered(2)),
		following.then(reports(ticket.Question, "Which?")).then(restored...).shows("Or follows its pull request, and announces nothing", covered(1), green),
		theirs.then(commits("c1", "Warm.")).then(push...).then(restored...).then(covered(0), attaches(drifter, elsewhere, true)).shows(
			"On a person's, whoever has asked since is answered before it ends", green),
		fixing.then(restored...).shows("A fix is not made again", covered(2)),
		checking.then(says(mira, issue)).then(restored...).then(says(mira, pullThread)).shows("A later follow-up is still owed its answer", covered(1)),
		following.then(sleeps("2h"), Returned{Reported: true}).then(restored...).shows("The answer has cancelled its timer", covered(1)),
		following.then(Returned{Failure: &away}).then(restored...).shows("And shows that its outage is over", covered(2)),
	)
}

func TestWhichSentencesLeaveARequestOpen(t *testing.T) {
	for _, words := range []*Sentences{&English, &Chinese} {
		for text, want := range map[string]bool{
			fmt.Sprintf(words.Ack, "Warm it"): true,
			"@mira " + words.Outage:           true,
			words.Done:                        false,
			"It is warm.":                     false,
		} {
			if got := words.LeavesOpen(text); got != want {
				t.Errorf("%q: got %v", text, got)
			}
		}
	}
	if words := (Sentences{Ack: "%s is under way."}); words.LeavesOpen("It is warm.") {
		t.Error("a sentence with no fixed start matches any text")
	}
}
