package worker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// item is one message of the conversation, after the brief.
type item struct {
	llm.Message
	Keep keep `json:"keep,omitempty"`
	// Image is the album's name for the Message's image, which is never stored here.
	Image string `json:"image,omitempty"`
}

// keep says what compaction owes an item. Most are owed nothing.
type keep string

const (
	keepPerson  keep = "person"  // a person's words
	keepThread  keep = "thread"  // the Thread that asked, which the request refers to
	keepSummary keep = "summary" // an earlier compaction's notes
)

// state is Entry.State: what replay needs beyond the Entry's Text.
type state struct {
	Keep   keep   `json:"keep,omitempty"`
	CallID string `json:"call_id,omitempty"`
	Image  string `json:"image,omitempty"`
	// Calls holds the ids of an assistant's calls. The calls themselves are
	// the last lines of its Text, one each.
	Calls     []string      `json:"calls,omitempty"`
	Reasoning llm.Reasoning `json:"reasoning,omitzero"`
	// Before and After are the items that a checkpoint keeps around its summary.
	Before []item `json:"before,omitempty"`
	After  []item `json:"after,omitempty"`
}

func (st state) encode() json.RawMessage {
	data, _ := json.Marshal(st) // strings, and JSON that was already parsed
	if string(data) == "{}" {
		return nil
	}
	return data
}

func note(text string) ticket.Entry {
	return ticket.Entry{Role: ticket.RoleInput, Text: "Host: " + text}
}

func inputEntry(in ticket.Input) ticket.Entry {
	var st state
	switch {
	case in.Kind == ticket.History:
		st.Keep = keepThread
	case fromPerson(in):
		st.Keep = keepPerson
	}
	return ticket.Entry{Role: ticket.RoleInput, Text: in.String(), Input: in.Seq, State: st.encode()}
}

func replyEntry(m llm.Message) ticket.Entry {
	st := state{Reasoning: m.Reasoning}
	var text bytes.Buffer
	text.WriteString(m.Content)
	for _, call := range m.Calls {
		st.Calls = append(st.Calls, call.ID)
		if text.Len() > 0 {
			text.WriteByte('\n')
		}
		text.WriteString(strings.Join(strings.Fields(call.Name), "_") + " ")
		_ = json.Compact(&text, []byte(call.Arguments)) // the client has validated them
	}
	return ticket.Entry{Role: ticket.RoleAssistant, Text: text.String(), State: st.encode()}
}

func resultEntry(call llm.Call, text, image string) ticket.Entry {
	return ticket.Entry{Role: ticket.RoleTool, Tool: call.Name, Text: text, State: state{CallID: call.ID, Image: image}.encode()}
}

// results answers each of calls with the same text.
func results(calls []llm.Call, text string) []ticket.Entry {
	var entries []ticket.Entry
	for _, call := range calls {
		entries = append(entries, resultEntry(call, text, ""))
	}
	return entries
}

// recordTimeout bounds the recording of what happened just as Run's context ended.
const recordTimeout = 30 * time.Second

// record stores entries, then adds them to the conversation exactly as a
// restart would.
func (s *session) record(ctx context.Context, entries ...ticket.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	if err := s.host.Record(ctx, slices.Clone(entries)...); err != nil {
		return err
	}
	for _, e := range entries {
		s.apply(e)
	}
	return nil
}

func (s *session) recordInputs(ctx context.Context) error {
	var entries []ticket.Entry
	for _, in := range s.unread {
		if in.Seq == 0 || !s.seen[in.Seq] {
			s.seen[in.Seq] = true
			entries = append(entries, inputEntry(in))
			entries = append(entries, s.imageEntries(in.Attachments)...)
		}
	}
	s.unread = nil
	return s.record(ctx, entries...)
}

func (s *session) recordJobEnds(ctx context.Context) error {
	return s.jobs.tell(func(text string) error { return s.record(ctx, note(text)) })
}

const interruptedResult = "Interrupted: the worker stopped before this call's result was saved, and its jobs are gone. The call may have taken effect. Check before you repeat it."

// restore rebuilds the conversation, and answers the calls that a crash left open.
func (s *session) restore(ctx context.Context) error {
	entries, err := s.host.Transcript(ctx)
	if err != nil {
		return err
	}
	s.seen = map[int64]bool{}
	for _, e := range entries {
		s.apply(e)
	}
	return s.record(ctx, results(s.unanswered(), interruptedResult)...)
}

// unanswered returns the calls of the last reply that have no result yet.
func (s *session) unanswered() []llm.Call {
	answered := map[string]bool{}
	for _, it := range slices.Backward(s.items) {
		if it.Role != llm.RoleTool {
			return slices.DeleteFunc(slices.Clone(it.Calls), func(c llm.Call) bool { return answered[c.ID] })
		}
		answered[it.CallID] = true
	}
	return nil
}

// apply adds an Entry to the conversation. Whatever the transcript holds, even
// another Executor's entries, calls and results come out paired.
func (s *session) apply(e ticket.Entry) {
	var st state
	if json.Unmarshal(e.State, &st) != nil {
		st = state{}
	}
	if e.Input != 0 {
		s.seen[e.Input] = true
	}
	open := s.unanswered()
	if e.Role == ticket.RoleTool && slices.ContainsFunc(open, func(c llm.Call) bool { return c.ID == st.CallID }) {
		s.add(item{Message: llm.Message{Role: llm.RoleTool, CallID: st.CallID, Content: e.Text}, Image: st.Image})
		return
	}
	for _, call := range open {
		s.items = append(s.items, item{Message: llm.Message{Role: llm.RoleTool, CallID: call.ID, Content: interruptedResult}})
	}
	if e.Checkpoint {
		s.items = st.Before
	}
	m := llm.Message{Role: llm.RoleUser, Content: e.Text}
	switch e.Role {
	case ticket.RoleAssistant:
		m = replyOf(e.Text, st)
	case ticket.RoleTool:
		m.Content = "An earlier result of " + e.Tool + ":\n" + source.Quote(e.Text)
	case ticket.RoleSummary:
		m.Content, st.Keep = summaryHeading+source.Quote(e.Text), keepSummary
	}
	s.add(item{Message: m, Keep: st.Keep, Image: st.Image})
	for _, it := range st.After {
		s.add(it)
	}
}

func (s *session) add(it item) {
	s.items = append(s.items, s.album.load(it))
	if it.Image != "" {
		limitImages(s.items)
	}
}

// replyOf is the inverse of replyEntry.
func replyOf(text string, st state) llm.Message {
	m := llm.Message{Role: llm.RoleAssistant, Reasoning: st.Reasoning, Calls: make([]llm.Call, len(st.Calls))}
	for i, id := range slices.Backward(st.Calls) {
		at := strings.LastIndexByte(text, '\n')
		name, arguments, _ := strings.Cut(text[at+1:], " ")
		if !json.Valid([]byte(arguments)) { // as when the host redacted across a quote
			arguments = "{}"
		}
		m.Calls[i], text = llm.Call{ID: id, Name: cmp.Or(name, "unknown"), Arguments: arguments}, text[:max(at, 0)]
	}
	m.Content = text
	return m
}
