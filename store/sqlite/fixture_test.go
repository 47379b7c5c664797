package sqlite

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
	"github.com/superagent/superagent/ticket"
)

var update = flag.Bool("update", false, "write the current format's fixture again; never do so once it is released")

func fixture(format int, extension string) string {
	return filepath.Join("testdata", fmt.Sprint("format", format, extension))
}

// copyOfFixture returns the path of a copy of a format's database.
func copyOfFixture(t *testing.T, format int) string {
	data, err := os.ReadFile(fixture(format, ".db"))
	check(t, err)
	path := filepath.Join(t.TempDir(), "superagent.db")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

// golden is what a fixture holds.
type golden struct {
	sample.Dump
	// EngineFields are those of each ticket that its JSON leaves out.
	EngineFields []engineFields
}

type engineFields struct {
	Key     string
	Waiting bool
	State   store.Document
}

// public returns the fields of a ticket that are not the engine's own.
func public(t ticket.Ticket) ticket.Ticket {
	p := ticket.Ticket{
		ID: t.ID, Seq: t.Seq, Title: t.Title, Note: t.Note, Repository: t.Repository, Mandate: t.Mandate, Decision: t.Decision,
		Created: t.Created, Updated: t.Updated, End: t.End, Ended: t.Ended, Status: t.Status, Message: t.Message, Hold: t.Hold, Usage: t.Usage,
		Turn: ticket.Turn{Number: t.Turn.Number, Running: t.Turn.Running, Due: t.Turn.Due},
		Work: ticket.Work{
			Branch: t.Work.Branch, Base: t.Work.Base, BaseCommit: t.Work.BaseCommit, Head: t.Work.Head, Pushed: t.Work.Pushed,
			Title: t.Work.Title, Phase: t.Work.Phase, Pull: t.Work.Pull, Announced: t.Work.Announced,
		},
	}
	for _, s := range t.Subscriptions {
		p.Subscriptions = append(p.Subscriptions, ticket.Subscription{Thread: s.Thread, ContextOnly: s.ContextOnly})
	}
	return p
}

// writeFixture saves a database with every field of every record set, a pruned
// Trigger and a searchable one, together with its contents as JSON.
func writeFixture(t *testing.T) {
	s := opened(t, tempPath(t))
	full := sample.Full()
	var g golden
	for i, k := range full.Tickets {
		full.Tickets[i].Ticket = public(k.Ticket)
		g.EngineFields = append(g.EngineFields, engineFields{k.Key, k.Waiting, k.State})
	}
	check(t, s.Commit(t.Context(), full))
	c := intake(5, 1)
	c.Triggers = c.Triggers[:2]
	c.Triggers[1].Received = loadTime(-10)
	check(t, s.Commit(t.Context(), c))
	check(t, s.Prune(t.Context(), store.Retention{Triggers: loadTime(-1)}))
	g.Dump = dump(t, s)
	for i, k := range g.Tickets {
		g.Tickets[i].Ticket = public(k.Ticket)
	}
	text, err := json.MarshalIndent(g, "", "  ")
	check(t, err)
	check(t, os.WriteFile(fixture(Format, ".json"), append(text, '\n'), 0o644))
	check(t, os.RemoveAll(fixture(Format, ".db")))
	check(t, s.Backup(t.Context(), fixture(Format, ".db")))
}

// readGolden returns what a format's fixture holds, and the JSON of its tickets.
// A field that was dropped or renamed would lose data, and fails here. Format 1's
// tickets are the exception: what they had beyond today's fields is in their State.
func readGolden(t *testing.T, format int) (sample.Dump, []json.RawMessage) {
	text, err := os.ReadFile(fixture(format, ".json"))
	check(t, err)
	var g struct {
		golden
		Tickets []json.RawMessage
	}
	decode(t, text, &g, true)
	for i, raw := range g.Tickets {
		var k store.Ticket
		decode(t, raw, &k, format > 1)
		if format > 1 {
			k.Key, k.Waiting, k.State = g.EngineFields[i].Key, g.EngineFields[i].Waiting, g.EngineFields[i].State
		}
		g.Dump.Tickets = append(g.Dump.Tickets, k)
	}
	for i, e := range g.Entries {
		var state bytes.Buffer
		check(t, json.Compact(&state, e.State))
		g.Entries[i].State = state.Bytes()
	}
	return g.Dump, g.Tickets
}

func decode(t *testing.T, text []byte, into any, strict bool) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	if strict {
		decoder.DisallowUnknownFields()
	}
	check(t, decoder.Decode(into))
}

func TestEveryFormatOpensWhole(t *testing.T) {
	if *update {
		writeFixture(t)
	}
	for format := 1; format <= Format; format++ {
		want, tickets := readGolden(t, format)
		s := opened(t, copyOfFixture(t, format))
		if format == 1 {
			for i, got := range dump(t, s).Tickets {
				sameJSON(t, tickets[i], got.State.Data)
				var old struct{ Work struct{ Key string } }
				decode(t, tickets[i], &old, false)
				k := &want.Tickets[i]
				k.Key, k.Waiting, k.State = old.Work.Key, true, store.Document{Version: 1, Data: got.State.Data}
			}
		}
		holds(t, s, want)
		sound(t, s)
		for _, text := range []string{"needle 登录", want.Threads[0].Title, want.Threads[0].URL, want.Triggers[0].Findings[1].Text, "#51"} {
			if found, err := s.SearchThreads(t.Context(), text, store.Page{}); err != nil || len(found) != 1 {
				t.Errorf("format %d: %q finds %d Threads, want one: %v", format, text, len(found), err)
			}
		}
		k := want.Tickets[0]
		found, err := s.SearchTickets(t.Context(), k.Title, store.TicketQuery{Key: k.Key, Threads: []source.ThreadKey{k.Subscriptions[1].Thread.Key()}})
		if err != nil || len(found) != 1 {
			t.Errorf("format %d: found %d tickets, want one: %v", format, len(found), err)
		}
		// Its records can still be written, and its Mandates count as unchanged.
		check(t, s.Commit(t.Context(), store.Change{Triggers: want.Triggers, Tickets: want.Tickets, Messages: want.Messages}))
		holds(t, s, want)
	}
}

func sameJSON(t *testing.T, want, got []byte) {
	t.Helper()
	var wantValue, gotValue any
	decode(t, want, &wantValue, false)
	decode(t, got, &gotValue, false)
	if diff := cmp.Diff(wantValue, gotValue); diff != "" {
		t.Errorf("JSON (-want +got):\n%s", diff)
	}
}
