package life

import (
	"testing"
	"time"

	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
)

func TestDescriptions(t *testing.T) {
	describes := func(title, body string) Reported { return reports(ticket.Ready, "Changed.").describing(title, body) }
	edits := func(edited pulls.Edited) cue { return beginFinding(func(found *Survey) { found.Edited = edited }) }
	body := pulls.Edited{Body: true}
	leak := describes("For Zelda Quill", "").knowing(secret)
	reviewers := commits("c1", "It is warm.")
	reviewers.Reviewers = []string{"oskar", "mira", "oskar"}
	tellStories(t,
		revising.then(describes("", "New.")).shows("A new body is applied", Described{}),
		revising.then(describes("", "New.")).shows("Unless a person has edited it", Described{Edited: body}),
		inReview.then(says(mira, issue)).shows("A turn that finds such an edit tells the worker, once", edits(body), Restarted{}, edits(body)),
		asked(issue).shows("Without a pull request there is none to tell of", edits(body)),
		revising.then(describes("Heat it", ""), says(mira, issue), begin).shows("A report may take back a title that waits", describes("Warm it", "")),
		revising.then(commits("c2", "Hot.").describing("Heat it", ""), DeliveryFailed{Push, denied}, says(mira, issue), begin).shows(
			"A title is withdrawn with its commits", reports(ticket.Dropped, "No need.")),
		revising.shows("One that gives away a private word is refused, then not applied", leak, leak),
		theirs.then(commits("c1", "Warm.")).then(push...).then(red, begin).shows(
			"A person's pull request takes no title, so none is refused", commits("c2", "").describing("For Zelda Quill", "").knowing(secret)),
		working.shows("Each reviewer is asked for once", reviewers),
	)
}

func TestSharedFailures(t *testing.T) {
	shared := finds("links=failed test=passed", "links=failed")
	shown := checking.then(shared, begin)
	left := shown.then(reports(ticket.Failed, "Not mine."), Returned{Reported: true})
	quiet := request(issue, policy.Inferred)
	quiet.Mandate.Rules = []policy.Rule{{Name: "tidy", Instruction: "Tidy up.", Silent: true}}
	silence := given(func(env *Env) { env.Policy.Rules = quiet.Mandate.Rules })
	tellStories(t,
		shown.shows("A worker that fails over a failure of the base blocks nothing", reports(ticket.Failed, "Not mine.")),
		shown.shows("One that drops it has given up no fix", reports(ticket.Dropped, "Not mine.")),
		shown.shows("It may mend it all the same", commits("c2", "")),
		left.then(reviews(glaze, "Hm."), begin).shows("A later block is a block", reports(ticket.Blocked, "Locked.")),
		left.shows("A later conflict is not optional", conflicting),
		checking.then(finds("test=passed x=pending", "")).shows("A straggler's time begins anew when another check runs", finds("test=pending x=pending", "")),
		scene{silence, Opened{Request: quiet}, begin, commits("c1", "Tidy.")}.then(push...).then(PullOpened{pullThread}).shows(
			"A caveat doesn't break a rule's silence", finds("test=passed tide=failed", "")),
	)
}

func TestSetbacks(t *testing.T) {
	expired := Failure{Error: "401", Explanation: "401. Renew it.", Credential: true}
	unsure := proposed.then(PushBegun{Key: "key"}, attempt, DeliveryFailed{Push, crash})
	crediting := reviewed.then(reports(ticket.Ready, "Fine."))
	tellStories(t,
		asked(issue).then(times(maxFetchRetries, FetchFailed{crash})...).shows("A refused credential is waited out", FetchFailed{expired}, FetchFailed{expired}),
		asked(issue).shows("It is tried again in a minute, or after a restart", FetchFailed{expired}, Restarted{}),
		proposed.shows("So is a push", DeliveryFailed{Push, expired}, Restarted{}),
		working.then(Returned{Failure: &crash}).shows("A worker that crashed keeps its pause", Restarted{}),
		unsure.shows("A push whose answer was lost is remembered", PushBegun{Key: "key"}),
		unsure.then(given(func(env *Env) { env.BranchPrefix = "bot/" })).shows("But not for a branch of another name", PushBegun{Key: "key"}),
		theirs.then(commits("c1", "It is warm.")).shows("With no patch to send, the rejection is the reason", Unpushable{Rejection: denied}),
		checking.then(times(patientPushes-1, DeliveryFailed{Look, crash})...).shows("Nobody hears of looks that keep failing", DeliveryFailed{Look, crash}),
		crediting.then(times(patientPushes-1, DeliveryFailed{Push, crash})...).shows("Nor of a push that nobody waits for", DeliveryFailed{Push, crash}),
		working.shows("An issue that was closed before the request is no news", IssueClosed{pulls.Closure{Time: dawn.Add(-time.Second), By: mira, NotPlanned: true}}),
		working.shows("Only a listed person's not planned stops the ticket", IssueClosed{pulls.Closure{Time: dawn, By: drifter, NotPlanned: true}}),
	)
}

func TestAsides(t *testing.T) {
	news := reports(ticket.Progress, "One test fails.")
	byOperator := fixing.then(Answered{"How is it?"}, Handed{})
	byBoth := byOperator.then(says(mira, issue), Handed{})
	followedUp := working.then(says(mira, issue), Handed{})
	resumed := answered.then(says(mira, issue), begin)
	baseMoved := beginFinding(func(found *Survey) { found.Base.Commit = "newer" })
	tellStories(t,
		byOperator.shows("The operator has no Thread for progress", news),
		byBoth.shows("Progress answers the person, and leaves the operator's word for the announcement", news),
		byBoth.shows("An answer that comes with the fix serves both", commits("c2", "Fixed.")),
		followedUp.shows("Progress without a message answers nobody", reports(ticket.Progress, "")),
		followedUp.then(Returned{Failure: &away}, after(OutagePatience)).shows("Nor does the host's notice", Alarmed{}, begin, news),
		resumed.then(Parked{}, Notified{"It passed."}, begin).shows("A resumed ticket ends on handing back only in its first turn", GaveBack{ticket.Input{Seq: 1, Actor: mira, Thread: issue.Key()}}),
		resumed.then(attaches(drifter, elsewhere, true)).shows("It goes on for an explicit request", givesBack),
		inReview.then(closed, says(mira, pullThread), onTheirs("c1", false)).shows("And for a pull request that was reopened", givesBack),
		answered.then(says(mira, issue), baseMoved).shows("It leaves the directory at the base of that day", givesBack),
	)
}
