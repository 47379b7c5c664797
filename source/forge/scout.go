package forge

import (
	"context"
	"slices"
	"time"
)

const (
	// GlanceSize is how many repositories one glance covers.
	GlanceSize = 50
	// glancesPerTen is how many glances ten intervals have at most: by default 2,400 an hour.
	glancesPerTen = 100.0 / 3
	// sweepSlowdown is how many times more slowly a repository is polled while glances cover it.
	sweepSlowdown = 24
	// pollsPerInterval bounds the polls of many repositories, should they all move at once.
	pollsPerInterval = 25
	// unsettled is how long after its last event a repository is polled at a start,
	// since the last run may have stopped half way through it.
	unsettled = time.Hour
)

// scouts reports whether there are too many repositories to poll each at the full rate.
func (w *Watcher) scouts() bool { return w.cfg.Glance != nil && w.count() > reposPerInterval }

func (w *Watcher) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.named) + len(w.found)
}

// scout glances at all repositories in turn, and wakes the poller of each that has
// moved. One that a glance doesn't cover is polled as if there were no glances.
func (w *Watcher) scout(ctx context.Context, live *session) {
	for ctx.Err() == nil {
		groups := slices.Collect(slices.Chunk(w.Repositories(), GlanceSize))
		if !w.scouts() {
			Sleep(ctx, w.cfg.Interval)
			continue
		}
		gap := max(w.cfg.Interval/time.Duration(len(groups)), time.Duration(float64(10*w.cfg.Interval)/glancesPerTen))
		for _, repos := range groups {
			began := time.Now()
			stamps := w.cfg.Glance(ctx, repos)
			for _, repo := range repos {
				stamp, covered := stamps[repo]
				if pace := live.watch(repo); pace != nil {
					pace.glanced(stamp, covered, w.cfg.Clock.Now())
				}
			}
			if !Sleep(ctx, gap-time.Since(began)) {
				return
			}
		}
	}
}

// glanced takes the time of a repository's newest update, if a glance covered it.
// It is called from one goroutine.
func (w *watch) glanced(stamp time.Time, covered bool, now time.Time) {
	w.scouted.Store(covered)
	ahead := Ahead(stamp, now) // it hides every other update until then
	if !stamp.After(w.known) && !ahead {
		return
	}
	if !ahead {
		w.known = stamp
	}
	w.want(now.Sub(stamp) < time.Minute)
}
