// Package loop notices a worker that repeats the same calls with the same
// results. It reads only transcript entries, so it serves every Executor.
package loop

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	// Repeats is how often a cycle comes round before it is a loop.
	Repeats = 4
	// longest is how many calls a cycle may have.
	longest = 4
	// maxCall bounds a call as a Loop shows it, in bytes.
	maxCall = 80
)

// Loop is a cycle of calls that has come round [Repeats] times.
type Loop struct {
	// Calls are the cycle's calls in order, each shortened to one line.
	Calls []string
	// Again reports that the same cycle was found before.
	Again bool
}

// Warning returns what the model is told of the Loop.
func (l Loop) Warning() string {
	return fmt.Sprintf("You have done this %d times in a row, with the same result each time:\n%s\n"+
		"Doing it again won't change that. Read the result and try something else, or report blocked and say what you need. "+
		"If you go on repeating it, the ticket is stopped.", Repeats, source.Quote(strings.Join(l.Calls, "\n")))
}

// Detector follows one turn's entries. The zero value is ready to use.
type Detector struct {
	steps []step          // the latest, oldest first
	found map[uint64]bool // the cycles that were reported

	reply   string // what the model last said
	results int    // how many results have answered it
	// unwarned is set while the calls of a reply that looped are still running.
	// The model made them before it could read the warning.
	unwarned bool
}

// step is a call and its result.
type step struct {
	call string
	sum  uint64
}

// Observe takes the next entry, and returns the Loop that it completes, if any.
func (d *Detector) Observe(e ticket.Entry) (Loop, bool) {
	switch {
	case e.Role == ticket.RoleAssistant:
		d.reply = e.Text
		d.results = 0
		d.unwarned = false
		return Loop{}, false
	case e.Role != ticket.RoleTool, d.unwarned:
		return Loop{}, false
	case e.Waiting, e.Call == "" && d.reply == "":
		d.steps = nil
		return Loop{}, false
	}
	d.results++
	d.steps = append(d.steps, d.stepOf(e))
	d.steps = d.steps[max(len(d.steps)-longest*Repeats, 0):]
	cycle := d.cycle()
	if cycle == nil {
		return Loop{}, false
	}
	d.steps = nil
	d.unwarned = d.reply != ""

	var l Loop
	var id uint64 // a sum, so that it is the same wherever the cycle is entered
	for _, s := range cycle {
		l.Calls = append(l.Calls, s.call)
		id += s.sum
	}
	if d.found == nil {
		d.found = map[uint64]bool{}
	}
	l.Again = d.found[id]
	d.found[id] = true
	return l, true
}

// elapsed matches how long something took, as test runners and build tools
// print it. It differs between two runs that fail in the same way.
var elapsed = regexp.MustCompile(`\b(\d+\.\d+ ?(s|secs?|seconds)|\d+(\.\d+)? ?ms)\b`)

func (d *Detector) stepOf(e ticket.Entry) step {
	// Without Call, a call is known by the reply that made it and its place there.
	call := cmp.Or(e.Call, d.reply)
	place := 0
	if e.Call == "" {
		place = d.results
	}
	h := fnv.New64a()
	fmt.Fprintf(h, "%s\x00%s\x00%d\x00%s", e.Tool, call, place, elapsed.ReplaceAllString(e.Text, ""))
	return step{call: source.Clip(strings.Join(strings.Fields(call), " "), maxCall), sum: h.Sum64()}
}

// cycle returns the shortest run of steps that the latest ones repeat.
func (d *Detector) cycle() []step {
	for n := 1; n*Repeats <= len(d.steps); n++ {
		latest := d.steps[len(d.steps)-n*Repeats:]
		if slices.Equal(latest[n:], latest[:len(latest)-n]) {
			return latest[:n]
		}
	}
	return nil
}
