package life

import (
	"slices"
	"testing"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

func TestHearing(t *testing.T) {
	at := func(who source.Actor, on source.Thread, age time.Duration) source.Trigger {
		return source.Trigger{Actor: who, Thread: on, Text: "Hotter.", Time: dawn.Add(-age)}
	}
	oldReview := at(glaze, pullThread, time.Second)
	oldReview.Kind = source.Reviewed
	slow := request(issue, policy.Explicit)
	slow.Mandate.Time = dawn.Add(-time.Minute)
	ahead := request(issue, policy.Explicit)
	ahead.Mandate.Time = dawn.Add(time.Minute)
	tellStories(t,
		working.shows("An empty message is unheard", hears(source.Trigger{Actor: mira, Thread: issue})),
		asking.shows("Also when it is attached", Attached{Triggers: []source.Trigger{{Actor: mira, Thread: issue, Time: dawn}}}),
		inReview.shows("A stranger's review is context", reviews(drifter, "Hm.")),
		inReview.then(says(mira, issue), closed).shows("So is a bot's, once the pull request is over", reviews(glaze, "Hm.")),
		theirs.then(commits("c1", "Warm.")).then(push...).shows("Or on a person's pull request", reviews(glaze, "Hm.")),
		asked(pullThread).then(onTheirs("c1", false, inReview.then(Stopped{}))).shows("Or from before the request", hears(oldReview)),
		inReview.then(attaches(mira, elsewhere, false)).shows("A review of another pull request is a follow-up",
			hears(source.Trigger{Kind: source.Reviewed, Actor: mira, Thread: elsewhere, Findings: []source.Finding{{ID: "f", Text: "Hm."}}}),
			begin, reports(ticket.Ready, "Fine."),
			hears(source.Trigger{Kind: source.Reviewed, Actor: mira, Thread: elsewhere, Findings: []source.Finding{{ID: "f", Text: "Hm."}}})),
		scene{Opened{Request: slow}}.shows("What came while the request was assessed is a follow-up", hears(at(mira, issue, time.Second))),
		scene{Opened{Request: ahead}}.shows("A request that is stamped ahead hides nothing", says(mira, issue)),
		inReview.then(says(mira, issue)).shows("A worker is told who else has its follow-up", Shared{[]string{"Shut it"}}),
		revising.shows("An answer that comes with a timer is sent", Reported{Report: ticket.Report{Status: ticket.Waiting, Message: "It is green.", After: "2h"}}),
		checking.shows("Another thread's old messages count", hears(at(mira, pullThread, time.Second))),
	)
}

func TestWhoAnswers(t *testing.T) {
	admitting := func(strength policy.Strength) cue {
		return given(func(env *Env) {
			rows := map[string]policy.Row{source.ScopeDefault: {UnlistedAddressed: strength, UnlistedUnaddressed: policy.Inferred}}
			access := policy.Access{Allow: []string{"mira"}, Bots: []string{"glaze"}, Admission: rows}
			env.Policy.Sources = map[string]policy.Access{"hub": access, "far": access}
		})
	}
	askedBy := func(who source.Actor, on source.Thread, strength policy.Strength) scene {
		r := request(on, strength)
		r.Mandate.Sender = who
		return scene{admitting(policy.Explicit), Opened{Request: r}, begin}
	}
	question := reports(ticket.Question, "How warm?")
	outsider := askedBy(drifter, issue, policy.Explicit)
	stranger := source.Actor{ID: "stranger", Kind: source.Person}
	namesake := drifter
	namesake.Kind = source.Bot
	far := source.Thread{Source: "far", ID: "1"}
	overheard := working.then(says(drifter, issue))
	tellStories(t,
		outsider.shows("An outsider who may ask may answer the question, and no more", says(drifter, issue), question, says(stranger, issue), says(namesake, issue), says(drifter, issue)),
		outsider.then(Followed{elsewhere}, question).shows("Not on a thread that is only followed", attaches(drifter, elsewhere, false)),
		outsider.then(attaches(mira, far, true), Handed{}, question).shows("Nor by the same id on another Source", says(drifter, far)),
		outsider.then(question, admitting(policy.Ignore)).shows("Nor once they may no longer ask", says(drifter, issue)),
		askedBy(drifter, issue, policy.Inferred).then(question).shows("Nor if the work was inferred", says(drifter, issue)),
		overheard.shows("Where an outsider has spoken, a question says whose reply counts", question),
		overheard.then(refused(reports(ticket.Question, ""))).shows("Not an empty one", reports(ticket.Question, "")),
		overheard.then(given(func(env *Env) { env.Policy.Followups = policy.Anyone })).shows("Nor if anyone's does", question),
		asked(room).then(begin, says(drifter, room)).shows("Nor in a chat", question),
	)
}

func TestAnUnknownHeadIsNotAFormerOne(t *testing.T) {
	var b Branch
	b.addFormer("", "c1")
	if !slices.Equal(b.Former, []string{"c1"}) {
		t.Errorf("got %q", b.Former)
	}
}
