// Package storetest checks that a [store.Store] keeps the contract in its
// comments, and those of the optional interfaces that it implements.
package storetest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/internal/sample"
	"github.com/superagent/superagent/ticket"
)

// Run runs the suite as subtests of t. Each calls open once for an empty Store,
// which open should close in t.Cleanup.
func Run(t *testing.T, open func(t *testing.T) store.Store) {
	t.Helper()
	for _, test := range slices.Concat(recordTests, queryTests, optionalTests) {
		t.Run(test.name, func(t *testing.T) { test.run(suite{t, open(t)}) })
	}
}

type test struct {
	name string
	run  func(suite)
}

// suite is one test and its Store.
type suite struct {
	*testing.T
	db store.Store
}

func (s suite) commit(c store.Change) {
	s.Helper()
	if err := s.db.Commit(s.Context(), c); err != nil {
		s.Fatalf("Commit: %v", err)
	}
}

func (s suite) dump() sample.Dump {
	s.Helper()
	d, err := sample.Read(s.Context(), s.db)
	if err != nil {
		s.Fatal(err)
	}
	return d
}

// equal compares records. The lists whose order is free are sorted first.
func equal[T any](s suite, what string, want, got T, options ...cmp.Option) {
	s.Helper()
	options = append(options, cmpopts.EquateEmpty(),
		anyOrder[store.Position](), anyOrder[store.Pin](), anyOrder[store.Roster](), anyOrder[store.Setting](), anyOrder[store.Round]())
	if diff := cmp.Diff(want, got, options...); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func anyOrder[T any]() cmp.Option {
	return cmpopts.SortSlices(func(a, b T) bool { return fmt.Sprint(a) < fmt.Sprint(b) })
}

// assigned leaves out the Seq that a Store assigns.
var assigned = cmp.FilterPath(func(p cmp.Path) bool {
	return p.Last().String() == ".Seq" && !strings.HasPrefix(p.String(), "Inputs")
}, cmp.Ignore())

// selects checks the names of the records that a query returns, in order.
func selects[Q, T any](s suite, find func(context.Context, Q) ([]T, error), q Q, want string) {
	s.Helper()
	if got := names(must(s, find, q)); !slices.Equal(got, strings.Fields(want)) {
		s.Errorf("%T %+v selects %q, want %q", q, q, strings.Join(got, " "), want)
	}
}

func must[Q, T any](s suite, find func(context.Context, Q) ([]T, error), q Q) []T {
	s.Helper()
	records, err := find(s.Context(), q)
	if err != nil {
		s.Fatalf("%T %+v: %v", q, q, err)
	}
	return records
}

func names[T any](records []T) []string {
	var all []string
	for _, r := range records {
		name, _ := identify(r)
		all = append(all, name)
	}
	return all
}

// identify returns a record's name in these tests, and its Seq.
func identify(record any) (string, int64) {
	switch r := record.(type) {
	case store.Trigger:
		return r.ID, r.Seq
	case store.Thread:
		return r.ID, r.Seq
	case store.Decision:
		return r.ID, r.Seq
	case store.Ticket:
		return r.ID, r.Seq
	case ticket.Input:
		return r.Text, r.Seq
	case ticket.Entry:
		return r.Text, r.Seq
	case deliver.Message:
		return r.Key, r.Seq
	case store.Version:
		return r.Policy, r.Seq
	}
	panic(fmt.Sprintf("storetest: %T has no name", record))
}

func at(hours int) time.Time { return sample.Epoch.Add(time.Duration(hours) * time.Hour) }

func thread(id string) source.Thread { return source.Thread{Source: "hub", ID: id} }

func key(id string) source.ThreadKey { return thread(id).Key() }

// tickets returns tickets as they are stored, with none of the engine's state.
func tickets(list ...ticket.Ticket) []store.Ticket {
	var stored []store.Ticket
	for _, t := range list {
		stored = append(stored, store.Ticket{Ticket: t})
	}
	return stored
}

// trigger returns an admitted Trigger that has been dealt with.
func trigger(id, threadID, text string) store.Trigger {
	return store.Trigger{
		Trigger:  source.Trigger{ID: id, Thread: thread(threadID), Actor: source.Actor{ID: "7", Login: "mira"}, Text: text},
		Received: at(0), Handling: store.Handling{Fate: store.Ignored, Strength: "explicit"},
	}
}
