package github_test

import (
	"fmt"
	"testing"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
)

func TestCase65_WriteAccessIsLookedUpOnce(t *testing.T) {
	w := newWorld(t)
	w.repo.Grant(githubtest.Read, w.drifter)
	w.repo.SetAssociation(w.mira, "CONTRIBUTOR")
	s := must(github.NewSource(w.config))
	for range 3 {
		for who, want := range map[source.Actor]bool{
			{ID: fmt.Sprint(w.mira.ID()), Login: "mira-k"}:                     true,
			{ID: fmt.Sprint(w.drifter.ID()), Login: "drifter77", Member: true}: false,
			{ID: "7001", Login: "mira-k"}:                                      false, // it had that login before
			{ID: "7002", Login: "deleted"}:                                     false,
		} {
			if got := must(s.MayWrite(t.Context(), "Acme/Kiln", who)); got != want {
				t.Errorf("%+v: got %v", who, got)
			}
		}
	}
	if got := w.count("/permission"); got != 4 {
		t.Errorf("there were %d look-ups", got)
	}
}
