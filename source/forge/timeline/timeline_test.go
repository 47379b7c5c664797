package timeline_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/forge/timeline"
	"github.com/superagent/superagent/source/sourcetest"
)

const interval = time.Minute

// site is a forge in virtual time. Each action takes a second, so many fit between two polls.
type site struct {
	mu     sync.Mutex
	issues []timeline.Issue
	events map[int][]timeline.Event
	broken int
	ids    int64

	source *timeline.Source
	sink   sourcetest.Sink
}

func person(login string) source.Actor {
	return source.Actor{ID: login, Login: login, Own: login == "tern"}
}

func (*site) Self(context.Context) (source.Actor, error) { return person("tern"), nil }

func (s *site) Issues(_ context.Context, _ forge.Repo, since time.Time) ([]timeline.Issue, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.issues), func(i timeline.Issue) bool { return i.Updated.Before(since) }), nil
}

func (s *site) Issue(_ context.Context, _ forge.Repo, number int) (timeline.Issue, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.issues[number-1], nil
}

func (s *site) Events(_ context.Context, _ forge.Repo, i timeline.Issue, _ time.Time) ([]timeline.Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i.Number == s.broken {
		return nil, errors.New("broken")
	}
	return slices.Clone(s.events[i.Number]), nil
}

func (s *site) act(change func()) {
	time.Sleep(time.Second)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *site) open(author, body string) {
	s.act(func() {
		post := timeline.Post{Actor: person(author), Body: body, Time: time.Now(), Updated: time.Now()}
		s.issues = append(s.issues, timeline.Issue{Number: len(s.issues) + 1, Post: post})
	})
}

func (s *site) edit(body string) {
	s.act(func() { s.issues[0].Body, s.issues[0].Updated = body, time.Now() })
}

func (s *site) add(number int, who string, e timeline.Event) {
	s.act(func() {
		s.ids++
		e.Ref, e.Actor, e.Time = forge.Ref{Kind: forge.CommentRef, ID: s.ids}, person(who), time.Now()
		s.events[number] = append(s.events[number], e)
		s.issues[number-1].Updated = e.Time
	})
}

func (s *site) comment(number int, who, body string) {
	s.add(number, who, timeline.Event{Kind: timeline.Comment, Post: timeline.Post{Body: body}})
}

func (s *site) label() { s.add(1, "mira", timeline.Event{Kind: timeline.Label, Name: "SuperAgent"}) }

func (s *site) poll() {
	time.Sleep(interval)
	synctest.Wait()
}

func watch(t *testing.T) *site {
	s := &site{events: map[int][]timeline.Event{}}
	var err error
	s.source, err = timeline.New(timeline.Config{Name: "site", Reader: s, Repositories: []string{"acme/kiln"}, PollInterval: interval})
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = s.source.Run(t.Context(), "", &s.sink) }()
	return s
}

func TestWhatProvesARequest(t *testing.T) {
	for name, c := range map[string]struct {
		story func(*site)
		// want is the text of the one request, and empty if there is none.
		want string
	}{
		"a new issue":                {func(s *site) { s.open("mira", "@tern heat") }, "@tern heat"},
		"which its author moved":     {func(s *site) { s.open("mira", "@tern heat"); s.comment(1, "mira", "Soon.") }, "@tern heat"},
		"which another moved":        {func(s *site) { s.open("mira", "@tern heat"); s.comment(1, "oskar", "Yes.") }, ""},
		"which was edited":           {func(s *site) { s.open("mira", "Hello"); s.edit("@tern heat") }, ""},
		"edited after it was polled": {func(s *site) { s.open("mira", "Hello"); s.poll(); s.edit("@tern heat") }, ""},
		"which a webhook brought first": {func(s *site) {
			s.open("mira", "@tern heat")
			s.source.Opened(forge.Repo{Owner: "acme", Name: "kiln"}, s.issues[0])
			s.comment(1, "oskar", "Yes.")
		}, "@tern heat"},
		"a label":                     {func(s *site) { s.open("drifter", "Cold"); s.label() }, "Cold"},
		"a label, then talk":          {func(s *site) { s.open("drifter", "Cold"); s.poll(); s.label(); s.comment(1, "oskar", "Yes.") }, "Cold"},
		"a label, then an edit":       {func(s *site) { s.open("drifter", "Cold"); s.poll(); s.label(); s.edit("Evil") }, "[the text may have been edited"},
		"hidden by its author's talk": {func(s *site) { s.open("drifter", "Cold"); s.label(); s.edit("Evil"); s.comment(1, "drifter", "Hi.") }, "[the text may have been edited"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := watch(t)
				c.story(s)
				s.poll()
				requests := slices.DeleteFunc(s.sink.Triggers(), func(t source.Trigger) bool { return !t.Addressed })
				if len(requests) != min(len(c.want), 1) || c.want != "" && !strings.HasPrefix(requests[0].Text, c.want) {
					t.Errorf("the requests are %+v", requests)
				}
			})
		})
	}
}

func TestHistoryShowsAnIssueOnlyAsTheAskerSawIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watch(t)
		s.open("drifter", "Cold")
		s.poll()
		s.comment(1, "mira", "@tern fix this")
		window := source.Window{AsOf: time.Now()}
		s.comment(1, "oskar", "Yes.")
		for _, want := range []string{"Cold", ""} {
			posts, err := s.source.History(t.Context(), source.Thread{ID: "acme/kiln#1"}, window)
			if err != nil || len(posts) != 3 || posts[0].Text != want || posts[0].Withheld != (want == "") {
				t.Errorf("want %q first, got %+v, %v", want, posts, err)
			}
			s.edit("Evil")
		}
	})
}

func TestAnUnreadableIssueLosesNothingAndHoldsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watch(t)
		s.open("mira", "@tern one")
		s.act(func() { s.broken = 1 })
		time.Sleep(2 * forge.Overlap)
		s.open("mira", "@tern two")
		s.poll()
		if got := s.sink.Triggers(); len(got) != 1 || s.sink.Parts()["acme/kiln"] == nil {
			t.Fatalf("while one is broken: %+v, %v", got, s.sink.Parts())
		}
		s.act(func() { s.broken = 0 })
		s.poll()
		s.poll()
		got := s.sink.Triggers()
		if len(got) != 2 || s.sink.Received(got[0].ID) != 1 || s.sink.Parts()["acme/kiln"] != nil {
			t.Errorf("afterwards: %+v, %v", got, s.sink.Parts())
		}
	})
}
