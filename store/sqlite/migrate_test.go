package sqlite

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
	"github.com/superagent/superagent/ticket"
)

const oddText = "a\x00b \xe4\xb8 \xff \"\\u0041\n 中"

var (
	longAgo  = time.Date(1600, 1, 2, 3, 4, 5, 6, time.UTC)
	farAhead = time.Date(99999, 1, 1, 0, 0, 0, 0, time.UTC)
)

// oddFormat1 returns the path of a database of format 1 whose first records have
// oddText wherever that format keeps any bytes, and times that it keeps as blobs.
// Its second records have no detail, and only those fields that have columns.
func oddFormat1(t *testing.T) string {
	path := copyOfFixture(t, 1)
	db := pool(path, 1)
	defer db.Close()
	blob := func(when time.Time) []byte {
		data, err := when.MarshalBinary()
		check(t, err)
		return data
	}
	for _, statement := range []string{
		"DROP TRIGGER mandates_no_update",
		"UPDATE triggers SET id = :odd, text = :odd, thread_title = :odd, time = :old WHERE seq = 1",
		"UPDATE triggers SET time = :far, detail = NULL, handling = NULL, due = NULL, addressed = 0 WHERE seq = 2",
		"UPDATE threads SET title = :odd WHERE seq = 1",
		"UPDATE tickets SET title = :odd WHERE seq = 1",
		"UPDATE tickets SET detail = NULL, turn_due = NULL, work_due = NULL WHERE seq = 2",
		"DELETE FROM subscriptions WHERE ticket = (SELECT id FROM tickets WHERE seq = 2)",
		"UPDATE mandates SET request = :odd, time = :old",
		"UPDATE inputs SET text = :odd, thread = :odd, read = 0",
		"UPDATE entries SET text = :odd, state = CAST(:odd AS BLOB) WHERE seq = 1",
		"UPDATE entries SET state = NULL, detail = NULL WHERE seq = 2",
		"UPDATE messages SET key = :odd, text = :odd, attachment = :odd WHERE seq = 1",
		"UPDATE messages SET attachment = NULL, attachment_name = NULL, detail = NULL WHERE seq = 2",
		"UPDATE versions SET text = :odd, worker_prompt = :odd",
		"INSERT INTO positions VALUES (':ready acme/kiln', 'never', NULL), (':commit', 'abc', NULL), ('odd', :odd, NULL)",
		"UPDATE sqlite_sequence SET seq = 70 WHERE name IN ('decisions', 'entries', 'messages')", // as after pruning
	} {
		_, err := db.NamedExec(strings.ReplaceAll(statement, "':", "'::"), map[string]any{"odd": oddText, "old": blob(longAgo), "far": blob(farAhead)})
		check(t, err)
	}
	return path
}

func TestMigrationKeepsOddRecords(t *testing.T) {
	path := oddFormat1(t)
	s := opened(t, path)
	stat(t, path+".format1.1.bak")
	d := dump(t, s)
	first, bare := d.Tickets[0], d.Tickets[1]
	for name, got := range map[string]string{
		"a Trigger's id": d.Triggers[0].ID, "its text": d.Triggers[0].Text, "its title": d.Triggers[0].Thread.Title,
		"a Thread's title": d.Threads[0].Title, "a ticket's title": first.Title, "its request": first.Mandate.Request,
		"an Input": d.Inputs[0].Text, "its Thread": string(d.Inputs[0].Thread), "an entry": d.Entries[0].Text, "its state": string(d.Entries[0].State),
		"a Message's key": d.Messages[0].Key, "its text too": d.Messages[0].Text, "its attachment": d.Messages[0].Attachment.Text,
		"a policy": d.Versions[0].Text, "a prompt": d.Versions[0].Prompts.Worker, "a Position": d.State.Positions[len(d.State.Positions)-1].Position,
	} {
		if got != oddText {
			t.Errorf("%s is %q", name, got)
		}
	}
	if !d.Triggers[0].Time.Equal(longAgo) || !first.Mandate.Time.Equal(longAgo) || d.Triggers[1].Time.Year() != 9999 {
		t.Errorf("the times are %v, %v and %v", d.Triggers[0].Time, first.Mandate.Time, d.Triggers[1].Time)
	}
	if bare.Waiting || bare.Subscriptions != nil || d.Triggers[1].Addressed || d.Inputs[0].Read || d.Entries[1].State != nil || d.Messages[1].Attachment != nil {
		t.Errorf("a zero field came back set in %+v", d)
	}
	for _, k := range d.Tickets {
		var state struct{ ID string }
		if err := json.Unmarshal(k.State.Data, &state); err != nil || state.ID != k.ID || !strings.Contains(string(k.State.Data), "\xe4\xb8 \xff") {
			t.Errorf("the state is %q: %v", k.State.Data, err)
		}
	}
	settings := []store.Setting{{Key: "commit", Value: "abc"}, {Key: "ready acme/kiln", Value: "never"}}
	if diff := cmp.Diff(settings, d.State.Settings); diff != "" || strings.HasPrefix(d.State.Positions[len(d.State.Positions)-2].Source, ":") {
		t.Errorf("the Positions are %v, and the Settings differ by:\n%s", d.State.Positions, diff)
	}

	// Each is found by its identity, and no Seq is given twice.
	check(t, s.Commit(t.Context(), store.Change{Triggers: d.Triggers, Tickets: d.Tickets, Inputs: d.Inputs, Messages: d.Messages}))
	holds(t, s, d)
	check(t, s.Commit(t.Context(), store.Change{
		Decisions: []store.Decision{{ID: "next"}}, Entries: []ticket.Entry{{Ticket: "t"}}, Messages: []deliver.Message{{Key: "next"}},
	}))
	d = dump(t, s)
	if got := min(d.Decisions[2].Seq, d.Entries[2].Seq, d.Messages[2].Seq); got <= 70 {
		t.Errorf("the Seq %d is given again", got)
	}
}

func TestDownToFormat1KeepsEveryRecord(t *testing.T) {
	path := oddFormat1(t)
	s := opened(t, path)
	later := sample.With("later", time.Time{})
	later.Tickets = nil
	for i := range later.Versions {
		later.Versions[i].Prompts.Stop = "" // format 1 has no such prompt
	}
	later.Triggers = append(later.Triggers, store.Trigger{Trigger: source.Trigger{ID: "bare", Thread: source.Thread{ID: "1"}}})
	later.Messages = append(later.Messages, deliver.Message{Key: "bare"})
	check(t, s.Commit(t.Context(), later))
	want := dump(t, s)
	check(t, s.Close())

	check(t, MigrateDown(t.Context(), path, 1))
	_, err := OpenReadOnly(t.Context(), path)
	wantError(t, err, ErrOlder)
	s = opened(t, path)
	for i, got := range dump(t, s).Tickets {
		sameJSON(t, want.Tickets[i].State.Data, got.State.Data)
		want.Tickets[i].State.Data = got.State.Data
	}
	holds(t, s, want)
	sound(t, s)
}

func TestDownToFormat1RefusesToLoseATicket(t *testing.T) {
	path := copyOfFixture(t, 1)
	s := opened(t, path)
	k := dump(t, s).Tickets[1]
	k.State = store.Document{Version: 2, Data: []byte("opaque")}
	check(t, s.Commit(t.Context(), store.Change{Tickets: []store.Ticket{k}}))
	want := dump(t, s)
	check(t, s.Close())
	err := MigrateDown(t.Context(), path, 1)
	if err == nil || !strings.Contains(source.Explain(err), "restore the backup") {
		t.Errorf("got the error %v", err)
	}
	holds(t, openedReadOnly(t, path), want)
}
