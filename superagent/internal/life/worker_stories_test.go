package life

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

func TestTurns(t *testing.T) {
	history := []source.Post{{Actor: source.Actor{ID: "o", Kind: source.Person, Login: "oskar9"}, Text: "Cold."}, {Actor: source.Actor{ID: "g", Kind: source.Bot, Login: "glaze"}}}
	crashed := Returned{Failure: &crash}
	tellStories(t,
		scene{}.shows("A request is queued with its thread and the other parts", Opened{Request: request(issue, policy.Explicit), Reason: "Asked.", History: history, Parts: []string{"Warm it", "Shut it"}}, begin),
		scene{}.shows("Unasked work owes no answer, and counts once", Opened{Request: request(issue, policy.Inferred), Parts: []string{"Warm it"}}, begin, Restarted{}, begin),
		asked(issue).shows("A ticket needs no repository", Begun{}),
		working.shows("A running worker doesn't begin again", begin),
		working.shows("A turn with no report is nudged once, and then fails", Returned{}, begin, Returned{}),
		working.shows("A crash is retried three times, ever later", times(4, crashed, begin)...),
		working.shows("A permanent failure is not retried", Returned{Failure: &denied}),
		working.then(crashed, begin).shows("A finished turn forgets crashes", reports(ticket.Question, "How warm?")),
		working.then(crashed).shows("A person's word ends the pause after a crash, and a stranger's doesn't", says(drifter, issue), says(mira, issue)),
		asked(issue).then(times(2, FetchFailed{crash})...).shows("Failed fetches trouble the operator from the fourth, until a turn begins", FetchFailed{crash}, FetchFailed{crash}, begin),
		asked(issue).then(times(11, FetchFailed{crash})...).shows("The thirteenth failed fetch fails the ticket", FetchFailed{crash}, FetchFailed{crash}),
		asked(issue).then(dayIsOver, begin).shows("A failed fetch leaves a hold in place", FetchFailed{crash}),
		blocked.shows("A failed fetch is nothing to a worker that isn't queued", FetchFailed{crash}),
		working.shows("Progress is internal, and the turn goes on", reports(ticket.Progress, "Half way."), reports(ticket.Progress, "")),
		working.shows("A worker parks for its jobs, and their news wakes it", reports(ticket.Waiting, "Testing."), Parked{Reported: true}, Notified{"It passed."}, begin),
		parked.shows("Jobs are killed after their time", after(29*time.Minute), Alarmed{}, after(time.Minute), Alarmed{}),
		working.then(Parked{}).shows("A worker whose jobs were killed counts as waiting", after(30*time.Minute), Alarmed{}),
		checking.then(Parked{}).shows("Killed jobs leave a ready report standing", after(30*time.Minute), Alarmed{}),
		parked.shows("A parked Executor that crashes is woken", crashed),
		parked.shows("A parked Executor that returns has left the ticket hanging", Returned{Reported: true}),
		checking.shows("An Executor's error after its turn is nothing", crashed, Returned{Reported: true}),
		blocked.shows("A stuck worker can't park", Parked{}),
		asking.then(Parked{Reported: true}).shows("No job wakes a worker that waits for a person", Notified{"It passed."}, Restarted{}),
		parked.then(says(mira, issue)).shows("A restart ends a parked worker's jobs, and keeps its place", Restarted{}),
		working.shows("A restart queues a running worker", Restarted{}),
		working.shows("A machine that can't work costs no try", Unable{crash}, begin, Unable{crash}, begin, Unable{crash}, begin, Unable{crash}),
		parked.shows("It ends a parked worker's jobs", Unable{crash}),
		checking.then(reports(ticket.Question, "Which?"), reviews(glaze, "Hm."), begin).shows("A restart queues a running worker whose question is open", Restarted{}),
		checking.shows("A restart is nothing to an idle worker", Restarted{}),
		working.shows("A loop earns a warning, and then a block", Looped{Calls: []string{"make"}, Warning: "Stop."}, Handed{}, Looped{Calls: []string{"make", "ls"}, Again: true}),
		working.shows("A running worker is handed follow-ups, and no stranger's words", says(drifter, issue), says(mira, issue), Handed{}, Recorded{Inputs: []int64{1}}, Recorded{Inputs: []int64{2}}),
		working.then(says(mira, issue)).shows("An Input that wasn't handed over can't have been read", Recorded{Inputs: []int64{1}}),
		working.then(says(mira, issue)).shows("A follow-up that crossed a question may have answered it", reports(ticket.Question, "How warm?")),
		working.then(says(mira, issue), Handed{}).shows("A turn that returns has read what it was handed", Returned{}),
		working.then(says(mira, issue), Handed{}).shows("A turn that parks has read what it was handed", Parked{}),
		asking.then(says(mira, issue), begin).then(times(20, says(drifter, issue))...).shows("Twenty strangers' messages wait at most", says(drifter, issue)),
		asked(issue).then(times(20, says(drifter, issue))...).then(begin).shows("Those that a turn was given don't count", says(drifter, issue)),
		working.then(Stopped{}).shows("An ended ticket takes a remark, and no turn", Remarked{"Noted."}, begin),
		asked(issue).then(says(drifter, issue), begin).shows("A stranger's words are read with the turn that began with them", reports(ticket.Question, "How warm?")),
		checking.shows("Parking after the turn's end only starts the jobs' time", Parked{Reported: true}),
		fixing.shows("A fix that is left hanging is nudged", Returned{}),
	)
}

func TestOutages(t *testing.T) {
	down := Returned{Failure: &away}
	tellStories(t,
		working.shows("An outage queues the worker, and is noted once", down, begin, down),
		offline.shows("The asker is told once, after ten minutes", after(9*time.Minute), Alarmed{}, after(time.Minute), Alarmed{}, Alarmed{}),
		offline.then(after(time.Hour), Alarmed{}, begin).shows("A model call ends the outage, and a turn's end forgets it", spends(1, 0), reports(ticket.Question, "How warm?")),
		offline.then(begin).shows("A turn's end ends the outage", reports(ticket.Question, "How warm?")),
		offline.shows("A follow-up doesn't hurry the next try, and another worker's success ends the wait", says(mira, issue), ModelBack{}),
		inferred(issue).then(begin).shows("Nobody hears of an outage in unasked work", down),
		inReview.then(reviews(glaze, "Hm."), begin).shows("Nobody hears of an outage when no result is owed", down),
		offline.then(dayIsOver).shows("A hold shows in place of an outage", begin),
		offline.shows("A block shows in place of an outage", FetchFailed{denied}),
		offline.shows("A stop forgets an outage", Stopped{"mira"}),
	)
}

func TestBudgets(t *testing.T) {
	spent := working.then(spends(1000, 0))
	noMoreUnasked := given(func(env *Env) { env.ProactiveToday = 1 })
	held := inferred(issue).then(noMoreUnasked, begin)
	tellStories(t,
		working.shows("A ticket's tokens hold it, and the asker hears once", spends(999, 0), spends(1, 0), Restarted{}, begin),
		working.shows("So do its dollars", spends(1, 10)),
		working.then(spends(1, 10)).shows("A listed person's word renews the budget, and a teammate's doesn't", says(oskar, issue), says(mira, issue), begin),
		spent.shows("The operator's answer renews it", Answered{"Go on."}),
		spent.shows("So does a retry", Retried{}),
		spent.then(given(func(env *Env) { env.Budgets.TicketTokens = -1 })).shows("A raised budget releases it at the restart", Restarted{}),
		working.then(given(func(env *Env) { env.Budgets.TicketTokens = 0 })).shows("A budget of nothing is used up", spends(0, 0)),
		asked(issue).then(dayIsOver).shows("The day's tokens hold it in silence until the next hour", begin, begin, says(mira, issue), newDay, begin),
		asked(issue).then(given(func(env *Env) { env.Today.USD = 50 })).shows("So do the day's dollars", begin),
		asked(issue).then(dayIsOver, begin).shows("A retry gives no leave to pass the day's budget", Retried{}),
		working.then(times(3, spends(1, 0))...).shows("A turn has a limit of steps", spends(1, 0), spends(1, 0)),
		working.shows("A call after the report is only counted", Spent{Usage: spends(2000, 0).Usage, Late: true}),
		asking.shows("So is one after the turn", spends(2000, 0)),
		asked(issue).then(noMoreUnasked).shows("The budget of unasked work holds no request", begin),
		inferred(issue).then(begin, Restarted{}, noMoreUnasked).shows("Nor a ticket that has begun", begin),
		held.shows("The operator can release unasked work", Retried{}, begin),
		held.shows("So can a request for it, and no mere remark", says(mira, issue), hears(source.Trigger{Actor: mira, Thread: issue, Text: "Do it.", Addressed: true})),
		held.then(Followed{elsewhere}).shows("A request on a followed thread doesn't", hears(source.Trigger{Actor: mira, Thread: elsewhere, Text: "Do it.", Addressed: true})),
		working.shows("A request changes nothing of work that was asked for", hears(source.Trigger{Actor: mira, Thread: issue, Text: "Do it.", Addressed: true})),
	)
}

func TestReports(t *testing.T) {
	long := strings.Repeat("word ", 101)
	inChat := asked(room).then(begin)
	leak := "Zelda Quill asked."
	silent := request(issue, policy.Inferred)
	silent.Mandate.Rules = []policy.Rule{{Name: "tidy", Silent: true}}
	hushed := scene{Opened{Request: silent}, begin}
	aside := checking.then(says(mira, issue), begin, reports(ticket.Question, "Which?"))
	tellStories(t,
		working.shows("An answer ends the ticket", reports(ticket.Ready, "It is warm already."), Overspoke{"And more."}),
		working.shows("A question waits for a person", reports(ticket.Question, "How warm?"), says(mira, issue)),
		working.shows("So does a block", reports(ticket.Blocked, "The door is locked."), says(mira, issue)),
		working.shows("A dropped request is told why in one sentence", reports(ticket.Dropped, "It is warm. I checked.")),
		inferred(issue).then(begin).shows("Dropped unasked work says nothing", reports(ticket.Dropped, "It is tidy.")),
		inferred(issue).then(begin).shows("Unless it passes over a request", reports(ticket.Dropped, "").unheeding(issue)),
		working.shows("An unknown status is refused", reports("done", "")),
		inChat.shows("A long chat answer is refused once", reports(ticket.Ready, long), reports(ticket.Ready, long)),
		working.shows("An empty question is refused once, and then the operator is named", reports(ticket.Question, ""), reports(ticket.Question, "")),
		inChat.shows("A chat's announcement is plain", commits("c1", "See `kiln.go` at line 3.")),
		inChat.shows("A chat's answer needn't be, and may name who is there", reports(ticket.Ready, "See `kiln.go`, Zelda Quill.").knowing(secret).describing(leak, "")),
		working.shows("No message outside a chat gives it away", reports(ticket.Question, leak).knowing(secret)),
		inChat.shows("Nor does a title or a body", commits("c1", "Done.").describing(leak, leak).knowing(secret), commits("c1", "Done.").describing(leak, leak).knowing(secret)),
		inChat.shows("A title matters only with ready", reports(ticket.Question, "Which?").describing(leak, "").knowing(secret)),
		working.shows("Commits are proposed with their title and body", commits("c1", "It is warm.").describing("Warm", "It was cold.").knowing(secret)),
		blocked.then(Retried{}, begin).shows("A repeat is not refused; the attention rules hold it back", reports(ticket.Blocked, "The door is locked.")),
		hushed.shows("A rule can ask for silence", reports(ticket.Question, "")),
		hushed.then(says(mira, issue), Handed{}).shows("A person who speaks is answered all the same", reports(ticket.Ready, "It is tidy.")),
		hushed.then(attaches(drifter, elsewhere, true)).shows("And so is another thread", reports(ticket.Ready, "It is tidy.")),
		rejected.then(says(mira, issue)).shows("A new turn puts a proposal in doubt, and ready with no commit withdraws it", begin, Reported{Report: ticket.Report{Status: ticket.Ready, Message: "Undone."}, Undone: "revert"}),
		rejected.then(says(mira, issue), begin).shows("So does dropped", reports(ticket.Dropped, "Undone.")),
		rejected.then(says(mira, issue), begin).shows("Waiting stands by it", reports(ticket.Waiting, ""), Returned{Reported: true}),
		rejected.then(says(mira, issue), begin).shows("Silence doesn't", Returned{}, begin, Returned{}),
		rejected.then(says(mira, issue), begin).shows("Nor does a question", reports(ticket.Question, "Sure?")),
		rejected.then(says(mira, issue), begin).shows("A new commit replaces it", commits("c2", "It is hot.")),
		working.then(Returned{}, begin).shows("A proposal makes up for a nudge", commits("c1", "It is warm.")),
		revising.then(commits("c2", "Hotter."), DeliveryFailed{Push, crash}, says(mira, pullThread), begin, commits("c3", "Hottest."), DeliveryFailed{Push, crash}, says(mira, pullThread), begin).
			shows("A withdrawn change leaves the pull request as it was", reports(ticket.Ready, "Undone.")),
		checking.then(firstGreen, says(mira, issue), begin, commits("c2", "Hotter."), DeliveryFailed{Push, crash}, says(mira, issue), begin).
			shows("Its checks are then looked at afresh, and the first announcement stands", reports(ticket.Dropped, "Undone.")),
		checking.then(Superseded{"theirs"}, DeliveryFailed{Look, crash}, says(mira, issue), begin, commits("c2", "Hotter."), DeliveryFailed{Push, crash}, says(mira, issue), begin).
			shows("Also if it was about to be closed", reports(ticket.Dropped, "Undone.")),
		checking.then(Superseded{"theirs"}, DeliveryFailed{Look, crash}, says(mira, issue), begin).shows("An answer doesn't wait for a pull request that is closing", reports(ticket.Ready, "They have it.")),
		fixing.shows("A fix that nobody asked for is unsaid", commits("c2", "I fixed the test.").describing(leak, "").knowing(secret)),
		fixing.shows("A fix with no commit has the checks looked at again", reports(ticket.Ready, "It is warm.")),
		fixing.shows("A dropped fix is given up", drops("It fails on main too.").then(red)...),
		fixing.shows("A blocked fix is still watched", reports(ticket.Blocked, "It needs a key."), red, green),
		fixing.then(says(mira, issue), Handed{}).shows("Unless a person has spoken since", reports(ticket.Blocked, "It needs a key.")),
		checking.then(says(mira, issue), begin).shows("An answer goes out while checks run, and the announcement stands", reports(ticket.Ready, "Soon."), green),
		checking.then(says(mira, issue), begin).shows("The same words again only announce", reports(ticket.Ready, "It is warm.")),
		checking.then(says(mira, issue), begin).shows("With commits, it replaces the announcement", commits("c2", "It is hot.")),
		checking.then(says(mira, issue), begin).shows("Unless it is empty", commits("c2", "")),
		checking.then(Answered{"Hotter."}, begin).shows("The operator's follow-up replaces it too", reports(ticket.Ready, "It is hot.")),
		checking.then(says(mira, issue), begin).shows("A request that is dropped while checks run is told", reports(ticket.Dropped, "No need.").unheeding(issue)),
		checking.then(says(mira, issue), begin).shows("A remark isn't", reports(ticket.Dropped, "No need.")),
		checking.then(reviews(glaze, "Hm."), begin).shows("Nor is a request that the announcement answers", reports(ticket.Dropped, "No need.").unheeding(issue)),
		revising.shows("In review, an answer goes out at once", reports(ticket.Ready, "It is in Celsius.")),
		revising.shows("A change is announced when its checks pass", commits("c2", "It is hot.")),
		revising.shows("A dropped request is told why", reports(ticket.Dropped, "No need.").unheeding(pullThread)),
		revising.shows("A dropped remark is not", reports(ticket.Dropped, "No need.")),
		revising.shows("A follow-up that meets silence earns one nudge", Returned{}, begin, Returned{Unheeded: Unheeded{pullThread.Key()}}),
		revising.then(Returned{}, begin).shows("After which a remark lapses", Returned{}),
		revising.then(reports(ticket.Waiting, "")).shows("A request that was passed over earns one too", Returned{Reported: true, Unheeded: Unheeded{pullThread.Key()}}),
		revising.then(reports(ticket.Waiting, "")).shows("Not while jobs run, but when they have ended", Parked{Reported: true, Unheeded: Unheeded{pullThread.Key()}}, Returned{Reported: true, Unheeded: Unheeded{pullThread.Key()}}),
		inReview.then(attaches(mira, elsewhere, true), begin).shows("A second asker gets the link with the answer", reports(ticket.Ready, "It is under way.")),
		inReview.then(attaches(mira, room, true), says(mira, pullThread), begin).shows("Which is plain in a chat, and others get the answer alone", reports(ticket.Ready, "See `kiln.go`."), reports(ticket.Ready, "It is under way.")),
		inReview.then(says(mira, room), attaches(mira, room, false), begin).shows("An answer without a link needn't be plain", reports(ticket.Ready, "See `kiln.go`.")),
		inReview.then(attaches(mira, elsewhere, true), begin).shows("A second asker gets the link even if the worker says nothing", drops("", elsewhere)...),
		inReview.then(reviews(glaze, "Hm."), begin).shows("An answer that nobody awaits is withheld", reports(ticket.Ready, "Fine.")),
		inReview.then(reviews(glaze, "Hm."), begin).shows("So is the message of a change that nobody awaits", commits("c2", "Fixed.")),
		inReview.then(reviews(glaze, "Hm."), begin).shows("An empty one is nothing", reports(ticket.Ready, "")),
		aside.then(red, begin).shows("A fix leaves an open question open", commits("c2", "Fixed.")),
		aside.then(green, reviews(glaze, "Hm."), begin).shows("So does a report on a bot's review", reports(ticket.Ready, "Fine.")),
		checking.then(says(mira, issue), begin).shows("An answer while checks run is refused as a reply", reports(ticket.Ready, leak).knowing(secret)),
		inChat.then(commits("c1", "Warm.")).then(push...).then(PullOpened{pullThread}, says(mira, room), begin).shows("It has no link, so it needn't be plain", reports(ticket.Ready, "See `kiln.go`.")),
		inReview.then(says(mira, issue), begin, commits("c2", "Hot.")).then(push...).then(says(mira, issue), begin).shows("Nor does it displace a later announcement", reports(ticket.Ready, "Soon."), green),
		reviewed.then(reports(ticket.Ready, "")).then(push...).then(says(mira, issue), begin).shows("With nothing to announce, it is the result", reports(ticket.Ready, "Yes.")),
		working.then(refused(commits("c1", "")), commits("c1", "")).then(push...).then(PullOpened{pullThread}, says(mira, issue), begin).shows("Or the first announcement, if that was empty", reports(ticket.Ready, "Warm.")),
		rejected.then(says(mira, issue), begin, reports(ticket.Question, "Sure?"), Moved{"tip"}, begin).shows("Without a pull request, ready closes an open question", commits("c2", "Warm.")),
		fixing.then(commits("c2", "")).then(push...).then(reviews(glaze, "Hm."), begin).shows("A block between fixes is not about checks", reports(ticket.Blocked, "Locked.")),
		aside.shows("A block replaces a question", unapproved),
		inReview.then(attaches(mira, elsewhere, true), begin).shows("A second asker who meets silence gets the link, and the worker no nudge", Returned{}),
		revising.then(reports(ticket.Waiting, "")).shows("Waiting lets a remark lapse", Returned{Reported: true}),
		checking.then(says(mira, pullThread), begin).shows("While checks run, the announcement will answer a follow-up", Returned{}),
	)
}

func TestFollowUps(t *testing.T) {
	var crowded scene
	for n := range maxThreads - 1 {
		crowded = append(crowded, Followed{source.Thread{Source: "hub", ID: fmt.Sprint("t", n)}})
	}
	crowded = working.then(crowded...)
	var crowd []source.Post
	for n := range maxPeople - 2 {
		crowd = append(crowd, source.Post{Actor: source.Actor{Kind: source.Person, Login: fmt.Sprint("p", n)}})
	}
	named := func(login string, kind source.ActorKind) source.Actor {
		return source.Actor{ID: login, Login: login, Kind: kind}
	}
	onAccount := given(func(env *Env) {
		env.Policy.Sources = map[string]policy.Access{"hub": {Allow: []string{"mira"}, ReviewBots: []string{"lint"}}}
	})
	unread := working.then(says(drifter, issue), says(mira, issue), Notified{"It passed."})
	old := source.Trigger{Actor: mira, Thread: issue, Text: "Cold.", Time: dawn.Add(-time.Second)}
	tellStories(t,
		working.shows("People may be mentioned, and bots may not", says(named("ann", source.Person), issue), says(named("ann", source.Person), issue), says(named("bot", source.Bot), issue)),
		scene{Opened{Request: request(issue, policy.Explicit), History: crowd}}.shows("Fifty at most", says(named("ann", source.Person), issue), says(named("bob", source.Person), issue)),
		working.shows("A stranger's text is cut", cue(func(*State, *Env) Event {
			return Heard{source.Trigger{Actor: drifter, Thread: issue, Text: strings.Repeat("x", MaxContext+1)}, Informs}
		})),
		inReview.then(onAccount).shows("A bot on an ordinary account is a bot", reviews(named("lint", source.Person), "Hm.")),
		asking.shows("A request from elsewhere is owed an answer there", attaches(mira, elsewhere, true)),
		asking.shows("Also one whose sender can't steer", attaches(drifter, elsewhere, true)),
		asking.shows("A stranger's remark is followed for context", attaches(drifter, elsewhere, false), attaches(drifter, issue, false)),
		asking.shows("A teammate's wakes the worker", attaches(oskar, elsewhere, false)),
		asking.shows("What was said before the request is context", Attached{Triggers: []source.Trigger{old}, Explicit: true}),
		working.shows("The worker can follow a thread", Followed{elsewhere}),
		crowded.shows("Thirty threads at most, except for a teammate's", Followed{elsewhere}, attaches(drifter, elsewhere, false), attaches(oskar, elsewhere, false)),
		answered.shows("A follow-up resumes an ended ticket with a new budget", spends(5, 0), says(mira, issue), begin),
		answered.shows("A stranger's doesn't", Heard{source.Trigger{Actor: drifter, Thread: issue, Text: "Hi."}, Informs}),
		answered.then(after(30*24*time.Hour)).shows("Within retention the worker needs no warning", says(mira, issue)),
		answered.then(after(31*24*time.Hour)).shows("Past it, the worker is told", says(mira, issue)),
		answered.then(after(31*24*time.Hour), given(func(env *Env) { env.Retention = -1 })).shows("Unless all is kept for ever", says(mira, issue)),
		answered.then(given(func(env *Env) { env.Retention = 0 })).shows("If nothing is kept, it is told at once", says(mira, issue)),
		answered.then(delisted).shows("A Mandate that no longer validates is revoked for good", says(oskar, issue), relisted, Retried{}),
		unread.shows("Only people's unread words outlive the end, and resume the ticket", reports(ticket.Ready, "It is warm."), HandedBack{}),
		unread.then(reports(ticket.Ready, "It is warm.")).shows("Unless they were handed back", HandedBack{Inputs: []int64{2}}),
		unread.then(reports(ticket.Ready, "It is warm."), delisted).shows("Or the Mandate no longer validates", HandedBack{}),
		unread.then(Stopped{"mira"}).shows("Or the ticket was stopped", HandedBack{}),
		working.then(says(drifter, issue), Answered{"Hotter."}, reports(ticket.Ready, "It is warm.")).shows("The operator's unread words resume it, and owe no thread", HandedBack{}),
		blocked.then(Retried{}).shows("A stop is for good", Stopped{"mira"}, Stopped{"mira"}, Answered{"Go on."}),
		parked.shows("It ends a parked worker", Stopped{"mira"}),
		checking.shows("It leaves the pull request to people", Stopped{"mira"}),
		working.shows("A ticket that is going has nothing to retry", Retried{}),
		blocked.shows("A retry wakes a blocked worker", Retried{}, begin),
		answered.shows("Or resumes an ended ticket, for the last asker", Retried{}),
		asking.shows("The operator can answer a question", Answered{"Hot."}),
		checking.shows("The worker hears of new rules", RulesChanged{News: "New rules."}),
	)
}
