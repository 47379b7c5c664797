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

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	maxRetries   = 3
	maxOverflows = 4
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
	shell *shell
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

	scale   float64 // the provider's tokens for each estimated one
	ceiling int     // the estimated size at which the model last overflowed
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
	s.unread, s.reported = slices.Clone(a.Inputs), ""
	for s.reported == "" {
		if _, err := s.poll(ctx); err != nil {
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

// poll takes new Inputs from the host, and reports whether any unread one
// calls for the model's attention.
func (s *session) poll(ctx context.Context) (bool, error) {
	inputs, err := s.host.Inputs(ctx)
	s.unread = append(s.unread, inputs...)
	return s.interrupted(), err
}

func (s *session) interrupted() bool {
	return slices.ContainsFunc(s.unread, func(in ticket.Input) bool { return in.Kind != ticket.Context && !s.seen[in.Seq] })
}

// perform runs calls in order, and records each result as it comes.
func (s *session) perform(ctx context.Context, calls []llm.Call) error {
	jobs := s.shell.last
	for i, call := range calls {
		switch {
		case s.reported != "":
			return s.record(ctx, results(calls[i:], "Not run: your report had ended the turn.")...)
		case s.interrupted(): // a report would mark the Input read before the model saw it
			return s.record(ctx, results(calls[i:], "Not run: a new message arrived. Read it first.")...)
		case s.shell.last != jobs && reportsReady(call): // which would kill the job
			return s.record(ctx, results(calls[i:], "Not run: a command of this reply became a job. See how it ends first.")...)
		}
		text, err := s.call(ctx, call)
		if refusal, ok := errors.AsType[ticket.Refusal](err); ok {
			text, err = "Error: "+string(refusal), nil
		}
		if err != nil {
			return err // the next Run tells the model that the call was interrupted
		}
		text = shorten(source.Visible(text), min(maxResult, s.cfg.Model.InputTokens()))
		if err := s.record(ctx, s.describeCall(results(calls[i:i+1], text)[0], call)); err != nil {
			return err
		}
	}
	return nil
}

func reportsReady(call llm.Call) bool {
	var r struct {
		Status ticket.Status `json:"status"`
	}
	return call.Name == "report" && json.Unmarshal([]byte(call.Arguments), &r) == nil && r.Status == ticket.Ready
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

// ask gets one usable reply, compacting and retrying as needed. It spends what
// the failed attempts cost; the caller spends the reply's own Usage.
func (s *session) ask(ctx context.Context) (llm.Response, error) {
	var hint []llm.Message
	for retries, overflows := 0, 0; ; {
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
		fault, _ := source.FaultOf(err)
		switch {
		case errors.Is(err, llm.ErrOverflow) && overflows < maxOverflows:
			overflows++
			s.ceiling = req.Tokens()
			if s.fitHead(); s.room() < minRoom {
				return resp, err
			}
			continue
		case fault.Permanent:
			return resp, err
		case retries == maxRetries:
			return resp, source.Permanent(fmt.Errorf("gave up after %d attempts: %w", retries+1, err),
				strings.TrimSpace(fault.Fix+" Retry the ticket once the model works."))
		case errors.Is(err, llm.ErrCutOff):
			hint = []llm.Message{{Role: llm.RoleUser, Content: cutOffHint}}
		}
		backoff := s.cfg.Backoff << (2 * retries)
		wait := max(fault.RetryAfter, backoff*3/4) + rand.N(backoff/2+1)
		retries++
		s.log.WarnContext(ctx, "a model call failed and will be retried", "error", err, "in", wait.Round(time.Millisecond))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return resp, ctx.Err()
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
