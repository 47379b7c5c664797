package life

import (
	"testing"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
)

func TestWhoseDirectoryATicketHas(t *testing.T) {
	second := scene{succeeds(answered), begin, reports(ticket.Ready, "Done.")}
	third := request(issue, policy.Explicit)
	third.ID = "t3"
	for name, tt := range map[string]struct {
		scene scene
		want  string
	}{
		"the first":         {working, "t1"},
		"the second":        {second, "t1"},
		"the third":         {scene{Opened{Request: third, Predecessor: second.state()}}, "t1"},
		"one that gave way": {answered.then(Succeeded{By: "t2"}), ""},
	} {
		if got := tt.scene.state().Directory(); got != tt.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestWhichTicketMayPrecede(t *testing.T) {
	same := request(issue, policy.Explicit)
	moved := same
	moved.Repository = "acme/glaze"
	for name, tt := range map[string]struct {
		scene scene
		next  Request
		want  bool
	}{
		"an ended one":          {answered, same, true},
		"a live one":            {working, same, false},
		"in another repository": {answered, moved, false},
		"on another Thread":     {answered, request(elsewhere, policy.Explicit), false},
	} {
		if got := tt.scene.state().MayPrecede(tt.next); got != tt.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
