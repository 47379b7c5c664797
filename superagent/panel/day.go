package panel

import (
	"context"
	"time"

	"github.com/superagent/superagent/store"
)

const hours = 24

// day is each Metric's count in this hour and the 23 before it.
type day struct {
	start  time.Time
	counts map[store.Metric][hours]int64
}

func (r *Reader) lastDay(ctx context.Context) (day, error) {
	d := day{start: time.Now().Truncate(time.Hour).Add(-(hours - 1) * time.Hour), counts: map[store.Metric][hours]int64{}}
	tallies, err := r.store.Tallies(ctx, d.start)
	for _, t := range tallies {
		counts := d.counts[t.Metric]
		counts[min(t.Hour.Sub(d.start)/time.Hour, hours-1)] += t.Count
		d.counts[t.Metric] = counts
	}
	return d, err
}

func (d day) total(m store.Metric) (sum int64) {
	for _, n := range d.counts[m] {
		sum += n
	}
	return sum
}
