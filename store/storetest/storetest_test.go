package storetest_test

import (
	"testing"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/store/storetest"
)

// core hides a Store's optional interfaces, as a user's own might lack them.
type core struct{ store.Store }

// A Store's tests call Run with a function that opens an empty one.
func TestRun(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		db, err := sqlite.Open(t.Context(), sqlite.Memory)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { db.Close() })
		return core{db}
	})
}
