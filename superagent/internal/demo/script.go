package demo

import (
	"fmt"
	"strings"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
)

// scene is one request, and what the scripted model does with it. Its commands
// really run.
type scene struct {
	issue, body string
	asker, ask  string
	// title is the ticket's.
	title string
	steps []llmtest.Reply
	// stage is where the steps leave the ticket, and then what a person does next.
	stage ticket.Stage
	then  sequel
}

type sequel int

const (
	merge   sequel = iota + 1 // its pull request is merged
	callOff                   // its asker says stop
	refuse                    // GitHub refuses its result
)

func commit(command, subject string) llmtest.Reply {
	return llmtest.Shell(command + " && git add -A && git commit -qm '" + subject + "'")
}

// opening is the request whose story the terminal tells.
func opening() scene {
	return scene{ask: "please fix this", title: "Fix the conversion to Celsius", steps: []llmtest.Reply{
		llmtest.Shell("sh test.sh"),
		llmtest.Call("edit_file", llmtest.Args{"path": "celsius.sh", "old_string": "fahrenheit - 32 *", "new_string": "(fahrenheit - 32) *"}),
		llmtest.Shell(`sh test.sh && git commit -qam "Subtract 32 before scaling to Celsius"`),
		llmtest.Ready("212 °F now gives 100 °C: the offset is subtracted before scaling.",
			"Subtract 32 before scaling to Celsius",
			"Multiplication binds tighter than subtraction, so only the offset was scaled. `sh test.sh` passes."),
	}}
}

// deferred is the title of the ticket that gets no worker.
const deferred = "Add a conversion to Kelvin"

// scenes are the rest of the day.
func scenes() []scene {
	survey := []llmtest.Reply{llmtest.Shell("cat celsius.sh")}
	for from := 0; from < 3000; from += 20 {
		survey = append(survey, llmtest.Shell(fmt.Sprintf("for f in $(seq %d 5 %d); do echo $f F: $(sh celsius.sh $f) C; done", from, from+15)).After(20*time.Second))
	}
	return []scene{{
		issue: "The README doesn't say what it needs", body: "Does it run without bash?",
		asker: listed, ask: "add the requirements to the README", title: "List the requirements in the README",
		steps: []llmtest.Reply{
			commit(`printf '\nIt needs only a POSIX shell.\n' >> README.md`, "Say that any POSIX shell will do"),
			llmtest.Ready("The README now says that any POSIX shell will do.", "Say that any POSIX shell will do", "Neither script uses a bash feature."),
		},
		stage: ticket.StageReview, then: merge,
	}, {
		issue: "Port it to PowerShell", body: "Half of the studio is on Windows.",
		asker: colleague, ask: "have a go at a PowerShell version", title: "Write a PowerShell version",
		steps: survey, stage: ticket.StageWorking, then: callOff,
	}, {
		issue: "How hot is cone 10?", body: "I'd like to know that the tests reach that far.",
		asker: colleague, ask: "what is the highest temperature that we test?", title: "Find the highest tested temperature",
		steps: []llmtest.Reply{
			llmtest.Shell("grep '^check ' test.sh"),
			llmtest.Report("ready", "The tests go up to 1832 °F (1000 °C), which is short of cone 10."),
		},
		stage: ticket.StageEnded, then: refuse,
	}, {
		issue: "Does it hold up over a whole firing?", body: "The controller calls it every second for hours.",
		asker: listed, ask: "run it for half an hour and tell me whether it drifts", title: "Run a half-hour soak test",
		steps: []llmtest.Reply{
			llmtest.Call("shell", llmtest.Args{"command": "for i in $(seq 170); do sh celsius.sh 1832; sleep 10; done | uniq -c", "background": true}),
			llmtest.Report("waiting", "The soak test is running."),
		},
		stage: ticket.StageIdle,
	}, {
		issue: "Print a conversion chart", body: "Something to pin up beside the kiln.",
		asker: colleague, ask: "check every value up to 3000 °F for the chart", title: "Check each value of the wall chart",
		steps: survey, stage: ticket.StageWorking,
	}, {
		issue: "Convert to Kelvin too", body: "The glaze calculator wants it.",
		asker: listed, ask: "add a script for Kelvin", title: deferred,
		stage: ticket.StageQueued,
	}, {
		issue: "Wrong on the old controller", body: "It runs ksh88, and prints nothing.",
		asker: colleague, ask: "reproduce this under ksh88", title: "Reproduce the empty output under ksh88",
		steps: []llmtest.Reply{
			llmtest.Shell("command -v ksh88 || echo 'ksh88 is not installed'"),
			llmtest.Report("failed", "I couldn't reproduce it without ksh88. Please paste what `ksh -x celsius.sh 212` prints on the controller."),
		},
		stage: ticket.StageFailed,
	}, {
		issue: "Package it for Homebrew", body: "So that `brew install kiln` works.",
		asker: listed, ask: "write the Homebrew formula", title: "Write a Homebrew formula",
		steps: []llmtest.Reply{
			llmtest.Shell("git tag | wc -l"),
			llmtest.Report("blocked", "A formula needs a release to download, and there is none. Please tag one, then retry."),
		},
		stage: ticket.StageBlocked,
	}, {
		issue: "98.6 is an error", body: "`sh celsius.sh 98.6` fails with an arithmetic error.",
		asker: listed, ask: "make it take decimals", title: "Accept temperatures with decimals",
		steps: []llmtest.Reply{
			llmtest.Shell("sh celsius.sh 98.6"),
			llmtest.Report("progress", "Shell arithmetic has only integers."),
			llmtest.Report("question", "Should the result keep one decimal, or be rounded to whole degrees as it is today?"),
			commit(`sed -i.bak 's/=$1/=$(printf %.0f "$1")/' celsius.sh && rm celsius.sh.bak`, "Accept decimals"),
			llmtest.Ready("Decimals are accepted now. Being scripted, I kept whole degrees whatever you said.", "Accept decimals", "The input is rounded first."),
		},
		stage: ticket.StageQuestion,
	}}
}

// rule is a team rule, with the word by which the scripted router knows it.
type rule struct {
	policy.Rule
	word, title, reason string
}

func rules() []rule {
	return []rule{
		{policy.Rule{Name: "flaky-tests", Instruction: "Fix a test that someone reports as flaky."}, "flaky", "Fix a flaky test", "It reports a test that fails only sometimes."},
		{policy.Rule{Name: "docs-typos", Instruction: "Correct a mistake that someone points out in the docs."}, "typo", "Correct the docs", "It points out a typo."},
	}
}

// script stands in for a model.
func script() llmtest.Script {
	first := opening()
	first.steps = append(first.steps, learning()...)
	all := func(r llmtest.Request) []scene { return append(scenes(), first, secondRequest(r)) }
	return llmtest.Roles(
		func(r llmtest.Request) llmtest.Reply { return llmtest.Assess(route(all(r), r)) },
		func(r llmtest.Request) llmtest.Reply { return work(all(r), r) },
	)
}

func route(all []scene, r llmtest.Request) eval.Assessment {
	text := r.NewMessage()
	if r.StopOnly() {
		return eval.Assessment{Decision: eval.Ignore, Reason: "It doesn't call the work off."}
	}
	if _, ask, ok := strings.Cut(text, "@"+agent+" "); ok {
		ask, _, _ = strings.Cut(ask, "\n")
		a := eval.Assessment{Decision: eval.Accept, Title: ask, Reason: "A direct request for work in this repository."}
		for _, s := range all {
			if s.ask == ask {
				a.Title = s.title
			}
		}
		return a
	}
	for _, rule := range rules() {
		if strings.Contains(strings.ToLower(text), rule.word) {
			return eval.Assessment{Decision: eval.Accept, Title: rule.title, Reason: rule.reason, Rules: map[string]bool{rule.Name: true}}
		}
	}
	return eval.Assessment{Decision: eval.Ignore, Reason: "Nobody asks the agent, and no rule covers it."}
}

func work(all []scene, r llmtest.Request) llmtest.Reply {
	steps := []llmtest.Reply{ // for a visitor's request
		llmtest.Shell("git log --oneline").After(time.Second),
		commit("echo 'A scripted model can only leave this note.' >> NOTES.md", "Leave a note").After(2 * time.Second),
		llmtest.Ready("I am a scripted model, so I only left a note.", "Leave a note", "A real model would have done the work.").After(time.Second),
	}
	for _, s := range all {
		if r.Contains(": " + s.title + "\n") {
			steps = s.steps
		}
	}
	if n := r.Steps(); n < len(steps) {
		return steps[n]
	}
	return llmtest.Report("ready", "I am a scripted model, and my script ends here.")
}
