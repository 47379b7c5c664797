package life

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata, and the state diagrams in the docs")

const diagramPage = "../../../docs/life.md"

func workerState(r *record) string {
	switch {
	case !r.live():
		return "ended"
	case r.Worker.Phase != idle:
		return string(r.Worker.Phase)
	case !r.Parked.IsZero():
		return "parked"
	}
	return "idle"
}

func pullState(r *record) string {
	if r.Branch.Phase.Name == "" || !r.live() {
		return "none"
	}
	return string(r.Branch.Phase.Name)
}

// diagram collects the moves between states, and the Events that caused each.
type diagram map[string][]string

func (d diagram) add(from, to string, event Event) {
	if from != to {
		move := from + " --> " + to
		d[move] = including(d[move], strings.TrimPrefix(fmt.Sprintf("%T", event), "life."))
	}
}

func (d diagram) String() string {
	var b strings.Builder
	b.WriteString("```mermaid\nstateDiagram-v2\n")
	for _, move := range slices.Sorted(maps.Keys(d)) {
		fmt.Fprintf(&b, "    %s: %s\n", move, strings.Join(slices.Sorted(slices.Values(d[move])), ", "))
	}
	return b.String() + "```"
}

func TestTheDocsDiagramsShowWhatStepDoes(t *testing.T) {
	diagrams := []diagram{{}, {}}
	for seed := range uint64(histories / 4) {
		h := newHistory(seed)
		h.seen = func(before, after *record, event Event) {
			diagrams[0].add(workerState(before), workerState(after), event)
			diagrams[1].add(pullState(before), pullState(after), event)
		}
		h.play(historyLength)
	}
	page, err := os.ReadFile(diagramPage)
	if err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile("(?s)```mermaid.*?```").ReplaceAllStringFunc(string(page), func(string) string {
		next := diagrams[0]
		diagrams = diagrams[1:]
		return next.String()
	})
	if *update {
		if err := os.WriteFile(diagramPage, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, string(page)); diff != "" || len(diagrams) > 0 {
		t.Errorf("run this test with -update:\n%s", diff)
	}
}
