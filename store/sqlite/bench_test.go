package sqlite

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/superagent/superagent/store"
)

var (
	benchTriggers = flag.Int("triggers", 100_000, "Triggers in the large database of BenchmarkScale")
	benchDatabase = flag.String("database", "", "keep that database at this path, and use it again if it is there")
	cpuTime       = flag.Bool("cputime", false, "measure the process's CPU time, for a machine that is busy with other work")
)

func timed(f func()) time.Duration {
	start := now()
	f()
	return now() - start
}

var started = time.Now()

func now() time.Duration {
	var usage syscall.Rusage
	if !*cpuTime || syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return time.Since(started)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkIntake commits batches of Triggers, of which some are admitted and so
// have their words indexed.
func BenchmarkIntake(b *testing.B) {
	for _, every := range []int{100, 5, 1} {
		b.Run(fmt.Sprintf("admitted=%d%%", 100/every), func(b *testing.B) {
			s := opened(b, tempPath(b))
			var took time.Duration
			for n := 0; b.Loop(); n++ {
				c := intake(n, every)
				took += timed(func() { check(b, s.Commit(b.Context(), c)) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*batchSize)/took.Seconds(), "triggers/s")
		})
	}
}

// BenchmarkScale runs each operation in turn on a large database and on one of
// 10,000 Triggers and 100 tickets. It reports the medians.
func BenchmarkScale(b *testing.B) {
	batches := [2]int{100, *benchTriggers / batchSize}
	paths := [2]string{tempPath(b), cmp.Or(*benchDatabase, tempPath(b))}
	for i, path := range paths {
		if _, err := os.Stat(path); err == nil {
			continue
		}
		s := opened(b, path)
		run(b, s, "PRAGMA synchronous = OFF")
		load(b, s, batches[i])
		check(b, s.Close())
		b.Logf("%d Triggers take %d MB", batches[i]*batchSize, stat(b, path).Size()>>20)
	}
	compare := func(name string, op func(b *testing.B, size int) time.Duration) {
		b.Run(name, func(b *testing.B) {
			var times [2][]time.Duration
			for b.Loop() {
				times[0], times[1] = append(times[0], op(b, 0)), append(times[1], op(b, 1))
			}
			var ms [2]float64
			for i, t := range times {
				slices.Sort(t)
				ms[i] = t[len(t)/2].Seconds() * 1000
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ms[0], "small-ms")
			b.ReportMetric(ms[1], "large-ms")
		})
	}
	compare("open", func(b *testing.B, size int) time.Duration {
		return timed(func() { check(b, opened(b, paths[size]).Close()) })
	})
	stores := [2]*Store{opened(b, paths[0]), opened(b, paths[1])}
	all := [2][]probe{probes(batches[0]), probes(batches[1])}
	for i, p := range all[0] {
		compare(p.name, func(b *testing.B, size int) time.Duration {
			return timed(func() {
				_, err := all[size][i].run(b.Context(), stores[size])
				check(b, err)
			})
		})
	}
	compare("intake", func(b *testing.B, size int) time.Duration {
		c := intake(batches[size], 5)
		batches[size]++
		return timed(func() { check(b, stores[size].Commit(b.Context(), c)) })
	})
}

// BenchmarkPrune prunes half of a database while small commits go on. It reports
// the slowest of those, and the share of the file that is left.
func BenchmarkPrune(b *testing.B) {
	for b.Loop() {
		path := tempPath(b)
		s := opened(b, path)
		for n := range *benchTriggers / batchSize {
			check(b, s.Commit(b.Context(), intake(n, 1)))
		}
		before := stat(b, path).Size()
		done := make(chan error, 1)
		go func() { done <- s.Prune(b.Context(), store.Retention{Triggers: loadTime(*benchTriggers / 2)}) }()
		var slowest time.Duration
		for len(done) == 0 {
			slowest = max(slowest, timed(func() { check(b, s.Commit(b.Context(), store.Change{Paused: new(false)})) }))
		}
		check(b, <-done)
		b.ReportMetric(slowest.Seconds()*1000, "slowest-commit-ms")
		b.ReportMetric(float64(stat(b, path).Size())/float64(before), "size-left")
	}
}
