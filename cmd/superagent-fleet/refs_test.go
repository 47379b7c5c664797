package main_test

import "testing"

func TestCase48_AWorkerOnANodeSeesBranchesAndTags(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startTemporal()
	f.Run()
	f.node("node-a")
	f.CheckBranchesAndTags()
}
