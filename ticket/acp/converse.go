package acp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/ticket"
)

const (
	// windDown is how long an agent gets, after its last report, first to take
	// in the result and then to save its session.
	windDown = 10 * time.Second
	// recancel is how soon a cancellation is repeated. One that overtakes its
	// prompt is lost.
	recancel = time.Second

	carryOn     = "Host: Carry on, and end your turn with `report`."
	interrupted = "Host: You were interrupted so that you can read what follows. A command that was running may have been cut short."
)

// converse prompts the agent until it reports or falls silent. The protocol
// has no way to add to a prompt, so an Input cancels it and starts the next.
func (r *run) converse(texts []string, files []attach.File) error {
	for {
		if err := r.inbox.poll(r.ctx, r.host); err != nil {
			return err
		}
		entries, more := r.inbox.take()
		files = append(files, more...)
		for _, e := range entries {
			texts = append(texts, e.Text)
		}
		if r.record(entries...); r.ctx.Err() != nil {
			return context.Cause(r.ctx)
		}
		texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })

		r.recorder.listen()
		stop, err := r.prompt(cmp.Or(strings.Join(texts, "\n\n"), carryOn), files)
		answered := r.recorder.settle()
		if answered {
			files = nil
		}
		switch urgent := r.inbox.urgent(); {
		case r.inbox.reported.Load():
			return nil
		case r.ctx.Err() != nil:
			return context.Cause(r.ctx)
		case !urgent && stop != sdk.StopReasonCancelled:
			// Some agents end their turn as usual when their model fails.
			return cmp.Or(r.gateway.failure(), err)
		case !urgent && !answered:
			return nil // it gave up of its own accord
		case !urgent:
			texts = nil // a cancellation that was meant for the last prompt hit this one
		case answered:
			texts = []string{interrupted}
		default: // the agent may never have stored the prompt, so it is repeated
		}
	}
}

// prompt sends one prompt, and watches over the agent until it has answered.
func (r *run) prompt(text string, files []attach.File) (stop sdk.StopReason, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		resp, failure := call[sdk.PromptResponse](r.ctx, r.agent, sdk.AgentMethodSessionPrompt,
			sdk.PromptRequest{SessionId: r.session, Prompt: r.blocks(text, files)})
		stop, err = resp.StopReason, failure
	}()
	r.watch(done)
	<-done
	return stop, err
}

// watch returns once done is closed, or is sure to be.
func (r *run) watch(done <-chan struct{}) {
	r.pulse.beat()
	ticks := time.NewTicker(r.cfg.Poll)
	defer ticks.Stop()
	for {
		select {
		case <-done:
			return
		case <-r.gateway.surplus:
			r.cancel(done, windDown, errOver)
			return
		case <-ticks.C:
		}
		switch err := r.inbox.poll(r.ctx, r.host); {
		case err != nil:
			r.end(err)
		case r.inbox.reported.Load():
			select {
			case <-done:
			case <-r.gateway.surplus:
			case <-time.After(windDown):
			}
			r.cancel(done, windDown, errOver)
		case r.inbox.urgent():
			r.cancel(done, r.cfg.Patience, agentFault{fmt.Errorf("it ignored a cancellation for %v", r.cfg.Patience)})
		case r.pulse.quiet() > r.cfg.Silence:
			r.end(agentFault{fmt.Errorf("it did nothing for %v", r.cfg.Silence)})
		default:
			continue
		}
		return
	}
}

// cancel cancels the prompt and waits for done. If that takes longer than
// limit, the run ends with cause.
func (r *run) cancel(done <-chan struct{}, limit time.Duration, cause error) {
	defer time.AfterFunc(limit, func() { r.end(cause) }).Stop()
	for wait := time.Duration(0); ; wait = recancel {
		select {
		case <-done:
			return
		case <-time.After(wait):
			// If the agent has gone, the prompt says so.
			_ = r.agent.conn.SendNotification(r.ctx, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: r.session})
		}
	}
}

// inbox holds the Inputs that the Host has handed over and the agent hasn't had.
type inbox struct {
	// reported is set once a Report has ended the turn.
	reported atomic.Bool

	// mu is also held during a Report, which marks all that was handed over as read.
	mu     sync.Mutex
	seen   map[int64]bool
	unread []ticket.Input
}

func (b *inbox) poll(ctx context.Context, h ticket.Host) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	inputs, err := h.Inputs(ctx)
	b.add(inputs)
	return err
}

// add needs mu, once the agent runs.
func (b *inbox) add(inputs []ticket.Input) {
	for _, in := range inputs {
		if in.Seq == 0 || !b.seen[in.Seq] {
			b.seen[in.Seq], b.unread = true, append(b.unread, in)
		}
	}
}

func callsForAttention(in ticket.Input) bool { return in.Kind != ticket.Context }

// urgent reports whether the agent should be interrupted.
func (b *inbox) urgent() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.unread, callsForAttention)
}

// unlessUrgent calls f, during which no Input arrives, or refuses to.
func (b *inbox) unlessUrgent(f func() (string, error)) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if slices.ContainsFunc(b.unread, callsForAttention) {
		return "", ticket.Refuse("Not run: a new message arrived, and you are about to get it. Read it first.")
	}
	return f()
}

// take empties the inbox into entries for the transcript, and their attachments.
func (b *inbox) take() (entries []ticket.Entry, files []attach.File) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, in := range b.unread {
		entries = append(entries, ticket.Entry{Role: ticket.RoleInput, Text: in.String(), Input: in.Seq})
		files = append(files, in.Attachments...)
	}
	b.unread = nil
	return entries, files
}

// pulse is when the agent last showed life.
type pulse struct{ last atomic.Pointer[time.Time] }

func (p *pulse) beat()                { p.last.Store(new(time.Now())) }
func (p *pulse) quiet() time.Duration { return time.Since(*p.last.Load()) }
