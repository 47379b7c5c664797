package life

import (
	"testing"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

func TestHear(t *testing.T) {
	p := policy.Policy{Sources: map[string]policy.Access{"s": {Allow: []string{"listed"}}}}
	on := func(id string) source.Thread { return source.Thread{Source: "s", ID: id} }
	listed := source.Actor{ID: "listed"}
	bot := source.Actor{ID: "b", Kind: source.Bot}
	tests := []struct {
		name   string
		who    source.Actor
		on     string
		kind   source.Kind
		age    time.Duration
		end    ticket.End
		worker workerPhase
		want   Hearing
	}{
		{name: "listed", who: listed, on: "asked", want: Wakes},
		{name: "elsewhere", who: listed, on: "other", want: Unheard},
		{name: "followed", who: listed, on: "followed", want: Informs},
		{name: "stranger", who: source.Actor{ID: "x"}, on: "asked", want: Informs},
		{name: "itself", who: source.Actor{ID: "a", Kind: source.Agent}, on: "asked", want: Unheard},
		{name: "older than the request", who: listed, on: "asked", age: time.Second, want: Informs},
		{name: "the issue itself, in the request's second", who: listed, on: "asked", kind: source.Opened, want: Informs},
		{name: "bot's review", who: bot, on: "pull", kind: source.Reviewed, want: BotRound},
		{name: "bot's comment", who: bot, on: "pull", want: Informs},
		{name: "bot's review when blocked", who: bot, on: "pull", kind: source.Reviewed, worker: stuck, want: Informs},
		{name: "resume", who: listed, on: "asked", end: ticket.Merged, want: Wakes},
		{name: "no resume by what is older", who: listed, on: "asked", age: time.Second, end: ticket.Merged, want: Unheard},
		{name: "no resume from a followed thread", who: listed, on: "followed", end: ticket.Merged, want: Unheard},
		{name: "no resume by a bot", who: bot, on: "pull", kind: source.Reviewed, end: ticket.Merged, want: Unheard},
		{name: "no resume after a stop", who: listed, on: "asked", end: ticket.Stopped, want: Unheard},
	}
	for _, tt := range tests {
		s := State{record{
			Request: Request{Mandate: policy.Mandate{Thread: on("asked"), Time: dawn}, Created: dawn},
			End:     tt.end, Worker: worker{Phase: tt.worker},
			Branch: Branch{Pull: Pull{Thread: on("pull")}, Phase: Phase{Name: ticket.InReview}},
		}}
		s.record.subscribe(on("asked"), false)
		s.record.subscribe(on("asked"), true)
		s.record.subscribe(on("pull"), false)
		s.record.subscribe(on("followed"), true)
		got := s.Hear(p, source.Trigger{Actor: tt.who, Thread: on(tt.on), Kind: tt.kind, Text: "hello", Time: dawn.Add(-tt.age)})
		if got != tt.want {
			t.Errorf("%s: got %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestAChatsTicketStaysInThatChat(t *testing.T) {
	here := source.Thread{Source: "s", ID: "1", Chat: "a"}
	there := source.Thread{Source: "s", ID: "2", Chat: "b", Repository: "acme/kiln"}
	s := State{record{Request: Request{ID: "t1", Title: "what the chat said", Repository: "acme/kiln", Mandate: policy.Mandate{Thread: here}}}}
	if !s.VisibleFrom(here, nil) || s.VisibleFrom(there, nil) || s.VisibleFrom(issue, nil) {
		t.Error("the ticket is hidden from its chat, or visible outside it")
	}
	if !s.Reaches(here) || !s.Reaches(issue) || s.Reaches(there) || s.Reaches(source.Thread{Repository: "acme/vault"}) {
		t.Error("the worker's reach is not its chat and its repository")
	}
	titleOn := func(thread source.Thread) string { return s.Summary(source.Trigger{Thread: thread}).Title }
	if titleOn(here) != "what the chat said" || titleOn(pullThread) != "t1" {
		t.Errorf("the chat sees %q, and the draft %q", titleOn(here), titleOn(pullThread))
	}
	s.record.Branch.Pull = Pull{Announced: true, Title: "public title"}
	if !s.VisibleFrom(issue, nil) || titleOn(issue) != "public title" {
		t.Errorf("once announced, the repository sees %q", titleOn(issue))
	}
}
