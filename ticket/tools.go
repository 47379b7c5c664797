package ticket

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Action is a call of one of the host's tools. Exactly one field is set.
type Action struct {
	Read     *Read     `json:"read,omitempty"`
	Logs     *Logs     `json:"logs,omitempty"`
	Answer   *Answer   `json:"answer,omitempty"`
	HandBack *HandBack `json:"hand_back,omitempty"`
	Follow   *Follow   `json:"follow,omitempty"`
	Update   *Update   `json:"update,omitempty"`
	Remember *Remember `json:"remember,omitempty"`
	Recall   *Recall   `json:"recall,omitempty"`
	// Progress is as for [Host.Report], and the result says whether its Message was sent.
	Progress *Report `json:"progress,omitempty"`
	// Download is the Link of one of the ticket's attachments. The answer is its
	// content in base64. It is for the workspace, not for a model.
	Download string `json:"download,omitempty"`
}

// Read asks for the ticket's Threads, or for something that they link to.
type Read struct {
	Link string `json:"link,omitempty" jsonschema:"URL or reference such as #12; leave out for the ticket's own threads"`
}

// Logs asks for the logs of the checks that fail on the ticket's branch or,
// before it has one, on the base branch.
type Logs struct {
	Check string `json:"check,omitempty" jsonschema:"name of one check; leave out for all that fail"`
}

// Answer settles a review finding.
type Answer struct {
	Finding string  `json:"finding" jsonschema:"the finding's id"`
	Verdict Verdict `json:"verdict" jsonschema:"fixed, declined, or answered if it only asks a question"`
	Reason  string  `json:"reason,omitempty" jsonschema:"for the reviewer: one short reason if declined, or the answer"`
}

// Verdict is what became of a review finding.
type Verdict string

// The verdicts.
const (
	Fixed    Verdict = "fixed"
	Declined Verdict = "declined"
	// Explained is for a finding that only asked a question.
	Explained Verdict = "answered"
)

// HandBack returns a follow-up for evaluation as a request of its own.
type HandBack struct {
	Input int64 `json:"input,omitempty" jsonschema:"the follow-up's number; leave out for the newest"`
}

// Follow subscribes the ticket to another Thread, for context.
type Follow struct {
	Link string `json:"link" jsonschema:"URL or reference such as #12"`
}

// Update asks for the base branch's newest commits. The Host fetches them and
// answers with the base's head; the workspace merges that into the directory.
type Update struct{}

// Tool is something that a model can call.
type Tool struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments.
	Schema json.RawMessage
	// Call returns text for the model. A [Refusal] is also for the model; any
	// other error ends the turn.
	Call func(ctx context.Context, arguments json.RawMessage) (string, error)
}

// NewTool makes a Tool whose arguments are the struct T. Fields are described
// by `jsonschema` tags, and required unless `omitempty`. It panics if T has no
// JSON Schema, which is a mistake in the program.
//
// Arguments are taken as they are meant: a number or a list may be in a string,
// and a key in another letter case or under a common other name. A call that
// lacks a required key, or has one that T has no place for, gets a [Refusal].
func NewTool[T any](name, description string, call func(context.Context, T) (string, error)) Tool {
	return newTool(name, description, schemaFor[T](name), call)
}

func schemaFor[T any](name string) *jsonschema.Schema {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", name, err))
	}
	if schema.Properties == nil { // some providers refuse an object without the key
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	return schema
}

func newTool[T any](name, description string, schema *jsonschema.Schema, call func(context.Context, T) (string, error)) Tool {
	raw, _ := json.Marshal(schema) // a derived schema always encodes
	return Tool{Name: name, Description: description, Schema: raw,
		Call: func(ctx context.Context, arguments json.RawMessage) (string, error) {
			var args T
			conformed, err := conformArguments(arguments, schema)
			if err == nil {
				err = json.Unmarshal(conformed, &args)
			}
			if err != nil {
				return "", Refuse("The arguments don't fit %s: %v", name, err)
			}
			return call(ctx, args)
		}}
}

type reportArguments struct {
	Status  Status `json:"status" jsonschema:"progress, waiting, question, ready, blocked, failed or dropped"`
	Message string `json:"message,omitempty" jsonschema:"what people read"`
	Title   string `json:"title,omitempty" jsonschema:"the pull request's title"`
	Body    string `json:"body,omitempty" jsonschema:"the pull request's description, in Markdown"`
	Base    string `json:"base,omitempty" jsonschema:"only if the pull request is for another branch than your base, as a backport is; build your commits on origin/NAME"`
	Notes   string `json:"notes,omitempty" jsonschema:"kept for the operator, never sent"`
	After   string `json:"after,omitempty" jsonschema:"with waiting: wake me this much later, from 5m to 7d"`

	Reviewers []string `json:"reviewers,omitempty" jsonschema:"logins to ask for a review, when a person wants that"`
}

func endTurn(ctx context.Context, h Host, r Report, ended func(Report)) (string, error) {
	if err := h.Report(ctx, r); err != nil {
		return "", err
	}
	ended(r)
	return "Accepted. Your turn is over.", nil
}

// Tools returns the host's tools that every ticket has; see [Assignment.Tools].
// They are defined here once, for every Executor. ended is called when an accepted Report has ended the turn.
func Tools(h Host, ended func(Report)) []Tool {
	return []Tool{
		NewTool("report", "Say where the ticket stands. Any status but progress ends your turn.",
			func(ctx context.Context, a reportArguments) (string, error) {
				status := Status(strings.ToLower(strings.TrimSpace(string(a.Status))))
				r := Report{Status: status, Message: a.Message, Title: a.Title, Body: a.Body, Notes: a.Notes, After: a.After, Reviewers: a.Reviewers}
				r.Base = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(a.Base), "refs/heads/"), "origin/")
				switch {
				case status != Progress:
					return endTurn(ctx, h, r, ended)
				case strings.TrimSpace(r.Message) != "":
					return h.Do(ctx, Action{Progress: &r})
				}
				return "Noted. Carry on.", h.Report(ctx, r)
			}),
		NewTool("read_thread", "Read the ticket's threads, or an issue, pull request, document or attachment that they link to.",
			func(ctx context.Context, a Read) (string, error) { return h.Do(ctx, Action{Read: &a}) }),
		NewTool("read_ci_logs", "Read the end of each failing check's log.",
			func(ctx context.Context, a Logs) (string, error) { return h.Do(ctx, Action{Logs: &a}) }),
		NewTool("answer_finding", "Settle one review finding. A fixed one is resolved when your commit is pushed; any other gets your reason.",
			func(ctx context.Context, a Answer) (string, error) { return h.Do(ctx, Action{Answer: &a}) }),
		NewTool("hand_back", "Give back a follow-up that is outside your Mandate, such as a yes to something that you offered. It becomes its own ticket, with no new mention.",
			func(ctx context.Context, a HandBack) (string, error) { return h.Do(ctx, Action{HandBack: &a}) }),
		NewTool("follow_thread", "Get another thread's new messages as context. They won't wake you.",
			func(ctx context.Context, a Follow) (string, error) { return h.Do(ctx, Action{Follow: &a}) }),
		NewTool("update_from_base", "Merge the newest commits of the base branch into your branch. Commit first.",
			func(ctx context.Context, a Update) (string, error) { return h.Do(ctx, Action{Update: &a}) }),
		rememberTool(h),
		recallTool(h),
	}
}
