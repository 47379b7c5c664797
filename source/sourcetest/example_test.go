package sourcetest_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/sourcetest"
)

// pager is a whole Source, for a service that lists its alerts in order.
type pager struct{ alerts func() []string }

func (pager) Name() string { return "pager" }

func (p pager) Run(ctx context.Context, position string, sink source.Sink) error {
	next, err := strconv.Atoi(position)
	if err != nil { // a first start
		next = len(p.alerts())
	}
	for {
		var b source.Batch
		for _, alert := range p.alerts()[next:] {
			id := strconv.Itoa(next)
			b.Triggers = append(b.Triggers, source.Trigger{ID: id, Thread: source.Thread{ID: id}, Actor: source.Actor{ID: "on-call"}, Text: alert})
			next++
		}
		b.Position = strconv.Itoa(next)
		if err := sink.Put(ctx, b); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func TestPager(t *testing.T) {
	sourcetest.Run(t, func(*testing.T) sourcetest.Harness {
		var mu sync.Mutex
		var alerts []string
		list := func() []string { mu.Lock(); defer mu.Unlock(); return slices.Clone(alerts) }
		return sourcetest.Harness{
			New:  func() source.Source { return pager{list} },
			Emit: func(text string) { mu.Lock(); defer mu.Unlock(); alerts = append(alerts, text) },
		}
	})
}

func ExampleSink() {
	src := pager{func() []string { return []string{"disk full", "certificate expires"} }}
	var sink sourcetest.Sink
	ctx, cancel := context.WithCancel(context.Background())
	var run sync.WaitGroup
	run.Go(func() { _ = src.Run(ctx, "1", &sink) })

	err := sink.Wait(ctx, func() bool { return len(sink.Triggers()) > 0 })
	cancel()
	run.Wait()
	fmt.Println(sink.Triggers()[0].Text, sink.Position(), err)
	// Output: certificate expires 2 <nil>
}
