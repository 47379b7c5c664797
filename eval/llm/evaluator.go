package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

// Evaluator assesses a Candidate with one model call and no tools.
type Evaluator struct{ client Model }

// Model answers a Request. [Client] is one, and so is a recording of one.
type Model interface {
	Complete(ctx context.Context, r Request) (Response, error)
}

var _ eval.Evaluator = (*Evaluator)(nil)

// NewEvaluator returns an Evaluator that asks client's model.
func NewEvaluator(client Model) *Evaluator { return &Evaluator{client} }

// ReplyError is a reply that holds no usable Assessment.
type ReplyError struct {
	// Reply is what the model said, whole.
	Reply string
	Err   error
}

func (e *ReplyError) Error() string { return e.Err.Error() }

func (e *ReplyError) Unwrap() error { return e.Err }

// Assess makes one attempt. A model whose context is too small for the prompt
// is shown less of the Thread. When the model answered but gave no Assessment,
// the error holds a [*ReplyError], and the Usage is still returned.
func (e *Evaluator) Assess(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
	resp, err := e.client.Complete(ctx, Render(c))
	usage := resp.Usage
	if errors.Is(err, ErrOverflow) {
		resp, err = e.client.Complete(ctx, render(c, window/8))
		usage = usage.Add(resp.Usage)
	}
	var a eval.Assessment
	switch {
	case err == nil:
		a, err = ParseAssessment(resp.Message.Content)
	case errors.Is(err, ErrCutOff):
		err = &ReplyError{Reply: resp.Message.Content, Err: err}
	}
	a.Usage = usage
	return a, err
}

// window is how many bytes each of the tickets, the history and the new
// messages may take in the router's prompt.
const window = 16 << 10

// Render returns the request that assesses c. It depends on nothing else, and
// what changes least comes first, so that providers' caches hit.
func Render(c eval.Candidate) Request { return render(c, window) }

func render(c eval.Candidate, limit int) Request {
	var last source.Trigger
	var posts []source.Post
	for _, last = range c.Triggers {
		posts = append(posts, last.Post())
	}
	var b strings.Builder
	section := func(heading, text string) {
		fmt.Fprintf(&b, "## %s\n\n%s\n\n", heading, cmp.Or(text, "None."))
	}
	if c.StopOnly {
		section("Open tickets", tickets(c.Tickets, limit))
	} else {
		section("Repositories", repositories(last.Thread.Repository, c.Repositories))
		section("Open tickets", tickets(c.Tickets, limit))
		if len(c.Ended) > 0 {
			section("Tickets that ended lately", tickets(c.Ended, limit/4))
		}
		section("Earlier on this thread", source.Render(c.History, limit))
	}
	if c.Offer != "" {
		section("The agent's last message here", source.Quote(source.Clip(c.Offer, limit)))
	}
	section("New message", source.Render(posts, 2*limit)) // one post gets half
	section("Candidate", describe(c, last))
	b.WriteString("Answer with one JSON object.")
	return Request{JSON: true, Messages: []Message{{Role: RoleSystem, Content: systemPrompt(c)}, {Role: RoleUser, Content: b.String()}}}
}

func systemPrompt(c eval.Candidate) string {
	if c.StopOnly {
		return c.Prompts.StopPrompt()
	}
	system := c.Prompts.RouterPrompt() + "\n\n## Team rules\n"
	for _, r := range c.Rules {
		system += fmt.Sprintf("\n- %s: %s", r.Name, r.Instruction)
	}
	if len(c.Rules) == 0 {
		system += "\nNone."
	}
	return system
}

func repositories(home string, others []string) string {
	var lines []string
	if home != "" {
		lines = append(lines, "- "+home+" (this thread's, and the default)")
	}
	for _, r := range others {
		if !strings.EqualFold(r, home) {
			lines = append(lines, "- "+r)
		}
	}
	return strings.Join(lines, "\n")
}

// tickets lists as many as fit in limit bytes, the Thread's own first.
func tickets(all []eval.Summary, limit int) string {
	var lines []string
	for _, here := range []bool{true, false} {
		for _, t := range all {
			if t.Here != here || limit < 0 {
				continue
			}
			line := fmt.Sprintf("- %s: %q", t.ID, source.Clip(source.Visible(t.Title), 200))
			for _, fact := range []string{t.Repository, t.Stage, t.Link} {
				if fact != "" {
					line += ", " + fact
				}
			}
			if here {
				line += ", on this thread"
			}
			lines, limit = append(lines, line), limit-len(line)
		}
	}
	if left := len(all) - len(lines); left > 0 {
		lines = append(lines, fmt.Sprintf("[%d tickets left out]", left))
	}
	return strings.Join(lines, "\n")
}

// events words each kind of Trigger that is more than a message.
var events = map[source.Kind]string{
	source.Opened:   "The sender opened this thread.",
	source.Edited:   "The sender edited the message to address the agent.",
	source.Assigned: "The sender assigned this thread to the agent: what the thread describes is the request.",
	source.Reviewed: "The sender reviewed this pull request.",
	source.Failure:  "CI failed on the default branch.",
}

// describe gives the facts about a Candidate that the host vouches for.
func describe(c eval.Candidate, last source.Trigger) string {
	lines := []string{fmt.Sprintf("Thread: %q", last.Thread.Key())}
	if last.Thread.Pull != 0 {
		lines[0] += ", a pull request"
	}
	if event := events[last.Kind]; event != "" {
		lines = append(lines, event)
	}
	switch {
	case c.StopOnly:
		lines = append(lines, "This follow-up has already reached the ticket's worker. The only question is whether it calls the work off.")
	case c.Strength == policy.Explicit && c.Offer != "":
		lines = append(lines, "Strength: explicit. Someone who may ask wrote this after the agent's last message. "+
			"If it takes up an offer made there, that offer is the work. If it is meant for someone else, ignore it with no reply.")
	case c.Strength == policy.Explicit:
		lines = append(lines, "Strength: explicit. Someone who may ask addressed the agent.")
	default:
		lines = append(lines, "Strength: inferred. This is no request: only a team rule can make it work.")
	}
	if c.Refused != "" {
		lines = append(lines, "Your last `reply` was not sent. Write one that avoids this:\n"+source.Quote(source.Clip(c.Refused, 1000)))
	}
	return strings.Join(lines, "\n")
}
