package life

import (
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/ticket"
)

// finds is a look at these checks, on the head and on the base.
func finds(head, onBase string) cue {
	return func(s *State, env *Env) Event {
		evidence := Evidence{CI: deliver.CI{Checks: parseChecks(head), Base: parseChecks(onBase)}}
		return Looked{Hints: s.Branch().Poll.Hints, Habit: deliver.RunsOnDrafts, Judgement: s.Judge(evidence, env.Now, env.Timing)}
	}
}

func TestLanding(t *testing.T) {
	shared := finds("links=failed test=passed", "links=failed")
	straggler := finds("test=passed x=pending", "")
	retitled := reports(ticket.Ready, "Retitled.").describing("fix: warm it", "")
	backport := commits("c1", "Ported.")
	backport.Onto = ticket.Snapshot{Branch: "stable", Commit: "old"}
	closure := pulls.Closure{Time: dawn, By: mira}
	notPlanned := pulls.Closure{Time: dawn, By: mira, NotPlanned: true}
	down := DeliveryFailed{Push, crash}
	tellStories(t,
		checking.shows("A failure that the base shares costs one turn and no fix", shared, begin, reports(ticket.Blocked, "Not mine."), Returned{Reported: true}, shared),
		checking.shows("A straggler gets ten minutes", straggler, after(StragglerPatience-time.Second), straggler, straggler),
		fixing.then(retitled).then(push...).shows("After a new title, failing checks get time to run again",
			Described{}, finds("test=failed", ""), after(time.Minute), finds("test=failed", "")),
		revising.then(retitled).shows("A person's title stays, and the worker hears of it once",
			Described{Edited: pulls.Edited{Title: true}}, says(mira, pullThread), beginFinding(func(found *Survey) { found.Edited.Title = true })),
		revising.then(retitled).shows("The worker hears that nothing could be changed", Described{Refusal: "no."}),
		working.shows("A report may name another base", backport),
		rejected.then(given(func(env *Env) { env.BranchPrefix = "bot/" }), Retried{}).shows("A branch that was never pushed takes a new prefix", PushBegun{}),
		proposed.then(times(patientPushes-1, down)...).shows("A push that keeps failing is told once", down, down),
		theirs.then(commits("c1", "It is warm.")).shows("A patch says why the push was rejected", Unpushable{Patch: "patch", Rejection: denied}),
		working.shows("A closed issue is told to the worker once", IssueClosed{closure}, IssueClosed{closure}),
		working.shows("Not planned stops the ticket", IssueClosed{notPlanned}),
	)
}
