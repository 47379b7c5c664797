package life

import (
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/privacy"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

var (
	room  = source.Thread{Source: "hub", ID: "room/1", Chat: "room"}
	room2 = source.Thread{Source: "hub", ID: "room/2", Chat: "room"}
	base  = ticket.Snapshot{Branch: "main", Commit: "base"}

	secret = Private{Record: privacy.Record{Names: []string{"Zelda Quill"}}}
	crash  = Failure{Error: "it  broke", Explanation: "it broke. Mend it."}
	denied = Failure{Error: "access `denied`", Explanation: "access denied. Grant it.", Permanent: true}
	away   = Failure{Error: "503", Fix: "Wait.", Outage: true}
)

func request(on source.Thread, strength policy.Strength) Request {
	m := policy.Mandate{Strength: strength, Addressed: strength == policy.Explicit, Sender: mira, Thread: on, Ref: "ask", Time: dawn}
	m.Sender.Login = "mira"
	if strength == policy.Inferred {
		m.Rules = team.Rules
	}
	return Request{ID: "t1", Title: "Warm it", Repository: "acme/kiln", Mandate: m, Created: dawn}
}

func asked(on source.Thread) scene    { return scene{Opened{Request: request(on, policy.Explicit)}} }
func inferred(on source.Thread) scene { return scene{Opened{Request: request(on, policy.Inferred)}} }

// begin starts a turn, and finds the remote as the ticket left it.
var begin = beginFinding(func(*Survey) {})

// beginFinding starts a turn, and finds something else.
func beginFinding(change func(*Survey)) cue {
	return func(s *State, _ *Env) Event {
		b := s.Branch()
		found := &Survey{Base: base}
		if b.Pushed && b.Name != "" {
			found.Tip = b.Head
		}
		if b.Open() {
			found.Pull = &deliver.Pull{Thread: pullThread, State: deliver.PullOpen}
		}
		change(found)
		return Begun{found}
	}
}

// onTheirs starts a turn on a pull request that the ticket was asked on.
func onTheirs(tip string, draft bool, others ...scene) cue {
	return beginFinding(func(found *Survey) {
		found.Tip = tip
		found.Pull = &deliver.Pull{Thread: pullThread, State: deliver.PullOpen, Branch: "theirs", Draft: draft}
		for _, other := range others {
			found.Others = append(found.Others, other.state())
		}
	})
}

func reports(status ticket.Status, message string) Reported {
	return Reported{Report: ticket.Report{Status: status, Message: message}}
}

func commits(commit, message string) Reported {
	e := reports(ticket.Ready, message)
	e.Commit = commit
	return e
}

func (e Reported) unheeding(threads ...source.Thread) Reported {
	for _, t := range threads {
		e.Unheeded = append(e.Unheeded, t.Key())
	}
	return e
}

func (e Reported) describing(title, body string) Reported {
	e.Title = title
	e.Body = body
	return e
}

func (e Reported) knowing(p Private) Reported {
	e.Private = p
	return e
}

// drops is a turn that ends with a dropped report, although the pull request goes on.
func drops(message string, unheeded ...source.Thread) scene {
	e := reports(ticket.Dropped, message).unheeding(unheeded...)
	return scene{e, Returned{Reported: true, Unheeded: e.Unheeded}}
}

var attempt cue = func(s *State, _ *Env) Event {
	b := s.Branch()
	a := Attempt{Commit: b.Proposed(), Proposed: b.Proposed(), Credited: len(b.Pull.Reviewers)}
	if a.Credited > b.Pull.Credited {
		a.Commit = "credited"
	}
	return Attempted{a}
}

var push = scene{PushBegun{Key: "key"}, attempt, Pushed{}}

func sees(e Looked) cue {
	return func(s *State, _ *Env) Event {
		e.Hints = s.Branch().Poll.Hints
		return e
	}
}

func checks(outlook deliver.Outlook, state deliver.CheckState, habit deliver.Habit) cue {
	return sees(Looked{Habit: habit, Logs: "log", Judgement: Judgement{Outlook: outlook, CI: deliver.CI{Checks: []deliver.Check{{Name: "test", State: state}}}}})
}

var (
	green       = checks(deliver.Green, deliver.CheckPassed, deliver.RunsOnDrafts)
	red         = checks(deliver.Red, deliver.CheckFailed, deliver.RunsOnDrafts)
	unfinished  = checks(deliver.Wait, deliver.CheckPending, deliver.RunsOnDrafts)
	unapproved  = checks(deliver.NeedsApproval, deliver.CheckApproval, deliver.RunsOnDrafts)
	hung        = checks(deliver.Hung, deliver.CheckPending, deliver.RunsOnDrafts)
	firstGreen  = checks(deliver.Green, deliver.CheckPassed, deliver.Untried)
	conflicting = sees(Looked{Judgement: Judgement{Outlook: deliver.Green}, Conflicts: true})

	merged = PullEnded{deliver.Pull{State: deliver.PullMerged}}
	closed = PullEnded{deliver.Pull{State: deliver.PullClosed}}
)

func hears(t source.Trigger) cue {
	return func(s *State, env *Env) Event {
		heard := Heard{Trigger: t}
		heard.Trigger.Ref = "ref"
		if t.Time.IsZero() {
			heard.Trigger.Time = env.Now
		}
		heard.As = s.Hear(env.Policy, heard.Trigger)
		if heard.As == Unheard {
			return Remarked{"Unheard."}
		}
		return heard
	}
}

func says(who source.Actor, on source.Thread) cue {
	return hears(source.Trigger{Actor: who, Thread: on, Text: "Hotter."})
}

func reviews(who source.Actor, text string, findings ...string) cue {
	t := source.Trigger{Kind: source.Reviewed, Actor: who, Thread: pullThread, Text: text}
	for _, id := range findings {
		t.Findings = append(t.Findings, source.Finding{ID: id, Text: "Too hot."})
	}
	return hears(t)
}

func judges(id string, verdict ticket.Verdict) Judged {
	return Judged{Answer: ticket.Answer{Finding: id, Verdict: verdict, Reason: "It is meant."}}
}

func attaches(who source.Actor, on source.Thread, explicit bool) cue {
	return func(_ *State, env *Env) Event {
		return Attached{Triggers: []source.Trigger{{Actor: who, Thread: on, Text: "Me too.", Ref: "too", Time: env.Now}}, Explicit: explicit}
	}
}

func spends(tokens int64, usd float64) Spent {
	return Spent{Usage: eval.Usage{Input: tokens, USD: usd}}
}

// refused is an Event whose refusal is part of the scene.
func refused(e Event) cue {
	return func(s *State, env *Env) Event {
		_, _ = Step(s, *env, e)
		return nil
	}
}

func given(change func(*Env)) cue {
	return func(_ *State, env *Env) Event {
		change(env)
		return nil
	}
}

func after(d time.Duration) cue {
	return given(func(env *Env) { env.Now = env.Now.Add(d - time.Second) })
}

var (
	delisted  = given(func(env *Env) { env.Policy = policy.Policy{} })
	relisted  = given(func(env *Env) { env.Policy = team })
	dayIsOver = given(func(env *Env) { env.Today.Input = 5000 })
	newDay    = given(func(env *Env) { env.Today = eval.Usage{} })
)

func times(n int, events ...Event) scene { return slices.Repeat(events, n) }

// The scenes of a ticket that goes well.
var (
	working  = asked(issue).then(begin)
	proposed = working.then(commits("c1", "It is warm."))
	checking = proposed.then(push...).then(PullOpened{pullThread})
	inReview = checking.then(green)
)

// The scenes of one that doesn't.
var (
	asking   = working.then(reports(ticket.Question, "How warm?"))
	blocked  = working.then(reports(ticket.Blocked, "The door is locked."))
	answered = working.then(reports(ticket.Ready, "It is warm already."))
	parked   = working.then(reports(ticket.Waiting, ""), Parked{Reported: true})
	offline  = working.then(Returned{Failure: &away})
	rejected = proposed.then(PushBegun{Key: "key"}, DeliveryFailed{Push, denied})
	fixing   = checking.then(red, begin)
	stalled  = checking.then(unapproved)
	revising = inReview.then(says(mira, pullThread), begin)
	reviewed = inReview.then(reviews(oskar, "", "f1"), begin)
	theirs   = asked(pullThread).then(onTheirs("tip", false))
	unasked  = inferred(issue).then(begin, commits("c1", "It is tidy."))
	draft    = unasked.then(push...).then(PullOpened{pullThread})
)
