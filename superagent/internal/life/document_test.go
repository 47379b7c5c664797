package life

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// The transcript is the storage format: a change to it must still read old documents.
func TestDocuments(t *testing.T) {
	var all strings.Builder
	for _, s := range []scene{offline, parked, asking, rejected, reviewed.then(says(mira, issue), commits("c2", "Hot."), attempt), inReview.then(merged)} {
		state := s.state()
		document, err := state.Encode()
		if err != nil {
			t.Fatal(err)
		}
		again, err := Decode(state.Ticket(), Version, document, nil)
		if err != nil {
			t.Fatal(err)
		}
		before, after := player{state: *state, env: newEnv()}, player{state: *again, env: newEnv()}
		if !maps.Equal(before.facts(), after.facts()) {
			t.Errorf("%s was read as %v", document, after.facts())
		}
		fmt.Fprintf(&all, "%s\n", document)
	}
	compareTranscript(t, all.String())
}

func TestUnreadableDocuments(t *testing.T) {
	for version, want := range map[int]string{1: "ticket t1: ", Version: "ticket t1: ", Version + 1: "knows up to"} {
		_, err := Decode(ticket.Ticket{ID: "t1"}, version, []byte("{"), func() []ticket.Input { return nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("version %d: got %v, want %q", version, err, want)
		}
	}
}

func TestUpgrades(t *testing.T) {
	const (
		due    = `"turn": {"number": 1, "due": "2027-01-04T09:00:05Z"}`
		thread = `"thread": {"source": "hub", "id": "acme/kiln#1"}`
		pull   = `"branch": "b", "pushed": true, "head": "c1", "pull": {"source": "hub", "id": "acme/kiln#2"}`
	)
	unread := []ticket.Input{
		{Seq: 1, Kind: ticket.Context},
		{Seq: 2, Kind: ticket.Notice, Wakes: true},
		{Seq: 3, Kind: ticket.Review, Wakes: true, Actor: glaze},
		{Seq: 4, Kind: ticket.FollowUp, Wakes: true, Actor: source.Actor{ID: "mira"}},
	}
	var all strings.Builder
	for _, members := range []string{
		due + `, "inputs": 4, "subscriptions": [{` + thread + `, "owed": true, "unanswered": true, "ref": "ask"}]`,
		`"turn": {"running": true}, "subscriptions": [{` + thread + `, "owed": true}]`,
		`"end": "merged", "subscriptions": [{` + thread + `, "owed": true}], "work": {"auto_merge": true}`,
		`"status": "question", "message": "Which?", "subscriptions": [{` + thread + `}]`,
		`"status": "waiting", "turn": {"jobs": "2027-01-04T09:00:00Z"}`,
		`"status": "failed", "message": "It broke."`,
		`"status": "blocked", "message": "Red.", "work": {` + pull + `, "phase": "checking", "stalled": true, "fixes": 3}`,
		`"hold": "ticket token budget", "allowance": 7, "work": {"phase": "pushing", "proposed": "c1", "failures": 1}`,
		`"hold": "mandate no longer valid", "work": {"phase": "pushing", "proposed": "c1"}`,
		`"hold": "limit on open proactive pull requests", "work": {"phase": "pushing", "proposed": "c1"}`,
		`"status": "ready", "work": {` + pull + `, "phase": "pushing", "proposed": "c2", "result": "Done."}`,
		`"turn": {"running": true}, "work": {"phase": "pushing", "proposed": "c1"}`,
		`"turn": {"running": true}, "work": {"phase": "pushing"}`,
		due + `, "work": {` + pull + `, "phase": "fixing", "bounced": true}`,
		`"work": {` + pull + `, "phase": "confirming", "marked": "2027-01-04T09:00:00Z"}`,
		`"work": {` + pull + `, "phase": "review", "auto_merge": true}`,
		`"work": {` + pull + `, "phase": "closing"}`,
		`"work": {` + pull + `, "phase": "closing", "dropped": "No."}`,
	} {
		document := []byte(`{"id": "t1", "created": "2027-01-04T09:00:00Z", "updated": "2027-01-04T09:00:01Z", ` + members + "}")
		shown := ticket.Ticket{Mandate: request(issue, policy.Explicit).Mandate}
		if err := json.Unmarshal(document, &shown); err != nil {
			t.Fatal(err)
		}
		state, err := Decode(shown, 1, document, func() []ticket.Input { return unread })
		if err != nil {
			t.Fatal(err)
		}
		if err := Check(state); err != nil {
			t.Errorf("%s: %v", members, err)
		}
		unread = nil
		p := player{state: *state, env: newEnv()}
		facts := p.facts()
		fmt.Fprintf(&all, "# %s\n    →", members)
		for _, name := range slices.Sorted(maps.Keys(facts)) {
			fmt.Fprintf(&all, " %s=%s", name, facts[name])
		}
		all.WriteString("\n\n")
	}
	compareTranscript(t, all.String())
}
