package storetest_test

import (
	"testing"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/store/storetest"
)

// The suite needs a *testing.T, so this is the body of a test in your package.
func ExampleRun() {
	var t *testing.T // your test's
	storetest.Run(t, func(t *testing.T) store.Store {
		db, err := sqlite.Open(t.Context(), sqlite.Memory) // your Store, empty
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		return db
	})
}
