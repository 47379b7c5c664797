package acp

import (
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// state is the State of the Entry that marks a session's start.
type state struct {
	Agent   string        `json:"agent"`
	Session sdk.SessionId `json:"session"`
}

func sessionEntry(agent string, session sdk.SessionId) ticket.Entry {
	data, _ := json.Marshal(state{agent, session}) // strings always encode
	return ticket.Entry{Role: ticket.RoleInput, Text: "Host: A new session of " + agent + " began.", State: data}
}

func stateOf(e ticket.Entry) (st state, ok bool) {
	ok = json.Unmarshal(e.State, &st) == nil && st.Session != ""
	return st, ok
}

// past is what a transcript says about where the agent stands.
type past struct {
	// session is the one to load. It is empty unless this agent has done
	// something in the newest, and so is known to have its opening prompt.
	session sdk.SessionId
	// ticket is the one for which the agent last spoke, which may be a predecessor.
	ticket string
	// unanswered is what was recorded since the agent last spoke, which it may
	// never have had.
	unanswered []string
	// seen holds the Inputs that are recorded.
	seen map[int64]bool
}

func recall(entries []ticket.Entry, agent string) past {
	p := past{seen: map[int64]bool{}}
	var newest state
	for _, e := range entries {
		p.seen[e.Input] = true
		switch st, ok := stateOf(e); {
		case ok:
			newest, p.session = st, ""
		case e.Role == ticket.RoleInput:
			p.unanswered = append(p.unanswered, e.Text)
		case newest.Agent == agent:
			p.session, p.unanswered = newest.Session, nil
			p.ticket = e.Ticket
		}
	}
	return p
}

// maxDigestStep is how much of one message, call or result a digest shows, in bytes.
const maxDigestStep = 1000

// digest condenses a transcript for a new session, to about limit bytes. What
// the agent was told comes before what it did, and newer before older.
func digest(entries []ticket.Entry, limit int) string {
	kept := make([]string, len(entries))
	for _, told := range []bool{true, false} {
		for i, e := range slices.Backward(entries) {
			if _, marker := stateOf(e); marker || told != (e.Role == ticket.RoleInput) {
				continue
			}
			text := retell(e, limit/2)
			if len(text) > limit {
				break
			}
			kept[i], limit = text, limit-len(text)
		}
	}
	if kept = slices.DeleteFunc(kept, func(text string) bool { return text == "" }); len(kept) == 0 {
		return ""
	}
	return "Host: This ticket was begun in an earlier session, which can't be continued. Here is what remains of it, oldest first. " +
		"Check your directory before you repeat anything.\n\n" + strings.Join(kept, "\n\n") + "\n\nHost: That is all of the earlier session."
}

func retell(e ticket.Entry, limit int) string {
	switch e.Role {
	case ticket.RoleInput: // already marked with its origin
		return source.Clip(e.Text, max(limit, maxDigestStep))
	case ticket.RoleSummary:
		return "Notes:\n" + source.Quote(source.Clip(e.Text, max(limit, maxDigestStep)))
	case ticket.RoleTool:
		return "Result:\n" + source.Quote(source.Clip(e.Text, maxDigestStep))
	}
	return "You:\n" + source.Quote(source.Clip(e.Text, maxDigestStep))
}
