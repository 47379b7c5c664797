package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
)

var measure = flag.Bool("measure", false, "take the measurements")

var table []string

func TestMain(m *testing.M) {
	code := e2e.Run(m)
	if len(table) > 0 {
		fmt.Printf("\n| Measure | Target | Measured | |\n|---|---|---|---|\n%s\n", strings.Join(table, "\n"))
	}
	os.Exit(code)
}

func measuring(t *testing.T) {
	t.Helper()
	if !*measure {
		t.Skip("run with -measure")
	}
}

func row(what, target string, met bool, format string, args ...any) {
	if !*measure {
		return
	}
	verdict := "**missed**"
	if met {
		verdict = "met"
	}
	table = append(table, fmt.Sprintf("| %s | %s | %s | %s |", what, target, fmt.Sprintf(format, args...), verdict))
}

// quantile uses the nearest rank.
func quantile(samples []time.Duration, q float64) time.Duration {
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[int(math.Ceil(q*float64(len(sorted))))-1]
}

func median(samples []time.Duration) time.Duration { return quantile(samples, 0.5) }

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
