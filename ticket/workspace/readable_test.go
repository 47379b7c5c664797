package workspace_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/superagent/superagent/ticket"
)

func TestAReadableRepositoryFollowsItsBranchAndTravels(t *testing.T) {
	w := newWorld(t)
	checkout := func(script string) *ticket.Checkout {
		w.library("glaze", script)
		check(t, w.mirror.Fetch(t.Context(), ticket.Remote{Name: "acme/glaze", URL: filepath.Join(w.dir, "glaze.git")}, time.Now()))
		s := must(w.mirror.Snapshot(t.Context(), "acme/glaze", "HEAD"))(t)
		c := w.checkout(w.base, w.base)
		c.Supplies.Readable = []ticket.Readable{{Repository: "acme/glaze", Mirror: s.Path, Commit: s.Commit}}
		return c
	}
	const list = `cd ../read/acme-glaze-*/; ls -A; cat *`
	k := w.open(checkout("c old.txt old"))
	equal(t, k.run(list), "old.txt\nold")
	c := checkout("git rm -q old.txt; c new.txt new")
	k = k.reopen(c)
	equal(t, k.run(list), "new.txt\nnew")
	moved, _ := k.move(c)
	equal(t, moved.run(list), "new.txt\nnew")
}
