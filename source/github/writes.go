package github

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// writeKind says which writes go first when there are too many.
type writeKind int

const (
	noWrite   writeKind = iota
	finishing           // a message, or the last step of a pull request
	opening             // a new pull request, which will need two more
	reacting
)

// allowance is how many writes of any kind may have been made in the last minute
// and the last hour, for one of a kind to go out.
type allowance struct{ minute, hour int }

// GitHub allows 80 writes a minute and 500 an hour. The lesser kinds leave room for the rest.
var allowances = map[writeKind]allowance{finishing: {80, 500}, opening: {60, 470}, reacting: {45, 400}}

// reactionsPerHour keeps a burst of requests from spending the hour on acknowledging them.
const reactionsPerHour = 100

// transit is how much later than here GitHub may count a write.
const transit = 2 * time.Second

func writeOf(req *http.Request) writeKind {
	switch {
	case req.Method == http.MethodGet, req.Context().Value(readOnly{}) != nil:
		return noWrite
	case strings.HasSuffix(req.URL.Path, "/reactions"):
		return reacting
	case strings.HasSuffix(req.URL.Path, "/pulls"):
		return opening
	}
	return finishing
}

// writeLog counts writes in sliding windows. Its times are the last hour's, oldest first.
type writeLog struct{ all, reactions []time.Time }

// next returns the earliest time for a write of that kind.
func (w *writeLog) next(kind writeKind) time.Time {
	allowed := allowances[kind]
	at := forge.Latest(whenFewer(w.all, allowed.minute, time.Minute), whenFewer(w.all, allowed.hour, time.Hour))
	if kind == reacting {
		at = forge.Latest(at, whenFewer(w.reactions, reactionsPerHour, time.Hour))
	}
	return at
}

// whenFewer returns when a window holds fewer than limit of the times.
func whenFewer(times []time.Time, limit int, window time.Duration) time.Time {
	if len(times) < limit {
		return time.Time{}
	}
	return times[len(times)-limit].Add(window + transit)
}

func (w *writeLog) add(kind writeKind, now time.Time) {
	old := func(t time.Time) bool { return now.Sub(t) >= time.Hour+transit }
	w.all = append(slices.DeleteFunc(w.all, old), now)
	if kind == reacting {
		w.reactions = append(slices.DeleteFunc(w.reactions, old), now)
	}
}

var errWritesWait = &source.Fault{
	Err: errors.New("messages and pull requests are waiting for GitHub's limit of 80 writes a minute and 500 an hour"),
	Fix: "They go out by themselves, results first.",
}

// showWaits tells the sink when writes begin to wait and when they no longer do.
func (s *Source) showWaits(ctx context.Context, sink source.Sink) {
	const part = "write limit"
	for shown := false; forge.Sleep(ctx, DefaultPollInterval); {
		waiting := time.Now().Before(s.client.transport.limits.heldUntil())
		switch {
		case waiting && !shown:
			sink.Health(part, errWritesWait)
		case shown && !waiting:
			sink.Health(part, nil)
		}
		shown = waiting
	}
}
