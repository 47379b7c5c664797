package life

import (
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/ticket"
)

// parseChecks reads "name=state" pairs.
func parseChecks(text string) (list []deliver.Check) {
	for pair := range strings.FieldsSeq(text) {
		name, state, _ := strings.Cut(pair, "=")
		list = append(list, deliver.Check{Name: name, State: deliver.CheckState(state)})
	}
	return list
}

func TestJudge(t *testing.T) {
	for name, tt := range map[string]struct {
		head, base, required, told string
		straggled                  time.Duration
		want                       deliver.Outlook
		caveat                     string
	}{
		"green":                   {head: "test=passed", want: deliver.Green},
		"required gate":           {head: "test=passed tide=pending", required: "tide", want: deliver.Green},
		"gate beside a build":     {head: "test=pending tide=pending", want: deliver.Wait},
		"ignored":                 {head: "test=passed policy/a=failed", want: deliver.Green},
		"new straggler":           {head: "test=passed x=pending", straggled: time.Minute, want: deliver.Wait},
		"old straggler":           {head: "test=passed x=pending", straggled: StragglerPatience, want: deliver.Green, caveat: "finished: x."},
		"the only check":          {head: "x=pending", straggled: StragglerPatience, want: deliver.Wait},
		"straggler and a failure": {head: "test=failed x=pending", straggled: StragglerPatience, want: deliver.Red},
		"on the base, untold":     {head: "x=failed", base: "x=failed", want: deliver.Red},
		"on the base, told":       {head: "x=failed", base: "x=failed", told: "x", want: deliver.Green, caveat: "base branch: x."},
		"mended on the base":      {head: "x=failed", base: "x=passed", told: "x", want: deliver.Red},
		"unseen, maybe required":  {head: "rest=unseen", required: "build", want: deliver.Green, caveat: "I couldn't see rest."},
	} {
		var s State
		now := dawn.Add(30 * time.Minute)
		s.record.Branch = Branch{
			Phase: Phase{Name: ticket.Checking, Since: dawn, Straggling: now.Add(-tt.straggled)},
			Pull:  Pull{FailOnBase: strings.Fields(tt.told)},
		}
		evidence := Evidence{CI: deliver.CI{Checks: parseChecks(tt.head), Base: parseChecks(tt.base)}, Required: strings.Fields(tt.required), Ignored: []string{"policy/*"}}
		got := s.Judge(evidence, now, newEnv().Timing)
		caveat := got.caveat(&English)
		if got.Outlook != tt.want || got.Outlook == deliver.Green && (!strings.HasSuffix(caveat, tt.caveat) || tt.caveat == "" && caveat != "") {
			t.Errorf("%s: %s, saying %q", name, got.Outlook, caveat)
		}
		if got.Spotless != (name == "green") {
			t.Errorf("%s: spotless is %v", name, got.Spotless)
		}
	}
}
