package life

import (
	"testing"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
)

func TestNobodyHearsThatLostWorkIsDone(t *testing.T) {
	report := func(status ticket.Status, commit string) Event {
		return Reported{Report: ticket.Report{Status: status, Message: "It is fixed."}, Commit: commit}
	}
	begun := Begun{Survey: &Survey{Base: ticket.Snapshot{Branch: "main", Commit: "base"}}}
	fresh := DirectoryOpened{Fresh: true}
	ready := report(ticket.Ready, "")
	for name, tt := range map[string]struct {
		events []Event
		want   string
	}{
		"nothing lost":     {[]Event{Restarted{}, begun, DirectoryOpened{}, ready}, "It is fixed."},
		"directory lost":   {[]Event{Restarted{}, begun, fresh, ready, ready}, English.WorkLost},
		"commit lost":      {[]Event{report(ticket.Ready, "c1"), CommitsLost{}, begun, DirectoryOpened{}, ready, ready}, English.WorkLost},
		"work made again":  {[]Event{Restarted{}, begun, fresh, report(ticket.Ready, "c2"), Attempted{Attempt{Commit: "c2", Proposed: "c2"}}, Pushed{Plain: true}}, "It is fixed.\n\nThe change is on the branch `superagent/t1`."},
		"already answered": {[]Event{Restored{}, Restarted{}, AlreadyAnswered{Input: 1}}, ""},
	} {
		var s State
		var said string
		opened := Opened{Request: Request{ID: "t1", Repository: "acme/kiln", Created: dawn, Mandate: policy.Mandate{Thread: issue, Strength: policy.Explicit, Sender: mira}}}
		for _, event := range append([]Event{opened, begun, fresh}, tt.events...) {
			effects, _ := Step(&s, newEnv(), event)
			for _, effect := range effects {
				if say, ok := effect.(Say); ok {
					said += say.Message.Text
				}
			}
			if err := Check(&s); err != nil {
				t.Errorf("%s: after %T: %v", name, event, err)
			}
		}
		if said != tt.want || Next(&s, newEnv().Timing).Any() {
			t.Errorf("%s: it said %q, and has %+v due", name, said, Next(&s, newEnv().Timing))
		}
	}
}
