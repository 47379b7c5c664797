package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

// printer tells the operator what the engine does: a line for each thing worth
// knowing, once. It prints questions and results in full, because a forge doesn't
// notify someone of the comments that the agent writes with their own token.
type printer struct {
	out, errOut   io.Writer
	quietProblems bool

	policy  func() policy.Policy
	version string
	// said holds the last line about each record.
	said *lru.Cache[string, string]
	// problems holds each failing subject's cause.
	problems map[string]string
}

const (
	remembered = 8192 // records in printer.said
	maxDetail  = 300  // bytes of a title or a reason
	// maxAttachment is how much is printed of an attachment that nobody received.
	maxAttachment = 16 << 10
)

func newPrinter(out, errOut io.Writer, current func() policy.Policy) *printer {
	said, _ := lru.New[string, string](remembered) // the size is positive
	return &printer{out: out, errOut: errOut, policy: current, version: current().Version(), said: said, problems: map[string]string{}}
}

func (p *printer) print(e superagent.Event) {
	switch e.Kind {
	case superagent.TriggerEvent:
		p.once(e.Time, "trigger "+e.Trigger.Thread.Source+" "+e.Trigger.ID, triggerLine(e.Trigger))
	case superagent.TicketEvent:
		p.once(e.Time, "ticket "+e.Ticket.ID, ticketLine(e.Ticket))
	case superagent.MessageEvent:
		p.once(e.Time, "message "+e.Message.Key, messageLine(e.Message))
	case superagent.ProblemEvent:
		p.problem(e.Time, e.Problem)
	case superagent.StateEvent:
		if now := p.policy(); now.Version() != p.version {
			p.version = now.Version()
			writeLine(p.out, e.Time, fmt.Sprintf("policy %s is in force, in %s mode", p.version, now.EffectiveMode()))
		}
	case superagent.MissedEvent:
		writeLine(p.out, e.Time, "output fell behind, so some lines were skipped; the work itself is not affected")
	}
}

func writeLine(w io.Writer, at time.Time, line string) {
	fmt.Fprintf(w, "%s  %s\n", at.Local().Format(time.TimeOnly), line)
}

// once prints line unless it is empty, or was the last one about record.
func (p *printer) once(at time.Time, record, line string) {
	if line == "" {
		return
	}
	if last, _ := p.said.Peek(record); last != line {
		writeLine(p.out, at, line)
	}
	p.said.Add(record, line)
}

// problem prints one line for one cause, however many subjects it breaks: a bad
// token fails every repository, and each login that is looked up.
func (p *printer) problem(at time.Time, pr *superagent.Problem) {
	if p.quietProblems {
		return
	}
	open := func(cause string) bool { return slices.Contains(slices.Collect(maps.Values(p.problems)), cause) }
	subject := oneLine(pr.Subject, maxDetail)
	if pr.Error == "" {
		cause, had := p.problems[pr.Subject]
		if delete(p.problems, pr.Subject); had && !open(cause) {
			writeLine(p.errOut, at, "resolved: "+subject)
		}
		return
	}
	cause := lastClause(pr.Error) + pr.Fix
	if !open(cause) {
		text := strings.TrimSuffix(faultLine(pr.Subject, pr.Error), ".")
		writeLine(p.errOut, at, strings.TrimSpace(fmt.Sprintf("problem: %s. %s", text, oneLine(pr.Fix, maxCell))))
	}
	p.problems[pr.Subject] = cause
}

// faultLine names the subject once, though its error may begin with it too.
func faultLine(subject, detail string) string {
	return oneLine(subject, maxDetail) + ": " + oneLine(strings.TrimPrefix(detail, subject+": "), maxCell)
}

// lastClause returns a wrapped error's innermost message.
func lastClause(text string) string { return text[strings.LastIndex(text, ": ")+1:] }

func place(t source.Thread) string { return oneLine(t.ID, maxDetail) }

func triggerLine(t *store.Trigger) string {
	who, reason := oneLine(t.Actor.String(), 80), oneLine(t.Reason, maxDetail)
	var line string
	switch explicit := t.Strength == policy.Explicit; {
	case t.Actor.Kind == source.Agent:
		return ""
	case t.Fate == store.Queued && explicit && t.Attempts == 0:
		line = who + " asks: " + oneLine(t.Body(), 120)
	case t.Fate == store.Refused && t.Addressed, t.Fate == store.Ignored && explicit:
		line = "ignored " + who + ": " + reason
	case t.Fate == store.Observed:
		line = "would accept, from " + who + ": " + reason
	case t.Fate == store.Delivered, t.Fate == store.Attached:
		line = "follow-up from " + who + " goes to ticket " + t.Ticket
	case t.Fate == store.Stopped:
		line = who + " said stop"
	default:
		return ""
	}
	return place(t.Thread) + "  " + line
}

func ticketLine(t *ticket.Ticket) string {
	var line string
	switch {
	case !t.Live():
		line = "ended: " + string(t.End)
	case t.Hold != "":
		line = "is held: " + string(t.Hold)
	case t.Turn.Outage != "":
		line = "waits for the model"
	case t.Turn.Running:
		line = "is working on: " + oneLine(t.Title, maxDetail)
	case t.Status == ticket.Blocked, t.Status == ticket.Failed && t.Mandate.Thread.Mute: // there may be no Message
		line = string(t.Status) + block(t.Message)
	default:
		return ""
	}
	return place(t.Mandate.Thread) + "  ticket " + t.ID + " " + line
}

func messageLine(m *deliver.Message) string {
	if !m.Kind.Notifies() || m.Kind == deliver.Ack {
		return ""
	}
	line := place(m.Thread) + "  " + string(m.Kind)
	if m.Ticket != "" {
		line += " of ticket " + m.Ticket
	}
	switch {
	case m.State == deliver.Sent:
	case m.State == deliver.Stuck:
		line += " could not be sent (" + oneLine(m.Reason, maxDetail) + ")"
	case m.Thread.Mute && m.Kind == deliver.Failure: // the ticket's line has it
		return ""
	case m.State == deliver.Held && m.Rule == deliver.RuleNoChannel:
		line += " has nowhere to go but here"
	default:
		return ""
	}
	line = strings.TrimSpace(line+": "+oneLine(cmp.Or(m.Link, m.Receipt.URL), maxDetail)) + block(m.Text)
	if m.State != deliver.Sent && m.Attachment != nil {
		line += block(source.Clip(m.Attachment.Text, maxAttachment))
	}
	return line
}
