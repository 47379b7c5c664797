package life

import (
	"bytes"
	"slices"
	"testing"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

const confided = "the kiln in the north shed cracked during the night firing"

func TestWhichThreadsAreARepositorysOwn(t *testing.T) {
	const kiln, link = "acme/kiln", "https://hub.example/1"
	for name, tt := range map[string]struct {
		thread     source.Thread
		repository string
		want       bool
	}{
		"an issue":               {issue, kiln, true},
		"in another letter case": {issue, "Acme/Kiln", true},
		"on another forge":       {source.Thread{ID: "acme/kiln#1", URL: link, Repository: "forge:acme/kiln"}, "forge:acme/kiln", true},
		"a pull request":         {source.Thread{ID: "2", Repository: kiln, Pull: 2}, kiln, true},
		"a CI run":               {source.Thread{ID: "acme/kiln/runs/7", URL: link, Repository: kiln}, kiln, true},
		"a schedule":             {slot, kiln, true},
		"another's issue":        {issue, "acme/glaze", false},
		"a paired chat":          {source.Thread{ID: "acme/kiln#1", URL: link, Repository: kiln, Chat: "room"}, kiln, false},
		"a paired inbox":         {source.Thread{ID: "mail/1", URL: link, Repository: kiln}, kiln, false},
		"one named like it":      {source.Thread{ID: "acme/kiln#1", Repository: kiln}, kiln, false},
		"no repository":          {source.Thread{ID: "2", Pull: 2}, "", false},
	} {
		if got := inRepository(tt.thread, tt.repository); got != tt.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestWhereAPrivateWordMayGo(t *testing.T) {
	reads := Read{Posts: []source.Post{{Text: confided}}}
	for name, tt := range map[string]struct {
		scene scene
		to    source.Thread
		want  bool
	}{
		"back to a private asker":    {asked(nowhere), nowhere, true},
		"from there to an issue":     {asked(nowhere), issue, false},
		"not once a chat has joined": {asked(nowhere).then(Followed{room}), nowhere, false},
		"to an issue that asked":     {asked(issue), issue, false},
	} {
		leak := tt.scene.then(reads).state().Private().On(tt.to).Leak(confided)
		if (leak == nil) != tt.want {
			t.Errorf("%s: got %v", name, leak)
		}
	}
}

func TestWhatIsKeptPrivate(t *testing.T) {
	inRequest := request(room, policy.Explicit)
	inRequest.Mandate.Request = confided
	before := func(who source.Actor) scene {
		return scene{Opened{Request: request(room, policy.Explicit), History: []source.Post{{Actor: who, Text: confided}}}}
	}
	for name, tt := range map[string]struct {
		scene scene
		want  bool
	}{
		"a request in a chat":         {scene{Opened{Request: inRequest}}, true},
		"what was said before it":     {before(oskar), true},
		"the agent's words":           {before(source.Actor{ID: "agent", Kind: source.Agent}), false},
		"those of its own account":    {before(source.Actor{ID: "agent", Kind: source.Person, Own: true}), false},
		"a ticket with no repository": {withoutRepository(room).then(Read{Thread: room, Posts: []source.Post{{Text: confided}}}), false},
	} {
		if leak := tt.scene.state().Private().Leak(confided); (leak != nil) != tt.want {
			t.Errorf("%s: got %v", name, leak)
		}
	}
	linked := source.Thread{Source: "hub", ID: "room/9", URL: "https://chat.example/9", Chat: "room"}
	if names := working.then(Read{Thread: linked}).state().Private().Names; !slices.Equal(names, []string{linked.URL, linked.Chat}) {
		t.Errorf("of a chat that was read, it keeps %q", names)
	}
}

func TestPrivateReadingHasALimit(t *testing.T) {
	for name, tt := range map[string]struct {
		words  int
		thread source.Thread
		want   bool
	}{
		"at the limit":      {maxPrivate, room, true},
		"past it":           {maxPrivate + 1, room, false},
		"in the repository": {maxPrivate + 1, issue, true},
	} {
		s := working.state()
		s.record.Private.Words = bytes.Repeat([]byte{1}, tt.words)
		if _, err := Step(s, newEnv(), Read{Thread: tt.thread}); (err == nil) != tt.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
