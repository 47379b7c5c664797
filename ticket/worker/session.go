package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	maxRetries   = 3
	maxOverflows = 4
	// maxPause is the longest that a worker keeps its slot to wait for a provider.
	maxPause = time.Minute
	// maxOutput and maxResult bound, in bytes, what a command or a file shows
	// at once, and what any tool does.
	maxOutput = 24 << 10
	maxResult = 64 << 10
)

// session is one Run of one ticket. Only Run's goroutine changes it.
type session struct {
	cfg   Config
	host  ticket.Host
	log   *slog.Logger
	jobs  *jobs
	album album
	ws    *workspace.Workspace
	tools []ticket.Tool
	specs []llm.Tool

	task  ticket.Assignment
	head  []llm.Message // its system prompt and brief, which always stay
	items []item
	seen  map[int64]bool // the Inputs that the transcript holds
	// unread are Inputs taken from the host but not yet in the transcript,
	// where nothing may come between a call and its result.
	unread   []ticket.Input
	reported ticket.Status // what ended this turn, if anything has
	outcome  outcome       // of the call that is being made

	scale   float64 // the provider's tokens for each estimated one
	ceiling int     // the estimated size at which the model last overflowed
}

// outcome is what a tool's call leaves beside its text.
type outcome struct {
	// unfinished reports that it waited for a command, which did not end.
	unfinished bool
	// image is the album's name for the image that it shows.
	image string
}

func (s *session) offer(tools []ticket.Tool) {
	for _, t := range tools {
		s.tools = append(s.tools, t)
		s.specs = append(s.specs, llm.Tool{Name: t.Name, Description: t.Description, Schema: t.Schema})
	}
}

// outputLimit keeps one result to about a fifth of what the model can read.
func (s *session) outputLimit() int { return min(maxOutput, s.cfg.Model.InputTokens()*3/4) }

// turn takes steps until a report ends the turn or the model calls no tool.
func (s *session) turn(ctx context.Context, a ticket.Assignment) error {
	s.task = a
	s.fitHead()
	s.unread = slices.Clone(a.Inputs)
	s.reported = ""
	if err := s.showRequestImages(ctx); err != nil {
		return err
	}
	for s.reported == "" {
		if err := s.poll(ctx); err != nil {
			return err
		}
		if err := s.recordJobEnds(ctx); err != nil {
			return err
		}
		if err := s.recordInputs(ctx); err != nil {
			return err
		}
		if n := len(s.items); n > 0 && s.items[n-1].Role == llm.RoleAssistant {
			if err := s.record(ctx, note("Carry on, and end your turn with `report`.")); err != nil {
				return err
			}
		}
		resp, err := s.ask(ctx)
		if err != nil {
			return err
		}
		calls := resp.Message.Calls
		if halt := s.host.Spend(ctx, resp.Usage); halt != nil {
			// The reply is paid for, so it is kept if the host still takes it.
			entries := append([]ticket.Entry{replyEntry(resp.Message)}, results(calls, "Not run: the host paused the work. Call it again if it is still needed.")...)
			if err := s.record(ctx, entries...); err != nil {
				s.log.DebugContext(ctx, "the last reply was not recorded", "error", err)
			}
			return halt
		}
		if err := s.record(ctx, replyEntry(resp.Message)); err != nil || len(calls) == 0 {
			return err
		}
		if err := s.perform(ctx, calls); err != nil {
			return err
		}
	}
	return s.recordInputs(ctx)
}

// poll takes new Inputs from the host.
func (s *session) poll(ctx context.Context) error {
	inputs, err := s.host.Inputs(ctx)
	s.unread = append(s.unread, inputs...)
	return err
}

// unseen reports whether an Input that matches waits to be shown to the model.
func (s *session) unseen(match func(ticket.Input) bool) bool {
	return slices.ContainsFunc(s.unread, func(in ticket.Input) bool { return match(in) && !s.seen[in.Seq] })
}

func fromPerson(in ticket.Input) bool {
	return in.Kind == ticket.FollowUp || in.Kind == ticket.Review && in.Actor.Kind != source.Bot
}

func needsAttention(in ticket.Input) bool { return in.Kind != ticket.Context }

// perform runs calls in order, and records each result as it comes.
func (s *session) perform(ctx context.Context, calls []llm.Call) error {
	s.outcome = outcome{}
	for i, call := range calls {
		if reason := s.obstacle(call); reason != "" {
			return s.record(ctx, results(calls[i:], "Not run: "+reason)...)
		}
		s.outcome = outcome{}
		text, err := s.call(ctx, call)
		if refusal, ok := errors.AsType[ticket.Refusal](err); ok {
			text, err = "Error: "+string(refusal), nil
		}
		if err != nil {
			return err // the model is told later that the call was interrupted
		}
		text = shorten(source.Visible(text), min(maxResult, s.cfg.Model.InputTokens()))
		if err := s.record(ctx, s.describeCall(resultEntry(call, text, s.outcome.image), call)); err != nil {
			return err
		}
	}
	return nil
}

// obstacle says why a reply's next call must not be made, if it must not.
func (s *session) obstacle(next llm.Call) string {
	switch {
	case s.reported != "":
		return "your report had ended the turn."
	case s.unseen(fromPerson),
		s.unseen(needsAttention) && next.Name == "report": // which would mark the Input as read
		return "a new message arrived. Read it first."
	case s.outcome.unfinished:
		return "an earlier command of this reply did not finish. Call this again if it is still needed."
	}
	return ""
}

func (s *session) call(ctx context.Context, call llm.Call) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	var names []string
	for _, t := range s.tools {
		if t.Name == call.Name {
			return t.Call(ctx, json.RawMessage(call.Arguments))
		}
		names = append(names, t.Name)
	}
	return "", ticket.Refuse("There is no tool %q. The tools are %s.", source.Clip(call.Name, 80), strings.Join(names, ", "))
}

func (s *session) request() llm.Request {
	messages := append(make([]llm.Message, 0, len(s.head)+len(s.items)+1), s.head...)
	for _, it := range s.items {
		messages = append(messages, it.Message)
	}
	return llm.Request{Messages: messages, Tools: s.specs}
}

const cutOffHint = "Host: Your last reply was cut off or malformed, so nothing in it was run. Reply more briefly, and write a large file in several steps."

// ask gets one usable reply, retrying as needed. It spends what the failed
// attempts cost; the caller spends the reply's own Usage.
func (s *session) ask(ctx context.Context) (llm.Response, error) {
	var hint []llm.Message
	for retries := 0; ; retries++ {
		resp, err := s.attempt(ctx, hint)
		failure, ok := errors.AsType[modelFailure](err)
		if !ok {
			return resp, err
		}
		err = failure.error
		fault, _ := source.FaultOf(err)
		switch {
		case fault.Permanent:
			return resp, err
		case errors.Is(err, eval.ErrOutage) && (retries == maxRetries || fault.RetryAfter > maxPause):
			return resp, err // the host holds the ticket
		case retries == maxRetries:
			return resp, source.Permanent(fmt.Errorf("gave up after %d attempts: %w", retries+1, err),
				strings.TrimSpace(fault.Fix+" Retry the ticket once the model works."))
		case errors.Is(err, llm.ErrCutOff):
			hint = []llm.Message{{Role: llm.RoleUser, Content: cutOffHint}}
		}
		backoff := s.cfg.Backoff << (2 * retries)
		wait := max(fault.RetryAfter, backoff*3/4) + rand.N(backoff/2+1)
		s.log.WarnContext(ctx, "a model call failed and will be retried", "error", err, "in", wait.Round(time.Millisecond))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return resp, ctx.Err()
		}
	}
}

// modelFailure marks an error as the model's, not the host's.
type modelFailure struct{ error }

// attempt asks the model once, or again with less if the conversation overflows.
func (s *session) attempt(ctx context.Context, hint []llm.Message) (llm.Response, error) {
	for overflows := 0; ; overflows++ {
		if err := s.makeRoom(ctx); err != nil {
			return llm.Response{}, err
		}
		req := s.request()
		req.Messages = append(req.Messages, hint...)
		resp, err := s.cfg.Model.Complete(ctx, req)
		if err == nil {
			if !resp.Usage.Estimated {
				s.scale = min(max(float64(resp.Usage.Input)/float64(req.Tokens()), 1), 3)
			}
			return resp, nil
		}
		if halt := s.spend(ctx, resp); halt != nil {
			return resp, halt
		}
		if !errors.Is(err, llm.ErrOverflow) || overflows == maxOverflows {
			return resp, modelFailure{err}
		}
		s.ceiling = req.Tokens()
		s.fitHead()
		if s.room() < minRoom {
			return resp, err
		}
	}
}

// spend counts a call that gave no step, if it cost anything. An error means
// that no further call may be made.
func (s *session) spend(ctx context.Context, resp llm.Response) error {
	if resp.Usage.Total() == 0 {
		return ctx.Err()
	}
	return s.host.Spend(ctx, resp.Usage)
}
