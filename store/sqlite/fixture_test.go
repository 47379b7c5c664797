package sqlite

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
)

var update = flag.Bool("update", false, "write the current format's fixture again; never do so once it is released")

func fixture(format int, extension string) string {
	return filepath.Join("testdata", fmt.Sprint("format", format, extension))
}

// writeFixture saves a database with every field of every record set, a pruned
// Trigger and a searchable one, together with its contents as JSON.
func writeFixture(t *testing.T) {
	s, _ := populated(t)
	c := intake(5, 1)
	c.Triggers = c.Triggers[:2]
	c.Triggers[1].Received = loadTime(-10)
	check(t, s.Commit(t.Context(), c))
	check(t, s.Prune(t.Context(), store.Retention{Triggers: loadTime(-1)}))
	golden, err := json.MarshalIndent(dump(t, s), "", "  ")
	check(t, err)
	check(t, os.MkdirAll("testdata", 0o755))
	check(t, os.WriteFile(fixture(Format, ".json"), append(golden, '\n'), 0o644))
	check(t, os.RemoveAll(fixture(Format, ".db")))
	check(t, s.Backup(t.Context(), fixture(Format, ".db")))
}

func TestEveryFormatOpensWhole(t *testing.T) {
	if *update {
		writeFixture(t)
	}
	for format := 1; format <= Format; format++ {
		data, err := os.ReadFile(fixture(format, ".db"))
		check(t, err)
		path := filepath.Join(t.TempDir(), "superagent.db")
		check(t, os.WriteFile(path, data, 0o600))
		golden, err := os.ReadFile(fixture(format, ".json"))
		check(t, err)
		// A field that was dropped or renamed would lose data, and fails here.
		decoder := json.NewDecoder(bytes.NewReader(golden))
		decoder.DisallowUnknownFields()
		var want sample.Dump
		check(t, decoder.Decode(&want))
		for i, e := range want.Entries {
			var state bytes.Buffer
			check(t, json.Compact(&state, e.State))
			want.Entries[i].State = state.Bytes()
		}

		s := opened(t, path)
		holds(t, s, want)
		sound(t, s)
		foundThreads, err := s.Threads(t.Context(), store.ThreadQuery{Search: "needle 登录"})
		check(t, err)
		foundTickets, err := s.Tickets(t.Context(), store.TicketQuery{
			Search: want.Tickets[0].Title, Threads: []source.ThreadKey{want.Tickets[0].Subscriptions[1].Thread.Key()},
		})
		check(t, err)
		if len(foundThreads) != 1 || len(foundTickets) != 1 {
			t.Errorf("format %d: found %d Threads and %d tickets, want one of each", format, len(foundThreads), len(foundTickets))
		}
		// Its records can still be written, and its Mandates count as unchanged.
		check(t, s.Commit(t.Context(), store.Change{Triggers: want.Triggers, Tickets: want.Tickets, Messages: want.Messages}))
		holds(t, s, want)
	}
}
