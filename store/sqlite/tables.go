package sqlite

import (
	"database/sql"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

func handlingColumns(h *store.Handling) []column {
	return []column{
		{"fate", &h.Fate}, {"reason", &h.Reason}, {"strength", &h.Strength}, {"decision", &h.Decision},
		{"ticket", &h.Ticket}, {"due", &h.Due}, {"handling", rest{h}},
	}
}

func triggerColumns(t *store.Trigger) []column {
	return append([]column{
		{"seq", serial{&t.Seq}}, {"source", &t.Thread.Source}, {"id", &t.ID}, {"thread_id", &t.Thread.ID},
		{"received", &t.Received}, {"pruned", &t.Pruned}, {"kind", &t.Kind}, {"scope", &t.Scope},
		{"addressed", &t.Addressed}, {"time", &t.Time}, {"actor", &t.Actor.ID}, {"actor_kind", &t.Actor.Kind},
		{"actor_login", &t.Actor.Login}, {"actor_name", &t.Actor.Name}, {"actor_email", &t.Actor.Email},
		{"actor_member", &t.Actor.Member}, {"repository", &t.Thread.Repository}, {"chat", &t.Thread.Chat}, {"pull", &t.Thread.Pull},
		{"thread_title", &t.Thread.Title}, {"thread_url", &t.Thread.URL}, {"thread_author", &t.Thread.Author},
		{"ref", &t.Ref}, {"url", &t.URL}, {"text", &t.Text},
	}, handlingColumns(&t.Handling)...)
}

// triggerRow is a Trigger and the row of its Thread.
type triggerRow struct {
	store.Trigger
	threadRow int64
}

var (
	triggers    = newTable("triggers", triggerColumns)
	triggerRows = newTable("triggers", func(t *triggerRow) []column {
		return append(triggerColumns(&t.Trigger), column{"thread_row", &t.threadRow})
	})
)

func threadColumns(t *store.Thread) []column {
	return []column{
		{"source", &t.Source}, {"id", &t.ID}, {"seq", &t.Seq}, {"active", &t.Active}, {"title", &t.Title},
		{"url", &t.URL}, {"author", &t.Author}, {"repository", &t.Repository}, {"chat", &t.Chat}, {"pull", &t.Pull},
	}
}

// threadRow is a Thread and the number by which other tables know it.
type threadRow struct {
	store.Thread
	row int64
}

var (
	threads    = newTable("threads", threadColumns)
	threadRows = newTable("threads", func(t *threadRow) []column { return append(threadColumns(&t.Thread), column{"row", &t.row}) })
)

var decisions = newTable("decisions", func(d *store.Decision) []column {
	return []column{
		{"seq", serial{&d.Seq}}, {"id", &d.ID}, {"time", &d.Time}, {"outcome", &d.Outcome}, {"strength", &d.Strength},
		{"would_accept", &d.WouldAccept}, {"mark", &d.Mark}, {"reason", &d.Reason}, {"policy_version", &d.Version},
		{"prompts_version", &d.Prompts}, {"input_tokens", &d.Usage.Input}, {"output_tokens", &d.Usage.Output},
	}
})

var marks = newTable("marks", func(m *store.MarkCount) []column {
	return []column{{"rule", &m.Rule}, {"rights", &m.Right}, {"wrongs", &m.Wrong}}
})

var tickets = newTable("tickets", func(t *ticket.Ticket) []column {
	return []column{
		{"seq", serial{&t.Seq}}, {"id", &t.ID}, {"repository", &t.Repository}, {"decision", &t.Decision},
		{"created", &t.Created}, {"updated", &t.Updated}, {"ending", &t.End}, {"ended", &t.Ended},
		{"status", &t.Status}, {"hold", &t.Hold}, {"input_tokens", &t.Usage.Input}, {"output_tokens", &t.Usage.Output},
		{"turn_due", &t.Turn.Due}, {"work_due", &t.Work.Due}, {"work_key", &t.Work.Key}, {"phase", &t.Work.Phase},
		{"branch", &t.Work.Branch}, {"pull_url", &t.Work.Pull.URL}, {"title", &t.Title}, {"note", &t.Note},
		{"message", &t.Message},
	}
})

// mandateRow is a Mandate and the id of its ticket.
type mandateRow struct {
	Ticket string `json:"-"`
	policy.Mandate
}

var mandates = newTable("mandates", func(m *mandateRow) []column {
	return []column{
		{"ticket", &m.Ticket}, {"strength", &m.Strength}, {"sender", &m.Sender.ID}, {"sender_login", &m.Sender.Login},
		{"source", &m.Thread.Source}, {"thread_id", &m.Thread.ID}, {"trigger_id", &m.Trigger}, {"time", &m.Time},
		{"policy_version", &m.Version}, {"request", &m.Request},
	}
})

// subscriptionRow is a Subscription and the id of its ticket.
type subscriptionRow struct {
	Ticket string `json:"-"`
	ticket.Subscription
}

var subscriptions = newTable("subscriptions", func(s *subscriptionRow) []column {
	return []column{
		{"ticket", &s.Ticket}, {"source", &s.Thread.Source}, {"thread_id", &s.Thread.ID},
		{"context_only", &s.ContextOnly}, {"owed", &s.Owed},
	}
})

var inputs = newTable("inputs", func(in *ticket.Input) []column {
	return []column{
		{"ticket", &in.Ticket}, {"seq", &in.Seq}, {"kind", &in.Kind}, {"time", &in.Time}, {"actor", &in.Actor.ID},
		{"thread", &in.Thread}, {"trigger_id", &in.Trigger}, {"wakes", &in.Wakes}, {"read", &in.Read}, {"text", &in.Text},
	}
})

var entries = newTable("entries", func(e *ticket.Entry) []column {
	return []column{
		{"seq", serial{&e.Seq}}, {"ticket", &e.Ticket}, {"time", &e.Time}, {"role", &e.Role}, {"tool", &e.Tool},
		{"input", &e.Input}, {"checkpoint", &e.Checkpoint}, {"text", &e.Text}, {"state", &e.State},
	}
})

// messageRow is a Message with its Attachment laid out flat.
type messageRow struct {
	deliver.Message
	name, attachment sql.NullString
}

func flatten(m deliver.Message) messageRow {
	row := messageRow{Message: m}
	if m.Attachment != nil {
		a := *m.Attachment
		row.name, row.attachment = sql.NullString{String: a.Name, Valid: true}, sql.NullString{String: a.Text, Valid: true}
		a.Name, a.Text, row.Attachment = "", "", &a
	}
	return row
}

func (r messageRow) message() deliver.Message {
	if r.Attachment != nil {
		r.Attachment.Name, r.Attachment.Text = r.name.String, r.attachment.String
	}
	return r.Message
}

var messages = newTable("messages", func(m *messageRow) []column {
	return []column{
		{"seq", serial{&m.Seq}}, {"key", &m.Key}, {"ticket", &m.Ticket}, {"kind", &m.Kind}, {"source", &m.Thread.Source},
		{"thread_id", &m.Thread.ID}, {"state", &m.State}, {"rule", &m.Rule}, {"created", &m.Created}, {"due", &m.Due},
		{"sent_at", &m.SentAt}, {"attempts", &m.Attempts}, {"url", &m.Receipt.URL}, {"reason", &m.Reason},
		{"text", &m.Text}, {"attachment_name", &m.name}, {"attachment", &m.attachment},
	}
})

var versions = newTable("versions", func(v *store.Version) []column {
	p := &v.Prompts
	return []column{
		{"seq", serial{&v.Seq}}, {"time", &v.Time}, {"policy", &v.Policy}, {"text", &v.Text},
		{"communication_prompt", &p.Communication}, {"scope_prompt", &p.Scope}, {"delivery_prompt", &p.Delivery},
		{"router_prompt", &p.Router}, {"worker_prompt", &p.Worker},
	}
})

var rounds = newTable("rounds", func(r *store.Round) []column {
	return []column{{"pull", &r.Pull}, {"bot", &r.Bot}, {"count", &r.Count}, {"told", &r.Told}}
})

var tallies = newTable("tallies", func(t *store.Tally) []column {
	return []column{{"hour", &t.Hour}, {"metric", &t.Metric}, {"count", &t.Count}}
})

var positions = newTable("positions", func(p *store.Position) []column {
	return []column{{"source", &p.Source}, {"position", &p.Position}}
})

var pins = newTable("pins", func(p *store.Pin) []column {
	return []column{{"source", &p.Source}, {"login", &p.Login}, {"id", &p.ID}}
})

var rosters = newTable("rosters", func(r *store.Roster) []column {
	return []column{{"source", &r.Source}, {"chat", &r.Chat}}
})
