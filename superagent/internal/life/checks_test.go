package life

import (
	"cmp"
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

func TestWhatTheAnnouncementWaitsFor(t *testing.T) {
	const early, late = time.Minute - time.Second, time.Minute
	for name, tt := range map[string]struct {
		head, base, earlier, required, told string
		phase                               Phase
		waited                              time.Duration
		want                                deliver.Outlook
		caveat                              string
	}{
		"a required check that passed":    {head: "test=passed", required: "test", want: deliver.Green},
		"one that may yet appear":         {head: "test=passed", required: "build", waited: early, want: deliver.Wait, caveat: "These checks haven't finished: build."},
		"one that never did":              {head: "test=passed", required: "build", waited: late, want: deliver.Green, caveat: "These checks haven't finished: build."},
		"one that may be unseen":          {head: "rest=unseen", required: "build", want: deliver.Green, caveat: "I couldn't see rest."},
		"an absent gate":                  {head: "test=passed", required: "tide", want: deliver.Green},
		"an absent one that is ignored":   {head: "test=passed", required: "policy/a", want: deliver.Green},
		"one that the base has":           {head: "test=passed", base: "lint=passed", waited: early, want: deliver.Wait},
		"the same, in review":             {head: "test=passed", base: "lint=passed", phase: Phase{Name: ticket.InReview}, want: deliver.Green},
		"a gate on the base":              {head: "test=passed", base: "tide=passed", want: deliver.Green},
		"what is unseen on the base":      {head: "test=passed", base: "rest=unseen", want: deliver.Green},
		"one that the last push had":      {head: "test=passed", earlier: "lint", want: deliver.Wait},
		"the same, here and left out":     {head: "test=passed tide=pending", earlier: "tide", want: deliver.Green},
		"a draft that was just marked":    {head: "test=passed", phase: Phase{Name: ticket.Confirming}, waited: early, want: deliver.Wait},
		"a gate that failed":              {head: "test=passed tide=failed", want: deliver.Green, caveat: "These checks wait for a person: tide."},
		"a gate that passed":              {head: "test=passed tide=passed", want: deliver.Green},
		"a shared failure that runs anew": {head: "x=pending", base: "x=failed", told: "x", want: deliver.Wait},
		"one that the change cures":       {head: "x=passed", base: "x=failed", want: deliver.Green},
		"green after a new title":         {head: "test=passed", phase: Phase{Edited: true}, want: deliver.Green},
		"red after a new title":           {head: "test=failed", phase: Phase{Edited: true}, waited: early, want: deliver.Wait},
		"red a minute later":              {head: "test=failed", phase: Phase{Edited: true}, waited: late, want: deliver.Red},
	} {
		var s State
		tt.phase.Name = cmp.Or(tt.phase.Name, ticket.Checking)
		tt.phase.Since = dawn
		s.record.Branch = Branch{Phase: tt.phase, Pull: Pull{FailOnBase: strings.Fields(tt.told)}}
		ci := deliver.CI{Checks: parseChecks(tt.head), Base: parseChecks(tt.base), Earlier: strings.Fields(tt.earlier)}
		got := s.Judge(Evidence{CI: ci, Required: strings.Fields(tt.required), Ignored: []string{"policy/*"}}, dawn.Add(tt.waited), newEnv().Timing)
		if caveat := got.caveat(&English); got.Outlook != tt.want || caveat != tt.caveat {
			t.Errorf("%s: %s, saying %q", name, got.Outlook, caveat)
		}
	}
}

func TestWhatStraggles(t *testing.T) {
	for name, tt := range map[string]struct {
		head, base, required string
		want                 bool
	}{
		"an unknown check":      {head: "test=passed x=pending", want: true},
		"a required one":        {head: "test=passed x=pending", required: "x"},
		"one that the base has": {head: "test=passed x=pending", base: "x=passed"},
		"one beside a build":    {head: "test=passed build=pending x=pending", required: "build"},
	} {
		evidence := Evidence{CI: deliver.CI{Checks: parseChecks(tt.head), Base: parseChecks(tt.base)}, Required: strings.Fields(tt.required)}
		if got := checking.state().Judge(evidence, dawn, newEnv().Timing); got.Straggling != tt.want {
			t.Errorf("%s: straggling is %v", name, got.Straggling)
		}
	}
}

func TestASkippedCheckIsNoSpot(t *testing.T) {
	evidence := Evidence{CI: deliver.CI{Checks: parseChecks("test=passed docs=skipped")}}
	if !checking.state().Judge(evidence, dawn, newEnv().Timing).Spotless {
		t.Error("it is not spotless")
	}
}
