package panel

import (
	"context"
	"time"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/usd"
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

// amount writes a count of a Metric.
func amount(m store.Metric, n int64) string {
	if m == store.Cost {
		return usd.Format(float64(n) / store.CostPerUSD)
	}
	return number(n)
}

// chart is a bar for each hour, in a box of 240 by chartHeight.
type chart struct {
	Series []series
	Peak   int64
	Start  time.Time
}

type series struct {
	Metric store.Metric
	Total  int64
	Bars   []bar
}

type bar struct {
	X, Y, Height int64
	Count        int64
	Hour         time.Time
}

const chartHeight = 64

// chart draws each Metric in front of the one before it or, if stacked, on top.
func (d day) chart(stacked bool, metrics ...store.Metric) chart {
	c := chart{Start: d.start}
	var sums, floors [hours]int64
	for _, m := range metrics {
		for hour, n := range d.counts[m] {
			if stacked {
				n += sums[hour]
			}
			sums[hour], c.Peak = n, max(c.Peak, n)
		}
	}
	for _, m := range metrics {
		s := series{Metric: m, Total: d.total(m)}
		for hour, n := range d.counts[m] {
			if n <= 0 {
				continue
			}
			height := max(n*(chartHeight-4)/c.Peak, 2) // so that one beside thousands still shows
			s.Bars = append(s.Bars, bar{
				X: int64(hour)*10 + 1, Y: chartHeight - floors[hour] - height, Height: height,
				Count: n, Hour: d.start.Add(time.Duration(hour) * time.Hour),
			})
			if stacked {
				floors[hour] += height
			}
		}
		c.Series = append(c.Series, s)
	}
	return c
}
