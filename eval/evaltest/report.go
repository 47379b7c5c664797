package evaltest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/eval"
)

// Run is one run of one Case.
type Run struct {
	// Got is the decision, [Refused] or eval.Unavailable. For a message case it
	// is empty unless the model was unavailable.
	Got eval.Outcome `json:"got,omitempty"`
	// Faults say how the run fell short, and are empty if it passed.
	Faults []string `json:"faults,omitempty"`
	// Reason is the model's own, the gate's, or the error.
	Reason string `json:"reason,omitempty"`
	// Stale says why a Recording had no reply. Runs with one cause have one text.
	Stale string `json:"stale,omitempty"`
	// Prompt and Reply are empty when no model was asked.
	Prompt string     `json:"-"`
	Reply  string     `json:"reply,omitempty"`
	Usage  eval.Usage `json:"usage"`
}

// Result is every run of one Case.
type Result struct {
	Name string `json:"name"`
	// Want is the expected decision, and is empty for a message case.
	Want eval.Outcome `json:"want,omitempty"`
	Runs []Run        `json:"runs"`
}

// Failures returns the runs that fell short.
func (r Result) Failures() []Run {
	return slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool { return len(run.Faults) == 0 })
}

// Passed reports whether every run passed.
func (r Result) Passed() bool { return len(r.Failures()) == 0 }

// Stale returns [Run.Stale] of the first failure, or "".
func (r Result) Stale() string {
	if failures := r.Failures(); len(failures) > 0 {
		return failures[0].Stale
	}
	return ""
}

// Flaky reports whether some runs passed and some did not.
func (r Result) Flaky() bool { return !r.Passed() && len(r.Failures()) < len(r.Runs) }

// Explain shows the first failure: what is wrong, the reason, the reply and the
// prompt. It is empty if the Case passed.
func (r Result) Explain() string {
	failures := r.Failures()
	if len(failures) == 0 {
		return ""
	}
	run := failures[0]
	text := strings.Join(run.Faults, "; ")
	if len(r.Runs) > 1 {
		text = fmt.Sprintf("%d of %d runs failed; %s", len(failures), len(r.Runs), text)
	}
	for _, part := range [][2]string{{"Reason", run.Reason}, {"Reply", run.Reply}, {"Prompt", run.Prompt}} {
		if part[1] != "" {
			text += "\n" + part[0] + ":\n    " + strings.ReplaceAll(part[1], "\n", "\n    ")
		}
	}
	return text
}

// Report is the Results of a Suite, in the order of its cases.
type Report struct {
	Results []Result `json:"results"`
}

// Summary is a Report in figures. Passed, Failed and Flaky count cases; the
// rest count runs.
type Summary struct {
	Passed int `json:"passed"`
	// Failed includes Flaky.
	Failed int `json:"failed"`
	Flaky  int `json:"flaky"`
	// RightAccepts were wanted, WrongAccepts were not, and MissedAccepts were
	// wanted and not given.
	RightAccepts  int `json:"right_accepts"`
	WrongAccepts  int `json:"wrong_accepts"`
	MissedAccepts int `json:"missed_accepts"`
	WrongStops    int `json:"wrong_stops"`
	// Unavailable runs got no answer, and count in neither precision nor recall.
	Unavailable int        `json:"unavailable"`
	Usage       eval.Usage `json:"usage"`
}

// Summary adds the Report up.
func (r Report) Summary() (s Summary) {
	count := func(n *int, when bool) {
		if when {
			*n++
		}
	}
	for _, result := range r.Results {
		count(&s.Passed, result.Passed())
		count(&s.Failed, !result.Passed())
		count(&s.Flaky, result.Flaky())
		for _, run := range result.Runs {
			wanted, given := result.Want == eval.Accept, run.Got == eval.Accept
			count(&s.RightAccepts, wanted && given)
			count(&s.WrongAccepts, !wanted && given)
			count(&s.MissedAccepts, wanted && !given && run.Got != eval.Unavailable)
			count(&s.WrongStops, run.Got == eval.Stop && (result.Want != eval.Stop || len(run.Faults) > 0))
			count(&s.Unavailable, run.Got == eval.Unavailable)
			s.Usage = s.Usage.Add(run.Usage)
		}
	}
	return s
}

// Precision returns the share of accepts that were wanted, if there were any.
func (s Summary) Precision() (share float64, ok bool) { return ratio(s.RightAccepts, s.WrongAccepts) }

// Recall returns the share of wanted accepts that were given, if any was wanted.
func (s Summary) Recall() (share float64, ok bool) { return ratio(s.RightAccepts, s.MissedAccepts) }

func ratio(right, wrong int) (float64, bool) {
	return float64(right) / float64(max(right+wrong, 1)), right+wrong > 0
}
