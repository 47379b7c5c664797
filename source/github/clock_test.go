package github_test

import (
	"testing"
	"time"
)

func TestCase81_AStampThatIsAheadHidesNothing(t *testing.T) {
	for _, ahead := range []time.Duration{10 * time.Minute, 24 * time.Hour} {
		t.Run(ahead.String(), func(t *testing.T) {
			w := newWorld(t)
			issue := w.oldIssue()
			w.run()()
			w.Advance(ahead)
			issue.Comment(w.drifter, "ahead")
			w.Advance(-ahead)
			w.run()
			if got := w.expect(0, "message drifter77: ahead")[0]; got.Time.After(w.Now()) {
				t.Errorf("it is stamped %s, at %s", got.Time, w.Now())
			}
			w.Advance(time.Second)
			issue.Comment(w.mira, "@tern fix it")
			w.expect(1, "message! mira-k: @tern fix it")
		})
	}
}

func TestCase81_AClockThatIsPutBackHidesNothing(t *testing.T) {
	w := newWorld(t)
	issue := w.oldIssue()
	stop := w.run()
	w.Advance(24 * time.Hour)
	issue.Comment(w.drifter, "ahead")
	w.expect(0, "message drifter77: ahead")
	stop()
	w.Advance(-23 * time.Hour)
	w.run()
	issue.Comment(w.mira, "@tern fix it")
	w.expect(1, "message! mira-k: @tern fix it")
}

func TestCase81_ALateListingIsFound(t *testing.T) {
	w := newWorld(t)
	issue := w.oldIssue()
	w.run()
	late := issue.HiddenComment(w.mira, "@tern fix it")
	w.Advance(25 * time.Minute)
	issue.Comment(w.drifter, "newer")
	w.expect(0, "message drifter77: newer")
	late.Reveal()
	w.expect(1, "message! mira-k: @tern fix it")
}
