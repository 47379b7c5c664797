// Package rehearse plays the worker in prompt tests. It gives a model the real
// worker prompt, brief and report tool, and holds what it says against the
// attention rules, with no directory and no engine.
package rehearse

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval/evaltest"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Writer implements evaltest.Writer with one call of Model.
type Writer struct{ Model llm.Model }

var _ evaltest.Writer = Writer{}

// listener is a Host that only hears a Report.
type listener struct {
	ticket.Host
	report ticket.Report
}

func (l *listener) Report(_ context.Context, r ticket.Report) error {
	l.report = r
	return nil
}

// Do is called only for progress.
func (l *listener) Do(ctx context.Context, a ticket.Action) (string, error) {
	return "", l.Report(ctx, *a.Progress)
}

// Write implements evaltest.Writer.
func (w Writer) Write(ctx context.Context, s evaltest.Situation) (evaltest.Said, error) {
	host := &listener{}
	tools := ticket.Tools(host, func(ticket.Report) {})
	report := tools[slices.IndexFunc(tools, func(t ticket.Tool) bool { return t.Name == "report" })]
	a := ticket.Assignment{Ticket: "t1", Title: "A request", Mandate: s.Mandate, Prompt: s.Prompts.WorkerPrompt()}
	text := a.Brief()
	if len(s.History) > 0 {
		text += "\n" + ticket.Input{Kind: ticket.History, Text: source.Render(s.History, source.MaxText)}.String() + "\n"
	}
	text += "\n" + ticket.Input{Kind: ticket.Notice, Text: "Your work so far stands like this:\n\n" + s.Facts + "\n\nCall report now."}.String()
	req := llm.Request{
		Messages: []llm.Message{{Role: llm.RoleSystem, Content: a.System()}, {Role: llm.RoleUser, Content: text}},
		Tools:    []llm.Tool{{Name: report.Name, Description: report.Description, Schema: report.Schema}},
	}

	resp, err := w.Model.Complete(ctx, req)
	said := evaltest.Said{Prompt: evaltest.Show(req), Reply: resp.Message.Content, Usage: resp.Usage}
	if err != nil {
		return said, err
	}
	i := slices.IndexFunc(resp.Message.Calls, func(c llm.Call) bool { return c.Name == report.Name })
	if i < 0 {
		return said, errors.New("the model did not call report")
	}
	said.Reply = resp.Message.Calls[i].Arguments
	if _, err := report.Call(ctx, json.RawMessage(said.Reply)); err != nil {
		return said, err
	}
	r := host.report
	said.Status, said.Message = string(r.Status), r.Message
	if kind := deliver.KindOf(r.Status); kind != "" {
		draft := deliver.Draft{Kind: kind, Text: r.Message, Chat: s.Mandate.Thread.Chat != "", Announces: s.Commits && r.Status == ticket.Ready}
		if o := deliver.Object(draft); o != nil {
			said.Refusal = o.Reason
		}
	}
	return said, nil
}
