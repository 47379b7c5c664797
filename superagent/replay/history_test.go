package replay_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent/replay"
)

type countingReader struct {
	store.Reader
	threadReads int
}

func (r *countingReader) Triggers(ctx context.Context, q store.TriggerQuery) ([]store.Trigger, error) {
	if q.Thread != "" {
		r.threadReads++
	}
	return r.Reader.Triggers(ctx, q)
}

func TestAThreadIsReadOnce(t *testing.T) {
	db, err := sqlite.Open(t.Context(), sqlite.Memory)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var change store.Change
	for i := range 50 {
		said := source.Trigger{ID: strconv.Itoa(i), Text: strconv.Itoa(i), Addressed: true, Actor: source.Actor{ID: "u1"}, Thread: source.Thread{Source: "app", ID: "t"}}
		change.Triggers = append(change.Triggers, store.Trigger{Trigger: said.Normalized(nil), Received: time.Unix(int64(i), 0), Handling: store.Handling{Fate: store.Refused}})
	}
	if err := db.Commit(t.Context(), change); err != nil {
		t.Fatal(err)
	}
	records, team := &countingReader{Reader: db}, policy.Policy{Sources: map[string]policy.Access{"app": {Allow: []string{"u1"}}}}
	plan, err := replay.FromStore(t.Context(), records, team, prompts.Set{}, time.Unix(10, 0))
	if err != nil {
		t.Fatal(err)
	}
	outcomes, err := plan.Run(t.Context(), byName, replay.Options{})
	if err != nil || len(outcomes) != 40 || records.threadReads != 1 {
		t.Fatalf("%d outcomes from %d reads of the thread: %v", len(outcomes), records.threadReads, err)
	}
	for i, o := range outcomes {
		if h := o.Candidate.History; len(h) != min(10+i, 30) || h[len(h)-1].Text != strconv.Itoa(9+i) {
			t.Errorf("event %d has the history %v", 10+i, h)
		}
	}
}
