package main_test

import (
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
)

func TestCase48_AWorkerSeesBranchesAndTags(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	w.Run()
	w.CheckBranchesAndTags()
}
