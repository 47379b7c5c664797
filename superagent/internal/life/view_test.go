package life

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

var (
	hall     = source.Thread{Source: "hub", ID: "hall/1", Chat: "hall"}
	farRoom  = source.Thread{Source: "far", ID: "room/1", Chat: "room"}
	otherOne = source.Thread{Source: "hub", ID: "acme/glaze#1", Repository: "acme/glaze"}
	nowhere  = source.Thread{Source: "desk", ID: "1"}
)

func withoutRepository(on source.Thread) scene {
	r := request(on, policy.Explicit)
	r.Repository = ""
	return scene{Opened{Request: r}}
}

func announcedFrom(on source.Thread) scene {
	return asked(on).then(begin, commits("c1", "Warm.").describing("Heat", "")).then(push...).then(PullOpened{pullThread}, green)
}

func TestWhatAWorkerReaches(t *testing.T) {
	for _, tt := range []struct {
		name   string
		scene  scene
		thread source.Thread
		want   bool
	}{
		{"a thread that it follows", working.then(Followed{hall}), hall, true},
		{"the asking chat", asked(room), room2, true},
		{"another chat", asked(room), hall, false},
		{"a chat of that name elsewhere", asked(room), farRoom, false},
		{"its repository", asked(room), elsewhere, true},
		{"another repository", asked(room), otherOne, false},
		{"no repository", withoutRepository(room), nowhere, false},
	} {
		if got := tt.scene.state().Reaches(tt.thread); got != tt.want {
			t.Errorf("%s: got %v", tt.name, got)
		}
	}
}

func TestWhereATicketIsVisible(t *testing.T) {
	for _, tt := range []struct {
		name         string
		scene        scene
		from         source.Thread
		repositories []string
		want         bool
	}{
		{"its own thread", asked(room).then(attaches(mira, hall, true)), hall, nil, true},
		{"its chat", announcedFrom(room), room2, nil, true},
		{"a chat of that name elsewhere", asked(room), farRoom, nil, false},
		{"a chat's, from its repository", asked(room), elsewhere, nil, false},
		{"a chat's, once announced", announcedFrom(room), elsewhere, nil, true},
		{"a repository's, from there", working, elsewhere, nil, true},
		{"from another", working, otherOne, nil, false},
		{"from a chat that may work there", working, hall, []string{"acme/kiln"}, true},
		{"one with no repository, beside its thread", withoutRepository(issue), elsewhere, nil, true},
		{"and in another repository", withoutRepository(issue), otherOne, nil, false},
		{"and on another Source", withoutRepository(nowhere), source.Thread{Source: "hub", ID: "2"}, nil, false},
	} {
		if got := tt.scene.state().VisibleFrom(tt.from, tt.repositories); got != tt.want {
			t.Errorf("%s: got %v", tt.name, got)
		}
	}
}

func TestWhatTheRouterSees(t *testing.T) {
	for _, tt := range []struct {
		name  string
		scene scene
		from  source.Thread
		want  eval.Summary
	}{
		{"a draft", checking, issue, eval.Summary{Title: "Warm it", Stage: "idle", Here: true}},
		{"an announced one", announcedFrom(issue), elsewhere, eval.Summary{Title: "Warm it", Stage: "review", Link: pullThread.URL}},
		{"a chat's, there", asked(room), room2, eval.Summary{Title: "Warm it", Stage: "queued"}},
		{"a chat's, outside", asked(room), issue, eval.Summary{Title: "t1", Stage: "queued"}},
		{"a chat's, announced", announcedFrom(room), hall, eval.Summary{Title: "Heat", Stage: "review", Link: pullThread.URL}},
	} {
		tt.want.ID = "t1"
		tt.want.Repository = "acme/kiln"
		if got := tt.scene.state().Summary(source.Trigger{Thread: tt.from}); got != tt.want {
			t.Errorf("%s: got %+v", tt.name, got)
		}
	}
}

func TestOrigin(t *testing.T) {
	mute := issue
	mute.Mute = true
	pairedChat := room
	pairedChat.Repository = "acme/kiln"
	for on, want := range map[source.Thread]source.Thread{issue: issue, mute: {}, pairedChat: {}, otherOne: {}} {
		if got := request(on, policy.Explicit).Origin(); got != want {
			t.Errorf("%+v: got %+v", on, got)
		}
	}
}

func TestTiesAndDebts(t *testing.T) {
	s := checking.state()
	if got := s.Owed(); !maps.Equal(got, map[source.ThreadKey]string{issue.Key(): "ask"}) {
		t.Errorf("owed: %v", got)
	}
	if got := s.Ticket().Subscriptions; len(got) != 2 || got[1].Thread != pullThread {
		t.Errorf("subscriptions: %v", got)
	}
}

func TestCheckNamesEachBrokenInvariant(t *testing.T) {
	for want, spoil := range map[string]func(*record){
		"a next job":       func(r *record) { r.Branch = Branch{} },
		"has it queued":    func(r *record) { r.Inbox.Unread = []pending{{Waker: aPerson}} },
		"never on":         func(r *record) { r.Worker.Phase, r.Branch.Pull.Merge = running, MergeOn },
		"isn't coming":     func(r *record) { r.Branch.Phase.Name = ticket.InReview },
		"nobody waits":     func(r *record) { r.End = ticket.Closed },
		"ended ticket has": func(r *record) { r.End, r.Worker.Phase = ticket.Closed, running },
		"an ended ticket":  func(r *record) { r.End, r.Parked = ticket.Closed, dawn },
		"has no worker":    func(r *record) { r.End, r.Question = ticket.Closed, "Which?" },
		"ticket has no":    func(r *record) { r.End, r.Timer = ticket.Closed, dawn },
		"one live ticket":  func(r *record) { r.Lineage.Successor = "t2" },
		"place in the":     func(r *record) { r.Worker.Queue.Pause = time.Second },
		"has a turn":       func(r *record) { r.Worker.Turn.Steps = 1 },
		"has a block":      func(r *record) { r.Worker.Block.Watched = true },
		"has a proposal":   func(r *record) { r.Branch.Phase.Proposal.Commit = "c2" },
		"has an outcome":   func(r *record) { r.Branch.Phase.Outcome = ticket.Yielded },
		"is watched":       func(r *record) { r.Branch.Pull.Thread = source.Thread{} },
		"are credited":     func(r *record) { r.Branch.Pull.Credited = 1 },
	} {
		s := checking.state()
		spoil(&s.record)
		if err := Check(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
