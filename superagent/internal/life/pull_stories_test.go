package life

import (
	"fmt"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

func TestPushes(t *testing.T) {
	held := proposed.then(delisted, PushBegun{Key: "key"})
	crowded := PushBegun{Key: "key", OpenProactive: 1}
	theirChange := theirs.then(commits("c1", "It is warm."))
	crediting := reviewed.then(reports(ticket.Ready, "Fine."))
	tellStories(t,
		proposed.shows("A proposal is pushed, and becomes a draft", push.then(PullOpened{pullThread})...),
		proposed.then(attempt).shows("On a plain remote the branch is the result", Pushed{Plain: true}),
		proposed.shows("A push comes before the next turn, unless it has failed", says(mira, issue), DeliveryFailed{Push, crash}),
		proposed.then(times(2, DeliveryFailed{Push, crash})...).shows("A failing push keeps its backoff, and troubles the operator", Hinted{}, DeliveryFailed{Push, crash}, DeliveryFailed{Push, crash}),
		proposed.shows("A rejected push blocks, and the host retries it", DeliveryFailed{Push, denied}, Retried{}),
		proposed.then(says(mira, issue)).shows("Unless a follow-up waits", DeliveryFailed{Push, denied}),
		proposed.then(push...).shows("So does a pull request that can't be opened", DeliveryFailed{Push, denied}),
		revising.then(commits("c2", "Hotter.")).shows("A blocked push leaves the pull request watched", DeliveryFailed{Push, denied}, DeliveryFailed{Look, denied}),
		rejected.then(says(mira, issue), begin, reports(ticket.Blocked, "Locked.")).shows("The retry of a proposal in doubt goes to the worker", Retried{}),
		proposed.then(delisted).shows("A Mandate that no longer validates holds the push", PushBegun{Key: "key"}, PushBegun{Key: "key"}, DeliveryFailed{Push, denied}, relisted, PushBegun{Key: "key"}),
		held.shows("A restart looks at the hold again", Restarted{}),
		held.shows("The operator can release it, until the Mandate is revoked anew", Retried{}, PushBegun{Key: "key"}, RulesChanged{News: "New."}, RulesChanged{News: "Newer.", Revoked: true}),
		held.then(relisted, says(mira, issue), dayIsOver, begin).shows("With a budget's hold as well, the worker goes first", Retried{}),
		unasked.shows("Too many open unasked pull requests hold another", crowded),
		proposed.shows("But no request's", crowded),
		draft.then(red, begin, commits("c2", "")).shows("Nor a fix to one that is open", PushBegun{Key: "other", OpenProactive: 1}),
		fixing.then(reports(ticket.Ready, "")).shows("A push of nothing new only waits for checks", Attempted{Attempt{Commit: "c1"}}, Pushed{}),
		working.then(commits("base", "Done.")).shows("A first push counts even at the base", attempt, Pushed{}),
		fixing.then(commits("c2", ""), attempt, DeliveryFailed{Push, crash}).shows("A push whose answer was lost is known by its commit", Moved{"c2"}),
		fixing.then(commits("c2", ""), attempt, DeliveryFailed{Push, crash}, says(mira, issue), begin, commits("c3", "Hot.")).shows("Also when a newer one waits", Moved{"c2"}),
		theirChange.shows("A person's branch only moves forward, and green checks end the ticket", push.then(green)...),
		theirChange.then(attempt).shows("Where it can't push, it sends a patch", Unpushable{Patch: "patch"}),
		theirChange.shows("One that is too large blocks", Unpushable{}),
		theirChange.then(Unpushable{Patch: "patch"}, says(mira, pullThread), begin).shows("A later answer keeps what was sent as a patch", reports(ticket.Ready, "Yes.")),
		theirChange.then(push...).then(red, begin, reports(ticket.Ready, "")).shows("With nothing to push, the checks are awaited", Unpushable{}),
		crediting.shows("Credit is pushed in silence", push.then(green)...),
		crediting.shows("And given up if it is rejected", DeliveryFailed{Push, denied}),
		reviewed.shows("Credit is pushed although the worker is stuck", reports(ticket.Blocked, "Locked.")),
		held.then(relisted).shows("A push whose hold is gone is due at once", PushBegun{Key: "key"}),
		revising.then(commits("c2", "Hotter."), delisted, PushBegun{}).shows("While the worker goes before a held push, the pull request is watched", says(oskar, pullThread)),
		theirs.then(Moved{"newer"}).shows("The directory is in step only once the proposal has gone", commits("c1", "Warm."), Unpushable{Patch: "patch"}, says(mira, pullThread), onTheirs("newest", false), reports(ticket.Ready, "Yes.")),
		crediting.then(attempt, DeliveryFailed{Push, denied}).shows("Credit that was given up may turn out to have landed", Moved{"credited"}),
	)
}

func TestBranches(t *testing.T) {
	tip := func(commit string) cue { return beginFinding(func(s *Survey) { s.Tip = commit }) }
	rewritten := beginFinding(func(s *Survey) {
		*s = Survey{Base: ticket.Snapshot{Branch: "trunk", Commit: "new"}, Rewritten: true, Public: true}
	})
	foundMerged := beginFinding(func(s *Survey) { s.Pull = &deliver.Pull{Thread: pullThread, State: deliver.PullMerged} })
	plain := proposed.then(attempt, Pushed{Plain: true}, says(mira, issue))
	var churn scene
	for n := range maxFormer {
		churn = append(churn, Moved{fmt.Sprint(n)})
	}
	over := reviewed.then(reports(ticket.Ready, "Fine.")).then(push...).then(Moved{"kept"}, green, Stopped{"mira"})
	tellStories(t,
		inReview.shows("Someone else's push is kept, and the worker is told", Moved{"tip"}, says(mira, issue), begin, reports(ticket.Ready, "Seen.")),
		inReview.then(says(mira, issue)).shows("Also when a turn finds it", tip("tip")),
		inReview.then(churn...).shows("Only so many earlier heads are kept", Moved{"last"}),
		revising.then(commits("c2", "Hotter."), attempt).shows("Commits that it overtook go back to the worker", Moved{"tip"}, begin, reports(ticket.Dropped, "They did it.")),
		theirs.then(commits("c1", "Warm."), Moved{"newer"}, begin).shows("On a person's branch, too, the announcement becomes the reason", reports(ticket.Dropped, "They did it.")),
		fixing.then(commits("c2", ""), Moved{"tip"}, begin).shows("A first announcement stands", reports(ticket.Dropped, "They did it.")),
		fixing.then(commits("c2", ""), Moved{"tip"}, begin).shows("A block over that is not about checks", reports(ticket.Blocked, "It is a mess.")),
		inReview.then(red, begin).shows("A dropped fix in review announces nothing", reports(ticket.Dropped, "Flaky.")),
		proposed.then(push...).shows("A deleted branch is pushed again", Moved{}),
		plain.shows("A plain branch goes on", begin),
		plain.shows("Unless it was merged and deleted", tip("")),
		inReview.then(says(mira, issue)).shows("A pull request's deleted branch is not a merge", tip("")),
		inReview.then(says(mira, issue)).shows("After a merge, a follow-up gets a new branch", foundMerged),
		inReview.then(reviews(glaze, "Hm.")).shows("A bot's review gets none", foundMerged),
		asking.then(says(mira, issue)).shows("A branch that was never pushed follows a rewritten base", rewritten, reports(ticket.Ready, "Done.")),
		proposed.shows("Its commits go back to the worker", BaseChanged{Branch: "main", Commit: "new", Rewritten: true}),
		working.shows("The base may be renamed, or move on", BaseChanged{Branch: "trunk", Commit: "new"}),
		asked(pullThread).shows("A request on a pull request works on its branch", onTheirs("tip", false), reports(ticket.Ready, "It is fine.")),
		asked(pullThread).shows("Unless that is merged", beginFinding(func(s *Survey) { s.Tip, s.Pull = "tip", &deliver.Pull{State: deliver.PullMerged} })),
		asked(pullThread).shows("Or its branch is gone", onTheirs("", false)),
		theirs.then(Moved{"newer"}).shows("An answer leaves the directory at their newest head", reports(ticket.Ready, "It is fine.")),
		asked(pullThread).shows("The agent's own pull request is taken over from an ended ticket", onTheirs("kept", false, working, over)),
		asked(pullThread).shows("As a draft, and keeping what was pushed since", onTheirs("newer", true, over)),
		asked(pullThread).shows("But not from a live one", onTheirs("c1", false, inReview)),
		asked(pullThread).shows("Unless that has finished with it", onTheirs("c1", false, inReview.then(says(mira, issue), closed))),
		asked(pullThread).shows("A person's is never taken over", onTheirs("tip", false, theirs)),
		inReview.then(closed, says(mira, pullThread)).shows("A reopened pull request is the ticket's own again", onTheirs("c1", false, over)),
		asked(pullThread).shows("A ticket that has worked on a fork is marked for good", beginFinding(func(s *Survey) { s.Pull = &deliver.Pull{Fork: true} }), Restarted{}, begin),
		proposed.shows("Someone else may push the branch first", Moved{"tip"}),
		asked(pullThread).shows("Tickets that only follow a pull request don't hide its opener", onTheirs("kept", false, over, working)),
		inReview.then(says(mira, issue), closed).shows("A message links no pull request that is over", FetchFailed{denied}),
	)
}

func TestChecks(t *testing.T) {
	thirdFix := checking
	for _, commit := range []string{"c2", "c3", "c4"} {
		thirdFix = thirdFix.then(red, begin, commits(commit, "")).then(push...)
	}
	confirming := checking.then(firstGreen)
	redConflict := sees(Looked{Conflicts: true, Judgement: Judgement{Outlook: deliver.Red}})
	giveUp := scene{red, begin}.then(drops("It can't work.")...)
	tellStories(t,
		checking.shows("Looks slow down while nothing changes", unfinished, after(58*time.Second), unfinished, unfinished, after(time.Hour), unfinished, Hinted{"hub2"}),
		checking.shows("A hint during a look asks for another", Hinted{"hub"}, Looked{Hints: 1, Judgement: Judgement{Outlook: deliver.Wait}}),
		checking.shows("Green checks mark it ready, and announce it once", green, green, after(time.Hour), green),
		checking.shows("A server may have no way to mark it ready", sees(Looked{StaysDraft: true, Judgement: Judgement{Outlook: deliver.Green, CI: deliver.CI{OnReady: true}}})),
		working.then(refused(commits("c1", "")), commits("c1", "")).then(push...).then(PullOpened{pullThread}).shows("The host announces it if the worker didn't", green),
		checking.shows("Unknown CI gets a minute after the draft is marked, and is then known", firstGreen, sees(Looked{Judgement: Judgement{Outlook: deliver.Wait}}), after(59*time.Second), firstGreen),
		confirming.shows("Checks that start then are remembered", unfinished),
		confirming.shows("Unless a push may have started them", Moved{"tip"}, unfinished),
		checking.then(sees(Looked{Judgement: Judgement{Outlook: deliver.Green}}), after(time.Minute)).shows("Without checks there is nothing to learn", sees(Looked{Judgement: Judgement{Outlook: deliver.Green}})),
		inReview.shows("New checks in review are not expected on the next push", sees(Looked{Judgement: Judgement{Outlook: deliver.Green, CI: deliver.CI{Checks: []deliver.Check{{Name: "bot", State: deliver.CheckPassed}}}}})),
		checking.then(says(mira, issue), says(drifter, pullThread)).shows("The announcement doesn't answer an unread follow-up", green),
		checking.shows("Red checks go to the worker in silence", red, red),
		checking.then(says(mira, issue), begin, Returned{}, says(mira, issue), begin, Returned{}, green, says(mira, issue), begin, Returned{}, begin, Returned{}).shows("A new fix may be nudged again", red),
		thirdFix.shows("After three fixes a person is told once", red, red, after(time.Hour), red, green),
		thirdFix.shows("A conflict gets no fourth", conflicting),
		checking.shows("A conflict goes to the worker once for each head", conflicting, begin, reports(ticket.Ready, ""), Unpushable{}, conflicting, says(mira, issue)),
		inReview.then(conflicting, begin, reports(ticket.Ready, ""), Unpushable{}).shows("Passing forgets it", green),
		checking.shows("Checks that need approval are named, and then watched", unapproved, redConflict, red),
		checking.shows("So are checks that hang", hung),
		inReview.shows("But not once people are looking", hung),
		checking.then(says(mira, issue)).shows("Nor before the worker's next turn", unapproved),
		stalled.shows("A person's word gives them their time anew", says(mira, issue)),
		stalled.shows("So does a retry", Retried{}),
		checking.then(giveUp...).then(red).shows("Which also lets the worker try a fix again", Retried{}),
		checking.then(says(mira, issue), begin, reports(ticket.Blocked, "Locked.")).shows("A worker's own block outlasts checks", red, green),
		checking.then(giveUp...).shows("A fix that was given up waits for running checks, and ends at a conflict", unfinished, conflicting),
		checking.then(giveUp...).then(reviews(glaze, "Hm."), begin, commits("c2", ""), attempt).shows("A new push takes it up again", Pushed{}),
		draft.then(giveUp...).shows("A draft that nobody knows of is closed", red, closed),
		draft.then(says(oskar, pullThread), begin).then(drops("")...).then(giveUp...).shows("Not if a person has spoken", red),
		draft.then(green).then(giveUp...).shows("Or it was marked ready", red),
		draft.then(Moved{"tip"}).then(giveUp...).shows("Or someone has pushed to it", red),
		inferred(pullThread).then(onTheirs("c1", true, checking.then(Stopped{}))).then(drops("")...).then(giveUp...).shows("Or it was inherited", red),
		checking.shows("A pull request that can't be read blocks once", DeliveryFailed{Look, crash}, DeliveryFailed{Look, denied}, DeliveryFailed{Look, denied}),
		proposed.then(PullOpened{pullThread}, says(mira, issue), begin, commits("c2", "Hot."), delisted, PushBegun{}).shows("Not while a push waits", DeliveryFailed{Look, denied}),
		checking.then(Stopped{}).shows("Nor after a stop", DeliveryFailed{WithdrawMerge, denied}),
		stalled.shows("A block outlasts checks that are still running", unfinished),
		checking.then(conflicting, begin, reports(ticket.Ready, ""), Unpushable{}, conflicting).shows("A retry has the worker look at a conflict again", Retried{}),
		checking.then(conflicting, begin, reports(ticket.Ready, ""), Unpushable{}).shows("A conflict is forgotten when the draft is marked", firstGreen),
		confirming.then(after(time.Hour)).shows("Checks that skip drafts are awaited as keenly as any", unfinished),
		revising.then(commits("c2", "It is hot.")).then(push...).shows("A later change is announced too", green),
		proposed.then(push...).then(PullOpened{source.Thread{ID: pullThread.ID}}).shows("A hint names the Source that the Forge didn't", Hinted{"hub"}),
	)
}

func TestReviews(t *testing.T) {
	botReview := inReview.then(reviews(glaze, "", "f1"), begin)
	declined := judges("f1", ticket.Declined)
	leak := declined
	leak.Reason, leak.Private = "Zelda Quill wants it.", secret
	fixed := reviewed.then(judges("f1", ticket.Fixed), commits("c2", "Fixed."), attempt)
	anonymous := source.Actor{ID: "ann", Kind: source.Person, Member: true}
	tellStories(t,
		inReview.shows("A review's text is owed a result, and inline comments alone are not", reviews(oskar, "", "f1"), reviews(oskar, "Why?"), begin, reviews(oskar, "And?"), Handed{}),
		inReview.then(reviews(oskar, "Why?"), begin).shows("A review that was handed over waits again after a crash", Returned{Failure: &crash}),
		reviewed.shows("A declined finding gets one reply, and a person's stays open", declined, declined, reports(ticket.Ready, "Fine.")),
		reviewed.shows("A verdict needs a finding, a known word and a fit reason", judges("f9", ticket.Fixed), judges("f1", "maybe"), leak, judges(" f1 ", "Fixed")),
		reviewed.then(says(mira, issue), merged).shows("And an open pull request", declined),
		botReview.shows("A bot's declined finding is resolved", declined, Resolved{Refusal: "No right."}, Resolved{Findings: []string{"f1"}}),
		fixed.shows("A fixed one is resolved once it is pushed", Pushed{}),
		botReview.then(declined).shows("A bot's reply reopens it without a second answer, and a person's makes it theirs", reviews(glaze, "", "f1"), reviews(oskar, "", "f1"), reviews(glaze, "", "f1")),
		reviewed.shows("A person's finding with no verdict gets the message, once", reports(ticket.Ready, "Fine."), PushBegun{}, attempt, Pushed{}, reviews(glaze, "Hm."), begin, reports(ticket.Ready, "Still fine.")),
		reviewed.shows("Not an empty one", reports(ticket.Ready, "")),
		reviewed.shows("Nor one that comes with commits", commits("c2", "Fixed.")),
		botReview.shows("A bot's doesn't", reports(ticket.Ready, "Fine.")),
		inReview.then(reviews(oskar, "", "f1", "f2"), begin, judges("f2", ticket.Fixed)).shows("One such finding is enough", reports(ticket.Ready, "Fine.")),
		reviewed.then(reviews(oskar, "", "f2")).shows("An unread review covers none", reports(ticket.Ready, "Fine.")),
		inReview.then(reviews(oskar, "Why?"), reviews(oskar, "And?"), reviews(mira, "So?"), reviews(anonymous, "Hm."), begin).shows("Each reviewer with an address is credited once", reports(ticket.Ready, "Because.")),
		theirs.then(reviews(oskar, "Why?"), Handed{}).shows("Never on a person's pull request", reports(ticket.Ready, "Because.")),
		reviewed.then(reports(ticket.Ready, "Fine."), Moved{"credited"}).shows("Under someone else's commit no trailer can be written", attempt, Pushed{}),
		inReview.then(reviews(oskar, "Why?")).shows("A merge before the review was read leaves it uncredited", merged),
		inReview.then(reviews(oskar, "Why?")).shows("A close owes no credit", closed),
		reviewed.then(reviews(mira, "And?")).shows("An unread review earns no credit yet", reports(ticket.Ready, "Fine.")),
		reviewed.then(commits("c2", "Fixed."), attempt).shows("A finding with no verdict stays open after a push", Pushed{}),
		inReview.then(reviews(oskar, "Why?"), merged, begin).shows("A review that is read after the merge earns none on the next branch", reports(ticket.Question, "Which?")),
	)
}

func TestEndings(t *testing.T) {
	on := MergeChanged{To: MergeOn}
	merging := inReview.then(on)
	inChats := func(start scene) scene {
		follows := Followed{source.Thread{Source: "hub", ID: "room/3", Chat: "room"}}
		return start.then(attaches(mira, room2, true), begin, follows, commits("c1", "Warm.")).then(push...).then(PullOpened{pullThread}, green)
	}
	theirPush := theirs.then(commits("c1", "It is warm.")).then(push...)
	tellStories(t,
		inReview.shows("A merge ends the ticket in silence", merged),
		checking.shows("Before the announcement, the asker hears of it", merged),
		checking.shows("And of a close", closed),
		stalled.then(says(oskar, issue), dayIsOver, begin).shows("A waiting follow-up keeps the ticket going", closed),
		stalled.shows("A block ends with its pull request", closed),
		draft.shows("Unasked work tells nobody", merged),
		inChats(asked(room)).shows("Each chat that asked gets a reaction", merged),
		inChats(inferred(room)).shows("One that didn't ask gets none", merged),
		theirPush.shows("A person's merge is not counted", merged),
		asked(pullThread).then(onTheirs("tip", false), Restarted{}, says(mira, pullThread)).shows("On theirs, a waiting follow-up gets the answer", merged),
		revising.then(commits("c2", "Hotter."), DeliveryFailed{Push, denied}).shows("Commits that missed the merge go back to the worker", merged),
		inReview.then(attaches(mira, elsewhere, true), begin, commits("c2", "Hotter.")).shows("And their asker waits for them", merged),
		revising.then(commits("c2", "Hotter.")).shows("Those that missed a close don't", closed),
		revising.then(commits("c2", "Hotter."), attempt).shows("A merged push whose answer was lost did not miss it", PullEnded{deliver.Pull{State: deliver.PullMerged, Head: "c2"}}),
		revising.then(commits("c2", "Hotter."), attempt).shows("One that never arrived did", PullEnded{deliver.Pull{State: deliver.PullMerged, Head: "c1"}}),
		revising.then(Recorded{Inputs: []int64{1}}, Restarted{}).shows("An answer that is under way outlives a merge", merged),
		revising.then(Recorded{Inputs: []int64{1}}, Restarted{}).shows("But not a close", closed),
		revising.then(Parked{}).shows("So does one that waits for a job", merged),
		revising.then(reports(ticket.Question, "Which?")).shows("A question doesn't", merged),
		fixing.then(says(mira, pullThread), Handed{}, Recorded{Inputs: []int64{1, 2}}, Restarted{}).shows("Nor does a fix", merged),
		checking.shows("It yields to someone else's change, and closes before the next turn", Superseded{"theirs"}, reviews(glaze, "Hm."), DeliveryFailed{Look, crash}, closed),
		checking.shows("Auto-merge waits for review", on),
		inReview.then(delisted).shows("And needs a Mandate that validates", on),
		inReview.shows("It is withdrawn before a turn", on, says(mira, pullThread), begin, MergeChanged{To: MergeOn, Note: "It is on."}, MergeChanged{To: MergeOff}),
		merging.shows("And after a stop", Stopped{"mira"}, MergeChanged{To: MergeOff}),
		merging.shows("A merge needs no withdrawal", merged),
		inReview.then(MergeChanged{To: MergeDeclined}, says(mira, pullThread), begin, commits("c2", "Hotter."), attempt).shows("Declined, it stays off until the next push", Pushed{}),
		checking.shows("Auto-merge can be declined at any time", MergeChanged{To: MergeDeclined}),
		revising.then(reports(ticket.Blocked, "Locked."), Notified{"It passed."}).shows("A stuck worker's answer doesn't outlive a merge", merged),
	)
}
