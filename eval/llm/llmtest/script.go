package llmtest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/superagent/superagent/eval"
)

// Script decides the model's answer. It is called concurrently, and only for
// requests that the Provider accepts.
type Script func(Request) Reply

// Reply is one answer, or one fault.
type Reply struct {
	Content   string
	Calls     []ToolCall
	Reasoning string
	// Finish overrides the finish_reason, as with "length". The other wires
	// translate that one and "content_filter".
	Finish string
	// Delay holds the answer back, unless the caller gives up first.
	Delay time.Duration
	// NoUsage leaves the token counts out.
	NoUsage bool

	// Status, when not zero, makes the answer an error with that HTTP status,
	// Content as its message and Code as its code. 200 is allowed.
	Status int
	Code   string
	// RetryAfter sets that header, in whole seconds.
	RetryAfter time.Duration
	// NoChoices answers HTTP 200 with an empty list of choices.
	NoChoices bool
	// Drop closes the connection without an answer.
	Drop bool

	// Halfway is how a streamed answer fails once half of it is sent.
	Halfway StreamFault
	// Pace is the time between the events of a stream.
	Pace time.Duration
}

// StreamFault is a way for a stream to fail.
type StreamFault string

// The faults of a stream.
const (
	// Breaks drops the connection.
	Breaks StreamFault = "breaks"
	// Ends closes the stream in good order, as a proxy does.
	Ends StreamFault = "ends"
	// Stalls sends nothing more until the caller gives up.
	Stalls StreamFault = "stalls"
	// Overloads sends the wire's error event.
	Overloads StreamFault = "overloads"
)

// Text is a reply with no tool call.
func Text(content string) Reply { return Reply{Content: content} }

// Assess is the router's answer.
func Assess(a eval.Assessment) Reply { return Text(encode(a)) }

// Accept is the router's answer that opens one ticket.
func Accept(title string) Reply { return Assess(eval.Assessment{Decision: eval.Accept, Title: title}) }

// Ignore is the router's answer that does nothing.
func Ignore() Reply { return Assess(eval.Assessment{Decision: eval.Ignore}) }

// Args is the arguments of a tool call.
type Args = map[string]any

// Call is a reply that calls one tool. It panics if arguments, such as an
// [Args] or a struct, doesn't encode as JSON.
func Call(tool string, arguments any) Reply {
	if arguments == nil {
		arguments = Args{}
	}
	return Reply{Calls: []ToolCall{{Name: tool, Arguments: encode(arguments)}}}
}

// Shell is a reply that runs a command.
func Shell(command string) Reply { return Call("shell", Args{"command": command}) }

// Report is a reply that reports a status, such as "ready" or "question".
func Report(status, message string) Reply {
	return Call("report", Args{"status": status, "message": message})
}

// Ready is a reply that reports finished work, with its pull request's text.
func Ready(message, title, body string) Reply {
	return Call("report", Args{"status": "ready", "message": message, "title": title, "body": body})
}

// Fail is an error with an HTTP status.
func Fail(status int) Reply { return Reply{Status: status, Content: http.StatusText(status)} }

// RateLimited is a 429 with a Retry-After header.
func RateLimited(after time.Duration) Reply {
	return Reply{Status: http.StatusTooManyRequests, Content: "Rate limit reached", RetryAfter: after}
}

// And returns r with the tool calls of next after its own.
func (r Reply) And(next Reply) Reply {
	r.Calls = append(r.Calls[:len(r.Calls):len(r.Calls)], next.Calls...)
	return r
}

// After returns r with a delay.
func (r Reply) After(delay time.Duration) Reply {
	r.Delay = delay
	return r
}

// CutOff returns r as if the output limit had ended it halfway.
func (r Reply) CutOff() Reply {
	r.Finish, r.Content = "length", r.Content[:len(r.Content)/2]
	calls := r.Calls
	r.Calls = nil
	for _, c := range calls {
		c.Arguments = c.Arguments[:len(c.Arguments)*3/4]
		r.Calls = append(r.Calls, c)
	}
	return r
}

// Always gives the same reply to every request.
func Always(r Reply) Script { return func(Request) Reply { return r } }

// Sequence picks a reply by [Request.Steps]. It holds no state, so it serves
// many tickets at once and survives their restarts. Past the end it repeats
// the last reply.
func Sequence(first Reply, rest ...Reply) Script {
	replies := append([]Reply{first}, rest...)
	return func(r Request) Reply { return replies[min(r.Steps(), len(rest))] }
}

// Roles sends assessments to router and workers' steps to worker. Any other
// call, such as one for a summary, gets a line of text.
func Roles(router, worker Script) Script {
	return func(r Request) Reply {
		switch {
		case r.IsWorker():
			return worker(r)
		case r.IsRouter():
			return router(r)
		}
		return Text("The work so far went as scripted.")
	}
}

// FailFirst answers the first n requests with fault, and the rest with next.
func FailFirst(n int, fault Reply, next Script) Script {
	var seen atomic.Int64
	return func(r Request) Reply {
		if seen.Add(1) <= int64(n) {
			return fault
		}
		return next(r)
	}
}

// Flaky answers each request, with the given probability, with one of faults
// (by default a 503), and otherwise with next. A seed fixes the order of draws.
func Flaky(seed uint64, probability float64, next Script, faults ...Reply) Script {
	if len(faults) == 0 {
		faults = []Reply{Fail(http.StatusServiceUnavailable)}
	}
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	return func(r Request) Reply {
		mu.Lock()
		fail, which := random.Float64() < probability, random.IntN(len(faults))
		mu.Unlock()
		if fail {
			return faults[which]
		}
		return next(r)
	}
}

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("llmtest: %v", err))
	}
	return string(data)
}
